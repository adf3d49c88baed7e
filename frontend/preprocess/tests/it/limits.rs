//! Input past a limit is refused, even on a small stack.

use crate::run_files;

#[track_caller]
fn refused(text: String, limit: &str) {
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    let log =
        thread.spawn(move || run_files("", &[("k.cl", &text)]).log()).unwrap().join().unwrap();
    assert!(log.contains(limit), "{log}");
}

#[test]
fn a_file_that_includes_itself() {
    refused("#include \"k.cl\"\n#include \"k.cl\"".to_owned(), "limit of 200 levels");
}

#[test]
fn a_name_that_doubles_forty_times() {
    let uses = format!("{}x{}", "D(".repeat(40), ")".repeat(40));
    refused(format!("#define J(a) a##a\n#define D(a) J(a)\n{uses}"), "limit of 20 million tokens");
}

#[test]
fn a_long_string_that_is_copied_many_times() {
    let text = format!("#define S \"{}\"\n{}", "x".repeat(1 << 20), "S ".repeat(1000));
    refused(text, "limit of 20 million tokens");
}

#[test]
fn deep_nesting() {
    let nested = |open: &str| format!("{}1{}", open.repeat(1100), ")".repeat(1100));
    refused(format!("#if {}\n#endif", nested("(")), "limit of 1024 levels");
    refused(format!("#define f(x) x\n{}", nested("f(")), "limit of 1024 levels");
}

/// Walking the whole chain for each `__LINE__` would take minutes.
#[test]
fn a_long_chain_of_macros_is_within_the_limits() {
    let chain: String =
        (0..50_000).map(|n| format!("#define M{n} __LINE__ M{}\n", n + 1)).collect();
    assert!(crate::run(chain + "M0").tokens() == "50001 ".repeat(50_000) + "M50000");
}
