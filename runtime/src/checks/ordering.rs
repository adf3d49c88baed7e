//! Finds two commands that touch the same bytes with nothing to order them.
//!
//! Each command, as it ends, is compared with the earlier uses of its memory that its clock does not
//! have. So the order in which the two happened to run makes no difference.

use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_order::{Clock, History, Order, Stamp};
use parking_lot::Mutex;

use super::{Fault, in_flight};
use crate::command::{Bytes, Origin, Usage};
use crate::memory::Allocation;

const MOST_USES_KEPT: usize = 256;

static ORDER: Mutex<Order> = Mutex::new(Order::new());
/// Those of the transfers that read and write the host's own memory.
static USES_OF_HOST: Mutex<History<Use>> = Mutex::new(History::new(MOST_USES_KEPT));

pub(crate) struct Use {
    origin: Arc<Origin>,
    reads: Bytes,
    writes: Bytes,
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
pub(crate) fn command_ended(origin: &Arc<Origin>, clock: &mut Clock, usages: Vec<Usage>) -> Stamp {
    let (stamp, settled) = {
        let mut order = ORDER.lock();
        (order.end(clock), order.settled().clone())
    };
    in_flight::command_ended(origin, stamp);
    if !super::is_on(Kind::UnorderedCommands) {
        return stamp;
    }
    for Usage { allocation, reads, writes } in usages {
        if !reads.has_any() && !writes.has_any() {
            continue;
        }
        let new = Use { origin: origin.clone(), reads, writes };
        let mut history = allocation.as_ref().map_or(&USES_OF_HOST, |it| &it.history).lock();
        let fault = history.unordered(clock).find_map(|it| hazard(it, &new, allocation.as_deref()));
        history.record(stamp, new, &settled);
        drop(history);
        fault.into_iter().for_each(Fault::report);
    }
    stamp
}

/// It is reported at the command that was enqueued later, which is the one to mend.
fn hazard(one: &Use, other: &Use, allocation: Option<&Allocation>) -> Option<Fault> {
    let is_first = one.origin.number < other.origin.number;
    let (first, second) = if is_first { (one, other) } else { (other, one) };
    let pairs = [
        ("read-after-write", (&first.writes, "writes"), (&second.reads, "reads")),
        ("write-after-write", (&first.writes, "writes"), (&second.writes, "writes")),
        ("write-after-read", (&first.reads, "reads"), (&second.writes, "writes")),
    ];
    let (class, verbs, (offset, spans)) =
        pairs.into_iter().find_map(|(class, first, second)| {
            Some((class, [first.1, second.1], first.0.first_shared(second.0)?))
        })?;
    let (first, second) = (&first.origin, &second.origin);
    let bytes = match allocation {
        Some(allocation) => format!("byte {offset} of {allocation}"),
        None => "memory of the host's".into(),
    };
    let is_one_queue = first.ticket.queue == second.ticket.queue;
    let (queue, alternative) = match is_one_queue {
        true => ("the same out-of-order queue", "enqueue a barrier between them"),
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
