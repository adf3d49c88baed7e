//! Separate compilation, and binaries.

use oclemu_frontend::{BinaryError, Build, MemoryFiles, Program, ProgramKind, Source};

use crate::{errors, options, program};

fn compile(source: &str) -> Program {
    let mut headers: MemoryFiles =
        [("pair.h", "typedef struct { int a, b; } pair;")].into_iter().collect();
    Program::compile(Source::from_text("unit.cl", source), &options("-D N=3"), &mut headers)
        .into_result()
        .unwrap()
}

fn link(inputs: &[&Program]) -> Build {
    Program::link(inputs, &options(""))
}

const USER: &str = "#include \"pair.h\"
    extern constant int table[];
    int sum(pair p);
    static int own() { return 1; }
    kernel void k(global pair *p) { p->a = sum(*p) + table[own()]; }";

const LIBRARY: &str = "#include \"pair.h\"
    constant int table[N] = { 1, 2, 3 };
    static int own() { return 2; }
    int sum(pair p) { return p.a + p.b + own(); }";

fn linked() -> Program {
    let library =
        Program::link(&[&compile(LIBRARY)], &options("-create-library")).into_result().unwrap();
    assert_eq!(library.kind(), ProgramKind::Library);
    link(&[&compile(USER), &library]).into_result().unwrap()
}

#[test]
fn units_share_external_names_and_keep_static_ones() {
    let program = linked();
    let names: Vec<_> = program.module(0).functions.iter().map(|it| it.name.clone()).collect();
    assert_eq!(names, ["k", "sum", "own", "own"]);
    assert_eq!(program.globals()[0].bytes.len(), 12);
}

#[test]
fn link_errors_name_their_cause() {
    let (user, library) = (compile(USER), compile(LIBRARY));
    let other = compile("constant int table[1] = { 0 }; int sum(float4 p) { return 0; }");
    assert!(link(&[&user]).log(false).contains("`sum` is used but never defined"));
    assert!(link(&[&user]).log(false).contains("`table` is used but never defined"));
    assert!(link(&[&user, &library, &user]).log(false).contains("`k` is defined more than once"));
    assert!(link(&[&user, &other]).log(false).contains("does not match its definition"));
}

#[test]
fn recursion_is_refused_where_a_kernel_reaches_it() {
    let functions = "void b(); void a() { b(); } void b() { a(); }";
    assert!(errors(&format!("{functions} kernel void k() {{ a(); }}")).contains("a -> b -> a"));
    assert_eq!(program(&format!("{functions} kernel void k() {{}}")).kernels().len(), 1);
}

#[test]
fn a_constant_does_not_skip_a_vector_operand() {
    let source = |ty| format!("{ty} f(); kernel void k(global {ty} *o) {{ *o = 0 && f(); }}");
    assert!(errors(&source("int4")).contains("`f` is used but never defined"));
    assert_eq!(program(&source("int")).module(0).functions.len(), 1);
}

#[test]
fn a_later_declaration_can_make_a_function_a_kernel() {
    let program = program("void k(int a, int b) {} kernel void k(int a, int b);");
    assert_eq!(program.kernels()[0].parameters.len(), 2);
}

#[test]
fn a_binary_of_format_1_gives_the_same_code() {
    let loaded = Program::from_binary(include_bytes!("samples/format-1.bin")).unwrap();
    assert_eq!(loaded.module(0).to_string(), linked().module(0).to_string());
    assert!(loaded.sources().files().any(|(_, file)| file.name.ends_with("pair.h")));
}

#[test]
fn a_damaged_binary_is_refused() {
    let binary = linked().to_binary();

    assert!(Program::from_binary(&binary).is_ok());
    for index in 0..binary.len() {
        let mut changed = binary.clone();
        changed[index] ^= 0x10;
        assert!(Program::from_binary(&changed).is_err());
        assert!(Program::from_binary(&binary[..index]).is_err());
    }
    assert_eq!(Program::from_binary(b"\x7fELF").unwrap_err(), BinaryError::Foreign);
}
