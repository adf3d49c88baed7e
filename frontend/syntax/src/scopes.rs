//! Which names are types at the point that the parser has reached.

use oclemu_source::Symbol;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Type,
    /// A variable, a function or an enumerator.
    Object,
    /// Not declared in the source: a built-in function, a member, a label or a mistake.
    Unknown,
}

/// The start of a scope.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

pub(crate) struct Scopes {
    /// By symbol. Nothing, until the name is first met.
    meanings: Vec<Option<Meaning>>,
    /// What each declaration in the open scopes has hidden.
    hidden: Vec<(Symbol, Option<Meaning>)>,
}

impl Scopes {
    pub fn new(symbols: usize) -> Self {
        Self { meanings: vec![None; symbols], hidden: Vec::new() }
    }

    pub fn meaning(&mut self, name: Symbol, is_predefined_type: impl FnOnce() -> bool) -> Meaning {
        let outermost = || if is_predefined_type() { Meaning::Type } else { Meaning::Unknown };
        *self.meanings[name.index()].get_or_insert_with(outermost)
    }

    pub fn declare(&mut self, name: Symbol, meaning: Meaning) {
        self.hidden.push((name, self.meanings[name.index()].replace(meaning)));
    }

    pub fn open(&self) -> Mark {
        Mark(self.hidden.len())
    }

    pub fn close(&mut self, Mark(start): Mark) {
        for (name, meaning) in self.hidden.drain(start..).rev() {
            self.meanings[name.index()] = meaning;
        }
    }

    /// The names that typedefs in the open scopes have declared.
    pub fn typedefs(&self) -> impl Iterator<Item = Symbol> {
        let declared = self.hidden.iter().map(|&(name, _)| name);
        declared.filter(|name| self.meanings[name.index()] == Some(Meaning::Type))
    }
}
