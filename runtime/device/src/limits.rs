//! Holds programs, launches and calls to the limits that the device reports.

use oclemu_frontend::Program;
use oclemu_image::Layout;
use oclemu_interp::{Argument, Freedom, GroupSize, Launch, NdRange};
use oclemu_ir::{AddressSpace, Global, ImageKind, KernelInfo, Permission, Type, Types};
use opencl_sys::*;

use crate::file::Version;
use crate::query::Query;
use crate::{Breach, Device, Origin, formats};

/// The words that choose a group size, given that size and the limit that it came from.
type GroupSizeFlag = fn([u64; 3], u64) -> [String; 2];

/// The calls that came after OpenCL 1.2, by how their names start.
const NEWER_CALLS: &[(u32, &[&str])] = &[
    (200, &["clCreateCommandQueueWithP", "clCreateSamplerWithP", "clSetKernelExecInfo"]),
    (200, &["clSVM", "clEnqueueSVM", "clSetKernelArgSVM", "clCreatePipe", "clGetPipeInfo"]),
    (210, &["clCloneKernel", "clCreateProgramWithIL", "clGetKernelSubGroupInfo"]),
    (210, &["clGetHostTimer", "clGetDeviceAndHostTimer", "clSetDefaultDeviceCommandQueue"]),
    (220, &["clSetProgramSpecializationConstant", "clSetProgramReleaseCallback"]),
    (300, &["clCreateBufferWithP", "clCreateImageWithP", "clSetContextDestructorCallback"]),
];

/// The calls that fail if the device's answer to a query has none of these bits.
const OPTIONAL_CALLS: &[(cl_device_info, u64, &str, &[&str])] = &[
    (CL_DEVICE_SVM_CAPABILITIES, !0, "shared virtual memory", &["clSVMAlloc"]),
    (CL_DEVICE_PIPE_SUPPORT, !0, "pipes", &["clCreatePipe"]),
    (CL_DEVICE_IMAGE_SUPPORT, !0, "images", &["clCreateImage", "clCreateSampler"]),
    (
        CL_DEVICE_EXECUTION_CAPABILITIES,
        CL_EXEC_NATIVE_KERNEL,
        "native kernels",
        &["clEnqueueNative"],
    ),
];

const UNIFIED_MEMORY: &str = "cl_intel_unified_shared_memory";

impl Device {
    /// It is refused only if a device file states the limit.
    pub(crate) fn breach(&self, is_stated: bool, code: cl_int, message: String) -> Breach {
        Breach::new(is_stated && self.origin == Origin::File, code, message)
    }

    /// `what` says how much is needed. A limit of zero only says that a feature is not listed.
    fn exceeds(
        &self,
        needed: u64,
        query: cl_device_info,
        code: cl_int,
        what: impl FnOnce() -> String,
    ) -> Option<Breach> {
        let limit = self.number(query).filter(|&limit| needed > limit && limit != 0)?;
        let message = format!("{}, but {} is {limit}", what(), Query::find(query)?.name);
        Some(self.breach(self.numbers(query).is_some(), code, message))
    }

    /// Device files from before these checks state the sizes of memories but no queries, and what
    /// ran under them must still run.
    fn is_recorded_in_full(&self) -> bool {
        !self.stated.queries.0.is_empty()
    }

    pub(crate) fn check_sizes(&self, program: &Program) -> Vec<Breach> {
        let (code, types) = (CL_BUILD_PROGRAM_FAILURE, program.types());
        let size = |global: &Global| types.size(global.ty);
        let in_space = |space| program.globals().iter().filter(move |it| it.space == space);
        let mut breaches = Vec::new();
        for kernel in program.kernels() {
            let (name, bytes) = (&kernel.name, parameter_bytes(kernel, types));
            let what = || format!("the parameters of `{name}` take {bytes} bytes");
            let large = self.exceeds(bytes, CL_DEVICE_MAX_PARAMETER_SIZE, code, what);
            let large = large.map(|it| it.with_help("Pass the large one in a buffer."));
            let own = large.into_iter().chain(self.check_sub_group_size(kernel));
            breaches.extend(own.map(|breach| breach.at(kernel.span, program.sources())));
        }
        for global in in_space(AddressSpace::Global) {
            let query = CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE;
            let what = || format!("`{}` takes {} bytes", global.name, size(global));
            let large = self.exceeds(size(global), query, code, what);
            breaches.extend(large.map(|breach| breach.at(global.span, program.sources())));
        }
        let limit = self.constant_mem_size;
        for global in in_space(AddressSpace::Constant).filter(|global| size(global) > limit) {
            let message = format!(
                "`{}` takes {} bytes, but CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE is {limit}",
                global.name,
                size(global)
            );
            let breach = self.breach(self.is_recorded_in_full(), code, message);
            let help = "Pass the table in a `global const` buffer.";
            breaches.push(breach.at(global.span, program.sources()).with_help(help));
        }
        breaches
    }

    fn check_sub_group_size(&self, kernel: &KernelInfo) -> Option<Breach> {
        let (size, offered) = (kernel.required_sub_group_size?, self.sub_group_sizes()?);
        let message = || {
            let name = &kernel.name;
            format!("`{name}` requires sub-groups of {size}, but the device has {offered:?}")
        };
        (!offered.contains(&size)).then(|| self.breach(true, CL_BUILD_PROGRAM_FAILURE, message()))
    }

    /// What the device would refuse to enqueue, beyond the sizes of groups and memories.
    pub fn check_launch(&self, launch: &Launch) -> Vec<Breach> {
        let module = launch.kernel.module();
        let (kernel, types) = (&module.kernel, &module.types);
        let name = &kernel.name;
        let count = |is_counted: &dyn Fn(Type) -> bool| {
            kernel.parameters.iter().filter(|parameter| is_counted(types[parameter.ty])).count()
        };
        let images = |access| count(&|ty| matches!(ty, Type::Image(_, its) if its == access));
        let constants =
            count(&|ty| matches!(ty, Type::Pointer { space: AddressSpace::Constant, .. }));
        let counts = [
            (constants, "`constant` pointers", CL_DEVICE_MAX_CONSTANT_ARGS),
            (count(&|ty| ty == Type::Sampler), "samplers", CL_DEVICE_MAX_SAMPLERS),
            (images(Permission::ReadOnly), "images to read", CL_DEVICE_MAX_READ_IMAGE_ARGS),
            (images(Permission::WriteOnly), "images to write", CL_DEVICE_MAX_WRITE_IMAGE_ARGS),
            (
                images(Permission::ReadWrite),
                "`read_write` images",
                CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS,
            ),
        ];
        let pipes = kernel.parameters.iter().filter(|it| types.pipe(it.ty).is_some()).count();
        let counts = counts.into_iter().chain([(pipes, "pipes", CL_DEVICE_MAX_PIPE_ARGS)]);
        let too_many = counts.filter(|it| it.0 > 0).filter_map(|(count, things, query)| {
            let what = || format!("`{name}` takes {count} {things}");
            self.exceeds(count as u64, query, CL_OUT_OF_RESOURCES, what)
        });
        let of_kernel = too_many.chain(self.check_range(launch));
        let mut breaches: Vec<_> =
            of_kernel.map(|it| it.at(kernel.span, &module.sources)).collect();
        for (parameter, argument) in kernel.parameters.iter().zip(&launch.arguments) {
            if let (Type::Image(_, access), Argument::Image(_, layout)) =
                (types[parameter.ty], argument)
            {
                let breach = self.check_format(layout, access);
                breaches.extend(breach.map(|it| it.at(parameter.span, &module.sources)));
            }
        }
        breaches
    }

    /// The limits on groups and memories. A host program meets these in its calls, each with its
    /// own error, so this is for a launch that was described in full.
    pub fn check_resources(&self, launch: &Launch) -> Vec<Breach> {
        let module = launch.kernel.module();
        let parameters = || module.kernel.parameters.iter().zip(&launch.arguments);
        let variables = module.functions.iter().flat_map(|function| &function.variables);
        let own = variables.filter(|it| it.space == AddressSpace::Local);
        let given =
            parameters().map(|it| if let Argument::Local(bytes) = it.1 { *bytes } else { 0 });
        let local =
            own.map(|it| module.types.size(it.ty)).chain(given).fold(0, u64::saturating_add);
        let items = launch.range.local.iter().product();
        let mut needs = vec![
            ("a group has", items, "work-items", self.max_group_size, module.kernel.span),
            (
                "a group needs",
                local,
                "bytes of local memory",
                self.local_mem_size,
                module.kernel.span,
            ),
        ];
        let mut breaches = Vec::new();
        for (parameter, argument) in parameters() {
            let (Argument::Buffer(buffer) | Argument::Image(buffer, _)) = argument else {
                continue;
            };
            let (what, limit) = match module.types[parameter.ty] {
                Type::Pointer { space: AddressSpace::Constant, .. } => {
                    ("this `constant` buffer has", self.constant_mem_size)
                }
                _ => ("this argument has", self.max_alloc_size),
            };
            needs.push((what, buffer.size as u64, "bytes", limit, parameter.span));
            if let Argument::Image(_, layout) = argument {
                let breach = self.check_image_size(layout);
                breaches.extend(breach.map(|it| it.at(parameter.span, &module.sources)));
            }
        }
        for (what, needed, unit, limit, span) in needs.into_iter().filter(|it| it.1 > it.3) {
            let message = format!("{what} {needed} {unit}, but the device allows {limit}");
            breaches
                .push(self.breach(true, CL_OUT_OF_RESOURCES, message).at(span, &module.sources));
        }
        breaches
    }

    fn check_range(&self, launch: &Launch) -> Option<Breach> {
        let range = &launch.range;
        let dimensions = range.dimensions as usize;
        let (global, local) = (&range.global[..dimensions], &range.local[..dimensions]);
        let limits = self.numbers(CL_DEVICE_MAX_WORK_ITEM_SIZES).unwrap_or_default();
        if local.iter().zip(limits).any(|(size, limit)| size > limit) {
            let message = format!(
                "the group size is {local:?}, but CL_DEVICE_MAX_WORK_ITEM_SIZES are {limits:?}"
            );
            return Some(self.breach(true, CL_INVALID_WORK_ITEM_SIZE, message));
        }
        let divides = global.iter().zip(local).all(|(size, &part)| size.is_multiple_of(part));
        (!divides && self.number(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT) == Some(0)).then(|| {
            let message = format!(
                "the group size {local:?} does not divide the global size {global:?}, and the \
                 device has no non-uniform work-groups"
            );
            self.breach(true, CL_INVALID_WORK_GROUP_SIZE, message)
        })
    }

    /// A group size of up to `limit` work-items that divides `global` and suits the device.
    pub fn choose_local(&self, global: [u64; 3], limit: u64) -> [u64; 3] {
        let limits = self.numbers(CL_DEVICE_MAX_WORK_ITEM_SIZES).unwrap_or(&[u64::MAX; 3]);
        let mut room = limit.min(self.max_group_size);
        std::array::from_fn(|axis| {
            let size = [global[axis], 1, 1];
            let [local, ..] = NdRange::choose_local(size, room.min(limits[axis]));
            room /= local;
            local
        })
    }

    /// What `--explore` may vary. `flag` is for a launch that leaves its group size open, and gives
    /// the words that choose a size or its limit.
    pub fn freedom(
        &self,
        range: &NdRange,
        is_sub_group_size_open: bool,
        flag: Option<GroupSizeFlag>,
    ) -> Freedom {
        let sizes = self.sub_group_sizes().unwrap_or(&Freedom::SUB_GROUP_SIZES);
        let group_size = |limit| {
            let local = self.choose_local(range.global, limit);
            Some(GroupSize { local, flags: flag?(local, limit) })
        };
        Freedom {
            sub_group_sizes: sizes.iter().copied().filter(|_| is_sub_group_size_open).collect(),
            group_sizes: Freedom::GROUP_LIMITS.into_iter().filter_map(group_size).collect(),
        }
    }

    fn check_format(&self, layout: &Layout, access: Permission) -> Option<Breach> {
        (!self.has_format(layout.format, access)).then(|| {
            let verb = match access {
                Permission::ReadOnly => "read",
                Permission::WriteOnly => "write",
                Permission::ReadWrite => "both read and write",
            };
            let message =
                format!("the device cannot {verb} images of {}", formats::describe(layout.format));
            self.breach(true, CL_IMAGE_FORMAT_NOT_SUPPORTED, message)
                .with_help("Choose among the formats that `clGetSupportedImageFormats` gives.")
        })
    }

    /// `access` is what the image's flags allow to kernels.
    pub fn check_image(&self, layout: &Layout, access: Permission) -> Option<Breach> {
        // An image for reading and writing may be read by one kernel and written by another.
        let access = if access == Permission::ReadWrite { Permission::ReadOnly } else { access };
        self.check_image_size(layout).or_else(|| self.check_format(layout, access))
    }

    fn check_image_size(&self, layout: &Layout) -> Option<Breach> {
        let (width, height) = (CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
        let queries: &[_] = match layout.kind {
            ImageKind::D1 => &[width],
            ImageKind::D1Buffer => &[CL_DEVICE_IMAGE_MAX_BUFFER_SIZE],
            ImageKind::D1Array => &[width, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
            ImageKind::D3 => &[
                CL_DEVICE_IMAGE3D_MAX_WIDTH,
                CL_DEVICE_IMAGE3D_MAX_HEIGHT,
                CL_DEVICE_IMAGE3D_MAX_DEPTH,
            ],
            _ => &[width, height, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
        };
        let what = || format!("the image's size is {:?}", &layout.size[..queries.len()]);
        queries.iter().zip(layout.size).find_map(|(&query, size)| {
            self.exceeds(size as u64, query, CL_INVALID_IMAGE_SIZE, what)
        })
    }

    /// For a 2D image over a buffer.
    pub fn check_row_pitch(&self, layout: &Layout) -> Option<Breach> {
        let pixels = self.number(CL_DEVICE_IMAGE_PITCH_ALIGNMENT).unwrap_or(0);
        let [pixel, row, _] = layout.pitch.map(|bytes| bytes as u64);
        let message = match pixels {
            _ if !self.lists("cl_khr_image2d_from_buffer") => {
                "an image over a buffer needs `cl_khr_image2d_from_buffer`, which the device lacks"
                    .into()
            }
            1.. if !row.is_multiple_of(pixel * pixels) => format!(
                "the row pitch is {row} bytes, but CL_DEVICE_IMAGE_PITCH_ALIGNMENT is {pixels} pixels"
            ),
            _ => return None,
        };
        Some(self.breach(true, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, message))
    }

    pub fn check_sub_buffer(&self, origin: u64) -> Option<Breach> {
        let bytes = self.number(CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / u64::from(u8::BITS);
        (!origin.is_multiple_of(bytes.max(1))).then(|| {
            let message = format!(
                "the region's `origin`, {origin}, is not a multiple of {bytes} bytes \
                 (CL_DEVICE_MEM_BASE_ADDR_ALIGN)"
            );
            self.breach(true, CL_MISALIGNED_SUB_BUFFER_OFFSET, message)
        })
    }

    pub fn check_queue(&self, properties: cl_command_queue_properties) -> Option<Breach> {
        let missing = properties & !self.number(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES)?;
        let message = || "the device has no out-of-order queues".into();
        (missing & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0)
            .then(|| self.breach(true, CL_INVALID_QUEUE_PROPERTIES, message()))
    }

    fn lacks(&self, query: cl_device_info, bits: u64) -> bool {
        self.number(query).is_some_and(|own| own & bits == 0)
    }

    /// For the flags of `clSVMAlloc`.
    pub fn check_shared_memory(&self, flags: cl_svm_mem_flags) -> Option<Breach> {
        let kinds = [
            (CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER, "fine-grained"),
            (CL_MEM_SVM_ATOMICS, CL_DEVICE_SVM_ATOMICS, "atomics in"),
        ];
        let (.., what) = kinds.into_iter().find(|&(flag, capability, _)| {
            flags & flag != 0 && self.lacks(CL_DEVICE_SVM_CAPABILITIES, capability)
        })?;
        Some(self.breach(true, CL_INVALID_VALUE, format!("the device has no {what} shared memory")))
    }

    pub fn check_pipe(&self, packet_size: u32) -> Option<Breach> {
        let what = || format!("a packet has {packet_size} bytes");
        self.exceeds(packet_size.into(), CL_DEVICE_PIPE_MAX_PACKET_SIZE, CL_INVALID_PIPE_SIZE, what)
    }

    /// Devices drop what does not fit, so this is always a warning.
    pub fn check_printf(&self, bytes: usize) -> Option<Breach> {
        let limit = self.number(CL_DEVICE_PRINTF_BUFFER_SIZE).filter(|&it| bytes as u64 > it)?;
        let message =
            format!("a launch prints more than CL_DEVICE_PRINTF_BUFFER_SIZE, {limit} bytes");
        Some(self.breach(false, CL_SUCCESS, message))
    }

    /// Whether the device has this function of the API.
    pub fn check_call(&self, call: &str) -> Option<Breach> {
        if self.origin == Origin::Own {
            return None;
        }
        let is_among = |starts: &[&str]| starts.iter().any(|start| call.starts_with(start));
        let since = NEWER_CALLS.iter().find(|row| is_among(row.1) && !call.ends_with("KHR"));
        let message = match (since.map(|row| Version(row.0)), self.stated.opencl_version) {
            (Some(since), Some(version)) if since > version => {
                format!("`{call}` came with OpenCL {since}, and the device has {version}")
            }
            _ if call.ends_with("MemAllocINTEL") && !self.lists(UNIFIED_MEMORY) => {
                format!("`{call}` needs `{UNIFIED_MEMORY}`, which the device lacks")
            }
            _ => {
                let is_absent = |row: &&(_, _, _, _)| is_among(row.3) && self.lacks(row.0, row.1);
                format!("the device has no {}", OPTIONAL_CALLS.iter().find(is_absent)?.2)
            }
        };
        Some(self.breach(true, CL_INVALID_OPERATION, message))
    }
}

/// With each at its own alignment, as drivers lay them out.
fn parameter_bytes(kernel: &KernelInfo, types: &Types) -> u64 {
    kernel.parameters.iter().fold(0, |end: u64, parameter| {
        end.next_multiple_of(types.align(parameter.ty).max(1))
            .saturating_add(types.size(parameter.ty))
    })
}
