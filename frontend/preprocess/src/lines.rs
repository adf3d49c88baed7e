//! `#line`, `__LINE__` and `__FILE__`.
//!
//! `__LINE__` counts as a driver's compiler would, so that a kernel computes the same on both. The
//! matching of a host's text to files changes only the places that are shown.

use oclemu_source::{FileId, Location, SourceFile, Span};

use crate::preprocessor::Preprocessor;
use crate::{Token, TokenKind, literal};

/// How many files that are known only from `#line` are given a text to list.
const MAX_RECONSTRUCTED: usize = 256;

/// What `#line` has said about a file that is being read.
#[derive(Default)]
pub(crate) struct Presumed {
    name: Option<String>,
    line_shift: i64,
    /// The offsets at which a part starts that was matched to a file, in order.
    pub matched_at: Vec<u32>,
}

impl Preprocessor<'_> {
    pub fn presumed_file(&mut self) -> String {
        let reader = self.reader();
        let (name, file) = (reader.presumed.name.clone(), reader.file);
        name.unwrap_or_else(|| self.sources.file(file).name.clone())
    }

    pub fn presumed_line(&mut self, at: Span) -> i64 {
        // Within a use of a macro that spans lines, clang takes the last.
        let position = self.sources.written(at).end.saturating_sub(1);
        let reader = self.reader();
        let (file, base, shift) = (reader.file, reader.base, reader.presumed.line_shift);
        i64::from(self.sources.file(file).line_at(position.saturating_sub(base))) + shift
    }

    /// The offset of the line after a directive of the current file.
    pub fn next_line_start(&mut self, directive: Span) -> u32 {
        let reader = self.reader();
        let (file, end) = (reader.file, (directive.end - reader.base) as usize);
        let text = self.sources.file(file).text.as_bytes();
        memchr::memchr(b'\n', &text[end..]).map_or(text.len(), |rest| end + rest + 1) as u32
    }

    /// Carries out `#line 12 "name"`, or the `# 12 "name" 1` that `-E` leaves.
    pub fn line_directive(&mut self, operands: &[Token], span: Span) {
        let operands = self.expand_all(operands);
        let number = operands.first().filter(|token| token.kind == TokenKind::Number);
        let Some(line) = number.and_then(|token| self.spelling(token).parse::<u32>().ok()) else {
            return self.error(span, "`#line` needs a line number in decimal digits");
        };
        let name = match operands.get(1) {
            None => None,
            Some(token) if token.kind == TokenKind::String => {
                // A Windows path is often written here with its backslashes unescaped.
                let text = self.spelling(token);
                let bytes = literal::string(text).unwrap_or_else(|_| text.trim_matches('"').into());
                Some(String::from_utf8_lossy(&bytes).into_owned())
            }
            Some(token) => return self.error(token.span, "`#line` needs its file name in quotes"),
        };
        self.renumber(line, name, span);
    }

    fn renumber(&mut self, line: u32, name: Option<String>, directive: Span) {
        let offset = self.next_line_start(directive);
        if self.reader().presumed.matched_at.binary_search(&offset).is_err() {
            let named = name.as_ref().map(|name| self.line_file(name, directive));
            let current = self.sources.line(directive).map(|(file, _)| file);
            if let Some(file) = named.or(current) {
                let inclusion = self.reader().inclusion;
                self.sources.relocate(inclusion, offset, Location { file, line, column: 1 });
            }
        }
        let file = self.reader().file;
        let true_line = self.sources.file(file).line_at(offset);
        let presumed = &mut self.reader().presumed;
        presumed.line_shift = i64::from(line) - i64::from(true_line);
        presumed.name = name.or(presumed.name.take());
    }

    fn line_file(&mut self, name: &str, at: Span) -> FileId {
        if let Some(&(file, _)) = self.line_files.get(name) {
            return file;
        }
        let found = self.find_named_file(name, at);
        let file = found.unwrap_or_else(|| self.sources.add_file(SourceFile::new(name, "")));
        self.line_files.insert(name.to_owned(), (file, found.is_some()));
        file
    }

    pub fn reconstruct_line_files(&mut self) {
        let missing = self.line_files.values().filter(|(_, found)| !found);
        for &(file, _) in missing.take(MAX_RECONSTRUCTED) {
            self.sources.reconstruct(file);
        }
    }
}
