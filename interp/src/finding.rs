//! What the checks find, as data.

use oclemu_source::Span;

use crate::Kind;

/// One fault, however many work-items hit it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    pub span: Span,
    pub message: String,
    /// The global id of the lowest work-item that hit it.
    pub work_item: [u64; 3],
    /// How many work-items hit it.
    pub count: u64,
    /// Each function's name and the place in it, innermost first.
    pub stack: Vec<(String, Span)>,
    /// Other places that matter, such as the other access of a race.
    pub related: Vec<Note>,
    /// Advice and caveats, a sentence each.
    pub help: Vec<String>,
    pub overruns: Vec<Overrun>,
}

#[derive(Clone, Debug)]
pub struct Note {
    pub span: Span,
    pub message: String,
}

/// How far past the end of a buffer or local argument the kernel reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrun {
    pub parameter: usize,
    /// The size that would have held every access.
    pub bytes: u64,
}
