//! Says where the work-items were when a launch was halted.

use std::collections::BTreeMap;
use std::time::Duration;

use oclemu_lanes::Mask;
use oclemu_plan::{SiteId, StepKind};

use super::Fault;
use super::tally::{slowest_first, worded};
use super::wording::Scene;
use crate::machine::LaneSet;
use crate::words::counted;
use crate::{Batch, Finding, Kind, Note, Position};

/// Why a launch ends early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Hung,
    TimedOut(Duration),
    Cancelled,
    EnoughFindings,
    PrintedTooMuch,
}

/// The lowest work-item on a line, and how many are there.
struct ItemsAtLine {
    site: SiteId,
    stack: Vec<SiteId>,
    order: [u64; 3],
    count: u64,
}

/// A hang is reported even if its check is off, as the launch cannot go on.
pub fn finding(halt: Halt, batches: &[Batch], unstarted_batches: u64) -> Option<Finding> {
    let execution = &batches.first()?.execution;
    let looping = |set: &LaneSet| !set.is_blocked && (set.is_stuck || halt != Halt::Hung);
    let mut loops =
        by_line(batches, |set| set.positions().take(usize::from(looping(set))).collect())
            .into_iter();
    let ItemsAtLine { site, stack, order, count } = loops.next()?;
    let fault = match halt {
        Halt::Hung => Fault::EndlessLoop { has_unstarted_groups: unstarted_batches > 0 },
        Halt::TimedOut(timeout) => Fault::TimedOut(timeout),
        Halt::Cancelled | Halt::EnoughFindings | Halt::PrintedTooMuch => return None,
    };
    let others = loops.take(4).map(|other| Note {
        span: execution.span(other.site),
        message: format!("{} more here", counted(other.count, "work-item")),
    });
    let scene = Scene { execution, site, work_item: slowest_first(order) };
    Some(Finding { count, related: others.collect(), ..worded(scene, &stack, Kind::Hang, &fault) })
}

pub fn positions(batches: &[Batch]) -> Vec<Position> {
    if batches.is_empty() {
        return Vec::new();
    }
    let by_line = by_line(batches, |set| set.positions().collect()).into_iter();
    by_line
        .map(|ItemsAtLine { site, order, count, .. }| Position {
            span: batches[0].execution.span(site),
            count,
            work_item: slowest_first(order),
        })
        .collect()
}

/// Lowest work-item first.
fn by_line(
    batches: &[Batch],
    positions: impl Fn(&LaneSet) -> Vec<(u32, Mask)>,
) -> Vec<ItemsAtLine> {
    let mut lines = BTreeMap::new();
    for batch in batches {
        for (pc, lanes) in batch.machine.lane_sets().flat_map(&positions) {
            let site = site_of(batch, pc);
            let order = lanes
                .lanes()
                .map(|lane| slowest_first(batch.machine.geometry.global_id(lane)))
                .min()
                .unwrap_or_default();
            let items = lines.entry(batch.execution.line(site)).or_insert_with(|| ItemsAtLine {
                site,
                stack: batch.stack(site, lanes.first().unwrap_or_default()),
                order,
                count: 0,
            });
            items.order = items.order.min(order);
            items.count += lanes.count() as u64;
        }
    }
    let mut by_line: Vec<_> = lines.into_values().collect();
    by_line.sort_by_key(|items| items.order);
    by_line
}

/// The start of a loop is best named by the loop's own place.
fn site_of(batch: &Batch, pc: u32) -> SiteId {
    let steps = &batch.execution.plan().steps[pc as usize..];
    let closing = steps
        .iter()
        .find(|step| matches!(step.kind, StepKind::Repeat { target, .. } if target == pc));
    closing.unwrap_or(&steps[0]).site
}
