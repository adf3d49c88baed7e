//! A launch's shared virtual memory on a device, where it has other addresses.
//!
//! Every aligned word whose value lies in an allocation, or just past it, is taken for a pointer and
//! moved with it. Types would not do: hosts also keep addresses in integers and in bytes.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null;
use std::rc::Rc;

use cl3::kernel::{self, CL_KERNEL_EXEC_INFO_SVM_PTRS};
use cl3::memory::{CL_MEM_READ_WRITE, svm_alloc, svm_free};
use cl3::{command_queue, types::CL_BLOCKING};
use oclemu_capture::Inputs;

use super::launch::completed;
use super::opencl::{Failure, Owned, Session, failed};

/// Coarse-grained allocations, which serve for all kinds as the host waits for the launch.
pub(super) struct SharedMemory {
    session: Rc<Session>,
    /// Each with the index of its memory, in ascending order.
    starts: Vec<(usize, *mut c_void)>,
    to_device: Relocation,
    to_host: Relocation,
}

/// The old start, the size and the new start of each allocation, by ascending old start.
#[derive(Default)]
struct Relocation(Vec<[u64; 3]>);

impl Relocation {
    fn of(&self, address: u64) -> Option<u64> {
        let &[from, size, to] = self.0[..self.0.partition_point(|it| it[0] <= address)].last()?;
        (address - from <= size).then(|| to + (address - from))
    }

    fn apply(&self, bytes: &mut [u8]) {
        if self.0.is_empty() {
            return;
        }
        for word in bytes.as_chunks_mut().0 {
            *word = self.of(u64::from_le_bytes(*word)).map_or(*word, u64::to_le_bytes);
        }
    }
}

impl SharedMemory {
    pub fn new(session: Rc<Session>, inputs: &Inputs) -> Result<Self, Failure> {
        let (starts, to_device, to_host) = Default::default();
        let mut this = Self { session, starts, to_device, to_host };
        for &(address, window) in &inputs.shared {
            let (context, size) = (this.session.context.handle, window.size);
            // SAFETY: the context is alive.
            let start = unsafe { svm_alloc(context, CL_MEM_READ_WRITE, size, 0) }
                .map_err(|_| format!("clSVMAlloc could not allocate {size} bytes"))?;
            this.starts.push((window.memory, start));
            this.to_device.0.push([address, size as u64, start as u64]);
            this.to_host.0.push([start as u64, size as u64, address]);
        }
        this.to_host.0.sort_unstable();
        for &(memory, start) in &this.starts {
            let bytes = this.for_device(&inputs.arguments.memories[memory].bytes);
            // SAFETY: the allocation has that size.
            unsafe { this.copy(bytes.as_ptr().cast(), start, bytes.len()) }?;
        }
        Ok(this)
    }

    /// The bytes, with the device's addresses in place of the host's.
    pub fn for_device<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::from(bytes);
        if !self.starts.is_empty() {
            self.to_device.apply(bytes.to_mut());
        }
        bytes
    }

    /// The reverse of [`Self::for_device`].
    pub fn for_host(&self, bytes: &mut [u8]) {
        self.to_host.apply(bytes);
    }

    pub fn set_argument(&self, kernel: &Owned, index: usize, address: u64) -> Result<(), Failure> {
        let unknown = || format!("argument {index} points to no shared allocation");
        let pointer = self.to_device.of(address).ok_or_else(unknown)? as *const c_void;
        // SAFETY: the kernel is alive, and the pointer lies in one of the context's allocations.
        unsafe { kernel::set_kernel_arg_svm_pointer(kernel.handle, index as u32, pointer) }
            .map_err(failed(format_args!("setting argument {index}")))
    }

    /// Lets the kernel follow pointers into every allocation.
    pub fn announce(&self, kernel: &Owned) -> Result<(), Failure> {
        let starts: Vec<_> = self.starts.iter().map(|&(_, start)| start).collect();
        if starts.is_empty() {
            return Ok(());
        }
        let (size, list) = (size_of_val(&starts[..]), starts.as_ptr().cast());
        // SAFETY: the kernel is alive, and the list has that size.
        unsafe {
            kernel::set_kernel_exec_info(kernel.handle, CL_KERNEL_EXEC_INFO_SVM_PTRS, size, list)
        }
        .map_err(failed("clSetKernelExecInfo"))
    }

    /// Does nothing unless that memory is one of the allocations.
    ///
    /// # Safety
    /// `bytes` must have the size of the memory.
    pub unsafe fn read(&self, memory: usize, bytes: &mut [u8]) -> Result<(), Failure> {
        let Ok(index) = self.starts.binary_search_by_key(&memory, |it| it.0) else { return Ok(()) };
        // SAFETY: by the caller's promise.
        unsafe { self.copy(self.starts[index].1, bytes.as_mut_ptr().cast(), bytes.len()) }
    }

    /// # Safety
    /// Both ends must have `size` bytes.
    unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        size: usize,
    ) -> Result<(), Failure> {
        let queue = self.session.queue.handle;
        // SAFETY: by the caller's promise, and the copy blocks.
        let copied = unsafe {
            command_queue::enqueue_svm_mem_cpy(queue, CL_BLOCKING, to, from, size, 0, null())
        };
        completed(copied).map_err(failed("clEnqueueSVMMemcpy"))
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        for &(_, start) in &self.starts {
            // SAFETY: it came from this context, and the launch has ended or never began.
            let _ = unsafe { svm_free(self.session.context.handle, start) };
        }
    }
}

#[test]
fn only_words_that_point_into_an_allocation_move() {
    let relocation = Relocation(vec![[0x1000, 16, 0x9000], [0x2000, 8, 0x5000]]);
    let bytes = |words: [u64; 6]| words.map(u64::to_le_bytes).concat();
    let mut memory = bytes([0xfff, 0x1000, 0x1010, 0x1011, 0x2004, 0]);
    relocation.apply(&mut memory);
    assert_eq!(memory, bytes([0xfff, 0x9000, 0x9010, 0x1011, 0x5004, 0]));
}
