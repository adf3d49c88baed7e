//! What the planner makes of typical kernels. `u` registers are uniform, `n` and `w` have a value
//! for each lane, and `p` hold patterns.

use oclemu_interp::{Checks, Execution, Options, Purpose};

use crate::support::Trial;

fn plan(trial: &Trial, checks: Checks) -> String {
    let options = Options { checks, threads: 1, ..Options::default() };
    Execution::new(&trial.launch(), &options, Purpose::Run).unwrap().plan().to_string()
}

#[test]
fn a_stencil_shares_one_pattern_between_accesses_and_batches() {
    let source = "kernel void k(global int *out, global int *in) {
        int width = get_global_size(0), at = get_global_id(1) * width + get_global_id(0);
        out[at] = in[at + 1] ^ in[at + width];
    }";
    insta::assert_snapshot!(plan(
        &Trial::new(source, &[64, 64], &[16, 16]).with(0..5000),
        Checks::NONE
    ));
}

#[test]
fn a_private_array_is_promoted_once_its_loops_are_unrolled() {
    let source = "void twist(uint *state) { for (int k = 0; k < 3; k++) state[k] ^= state[(k + 1) % 3] << 1; }
    kernel void k(global int *out) {
        uint i = get_global_id(0), state[3] = {i, 1, 2};
        while (state[0] & 1) twist(state);
        out[i] = state[2];
    }";
    insta::assert_snapshot!(plan(&Trial::new(source, &[4096], &[64]), Checks::ALL));
}

#[test]
fn unused_work_stays_only_if_it_can_give_a_finding() {
    let source = "kernel void k(global int *out) { int i = get_global_id(0); out[i] / i; }";
    let trial = Trial::new(source, &[64], &[64]);
    assert_eq!(plan(&trial, Checks::NONE).trim(), "0  Return");
    let checked = plan(&trial, Checks::ALL);
    assert!(checked.contains("Load int") && checked.contains("Div int"), "{checked}");
}

#[test]
fn a_small_launch_with_much_work_runs_once_whatever_its_trial_did() {
    for (before, rounds) in [("", 3), ("", 3000), ("out[i] += 5;", 3000)] {
        let source = format!(
            "kernel void k(global int *out, global int *rounds) {{
                int i = get_global_id(0), sums[2] = {{ out[i], 0 }};
                {before}
                for (int r = 0; r < *rounds; r++) for (int j = 0; j < 2; j++) sums[j] += j + 1;
                out[i] += sums[0] + sums[1];
            }}"
        );
        let trial = Trial::new(&source, &[256], &[32]).with([rounds]);
        let (outcome, out) = trial.runs(Checks::ALL).next().unwrap();
        assert!(outcome.findings.is_empty(), "{outcome:#?}");
        assert_eq!(out, [3 * rounds + if before.is_empty() { 0 } else { 5 }; 256]);
    }
}
