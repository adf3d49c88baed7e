//! Finds the uses of macros, collects their arguments and rescans what they yield (C99 6.10.3).
//!
//! Expansion ends because a macro is switched off until every token of its replacement has been
//! read, and a name that is read while its macro is off never expands afterwards.

use std::sync::Arc;

use oclemu_source::{Diagnostic, Span};

use crate::definition::Macro;
use crate::preprocessor::Preprocessor;
use crate::substitute::Arguments;
use crate::{Punct, Symbol, Token, TokenKind};

/// The tokens that are read before any more of the file.
#[derive(Default)]
pub(crate) struct Rescan {
    /// The next token is the last.
    pending: Vec<Token>,
    /// The macros that are switched off, each until `pending` has shrunk to the given length.
    expanding: Vec<(Symbol, usize)>,
    /// Set while an argument or a directive is expanded: the tokens end with `pending`.
    enclosed: bool,
    /// Set in `#if`, where `defined` is an operator.
    in_condition: bool,
    /// A macro with a space before it has expanded to nothing.
    space_owed: bool,
}

impl Preprocessor<'_> {
    pub fn next_expanded(&mut self) -> Option<Token> {
        loop {
            let token = self.next_unexpanded()?;
            if token.kind != TokenKind::Identifier || token.unexpandable {
                return Some(token);
            }
            if self.rescan.in_condition && &self.names[token.symbol] == "defined" {
                return Some(self.defined_operator(token));
            }
            let Some(definition) = self.macros.get(token.symbol, self.names).cloned() else {
                return Some(token);
            };
            if let Some(builtin) = definition.builtin {
                match self.expand_builtin(builtin, token) {
                    Some(value) => {
                        return Some(Token { space_before: token.space_before, ..value });
                    }
                    None => continue,
                }
            }
            if definition.parameters.is_some() && !self.next_is(Punct::LeftParen) {
                return Some(token);
            }
            self.expand(&definition, token);
        }
    }

    pub fn next_unexpanded(&mut self) -> Option<Token> {
        let rescan = &mut self.rescan;
        let left = rescan.pending.len();
        while let Some((name, _)) = rescan.expanding.pop_if(|(_, until)| *until >= left) {
            self.macros.set_expanding(name, false);
        }
        let mut token = match rescan.pending.pop() {
            Some(_) if self.result.aborted => return None,
            Some(mut token) => {
                token.unexpandable |= self.macros.is_expanding(token.symbol);
                token
            }
            None if rescan.enclosed => return None,
            None => self.next_from_file()?,
        };
        token.space_before |= std::mem::take(&mut self.rescan.space_owed);
        Some(token)
    }

    pub fn next_is(&self, punct: Punct) -> bool {
        let from_file = || self.readers.last().filter(|_| !self.rescan.enclosed)?.peek();
        self.rescan.pending.last().copied().or_else(from_file).is_some_and(|token| token.is(punct))
    }

    /// Expands tokens as if they were all that is left of the file.
    pub fn expand_all(&mut self, tokens: &[Token]) -> Vec<Token> {
        self.expand_enclosed(tokens, self.rescan.in_condition)
    }

    pub fn expand_condition(&mut self, tokens: &[Token]) -> Vec<Token> {
        self.expand_enclosed(tokens, true)
    }

    fn expand_enclosed(&mut self, tokens: &[Token], in_condition: bool) -> Vec<Token> {
        let mut may_expand = |token: &Token| {
            token.kind == TokenKind::Identifier
                && (in_condition || self.macros.get(token.symbol, self.names).is_some())
        };
        let Some(first) = tokens.iter().find(|token| may_expand(token)) else {
            return tokens.to_vec();
        };
        let pending = tokens.iter().rev().copied().collect();
        let inner = Rescan { pending, enclosed: true, in_condition, ..Rescan::default() };
        let outer = std::mem::replace(&mut self.rescan, inner);
        let expanded =
            self.nested(first.span, |this| std::iter::from_fn(|| this.next_expanded()).collect());
        self.rescan = outer;
        expanded.unwrap_or_default()
    }

    /// Puts a macro's replacement in front of the tokens to be read.
    fn expand(&mut self, definition: &Arc<Macro>, name: Token) {
        let (arguments, last) = match definition.parameters {
            None => (Arguments::default(), name.span),
            Some(count) => match self.arguments(definition, count, name) {
                Some(found) => found,
                None => return,
            },
        };
        let mut replacement = self.substitute(definition, arguments, name.span.to(last));
        match replacement.first_mut() {
            Some(first) => first.space_before = name.space_before,
            None => self.rescan.space_owed = name.space_before,
        }
        self.macros.set_expanding(name.symbol, true);
        self.rescan.expanding.push((name.symbol, self.rescan.pending.len()));
        self.rescan.pending.extend(replacement.into_iter().rev());
    }

    /// Reads the arguments of a use of a macro, and gives them with the span of the `)`.
    fn arguments(&mut self, of: &Macro, count: usize, name: Token) -> Option<(Arguments, Span)> {
        let most = if of.variadic { count } else { usize::MAX };
        let (mut written, close) = self.parenthesized(name, most)?;
        if count == 0 && written.len() == 1 && written[0].is_empty() {
            written.clear();
        }
        let omitted =
            of.variadic && (written.len() + 1 == count || (count == 1 && written[0].is_empty()));
        if omitted {
            written.resize(count, Vec::new());
        }
        if written.len() == count {
            return Some((Arguments::new(written, omitted), close));
        }
        let (least, wanted) = if of.variadic { ("at least ", count - 1) } else { ("", count) };
        let plural = if wanted == 1 { "" } else { "s" };
        let message = format!(
            "the macro `{}` takes {least}{wanted} argument{plural}, but is given {}",
            self.spelling(&name),
            written.len()
        );
        let error = Diagnostic::error(name.span.to(close), message);
        self.report(if of.span == Span::NONE {
            error
        } else {
            error.with_related(of.span, "defined here")
        });
        None
    }

    /// Reads from the `(` after `name` to its `)`, split at commas into at most `most` parts.
    pub fn parenthesized(&mut self, name: Token, most: usize) -> Option<(Vec<Vec<Token>>, Span)> {
        if !self.next_is(Punct::LeftParen) {
            self.error(name.span, format!("expected `(` after `{}`", self.spelling(&name)));
            return None;
        }
        self.next_unexpanded();
        let (mut parts, mut part) = (Vec::new(), Vec::new());
        let mut depth = 0_usize;
        while let Some(token) = self.next_unexpanded().filter(|_| self.spend(1, name.span)) {
            match token.kind {
                TokenKind::Punct(Punct::RightParen) if depth == 0 => {
                    parts.push(part);
                    return Some((parts, token.span));
                }
                TokenKind::Punct(Punct::Comma) if depth == 0 && parts.len() + 1 < most => {
                    parts.push(std::mem::take(&mut part));
                    continue;
                }
                TokenKind::Punct(Punct::LeftParen) => depth += 1,
                TokenKind::Punct(Punct::RightParen) => depth -= 1,
                _ => {}
            }
            part.push(token);
        }
        let message = format!("the arguments of `{}` are missing their `)`", self.spelling(&name));
        self.abort(Diagnostic::error(name.span, message));
        None
    }
}
