//! An ordinary OpenCL host program for the generated kernels.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::null_mut;

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel, create_program_kernels};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::generate::{GROUPS, INPUT_WORDS, ITEM_WORDS};

/// Prints the name of each kernel and a digest of what it wrote, in the order of the names.
pub fn run(source: &str) -> Result<()> {
    let device =
        *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().context("there is no OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, source, "-w")
        .map_err(|log| anyhow!(log))?;

    let mut kernels = create_program_kernels(&program)?;
    kernels.sort_by_key(|kernel| kernel.function_name().ok());
    for kernel in &kernels {
        let group = kernel.get_compile_work_group_size(device)?[0];
        let mut digest = DefaultHasher::new();
        launch(&context, &queue, kernel, group)?.hash(&mut digest);
        println!("{} {:016x}", kernel.function_name()?, digest.finish());
    }
    Ok(())
}

/// Gives the final words of the work-items, and those that their atomics share.
fn launch(
    context: &Context,
    queue: &CommandQueue,
    kernel: &Kernel,
    group: usize,
) -> Result<[Vec<u64>; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut words =
        |count| (0..count).map(|_| random.u64(..) >> random.u32(..64)).collect::<Vec<_>>();
    let mut data = [words(INPUT_WORDS), words(GROUPS * group * ITEM_WORDS), words(4)];
    let mut buffers = Vec::new();
    // SAFETY: each buffer has the size of its vector, transfers block, and the arguments are the
    // four that every generated kernel takes.
    unsafe {
        for words in &data {
            let mut buffer =
                Buffer::<u64>::create(context, CL_MEM_READ_WRITE, words.len(), null_mut())?;
            queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, words, &[])?;
            buffers.push(buffer);
        }
        let mut launch = ExecuteKernel::new(kernel);
        for buffer in &buffers {
            launch.set_arg(buffer);
        }
        launch.set_arg(&3_u32).set_global_work_size(GROUPS * group).set_local_work_size(group);
        launch.enqueue_nd_range(queue)?;
        for (buffer, words) in buffers.iter().zip(&mut data) {
            queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, words, &[])?;
        }
    }
    let [_, items, shared] = data;
    Ok([items, shared])
}
