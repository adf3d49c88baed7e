//! Program objects. Each device of the context has a build of its own, by its *place* in that list.

mod build;
mod code;
mod locate;
mod spirv;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use oclemu_frontend::{Program as Compiled, ProgramKind, SpirvModule};
use opencl_sys::*;
use parking_lot::Mutex;

pub(crate) use self::code::{Code, Entry};
pub(crate) use self::locate::source_of;
use crate::device::LogicalDevice;
use crate::object::{Handle, Object};
use crate::{Context, Error, Info, Platform, Result, error, with_large_stack};

/// The executable of each place that has one.
pub(crate) type Codes = Vec<Option<Arc<Code>>>;

pub struct Program {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    origin: Origin,
    states: Mutex<Vec<State>>,
    /// How many kernel objects have been made from it and still exist.
    pub(crate) kernels: AtomicUsize,
}

enum Origin {
    /// The host's strings.
    Source(Vec<Vec<u8>>),
    /// For each place.
    Binary(Vec<Arc<Compiled>>),
    Spirv {
        module: Box<Mutex<SpirvModule>>,
        /// The size of each specialisation constant, by its id.
        constant_sizes: BTreeMap<cl_uint, usize>,
    },
    Link,
}

/// What the last build, compilation or link left.
#[derive(Clone)]
struct State {
    status: cl_build_status,
    options: String,
    log: String,
    code: Option<Arc<Code>>,
}

impl Object for Program {
    const NAME: &'static str = "cl_program";
    const INVALID: cl_int = CL_INVALID_PROGRAM;
    const OUTLIVES_RELEASE: bool = true;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Program {
    fn new(context: Arc<Context>, origin: Origin) -> Arc<Self> {
        let (handle, kernels, options, log) = Default::default();
        let state = State { status: CL_BUILD_NONE, options, log, code: None };
        let states = Mutex::new(vec![state; context.devices.len()]);
        Arc::new(Self { handle, context, origin, states, kernels })
    }

    pub fn with_source(context: Arc<Context>, strings: Vec<Vec<u8>>) -> Arc<Self> {
        Self::new(context, Origin::Source(strings))
    }

    /// There is a binary for each device, and at least one. Other devices get the first.
    pub fn with_binaries(
        context: Arc<Context>,
        devices: &[LogicalDevice],
        binaries: &[Vec<u8>],
    ) -> Result<Arc<Self>> {
        let mut loaded: Vec<Arc<Compiled>> = Vec::new();
        for binary in binaries {
            let twin = binaries.iter().zip(&loaded).find(|(other, _)| *other == binary);
            loaded.push(match twin {
                Some((_, twin)) => twin.clone(),
                None => with_large_stack(|| Compiled::from_binary(binary))
                    .map_err(|error| error!(CL_INVALID_BINARY, "{error}"))?
                    .into(),
            });
        }
        let mut by_place = vec![loaded[0].clone(); context.devices.len()];
        context
            .device_indices(devices)
            .into_iter()
            .zip(loaded)
            .for_each(|(at, it)| by_place[at] = it);
        Ok(Self::new(context, Origin::Binary(by_place)))
    }

    /// The result of the last build, or else the binary that was loaded. A device that has neither
    /// is given another's, as all are alike.
    fn compiled(&self, place: usize) -> Option<Arc<Compiled>> {
        let states = self.states.lock();
        let built = |state: &State| Some(state.code.as_ref()?.program.clone());
        built(&states[place]).or_else(|| match (&self.origin, states[place].status) {
            (Origin::Binary(loaded), _) => Some(loaded[place].clone()),
            (_, CL_BUILD_NONE) => states.iter().find_map(built),
            _ => None,
        })
    }

    /// The first executable, and that of each place.
    fn executables(&self) -> Result<(Arc<Code>, Codes)> {
        let states = self.states.lock();
        let is_executable = |code: &Arc<Code>| code.program.kind() == ProgramKind::Executable;
        let codes: Codes = states.iter().map(|it| it.code.clone().filter(is_executable)).collect();
        let tried = states.iter().find(|it| it.status != CL_BUILD_NONE).unwrap_or(&states[0]);
        let reason = match (tried.status, &tried.code) {
            (CL_BUILD_ERROR, _) => "the program's build failed",
            (_, Some(_)) => "the program is compiled, but not linked into an executable",
            (_, None) => "the program has not been built",
        };
        let first = codes.iter().flatten().next().cloned();
        Ok((first.ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "{reason}"))?, codes))
    }

    fn executable(&self) -> Result<Arc<Code>> {
        self.executables().map(|(first, _)| first)
    }

    /// As [`Self::executables`], but it builds a loaded binary that the host has not, as some
    /// drivers do.
    pub(crate) fn kernel_code(&self) -> Result<(Arc<Code>, Codes)> {
        let is_unbuilt = self.states.lock().iter().all(|state| state.status == CL_BUILD_NONE);
        if is_unbuilt && self.compiled(0).is_some_and(|it| it.kind() == ProgramKind::Executable) {
            Platform::get().journal.warn_once(
                "a kernel is made from a binary that has not been through clBuildProgram; \
                 many drivers refuse that",
            );
            self.build(&[], "")?;
        }
        self.executables()
    }

    /// For each device. One is empty if there is none yet.
    pub fn binaries(&self) -> Vec<Vec<u8>> {
        let binary = |place| self.compiled(place).map(|it| it.to_binary()).unwrap_or_default();
        (0..self.devices()).map(binary).collect()
    }

    fn source(&self) -> Option<Vec<u8>> {
        match &self.origin {
            Origin::Source(strings) => Some(strings.concat()),
            Origin::Binary(_) | Origin::Spirv { .. } | Origin::Link => None,
        }
    }

    /// How many devices it has, which are those of its context.
    pub fn devices(&self) -> usize {
        self.context.devices.len()
    }

    /// All but `CL_PROGRAM_BINARIES`, which writes through the host's pointers.
    pub fn info(&self, name: cl_program_info) -> Result<Info> {
        Ok(match name {
            CL_PROGRAM_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_PROGRAM_CONTEXT => Info::object(Some(&self.context)),
            CL_PROGRAM_NUM_DEVICES => self.context.info(CL_CONTEXT_NUM_DEVICES)?,
            CL_PROGRAM_DEVICES => self.context.info(CL_CONTEXT_DEVICES)?,
            CL_PROGRAM_SOURCE => Info::Bytes([self.source().unwrap_or_default(), vec![0]].concat()),
            CL_PROGRAM_IL => match &self.origin {
                Origin::Spirv { module, .. } => Info::Bytes(module.lock().bytes.to_vec()),
                _ => Info::EMPTY,
            },
            CL_PROGRAM_BINARY_SIZES => {
                Info::list(&Vec::from_iter(self.binaries().iter().map(Vec::len)))
            }
            CL_PROGRAM_NUM_KERNELS => self.executable()?.program.kernels().len().into(),
            CL_PROGRAM_KERNEL_NAMES => self.executable()?.kernel_names().join(";").as_str().into(),
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                self.executable().map(|_| false.into())?
            }
            _ => return Err(Error::unknown_query(name, "a program")),
        })
    }

    pub fn build_info(&self, device: LogicalDevice, name: cl_program_build_info) -> Result<Info> {
        let place = self.context.device_index(device).unwrap_or(0);
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => self.states.lock()[place].status.into(),
            CL_PROGRAM_BUILD_OPTIONS => self.states.lock()[place].options.as_str().into(),
            CL_PROGRAM_BUILD_LOG => self.states.lock()[place].log.as_str().into(),
            CL_PROGRAM_BINARY_TYPE => Info::from(match self.compiled(place).map(|it| it.kind()) {
                None => CL_PROGRAM_BINARY_TYPE_NONE,
                Some(ProgramKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Some(ProgramKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                Some(ProgramKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            }),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                self.executable().map_or(0, |code| code.global_variable_bytes()).into()
            }
            _ => return Err(Error::unknown_query(name, "a program's build")),
        })
    }
}
