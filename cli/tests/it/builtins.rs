//! The built-ins that are composed of several operations, each family run with every check on.

use crate::support::Folder;

#[test]
fn built_ins_give_the_specified_values() {
    let folder = Folder::new().with("k.cl", include_str!("builtins.cl"));
    let launch = "--global 10 --local 10 --sub-group-size 4 --build-options=-cl-std=CL3.0 --json";
    for kernel in
        ["integers", "math", "geometry", "selection", "conversions", "atomics", "collectives"]
    {
        let output = folder.oclemu(&format!("run k.cl --kernel {kernel} {launch}")).exits(0);
        assert_eq!(output.json()["printf"], "checked\n", "{kernel}");
    }
}
