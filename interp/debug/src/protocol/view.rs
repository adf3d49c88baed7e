//! Descriptions of sources, frames, values and work-items.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Id;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The short name, for messages.
    pub name: String,
    /// Names it in a `Location` or a `SourceText` request, and no other source.
    pub key: String,
    /// The file on disk, if one has this text.
    pub path: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePosition {
    pub source: Source,
    pub line: u32,
    pub column: u32,
    /// The line's text, if it can be read.
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    pub place: Option<SourcePosition>,
    /// For a frame of the host: its executable or library.
    pub host_module: Option<String>,
}

/// Where names are looked up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Context {
    /// One that `Threads` lists; by default the chosen one.
    pub item: Option<Id>,
    /// Zero is the innermost.
    pub frame: usize,
}

/// How numbers are written. The letters are those of gdb's `print/x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Natural,
    Hex,
    PaddedHex,
    Signed,
    Unsigned,
    Octal,
    Binary,
    Char,
    Float,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    /// On one line, as gdb writes it, and cut after 200 elements.
    pub text: String,
    pub type_name: String,
    /// Gives this value again, in `Evaluate`, `Children` or an assignment.
    pub expression: String,
    /// How many members, components or elements `Children` can give.
    pub children: u64,
    /// Whether the children are numbered, and so may be paged.
    pub indexed: bool,
    /// For `ReadMemory`: where a pointer points, or else where the value lies.
    pub address: Option<u64>,
    pub assignable: bool,
    /// A constant expression with this value, if there is one.
    pub literal: Option<String>,
    /// The handle, if it is a buffer or an image of the host's.
    pub memory_object: Option<u64>,
}

/// How a kernel knows a memory object of the host's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemoryObjectInfo {
    pub name: String,
    /// An expression for all that it holds.
    pub contents: String,
}

/// Who debugs the host's own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostCode {
    /// Nobody: its frames have no variables.
    #[default]
    Opaque,
    Gdb,
    /// The debugger of its scripting language, which the editor talks to.
    Script,
}

/// A thread of the host, by the system's ids.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HostThread {
    pub process: u32,
    pub id: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scope {
    Locals,
    Arguments,
    /// The results of `get_global_id` and its kin.
    Ids,
    /// The group's `local` arguments and variables, as arrays.
    LocalMemory,
    /// The kernel's buffers, as arrays.
    Buffers,
}

/// A buffer, image or piece of local memory that the kernel was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BufferInfo {
    pub name: String,
    pub type_name: String,
    pub elements: u64,
    pub bytes: u64,
    pub address: u64,
    /// Such as `read-only`, or `same memory as in`.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// Shorter than asked for where the allocation ends.
    pub bytes: Vec<u8>,
    /// Whether each byte is set.
    pub set: Vec<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchInfo {
    pub kernel: String,
    /// The first is 1.
    pub number: u64,
    pub range: oclemu_interp::NdRange,
    pub chosen: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    NotStarted,
    At(Frame),
    Finished,
}

/// Work-items that are at one place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemsAtLine {
    pub progress: Progress,
    pub count: u64,
    /// The first and last of each run of ids; only the first few runs.
    pub runs: Vec<(Id, Id)>,
    /// Whether runs were left out.
    pub has_more: bool,
    pub has_chosen: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionInfo {
    pub name: String,
    pub signature: String,
    pub place: SourcePosition,
}

/// The work-items that `Across` looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    /// The chosen work-item's group.
    #[default]
    Group,
    OtherGroup(Id),
    /// The box with these two corners.
    Range(Id, Id),
    Launch,
}

/// One value for each work-item of a box, or for each element of an array.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    /// The id of the first cell. Cells are in the order of ids, with x running fastest.
    pub origin: Id,
    pub size: [u64; 3],
    /// The OpenCL name of the scalar type.
    pub scalar: String,
    /// More than one for a vector.
    pub components: usize,
    /// The little-endian components of each cell; zero where it has no value.
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
    /// A [`Cell`] for each cell.
    #[serde(with = "serde_bytes")]
    pub(crate) states: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    NotReached,
    Set,
    Unset,
}

/// The last write to some memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub value: String,
    pub writer: Writer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Writer {
    Item {
        item: Id,
        frame: Frame,
        old: String,
    },
    /// The user, with `set var`.
    User,
    /// Nothing has written it since the launch began.
    Nobody {
        is_set: bool,
    },
}
