//! The planner drops a check only where the ranges of the values rule the fault out.

use oclemu_interp::plan::{MAX_WORK, Settings, plan};
use oclemu_interp::{Checks, Kind};

use crate::support::Trial;

fn trial(body: &str) -> Trial {
    let start = "int l = get_local_id(0), r = 0; struct { int a[4], b; } s = {{1, 2, 3, 4}, 5};";
    let source =
        format!("kernel void k(global int *out) {{ {start} {body} out[get_global_id(0)] = r; }}");
    Trial::new(&source, &[64], &[32])
}

fn steps(body: &str) -> String {
    let module = trial(body).launch().kernel.module().clone();
    plan(&module, Settings::typical(&module), MAX_WORK).unwrap().to_string()
}

#[test]
fn subscripts_from_local_ids_need_no_check_and_no_wide_arithmetic() {
    let steps = steps(
        "r = s.a[l % 4] ^ (l / 8 * 17 - 3) ^ (int)(get_group_id(0) * get_local_size(0) + l);",
    );
    for needless in ["CheckSubscript", "Mul int", "Sub int", "Div", "Rem", "long to int"] {
        assert!(!steps.contains(needless), "{needless} in\n{steps}");
    }
}

#[test]
fn a_loop_that_tests_at_its_end_is_unrolled() {
    let steps = steps("int k = 0; do r ^= s.a[k] << l; while (++k < 4);");
    assert!(!steps.contains("Repeat") && !steps.contains("slot"), "{steps}");
}

#[test]
fn a_fault_just_beyond_a_range_is_found() {
    for (body, kind) in [
        ("r = l + 0x7fffffe1;", Kind::SignedOverflow),
        (
            "for (int k = 0x7ffffff0 + l % 2; k < 0x7fffffff && k > 0; k += 2) r++;",
            Kind::SignedOverflow,
        ),
        ("r = s.a[l % 5];", Kind::OutOfBounds),
        ("r = s.a[(l - 1) % 4];", Kind::OutOfBounds),
        ("for (int k = l % 2; k <= 4; k++) r ^= s.a[k];", Kind::OutOfBounds),
        ("int k = l % 2; for (; k < 4; k++) r ^= s.a[k]; r ^= s.a[k];", Kind::OutOfBounds),
        ("for (int k = l % 2; k < 4 && k > -2; k += -1) r ^= s.a[k];", Kind::OutOfBounds),
        ("r = 7 / get_local_id(0);", Kind::DivisionByZero),
    ] {
        for (outcome, _) in trial(body).runs(Checks::ALL) {
            assert_eq!(Vec::from_iter(outcome.findings.iter().map(|it| it.kind)), [kind], "{body}");
        }
    }
}

#[test]
fn narrowed_arithmetic_keeps_its_results() {
    trial("r = (l - 9) / 4 * 100 + (l - 9) % 4;")
        .gives(|i| (i % 32 - 9) / 4 * 100 + (i % 32 - 9) % 4);
    trial("r = (get_local_id(0) - 9) % 7 + (get_local_id(0) - 9 < 5) * 10;").gives(|i| {
        let wrapped = (i as u64 % 32).wrapping_sub(9);
        (wrapped % 7) as i32 + i32::from(wrapped < 5) * 10
    });
    trial("r = (get_global_id(0) * 0x12345678 + 3) / 7 + (int)(get_global_id(0) << 27);")
        .gives(|i| ((i as u64 * 0x1234_5678 + 3) / 7).wrapping_add((i << 27) as u64) as i32);
}
