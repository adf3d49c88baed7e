//! The parser's input: tokens sorted into terminals, with the pragmas taken out.

use oclemu_preprocess::{Preprocessed, Punct, REFUSED_BY_DRIVERS, Token, TokenKind};
use oclemu_source::{Diagnostic, Interner, Span, Symbol};

use crate::ast::{Pragmas, Qualifier};
use crate::pragmas::PragmaReader;
use crate::terminal::Terminal;

/// How deep brackets of all kinds may nest.
const MAX_NESTING: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lexeme {
    pub terminal: Terminal,
    pub symbol: Symbol,
    pub span: Span,
    /// The index of the preprocessor's token.
    pub token: u32,
    /// Whether `FP_CONTRACT` is on.
    pub contracts: bool,
}

pub(crate) struct Input {
    pub lexemes: Vec<Lexeme>,
    pub pragmas: Pragmas,
    pub warnings: Vec<Diagnostic>,
}

impl Input {
    pub fn new(unit: &Preprocessed, names: &Interner) -> Result<Self, Box<Diagnostic>> {
        let mut lexemes: Vec<Lexeme> = Vec::with_capacity(unit.tokens.len());
        let mut pragmas = PragmaReader::new(unit, names);
        let mut words = vec![None; names.count()];
        let pipe = names.get("pipe");
        // For each open bracket, whether contraction was on before it.
        let mut outside = Vec::new();
        let mut tokens = unit.tokens.iter().enumerate();
        while let Some((index, token)) = tokens.next() {
            let (symbol, span, rest) = (token.symbol, token.span, &unit.tokens[index + 1..]);
            let mut terminal = match token.kind {
                TokenKind::Identifier => {
                    *words[symbol.index()].get_or_insert_with(|| Terminal::of_word(&names[symbol]))
                }
                TokenKind::Number => Terminal::Number,
                TokenKind::Char => Terminal::Char,
                TokenKind::String => Terminal::String,
                TokenKind::Punct(punct) => Terminal::of_punct(punct),
                TokenKind::Stray => Terminal::Invalid,
                TokenKind::Pragma => {
                    let starts_block =
                        lexemes.last().is_some_and(|last| last.terminal == Terminal::LeftBrace);
                    pragmas.read(token, outside.is_empty() || starts_block);
                    Terminal::Skipped
                }
            };
            let is_called = || rest.first().is_some_and(|next| next.is(Punct::LeftParen));
            match terminal {
                Terminal::Skipped => continue,
                // OpenCL C does not reserve the word.
                Terminal::Typeof if !is_called() => terminal = Terminal::Name,
                Terminal::Typeof if &names[symbol] == "typeof" => {
                    let message = "clang has no `typeof` in OpenCL C; write `__typeof__`";
                    pragmas.warn(REFUSED_BY_DRIVERS, span, message);
                }
                Terminal::Name if Some(symbol) == pipe && starts_type(rest, names) => {
                    terminal = Terminal::Qualifier(Qualifier::Pipe);
                }
                Terminal::Colon if is_enum_base(&lexemes, rest) => terminal = Terminal::EnumBase,
                Terminal::Assembly { .. } => match assembly(rest, names) {
                    Some((last, is_empty)) => {
                        terminal = Terminal::Assembly { is_empty };
                        tokens.nth(last);
                    }
                    None => terminal = Terminal::Invalid,
                },
                _ if terminal.nesting() > 0 => outside.push(pragmas.contracts),
                _ if terminal.nesting() < 0 => {
                    pragmas.contracts = outside.pop().unwrap_or(pragmas.contracts);
                }
                _ => {}
            }
            if outside.len() > MAX_NESTING {
                let message =
                    format!("brackets are nested deeper than the limit of {MAX_NESTING} levels");
                return Err(Box::new(Diagnostic::error(span, message)));
            }
            pragmas.pass(terminal, span);
            let contracts = pragmas.contracts;
            lexemes.push(Lexeme { terminal, symbol, span, token: index as u32, contracts });
        }
        let (pragmas, warnings) = pragmas.finish();
        Ok(Self { lexemes, pragmas, warnings })
    }
}

/// Whether the tokens can be the type of a pipe. Elsewhere `pipe` may be a name.
fn starts_type(tokens: &[Token], names: &Interner) -> bool {
    let is_word = |token: &Token| token.kind == TokenKind::Identifier;
    matches!(tokens, [first, second, ..] if is_word(first) && is_word(second)
        && Terminal::of_word(first.spelling(names)) != Terminal::Attribute)
}

/// Whether a colon stands between `enum` with its tag, and a type with a list of constants.
fn is_enum_base(before: &[Lexeme], after: &[Token]) -> bool {
    let mut before = before.iter().rev().map(|lexeme| lexeme.terminal);
    let follows_enum = matches!(
        (before.next(), before.next()),
        (Some(Terminal::Enum), _) | (Some(Terminal::Name), Some(Terminal::Enum))
    );
    let past_words = || after.iter().find(|token| token.kind != TokenKind::Identifier);
    follows_enum && past_words().is_some_and(|token| token.is(Punct::LeftBrace))
}

/// Reads what follows `__asm__`. Gives the index of its `)`, and whether it has no instruction.
fn assembly(tokens: &[Token], names: &Interner) -> Option<(usize, bool)> {
    let open = tokens.iter().take(4).position(|token| token.is(Punct::LeftParen))?;
    let mut depth = 0;
    let mut statement = tokens[open..].iter().take_while(|token| !token.is(Punct::Semicolon));
    let length = statement.position(|token| {
        depth += i32::from(token.is(Punct::LeftParen)) - i32::from(token.is(Punct::RightParen));
        depth == 0
    })?;
    let mut code = tokens[open + 1..].iter().take_while(|token| token.kind == TokenKind::String);
    Some((
        open + length,
        code.all(|token| token.spelling(names).trim_matches(['"', ' ']).is_empty()),
    ))
}
