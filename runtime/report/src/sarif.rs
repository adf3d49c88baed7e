//! Findings in SARIF 2.1.0, which code-scanning services and editors read.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Place, Record};

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) fn log(records: &[Record]) -> Value {
    let kinds: BTreeSet<_> = records.iter().map(|record| &record.kind).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "oclemu",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(kinds.into_iter().map(|kind| json!({"id": kind}))),
            }},
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(records.iter().map(result)),
        }],
    })
}

fn result(record: &Record) -> Value {
    let related = record.related.iter().enumerate().map(|(id, related)| {
        let mut location = location(&related.place, &related.message);
        location["id"] = id.into();
        location
    });
    let frames =
        record.stack.iter().map(|at| json!({"location": location(&at.place, &at.function)}));
    let sentences: Vec<_> = [&record.message].into_iter().chain(&record.help).cloned().collect();
    json!({
        "ruleId": record.kind,
        "level": "error",
        "message": {"text": sentences.join("\n")},
        "locations": [location(&record.place, &record.message)],
        "relatedLocations": Value::from_iter(related),
        "stacks": [{"frames": Value::from_iter(frames)}],
        "occurrenceCount": record.count,
        "properties": {"kernel": record.kernel, "workItem": record.work_item, "debug": record.debug},
    })
}

fn location(place: &Place, message: &str) -> Value {
    let mut location = json!({"message": {"text": message}});
    if !place.file.is_empty() {
        let scheme = if place.file.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(&place.file, ESCAPED_IN_PATH));
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri}});
    }
    if place.line > 0 {
        let region = json!({"startLine": place.line, "startColumn": place.column.max(1)});
        location["physicalLocation"]["region"] = region;
    }
    location
}
