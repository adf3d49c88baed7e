//! The shared virtual memory that a kernel may reach through pointers that are not its arguments.

use std::sync::Arc;

use opencl_sys::*;

use super::Kernel;
use crate::memory::{Grain, shared};
use crate::names::CONSTANTS;
use crate::{Error, Memory, Result, ensure, error};

#[derive(Clone, Default)]
pub(super) struct Indirect {
    /// From `CL_KERNEL_EXEC_INFO_SVM_PTRS`, and from its twin for unified shared memory.
    pointers: [Vec<usize>; 2],
    /// Every allocation of these kinds.
    pub grains: Vec<Grain>,
}

impl Indirect {
    pub fn memories(&self) -> Vec<Arc<Memory>> {
        self.pointers.iter().flatten().filter_map(|&address| shared::memory_at(address)).collect()
    }
}

impl Kernel {
    /// `clSetKernelExecInfo`.
    pub fn set_execution_info(&self, name: cl_kernel_exec_info, value: &[u8]) -> Result<()> {
        let wrong_size =
            || error!(CL_INVALID_VALUE, "`param_value_size` may not be {}", value.len());
        let truth = || {
            value
                .try_into()
                .map(|it| cl_bool::from_ne_bytes(it) != CL_FALSE)
                .map_err(|_| wrong_size())
        };
        let grain = match name {
            CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
                let (pointers, []) = value.as_chunks() else { return Err(wrong_size()) };
                let pointers = pointers.iter().copied().map(usize::from_ne_bytes).collect();
                self.indirect.lock().pointers[usize::from(name != CL_KERNEL_EXEC_INFO_SVM_PTRS)] =
                    pointers;
                return Ok(());
            }
            CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
                let Error { code, message, .. } =
                    Error::unsupported("sharing all of the host's memory");
                ensure!(!truth()?, code, "{message}");
                return Ok(());
            }
            CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => Grain::Host,
            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => Grain::Device,
            CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => Grain::Shared,
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "`param_name` may not be {}",
                    CONSTANTS.of(name)
                ));
            }
        };
        let (is_allowed, grains) = (truth()?, &mut self.indirect.lock().grains);
        grains.retain(|&other| other != grain);
        grains.extend(is_allowed.then_some(grain));
        Ok(())
    }
}
