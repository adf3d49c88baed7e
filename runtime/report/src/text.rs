//! Findings as a person reads them, and the wording of numbers and lists.

use oclemu_interp::{Finding, Kind};
use oclemu_source::{Diagnostic, SourceMap, Span};

use crate::{Record, counted, work_item};

pub(crate) fn of_kernel(record: &Record, finding: &Finding, sources: &SourceMap) -> String {
    let mut who = work_item(finding.work_item);
    if finding.count > 1 {
        who += &format!(" and {}", counted(finding.count - 1, "other"));
    }
    let mut diagnostic = Diagnostic::error(finding.span, &finding.message)
        .with_code(finding.kind.name())
        .with_label(who);
    for note in &finding.related {
        diagnostic = diagnostic.with_related(note.span, &note.message);
    }
    diagnostic = diagnostic.with_note(call_stack(record));
    if !record.made_up.is_empty() {
        let names = listed(record.made_up.iter().map(|name| format!("`{name}`")));
        let (verb, them) = if record.made_up.len() == 1 { ("was", "it") } else { ("were", "them") };
        diagnostic =
            diagnostic.with_note(format!("{names} {verb} made up; give {them} with --arg"));
    }
    let command = record.debug.iter().map(|command| format!("  {command}\n"));
    let heading = record.debug.as_ref().map(|_| "to stop there in the debugger:".to_owned());
    let diagnostic = record.help.iter().chain(&heading).fold(diagnostic, Diagnostic::with_help);
    // The command stays outside the renderer, which would indent a line break inside its quotes.
    format!("{}{}\n", diagnostic.render(sources, true), String::from_iter(command))
}

pub(crate) fn of_host(record: &Record) -> String {
    let mut diagnostic = Diagnostic::error(Span::NONE, &record.message).with_code(Kind::Api.name());
    if !record.place.file.is_empty() {
        diagnostic = diagnostic.with_note(format!("called at {}", record.place));
    }
    let diagnostic = record.help.iter().fold(diagnostic, Diagnostic::with_help);
    diagnostic.render(&SourceMap::default(), true) + "\n"
}

fn call_stack(record: &Record) -> String {
    if record.stack.len() < 2 {
        return format!("in kernel `{}`", record.kernel.as_deref().unwrap_or_default());
    }
    let frames = record.stack.iter().enumerate().map(|(depth, frame)| {
        let lead = if depth == 0 { "in" } else { "called from" };
        format!("{lead} `{}` at {}", frame.function, frame.place)
    });
    frames.collect::<Vec<_>>().join("\n")
}

/// `a, b and c`
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
