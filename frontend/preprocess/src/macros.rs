//! Macro definitions.

use oclemu_source::{SourceMap, Span};
use rustc_hash::FxHashMap;

use crate::Interner;

/// Macros that the implementation defines. Make a set once and share it: a build pays only for the
/// macros that its text names.
#[derive(Clone, Debug, Default)]
pub struct Predefined(FxHashMap<String, String>);

/// From pairs such as `("M_PI_F", "3.14159274f")` and `("MAX(a, b)", "…")`.
impl<N: AsRef<str>, B: AsRef<str>> FromIterator<(N, B)> for Predefined {
    fn from_iter<I: IntoIterator<Item = (N, B)>>(macros: I) -> Self {
        let entry = |(head, body): (N, B)| {
            let head = head.as_ref();
            let name = head.split('(').next().unwrap_or(head);
            (name.to_owned(), format!("{head} {}", body.as_ref()))
        };
        Self(macros.into_iter().map(entry).collect())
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

/// Every definition that one translation unit made, and where each was in force.
#[derive(Clone, Debug, Default)]
pub struct Macros {}

impl Macros {
    /// Whether a place lies in this translation unit.
    pub fn covers(&self, _at: Span, _sources: &SourceMap) -> bool {
        todo!()
    }

    /// The definition of a name that is in force at a place, or at the end for [`Span::NONE`].
    pub fn definition(
        &self,
        _name: &str,
        _at: Span,
        _sources: &SourceMap,
        _names: &Interner,
    ) -> Option<MacroDefinition> {
        todo!()
    }
}
