//! Which bytes each command touches, and two that touch the same ones with nothing between them.

use std::ops::Range;
use std::sync::Arc;

use oclemu_image::Layout;
use oclemu_interp::Kind;
use oclemu_order::{Clock, Hazard, History, Rows, Stamp};
use oclemu_runtime::foreign::HostStack;
use parking_lot::Mutex;

use super::{Fault, Faults};
use crate::driver::Handle;

/// How many uses of one allocation are kept to compare with.
const HISTORY: usize = 32;
/// A larger buffer is destroyed at its release, since the program may need the room.
const LARGEST_KEPT: usize = 256 << 10;

/// A buffer or an image.
pub struct Memory {
    /// Sub-buffers share their parent's.
    allocation: Arc<Mutex<Allocation>>,
    bytes: Range<usize>,
    layout: Option<Layout>,
    /// Whether it may go into quarantine.
    pub may_be_kept: bool,
}

struct Allocation {
    history: History<Use>,
    mappings: Vec<Mapping>,
}

struct Mapping {
    pointer: usize,
    bytes: Rows,
    writes: bool,
    site: HostStack,
}

struct Use {
    /// Such as `clEnqueueWriteBuffer` or ``kernel `scale` ``.
    what: Arc<str>,
    site: HostStack,
    bytes: Bytes,
    writes: bool,
}

/// Bytes of an allocation.
#[derive(Clone)]
pub enum Bytes {
    Rows(Rows),
    /// In ascending order.
    Ranges(Arc<[Range<usize>]>),
}

/// Part of a memory object, as a call gives it.
#[derive(Clone)]
pub enum Region {
    Bytes(Rows),
    /// The origin and the extent.
    Pixels([usize; 3], [usize; 3]),
    /// What the emulator has touched, counted from the start of the allocation.
    Emulated(Arc<[Range<usize>]>),
}

#[derive(Clone)]
pub struct Touch {
    pub memory: Handle,
    pub region: Region,
    pub writes: bool,
}

impl Bytes {
    fn first_shared(&self, other: &Self) -> Option<usize> {
        match (self, other) {
            (Self::Rows(ours), Self::Rows(theirs)) => ours.first_shared(theirs),
            (Self::Ranges(ours), Self::Ranges(theirs)) => ours.iter().find_map(|range| {
                let next = theirs.get(theirs.partition_point(|it| it.end <= range.start))?;
                (next.start < range.end).then(|| next.start.max(range.start))
            }),
            (Self::Ranges(ranges), Self::Rows(rows)) | (Self::Rows(rows), Self::Ranges(ranges)) => {
                ranges.iter().find_map(|range| rows.first_shared(&range.clone().into()))
            }
        }
    }
}

impl Memory {
    /// `is_own` unless it lies in the host's memory or in another object.
    pub fn new(size: usize, layout: Option<Layout>, is_own: bool) -> Self {
        let allocation = Allocation { history: History::new(HISTORY), mappings: Vec::new() };
        let may_be_kept = is_own && size <= LARGEST_KEPT;
        Self { allocation: Arc::new(allocation.into()), bytes: 0..size, layout, may_be_kept }
    }

    pub fn part(&self, bytes: Range<usize>) -> Self {
        Self { allocation: self.allocation.clone(), bytes, layout: None, may_be_kept: false }
    }

    /// The bytes that one pixel takes, or 0 if that is not known.
    pub fn pixel_size(&self) -> usize {
        self.layout.map_or(0, |layout| layout.pitch[0])
    }

    fn rows(&self, region: &Region) -> Option<Rows> {
        match *region {
            Region::Bytes(rows) => Some(rows.shifted(self.bytes.start)),
            Region::Pixels(origin, [width, height, depth]) => {
                let pitch @ [pixel, row, slice] = self.layout?.pitch;
                let offset = (0..3).map(|axis| origin[axis] * pitch[axis]).sum();
                Some(Rows { offset, pitch: [row, slice], extent: [width * pixel, height, depth] })
            }
            Region::Emulated(_) => None,
        }
    }

    pub(super) fn map(&self, pointer: usize, touch: &Touch, site: &HostStack) {
        let mapping = |bytes| Mapping { pointer, bytes, writes: touch.writes, site: site.clone() };
        self.allocation.lock().mappings.extend(self.rows(&touch.region).map(mapping));
    }

    /// Gives what the mapping writes back.
    pub(super) fn unmap(&self, pointer: usize) -> Option<Bytes> {
        let mappings = &mut self.allocation.lock().mappings;
        let mapping = mappings.remove(mappings.iter().rposition(|it| it.pointer == pointer)?);
        mapping.writes.then_some(Bytes::Rows(mapping.bytes))
    }

    pub(super) fn bytes_of(&self, region: &Region) -> Option<Bytes> {
        match region {
            Region::Emulated(ranges) => Some(Bytes::Ranges(ranges.clone())),
            region => self.rows(region).map(Bytes::Rows),
        }
    }

    /// For a kernel's argument, of which it is not known what the kernel does with it.
    pub(super) fn check_not_mapped(&self, user: impl FnOnce() -> String, faults: &mut Faults) {
        self.check_mappings(user, &Bytes::Rows(self.bytes.clone().into()), false, faults);
    }

    pub(super) fn check_mappings(
        &self,
        user: impl FnOnce() -> String,
        bytes: &Bytes,
        writes: bool,
        faults: &mut Faults,
    ) {
        let allocation = self.allocation.lock();
        let conflicts = |it: &&Mapping| {
            (it.writes || writes) && bytes.first_shared(&Bytes::Rows(it.bytes)).is_some()
        };
        if let Some(mapping) = allocation.mappings.iter().find(conflicts) {
            let purpose = if mapping.writes { "writing" } else { "reading" };
            faults.add(Fault {
                kind: Kind::Api,
                class: "mapped",
                message: format!("{} uses memory that is mapped for {purpose}", user()),
                related: vec![(mapping.site.clone(), "it was mapped here".into())],
                help: "unmap it first",
            });
        }
    }

    /// Compares a command's use with the earlier ones, and keeps it. `clocks` are the command's
    /// own, and that of the commands which no later one can be unordered with.
    pub(super) fn record(
        &self,
        (what, bytes, writes): (&Arc<str>, Bytes, bool),
        stamp: Stamp,
        [clock, settled]: [&Clock; 2],
        faults: &mut Faults,
    ) {
        let history = &mut self.allocation.lock().history;
        let rivals = history.unordered(clock).filter(|other| other.writes || writes);
        let rival = rivals.filter_map(|it| Some((it, bytes.first_shared(&it.bytes)?))).next();
        if let Some((other, byte)) = rival {
            let hazard = Hazard { earlier_writes: other.writes, later_writes: writes };
            let [did, does] = hazard.verbs();
            faults.add(Fault {
                kind: Kind::UnorderedCommands,
                class: hazard.class(),
                message: format!(
                    "{what} {does} byte {} of a memory object, which {} {did}, and nothing orders the two",
                    byte.saturating_sub(self.bytes.start),
                    other.what
                ),
                related: vec![(other.site.clone(), format!("{} is enqueued here", other.what))],
                help: "put the event of the earlier command in the wait list of the later one",
            });
        }
        history.record(
            stamp,
            Use { what: what.clone(), site: faults.site.clone(), bytes, writes },
            settled,
        );
    }
}
