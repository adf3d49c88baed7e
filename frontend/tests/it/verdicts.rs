//! What is accepted and refused, and how errors read.

use oclemu_frontend::{MemoryFiles, Program, Source};

use crate::{build_with, errors, options};

/// A line of the table.
pub struct Case {
    pub verdict: &'static str,
    pub options: String,
    message: &'static str,
    pub source: String,
}

pub fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("verdicts.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let parts: Vec<_> = line.splitn(3, '|').map(str::trim).collect();
        let (verdict, version) = parts[0].split_once(' ').unwrap_or((parts[0], "1.2"));
        let head = if parts[2].starts_with('{') { "kernel void k(global int *o) " } else { "" };
        Case {
            verdict: match verdict {
                "extend" if parts[1].is_empty() => "accept",
                "extend" => "warn",
                other => other,
            },
            options: format!("-cl-std=CL{version}"),
            message: parts[1],
            source: format!("{head}{}", parts[2].replace("\\n", "\n")),
        }
    })
}

#[test]
fn each_program_gets_its_verdict() {
    let mut failures = Vec::new();
    for Case { verdict: expected, options, message, source } in cases() {
        let build = build_with(&source, &options);
        let verdict = match &build.output {
            None => "reject",
            Some(_) if build.diagnostics.is_empty() => "accept",
            Some(_) => "warn",
        };
        let log = build.log(false).replace(&source, "");
        if verdict != expected || !log.contains(message) {
            failures.push(format!("{source}\n{verdict}: {log}"));
        }
        if let Some(program) = build.output {
            (0..program.kernels().len()).for_each(|it| drop(program.module(it)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn several_errors_are_shown_once_each() {
    insta::assert_snapshot!(errors(
        "#define SCALE(x) ((x) * factor)
kernel void k(global float4 *out, int count) {
    struct missing broken;
    out[0] = SCALE(cuont) + broken.x;
    out[1] = (int4)(cuont);
    out[2] = (int4)(count);
}"
    ));
}

#[test]
fn options_silence_and_promote_warnings() {
    let source = "kernel void k(global int *o) { global float *p = o; }";
    assert!(build_with(source, "-w").diagnostics.is_empty());
    assert!(build_with(source, "-Werror").output.is_none());
    assert!(build_with("#pragma OPENCL EXTENSION cl_none : enable\n", "-Werror").output.is_none());
}

#[test]
fn features_that_we_lack_say_so() {
    for source in [
        "kernel void k(image2d_msaa_t image) {}",
        "kernel void k() { asm(\"nop\"); }",
        "void f() { __asm__(\"nop\"); } kernel void k() { f(); }",
        "template <class T> T f(T a) { return a; }",
        "kernel void k() { long double d; }",
        "kernel void k() { int a[2] = {0}; int (^b)(void) = ^{ return a[0]; }; }",
        "kernel void k() { sizeof L\"wide\"; }",
    ] {
        let log = build_with(source, "-cl-std=CL2.0").into_result().unwrap_err();
        assert!(log.starts_with("error[unsupported]") && log.contains("not supported"), "{log}");
    }
}

#[test]
fn bytes_that_are_not_text_get_one_message() {
    let messages = |bytes: &[u8]| {
        let source = Source::from_text("k.cl", bytes);
        let build = Program::build(source, &options(""), &mut MemoryFiles::default());
        build.diagnostics.into_iter().map(|it| it.message).collect::<Vec<_>>()
    };
    assert_eq!(
        messages(b"\x7fELF\x02\x01\0\0\n#x\n/*"),
        ["`k.cl` holds binary data, not OpenCL C text"]
    );
    let latin_1 = messages(b"// \xe9\nconstant char s[] = \"caf\xe9\";");
    assert!(matches!(&latin_1[..], [only] if only.contains("not UTF-8")), "{latin_1:?}");
    assert!(messages("constant char s[] = \"café\";\0// \x01\n\0".as_bytes()).is_empty());
}

#[test]
fn a_kernel_assumes_its_sub_group_size_unless_it_requires_it_or_asks() {
    let assumes = |attribute: &str, value: &str| {
        let source = format!("{attribute} kernel void k(global int *o) {{ *o = {value}; }}");
        crate::program(&source).kernels()[0].assumes_sub_group_size
    };
    let shuffle = "intel_sub_group_shuffle(*o, 1)";
    assert!(assumes("", shuffle));
    assert!(!assumes("__attribute__((intel_reqd_sub_group_size(16)))", shuffle));
    assert!(!assumes("", "intel_sub_group_shuffle(*o, get_max_sub_group_size() - 1)"));
    assert!(!assumes("", "sub_group_shuffle(*o, 1)"));
}
