//! Every folder of `conformance/cases`, with a snapshot of each message.

use std::path::Path;

use serde_json::Value;

use super::kinds_and_lines;
use crate::support::{repository, run_in};

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

fn check_valid(folder: &Path, name: &str, expected: &Value) {
    let json = run_in(folder, &format!("run {name}.sim --json --timeout 60"), "").exits(0).json();
    for (buffer, values) in expected["buffers"].as_object().unwrap() {
        assert_eq!(numbers(&json["buffers"][buffer]), numbers(values), "{name}: {buffer}");
    }
}

fn check_faulty(folder: &Path, name: &str, expected: &Value) {
    let run = |words: &str| run_in(folder, &format!("run {words} --timeout 60"), "");
    let found = kinds_and_lines(&run(&format!("{name}.sim --json")).exits(1).json());
    let [(kind, line)] = &found[..] else { panic!("{name} gave {found:?}") };
    assert_eq!(expected["kind"], **kind, "{name}");
    assert!(numbers(&expected["lines"]).contains(&(*line as f64)), "{name} gave line {line}");
    run("fixed.sim").exits(0);

    let text = run(&format!("{name}.sim")).stderr;
    // What follows the finding is the summary, with a time in it.
    insta::assert_snapshot!(name, text.rsplit_once("\n\n").unwrap().0);
}

#[test]
fn each_case_gives_what_it_expects() {
    let entries = repository().join("conformance/cases").read_dir().unwrap();
    let folders: Vec<_> = entries.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(folder.join("expect.json")).unwrap();
        let expected: Value = serde_json::from_str(&text).unwrap();
        match expected["findings"].get(0) {
            Some(finding) => check_faulty(&folder, name, finding),
            None => check_valid(&folder, name, &expected),
        }
    }
}
