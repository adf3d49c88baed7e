//! The commands that run a kernel, or a function of the host's.

use std::sync::Arc;

use oclemu_interp::{
    Argument, Checks, DeviceQueues, Footprint, Kind, Launch, NdRange, Options, Outcome,
};
use oclemu_ir::{AddressSpace, Permission, Type, ValidModule};
use opencl_sys::*;
use rustc_hash::FxHashMap;

use super::{Kernel, WorkSize, mapped};
use crate::checks::lent::Visit;
use crate::checks::{self, aliases, contents, ordering, pipes};
use crate::command::{Action, Origin, Performed, Usage};
use crate::interrupt::Interruptible;
use crate::memory::{Allocation, Grain};
use crate::tools::{self, HostLaunch};
use crate::{
    Context, Error, Event, Memory, Platform, Result, Submission, boundary, ensure, with_large_stack,
};

/// A launch of up to so many work-items may be recorded although no hazard is expected.
const SMALL_LAUNCH: u64 = 1 << 14;

/// So many instructions, over all work-items, take about as long as waking another thread.
const SHORT_LAUNCH: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum Recording {
    None,
    Brief,
    Whole,
}

/// A launch as a command.
pub(crate) struct Dispatch {
    host: HostLaunch,
    /// The object behind each argument that has one.
    memories: Vec<Option<Arc<Memory>>>,
    /// The shared virtual memory that it may use besides: these, and all of these kinds.
    indirect: (Vec<Arc<Memory>>, Vec<Grain>),
    /// Whether it may reach shared virtual memory that is none of those.
    may_stray: bool,
    context: Arc<Context>,
    device_queues: DeviceQueues,
    /// Whether its queue was out of order, or one of several.
    has_rivals: bool,
    /// Whether it is sure to end within microseconds.
    pub is_short: bool,
}

impl Submission {
    pub fn launch(self, kernel: &Kernel, size: &WorkSize) -> Result<Arc<Event>> {
        let platform = Platform::get();
        self.queue.context.check_owns(&kernel.program.context, "`kernel`")?;
        let variant = kernel.on(self.queue.device).unwrap_or_else(|| {
            let reason = "the kernel's program has not been built for the queue's device";
            checks::tolerated("unbuilt", "CL_INVALID_PROGRAM_EXECUTABLE", reason).report();
            &kernel.first
        });
        let (arguments, memories) = kernel.arguments()?;
        let Some(range) = size.range(variant.signature())? else {
            return self.enqueue(Action::Nothing);
        };
        let (needed, limit) = (kernel.local_bytes(variant), platform.device.local_mem_size);
        ensure!(
            needed <= limit,
            CL_OUT_OF_RESOURCES,
            "`{}` needs {needed} bytes of local memory, but the device has {limit} \
             (see --local-mem-size)",
            kernel.name()
        );
        let mut given = kernel.signature().parameters.iter().zip(&arguments).zip(&memories);
        let has_stray_argument = given.any(|((parameter, argument), memory)| {
            let ty = kernel.types()[parameter.ty];
            matches!((ty, argument, memory), (Type::Pointer { .. }, Argument::Value(_), None))
        });
        let may_stray = has_stray_argument || variant.entry().may_follow_pointers;
        let launch = Launch { kernel: variant.entry().kernel.clone(), range, arguments };
        crate::device::enforce(platform.device.check_launch(&launch))?;
        let is_short = variant.entry().most_instructions.is_some_and(|each| {
            each.max(1).saturating_mul(range.work_item_count()) <= SHORT_LAUNCH
        });
        let host = HostLaunch {
            launch,
            is_group_size_open: size.local.is_none(),
            program: variant.code.program.clone(),
            number: platform.journal.number_launch(),
            memories: memories.iter().map(|it| Some(it.as_ref()?.allocation.number)).collect(),
            stack: boundary::call_site(),
        };
        let (context, has_rivals) = (self.queue.context.clone(), self.queue.has_rivals());
        let device_queues = self.queue.device_queues();
        let indirect = kernel.indirect.lock().clone();
        let indirect = (indirect.memories(), indirect.grains);
        self.enqueue(Action::Launch(Box::new(Dispatch {
            host,
            memories,
            indirect,
            may_stray,
            context,
            device_queues,
            has_rivals,
            is_short,
        })))
    }

    /// `function` gets the address of each buffer.
    pub fn native(
        self,
        buffers: Vec<Arc<Memory>>,
        function: impl Fn(&[usize]) + Send + 'static,
    ) -> Result<Arc<Event>> {
        for buffer in &buffers {
            self.queue.context.check_owns(&buffer.context, "a buffer of `mem_list`")?;
            buffer.span(0, 0)?;
        }
        self.enqueue(Action::Native(buffers, Box::new(function)))
    }
}

pub(crate) fn options_for(range: &NdRange) -> Options {
    let platform = Platform::get();
    let mut options = Options { control: Arc::default(), ..platform.options.clone() };
    if boundary::forks() > 0 {
        options.threads = 1;
    }
    if platform.settings.host.quick {
        let groups = range.groups().iter().product::<u64>();
        options.groups.extend([0..1, groups - 1..groups]);
        options.groups.dedup();
    }
    options
}

/// For a launch that `--kernels` or `--launches` leaves out. It still follows which bytes are set,
/// for the launches after it, and still ends if it hangs.
fn run_unchecked(launch: &Launch, options: Options) -> tools::LaunchResult {
    let kept = [Kind::Uninitialized, Kind::Hang].into_iter().filter(|&it| options.checks.has(it));
    let checks = kept.fold(Checks::NONE, Checks::with);
    let options = Options { checks, max_findings: usize::MAX, ..options };
    let mut outcome = oclemu_interp::run(launch, &options)?;
    outcome.findings.retain(|finding| finding.kind == Kind::Hang);
    Ok(outcome)
}

fn run(host: &HostLaunch, options: Options) -> Result<Outcome> {
    let platform = Platform::get();
    let (name, range) = (&host.launch.kernel.module().kernel.name, &host.launch.range);
    let dimensions = range.dimensions as usize;
    platform.output.explain(format_args!(
        "launch {}: `{name}`, global size {:?}, group size {:?}",
        host.number,
        &range.global[..dimensions],
        &range.local[..dimensions]
    ));
    let is_chosen = platform.journal.launch_started(host);
    let run = || match is_chosen {
        true => tools::run(&platform.tools, host, &options),
        false => run_unchecked(&host.launch, options),
    };
    boundary::idle(|| with_large_stack(run)).map_err(|error| {
        let error = Error::from(error);
        platform.journal.launch_refused(host, &error);
        Error { message: format!("kernel `{name}`: {}", error.message), ..error }
    })
}

/// What a launch has done with each allocation, as far as its footprints tell.
fn usages(allocations: &[&Arc<Allocation>], footprints: Vec<Footprint>) -> Vec<Usage> {
    // A debugger gives several for one storage.
    let mut by_storage = FxHashMap::<_, Vec<_>>::default();
    for footprint in footprints {
        by_storage.entry(Arc::as_ptr(&footprint.storage)).or_default().push(footprint);
    }
    let mut usages = Vec::new();
    for &allocation in allocations {
        let unseen = allocation.used_unseen();
        let seen = |Footprint { reads, writes, .. }| Usage {
            allocation: Some(allocation.clone()),
            reads: reads.into(),
            writes: writes.into(),
        };
        match by_storage.remove(&Arc::as_ptr(&allocation.storage)) {
            Some(own) => usages.extend(own.into_iter().map(seen)),
            None => usages.push(unseen),
        }
    }
    usages
}

impl Dispatch {
    pub fn name(&self) -> (u64, Arc<ValidModule>) {
        (self.host.number, self.host.launch.kernel.module().clone())
    }

    pub fn memories(&self) -> impl Iterator<Item = &Arc<Memory>> {
        self.memories.iter().flatten().chain(&self.indirect.0)
    }

    /// Recording its accesses slows a launch, so only one in which a hazard is to be expected is
    /// recorded to its end.
    fn recording(&self, origin: &Origin) -> Recording {
        let is_small = self.host.launch.range.work_item_count() <= SMALL_LAUNCH;
        match self.has_rivals {
            _ if !checks::is_on(Kind::UnorderedCommands) => Recording::None,
            true if origin.is_early() || ordering::has_forked() => Recording::Whole,
            true if is_small && checks::affords_recording() => Recording::Brief,
            false if is_small && origin.is_early() => Recording::Brief,
            _ => Recording::None,
        }
    }

    pub fn perform(&self, origin: &Arc<Origin>, visits: &[Visit]) -> Result<Performed> {
        let Self { host, memories, .. } = self;
        let module = host.launch.kernel.module();
        let mapped = mapped::conflicts(memories, &self.indirect.0);
        let aliases = aliases::pairs(memories);
        let reservations = pipes::reservations(memories);
        let suspicions = contents::inspect(origin, &host.launch, memories);

        let named: Vec<_> = self.memories().collect();
        let (shared, listed) =
            self.context.shared_for_launch(&named, &self.indirect.1, self.may_stray);
        listed.iter().for_each(|allocation| allocation.note_hosts_writes());
        let mut allocations: Vec<_> =
            named.iter().map(|it| &it.allocation).chain(&listed).collect();
        allocations.sort_by_key(|allocation| allocation.number);
        allocations.dedup_by_key(|allocation| allocation.number);
        let recording = self.recording(origin);
        let wanted: Vec<u64> = (mapped.iter().map(|it| &it.memory.allocation))
            .chain(aliases.iter().map(|[(_, image), _]| &image.allocation))
            .chain(suspicions.iter().map(|it| it.allocation))
            .chain(visits.iter().filter(|it| it.wants_footprint).map(|it| it.allocation))
            .map(|allocation| allocation.number)
            .collect();
        let recorded = allocations
            .iter()
            .filter(|it| recording != Recording::None || wanted.contains(&it.number));
        let record = recorded.map(|allocation| allocation.storage.clone()).collect();
        let records_briefly = recording != Recording::Whole && wanted.is_empty();

        let device_queues = self.device_queues.clone();
        let sub_group_size = Platform::get().sub_group_size(&module.kernel);
        let mut options = Options {
            record,
            records_briefly,
            shared,
            device_queues,
            sub_group_size,
            ..options_for(&host.launch.range)
        };
        // A loop that polls such memory may be waiting for the host.
        if listed.iter().any(|it| matches!(it.shared, Some((Grain::FineWithAtomics, _)))) {
            options.checks = options.checks.without(Kind::Hang);
        }
        let interruptible = Interruptible::new(&options.control);
        let mut outcome = run(host, options)?;
        let usages = usages(&allocations, std::mem::take(&mut outcome.footprints));
        outcome.findings.extend(mapped.iter().filter_map(|it| it.settle(&host.launch, &usages)));
        crate::device::enforce(Platform::get().device.check_printf(outcome.printf.len()))?;
        Platform::get().journal.launch_ended(host, &outcome);
        interruptible.report(origin, &outcome);
        drop(interruptible);
        // A launch on another queue may be holding reservations of its own.
        if outcome.finished && !self.has_rivals {
            pipes::check(origin, module, &reservations);
        }
        aliases::check(origin, module, &aliases, &usages);
        suspicions.into_iter().for_each(|suspicion| suspicion.settle(&usages));
        self.note_outputs();
        // As on a device whose watchdog has fired, the host must not take the results for good ones.
        Ok(Performed {
            status: if outcome.finished { CL_COMPLETE } else { CL_OUT_OF_RESOURCES },
            usages,
        })
    }

    /// Tells the objects that the kernel could write what it takes their elements for.
    fn note_outputs(&self) {
        let module = self.host.launch.kernel.module();
        for (parameter, memory) in module.kernel.parameters.iter().zip(&self.memories) {
            let element = match module.types[parameter.ty] {
                Type::Pointer { space: AddressSpace::Global, qualifiers, to }
                    if !qualifiers.is_const =>
                {
                    to
                }
                Type::Image(_, Permission::WriteOnly | Permission::ReadWrite) => parameter.ty,
                _ => continue,
            };
            if let Some(Memory { allocation, .. }) = memory.as_deref() {
                *allocation.element.lock() = Some((module.types.clone(), element));
                *allocation.uploaded_at.lock() = None;
            }
        }
    }
}
