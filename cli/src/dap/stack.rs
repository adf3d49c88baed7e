//! Work-items as threads, and their call stacks.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use oclemu_debug::protocol::{self, Context, CurrentLaunch, Frame, Frames, Id, Locate, Reason};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::Adapter;

/// The thread that stands for the program while no work-item is stopped.
const PROGRAM_THREAD: u64 = 1;

/// Numbers for the work-items that the editor has seen. They hold for the whole session.
#[derive(Default)]
pub struct Threads {
    /// By their numbers, which follow that of the program.
    items: Vec<Id>,
    latest_numbers: HashMap<Id, u64>,
    /// The threads of the last stop, which the editor keeps showing during a step.
    shown: Vec<Option<Id>>,
}

impl Threads {
    pub fn id(&mut self, item: Option<Id>) -> u64 {
        let Some(item) = item else { return PROGRAM_THREAD };
        *self.latest_numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            PROGRAM_THREAD + self.items.len() as u64
        })
    }

    /// Gives a work-item a further number. VS Code moves its highlight to a thread that is new to
    /// it, but may leave it behind when a thread that it has unfolded before is chosen again.
    pub fn renumber(&mut self, item: Id) {
        self.latest_numbers.remove(&item);
    }

    pub fn item(&self, thread: u64) -> Result<Option<Id>> {
        if thread == PROGRAM_THREAD {
            return Ok(None);
        }
        let item =
            thread.checked_sub(PROGRAM_THREAD + 1).and_then(|at| self.items.get(at as usize));
        item.map(|&item| Some(item)).with_context(|| format!("There is no thread {thread}."))
    }

    /// The body of a `continued` event.
    pub fn all_continued(&mut self) -> Value {
        let thread = self.id(self.shown.first().copied().flatten());
        json!({"threadId": thread, "allThreadsContinued": true})
    }
}

/// Numbers for what belongs to one stop. None is used twice, so a stale one is an error.
pub struct Handles<T> {
    first: u64,
    values: Vec<T>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self { first: 1, values: Vec::new() }
    }
}

impl<T: Clone> Handles<T> {
    pub fn add(&mut self, value: T) -> u64 {
        self.values.push(value);
        self.first + self.values.len() as u64 - 1
    }

    pub fn get(&self, handle: u64) -> Result<T> {
        let value =
            handle.checked_sub(self.first).and_then(|index| self.values.get(index as usize));
        value
            .cloned()
            .with_context(|| format!("The id {handle} does not belong to the present stop."))
    }

    pub fn clear(&mut self) {
        self.first += self.values.drain(..).len() as u64;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackTrace {
    thread_id: u64,
    #[serde(default)]
    start_frame: usize,
    #[serde(default)]
    levels: usize,
}

impl Adapter {
    pub fn list_threads(&mut self) -> Result<Value> {
        if let Ok(stop) = self.stop() {
            let items =
                if stop.item.is_some() { self.call(protocol::Threads {})? } else { Vec::new() };
            let mut shown: Vec<_> = items.into_iter().map(Some).collect();
            if !shown.contains(&stop.item) {
                shown.insert(0, stop.item);
            }
            self.threads.shown = shown;
        }
        let shown =
            if self.threads.shown.is_empty() { vec![None] } else { self.threads.shown.clone() };
        let thread = |item: Option<Id>| {
            let name = item.map_or("program".to_owned(), |item| format!("work-item {item}"));
            json!({"id": self.threads.id(item), "name": name})
        };
        Ok(json!({"threads": Vec::from_iter(shown.into_iter().map(thread))}))
    }

    pub fn stack_trace(&mut self, request: StackTrace) -> Result<Value> {
        let (stop, item) = (self.stop()?, self.threads.item(request.thread_id)?);
        let item = item.filter(|_| item != stop.item);
        let has_none = item.is_none() && stop.frame.is_none();
        let frames = match stop.reason {
            Reason::Ended if has_none => vec![self.finished_kernel()?],
            Reason::Finished => self.call(Frames { item })?,
            _ if has_none => Vec::new(),
            _ => self.call(Frames { item })?,
        };
        let has_values = self.session()?.has_host_values();
        let levels = if request.levels == 0 { usize::MAX } else { request.levels };
        let wanted = frames.iter().enumerate().skip(request.start_frame).take(levels);
        let described = wanted.map(|(index, frame)| {
            let function = if frame.function.is_empty() { "??" } else { &frame.function };
            let name = match (&frame.host_module, &frame.place) {
                (Some(module), None) if !module.is_empty() => format!("{function} ({module})"),
                _ => function.into(),
            };
            let is_subtle = frame.host_module.is_some() && !(has_values && frame.place.is_some());
            let object = json!({
                "id": self.frames.add(Context { item, frame: index }),
                "name": name,
                "line": 0,
                "column": 0,
                "presentationHint": is_subtle.then_some("subtle"),
            });
            self.placed(object, frame.place.as_ref())
        });
        Ok(json!({"stackFrames": Vec::from_iter(described), "totalFrames": frames.len()}))
    }

    /// A frame for the end of a launch, since an editor shows variables only in one.
    fn finished_kernel(&self) -> Result<Frame> {
        let kernel = self.call(CurrentLaunch {})?.context("No kernel is running.")?.kernel;
        let place = self.call(Locate { location: None }).ok();
        Ok(Frame { function: format!("{kernel} has finished"), place, host_module: None })
    }

    /// Where the names of a request are looked up: by default, in the chosen work-item.
    pub fn context(&self, frame_id: Option<u64>) -> Result<Context> {
        frame_id.map_or(Ok(Context::default()), |id| self.frames.get(id))
    }
}
