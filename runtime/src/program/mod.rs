//! Program objects.

mod build;
mod code;
mod locate;
mod spirv;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use oclemu_frontend::{ProgramKind, SpirvModule};
use opencl_sys::*;
use parking_lot::Mutex;

pub(crate) use self::code::{Code, Entry};
pub(crate) use self::locate::source_of;
use crate::object::{Handle, Object};
use crate::{Context, Error, Info, Platform, Result, error, with_large_stack};

pub struct Program {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    origin: Origin,
    state: Mutex<State>,
    /// How many kernel objects have been made from it and still exist.
    pub(crate) kernels: AtomicUsize,
}

enum Origin {
    /// The host's strings.
    Source(Vec<Vec<u8>>),
    Binary(Arc<oclemu_frontend::Program>),
    Spirv {
        module: Box<Mutex<SpirvModule>>,
        /// The size of each specialisation constant, by its id.
        constant_sizes: BTreeMap<cl_uint, usize>,
    },
    Link,
}

/// What the last build, compilation or link left.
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
        let state = Mutex::new(State { status: CL_BUILD_NONE, options, log, code: None });
        Arc::new(Self { handle, context, origin, state, kernels })
    }

    pub fn with_source(context: Arc<Context>, strings: Vec<Vec<u8>>) -> Arc<Self> {
        Self::new(context, Origin::Source(strings))
    }

    pub fn with_binary(context: Arc<Context>, binary: &[u8]) -> Result<Arc<Self>> {
        let loaded = with_large_stack(|| oclemu_frontend::Program::from_binary(binary));
        let loaded = loaded.map_err(|error| error!(CL_INVALID_BINARY, "{error}"))?;
        Ok(Self::new(context, Origin::Binary(Arc::new(loaded))))
    }

    /// The result of the last build, or else the binary that was loaded.
    fn compiled(&self) -> Option<Arc<oclemu_frontend::Program>> {
        match (&self.state.lock().code, &self.origin) {
            (Some(code), _) => Some(code.program.clone()),
            (None, Origin::Binary(loaded)) => Some(loaded.clone()),
            (None, _) => None,
        }
    }

    pub(crate) fn executable(&self) -> Result<Arc<Code>> {
        let state = self.state.lock();
        let code = state.code.as_ref().filter(|it| it.program.kind() == ProgramKind::Executable);
        let reason = match (state.status, &state.code) {
            (CL_BUILD_ERROR, _) => "the program's build failed",
            (_, Some(_)) => "the program is compiled, but not linked into an executable",
            (_, None) => "the program has not been built",
        };
        code.cloned().ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "{reason}"))
    }

    /// As [`Self::executable`], but it builds a loaded binary that the host has not, as some
    /// drivers do.
    pub(crate) fn kernel_code(&self) -> Result<Arc<Code>> {
        let is_unbuilt = self.state.lock().status == CL_BUILD_NONE;
        if is_unbuilt && self.compiled().is_some_and(|it| it.kind() == ProgramKind::Executable) {
            Platform::get().journal.warn_once(
                "a kernel is made from a binary that has not been through clBuildProgram; \
                 many drivers refuse that",
            );
            self.build("")?;
        }
        self.executable()
    }

    /// Empty if there is none yet.
    pub fn binary(&self) -> Vec<u8> {
        self.compiled().map(|compiled| compiled.to_binary()).unwrap_or_default()
    }

    fn source(&self) -> Option<Vec<u8>> {
        match &self.origin {
            Origin::Source(strings) => Some(strings.concat()),
            Origin::Binary(_) | Origin::Spirv { .. } | Origin::Link => None,
        }
    }

    /// How many devices it has. One build serves all of its context's.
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
            CL_PROGRAM_BINARY_SIZES => Info::list(&vec![self.binary().len(); self.devices()]),
            CL_PROGRAM_NUM_KERNELS => self.executable()?.program.kernels().len().into(),
            CL_PROGRAM_KERNEL_NAMES => self.executable()?.kernel_names().join(";").as_str().into(),
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                self.executable().map(|_| false.into())?
            }
            _ => return Err(Error::unknown_query(name, "a program")),
        })
    }

    pub fn build_info(&self, name: cl_program_build_info) -> Result<Info> {
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => self.state.lock().status.into(),
            CL_PROGRAM_BUILD_OPTIONS => self.state.lock().options.as_str().into(),
            CL_PROGRAM_BUILD_LOG => self.state.lock().log.as_str().into(),
            CL_PROGRAM_BINARY_TYPE => Info::from(match self.compiled().map(|it| it.kind()) {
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
