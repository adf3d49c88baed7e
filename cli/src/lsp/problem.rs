//! What the editor underlines, and its form in the protocol.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::editor::utf16_offset;

/// The protocol's numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Error = 1,
    Warning = 2,
    Information = 3,
}

#[derive(Clone, PartialEq)]
pub struct Problem {
    pub severity: Severity,
    pub code: Option<String>,
    pub mark: Mark,
    pub related: Vec<Mark>,
}

/// A message about a stretch of one line.
#[derive(Clone, PartialEq)]
pub struct Mark {
    /// Canonical. Text that is in no file goes by its URI.
    pub file: PathBuf,
    /// From 0.
    pub line: u32,
    /// In UTF-16 units.
    units: [u32; 2],
    pub message: String,
}

impl Mark {
    /// `line` and `column` count from 1. It covers `length` characters, or else the rest of the line.
    pub fn new(
        (file, line, column): (&Path, u32, u32),
        text: &str,
        length: Option<usize>,
        message: String,
    ) -> Self {
        let indent = text.chars().take_while(|c| c.is_whitespace()).count() as u32;
        let (start, line_end) =
            (column.max(indent + 1), text.trim_end().chars().count() as u32 + 1);
        let end = length.map_or(line_end, |length| line_end.min(start + length as u32)).max(start);
        let units = [start, end].map(|column| utf16_offset(text, column));
        Self { file: file.to_owned(), line: line.saturating_sub(1), units, message }
    }

    fn range(&self) -> Value {
        let [start, end] = self.units.map(|unit| json!({"line": self.line, "character": unit}));
        json!({"start": start, "end": end})
    }
}

impl Problem {
    pub fn json(&self, source: &str, uri: impl Fn(&Path) -> String) -> Value {
        let related = self.related.iter().map(|mark| {
            let location = json!({"uri": uri(&mark.file), "range": mark.range()});
            json!({"location": location, "message": mark.message})
        });
        let mut object = json!({
            "range": self.mark.range(),
            "severity": self.severity as u8,
            "source": source,
            "message": self.mark.message,
            "relatedInformation": Vec::from_iter(related),
        });
        if let Some(code) = &self.code {
            object["code"] = json!(code);
        }
        object
    }
}
