//! `oclemu profile`, against counts worked out by hand.

mod model;

use serde_json::{Value, json};

use crate::support::Folder;

const SAXPY: &str = "\
kernel void saxpy(float alpha, global const float *x, global const float *y, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = alpha * x[i] + y[i];
}";
const SAXPY_WORDS: &str =
    "--global 1024 --local 256 -a n=1000 -a x=range:1024 -a y=1:1024 -a out=uninit:1024";

const TRANSPOSES: &str = "\
kernel void naive(global const float *in, global float *out) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * 64 + y] = in[y * 64 + x];
}
kernel void tiled(global const float *in, global float *out) {
    local float tile[32][32 + PADDING];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    tile[y][x] = in[(top + y) * 64 + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * 64 + top + x] = tile[x][y];
}";

const REDUCTION: &str = "\
kernel void sum(global const float *in, global float *out) {
    local float part[128];
    int lid = get_local_id(0);
    part[lid] = in[get_global_id(0)];
    for (int round = 0; round < 7; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int step = INTERLEAVED ? 1 << round : 64 >> round;
        bool adds = INTERLEAVED ? lid % (2 * step) == 0 : lid < step;
        if (adds)
            part[lid] += part[lid + step];
    }
    if (lid == 0)
        out[get_group_id(0)] = part[0];
}";

fn profile(source: &str, words: &str) -> Value {
    Folder::new()
        .with("k.cl", source)
        .oclemu(&format!("profile k.cl --json {words}"))
        .exits(0)
        .json()
}

/// Asserts that `actual` has each field of `expected`.
#[track_caller]
fn has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "{name} in {actual:#}");
    }
}

#[track_caller]
fn find<'a>(list: &'a Value, field: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    list.as_array().unwrap().iter().find(|entry| entry[field] == value).unwrap()
}

fn transpose(words: &str) -> Value {
    let buffers = "-a in=range:4096 -a out=zeros:4096";
    profile(TRANSPOSES, &format!("--global 64,64 --local 32,32 {buffers} {words}"))
}

#[test]
fn saxpy() {
    let json = profile(SAXPY, SAXPY_WORDS);
    // 1,000 floats fill 125 segments, and 31 warps and a quarter of another.
    has(
        &json["totals"],
        json!({
            "global_bytes_read": 8000, "global_bytes_written": 4000, "flops": 2000,
            "float_operations": 1000, "flops_per_byte": 2000.0 / 12000.0,
            "segments": 3 * 125, "ideal_segments": 3 * 125, "branches": 1024,
        }),
    );
    has(find(&json["lines"], "line", 3), json!({"executions": 1024, "logic_operations": 1024}));
    has(
        find(&json["lines"], "line", 4),
        json!({"executions": 1000, "active_share": 1000.0 / 1024.0}),
    );
    has(
        &json["branches"][0],
        json!({"text": "i < n", "taken": 1000, "not_taken": 24, "warps": 32, "divergent_warps": 1}),
    );
    has(
        find(&json["buffers"], "name", "x"),
        json!({"size": 4096, "read": 4000, "written": 0, "untouched": 96, "uploaded_unused": 96}),
    );
    has(find(&json["buffers"], "name", "out"), json!({"read": 0, "written": 4000, "uploaded": 0}));
    assert_eq!(json["advice"], json!([]));
}

#[test]
fn a_naive_transpose_writes_a_segment_for_each_lane() {
    let json = transpose("-k naive -DPADDING=0");
    let (read, write) =
        (find(&json["accesses"], "kind", "read"), find(&json["accesses"], "kind", "write"));
    has(read, json!({"requests": 128, "transactions": 128 * 4, "efficiency": 1.0}));
    has(write, json!({"requests": 128, "transactions": 128 * 32, "efficiency": 0.125}));
    has(&json["advice"][0], json!({"line": 3}));

    let wide = transpose("-k naive -DPADDING=0 --warp 64 --segment 128");
    // A warp holds two rows: it reads two segments, and writes two floats in each of 32.
    has(&wide["totals"], json!({"segments": 64 * (2 + 32), "ideal_segments": 64 * (2 + 2)}));
}

#[test]
fn padding_frees_a_tiled_transpose_of_bank_conflicts() {
    let bytes = 4096 * 4;
    for (padding, conflicts) in [(0, 128 * 31), (1, 0), (2, 128)] {
        has(
            &transpose(&format!("-k tiled -DPADDING={padding}"))["totals"],
            json!({
                "bank_conflicts": conflicts, "coalescing": 1.0, "barriers": 4096,
                "local_bytes_read": bytes, "local_bytes_written": bytes,
                "global_bytes_read": bytes, "global_bytes_written": bytes,
            }),
        );
    }
    // With 16 banks, both the row and the column take two passes, and neither could take fewer.
    has(&transpose("-k tiled -DPADDING=1 --banks 16")["totals"], json!({"bank_conflicts": 0}));
}

#[test]
fn two_reductions_add_alike_but_diverge_differently() {
    // Of a group's four warps, interleaving splits all in five rounds, then two, then one; and the
    // same ones add. Halving splits one warp in the last five rounds, and has two add at first.
    for (interleaved, split, adding) in [(1, 23, 23), (0, 5, 8)] {
        let words = format!(
            "--global 256 --local 128 -a in=1:256 -a out=zeros:2 -DINTERLEAVED={interleaved}"
        );
        let json = profile(REDUCTION, &words);
        has(
            &json["totals"],
            json!({
                "flops": 2 * 127, "barriers": 256 * 7, "bank_conflicts": 0,
                "local_bytes_read": 2 * 4 * (2 * 127 + 1), "local_bytes_written": 2 * 4 * (128 + 127),
                "global_bytes_read": 1024, "global_bytes_written": 8,
            }),
        );
        has(
            find(&json["branches"], "text", "adds"),
            json!({"taken": 2 * 127, "warps": 2 * 4 * 7, "divergent_warps": 2 * split}),
        );
        has(find(&json["accesses"], "text", "part[lid + step]"), json!({"requests": 2 * adding}));
    }
}

#[test]
fn functions_count_their_own_work() {
    let source = "\
        float square(float x) { return x * x; }
        kernel void k(global float *out, global int *count) {
            out[get_global_id(0)] = square(out[get_global_id(0)]) + sqrt(square(out[get_global_id(0)]));
            atomic_inc(count);
        }";
    let json = profile(source, "--global 10 -a out=1:10 -a count=0");
    has(find(&json["functions"], "name", "square"), json!({"executions": 20, "flops": 20}));
    has(
        find(&json["functions"], "name", "k"),
        json!({"executions": 10, "calls": 20, "special_operations": 10, "atomics": 10}),
    );
}

#[test]
fn what_the_planner_unrolls_and_folds_counts_as_written() {
    let source = "\
        constant int weights[4] = {1, 0, 3, 0};
        kernel void k(global int *out) {
            int sum = 0;
            for (int i = 0; i < 4; i++)
                if (weights[i])
                    sum += weights[i] * 1;
            out[get_global_id(0)] = sum;
        }";
    let json = profile(source, "--global 40 --local 10 -a out=zeros:40");
    has(&json["totals"], json!({"constant_bytes_read": 40 * 6 * 4, "branches": 40 * (5 + 4)}));
    has(
        find(&json["branches"], "text", "i < 4"),
        json!({"taken": 160, "not_taken": 40, "warps": 20}),
    );
    has(find(&json["lines"], "line", 6), json!({"executions": 80, "integer_operations": 160}));
}

#[test]
fn an_upload_is_used_only_if_a_read_comes_before_any_write() {
    for (statement, unused) in [
        ("x[i] += 1;", 4),
        ("x[i] = x[i + 1];", 4),
        ("{ x[i + 1] = i; *y += x[i]; }", 4000),
        ("{ x[i] = i; *y += x[i + 1]; }", 4),
        ("*y += x[i];", 4),
        ("x[i] = *y;", 4004),
    ] {
        let source = format!(
            "kernel void k(global int *x, global int *y) {{ for (int i = 0; i < 1000; i++) {statement} }}"
        );
        let json = profile(&source, "--global 1 -a x=zeros:1001 -a y=zeros:1");
        assert_eq!(find(&json["buffers"], "name", "x")["uploaded_unused"], unused, "{statement}");
    }
}

#[test]
fn coverage_includes_what_never_ran() {
    let source = format!("{SAXPY}\nkernel void other(global int *p) {{\n    *p = 1;\n}}");
    let folder = Folder::new().with("k.cl", source);
    folder.oclemu("profile k.cl -k saxpy --global 8 -a n=0 --lcov k.info").exits(0);
    let text = std::fs::read_to_string(folder.join("k.info")).unwrap();
    for line in ["DA:3,8", "DA:4,0", "DA:7,0", "BRDA:3,0,0,0", "BRDA:3,0,1,8", "FNDA:0,other"] {
        assert!(text.lines().any(|it| it == line), "no {line} in\n{text}");
    }
}

#[test]
fn source_text_stays_text_in_the_page() {
    let source = "kernel void k(global int *p) { p[64] = 1; } // </td><script>alert(1)</script>";
    let folder = Folder::new().with("<img>.cl", source);
    folder.oclemu("profile '<img>.cl' --global 1 -a p=zeros:4 --html k.html").exits(1);
    let page = std::fs::read_to_string(folder.join("k.html")).unwrap();
    assert!(!page.contains("<script") && !page.contains("<img"));
    assert!(page.contains("&lt;script&gt;") && page.contains("out-of-bounds"));
}

#[test]
fn a_model_that_no_device_has_is_refused() {
    let folder = Folder::new().with("k.cl", SAXPY);
    folder.oclemu("profile k.cl --global 8 --warp 48").refuses("a power of two");
}

#[test]
fn a_launch_that_ends_early_counts_the_work_items_that_started() {
    // Using the result of an atomic makes the groups start one at a time.
    let source = "kernel void k(global int *x) { if (atomic_inc(x) >= 128) while (true) {} }";
    let line = "profile k.cl --json --global 640 --local 64 --threads 1 -a x=zeros:1";
    let profile = Folder::new().with("k.cl", source).oclemu(line).exits(1).json();
    assert_eq!(profile["kernels"][0]["work_items"], 3 * 64);
    assert_eq!(find(&profile["functions"], "name", "k")["executions"], 3 * 64);
}

#[test]
fn chosen_groups_count_their_own_work_items() {
    let profile =
        profile(SAXPY, "--global 1000 --local 256 --groups 0,3 --build-options=-cl-std=CL2.0");
    assert_eq!(profile["kernels"][0]["work_items"], 256 + 232);
}
