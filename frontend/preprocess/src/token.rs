//! Preprocessing tokens.

use std::borrow::Cow;

use oclemu_source::{SourceFile, Span};

use crate::{Interner, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    /// The spelling. It is empty for a punctuator, unless that is written as a digraph.
    pub symbol: Symbol,
    pub span: Span,
    pub(crate) space_before: bool,
    /// It is the first token of a line of its file.
    pub(crate) starts_line: bool,
    /// It names a macro that was being expanded when it was read, so it never expands (C99 6.10.3.4).
    pub(crate) unexpandable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name or a keyword.
    Identifier,
    /// A preprocessing number, which need not be a valid constant.
    Number,
    /// A character constant, spelled with its quotes and escapes.
    Char,
    /// A string literal, spelled with its quotes and escapes.
    String,
    Punct(Punct),
    /// A `#pragma` or `_Pragma`, spelled as the words after `pragma`: `OPENCL FP_CONTRACT OFF`.
    Pragma,
    /// A character that starts no token, such as `@` or a quote that is never closed.
    Stray,
}

impl Token {
    pub(crate) fn new(kind: TokenKind, symbol: Symbol, span: Span) -> Self {
        Self { kind, symbol, span, space_before: false, starts_line: false, unexpandable: false }
    }

    pub fn is(&self, punct: Punct) -> bool {
        self.kind == TokenKind::Punct(punct)
    }

    pub fn spelling<'a>(&self, names: &'a Interner) -> &'a str {
        match self.kind {
            TokenKind::Punct(punct) if self.symbol == Symbol::EMPTY => punct.text(),
            _ => &names[self.symbol],
        }
    }
}

/// The tokens as text, with one space wherever they had any.
pub(crate) fn spell(tokens: &[Token], names: &Interner) -> String {
    join(tokens, |token| token.spelling(names).into())
}

/// The string literal that the `#` operator makes of the tokens.
pub(crate) fn quoted(tokens: &[Token], names: &Interner) -> String {
    let text = join(tokens, |token| match token.kind {
        TokenKind::String | TokenKind::Char => escaped(token.spelling(names)).into(),
        _ => token.spelling(names).into(),
    });
    format!("\"{text}\"")
}

/// The text as it would stand in a string literal.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

fn join<'a>(tokens: &[Token], spelling: impl Fn(&Token) -> Cow<'a, str>) -> String {
    let mut text = String::new();
    for token in tokens {
        // Stop early: a text this long is refused by the limit on tokens.
        if text.len() > SourceFile::MAX_BYTES {
            break;
        }
        if token.space_before && !text.is_empty() {
            text.push(' ');
        }
        text += &spelling(token);
    }
    text
}

macro_rules! punctuators {
    ($($name:ident $text:literal $($digraph:literal)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, logos::Logos)]
        pub enum Punct {
            $(#[token($text)] $(#[token($digraph)])? $name,)*
        }

        impl Punct {
            pub fn text(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

punctuators! {
    LeftParen "(",
    RightParen ")",
    LeftBracket "[" "<:",
    RightBracket "]" ":>",
    LeftBrace "{" "<%",
    RightBrace "}" "%>",
    Dot ".",
    Arrow "->",
    PlusPlus "++",
    MinusMinus "--",
    Amp "&",
    Star "*",
    Plus "+",
    Minus "-",
    Tilde "~",
    Bang "!",
    Slash "/",
    Percent "%",
    ShiftLeft "<<",
    ShiftRight ">>",
    Less "<",
    Greater ">",
    LessEqual "<=",
    GreaterEqual ">=",
    EqualEqual "==",
    BangEqual "!=",
    Caret "^",
    Pipe "|",
    AmpAmp "&&",
    PipePipe "||",
    Question "?",
    Colon ":",
    Semicolon ";",
    Ellipsis "...",
    Equal "=",
    StarEqual "*=",
    SlashEqual "/=",
    PercentEqual "%=",
    PlusEqual "+=",
    MinusEqual "-=",
    ShiftLeftEqual "<<=",
    ShiftRightEqual ">>=",
    AmpEqual "&=",
    CaretEqual "^=",
    PipeEqual "|=",
    Comma ",",
    Hash "#" "%:",
    HashHash "##" "%:%:",
}
