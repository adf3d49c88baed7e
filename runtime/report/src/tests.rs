//! Records made from hand-written findings.

use std::path::Path;

use oclemu_interp::{Finding, Kind, Note};
use oclemu_source::{SourceFile, SourceMap, Span};
use serde_json::{Value, json};

use crate::{Context, Record, Report, Suppressions};

/// A race in a file called `name`, between the `a[0]` and the `a[1]` in `text`.
fn race(name: &str, text: &str) -> Record {
    let mut sources = SourceMap::default();
    let file = sources.add_file(SourceFile::new(name, text));
    let inclusion = sources.include(file, None).unwrap();
    let span = |needle| {
        let start = sources.base(inclusion) + text.find(needle).unwrap() as u32;
        Span { start, end: start + 4 }
    };
    let finding = Finding {
        kind: Kind::DataRace,
        span: span("a[0]"),
        message: "a race".into(),
        work_item: [3, 0, 0],
        count: 24,
        stack: vec![("k".into(), span("a[0]"))],
        related: vec![Note { span: span("a[1]"), message: "the other".into() }],
        help: Vec::new(),
        class: None,
        flags: Vec::new(),
        overruns: Vec::new(),
        memory: None,
    };
    let words = ["--".to_owned(), "./it's here".to_owned()];
    Record::new(&finding, &Context { words: &words, ..Context::new(&sources, "k") })
}

fn is_silenced(record: Record, rules: &str) -> bool {
    let suppressions = Suppressions::parse(&SourceFile::new("rules", rules)).unwrap();
    let mut report = Report::default();
    let shown = report.add(record, &suppressions).is_some();
    assert_eq!(report.silenced(), u64::from(!shown));
    !shown
}

const PLAIN: &str = "a[1] = 1;\n  a[0] = 2;\n";

#[test]
fn the_command_survives_a_shell() {
    let command = race("my k.cl", PLAIN).debug.unwrap();
    let words = ["oclemu", "debug", "--item", "3,0,0", "--break", "my k.cl:2", "--", "./it's here"];
    assert_eq!(shlex::split(&command).unwrap(), words);
}

#[test]
fn one_fault_merges_across_programs_and_processes() {
    let none = Suppressions::default();
    let mut child = Report::default();
    child.launches = 2;
    assert!(child.add(race("program-1", PLAIN), &none).is_some());
    assert!(child.add(race("program-2", PLAIN), &none).is_none());
    assert!(child.add(race("program-3", "a[1] = 1;\n  a[0] = 7;\n"), &none).is_some());

    let mut parent = child.clone();
    parent.merge(serde_json::from_value(json!(child)).unwrap());
    let json = parent.json();
    assert_eq!(json["launches"], 4);
    assert_eq!(parent.tally(), "2 findings");
    let first = &json["findings"][0];
    assert_eq!([&first["line"], &first["column"], &first["count"]], [2, 3, 96]);
    assert_eq!(first["related"][0]["line"], 1);
}

#[test]
fn a_comment_silences_the_kinds_that_it_names() {
    let with = |comment| race("k.cl", &format!("a[1] = 1; {comment}\na[0] = 2;"));
    assert!(is_silenced(with("// oclemu: ignore"), ""));
    assert!(is_silenced(with("/* oclemu: ignore hang, data-race */"), ""));
    assert!(is_silenced(with("// oclemu: ignore - any order will do"), ""));
    assert!(!is_silenced(with("puts(\"oclemu: ignore\");"), ""));
    let misspelt = with("// oclemu: ignore race");
    assert!(misspelt.text(false).contains("does not silence this: add `data-race`"));
    assert!(!is_silenced(misspelt, ""));
}

#[test]
fn a_rule_silences_by_kind_and_place() {
    for rule in ["data-race k.cl:2", "* src/k.cl # known", "\ndata-race  k()", "data-race *"] {
        assert!(is_silenced(race("src/k.cl", PLAIN), rule), "{rule}");
    }
    for rule in ["hang *", "data-race k.cl:3", "* c/k.cl", "* other()"] {
        assert!(!is_silenced(race("src/k.cl", PLAIN), rule), "{rule}");
    }
    let error = Suppressions::parse(&SourceFile::new("rules", "\nrace *")).unwrap_err();
    assert_eq!(error.to_string(), "rules:2: no kind of finding is named `race`");
}

#[test]
fn a_part_of_a_report_has_only_the_rules_that_its_faults_used() {
    let rules = Suppressions::parse(&SourceFile::new("rules", "* a.cl\n* b.cl")).unwrap();
    let [a, b] = [race("a.cl", PLAIN), race("b.cl", "a[1] = 3; a[0] = 4;")];
    let (mut report, only_a) = (Report::default(), [a.identity().clone()]);
    report.add(a, &rules);
    report.add(b, &rules);
    let mut part = report.part(&only_a);
    part.launches = 1;
    let unused = part.add_unused_rules(&rules);
    assert_eq!(Vec::from_iter(unused.iter().map(|it| it.place.line)), [2]);
}

#[test]
fn sarif_has_escaped_uris_and_regions() {
    let mut report = Report::default();
    report.add(race("my größe.cl", PLAIN), &Suppressions::default());
    let log: Value = serde_json::from_str(&report.file_contents(Path::new("a.sarif"))).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "data-race");
    let expected = json!({
        "artifactLocation": {"uri": "my%20gr%C3%B6%C3%9Fe.cl"},
        "region": {"startLine": 2, "startColumn": 3},
    });
    assert_eq!(result["locations"][0]["physicalLocation"], expected);
}
