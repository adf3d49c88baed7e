//! The bytes behind a buffer, and which of them are set.
//!
//! Work-groups on several threads share a storage, and a faulty kernel races on it, so no
//! reference to its bytes is ever formed: every access goes through a raw pointer.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Tag;
use super::identity::Identity;
use crate::LaunchError;
use crate::words::counted;

/// Zeroed heap memory. `calloc` maps large blocks lazily, which an aligned allocation would not.
struct Block {
    allocation: NonNull<u8>,
    start: *mut u8,
}

impl Block {
    /// The size of a `long16`.
    const ALIGN: usize = 128;

    fn zeroed(size: usize) -> Result<Self, LaunchError> {
        // SAFETY: `calloc` takes any size.
        let allocation = unsafe { libc::calloc(size.saturating_add(Self::ALIGN), 1) };
        let allocation = NonNull::new(allocation.cast::<u8>()).ok_or_else(|| {
            LaunchError::Limit(format!("not enough memory for a buffer of {size} bytes"))
        })?;
        let start = allocation.as_ptr().wrapping_add(allocation.align_offset(Self::ALIGN));
        Ok(Self { allocation, start })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it came from `calloc`, and is freed only here.
        unsafe { libc::free(self.allocation.as_ptr().cast()) }
    }
}

/// Whether so many bytes could be had now. Most allocations that fail would end the process.
pub(crate) fn has_room_for(size: usize) -> bool {
    const WORTH_ASKING: usize = 64 << 20;
    size < WORTH_ASKING || std::hint::black_box(Block::zeroed(size)).is_ok()
}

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
    /// A byte for each byte, zero where it is set. Made when first needed. If there is no memory
    /// for them then, they are *lost*: all bytes count as set, and launches that ask are refused.
    marks: OnceLock<Option<Block>>,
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
        Ok(Self::new(block.start, len, Owner::Device, Some(block), 0))
    }

    /// As [`Self::unset`], for a host program: kernels find it at the same address in every launch.
    pub fn for_memory_object(len: usize) -> Result<Arc<Self>, LaunchError> {
        Ok(Self::unset(len)?.with_identity())
    }

    pub fn zeroed(len: usize) -> Result<Arc<Self>, LaunchError> {
        let block = Block::zeroed(len)?;
        Ok(Self::new(block.start, len, Owner::Device, Some(block), len))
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
        // Every page is about to be written, and faulting in small ones would take most of the time.
        #[cfg(target_os = "linux")]
        if self.len >= 4 << 20 {
            let skip = copy.start.align_offset(2 << 20);
            // SAFETY: the range lies in the copy's own block, and the advice changes no contents.
            unsafe {
                libc::madvise(copy.start.add(skip).cast(), self.len - skip, libc::MADV_HUGEPAGE)
            };
        }
        copy.copy_from(0, self, 0, self.len);
        self.identity.get().inspect(|&identity| _ = copy.identity.set(identity.clone()));
        Ok(copy)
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
        let Some(marks) = self.marks(0..0) else { return };
        // SAFETY: the marks are as long as the bytes.
        unsafe {
            match source.made_marks() {
                Some(theirs) => marks.add(offset).copy_from(theirs.add(source_offset), size),
                None => {
                    marks.add(offset).write_bytes(Self::NEVER_WRITTEN, size);
                    marks.add(offset).write_bytes(0, set.min(size));
                }
            }
        }
        self.note_unset(offset);
    }

    pub fn mark_set(&self, range: Range<usize>) {
        self.at(range.start, range.len());
        let prefix = self.set_prefix.load(Relaxed);
        if range.is_empty() || range.end <= prefix {
            return;
        }
        if (range.start > prefix || self.marks.get().is_some())
            && let Some(marks) = self.marks(0..0)
        {
            // SAFETY: the marks are as long as the bytes.
            unsafe { marks.add(range.start).write_bytes(0, range.len()) }
        }
        if range.start <= prefix {
            self.set_prefix.fetch_max(range.end, Relaxed);
        }
    }

    /// The first byte in the range that is not set.
    pub fn first_unset(&self, range: Range<usize>) -> Option<usize> {
        self.at(range.start, range.len());
        let prefix = self.set_prefix.load(Relaxed);
        let mut doubtful = range.start.max(prefix)..range.end;
        let Some(marks) = self.made_marks() else { return doubtful.next() };
        // SAFETY: the marks are as long as the bytes.
        let word_is_set = |at: usize| unsafe { marks.add(at).cast::<u64>().read_unaligned() == 0 };
        while doubtful.len() >= 8 && word_is_set(doubtful.start) {
            doubtful.start += 8;
        }
        // SAFETY: as above.
        let first = doubtful.find(|&at| unsafe { marks.add(at).read() != 0 });
        if range.start <= prefix {
            self.set_prefix.fetch_max(first.unwrap_or(range.end), Relaxed);
        }
        first
    }

    /// The stretches of bytes that are set, in order.
    pub fn set_ranges(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut start) = (Vec::new(), 0);
        while start < self.len {
            let end = self.first_unset(start..self.len).unwrap_or(self.len);
            ranges.extend((start < end).then_some(start..end));
            let Some(marks) = self.made_marks() else { break };
            // SAFETY: the marks are as long as the bytes.
            let is_set = |&at: &usize| unsafe { marks.add(at).read() == 0 };
            start = (end + 1..self.len).find(is_set).unwrap_or(self.len);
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

    /// One mark for each byte, unless they are lost. Follow a write of any but zero with
    /// [`Self::note_unset`].
    pub(crate) fn marks(&self, _range: Range<usize>) -> Option<*mut u8> {
        let make = || {
            let Ok(block) = Block::zeroed(self.len) else { return self.lose_marks() };
            let prefix = self.set_prefix.load(Relaxed);
            // SAFETY: the block is `len` bytes long.
            unsafe { block.start.add(prefix).write_bytes(Self::NEVER_WRITTEN, self.len - prefix) }
            Some(block)
        };
        self.marks.get_or_init(make).as_ref().map(|block| block.start)
    }

    fn made_marks(&self) -> Option<*mut u8> {
        Some(self.marks.get()?.as_ref()?.start)
    }

    fn lose_marks(&self) -> Option<Block> {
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
