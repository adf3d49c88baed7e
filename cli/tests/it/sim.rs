//! `.sim` files.

use crate::support::{Folder, Output};

const SCALE: &str =
    "kernel void scale(global int *data, int factor) { data[get_global_id(0)] *= factor; }";
const EXAMPLE: &str =
    "scale.cl scale # program, kernel\n4 1 1 2 1 1\n<size=16 range=1:1:4 dump>\n<size=4> 10\n";
const DUMP: &str = "\nArgument 'data': 16 bytes\n  data[0] = 10\n  data[1] = 20\n  data[2] = 30\n  data[3] = 40\n\n";

/// Runs a kernel that does nothing with its one parameter.
fn entry(declaration: &str, entry: &str) -> Output {
    let source = format!("typedef float intensity;\nkernel void k({declaration}) {{}}");
    let sim = format!("k.cl k\n1 1 1\n1 1 1\n{entry}\n");
    Folder::new().with("k.cl", source).with("k.sim", sim).oclemu("run k.sim")
}

fn dumped(declaration: &str, text: &str) -> Vec<String> {
    let stdout = entry(declaration, text).exits(0).stdout;
    stdout.lines().filter_map(|line| Some(line.split_once(" = ")?.1.into())).collect()
}

#[test]
fn the_dump_is_all_that_is_printed() {
    let untidy = format!("\u{feff}{}# the end", EXAMPLE.replace('\n', "\r\n"));
    for text in [EXAMPLE, EXAMPLE.trim_end(), &untidy] {
        let folder = Folder::new().with("a b/scale.cl", SCALE).with("a b/scale.sim", text);
        let output = folder.oclemu("run 'a b/scale.sim'").exits(0);
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), (DUMP, ""));
    }
}

#[test]
fn flags_override_the_file() {
    let folder = Folder::new().with("scale.cl", SCALE).with("scale.sim", EXAMPLE);
    let output = folder.oclemu("run scale.sim --json --global 2 --arg factor=3");
    assert_eq!(output.buffer("data"), [3., 6., 3., 4.]);
}

#[test]
fn values_are_read_and_printed_in_the_named_type() {
    assert_eq!(dumped("global int *x", "<dump size=8> 010\n-7"), ["10", "-7"]);
    assert_eq!(dumped("global int *x", "<size=2 char hex dump> -1 0x7F"), ["0xff", "0x7f"]);
    assert_eq!(dumped("global uint *x", "<size=4 fill=-1 dump>"), ["4294967295"]);
    assert_eq!(dumped("global void *x", "<size=2 range=254:1:255 dump>"), ["254", "255"]);
    assert_eq!(dumped("global long *x", "<size=24 range=2:-3:-4 dump>"), ["2", "-1", "-4"]);
    assert_eq!(dumped("global intensity *x", "<size=8 dump> .1 1234567"), ["0.1", "1.23457e+06"]);
    assert_eq!(dumped("global float2 *x", "<size=8 range=0.1:0.1:0.2 dump>"), ["0.1", "0.2"]);
}

#[test]
fn a_bad_entry_is_named_with_its_line() {
    for (text, message) in [
        ("", "ends before its entry"),
        ("<fill=0>", "k.sim:4: for `global int *x`: the header needs size"),
        ("<size=6 fill=0>", "no multiple"),
        ("<size=8>\n1", "k.sim:5: for `global int *x`: expected 2 values, but found 1"),
        ("<size=4> 1 2", "one value too many"),
        ("<size=4> 1\n<size=4> 1", "follows the last entry"),
        ("<size=4> 1.5", "not an integer"),
        ("<size=4 hex> ffffffff", "does not fit"),
        ("<size=1 uchar> -1", "does not fit"),
        ("<size=4 float> inf", "not a decimal"),
        ("<size=16 range=0:1:4>", "gives 5 values"),
        ("<size=16 range=0:0:4>", "range=0:0:4"),
        ("<size=4 fill=0 noinit>", "conflicts"),
        ("<size=4 ro wo fill=0>", "conflicts"),
        ("<size=4 null>", "excludes"),
        ("<size=4 fil=0>", "unknown flag"),
        ("<size=4\n>", "no `>`"),
    ] {
        entry("global int *x", text).refuses(message);
    }
    entry("int x", "<size=8> 1 2").refuses("has 4 bytes");
    entry("local int *x", "<size=4 dump>").refuses("global and constant");
    entry("constant int *x", "<size=4 ro fill=0>").refuses("global pointers only");
}

#[test]
fn a_buffer_may_be_empty() {
    assert_eq!(dumped("global int *x", "<size=0 fill=0 dump>"), [""; 0]);
}
