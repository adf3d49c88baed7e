//! The source map: which file, line and column a span stands for.
//!
//! Each inclusion of a file takes a range of positions, one for each byte. An inclusion is cut into
//! *segments* where `#line` or the matching of a host's text says that it belongs elsewhere.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::expansion::{Expansions, FIRST_EXPANDED};
use crate::frames::Frames;
use crate::{FileId, SourceFile, Span};

/// A place that a user wrote. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

/// One reading of a file by the preprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InclusionId(u32);

/// Lines that conditional compilation left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excluded {
    pub text: Span,
    /// The `#if`, `#elif` or `#else` line that opens them.
    pub directive: Span,
}

#[derive(Clone, Debug)]
struct Inclusion {
    file: FileId,
    base: u32,
    included_at: Option<Span>,
    /// Where the text belongs from each offset on, in the order of the offsets.
    segments: Vec<(u32, Location)>,
}

/// The files of one program, and the meaning of its spans.
///
/// It may hold several translation units. A clone shares the texts, and can be extended.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    files: Vec<SourceFile>,
    by_name: FxHashMap<String, Vec<FileId>>,
    inclusions: Vec<Inclusion>,
    excluded: Vec<Excluded>,
    pub(crate) expansions: Expansions,
    pub(crate) frames: Frames,
}

/// Reading the map.
impl SourceMap {
    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    pub fn files(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        (0..).map(FileId).zip(&self.files)
    }

    /// Where the user wrote the span. For text that a macro made, this is the use of the macro.
    pub fn location(&self, span: Span) -> Option<Location> {
        let (inclusion, offset) = self.inclusion_at(self.written(span).start)?;
        let (from, origin) = segment_at(inclusion, offset);
        let text = self.file(inclusion.file);
        let lines_down = text.line_at(offset) - text.line_at(from);
        let (from, column) = if lines_down == 0 {
            (from, origin.column)
        } else {
            (text.start_of_line_at(offset), 1)
        };
        let across = text.text.get(from as usize..offset as usize).map_or(0, |s| s.chars().count());
        let line = origin.line.saturating_add(lines_down);
        Some(Location { file: origin.file, line, column: column.saturating_add(across as u32) })
    }

    /// The file and line of [`Self::location`], in a time that does not grow with the line.
    pub fn line(&self, span: Span) -> Option<(FileId, u32)> {
        let (inclusion, offset) = self.inclusion_at(self.written(span).start)?;
        let (from, origin) = segment_at(inclusion, offset);
        let text = self.file(inclusion.file);
        Some((origin.file, origin.line.saturating_add(text.line_at(offset) - text.line_at(from))))
    }

    /// The place as `file:line:column`.
    pub fn describe(&self, span: Span) -> String {
        match self.location(span) {
            Some(at) => format!("{}:{}:{}", self.file(at.file).name, at.line, at.column),
            None => "<built-in>".to_owned(),
        }
    }

    /// The text that the user wrote for the span, or nothing if it has no place.
    pub fn snippet(&self, span: Span) -> &str {
        self.text_of(span).and_then(|(file, range)| file.text.get(range)).unwrap_or_default()
    }

    /// The text of a line, without its line end.
    pub fn line_text(&self, file: FileId, line: u32) -> Option<&str> {
        self.file(file).line(line)
    }

    /// The `#include` lines that led to the span, innermost first.
    pub(crate) fn include_chain(&self, span: Span) -> Vec<Span> {
        let includer = |span: &Span| self.inclusion_at(span.start)?.0.included_at;
        std::iter::successors(includer(&self.written(span)), includer).collect()
    }

    /// The main text of the translation unit that the span belongs to.
    pub fn unit(&self, span: Span) -> Option<InclusionId> {
        let outermost = self.include_chain(span).pop().unwrap_or_else(|| self.written(span));
        self.inclusion_index(outermost.start).map(|index| InclusionId(index as u32))
    }

    /// Whether the preprocessor read `a` before `b`.
    pub fn precedes(&self, a: Span, b: Span) -> bool {
        let route = |span| {
            let includes = self.include_chain(span).into_iter().rev();
            includes.chain([self.written(span)]).map(|step| step.start)
        };
        route(a).lt(route(b))
    }

    /// The lines of a file that are part of the program, in no particular order. A file has none
    /// if it was only looked at, or if all of its text was matched to other files.
    pub fn compiled_lines(&self, file: FileId) -> Vec<RangeInclusive<u32>> {
        let lines = |(text, origin): (&str, Location)| {
            let below = (text.lines().count() as u32).checked_sub(1)?;
            Some(origin.line..=origin.line.saturating_add(below))
        };
        self.parts(file).filter(|(text, _)| !text.trim().is_empty()).filter_map(lines).collect()
    }

    /// The stretches of compiled text that belong to a file, each with its place there.
    fn parts(&self, file: FileId) -> impl Iterator<Item = (&str, Location)> {
        self.inclusions.iter().flat_map(move |inclusion| {
            let text = &self.file(inclusion.file).text;
            let own = (0, Location { file: inclusion.file, line: 1, column: 1 });
            let starts = std::iter::once(own).chain(inclusion.segments.iter().copied());
            let ends =
                inclusion.segments.iter().map(|&(from, _)| from as usize).chain([text.len()]);
            let parts = starts.zip(ends).filter(move |((_, origin), _)| origin.file == file);
            parts.filter_map(|((from, origin), to)| Some((text.get(from as usize..to)?, origin)))
        })
    }

    /// Every stretch that conditional compilation left out.
    pub fn excluded(&self) -> &[Excluded] {
        &self.excluded
    }

    /// The directive that left a line out, in some inclusion of its file.
    pub fn excluded_by(&self, file: FileId, line: u32) -> Option<Span> {
        let holds_line = |excluded: &&Excluded| {
            let last = Span { start: excluded.text.end - 1, end: excluded.text.end };
            let ends = self.line(excluded.text).zip(self.line(last));
            ends.is_some_and(|(first, last)| first.0 == file && (first.1..=last.1).contains(&line))
        };
        self.excluded.iter().find(holds_line).map(|excluded| excluded.directive)
    }

    /// The text that was compiled for a span, and the span's bytes in it.
    pub(crate) fn text_of(&self, span: Span) -> Option<(&SourceFile, std::ops::Range<usize>)> {
        let span = self.written(span);
        let (inclusion, start) = self.inclusion_at(span.start)?;
        let file = self.file(inclusion.file);
        let start = start as usize;
        let end = span.end.checked_sub(inclusion.base).map(|end| end as usize);
        let end = end.filter(|end| (start..=file.text.len()).contains(end));
        // A span that ends in another file is cut at the end of its first line.
        let line_end = || start + file.text[start..].find('\n').unwrap_or(0);
        file.text.is_char_boundary(start).then(|| (file, start..end.unwrap_or_else(line_end)))
    }

    fn inclusion_index(&self, position: u32) -> Option<usize> {
        self.inclusions.partition_point(|inclusion| inclusion.base <= position).checked_sub(1)
    }

    fn inclusion_at(&self, position: u32) -> Option<(&Inclusion, u32)> {
        let inclusion = &self.inclusions[self.inclusion_index(position)?];
        let offset = position - inclusion.base;
        (offset as usize <= self.file(inclusion.file).text.len()).then_some((inclusion, offset))
    }
}

fn segment_at(inclusion: &Inclusion, offset: u32) -> (u32, Location) {
    match inclusion.segments.partition_point(|&(from, _)| from <= offset) {
        0 => (0, Location { file: inclusion.file, line: 1, column: 1 }),
        after => inclusion.segments[after - 1],
    }
}

/// Filling the map, which is the preprocessor's work.
impl SourceMap {
    /// Adds a file, unless the map has the same text under the same path or name.
    pub fn add_file(&mut self, file: SourceFile) -> FileId {
        let key = file.path.as_ref().map_or(file.name.clone(), |path| path.display().to_string());
        let namesakes = self.by_name.entry(key).or_default();
        let same_text = |id: &&FileId| {
            let known = &self.files[id.0 as usize].text;
            Arc::ptr_eq(known, &file.text) || *known == file.text
        };
        if let Some(&id) = namesakes.iter().find(same_text) {
            return id;
        }
        let id = FileId(self.files.len() as u32);
        namesakes.push(id);
        self.files.push(file);
        id
    }

    /// Gives positions to one reading of a file. Returns nothing when the positions have run out.
    pub fn include(&mut self, file: FileId, at: Option<Span>) -> Option<InclusionId> {
        let end_of = |base: u32, file| base as usize + self.file(file).text.len() + 1;
        let base = self.inclusions.last().map_or(1, |last| end_of(last.base, last.file) as u32);
        if end_of(base, file) >= FIRST_EXPANDED as usize {
            return None;
        }
        self.inclusions.push(Inclusion { file, base, included_at: at, segments: Vec::new() });
        Some(InclusionId(self.inclusions.len() as u32 - 1))
    }

    /// The position of the inclusion's first byte.
    pub fn base(&self, inclusion: InclusionId) -> u32 {
        self.inclusions[inclusion.0 as usize].base
    }

    /// Says that from `offset` to the next such offset, an inclusion's text belongs at `origin`.
    pub fn relocate(&mut self, inclusion: InclusionId, offset: u32, origin: Location) {
        let segments = &mut self.inclusions[inclusion.0 as usize].segments;
        let index = segments.partition_point(|&(from, _)| from <= offset);
        segments.insert(index, (offset, origin));
    }

    pub fn is_relocated(&self, inclusion: InclusionId, offset: u32) -> bool {
        let segments = &self.inclusions[inclusion.0 as usize].segments;
        segments.binary_search_by_key(&offset, |&(from, _)| from).is_ok()
    }

    pub fn exclude(&mut self, excluded: Excluded) {
        if excluded.text.start < excluded.text.end {
            self.excluded.push(excluded);
        }
    }

    /// Gives a file that is known only from `#line` the lines that were attributed to it, so that it
    /// can be listed.
    pub fn reconstruct(&mut self, file: FileId) {
        const MAX_LINES: usize = 1 << 20;
        let mut lines: Vec<&str> = Vec::new();
        for (text, origin) in self.parts(file) {
            let numbers = (origin.line as usize).saturating_sub(1)..MAX_LINES;
            for (number, line) in numbers.zip(text.lines()) {
                lines.resize(lines.len().max(number + 1), "");
                lines[number] = line;
            }
        }
        let rebuilt = SourceFile::new(self.file(file).name.clone(), lines.join("\n") + "\n");
        self.files[file.0 as usize] = rebuilt;
    }
}
