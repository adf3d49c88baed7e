//! Carries out a directive: `#define`, `#undef`, `#pragma` and `#error` here, the rest elsewhere.

use std::sync::Arc;

use oclemu_source::{Diagnostic, Severity, Span};

use crate::definition::Macro;
use crate::preprocessor::Preprocessor;
use crate::token::spell;
use crate::{Token, TokenKind, literal};

/// A line that starts with `#` and a name.
#[derive(Clone, Copy)]
pub(crate) struct Directive<'t> {
    pub name: Token,
    pub operands: &'t [Token],
    /// The whole line.
    pub span: Span,
}

impl<'t> Directive<'t> {
    pub fn new(line: &'t [Token]) -> Option<Self> {
        let [hash, name, operands @ ..] = line else { return None };
        Some(Self { name: *name, operands, span: hash.span.to(line.last()?.span) })
    }
}

impl Preprocessor<'_> {
    /// Carries out a line that starts with `#`. A pragma leaves a token.
    pub fn directive(&mut self, line: &[Token]) -> Option<Token> {
        let directive = Directive::new(line)?;
        let Directive { name, operands, span } = directive;
        match self.spelling(&name) {
            "define" => self.define(directive),
            "undef" => {
                let name = self.sole_macro_name(directive)?;
                self.macros.set(name.symbol, None, span);
            }
            "if" | "ifdef" | "ifndef" => self.open_conditional(directive),
            "elif" | "elifdef" | "elifndef" | "else" => self.end_taken_branch(directive),
            "endif" => self.close_conditional(directive),
            "include" => self.include(directive, false),
            "include_next" => self.include(directive, true),
            "line" => self.line_directive(operands, span),
            "error" => self.user_message(Severity::Error, directive),
            "warning" => self.user_message(Severity::Warning, directive),
            "pragma" => return self.pragma(operands, span),
            "ident" | "sccs" => {}
            _ if name.kind == TokenKind::Number => self.line_directive(&line[1..], span),
            other => self.error(name.span, format!("unknown preprocessing directive `#{other}`")),
        }
        None
    }

    fn macro_name(&mut self, directive: Directive) -> Option<Token> {
        let first = directive.operands.first().copied();
        let name =
            first.filter(|t| t.kind == TokenKind::Identifier && self.spelling(t) != "defined");
        if name.is_none() {
            let message = format!("`#{}` needs a macro name", self.spelling(&directive.name));
            self.error(first.map_or(directive.span, |first| first.span), message);
        }
        name
    }

    pub fn sole_macro_name(&mut self, directive: Directive) -> Option<Token> {
        let name = self.macro_name(directive)?;
        self.warn_of_extra_tokens(directive, 1);
        Some(name)
    }

    pub fn warn_of_extra_tokens(&mut self, directive: Directive, used: usize) {
        if let Some(extra) = directive.operands.get(used) {
            let message =
                format!("`#{}` ignores these extra tokens", self.spelling(&directive.name));
            self.report(Diagnostic::warning(extra.span.to(directive.span), message));
        }
    }

    fn define(&mut self, directive: Directive) {
        let Some(name) = self.macro_name(directive) else { return };
        let definition = match Macro::parse(directive.operands, self.names) {
            Ok(definition) => definition,
            Err(error) => return self.report(*error),
        };
        // Drivers differ in what they predefine, and how, so only the user's own macros are compared.
        let earlier = self.macros.get(name.symbol, self.names);
        let changed = earlier.filter(|old| old.span != Span::NONE && !old.is_same_as(&definition));
        if let Some(earlier) = changed.map(|earlier| earlier.span) {
            let message = format!("the macro `{}` is redefined", self.spelling(&name));
            let warning = Diagnostic::warning(name.span, message);
            self.report(warning.with_related(earlier, "the earlier definition"));
        }
        self.macros.set(name.symbol, Some(Arc::new(definition)), directive.span);
    }

    fn user_message(&mut self, severity: Severity, directive: Directive) {
        let words = spell(directive.operands, self.names);
        let message = format!("#{} {words}", self.spelling(&directive.name));
        self.report(Diagnostic::new(severity, directive.span, message.trim_end()));
    }

    /// Carries out a pragma of the preprocessor's own, or makes a token of any other.
    pub fn pragma(&mut self, words: &[Token], span: Span) -> Option<Token> {
        let operand = words.iter().find(|word| word.kind == TokenKind::String);
        let operand = operand.and_then(|word| literal::string(self.spelling(word)).ok());
        let operand = operand.map(|bytes| self.names.intern(&String::from_utf8_lossy(&bytes)));
        match (self.spelling(words.first()?), operand) {
            ("once", _) => {
                let file = self.reader().file;
                self.search.read_once.insert(file);
            }
            ("push_macro", Some(name)) => {
                let definition = self.macros.get(name, self.names).cloned();
                self.pushed_macros.entry(name).or_default().push(definition);
            }
            ("pop_macro", Some(name)) => {
                let definition = self.pushed_macros.get_mut(&name)?.pop()?;
                self.macros.set(name, definition, span);
            }
            (name, _) => {
                // As in clang, a macro may give `pack` its size.
                let words = if name == "pack" { &self.expand_all(words) } else { words };
                let symbol = self.names.intern(&spell(words, self.names));
                return Some(Token::new(TokenKind::Pragma, symbol, span));
            }
        }
        None
    }
}
