//! Sees a thread touch one byte, through a debug register of the processor.
//!
//! The kernel notes the instruction in a buffer and the thread goes on. There is no signal and no
//! page protection, so the host's system calls and signal handlers are undisturbed.

use std::fs::File;
use std::os::fd::FromRawFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use memmap2::{MmapOptions, MmapRaw};

use crate::page_size;

const PERF_TYPE_BREAKPOINT: u32 = 5;
const PERF_SAMPLE_IP: u64 = 1;
const PERF_FLAG_FD_CLOEXEC: libc::c_ulong = 8;
const PERF_RECORD_SAMPLE: u32 = 9;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b11 << 5;
const HW_BREAKPOINT_RW: u32 = 3;
/// Of `data_head` in `struct perf_event_mmap_page`.
const HEAD_OFFSET: usize = 1024;

/// The start of `struct perf_event_attr`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    event_type: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    breakpoint_type: u32,
    breakpoint_address: u64,
    breakpoint_length: u64,
}

/// The buffer keeps the event alive, so the host never sees a descriptor of ours.
pub struct Watchpoint {
    buffer: MmapRaw,
    /// A forked child does not have the buffer.
    process: u32,
}

impl Watchpoint {
    /// `None` if the system forbids it, or the thread's four registers are taken.
    pub fn new(thread: u32, address: usize) -> Option<Self> {
        let attributes = Attributes {
            event_type: PERF_TYPE_BREAKPOINT,
            size: size_of::<Attributes>() as u32,
            sample_period: 1,
            sample_type: PERF_SAMPLE_IP,
            flags: EXCLUDE_KERNEL_AND_HYPERVISOR,
            breakpoint_type: HW_BREAKPOINT_RW,
            breakpoint_address: address as u64,
            breakpoint_length: 1,
            ..Attributes::default()
        };
        // SAFETY: the attributes are as long as they say, and the descriptor is new.
        let event = unsafe {
            // A filter of system calls may kill the process for one that it does not know.
            if libc::prctl(libc::PR_GET_SECCOMP) > 0 {
                return None;
            }
            let (call, flags) = (libc::SYS_perf_event_open, PERF_FLAG_FD_CLOEXEC);
            let descriptor = libc::syscall(call, &raw const attributes, thread, -1, -1, flags);
            File::from_raw_fd(i32::try_from(descriptor).ok().filter(|&it| it >= 0)?)
        };
        let buffer = MmapOptions::new().len(2 * page_size()).map_raw(&event).ok()?;
        Some(Self { buffer, process: std::process::id() })
    }

    /// For each of the first accesses, the address of the instruction after it.
    pub fn into_hits(self) -> Vec<usize> {
        if self.process != std::process::id() {
            std::mem::forget(self);
            return Vec::new();
        }
        // SAFETY: every offset below is aligned and within the two pages.
        let word = |at| unsafe { &*self.buffer.as_ptr().add(at).cast::<AtomicU64>() }.load(Acquire);
        // A sample is a header and an address.
        let samples = (0..(word(HEAD_OFFSET) as usize).min(page_size())).step_by(16);
        let samples = samples.map(|at| page_size() + at);
        let samples = samples.take_while(|&at| word(at) as u32 == PERF_RECORD_SAMPLE);
        samples.map(|at| word(at + 8) as usize).collect()
    }
}
