//! What the checks find, as data.

use oclemu_source::Span;

use crate::{Kind, Touch};

/// One fault, however many work-items hit it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// A part of its kind that can be silenced alone.
    pub class: Option<&'static str>,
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
    /// The flags without which the launch does not give it again.
    pub flags: Vec<String>,
    pub overruns: Vec<Overrun>,
    pub memory: Option<MemoryFault>,
}

impl Finding {
    /// The class of races that only lack a fence flag. Their second note is at the barrier.
    pub const FENCE_FLAG: &str = "fence-flag";

    /// One that a single work-item hit, with no further details.
    pub fn new(kind: Kind, span: Span, message: String, work_item: [u64; 3]) -> Self {
        let (class, stack, related, help, flags, overruns, memory) = Default::default();
        Self {
            kind,
            class,
            span,
            message,
            work_item,
            count: 1,
            stack,
            related,
            help,
            flags,
            overruns,
            memory,
        }
    }
}

/// The facts behind a finding about an access to memory.
#[derive(Clone, Debug)]
pub struct MemoryFault {
    /// The name of the buffer or the variable. Empty if it has none.
    pub object: String,
    /// The kernel's parameter, if the object is its argument.
    pub parameter: Option<usize>,
    pub object_size: u64,
    /// In bytes from the start of the object. For a race, a byte that both accesses touch.
    pub offset: i64,
    /// The bytes of the access. A race has none, as its two accesses may differ.
    pub size: Option<u32>,
    /// The finding's own access first, then the other one of a race.
    pub accesses: Vec<FaultyAccess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultyAccess {
    pub span: Span,
    pub work_item: [u64; 3],
    pub touch: Touch,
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
