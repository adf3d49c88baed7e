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
