//! Building, compiling and linking. Each is complete when its call returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_device::Breach;
use oclemu_frontend::{
    Build, BuildOptions, Disk, MemoryFiles, Program as Compiled, ProgramKind, WithHeaders,
};
use oclemu_preprocess::OPTION_WARNING;
use oclemu_source::{Diagnostic, SourceMap, Span};
use opencl_sys::*;

use super::locate::source_of;
use super::{Code, Origin, Program, State};
use crate::{
    Context, Error, Platform, Result, catch_panic, device, ensure, error, with_large_stack,
};

/// The codes with which one of the three steps fails.
#[derive(Clone, Copy)]
struct Step {
    bad_options: cl_int,
    failure: cl_int,
}

const BUILD: Step =
    Step { bad_options: CL_INVALID_BUILD_OPTIONS, failure: CL_BUILD_PROGRAM_FAILURE };
const COMPILE: Step =
    Step { bad_options: CL_INVALID_COMPILER_OPTIONS, failure: CL_COMPILE_PROGRAM_FAILURE };
const LINK: Step =
    Step { bad_options: CL_INVALID_LINKER_OPTIONS, failure: CL_LINK_PROGRAM_FAILURE };

/// What a step made, and its log.
type Product = (Option<Arc<Compiled>>, String);

impl Step {
    /// The host's options, followed by the user's.
    fn options(self, text: &str) -> Result<BuildOptions> {
        let parse = || {
            let mut options = BuildOptions::parse(text)?;
            options.extend(&Platform::get().settings.build.text()).map(|()| options)
        };
        parse().map_err(|error| error!(self.bad_options, "{error}"))
    }
}

/// Has `compile` build a source as the device's compiler would.
fn from_source(options: &BuildOptions, compile: impl FnMut(&BuildOptions) -> Build) -> Product {
    conclude(Platform::get().device.build(options, compile))
}

/// For a build that the device's macros play no part in.
fn announce(build: Build) -> Product {
    conclude(Platform::get().device.judge(build))
}

fn conclude((build, breaches): (Build, Vec<Breach>)) -> Product {
    Platform::get().journal.build_ended(&build.diagnostics, &build.sources);
    breaches.into_iter().for_each(device::warn);
    let log = build.log(false);
    (build.output.map(Arc::new), log)
}

impl Program {
    pub fn build(&self, options: &str) -> Result<()> {
        match &self.origin {
            Origin::Source(strings) => self.perform(BUILD, options, |options| {
                let source = source_of(strings, options);
                from_source(options, |options| Compiled::build(source.clone(), options, &mut Disk))
            }),
            Origin::Binary(loaded) => self.perform(BUILD, options, |options| {
                warn_of_unused_options("a binary");
                match loaded.kind() {
                    ProgramKind::Executable => {
                        match device::enforce(Platform::get().device.check_program(loaded)) {
                            Ok(()) => (Some(loaded.clone()), String::new()),
                            Err(error) => {
                                Platform::get().journal.warn_once(&error.message);
                                (None, format!("error: {}\n", error.message))
                            }
                        }
                    }
                    _ => announce(Compiled::link(&[loaded], options)),
                }
            }),
            Origin::Spirv { module, .. } => self.perform(BUILD, options, |options| {
                warn_of_unused_options("SPIR-V");
                announce(Compiled::build_spirv(module.lock().clone(), options, &mut Disk))
            }),
            Origin::Link => Err(error!(CL_INVALID_OPERATION, "`program` came from clLinkProgram")),
        }
    }

    pub fn compile(&self, options: &str, headers: &[(String, Arc<Self>)]) -> Result<()> {
        if let Origin::Spirv { module, .. } = &self.origin {
            return self.perform(COMPILE, options, |options| {
                warn_of_unused_options("SPIR-V");
                announce(Compiled::compile_spirv(module.lock().clone(), options))
            });
        }
        let no_source =
            |what: &str| error!(CL_INVALID_OPERATION, "{what} was not made from source");
        let Origin::Source(strings) = &self.origin else { return Err(no_source("`program`")) };
        let text = |(name, header): &(String, Arc<Self>)| {
            header.source().map(|text| (name.clone(), text)).ok_or_else(|| no_source(name))
        };
        let headers = headers.iter().map(text).collect::<Result<MemoryFiles>>()?;
        let mut files = WithHeaders { headers, others: Disk };
        self.perform(COMPILE, options, |options| {
            let source = source_of(strings, options);
            from_source(options, |options| Compiled::compile(source.clone(), options, &mut files))
        })
    }

    /// Once the link can begin there is a program, which holds the log even if the link fails.
    pub fn link(
        context: Arc<Context>,
        options: &str,
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        let linkable = |(index, input): (usize, &Arc<Self>)| {
            let compiled = input.compiled().filter(|it| it.kind() != ProgramKind::Executable);
            compiled.ok_or_else(|| {
                error!(CL_INVALID_OPERATION, "`input_programs[{index}]` is no object or library")
            })
        };
        let programs = inputs;
        let inputs = inputs.iter().enumerate().map(linkable).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = inputs.iter().map(Arc::as_ref).collect();
        LINK.options(options)?;
        warn_of_link_faults(&context, options, programs);
        let program = Self::new(context, Origin::Link);
        let linked =
            program.perform(LINK, options, |options| announce(Compiled::link(&inputs, options)));
        Ok((program, linked))
    }

    fn begin(&self, options: &str) -> Result<()> {
        let mut state = self.state.lock();
        let code = CL_INVALID_OPERATION;
        ensure!(state.status != CL_BUILD_IN_PROGRESS, code, "another thread is building `program`");
        ensure!(self.kernels.load(Relaxed) == 0, code, "`program` still has kernel objects");
        let (options, log) = (options.into(), String::new());
        *state = State { status: CL_BUILD_IN_PROGRESS, options, log, code: None };
        Ok(())
    }

    fn end(&self, (compiled, log): Product) {
        let mut state = self.state.lock();
        state.status = if compiled.is_some() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
        (state.code, state.log) = (compiled.map(Code::new), log);
    }

    fn end_with(&self, error: &Error) {
        self.end((None, format!("error: {}\n", error.message)));
    }

    fn perform(
        &self,
        step: Step,
        options: &str,
        work: impl FnOnce(&BuildOptions) -> Product,
    ) -> Result<()> {
        self.begin(options)?;
        let options = step.options(options).inspect_err(|error| self.end_with(error))?;
        // A panic must not leave the program in the middle of a build for ever.
        let (compiled, log) = catch_panic(|| Ok(with_large_stack(|| work(&options))))
            .inspect_err(|error| self.end_with(error))?;
        self.end((compiled.clone(), log));
        let compiled = compiled
            .ok_or_else(|| error!(step.failure, "the program has errors; see its build log"))?;
        if compiled.kind() == ProgramKind::Executable {
            Platform::get().tools.iter().for_each(|tool| tool.after_build(&compiled));
        }
        Ok(())
    }
}

fn warn_of_unused_options(form: &str) {
    let platform = Platform::get();
    if !platform.settings.build.text().is_empty() {
        platform.journal.warn_once(&format!(
            "a program was loaded from {form}, so -I, -D and --build-options miss it"
        ));
    }
}

/// Drivers refuse these, but they do no harm here.
fn warn_of_link_faults(context: &Arc<Context>, options: &str, inputs: &[Arc<Program>]) {
    let mut faults = BuildOptions::parse(options).unwrap_or_default().faults_in_linking();
    if inputs.iter().any(|input| !Arc::ptr_eq(&input.context, context)) {
        faults.push("a program of another context is linked, which drivers refuse".into());
    }
    let warn = |fault| Diagnostic::warning(Span::NONE, fault).with_code(OPTION_WARNING);
    let warnings: Vec<_> = faults.into_iter().map(warn).collect();
    Platform::get().journal.build_ended(&warnings, &SourceMap::default());
}
