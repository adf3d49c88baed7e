//! The search for headers, its record and its warnings.

use oclemu_preprocess::{Disk, MemoryFiles, Recorder, Source, WithHeaders};

use crate::{run_files, run_with};

#[test]
fn quotes_look_beside_the_includer_first() {
    let files =
        [("src/k.cl", "#include \"a.h\"\n#include <a.h>"), ("src/a.h", "near"), ("inc/a.h", "far")];
    assert_eq!(run_files("-I inc", &files).tokens(), "near far");
}

#[test]
fn include_next_computed_includes_and_has_include() {
    let main = "#define H <a.h>\n#include H\n#if __has_include(\"a.h\") && !__has_include(<b.h>)\nhas\n#endif";
    let run = run_files(
        "-I x -I y",
        &[("k.cl", main), ("x/a.h", "x\n#include_next <a.h>"), ("y/a.h", "y")],
    );
    assert_eq!((run.tokens().as_str(), run.log().as_str()), ("x y has", ""));
}

#[test]
fn the_tree_names_the_folder_that_answered() {
    let files = [
        ("k.cl", "#include <a.h>\n#include <sub/b.h>"),
        ("inc/a.h", "#include \"sub/b.h\""),
        ("inc/sub/b.h", "#ifndef B\n#define B\nb\n#endif"),
    ];
    let run = run_files("-Iinc", &files);
    assert!(run.sources.excluded().is_empty(), "a guard excludes no line from the program");
    insta::assert_snapshot!(run.unit.include_tree(&run.sources));
}

#[test]
fn a_missing_header_lists_every_folder() {
    let files = [("src/k.cl", "#include \"a.h\""), ("inc/a.h", "\n#include \"none.h\"")];
    insta::assert_snapshot!(run_files("-I inc -I gone", &files).log());
}

#[test]
fn a_misleading_search_path_earns_warnings() {
    let main = "#include \"near.h\"\n#include <two.h>\n#include <same.h>";
    let files = [
        ("src/k.cl", main),
        ("src/near.h", ""),
        ("idle/other.h", ""),
        ("a/two.h", "1"),
        ("b/two.h", "2"),
        ("a/same.h", "3"),
        ("b/same.h", "3"),
    ];
    insta::assert_snapshot!(run_files("-I idle -I a -I b", &files).log());
}

#[test]
fn given_headers_come_before_folders() {
    let headers =
        [("lib/a.h", "given\n#include \"b.h\""), ("lib/b.h", "too")].into_iter().collect();
    let others: MemoryFiles = [("inc/lib/a.h", "disk")].into_iter().collect();
    let source = Source::from_text("k.cl", "#include <lib/a.h>");
    assert_eq!(
        run_with(&source, "-I inc", &mut WithHeaders { headers, others }).tokens(),
        "given too"
    );
}

#[test]
fn a_record_repeats_a_build_after_its_files_are_gone() {
    let folder = tempfile::Builder::new().prefix("größere kernel").tempdir().unwrap();
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    std::fs::write(folder.path().join("a.h"), "#pragma once\nonce").unwrap();
    let source = Source::from_text("k.cl", "#include <a.h>\n#include <sub/../a.h>");
    let options = format!("-I \"{}\"", folder.path().display());
    let mut disk = Disk;
    let mut recorder = Recorder::new(&mut disk);
    let first = run_with(&source, &options, &mut recorder);
    drop(folder);
    let again = run_with(&source, &options, &mut recorder.finish());
    assert_eq!(first.tokens(), "once");
    assert_eq!(
        (again.tokens(), again.place_of("once"), again.log()),
        (first.tokens(), first.place_of("once"), first.log())
    );
}
