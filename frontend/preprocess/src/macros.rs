//! The macro table, the predefined macros, and the history of definitions that a debugger reads.

use std::sync::Arc;

use oclemu_source::{InclusionId, SourceMap, Span};
use rustc_hash::FxHashMap;

use crate::definition::{Builtin, Macro};
use crate::lexer::lex;
use crate::{Interner, Symbol};

/// Macros that the implementation defines. Make a set once and share it: a build pays only for the
/// macros that its text names.
#[derive(Clone, Debug, Default)]
pub struct Predefined {
    /// By name, what would follow `#define`.
    definitions: FxHashMap<String, String>,
    has_feature: Option<fn(&str, &str) -> bool>,
}

/// From pairs such as `("M_PI_F", "3.14159274f")` and `("MAX(a, b)", "…")`.
impl<N: AsRef<str>, B: AsRef<str>> FromIterator<(N, B)> for Predefined {
    fn from_iter<I: IntoIterator<Item = (N, B)>>(macros: I) -> Self {
        let entry = |(head, body): (N, B)| {
            let head = head.as_ref();
            let name = head.split('(').next().unwrap_or(head);
            (name.to_owned(), format!("{head} {}", body.as_ref()))
        };
        Self { definitions: macros.into_iter().map(entry).collect(), ..Self::default() }
    }
}

impl Predefined {
    /// Has a function answer the tests such as `__has_builtin`, given the test and its operand.
    pub fn answering(self, has_feature: fn(&str, &str) -> bool) -> Self {
        Self { has_feature: Some(has_feature), ..self }
    }
}

/// A macro as a debugger shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroDefinition {
    /// As it would follow `#define`: `SQUARE(x) ((x) * (x))`.
    pub text: String,
    /// The name in its definition, or [`Span::NONE`] if it is predefined.
    pub span: Span,
}

/// One `#define` or `#undef`.
#[derive(Clone, Debug)]
struct Change {
    name: Symbol,
    at: Span,
    to: Option<Arc<Macro>>,
}

/// Every definition that one translation unit made, and where each was in force.
#[derive(Clone, Debug, Default)]
pub struct Macros {
    predefined: Vec<Arc<Predefined>>,
    changes: Vec<Change>,
    pub(crate) unit: Option<InclusionId>,
}

impl Macros {
    /// Whether a place lies in this translation unit.
    pub fn covers(&self, at: Span, sources: &SourceMap) -> bool {
        self.unit == sources.unit(at)
    }

    /// The definition of a name that is in force at a place, or at the end for [`Span::NONE`].
    pub fn definition(
        &self,
        name: &str,
        at: Span,
        sources: &SourceMap,
        names: &Interner,
    ) -> Option<MacroDefinition> {
        let symbol = names.get(name);
        match self.before(at, sources).iter().rfind(|change| Some(change.name) == symbol) {
            Some(Change { to, .. }) => {
                to.as_ref().map(|to| MacroDefinition { text: to.text(names), span: to.span })
            }
            None => self
                .predefined(name)
                .map(|text| MacroDefinition { text: text.into(), span: Span::NONE }),
        }
    }

    /// The macros that the source and the build options have defined at a place, sorted by name.
    pub fn names<'a>(&self, at: Span, sources: &SourceMap, names: &'a Interner) -> Vec<&'a str> {
        let changes = self.before(at, sources).iter();
        let last: std::collections::BTreeMap<_, _> =
            changes.map(|change| (&names[change.name], change.to.is_some())).collect();
        last.into_iter().filter_map(|(name, defined)| defined.then_some(name)).collect()
    }

    fn before(&self, at: Span, sources: &SourceMap) -> &[Change] {
        let earlier = |change: &Change| at == Span::NONE || sources.precedes(change.at, at);
        &self.changes[..self.changes.partition_point(earlier)]
    }

    fn predefined(&self, name: &str) -> Option<&str> {
        self.predefined.iter().rev().find_map(|set| set.definitions.get(name)).map(String::as_str)
    }
}

#[derive(Clone, Default)]
struct Slot {
    definition: Option<Arc<Macro>>,
    /// The predefined macros have been searched for this name, or overridden.
    settled: bool,
    expanding: bool,
}

/// The macros in force, indexed by symbol.
pub(crate) struct MacroTable {
    slots: Vec<Slot>,
    pub history: Macros,
}

impl MacroTable {
    pub fn new(predefined: &[Arc<Predefined>]) -> Self {
        let history = Macros { predefined: predefined.to_vec(), ..Macros::default() };
        Self { slots: Vec::new(), history }
    }

    /// The table as it was at a place.
    pub fn restored(macros: &Macros, at: Span, sources: &SourceMap) -> Self {
        let mut table = Self::new(&macros.predefined);
        for change in macros.before(at, sources) {
            table.set(change.name, change.to.clone(), change.at);
        }
        table
    }

    pub fn get(&mut self, name: Symbol, names: &mut Interner) -> Option<&Arc<Macro>> {
        if !self.slot(name).settled {
            let definition = self.predefinition(name, names).map(Arc::new);
            *self.slot(name) = Slot { definition, settled: true, expanding: false };
        }
        self.slots[name.index()].definition.as_ref()
    }

    pub fn set(&mut self, name: Symbol, to: Option<Arc<Macro>>, at: Span) {
        let slot = self.slot(name);
        (slot.definition, slot.settled) = (to.clone(), true);
        self.history.changes.push(Change { name, at, to });
    }

    pub fn is_expanding(&self, name: Symbol) -> bool {
        self.slots.get(name.index()).is_some_and(|slot| slot.expanding)
    }

    pub fn set_expanding(&mut self, name: Symbol, expanding: bool) {
        self.slot(name).expanding = expanding;
    }

    pub fn has_feature(&self, test: &str, name: &str) -> bool {
        let plain = name.strip_prefix("__").and_then(|name| name.strip_suffix("__"));
        let mut answers = self.history.predefined.iter().filter_map(|set| set.has_feature);
        answers.any(|has_feature| has_feature(test, plain.unwrap_or(name)))
    }

    fn slot(&mut self, name: Symbol) -> &mut Slot {
        if name.index() >= self.slots.len() {
            self.slots.resize(2 * name.index() + 1, Slot::default());
        }
        &mut self.slots[name.index()]
    }

    fn predefinition(&self, name: Symbol, names: &mut Interner) -> Option<Macro> {
        if let Some(builtin) = Builtin::named(&names[name]) {
            return Some(Macro::builtin(name, builtin));
        }
        let mut tokens = lex(self.history.predefined(&names[name])?, names).tokens;
        tokens.iter_mut().for_each(|token| token.span = Span::NONE);
        Macro::parse(&tokens, names).ok()
    }
}
