//! What the executor tells the detector, and what it hears back.

use std::ops::Range;

/// Lanes `lane..lane + count`, all of one group, touch `offset + i * stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub lane: u32,
    pub count: u32,
    pub offset: u64,
    pub stride: u32,
}

impl Run {
    #[inline]
    pub fn single(lane: u32, offset: u64) -> Self {
        Self { lane, count: 1, offset, stride: 0 }
    }

    /// Each lane with its offset.
    #[inline]
    pub fn lanes(self) -> impl Iterator<Item = (u32, u64)> {
        (0..self.count).map(move |i| (self.lane + i, self.offset_of(i)))
    }

    /// The lanes with these indices.
    #[inline]
    pub(crate) fn part(self, indices: Range<u32>) -> Self {
        let (lane, offset) = (self.lane + indices.start, self.offset_of(indices.start));
        Self { lane, count: indices.len() as u32, offset, ..self }
    }

    #[inline]
    pub(crate) fn offset_of(self, index: u32) -> u64 {
        self.offset + u64::from(index) * u64::from(self.stride)
    }
}

/// Whether each lane of `later` has the offset that it has in `earlier`. Both are in the order of
/// their lanes, or else the answer may be a false no.
pub(crate) fn repeats_lanes(earlier: impl Iterator<Item = Run>, later: &[Run]) -> bool {
    let mut earlier = earlier.peekable();
    later.iter().all(|&(mut run)| {
        while run.count > 0 {
            while earlier.next_if(|old| old.lane + old.count <= run.lane).is_some() {}
            let Some(old) = earlier.peek().filter(|old| old.lane <= run.lane) else { return false };
            let shared = run.count.min(old.lane + old.count - run.lane);
            if old.offset_of(run.lane - old.lane) != run.offset
                || shared > 1 && old.stride != run.stride
            {
                return false;
            }
            run = run.part(shared..run.count);
        }
        true
    })
}

/// One instruction's accesses to one memory, all in bounds.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub memory: Memory,
    pub site: u32,
    /// Bytes for each lane.
    pub size: u32,
    pub runs: &'a [Run],
}

/// Offsets count from the start of the storage, or of the group's own copy of a local allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub space: Space,
    /// One of the detector's storages, or any small number for a local allocation.
    pub index: u32,
}

/// The kinds of memory that have a fence flag of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Local,
    Global,
    Image,
}

impl Space {
    pub(crate) const ALL: [Self; 3] = [Self::Local, Self::Global, Self::Image];
}

/// Fence flags, with the values of `CLK_LOCAL_MEM_FENCE` and the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spaces(pub u32);

impl Spaces {
    pub fn has(self, space: Space) -> bool {
        self.0 & 1 << space as u32 != 0
    }
}

/// Whom an atomic operation or a fence can synchronise with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    SubGroup,
    Group,
    Device,
}

#[derive(Clone, Copy, Debug)]
pub struct Fence {
    pub spaces: Spaces,
    pub scope: Scope,
    pub acquire: bool,
    pub release: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    /// Whether the kernel uses the value that was read. If not, it cannot tell which releases came
    /// first, and so acquires none of them.
    pub reads: bool,
    pub writes: bool,
    pub scope: Scope,
    pub acquire: bool,
    pub release: bool,
    /// A function of OpenCL C 1.2, which has no order of its own. As on real devices, it releases
    /// what a fence of any scope came after, and it acquires.
    pub legacy: bool,
}

impl Atomic {
    pub(crate) fn kind(self, space: Space) -> Kind {
        let is_narrow = self.scope != Scope::Device && !self.legacy;
        match self.writes {
            false => Kind::AtomicRead,
            true if is_narrow && space != Space::Local => Kind::GroupAtomicWrite,
            true => Kind::AtomicWrite,
        }
    }
}

/// The values of a store.
///
/// The detector has them written while it holds its lock on those bytes. That is how a store on
/// another thread, or by a later lane, can tell whether it repeats the value.
pub trait Store {
    /// Whether the lane, whose value starts at `offset`, would change any of these bytes.
    fn changes(&self, lane: u32, offset: u64, bytes: Range<u64>) -> bool;

    /// True only if all the lanes of a run store the same value.
    fn are_alike(&self, _: Run) -> bool {
        false
    }

    fn write(&mut self, run: Run);

    /// `runs` are all those of the event.
    fn write_all(&mut self, runs: &[Run]) {
        runs.iter().for_each(|&run| self.write(run));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Write,
    Read,
    AtomicWrite,
    AtomicRead,
    /// An atomic write to global memory that is atomic only within its group.
    GroupAtomicWrite,
}

impl Kind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Write, Self::Read, Self::AtomicWrite, Self::AtomicRead, Self::GroupAtomicWrite];

    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead)
    }

    #[inline]
    pub(crate) const fn bit(self) -> u8 {
        1 << self as u8
    }

    /// The bits of the kinds that this one can race with.
    #[inline]
    pub(crate) const fn rivals(self) -> u8 {
        let (write, narrow) = (Self::Write.bit(), Self::GroupAtomicWrite.bit());
        match self {
            Self::Write | Self::GroupAtomicWrite => u8::MAX,
            Self::Read => write | narrow | Self::AtomicWrite.bit(),
            Self::AtomicWrite => write | narrow | Self::Read.bit(),
            Self::AtomicRead => write | narrow,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    /// The group's linear id.
    pub group: u64,
    /// The linear id in the group.
    pub local: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub item: Item,
    pub site: u32,
    pub kind: Kind,
}

/// An access of the latest event that races with an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub lane: u32,
    /// A byte that both touch.
    pub offset: u64,
    pub earlier: Access,
    pub later: Access,
    /// The site of a barrier between the two, whose flags do not cover this memory.
    pub barrier: Option<u32>,
    /// Both store the same value.
    pub same_value: bool,
}
