//! The parser's input: tokens sorted into terminals, with the pragmas taken out.

use oclemu_preprocess::{Preprocessed, Punct, TokenKind};
use oclemu_source::{Diagnostic, Interner, Span, Symbol};
use rustc_hash::FxHashMap;

use crate::ast::Name;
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

#[derive(Default)]
pub(crate) struct Input {
    pub lexemes: Vec<Lexeme>,
    pub extensions: Vec<Name>,
    pub packing: FxHashMap<u32, u32>,
    /// The stack of `#pragma pack`.
    packs: Vec<Option<u32>>,
}

impl Input {
    pub fn new(unit: &Preprocessed, names: &Interner) -> Result<Self, Box<Diagnostic>> {
        let mut input = Self { lexemes: Vec::with_capacity(unit.tokens.len()), ..Self::default() };
        let mut words = vec![None; names.count()];
        let mut contracts = true;
        // For each open bracket, whether contraction was on before it.
        let mut outside = Vec::new();
        for (index, token) in unit.tokens.iter().enumerate() {
            let text = || &names[token.symbol];
            let mut terminal = match token.kind {
                TokenKind::Identifier => {
                    *words[token.symbol.index()].get_or_insert_with(|| Terminal::of_word(text()))
                }
                TokenKind::Number => Terminal::Number,
                TokenKind::Char => Terminal::Char,
                TokenKind::String => Terminal::String,
                TokenKind::Punct(punct) => Terminal::of_punct(punct),
                TokenKind::Stray => Terminal::Invalid,
                TokenKind::Pragma => {
                    input.pragma(text(), token.span, &mut contracts, names);
                    Terminal::Skipped
                }
            };
            let is_called =
                || unit.tokens.get(index + 1).is_some_and(|next| next.is(Punct::LeftParen));
            match terminal {
                Terminal::Skipped => continue,
                Terminal::Record { .. } => {
                    input.packing.extend(
                        input.packs.last().copied().flatten().map(|it| (token.span.start, it)),
                    );
                }
                // OpenCL C does not reserve the word.
                Terminal::Typeof if !is_called() => terminal = Terminal::Name,
                _ if terminal.nesting() > 0 => outside.push(contracts),
                _ if terminal.nesting() < 0 => contracts = outside.pop().unwrap_or(contracts),
                _ => {}
            }
            if outside.len() > MAX_NESTING {
                let message =
                    format!("brackets are nested deeper than the limit of {MAX_NESTING} levels");
                return Err(Box::new(Diagnostic::error(token.span, message)));
            }
            let (symbol, span) = (token.symbol, token.span);
            input.lexemes.push(Lexeme { terminal, symbol, span, token: index as u32, contracts });
        }
        Ok(input)
    }

    /// Other pragmas, such as `unroll`, change no result.
    fn pragma(&mut self, text: &str, span: Span, contracts: &mut bool, names: &Interner) {
        let words: Vec<_> =
            text.split([' ', ':', '(', ')', ',']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["OPENCL" | "STDC", "FP_CONTRACT", state] | ["clang", "fp", "contract", state] => {
                *contracts = !state.eq_ignore_ascii_case("off");
            }
            ["OPENCL", "EXTENSION", name, "enable"] => {
                self.extensions.extend(names.get(name).map(|symbol| Name { symbol, span }))
            }
            ["pack", ref words @ ..] => self.pack(words),
            _ => {}
        }
    }

    fn pack(&mut self, words: &[&str]) {
        let size =
            words.last().and_then(|it| it.parse().ok()).filter(|it: &u32| it.is_power_of_two());
        match words.first() {
            Some(&"push") => self.packs.push(size.or(self.packs.last().copied().flatten())),
            Some(&"pop") => drop(self.packs.pop()),
            _ => {
                self.packs.pop();
                self.packs.push(size);
            }
        }
    }
}
