//! Turns passages into the origins of a source: the offsets at which the text changes its place.

use std::path::Path;

use oclemu_preprocess::{Origin, Source};
use oclemu_source::SourceFile;

use crate::passage::{Passage, Run};
use crate::squeeze::Squeezed;

pub(crate) fn source(text: &Squeezed, passages: &[Passage], working_dir: &Path) -> Source {
    let mut source = Source::from(text.file.clone());
    let mut runs = Vec::new();
    for passage in passages {
        let file = &passage.file.text;
        let shown = shown_from(&file.file, working_dir);
        let known = source.matched.iter().position(|known| known.name == shown.name);
        let index = known.unwrap_or(source.matched.len()) as u32;
        source.matched.extend(known.is_none().then_some(shown));
        let following = passage.runs.iter().skip(1).map(Some).chain([None]);
        runs.extend(
            passage
                .runs
                .iter()
                .zip(following)
                .map(|(&run, next)| (run, next.copied(), file, index)),
        );
    }
    runs.sort_by_key(|(run, ..)| run.in_text);
    let mut placer = Placer { text, origins: Vec::new(), placed: 0 };
    for (run, next, file, index) in runs {
        placer.place(run, file, index);
        // A replaced placeholder stays in its file if it takes no more lines than it did there.
        let lines = |of: &Squeezed, from: usize, to: usize| of.line(to) - of.line(from - 1);
        let same_lines = |next: &Run| {
            lines(text, run.text_end(), next.in_text) == lines(file, run.file_end(), next.in_file)
        };
        if next.filter(same_lines).is_none() {
            placer.leave_file(run.text_end());
        }
    }
    Source { origins: placer.origins, ..source }
}

/// The file, under its path from the working folder if it lies there.
fn shown_from(file: &SourceFile, working_dir: &Path) -> SourceFile {
    let mut shown = file.clone();
    let path = Path::new(&file.name);
    let path: std::path::PathBuf =
        path.strip_prefix(working_dir).unwrap_or(path).components().collect();
    shown.name = path.to_string_lossy().into_owned();
    shown
}

struct Placer<'a> {
    text: &'a Squeezed,
    origins: Vec<Origin>,
    /// How many squeezed bytes of the text have their place.
    placed: usize,
}

impl Placer<'_> {
    /// Adds an origin wherever a line of the text or of the file starts out of step.
    fn place(&mut self, run: Run, file: &Squeezed, index: u32) {
        let first = self.placed.max(run.in_text);
        self.place_line_start(run, file, index);
        let mut step = None;
        for at in first..run.text_end() {
            let in_file = run.in_file + (at - run.in_text);
            let starts_line = self.text.dropped_before(at).contains(&b'\n') || at == 0;
            if at != first && !starts_line && !file.dropped_before(in_file).contains(&b'\n') {
                continue;
            }
            let (line, column) = (file.line(in_file), column(file, in_file));
            let indent = if starts_line { self::column(self.text, at) - 1 } else { 0 };
            let lines_apart = i64::from(line) - i64::from(self.text.line(at));
            if step.replace(lines_apart) != Some(lines_apart)
                || !starts_line
                || column != indent + 1
            {
                let back = indent.min(column - 1);
                let offset =
                    self.text.file.text.floor_char_boundary(self.text.offset(at)) as u32 - back;
                self.push(Origin { offset, file: Some(index), line, column: column - back });
            }
        }
        self.placed = self.placed.max(run.text_end());
    }

    /// A run that starts after a placeholder takes the start of its line along.
    fn place_line_start(&mut self, run: Run, file: &Squeezed, index: u32) {
        let offset = self.text.file.start_of_line_at(self.text.offset(run.in_text) as u32);
        let is_unplaced =
            self.placed.checked_sub(1).is_none_or(|last| self.text.offset(last) < offset as usize);
        let is_mid_line = |of: &Squeezed, at| at > 0 && !of.dropped_before(at).contains(&b'\n');
        if is_unplaced && is_mid_line(self.text, run.in_text) && is_mid_line(file, run.in_file) {
            self.push(Origin {
                offset,
                file: Some(index),
                line: file.line(run.in_file),
                column: 1,
            });
        }
    }

    /// Gives the text its own place from the line after the one that ends before a byte.
    fn leave_file(&mut self, end: usize) {
        let text = &self.text.file;
        let last = self.text.offset(end - 1);
        let newline = text.text.as_bytes()[last..].iter().position(|&byte| byte == b'\n');
        if let Some(offset) = newline.map(|newline| (last + newline + 1) as u32)
            && end < self.text.bytes.len()
        {
            self.push(Origin { offset, file: None, line: text.line_at(offset), column: 1 });
        }
    }

    fn push(&mut self, origin: Origin) {
        while self.origins.pop_if(|last| last.offset >= origin.offset).is_some() {}
        self.origins.push(origin);
    }
}

fn column(of: &Squeezed, index: usize) -> u32 {
    let offset = of.offset(index);
    let before = &of.file.text.as_bytes()[of.file.start_of_line_at(offset as u32) as usize..offset];
    // A file that is one huge literal must not be counted through once for each of its lines.
    let far = before.len() > 4096;
    1 + if far { before.len() } else { String::from_utf8_lossy(before).chars().count() } as u32
}
