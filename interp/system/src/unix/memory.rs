//! Pages of memory.

use std::io;
use std::ops::Range;

pub fn page_size() -> usize {
    // SAFETY: it only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// False if the first or the last of these addresses has been given back to the system.
pub fn is_mapped(addresses: Range<usize>) -> bool {
    let [first, last] =
        [addresses.start, addresses.end.saturating_sub(1)].map(|it| it - it % page_size());
    let is_mapped = |page: usize| {
        // SAFETY: it takes any address, and writes one byte.
        let status = unsafe { libc::mincore(page as _, 1, &mut 0) };
        status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
    };
    addresses.is_empty() || (is_mapped(first) && (last == first || is_mapped(last)))
}

/// Tells the system that every page of the range is about to be written.
///
/// # Safety
/// The range must lie in one allocation.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub unsafe fn expect_writes(start: *mut u8, length: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents.
    unsafe {
        advise(start, length, 2 << 20, libc::MADV_HUGEPAGE)
    }
}

/// Tells the system that the range need take no memory until it is next written.
///
/// # Safety
/// The range must lie in one heap allocation, and hold only zeros.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub unsafe fn discard_zeros(start: *mut u8, length: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: private memory that has been discarded reads as zeros, and no page is larger.
    unsafe {
        advise(start, length, 64 << 10, libc::MADV_DONTNEED)
    }
}

/// Gives the advice for the whole blocks of `align` bytes within a range.
#[cfg(target_os = "linux")]
unsafe fn advise(start: *mut u8, length: usize, align: usize, advice: libc::c_int) {
    let skip = start.align_offset(align);
    if let length @ 1.. = length.saturating_sub(skip) / align * align {
        // SAFETY: the range is the caller's, who vouches for the effect.
        unsafe { libc::madvise(start.add(skip).cast(), length, advice) };
    }
}

/// Zeroed memory that takes room only where it is touched, and so can tell where that was.
pub struct Pages(memmap2::MmapRaw);

impl Pages {
    pub fn new(size: usize) -> Option<Self> {
        let pages = memmap2::MmapOptions::new().len(size).no_reserve_swap().map_anon().ok()?;
        // It fails only where there are no huge pages.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::NoHugePage);
        Some(Self(pages.into()))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Makes the pages that hold these offsets zero and untouched again. Returns whether a later
    /// touch will show, as it does not in a process that locks its memory.
    pub fn discard(&self, offsets: Range<usize>) -> bool {
        let pages = crate::pages_covering(offsets, self.size());
        let start = self.start().wrapping_add(pages.start);
        // SAFETY: the pages are our own, and are reached only through raw pointers.
        let status = unsafe { libc::madvise(start.cast(), pages.len(), libc::MADV_DONTNEED) };
        // On macOS the advice leaves the pages as they are.
        status == 0
            && !super::IS_MACOS
            && self.first_touched(pages.start..pages.start + 1).is_none()
    }

    /// The start of the first page with any of these offsets that has been read or written.
    pub fn first_touched(&self, offsets: Range<usize>) -> Option<usize> {
        let pages = crate::pages_covering(offsets, self.size());
        let mut states = vec![0; pages.len() / page_size()];
        let start = self.start().wrapping_add(pages.start);
        // SAFETY: `states` has a byte for each page.
        unsafe { libc::mincore(start.cast(), pages.len(), states.as_mut_ptr()) };
        states.iter().position(|state| state & 1 != 0).map(|it| pages.start + it * page_size())
    }
}

/// # Safety
/// The bytes must be mapped, and their pages must hold no code.
pub unsafe fn make_writable(start: *mut u8, length: usize) -> io::Result<()> {
    let (within, access) = (start.addr() % page_size(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the pages are mapped, and only gain a permission.
    let status = unsafe { libc::mprotect(start.sub(within).cast(), within + length, access) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
