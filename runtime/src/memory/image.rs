//! Images: their formats, shapes and regions.

use std::sync::Arc;

use oclemu_device::codes::{self, IMAGE_KINDS};
use oclemu_image::{Format, Layout};
use oclemu_ir::{ImageKind, Permission};
use oclemu_order::Rows;
use opencl_sys::*;

use super::region::Extent;
use super::{
    Endpoint, HostPointer, IMAGE_ALIGNMENT, Memory, Rectangle, Request, check_allocation_size,
    flags,
};
use crate::device::{MAX_IMAGE_3D, MAX_IMAGE_BUFFER, MAX_IMAGE_LAYERS, MAX_IMAGE_WIDTH};
use crate::names::CONSTANTS;
use crate::{Error, Info, Platform, Result, ensure, error};

/// An image may be made from one whose channel order is the other of a pair.
const TWIN_ORDERS: [[cl_channel_order; 2]; 3] =
    [[CL_RGBA, CL_sRGBA], [CL_BGRA, CL_sBGRA], [CL_R, CL_DEPTH]];

/// A `cl_image_desc`.
pub struct ImageDescription {
    pub object_type: cl_mem_object_type,
    /// Width, height and depth.
    pub size: [usize; 3],
    pub layers: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub buffer: Option<Arc<Memory>>,
}

fn kind_of(object_type: cl_mem_object_type, code: cl_int) -> Result<ImageKind> {
    let kind = IMAGE_KINDS.meaning(object_type);
    kind.ok_or_else(|| error!(code, "{} is not an `image_type`", CONSTANTS.of(object_type)))
}

pub(super) fn object_type(layout: Layout) -> cl_mem_object_type {
    IMAGE_KINDS.code(layout.kind).unwrap_or(0)
}

pub fn supported_formats(flags: cl_mem_flags, of: cl_mem_object_type) -> Result<Vec<Format>> {
    flags::check(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let kind = kind_of(of, CL_INVALID_VALUE)?;
    let access = match flags & CL_MEM_KERNEL_READ_AND_WRITE {
        0 if flags & CL_MEM_READ_ONLY != 0 => Permission::ReadOnly,
        0 => Permission::WriteOnly,
        _ => Permission::ReadWrite,
    };
    let is_offered =
        |&it: &Format| suits(it, kind) && Platform::get().device.has_format(it, access);
    Ok(Format::supported().filter(is_offered).collect())
}

fn suits(format: Format, kind: ImageKind) -> bool {
    format.order != CL_DEPTH || matches!(kind, ImageKind::D2 | ImageKind::D2Array)
}

fn pixel_size(format: Format) -> Result<usize> {
    let name =
        || format!("{} with {}", CONSTANTS.of(format.order), CONSTANTS.of(format.channel_type));
    let invalid =
        || error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{} is not an image format", name());
    let size = format.pixel_size().ok_or_else(invalid)?;
    let code = CL_IMAGE_FORMAT_NOT_SUPPORTED;
    ensure!(format.is_supported(), code, "oclemu does not support {}", name());
    Ok(size)
}

/// The host's pitches along the second and third coordinates. The layers of a 1D array are its
/// second coordinate, but the API spaces them by the slice pitch.
fn host_rectangle(kind: ImageKind, row_pitch: usize, slice_pitch: usize) -> Rectangle {
    let (row_pitch, slice_pitch) = match kind {
        ImageKind::D1Array if slice_pitch != 0 => (slice_pitch, 0),
        ImageKind::D2Array | ImageKind::D3 => (row_pitch, slice_pitch),
        _ => (row_pitch, 0),
    };
    Rectangle { origin: [0; 3], row_pitch, slice_pitch }
}

impl ImageDescription {
    fn size(&self, kind: ImageKind) -> Result<[usize; 3]> {
        let &Self { size: [width, height, depth], layers, .. } = self;
        let (size, limit) = match kind {
            ImageKind::D1 => ([width, 1, 1], [MAX_IMAGE_WIDTH, 1, 1]),
            ImageKind::D1Buffer => ([width, 1, 1], [MAX_IMAGE_BUFFER, 1, 1]),
            ImageKind::D1Array => ([width, layers, 1], [MAX_IMAGE_WIDTH, MAX_IMAGE_LAYERS, 1]),
            ImageKind::D2 | ImageKind::D2Depth => {
                ([width, height, 1], [MAX_IMAGE_WIDTH, MAX_IMAGE_WIDTH, 1])
            }
            ImageKind::D2Array | ImageKind::D2ArrayDepth => {
                ([width, height, layers], [MAX_IMAGE_WIDTH, MAX_IMAGE_WIDTH, MAX_IMAGE_LAYERS])
            }
            ImageKind::D3 => ([width, height, depth], [MAX_IMAGE_3D; 3]),
        };
        ensure!(
            size.iter().zip(limit).all(|(size, limit)| (1..=limit).contains(size)),
            CL_INVALID_IMAGE_SIZE,
            "the size is {size:?}, but that of an {} is from [1, 1, 1] to {limit:?}",
            kind.name()
        );
        Ok(size)
    }

    /// Where the pixels lie in the host's memory.
    fn in_host(&self, host: HostPointer, packed: &Layout) -> Result<Endpoint> {
        let (code, pixel) = (CL_INVALID_IMAGE_DESCRIPTOR, packed.pitch[0]);
        let is_whole = self.row_pitch.is_multiple_of(pixel);
        ensure!(is_whole, code, "`image_row_pitch` is not a multiple of a pixel's {pixel} bytes");
        let rectangle = host_rectangle(packed.kind, self.row_pitch, self.slice_pitch);
        rectangle
            .in_host(host, extent_of(packed, packed.size))
            .map_err(|error| error.with_code(code))
    }
}

fn extent_of(layout: &Layout, region: [usize; 3]) -> Extent {
    [region[0] * layout.pitch[0], region[1], region[2]]
}

impl Memory {
    pub fn image(request: Request, format: Format, shape: &ImageDescription) -> Result<Arc<Self>> {
        request.check()?;
        let code = CL_INVALID_IMAGE_DESCRIPTOR;
        let (pixel, kind) = (pixel_size(format)?, kind_of(shape.object_type, code)?);
        ensure!(
            suits(format, kind),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "an {} cannot hold depths",
            kind.name()
        );
        let size = shape.size(kind)?;
        let pitch = [pixel, pixel * size[0], pixel * size[0] * size[1]];
        let mut layout = Layout { kind, format, size, pitch };
        let access = codes::permission(request.flags);
        crate::device::enforce(Platform::get().device.check_image(&layout, access))?;
        if kind == ImageKind::D1Buffer || shape.buffer.is_some() {
            return Self::image_over(request, layout, shape);
        }
        let has_pitch = shape.row_pitch != 0 || (shape.slice_pitch != 0 && size[2] > 1);
        ensure!(request.host.is_some() || !has_pitch, code, "a pitch is given, but no `host_ptr`");
        let source = request.host.map(|host| shape.in_host(host, &layout)).transpose()?;
        if let Some(source) = source.as_ref().filter(|_| request.backing().is_some()) {
            layout.pitch[1..].copy_from_slice(&source.rows().pitch);
        }
        let bytes = layout.pitch[2].saturating_mul(size[2]);
        check_allocation_size(bytes, CL_INVALID_IMAGE_SIZE)?;
        let source = source.filter(|_| request.contents().is_some());
        let image = request.allocate(bytes, Some(layout))?;
        if let Some(source) = source {
            source.copy_to(&image.region([0; 3], size)?);
        }
        Ok(image)
    }

    /// An image that shares the bytes of a buffer, or of an image with another channel order.
    fn image_over(
        request: Request,
        mut layout: Layout,
        shape: &ImageDescription,
    ) -> Result<Arc<Self>> {
        let (code, [pixel, width, _]) = (CL_INVALID_IMAGE_DESCRIPTOR, layout.pitch);
        let missing = || error!(code, "an image1d_buffer_t needs a `buffer`");
        let parent = shape.buffer.as_ref().ok_or_else(missing)?;
        request.context.check_owns(&parent.context, "`buffer`")?;
        let flags = flags::inherit(request.flags, parent.flags)?;
        match (object_type(layout), parent.layout) {
            (CL_MEM_OBJECT_IMAGE1D_BUFFER, None) => {}
            (CL_MEM_OBJECT_IMAGE2D, None) => {
                let row = if shape.row_pitch == 0 { width } else { shape.row_pitch };
                ensure!(row >= width, code, "`image_row_pitch` is less than a row's {width} bytes");
                let (code, unit) = (CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, IMAGE_ALIGNMENT * pixel);
                let is_aligned = row.is_multiple_of(unit);
                ensure!(
                    is_aligned,
                    code,
                    "rows of {row} bytes are not a multiple of {unit} (CL_DEVICE_IMAGE_PITCH_ALIGNMENT)"
                );
                let start = parent.allocation.host_address().map(|it| it + parent.range.start);
                let is_aligned = start.is_none_or(|start| start.is_multiple_of(unit));
                ensure!(
                    is_aligned,
                    code,
                    "the buffer's `host_ptr` is not a multiple of {unit} (CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT)"
                );
                layout.pitch = [pixel, row, row.saturating_mul(layout.size[1])];
                crate::device::enforce(Platform::get().device.check_row_pitch(&layout))?;
            }
            (CL_MEM_OBJECT_IMAGE2D, Some(theirs)) => {
                let is_alike =
                    object_type(theirs) == CL_MEM_OBJECT_IMAGE2D && theirs.size == layout.size;
                ensure!(is_alike, code, "`mem_object` is an image of another type or size");
                let orders = [layout.format.order, theirs.format.order];
                let is_twin =
                    |twins: &[cl_channel_order; 2]| orders.iter().all(|it| twins.contains(it));
                let is_compatible = layout.format.channel_type == theirs.format.channel_type
                    && (orders[0] == orders[1] || TWIN_ORDERS.iter().any(is_twin));
                let code = CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
                ensure!(is_compatible, code, "the format does not suit that of `mem_object`");
                layout.pitch = theirs.pitch;
            }
            _ => {
                return Err(error!(
                    code,
                    "an {} cannot be made from this `mem_object`",
                    layout.kind.name()
                ));
            }
        }
        let (bytes, size) = (layout.pitch[2], parent.range.len());
        ensure!(
            bytes <= size,
            CL_INVALID_IMAGE_SIZE,
            "the image takes {bytes} bytes, but the buffer has {size}"
        );
        Ok(parent.view(flags, 0..bytes, Some(layout)))
    }

    /// A block of an image's pixels.
    pub fn region(self: &Arc<Self>, origin: [usize; 3], region: [usize; 3]) -> Result<Endpoint> {
        let layout = self.image_layout()?;
        let fits = |axis: usize| {
            region[axis] > 0 && origin[axis].saturating_add(region[axis]) <= layout.size[axis]
        };
        ensure!(
            (0..3).all(fits),
            CL_INVALID_VALUE,
            "a `region` of {region:?} at {origin:?} is empty, or outside the image's {:?}",
            layout.size
        );
        let offset = (0..3).map(|axis| origin[axis] * layout.pitch[axis]).sum::<usize>();
        let (pitch, extent) = ([layout.pitch[1], layout.pitch[2]], extent_of(layout, region));
        Ok(Endpoint::Device(
            self.clone(),
            Rows { offset: self.range.start + offset, pitch, extent },
        ))
    }

    /// How the host lays out a block of this image's pixels.
    pub fn host_rectangle(&self, row_pitch: usize, slice_pitch: usize) -> Result<Rectangle> {
        Ok(host_rectangle(self.image_layout()?.kind, row_pitch, slice_pitch))
    }

    /// The row pitch, and the slice pitch if the image has slices or layers.
    pub fn image_pitches(&self) -> Result<(usize, Option<usize>)> {
        let &Layout { kind, pitch, .. } = self.image_layout()?;
        let slice_pitch = match kind {
            ImageKind::D1Array => Some(pitch[1]),
            ImageKind::D2Array | ImageKind::D3 => Some(pitch[2]),
            _ => None,
        };
        Ok((pitch[1], slice_pitch))
    }

    pub fn image_info(&self, name: cl_image_info) -> Result<Info> {
        use ImageKind::{D1Array, D2, D2Array, D3};
        let &Layout { kind, format, size, pitch } = self.image_layout()?;
        Ok(match (name, kind) {
            (CL_IMAGE_FORMAT, _) => Info::list(&[format.order, format.channel_type]),
            (CL_IMAGE_ELEMENT_SIZE, _) => pitch[0].into(),
            (CL_IMAGE_ROW_PITCH, _) => pitch[1].into(),
            (CL_IMAGE_SLICE_PITCH, _) => self.image_pitches()?.1.unwrap_or(0).into(),
            (CL_IMAGE_WIDTH, _) => size[0].into(),
            (CL_IMAGE_HEIGHT, D2 | D2Array | D3) | (CL_IMAGE_ARRAY_SIZE, D1Array) => size[1].into(),
            (CL_IMAGE_DEPTH, D3) | (CL_IMAGE_ARRAY_SIZE, D2Array) => size[2].into(),
            (CL_IMAGE_HEIGHT | CL_IMAGE_DEPTH | CL_IMAGE_ARRAY_SIZE, _) => 0usize.into(),
            (CL_IMAGE_BUFFER, _) => Info::object(self.parent.as_ref()),
            (CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES, _) => 0u32.into(),
            _ => return Err(Error::unknown_query(name, "an image")),
        })
    }
}
