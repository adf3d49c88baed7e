//! What `-E` and `--includes` print.

use std::fmt::Write;

use oclemu_source::{FileId, SourceMap};

use crate::lexer::would_merge;
use crate::token::escaped;
use crate::{Interner, Preprocessed, TokenKind};

/// A jump of more lines than this is shown by a line marker, not by empty lines.
const MAX_EMPTY_LINES: u32 = 8;

impl Preprocessed {
    /// The tokens as text, on their own lines, with markers such as `# 12 "file.cl"`.
    pub fn text(&self, sources: &SourceMap, names: &Interner) -> String {
        let mut text = String::new();
        let mut current: Option<(FileId, u32)> = None;
        // The token before, unless a line has just been started.
        let mut previous: Option<&str> = None;
        let mut after_pragma = false;
        for token in &self.tokens {
            let is_pragma = token.kind == TokenKind::Pragma;
            if let Some(place) = sources.line(token.span)
                && (is_pragma || after_pragma || current != Some(place))
            {
                move_to(&mut text, current.replace(place), place, sources);
                let line = sources.line_text(place.0, place.1).filter(|_| !is_pragma);
                text.extend(
                    line.unwrap_or_default().chars().take_while(|c| matches!(c, ' ' | '\t')),
                );
                previous = None;
            }
            let spelling = token.spelling(names);
            if is_pragma {
                text += "#pragma ";
            } else if previous.is_some_and(|left| token.space_before || would_merge(left, spelling))
            {
                text.push(' ');
            }
            text += spelling;
            (previous, after_pragma) = (Some(spelling), is_pragma);
        }
        text + "\n"
    }

    /// The tree of included files under the main one, with the folder that answered each.
    pub fn include_tree(&self, sources: &SourceMap) -> String {
        let main = sources.line(self.end).map_or("", |(file, _)| &sources.file(file).name);
        let mut tree = format!("{main}\n");
        for include in &self.includes {
            let indent = "  ".repeat(include.depth + 1);
            let line = sources.line(include.span).map_or(0, |(_, line)| line);
            let answer = match &include.found {
                Some((folder, file)) => format!("{}, from {folder}", sources.file(*file).name),
                None => "not found".to_owned(),
            };
            let again = if include.skipped { "; already included" } else { "" };
            tree += &format!("{indent}{} (line {line}): {answer}{again}\n", include.name);
        }
        tree
    }
}

/// Starts the output line that stands for a place.
fn move_to(text: &mut String, from: Option<(FileId, u32)>, to: (FileId, u32), sources: &SourceMap) {
    let down = from.filter(|from| from.0 == to.0).and_then(|from| to.1.checked_sub(from.1));
    match down {
        Some(down @ 1..=MAX_EMPTY_LINES) => text.extend(std::iter::repeat_n('\n', down as usize)),
        _ => {
            text.extend(from.map(|_| '\n'));
            let _ = writeln!(text, "# {} \"{}\"", to.1, escaped(&sources.file(to.0).name));
        }
    }
}
