//! An ordinary OpenCL host program for the generated kernels.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context as _, Result};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel, create_program_kernels};
use opencl3::memory::{
    Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_WRITE, CL_RGBA,
    CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32, Image,
};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use crate::generate::{
    CANVAS_WIDTH, INPUT_WORDS, ITEM_WORDS, PICTURE, ROW_BYTES, SHARED_WORDS, Shape,
};

/// What each line of results starts with.
pub const DIGEST: &str = "digest of ";

/// The variable that holds further build options.
pub const OPTIONS: &str = "FUZZ_BUILD_OPTIONS";

/// Prints the name of each kernel and a digest of what it wrote, in the order of the names.
pub fn run(file: &Path) -> Result<()> {
    let device =
        *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().context("there is no OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let mut program = if file.extension().is_some_and(|extension| extension == "spv") {
        Program::create_from_il(&context, &fs::read(file)?)?
    } else {
        Program::create_from_source(&context, &fs::read_to_string(file)?)?
    };
    let options = std::env::var(OPTIONS).unwrap_or_default();
    let options = format!("-w -cl-fp32-correctly-rounded-divide-sqrt {options}");
    let built = program.build(&[device], &options);
    built.with_context(|| program.get_build_log(device).unwrap_or_default())?;

    let mut kernels = create_program_kernels(&program)?;
    kernels.sort_by_cached_key(|kernel| kernel.function_name().ok());
    for kernel in &kernels {
        let name = kernel.function_name()?;
        let seed = name[1..].parse().context("a kernel is not named after its seed")?;
        let mut digest = DefaultHasher::new();
        launch(&context, &queue, kernel, seed)?.hash(&mut digest);
        println!("{DIGEST}{name}: {:016x}", digest.finish());
    }
    Ok(())
}

/// Gives the final words of the work-items, the shared words and the row, and the canvas.
fn launch(
    context: &Context,
    queue: &CommandQueue,
    kernel: &Kernel,
    seed: u64,
) -> Result<[Vec<u64>; 3]> {
    let (shape, mut random) = (Shape::of(seed), fastrand::Rng::with_seed(seed));
    let mut words =
        |count| (0..count).map(|_| random.u64(..) >> random.u32(..64)).collect::<Vec<_>>();
    let shared = SHARED_WORDS / 2 + shape.work_items() * ROW_BYTES / 8;
    let mut data = [INPUT_WORDS, shape.work_items() * ITEM_WORDS, shared].map(&mut words);
    let canvas_size = [CANVAS_WIDTH, shape.work_items().div_ceil(CANVAS_WIDTH)];
    let [mut pixels, mut painted] = [PICTURE, canvas_size]
        .map(|[width, height]| words(width * height * shape.channel_bytes / 2));
    let picture = image(context, PICTURE, shape.channel_bytes, &mut pixels)?;
    let canvas = image(context, canvas_size, shape.channel_bytes, &mut painted)?;
    let mut buffers = Vec::new();
    // SAFETY: each buffer and image has the size of its vector, transfers block, and the arguments
    // are the six that every generated kernel takes.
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
        launch.set_arg(&3_u32).set_arg(&picture).set_arg(&canvas);
        launch.set_global_work_sizes(&shape.global()).set_local_work_sizes(&shape.local);
        launch.set_global_work_offsets(&shape.offset).enqueue_nd_range(queue)?;
        for (buffer, words) in buffers.iter().zip(&mut data) {
            queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, words, &[])?;
        }
        let (origin, region) = ([0; 3], [canvas_size[0], canvas_size[1], 1]);
        let to = painted.as_mut_ptr().cast();
        queue.enqueue_read_image(
            &canvas,
            CL_BLOCKING,
            origin.as_ptr(),
            region.as_ptr(),
            0,
            0,
            to,
            &[],
        )?;
    }
    let [_, items, shared] = data;
    Ok([items, shared, painted])
}

fn image(
    context: &Context,
    [width, height]: [usize; 2],
    channel_bytes: usize,
    pixels: &mut [u64],
) -> Result<Image> {
    assert_eq!(size_of_val(pixels), width * height * 4 * channel_bytes);
    let types = [CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32];
    let format = cl_image_format {
        image_channel_order: CL_RGBA,
        image_channel_data_type: types[channel_bytes.ilog2() as usize],
    };
    // SAFETY: zero is the default of every field, and `pixels` has the image's size.
    unsafe {
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: width,
            image_height: height,
            ..std::mem::zeroed()
        };
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        Ok(Image::create(context, flags, &format, &description, pixels.as_mut_ptr().cast())?)
    }
}
