//! Shows a diagnostic with its source lines, its macro expansions and its include chain.

use std::collections::BTreeMap;
use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::{Diagnostic, FileId, Severity, SourceMap, Span};

/// How many steps of a chain of macros or includes are shown.
const MAX_CHAIN: usize = 6;
/// Places further apart than this are shown as separate passages.
const MAX_LINES_APART: u32 = 2000;

/// If it is `msvc`, messages start as those of Microsoft's compiler do.
pub const MESSAGE_FORMAT_VARIABLE: &str = "OCLEMU_MESSAGE_FORMAT";

/// A span as a range in one line of text.
struct Mark<'a> {
    file: FileId,
    line: u32,
    text: &'a str,
    range: Range<usize>,
    kind: AnnotationKind,
    label: Option<String>,
}

/// The source lines of a diagnostic and the marks on them. It needs no source map to be shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Excerpt {
    pub passages: Vec<Passage>,
    /// The include chain, and the labels that have no place.
    pub notes: Vec<String>,
}

/// Consecutive lines of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Passage {
    pub file: String,
    pub first_line: u32,
    pub text: String,
    pub underlines: Vec<Underline>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Underline {
    /// Bytes of the passage's text.
    pub range: Range<usize>,
    pub is_primary: bool,
    pub label: Option<String>,
}

/// The words around an [`Excerpt`].
pub struct Caption<'a> {
    pub severity: Severity,
    pub code: Option<&'a str>,
    pub message: &'a str,
    pub notes: &'a [String],
    pub help: &'a [String],
}

impl Excerpt {
    /// The text to show, with a newline at its end, and with terminal colours if asked.
    pub fn render(&self, caption: &Caption, colour: bool) -> String {
        let level = match caption.severity {
            Severity::Note => Level::NOTE,
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let mut title = level.primary_title(caption.message);
        if let Some(code) = caption.code {
            title = title.id(code);
        }
        let group = Group::with_title(title)
            .elements(self.passages.iter().map(Passage::snippet))
            .elements(self.notes.iter().chain(caption.notes).map(|note| Level::NOTE.message(note)))
            .elements(caption.help.iter().map(|help| Level::HELP.message(help)));
        if std::env::var_os(MESSAGE_FORMAT_VARIABLE).is_some_and(|format| format == "msvc") {
            return self.in_msvc_form(caption, &Renderer::plain().render(&[group]));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n"
    }

    /// Replaces the first line of the usual text with those that Visual Studio links to their places.
    fn in_msvc_form(&self, caption: &Caption, usual: &str) -> String {
        let underlines = self.passages.iter().flat_map(|passage| {
            passage.underlines.iter().map(|underline| (passage.place_of(underline), underline))
        });
        let (primary, others): (Vec<_>, Vec<_>) = underlines.partition(|(_, it)| it.is_primary);
        let origin = primary.first().map_or("oclemu", |(place, _)| place);
        let severity = format!("{:?}", caption.severity).to_lowercase();
        let code = caption.code.map(|code| format!(" {code}")).unwrap_or_default();
        let message = caption.message.lines().next().unwrap_or_default();
        let notes = others.iter().filter_map(|(place, underline)| {
            Some(format!("{place}: note: {}\n", underline.label.as_ref()?))
        });
        let rest = usual.lines().skip(1).map(|line| format!("{line}\n"));
        format!("{origin}: {severity}{code}: {message}\n{}", String::from_iter(notes.chain(rest)))
    }
}

impl Passage {
    /// `FILE(LINE,COLUMN)`. The path is absolute, as Visual Studio does not know the working folder.
    fn place_of(&self, underline: &Underline) -> String {
        let before = &self.text[..underline.range.start];
        let line = self.first_line as usize + before.matches('\n').count();
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let path = crate::real_path(&self.file).unwrap_or_else(|_| self.file.clone().into());
        format!("{}({line},{column})", path.display())
    }

    fn snippet(&self) -> Snippet<'_, Annotation<'_>> {
        let annotations = self.underlines.iter().map(|underline| {
            let kind = if underline.is_primary {
                AnnotationKind::Primary
            } else {
                AnnotationKind::Context
            };
            kind.span(underline.range.clone()).label(underline.label.as_deref())
        });
        let lines = Snippet::source(&self.text).line_start(self.first_line as usize);
        lines.path(&self.file).annotations(annotations)
    }
}

impl Diagnostic {
    /// As [`Excerpt::render`].
    pub fn render(&self, sources: &SourceMap, colour: bool) -> String {
        let Self { severity, code, ref message, ref notes, ref help, .. } = *self;
        self.excerpt(sources).render(&Caption { severity, code, message, notes, help }, colour)
    }

    pub fn excerpt(&self, sources: &SourceMap) -> Excerpt {
        let (marks, unplaced) = self.marks(sources);
        let includes = sources.include_chain(self.span).into_iter().take(MAX_CHAIN);
        let includes = includes.map(|at| format!("included from {}", sources.describe(at)));
        Excerpt {
            passages: neighbours(marks).into_iter().map(|marks| passage(sources, marks)).collect(),
            notes: includes.chain(unplaced).collect(),
        }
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
fn neighbours(marks: Vec<Mark<'_>>) -> Vec<Vec<Mark<'_>>> {
    let mut groups: Vec<Vec<Mark>> = Vec::new();
    for mark in marks {
        let fits = |other: &Mark| {
            other.file == mark.file
                && other.line.abs_diff(mark.line) <= MAX_LINES_APART
                && (other.line != mark.line || other.text == mark.text)
        };
        match groups.iter_mut().find(|group| group.iter().all(fits)) {
            Some(group) => group.push(mark),
            None => groups.push(vec![mark]),
        }
    }
    groups
}

fn passage(sources: &SourceMap, marks: Vec<Mark>) -> Passage {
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
    let underlines = marks.into_iter().map(|Mark { line, range, kind, label, .. }| {
        let start = starts[(line - first) as usize];
        let is_primary = kind == AnnotationKind::Primary;
        Underline { range: start + range.start..start + range.end, is_primary, label }
    });
    Passage { file: file.name.clone(), first_line: first, text, underlines: underlines.collect() }
}
