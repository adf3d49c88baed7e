//! Findings in SARIF 2.1.0, which code-scanning services and editors read.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Frame, Place, Record, Report};

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) fn log(report: &Report) -> Value {
    let kinds: BTreeSet<_> = report.records().map(|record| record.kind.name()).collect();
    let notices =
        report.cut_short.iter().map(|cause| json!({"level": "error", "message": message(cause)}));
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
            "results": Value::from_iter(report.records().map(result)),
            "invocations": [{
                "executionSuccessful": report.cut_short.is_none(),
                "toolExecutionNotifications": Value::from_iter(notices),
            }],
        }],
    })
}

fn result(record: &Record) -> Value {
    let related = record.related.iter().enumerate().map(|(id, related)| {
        let mut location = location(&related.place, &related.message);
        location["id"] = id.into();
        location
    });
    let frame = |frame: &Frame| json!({"location": location(&frame.place, &frame.function)});
    let frames = record.stack.iter().chain(&record.host).map(frame);
    let sentences: Vec<_> = [&record.message].into_iter().chain(&record.help).cloned().collect();
    json!({
        "ruleId": record.kind,
        "level": if record.is_warning() { "warning" } else { "error" },
        "message": message(&sentences.join("\n")),
        "locations": [location(&record.place, &record.message)],
        "relatedLocations": Value::from_iter(related),
        "stacks": [{"frames": Value::from_iter(frames)}],
        "occurrenceCount": record.count,
        "properties": {
            "kernel": record.kernel, "workItem": record.work_item, "debug": record.debug,
            "launch": record.launch, "class": record.class,
        },
    })
}

/// In SARIF a single brace starts a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn location(place: &Place, text: &str) -> Value {
    let mut location = json!({"message": message(text)});
    if !place.file.is_empty() {
        let path = place.file.replace(std::path::MAIN_SEPARATOR, "/");
        let (start, rest) = match std::path::Path::new(&path).is_absolute() {
            true if path.starts_with('/') => ("file://".into(), &*path),
            true => (format!("file:///{}", &path[..2]), &path[2..]),
            false => (String::new(), &*path),
        };
        let uri = format!("{start}{}", utf8_percent_encode(rest, ESCAPED_IN_PATH));
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri}});
    }
    if place.line > 0 {
        let region = json!({"startLine": place.line, "startColumn": place.column.max(1)});
        location["physicalLocation"]["region"] = region;
    }
    location
}
