//! Systems on which the runtime uses only the standard library and the C library.

use std::ops::Range;
use std::sync::OnceLock;

pub fn around_fork(_before: extern "C" fn(), _parent: extern "C" fn(), _child: extern "C" fn()) {}

/// Both run among the host's exit handlers.
pub fn around_exit(first: extern "C" fn(), last: extern "C" fn()) {
    static HANDLERS: OnceLock<[extern "C" fn(); 2]> = OnceLock::new();

    extern "C" fn both() {
        HANDLERS.get().into_iter().flatten().for_each(|handler| handler());
    }

    HANDLERS.get_or_init(|| [first, last]);
    // SAFETY: the function does not unwind, and this library is never unloaded.
    unsafe { libc::atexit(both) };
}

pub fn on_crash(_handler: fn(Option<usize>)) {}

pub fn on_termination(_handler: fn() -> bool) {}

pub fn host_threads() -> Option<usize> {
    None
}

pub fn module_of(_address: usize) -> String {
    String::new()
}

pub fn this_process() -> Option<libloading::Library> {
    None
}

pub fn has_library(_name: &str) -> bool {
    false
}

pub fn thread_stack() -> Option<Range<usize>> {
    None
}

pub fn page_size() -> usize {
    4096
}

pub fn is_mapped(_addresses: Range<usize>) -> bool {
    true
}

/// Zeroed memory that cannot tell where it was touched.
pub struct Pages(memmap2::MmapRaw);

impl Pages {
    pub fn new(size: usize) -> Option<Self> {
        Some(Self(memmap2::MmapMut::map_anon(size).ok()?.into()))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn discard(&self, _offsets: Range<usize>) -> bool {
        false
    }

    pub fn first_touched(&self, _offsets: Range<usize>) -> Option<usize> {
        None
    }
}

pub enum Watchpoint {}

impl Watchpoint {
    pub fn this_thread() -> i32 {
        0
    }

    pub fn new(_thread: i32, _address: usize) -> Option<Self> {
        None
    }

    pub fn into_hits(self) -> Vec<usize> {
        match self {}
    }
}
