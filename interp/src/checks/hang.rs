//! Says where the work-items were when a launch was halted.

use std::collections::BTreeMap;
use std::time::Duration;

use oclemu_lanes::Mask;
use oclemu_plan::{SiteId, StepKind};

use super::tally::slowest_first;
use crate::batch::Strand;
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
struct Crowd {
    site: SiteId,
    order: [u64; 3],
    count: u64,
}

/// A hang is reported even if its check is off, as the launch cannot go on.
pub fn finding(halt: Halt, batches: &[Batch], unstarted_batches: u64) -> Option<Finding> {
    let execution = &batches.first()?.execution;
    let looping = |strand: &Strand| !strand.is_blocked && (strand.is_stuck || halt != Halt::Hung);
    let mut loops =
        crowds(batches, |strand| strand.positions().take(usize::from(looping(strand))).collect())
            .into_iter();
    let Crowd { site, order, count } = loops.next()?;
    let (message, mut help) = match halt {
        Halt::Hung => (
            "this loop can never end: each iteration leaves everything as it was".into(),
            Vec::new(),
        ),
        Halt::TimedOut(timeout) => (
            format!("still running here when the time limit of {timeout:?} was reached"),
            vec!["If the kernel is only slow, raise --timeout.".into()],
        ),
        Halt::Cancelled | Halt::EnoughFindings | Halt::PrintedTooMuch => return None,
    };
    if halt == Halt::Hung && execution.plan().effects.may_spin {
        help.push(match unstarted_batches {
            0 => "Every other work-item has had its turn, and none changes \
                  what the loop waits for."
                .into(),
            _ => "Not every work-group has started. A device, too, runs only some at a \
                  time, so groups must not wait for later ones."
                .into(),
        });
    }
    let related = loops
        .take(4)
        .map(|other| Note {
            span: execution.span(other.site),
            message: format!("{} more here", counted(other.count, "work-item")),
        })
        .collect();
    let (span, stack) = (execution.span(site), execution.stack(site));
    Some(Finding {
        kind: Kind::Hang,
        span,
        message,
        work_item: slowest_first(order),
        count,
        stack,
        related,
        help,
        overruns: Vec::new(),
    })
}

pub fn positions(batches: &[Batch]) -> Vec<Position> {
    let crowds = crowds(batches, |strand| strand.positions().collect()).into_iter();
    crowds
        .map(|Crowd { site, order, count }| Position {
            span: batches[0].execution.span(site),
            count,
            work_item: slowest_first(order),
        })
        .collect()
}

/// Lowest work-item first.
fn crowds(batches: &[Batch], positions: impl Fn(&Strand) -> Vec<(u32, Mask)>) -> Vec<Crowd> {
    let mut lines = BTreeMap::new();
    for batch in batches {
        for (pc, lanes) in [&batch.strand].into_iter().chain(&batch.parked).flat_map(&positions) {
            let site = site_of(batch, pc);
            let order = lanes
                .lanes()
                .map(|lane| slowest_first(batch.crew.global_id(lane)))
                .min()
                .unwrap_or_default();
            let crowd =
                lines.entry(batch.execution.line(site)).or_insert(Crowd { site, order, count: 0 });
            crowd.order = crowd.order.min(order);
            crowd.count += lanes.count() as u64;
        }
    }
    let mut crowds: Vec<_> = lines.into_values().collect();
    crowds.sort_by_key(|crowd| crowd.order);
    crowds
}

/// The start of a loop is best named by the loop's own place.
fn site_of(batch: &Batch, pc: u32) -> SiteId {
    let steps = &batch.execution.plan().steps[pc as usize..];
    let closing = steps
        .iter()
        .find(|step| matches!(step.kind, StepKind::Repeat { target, .. } if target == pc));
    closing.unwrap_or(&steps[0]).site
}
