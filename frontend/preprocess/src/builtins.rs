//! The macros and operators that the preprocessor works out itself, such as `__LINE__`.

use oclemu_source::Span;

use crate::definition::Builtin;
use crate::lexer::lex;
use crate::preprocessor::Preprocessor;
use crate::{Punct, Token, TokenKind};

impl Preprocessor<'_> {
    /// The value of a built-in macro, if it leaves one.
    pub fn expand_builtin(&mut self, builtin: Builtin, name: Token) -> Option<Token> {
        let span = name.span;
        Some(match builtin {
            Builtin::File => {
                let file = self.presumed_file();
                self.string(&file, span)
            }
            Builtin::FileName => {
                let file = self.presumed_file();
                self.string(file.rsplit(['/', '\\']).next().unwrap_or_default(), span)
            }
            Builtin::BaseFile => {
                let file = self.sources.file(self.readers.first()?.file).name.clone();
                self.string(&file, span)
            }
            Builtin::Line => {
                let line = self.presumed_line(span);
                self.number(line, span)
            }
            Builtin::Counter => {
                self.counter += 1;
                self.number((self.counter - 1).into(), span)
            }
            Builtin::IncludeLevel => self.number(self.readers.len() as i64 - 1, span),
            Builtin::Fixed(text) => self.string(text, span),
            Builtin::Pragma => return self.pragma_operator(name),
            Builtin::HasInclude { next } => {
                let (operand, close) = self.parenthesized(name, 1)?;
                let header = self.header_name(&operand[0], span.to(close));
                let found = header.is_some_and(|header| self.has_include(&header, next, span));
                self.number(found.into(), span.to(close))
            }
            Builtin::HasFeature => {
                let (operand, close) = self.parenthesized(name, 1)?;
                let feature = operand[0].first().map_or("", |feature| self.spelling(feature));
                let present = self.macros.has_feature(self.spelling(&name), feature);
                self.number(present.into(), span.to(close))
            }
        })
    }

    /// Reads the operand of `defined`, and gives 1 or 0.
    pub fn defined_operator(&mut self, operator: Token) -> Token {
        let chain = self.sources.macro_chain(operator.span);
        let innermost = chain.first().and_then(|step| self.names.get(step.name));
        // Clang tolerates it in a macro with parameters, which is hard to write otherwise.
        let definition = innermost.and_then(|name| self.macros.get(name, self.names));
        if definition.is_some_and(|definition| definition.parameters.is_none()) {
            let message = "a macro expands to `defined`, which compilers treat differently";
            self.warn("expansion-to-defined", operator.span, message);
        }
        let parenthesized = self.next_is(Punct::LeftParen) && self.next_unexpanded().is_some();
        let name = self.next_unexpanded().filter(|name| name.kind == TokenKind::Identifier);
        let closed =
            !parenthesized || self.next_unexpanded().is_some_and(|t| t.is(Punct::RightParen));
        if name.is_none() || !closed {
            self.error(operator.span, "`defined` needs one macro name, as in `defined(NAME)`");
        }
        let defined = name.is_some_and(|name| self.macros.get(name.symbol, self.names).is_some());
        self.number(defined.into(), operator.span)
    }

    fn pragma_operator(&mut self, name: Token) -> Option<Token> {
        let (operand, close) = self.parenthesized(name, 1)?;
        let span = name.span.to(close);
        let [Token { kind: TokenKind::String, symbol, .. }] = self.expand_all(&operand[0])[..]
        else {
            self.error(span, "`_Pragma` takes one string literal");
            return None;
        };
        let literal = self.names[symbol].split_once('"')?.1.strip_suffix('"')?;
        let parts: Vec<_> = literal.split(r"\\").map(|part| part.replace("\\\"", "\"")).collect();
        let text = parts.join("\\");
        self.spend(text.len(), span);
        let mut words = lex(&text, self.names).tokens;
        words.iter_mut().for_each(|word| word.span = span);
        self.pragma(&words, span)
    }

    fn number(&mut self, value: i64, span: Span) -> Token {
        Token::new(TokenKind::Number, self.names.intern(&value.to_string()), span)
    }

    fn string(&mut self, text: &str, span: Span) -> Token {
        let literal = format!("\"{}\"", crate::token::escaped(text));
        Token::new(TokenKind::String, self.names.intern(&literal), span)
    }
}
