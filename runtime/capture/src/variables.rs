//! Program-scope variables, which carry values from one launch to the next.

use std::sync::Arc;

use oclemu_interp::{Buffer, Kernel, LaunchError, ProgramMemory, Storage};
use oclemu_ir::AddressSpace;
use serde_bytes::ByteBuf;

use crate::CaptureError;

/// Those that no longer have their initial values. If there is no memory for them, the launch
/// fails too, so none has changed.
pub(crate) fn changed(kernel: &Kernel) -> Vec<(u32, ByteBuf)> {
    let module = kernel.module();
    if module.globals.iter().all(|global| global.space == AddressSpace::Constant) {
        return Vec::new();
    }
    let compare = || -> Result<_, LaunchError> {
        let initial = Kernel::new(module.clone(), ProgramMemory::fresh()).globals()?;
        let bytes = |storage: &Arc<Storage>| Buffer::whole(storage.clone()).to_vec();
        let current = kernel.globals()?;
        let pairs = (0..).zip(current.iter().map(bytes).zip(initial.iter().map(bytes)));
        Ok(pairs
            .filter(|(_, (now, first))| now != first)
            .map(|(index, (now, _))| (index, now.into()))
            .collect())
    };
    compare().unwrap_or_default()
}

pub(crate) fn restore(kernel: &Kernel, variables: &[(u32, ByteBuf)]) -> Result<(), CaptureError> {
    for (index, bytes) in variables {
        let storages = kernel.globals()?;
        let storage = storages.get(*index as usize).filter(|storage| storage.len() == bytes.len());
        storage
            .ok_or(CaptureError::Damaged("a variable does not fit its program"))?
            .write(0, bytes);
    }
    Ok(())
}
