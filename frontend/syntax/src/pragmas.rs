//! The pragmas that change how the code around them is read.

use oclemu_preprocess::{Preprocessed, REFUSED_BY_DRIVERS, Token, TokenKind};
use oclemu_source::{Diagnostic, Interner, Span};

use crate::ast::{Name, Pragmas};
use crate::terminal::Terminal;

pub(crate) struct PragmaReader<'a> {
    unit: &'a Preprocessed,
    names: &'a Interner,
    pragmas: Pragmas,
    warnings: Vec<Diagnostic>,
    /// Whether `FP_CONTRACT` is on.
    pub contracts: bool,
    /// The alignment that `#pragma pack` allows, and what each `push` has set aside.
    pack: Option<u32>,
    pushed_packs: Vec<(Option<u32>, Span)>,
    /// A pragma that waits for its loop.
    loop_hint: Option<Span>,
}

impl<'a> PragmaReader<'a> {
    pub fn new(unit: &'a Preprocessed, names: &'a Interner) -> Self {
        Self {
            unit,
            names,
            pragmas: Pragmas::default(),
            warnings: Vec::new(),
            contracts: true,
            pack: None,
            pushed_packs: Vec::new(),
            loop_hint: None,
        }
    }

    /// `starts_scope` says that it stands outside functions or first in a block.
    pub fn read(&mut self, pragma: &Token, starts_scope: bool) {
        let (text, span) = (&self.names[pragma.symbol], pragma.span);
        let words: Vec<_> =
            text.split([' ', ':', '(', ')', ',']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["OPENCL" | "STDC", "FP_CONTRACT", state] | ["clang", "fp", "contract", state] => {
                self.contracts = !state.eq_ignore_ascii_case("off");
                if words[0] != "clang" && !matches!(state, "ON" | "OFF" | "DEFAULT") {
                    self.warn("unknown-pragmas", span, "expected `ON`, `OFF` or `DEFAULT`");
                } else if !starts_scope {
                    let message = "clang takes this only outside functions, or first in a block";
                    self.warn(REFUSED_BY_DRIVERS, span, message);
                }
            }
            ["OPENCL", "EXTENSION", ref words @ ..] => {
                self.extension(words, text.contains(':'), span);
            }
            ["STDC", "FENV_ACCESS", "ON"] => {
                self.warn("ignored-pragmas", span, "kernels have no floating-point environment");
            }
            ["pack", ref words @ ..] => self.pack(words, span),
            ["unroll", "0"] => {
                let message = "clang refuses a count of 0; `#pragma unroll 1` keeps a loop rolled";
                self.warn(REFUSED_BY_DRIVERS, span, message);
            }
            ["unroll" | "nounroll", ..] | ["clang", "loop", ..] => self.loop_hint = Some(span),
            _ => {}
        }
    }

    /// Applies the pragmas in force to a token that is not one.
    pub fn pass(&mut self, terminal: Terminal, span: Span) {
        if let (Terminal::Record { .. }, Some(pack)) = (terminal, self.pack) {
            self.pragmas.packing.insert(span.start, pack);
        }
        let Some(hint) = self.loop_hint.take() else { return };
        if !matches!(terminal, Terminal::For | Terminal::While | Terminal::Do | Terminal::Attribute)
        {
            return self.warn(REFUSED_BY_DRIVERS, hint, "clang needs a loop after this pragma");
        }
        let count = self.unit.unroll_counts.get(&hint.start).into_iter().flatten();
        let words = count.filter(|token| token.kind == TokenKind::Identifier);
        let names = words.map(|token| {
            let is_name = Terminal::of_word(&self.names[token.symbol]) == Terminal::Name;
            is_name.then_some(Name { symbol: token.symbol, span: token.span })
        });
        // Beside a keyword such as `sizeof`, a name need not be a constant.
        self.pragmas.unroll_names.extend(names.collect::<Option<_>>().map(|it| (span.start, it)));
    }

    pub fn finish(mut self) -> (Pragmas, Vec<Diagnostic>) {
        if let Some(&(_, span)) = self.pushed_packs.first() {
            self.warn("pragma-pack", span, "this `push` has no `pop`");
        }
        (self.pragmas, self.warnings)
    }

    pub fn warn(&mut self, code: &'static str, span: Span, message: &str) {
        self.warnings.push(Diagnostic::warning(span, message).with_code(code));
    }

    fn extension(&mut self, words: &[&str], has_colon: bool, span: Span) {
        if let [name, state @ ("enable" | "disable")] = *words {
            let name = self.names.get(name).map(|symbol| Name { symbol, span });
            self.pragmas.extensions.extend(name.map(|name| (name, state == "enable")));
        }
        let message = match *words {
            ["all", "enable"] => "drivers ignore `all : enable`; name each extension",
            [_, "enable" | "disable" | "begin" | "end", ..] if has_colon => return,
            _ => "drivers ignore this; write `NAME : enable` or `NAME : disable`",
        };
        self.warn("ignored-pragmas", span, message);
    }

    fn pack(&mut self, words: &[&str], span: Span) {
        let size = words.last().and_then(|word| word.parse::<u32>().ok());
        if size.is_some_and(|size| !matches!(size, 0 | 1 | 2 | 4 | 8 | 16)) {
            self.warn("ignored-pragmas", span, "drivers ignore any size but 1, 2, 4, 8 and 16");
        }
        let size = size.filter(|size| size.is_power_of_two());
        match words.first() {
            Some(&"push") => {
                self.pushed_packs.push((self.pack, span));
                self.pack = size.or(self.pack);
            }
            Some(&"pop") => match self.pushed_packs.pop() {
                Some((pack, _)) => self.pack = pack,
                None => {
                    self.pack = None;
                    self.warn("ignored-pragmas", span, "this `pop` has no `push`");
                }
            },
            _ => self.pack = size,
        }
    }
}
