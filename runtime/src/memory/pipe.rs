//! Pipes: memory that only kernels reach, which their built-ins keep as a ring of packets.

use std::sync::Arc;

use oclemu_ir::pipe;
use opencl_sys::*;

use super::allocation::{Allocation, Backing};
use super::{Memory, check_allocation_size};
use crate::device::MAX_PACKET_SIZE;
use crate::object::Object;
use crate::{Context, Error, Info, Platform, Properties, Result, ensure, error};

const FLAGS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

#[derive(Clone, Copy)]
pub(crate) struct Pipe {
    pub packet_size: u32,
    capacity: u32,
}

impl Memory {
    pub fn pipe(
        context: Arc<Context>,
        flags: cl_mem_flags,
        packet_size: u32,
        capacity: u32,
    ) -> Result<Arc<Self>> {
        ensure!(
            flags & !FLAGS == 0,
            CL_INVALID_VALUE,
            "a pipe's `flags` can only be CL_MEM_READ_WRITE and CL_MEM_HOST_NO_ACCESS"
        );
        ensure!(capacity > 0, CL_INVALID_PIPE_SIZE, "`pipe_max_packets` is 0");
        ensure!(
            (1..=MAX_PACKET_SIZE).contains(&packet_size),
            CL_INVALID_PIPE_SIZE,
            "`pipe_packet_size` is {packet_size}, but must be from 1 to {MAX_PACKET_SIZE}"
        );
        crate::device::enforce(Platform::get().device.check_pipe(packet_size))?;
        let size = pipe::HEADER_BYTES + packet_size as usize * capacity as usize;
        check_allocation_size(size, CL_MEM_OBJECT_ALLOCATION_FAILURE)?;
        let allocation = Allocation::new("a pipe", size, Backing::Device)?;
        allocation.storage.write(0, &pipe::header(packet_size, capacity));
        let flags = if flags == 0 { FLAGS } else { flags };
        let mut memory = Self::over(allocation, context, flags, Properties::default(), None);
        Arc::get_mut(&mut memory).expect("it is new").pipe = Some(Pipe { packet_size, capacity });
        Ok(memory)
    }

    pub fn pipe_info(&self, name: cl_pipe_info) -> Result<Info> {
        let pipe = self.pipe.ok_or_else(|| error!(Self::INVALID, "`pipe` is not a pipe"))?;
        Ok(match name {
            CL_PIPE_PACKET_SIZE => pipe.packet_size.into(),
            CL_PIPE_MAX_PACKETS => pipe.capacity.into(),
            CL_PIPE_PROPERTIES => Info::EMPTY,
            _ => return Err(Error::unknown_query(name, "a pipe")),
        })
    }
}
