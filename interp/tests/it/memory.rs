//! Addresses of every shape, and memory that a faulty kernel must not reach.

use oclemu_interp::{Checks, Kind};

use crate::support::Trial;

fn gather(index: &str, expected: impl Fn(i32) -> i32) {
    let source = format!(
        "kernel void k(global int *out, global int *in) {{ int i = get_global_id(0); out[i] = in[{index}]; }}"
    );
    Trial::new(&source, &[200], &[40]).with(0..1000).gives(expected);
}

#[test]
fn indices_of_every_shape_reach_their_element() {
    gather("i / 8", |i| i / 8);
    gather("999 - 3 * i", |i| 999 - 3 * i);
    gather("(i * 37) % 1000", |i| i * 37 % 1000);
    gather("get_global_id(0) * 4 + get_local_id(0) % 3", |i| i * 4 + i % 40 % 3);
    gather("(uchar)(i + 100)", |i| (i + 100) % 256);
}

#[test]
fn an_unsigned_index_wraps_before_it_is_extended() {
    gather("(uint)i + 0xfffffff0u + (uint)get_global_size(0)", |i| i + 184);
    gather("(uint)i * 0x80000000u * (uint)get_local_size(0) + i", |i| i);
}

#[test]
fn lanes_may_point_into_different_spaces() {
    let source = "kernel void k(global int *out, global int *in) {
        local int shared[16];
        int i = get_global_id(0), own = -i;
        shared[i % 16] = 1000 + i;
        int *p = i % 3 == 0 ? (int *)&own : i % 3 == 1 ? (int *)&shared[i % 16] : (int *)&in[i];
        *p += 1;
        out[i] = *p;
    }";
    Trial::new(source, &[256], &[16])
        .with((0..256).map(|i| 2 * i))
        .gives(|i| 1 + [-i, 1000 + i, 2 * i][i as usize % 3]);
}

#[test]
fn private_memory_can_be_read_at_another_width() {
    let source = "kernel void k(global int *out) {
        int i = get_global_id(0);
        uchar bytes[16] __attribute__((aligned(8)));
        for (int k = 0; k < 16; k++) bytes[k] = i + k;
        out[i] = ((ulong *)bytes)[i % 2] >> 16;
    }";
    Trial::new(source, &[64], &[32]).gives(|i| {
        i32::from_le_bytes(std::array::from_fn(|k| (i + i % 2 * 8 + 2) as u8 + k as u8))
    });
}

#[test]
fn a_bad_read_gives_zero_and_a_bad_write_is_dropped() {
    let source = "kernel void k(global int *out, global int *in) {
        long i = get_global_id(0);
        int own[2] = {5, 6};
        own[i] = 7;
        in[i << 30] = 3;
        out[i] = 100 * in[i] + 10 * own[0] + own[i & 1];
    }";
    let trial = Trial::new(source, &[4], &[4]).with([1, 2]);
    for (outcome, out) in trial.runs(Checks::NONE) {
        assert!(outcome.findings.is_empty());
        assert_eq!(out, [377, 257, 55, 56]);
    }
    for (outcome, _) in trial.runs(Checks::ALL) {
        let kinds: Vec<_> = outcome.findings.iter().map(|finding| finding.kind).collect();
        assert!(
            !kinds.is_empty() && kinds.iter().all(|&kind| kind == Kind::OutOfBounds),
            "{outcome:#?}"
        );
    }
}

#[test]
fn one_thread_hands_out_tickets_in_the_order_of_the_ids() {
    let source = "kernel void k(global int *out, global int *next) { out[get_global_id(0)] = atomic_add(next, 3); }";
    let trial = Trial::new(source, &[300], &[20]).with([5]);
    let (_, out) = trial.runs(Checks::ALL).next().unwrap();
    assert_eq!(out, (0..300).map(|i| 5 + 3 * i).collect::<Vec<_>>());
}

#[test]
fn an_async_copy_of_several_blocks_moves_every_element() {
    let source = "kernel void k(global int *out, global int *in) {
        local int tile[75];
        size_t first = 75 * get_group_id(0);
        event_t done = async_work_group_copy(tile, in + first + 1, 75, 0);
        wait_group_events(1, &done);
        tile[get_local_id(0)] *= 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        done = async_work_group_copy(out + first, tile, 75, 0);
        wait_group_events(1, &done);
    }";
    Trial::new(source, &[225], &[75]).with(0..226).gives(|i| 2 * (i + 1));
}

#[test]
fn a_variable_of_no_bytes_has_an_address() {
    let source =
        "kernel void k(global int *out) { int none[0]; out[get_global_id(0)] = (long)none != 0; }";
    Trial::new(source, &[4], &[2]).gives(|_| 1);
}

#[test]
fn long_ranges_in_an_initialiser_fill_just_their_elements() {
    let source = "typedef struct { int a, b; } Pair;
    kernel void k(global int *out) {
        int i = get_global_id(0), calls = 0;
        Pair one = { 1000, 2000 }, pairs[300] = { [100 ... 299] = one };
        int3 numbers[300] = { [1 ... 150] = (int3)(++calls), [151 ... 298] = (int3)(7) };
        out[i] = numbers[i].z + pairs[i].b + 10 * calls;
    }";
    let number =
        |i| if (1..=150).contains(&i) { 1 } else { 7 * i32::from((151..=298).contains(&i)) };
    Trial::new(source, &[300], &[30]).gives(|i| number(i) + if i < 100 { 10 } else { 2010 });
}

#[test]
fn vectors_of_four_keep_their_lanes_and_their_order() {
    let source = "kernel void k(global int *out, global int *in) {
        int i = get_global_id(0);
        if (i % 8 == 0 && i % 24 != 0) {
            int8 v = vload8(0, in + 3 * i);
            vstore8((int8)(v.s7654, v.s3, 9, v.s10), 0, out + i);
        }
    }";
    Trial::new(source, &[400], &[80]).with(0..2000).gives(|at| match (at / 8 * 8, at % 8) {
        (i, _) if i % 24 == 0 => 0,
        (_, 5) => 9,
        (i, lane) => 3 * i + 7 - lane,
    });
}
