//! Setting a kernel's arguments, and collecting them for a launch.

use std::sync::{Arc, Weak};

use oclemu_interp::{Argument, Kind};
use oclemu_ir::{AddressSpace, Permission, Scalar, Type, bits_from_bytes};
use opencl_sys::*;

use super::Kernel;
use crate::checks::Fault;
use crate::memory::shared;
use crate::names::CONSTANTS;
use crate::object::{self, Id, Object};
use crate::{Memory, Platform, Queue, Result, Sampler, boundary, ensure, error};

/// The memory object behind each argument, where it has one.
type Memories = Vec<Option<Arc<Memory>>>;

/// How to read `arg_value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Bytes,
    /// Nothing: the size is that of a `local` block.
    Local,
    Buffer,
    Image,
    Sampler,
    Queue,
}

pub enum Value {
    Bytes(Vec<u8>),
    Local(usize),
    Memory(Option<Arc<Memory>>),
    Sampler(Arc<Sampler>),
    Queue(Arc<Queue>),
}

#[derive(Clone)]
pub(super) enum Binding {
    Plain(Argument),
    /// `clSetKernelArg` does not retain a memory object.
    Memory(Weak<Memory>, Id),
    /// A sampler's flags, and the sampler, which is not retained either.
    Sampler(u32, Weak<Sampler>, Id),
    /// An address in shared virtual memory.
    Pointer(usize),
}

fn pointer(address: usize) -> Argument {
    Argument::Value((address as u64).to_le_bytes().into())
}

impl Binding {
    pub fn local_bytes(&self) -> u64 {
        if let Self::Plain(Argument::Local(bytes)) = self { *bytes } else { 0 }
    }
}

impl Kernel {
    /// Such as "argument 1 of `scale` (`float* out`)".
    fn describe(&self, index: usize) -> String {
        let parameter = &self.signature().parameters[index];
        format!(
            "argument {index} of `{}` (`{} {}`)",
            self.name(),
            parameter.type_name,
            parameter.name
        )
    }

    /// Checks `arg_size` and whether `arg_value` is null, so that it can then be read.
    pub fn expects(&self, index: usize, size: usize, is_null: bool) -> Result<Expected> {
        let (parameter, ty) = self.parameter(index)?;
        let (expected, right_size) = match ty {
            _ if self.types().opaque(parameter.ty).is_some() => {
                (Expected::Queue, size_of::<cl_command_queue>())
            }
            Type::Pointer { space: AddressSpace::Local, .. } => (Expected::Local, size.max(1)),
            Type::Pointer { .. } => (Expected::Buffer, size_of::<cl_mem>()),
            Type::Image(..) => (Expected::Image, size_of::<cl_mem>()),
            Type::Sampler => (Expected::Sampler, size_of::<cl_sampler>()),
            _ => (Expected::Bytes, self.types().size(parameter.ty) as usize),
        };
        let it = || self.describe(index);
        let code = match expected {
            Expected::Sampler => CL_INVALID_SAMPLER,
            Expected::Queue => CL_INVALID_DEVICE_QUEUE,
            _ => CL_INVALID_ARG_VALUE,
        };
        if expected == Expected::Local {
            ensure!(is_null, code, "{} is `local`, so `arg_value` must be null", it());
            ensure!(size > 0, CL_INVALID_ARG_SIZE, "{} is `local`, but `arg_size` is 0", it());
        } else {
            ensure!(
                !is_null || expected == Expected::Buffer,
                code,
                "{} has a null `arg_value`",
                it()
            );
        }
        ensure!(
            size == right_size,
            CL_INVALID_ARG_SIZE,
            "{} takes {right_size} bytes, but `arg_size` is {size}",
            it()
        );
        Ok(expected)
    }

    /// The bytes of a scalar or a vector, as the numbers that the kernel will see.
    pub fn show_value(&self, index: usize, bytes: &[u8]) -> Option<String> {
        let (scalar, count) = self.types().values(self.parameter(index).ok()?.0.ty)?;
        let number = |bytes: &[u8]| {
            let bits = bits_from_bytes(bytes);
            match scalar {
                Scalar::F16 => format!("half {bits:#06x}"),
                Scalar::F32 => format!("{:?}", f32::from_bits(bits as u32)),
                Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
                _ if scalar.is_signed() => scalar.extend(bits).to_string(),
                _ => bits.to_string(),
            }
        };
        let elements = bytes.chunks(scalar.bytes() as usize).take(count.into());
        let numbers = elements.map(number).collect::<Vec<_>>().join(", ");
        Some(if count == 1 { numbers } else { format!("({numbers})") })
    }

    /// `value` must be what [`Self::expects`] asked for.
    pub fn set_argument(&self, index: usize, value: Value) -> Result<()> {
        let binding = match value {
            Value::Bytes(bytes) => Binding::Plain(Argument::Value(bytes)),
            Value::Local(bytes) => Binding::Plain(Argument::Local(bytes as u64)),
            Value::Memory(None) => {
                self.check_pipe(index, None)?;
                Binding::Plain(Argument::Null)
            }
            Value::Memory(Some(memory)) => {
                self.check_fits(index, &memory)?;
                Binding::Memory(Arc::downgrade(&memory), memory.handle().id())
            }
            Value::Sampler(sampler) => {
                let owned = self.program.context.check_owns(&sampler.context, "the sampler");
                owned.map_err(|error| error.with_code(CL_INVALID_SAMPLER))?;
                Binding::Sampler(sampler.flags, Arc::downgrade(&sampler), sampler.handle().id())
            }
            Value::Queue(queue) => {
                let is_own =
                    queue.size.is_some() && Arc::ptr_eq(&queue.context, &self.program.context);
                let it = self.describe(index);
                ensure!(
                    is_own,
                    CL_INVALID_DEVICE_QUEUE,
                    "{it} needs a queue on a device of its context"
                );
                Binding::Plain(Argument::Value(queue.number.to_le_bytes().into()))
            }
        };
        self.bind(index, binding);
        Ok(())
    }

    /// `clSetKernelArgSVMPointer`.
    pub fn set_pointer(&self, index: usize, address: usize) -> Result<()> {
        let (_, ty) = self.parameter(index)?;
        let is_pointer = matches!(ty, Type::Pointer { space, .. } if space != AddressSpace::Local);
        let it = || self.describe(index);
        ensure!(is_pointer, CL_INVALID_ARG_VALUE, "{} is no `global` or `constant` pointer", it());
        self.bind(
            index,
            if address == 0 { Binding::Plain(Argument::Null) } else { Binding::Pointer(address) },
        );
        Ok(())
    }

    fn bind(&self, index: usize, binding: Binding) {
        self.sharing.set_argument(index);
        self.bindings.lock()[index] = Some(binding);
    }

    fn check_fits(&self, index: usize, memory: &Memory) -> Result<()> {
        let (code, it) = (CL_INVALID_MEM_OBJECT, || self.describe(index));
        let owned = self.program.context.check_owns(&memory.context, "the memory object");
        owned.map_err(|error| error.with_code(code))?;
        self.check_pipe(index, Some(memory))?;
        let (_, ty) = self.parameter(index)?;
        let given = memory.layout.map(|layout| layout.kind);
        let wanted = if let Type::Image(kind, _) = ty { Some(kind.without_depth()) } else { None };
        let name = given.map_or("buffer", |kind| kind.name());
        ensure!(given == wanted, code, "{} is given a memory object of type {name}", it());
        if let Type::Image(_, access) = ty {
            let allowed = memory.permission();
            ensure!(
                allowed == Permission::ReadWrite || allowed == access,
                CL_INVALID_ARG_VALUE,
                "{} needs an access that the image's flags forbid",
                it()
            );
        }
        Ok(())
    }

    fn check_pipe(&self, index: usize, memory: Option<&Memory>) -> Result<()> {
        let types = self.types();
        let wanted = types.pipe(self.parameter(index)?.0.ty).map(|pipe| types.size(pipe.packet));
        let problem = match (wanted, memory.and_then(|memory| memory.pipe)) {
            (Some(_), None) => "needs a pipe".into(),
            (None, Some(_)) => "is given a pipe".into(),
            (Some(size), Some(pipe)) if size > pipe.packet_size.into() => {
                format!("needs packets of {size} bytes, but the pipe's have {}", pipe.packet_size)
            }
            _ => return Ok(()),
        };
        Err(error!(CL_INVALID_MEM_OBJECT, "{} {problem}", self.describe(index)))
    }

    /// Each argument, with the memory object behind it.
    pub(super) fn arguments(&self) -> Result<(Vec<Argument>, Memories)> {
        let code = CL_INVALID_KERNEL_ARGS;
        let collect = |(index, binding): (usize, Option<Binding>)| match binding {
            None => Err(error!(code, "{} has not been set", self.describe(index))),
            Some(Binding::Plain(argument)) => Ok((argument, None)),
            Some(Binding::Sampler(flags, sampler, id)) => {
                if sampler.upgrade().is_none_or(|it| it.handle().reference_count() == 0) {
                    let reason =
                        format!("the sampler for {} has been released", self.describe(index));
                    object::report_released(id, "use", &reason);
                }
                Ok((Argument::Value(flags.to_ne_bytes().into()), None))
            }
            Some(Binding::Pointer(address)) => Ok((pointer(address), shared::memory_at(address))),
            Some(Binding::Memory(memory, id)) => {
                let released =
                    || format!("the memory object for {} has been released", self.describe(index));
                // An earlier command may still hold it, which is luck.
                let memory = memory.upgrade();
                if memory.as_ref().is_none_or(|memory| memory.handle().reference_count() == 0) {
                    object::report_released(id, "use", &released());
                }
                let memory = memory.ok_or_else(|| error!(code, "{}", released()))?;
                Ok((self.memory_argument(index, &memory)?, Some(memory)))
            }
        };
        let bindings = self.sharing.launch(self.name(), || self.bindings.lock().clone());
        bindings.into_iter().enumerate().map(collect).collect()
    }

    /// Reports an object that the call accepts, but with which the kernel's result is undefined.
    fn check_use(&self, index: usize, memory: &Memory) -> Result<()> {
        let report = |kind, class, problem: String, help: &str| {
            let message = format!("{} is given {problem}", self.describe(index));
            let fault = Fault::new(kind, class, boundary::call_site(), message);
            memory.allocation.placed(fault).help(help).report();
        };
        match (self.parameter(index)?.1, memory.layout, memory.allocation.host_address()) {
            (Type::Image(kind, _), Some(layout), _)
                if kind.is_depth() && layout.format.order != CL_DEPTH =>
            {
                let problem = format!("an image of {}", CONSTANTS.of(layout.format.order));
                let help =
                    "make the image with CL_DEPTH, or give the parameter a type without `depth`";
                report(Kind::UndefinedImageUse, "depth", problem, help);
            }
            (Type::Pointer { to, .. }, None, Some(start)) => {
                let align = self.types().align(to).max(1);
                if !((start + memory.range.start) as u64).is_multiple_of(align) {
                    let problem =
                        format!("memory of the host's that is not aligned to {align} bytes");
                    let help = "a CPU's driver works on that memory itself, and may crash: align it, or use CL_MEM_COPY_HOST_PTR";
                    report(Kind::ToleratedCall, "alignment", problem, help);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn memory_argument(&self, index: usize, memory: &Memory) -> Result<Argument> {
        if let (Some((_, address)), None) = (memory.allocation.shared, memory.layout) {
            return Ok(pointer(address + memory.range.start));
        }
        self.check_use(index, memory)?;
        let window = memory.window();
        if let (_, Type::Pointer { space: AddressSpace::Constant, .. }) = self.parameter(index)? {
            let limit = Platform::get().device.constant_mem_size;
            ensure!(
                window.size as u64 <= limit,
                CL_OUT_OF_RESOURCES,
                "{} has {} bytes, but a `constant` buffer may have {limit} \
                 (see --constant-mem-size)",
                self.describe(index),
                window.size
            );
        }
        Ok(match memory.layout {
            Some(layout) => Argument::Image(window, layout),
            None => Argument::Buffer(window),
        })
    }
}
