//! Runs both sides of a short branch, with a mask for the lanes that would have come to each step.

use oclemu_plan::StepKind;
use smallvec::SmallVec;

use crate::vector::{Graph, Value};

/// A mask for each part.
pub type Masks = SmallVec<[Value; 4]>;

/// The lanes that have jumped ahead within the segment, with their targets.
#[derive(Default)]
pub struct Branches(Vec<(u32, Masks)>);

impl Branches {
    /// Sets the graph's guard for a step. `falls_through` unless the step before was a jump.
    pub fn arrive(&mut self, graph: &mut Graph, pc: u32, falls_through: bool) {
        let arriving: Vec<_> = self.0.extract_if(.., |(target, _)| *target == pc).collect();
        let continuing = graph.guard.take().filter(|_| falls_through);
        if !self.0.is_empty() {
            let all = continuing.into_iter().chain(arriving.into_iter().map(|(_, masks)| masks));
            graph.guard =
                all.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| graph.or(a, b)).collect());
        }
    }

    /// `holds` is the outcome of a branch's comparison.
    pub fn leave(&mut self, graph: &mut Graph, kind: StepKind, holds: &[Value]) {
        match kind {
            StepKind::Branch { then, otherwise, .. } => {
                let fails: Masks = holds.iter().map(|&mask| graph.not(mask)).collect();
                for (target, side) in [(then, holds), (otherwise, &fails[..])] {
                    let guarded = |(part, &mask)| graph.guarded(part, mask);
                    self.0.push((target, side.iter().enumerate().map(guarded).collect()));
                }
            }
            StepKind::Jump { target } => self.0.extend(graph.guard.clone().map(|it| (target, it))),
            _ => {}
        }
    }
}
