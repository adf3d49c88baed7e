//! Programs that a host gives as SPIR-V.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_frontend::SpirvModule;
use opencl_sys::*;
use parking_lot::Mutex;

use super::{Origin, Program};
use crate::{Context, Memory, Queue, Result, ensure, error};

/// How many modules the process has given, which numbers their listings.
static MODULES: AtomicUsize = AtomicUsize::new(0);

impl Program {
    pub fn with_il(context: Arc<Context>, bytes: Vec<u8>) -> Result<Arc<Self>> {
        let mut module = SpirvModule::new("`il`", bytes);
        let binary = module.parse().map_err(|problem| error!(CL_INVALID_VALUE, "{problem}"))?;
        module.name = format!("module-{}.spv", MODULES.fetch_add(1, Relaxed) + 1);
        let constant_sizes = binary.specialization_sizes();
        Ok(Self::new(
            context,
            Origin::Spirv { module: Box::new(Mutex::new(module)), constant_sizes },
        ))
    }

    /// A variable that the module lets the host read and write, as SYCL's `device_global` needs.
    pub fn variable(&self, queue: &Queue, name: &str) -> Result<Arc<Memory>> {
        let (first, codes) = self.executables()?;
        let own = self.context.device_index(queue.device).and_then(|place| codes[place].clone());
        let code = own.unwrap_or(first);
        let global =
            code.program.host_variable(name).filter(|_| !code.program.kernels().is_empty());
        let global = global.ok_or_else(|| {
            error!(CL_INVALID_ARG_VALUE, "the program has no variable `{name}` for the host")
        })?;
        let storage = code.entry(0).kernel.globals()?[global.index()].clone();
        Memory::of_variable(self.context.clone(), storage)
    }

    /// Sets a specialisation constant for later builds. `read` gives the value, once its size is
    /// known to be right.
    pub fn specialize(
        &self,
        id: cl_uint,
        size: usize,
        read: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let Origin::Spirv { module, constant_sizes } = &self.origin else {
            return Err(error!(CL_INVALID_PROGRAM, "`program` was not made from SPIR-V"));
        };
        let own = constant_sizes.get(&id);
        let &own = own.ok_or_else(|| {
            error!(CL_INVALID_SPEC_ID, "the module has no constant with the id {id}")
        })?;
        ensure!(
            size == own,
            CL_INVALID_VALUE,
            "`spec_size` is {size}, but the constant has {own} bytes"
        );
        module.lock().specializations.insert(id, read()?);
        Ok(())
    }
}
