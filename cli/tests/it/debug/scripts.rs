//! `source` and `commands`.

use super::{CALLS, folder};
use crate::support::Output;

fn batch(script: &str) -> Output {
    let folder = folder().with("script", script).with("my part", "print 1\n\nrun\nprint i\n");
    folder.oclemu(&format!("debug {CALLS} --batch -x script"))
}

#[test]
fn a_breakpoint_runs_its_commands_up_to_the_first_move() {
    let script = "break 9 item 3\ncommands\n  silent\n  printf \"<%d>\", k\n  continue\n  echo never\n\
                  end\nrun\ninfo breakpoints\n";
    let output = batch(script).exits(0).prints("<0>").prints("<2>").prints("        continue\n");
    assert_eq!(output.stdout.matches('<').count(), 3 + 1, "{}", output.stdout);
    assert_eq!(output.stdout.matches("never").count(), 1, "{}", output.stdout);
    assert!(!output.stdout.contains("Breakpoint 1, "), "{}", output.stdout);
}

#[test]
fn a_sourced_file_runs_in_its_place_after_the_commands_of_a_stop() {
    batch("tbreak 27 item 7\ncommands 1\nprint 2\nend\nsource \"my part\"\nprint 4\n")
        .exits(0)
        .prints("$1 = 1\n")
        .prints("$2 = 2\n$3 = 7\n$4 = 4\n");
}

#[test]
fn faulty_scripts_are_named() {
    batch("source script\nsource script\n").refuses("limit of 32");
    batch("thread 2\n").refuses("\"thread\" is not supported");
    batch("source nowhere\n").refuses("nowhere");
    batch("break 9\ncommands\nprnt k\nend\n").refuses("Undefined command");
    batch("dprintf 9, \"\"\ncommands\nend\n").refuses("never stops");
    let output = batch("commands 3\nrun\nend\nprint 5\n").refuses("No breakpoint number 3");
    assert_eq!(output.stdout, "$1 = 5\n");
}
