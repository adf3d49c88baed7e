//! The built-ins that are composed of several operations, each family run with every check on.

use crate::support::Folder;

#[test]
fn built_ins_give_the_specified_values() {
    check_each_kernel(include_str!("builtins.cl"));
}

#[test]
fn extensions_give_the_specified_values() {
    check_each_kernel(include_str!("extensions.cl"));
}

fn check_each_kernel(source: &str) {
    let folder = Folder::new().with("k.cl", source);
    let launch = "--global 10 --local 10 --sub-group-size 4 --build-options=-cl-std=CL3.0 --json";
    for line in source.lines().filter_map(|line| line.strip_prefix("kernel void ")) {
        let kernel = line.trim_end_matches("(void) {");
        let output = folder.oclemu(&format!("run k.cl --kernel {kernel} {launch}")).exits(0);
        assert_eq!(output.json()["printf"], "checked\n", "{kernel}");
    }
}

#[test]
fn a_kernel_that_assumes_its_sub_groups_gets_a_row_and_a_warning() {
    let source =
        "__attribute__((reqd_work_group_size(ROW, 4, 1))) kernel void k(global uint *out) {
        out[get_global_linear_id()] = intel_sub_group_shuffle((uint)get_local_linear_id(), 0u);
    }";
    let folder = Folder::new().with("k.cl", source);
    for (row, flag, size) in [(8, "", 8), (16, "", 16), (4, "", 32), (8, "--sub-group-size 16", 16)]
    {
        let line = format!(
            "run k.cl -DROW={row} --global {row},4 {flag} --json --build-options=-cl-std=CL3.0"
        );
        let output = folder.oclemu(&line).exits(0).says("assumed-sub-group-size");
        let firsts: Vec<_> = (0..4 * row).map(|id| f64::from(id / size * size)).collect();
        assert_eq!(output.buffer("out"), firsts, "{row} {flag}");
    }
}
