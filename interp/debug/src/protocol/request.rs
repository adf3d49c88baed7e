//! Requests, each declared with the type of its answer.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::*;

/// A request that is answered with a `Self::Answer`.
pub trait Call: Into<Request> {
    type Answer;

    fn answer(response: Response) -> Result<Self::Answer>;
}

/// Carries out requests of one type.
pub(crate) trait Serve<C: Call> {
    fn serve(&mut self, call: C) -> Result<C::Answer>;
}

macro_rules! requests {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $ty:ty),* } -> $answer:ty;)*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $ty),* }

            impl From<$name> for Request {
                fn from(call: $name) -> Self {
                    Self::$name(call)
                }
            }

            impl Call for $name {
                type Answer = $answer;

                fn answer(response: Response) -> Result<$answer> {
                    match response {
                        Response::$name(answer) => Ok(answer),
                        _ => Err("The engine answered another request.".into()),
                    }
                }
            }
        )*

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Request { $($name($name),)* }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Response { $($name($answer),)* }

        impl Request {
            pub(crate) fn dispatch<S: $(Serve<$name> +)*>(self, server: &mut S) -> Result<Response> {
                match self { $(Self::$name(call) => server.serve(call).map(Response::$name),)* }
            }
        }
    };
}

requests! {
    /// Starts the launch or the program, afresh if it is running. A launch's files are read again.
    Run { stop_at_entry: bool } -> ();
    /// Moves the chosen work-item `count` times, from the frame with this number.
    Resume { motion: Motion, backwards: bool, frame: usize, count: u64 } -> ();
    /// Ends the launch or the program, with an `Exited` event.
    Kill {} -> ();
    /// Chooses a work-item, or none. The answer says whether the engine goes to it now, in which
    /// case a `Stopped` event follows.
    Choose { item: Option<Id> } -> bool;
    /// Chooses a work-item and takes it to where `Across` sees it, at the call stack and iteration
    /// of this frame. A `Stopped` event comes before the answer.
    ChooseAcross { item: Id, frame: usize } -> ();
    /// Whether a launch that has stopped stops once more at its end, where its results can be seen.
    StopAtEnd { enabled: bool } -> ();

    /// A breakpoint that cannot bind is kept as pending, with the reason.
    AddBreakpoint { spec: Spec } -> Breakpoint;
    ChangeBreakpoint { id: u32, spec: Spec } -> Breakpoint;
    DeleteBreakpoint { id: u32 } -> ();
    /// Those with these numbers, in order.
    Breakpoints { numbers: RangeInclusive<u32> } -> Vec<Breakpoint>;
    /// Which kinds of finding stop, by their names in `--check`; at first, all that are checked.
    /// `nan` turns that check on.
    StopOnFindings { kinds: Vec<String> } -> ();

    /// The launch that is loaded, running or has just ended.
    CurrentLaunch {} -> Option<LaunchInfo>;
    /// The chosen work-item, its neighbours, and others that were chosen and have not finished.
    Threads {} -> Vec<Id>;
    /// Every work-item of the launch, grouped by line.
    Items {} -> Vec<ItemsAtLine>;
    /// Innermost first: the kernel's frames, then the host's.
    Frames { item: Option<Id> } -> Vec<Frame>;
    Variables { context: Context, scope: Scope, format: Format } -> Vec<Variable>;
    /// Any expression, also `a[i]@n`. An assignment needs `effects`, and is recorded for replay.
    Evaluate { context: Context, expression: String, format: Format, effects: bool } -> Value;
    /// Members, components or elements, from the one numbered `start`; at most 10,000 at a time.
    Children { context: Context, expression: String, start: u64, count: u64, format: Format }
        -> Vec<Variable>;
    /// The type of an expression, or a type's name. If `expand`, with its members.
    TypeOf { context: Context, text: String, expand: bool } -> String;
    /// Formats the arguments of a `printf` call.
    Printf { context: Context, arguments: String } -> String;
    ReadMemory { context: Context, address: u64, size: u64 } -> Memory;
    Buffers {} -> Vec<BufferInfo>;
    /// An expression in each work-item, at the call stack and iteration of the chosen one.
    Across { frame: usize, expression: String, extent: Extent } -> Grid;
    /// The elements of an array, or of the buffer or image that an expression points into.
    Elements { context: Context, expression: String } -> Grid;
    /// Finds the last write to what an expression names. If `go`, and a work-item wrote it, goes
    /// back to it, and a `Stopped` event comes before the answer.
    Why { context: Context, expression: String, go: bool } -> Origin;

    Sources {} -> Vec<Source>;
    /// The whole text of a source, by its key or any name that a `Location` takes.
    SourceText { file: String } -> String;
    /// The place of a line or a function; by default, of the kernel.
    Locate { location: Option<Location> } -> SourcePosition;
    Functions {} -> Vec<FunctionInfo>;
    /// A macro's definition as it stands at the stop, and its place unless it is predefined.
    Macro { context: Context, name: String } -> (String, Option<SourcePosition>);
    /// The variables, functions and built-ins that an expression can name.
    Names { context: Context } -> Vec<String>;

    /// Whether the host's next launch stops at its first statement.
    EnterNextKernel { enabled: bool } -> ();
    /// Gives what a command of gdb prints, in the host's frame that is nearest to the context.
    GdbCommand { context: Context, line: String } -> String;
    /// Goes to a thread of the host, by gdb's number. A `Stopped` event comes before the answer.
    SelectThread { id: u32 } -> ();

    // A session sends the rest on its own behalf.

    /// The host's thread that waits for the engine, inside an OpenCL call.
    WaitingThread {} -> Option<HostThread>;
    /// Notes that gdb has a breakpoint, which is new unless it has an id.
    PlaceInHost { id: Option<u32>, spec: Spec, frame: Option<Frame> } -> Breakpoint;
    /// Counts a hit in the host's code, and gives the breakpoint if it is to act.
    CountHit { id: u32 } -> Option<Breakpoint>;
    MemoryObject { handle: u64 } -> MemoryObjectInfo;
    /// Adds a watchpoint on what `expression` names in the scope of the kernel that last had it.
    WatchMemoryObject { handle: u64, expression: String, spec: Spec } -> Breakpoint;
    /// Serves a request in the scope of the kernel that last had a memory object.
    InMemoryObject { handle: u64, request: Box<Request> } -> Box<Response>;
}

impl Breakpoints {
    pub const ALL: Self = Self { numbers: 0..=u32::MAX };
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Motion {
    Continue,
    Step,
    Next,
    Finish,
    /// Like `Next`, but never to an earlier line.
    Until,
    /// To this place, or until the frame returns.
    Advance(Location),
}
