//! The executor, as the debugger uses it: groups to step, their memory, and runs at full speed.

mod group;
mod skip;
mod view;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, bounded};
use oclemu_frontend::Program;
use oclemu_image::Layout;
use oclemu_interp::{
    Argument, Buffer, Checks, Execution, Kernel, Kind, Launch, Options, Outcome, Pointer, Purpose,
    Storage, Tag,
};
use oclemu_ir::{GlobalId, Module};

pub(crate) use group::{Area, Group, Landing, Pause, PauseConditions, State, Touch};
pub(crate) use skip::{Obstacle, Skip};
pub(crate) use view::{StackFrame, View};

use crate::activity::Activity;
use crate::code::Code;
use crate::code::probe::Probe;
use crate::numbering::Numbering;
use crate::protocol::Result;
use crate::timeline::{Groups, Pages};

/// What is kept of a kernel from one launch to the next.
pub(crate) struct Prepared {
    pub original: Arc<Kernel>,
    code: Rc<Code>,
    kernel: Arc<Kernel>,
    last_probed: RefCell<Option<Probed>>,
}

struct Probed {
    probes: Vec<Probe>,
    groups: [u64; 3],
    kernel: Arc<Kernel>,
}

impl Prepared {
    pub fn new(program: Arc<Program>, original: Arc<Kernel>) -> Rc<Self> {
        let module = program.for_debugging(original.module().clone());
        let code = Rc::new(Code::new(program, module));
        let kernel = Kernel::new(code.module.clone(), original.memory().clone());
        Rc::new(Self { original, code, kernel, last_probed: RefCell::default() })
    }
}

pub(crate) struct Machine {
    pub code: Rc<Code>,
    /// Of the kernel as it was written.
    pub launch: Launch,
    pub options: Options,
    pub space: Numbering,
    prepared: Rc<Prepared>,
    activity: Arc<Activity>,
    /// For addresses and the plan, which all executions of the launch share.
    execution: Arc<Execution>,
    /// The one in which groups start, whose race check has seen no access twice.
    running: RefCell<Option<Arc<Execution>>>,
    /// Whether a buffer that the kernel writes started with unset bytes.
    has_unset: bool,
    resumer: RefCell<Option<skip::Resumer>>,
}

impl Machine {
    pub fn new(
        prepared: Rc<Prepared>,
        launch: Launch,
        options: Options,
        activity: Arc<Activity>,
    ) -> Result<Self> {
        let stepped = Launch { kernel: prepared.kernel.clone(), ..launch.clone() };
        let execution = stepping_execution(&stepped, &options)?;
        let (code, space, running) =
            (prepared.code.clone(), Numbering(launch.range), Some(execution.clone()).into());
        let mut machine = Self {
            code,
            launch,
            options,
            space,
            prepared,
            activity,
            execution,
            running,
            has_unset: false,
            resumer: RefCell::default(),
        };
        machine.has_unset = machine
            .writable()
            .iter()
            .any(|storage| storage.first_unset(0..storage.len()).is_some());
        Ok(machine)
    }

    /// Whether the order of the groups can show in the results.
    pub fn is_ordered(&self) -> bool {
        self.code.reads_shared_atomics
    }

    pub fn step_count(&self) -> u64 {
        self.execution.plan().steps.len() as u64
    }

    /// The order of the groups, which `--schedule` can change.
    pub fn order(&self) -> oclemu_interp::GroupOrder {
        self.options.schedule.groups(self.space.0.group_count())
    }

    /// Those that the launch runs.
    pub fn groups(&self) -> Groups {
        match self.options.groups.is_empty() {
            true => Groups::only(0..self.space.0.group_count()),
            false => self
                .options
                .groups
                .iter()
                .cloned()
                .collect::<Groups>()
                .below(self.space.0.group_count()),
        }
    }

    /// The options for a run of some groups at full speed. It keeps track of unset bytes.
    pub fn options_for(&self, groups: &Groups, checks: Checks) -> Options {
        let is_all = groups.count() == self.space.0.group_count();
        Options {
            checks: if self.has_unset { checks.with(Kind::Uninitialized) } else { checks },
            max_findings: if checks == Checks::NONE {
                usize::MAX
            } else {
                self.options.max_findings
            },
            groups: if is_all { Vec::new() } else { groups.ranges().into() },
            control: Arc::default(),
            ..self.options.clone()
        }
    }

    pub fn writable(&self) -> Vec<Arc<Storage>> {
        let written =
            self.execution.allocations().iter().filter(|allocation| allocation.is_written);
        let mut storages: Vec<_> =
            written.filter_map(|allocation| Some(allocation.storage()?.0.clone())).collect();
        storages.sort_by_key(Arc::as_ptr);
        storages.dedup_by_key(|storage| Arc::as_ptr(storage));
        storages
    }

    pub fn start(&self, index: u64) -> Result<Group> {
        let execution = match &mut *self.running.borrow_mut() {
            Some(execution) => execution.clone(),
            none => {
                none.insert(stepping_execution(self.execution.launch(), &self.options)?).clone()
            }
        };
        Ok(Group::new(index, execution.batch(index)))
    }

    /// Has the race check start afresh. It would take a repeated access for a second one.
    pub fn forget_accesses(&self) {
        self.running.take();
    }

    /// A group at its first line, which has touched only its own memory.
    pub fn stand_in(&self) -> Result<Group> {
        let mut group = self.start(self.groups().first().unwrap_or(0))?.clone();
        group.run(
            self,
            u64::MAX,
            &PauseConditions { lane: Some(0), ..PauseConditions::default() },
            None,
            &mut Pages::default(),
        );
        group.is_stand_in = true;
        Ok(group)
    }

    pub fn run_fast(
        &self,
        launch: &Launch,
        options: &Options,
        cancel: &mut (dyn FnMut() -> bool + Send),
    ) -> Result<Outcome> {
        run_fast(&self.activity, launch, options, cancel)
    }

    pub fn global(&self, id: GlobalId) -> u64 {
        Pointer::new(Tag::of_global(id), 0).0
    }

    /// The address of an argument's memory, if it has any.
    pub fn argument(&self, index: usize) -> Option<u64> {
        Some(self.execution.argument_address(index).0).filter(|&address| address != 0)
    }

    /// The address of an image's pixels, and how they lie.
    pub fn image(&self, handle: u64) -> Option<(u64, Layout)> {
        let tag = Pointer(handle).tag();
        Some((Pointer::new(tag, 0).0, self.execution.allocation(tag).image?))
    }

    /// The storage behind an address of global or constant memory, and the offset in it.
    pub fn backing(&self, address: u64) -> Option<(Arc<Storage>, usize)> {
        let (pointer, allocation) =
            (Pointer(address), self.execution.allocation(Pointer(address).tag()));
        let (storage, start) =
            allocation.storage().filter(|_| allocation.holds(pointer.offset(), 1))?;
        Some((storage.clone(), start + pointer.offset() as usize))
    }

    /// The addresses at which the kernel can reach some bytes of a storage.
    pub fn aliases(&self, storage: &Weak<Storage>, bytes: &Range<usize>) -> Vec<Range<u64>> {
        let addresses = |allocation: &oclemu_interp::Allocation| {
            let (_, start) =
                allocation.storage().filter(|(own, _)| Arc::as_ptr(own) == storage.as_ptr())?;
            let first = self
                .execution
                .address_of(Pointer::new(allocation.tag, bytes.start as i64 - start as i64));
            (bytes.start < start + allocation.size as usize && start < bytes.end)
                .then(|| first..first + bytes.len() as u64)
        };
        self.execution.allocations().iter().filter_map(addresses).collect()
    }

    pub fn with_probes(&self, probes: &[Probe], flags: &Arc<Storage>) -> Launch {
        let (mut last, groups) =
            (self.prepared.last_probed.borrow_mut(), self.launch.range.groups());
        last.take_if(|last| (&last.probes[..], last.groups) != (probes, groups));
        let probed = last.get_or_insert_with(|| {
            let kernel = self.kernel(self.code.with_probes(probes, &self.launch.range));
            Probed { probes: probes.into(), groups, kernel }
        });
        self.with_answers(probed.kernel.clone(), flags)
    }

    pub fn probed(&self, module: Module, answers: &Arc<Storage>) -> Launch {
        self.with_answers(self.kernel(module), answers)
    }

    fn kernel(&self, module: Module) -> Arc<Kernel> {
        Kernel::new(module.expect_valid(), self.launch.kernel.memory().clone())
    }

    fn with_answers(&self, kernel: Arc<Kernel>, answers: &Arc<Storage>) -> Launch {
        let mut launch = Launch { kernel, ..self.launch.clone() };
        launch.arguments.push(Argument::Buffer(Buffer::whole(answers.clone())));
        launch
    }
}

/// Runs a launch at full speed, and asks `cancel` now and then whether to give up.
pub(crate) fn run_fast(
    activity: &Activity,
    launch: &Launch,
    options: &Options,
    cancel: &mut (dyn FnMut() -> bool + Send),
) -> Result<Outcome> {
    const POLL: Duration = Duration::from_millis(20);
    let chosen: u64 = options.groups.iter().map(|range| range.end - range.start).sum();
    let count = if chosen == 0 { launch.range.group_count() } else { chosen };
    activity.count_groups(Some((options.control.clone(), count)));
    let (running, ended) = bounded::<()>(0);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                options.control.cancel.fetch_or(cancel(), Relaxed);
            }
        });
        let _running = running;
        oclemu_interp::run(launch, options)
    });
    activity.count_groups(None);
    Ok(outcome?)
}

fn stepping_execution(launch: &Launch, options: &Options) -> Result<Arc<Execution>> {
    // `catch nan` may come at any time, and must not change the plan.
    let checks = options.checks.with(Kind::Nan);
    let options = Options { checks, groups: Vec::new(), record: Vec::new(), ..options.clone() };
    Ok(Execution::new(launch, &options, Purpose::Debug)?)
}
