//! Buffers, pipes, and the calls that all memory objects share.

use oclemu_runtime::{Endpoint, Rectangle, Request};

use super::prelude::*;

pub fn request(
    context: Named<Handle<Context>>,
    properties: Properties,
    flags: cl_mem_flags,
    host_ptr: Named<Data>,
) -> Result<Request> {
    Ok(Request { context: context.get()?, properties, flags, host: host_ptr.optional() })
}

fn rectangle(
    origin: Named<In<usize>>,
    pitches: [usize; 2],
    extent: [usize; 3],
) -> Result<Rectangle> {
    let [row_pitch, slice_pitch] = pitches;
    Ok(Rectangle { origin: origin.array()?, row_pitch, slice_pitch }.of_buffer(extent))
}

pub fn pattern(bytes: Named<In<u8>>, size: usize) -> Result<Vec<u8>> {
    let is_valid = size.is_power_of_two() && size <= 128;
    ensure!(is_valid, CL_INVALID_VALUE, "`pattern_size` must be a power of two, up to 128");
    bytes.required(size)
}

creators! {
    fn clCreateBuffer(
        context: Handle<Context>, flags: MemoryFlags, size: usize, host_ptr: Data,
    ) -> Handle<Memory> {
        let request = request(context, Properties::default(), flags, host_ptr)?;
        Handle::publish(&Memory::buffer(request, size)?)
    }

    fn clCreateBufferWithProperties(
        context: Handle<Context>, properties: PropertyList<u64>, flags: MemoryFlags, size: usize,
        host_ptr: Data,
    ) -> Handle<Memory> {
        let request = request(context, properties.read(), flags, host_ptr)?;
        Handle::publish(&Memory::buffer(request, size)?)
    }

    fn clCreatePipe(
        context: Handle<Context>, flags: MemoryFlags, pipe_packet_size: cl_uint,
        pipe_max_packets: cl_uint, properties: PropertyList<u64>,
    ) -> Handle<Memory> {
        let context = context.get()?;
        ensure!(properties.read().0.len() <= 1, CL_INVALID_VALUE, "a pipe has no properties");
        Handle::publish(&Memory::pipe(context, flags, pipe_packet_size, pipe_max_packets)?)
    }

    fn clCreateSubBuffer(
        buffer: Handle<Memory>, flags: MemoryFlags, buffer_create_type: Constant,
        buffer_create_info: In<usize>,
    ) -> Handle<Memory> {
        let buffer = buffer.get()?;
        let is_region = buffer_create_type == CL_BUFFER_CREATE_TYPE_REGION;
        ensure!(is_region, CL_INVALID_VALUE, "the type must be CL_BUFFER_CREATE_TYPE_REGION");
        let [origin, size] = buffer_create_info.array()?;
        Handle::publish(&buffer.sub_buffer(flags, origin, size)?)
    }

    fn clEnqueueMapBuffer(
        command_queue: Handle<Queue>, buffer: Handle<Memory>, blocking_map: Bool,
        map_flags: MapFlags, offset: usize, size: usize, num_events: cl_uint,
        event_wait_list: In<Handle<Event>>, event: Out<Handle<Event>>,
    ) -> Opaque {
        let command =
            super::submission(command_queue, CL_COMMAND_MAP_BUFFER, num_events, event_wait_list)?;
        let place = buffer.get()?.span(offset, size)?;
        let (mapped, address) = command.blocking(blocking_map).map(place, map_flags)?;
        event.publish(&mapped).map(|()| Opaque(address))
    }
}

reference_counts!(clRetainMemObject, clReleaseMemObject, memobj: Memory);

queries! {
    fn clGetMemObjectInfo(memobj: Handle<Memory>, param_name: Constant) {
        memobj.get()?.info(param_name)
    }

    fn clGetPipeInfo(pipe: Handle<Memory>, param_name: Constant) {
        pipe.get()?.pipe_info(param_name)
    }
}

calls! {
    fn clSetMemObjectDestructorCallback(
        memobj: Handle<Memory>, pfn_notify: Callback<extern "C" fn(Handle<Memory>, Opaque)>,
        user_data: Opaque,
    ) {
        let (memory, notify) = (memobj.get()?, pfn_notify.required()?);
        let (handle, data) = (memobj.raw, user_data.raw);
        memory.destructors.push(move || call_host(|| notify(handle, data)));
        Ok(())
    }
}

commands! {
    fn clEnqueueReadBuffer(
        buffer: Handle<Memory>, blocking_read: Bool, offset: usize, size: usize, ptr: Data,
    ) as CL_COMMAND_READ_BUFFER |command| {
        let from = buffer.get()?.span(offset, size)?;
        command.blocking(blocking_read).transfer(from, Endpoint::host(ptr.required()?, size))
    }

    fn clEnqueueWriteBuffer(
        buffer: Handle<Memory>, blocking_write: Bool, offset: usize, size: usize, ptr: Data,
    ) as CL_COMMAND_WRITE_BUFFER |command| {
        let to = buffer.get()?.span(offset, size)?;
        command.blocking(blocking_write).transfer(Endpoint::host(ptr.required()?, size), to)
    }

    fn clEnqueueCopyBuffer(
        src_buffer: Handle<Memory>, dst_buffer: Handle<Memory>, src_offset: usize,
        dst_offset: usize, size: usize,
    ) as CL_COMMAND_COPY_BUFFER |command| {
        let (source, target) = (src_buffer.get()?, dst_buffer.get()?);
        let (from, to) = (source.span(src_offset, size)?, target.span(dst_offset, size)?);
        command.transfer(from, to)
    }

    fn clEnqueueReadBufferRect(
        buffer: Handle<Memory>, blocking_read: Bool, buffer_origin: In<usize>,
        host_origin: In<usize>, region: In<usize>, buffer_row_pitch: usize,
        buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: Data,
    ) as CL_COMMAND_READ_BUFFER_RECT |command| {
        let (buffer, extent) = (buffer.get()?, region.array()?);
        let from = rectangle(buffer_origin, [buffer_row_pitch, buffer_slice_pitch], extent)?;
        let to = rectangle(host_origin, [host_row_pitch, host_slice_pitch], extent)?;
        let (from, to) = (from.in_buffer(&buffer, extent)?, to.in_host(ptr.required()?, extent)?);
        command.blocking(blocking_read).transfer(from, to)
    }

    fn clEnqueueWriteBufferRect(
        buffer: Handle<Memory>, blocking_write: Bool, buffer_origin: In<usize>,
        host_origin: In<usize>, region: In<usize>, buffer_row_pitch: usize,
        buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: Data,
    ) as CL_COMMAND_WRITE_BUFFER_RECT |command| {
        let (buffer, extent) = (buffer.get()?, region.array()?);
        let from = rectangle(host_origin, [host_row_pitch, host_slice_pitch], extent)?;
        let to = rectangle(buffer_origin, [buffer_row_pitch, buffer_slice_pitch], extent)?;
        let (from, to) = (from.in_host(ptr.required()?, extent)?, to.in_buffer(&buffer, extent)?);
        command.blocking(blocking_write).transfer(from, to)
    }

    fn clEnqueueCopyBufferRect(
        src_buffer: Handle<Memory>, dst_buffer: Handle<Memory>, src_origin: In<usize>,
        dst_origin: In<usize>, region: In<usize>, src_row_pitch: usize, src_slice_pitch: usize,
        dst_row_pitch: usize, dst_slice_pitch: usize,
    ) as CL_COMMAND_COPY_BUFFER_RECT |command| {
        let (source, target, extent) = (src_buffer.get()?, dst_buffer.get()?, region.array()?);
        let from = rectangle(src_origin, [src_row_pitch, src_slice_pitch], extent)?;
        let to = rectangle(dst_origin, [dst_row_pitch, dst_slice_pitch], extent)?;
        command.copy_rectangle((&source, from), (&target, to), extent)
    }

    fn clEnqueueFillBuffer(
        buffer: Handle<Memory>, pattern: In<u8>, pattern_size: usize, offset: usize, size: usize,
    ) as CL_COMMAND_FILL_BUFFER |command| {
        let buffer = buffer.get()?;
        command.fill_buffer(&buffer, &self::pattern(pattern, pattern_size)?, offset, size)
    }

    fn clEnqueueUnmapMemObject(
        memobj: Handle<Memory>, mapped_ptr: Opaque,
    ) as CL_COMMAND_UNMAP_MEM_OBJECT |command| {
        command.unmap(memobj.get()?, mapped_ptr.raw.0)
    }

    fn clEnqueueMigrateMemObjects(
        num_mem_objects: cl_uint, mem_objects: In<Handle<Memory>>, flags: u64,
    ) as CL_COMMAND_MIGRATE_MEM_OBJECTS |command| {
        command.migrate(&mem_objects.objects(mem_objects.non_empty_list(num_mem_objects)?)?, flags)
    }
}
