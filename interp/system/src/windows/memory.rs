//! Pages of memory.

use std::io;
use std::ops::Range;
use std::ptr::null;

use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::ProcessStatus::{
    K32QueryWorkingSetEx, PSAPI_WORKING_SET_EX_INFORMATION,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::check;

pub fn page_size() -> usize {
    4096
}

pub fn is_mapped(addresses: Range<usize>) -> bool {
    let is_mapped = |address: usize| {
        let mut facts = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: it takes any address, and the answer has that size.
        unsafe { VirtualQuery(address as _, &mut facts, size_of_val(&facts)) };
        facts.State == MEM_COMMIT
    };
    addresses.is_empty() || (is_mapped(addresses.start) && is_mapped(addresses.end - 1))
}

/// Windows takes no such advice.
///
/// # Safety
/// The range must lie in one allocation.
pub unsafe fn expect_writes(_start: *mut u8, _length: usize) {}

/// Windows cannot discard part of a heap block and still give zeros.
///
/// # Safety
/// The range must lie in one heap allocation, and hold only zeros.
pub unsafe fn discard_zeros(_start: *mut u8, _length: usize) {}

pub struct Pages {
    start: usize,
    size: usize,
}

impl Pages {
    pub fn new(size: usize) -> Option<Self> {
        // SAFETY: the memory is new.
        let start = unsafe { VirtualAlloc(null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        (!start.is_null()).then(|| Self { start: start.expose_provenance(), size })
    }

    pub fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.start)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn discard(&self, offsets: Range<usize>) -> bool {
        let pages = crate::pages_covering(offsets, self.size);
        let start = self.start().wrapping_add(pages.start).cast();
        // SAFETY: the pages are our own, and are reached only through raw pointers.
        let is_new = !pages.is_empty()
            && unsafe {
                VirtualFree(start, pages.len(), MEM_DECOMMIT);
                !VirtualAlloc(start, pages.len(), MEM_COMMIT, PAGE_READWRITE).is_null()
            };
        is_new && self.first_touched(pages.start..pages.start + 1).is_none()
    }

    pub fn first_touched(&self, offsets: Range<usize>) -> Option<usize> {
        let pages = crate::pages_covering(offsets, self.size);
        let ask = |offset| PSAPI_WORKING_SET_EX_INFORMATION {
            VirtualAddress: self.start().wrapping_add(offset).cast(),
            ..Default::default()
        };
        let mut states = Vec::from_iter(pages.clone().step_by(page_size()).map(ask));
        let size = size_of_val(&states[..]) as u32;
        // SAFETY: the list has that size, and any bits are valid flags. The first is for a page in use.
        let index = unsafe {
            K32QueryWorkingSetEx(GetCurrentProcess(), states.as_mut_ptr().cast(), size);
            states.iter().position(|state| state.VirtualAttributes.Flags & 1 != 0)
        };
        index.map(|index| pages.start + index * page_size())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the pages are our own.
        unsafe { VirtualFree(self.start().cast(), 0, MEM_RELEASE) };
    }
}

/// # Safety
/// The bytes must be mapped, and their pages must hold no code.
pub unsafe fn make_writable(start: *mut u8, length: usize) -> io::Result<()> {
    // SAFETY: the pages are mapped, and only gain a permission.
    check(unsafe { VirtualProtect(start.cast(), length, PAGE_READWRITE, &mut 0) })
}
