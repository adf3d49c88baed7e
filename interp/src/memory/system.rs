//! Advice to the operating system about memory. Where there is no way to give it, it is left out.

/// The whole blocks of `align` bytes within a range.
#[cfg(target_os = "linux")]
unsafe fn advise(start: *mut u8, len: usize, align: usize, advice: libc::c_int) {
    let skip = start.align_offset(align);
    if let len @ 1.. = len.saturating_sub(skip) / align * align {
        // SAFETY: the range is the caller's, who vouches for the effect.
        unsafe { libc::madvise(start.add(skip).cast(), len, advice) };
    }
}

/// Every page of the range is about to be written.
///
/// # Safety
/// The range must lie in one allocation.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub unsafe fn expect_writes(start: *mut u8, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents.
    unsafe {
        advise(start, len, 2 << 20, libc::MADV_HUGEPAGE)
    }
}

/// The range need take no memory until it is next written.
///
/// # Safety
/// The range must lie in one heap allocation, and hold only zeros.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub unsafe fn discard_zeros(start: *mut u8, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: private memory that has been discarded reads as zeros, and no page is larger.
    unsafe {
        advise(start, len, 64 << 10, libc::MADV_DONTNEED)
    }
}
