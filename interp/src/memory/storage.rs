//! The bytes behind a buffer, and which of them are set.
//!
//! Its methods take `&self`, and nothing orders them against a running kernel or each other. As in
//! OpenCL, that is left to the caller; the parent module says what happens if they race.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Tag;
use super::block::{Block, has_room_for};
use super::identity::Identity;
use super::marks::Marks;
use crate::LaunchError;
use crate::words::counted;

fn no_room_for_marks(size: usize) -> LaunchError {
    LaunchError::Limit(format!(
        "not enough memory to follow which of {} are set; try --check all,-uninitialized",
        counted(size as u64, "byte")
    ))
}

/// Whose memory a storage's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Device,
    /// The host has lent them.
    Host,
    /// The host has lent them for reading. They may lie in pages that cannot be written.
    HostReadOnly,
}

pub struct Storage {
    start: *mut u8,
    len: usize,
    owner: Owner,
    /// Holds the bytes if they are the device's.
    _block: Option<Block>,
    /// Absent if each launch may give the storage another address.
    identity: OnceLock<Arc<Identity>>,
    /// Made when first needed. If there is no memory
    /// for them then, they are *lost*: all bytes count as set, and launches that ask are refused.
    marks: OnceLock<Option<Marks>>,
    /// Every byte before this is set. Until there are marks, none after it is.
    set_prefix: AtomicUsize,
}

// SAFETY: the memory belongs to no thread, and is reached only through raw pointers.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    /// The mark of a byte that nothing has written.
    pub(crate) const NEVER_WRITTEN: u8 = 1;

    /// A storage that nothing has written. It reads as zero.
    pub fn unset(len: usize) -> Result<Arc<Self>, LaunchError> {
        let block = Block::zeroed(len)?;
        Ok(Self::new(block.start(), len, Owner::Device, Some(block), 0))
    }

    /// As [`Self::unset`], for a host program: kernels find it at the same address in every launch.
    pub fn for_memory_object(len: usize) -> Result<Arc<Self>, LaunchError> {
        Ok(Self::unset(len)?.with_identity())
    }

    pub fn zeroed(len: usize) -> Result<Arc<Self>, LaunchError> {
        let block = Block::zeroed(len)?;
        Ok(Self::new(block.start(), len, Owner::Device, Some(block), len))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Arc<Self>, LaunchError> {
        let storage = Self::zeroed(bytes.len())?;
        storage.write(0, bytes);
        Ok(storage)
    }

    /// A storage over the host's own memory, which counts as set and need not be aligned.
    ///
    /// # Safety
    /// `start` must be valid for `len` bytes for as long as the storage is used.
    pub unsafe fn from_host(start: *mut u8, len: usize) -> Arc<Self> {
        Self::new(start, len, Owner::Host, None, len).with_identity()
    }

    /// As [`Self::from_host`], but neither kernels nor tools write it.
    ///
    /// # Safety
    /// `start` must be readable for `len` bytes for as long as the storage is used.
    pub unsafe fn from_host_read_only(start: *mut u8, len: usize) -> Arc<Self> {
        Self::new(start, len, Owner::HostReadOnly, None, len).with_identity()
    }

    fn with_identity(self: Arc<Self>) -> Arc<Self> {
        self.identity.get_or_init(|| Arc::new(Identity::new()));
        self
    }

    fn new(
        start: *mut u8,
        len: usize,
        owner: Owner,
        block: Option<Block>,
        set_prefix: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            start,
            len,
            owner,
            _block: block,
            identity: OnceLock::new(),
            marks: OnceLock::new(),
            set_prefix: set_prefix.into(),
        })
    }

    /// A separate storage with the same bytes, set and unset alike, and the same addresses.
    pub fn duplicate(&self) -> Result<Arc<Self>, LaunchError> {
        let copy = Self::unset(self.len)?;
        copy.expect_writes(0..self.len, false);
        copy.copy_from(0, self, 0, self.len);
        self.identity.get().inspect(|&identity| _ = copy.identity.set(identity.clone()));
        Ok(copy)
    }

    /// Asks for huge pages for bytes that are all about to be written, and perhaps for their marks.
    pub(crate) fn expect_writes(&self, range: Range<usize>, with_marks: bool) {
        if self.owner == Owner::Device {
            // SAFETY: `at` checks that the range lies in the block.
            unsafe { oclemu_system::expect_writes(self.at(range.start, range.len()), range.len()) };
        }
        let doubtful = range.start.max(self.set_prefix())..range.end;
        if with_marks && !doubtful.is_empty() {
            self.make_marks().inspect(|marks| marks.expect_writes(doubtful));
        }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// Whether a kernel or a tool may write it.
    pub fn is_writable(&self) -> bool {
        self.owner != Owner::HostReadOnly
    }

    /// The lasting tag of each buffer or sub-buffer in it that a kernel has been given.
    pub fn addresses(&self) -> Vec<(Range<usize>, Tag)> {
        self.identity.get().map(|identity| identity.tags()).unwrap_or_default()
    }

    /// Gives a storage that has no lasting tags those of another, such as one that was captured.
    pub fn set_addresses(&self, addresses: impl IntoIterator<Item = (Range<usize>, Tag)>) {
        self.identity.get_or_init(|| Arc::new(Identity::restored(addresses)));
    }

    pub(super) fn tag(&self, window: Range<usize>) -> Option<Tag> {
        self.identity.get()?.tag(window)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// For mapping. Follow a write through it with [`Self::mark_set`].
    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    /// Panics if the range is outside the storage, as do the other methods.
    fn at(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(offset <= self.len && size <= self.len - offset, "range outside the storage");
        self.start.wrapping_add(offset)
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `at` checks the range, and `copy` allows overlap.
        unsafe { self.at(offset, into.len()).copy_to(into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `at` checks the range, and `copy` allows overlap.
        unsafe { self.at(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) }
        self.mark_set(offset..offset + bytes.len());
    }

    /// Copies bytes together with their state. The ranges may overlap.
    pub fn copy_from(&self, offset: usize, source: &Self, source_offset: usize, size: usize) {
        // SAFETY: `at` checks both ranges, and `copy` allows overlap.
        unsafe { self.at(offset, size).copy_from(source.at(source_offset, size), size) }
        if source.has_lost_marks() {
            self.marks.get_or_init(|| self.lose_marks());
        }
        if source_offset + size <= source.set_prefix.load(Relaxed) {
            return self.mark_set(offset..offset + size);
        }
        let set = source.set_prefix.load(Relaxed).saturating_sub(source_offset);
        if source.marks.get().is_none()
            && self.marks.get().is_none()
            && self.set_prefix.load(Relaxed) <= offset
        {
            return self.mark_set(offset..offset + set);
        }
        let (from, to) = (source_offset..source_offset + size, offset..offset + size);
        let (Some(theirs), Some(ours)) = (source.marks(from), self.marks(to)) else { return };
        // SAFETY: the marks are as long as the bytes, and `copy` allows overlap.
        unsafe { ours.add(offset).copy_from(theirs.add(source_offset), size) }
        self.note_unset(offset);
    }

    pub fn mark_set(&self, range: Range<usize>) {
        self.at(range.start, range.len());
        let prefix = self.set_prefix.load(Relaxed);
        if range.is_empty() || range.end <= prefix {
            return;
        }
        if (range.start > prefix || self.marks.get().is_some())
            && let Some(marks) = self.make_marks()
        {
            marks.set(range.start.max(prefix)..range.end);
        }
        if range.start <= prefix {
            self.extend_prefix(prefix..range.end);
        }
    }

    fn extend_prefix(&self, set: Range<usize>) {
        self.set_prefix.fetch_max(set.end, Relaxed);
        self.made_marks().inspect(|marks| marks.release(set));
    }

    /// The first byte in the range that is not set.
    pub fn first_unset(&self, range: Range<usize>) -> Option<usize> {
        self.at(range.start, range.len());
        let prefix = self.set_prefix.load(Relaxed);
        let mut doubtful = range.start.max(prefix)..range.end;
        let Some(marks) = self.made_marks() else { return doubtful.next() };
        let first = marks.first(doubtful, false);
        if range.start <= prefix {
            self.extend_prefix(prefix..first.unwrap_or(range.end));
        }
        first
    }

    /// The first byte in the range that is set.
    pub fn first_set(&self, range: Range<usize>) -> Option<usize> {
        self.at(range.start, range.len());
        if range.start < self.set_prefix.load(Relaxed).min(range.end) {
            return Some(range.start);
        }
        self.made_marks()?.first(range, true)
    }

    /// The stretches of bytes that are set, in order.
    pub fn set_ranges(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut end) = (Vec::new(), 0);
        while let Some(start) = self.first_set(end..self.len) {
            end = self.first_unset(start..self.len).unwrap_or(self.len);
            ranges.push(start..end);
        }
        ranges
    }

    /// Finds where the set bytes of each storage end, which spares a launch from looking at their
    /// marks, and makes sure that there is room for the marks of those that have unset bytes.
    pub(crate) fn prepare_marks<'a>(
        storages: impl Iterator<Item = &'a Self>,
    ) -> Result<(), LaunchError> {
        let mut size = 0;
        for storage in storages {
            storage.check_marks()?;
            if storage.first_unset(0..storage.len).is_some() && storage.marks.get().is_none() {
                size += storage.len;
            }
        }
        if has_room_for(size) { Ok(()) } else { Err(no_room_for_marks(size)) }
    }

    pub(crate) fn check_marks(&self) -> Result<(), LaunchError> {
        if self.has_lost_marks() { Err(no_room_for_marks(self.len)) } else { Ok(()) }
    }

    /// The first of the marks, unless they are lost. Only those of `range` may be used. Follow a
    /// write of any but zero with [`Self::note_unset`].
    #[inline]
    pub(super) fn marks(&self, range: Range<usize>) -> Option<*mut u8> {
        Some(self.make_marks()?.start(range))
    }

    fn make_marks(&self) -> Option<&Marks> {
        let make =
            || Marks::new(self.len, self.set_prefix.load(Relaxed)).or_else(|| self.lose_marks());
        self.marks.get_or_init(make).as_ref()
    }

    fn made_marks(&self) -> Option<&Marks> {
        self.marks.get()?.as_ref()
    }

    fn lose_marks(&self) -> Option<Marks> {
        self.set_prefix.store(self.len, Relaxed);
        None
    }

    fn has_lost_marks(&self) -> bool {
        matches!(self.marks.get(), Some(None))
    }

    /// Every byte before this is known to be set.
    pub(crate) fn set_prefix(&self) -> usize {
        self.set_prefix.load(Relaxed)
    }

    pub(crate) fn note_unset(&self, offset: usize) {
        self.set_prefix.fetch_min(offset, Relaxed);
    }
}
