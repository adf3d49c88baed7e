//! The built-ins that are composed of several operations, each family run with every check on.

use crate::support::Folder;

const SOURCE: &str = include_str!("builtins.cl");

#[test]
fn built_ins_give_the_specified_values() {
    let folder = Folder::new().with("k.cl", SOURCE);
    let launch = "--global 10 --local 10 --sub-group-size 4 --build-options=-cl-std=CL3.0 --json";
    for line in SOURCE.lines().filter_map(|line| line.strip_prefix("kernel void ")) {
        let kernel = line.trim_end_matches("(void) {");
        let output = folder.oclemu(&format!("run k.cl --kernel {kernel} {launch}")).exits(0);
        assert_eq!(output.json()["printf"], "checked\n", "{kernel}");
    }
}
