//! The threads of this process.

use std::ops::Range;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{
    NtQueryInformationThread, ThreadQuerySetWin32StartAddress,
};
use windows_sys::Win32::Foundation::FALSE;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::Threading::*;

use super::image::Module;
use super::owned;
pub use crate::no_watchpoint::Watchpoint;

pub fn thread_id() -> u32 {
    // SAFETY: it only returns a number.
    unsafe { GetCurrentThreadId() }
}

/// The system's pool counts as the host's, whose work it may do.
pub fn host_threads() -> Option<usize> {
    let mut thread =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    let (ours, mut count) = (Module::ours().base(), 0);
    // SAFETY: the snapshot is new, and the entry has its size.
    unsafe {
        let all = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)).ok()?;
        let mut has_next = Thread32First(all.as_raw_handle(), &mut thread);
        while has_next != 0 {
            let is_hosts = thread.th32OwnerProcessID == std::process::id()
                && starting_module(thread.th32ThreadID).is_none_or(|it| it.base() != ours);
            count += usize::from(is_hosts);
            has_next = Thread32Next(all.as_raw_handle(), &mut thread);
        }
    }
    Some(count)
}

fn starting_module(thread: u32) -> Option<Module> {
    let (mut start, class) = (0_usize, ThreadQuerySetWin32StartAddress);
    // SAFETY: the handle is new, and the answer is an address.
    unsafe {
        let thread = owned(OpenThread(THREAD_QUERY_INFORMATION, FALSE, thread)).ok()?;
        let (to, size) = ((&raw mut start).cast(), size_of::<usize>() as u32);
        NtQueryInformationThread(thread.as_raw_handle(), class, to, size, null_mut());
    }
    Module::holding(start)
}

pub fn thread_stack() -> Option<Range<usize>> {
    let mut stack = 0..0;
    // SAFETY: it writes two numbers.
    unsafe { GetCurrentThreadStackLimits(&mut stack.start, &mut stack.end) };
    Some(stack)
}
