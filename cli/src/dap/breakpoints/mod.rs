//! The editor's breakpoints. They have ids of their own, since they can be set before there is an
//! engine, and since one that the engine refuses stays in the editor with the reason.
//!
//! One that a command makes is offered to the editor, and is the editor's from then on.

mod requests;
mod spec;

use std::collections::{BTreeMap, HashMap, HashSet};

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
    fn engine_id(&self) -> Option<u32> {
        Some(self.state.as_ref().ok()?.id)
    }
}

/// The key of the source, and the line, where a breakpoint has bound.
fn line_of(breakpoint: &Breakpoint) -> Option<(&str, u32)> {
    breakpoint.binding.place().map(|place| (place.source.key.as_str(), place.line))
}

#[derive(Default)]
pub struct Breakpoints {
    /// By the editor's ids.
    entries: BTreeMap<u64, Entry>,
    by_engine_id: HashMap<u32, u64>,
    made: u64,
    /// The kinds of finding that stop, once the editor has chosen.
    filters: Option<Vec<String>>,
}

impl Breakpoints {
    fn insert(&mut self, entry: Entry) {
        self.by_engine_id.extend(entry.engine_id().map(|engine_id| (engine_id, entry.id)));
        self.entries.insert(entry.id, entry);
    }

    fn take(&mut self, engine_id: u32) -> Option<Entry> {
        self.entries.remove(&self.by_engine_id.remove(&engine_id)?)
    }

    fn take_all(&mut self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let taken: Vec<_> =
            self.entries.extract_if(.., |_, it| is_wanted(it)).map(|(_, it)| it).collect();
        taken.iter().filter_map(Entry::engine_id).for_each(|id| _ = self.by_engine_id.remove(&id));
        taken
    }
}

impl Adapter {
    /// Those that have not changed stay as they are, with their counts of hits.
    fn replace_breakpoints(&mut self, group: Group, specs: Vec<Result<Spec>>) -> Result<Value> {
        let mut old = HashMap::<_, Vec<_>>::new();
        for entry in self.breakpoints.take_all(|it| it.group == group).into_iter().rev() {
            if let (Some(spec), Ok(_)) = (entry.spec.clone(), &entry.state) {
                old.entry(spec).or_default().push(entry);
            }
        }
        let mut described = Vec::new();
        for spec in specs {
            let same = spec.as_ref().ok().and_then(|spec| old.get_mut(spec)?.pop());
            let entry = same.unwrap_or_else(|| {
                self.breakpoints.made += 1;
                let state = spec
                    .as_ref()
                    .map_err(|error| format!("{error:#}"))
                    .and_then(|it| self.install(it));
                let id = self.breakpoints.made;
                self.tell_of_refusal(Entry { id, group: group.clone(), spec: spec.ok(), state })
            });
            described.push(self.describe_breakpoint(&entry));
            self.breakpoints.insert(entry);
        }
        for id in old.values().flatten().filter_map(Entry::engine_id) {
            // The engine may have just deleted it too.
            let _ = self.call(DeleteBreakpoint { id });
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
        for mut entry in self.breakpoints.take_all(|_| true) {
            if let Some(spec) = &entry.spec {
                entry.state = self.install(spec);
                entry = self.tell_of_refusal(entry);
                let breakpoint = self.describe_breakpoint(&entry);
                self.after_response(
                    "breakpoint",
                    json!({"reason": "changed", "breakpoint": breakpoint}),
                );
            }
            self.breakpoints.insert(entry);
        }
        self.install_filters()
    }

    /// The reason of a stop at a breakpoint, and the editor's id for it.
    pub fn breakpoint_hit(&self, id: u32) -> (&'static str, Option<u64>) {
        let entry = self.breakpoints.by_engine_id.get(&id).map(|id| &self.breakpoints.entries[id]);
        let is_function = entry.is_some_and(|entry| entry.group == Group::Function);
        (if is_function { "function breakpoint" } else { "breakpoint" }, entry.map(|it| it.id))
    }

    pub fn breakpoint_changed(&mut self, breakpoint: &Breakpoint) {
        if let Some(entry) = self.breakpoints.take(breakpoint.id) {
            let entry = Entry { state: Ok(breakpoint.clone()), ..entry };
            let body = json!({"reason": "changed", "breakpoint": self.describe_breakpoint(&entry)});
            self.breakpoints.insert(entry);
            self.client.event("breakpoint", body);
        } else {
            self.mirror_breakpoints();
        }
    }

    pub fn breakpoint_deleted(&mut self, id: u32) {
        if let Some(entry) = self.breakpoints.take(id) {
            let breakpoint = json!({"id": entry.id, "verified": false});
            self.client.event("breakpoint", json!({"reason": "removed", "breakpoint": breakpoint}));
        }
    }

    /// Takes out of the editor what a command has deleted, and puts in what one has made.
    pub fn mirror_breakpoints(&mut self) {
        let Ok(present) = self.call(protocol::Breakpoints::ALL) else { return };
        let ids: HashSet<_> = present.iter().map(|breakpoint| breakpoint.id).collect();
        let known = Vec::from_iter(self.breakpoints.entries.values().filter_map(Entry::engine_id));
        known.into_iter().filter(|id| !ids.contains(id)).for_each(|id| self.breakpoint_deleted(id));
        let (known, new): (Vec<_>, Vec<_>) =
            present.iter().partition(|it| self.breakpoints.by_engine_id.contains_key(&it.id));
        // The editor has room for one breakpoint on a line.
        let mut taken: HashSet<_> = known.into_iter().filter_map(line_of).collect();
        for breakpoint in new.into_iter().filter(|it| it.spec.log.is_none()) {
            if let Some(place) = line_of(breakpoint).filter(|&place| taken.insert(place)) {
                self.offer(breakpoint, place);
            }
        }
    }

    /// The editor learns only the line. When it sends that line back as a plain breakpoint, the entry
    /// matches, and so keeps its condition.
    fn offer(&mut self, breakpoint: &Breakpoint, place: (&str, u32)) {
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
        self.breakpoints.insert(entry);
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
