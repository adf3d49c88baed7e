//! The code that kernels become, and what a host learns of them.

use crate::program;

fn text(source: &str) -> String {
    program(source).module(0).to_string()
}

#[test]
fn loops_and_switches() {
    insta::assert_snapshot!(text(
        "kernel void k(int n) {
            while (n > 0 && n != 7)
                switch (n) { case 1: return; case 2 ... 4: continue; default: n--; }
        }"
    ));
}

#[test]
fn swizzles_touch_only_their_lanes() {
    insta::assert_snapshot!(text(
        "kernel void k(global float4 *p, global float3 *q) { p->wxy = *q; }"
    ));
}

#[test]
fn structs_go_member_by_member() {
    insta::assert_snapshot!(text(
        "typedef struct { char c; int a[2]; } S;
        S same(S s) { return s; }
        kernel void k(global S *p, int i) { p->a[i] = same((S){ 1 }).c; }"
    ));
}

#[test]
fn packing_and_typedefs_lower_the_alignment_that_is_demanded() {
    let code = text(
        "typedef float4 loose __attribute__((aligned(4)));
        struct __attribute__((packed)) s { char c; long l; };
        kernel void k(global loose *v, global struct s *p) { p->l = 1; v[1] = 2; }",
    );
    assert!(code.contains("store global long align 1 "), "{code}");
    assert!(code.contains("store global float align 4 "), "{code}");
}

#[test]
fn a_product_and_a_sum_contract_within_one_expression() {
    let fused = |body: &str| {
        text(&format!("kernel void k(float a, float b) {{ {body} }}")).matches("muladd").count()
    };
    assert_eq!(fused("a = a * b + b; a = b - (a * b); a += a * b;"), 3);
    assert_eq!(fused("float c = a * b; a = c + b; a = (a *= b) + b;"), 0);
    assert_eq!(fused("{\n#pragma OPENCL FP_CONTRACT OFF\n a = a * b + b; } a = a * b + b;"), 1);
}

#[test]
fn a_range_evaluates_its_value_once() {
    let code = text(
        "typedef struct { int a; } S; int f() { return 1; } S g() { return (S){ 1 }; }
        kernel void k() { int a[] = { [0 ... 2] = f() }; S b[] = { [0 ... 2] = g() }; }",
    );
    assert_eq!(code.matches("call f").count(), 2, "{code}");
}

#[test]
fn only_what_a_kernel_reaches_is_lowered() {
    let program =
        program("void a() {} void b() {} kernel void j() { a(); } kernel void k() { b(); b(); }");
    let names: Vec<_> = program.module(1).functions.iter().map(|it| it.name.clone()).collect();
    assert_eq!(names, ["k", "b"]);
}

#[test]
fn parameters_keep_their_spelling() {
    let program = program(
        "typedef float real; struct s { int a; };
        __attribute__((reqd_work_group_size(2, 3, 1))) kernel
        void k(global const real *restrict a, unsigned int b, struct s c, local uchar4 d[], write_only image2d_t e) {}",
    );
    let kernel = &program.kernels()[0];
    let names: Vec<_> = kernel.parameters.iter().map(|it| it.type_name.as_str()).collect();
    assert_eq!(names, ["real*", "uint", "struct s", "uchar4*", "image2d_t"]);
    assert!(kernel.parameters[0].qualifiers.is_restrict);
    assert_eq!(kernel.required_group_size, Some([2, 3, 1]));
    assert_eq!(kernel.attributes, "reqd_work_group_size(2,3,1)");
}

#[test]
fn a_builtin_that_returns_its_pointer_does_so_for_a_null_one() {
    for call in ["__builtin_memset(0, 0, 0)", "__builtin_memcpy(0, o, 0)"] {
        let source = format!(
            "kernel void k(global int *o) {{ *o = {call} == 0; _Static_assert(sizeof {call} == 8, \"\"); }}"
        );
        crate::program(&source).module(0);
    }
}
