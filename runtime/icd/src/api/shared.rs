//! Shared virtual memory, `cl_intel_unified_shared_memory`, and the host's access to variables.

use oclemu_runtime::{Endpoint, Grain, Kernel, Program};

use super::prelude::*;

type FreeCallback = Callback<extern "C" fn(Handle<Queue>, cl_uint, *mut usize, Opaque)>;

fn allocate_unified(
    context: Named<Handle<Context>>,
    (grain, device): (Grain, Option<LogicalDevice>),
    properties: Named<PropertyList<u64>>,
    size_and_alignment: (usize, cl_uint),
) -> Result<Opaque> {
    context
        .get()?
        .allocate_unified(grain, device, &properties.read(), size_and_alignment)
        .map(Opaque)
}

fn fill(
    command: Submission,
    at: Named<Data>,
    pattern: Named<In<u8>>,
    [unit, size]: [usize; 2],
) -> Result<Arc<Event>> {
    command.fill_shared(at.required()?, &super::buffer::pattern(pattern, unit)?, size)
}

unchecked_calls! {
    fn clSVMAlloc(
        context: Handle<Context>, flags: MemoryFlags, size: usize, alignment: cl_uint,
    ) -> Opaque {
        context.get()?.allocate_shared(flags, size, alignment).map(Opaque)
    }

    fn clSVMFree(context: Handle<Context>, svm_pointer: Opaque) -> () {
        context.get()?.free_shared(svm_pointer.raw.0, false)
    }
}

creators! {
    fn clHostMemAllocINTEL(
        context: Handle<Context>, properties: PropertyList<u64>, size: usize, alignment: cl_uint,
    ) -> Opaque {
        allocate_unified(context, (Grain::Host, None), properties, (size, alignment))
    }

    fn clDeviceMemAllocINTEL(
        context: Handle<Context>, device: DeviceId, properties: PropertyList<u64>, size: usize,
        alignment: cl_uint,
    ) -> Opaque {
        allocate_unified(context, (Grain::Device, Some(device.get()?)), properties, (size, alignment))
    }

    fn clSharedMemAllocINTEL(
        context: Handle<Context>, device: DeviceId, properties: PropertyList<u64>, size: usize,
        alignment: cl_uint,
    ) -> Opaque {
        allocate_unified(context, (Grain::Shared, device.optional()?), properties, (size, alignment))
    }
}

queries! {
    fn clGetMemAllocInfoINTEL(context: Handle<Context>, ptr: Opaque, param_name: Constant) {
        context.get()?.allocation_info(ptr.raw.0, param_name)
    }
}

calls! {
    fn clMemFreeINTEL(context: Handle<Context>, ptr: Opaque) {
        context.get()?.free_shared(ptr.raw.0, false)
    }

    fn clMemBlockingFreeINTEL(context: Handle<Context>, ptr: Opaque) {
        context.get()?.free_shared(ptr.raw.0, true)
    }

    fn clSetKernelArgSVMPointer(kernel: Handle<Kernel>, arg_index: cl_uint, arg_value: Opaque) {
        kernel.get()?.set_pointer(arg_index as usize, arg_value.raw.0)
    }

    fn clSetKernelArgMemPointerINTEL(kernel: Handle<Kernel>, arg_index: cl_uint, arg_value: Opaque) {
        kernel.get()?.set_pointer(arg_index as usize, arg_value.raw.0)
    }

    fn clSetKernelExecInfo(
        kernel: Handle<Kernel>, param_name: Constant, param_value_size: usize, param_value: In<u8>,
    ) {
        param_value.check_size(param_value_size)?;
        let value = if param_value_size == 0 { Vec::new() } else { param_value.required(param_value_size)? };
        kernel.get()?.set_execution_info(param_name, &value)
    }
}

commands! {
    fn clEnqueueSVMFree(
        num_svm_pointers: cl_uint, svm_pointers: In<usize>, pfn_free_func: FreeCallback,
        user_data: Opaque,
    ) as CL_COMMAND_SVM_FREE |command| {
        let (addresses, data) = (svm_pointers.list(num_svm_pointers)?, user_data.raw);
        let queue = Handle::lend(command.queue());
        match pfn_free_func.raw.0 {
            None => command.free_shared(&addresses),
            Some(free) => command.native(Vec::new(), move |_| {
                let mut addresses = addresses.clone();
                call_host(|| free(queue, num_svm_pointers, addresses.as_mut_ptr(), data));
            }),
        }
    }

    fn clEnqueueSVMMemcpy(
        blocking_copy: Bool, dst_ptr: Data, src_ptr: Data, size: usize,
    ) as CL_COMMAND_SVM_MEMCPY |command| {
        command.blocking(blocking_copy).copy_shared(src_ptr.required()?, dst_ptr.required()?, size)
    }

    fn clEnqueueMemcpyINTEL(
        blocking: Bool, dst_ptr: Data, src_ptr: Data, size: usize,
    ) as CL_COMMAND_MEMCPY_INTEL |command| {
        command.blocking(blocking).copy_shared(src_ptr.required()?, dst_ptr.required()?, size)
    }

    fn clEnqueueSVMMemFill(
        svm_ptr: Data, pattern: In<u8>, pattern_size: usize, size: usize,
    ) as CL_COMMAND_SVM_MEMFILL |command| {
        fill(command, svm_ptr, pattern, [pattern_size, size])
    }

    fn clEnqueueMemFillINTEL(
        dst_ptr: Data, pattern: In<u8>, pattern_size: usize, size: usize,
    ) as CL_COMMAND_MEMFILL_INTEL |command| {
        fill(command, dst_ptr, pattern, [pattern_size, size])
    }

    fn clEnqueueMemsetINTEL(
        dst_ptr: Data, value: cl_int, size: usize,
    ) as CL_COMMAND_MEMFILL_INTEL |command| {
        command.fill_shared(dst_ptr.required()?, &[value as u8], size)
    }

    fn clEnqueueSVMMap(
        blocking_map: Bool, flags: MapFlags, svm_ptr: Opaque, size: usize,
    ) as CL_COMMAND_SVM_MAP |command| {
        command.blocking(blocking_map).map_shared(svm_ptr.raw.0, size, flags)
    }

    fn clEnqueueSVMUnmap(svm_ptr: Opaque) as CL_COMMAND_SVM_UNMAP |command| {
        command.unmap_shared(svm_ptr.raw.0)
    }

    fn clEnqueueSVMMigrateMem(
        num_svm_pointers: cl_uint, svm_pointers: In<usize>, sizes: In<usize>, flags: u64,
    ) as CL_COMMAND_SVM_MIGRATE_MEM |command| {
        let addresses = svm_pointers.non_empty_list(num_svm_pointers)?;
        let sizes = sizes.optional(addresses.len()).unwrap_or_else(|| vec![0; addresses.len()]);
        command.migrate_shared(&Vec::from_iter(addresses.into_iter().zip(sizes)), flags)
    }

    fn clEnqueueMigrateMemINTEL(
        ptr: Opaque, size: usize, flags: u64,
    ) as CL_COMMAND_MIGRATEMEM_INTEL |command| {
        command.migrate_shared(&[(ptr.raw.0, size)], flags)
    }

    fn clEnqueueWriteGlobalVariableINTEL(
        program: Handle<Program>, name: Text, blocking: Bool, size: usize, offset: usize, ptr: Data,
    ) as CL_COMMAND_WRITE_BUFFER |command| {
        let variable = program.get()?.variable(command.queue(), &name.required()?)?;
        let variable = variable.span(offset, size)?;
        command.blocking(blocking).transfer(Endpoint::host(ptr.required()?, size), variable)
    }

    fn clEnqueueReadGlobalVariableINTEL(
        program: Handle<Program>, name: Text, blocking: Bool, size: usize, offset: usize, ptr: Data,
    ) as CL_COMMAND_READ_BUFFER |command| {
        let variable = program.get()?.variable(command.queue(), &name.required()?)?;
        let variable = variable.span(offset, size)?;
        command.blocking(blocking).transfer(variable, Endpoint::host(ptr.required()?, size))
    }

    fn clEnqueueMemAdviseINTEL(
        ptr: Opaque, size: usize, advice: cl_uint,
    ) as CL_COMMAND_MEMADVISE_INTEL |command| {
        ensure!(advice == 0, CL_INVALID_VALUE, "`advice` is {advice}, and the device takes none");
        command.migrate_shared(&[(ptr.raw.0, size)], 0)
    }
}

macro_rules! extension_functions {
    ($($name:ident)*) => {
        /// The entry points that are not in the dispatch table.
        pub fn extension_function(name: &str) -> Opaque {
            Opaque::of(match name {
                $(stringify!($name) => { let function: $name = $name; function as _ })*
                _ => std::ptr::null(),
            })
        }
    };
}

extension_functions! {
    clHostMemAllocINTEL clDeviceMemAllocINTEL clSharedMemAllocINTEL clMemFreeINTEL
    clMemBlockingFreeINTEL clGetMemAllocInfoINTEL clSetKernelArgMemPointerINTEL clEnqueueMemcpyINTEL
    clEnqueueMemFillINTEL clEnqueueMemsetINTEL clEnqueueMigrateMemINTEL clEnqueueMemAdviseINTEL
    clEnqueueWriteGlobalVariableINTEL clEnqueueReadGlobalVariableINTEL
}
