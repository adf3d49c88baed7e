//! Very deep and very large programs, on a stack as small as a host program's thread may have.

use crate::{errors, program};

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(128 << 10).spawn(test).unwrap().join().unwrap();
}

fn kernel(body: &str) -> String {
    format!("kernel void k(global int *o, int n) {{ {body} }}")
}

/// Declarations that each build on the one before, whose number stands for `#`.
fn chain(first: &str, next: &str, count: usize) -> String {
    let link =
        |index: usize| next.replace('@', &(index + 1).to_string()).replace('#', &index.to_string());
    first.to_owned() + &(0..count).map(link).collect::<String>()
}

#[test]
fn long_chains_build() {
    on_small_stack(|| {
        for body in [
            format!("*o = n{};", " + n".repeat(5000)),
            format!("*o = n{};", " && n".repeat(2000)),
            format!("*o = {}n;", "n ? 1 : ".repeat(2000)),
            format!("*o = {}n;", "-(char)!".repeat(2000)),
            format!("{}1;", "n += ".repeat(2000)),
            format!("{};", "if (n) *o = 1; else ".repeat(2000)),
            format!("*o = {}n{};", "(".repeat(1000), ")".repeat(1000)),
            format!("*o = {}n{};", "({".repeat(400), ";})".repeat(400)),
            format!("int a = {}n{};", "{".repeat(1000), "}".repeat(1000)),
            format!("{}int{} a;", "int _Alignas(".repeat(1000), ")".repeat(1000)),
        ] {
            program(&kernel(&body)).module(0);
        }
    });
}

#[test]
fn deep_and_wide_structs_are_copied_in_little_code() {
    on_small_stack(|| {
        let wide = chain("typedef struct { int a; } T0;", "typedef struct { T# a, b; } T@;", 24);
        let deep = chain("typedef struct { int a; } T0;", "typedef struct { T# a; } T@;", 250);
        for (types, name) in [(wide, "T24"), (deep, "T250")] {
            let source = format!("{types} kernel void k(global {name} *p, {name} v) {{ *p = v; }}");
            assert!(program(&source).module(0).functions[0].values.len() < 100_000);
        }
    });
}

#[test]
fn what_passes_a_limit_names_it() {
    on_small_stack(|| {
        let calls = chain("void f0() {}", "void f@() { f#(); }", 1100) + &kernel("f1100();");
        for source in [
            kernel("int a[2147483648];"),
            kernel("int a[1L << 40][1L << 40];"),
            kernel("int a[] = { [1 << 30] = 1 };"),
            kernel("char a[] = { [0 ... 1 << 27] = 1 };"),
            kernel("char a[] = { [0 ... 999] = 1 }, b[] = { [500 ... 1 << 24] = 1 };"),
            chain("", "struct s#; void __attribute__((overloadable)) f(struct s# *p);", 1025),
            kernel(&format!("int {}p;", "*".repeat(1000))),
            chain("typedef int T0;", "typedef T# T@[1];", 100),
            chain("typedef struct { int a; } T0;", "typedef struct { T# a; } T@;", 300),
            chain("typedef struct { int a; } T0;", "typedef struct { T# a, b; } T@;", 60),
            chain("", "constant char t@[1 << 28] = { 0 };", 5),
            calls,
            kernel(&format!("{};", "while (n) ".repeat(100_001))),
        ] {
            assert!(errors(&source).contains("limit"), "{source}");
        }
    });
}

#[test]
fn a_million_variables_are_too_many() {
    let block = format!("#define B {{ int {} last; }}\n", chain("", "v#,", 1023));
    assert!(errors(&(block + &kernel(&"B ".repeat(1024)))).contains("limit of 1048576 variables"));
}
