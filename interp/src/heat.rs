//! Chooses between the quick plan and the fast one by the work that a kernel does.
//!
//! The fast plan unrolls loops, which takes longer than a small launch takes to run. A small launch
//! therefore gets it only once its kernel has proved *hot*: by the time that its launches have
//! taken, or by a trial of its first batch.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use oclemu_ir::{AddressSpace, ImageOp};
use oclemu_lanes::CHUNK;
use oclemu_plan::{Action, Fidelity, Step, StepKind};

use crate::{
    Batch, DefaultFloatMode, Execution, Flow, Launch, LaunchError, Observer, Options, Purpose, Stop,
};

/// A launch with this many work-items is not small.
const LARGE_LAUNCH: u64 = 2048;
/// About how long a step takes on one chunk.
const STEP_NANOSECONDS: u64 = 8;
/// There is no trial if it would need more steps than this to prove anything.
const MAX_TRIAL: u64 = 1 << 16;

/// Prepares an ordinary launch under the plan that it deserves, and hands it to `run`.
pub(crate) fn with_execution<T>(
    launch: &Launch,
    options: &Options,
    run: impl FnOnce(&Arc<Execution>) -> Result<T, LaunchError>,
) -> Result<T, LaunchError> {
    let (execution, heat) = (Execution::new(launch, options, Purpose::Run)?, &launch.kernel.heat);
    if !may_gain(&execution) {
        return run(&execution);
    }
    if heat.try_out(&execution) {
        drop(execution);
        return run(&Execution::new(launch, options, Purpose::Run)?);
    }
    let started = Instant::now();
    run(&execution).inspect(|_| heat.add(&execution, started.elapsed()))
}

/// What a kernel's launches have shown so far.
#[derive(Default)]
pub(crate) struct Heat {
    /// The time that they have taken under the quick plan.
    nanoseconds: AtomicU64,
    is_hot: AtomicBool,
    was_tried: AtomicBool,
}

impl Heat {
    pub fn fidelity(&self, work_items: u64) -> Fidelity {
        if self.is_hot.load(Relaxed) || work_items >= LARGE_LAUNCH {
            Fidelity::Fast
        } else {
            Fidelity::Quick
        }
    }

    fn add(&self, execution: &Execution, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        if self.nanoseconds.load(Relaxed) >= planning_nanoseconds(execution) {
            self.is_hot.store(true, Relaxed);
        }
    }

    /// Whether a kernel's first small launch should be prepared again, as it has much to do.
    fn try_out(&self, execution: &Arc<Execution>) -> bool {
        if self.was_tried.swap(true, Relaxed) || execution.batch_count() == 0 {
            return false;
        }
        let chunks = execution.batch_count() * (execution.shape.lanes() / CHUNK) as u64;
        let steps = planning_nanoseconds(execution) / STEP_NANOSECONDS / chunks;
        if steps > MAX_TRIAL {
            return false;
        }
        let mut trial = Trial { steps_left: steps };
        // A clone is hidden from the race check.
        let (mut batch, _mode) = (execution.batch(0).clone(), DefaultFloatMode::enter());
        while batch.run(Some(&mut trial)) == Stop::Yielded {}
        self.is_hot.fetch_or(trial.steps_left == 0, Relaxed);
        trial.steps_left == 0
    }
}

/// About how long the fast plan takes to make.
fn planning_nanoseconds(execution: &Execution) -> u64 {
    2_000_000 + 10_000 * execution.plan().steps.len() as u64
}

/// Whether the fast plan may be better than this execution's.
fn may_gain(execution: &Execution) -> bool {
    execution.fidelity == Fidelity::Quick && execution.code.has_loops
}

/// Counts steps, and pauses before any that could show outside the batch.
struct Trial {
    steps_left: u64,
}

impl Observer for Trial {
    fn before_step(&mut self, _: &Batch, step: &Step) -> Flow {
        let may_show = match step.kind {
            StepKind::Memory(memory) => {
                memory.action != Action::Load
                    && !matches!(memory.access.space, AddressSpace::Private | AddressSpace::Local)
            }
            StepKind::Image(op) => matches!(op, ImageOp::Write { .. }),
            StepKind::AsyncCopy { .. } => true,
            _ => false,
        };
        self.steps_left = self.steps_left.saturating_sub(1);
        if may_show || self.steps_left == 0 { Flow::Pause } else { Flow::Continue }
    }
}
