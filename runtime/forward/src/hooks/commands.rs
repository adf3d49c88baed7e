//! Every command but a launch. They are hooked for the sake of the checks.

use std::ffi::c_void;
use std::ptr::null_mut;

use oclemu_order::Rows;
use opencl_sys::*;

use super::{handles, list, put, reported};
use crate::checks::{self, Command, HostUse, Region, Role, Touch};
use crate::driver::Handle;
use crate::objects;

/// What a command does, which is worked out once the driver has found its arguments valid.
struct Effect {
    role: Role,
    is_blocking: bool,
    touches: Vec<Touch>,
    host: HostUse,
}

impl Effect {
    fn of(role: Role) -> Self {
        Self { role, is_blocking: false, touches: Vec::new(), host: HostUse::None }
    }

    fn plain() -> Self {
        Self::of(Role::Plain)
    }

    fn blocking_if(self, flag: cl_bool) -> Self {
        Self { is_blocking: flag != CL_FALSE, ..self }
    }

    fn touch(mut self, memory: cl_mem, region: Region, writes: bool) -> Self {
        self.touches.push(Touch { memory: Handle::of(memory), region, writes });
        self
    }

    fn reads(self, memory: cl_mem, region: Region) -> Self {
        self.touch(memory, region, false)
    }

    fn writes(self, memory: cl_mem, region: Region) -> Self {
        self.touch(memory, region, true)
    }

    /// `usize::MAX` stands for a size that is not known.
    fn fills_host(self, start: *const c_void, size: usize) -> Self {
        Self { host: HostUse::Target(start.addr()..start.addr().saturating_add(size)), ..self }
    }

    fn maps(pointer: *mut c_void, memory: cl_mem, region: Region, flags: cl_map_flags) -> Self {
        Self::of(Role::Map(pointer.addr())).touch(
            memory,
            region,
            flags != CL_MAP_READ && flags != 0,
        )
    }
}

fn span(offset: usize, size: usize) -> Region {
    Region::Bytes((offset..offset + size).into())
}

unsafe fn triple(start: *const usize) -> [usize; 3] {
    start.cast::<[usize; 3]>().read()
}

unsafe fn rectangle(
    origin: *const usize,
    extent: *const usize,
    row: usize,
    slice: usize,
) -> Region {
    let ([x, y, z], extent) = (triple(origin), triple(extent));
    let row = if row == 0 { extent[0] } else { row };
    let slice = if slice == 0 { extent[1] * row } else { slice };
    Region::Bytes(Rows { offset: x + y * row + z * slice, pitch: [row, slice], extent })
}

unsafe fn pixels(origin: *const usize, extent: *const usize) -> Region {
    Region::Pixels(triple(origin), triple(extent))
}

/// The bytes of a buffer that hold these pixels of an image.
unsafe fn packed(image: cl_mem, extent: *const usize, offset: usize) -> Region {
    let pixel = objects::lock().memories.get(Handle::of(image)).map_or(0, |it| it.pixel_size());
    span(offset, pixel * triple(extent).iter().product::<usize>())
}

/// `submit` makes the driver's own call, with this place for the event.
unsafe fn command(
    call: &'static str,
    (queue, memories): (cl_command_queue, &[cl_mem]),
    (count, waits, event): (cl_uint, *const cl_event, *mut cl_event),
    submit: impl FnOnce() -> cl_int,
    effect: impl FnOnce() -> Effect,
) -> cl_int {
    if !checks::are_on() {
        return reported(call, submit());
    }
    let (site, waits) = (checks::site(), handles(list(waits, count)));
    checks::run(&site, |objects, faults| {
        objects.check_objects(call, waits, handles(memories).iter().copied(), faults)
    });
    let code = reported(call, submit());
    if code == CL_SUCCESS {
        let Effect { role, is_blocking, touches, host } = effect();
        let (queue, event) = (Handle::of(queue), event.as_ref().map(|&event| Handle::of(event)));
        let command = Command {
            what: call.into(),
            queue,
            waits,
            event,
            role,
            is_blocking,
            touches: &touches,
            host,
        };
        checks::run(&site, |objects, faults| objects.enqueue(command, faults));
    }
    code
}

/// Hooks for the calls that start with a queue and end with a wait list and an event. Each lists
/// its memory objects, and gives its effect.
macro_rules! commands {
    (
        $(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) [$($memory:ident),*] $effect:block)*
        => $($others:tt)*
    ) => {hooks! {
        $(fn $name(
            queue: cl_command_queue, $($parameter: $type,)* count: cl_uint, waits: *const cl_event,
            event: *mut cl_event,
        ) -> cl_int {
            let submit = || real!($name(queue, $($parameter,)* count, waits, event));
            command(stringify!($name), (queue, &[$($memory),*]), (count, waits, event), submit, || $effect)
        })*
        $($others)*
    }};
}

type Sizes = *const usize;
type FreeFunction =
    Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

commands! {
    fn clEnqueueReadBuffer(buffer: cl_mem, blocks: cl_bool, offset: usize, size: usize, to: *mut c_void) [buffer] {
        Effect::plain().reads(buffer, span(offset, size)).fills_host(to, size).blocking_if(blocks)
    }

    fn clEnqueueWriteBuffer(buffer: cl_mem, blocks: cl_bool, offset: usize, size: usize, from: *const c_void) [buffer] {
        let start = from.expose_provenance();
        let effect = Effect { host: HostUse::Source(start..start + size), ..Effect::plain() };
        effect.writes(buffer, span(offset, size)).blocking_if(blocks)
    }

    fn clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize) [from, to] {
        Effect::plain().reads(from, span(from_offset, size)).writes(to, span(to_offset, size))
    }

    fn clEnqueueFillBuffer(buffer: cl_mem, pattern: *const c_void, length: usize, offset: usize, size: usize) [buffer] {
        Effect::plain().writes(buffer, span(offset, size))
    }

    fn clEnqueueReadBufferRect(
        buffer: cl_mem, blocks: cl_bool, origin: Sizes, host_origin: Sizes, extent: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, to: *mut c_void,
    ) [buffer] {
        let effect = Effect::plain().reads(buffer, rectangle(origin, extent, row, slice));
        effect.fills_host(to, usize::MAX).blocking_if(blocks)
    }

    fn clEnqueueWriteBufferRect(
        buffer: cl_mem, blocks: cl_bool, origin: Sizes, host_origin: Sizes, extent: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, from: *const c_void,
    ) [buffer] {
        Effect::plain().writes(buffer, rectangle(origin, extent, row, slice)).blocking_if(blocks)
    }

    fn clEnqueueCopyBufferRect(
        from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, extent: Sizes,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize,
    ) [from, to] {
        let effect = Effect::plain().reads(from, rectangle(from_origin, extent, from_row, from_slice));
        effect.writes(to, rectangle(to_origin, extent, to_row, to_slice))
    }

    fn clEnqueueReadImage(
        image: cl_mem, blocks: cl_bool, origin: Sizes, extent: Sizes, row: usize, slice: usize,
        to: *mut c_void,
    ) [image] {
        Effect::plain().reads(image, pixels(origin, extent)).fills_host(to, usize::MAX).blocking_if(blocks)
    }

    fn clEnqueueWriteImage(
        image: cl_mem, blocks: cl_bool, origin: Sizes, extent: Sizes, row: usize, slice: usize,
        from: *const c_void,
    ) [image] {
        Effect::plain().writes(image, pixels(origin, extent)).blocking_if(blocks)
    }

    fn clEnqueueFillImage(image: cl_mem, colour: *const c_void, origin: Sizes, extent: Sizes) [image] {
        Effect::plain().writes(image, pixels(origin, extent))
    }

    fn clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, extent: Sizes) [from, to] {
        Effect::plain().reads(from, pixels(from_origin, extent)).writes(to, pixels(to_origin, extent))
    }

    fn clEnqueueCopyImageToBuffer(from: cl_mem, to: cl_mem, origin: Sizes, extent: Sizes, offset: usize) [from, to] {
        Effect::plain().reads(from, pixels(origin, extent)).writes(to, packed(from, extent, offset))
    }

    fn clEnqueueCopyBufferToImage(from: cl_mem, to: cl_mem, offset: usize, origin: Sizes, extent: Sizes) [from, to] {
        Effect::plain().reads(from, packed(to, extent, offset)).writes(to, pixels(origin, extent))
    }

    fn clEnqueueUnmapMemObject(memory: cl_mem, pointer: *mut c_void) [memory] {
        Effect::of(Role::Unmap(Handle::of(memory), pointer.addr())).fills_host(pointer, usize::MAX)
    }

    fn clEnqueueMarkerWithWaitList() [] { Effect::of(Role::Marker) }
    fn clEnqueueBarrierWithWaitList() [] { Effect::of(Role::Barrier) }

    fn clEnqueueMigrateMemObjects(length: cl_uint, memories: *const cl_mem, flags: cl_mem_migration_flags) [] {
        Effect::plain()
    }

    fn clEnqueueNativeKernel(
        function: Option<unsafe extern "C" fn(*mut c_void)>, arguments: *mut c_void, size: usize,
        length: cl_uint, memories: *const cl_mem, places: *mut *const c_void,
    ) [] {
        Effect::plain().fills_host(null_mut(), usize::MAX)
    }

    fn clEnqueueAcquireGLObjects(length: cl_uint, memories: *const cl_mem) [] { Effect::plain() }
    fn clEnqueueReleaseGLObjects(length: cl_uint, memories: *const cl_mem) [] { Effect::plain() }

    fn clEnqueueSVMMemcpy(blocks: cl_bool, to: *mut c_void, from: *const c_void, size: usize) [] {
        Effect::plain().fills_host(to, size).blocking_if(blocks)
    }

    fn clEnqueueSVMMemFill(to: *mut c_void, pattern: *const c_void, length: usize, size: usize) [] {
        Effect::plain().fills_host(to, size)
    }

    fn clEnqueueSVMMap(blocks: cl_bool, flags: cl_map_flags, start: *mut c_void, size: usize) [] {
        Effect::plain().blocking_if(blocks)
    }

    fn clEnqueueSVMUnmap(start: *mut c_void) [] { Effect::plain() }

    fn clEnqueueSVMMigrateMem(length: cl_uint, starts: *mut *const c_void, sizes: Sizes, flags: cl_mem_migration_flags) [] {
        Effect::plain()
    }

    fn clEnqueueSVMFree(length: cl_uint, starts: *mut *mut c_void, function: FreeFunction, data: *mut c_void) [] {
        list(starts, length).iter().for_each(|start| _ = objects::lock().shared.remove(&start.addr()));
        Effect::plain()
    }

    =>

    fn clEnqueueMapBuffer(
        queue: cl_command_queue, buffer: cl_mem, blocks: cl_bool, flags: cl_map_flags, offset: usize,
        size: usize, count: cl_uint, waits: *const cl_event, event: *mut cl_event, code: *mut cl_int,
    ) -> *mut c_void {
        let pointer = std::cell::Cell::new(null_mut());
        let submit = || {
            let mut code = CL_SUCCESS;
            pointer.set(real!(clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, count, waits, event, &mut code)));
            code
        };
        let effect = || Effect::maps(pointer.get(), buffer, span(offset, size), flags).blocking_if(blocks);
        put(code, command("clEnqueueMapBuffer", (queue, &[buffer]), (count, waits, event), submit, effect));
        pointer.get()
    }

    fn clEnqueueMapImage(
        queue: cl_command_queue, image: cl_mem, blocks: cl_bool, flags: cl_map_flags, origin: Sizes,
        extent: Sizes, row: *mut usize, slice: *mut usize, count: cl_uint, waits: *const cl_event,
        event: *mut cl_event, code: *mut cl_int,
    ) -> *mut c_void {
        let pointer = std::cell::Cell::new(null_mut());
        let submit = || {
            let mut code = CL_SUCCESS;
            pointer.set(real!(clEnqueueMapImage(
                queue, image, blocks, flags, origin, extent, row, slice, count, waits, event, &mut code
            )));
            code
        };
        let effect = || Effect::maps(pointer.get(), image, pixels(origin, extent), flags).blocking_if(blocks);
        put(code, command("clEnqueueMapImage", (queue, &[image]), (count, waits, event), submit, effect));
        pointer.get()
    }

    fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
        let submit = || real!(clEnqueueMarker(queue, event));
        command("clEnqueueMarker", (queue, &[]), (0, null_mut(), event), submit, || Effect::of(Role::Marker))
    }

    fn clEnqueueBarrier(queue: cl_command_queue) -> cl_int {
        let submit = || real!(clEnqueueBarrier(queue));
        command("clEnqueueBarrier", (queue, &[]), (0, null_mut(), null_mut()), submit, || Effect::of(Role::Barrier))
    }

    fn clEnqueueWaitForEvents(queue: cl_command_queue, count: cl_uint, waits: *const cl_event) -> cl_int {
        let submit = || real!(clEnqueueWaitForEvents(queue, count, waits));
        command("clEnqueueWaitForEvents", (queue, &[]), (count, waits, null_mut()), submit, || Effect::of(Role::Barrier))
    }
}
