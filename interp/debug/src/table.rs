//! The breakpoints by their numbers. A session keeps a copy, and is sent only what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::protocol::{Breakpoint, Error, Result, Trigger};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct BreakpointTable {
    all: BTreeMap<u32, Breakpoint>,
    #[serde(skip)]
    changed: BTreeSet<u32>,
}

/// A number, and its breakpoint unless that has been deleted.
pub(crate) type Change = (u32, Option<Breakpoint>);

impl BreakpointTable {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Breakpoint> {
        self.all.values()
    }

    pub fn range(&self, numbers: RangeInclusive<u32>) -> impl Iterator<Item = &Breakpoint> {
        let from_first = self.all.range(*numbers.start()..).map(|(_, breakpoint)| breakpoint);
        from_first.take_while(move |breakpoint| numbers.contains(&breakpoint.id))
    }

    pub fn enabled(&self) -> impl Iterator<Item = &Breakpoint> {
        self.iter().filter(|breakpoint| breakpoint.spec.enabled)
    }

    pub fn catches_calls(&self) -> bool {
        self.enabled().any(|breakpoint| matches!(breakpoint.spec.trigger, Trigger::Call(_)))
    }

    pub fn has(&self, id: u32) -> bool {
        self.all.contains_key(&id)
    }

    pub fn get(&self, id: u32) -> Result<&Breakpoint> {
        self.all.get(&id).ok_or_else(|| unknown(id))
    }

    pub fn get_mut(&mut self, id: u32) -> Result<&mut Breakpoint> {
        let breakpoint = self.all.get_mut(&id).ok_or_else(|| unknown(id))?;
        self.changed.insert(id);
        Ok(breakpoint)
    }

    /// Adds it, or replaces the one with its number.
    pub fn set(&mut self, breakpoint: Breakpoint) {
        self.changed.insert(breakpoint.id);
        self.all.insert(breakpoint.id, breakpoint);
    }

    pub fn remove(&mut self, id: u32) -> Result<Breakpoint> {
        let breakpoint = self.all.remove(&id).ok_or_else(|| unknown(id))?;
        self.changed.insert(id);
        Ok(breakpoint)
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        let changed = std::mem::take(&mut self.changed);
        changed.into_iter().map(|id| (id, self.all.get(&id).cloned())).collect()
    }

    /// Brings a copy up to date.
    pub fn apply(&mut self, changes: Vec<Change>) {
        for (id, breakpoint) in changes {
            match breakpoint {
                Some(breakpoint) => self.all.insert(id, breakpoint),
                None => self.all.remove(&id),
            };
        }
    }
}

fn unknown(id: u32) -> Error {
    Error(format!("No breakpoint number {id}."))
}
