//! Kernels too large to inline, whose functions are really called.

use std::time::Duration;

use oclemu_interp::plan::{MAX_WORK, Settings, plan};
use oclemu_interp::{Checks, Kind, Options};

use crate::support::Trial;

/// `f0`, and layers above it in which each of ten cases calls the layer below.
fn layers(f0: &str, depth: u32) -> String {
    let layer = |n: u32| {
        let case = |c| format!("case {c}: return f{}(out, x + {c}, m / 10) ^ {c};\n", n - 1);
        let cases: String = (0..10).map(case).collect();
        format!(
            "int f{n}(global int *out, int x, int m) {{ switch (m % 10) {{\n{cases} }} return 0; }}\n"
        )
    };
    let layers: String = (1..=depth).map(layer).collect();
    format!("int f0(global int *out, int x, int m) {{ {f0} }}\n{layers}")
}

/// Each work-item passes `m`, an expression in its id `i`, to the top layer.
fn trial(f0: &str, depth: u32, m: &str) -> Trial {
    let kernel = format!("int i = get_global_id(0); out[i] = f{depth}(out, i, {m});");
    Trial::new(
        &format!("{} kernel void k(global int *out) {{ {kernel} }}", layers(f0, depth)),
        &[64],
        &[32],
    )
}

fn expected(f0: impl Fn(i32) -> i32, depth: u32, x: i32, m: i32) -> i32 {
    if depth == 0 { f0(x) } else { expected(f0, depth - 1, x + m % 10, m / 10) ^ (m % 10) }
}

#[test]
fn each_work_item_returns_to_its_own_caller() {
    trial("return 3 * x;", 8, "i * 1234567").gives(|i| expected(|x| 3 * x, 8, i, i * 1234567));
}

#[test]
fn a_plan_grows_with_the_source_and_not_with_the_calls() {
    let steps = |depth| {
        let module = trial("return x;", depth, "i").launch().kernel.module().clone();
        plan(&module, Settings::typical(&module), MAX_WORK).unwrap().steps.len()
    };
    assert!(steps(60) < 3 * steps(30));
}

#[test]
fn a_finding_has_the_whole_call_stack() {
    for (outcome, _) in
        trial("return x == 5 + 3 * 7 ? out[64] : 0;", 7, "i == 5 ? 7070700 : 0").runs(Checks::ALL)
    {
        let [finding] = &outcome.findings[..] else { panic!("{outcome:#?}") };
        let names: Vec<_> = finding.stack.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(names, ["f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "k"]);
        assert_eq!((finding.kind, finding.work_item), (Kind::OutOfBounds, [5, 0, 0]));
    }
}

#[test]
fn a_barrier_must_be_reached_through_the_same_calls() {
    let f0 = "out[get_global_id(0)] = x; barrier(CLK_GLOBAL_MEM_FENCE);
              x = out[get_global_id(0) ^ 1]; barrier(CLK_GLOBAL_MEM_FENCE); return x;";
    let by_group = |i| i / 32 * 4321;
    trial(f0, 6, "i / 32 * 4321").gives(|i| expected(|x| x - i + (i ^ 1), 6, i, by_group(i)));
    for (outcome, _) in trial(f0, 6, "i & 1").runs(Checks::ALL) {
        let kinds: Vec<_> = outcome.findings.iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, [Kind::BarrierDivergence]);
    }
}

#[test]
fn calls_without_a_loop_heed_the_time_limit() {
    let twice = |n: u32| format!("uint f{}(uint x) {{ return f{n}(f{n}(x)); }}\n", n + 1);
    let functions: String = (0..60).map(twice).collect();
    let source = format!(
        "uint f0(uint x) {{ return x * x + 1; }} {functions} kernel void k(global int *out) {{ *out = f60(*out); }}"
    );
    let options = Options { timeout: Some(Duration::from_millis(10)), ..Options::default() };
    let outcome = oclemu_interp::run(&Trial::new(&source, &[1], &[1]).launch(), &options).unwrap();
    assert_eq!(Vec::from_iter(outcome.findings.iter().map(|it| it.kind)), [Kind::Hang]);
}
