//! A launch made ready to run: checked, planned, cut into batches, and given its allocations.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use oclemu_ir::{AddressSpace, Module};
use oclemu_lanes::{CHUNK, Isa, MAX_CHUNKS, MAX_LANES, Warps};
use oclemu_plan::{Class, Fidelity, Plan, Settings, SlotId};

use crate::checks::race;
use crate::code::{Code, Target};
use crate::compiled::Tier;
use crate::footprint::Recorder;
use crate::memory::{Allocation, Allocations, Pointer, Tag, has_room_for};
use crate::shape::Shape;
use crate::validate::validate;
use crate::words::counted;
use crate::{Argument, Batch, Checks, Kind, Launch, LaunchError, NdRange, Options, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// As `Run`, for a [`Meter`](crate::Meter) that counts warps of this width.
    Count {
        warp: u32,
    },
    /// Every statement runs as written, with its variables in memory. A batch is one work-group.
    Debug,
}

pub struct Execution {
    pub(crate) launch: Launch,
    pub(crate) options: Options,
    pub(crate) shape: Shape,
    pub(crate) fidelity: Fidelity,
    pub(crate) code: Arc<Code>,
    pub(crate) tier: Tier,
    pub(crate) allocations: Allocations,
    pub(crate) races: Option<Arc<oclemu_race::Detector>>,
    /// Whether the race check has run out of memory, which ends the launch.
    pub(crate) races_overflowed: AtomicBool,
    /// Where each chunk's copy of local memory starts.
    pub(crate) local_copies: [u32; MAX_CHUNKS],
    /// The lanes that private memory is interleaved over.
    pub(crate) private_lanes: u32,
    pub(crate) checks_unset: bool,
    pub(crate) recorder: Recorder,
    pub(crate) warps: Warps,
    pub(crate) work_items_started: AtomicU64,
}

impl Purpose {
    /// Warps are cut down to fit small groups, which leaves each with the same work-items.
    fn warps(self, range: &NdRange) -> Warps {
        let group_size = range.local.iter().product::<u64>() as u32;
        Warps::new(match self {
            Self::Count { warp } => warp.min(group_size.next_power_of_two()),
            Self::Run | Self::Debug => 1,
        })
    }
}

/// The registers of a packed batch should fit this much cache.
const REGISTER_BYTES: usize = 24 << 10;
/// Packing stops where a batch has this much private memory.
const PRIVATE_BYTES: u64 = 16 << 20;
/// Groups this large gain nothing from packing if their local memory then differs between lanes.
const LARGE_GROUP: usize = 128;
/// A smaller buffer may hold no whole huge page.
const LARGE_BUFFER: u64 = 4 << 20;
/// The most bytes that one work-item is expected to write in a buffer.
const DENSE_BYTES: u64 = 64;

impl Execution {
    pub fn new(
        launch: &Launch,
        options: &Options,
        purpose: Purpose,
    ) -> Result<Arc<Self>, LaunchError> {
        validate(launch)?;
        let required = launch.kernel.module().kernel.required_sub_group_size;
        let options = &Options {
            sub_group_size: required.unwrap_or(options.sub_group_size),
            ..options.clone()
        };
        let (shape, settings, plan) = choose_plan(launch, options, purpose)?;
        let target = Target {
            lanes: shape.lanes(),
            checks: options.checks,
            check_arithmetic: settings.check_arithmetic,
        };
        let code = launch.kernel.code(settings, &plan, target)?;
        let mut allocations = Allocations::new(launch, options, &plan)?;
        let races = race::prepare(&mut allocations, &shape, &plan, options);
        let checks_unset = options.checks.has(Kind::Uninitialized) || purpose == Purpose::Debug;
        if checks_unset {
            Storage::prepare_marks(allocations.storages())?;
        }
        let local_copies = std::array::from_fn(|chunk| {
            ((chunk * CHUNK / shape.stride).min(shape.pack as usize - 1) * allocations.local_bytes)
                as u32
        });
        let private_lanes =
            if shape.pack == 1 && shape.stride == 1 { 1 } else { shape.lanes() as u32 };
        let execution = Self {
            launch: launch.clone(),
            options: options.clone(),
            warps: purpose.warps(&launch.range),
            shape,
            fidelity: settings.fidelity,
            tier: Tier::new(purpose, &code)?,
            code,
            allocations,
            races,
            races_overflowed: false.into(),
            local_copies,
            private_lanes,
            checks_unset,
            recorder: Recorder::new(options.records_briefly),
            work_items_started: 0.into(),
        };
        execution.check_room()?;
        execution.expect_writes();
        Ok(Arc::new(execution))
    }

    /// The bytes of a batch's registers, private and local memory, and marks.
    pub(crate) fn batch_bytes(&self) -> usize {
        let own = self.allocations.private_bytes * self.private_lanes as usize
            + self.allocations.local_bytes * self.shape.pack as usize;
        self.code.bytes + own * (1 + usize::from(self.checks_unset))
    }

    /// A launch is likely to fill a buffer that has few bytes for each work-item. Faulting in small
    /// pages would take longer than a simple kernel does.
    fn expect_writes(&self) {
        let lanes = self.batch_count().saturating_mul(self.shape.lanes() as u64);
        let sizes = LARGE_BUFFER..=lanes.saturating_mul(DENSE_BYTES);
        for allocation in self.allocations().iter().filter(|it| it.is_written) {
            if sizes.contains(&allocation.size)
                && let Some((storage, offset)) = allocation.storage()
            {
                storage.expect_writes(offset..offset + allocation.size as usize, self.checks_unset);
            }
        }
    }

    fn check_room(&self) -> Result<(), LaunchError> {
        let batches = (Self::threads(&self.options) as u64).min(self.batch_count());
        let bytes = self.batch_bytes().saturating_mul(batches as usize);
        if has_room_for(bytes) {
            return Ok(());
        }
        Err(LaunchError::Limit(format!(
            "not enough memory for the variables of the work-groups that run at once, which take \
             {}; try smaller groups or fewer --threads",
            counted(bytes as u64, "byte")
        )))
    }

    /// Fails if a check has run out of memory since the launch began.
    pub(crate) fn check_shortage(&self) -> Result<(), LaunchError> {
        if self.races_overflowed.load(Relaxed) {
            let message = "not enough memory to look for races in a launch of this size; try a \
                           smaller one, or --check all,-data-race";
            return Err(LaunchError::Limit(message.into()));
        }
        let mut followed = self.allocations.storages().filter(|_| self.checks_unset);
        followed.try_for_each(Storage::check_marks)
    }

    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    pub fn module(&self) -> &Module {
        self.launch.kernel.module()
    }

    pub fn plan(&self) -> &Plan {
        &self.code.plan
    }

    pub fn batch_count(&self) -> u64 {
        self.shape.batch_count()
    }

    /// After a run, how many work-items it started.
    pub fn work_items_started(&self) -> u64 {
        self.work_items_started.load(Relaxed)
    }

    /// The lanes of a warp. Each warp starts at a multiple of this, and lies within one group.
    pub fn warp_width(&self) -> u32 {
        self.warps.width()
    }

    pub fn isa(&self) -> Isa {
        self.code.isa
    }

    /// The batch with this index, about to start. If the purpose is `Debug` and the options select
    /// no groups, that is the group with this linear id.
    pub fn batch(self: &Arc<Self>, index: u64) -> Batch {
        let mut batch = Batch::new(self.clone());
        batch.start(index);
        batch
    }

    /// One of size zero if the tag names none.
    pub fn allocation(&self, tag: Tag) -> &Allocation {
        self.allocations.get(tag)
    }

    /// The allocation and the offset that a kernel's pointer value stands for. They differ only
    /// for shared virtual memory.
    #[inline(always)]
    pub fn resolve(&self, address: u64) -> Pointer {
        self.allocations.resolve(address)
    }

    /// The inverse of [`Self::resolve`].
    pub fn address_of(&self, pointer: Pointer) -> u64 {
        self.allocations.address_of(pointer)
    }

    pub fn allocations(&self) -> &[Allocation] {
        &self.allocations.table
    }

    pub fn variable_address(&self, slot: SlotId) -> Pointer {
        Pointer::new(self.allocations.tag_of(slot), 0)
    }

    /// Null for an argument that has no memory.
    pub fn argument_address(&self, parameter: usize) -> Pointer {
        self.allocations.arguments[parameter]
    }

    /// The value of each parameter of the kernel's function in the IR.
    pub fn parameter_values(&self) -> &[u64] {
        &self.allocations.values
    }

    pub(crate) fn checks(&self, kind: Kind) -> bool {
        self.options.checks.has(kind)
    }

    pub(crate) fn threads(options: &Options) -> usize {
        static CORES: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            std::thread::available_parallelism().map_or(1, usize::from)
        });
        match options.threads {
            _ if options.schedule != crate::Schedule::USUAL => 1,
            0 => *CORES,
            threads => threads,
        }
    }
}

/// The plan that `OCLEMU_PLAN` gives every ordinary launch.
fn forced_fidelity() -> Result<Option<Fidelity>, LaunchError> {
    static NAME: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("OCLEMU_PLAN").unwrap_or_default());
    match NAME.as_str() {
        "" => Ok(None),
        "fast" => Ok(Some(Fidelity::Fast)),
        "quick" => Ok(Some(Fidelity::Quick)),
        "debug" => Ok(Some(Fidelity::Debug)),
        name => Err(LaunchError::Invalid(format!(
            "OCLEMU_PLAN is `{name}`, but must be fast, quick or debug"
        ))),
    }
}

/// False if `OCLEMU_INLINE` makes every call a real one.
fn inlines() -> Result<bool, LaunchError> {
    static WHEN: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("OCLEMU_INLINE").unwrap_or_default());
    match WHEN.as_str() {
        "" | "auto" => Ok(true),
        "never" => Ok(false),
        when => Err(LaunchError::Invalid(format!(
            "OCLEMU_INLINE is `{when}`, but must be auto or never"
        ))),
    }
}

fn choose_plan(
    launch: &Launch,
    options: &Options,
    purpose: Purpose,
) -> Result<(Shape, Settings, Arc<Plan>), LaunchError> {
    let range = &launch.range;
    let fidelity = match (purpose, forced_fidelity()?) {
        (Purpose::Debug, _) => Fidelity::Debug,
        (Purpose::Count { .. }, _) => Fidelity::Counting,
        (Purpose::Run, Some(fidelity)) => fidelity,
        (Purpose::Run, None) => launch.kernel.heat.fidelity(range.work_item_count()),
    };
    let alone = Shape::new(*range, &options.groups);
    let has_local_memory = launch.kernel.has_local_variables
        || launch.arguments.iter().any(|argument| matches!(argument, Argument::Local(_)));
    // Packing changes the order of atomics, which a large launch on several threads lacks anyway.
    // Groups with local memory stay apart, as those are the ones that tend to wait for each other.
    let has_no_order = Execution::threads(options) > 1
        && range.work_item_count() >= 1 << 16
        && !has_local_memory
        && alone.stride < LARGE_GROUP;
    let may_pack = purpose != Purpose::Debug
        && (!launch.kernel.shows_order || has_no_order)
        && options.schedule == crate::Schedule::USUAL
        && !(has_local_memory && alone.stride >= LARGE_GROUP);
    let batches = 4 * Execution::threads(options) as u64;
    // A chunk has one copy of local memory, and a warp has one group.
    let align =
        (purpose.warps(range).width() as usize).max(if has_local_memory { CHUNK } else { 1 });
    let packed = may_pack && alone.packed(MAX_LANES, batches, align).pack > 1;

    let checks = options.checks;
    let settings = Settings {
        fidelity,
        inlines: inlines()?,
        statements: purpose == Purpose::Debug,
        check_memory: checks != Checks::NONE,
        check_arithmetic: [
            Kind::DivisionByZero,
            Kind::SignedOverflow,
            Kind::FloatToInt,
            Kind::Domain,
            Kind::FiniteMath,
        ]
        .iter()
        .any(|&kind| checks.has(kind)),
        check_nan: checks.has(Kind::Nan),
        wide_axes: range.local.map(|size| size > 1),
        packed,
        small_ids: (0..3).all(|axis| range.offset[axis] + range.global[axis] < 1 << 31),
    };
    let plan = launch.kernel.plan(settings)?;
    let shape = if packed { alone.packed(preferred_lanes(&plan), batches, align) } else { alone };
    Ok((shape, settings, plan))
}

/// Wider batches spread the cost of dispatch, until their registers no longer fit the cache.
fn preferred_lanes(plan: &Plan) -> usize {
    let bytes = plan.registers.iter().map(|class| match class {
        Class::Uniform => 0,
        Class::Narrow | Class::Pattern => 4,
        Class::Wide => 8,
    });
    let private = plan.slots.iter().filter(|it| it.in_memory && it.space == AddressSpace::Private);
    let private_bytes = private.fold(1, |sum, slot| slot.size.saturating_add(sum));
    let by_registers = (REGISTER_BYTES / bytes.sum::<usize>().max(1)).max(256);
    by_registers.min((PRIVATE_BYTES / private_bytes) as usize).max(CHUNK)
}
