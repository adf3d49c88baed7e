//! Finds the expression that a column of a line points at, so that messages can quote it.
//!
//! Compilers record one column: that of an operator, or of a name.

use std::ops::Range;

/// How far an expression is followed on each side of its column, in bytes.
const REACH: usize = 160;

/// By how tightly they bind, loosest first.
const OPERATORS: [&[&str]; 12] = [
    &["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
    &["++", "--", "!", "~"],
];
const ASSIGNMENT: usize = 0;
const UNARY: usize = OPERATORS.len() - 1;
const JOINERS: [&str; 3] = [".", "->", "::"];
const KEYWORDS: [&str; 8] = ["if", "for", "while", "switch", "return", "else", "do", "case"];

struct Tokens<'a> {
    line: &'a str,
    ranges: Vec<Range<usize>>,
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The bytes of the expression at byte `at`. For an access to memory, an assignment gives its left
/// side.
pub fn around(line: &str, at: usize, is_access: bool) -> Range<usize> {
    let tokens = Tokens::of(line, at);
    let Some(index) = tokens.ranges.iter().position(|range| range.end > at) else { return at..at };
    let is_infix = index > 0 && tokens.ends_operand(index - 1);
    let (first, last) = match tokens.precedence(index) {
        _ if KEYWORDS.contains(&tokens.text(index)) => (index, index),
        Some(ASSIGNMENT) if is_access && is_infix => (tokens.start(index, 1), index - 1),
        Some(UNARY) if is_infix => (tokens.start(index, UNARY), index),
        Some(level) if is_infix => (tokens.start(index, level.max(1)), tokens.end(index, level)),
        Some(_) => (index, tokens.end(index, UNARY - 1)),
        None if index > 0 && JOINERS.contains(&tokens.text(index - 1)) => {
            (tokens.start(index, UNARY + 1), tokens.end(index, UNARY))
        }
        None => (index, tokens.end(index, UNARY)),
    };
    tokens.ranges[first].start..tokens.ranges[last].end
}

impl<'a> Tokens<'a> {
    fn of(line: &'a str, at: usize) -> Self {
        let mut start = line.floor_char_boundary(at.saturating_sub(REACH));
        let line = &line[..line.floor_char_boundary(at + REACH)];
        let mut ranges = Vec::new();
        while let Some(first) = line[start..].chars().next() {
            let rest = &line[start..];
            let spellings = OPERATORS.into_iter().flatten().chain(&JOINERS);
            let length = match first {
                _ if rest.starts_with("//") || rest.starts_with("/*") && start > at => break,
                _ if is_in_word(first) => rest.find(|it| !is_in_word(it)),
                _ => spellings
                    .filter(|it| rest.starts_with(**it))
                    .map(|it| it.len())
                    .max()
                    .or(Some(first.len_utf8())),
            };
            let end = start + length.unwrap_or(rest.len());
            ranges.extend((!first.is_whitespace()).then_some(start..end));
            start = end;
        }
        Self { line, ranges }
    }

    fn text(&self, index: usize) -> &'a str {
        self.ranges.get(index).map_or("", |range| &self.line[range.clone()])
    }

    fn precedence(&self, index: usize) -> Option<usize> {
        OPERATORS.iter().position(|level| level.contains(&self.text(index)))
    }

    fn is_name(&self, index: usize) -> bool {
        self.text(index).starts_with(is_in_word) && !KEYWORDS.contains(&self.text(index))
    }

    fn ends_operand(&self, index: usize) -> bool {
        self.is_name(index) || matches!(self.text(index), ")" | "]")
    }

    /// The bracket that matches the one at the start of `indices`.
    fn matching(&self, mut indices: impl Iterator<Item = usize>) -> Option<usize> {
        let mut depth = 0;
        indices.find(|&index| {
            depth += i32::from(matches!(self.text(index), "(" | "["));
            depth -= i32::from(matches!(self.text(index), ")" | "]"));
            depth == 0
        })
    }

    /// The first token of what lies left of `index`, across operators of at least this precedence.
    fn start(&self, mut index: usize, lowest: usize) -> usize {
        while let Some(before) = index.checked_sub(1) {
            let is_prefix = before == 0 || !self.ends_operand(before - 1);
            index = match (self.text(before), self.precedence(before)) {
                (")" | "]", _) => match self.matching((0..index).rev()) {
                    Some(open) if open == 0 || !KEYWORDS[..4].contains(&self.text(open - 1)) => {
                        open
                    }
                    _ => break,
                },
                (_, Some(level)) if level >= lowest || is_prefix && lowest <= UNARY => before,
                (text, None) if JOINERS.contains(&text) => before,
                (_, None) if self.is_name(before) && !self.is_name(index) => before,
                _ => break,
            };
        }
        index
    }

    /// The last token of what starts at `index`, across operators that bind tighter than `level`.
    fn end(&self, mut index: usize, level: usize) -> usize {
        let group_end = |open| self.matching(open..self.ranges.len());
        index = group_end(index).unwrap_or(index);
        loop {
            let next = index + 1;
            index = match (self.text(next), self.precedence(next)) {
                ("(" | "[", _) => match group_end(next) {
                    Some(close) => close,
                    None => return index,
                },
                (_, Some(own)) if own > level || !self.ends_operand(index) => next,
                (text, None) if JOINERS.contains(&text) => next,
                (_, None) if self.is_name(next) && !self.is_name(index) => next,
                _ => return index,
            };
        }
    }
}
