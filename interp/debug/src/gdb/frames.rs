//! The host's frames as gdb sees them, and how they continue a kernel's.

use std::path::Path;

use serde_json::Value;

use super::record::Fields;
use super::{HostDebugger, State};
use crate::protocol::{Context, Frame, Frames, Id, Result, WaitingThread};

/// Deeper frames are left out.
const MAX_DEPTH: usize = 256;

const LIBRARY_FOLDERS: [&str; 2] = ["/usr/include/", "/usr/lib/"];
/// The C++ bindings, which many programs carry a copy of.
const BINDINGS: [&str; 3] = ["opencl.hpp", "cl2.hpp", "cl.hpp"];

/// The files that `step` does not enter. gdb's `*` stops at a slash.
pub(super) fn library_patterns() -> impl Iterator<Item = String> {
    let below = |folder| (0..6).map(move |depth| format!("{folder}{}*", "*/".repeat(depth)));
    LIBRARY_FOLDERS.into_iter().flat_map(below).chain(BINDINGS.map(String::from))
}

/// Whether a frame or a breakpoint's location has a line in the user's own sources.
pub(super) fn is_in_users_code(fields: &Value) -> bool {
    let path = fields.text("fullname");
    let is_library = LIBRARY_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || BINDINGS.iter().any(|name| Path::new(path).ends_with(name));
    !is_library && Path::new(path).is_file()
}

pub(super) fn is_interpreter(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
}

/// A frame, or the location of a breakpoint.
pub(super) fn frame_of(fields: &Value) -> Frame {
    let name = fields.text("func").replace("(anonymous namespace)::", "");
    let function = name.split('(').next().filter(|_| !name.contains("operator")).unwrap_or(&name);
    let place = fields.number("line").map(|line| (Path::new(fields.text("fullname")), line));
    let module = fields.text("from").rsplit('/').next().unwrap_or_default();
    Frame::of_host(function.trim_start_matches("??").into(), module.into(), place)
}

pub(super) struct HostFrames {
    /// gdb's number for their thread.
    pub thread: u32,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// How many frames of oclemu and of the bindings lie inside them.
    pub hidden: usize,
}

/// A frame as gdb names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GdbFrame {
    pub thread: u32,
    pub level: usize,
}

impl std::fmt::Display for GdbFrame {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "--thread {} --frame {}", self.thread, self.level)
    }
}

impl HostDebugger {
    pub(super) fn depth(&self, thread: u32) -> Result<usize> {
        let answer = self.gdb.command(&format!("-stack-info-depth --thread {thread}"))?;
        Ok(answer.number("depth").unwrap_or(1))
    }

    pub(super) fn stack(&self, thread: u32, limit: usize) -> Result<Vec<Value>> {
        let command = format!("-stack-list-frames --thread {thread} 0 {}", limit - 1);
        Ok(self.gdb.command(&command)?.list("stack").to_vec())
    }

    pub(super) fn frames_of(&self, thread: u32) -> Result<HostFrames> {
        let frames = self.stack(thread, MAX_DEPTH)?.iter().map(frame_of).collect();
        Ok(HostFrames { thread, frames, hidden: 0 })
    }

    /// The frames from the user's OpenCL call outwards. gdb has none for a script, for a launch
    /// that runs after its call has returned, or for another process.
    pub(super) fn frames_of_call(&self) -> Result<Option<HostFrames>> {
        let waiting = self.engine(WaitingThread {})?.filter(|it| it.process == self.process);
        let recorded = self.engine(Frames { item: None })?;
        let call = recorded.iter().find(|frame| frame.host_module.is_some());
        let Some((waiting, call)) = waiting.zip(call) else { return Ok(None) };
        let has_id = |thread: &&Value| {
            let mut numbers = thread.text("target-id").rsplit([' ', '.', '(', ')']);
            numbers.find_map(|word| word.parse().ok()) == Some(waiting.id)
        };
        let thread = self.gdb.threads()?.iter().find(has_id).and_then(|it| it.number("id"));
        let Some(thread) = thread else { return Ok(None) };
        let HostFrames { mut frames, .. } = self.frames_of(thread)?;
        let line = |frame: &Frame| frame.place.as_ref().map(|it| (it.source.name.clone(), it.line));
        let has_name =
            |frame: &Frame| !call.function.is_empty() && frame.function.ends_with(&call.function);
        let hidden = frames.iter().position(|it| line(it).is_some() && line(it) == line(call));
        let hidden = hidden.or_else(|| frames.iter().position(has_name));
        if hidden.is_none() {
            // It only waits for the engine, which may have it look into a script's frames.
            self.gdb.release(thread);
        }
        Ok(hidden.map(|hidden| HostFrames { thread, frames: frames.split_off(hidden), hidden }))
    }

    fn kernel_frames(&self, item: Option<Id>) -> Result<Vec<Frame>> {
        if self.state == State::InHost {
            return Ok(Vec::new());
        }
        let mut frames = self.engine(Frames { item })?;
        frames.retain(|frame| frame.host_module.is_none() || self.frames.is_none());
        Ok(frames)
    }

    pub(super) fn all_frames(&self, item: Option<Id>) -> Result<Vec<Frame>> {
        let of_host = self.frames.iter().flat_map(|host| host.frames.clone());
        Ok(self.kernel_frames(item)?.into_iter().chain(of_host).collect())
    }

    /// Nothing unless the context is a frame that gdb can look into.
    pub(super) fn gdb_frame(&self, context: Context) -> Option<GdbFrame> {
        let host = self.frames.as_ref()?;
        let index = context.frame.checked_sub(self.kernel_frames(context.item).ok()?.len())?;
        Some(GdbFrame { thread: host.thread, level: host.hidden + index })
    }
}
