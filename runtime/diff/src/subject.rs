//! A launch together with what the emulator makes of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use oclemu_capture::{Capture, Image, Inputs, Recording, SavedArgument};
use oclemu_frontend::Program;
use oclemu_interp::{Finding, Kind, Launch, Options};
use oclemu_ir::{AddressSpace, AtomicOp, InstKind, Module, Scalar, ValidModule};
use oclemu_source::Span;

use crate::device::{DeviceInfo, Job, Results, Unit, Worker, units_of};
use crate::elements::Shape;
use crate::emulation::Emulation;
use crate::freedom::{Circumstances, instructions};
use crate::judge::Judge;
use crate::{Error, Tolerance};

/// How often a launch runs on a device, to see whether its results vary.
const DEVICE_RUNS: usize = 3;
/// A race may seldom show, so a launch with findings is repeated further while it stays identical.
const MOST_DEVICE_RUNS: usize = 500;
const TIME_FOR_A_RACE: Duration = Duration::from_secs(1);

pub struct Subject<'a> {
    pub(crate) capture: &'a Capture,
    pub(crate) program: &'a Program,
    pub(crate) emulation: Emulation,
    pub(crate) outputs: Vec<Output>,
    pub(crate) tolerance: Option<Tolerance>,
    pub(crate) has_findings: bool,
}

/// A buffer, an image or a shared allocation, after the emulator's run.
pub(crate) struct Output {
    pub slot: usize,
    pub name: String,
    pub shape: Shape,
    pub bytes: Vec<u8>,
}

impl<'a> Subject<'a> {
    /// `launch` is the one in `capture`, and `findings` are those of a checked run. `named` gives,
    /// for each argument, the element type that the launch names.
    pub fn new(
        capture: &'a Capture,
        (program, launch): (&'a Program, &Launch),
        named: &[Scalar],
        options: &Options,
        findings: &[Finding],
        tolerance: Option<Tolerance>,
    ) -> Result<Self, Error> {
        let (module, has_findings) = (launch.kernel.module(), !findings.is_empty());
        let parameters = &module.kernel.parameters;
        if let Some(pipe) = parameters.iter().find(|it| module.types.pipe(it.ty).is_some()) {
            return Err(Error::Pipe(pipe.name.clone()));
        }
        if capture.has_changed_variables() {
            return Err(Error::ProgramVariables);
        }
        if capture.has_stored_pointers() {
            return Err(Error::StoredPointers);
        }
        let circumstances = circumstances(capture, program, module, findings);
        let inputs = Arc::new(capture.inputs());
        let mut emulation =
            Emulation::new(module.clone(), inputs, circumstances, options, has_findings);
        let memories = emulation.run_plain()?;
        let shapes = Shape::of_arguments(module, &capture.arguments.list, named);
        let shared = emulation.name_shared()?.into_iter().map(|it| {
            let by_pointer = || Shape::behind(it.pointer, &module.types, || None);
            (it.name, it.parameter.map_or_else(by_pointer, |index| shapes[index].clone()))
        });
        let output = |(slot, (name, shape))| {
            Some(Output { slot, name, shape, bytes: memories.buffer(slot)?.to_vec() })
        };
        let arguments = parameters.iter().map(|it| it.name.clone()).zip(shapes.clone());
        let outputs = arguments.chain(shared).enumerate().filter_map(output).collect();
        Ok(Self { capture, program, emulation, outputs, tolerance, has_findings })
    }

    pub(crate) fn module(&self) -> &Arc<ValidModule> {
        &self.emulation.module
    }

    /// Runs the launch on the device with this index. Of several runs, one that differs is kept.
    pub fn record(
        &self,
        worker: &mut Worker,
        index: usize,
        info: &DeviceInfo,
    ) -> Result<Recording, Error> {
        let job = self.job(index, units_of(self.program), self.emulation.inputs.clone());
        let (mut results, mut varies) = (worker.run(&job)?, false);
        let started = Instant::now();
        for run in 1..MOST_DEVICE_RUNS {
            let is_identical = self.is_identical(&results);
            let is_worth_it = match is_identical {
                true => self.has_findings && started.elapsed() < TIME_FOR_A_RACE,
                false => run < DEVICE_RUNS && !varies,
            };
            if !is_worth_it {
                break;
            }
            let again = worker.run(&job)?;
            varies |= again != results;
            if is_identical {
                results = again;
            }
        }
        Ok(info.recording(results, varies))
    }

    pub(crate) fn job(&self, device: usize, units: Vec<Unit>, inputs: Arc<Inputs>) -> Arc<Job> {
        Arc::new(Job::new(device, units, self.capture, self.module(), inputs))
    }

    fn is_identical(&self, results: &Results) -> bool {
        self.outputs.iter().all(|it| it.bytes == self.device_bytes(results, it.slot))
    }

    /// What a device left in a slot.
    pub(crate) fn device_bytes<'b>(&'b self, results: &'b Results, slot: usize) -> &'b [u8] {
        let window = self.emulation.inputs.window(slot);
        let changed = window.and_then(|it| Some(&results[it.memory].as_ref()?[it.range()]));
        changed.unwrap_or_else(|| self.initial_bytes(slot))
    }

    pub(crate) fn initial_bytes(&self, slot: usize) -> &[u8] {
        let inputs = &self.emulation.inputs;
        inputs
            .window(slot)
            .map_or(&[], |it| &inputs.arguments.memories[it.memory].bytes[it.range()])
    }

    /// The emulation, with the freedoms of the device that made `recording`.
    pub(crate) fn emulation_for(&self, recording: &Recording) -> Emulation {
        let mut emulation = self.emulation.clone();
        emulation.circumstances.flushes_denormals |= !recording.denormals;
        emulation
    }

    pub(crate) fn judge(&self, Emulation { circumstances, module, .. }: &Emulation) -> Judge {
        Judge {
            causes: circumstances.causes(module),
            tolerance: self.tolerance,
            zero_sign_is_free: circumstances.zero_sign_is_free(module),
            finite_only: circumstances.finite_only,
        }
    }
}

fn circumstances(
    capture: &Capture,
    program: &Program,
    module: &Module,
    findings: &[Finding],
) -> Circumstances {
    let images = capture.arguments.list.iter().filter_map(|argument| match argument {
        SavedArgument::Image(_, Image(layout)) => Some(*layout),
        _ => None,
    });
    let options: Vec<_> = program.options().collect();
    let contracts =
        instructions(module).any(|it| matches!(it.kind, InstKind::Op(oclemu_ir::Op::MulAdd, _)));
    let forbids = module.sources.files().any(|(_, file)| file.text.contains("FP_CONTRACT OFF"));
    let mut races = findings.iter().filter(|finding| finding.kind == Kind::DataRace);
    Circumstances {
        fuses_freely: contracts || !forbids,
        reorders: races.all(|race| feeds_compare_exchange(module, race)),
        ..Circumstances::new(capture.range, images.collect(), &options)
    }
}

/// The plain read that starts a compare-and-exchange loop races, but cannot spoil the result.
fn feeds_compare_exchange(module: &Module, race: &Finding) -> bool {
    let spans: Vec<Span> =
        race.related.iter().take(1).map(|it| it.span).chain([race.span]).collect();
    let kinds = || instructions(module).filter(|it| spans.contains(&it.span)).map(|it| it.kind);
    kinds().any(|kind| {
        matches!(kind, InstKind::Atomic { op: AtomicOp::CompareExchange | AtomicOp::Exchange, .. })
    }) && !kinds()
        .any(|kind| matches!(kind, InstKind::Store(it) if it.space != AddressSpace::Private))
}
