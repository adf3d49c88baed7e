//! The editor's breakpoints. They have ids of their own, since they can be set before there is an
//! engine, and since one that the engine refuses stays in the editor with the reason.
//!
//! One that a command makes is offered to the editor, and is the editor's from then on.

mod requests;
mod spec;

use anyhow::Result;
use oclemu_debug::protocol::{
    self, AddBreakpoint, Binding, Breakpoint, DeleteBreakpoint, Location, Spec, Trigger,
};
use serde_json::{Value, json};

use super::adapter::{Adapter, NOT_LAUNCHED};
use crate::debug;
pub use requests::exception_filters;

/// The breakpoints that one request replaces.
#[derive(Clone, PartialEq)]
enum Group {
    Source(String),
    Function,
    Data,
}

#[derive(Clone)]
struct Entry {
    id: u64,
    group: Group,
    /// Nothing if its options could not be read.
    spec: Option<Spec>,
    /// The engine's breakpoint, or why there is none.
    state: Result<Breakpoint, String>,
}

impl Entry {
    fn is(&self, engine_id: u32) -> bool {
        self.state.as_ref().is_ok_and(|breakpoint| breakpoint.id == engine_id)
    }
}

/// The key of the source, and the line, where a breakpoint has bound.
fn line_of(breakpoint: &Breakpoint) -> Option<(&str, u32)> {
    breakpoint.binding.place().map(|place| (place.source.key.as_str(), place.line))
}

#[derive(Default)]
pub struct Breakpoints {
    entries: Vec<Entry>,
    made: u64,
    /// The kinds of finding that stop, once the editor has chosen.
    filters: Option<Vec<String>>,
}

impl Adapter {
    /// Those that have not changed stay as they are, with their counts of hits.
    fn replace_breakpoints(&mut self, group: Group, specs: Vec<Result<Spec>>) -> Result<Value> {
        let mut old: Vec<_> =
            self.breakpoints.entries.extract_if(.., |it| it.group == group).collect();
        let mut described = Vec::new();
        for spec in specs {
            let same = old
                .iter()
                .position(|it| it.state.is_ok() && it.spec.as_ref() == spec.as_ref().ok());
            let entry = same.map(|index| old.remove(index)).unwrap_or_else(|| {
                self.breakpoints.made += 1;
                let state = spec
                    .as_ref()
                    .map_err(|error| format!("{error:#}"))
                    .and_then(|it| self.install(it));
                let id = self.breakpoints.made;
                self.tell_of_refusal(Entry { id, group: group.clone(), spec: spec.ok(), state })
            });
            described.push(self.describe_breakpoint(&entry));
            self.breakpoints.entries.push(entry);
        }
        for breakpoint in old.into_iter().filter_map(|entry| entry.state.ok()) {
            // The engine may have just deleted it too.
            let _ = self.call(DeleteBreakpoint { id: breakpoint.id });
        }
        Ok(json!({"breakpoints": described}))
    }

    /// An editor only greys such a breakpoint out, which is easily missed.
    fn tell_of_refusal(&self, entry: Entry) -> Entry {
        let can_bind = entry.spec.is_none() || self.session.is_some();
        if let Some(reason) =
            entry.state.as_ref().err().filter(|_| can_bind && !self.launch.no_debug)
        {
            let subject =
                entry.spec.as_ref().map(|spec| format!(" at {}", debug::subject(&spec.trigger)));
            self.client.say(&format!(
                "error: the breakpoint{} is not set. {reason}\n",
                subject.unwrap_or_default()
            ));
        }
        entry
    }

    fn install(&self, spec: &Spec) -> Result<Breakpoint, String> {
        match &self.session {
            Some(_) if self.launch.no_debug => Err("The program runs without debugging.".into()),
            Some(session) => session.call(AddBreakpoint { spec: spec.clone() }).map_err(|it| it.0),
            None => Err(NOT_LAUNCHED.into()),
        }
    }

    /// Gives a new engine all that the editor has set so far.
    pub fn install_breakpoints(&mut self) -> Result<()> {
        for mut entry in std::mem::take(&mut self.breakpoints.entries) {
            if let Some(spec) = &entry.spec {
                entry.state = self.install(spec);
                entry = self.tell_of_refusal(entry);
                let breakpoint = self.describe_breakpoint(&entry);
                self.after_response(
                    "breakpoint",
                    json!({"reason": "changed", "breakpoint": breakpoint}),
                );
            }
            self.breakpoints.entries.push(entry);
        }
        self.install_filters()
    }

    /// The reason of a stop at a breakpoint, and the editor's id for it.
    pub fn breakpoint_hit(&self, id: u32) -> (&'static str, Option<u64>) {
        let entry = self.breakpoints.entries.iter().find(|entry| entry.is(id));
        let is_function = entry.is_some_and(|entry| entry.group == Group::Function);
        (if is_function { "function breakpoint" } else { "breakpoint" }, entry.map(|it| it.id))
    }

    pub fn breakpoint_changed(&mut self, breakpoint: &Breakpoint) {
        if let Some(entry) =
            self.breakpoints.entries.iter_mut().find(|entry| entry.is(breakpoint.id))
        {
            entry.state = Ok(breakpoint.clone());
            let entry = entry.clone();
            let body = json!({"reason": "changed", "breakpoint": self.describe_breakpoint(&entry)});
            self.client.event("breakpoint", body);
        } else {
            self.mirror_breakpoints();
        }
    }

    pub fn breakpoint_deleted(&mut self, id: u32) {
        for entry in self.breakpoints.entries.extract_if(.., |entry| entry.is(id)) {
            let breakpoint = json!({"id": entry.id, "verified": false});
            self.client.event("breakpoint", json!({"reason": "removed", "breakpoint": breakpoint}));
        }
    }

    /// Takes out of the editor what a command has deleted, and puts in what one has made.
    pub fn mirror_breakpoints(&mut self) {
        let Ok(present) = self.call(protocol::Breakpoints {}) else { return };
        let ids =
            self.breakpoints.entries.iter().filter_map(|entry| Some(entry.state.as_ref().ok()?.id));
        let gone: Vec<_> = ids.filter(|&id| present.iter().all(|it| it.id != id)).collect();
        gone.into_iter().for_each(|id| self.breakpoint_deleted(id));
        present.iter().for_each(|breakpoint| self.offer(breakpoint));
    }

    /// The editor learns only the line, and has room for one breakpoint there. When it sends that
    /// line back as a plain breakpoint, the entry matches, and so keeps its condition.
    fn offer(&mut self, breakpoint: &Breakpoint) {
        let Some(place) = line_of(breakpoint).filter(|_| breakpoint.spec.log.is_none()) else {
            return;
        };
        let mut known =
            self.breakpoints.entries.iter().filter_map(|entry| entry.state.as_ref().ok());
        if known.any(|known| known.id == breakpoint.id || line_of(known) == Some(place)) {
            return;
        }
        let (file, line) = (place.0.to_owned(), place.1);
        let spec = Trigger::Code(Location::Line { file: Some(file.clone()), line }).into();
        self.breakpoints.made += 1;
        let entry = Entry {
            id: self.breakpoints.made,
            group: Group::Source(file),
            spec: Some(spec),
            state: Ok(breakpoint.clone()),
        };
        let body = json!({"reason": "new", "breakpoint": self.describe_breakpoint(&entry)});
        self.client.event("breakpoint", body);
        self.breakpoints.entries.push(entry);
    }

    fn describe_breakpoint(&mut self, entry: &Entry) -> Value {
        let asked_line = match entry.spec.as_ref().map(|spec| &spec.trigger) {
            Some(Trigger::Code(Location::Line { line, .. })) => {
                Some(line - u32::from(!self.editor.lines_start_at1))
            }
            _ => None,
        };
        let unverified = |reason, message: &str| {
            json!({
                "id": entry.id,
                "verified": false,
                "reason": reason,
                "message": message,
                "line": asked_line,
            })
        };
        match entry.state.as_ref().map(|breakpoint| &breakpoint.binding) {
            Ok(binding @ (Binding::Armed | Binding::Bound { .. } | Binding::InHost(_))) => {
                let moved = if let Binding::Bound { moved, .. } = binding { moved } else { &None };
                let object = json!({"id": entry.id, "verified": true, "message": moved});
                let mut object = self.placed(object, binding.place());
                // A column would draw a breakpoint on a whole line inside that line.
                if entry.spec.as_ref().is_none_or(|spec| spec.column.is_none()) {
                    object["column"] = Value::Null;
                }
                object
            }
            Ok(Binding::Pending(why)) => unverified("pending", why),
            Err(why) if self.session.is_none() && entry.spec.is_some() => {
                unverified("pending", why)
            }
            Err(why) => unverified("failed", why),
        }
    }
}
