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
use crate::device::LogicalDevice;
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

/// Runs `step` once for each set of places that have the same inputs. Gives the first error.
fn for_each_alike(
    places: &[usize],
    inputs_of: impl Fn(usize) -> Result<Vec<Arc<Compiled>>>,
    step: impl Fn(&[usize], &[Arc<Compiled>]) -> Result<()>,
) -> Result<Result<()>> {
    let mut sets: Vec<(Vec<usize>, Vec<Arc<Compiled>>)> = Vec::new();
    for &place in places {
        let inputs = inputs_of(place)?;
        match sets.iter_mut().find(|set| set.1.iter().zip(&inputs).all(|(a, b)| Arc::ptr_eq(a, b)))
        {
            Some((alike, _)) => alike.push(place),
            None => sets.push((vec![place], inputs)),
        }
    }
    let outcomes: Vec<_> = sets.iter().map(|(places, inputs)| step(places, inputs)).collect();
    Ok(outcomes.into_iter().collect())
}

fn from_binary(loaded: &Arc<Compiled>, options: &BuildOptions) -> Product {
    warn_of_unused_options("a binary");
    if loaded.kind() != ProgramKind::Executable {
        return announce(Compiled::link(&[loaded], options));
    }
    match device::enforce(Platform::get().device.check_program(loaded)) {
        Ok(()) => (Some(loaded.clone()), String::new()),
        Err(error) => {
            Platform::get().journal.warn_once(&error.message);
            (None, format!("error: {}\n", error.message))
        }
    }
}

impl Program {
    pub fn build(&self, devices: &[LogicalDevice], options: &str) -> Result<()> {
        let places = &self.context.device_indices(devices);
        match &self.origin {
            Origin::Source(strings) => self.perform(BUILD, places, options, |options| {
                let source = source_of(strings, options);
                from_source(options, |options| Compiled::build(source.clone(), options, &mut Disk))
            }),
            Origin::Binary(loaded) => for_each_alike(
                places,
                |place| Ok(vec![loaded[place].clone()]),
                |places, loaded| {
                    self.perform(BUILD, places, options, |options| from_binary(&loaded[0], options))
                },
            )?,
            Origin::Spirv { module, .. } => self.perform(BUILD, places, options, |options| {
                warn_of_unused_options("SPIR-V");
                announce(Compiled::build_spirv(module.lock().clone(), options, &mut Disk))
            }),
            Origin::Link => Err(error!(CL_INVALID_OPERATION, "`program` came from clLinkProgram")),
        }
    }

    pub fn compile(
        &self,
        devices: &[LogicalDevice],
        options: &str,
        headers: &[(String, Arc<Self>)],
    ) -> Result<()> {
        let places = &self.context.device_indices(devices);
        if let Origin::Spirv { module, .. } = &self.origin {
            return self.perform(COMPILE, places, options, |options| {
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
        self.perform(COMPILE, places, options, |options| {
            let source = source_of(strings, options);
            from_source(options, |options| Compiled::compile(source.clone(), options, &mut files))
        })
    }

    /// Once the link can begin there is a program, which holds the log even if the link fails.
    pub fn link(
        context: Arc<Context>,
        devices: &[LogicalDevice],
        options: &str,
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        LINK.options(options)?;
        warn_of_link_faults(&context, options, inputs);
        let (places, program) = (context.device_indices(devices), Self::new(context, Origin::Link));
        let inputs_of = |place: usize| {
            let linkable = |(index, input): (usize, &Arc<Self>)| {
                let own = input.context.device_index(program.context.devices[place]).unwrap_or(0);
                let compiled =
                    input.compiled(own).filter(|it| it.kind() != ProgramKind::Executable);
                compiled.ok_or_else(|| {
                    error!(
                        CL_INVALID_OPERATION,
                        "`input_programs[{index}]` is no object or library"
                    )
                })
            };
            inputs.iter().enumerate().map(linkable).collect()
        };
        let linked = for_each_alike(&places, inputs_of, |places, inputs| {
            let inputs: Vec<_> = inputs.iter().map(Arc::as_ref).collect();
            program.perform(LINK, places, options, |options| {
                announce(Compiled::link(&inputs, options))
            })
        })?;
        Ok((program, linked))
    }

    fn begin(&self, places: &[usize], options: &str) -> Result<()> {
        let (mut states, code) = (self.states.lock(), CL_INVALID_OPERATION);
        let is_free = places.iter().all(|&place| states[place].status != CL_BUILD_IN_PROGRESS);
        ensure!(is_free, code, "another thread is building `program`");
        ensure!(self.kernels.load(Relaxed) == 0, code, "`program` still has kernel objects");
        for &place in places {
            let (options, log) = (options.into(), String::new());
            states[place] = State { status: CL_BUILD_IN_PROGRESS, options, log, code: None };
        }
        Ok(())
    }

    fn end(&self, places: &[usize], (compiled, log): Product) {
        let status = if compiled.is_some() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
        let (mut states, mut code) = (self.states.lock(), compiled.map(Code::new));
        for &place in places {
            let state = &mut states[place];
            (state.status, state.log) = (status, log.clone());
            state.code = code.clone();
            code = code.as_ref().map(Code::for_another_device);
        }
    }

    fn perform(
        &self,
        step: Step,
        places: &[usize],
        options: &str,
        work: impl FnOnce(&BuildOptions) -> Product,
    ) -> Result<()> {
        self.begin(places, options)?;
        let end_with =
            |error: &Error| self.end(places, (None, format!("error: {}\n", error.message)));
        let options = step.options(options).inspect_err(end_with)?;
        // A panic must not leave the program in the middle of a build for ever.
        let (compiled, log) =
            catch_panic(|| Ok(with_large_stack(|| work(&options)))).inspect_err(end_with)?;
        self.end(places, (compiled.clone(), log));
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
