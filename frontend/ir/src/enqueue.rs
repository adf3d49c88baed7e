//! Device-side enqueue: the log in global memory to which its built-ins append, and their calls.
//!
//! Since the log is plain memory, whatever saves, restores or replays a launch does so for its calls
//! too. They take effect when the launch has ended.
//!
//! The log is a header and then records, all of `ulong`s. A record has its site's index, its size in
//! bytes, its status and the caller's global id. Then come the words that [`Action`] lists.

use std::sync::Arc;

use oclemu_source::Span;

use crate::{GlobalId, Module, ValidModule};

/// Offsets in the header. `USED` counts the bytes of the records, also of those that did not fit.
pub const USED: u64 = 0;
pub const CAPACITY: u64 = 8;
/// An event is this plus the offset of the record that made it.
pub const FIRST_EVENT: u64 = 16;
/// Null if there is none.
pub const DEFAULT_QUEUE: u64 = 24;
pub const MAX_GROUP_SIZE: u64 = 32;
pub const SUB_GROUP_SIZE: u64 = 40;
pub const LOCAL_BYTES: u64 = 48;
/// How many events had ended before the launch. After the room for records, each has three words:
/// itself and its two times.
pub const ENDED_EVENTS: u64 = 56;
pub const HEADER_BYTES: u64 = 64;

/// The name of the parameter by which a block's module gets what the block has captured.
pub const CAPTURES: &str = "__captures";

/// Why an enqueue has failed, with the values that clang gives them.
pub mod status {
    pub const OUT_OF_RESOURCES: i32 = -5;
    pub const INVALID_ARG_SIZE: i32 = -51;
    pub const INVALID_EVENT_WAIT_LIST: i32 = -57;
    pub const ENQUEUE_FAILURE: i32 = -101;
    pub const INVALID_QUEUE: i32 = -102;
    pub const INVALID_NDRANGE: i32 = -160;
    pub const DEVICE_QUEUE_FULL: i32 = -161;
}

/// What a call does, and the words of its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Whether it returns an event, and the length of the wait list. The dimensions, and three each
    /// of offsets, global sizes and group sizes. The size of each local argument. What the block
    /// captures, padded to a word. The wait list.
    Kernel,
    /// Whether it returns an event, the length of the wait list, and the wait list.
    Marker,
    CreateUserEvent,
    /// The event.
    Retain,
    Release,
    /// The event and the status.
    SetStatus,
    /// The event, and where its times go.
    CaptureTimes,
}

/// What a module needs if it uses the log.
#[derive(Clone, Debug)]
pub struct Enqueues {
    /// It is only a header. Each launch puts a log of its own in its place.
    pub log: GlobalId,
    /// Those of the whole program. A block's module leaves them to its kernel's.
    pub sites: Vec<Site>,
}

/// A call that appends a record.
#[derive(Clone, Debug)]
pub struct Site {
    pub action: Action,
    pub span: Span,
    /// The function that it is in.
    pub function: String,
    /// The block that it enqueues, if the kernel or its children can get here. The module takes the
    /// kernel's own arguments, so that a pointer means the same in both. After them come a
    /// `constant` pointer to what the block captures, and the block's local arguments.
    pub block: Option<Arc<ValidModule>>,
}

impl Module {
    /// The modules of the blocks that its kernel can enqueue, directly or through its children.
    pub fn blocks(&self) -> impl Iterator<Item = &Arc<ValidModule>> {
        self.enqueues.iter().flat_map(|it| &it.sites).filter_map(|site| site.block.as_ref())
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Arc<ValidModule>> {
        self.enqueues.iter_mut().flat_map(|it| &mut it.sites).filter_map(|site| site.block.as_mut())
    }
}
