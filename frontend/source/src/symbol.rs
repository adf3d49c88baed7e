//! Interned spellings.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// A spelling, numbered by an [`Interner`] from 0 without gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(u32);

impl Symbol {
    /// The empty spelling, in every interner.
    pub const EMPTY: Symbol = Symbol(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The spellings of a program's names and literals. `&names[symbol]` is the text.
#[derive(Clone, Debug)]
pub struct Interner {
    symbols: FxHashMap<Arc<str>, Symbol>,
    texts: Vec<Arc<str>>,
}

impl Default for Interner {
    fn default() -> Self {
        let mut names = Self { symbols: FxHashMap::default(), texts: Vec::new() };
        names.intern("");
        names
    }
}

impl Interner {
    pub fn intern(&mut self, text: &str) -> Symbol {
        self.get(text).unwrap_or_else(|| {
            let symbol = Symbol(self.texts.len() as u32);
            let text: Arc<str> = text.into();
            self.texts.push(text.clone());
            self.symbols.insert(text, symbol);
            symbol
        })
    }

    /// The symbol of a text that has been interned.
    pub fn get(&self, text: &str) -> Option<Symbol> {
        self.symbols.get(text).copied()
    }

    /// How many symbols there are: the size of a table indexed by [`Symbol::index`].
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    pub fn shared(&self, symbol: Symbol) -> Arc<str> {
        self.texts[symbol.index()].clone()
    }
}

impl Index<Symbol> for Interner {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.index()]
    }
}
