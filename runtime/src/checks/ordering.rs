//! Finds two commands that touch the same bytes with nothing to order them.
//!
//! Each command, as it ends, is compared with the earlier uses of its memory that its clock does not
//! have. So the order in which the two happened to run makes no difference.

use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_order::{Clock, Hazard, History, Order};
use parking_lot::Mutex;

use super::{Fault, in_flight};
use crate::Memory;
use crate::command::{Bytes, Origin, Usage};
use crate::memory::{Allocation, Grain};

const MOST_USES_KEPT: usize = 256;

static ORDER: Mutex<Order> = Mutex::new(Order::new());
/// Those of the transfers that read and write the host's own memory.
static USES_OF_HOST: Mutex<History<Use>> = Mutex::new(History::new(MOST_USES_KEPT));

pub(crate) struct Use {
    origin: Arc<Origin>,
    reads: Bytes,
    writes: Bytes,
    /// The bytes of the buffers and images that the command was given.
    objects: Range<usize>,
}

/// A kernel's scattered accesses can take nearly as much room as the memory does.
pub(crate) fn history_for(size: usize) -> History<Use> {
    History::new(((256 << 20) / size.max(1)).clamp(4, MOST_USES_KEPT))
}

pub fn command_enqueued() -> Clock {
    ORDER.lock().enqueue()
}

/// The commands that the host knows to have ended.
pub fn known() -> Clock {
    ORDER.lock().host().clone()
}

/// Whether any two commands so far have been unordered.
pub fn has_forked() -> bool {
    ORDER.lock().has_forked()
}

/// The host is about to learn that these commands have ended.
pub fn observe(clock: &Clock) {
    let known = {
        let mut order = ORDER.lock();
        order.observe(clock);
        order.host().clone()
    };
    in_flight::observe(&known);
}

/// For a sign from which the host may conclude that some command has ended, without naming it.
pub fn observe_all() {
    let ended = ORDER.lock().ended();
    observe(&ended);
}

/// Adds the command to its own clock.
pub(crate) fn command_ended(
    origin: &Arc<Origin>,
    clock: &mut Clock,
    usages: Vec<Usage>,
    memories: &[&Arc<Memory>],
) {
    let (stamp, settled) = {
        let mut order = ORDER.lock();
        (order.end(clock), order.settled().clone())
    };
    origin.stamp.get_or_init(|| stamp);
    if !super::is_on(Kind::UnorderedCommands) {
        return;
    }
    for Usage { allocation, reads, writes } in usages {
        // Atomics may order what commands and the host do there.
        let grain = allocation.as_ref().and_then(|allocation| Some(allocation.shared?.0));
        if grain == Some(Grain::FineWithAtomics) || !(reads.has_any() || writes.has_any()) {
            continue;
        }
        let objects =
            allocation.as_ref().filter(|_| grain.is_none()).and_then(|it| it.covered_by(memories));
        let new =
            Use { origin: origin.clone(), reads, writes, objects: objects.unwrap_or_default() };
        let mut history = allocation.as_ref().map_or(&USES_OF_HOST, |it| &it.history).lock();
        let fault = history.unordered(clock).find_map(|it| hazard(it, &new, allocation.as_deref()));
        history.record(stamp, new, &settled);
        drop(history);
        fault.into_iter().for_each(Fault::report);
    }
}

/// A launch that is seen to use the allocation, and that is not among the `known` commands.
pub(crate) fn unobserved_user(allocation: &Allocation, known: &Clock) -> Option<Arc<Origin>> {
    let history = allocation.history.lock();
    history.unordered(known).find(|it| it.origin.launch.is_some()).map(|it| it.origin.clone())
}

/// It is reported at the command that was enqueued later, which is the one to mend.
fn hazard(one: &Use, other: &Use, allocation: Option<&Allocation>) -> Option<Fault> {
    let is_first = one.origin.number < other.origin.number;
    let (first, second) = if is_first { (one, other) } else { (other, one) };
    let found = Hazard::ALL.into_iter().find_map(|hazard| {
        let earlier = if hazard.earlier_writes { &first.writes } else { &first.reads };
        let later = if hazard.later_writes { &second.writes } else { &second.reads };
        Some((hazard.class(), hazard.verbs(), earlier.first_shared(later)?))
    });
    let Some((class, verbs, (offset, spans))) = found else {
        return across_devices(first, second, allocation?);
    };
    let (first, second) = (&first.origin, &second.origin);
    let bytes = match allocation {
        Some(allocation) => format!("byte {offset} of {allocation}"),
        None => "memory of the host's".into(),
    };
    let is_one_queue = first.ticket.queue == second.ticket.queue;
    let (queue, alternative) = match is_one_queue {
        true => ("the same out-of-order queue", "enqueue a barrier between them"),
        false if first.device != second.device => ("another device", "wait for that command first"),
        false => ("another queue", "wait for that command first"),
    };
    let message = format!(
        "{second} {} {bytes}, which {first} {} on {queue}, and nothing orders the two",
        verbs[1], verbs[0]
    );
    let fault = Fault::of(Kind::UnorderedCommands, class, second, message)
        .with_access(second, spans[1], verbs[1])
        .with_command(first)
        .with_access(first, spans[0], verbs[0])
        .help(format!("put the event of {first} in this call's wait list, or {alternative}"));
    Some(match allocation {
        Some(allocation) => allocation.placed(fault),
        None => fault,
    })
}

/// A driver moves whole objects between devices, so two may not share one even byte by byte.
fn across_devices(first: &Use, second: &Use, allocation: &Allocation) -> Option<Fault> {
    let (ours, theirs) = (&first.objects, &second.objects);
    let is_shared = ours.start.max(theirs.start) < ours.end.min(theirs.end);
    let is_written = first.writes.has_any() || second.writes.has_any();
    let (first, second) = (&first.origin, &second.origin);
    (first.device != second.device && is_shared && is_written).then(|| {
        let message = format!(
            "{second} uses {allocation} that {first} uses on another device, one of the two writes \
             it, and nothing orders them"
        );
        let help = format!(
            "put the event of {first} in this call's wait list, or give each device a sub-buffer"
        );
        allocation.placed(
            Fault::of(Kind::UnorderedCommands, "devices", second, message)
                .with_command(first)
                .help(help),
        )
    })
}
