//! What the emulator needs to build a program that the driver has built.
//!
//! The emulator's build waits until a launch is chosen, unless it reads headers, which may change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use oclemu_diff::NonFiniteScanner;
use oclemu_frontend::{BuildOptions, Disk, EXTENSIONS, MacroOption, Program, SpirvModule};
use oclemu_interp::{Kernel, ProgramMemory};
use oclemu_runtime::foreign;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{driver, probe};

/// The bytes of specialisation constants, by their ids.
pub type Constants = std::collections::BTreeMap<u32, Vec<u8>>;

/// How a program object was made.
#[derive(Clone)]
pub enum Origin {
    Source(Arc<[u8]>),
    Spirv(Arc<[u8]>, Constants),
    /// From a binary, by a link, or in a way that leaves nothing to emulate.
    Made(Arc<Code>),
}

#[derive(Clone, Hash, Serialize, Deserialize)]
pub enum Recipe {
    Source {
        text: ByteBuf,
        options: String,
        is_object: bool,
    },
    Spirv {
        bytes: Arc<[u8]>,
        constants: Constants,
        options: String,
        is_object: bool,
    },
    Linked {
        inputs: Vec<Recipe>,
        options: String,
    },
    /// A program binary of oclemu's own, which holds its headers.
    Binary(ByteBuf),
    /// With the reason why there is no source.
    Missing(String),
}

pub struct Code {
    recipe: Recipe,
    /// The same for builds of one text with the same options.
    pub identity: u64,
    /// Whether the device has run a launch that the emulator has not.
    pub is_behind: AtomicBool,
    built: OnceLock<Result<Built, String>>,
}

pub struct Built {
    pub program: Arc<Program>,
    /// Where the recorder has saved it.
    pub file: OnceLock<Result<std::path::PathBuf, String>>,
    variables: Arc<ProgramMemory>,
    kernels: Vec<OnceLock<Arc<Kernel>>>,
    scanners: Vec<OnceLock<NonFiniteScanner>>,
}

impl Code {
    pub fn new(recipe: Recipe) -> Arc<Self> {
        let mut hasher = DefaultHasher::new();
        recipe.hash(&mut hasher);
        let (is_behind, built) = Default::default();
        Arc::new(Self { recipe, identity: hasher.finish(), is_behind, built })
    }

    pub fn missing(reason: &str) -> Arc<Self> {
        Self::new(Recipe::Missing(reason.into()))
    }

    /// Builds it now, while its headers are as the driver sees them. `headers` are those of
    /// `clCompileProgram`.
    pub fn build_with(&self, headers: &[(String, Arc<[u8]>)]) {
        self.built.get_or_init(|| guarded(|| self.recipe.build(headers)).map(Built::new));
    }

    /// What builds it again, whatever has become of its headers.
    pub fn recipe(&self) -> Recipe {
        match &self.recipe {
            Recipe::Source { text, options, .. } if reads_headers(text, options) => {
                let binary = |built: &Built| Recipe::Binary(built.program.to_binary().into());
                self.built().map_or_else(Recipe::Missing, binary)
            }
            recipe => recipe.clone(),
        }
    }

    /// Fails with the reason why the program cannot be emulated.
    pub fn built(&self) -> Result<&Built, String> {
        self.build_with(&[]);
        self.built.wait().as_ref().map_err(String::clone)
    }
}

impl Built {
    fn new(program: Program) -> Self {
        let kernels = program.kernels().iter().map(|_| OnceLock::new()).collect();
        let scanners = program.kernels().iter().map(|_| OnceLock::new()).collect();
        let (file, variables) = (OnceLock::new(), ProgramMemory::fresh());
        Self { program: Arc::new(program), file, variables, kernels, scanners }
    }

    pub fn scanner(&self, name: &str) -> Option<&NonFiniteScanner> {
        let index = self.program.find_kernel(name)?;
        Some(
            self.scanners[index].get_or_init(|| NonFiniteScanner::new(&self.program.module(index))),
        )
    }

    pub fn kernel(&self, name: &str) -> Result<Arc<Kernel>, String> {
        let index = self.program.find_kernel(name).ok_or(
            "oclemu's build of its program lacks it; is it under an #if that only the device meets?",
        )?;
        let lower = || Kernel::new(self.program.module(index), self.variables.clone());
        Ok(self.kernels[index].get_or_init(lower).clone())
    }
}

/// Gives `work` enough stack and the default floating-point mode, and turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let _mode = oclemu_interp::DefaultFloatMode::enter();
    let outcome = oclemu_runtime::catch_panic(|| Ok(foreign::with_large_stack(work)));
    outcome.unwrap_or_else(|error| Err(error.message))
}

/// Whether a build may read files.
pub fn reads_headers(text: &[u8], options: &str) -> bool {
    let is_include = |rest: &[u8]| rest.trim_ascii_start().starts_with(b"include");
    options.contains("-include") || text.split(|&byte| byte == b'#').skip(1).any(is_include)
}

impl Recipe {
    fn build(&self, headers: &[(String, Arc<[u8]>)]) -> Result<Program, String> {
        match self {
            Self::Source { text, options, is_object } => {
                compile(text, options, *is_object, headers)
            }
            Self::Spirv { bytes, constants, options, is_object } => {
                let (mut module, options) =
                    (SpirvModule::new("module.spv", bytes.clone()), parse(options)?);
                module.specializations = constants.clone();
                let build = match is_object {
                    true => Program::compile_spirv(module, &options),
                    false => Program::build_spirv(module, &options, &mut Disk),
                };
                build.into_result().map_err(cannot_build)
            }
            Self::Linked { inputs, options } => {
                let inputs =
                    inputs.iter().map(|input| input.build(&[])).collect::<Result<Vec<_>, _>>()?;
                let linked = Program::link(&Vec::from_iter(&inputs), &parse(options)?);
                linked.into_result().map_err(cannot_build)
            }
            Self::Binary(bytes) => Program::from_binary(bytes).map_err(cannot_build),
            Self::Missing(reason) => Err(reason.clone()),
        }
    }
}

/// Quotes the first error of a log.
fn cannot_build(log: impl ToString) -> String {
    let log = log.to_string();
    let error = log.split("\n\n").find(|it| it.starts_with("error")).unwrap_or(&log);
    format!("oclemu cannot build its program:\n{}", error.trim_end())
}

fn parse(options: &str) -> Result<BuildOptions, String> {
    let options = BuildOptions::parse(options).map_err(cannot_build)?;
    Ok(BuildOptions { warnings_are_errors: false, no_warnings: true, ..options })
}

/// Builds a source with the language, the macros and the extensions that the device's compiler gave it.
fn compile(
    text: &[u8],
    options: &str,
    is_object: bool,
    headers: &[(String, Arc<[u8]>)],
) -> Result<Program, String> {
    let mut options = parse(options)?;
    let lacking =
        EXTENSIONS.iter().map(|it| it.to_string()).filter(|it| !driver::extensions().contains(it));
    options.macros.splice(..0, lacking.map(MacroOption::Undefine));
    let build = foreign::compile(text, &options, is_object, headers);
    // Asking the device takes a build of its own, so it is asked only for a source that can tell.
    let is_mentioned = |name: &str| build.sources.files().any(|(_, it)| it.text.contains(name));
    if !probe::macro_names().any(is_mentioned) {
        return build.into_result().map_err(cannot_build);
    }
    for (name, value) in probe::macros().iter().filter(|(name, _)| is_mentioned(name)) {
        if name == probe::LANGUAGE_MACRO {
            options.language_version = options.language_version.or(value.parse().ok());
        } else {
            let define = MacroOption::Define(format!("{name}={value}"));
            options.macros.splice(..0, [MacroOption::Undefine(name.clone()), define]);
        }
    }
    foreign::compile(text, &options, is_object, headers).into_result().map_err(cannot_build)
}

#[test]
fn only_a_source_that_can_read_a_header_is_built_at_once() {
    assert!(reads_headers(b"int a;\n  #  include <b.h>", ""));
    assert!(reads_headers(b"int a;", "-include b.h"));
    assert!(!reads_headers(b"#define A 1 // does not include b.h", "-I folder"));
}
