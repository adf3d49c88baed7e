//! Runs one launch on a device, and reads its memory back.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use cl3::device::{
    CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, CL_DEVICE_SVM_CAPABILITIES, get_device_data,
};
use cl3::memory::{self, *};
use cl3::types::{CL_BLOCKING, cl_buffer_region, cl_image_desc, cl_image_format};
use cl3::{command_queue, event, kernel, sampler};
use oclemu_capture::{Image, SavedArgument, Window};
use oclemu_image::{Layout, Sampler};
use oclemu_interp::NdRange;
use oclemu_ir::{ImageKind, Permission, bits_from_bytes};

use super::opencl::{Built, Failure, Owned, Session, failed};
use super::shared::SharedMemory;
use super::{Job, Meaning, Results};

/// The device's copies of a job's memory.
struct Objects {
    session: Rc<Session>,
    job: Arc<Job>,
    /// Sub-buffers, samplers and the buffers behind images, which only have to stay alive.
    others: Vec<Owned>,
    images: Vec<(Window, Layout, Owned)>,
    /// One for each memory that a buffer argument reaches.
    buffers: Vec<Option<Owned>>,
    shared: SharedMemory,
    /// The default queue on the device, if the kernel needs one.
    device_queue: Option<Owned>,
}

/// A kernel that has been enqueued.
pub(super) struct Running {
    event: Owned,
    objects: Objects,
}

/// A kernel whose arguments are set.
pub(super) struct Ready {
    kernel: Owned,
    objects: Objects,
}

impl Ready {
    pub fn new(session: Rc<Session>, program: &Built, job: Arc<Job>) -> Result<Self, Failure> {
        let name = CString::new(job.kernel.as_str()).map_err(|error| error.to_string())?;
        let created =
            kernel::create_kernel(program.handle, &name).map_err(failed("clCreateKernel"));
        let kernel = Owned::new(created?, kernel::release_kernel);
        let buffers = job.inputs.arguments.memories.iter().map(|_| None).collect();
        let shared = SharedMemory::new(session.clone(), &job.inputs)?;
        shared.announce(&kernel)?;
        let device_queue = job.needs_device_queue.then(|| session.device_queue()).transpose()?;
        let (others, images) = Default::default();
        let mut objects = Objects { session, job, others, images, buffers, shared, device_queue };
        for index in 0..objects.job.inputs.arguments.list.len() {
            objects.set_argument(&kernel, index)?;
        }
        Ok(Self { kernel, objects })
    }

    pub fn enqueue(self) -> Result<Running, Failure> {
        let Self { kernel, mut objects } = self;
        let event = objects.session.enqueue(&kernel, objects.job.range)?;
        objects.keep(kernel);
        command_queue::flush(objects.session.queue.handle).map_err(failed("clFlush"))?;
        Ok(Running { event, objects })
    }
}

impl Running {
    /// Returns once the kernel runs, as far as the driver tells.
    pub fn start(session: Rc<Session>, program: &Built, job: Arc<Job>) -> Result<Self, Failure> {
        let running = Ready::new(session, program, job)?.enqueue()?;
        // A driver for CPUs may compile the kernel only now. One for GPUs may never say that it runs.
        while running.objects.session.is_cpu && running.status()? > event::CL_RUNNING {
            std::thread::sleep(Duration::from_micros(100));
        }
        Ok(running)
    }

    fn status(&self) -> Result<i32, Failure> {
        let status =
            event::get_event_info(self.event.handle, event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.map(i32::from).map_err(failed("running the kernel"))
    }

    /// A driver may report a failed kernel through its event alone.
    pub fn finish(&self) -> Result<(), Failure> {
        let finished = command_queue::finish(self.objects.session.queue.handle);
        match (finished, self.status()?) {
            (_, code @ ..0) | (Err(code), _) => Err(failed("running the kernel")(code)),
            _ => Ok(()),
        }
    }

    pub fn results(self) -> Result<Results, Failure> {
        (0..self.objects.buffers.len()).map(|memory| self.objects.read(memory)).collect()
    }
}

impl Session {
    /// Zero if the device is too old to know the query.
    fn number(&self, name: u32) -> u64 {
        get_device_data(self.device, name).map_or(0, |bytes| bits_from_bytes(&bytes))
    }

    /// Names what the device lacks, which its compiler would not.
    pub fn check_features(&self, job: &Job) -> Result<(), Failure> {
        if job.needs_device_queue && self.number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE) == 0 {
            Err("it has no device-side enqueue".into())
        } else if !job.inputs.shared.is_empty() && self.number(CL_DEVICE_SVM_CAPABILITIES) == 0 {
            Err("it has no shared virtual memory".into())
        } else {
            Ok(())
        }
    }

    fn device_queue(&self) -> Result<Owned, Failure> {
        use command_queue::*;
        let flags = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            | CL_QUEUE_ON_DEVICE
            | CL_QUEUE_ON_DEVICE_DEFAULT;
        let size = self.number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE);
        let properties = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_SIZE.into(), size, 0];
        // SAFETY: the device belongs to the context, and the list ends with a zero.
        let created = unsafe {
            create_command_queue_with_properties(
                self.context.handle,
                self.device,
                properties.as_ptr(),
            )
        };
        Ok(Owned::new(
            created.map_err(failed("creating a queue on the device"))?,
            release_command_queue,
        ))
    }

    /// Gives the launch's event.
    fn enqueue(&self, kernel: &Owned, range: NdRange) -> Result<Owned, Failure> {
        let [offset, global, local] =
            [range.offset, range.global, range.local].map(|sizes| sizes.map(|size| size as usize));
        // SAFETY: the handles are alive, and each array has at least `dimensions` sizes.
        let enqueued = unsafe {
            command_queue::enqueue_nd_range_kernel(
                self.queue.handle,
                kernel.handle,
                range.dimensions,
                offset.as_ptr(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                null(),
            )
        };
        enqueued.map(|handle| Owned::new(handle, event::release_event)).map_err(|code| {
            let limit = kernel::CL_KERNEL_WORK_GROUP_SIZE;
            let limit = kernel::get_kernel_work_group_info(kernel.handle, self.device, limit);
            let size: usize = local.iter().product();
            match limit.map(usize::from) {
                Ok(limit) if limit < size => {
                    format!("it runs this kernel in groups of up to {limit}, not {size}")
                }
                _ => failed("clEnqueueNDRangeKernel")(code),
            }
        })
    }
}

/// Drops a command's event.
pub(super) fn completed(enqueued: Result<*mut c_void, i32>) -> Result<(), i32> {
    enqueued.map(|handle| drop(Owned::new(handle, event::release_event)))
}

impl Objects {
    fn set_argument(&mut self, kernel: &Owned, index: usize) -> Result<(), Failure> {
        let set = |size: usize, value: *const c_void| {
            // SAFETY: `value` is null, or points to `size` bytes.
            unsafe { kernel::set_kernel_arg(kernel.handle, index as u32, size, value) }
                .map_err(failed(format_args!("setting argument {index}")))
        };
        let job = self.job.clone();
        let handle = match &job.inputs.arguments.list[index] {
            SavedArgument::Value(bytes) => match job.meanings[index] {
                Meaning::Data => {
                    let bytes = self.shared.for_device(bytes);
                    return set(bytes.len(), bytes.as_ptr().cast());
                }
                Meaning::Address => {
                    return self.shared.set_argument(kernel, index, bits_from_bytes(bytes));
                }
                Meaning::Sampler => self.sampler(bytes)?,
                Meaning::Queue => self.device_queue.as_ref().map_or(null_mut(), |it| it.handle),
            },
            SavedArgument::Local(size) => return set(*size as usize, null()),
            SavedArgument::Null | SavedArgument::Buffer(Window { size: 0, .. }) => null_mut(),
            SavedArgument::Buffer(window) => self.buffer(*window)?,
            SavedArgument::Image(window, Image(layout)) => self.image(*window, *layout)?,
        };
        set(size_of_val(&handle), (&raw const handle).cast())
    }

    fn keep(&mut self, object: Owned) -> *mut c_void {
        self.others.push_mut(object).handle
    }

    fn sampler(&mut self, bytes: &[u8]) -> Result<*mut c_void, Failure> {
        let flags = u32::from(bytes.first().copied().unwrap_or(0));
        let addressing = CL_ADDRESS_NONE + (flags >> 1 & 7);
        let filter =
            if flags & Sampler::LINEAR != 0 { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let context = self.session.context.handle;
        let created =
            sampler::create_sampler(context, flags & Sampler::NORMALIZED, addressing, filter);
        Ok(self.keep(Owned::new(
            created.map_err(failed("clCreateSampler"))?,
            sampler::release_sampler,
        )))
    }

    fn upload(&self, bytes: &[u8]) -> Result<Owned, Failure> {
        let (context, start) = (self.session.context.handle, bytes.as_ptr().cast_mut().cast());
        // SAFETY: the driver only copies the bytes.
        let created = unsafe { create_buffer(context, CL_MEM_COPY_HOST_PTR, bytes.len(), start) };
        let doing = format!("creating a buffer of {} bytes", bytes.len());
        Ok(Owned::new(created.map_err(failed(doing))?, release_mem_object))
    }

    fn buffer(&mut self, window: Window) -> Result<*mut c_void, Failure> {
        let job = self.job.clone();
        let bytes = &job.inputs.arguments.memories[window.memory].bytes;
        let whole = match self.buffers[window.memory].take() {
            Some(buffer) => buffer,
            None => self.upload(&self.shared.for_device(bytes))?,
        };
        let whole = self.buffers[window.memory].insert(whole).handle;
        if window.size == bytes.len() {
            return Ok(whole);
        }
        let region = cl_buffer_region { origin: window.offset, size: window.size };
        let region = (&raw const region).cast();
        // SAFETY: the buffer is alive, and the region is of the kind that the call names.
        let created = unsafe { create_sub_buffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, region) };
        let doing = format!("creating a sub-buffer at offset {}", window.offset);
        Ok(self.keep(Owned::new(created.map_err(failed(doing))?, release_mem_object)))
    }

    fn image(&mut self, window: Window, layout: Layout) -> Result<*mut c_void, Failure> {
        if let Some((.., image)) = self.images.iter().find(|it| (it.0, it.1) == (window, layout)) {
            return Ok(image.handle);
        }
        let bytes = &self.job.inputs.arguments.memories[window.memory].bytes[window.range()];
        let mut pixels: Vec<u8> = rows(&layout).flat_map(|row| &bytes[row]).copied().collect();
        let mut description = describe(&layout);
        let mut flags = match window.permission {
            Permission::ReadOnly => CL_MEM_READ_ONLY,
            Permission::WriteOnly => CL_MEM_WRITE_ONLY,
            Permission::ReadWrite => CL_MEM_READ_WRITE,
        };
        let mut start = null_mut();
        if layout.kind == ImageKind::D1Buffer {
            description.buffer = self.keep(self.upload(&pixels)?);
        } else {
            flags |= CL_MEM_COPY_HOST_PTR;
            start = pixels.as_mut_ptr().cast();
        }
        let format = cl_image_format {
            image_channel_order: layout.format.order,
            image_channel_data_type: layout.format.channel_type,
        };
        let context = self.session.context.handle;
        // SAFETY: `start` is null, or holds every pixel with no gaps.
        let created = unsafe { memory::create_image(context, flags, &format, &description, start) };
        let image = Owned::new(created.map_err(failed("clCreateImage"))?, release_mem_object);
        Ok(self.images.push_mut((window, layout, image)).2.handle)
    }

    fn read(&self, memory: usize) -> Result<Option<serde_bytes::ByteBuf>, Failure> {
        let initial = &self.job.inputs.arguments.memories[memory].bytes;
        let (mut bytes, queue) = (initial.clone(), self.session.queue.handle);
        if let Some(Owned { handle, .. }) = self.buffers[memory] {
            let (size, start) = (bytes.len(), bytes.as_mut_ptr().cast());
            // SAFETY: the read blocks, and `start` has room for the whole buffer.
            let read = unsafe {
                command_queue::enqueue_read_buffer(
                    queue,
                    handle,
                    CL_BLOCKING,
                    0,
                    size,
                    start,
                    0,
                    null(),
                )
            };
            completed(read).map_err(failed("clEnqueueReadBuffer"))?;
        }
        // SAFETY: these are that memory's bytes.
        unsafe { self.shared.read(memory, &mut bytes) }?;
        self.shared.for_host(&mut bytes);
        for (window, layout, image) in self.images.iter().filter(|it| it.0.memory == memory) {
            let pixels = self.read_image(image, layout)?;
            let row_size = row_size(layout);
            for (row, pixels) in rows(layout).zip(pixels.chunks(row_size)) {
                // An image that is left alone must not undo what went through its buffer.
                if initial[window.range()][row.clone()] != *pixels {
                    bytes[window.range()][row].copy_from_slice(pixels);
                }
            }
        }
        Ok((bytes != *initial).then_some(bytes))
    }

    fn read_image(&self, image: &Owned, layout: &Layout) -> Result<Vec<u8>, Failure> {
        let mut pixels = vec![0_u8; row_size(layout) * layout.size[1] * layout.size[2]];
        // SAFETY: the read blocks, and there is room for every pixel with no gaps.
        let read = unsafe {
            command_queue::enqueue_read_image(
                self.session.queue.handle,
                image.handle,
                CL_BLOCKING,
                [0; 3].as_ptr(),
                layout.size.as_ptr(),
                0,
                0,
                pixels.as_mut_ptr().cast(),
                0,
                null(),
            )
        };
        completed(read).map(|()| pixels).map_err(failed("clEnqueueReadImage"))
    }
}

fn row_size(layout: &Layout) -> usize {
    layout.size[0] * layout.pitch[0]
}

/// The bytes of each row of pixels.
fn rows(layout: &Layout) -> impl Iterator<Item = std::ops::Range<usize>> {
    let ([_, height, depth], [_, row, slice]) = (layout.size, layout.pitch);
    let starts = (0..height * depth).map(move |at| at / height * slice + at % height * row);
    starts.map(|start| start..start + row_size(layout))
}

fn describe(layout: &Layout) -> cl_image_desc {
    let [width, y, z] = layout.size;
    let (image_type, height, depth, layers) = match layout.kind {
        ImageKind::D1 => (CL_MEM_OBJECT_IMAGE1D, 0, 0, 0),
        ImageKind::D1Array => (CL_MEM_OBJECT_IMAGE1D_ARRAY, 0, 0, y),
        ImageKind::D1Buffer => (CL_MEM_OBJECT_IMAGE1D_BUFFER, 0, 0, 0),
        ImageKind::D2 | ImageKind::D2Depth => (CL_MEM_OBJECT_IMAGE2D, y, 0, 0),
        ImageKind::D2Array | ImageKind::D2ArrayDepth => (CL_MEM_OBJECT_IMAGE2D_ARRAY, y, 0, z),
        ImageKind::D3 => (CL_MEM_OBJECT_IMAGE3D, y, z, 0),
    };
    cl_image_desc {
        image_type,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: layers,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}
