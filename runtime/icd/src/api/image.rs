//! Images and samplers.

use oclemu_runtime::{Format, ImageDescription, Request, Sampler, supported_formats};

use super::buffer::request;
use super::prelude::*;

fn describe(pointer: Named<In<cl_image_desc>>) -> Result<ImageDescription> {
    let code = CL_INVALID_IMAGE_DESCRIPTOR;
    let raw = pointer.one().map_err(|error| error.with_code(code))?;
    let is_plain = raw.num_mip_levels == 0 && raw.num_samples == 0;
    ensure!(is_plain, code, "`num_mip_levels` and `num_samples` must be 0");
    let buffer = pointer.with(Handle::at(raw.buffer.addr())).optional();
    Ok(ImageDescription {
        object_type: raw.image_type,
        size: [raw.image_width, raw.image_height, raw.image_depth],
        layers: raw.image_array_size,
        row_pitch: raw.image_row_pitch,
        slice_pitch: raw.image_slice_pitch,
        buffer: buffer.map_err(|error| error.with_code(code))?,
    })
}

fn create(
    request: Request,
    format: Named<In<cl_image_format>>,
    description: Result<ImageDescription>,
) -> Result<Handle<Memory>> {
    let raw = format.one().map_err(|error| error.with_code(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR))?;
    let format =
        Format { order: raw.image_channel_order, channel_type: raw.image_channel_data_type };
    Handle::publish(&Memory::image(request, format, &description?)?)
}

/// OpenCL 1.0 has no descriptors, so it blames the size.
fn create_without_descriptor(
    request: Request,
    format: Named<In<cl_image_format>>,
    object_type: cl_mem_object_type,
    size: [usize; 3],
    [row_pitch, slice_pitch]: [usize; 2],
) -> Result<Handle<Memory>> {
    let shape =
        ImageDescription { object_type, size, layers: 0, row_pitch, slice_pitch, buffer: None };
    create(request, format, Ok(shape)).map_err(|error| match error.code {
        CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(CL_INVALID_IMAGE_SIZE),
        _ => error,
    })
}

creators! {
    fn clCreateImage(
        context: Handle<Context>, flags: MemoryFlags, image_format: In<cl_image_format>,
        image_desc: In<cl_image_desc>, host_ptr: Data,
    ) -> Handle<Memory> {
        let request = request(context, Properties::default(), flags, host_ptr)?;
        create(request, image_format, describe(image_desc))
    }

    fn clCreateImageWithProperties(
        context: Handle<Context>, properties: PropertyList<u64>, flags: MemoryFlags,
        image_format: In<cl_image_format>, image_desc: In<cl_image_desc>, host_ptr: Data,
    ) -> Handle<Memory> {
        let request = request(context, properties.read(), flags, host_ptr)?;
        create(request, image_format, describe(image_desc))
    }

    fn clCreateImage2D(
        context: Handle<Context>, flags: MemoryFlags, image_format: In<cl_image_format>,
        width: usize, height: usize, row_pitch: usize, host_ptr: Data,
    ) -> Handle<Memory> {
        let request = request(context, Properties::default(), flags, host_ptr)?;
        let (size, pitches) = ([width, height, 1], [row_pitch, 0]);
        create_without_descriptor(request, image_format, CL_MEM_OBJECT_IMAGE2D, size, pitches)
    }

    fn clCreateImage3D(
        context: Handle<Context>, flags: MemoryFlags, image_format: In<cl_image_format>,
        width: usize, height: usize, depth: usize, row_pitch: usize, slice_pitch: usize,
        host_ptr: Data,
    ) -> Handle<Memory> {
        let request = request(context, Properties::default(), flags, host_ptr)?;
        let (size, pitches) = ([width, height, depth], [row_pitch, slice_pitch]);
        create_without_descriptor(request, image_format, CL_MEM_OBJECT_IMAGE3D, size, pitches)
    }

    fn clEnqueueMapImage(
        command_queue: Handle<Queue>, image: Handle<Memory>, blocking_map: Bool,
        map_flags: MapFlags, origin: In<usize>, region: In<usize>, image_row_pitch: Out<usize>,
        image_slice_pitch: Out<usize>, num_events: cl_uint, event_wait_list: In<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Opaque {
        let command =
            super::submission(command_queue, CL_COMMAND_MAP_IMAGE, num_events, event_wait_list)?;
        let image = image.get()?;
        let place = image.region(origin.array()?, region.array()?)?;
        let (row_pitch, slice_pitch) = image.image_pitches()?;
        image_row_pitch.required()?.set(row_pitch);
        match slice_pitch {
            Some(pitch) => image_slice_pitch.required()?.set(pitch),
            None => image_slice_pitch.set(0),
        }
        let (mapped, address) = command.blocking(blocking_map).map(place, map_flags)?;
        event.publish(&mapped).map(|()| Opaque(address))
    }

    fn clCreateSampler(
        context: Handle<Context>, normalized_coords: cl_bool, addressing_mode: Constant,
        filter_mode: Constant,
    ) -> Handle<Sampler> {
        let (context, none) = (context.get()?, Properties::default());
        let sampler = Sampler::new(context, normalized_coords, addressing_mode, filter_mode, none)?;
        Handle::publish(&sampler)
    }

    fn clCreateSamplerWithProperties(
        context: Handle<Context>, properties: PropertyList<u64>,
    ) -> Handle<Sampler> {
        Handle::publish(&Sampler::with_properties(context.get()?, properties.read())?)
    }
}

reference_counts!(clRetainSampler, clReleaseSampler, sampler: Sampler);

calls! {
    fn clGetSupportedImageFormats(
        context: Handle<Context>, flags: MemoryFlags, image_type: Constant, num_entries: cl_uint,
        image_formats: Out<cl_image_format>, num_image_formats: Out<cl_uint>,
    ) {
        context.get()?;
        let raw = |Format { order, channel_type }| {
            cl_image_format { image_channel_order: order, image_channel_data_type: channel_type }
        };
        let formats: Vec<_> = supported_formats(flags, image_type)?.into_iter().map(raw).collect();
        image_formats.set_some(&formats, num_entries)?;
        num_image_formats.set(formats.len() as cl_uint);
        Ok(())
    }
}

queries! {
    fn clGetImageInfo(image: Handle<Memory>, param_name: Constant) {
        image.get()?.image_info(param_name)
    }

    fn clGetSamplerInfo(sampler: Handle<Sampler>, param_name: Constant) {
        sampler.get()?.info(param_name)
    }
}

commands! {
    fn clEnqueueReadImage(
        image: Handle<Memory>, blocking_read: Bool, origin: In<usize>, region: In<usize>,
        row_pitch: usize, slice_pitch: usize, ptr: Data,
    ) as CL_COMMAND_READ_IMAGE |command| {
        let image = image.get()?;
        let from = image.region(origin.array()?, region.array()?)?;
        let extent = from.extent();
        let to = image.host_rectangle(row_pitch, slice_pitch)?.in_host(ptr.required()?, extent)?;
        command.blocking(blocking_read).transfer(from, to)
    }

    fn clEnqueueWriteImage(
        image: Handle<Memory>, blocking_write: Bool, origin: In<usize>, region: In<usize>,
        row_pitch: usize, slice_pitch: usize, ptr: Data,
    ) as CL_COMMAND_WRITE_IMAGE |command| {
        let image = image.get()?;
        let to = image.region(origin.array()?, region.array()?)?;
        let extent = to.extent();
        let from = image.host_rectangle(row_pitch, slice_pitch)?.in_host(ptr.required()?, extent)?;
        command.blocking(blocking_write).transfer(from, to)
    }

    fn clEnqueueCopyImage(
        src_image: Handle<Memory>, dst_image: Handle<Memory>, src_origin: In<usize>,
        dst_origin: In<usize>, region: In<usize>,
    ) as CL_COMMAND_COPY_IMAGE |command| {
        let (source, target) = (src_image.get()?, dst_image.get()?);
        let (from, to) = (src_origin.array()?, dst_origin.array()?);
        command.copy_image((&source, from), (&target, to), region.array()?)
    }

    fn clEnqueueCopyImageToBuffer(
        src_image: Handle<Memory>, dst_buffer: Handle<Memory>, src_origin: In<usize>,
        region: In<usize>, dst_offset: usize,
    ) as CL_COMMAND_COPY_IMAGE_TO_BUFFER |command| {
        let (image, buffer) = (src_image.get()?, dst_buffer.get()?);
        let from = image.region(src_origin.array()?, region.array()?)?;
        let to = buffer.packed(dst_offset, from.extent())?;
        command.transfer(from, to)
    }

    fn clEnqueueCopyBufferToImage(
        src_buffer: Handle<Memory>, dst_image: Handle<Memory>, src_offset: usize,
        dst_origin: In<usize>, region: In<usize>,
    ) as CL_COMMAND_COPY_BUFFER_TO_IMAGE |command| {
        let (buffer, image) = (src_buffer.get()?, dst_image.get()?);
        let to = image.region(dst_origin.array()?, region.array()?)?;
        command.transfer(buffer.packed(src_offset, to.extent())?, to)
    }

    fn clEnqueueFillImage(
        image: Handle<Memory>, fill_color: In<u32>, origin: In<usize>, region: In<usize>,
    ) as CL_COMMAND_FILL_IMAGE |command| {
        let read_color = |count| fill_color.required(count);
        command.fill_image(&image.get()?, read_color, origin.array()?, region.array()?)
    }
}
