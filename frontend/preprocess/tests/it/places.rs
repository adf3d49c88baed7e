//! What the source map and the macro history say about tokens.

use oclemu_preprocess::preprocess_fragment;
use oclemu_source::Diagnostic;

use crate::{Run, run, run_files};

#[test]
fn expanded_text_lies_at_the_use_and_arguments_where_written() {
    let run = run("#define AT(a, i) a[i]\n  AT(buffer,\n     n + 1);");
    assert_eq!([run.place_of("["), run.place_of("n")], ["k.cl:2:3", "k.cl:3:6"]);
    let snippet = |first, last| run.sources.snippet(run.span_of(first).to(run.span_of(last)));
    assert_eq!(snippet("n", "1"), "n + 1");
    assert_eq!(snippet("buffer", "]"), "AT(buffer,\n     n + 1)");
    assert_eq!(snippet("1", ";"), "AT(buffer,\n     n + 1);");
}

#[test]
fn a_diagnostic_shows_its_macros_and_includes() {
    let header = "#define INNER(x) (x / zero)\n#define OUTER(x) INNER(x)\nint é = OUTER(1);";
    let run = run_files("", &[("k.cl", "\n#include \"a.h\""), ("a.h", header)]);
    let error = Diagnostic::error(run.span_of("zero"), "undeclared").with_help("declare it");
    insta::assert_snapshot!(error.render(&run.sources, false));
}

#[test]
fn line_names_a_file_that_can_be_listed() {
    let run = run("first\n#line 3 \"gen.cl\"\nsecond\nthird");
    assert_eq!([run.place_of("first"), run.place_of("third")], ["k.cl:1:1", "gen.cl:4:1"]);
    let (file, _) = run.sources.line(run.span_of("third")).unwrap();
    assert_eq!(&*run.sources.file(file).text, "\n\nsecond\nthird\n");
    assert_eq!(run.sources.compiled_lines(file), [3..=4]);
}

#[test]
fn excluded_lines_know_their_directive() {
    let run = run("#ifdef FAST\na\n#elif 1\nb\n#else\nc\n#endif");
    let (file, _) = run.sources.line(run.span_of("b")).unwrap();
    let directive =
        |line| run.sources.excluded_by(file, line).map(|span| run.sources.snippet(span));
    assert_eq!([2, 3, 4, 6].map(directive), [Some("#ifdef FAST"), None, None, Some("#else")]);
}

#[test]
fn macros_are_known_as_they_were_at_a_place() {
    let main = "#define N 1\nearly\n#include \"a.h\"\nlate";
    let mut run =
        run_files("-DM=5", &[("k.cl", main), ("a.h", "#undef N\ninside\n#define N(x)x+2")]);
    let places = ["early", "inside", "late"].map(|name| run.span_of(name));
    let Run { unit, sources, names } = &mut run;
    let shown = places.map(|at| unit.macros.definition("N", at, sources, names).map(|it| it.text));
    assert_eq!(shown, [Some("N 1".into()), None, Some("N(x) x+2".into())]);
    run.unit = preprocess_fragment("N * M * VERSION", &unit.macros, places[0], sources, names);
    assert_eq!(run.tokens(), "1 * 5 * 120");
}

#[test]
fn the_text_keeps_lines_and_tokens_apart() {
    let run = run("#define NEG -\n\n  a = -NEG 1;\n\n#pragma unroll\nb");
    let expected = "# 3 \"k.cl\"\n  a = - - 1;\n\n#pragma unroll\nb\n";
    assert_eq!(run.unit.text(&run.sources, &run.names), expected);
}
