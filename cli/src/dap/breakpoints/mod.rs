//! The editor's breakpoints. They have ids of their own, since they can be set before there is an
//! engine, and since one that the engine refuses stays in the editor with the reason.
//!
//! One that a command makes is offered to the editor, and is the editor's from then on.

mod requests;
mod spec;

use anyhow::Result;
use oclemu_debug::protocol::{
    self, AddBreakpoint, Binding, Breakpoint, ChangeBreakpoint, DeleteBreakpoint, Location, Spec,
    Trigger,
};
use serde_json::{Value, json};

use super::adapter::{Adapter, NOT_LAUNCHED};
pub use requests::exception_filters;
use spec::{Afterwards, Wish};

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
    wish: Option<Wish>,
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
    let Binding::Bound { place, .. } = &breakpoint.binding else { return None };
    Some((&place.source.key, place.line))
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
    fn replace_breakpoints(&mut self, group: Group, wishes: Vec<Result<Wish>>) -> Result<Value> {
        let mut old: Vec<_> =
            self.breakpoints.entries.extract_if(.., |it| it.group == group).collect();
        let mut described = Vec::new();
        for wish in wishes {
            let same = old
                .iter()
                .position(|it| it.state.is_ok() && it.wish.as_ref() == wish.as_ref().ok());
            let entry = same.map(|index| old.remove(index)).unwrap_or_else(|| {
                self.breakpoints.made += 1;
                let state = wish
                    .as_ref()
                    .map_err(|error| format!("{error:#}"))
                    .and_then(|it| self.install(it));
                Entry { id: self.breakpoints.made, group: group.clone(), wish: wish.ok(), state }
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

    fn install(&self, wish: &Wish) -> Result<Breakpoint, String> {
        match &self.session {
            Some(_) if self.launch.no_debug => Err("The program runs without debugging.".into()),
            Some(session) => {
                session.call(AddBreakpoint { spec: wish.spec.clone() }).map_err(|it| it.0)
            }
            None => Err(NOT_LAUNCHED.into()),
        }
    }

    /// Gives a new engine all that the editor has set so far.
    pub fn install_breakpoints(&mut self) -> Result<()> {
        for mut entry in std::mem::take(&mut self.breakpoints.entries) {
            if let Some(wish) = &entry.wish {
                entry.state = self.install(wish);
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

    pub fn reset_hit_counts(&mut self) -> Result<()> {
        for entry in &self.breakpoints.entries {
            if let (Some(Wish { spec, afterwards }), Ok(breakpoint)) = (&entry.wish, &entry.state)
                && (spec.ignore > 0 || *afterwards != Afterwards::StopAlways)
            {
                self.call(ChangeBreakpoint { id: breakpoint.id, spec: spec.clone() })?;
            }
        }
        Ok(())
    }

    /// Prepares a breakpoint for its next hit. Gives the reason of the stop, and the editor's id.
    pub fn breakpoint_hit(&mut self, id: u32) -> (&'static str, Option<u64>) {
        let Some(entry) = self.breakpoints.entries.iter().find(|entry| entry.is(id)) else {
            return ("breakpoint", None);
        };
        let spec = entry.wish.clone().and_then(|Wish { spec, afterwards }| match afterwards {
            Afterwards::StopAlways => None,
            Afterwards::StopNever => Some(Spec { enabled: false, ..spec }),
            Afterwards::Repeat => Some(spec),
        });
        if let Some(Err(error)) = spec.map(|spec| self.call(ChangeBreakpoint { id, spec })) {
            self.client.say(&format!("{error}\n"));
        }
        (
            if entry.group == Group::Function { "function breakpoint" } else { "breakpoint" },
            Some(entry.id),
        )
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
            wish: Some(Wish { spec, afterwards: Afterwards::StopAlways }),
            state: Ok(breakpoint.clone()),
        };
        let body = json!({"reason": "new", "breakpoint": self.describe_breakpoint(&entry)});
        self.client.event("breakpoint", body);
        self.breakpoints.entries.push(entry);
    }

    fn describe_breakpoint(&mut self, entry: &Entry) -> Value {
        let asked_line = match entry.wish.as_ref().map(|wish| &wish.spec.trigger) {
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
            Ok(Binding::Armed) => json!({"id": entry.id, "verified": true}),
            Ok(Binding::Bound { place, moved, .. }) => {
                let mut object = self.placed(
                    json!({"id": entry.id, "verified": true, "message": moved}),
                    Some(place),
                );
                // It is a breakpoint on a line, and a column would draw it inside the line.
                object["column"] = Value::Null;
                object
            }
            Ok(Binding::Pending(why)) => unverified("pending", why),
            Err(why) if self.session.is_none() && entry.wish.is_some() => {
                unverified("pending", why)
            }
            Err(why) => unverified("failed", why),
        }
    }
}
