//! Memory objects: buffers, sub-buffers, images, pipes and shared virtual memory.

mod allocation;
mod flags;
mod host;
mod image;
mod map;
mod mappings;
mod pipe;
mod region;
pub(crate) mod shared;
mod shared_commands;
mod transfer;
mod window;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_image::Layout;
use oclemu_interp::{Buffer, Storage};
use opencl_sys::*;

use self::allocation::Backing;
pub(crate) use self::allocation::{Allocation, check_at_exit};
pub use self::host::{HostBlock, HostPointer};
pub use self::image::{ImageDescription, supported_formats};
pub(crate) use self::map::Conflict;
pub(crate) use self::mappings::MapKey;
pub use self::region::{Endpoint, Rectangle};
pub use self::shared::Grain;
pub(crate) use self::shared_commands::perform_free;
pub(crate) use self::transfer::{Fill, Transfer};
use crate::object::{Destructors, Handle, Object};
use crate::{Context, Error, Info, Platform, Properties, Result, boundary, ensure, error};

/// The size of a `long16`, to which a sub-buffer's origin must be aligned.
pub(crate) const BASE_ALIGNMENT: usize = 128;

/// In pixels: of the rows of a 2D image over a buffer, and of the start of that buffer.
pub(crate) const IMAGE_ALIGNMENT: usize = 32;

pub struct Memory {
    pub destructors: Destructors,
    handle: Handle,
    pub(crate) context: Arc<Context>,
    flags: cl_mem_flags,
    properties: Properties,
    pub(crate) allocation: Arc<Allocation>,
    /// The part of the allocation that this object covers.
    pub(crate) range: Range<usize>,
    map_count: AtomicU32,
    /// The buffer that a sub-buffer or an image was made from.
    parent: Option<Arc<Memory>>,
    /// `None` for a buffer.
    pub(crate) layout: Option<Layout>,
    pub(crate) pipe: Option<pipe::Pipe>,
}

/// What every call that creates a memory object gives.
pub struct Request {
    pub context: Arc<Context>,
    pub properties: Properties,
    pub flags: cl_mem_flags,
    pub host: Option<HostPointer>,
}

impl Object for Memory {
    const NAME: &'static str = "cl_mem";
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Request {
    fn check(&self) -> Result<()> {
        self.properties.allow(&[], CL_INVALID_PROPERTY)?;
        flags::check(self.flags)?;
        flags::check_host_pointer(self.flags, self.host.is_some())
    }

    /// The host's memory, if the object is to live there.
    fn backing(&self) -> Option<HostPointer> {
        self.host.filter(|_| self.flags & CL_MEM_USE_HOST_PTR != 0)
    }

    /// The host's memory, if the object is to start as a copy of it.
    fn contents(&self) -> Option<HostPointer> {
        self.host.filter(|_| self.flags & CL_MEM_COPY_HOST_PTR != 0)
    }

    fn allocate(self, size: usize, layout: Option<Layout>) -> Result<Arc<Memory>> {
        let is_read_only = self.flags & CL_MEM_READ_ONLY != 0;
        let backing =
            self.backing().map_or(Backing::Device, |host| Backing::Lent { host, is_read_only });
        let noun = if layout.is_some() { "an image" } else { "a buffer" };
        let allocation = Allocation::new(noun, size, backing)?;
        Ok(Memory::over(allocation, self.context, self.flags, self.properties, layout))
    }
}

fn check_allocation_size(size: usize, code: cl_int) -> Result<()> {
    let limit = Platform::get().device.max_alloc_size;
    ensure!(
        size as u64 <= limit,
        code,
        "{size} bytes are more than CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit} (see --max-alloc-size)"
    );
    Ok(())
}

impl Memory {
    /// An object that covers all of an allocation.
    fn over(
        allocation: Arc<Allocation>,
        context: Arc<Context>,
        flags: cl_mem_flags,
        properties: Properties,
        layout: Option<Layout>,
    ) -> Arc<Self> {
        Arc::new(Self {
            destructors: Destructors::default(),
            handle: Handle::default(),
            context,
            flags: if flags == 0 { CL_MEM_READ_WRITE } else { flags },
            properties,
            range: 0..allocation.storage.len(),
            allocation,
            map_count: 0.into(),
            parent: None,
            layout,
            pipe: None,
        })
    }

    pub fn buffer(request: Request, size: usize) -> Result<Arc<Self>> {
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "`size` is 0");
        request.check()?;
        check_allocation_size(size, CL_INVALID_BUFFER_SIZE)?;
        if let Some(host) = request.backing()
            && request.context.shared_span(host.address(), 0)?.is_some()
            && let Some((shared, rows)) = (request.context.shared_span(host.address(), size))
                .map_err(|overrun| overrun.with_code(CL_INVALID_BUFFER_SIZE))?
        {
            let mut buffer = shared.view(request.flags, rows.bounds(), None);
            Arc::get_mut(&mut buffer).expect("it is new").parent = None;
            return Ok(buffer);
        }
        let contents = request.contents();
        let buffer = request.allocate(size, None)?;
        if let Some(host) = contents {
            buffer.context.resolve(Endpoint::host(host, size))?.copy_to(&buffer.span(0, size)?);
            *buffer.allocation.uploaded_at.lock() = Some(boundary::call_site());
        }
        Ok(buffer)
    }

    /// A buffer that the host has no handle for, over a variable of a program.
    pub(crate) fn of_variable(context: Arc<Context>, storage: Arc<Storage>) -> Result<Arc<Self>> {
        let allocation = Allocation::new("a variable", storage.len(), Backing::Variable(storage))?;
        Ok(Self::over(allocation, context, 0, Properties::default(), None))
    }

    pub fn sub_buffer(
        self: &Arc<Self>,
        flags: cl_mem_flags,
        origin: usize,
        size: usize,
    ) -> Result<Arc<Self>> {
        self.check_is_buffer()?;
        ensure!(self.parent.is_none(), Self::INVALID, "`buffer` is itself a sub-buffer");
        let flags = flags::inherit(flags, self.flags)?;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the region's `size` is 0");
        self.span(origin, size)?;
        ensure!(
            origin.is_multiple_of(BASE_ALIGNMENT),
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "the region's `origin`, {origin}, is not a multiple of {BASE_ALIGNMENT} bytes \
             (CL_DEVICE_MEM_BASE_ADDR_ALIGN)"
        );
        crate::device::enforce(Platform::get().device.check_sub_buffer(origin as u64))?;
        Ok(self.view(flags, origin..origin + size, None))
    }

    /// Another object over `range` of this buffer.
    fn view(
        self: &Arc<Self>,
        flags: cl_mem_flags,
        range: Range<usize>,
        layout: Option<Layout>,
    ) -> Arc<Self> {
        Arc::new(Self {
            destructors: Destructors::default(),
            handle: Handle::default(),
            context: self.context.clone(),
            flags,
            properties: Properties::default(),
            allocation: self.allocation.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
            map_count: 0.into(),
            parent: Some(self.clone()),
            layout,
            pipe: None,
        })
    }

    fn check_is_buffer(&self) -> Result<()> {
        ensure!(self.layout.is_none(), Self::INVALID, "an image is given in place of a buffer");
        ensure!(self.pipe.is_none(), Self::INVALID, "a pipe is given in place of a buffer");
        Ok(())
    }

    fn image_layout(&self) -> Result<&Layout> {
        let mismatch = || error!(Self::INVALID, "a buffer is given in place of an image");
        self.layout.as_ref().ok_or_else(mismatch)
    }

    /// The object as a kernel sees it.
    pub(crate) fn window(&self) -> Buffer {
        Buffer {
            storage: self.allocation.storage.clone(),
            offset: self.range.start,
            size: self.range.len(),
            permission: self.permission(),
        }
    }

    pub(crate) fn permission(&self) -> oclemu_ir::Permission {
        oclemu_device::codes::permission(self.flags)
    }

    /// The address of the bytes, for host code that may write any of them.
    pub(crate) fn expose(&self) -> usize {
        self.allocation.storage.mark_set(self.range.clone());
        self.allocation.storage.as_ptr().addr() + self.range.start
    }

    pub fn info(&self, name: cl_mem_info) -> Result<Info> {
        Ok(match name {
            CL_MEM_TYPE if self.pipe.is_some() => CL_MEM_OBJECT_PIPE.into(),
            CL_MEM_TYPE => self.layout.map_or(CL_MEM_OBJECT_BUFFER, image::object_type).into(),
            CL_MEM_FLAGS => self.flags.into(),
            CL_MEM_SIZE => self.range.len().into(),
            CL_MEM_HOST_PTR => {
                self.allocation.host_address().map_or(0, |it| it + self.range.start).into()
            }
            CL_MEM_MAP_COUNT => self.map_count.load(Relaxed).into(),
            CL_MEM_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_MEM_CONTEXT => Info::object(Some(&self.context)),
            CL_MEM_ASSOCIATED_MEMOBJECT => Info::object(self.parent.as_ref()),
            CL_MEM_OFFSET => self
                .parent
                .as_ref()
                .filter(|_| self.layout.is_none())
                .map_or(0, |it| self.range.start - it.range.start)
                .into(),
            CL_MEM_USES_SVM_POINTER => self.allocation.shared.is_some().into(),
            CL_MEM_PROPERTIES => Info::list(&self.properties.0),
            _ => return Err(Error::unknown_query(name, "a memory object")),
        })
    }
}
