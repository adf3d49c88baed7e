//! Recovery from a syntax error. The input is changed, most often by taking out the statement up to
//! its `;`, and is parsed again. Unlike recovery inside the parser, this keeps brackets in pairs.

use std::ops::Range;

use oclemu_source::Symbol;

use crate::ast::{Primitive, Storage};
use crate::input::Lexeme;
use crate::terminal::Terminal;

pub(crate) enum Repair {
    InsertSemicolon,
    InsertInt,
    /// Take a name to be a type or, if that has been tried, remove the statement.
    AssumeType(Symbol, Range<usize>),
    Remove(Range<usize>),
}

impl Repair {
    /// Changes the input for an error `at` a lexeme. Returns the index up to which a further error
    /// is likely to be an echo of it.
    pub fn apply(
        self,
        at: usize,
        lexemes: &mut Vec<Lexeme>,
        assumed_types: &mut Vec<Symbol>,
    ) -> usize {
        match self {
            Self::InsertSemicolon => {
                lexemes.insert(at, Lexeme { terminal: Terminal::Semicolon, ..lexemes[at - 1] });
                at + 1
            }
            Self::InsertInt => {
                let terminal = Terminal::Primitive(Primitive::Int);
                lexemes.insert(at, Lexeme { terminal, ..lexemes[at] });
                at + 1
            }
            Self::AssumeType(name, _) if !assumed_types.contains(&name) => {
                assumed_types.push(name);
                at + 1
            }
            Self::AssumeType(_, statement) | Self::Remove(statement) => {
                let removed: Vec<_> = lexemes.drain(statement.clone()).collect();
                if removed
                    .first()
                    .is_some_and(|l| l.terminal == Terminal::Storage(Storage::Typedef))
                {
                    let name = removed.iter().rfind(|lexeme| lexeme.terminal == Terminal::Name);
                    assumed_types.extend(name.map(|name| name.symbol));
                }
                statement.start
            }
        }
    }
}

/// The innermost bracket that is open before a lexeme.
pub(crate) fn opening_bracket(lexemes: &[Lexeme], at: usize) -> Option<usize> {
    let mut depth = 0;
    lexemes[..at].iter().rposition(|lexeme| {
        depth += lexeme.terminal.nesting();
        depth > 0
    })
}

/// The statement, member or outer declaration that holds a lexeme, with any blocks that it opens.
pub(crate) fn statement_around(lexemes: &[Lexeme], at: usize) -> Range<usize> {
    let start = statement_start(lexemes, at);
    let (mut braces, mut parentheses) = (0, 0);
    let mut in_for = false;
    for (index, lexeme) in lexemes.iter().enumerate().skip(start) {
        let next = lexemes.get(index + 1).map(|next| next.terminal);
        let ends = match lexeme.terminal {
            Terminal::RightBrace if braces == 0 => return start..index.max(start + 1),
            Terminal::LeftBrace | Terminal::RightBrace => {
                braces += lexeme.terminal.nesting();
                let is_typedef = lexemes[start].terminal == Terminal::Storage(Storage::Typedef);
                braces == 0
                    && !is_typedef
                    && !matches!(next, Some(Terminal::Comma | Terminal::RightParen))
            }
            Terminal::Semicolon => braces == 0 && !(in_for && parentheses > 0),
            other => {
                in_for |= other == Terminal::For;
                parentheses += other.nesting();
                false
            }
        };
        if ends && index >= at && next != Some(Terminal::Else) {
            return start..index + 1;
        }
    }
    start..lexemes.len()
}

fn statement_start(lexemes: &[Lexeme], at: usize) -> usize {
    let mut start = 0;
    // For each open bracket, the start of the statement around it, and whether it holds statements.
    let mut open: Vec<(usize, bool)> = Vec::new();
    for (index, lexeme) in lexemes[..at].iter().enumerate() {
        let among_statements = open.last().is_none_or(|&(_, holds_statements)| holds_statements);
        match lexeme.terminal.nesting() {
            1 => {
                let is_list = || {
                    let mut before =
                        lexemes[start..index].iter().rev().map(|lexeme| lexeme.terminal);
                    matches!(
                        (before.next(), before.next()),
                        (Some(Terminal::Assign | Terminal::Enum), _) | (_, Some(Terminal::Enum))
                    )
                };
                let is_block =
                    lexeme.terminal == Terminal::LeftBrace && among_statements && !is_list();
                open.push((start, is_block));
                start = if is_block { index + 1 } else { start };
            }
            -1 => {
                start = open
                    .pop()
                    .filter(|&(_, is_block)| !is_block)
                    .map_or(index + 1, |(outer, _)| outer)
            }
            _ if lexeme.terminal == Terminal::Semicolon && among_statements => start = index + 1,
            _ => {}
        }
    }
    start
}
