//! The command line itself.

use crate::support::oclemu;

#[test]
fn a_bad_flag_is_named() {
    oclemu("run k.cl --global 1,2,3,4").refuses("--global");
    oclemu("run k.cl --check races").refuses("data-race");
    oclemu("run k.cl --timeout 0").refuses("--timeout");
    oclemu("run k.cl --sub-group-size 3").refuses("--sub-group-size");
    oclemu("run k.cl --groups 5-2").refuses("--groups");
}
