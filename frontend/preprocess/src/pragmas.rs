//! The pragmas that the preprocessor carries out itself. Any other becomes a token.

use oclemu_source::{Diagnostic, Span};

use crate::preprocessor::Preprocessor;
use crate::token::spell;
use crate::{Token, TokenKind, literal};

/// The code of the warnings about what we build and clang refuses.
pub const REFUSED_BY_DRIVERS: &str = "refused-by-drivers";

impl Preprocessor<'_> {
    pub fn pragma(&mut self, words: &[Token], span: Span) -> Option<Token> {
        let (name, operands) = words.split_first()?;
        let second = operands.first().map_or("", |second| self.spelling(second));
        match (self.spelling(name), second) {
            ("once", _) => {
                if self.readers.len() == 1 {
                    let message = "`#pragma once` has no effect in the main file";
                    self.warn("pragma-once-outside-header", span, message);
                }
                let file = self.reader().file;
                self.search.read_once.insert(file);
            }
            ("push_macro", _) if let Some(name) = self.string_in(operands) => {
                let name = self.names.intern(&name);
                let definition = self.macros.get(name, self.names).cloned();
                self.pushed_macros.entry(name).or_default().push(definition);
            }
            ("pop_macro", _) if let Some(name) = self.string_in(operands) => {
                let name = self.names.intern(&name);
                let definition = self.pushed_macros.get_mut(&name)?.pop()?;
                self.macros.set(name, definition, span);
            }
            ("message", _) | ("GCC", "warning") => {
                let message = self.pragma_message(operands);
                self.warn("#pragma-messages", span, message);
            }
            ("GCC", "error") => {
                let warning = Diagnostic::warning(span, self.pragma_message(operands));
                let warning = warning.with_note("drivers built on clang stop the build here");
                self.report(warning.with_code(REFUSED_BY_DRIVERS));
            }
            // As in clang, macros may give these their operands.
            ("pack", _) => {
                let words = [&[*name][..], &self.expand_all(operands)].concat();
                return Some(self.pragma_token(&words, span));
            }
            ("unroll", _) => {
                let count = self.expand_all(operands);
                self.result.unroll_counts.insert(span.start, count);
                return Some(self.pragma_token(words, span));
            }
            _ => return Some(self.pragma_token(words, span)),
        }
        None
    }

    fn pragma_token(&mut self, words: &[Token], span: Span) -> Token {
        Token::new(TokenKind::Pragma, self.names.intern(&spell(words, self.names)), span)
    }

    fn pragma_message(&mut self, operands: &[Token]) -> String {
        let operands = self.expand_all(operands);
        self.string_in(&operands).unwrap_or_else(|| spell(&operands, self.names))
    }

    /// The string literals among some words, joined.
    fn string_in(&self, words: &[Token]) -> Option<String> {
        let strings = words.iter().filter(|word| word.kind == TokenKind::String);
        let parts = strings.filter_map(|word| literal::string(self.spelling(word)).ok());
        let bytes = parts.reduce(|all, part| [all, part].concat())?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
