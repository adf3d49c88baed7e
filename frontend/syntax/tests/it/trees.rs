//! What plain C parsers lack: OpenCL's syntax, clang's extensions, and the scopes of typedefs.

use oclemu_syntax::ast::*;

use crate::parse;
use crate::shape::of_last_function;

#[test]
fn a_declaration_hides_a_typedef_until_its_scope_ends() {
    let shape = |function| of_last_function(&format!("typedef int T; void f{function}"));
    assert_eq!(
        shape("() { { int T; T * a; } T * a; }"),
        "block/2 block/2 declaration Mul T a declaration"
    );
    assert_eq!(shape("(int T) { T * a; }"), "block/1 Mul T a");
    assert_eq!(
        shape("() { for (T T;;) if (a) T * a; T * a; }"),
        "block/2 for if a Mul T a declaration"
    );
    assert_eq!(shape("() { enum { T }; (T) - a; }"), "block/2 declaration Sub T a");
    assert_eq!(
        shape("() { struct { T T; } s; T: s.T; T * a; }"),
        "block/3 declaration label member s declaration"
    );
}

#[test]
fn a_vector_literal_is_a_cast() {
    assert_eq!(of_last_function("void f() { (float4)(a, b).x; }"), "block/1 cast member Comma a b");
}

#[test]
fn declarators_run_from_the_name_outwards() {
    let (ast, _) = parse("int *(*a[2])(uint, int (uint));").unwrap();
    let Item::Declaration(declaration) = &ast.items[0] else { panic!() };
    assert!(matches!(
        declaration.declarators[0].declarator.derived[..],
        [Derived::Array(..), Derived::Pointer(_), Derived::Function(_), Derived::Pointer(_)]
    ));
}

#[test]
fn extensions_of_clang_parse() {
    let text = r#"
        typedef struct __attribute__((packed)) { int a : 3, b[2]; union { int c; }; int d } __attribute__((aligned(8))) S;
        enum __attribute__((packed)) E { A, B = 2, };;
        _Static_assert(sizeof(S) > vec_step(float4), "too " "small");
        __attribute__((const, overloadable)) static inline int g(int a[static 2], ...) __attribute__((pure));
        kernel __attribute__((vec_type_hint(float4))) void k(global const uint *restrict p __attribute__((unused))) {
            S s = { .b[1] = 2, .b = { [0 ... 1] = 3 }, }, __attribute__((unused)) t = {};
            __typeof__(*p) x = __extension__ ({ int typeof = 1; typeof ?: 2; }) + (float4){1, 2}.x;
            _Alignas(16) int y = _Generic(x, int: 1, default: __builtin_offsetof(S, b[1]));
            __attribute__((opencl_unroll_hint(2))) for (;;) break;
            if (x)
                #pragma unroll
                while (x) continue;
            switch (x) { case 1 ... 3: __attribute__((fallthrough)); default: do goto end; while (0); }
            end: return;
        }"#;
    assert_eq!(parse(text).map(|(ast, _)| ast.items.len()), Ok(5));
}

#[test]
fn a_block_restores_contraction_at_its_end() {
    let text = "#pragma OPENCL EXTENSION cl_khr_fp64:enable\nvoid f() { a; {\n#pragma OPENCL FP_CONTRACT OFF\nb; } c; }";
    let (ast, names) = parse(text).unwrap();
    assert_eq!(ast.contraction, [(ExprId(1), false), (ExprId(2), true)]);
    assert_eq!(&names[ast.pragmas.extensions[0].0.symbol], "cl_khr_fp64");
}

#[test]
fn long_chains_need_no_stack() {
    let text =
        format!("void f() {{ {} x = 1{}; }}", "if (a) b; else ".repeat(2000), " + 1".repeat(5000));
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    let statements =
        thread.spawn(move || parse(&text).unwrap().0.stmts.len()).unwrap().join().unwrap();
    assert_eq!(statements, 4002);
}
