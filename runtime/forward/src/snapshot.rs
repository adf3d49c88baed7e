//! A launch's arguments as the emulator takes them, and the reading of their memory from the device.

use std::ops::Range;
use std::ptr::{null, null_mut};

use oclemu_capture::{Image, SavedArgument, Window};
use oclemu_device::codes::{self, ADDRESSING_MODES, FILTER_MODES, IMAGE_KINDS};
use oclemu_image::{Format, Layout, Sampler};
use oclemu_ir::{AddressSpace, ImageKind, Module, Parameter, Permission, Type};
use opencl_sys::*;

use crate::driver::{self, Handle, Owned, check};
use crate::objects::{self, Bound, Value};

/// Arguments whose bytes overlap share a memory, as in a capture.
pub struct Snapshot {
    pub list: Vec<SavedArgument>,
    /// Where each memory lies in one block of bytes that holds them all.
    pub memories: Vec<Range<usize>>,
    /// For each memory, whether the kernel may write it.
    pub is_writable: Vec<bool>,
    reads: Vec<(Source, Window)>,
}

/// The bytes of one argument on the device.
struct Source {
    object: Object,
    /// Arguments can overlap only if they have this in common.
    allocation: usize,
    /// Within that allocation.
    bytes: Range<usize>,
    flags: cl_mem_flags,
}

enum Object {
    Buffer(Owned),
    Image(Owned, Layout),
    /// Shared virtual memory, by its address.
    Shared(usize),
}

impl Snapshot {
    /// Fails with the reason why the launch cannot be emulated.
    pub fn new(kernel: &Bound, module: &Module) -> Result<Self, String> {
        if kernel.has_indirect_access {
            return Err("it follows pointers that lie in shared virtual memory".into());
        }
        let parameters = &module.kernel.parameters;
        if parameters.len() != kernel.arguments.len() {
            return Err("it has other parameters in oclemu's build than in the device's".into());
        }
        let (mut list, mut sources) = (Vec::new(), Vec::new());
        for (parameter, value) in parameters.iter().zip(&kernel.arguments) {
            let decoded = decode(module, parameter, value);
            match decoded.map_err(|cause| format!("its argument `{}` {cause}", parameter.name))? {
                Ok(plain) => list.push(plain),
                Err(source) => {
                    sources.push((list.len(), source));
                    list.push(SavedArgument::Null);
                }
            }
        }
        let spans: Vec<_> =
            sources.iter().map(|(_, it)| (it.allocation, it.bytes.clone())).collect();
        let (memories, places) = unite(&spans);
        let mut snapshot =
            Self { list, is_writable: vec![false; memories.len()], memories, reads: Vec::new() };
        for ((index, source), (memory, offset)) in sources.into_iter().zip(places) {
            let window = Window {
                memory,
                offset,
                size: source.bytes.len(),
                permission: codes::permission(source.flags),
            };
            snapshot.is_writable[memory] |= may_write(module.types[parameters[index].ty]);
            snapshot.list[index] = match source.object {
                Object::Image(_, layout) => SavedArgument::Image(window, Image(layout)),
                _ => SavedArgument::Buffer(window),
            };
            if snapshot.reads.iter().all(|(_, other)| *other != window) {
                snapshot.reads.push((source, window));
            }
        }
        Ok(snapshot)
    }

    /// For a memory that is in a buffer or an image: one such object, and where the memory starts
    /// in their allocation.
    pub fn origin(&self, memory: usize) -> Option<(Handle, usize)> {
        let (source, window) = self.reads.iter().find(|(_, window)| window.memory == memory)?;
        match &source.object {
            Object::Buffer(it) | Object::Image(it, _) => {
                Some((it.handle, source.bytes.start - window.offset))
            }
            Object::Shared(_) => None,
        }
    }

    /// The size of the block.
    pub fn size(&self) -> usize {
        self.memories.last().map_or(0, |last| last.end)
    }

    /// Enqueues reads of the `wanted` memories into their places in `block`, after `waits`.
    ///
    /// # Safety
    /// The queue and the events must be alive, and `block` must stay where it is, untouched, until
    /// the reads have ended or been dropped.
    pub unsafe fn read(
        &self,
        queue: Handle,
        waits: &[Handle],
        wanted: impl Fn(usize) -> bool,
        block: &mut [u8],
    ) -> Reads {
        let mut reads = Reads { events: Vec::new(), failure: CL_SUCCESS };
        for (source, window) in self.reads.iter().filter(|(_, window)| wanted(window.memory)) {
            let to = &mut block[self.memories[window.memory].clone()][window.range()];
            // SAFETY: as the caller promises.
            match unsafe { source.read(queue.raw(), waits, to) } {
                Ok(event) => reads.events.push(event),
                Err(code) => reads.failure = code,
            }
        }
        reads
    }
}

/// Reads that are under way. Dropping them waits for their end.
pub struct Reads {
    pub events: Vec<Owned>,
    failure: cl_int,
}

impl Reads {
    pub fn finish(&mut self) -> Result<(), String> {
        let failures = self.events.drain(..).map(|event| driver::wait(&event));
        check(failures.fold(self.failure, cl_int::min), "reading its memory from the device")
    }
}

impl Drop for Reads {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

fn may_write(parameter: Type) -> bool {
    match parameter {
        Type::Pointer { space, qualifiers, .. } => {
            space != AddressSpace::Constant && !qualifiers.is_const
        }
        Type::Image(_, access) => access != Permission::ReadOnly,
        _ => false,
    }
}

/// Joins the spans that overlap within one allocation into memories, which are numbered by their
/// first use. Gives each memory's place in the block, and each span's memory and offset.
fn unite(spans: &[(usize, Range<usize>)]) -> (Vec<Range<usize>>, Vec<(usize, usize)>) {
    let mut sorted = spans.to_vec();
    sorted.sort_by_key(|(allocation, bytes)| (*allocation, bytes.start));
    sorted.dedup_by(|next, last| {
        let overlaps = next.0 == last.0 && next.1.start < last.1.end;
        last.1.end = last.1.end.max(if overlaps { next.1.end } else { 0 });
        overlaps
    });
    let (mut used, mut memories) = (Vec::new(), Vec::<Range<usize>>::new());
    let place = |(allocation, bytes): &(usize, Range<usize>)| {
        let union =
            sorted.partition_point(|it| (it.0, it.1.start) <= (*allocation, bytes.start)) - 1;
        let memory = used.iter().position(|&other| other == union).unwrap_or_else(|| {
            let start = memories.last().map_or(0, |last| last.end.next_multiple_of(64));
            used.push(union);
            memories.push(start..start + sorted[union].1.len());
            used.len() - 1
        });
        (memory, bytes.start - sorted[union].1.start)
    };
    let places = spans.iter().map(place).collect();
    (memories, places)
}

/// An argument that has no memory, or else where its memory is.
fn decode(
    module: &Module,
    parameter: &Parameter,
    value: &Value,
) -> Result<Result<SavedArgument, Source>, String> {
    let handle = |bytes: &[u8]| bytes.try_into().map(|it| Handle(usize::from_ne_bytes(it)));
    let misfit = || "has another type in oclemu's build than in the device's".to_owned();
    let value = match value {
        Value::Memory(memory, _) => &Value::Bytes(memory.0.to_ne_bytes()[..].into()),
        other => other,
    };
    Ok(match (module.types[parameter.ty], value) {
        (_, Value::Unknown) => return Err("was not set, or was set through an extension".into()),
        _ if module.types.opaque(parameter.ty).is_some() => Ok(SavedArgument::Value(
            oclemu_interp::DeviceQueues::SOLE.to_le_bytes().to_vec().into(),
        )),
        (Type::Pointer { space: AddressSpace::Local, .. }, &Value::Size(size)) => {
            Ok(SavedArgument::Local(size as u64))
        }
        (Type::Pointer { .. }, Value::Size(_) | Value::Pointer(0)) => Ok(SavedArgument::Null),
        (Type::Pointer { .. }, &Value::Pointer(address)) => Err(Source::of_shared(address)?),
        (ty @ (Type::Pointer { .. } | Type::Image(..) | Type::Sampler), Value::Bytes(bytes)) => {
            match (ty, handle(bytes).map_err(|_| misfit())?) {
                (Type::Pointer { .. }, Handle(0)) => Ok(SavedArgument::Null),
                (Type::Sampler, sampler) => {
                    Ok(SavedArgument::Value(sampler_flags(sampler).to_ne_bytes().to_vec().into()))
                }
                (_, memory) => Err(Source::of_memory(memory)?),
            }
        }
        (_, Value::Bytes(bytes)) if bytes.len() as u64 == module.types.size(parameter.ty) => {
            Ok(SavedArgument::Value(bytes.to_vec().into()))
        }
        _ => return Err(misfit()),
    })
}

fn context_of(memory: &Owned) -> cl_context {
    ask!(clGetMemObjectInfo(memory.raw(), CL_MEM_CONTEXT) as cl_context)
}

fn sampler_flags(sampler: Handle) -> u32 {
    let ask = |name| ask!(clGetSamplerInfo(sampler.raw(), name) as cl_uint);
    let addressing = ADDRESSING_MODES.meaning(ask(CL_SAMPLER_ADDRESSING_MODE));
    let filter = FILTER_MODES.meaning(ask(CL_SAMPLER_FILTER_MODE));
    let normalized = if ask(CL_SAMPLER_NORMALIZED_COORDS) != 0 { Sampler::NORMALIZED } else { 0 };
    normalized | addressing.unwrap_or(Sampler::ADDRESS_NONE) | filter.unwrap_or(Sampler::NEAREST)
}

/// How an image lies in memory when it is read with no gaps.
pub fn image_layout(image: Handle) -> Option<Layout> {
    let ask = |name| ask!(clGetImageInfo(image.raw(), name) as usize);
    let (width, height) = (ask(CL_IMAGE_WIDTH), ask(CL_IMAGE_HEIGHT));
    let kind =
        IMAGE_KINDS.meaning(ask!(clGetMemObjectInfo(image.raw(), CL_MEM_TYPE) as cl_uint))?;
    let size = match kind {
        ImageKind::D1 | ImageKind::D1Buffer => [width, 1, 1],
        ImageKind::D1Array => [width, ask(CL_IMAGE_ARRAY_SIZE), 1],
        ImageKind::D2 | ImageKind::D2Depth => [width, height, 1],
        ImageKind::D2Array | ImageKind::D2ArrayDepth => [width, height, ask(CL_IMAGE_ARRAY_SIZE)],
        ImageKind::D3 => [width, height, ask(CL_IMAGE_DEPTH)],
    };
    let [order, channel_type] = ask!(clGetImageInfo(image.raw(), CL_IMAGE_FORMAT) as [cl_uint; 2]);
    let format = Format { order, channel_type };
    let pixel = format.pixel_size().filter(|_| format.is_supported())?;
    Some(Layout { kind, format, size, pitch: [pixel, pixel * width, pixel * width * size[1]] })
}

impl Source {
    fn of_memory(memory: Handle) -> Result<Self, String> {
        let ask = |name| ask!(clGetMemObjectInfo(memory.raw(), name) as usize);
        let kind = ask!(clGetMemObjectInfo(memory.raw(), CL_MEM_TYPE) as cl_uint);
        if kind == 0 {
            return Err("is no memory object".into());
        }
        let flags = ask!(clGetMemObjectInfo(memory.raw(), CL_MEM_FLAGS) as cl_mem_flags);
        // SAFETY: the driver has just answered for the object.
        unsafe { real!(clRetainMemObject(memory.raw())) };
        let owned = Owned::new(memory.raw(), driver::get().table.clReleaseMemObject);
        if kind != CL_MEM_OBJECT_BUFFER {
            let layout = image_layout(memory).ok_or("has a type or a format that oclemu lacks")?;
            let (object, bytes) =
                (Object::Image(owned, layout), 0..layout.pitch[2] * layout.size[2]);
            return Ok(Self { object, allocation: memory.0, bytes, flags });
        }
        let (allocation, offset) = match ask(CL_MEM_ASSOCIATED_MEMOBJECT) {
            0 => (memory.0, 0),
            parent => (parent, ask(CL_MEM_OFFSET)),
        };
        Ok(Self {
            object: Object::Buffer(owned),
            allocation,
            bytes: offset..offset + ask(CL_MEM_SIZE),
            flags,
        })
    }

    /// From the pointer to the end of its allocation.
    fn of_shared(address: usize) -> Result<Self, String> {
        let around =
            objects::lock().shared.range(..=address).next_back().map(|(at, size)| (*at, *size));
        let (allocation, size) = around
            .filter(|(start, size)| address < start + size)
            .ok_or("points to memory that is not from clSVMAlloc")?;
        Ok(Self {
            object: Object::Shared(address),
            allocation,
            bytes: address - allocation..size,
            flags: 0,
        })
    }

    /// # Safety
    /// As for [`Snapshot::read`].
    unsafe fn read(
        &self,
        queue: cl_command_queue,
        waits: &[Handle],
        to: &mut [u8],
    ) -> Result<Owned, cl_int> {
        let (count, list) =
            (waits.len() as cl_uint, if waits.is_empty() { null() } else { waits.as_ptr().cast() });
        let (size, to, origin) = (to.len(), to.as_mut_ptr().cast(), [0_usize; 3]);
        let (mut event, origin) = (null_mut(), origin.as_ptr());
        let is_readable = self.flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY) == 0;
        // SAFETY: the objects are alive, and `to` has room for all of this one.
        let code = unsafe {
            match &self.object {
                Object::Shared(address) => {
                    let from = Handle(*address).raw();
                    real!(clEnqueueSVMMemcpy(
                        queue, CL_FALSE, to, from, size, count, list, &mut event
                    ))
                }
                Object::Buffer(it) if is_readable => {
                    real!(clEnqueueReadBuffer(
                        queue,
                        it.raw(),
                        CL_FALSE,
                        0,
                        size,
                        to,
                        count,
                        list,
                        &mut event
                    ))
                }
                Object::Image(it, Layout { size, .. }) if is_readable => real!(clEnqueueReadImage(
                    queue,
                    it.raw(),
                    CL_FALSE,
                    origin,
                    size.as_ptr(),
                    0,
                    0,
                    to,
                    count,
                    list,
                    &mut event
                )),
                // The host may read a copy.
                Object::Buffer(it) | Object::Image(it, _) => {
                    let context = context_of(it);
                    let copy = real!(clCreateBuffer(context, 0, size, null_mut(), null_mut()));
                    let _copy = Owned::new(copy, driver::get().table.clReleaseMemObject);
                    let code = match &self.object {
                        Object::Image(_, layout) => real!(clEnqueueCopyImageToBuffer(
                            queue,
                            it.raw(),
                            copy,
                            origin,
                            layout.size.as_ptr(),
                            0,
                            count,
                            list,
                            &mut event
                        )),
                        _ => real!(clEnqueueCopyBuffer(
                            queue,
                            it.raw(),
                            copy,
                            0,
                            0,
                            size,
                            count,
                            list,
                            &mut event
                        )),
                    };
                    if code != CL_SUCCESS {
                        return Err(code);
                    }
                    let copied = Owned::event(event);
                    real!(clEnqueueReadBuffer(
                        queue,
                        copy,
                        CL_FALSE,
                        0,
                        size,
                        to,
                        1,
                        &copied.raw(),
                        &mut event
                    ))
                }
            }
        };
        if code == CL_SUCCESS { Ok(Owned::event(event)) } else { Err(code) }
    }
}

#[test]
fn only_overlapping_parts_of_one_allocation_share_a_memory() {
    let spans = [(7, 128..256), (9, 0..10), (7, 0..128), (7, 200..300), (9, 0..10)];
    let (memories, places) = unite(&spans);
    assert_eq!(memories, [0..172, 192..202, 256..384]);
    assert_eq!(places, [(0, 0), (1, 0), (2, 0), (0, 72), (1, 0)]);
}
