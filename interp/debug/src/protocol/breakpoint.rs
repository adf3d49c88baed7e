//! Breakpoints, watchpoints and catchpoints, which share one numbering.

use serde::{Deserialize, Serialize};

use super::{Frame, Id, SourcePosition};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    /// `file` is a whole path, or as many of its last components as tell it apart.
    /// Without one, the line is that of the file that holds the kernel.
    Line { file: Option<String>, line: u32 },
    /// A function or a kernel, in any program or in those that were built from `file`.
    Function { file: Option<String>, name: String },
}

impl Location {
    pub fn function(name: &str) -> Self {
        Self::Function { file: None, name: name.into() }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line { file: Some(file), line } => write!(f, "{file}:{line}"),
            Self::Line { file: None, line } => write!(f, "{line}"),
            Self::Function { file: Some(file), name } => write!(f, "{file}:{name}"),
            Self::Function { file: None, name } => f.write_str(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Trigger {
    Code(Location),
    /// An expression that names memory, read in the scope of the present stop.
    Watch {
        expression: String,
        access: Access,
        frame: usize,
    },
    /// A launch of this kernel, or of any.
    Launch(Option<String>),
    /// A call of this OpenCL function.
    Call(String),
    /// An operation that makes a NaN.
    Nan,
    /// Any warning. Only findings stop otherwise.
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    Any,
}

impl Access {
    pub(crate) fn meets(self, other: Self) -> bool {
        self == other || self == Self::Any || other == Self::Any
    }
}

/// The work-items that a breakpoint is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Who {
    /// Every work-item if there is a condition or none is chosen; else the chosen one.
    #[default]
    Default,
    Item(Id),
    Group(Id),
}

/// A message that a breakpoint prints instead of stopping.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Log {
    /// The arguments of a `printf` call: `"i = %d\n", i`.
    Printf(String),
    /// A line of text with expressions in braces: `i = {i}`.
    Braces(String),
}

/// Which hits act, counted from 1 in each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hits {
    From(u64),
    Only(u64),
    Every(u64),
}

impl Hits {
    pub(crate) fn includes(self, hit: u64) -> bool {
        match self {
            Self::From(first) => hit >= first,
            Self::Only(only) => hit == only,
            Self::Every(period) => hit.is_multiple_of(period),
        }
    }
}

/// What the user asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spec {
    pub trigger: Trigger,
    /// On a line with several statements, the one that holds this column.
    pub column: Option<u32>,
    pub who: Who,
    /// Only in the launch with this number. The first is 1.
    pub launch: Option<u64>,
    pub condition: Option<String>,
    pub log: Option<Log>,
    pub hits: Hits,
    /// How many more hits to pass without stopping.
    pub ignore: u64,
    /// Deleted when it stops.
    pub temporary: bool,
    pub enabled: bool,
}

impl From<Trigger> for Spec {
    fn from(trigger: Trigger) -> Self {
        Self {
            trigger,
            column: None,
            who: Who::Default,
            launch: None,
            condition: None,
            log: None,
            hits: Hits::From(1),
            ignore: 0,
            temporary: false,
            enabled: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    /// It has not bound, for this reason. A program that is built later may still bind it.
    Pending(String),
    Bound {
        place: SourcePosition,
        function: String,
        /// Why it is not on the line that was asked for.
        moved: Option<String>,
    },
    /// A watchpoint or catchpoint that is in force.
    Armed,
    /// gdb has it: at this place in the host's code, or as a watchpoint.
    InHost(Option<Frame>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakpoint {
    pub id: u32,
    pub spec: Spec,
    pub binding: Binding,
    pub hits: u64,
    /// Why it has not been hit in this run, as far as is known.
    pub missed: Option<String>,
}

impl Binding {
    pub fn place(&self) -> Option<&SourcePosition> {
        match self {
            Self::Bound { place, .. } => Some(place),
            Self::InHost(frame) => frame.as_ref()?.place.as_ref(),
            Self::Pending(_) | Self::Armed => None,
        }
    }
}
