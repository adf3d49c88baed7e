//! Child launches, under each command. Their findings are in `conformance/faults/device_enqueue.cl`.

use crate::support::{Folder, Output};

/// Sums by halving, with a child for each round.
pub const SUM: &str = "\
void halve(global int *x, int n) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(n), ^{
        int i = get_global_id(0);
        x[i] += x[i + n];
        if (i == 0 && n > 1) halve(x, n / 2);
    });
}
kernel void k(global int *x) { halve(x, 4); }
";

fn oclemu(source: &str, line: &str, input: &str) -> Output {
    let line = format!("{line} k.cl --global 1 --build-options=-cl-std=CL2.0");
    Folder::new().with("k.cl", source).oclemu_with_input(&line, input)
}

#[test]
fn children_enqueue_children() {
    let output = oclemu(SUM, "run --json --strict -a x=range:8", "").exits(0);
    assert_eq!(output.buffer("x")[0], 28.0);
}

#[test]
fn a_child_waits_for_the_children_of_its_wait_list() {
    let source = r#"kernel void k(queue_t q) {
        clk_event_t gate = create_user_event(), first;
        ndrange_t one = ndrange_1D(1);
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, 1, &gate, &first, ^{
            printf("b");
            enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, one, ^{ printf("c"); });
        });
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, 1, &first, NULL, ^{ printf("d"); });
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, ^{
            printf("a");
            set_user_event_status(gate, CL_COMPLETE);
            release_event(gate);
        });
        release_event(first);
    }"#;
    assert_eq!(oclemu(source, "run --json --strict", "").exits(0).json()["printf"], "abcd");
}

#[test]
fn a_findings_stack_has_its_parents() {
    let json = oclemu(&SUM.replace("n / 2", "n / 2 + 3 * (n == 4)"), "run --json -a x=range:8", "");
    let json = json.exits(1).json();
    let frames = json["findings"][0]["stack"].as_array().unwrap().iter();
    let lines: Vec<_> = frames.map(|frame| frame["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, [4, 2, 2]);
}

#[test]
fn endless_children_time_out() {
    let endless = SUM.replace("n / 2", "n").replace("+=", "=");
    oclemu(&endless, "run -a x=range:8 --timeout 0.2", "").exits(1).says("error[hang]");
}

#[test]
fn the_debugger_stops_in_a_child() {
    let commands =
        "break 4 if n == 2\nrun\nprint x[i + n]\nbacktrace\ndelete\ncontinue\nprint x[0]\n";
    oclemu(SUM, "debug -a x=range:8", commands)
        .exits(0)
        .prints("Breakpoint 1 at ")
        .prints("$1 = 8")
        .prints("#2  halve [parent, work-item (0,0,0)]")
        .prints("$2 = 28");
}

#[test]
fn a_profile_counts_the_children() {
    let json = oclemu(SUM, "profile --json -a x=range:8", "").exits(0).json();
    let line = json["lines"].as_array().unwrap().iter().find(|line| line["line"] == 4).unwrap();
    assert_eq!(line["global_bytes_written"], 4 * (4 + 2 + 1));
    assert_eq!(json["totals"]["global_bytes_written"], line["global_bytes_written"]);
}

#[test]
fn exploring_undoes_the_children() {
    assert_eq!(oclemu(SUM, "run --json --explore -a x=range:8", "").exits(0).buffer("x")[0], 28.0);
}

#[test]
fn an_events_times_can_be_asked_for_before_or_after_its_end() {
    let source = "kernel void k(queue_t q, global ulong *times) {
        clk_event_t early, late;
        enqueue_kernel(q, 0, ndrange_1D(1), 0, NULL, &early, ^{});
        enqueue_kernel(q, 0, ndrange_1D(1), 1, &early, &late, ^{});
        capture_event_profiling_info(early, CLK_PROFILING_COMMAND_EXEC_TIME, times);
        enqueue_kernel(q, 0, ndrange_1D(1), 1, &late, NULL, ^{
            capture_event_profiling_info(late, CLK_PROFILING_COMMAND_EXEC_TIME, times + 2);
            times[4] = 0 < times[0] && times[0] <= times[1] && 0 < times[2] && times[2] <= times[3];
            release_event(late);
        });
        release_event(early);
    }";
    let output = oclemu(source, "run --json --strict -a times=zeros:5", "").exits(0);
    assert_eq!(output.buffer("times")[4], 1.0);
}
