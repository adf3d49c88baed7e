//! Every form of `--arg`, and made-up arguments.

use crate::support::{Folder, Output};

/// Runs a kernel that does nothing with its one parameter, `x`.
fn given(declaration: &str, value: &str) -> Output {
    let source =
        format!("typedef struct {{ char c; int i; }} Mixed;\nkernel void k({declaration}) {{}}");
    Folder::new()
        .with("k.cl", source)
        .oclemu(&format!("run k.cl --global 2 --json --arg x={value}"))
}

fn run(source: &str, flags: &str) -> Output {
    Folder::new().with("k.cl", source).oclemu(&format!("run k.cl --json {flags}"))
}

#[test]
fn buffers_are_listed_or_generated() {
    assert_eq!(given("global int *x", "3,1,-4").buffer("x"), [3., 1., -4.]);
    assert_eq!(given("global int *x", "5").buffer("x"), [5.]);
    assert_eq!(given("global short *x", "zeros:3").buffer("x"), [0.; 3]);
    assert_eq!(given("constant half *x", "range:3").buffer("x"), [0., 1., 2.]);
    assert_eq!(given("global float *x", "range").buffer("x"), [0., 1.]);
    assert_eq!(given("global float2 *x", "2.5:2").buffer("x"), [2.5; 4]);
    assert_eq!(given("global int2 *x", "1,2:2").buffer("x"), [1., 2., 1., 2.]);
    assert_eq!(given("global uchar *x", "range:258").buffer("x")[255..], [255., 0., 1.]);
}

#[test]
fn lists_fill_memory_in_order_with_padding() {
    assert_eq!(given("global float3 *x", "1,2,3,0,4,5,6,0").buffer("x").len(), 8);
    given("global float3 *x", "1,2,3,4,5,6").refuses("padding included");
    let bytes = given("global Mixed *x", "7,0,0,0,258").buffer("x");
    assert_eq!(bytes, [7., 0., 0., 0., 2., 1., 0., 0.]);
}

#[test]
fn random_is_seeded_and_fits_each_member() {
    let floats = || given("global float *x", "random:5000").buffer("x");
    assert_eq!(floats(), floats());
    assert!(floats().iter().all(|value| (0.0..1.0).contains(value)));
    assert!((floats().iter().sum::<f64>() / 5000.0 - 0.5).abs() < 0.02);

    let source = "typedef struct { long id; float weight; } Item;
        kernel void k(global Item *x, global float *out) { out[get_global_id(0)] = x[get_global_id(0)].weight; }";
    let weights = run(source, "--global 64 --arg x=random:64").exits(0).buffer("out");
    assert!(weights.iter().all(|&weight| weight > 0.0 && weight < 1.0));
}

#[test]
fn values_reach_the_kernel() {
    let source = "typedef struct { char c; float f; } Pair;
        kernel void k(global float *out, ulong n, float3 v, int2 w, Pair p, Pair q, global int *none) {
            float all[] = {n >> 62, v.x, v.z, w.y, p.c, p.f, q.c, q.f, none == 0};
            for (int i = 0; i < 9; i++) out[i] = all[i];
        }";
    let flags = "--global 1 --arg out=zeros:9 --arg n=18446744073709551615 --arg v=1,2,3 --arg w=-4 \
                 --arg p=5,0.5 --arg q=6,0,0,0,1.5 --arg none=null";
    assert_eq!(run(source, flags).exits(0).buffer("out"), [3., 1., 3., -4., 5., 0.5, 6., 1.5, 1.]);
}

#[test]
fn a_local_count_is_of_elements() {
    let source = "kernel void k(local float4 *x) { x[get_local_id(0)] = 0; }";
    run(source, "--global 4 --arg x=4").exits(0);
    run(source, "--global 4 --arg x=3").exits(1).says("out-of-bounds");
}

#[test]
fn a_bad_value_is_named() {
    given("int x", "2.5").refuses("2.5 does not fit `int`");
    given("global int *x", "1,2,3:2").refuses("lists 3 elements for a buffer of 2");
    given("uchar x", "256").refuses("--arg x=256");
    given("int x", "1,2").refuses("takes 1 value, not 2");
    given("int x", "zeros:4").refuses("passed by value");
    given("global int *x", "ones:4").refuses("`ones` is not a number");
    given("global int *x", "zeros:0").refuses("above zero");
    given("global int *x", "1,,2").refuses("not a number");
    given("global int *x", "@missing.npy").refuses("missing.npy");
    given("local int *x", "1,2").refuses("number of elements");
    given("int y", "1").refuses("no parameter named `x`");
    given("int x", "1 --arg x=2").refuses("twice");
}

#[test]
fn made_up_integers_suit_the_launch() {
    let source =
        "kernel void k(int width, uint imageHeight, int n, int num_pixels, int offset, char w) {}";
    let json = run(source, "--global 640,48").exits(0).json();
    let expected = serde_json::json!({
        "width": 640, "imageHeight": 48, "n": 640, "num_pixels": 30720, "offset": 0, "w": 127
    });
    assert_eq!(json["arguments"], expected);
}

const GATHER: &str = "kernel void k(global const int *in, global int *out) {
    size_t i = get_global_id(0);
    out[i] = in[3 * i + 1];
}";

#[test]
fn a_made_up_buffer_grows_whatever_is_checked() {
    for flags in ["", "--check none", "--max-findings 1"] {
        let output = run(GATHER, &format!("--global 4 {flags}")).exits(0).says("k.cl:3");
        let source = output.buffer("in");
        assert_eq!(source.len(), 11);
        assert_eq!(output.buffer("out"), [1, 4, 7, 10].map(|index| source[index]));
    }
}

#[test]
fn a_given_buffer_does_not_grow_and_each_trial_starts_afresh() {
    run(GATHER, "--global 4 --arg in=range:4").exits(1).says("`out` was made up");
    run(GATHER, "--global 4 --arg in=range:4 --check none").exits(0);
    let source = "kernel void k(global int *x, global int *far) { x[0] += 1; far[9] = 0; }";
    assert_eq!(run(source, "--global 1 --arg x=5").exits(0).buffer("x"), [6.]);
}

#[test]
fn growth_has_a_cap() {
    let source = "kernel void k(global int *x) { x[1 << 30] = 1; }";
    run(source, "--global 1").exits(1).says("cap of 256 MiB").says("out-of-bounds");
}
