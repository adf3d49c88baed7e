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

#[test]
fn loops_and_branches_nest() {
    let script = "set $i = 0\nwhile 1\nset $i++\nif $i == 2\nloop_continue\nelse\nif $i > 4\nloop_break\n\
                  end\nend\nset $j = $i\nwhile $j\necho *\nset $j -= 1\nend\necho |\nend\necho done\n";
    assert_eq!(batch(script).exits(0).stdout, "*|***|****|done");
}

#[test]
fn a_loop_can_move_the_program() {
    batch("break 9 item 3\nrun\nwhile k < 2\ncontinue\nend\nprint k\n").exits(0).prints("$1 = 2\n");
}

#[test]
fn a_defined_command_takes_arguments_and_calls_itself() {
    let script = "define countdown\nif $arg0 > 0\nprintf \"%d/%d \", $arg0, $argc\n\
                  countdown ($arg0 - 1)\nend\nend\ndocument countdown\nCounts.\nend\n\
                  countdown 3 \"a b\"\nhelp countdown\n";
    assert_eq!(batch(script).exits(0).stdout, "3/2 2/1 1/1 Counts.\n");
}

#[test]
fn a_failure_ends_the_blocks_around_it_but_not_the_script() {
    let output = batch("while 1\nif 1\nprint nothing\nend\necho never\nend\necho after\n");
    assert_eq!(output.refuses("No symbol \"nothing\"").stdout, "after");
    batch("define own\nprint $arg1\nend\nown 1\n").refuses("Missing argument 1");
    batch("define own\nown\nend\nown\n").refuses("limit of 32");
    batch("define next\nrun\nend\n").refuses("a command already");
    batch("while 1\necho never\n").refuses("has no \"end\"");
    batch("loop_break\n").refuses("needs a \"while\"");
}
