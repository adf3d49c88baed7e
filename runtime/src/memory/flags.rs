//! The rules of `cl_mem_flags`.

use opencl_sys::*;

use crate::names::MEMORY_FLAGS;
use crate::{Result, ensure};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const PLACEMENT: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub const FORBID_HOST_READ: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
pub const FORBID_HOST_WRITE: cl_mem_flags = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;

fn refuse(bits: cl_mem_flags, reason: &str) -> Result<()> {
    ensure!(bits == 0, CL_INVALID_VALUE, "`flags` has {}, {reason}", MEMORY_FLAGS.of_bits(bits));
    Ok(())
}

pub fn check(flags: cl_mem_flags) -> Result<()> {
    refuse(flags & !(KERNEL_ACCESS | HOST_ACCESS | PLACEMENT), "which is not allowed here")?;
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    let clash = exclusive.into_iter().map(|group| flags & group).find(|set| set.count_ones() > 1);
    refuse(clash.unwrap_or(0), "which exclude each other")
}

/// For shared virtual memory, which has no other flags of a buffer's.
pub fn check_kernel_access(flags: cl_mem_flags) -> Result<()> {
    refuse(flags & !KERNEL_ACCESS, "which is not allowed here")?;
    check(flags)
}

pub fn check_host_pointer(flags: cl_mem_flags, has_pointer: bool) -> Result<()> {
    let users = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    let code = CL_INVALID_HOST_PTR;
    let names = || MEMORY_FLAGS.of_bits(users);
    ensure!(has_pointer || users == 0, code, "`flags` has {}, but `host_ptr` is null", names());
    ensure!(
        !has_pointer || users != 0,
        code,
        "`host_ptr` is given, but `flags` has neither CL_MEM_USE_HOST_PTR nor CL_MEM_COPY_HOST_PTR"
    );
    Ok(())
}

/// The flags of an object made from a buffer. It may narrow the buffer's access, but not widen it.
pub fn inherit(flags: cl_mem_flags, parent: cl_mem_flags) -> Result<cl_mem_flags> {
    check(flags)?;
    refuse(flags & PLACEMENT, "which only the underlying buffer can have")?;
    let wider = |group: cl_mem_flags, always_allowed: cl_mem_flags| {
        if parent & group & !CL_MEM_READ_WRITE == 0 {
            0
        } else {
            flags & group & !parent & !always_allowed
        }
    };
    let reason = "which allows more than the underlying buffer does";
    refuse(wider(KERNEL_ACCESS, 0) | wider(HOST_ACCESS, CL_MEM_HOST_NO_ACCESS), reason)?;
    let unspecified = [KERNEL_ACCESS, HOST_ACCESS, PLACEMENT].into_iter();
    Ok(unspecified
        .filter(|group| flags & group == 0)
        .fold(flags, |all, group| all | parent & group))
}
