//! Kernels, and their launches.

use oclemu_runtime::{Expected, Kernel, Program, Value, WorkSize};

use super::prelude::*;

/// The kernel, whose name the trace then shows.
fn named(handle: Named<Handle<Kernel>>) -> Result<Arc<Kernel>> {
    let kernel = handle.get()?;
    handle.shown_as(|| format!("{} `{}`", handle.raw.show(), kernel.name()));
    Ok(kernel)
}

fn read_value(expected: Expected, size: usize, value: Named<In<u8>>) -> Result<Value> {
    let memory = || value.cast::<Handle<Memory>>().one().map(|handle| value.with(handle));
    Ok(match expected {
        Expected::Bytes => Value::Bytes(value.required(size)?),
        Expected::Local => Value::Local(size),
        Expected::Buffer if value.is_null() => Value::Memory(None),
        Expected::Buffer => Value::Memory(memory()?.optional()?),
        Expected::Image => Value::Memory(Some(memory()?.get()?)),
        Expected::Sampler => Value::Sampler(value.with(value.cast::<Handle<_>>().one()?).get()?),
        Expected::Queue => {
            let queue = value.with(value.cast::<Handle<_>>().one()?).get();
            Value::Queue(queue.map_err(|error| error.with_code(CL_INVALID_DEVICE_QUEUE))?)
        }
    })
}

creators! {
    fn clCreateKernel(program: Handle<Program>, kernel_name: Text) -> Handle<Kernel> {
        Handle::publish(&Kernel::named(&program.get()?, &kernel_name.required()?)?)
    }

    fn clCloneKernel(source_kernel: Handle<Kernel>) -> Handle<Kernel> {
        Handle::publish(&named(source_kernel)?.duplicate())
    }
}

reference_counts!(clRetainKernel, clReleaseKernel, kernel: Kernel);

calls! {
    fn clCreateKernelsInProgram(
        program: Handle<Program>, num_kernels: cl_uint, kernels: Out<Handle<Kernel>>,
        num_kernels_ret: Out<cl_uint>,
    ) {
        let all = Kernel::all_of(&program.get()?)?;
        let count = all.len() as cl_uint;
        if !kernels.is_null() && count > 0 {
            let has_room = num_kernels >= count;
            ensure!(has_room, CL_INVALID_VALUE, "`num_kernels` is less than {count}");
            kernels.set_some(&all.iter().map(Handle::publish).collect::<Result<Vec<_>>>()?, count)?;
        }
        num_kernels_ret.set(count);
        Ok(())
    }

    fn clSetKernelArg(
        kernel: Handle<Kernel>, arg_index: cl_uint, arg_size: usize, arg_value: In<u8>,
    ) {
        let (kernel, index) = (named(kernel)?, arg_index as usize);
        let expected = kernel.expects(index, arg_size, arg_value.is_null())?;
        let value = read_value(expected, arg_size, arg_value)?;
        if let Value::Bytes(bytes) = &value {
            arg_value.shown_as(|| kernel.show_value(index, bytes).unwrap_or_else(|| bytes.show()));
        }
        kernel.set_argument(index, value)
    }

    fn clGetKernelSubGroupInfo(
        kernel: Handle<Kernel>, device: DeviceId, param_name: Constant, input_value_size: usize,
        input_value: In<usize>, param_value_size: usize, param_value: Out<u8>,
        param_value_size_ret: Out<usize>,
    ) {
        let (kernel, word) = (named(kernel)?, size_of::<usize>());
        device.check_unless_null()?;
        let is_sizes = input_value_size.is_multiple_of(word) && input_value_size <= 3 * word;
        let input = input_value.optional(if is_sizes { input_value_size / word } else { 0 });
        let room = param_value_size;
        let info = kernel.sub_group_info(param_name, &input.unwrap_or_default(), room / word)?;
        super::answer(info, room, param_value, param_value_size_ret)
    }
}

queries! {
    fn clGetKernelInfo(kernel: Handle<Kernel>, param_name: Constant) {
        named(kernel)?.info(param_name)
    }

    fn clGetKernelArgInfo(kernel: Handle<Kernel>, arg_index: cl_uint, param_name: Constant) {
        named(kernel)?.parameter_info(arg_index as usize, param_name)
    }

    fn clGetKernelWorkGroupInfo(kernel: Handle<Kernel>, device: DeviceId, param_name: Constant) {
        named(kernel)?.group_info(device.optional()?, param_name)
    }
}

commands! {
    fn clEnqueueNDRangeKernel(
        kernel: Handle<Kernel>, work_dim: cl_uint, global_work_offset: In<usize>,
        global_work_size: In<usize>, local_work_size: In<usize>,
    ) as CL_COMMAND_NDRANGE_KERNEL |command| {
        let (kernel, count) = (named(kernel)?, work_dim as usize);
        let is_valid = (1..=3).contains(&count);
        ensure!(is_valid, CL_INVALID_WORK_DIMENSION, "`work_dim` is {count}, not 1, 2 or 3");
        let size = WorkSize {
            offset: global_work_offset.optional(count),
            global: global_work_size.optional(count).unwrap_or_else(|| vec![0; count]),
            local: local_work_size.optional(count),
        };
        command.launch(&kernel, &size)
    }

    fn clEnqueueTask(kernel: Handle<Kernel>) as CL_COMMAND_TASK |command| {
        let size = WorkSize { offset: None, global: vec![1], local: Some(vec![1]) };
        command.launch(&*named(kernel)?, &size)
    }

    fn clEnqueueNativeKernel(
        user_func: Callback<extern "C" fn(*mut u8)>, args: In<u8>, cb_args: usize,
        num_mem_objects: cl_uint, mem_list: In<Handle<Memory>>, args_mem_loc: In<usize>,
    ) as CL_COMMAND_NATIVE_KERNEL |command| {
        let function = user_func.required()?;
        let agrees = args.is_null() == (cb_args == 0);
        ensure!(agrees, CL_INVALID_VALUE, "`args` must be null exactly if `cb_args` is 0");
        args.check_size(cb_args)?;
        let places = args_mem_loc.list(num_mem_objects)?.into_iter();
        let offsets: Vec<_> = places.map(|place| place.wrapping_sub(args.address())).collect();
        let are_inside = offsets.iter().all(|at| at.saturating_add(size_of::<usize>()) <= cb_args);
        ensure!(are_inside, CL_INVALID_VALUE, "`args_mem_loc` points outside `args`");
        let buffers = mem_list.objects(mem_list.list(num_mem_objects)?)?;
        let block = args.optional(cb_args).unwrap_or_default();
        command.native(buffers, move |addresses| call_native(function, &block, &offsets, addresses))
    }
}

/// Calls `function` with an aligned copy of `block` that has each address at its offset.
fn call_native(function: extern "C" fn(*mut u8), block: &[u8], at: &[usize], addresses: &[usize]) {
    let mut aligned = vec![0u128; block.len().div_ceil(size_of::<u128>())];
    let copy = &mut bytemuck::cast_slice_mut::<_, u8>(&mut aligned)[..block.len()];
    copy.copy_from_slice(block);
    for (&offset, address) in at.iter().zip(addresses) {
        copy[offset..][..size_of::<usize>()].copy_from_slice(&address.to_ne_bytes());
    }
    call_host(|| function(if copy.is_empty() { std::ptr::null_mut() } else { copy.as_mut_ptr() }));
}
