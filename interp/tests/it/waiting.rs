//! Work-items that wait for each other must go on, and those that never can must be reported.

use oclemu_interp::{Checks, Kind};

use crate::support::Trial;

#[test]
fn lanes_take_turns_at_a_lock_and_meet_again_at_a_barrier() {
    let source = "kernel void k(global int *out) {
        local int lock, total;
        if (get_local_id(0) == 0) lock = total = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        while (atomic_cmpxchg(&lock, 0, 1)) {}
        int turn = ++total;
        mem_fence(CLK_LOCAL_MEM_FENCE);
        atomic_xchg(&lock, 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = 1000 * total + work_group_reduce_add(turn);
    }";
    Trial::new(source, &[96], &[6]).gives_with(&[Kind::Progress], |_| 6021);
}

#[test]
fn a_lane_that_counts_its_attempts_still_gives_way() {
    let source = "kernel void k(global int *out, global int *turn) {
        int i = get_global_id(0);
        uint attempts = 0;
        while (atomic_add(turn, 0) != 7 - i) attempts++;
        atomic_inc(turn);
        out[i] = i + (attempts == UINT_MAX);
    }";
    Trial::new(source, &[8], &[4]).with([0]).gives(|i| i);
}

#[test]
fn groups_may_wait_for_groups_that_have_not_started() {
    let source = "kernel void k(global int *out, global int *arrived) {
        if (get_local_id(0) == 0) {
            atomic_inc(arrived);
            while (atomic_add(arrived, 0) < get_num_groups(0)) {}
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        out[get_global_id(0)] = atomic_add(arrived, 0);
    }";
    Trial::new(source, &[48], &[4]).with([0]).gives_with(&[Kind::Progress], |_| 12);
}

#[test]
fn waiting_for_what_nobody_writes_is_a_hang() {
    let source = "kernel void k(global int *out, global int *flag) {
        if (get_global_id(0) % 5 == 3)
            while (atomic_add(flag, 0) == 0) {}
        out[get_global_id(0)] = 1;
    }";
    for (outcome, out) in Trial::new(source, &[20], &[4]).with([0]).runs(Checks::ALL) {
        let found: Vec<_> = outcome
            .findings
            .iter()
            .map(|finding| (finding.kind, finding.work_item, finding.count))
            .collect();
        assert_eq!(found, [(Kind::Hang, [3, 0, 0], 4)]);
        assert!(!outcome.finished);
        assert_eq!(out, (0..20).map(|i| i32::from(i % 5 != 3)).collect::<Vec<_>>());
    }
}

#[test]
fn a_long_loop_that_changes_only_memory_is_no_hang() {
    let source = "kernel void k(global int *out) {
        int counts[2] = {0, 0};
        while (counts[out[0]] < 40000) counts[out[0]]++;
        out[0] = counts[0];
    }";
    let (outcome, out) = Trial::new(source, &[1], &[1]).runs(Checks::ALL).next().unwrap();
    assert!(outcome.findings.is_empty());
    assert_eq!(out, [40000]);
}

#[test]
fn a_chain_of_groups_that_each_wait_for_the_one_before_ends() {
    let source = "kernel void k(global int *out, global int *sums) {
        int group = get_group_id(0), sum = 1;
        if (get_local_id(0) == 0) {
            if (group) while (!(sum = atomic_or(sums + group - 1, 0))) {}
            atomic_xchg(sums + group, sum + 1);
        }
        out[get_global_id(0)] = work_group_broadcast(sum, 0);
    }";
    for (outcome, out) in Trial::new(source, &[400], &[4]).with([0; 100]).runs(Checks::NONE) {
        assert!(outcome.finished, "{outcome:#?}");
        assert_eq!(out, Vec::from_iter((0..400).map(|i| i / 4 + 1)));
    }
}
