//! The host's own memory. Other threads may be using it, so no reference to it is ever formed.

use std::ops::{Deref, Range};
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::sync::Arc;

use oclemu_interp::Storage;
use oclemu_order::Rows;

use crate::system;

/// The start of host memory that was handed to a call.
#[derive(Clone, Copy, Debug)]
pub struct HostPointer(usize);

impl HostPointer {
    /// # Safety
    /// The memory must be valid over the extent that the call's other arguments describe, for as
    /// long as the command or the memory object that is given it lasts.
    pub unsafe fn new(start: *mut u8) -> Option<Self> {
        NonNull::new(start).map(|start| Self(start.as_ptr().expose_provenance()))
    }

    pub(crate) fn address(self) -> usize {
        self.0
    }

    /// Whether any memory could have so many bytes from here.
    pub(super) fn holds(self, size: usize) -> bool {
        isize::try_from(self.0.saturating_add(size)).is_ok()
    }

    /// The rows must come from the call's other arguments.
    pub(super) fn block(self, rows: Rows) -> HostBlock {
        HostBlock(rows.shifted(self.0))
    }

    pub(super) fn as_storage(self, size: usize, is_read_only: bool) -> Arc<Storage> {
        let over = if is_read_only { Storage::from_host_read_only } else { Storage::from_host };
        // SAFETY: by the contract of `new`.
        unsafe { over(pointer(self.0), size) }
    }
}

/// Valid memory, by its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostBlock(Rows);

impl Deref for HostBlock {
    type Target = Rows;

    fn deref(&self) -> &Rows {
        &self.0
    }
}

fn pointer(address: usize) -> *mut u8 {
    with_exposed_provenance_mut(address)
}

impl HostBlock {
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.first_shared(other).is_some()
    }

    pub(crate) fn first_row(&self) -> Range<usize> {
        self.merged().iter().next().unwrap_or_default()
    }

    /// These bytes of a block that is one row.
    pub(crate) fn part(&self, bytes: Range<usize>) -> Self {
        assert!(bytes.end <= self.first_row().len(), "range outside the block");
        Self(Rows::from(bytes).shifted(self.offset))
    }

    /// False if a faulty host has given some of it back to the system.
    pub(crate) fn is_mapped(&self) -> bool {
        system::is_mapped(self.bounds())
    }

    /// The address of each row, with its place among the first `size` bytes of the packed rows.
    fn packed(&self, size: usize) -> impl Iterator<Item = (*mut u8, Range<usize>)> {
        let rows = self.merged();
        let starts = (0..size).step_by(rows.extent[0].max(1));
        let place = move |start| start..size.min(start + rows.extent[0]);
        rows.iter().zip(starts).map(move |(row, start)| (pointer(row.start), place(start)))
    }

    /// Up to `limit` bytes of the packed rows.
    pub(crate) fn read(&self, limit: usize) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes().min(limit)];
        for (row, place) in self.packed(bytes.len()) {
            // SAFETY: the block is valid, and `place` is no longer than the row.
            unsafe { row.copy_to(bytes[place.clone()].as_mut_ptr(), place.len()) }
        }
        bytes
    }

    pub(crate) fn write(&self, bytes: &[u8]) {
        for (row, place) in self.packed(bytes.len()) {
            // SAFETY: as in `read`.
            unsafe { row.copy_from(bytes[place.clone()].as_ptr(), place.len()) }
        }
    }

    /// The first byte that differs from `copy`, which `read` gave.
    pub(crate) fn first_change(&self, copy: &[u8]) -> Option<usize> {
        self.packed(copy.len()).find_map(|(row, place)| {
            // SAFETY: as in `read`.
            Some(place.start + unsafe { first_difference(row, &copy[place]) }?)
        })
    }

    /// For a block that is one row: the first stretches within `bytes` that differ from `copy`.
    pub(crate) fn changes(
        &self,
        copy: &[u8],
        bytes: Range<usize>,
        most: usize,
    ) -> Vec<Range<usize>> {
        /// Its end is sought byte by byte.
        const LONGEST_STRETCH: usize = 4096;
        let (mut next, end) = (bytes.start, bytes.end.min(copy.len()));
        let differs = |at: usize| self.part(at..at + 1).first_change(&copy[at..at + 1]).is_some();
        let stretches = std::iter::from_fn(|| {
            let rest = Some(next..end).filter(|rest| !rest.is_empty())?;
            let start = next + self.part(rest.clone()).first_change(&copy[rest])?;
            let limit = end.min(start + LONGEST_STRETCH);
            next = (start + 1..limit).find(|&at| !differs(at)).unwrap_or(limit);
            Some(start..next)
        });
        stretches.take(most).collect()
    }

    /// For a block that is one row: reads these bytes into `copy` again.
    pub(crate) fn refresh(&self, copy: &mut [u8], bytes: Range<usize>) {
        let bytes = bytes.start.min(copy.len())..bytes.end.min(copy.len());
        let from = pointer(self.part(bytes.clone()).offset);
        // SAFETY: `part` has checked the range.
        unsafe { from.copy_to(copy[bytes.clone()].as_mut_ptr(), bytes.len()) }
    }

    pub(super) fn fill(&self, byte: u8) {
        // SAFETY: the block is valid.
        self.iter().for_each(|row| unsafe { pointer(row.start).write_bytes(byte, row.len()) });
    }

    pub(super) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for row in self.merged().iter() {
            for start in row.clone().step_by(1 << 16) {
                hasher.update(&Self((start..row.end).into()).read(1 << 16));
            }
        }
        hasher.finalize()
    }

    /// The rows of a storage that have the same extent, with the address of each here.
    fn beside(
        &self,
        storage: &Storage,
        rows: &Rows,
    ) -> impl Iterator<Item = (*mut u8, Range<usize>)> {
        assert!(
            rows.extent == self.extent && rows.bounds().end <= storage.len(),
            "rows do not fit"
        );
        let (ours, theirs) = match [self.merged(), rows.merged()] {
            [ours, theirs] if ours.extent == theirs.extent => (ours, theirs),
            _ => (self.0, *rows),
        };
        ours.iter().map(|row| pointer(row.start)).zip(theirs.iter())
    }

    /// The two may overlap, as a buffer may live in the host's memory, and even be read-only there.
    pub(super) fn upload(&self, storage: &Storage, to: &Rows) {
        self.upload_unmarked(storage, to);
        to.merged().iter().for_each(|row| storage.mark_set(row));
    }

    /// As [`Self::upload`], but bytes that were unset stay so.
    pub(super) fn upload_unmarked(&self, storage: &Storage, to: &Rows) {
        for (from, row) in self.beside(storage, to) {
            // SAFETY: `beside` has checked the storage's range, and the block is valid.
            unsafe { copy_unless_same(from, storage.as_ptr().add(row.start), row.len()) }
        }
    }

    pub(super) fn download(&self, storage: &Storage, from: &Rows) {
        for (to, row) in self.beside(storage, from) {
            // SAFETY: as in `upload`.
            unsafe { copy_unless_same(storage.as_ptr().add(row.start), to, row.len()) }
        }
    }

    pub(super) fn copy_from(&self, source: &Self) {
        assert_eq!(self.extent, source.extent);
        for (to, from) in self.iter().zip(source.iter()) {
            // SAFETY: both blocks are valid.
            unsafe { copy_unless_same(pointer(from.start), pointer(to.start), to.len()) }
        }
    }
}

/// # Safety
/// As for [`std::ptr::copy`].
unsafe fn copy_unless_same(from: *mut u8, to: *mut u8, size: usize) {
    if from != to {
        // SAFETY: by the caller's promise.
        unsafe { from.copy_to(to, size) }
    }
}

/// # Safety
/// `start` must be readable for as long as `copy` is.
unsafe fn first_difference(start: *const u8, copy: &[u8]) -> Option<usize> {
    const CHUNK: usize = 4096;
    // SAFETY: by the caller's promise.
    unsafe {
        let differs = |&(index, chunk): &(usize, &[u8])| {
            libc::memcmp(start.add(index * CHUNK).cast(), chunk.as_ptr().cast(), chunk.len()) != 0
        };
        let first = copy.chunks(CHUNK).enumerate().find(differs)?.0 * CHUNK;
        (first..copy.len()).find(|&at| start.add(at).read() != copy[at])
    }
}
