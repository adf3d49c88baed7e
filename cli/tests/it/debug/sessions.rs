//! Whole sessions on launches, as snapshots.

use insta::assert_snapshot;

use super::{CALLS, FAULTS, REDUCE, folder, session, session_in};

#[test]
fn breakpoints_say_where_they_are_or_why_not() {
    assert_snapshot!(session(
        CALLS,
        "break 18; break unused; break 1; break 24; break 19; break nope.cl:3; break twise; break 99; \
         break 9 if nope; break 9 if n = 2; break 9 item 16; disable 4-5; break 26 item 3; \
         break 27 if i > 99; run; info breakpoints"
    ));
}

#[test]
fn a_breakpoint_stops_once_for_each_entry_of_its_line() {
    assert_snapshot!(session(
        &format!("{CALLS} --item 2"),
        "break 8; tbreak 16; break 21; run; continue; continue 2; delete 3; continue; continue; \
         print k; continue; print k; continue"
    ));
}

#[test]
fn work_items_that_arrive_together_are_reported_in_order() {
    assert_snapshot!(session(
        CALLS,
        r#"break 27 if i % 4 > 1 && i > 8; dprintf 9 item 6, "k = %d\n", k; run; continue; continue; reverse-continue; reverse-continue; delete; continue"#
    ));
}

#[test]
fn stepping_enters_and_leaves_functions_both_ways() {
    assert_snapshot!(session(
        &format!("{CALLS} --item 3"),
        "start; print u; advance 23; step; step 3; backtrace; up; info locals; down; finish; until; \
         until; finish; next; reverse-step; reverse-finish; reverse-next; next 4; next; next; next"
    ));
}

#[test]
fn values_are_shown_as_gdb_shows_them() {
    assert_snapshot!(session(
        &format!("{CALLS} --item 3"),
        "break 27; run; info locals; info args; print SQ(i) + twice(s); print/x 255; print $1 * 2; \
         print (float4)(1, 2.5f, 3, 4).wy; print in[2]@4; print out[0]@16; print in[16]; print &b.id; \
         print u + 1; print nope; print 1 +; print 1 / (i - 3); ptype b; whatis b.p.xy; x/4dw in; \
         gmem in 8; info macro SQ; info functions; info buffers; display s; list; next; frobnicate"
    ));
}

#[test]
fn a_change_is_replayed_and_why_names_the_writer() {
    assert_snapshot!(session(
        &format!("{CALLS} --item 3"),
        "break 25; run; set var s = 100; set var in[9] = 50; reverse-next; print s; next; why s; why u; \
         why in[3]; delete; continue; print out[3]; why -go out[9]; print out[9]; print in[i]"
    ));
}

#[test]
fn watchpoints_see_any_work_item() {
    assert_snapshot!(session(
        CALLS,
        "watch out[9]; rwatch in[14]; watch i + 1; run; continue; reverse-continue; print out[9]; delete; \
         break 9 item 15; continue; watch s; delete 3; continue; continue; continue; continue"
    ));
}

#[test]
fn other_work_items_can_be_seen_and_chosen() {
    assert_snapshot!(session(
        REDUCE,
        "break 8 item 34 if stride == 4; run; across scratch[lid]; info items; across stride item 30..50; \
         item 200; item 241; print scratch[lid]; item 34; next; continue; item 3; print out[0]; item 256"
    ));
}

#[test]
fn a_grid_is_shown_and_saved() {
    let folder = folder();
    assert_snapshot!(session_in(
        &folder,
        "faults.cl --kernel root --global 4,4 --local 2,2 --arg x=zeros:16",
        "catch nan; run; next; across v launch; across i launch save i.npy; continue; save x.png x"
    ));
    let ids: Vec<u8> = (0..16).flat_map(i32::to_le_bytes).collect();
    assert!(std::fs::read(folder.join("i.npy")).unwrap().ends_with(&ids));
    assert!(std::fs::read(folder.join("x.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn findings_stop_at_their_line() {
    let cases = [
        ("cross", "data-race", 4, 3),
        ("tile", "data-race", 0, 9),
        ("early", "uninitialized", 6, 29),
        ("spin", "hang", 0, 12),
    ];
    for (kernel, kind, item, line) in cases {
        for commands in ["run; continue", "start; continue; continue"] {
            let text = session(&format!("{FAULTS} {kernel}"), commands);
            let stop = format!("{kernel} () at faults.cl:{line}\n");
            let named = if kind == "hang" { "(".into() } else { format!("({item},0,0), {stop}") };
            assert_eq!(
                text.matches(&format!("Finding ({kind}), work-item {named}")).count(),
                1,
                "{text}"
            );
            assert!(text.contains(&stop) && text.ends_with("with 1 finding]\n"), "{text}");
        }
    }
}

#[test]
fn the_first_to_arrive_is_chosen_even_if_it_is_ignored() {
    let text = session(CALLS, "break 22; ignore 1 1; run; print j");
    assert!(
        text.contains("Breakpoint 1, work-item (0,0,0)") && text.ends_with("$1 = 1\n"),
        "{text}"
    );
}

#[test]
fn the_history_keeps_values_as_they_were() {
    let text = session(CALLS, "start; print in[4]@3; set var in[5] = 0; print $1[1]");
    assert!(text.ends_with("$2 = 5\n"), "{text}");
}

#[test]
fn groups_that_use_atomics_run_in_order() {
    let text = session(&format!("{FAULTS} ticket"), "break 22 item 6; run; print t");
    assert!(text.ends_with("$1 = 6\n"), "{text}");
}

#[test]
fn local_atomics_let_the_chosen_group_run_first() {
    let text = session(&format!("{FAULTS} queue"), "break 36 item 6; run; print x[0]");
    assert!(text.contains("work-item (6,0,0)") && text.ends_with("$1 = 0\n"), "{text}");
}

#[test]
fn an_ignore_count_passes_work_items_when_going_backwards() {
    for (ignored, item) in [(1, 13), (2, 12), (5, 9)] {
        let commands = format!(
            "break 27 if i >= 0; ignore 1 15; run; ignore 1 {ignored}; reverse-continue; print i"
        );
        let text = session(CALLS, &commands);
        assert!(text.ends_with(&format!("$1 = {item}\n")), "{text}");
    }
}

#[test]
fn a_step_back_stops_on_the_line_of_an_ignored_breakpoint() {
    let text = session(CALLS, "break 27 item 3; run; break 25; ignore 2 5; reverse-next");
    assert!(text.ends_with("25\t    if (i % 8 == 5)\n"), "{text}");
}

#[test]
fn the_work_items_of_the_largest_launch_are_counted() {
    let launch = "faults.cl -k cross --global 68719476736 --local 1 --arg x=zeros:4";
    assert!(session(launch, "info items").contains("68719476736  not started"));
}

#[test]
fn batch_goes_on_after_a_failure_and_says_so() {
    let folder = folder().with("good", "break 27\r\nrun\r\n").with("bad", "oops\nprint 6 * 7\n");
    folder
        .oclemu(&format!("debug {CALLS} --batch -x good"))
        .exits(0)
        .prints("Breakpoint 1, work-item (0,0,0)");
    folder
        .oclemu(&format!("debug {CALLS} --batch -x bad"))
        .exits(2)
        .says("Undefined command")
        .prints("$1 = 42");
    folder.oclemu(&format!("debug {CALLS} --item 16")).refuses("no work-item (16,0,0)");
}

#[test]
fn batch_fails_if_its_launch_does() {
    let source = "kernel void k() { for (;;) printf(\"%4000s\", \"\"); }";
    let output = folder().with("k.cl", source).oclemu("debug k.cl --global 1 --batch --ex run");
    assert_eq!(output.status, Some(2));
    assert!((output.stdout + &output.stderr).contains("The launch failed"));
}

#[test]
fn a_function_is_looked_for_in_the_file_that_is_named() {
    let text = session(REDUCE, "break other.cl:reduce; break reduce.cl:reduce; run");
    assert!(text.contains("other.cl was never included"), "{text}");
    assert!(text.contains("Breakpoint 2, work-item"), "{text}");
}

#[test]
fn values_and_breakpoints_take_gdbs_other_forms() {
    let commands = "print $n = 4; print $n++; print $n == 5; print $$2 * 10; output $n; \
                    break 8; info watchpoints; enable delete 1; run; info breakpoints";
    let text = session(REDUCE, commands);
    for line in [
        "$1 = 4",
        "$2 = 4",
        "$3 = 1",
        "$4 = 40",
        "\n5(oclemu)",
        "No watchpoints.",
        "No breakpoints",
    ] {
        assert!(text.contains(line), "no {line:?} in {text}");
    }
}
