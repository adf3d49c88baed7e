//! Runs launches under observation, and follows the buffers between them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::{
    Allocation, Execution, Kernel, Launch, LaunchError, Object, Options, Outcome, Purpose,
    run_observed,
};
use oclemu_ir::{Inst, InstKind, Module, ScopeId};
use oclemu_source::Span;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::counter::Counter;
use crate::resolve::KernelCounts;
use crate::traffic::Traffic;
use crate::{KernelRuns, Model, Profile, Timeline};

/// What happens to a range of a buffer outside kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Upload,
    Download,
    /// By a copy.
    ReadOnDevice,
    /// By a copy or a fill.
    WriteOnDevice,
}

/// The buffer behind an allocation, and where in it the allocation starts.
pub(crate) struct Watched {
    pub traffic: Arc<Traffic>,
    pub start: u64,
}

/// Buffers go by numbers that the caller chooses. Any thread may call any method.
pub struct Profiler {
    model: Model,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Has the launches, and the buffers that are released.
    profile: Profile,
    /// In the order of their first mention, each with the twin that runs in its place.
    kernels: Vec<(KernelCounts, Option<Arc<Kernel>>)>,
    /// Their indices by the address of the module, which the counts keep alive.
    indices: FxHashMap<usize, usize>,
    buffers: BTreeMap<u64, Arc<Traffic>>,
    timeline: Timeline,
    launches: u64,
}

impl State {
    fn kernel(&mut self, module: &Arc<Module>) -> &mut (KernelCounts, Option<Arc<Kernel>>) {
        let index = *self.indices.entry(Arc::as_ptr(module).addr()).or_insert_with(|| {
            self.kernels.push((KernelCounts::new(module.clone()), None));
            self.kernels.len() - 1
        });
        &mut self.kernels[index]
    }

    /// The kernel's twin whose blocks can be counted.
    fn marked(&mut self, kernel: &Kernel) -> Arc<Kernel> {
        let (_, twin) = self.kernel(kernel.module());
        twin.take_if(|twin| !Arc::ptr_eq(twin.memory(), kernel.memory()));
        let make = || Kernel::new(Arc::new(mark_blocks(kernel.module())), kernel.memory().clone());
        twin.get_or_insert_with(make).clone()
    }

    fn watch(
        &self,
        allocation: &Allocation,
        launch: &Launch,
        numbers: &[Option<u64>],
    ) -> Option<Watched> {
        let Object::Argument(index) = allocation.object else { return None };
        let traffic = self.buffers.get(&numbers[index]?)?.clone();
        let name = &launch.kernel.module().kernel.parameters[index].name;
        let mut summary = traffic.summary.lock();
        if !summary.parameters.contains(name) {
            summary.parameters.push(name.clone());
        }
        drop(summary);
        Some(Watched { traffic, start: allocation.storage()?.1 as u64 })
    }

    fn note_launch(&mut self, launch: &Launch, groups_run: u64) {
        let (name, range) = (&launch.kernel.module().kernel.name, launch.range);
        let group_size = range.local.iter().product::<u64>();
        let work_items = (groups_run * group_size).min(range.global.iter().product());
        let kernels = &mut self.profile.kernels;
        match kernels.iter_mut().rfind(|runs| (&runs.name, runs.group_size) == (name, group_size)) {
            Some(runs) => {
                (runs.launches, runs.work_items) = (runs.launches + 1, runs.work_items + work_items)
            }
            None => {
                kernels.push(KernelRuns { name: name.clone(), group_size, launches: 1, work_items })
            }
        }
        self.launches += 1;
    }
}

/// The module with a statement at the start of each block, and nowhere else.
fn mark_blocks(module: &Module) -> Module {
    let mut module = module.clone();
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        let span = block.insts.first().map_or(block.span, |inst| inst.span);
        block.insts.retain(|inst| !matches!(inst.kind, InstKind::Statement(_)));
        block.insts.insert(0, marker(span));
    }
    module
}

fn marker(span: Span) -> Inst {
    let (operands, results) = Default::default();
    Inst { kind: InstKind::Statement(ScopeId(0)), operands, results, span }
}

impl Profiler {
    pub fn new(model: Model) -> Self {
        Self { model, state: Mutex::default() }
    }

    /// Has a kernel's lines listed even if it is never launched.
    pub fn include(&self, module: &Arc<Module>) {
        self.state.lock().kernel(module);
    }

    pub fn create(&self, buffer: u64, size: u64, name: String) {
        let traffic = Traffic::new(size);
        let mut summary = traffic.summary.lock();
        (summary.number, summary.name) = (buffer, name);
        drop(summary);
        let state = &mut *self.state.lock();
        state.buffers.insert(buffer, Arc::new(traffic));
        state.timeline.create(size, state.launches);
    }

    pub fn transfer(&self, buffer: u64, transfer: Transfer, bytes: Range<u64>) {
        let Some(traffic) = self.state.lock().buffers.get(&buffer).cloned() else { return };
        match transfer {
            _ if bytes.is_empty() => {}
            Transfer::Upload => traffic.upload(bytes),
            Transfer::Download => {
                traffic.summary.lock().downloaded += bytes.end - bytes.start;
                traffic.consume(bytes);
            }
            Transfer::ReadOnDevice => traffic.consume(bytes),
            Transfer::WriteOnDevice => traffic.overwrite(bytes),
        }
    }

    pub fn release(&self, buffer: u64) {
        let state = &mut *self.state.lock();
        if let Some(traffic) = state.buffers.remove(&buffer) {
            state.timeline.release(traffic.size(), state.launches);
            state.profile.add_buffer(traffic.finish());
        }
    }

    /// Runs a launch, with its checks. `buffers` has the number of each argument's buffer.
    pub fn run(
        &self,
        launch: &Launch,
        options: &Options,
        buffers: &[Option<u64>],
    ) -> Result<Outcome, LaunchError> {
        let marked = Launch { kernel: self.state.lock().marked(&launch.kernel), ..launch.clone() };
        let execution = Execution::new(&marked, options, Purpose::Count)?;
        let watched: Vec<_> = {
            let state = self.state.lock();
            execution.allocations().iter().map(|it| state.watch(it, launch, buffers)).collect()
        };
        let (outcome, counters) =
            run_observed(&execution, &|| Counter::new(&execution, self.model, &watched))?;
        let mut state = self.state.lock();
        state.note_launch(launch, execution.batch_count());
        let (sums, _) = state.kernel(launch.kernel.module());
        counters.into_iter().for_each(|counter| counter.finish(sums));
        Ok(outcome)
    }

    /// All that has been counted so far.
    pub fn profile(&self) -> Profile {
        let state = self.state.lock();
        let mut profile = state.profile.clone();
        (profile.model, profile.memory) = (self.model, Some(state.timeline.clone()));
        state.kernels.iter().for_each(|(counts, _)| counts.add_to(&mut profile));
        state.buffers.values().for_each(|traffic| profile.add_buffer(traffic.finish()));
        profile.buffers.sort_by_key(|buffer| buffer.number);
        profile.unite();
        profile
    }
}
