//! Lanes that part and meet again. Launches of 2,048 work-items get the plan that unrolls.

use oclemu_interp::{Checks, Kind};

use crate::support::Trial;

fn each_item(body: &str, expected: impl Fn(i32) -> i32) {
    let source = format!(
        "kernel void k(global int *out) {{ int i = get_global_id(0), r = 0; {body} out[i] = r; }}"
    );
    for (global, local) in [(1, 1), (7, 1), (100, 20), (2048, 64)] {
        Trial::new(&source, &[global], &[local]).gives(&expected);
    }
}

#[test]
fn a_uniform_counter_leaves_its_loop_with_each_lanes_own_value() {
    each_item("int k = 0; while (k < i % 5) k++; r = k;", |i| i % 5);
}

#[test]
fn values_that_swap_in_a_loop_do_not_overwrite_each_other() {
    let body = "int a = i, b = 1, c = 2; for (int k = 0; k < i % 4; k++) { int t = a; a = b; b = c; c = t; } r = a * 100 + b * 10 + c;";
    each_item(body, |i| {
        let mut values = [i, 1, 2];
        values.rotate_left((i % 4) as usize % 3);
        values[0] * 100 + values[1] * 10 + values[2]
    });
}

#[test]
fn a_lane_that_skips_an_inner_loop_keeps_its_value() {
    let body =
        "r = i; for (int n = 0; n < 2; n++) if (i % 3) for (int k = 0; k < i % 3; k++) r += 10;";
    each_item(body, |i| i + 20 * (i % 3));
}

#[test]
fn continue_break_and_goto_leave_nested_loops() {
    let body = "for (int a = 0; a < 4; a++) for (int b = 0; b < 4; b++) {
            if (b == i % 4) continue;
            if (a + b == i % 7) break;
            if (a * b == i % 11 + 1) goto done;
            r += a + 2 * b;
        }
        r += 1000;
        done:;";
    each_item(body, |i| {
        let mut r = 0;
        for a in 0..4 {
            for b in (0..4).filter(|&b| b != i % 4).take_while(|&b| a + b != i % 7) {
                if a * b == i % 11 + 1 {
                    return r;
                }
                r += a + 2 * b;
            }
        }
        r + 1000
    });
}

#[test]
fn a_switch_can_jump_into_the_middle_of_a_loop() {
    let body = "int count = i % 9 + 1, n = (count + 2) / 3;
        switch (count % 3) { case 0: do { r += 100; case 2: r += 10; case 1: r += 1; } while (--n > 0); }";
    each_item(body, |i| [1, 10, 100].iter().cycle().take((i % 9 + 1) as usize).sum());
}

#[test]
fn signed_division_by_a_power_of_two_rounds_toward_zero() {
    each_item("int v = 13 - i; r = v / 8 * 1000 + v % 8 * 10 + v / 2;", |i| {
        let v = 13 - i;
        v / 8 * 1000 + v % 8 * 10 + v / 2
    });
}

#[test]
fn groups_in_one_batch_pass_their_own_barriers() {
    let source = "kernel void k(global int *out) {
        local int tile[8];
        int lid = get_local_id(0), v = get_global_id(0);
        for (int n = 0; n < get_group_id(0) % 3; n++) {
            tile[lid] = v;
            barrier(CLK_LOCAL_MEM_FENCE);
            v = tile[(lid + 1) % 8];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[get_global_id(0)] = v;
    }";
    Trial::new(source, &[512], &[8]).gives(|i| i / 8 * 8 + (i + i / 8 % 3) % 8);
}

#[test]
fn groups_at_the_edge_are_smaller() {
    let source = "kernel void k(global int *out) {
        out[get_global_id(1) * 23 + get_global_id(0)] = get_local_size(0) * 1000 + get_local_size(1) * 100 + get_local_linear_id();
    }";
    Trial::new(source, &[23, 5], &[4, 2]).gives(|i| {
        let (x, y) = (i % 23, i / 23);
        let (width, height) = (if x < 20 { 4 } else { 3 }, if y < 4 { 2 } else { 1 });
        width * 1000 + height * 100 + y % 2 * width + x % 4
    });
}

#[test]
fn the_few_lanes_of_a_long_loop_keep_their_values_and_their_names() {
    let source = "kernel void k(global int *out, global int *in) {
        int i = get_global_id(0), sum = i;
        for (int k = 0; k < (i % 29 == 3 ? 100 + i : 2); k++)
            sum += k & 1 ? in[(i + k) % 64] : 1000 / (i == 90 && k == 150 ? in[0] : 500);
        out[i] = sum;
    }";
    let sum = |i: i32| {
        let terms = (0..if i % 29 == 3 { 100 + i } else { 2 })
            .map(|k| if k & 1 == 1 { (i + k) % 64 } else { 2 });
        i + terms.sum::<i32>() - 2 * i32::from(i == 90)
    };
    for (outcome, out) in Trial::new(source, &[256], &[256]).with(0..64).runs(Checks::ALL) {
        let found: Vec<_> = outcome
            .findings
            .iter()
            .map(|finding| (finding.kind, finding.work_item, finding.count))
            .collect();
        assert_eq!(found, [(Kind::DivisionByZero, [90, 0, 0], 1)]);
        assert_eq!(out, (0..256).map(sum).collect::<Vec<_>>());
    }
}

#[test]
fn groups_that_share_a_batch_print_one_after_another() {
    let source = r#"kernel void k(global int *out) {
        printf("a%d ", (int)get_global_id(0));
        printf("b%d ", (int)get_global_id(0));
    }"#;
    let group = |at| format!("a{0} a{1} b{0} b{1} ", 2 * at, 2 * at + 1);
    for (outcome, _) in Trial::new(source, &[64], &[2]).runs(Checks::ALL) {
        assert_eq!(String::from_utf8_lossy(&outcome.printf), String::from_iter((0..32).map(group)));
    }
}
