//! Source files, spans and diagnostics.
//!
//! Everything that points at source text holds a [`Span`], and the [`SourceMap`] turns it into the
//! place that the user wrote: through macro expansions, `#line`, and the files that a host
//! program's text was matched to.

#![forbid(unsafe_code)]

mod diagnostic;
mod expansion;
mod file;
mod frames;
mod map;
mod path;
mod render;
mod symbol;

pub use diagnostic::{Diagnostic, Label, Severity};
pub use expansion::{ExpansionId, MacroUse};
pub use file::{FileId, SourceFile, decode};
pub use map::{Excluded, InclusionId, Location, SourceMap};
pub use path::{path_ends_with, real_path};
pub use render::{Caption, Excerpt, MESSAGE_FORMAT_VARIABLE, Passage, Underline};
pub use symbol::{Interner, Symbol};

/// A stretch of text, in one space of positions that covers every inclusion of a file and every
/// macro expansion. Only the [`SourceMap`] that issued it can say where it lies.
///
/// The two ends may lie in different files or expansions, so `start` need not be below `end`, and
/// the order of spans is not the order of the text: see [`SourceMap::precedes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span of what is written nowhere. It is the default.
    pub const NONE: Span = Span { start: 0, end: 0 };

    /// From the start of this span to the end of a later one.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}
