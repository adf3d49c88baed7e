//! What the text of a C or C++ host says about its lines.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::record::Fields;
use crate::text::unquoted;

/// A bracket that stays open for longer is taken for a misreading, such as one of a comment.
const MAX_JOINED: usize = 50;

/// The text of the file that a frame or a location is in, or none if that cannot be read.
pub(super) fn source_of(fields: &Value) -> String {
    let bytes = std::fs::read(fields.text("fullname")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether a line of C or C++ starts a string, or continues one.
pub(super) fn is_in_string(text: &str, line: u32) -> bool {
    let lines: Vec<_> = text.lines().take(line as usize).map(str::trim).collect();
    let Some((own, before)) = lines.split_last() else { return false };
    let delimits = |line: &&&str| line.contains("R\"") || line.ends_with("\";");
    let is_raw = before.iter().rfind(delimits).is_some_and(|line| !line.ends_with("\";"));
    is_raw || own.starts_with('"') || before.last().is_some_and(|line| line.ends_with('\\'))
}

/// The lines that brackets join with this one, as they do those of a long call.
pub(super) fn joined_lines(text: &str, line: u32) -> RangeInclusive<u32> {
    let code = |line: &str| {
        let outside: String = unquoted(line).map(|(_, c)| c).collect();
        outside.split("//").next().unwrap_or_default().trim().to_owned()
    };
    let lines: Vec<_> = text.lines().take(line as usize + MAX_JOINED).map(code).collect();
    let ends_statement = |code: &String| code.ends_with([';', '{', '}']) || code.starts_with('#');
    let mut before = lines.iter().take(line.saturating_sub(1) as usize);
    let start = before.rposition(ends_statement).map_or(0, |index| index + 1);
    let (mut first, mut depth) = (start as u32 + 1, 0);
    for (number, code) in (first..).zip(&lines[start..]) {
        depth = (depth + code.matches('(').count()).saturating_sub(code.matches(')').count());
        match (depth, number >= line) {
            (0, true) => return first..=number,
            (0, false) => first = number + 1,
            _ => {}
        }
    }
    line..=line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_a_kernel_in_a_string_are_told_from_code() {
        let text = "auto a = R\"(\nkernel void k() {\n}\n)\";\nint b;\nchar *c =\n \"x\"\n \"y\";\n\nint d;";
        let inside = (1..=10).filter(|&line| is_in_string(text, line));
        assert_eq!(Vec::from_iter(inside), [2, 3, 4, 7, 8]);
    }

    #[test]
    fn brackets_join_lines_unless_they_are_in_strings_or_comments() {
        let text = "a();\nif (b) // (\n add(\n  f(\")\"),\n  c);\nd(\"(\");\nopen(";
        let joined = Vec::from_iter((1..=8).map(|line| joined_lines(text, line)));
        assert_eq!(joined, [1..=1, 2..=2, 3..=5, 3..=5, 3..=5, 6..=6, 7..=7, 8..=8]);
    }
}
