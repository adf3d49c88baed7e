//! Source files, spans and diagnostics.

/// A stretch of text, in one space of positions that covers every inclusion of a file and every
/// macro expansion. Only the [`SourceMap`] that issued it can say where it lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// The files of one program, and the meaning of its spans.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {}
