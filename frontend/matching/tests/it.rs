//! Hands the matcher text as hosts do, and asks where the preprocessor then places a token.

use std::path::Path;

use oclemu_matching::Matcher;
use oclemu_preprocess::{BuildOptions, Input, Interner, MemoryFiles, Source, preprocess};
use oclemu_source::SourceMap;
use tempfile::TempDir;

const FILTER: &str = "\n// Blurs a row.\nkernel void filter(global float *out) {\n    int i = get_global_id(0);\n\n    out[i] = GAIN * marker;\n}\n";
const HELPERS: &str = "float helper(float value) {\n    return value * other;\n}";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn locate(files: &[(&str, &str)], text: &str) -> Source {
    Matcher::default().locate(text.as_bytes(), &BuildOptions::default(), folder(files).path())
}

/// Where the first token with a spelling is shown to be.
fn place(source: &Source, spelling: &str) -> String {
    let (mut sources, mut names) = (SourceMap::default(), Interner::default());
    let (options, files) = (&BuildOptions::default(), &mut MemoryFiles::default());
    let unit =
        preprocess(Input { source, options, predefined: &[], files }, &mut sources, &mut names);
    let token = unit.tokens.iter().find(|token| token.spelling(&names) == spelling).unwrap();
    sources.describe(token.span).replace(&source.file.name, "TEXT")
}

#[test]
fn a_preamble_two_files_and_a_suffix() {
    let files = [("kernels/filter.cl", FILTER), ("größere/helpers.clh", HELPERS)];
    let text = format!("#define GAIN 2\nint early;\n{HELPERS}{FILTER}\n\n__constant int late = 0;");
    let source = locate(&files, &text);
    let places = ["early", "other", "marker", "late"].map(|name| place(&source, name));
    assert_eq!(
        places,
        ["TEXT:2:5", "größere/helpers.clh:2:20", "kernels/filter.cl:6:21", "TEXT:14:16"]
    );
    assert_eq!(
        source.describe_origins().join("\n").replace(&source.file.name, "TEXT"),
        "lines 1-2 of TEXT are in no file that was found\n\
         lines 3-5 of TEXT are größere/helpers.clh:1-3\n\
         lines 6-11 of TEXT are kernels/filter.cl:2-7\n\
         lines 12-14 of TEXT are in no file that was found"
    );
}

#[test]
fn line_ends_and_byte_order_marks_do_not_matter() {
    let saved = format!("\u{feff}{}", FILTER.replace('\n', "\r\n"));
    for text in [format!("#define A\n{saved}\0"), FILTER.to_owned()] {
        assert_eq!(place(&locate(&[("f.cl", &saved)], &text), "marker"), "f.cl:6:21");
    }
}

#[test]
fn files_joined_on_one_line() {
    let text = format!("{HELPERS}kernel void second(void) {{ marker; }}");
    let source =
        locate(&[("a.cl", HELPERS), ("b.cl", "kernel void second(void) { marker; }")], &text);
    assert_eq!([place(&source, "}"), place(&source, "marker")], ["a.cl:3:1", "b.cl:1:28"]);
}

#[test]
fn an_edited_copy_is_not_the_source() {
    for (from, to) in
        [("get_global_id(0)", "get_global_id(1)"), ("* marker", "*-marker"), ("out[i]", "out[0]")]
    {
        let edited = FILTER.replace(from, to);
        assert_eq!(place(&locate(&[("a.cl", &edited)], FILTER), "marker"), "TEXT:6:21");
        assert_eq!(
            place(&locate(&[("a.cl", &edited), ("z/b.cl", FILTER)], FILTER), "marker"),
            "z/b.cl:6:21"
        );
    }
}

#[test]
fn a_template_keeps_its_lines() {
    let template = FILTER.replace("global float", "global ${type}").replace("GAIN", "@GAIN@");
    let source = locate(&[("t.cl", &template)], FILTER);
    assert_eq!([place(&source, "marker"), place(&source, "}")], ["t.cl:6:23", "t.cl:7:1"]);
    let source = locate(&[("t.cl", &HELPERS.replacen("float", "TYPE", 2))], HELPERS);
    assert_eq!(place(&source, "float"), "t.cl:1:1");
}

#[test]
fn a_header_that_the_host_pasted_in() {
    let main = FILTER.replace("// Blurs a row.", "// Blurs a row of pixels.\n#include \"h.clh\"");
    let source = locate(
        &[("m.cl", &main), ("h.clh", HELPERS)],
        &main.replace("#include \"h.clh\"", HELPERS),
    );
    assert_eq!([place(&source, "other"), place(&source, "marker")], ["h.clh:2:20", "m.cl:7:21"]);
}

#[test]
fn literals_of_python() {
    let suffixed = format!("{FILTER}\n\n__constant int pyopencl_defeat_cache_0123 = 0;");
    let plain = format!(
        "import pyopencl as cl\nprogram = cl.Program(context, \"\"\"{FILTER}\"\"\").build()\n"
    );
    assert_eq!(place(&locate(&[("host.py", &plain)], &suffixed), "marker"), "host.py:7:21");
    let braces = FILTER.replace('{', "{{").replace('}', "}}").replace("float", "{kind}");
    let formatted = format!("kind = 'float'\nsource = f'''{braces}'''\n");
    assert_eq!(place(&locate(&[("host.py", &formatted)], &suffixed), "marker"), "host.py:7:21");
    let one_line = "x = 1\nbuild('kernel void k(global int *p) { *p = marker; }')";
    let source = locate(&[("host.py", one_line)], "kernel void k(global int *p) { *p = marker; }");
    assert_eq!(place(&source, "marker"), "host.py:2:44");
}

#[test]
fn literals_of_c() {
    let lines =
        ["kernel void k(global int *out) {", "  printf(\"%d\\n\", 1);", "  *out = marker;", "}"];
    for (ending, separator) in [("\n", ""), ("", ""), ("\n", ",")] {
        let literals =
            lines.map(|line| format!("    {:?}{separator}\n", format!("{line}{ending}")));
        let host =
            format!("#include <CL/cl.h>\nconst char *source[] = {{\n{}}};\n", literals.concat());
        let source = locate(&[("main.c", &host)], &lines.join(ending));
        assert_eq!(place(&source, "marker"), "main.c:5:15", "{host}");
    }
    let raw = format!("auto source = R\"CL({FILTER})CL\";\n");
    assert_eq!(place(&locate(&[("main.cpp", &raw)], FILTER), "marker"), "main.cpp:6:21");
    let quoted = format!("const char *source = QUOTE(\n{HELPERS}\n);");
    assert_eq!(
        place(&locate(&[("main.c", &quoted)], &HELPERS.replace("\n", " ")), "other"),
        "main.c:3:20"
    );
}

#[test]
fn generated_text_keeps_its_own_lines_and_a_stable_name() {
    let pattern = "kernel void mix_%d(global int *out) {\n    int index = get_global_id(0);\n    out[index] = marker;\n}\n";
    let host = format!("sprintf(end, {pattern:?}, i);");
    let text: String = (0..3).map(|i| pattern.replace("%d", &i.to_string())).collect();
    let source = locate(&[("main.c", &host)], &text);
    assert_eq!([place(&source, "marker"), place(&source, "mix_2")], ["TEXT:3:18", "TEXT:9:13"]);
    assert_eq!(source.file.name, locate(&[], &text).file.name);
}

#[test]
fn named_files_and_folders_come_first() {
    let root = folder(&[("run/copy.cl", FILTER), ("src/a.cl", FILTER), ("named.txt", FILTER)]);
    let marker = |dirs: &[&str], options| {
        let mut matcher = Matcher::new(dirs.iter().map(Into::into).collect());
        let options = BuildOptions::parse(options).unwrap();
        place(&matcher.locate(FILTER.as_bytes(), &options, &root.path().join("run")), "marker")
    };
    assert_eq!(marker(&[], ""), "copy.cl:6:21");
    assert_eq!(marker(&["../src"], ""), "../src/a.cl:6:21");
    assert_eq!(marker(&["../src"], "-s ../named.txt"), "../named.txt:6:21");
}

#[test]
fn a_file_written_between_two_builds_is_found() {
    let root = folder(&[]);
    let mut matcher = Matcher::default();
    let mut marker = |at: &Path| {
        place(&matcher.locate(FILTER.as_bytes(), &BuildOptions::default(), at), "marker")
    };
    assert_eq!(marker(root.path()), "TEXT:6:21");
    std::fs::write(root.path().join("new.cl"), FILTER).unwrap();
    assert_eq!(marker(root.path()), "new.cl:6:21");
}

#[test]
fn a_match_wins_over_a_line_directive_that_names_no_path() {
    let source = locate(&[("lib/helpers.cl", HELPERS)], &format!("int a;\n#line 1\n{HELPERS}"));
    assert_eq!(place(&source, "other"), "lib/helpers.cl:2:20");
}

#[test]
fn a_file_past_the_limit_on_reading_is_still_found() {
    let folder = folder(&[("z.cl", FILTER)]);
    // The limit is on sizes, and a file without data takes no time to write.
    std::fs::File::create(folder.path().join("a.cl")).unwrap().set_len((16 << 20) - 8).unwrap();
    std::fs::File::create(folder.path().join("host.c")).unwrap().set_len(5 << 20).unwrap();
    let mut matcher = Matcher::default();
    let source = matcher.locate(FILTER.as_bytes(), &BuildOptions::default(), folder.path());
    assert_eq!(place(&source, "marker"), "z.cl:6:21");
    assert_eq!(Vec::from_iter(matcher.unfinished()), [folder.path()]);
}
