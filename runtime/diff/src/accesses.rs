//! Which work-item touches which bytes.

use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::{Batch, Execution, Observer, Options, Purpose, Storage, Tag};
use oclemu_ir::AddressSpace;
use oclemu_report::Place;
use oclemu_source::Span;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::emulation::Emulation;

#[derive(Clone, Debug)]
pub struct Writer {
    pub work_item: [u64; 3],
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    /// One of the launch's memories, whichever argument reaches it.
    Memory(usize),
    /// A local allocation, and the group that has it.
    Local(Tag, u64),
}

pub(crate) struct Access {
    pub work_item: [u64; 3],
    pub span: Span,
    pub location: Location,
    pub bytes: Range<usize>,
    pub reads: bool,
    pub writes: bool,
}

/// The last writer of each byte, which is given as a slot and an offset.
pub(crate) fn last_writers(
    emulation: &Emulation,
    bytes: &[(usize, usize)],
) -> Result<Vec<Option<Writer>>, Error> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let in_memory = |&(slot, offset): &(usize, usize)| {
        let window = emulation.inputs.window(slot)?;
        Some((window.memory, window.offset + offset))
    };
    let mut writers: std::collections::BTreeMap<_, _> =
        bytes.iter().filter_map(in_memory).map(|byte| (byte, None)).collect();
    watch(emulation, |access| {
        if let (Location::Memory(memory), true) = (access.location, access.writes) {
            for (_, writer) in
                writers.range_mut((memory, access.bytes.start)..(memory, access.bytes.end))
            {
                *writer = Some((access.work_item, access.span));
            }
        }
    })?;
    let writer = |byte| {
        let (work_item, span) = writers[&in_memory(byte)?]?;
        Some(Writer { work_item, place: Place::of(span, &emulation.module.sources) })
    };
    Ok(bytes.iter().map(writer).collect())
}

/// Runs the launch, and reports each access to global or local memory.
pub(crate) fn watch(emulation: &Emulation, report: impl FnMut(Access) + Send) -> Result<(), Error> {
    let (launch, options, memories) = emulation.launch(emulation.module.clone())?;
    let (options, report) = (Options { threads: 1, timeout: None, ..options }, Mutex::new(report));
    let memories = &memories.storages.iter().map(identity).zip(0..).collect();
    oclemu_interp::run_with_children(&launch, &options, &|launch, options| {
        let execution = Execution::new(launch, options, Purpose::Run)?;
        oclemu_interp::run_observed(&execution, &|| Watcher { memories, report: &report })
    })?;
    Ok(())
}

fn identity(storage: &Arc<Storage>) -> usize {
    Arc::as_ptr(storage).addr()
}

struct Watcher<'a, F> {
    /// The index of each memory, by the identity of its storage.
    memories: &'a FxHashMap<usize, usize>,
    report: &'a Mutex<F>,
}

impl<F: FnMut(Access)> Observer for Watcher<'_, F> {
    fn access(&mut self, batch: &Batch, access: &oclemu_interp::Access) {
        let execution = batch.execution();
        let allocation = execution.allocation(access.tag);
        let window = allocation
            .storage()
            .and_then(|(storage, start)| Some((*self.memories.get(&identity(storage))?, start)));
        if window.is_none() && allocation.space != AddressSpace::Local {
            return;
        }
        let (range, span) =
            (execution.launch().range, execution.plan().sites[access.site.index()].span);
        let (reads, writes) = (access.touch.reads(), access.touch.writes());
        let mut report = self.report.lock();
        for (lane, offset) in access.runs.iter().flat_map(|run| run.lanes()) {
            let work_item = batch.global_id(lane as usize);
            let (location, base) = match window {
                Some((memory, start)) => (Location::Memory(memory), start),
                None => {
                    let group = range.work_item(work_item).map_or(0, |item| item.group);
                    (Location::Local(access.tag, group), 0)
                }
            };
            let start = base + offset as usize;
            let bytes = start..start + access.bytes as usize;
            report(Access { work_item, span, location, bytes, reads, writes });
        }
    }
}
