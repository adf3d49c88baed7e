//! Device-side enqueue: a launch's children are debugged after it, each as a launch of its own.

use std::sync::Arc;

use oclemu_interp::{Family, Finding, Outcome};

use super::Engine;
use crate::loading::{Loaded, Reporter};
use crate::protocol::Result;
use crate::run::Run;

pub(super) struct Children {
    family: Family,
    root: Loaded,
}

impl Engine {
    /// Opens a launch that is to run, with the children that it may have.
    pub(super) fn open_root(&mut self, root: Loaded, numbers: [u64; 2]) -> Result<Run> {
        let family = Family::of(&root.launch, &root.options)?;
        self.children = family.map(|family| Children { family, root: root.clone() });
        self.open_member(numbers)?.map_or_else(|| self.open(root, numbers), Ok)
    }

    fn open_member(&mut self, numbers: [u64; 2]) -> Result<Option<Run>> {
        let Some(Children { family, root }) = &self.children else { return Ok(None) };
        let Some((launch, options)) = family.current() else { return Ok(None) };
        let (parents, range, report) = (family.parents(), launch.range, root.reporter.clone());
        let shown = parents.clone();
        let reporter: Reporter = Arc::new(move |finding, is_shown| {
            let mut finding = Finding::clone(finding);
            finding.note_parents(&range, &shown);
            report(&finding, is_shown)
        });
        let (program, launch, options) = (root.program.clone(), launch.clone(), options.clone());
        let mut run = self.open(Loaded { program, launch, options, reporter }, numbers)?;
        run.parents = parents;
        Ok(Some(run))
    }

    /// The present launch has ended. Starts the next child, or else gives the outcome of them all.
    pub(super) fn after_member(&mut self, outcome: Outcome) -> Result<Option<Outcome>> {
        let (Some(children), Some(run)) = (&mut self.children, &mut self.run) else {
            return Ok(Some(outcome));
        };
        for finding in children.family.advance(outcome)? {
            if let Some(text) = (children.root.reporter)(&finding, true) {
                run.show(&self.client, &finding, text);
            }
        }
        let (numbers, is_child) = ([run.number, run.number_of_kernel], !run.parents.is_empty());
        if let Some(next) = self.open_member(numbers)? {
            self.put_launch_away();
            self.run = Some(next);
            return self.begin_launch().map(|()| None);
        }
        let Children { mut family, root } = self.children.take().expect("it has just been used");
        if is_child && self.loaded.is_some() {
            // The results are looked at by the names of the root's parameters.
            self.put_launch_away();
            self.run = Some(self.open(root, numbers)?);
        }
        Ok(Some(family.outcome()))
    }

    /// For a host whose debugger has gone in the middle of a family. The present member is undone.
    pub(super) fn finish_children(&mut self) -> Option<Result<Outcome>> {
        let Children { mut family, .. } = self.children.take()?;
        let mut finish = || {
            while let Some((launch, options)) = family.current() {
                let outcome = oclemu_interp::run(launch, options)?;
                family.advance(outcome)?;
            }
            Ok(family.outcome())
        };
        Some(finish())
    }
}
