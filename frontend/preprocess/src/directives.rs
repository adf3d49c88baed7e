//! Carries out a directive: `#define`, `#undef` and `#error` here, the rest elsewhere.

use std::sync::Arc;

use oclemu_source::{Diagnostic, Severity, Span};

use crate::definition::Macro;
use crate::preprocessor::Preprocessor;
use crate::token::spell;
use crate::{OPTIONS_FILE, Punct, Token, TokenKind};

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
                self.review_change_of_builtin(name);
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
            self.warn("extra-tokens", extra.span.to(directive.span), message);
        }
    }

    fn define(&mut self, directive: Directive) {
        let Some(name) = self.macro_name(directive) else { return };
        let definition = match Macro::parse(directive.operands, self.names) {
            Ok(definition) => definition,
            Err(error) => return self.report(*error),
        };
        self.review_definition(&definition, directive.operands);
        self.macros.set(name.symbol, Some(Arc::new(definition)), directive.span);
    }

    /// `tokens` start with the macro's name.
    fn review_definition(&mut self, definition: &Macro, tokens: &[Token]) {
        let name = tokens[0];
        if tokens.get(1).is_some_and(|next| !next.space_before && !next.is(Punct::LeftParen)) {
            self.warn("c99-extensions", tokens[1].span, "a space must follow the name of a macro");
        }
        let is_unclosed = |token: &&Token| {
            token.kind == TokenKind::Stray && self.spelling(token).starts_with(['\'', '"'])
        };
        if let Some(token) = tokens.iter().find(is_unclosed) {
            self.warn("invalid-pp-token", token.span, "this quote is never closed");
        }
        self.review_change_of_builtin(name);

        let earlier = self.macros.get(name.symbol, self.names);
        let changed = earlier.filter(|old| old.builtin.is_none() && !old.is_same_as(definition));
        let Some(earlier) = changed.map(|earlier| earlier.span) else { return };
        let message = format!("the macro `{}` is redefined", self.spelling(&name));
        let (warning, file) = (Diagnostic::warning(name.span, message), self.reader().file);
        if earlier != Span::NONE {
            let warning = warning.with_related(earlier, "the earlier definition");
            self.report(warning.with_code("macro-redefined"));
        } else if self.sources.file(file).name != OPTIONS_FILE {
            let warning = warning.with_help("OpenCL C defines it; put this under `#ifndef`");
            self.report(warning.with_code("library-macro-redefined"));
        }
    }

    fn review_change_of_builtin(&mut self, name: Token) {
        if self.macros.get(name.symbol, self.names).is_some_and(|it| it.builtin.is_some()) {
            let message = format!("`{}` is a built-in macro", self.spelling(&name));
            self.warn("builtin-macro-redefined", name.span, message);
        }
    }

    fn user_message(&mut self, severity: Severity, directive: Directive) {
        let words = spell(directive.operands, self.names);
        let message = format!("#{} {words}", self.spelling(&directive.name));
        let code = (severity == Severity::Warning).then_some("#warnings");
        let diagnostic = Diagnostic::new(severity, directive.span, message.trim_end());
        self.report(Diagnostic { code, ..diagnostic });
    }
}
