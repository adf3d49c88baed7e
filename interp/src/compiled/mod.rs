//! Decides when a plan is compiled, and keeps its programs.
//!
//! Compiling waits until the interpreter has spent about as long on the plan as that would take. A
//! program depends on which accesses the checks watch, so a plan can have several.

#![forbid(unsafe_code)]

mod routes;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::Poll;
use std::time::Instant;

use oclemu_jit::{Program, Source, Treatment};
use oclemu_plan::{Plan, Register, Step, StepKind};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub(crate) use self::routes::{Destinations, route};
use crate::code::Code;
use crate::{Execution, LaunchError, Purpose};

const MAX_PROGRAMS: usize = 16;
/// The compiler's sets of live registers take steps times registers bits, and may not take more.
const MAX_SIZE: usize = 1 << 30;

pub(crate) struct Compiled {
    pub program: Program,
    pub treatments: Vec<Treatment>,
}

/// What the launches of one plan share.
#[derive(Default)]
pub(crate) struct Compilations {
    /// The time that the interpreter has spent on it.
    nanoseconds: AtomicU64,
    /// About how long compiling it takes.
    cost: OnceLock<u64>,
    programs: Mutex<Vec<Arc<Compiled>>>,
    destinations: OnceLock<Destinations>,
    live_in_loops: OnceLock<FxHashMap<u32, Box<[Register]>>>,
}

fn is_small_enough(plan: &Plan) -> bool {
    plan.steps.len() * plan.registers.len() <= MAX_SIZE
}

impl Code {
    /// The registers that are the same in both tiers when a loop starts again at this step. `None`
    /// stands for all.
    pub fn live_in_loop(&self, start: u32) -> Option<&[Register]> {
        let find = || is_small_enough(&self.plan).then(|| oclemu_plan::live_in_loops(&self.plan));
        let loops = self.compilations.live_in_loops.get_or_init(|| find().unwrap_or_default());
        loops.get(&start).map(|registers| &registers[..])
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Never,
    WhenHot,
    AtOnce,
}

/// How one launch runs.
pub(crate) struct Tier {
    policy: Policy,
    /// While it records footprints, and after it has given that up.
    stages: [Stage; 2],
}

#[derive(Default)]
struct Stage {
    treatments: OnceLock<Vec<Treatment>>,
    /// `None` if there will be no program.
    compiled: OnceLock<Option<Arc<Compiled>>>,
}

/// Adds the time until it is dropped to that of a plan.
pub(crate) struct Warming<'a>(&'a Compilations, Instant);

impl Drop for Warming<'_> {
    fn drop(&mut self) {
        self.0.nanoseconds.fetch_add(self.1.elapsed().as_nanos() as u64, Relaxed);
    }
}

pub(crate) enum Readiness<'a> {
    /// With the stage that the program is for.
    Ready(usize, &'a Compiled),
    NotYet(Warming<'a>),
    Never,
}

/// What `OCLEMU_TIER` asks for.
fn wanted_policy() -> Result<Policy, LaunchError> {
    static NAME: LazyLock<String> =
        LazyLock::new(|| std::env::var("OCLEMU_TIER").unwrap_or_default());
    match NAME.as_str() {
        "" | "auto" => Ok(Policy::WhenHot),
        "interpreted" => Ok(Policy::Never),
        "compiled" if oclemu_jit::is_available() => Ok(Policy::AtOnce),
        "compiled" => Err(LaunchError::Invalid(
            "OCLEMU_TIER is `compiled`, which needs an x86-64 processor with AVX2".into(),
        )),
        name => Err(LaunchError::Invalid(format!(
            "OCLEMU_TIER is `{name}`, but must be auto, interpreted or compiled"
        ))),
    }
}

fn compiling_nanoseconds(plan: &Plan) -> u64 {
    let of_step = |step: &Step| match step.kind {
        StepKind::Memory(memory) => 8_000 + 8_000 * u64::from(memory.count),
        _ => 2_000,
    };
    200_000 + plan.steps.iter().map(of_step).sum::<u64>()
}

impl Tier {
    pub fn new(purpose: Purpose, code: &Code) -> Result<Self, LaunchError> {
        let wanted = wanted_policy()?;
        let may_compile = purpose == Purpose::Run
            && is_small_enough(&code.plan)
            && (code.isa.has_avx2() || wanted == Policy::AtOnce);
        Ok(Self {
            policy: if may_compile { wanted } else { Policy::Never },
            stages: Default::default(),
        })
    }

    #[inline(always)]
    pub fn compiled(&self, stage: usize) -> Option<&Compiled> {
        self.stages[stage].compiled.get()?.as_deref()
    }
}

impl Execution {
    /// Compiles the plan if that is due, unless another thread is at it.
    pub(crate) fn readiness(&self) -> Readiness<'_> {
        let (tier, stage) = (&self.tier, usize::from(self.recorder.has_given_up()));
        if tier.policy == Policy::Never {
            return Readiness::Never;
        }
        let slot = &tier.stages[stage].compiled;
        if slot.get().is_none()
            && let Poll::Ready(compiled) = self.find_or_compile(&tier.stages[stage])
        {
            slot.get_or_init(|| compiled);
        }
        match slot.get() {
            Some(Some(compiled)) => Readiness::Ready(stage, compiled),
            Some(None) => Readiness::Never,
            None => Readiness::NotYet(Warming(&self.code.compilations, Instant::now())),
        }
    }

    /// Pending while it is too early to say whether there will be a program.
    fn find_or_compile(&self, stage: &Stage) -> Poll<Option<Arc<Compiled>>> {
        let (code, all) = (&*self.code, &self.code.compilations);
        let cost = match self.tier.policy {
            Policy::AtOnce => 0,
            _ => *all.cost.get_or_init(|| compiling_nanoseconds(&code.plan)),
        };
        let has_earned = |programs: usize| all.nanoseconds.load(Relaxed) >= cost * programs as u64;
        if !has_earned(1) {
            return Poll::Pending;
        }
        let treatments =
            stage.treatments.get_or_init(|| routes::treatments(self, self.destinations()));
        let Some(mut programs) = all.programs.try_lock() else { return Poll::Pending };
        if let Some(known) = programs.iter().find(|known| known.treatments == *treatments) {
            return Poll::Ready(Some(known.clone()));
        }
        if programs.len() == MAX_PROGRAMS {
            return Poll::Ready(None);
        }
        if !has_earned(programs.len() + 1) {
            return Poll::Pending;
        }
        let (regs, check_arithmetic) = (&code.regs[..], code.check_arithmetic);
        let source = Source { plan: &code.plan, regs, check_arithmetic, treatments };
        // Where the system forbids new code, the interpreter does the same work.
        let Ok(program) = Program::compile(source) else { return Poll::Ready(None) };
        programs.push(Arc::new(Compiled { program, treatments: treatments.clone() }));
        Poll::Ready(programs.last().cloned())
    }

    pub(crate) fn destinations(&self) -> &Destinations {
        self.code.compilations.destinations.get_or_init(|| Destinations::of(self))
    }
}
