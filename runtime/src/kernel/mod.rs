//! Kernel objects, and the queries about them.

mod arguments;
mod indirect;
mod launch;
mod mapped;
mod work_size;

pub(crate) use self::launch::options_for;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_ir::{AddressSpace, KernelInfo, Parameter, Permission, Type, Types};
use opencl_sys::*;
use parking_lot::Mutex;

use self::arguments::Binding;
pub use self::arguments::{Expected, Value};
use self::indirect::Indirect;
pub(crate) use self::launch::Dispatch;
pub use self::work_size::WorkSize;
use crate::checks::sharing::Sharing;
use crate::device::LogicalDevice;
use crate::object::{Handle, Object};
use crate::program::{Code, Codes, Entry};
use crate::{Error, Info, Platform, Program, Result, ensure, error};

/// The queries of `cl_intel_required_subgroup_size`.
const SPILL_MEM_SIZE_INTEL: cl_kernel_work_group_info = 0x4109;
const COMPILE_SUB_GROUP_SIZE_INTEL: cl_kernel_sub_group_info = 0x410a;

pub struct Kernel {
    handle: Handle,
    program: Arc<Program>,
    /// That of the first device for which the program is built. All have the same parameters.
    first: Variant,
    /// For each of the context's devices.
    variants: Vec<Option<Variant>>,
    bindings: Mutex<Vec<Option<Binding>>>,
    indirect: Mutex<Indirect>,
    sharing: Sharing,
}

/// A kernel as it is built for one device.
#[derive(Clone)]
struct Variant {
    code: Arc<Code>,
    /// Among the program's kernels.
    index: usize,
}

impl Variant {
    fn signature(&self) -> &KernelInfo {
        &self.code.program.kernels()[self.index]
    }

    fn entry(&self) -> &Entry {
        self.code.entry(self.index)
    }
}

impl Object for Kernel {
    const NAME: &'static str = "cl_kernel";
    const INVALID: cl_int = CL_INVALID_KERNEL;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernels.fetch_sub(1, Relaxed);
    }
}

impl Kernel {
    fn new(program: &Arc<Program>, first: Variant, variants: Vec<Option<Variant>>) -> Arc<Self> {
        program.kernels.fetch_add(1, Relaxed);
        let parameters = first.signature().parameters.len();
        Arc::new(Self {
            handle: Handle::default(),
            program: program.clone(),
            first,
            variants,
            bindings: vec![None; parameters].into(),
            indirect: Mutex::default(),
            sharing: Sharing::new(parameters),
        })
    }

    /// The kernel with this index in the first of the program's builds.
    fn in_each_build(
        program: &Arc<Program>,
        first: &Arc<Code>,
        codes: &Codes,
        index: usize,
    ) -> Result<Arc<Self>> {
        let variant = |code: &Arc<Code>| {
            let index = code.counterpart(first, index).ok_or_else(|| {
                let name = &first.program.kernels()[index].name;
                error!(
                    CL_INVALID_KERNEL_DEFINITION,
                    "`{name}` is missing, or has other parameters, in the build for another device"
                )
            });
            index.map(|index| Variant { code: code.clone(), index })
        };
        let variants = codes.iter().map(|code| code.as_ref().map(variant).transpose());
        Ok(Self::new(
            program,
            Variant { code: first.clone(), index },
            variants.collect::<Result<_>>()?,
        ))
    }

    pub fn named(program: &Arc<Program>, name: &str) -> Result<Arc<Self>> {
        let (code, codes) = program.kernel_code()?;
        let index = code.program.find_kernel(name).ok_or_else(|| {
            let mut names = code.kernel_names();
            names.sort_by_key(|other| strsim::levenshtein(name, other));
            let hint = names.first().map(|nearest| format!("; the nearest name is `{nearest}`"));
            let hint = hint.unwrap_or_else(|| ", nor any other".into());
            // PyOpenCL tries a program's missing private attributes as kernels.
            error!(CL_INVALID_KERNEL_NAME, "the program has no kernel `{name}`{hint}")
                .probe_if(name.starts_with('_'))
        })?;
        Self::in_each_build(program, &code, &codes, index)
    }

    /// Those that every build has with the same parameters.
    pub fn all_of(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        let (code, codes) = program.kernel_code()?;
        let indices = 0..code.program.kernels().len();
        Ok(indices
            .filter_map(|index| Self::in_each_build(program, &code, &codes, index).ok())
            .collect())
    }

    pub fn duplicate(&self) -> Arc<Self> {
        let copy = Self::new(&self.program, self.first.clone(), self.variants.clone());
        copy.bindings.lock().clone_from(&self.bindings.lock());
        copy.indirect.lock().clone_from(&self.indirect.lock());
        copy
    }

    fn signature(&self) -> &KernelInfo {
        self.first.signature()
    }

    pub fn name(&self) -> &str {
        &self.signature().name
    }

    fn types(&self) -> &Types {
        self.first.code.program.types()
    }

    /// `None` if the program has not been built for the device.
    fn on(&self, device: LogicalDevice) -> Option<&Variant> {
        self.variants[self.program.context.device_index(device)?].as_ref()
    }

    fn parameter(&self, index: usize) -> Result<(&Parameter, Type)> {
        let KernelInfo { name, parameters, .. } = self.signature();
        let parameter = parameters.get(index).ok_or_else(|| {
            let count = oclemu_report::counted(parameters.len() as u64, "parameter");
            error!(CL_INVALID_ARG_INDEX, "`arg_index` is {index}, but `{name}` has {count}")
        })?;
        Ok((parameter, self.types()[parameter.ty]))
    }

    /// That of its variables and of its arguments.
    fn local_bytes(&self, variant: &Variant) -> u64 {
        let own = variant.entry().local_bytes;
        self.bindings
            .lock()
            .iter()
            .flatten()
            .map(Binding::local_bytes)
            .fold(own, u64::saturating_add)
    }

    pub fn info(&self, name: cl_kernel_info) -> Result<Info> {
        Ok(match name {
            CL_KERNEL_FUNCTION_NAME => self.name().into(),
            CL_KERNEL_NUM_ARGS => (self.signature().parameters.len() as cl_uint).into(),
            CL_KERNEL_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_KERNEL_CONTEXT => Info::object(Some(&self.program.context)),
            CL_KERNEL_PROGRAM => Info::object(Some(&self.program)),
            CL_KERNEL_ATTRIBUTES => self.signature().attributes.as_str().into(),
            _ => return Err(Error::unknown_query(name, "a kernel")),
        })
    }

    pub fn parameter_info(&self, index: usize, name: cl_kernel_arg_info) -> Result<Info> {
        let (parameter, ty) = self.parameter(index)?;
        ensure!(
            self.first.code.has_parameter_info(),
            CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
            "the program was built without -cl-kernel-arg-info (see --build-options)"
        );
        let pipe = self.types().pipe(parameter.ty);
        // A queue is a pointer only to us.
        let ty = self.types().opaque(parameter.ty).map_or(ty, |_| Type::Void);
        Ok(match name {
            CL_KERNEL_ARG_NAME => parameter.name.as_str().into(),
            CL_KERNEL_ARG_TYPE_NAME => parameter.type_name.as_str().into(),
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => address_qualifier(ty).into(),
            CL_KERNEL_ARG_ACCESS_QUALIFIER if let Some(pipe) = pipe => match pipe.permission {
                Permission::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY.into(),
                _ => CL_KERNEL_ARG_ACCESS_WRITE_ONLY.into(),
            },
            CL_KERNEL_ARG_TYPE_QUALIFIER if pipe.is_some() => {
                cl_bitfield::from(CL_KERNEL_ARG_TYPE_PIPE).into()
            }
            CL_KERNEL_ARG_ACCESS_QUALIFIER => access_qualifier(ty).into(),
            CL_KERNEL_ARG_TYPE_QUALIFIER => type_qualifiers(parameter, ty).into(),
            _ => return Err(Error::unknown_query(name, "a kernel's parameter")),
        })
    }

    pub fn group_info(
        &self,
        device: Option<LogicalDevice>,
        name: cl_kernel_work_group_info,
    ) -> Result<Info> {
        let variant = device.and_then(|device| self.on(device)).unwrap_or(&self.first);
        Ok(match name {
            CL_KERNEL_WORK_GROUP_SIZE => crate::device::info(CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                crate::device::info(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?
            }
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
                Info::list(&variant.signature().required_group_size.unwrap_or_default())
            }
            CL_KERNEL_LOCAL_MEM_SIZE => self.local_bytes(variant).into(),
            SPILL_MEM_SIZE_INTEL => 0u64.into(),
            CL_KERNEL_PRIVATE_MEM_SIZE => variant.entry().private_bytes.into(),
            _ => return Err(Error::unknown_query(name, "this kernel's work-groups")),
        })
    }

    /// `input` is a group's size or a count of sub-groups; `room` is how many sizes the answer
    /// should have, where the host chooses that.
    pub fn sub_group_info(
        &self,
        name: cl_kernel_sub_group_info,
        input: &[usize],
        room: usize,
    ) -> Result<Info> {
        let platform = Platform::get();
        let required = self.signature().required_sub_group_size;
        let size = platform.sub_group_size(self.signature()) as usize;
        let limit = platform.device.max_group_size as usize;
        let product = || {
            let is_valid = (1..=3).contains(&input.len());
            ensure!(is_valid, CL_INVALID_VALUE, "`input_value` must be one to three of size_t");
            Ok(input.iter().copied().fold(1, usize::saturating_mul))
        };
        Ok(match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product()?.min(size).into(),
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => product()?.div_ceil(size).into(),
            CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let items = product()?.saturating_mul(size);
                let local = if (1..=limit).contains(&items) { [items, 1, 1] } else { [0; 3] };
                Info::list(&local[..room.clamp(1, 3)])
            }
            CL_KERNEL_MAX_NUM_SUB_GROUPS => limit.div_ceil(size).into(),
            CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0usize.into(),
            COMPILE_SUB_GROUP_SIZE_INTEL => (required.unwrap_or(0) as usize).into(),
            _ => return Err(Error::unknown_query(name, "a kernel's sub-groups")),
        })
    }
}

fn address_qualifier(ty: Type) -> cl_kernel_arg_address_qualifier {
    match ty {
        Type::Pointer { space: AddressSpace::Constant, .. } => CL_KERNEL_ARG_ADDRESS_CONSTANT,
        Type::Pointer { space: AddressSpace::Local, .. } => CL_KERNEL_ARG_ADDRESS_LOCAL,
        Type::Pointer { .. } | Type::Image(..) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
        _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
    }
}

fn access_qualifier(ty: Type) -> cl_kernel_arg_access_qualifier {
    match ty {
        Type::Image(_, Permission::ReadOnly) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
        Type::Image(_, Permission::WriteOnly) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
        Type::Image(_, Permission::ReadWrite) => CL_KERNEL_ARG_ACCESS_READ_WRITE,
        _ => CL_KERNEL_ARG_ACCESS_NONE,
    }
}

/// Only pointers have any: `const` and `volatile` are those of what is pointed to.
fn type_qualifiers(parameter: &Parameter, ty: Type) -> cl_bitfield {
    let Type::Pointer { space, qualifiers, .. } = ty else { return CL_KERNEL_ARG_TYPE_NONE.into() };
    let bits = [
        (qualifiers.is_const || space == AddressSpace::Constant, CL_KERNEL_ARG_TYPE_CONST),
        (qualifiers.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
        (parameter.qualifiers.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
    ];
    bits.into_iter().filter_map(|(is_set, bit)| is_set.then_some(cl_bitfield::from(bit))).sum()
}
