//! Shows a diagnostic with its source lines, its macro expansions and its include chain.

use std::collections::BTreeMap;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Diagnostic, FileId, Severity, SourceMap, Span};

/// How many steps of a chain of macros or includes are shown.
const MAX_CHAIN: usize = 6;
/// Places further apart than this are shown as separate excerpts.
const MAX_LINES_APART: u32 = 2000;

/// A span as a range in one line of text.
struct Mark<'a> {
    file: FileId,
    line: u32,
    text: &'a str,
    range: Range<usize>,
    kind: AnnotationKind,
    label: Option<String>,
}

impl Diagnostic {
    /// The text to show, with a newline at its end, and with terminal colours if asked.
    pub fn render(&self, sources: &SourceMap, colour: bool) -> String {
        let level = match self.severity {
            Severity::Note => Level::NOTE,
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let mut title = level.primary_title(&self.message);
        if let Some(code) = self.code {
            title = title.id(code);
        }
        let (marks, unplaced) = self.marks(sources);
        let includes = sources.include_chain(self.span).into_iter().take(MAX_CHAIN);
        let includes = includes.map(|at| format!("included from {}", sources.describe(at)));
        let notes = includes.chain(unplaced).chain(self.notes.iter().cloned());
        let group = Group::with_title(title)
            .elements(excerpts(marks).into_iter().map(|marks| snippet(sources, marks)))
            .elements(notes.map(|note| Level::NOTE.message(note)))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n"
    }

    /// The places to underline, the primary one first, and the labels that have no place.
    fn marks<'a>(&self, sources: &'a SourceMap) -> (Vec<Mark<'a>>, Vec<String>) {
        let primary = mark(sources, self.span, AnnotationKind::Primary, self.label.clone());
        let mut unplaced = Vec::from_iter(self.label.clone().filter(|_| primary.is_none()));
        let mut marks = Vec::from_iter(primary);
        for step in sources.macro_chain(self.span).into_iter().take(MAX_CHAIN) {
            let label = format!("expanded from macro `{}`", step.name);
            marks.extend(mark(sources, step.definition, AnnotationKind::Context, Some(label)));
        }
        for related in &self.related {
            let label = Some(related.message.clone());
            match mark(sources, related.span, AnnotationKind::Context, label) {
                Some(mark) => marks.push(mark),
                None => unplaced.push(related.message.clone()),
            }
        }
        (marks, unplaced)
    }
}

/// Marks the first line of a span, in the user's file if that has the compiled text at that place.
fn mark(
    sources: &SourceMap,
    span: Span,
    kind: AnnotationKind,
    label: Option<String>,
) -> Option<Mark<'_>> {
    let at = sources.location(span)?;
    let (compiled, bytes) = sources.text_of(span)?;
    let marked = compiled.text.get(bytes.clone())?.lines().next().unwrap_or_default();
    let in_users_file = sources.line_text(at.file, at.line).and_then(|text| {
        let (start, _) = text.char_indices().nth((at.column as usize).checked_sub(1)?)?;
        text[start..].starts_with(marked).then_some((text, start))
    });
    let (text, start) = in_users_file.unwrap_or_else(|| {
        let offset = bytes.start as u32;
        let text = compiled.line(compiled.line_at(offset)).unwrap_or_default();
        (text, (offset - compiled.start_of_line_at(offset)) as usize)
    });
    let range = start..start + marked.len();
    Some(Mark { file: at.file, line: at.line, text, range, kind, label })
}

/// Groups the marks that can be shown together.
fn excerpts(marks: Vec<Mark<'_>>) -> Vec<Vec<Mark<'_>>> {
    let mut excerpts: Vec<Vec<Mark>> = Vec::new();
    for mark in marks {
        let fits = |other: &Mark| {
            other.file == mark.file
                && other.line.abs_diff(mark.line) <= MAX_LINES_APART
                && (other.line != mark.line || other.text == mark.text)
        };
        match excerpts.iter_mut().find(|excerpt| excerpt.iter().all(fits)) {
            Some(excerpt) => excerpt.push(mark),
            None => excerpts.push(vec![mark]),
        }
    }
    excerpts
}

fn snippet<'a>(
    sources: &'a SourceMap,
    marks: Vec<Mark<'a>>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let file = sources.file(marks[0].file);
    let marked: BTreeMap<u32, &str> = marks.iter().map(|mark| (mark.line, mark.text)).collect();
    let first = marked.keys().next().copied().unwrap_or_default();
    let last = marked.keys().next_back().copied().unwrap_or_default();
    let mut text = String::new();
    let mut starts = Vec::new();
    for line in first..=last {
        starts.push(text.len());
        text += marked.get(&line).copied().or_else(|| file.line(line)).unwrap_or_default();
        text.push('\n');
    }
    let annotations = marks.into_iter().map(|mark| {
        let start = starts[(mark.line - first) as usize];
        mark.kind.span(start + mark.range.start..start + mark.range.end).label(mark.label)
    });
    Snippet::source(text).path(&file.name).line_start(first as usize).annotations(annotations)
}
