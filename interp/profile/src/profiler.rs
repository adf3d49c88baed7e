//! Runs launches with counters, and follows the buffers between them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::words::counted;
use oclemu_interp::{
    Execution, Launch, LaunchError, Options, Outcome, Purpose, run_metered, run_with_children,
};
use oclemu_ir::{Parameter, ValidModule};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::counter::Counter;
use crate::resolve::KernelCounts;
use crate::stream::Watched;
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

/// Buffers go by numbers that the caller chooses. Any thread may call any method.
pub struct Profiler {
    model: Model,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Has the launches, and the buffers that are released.
    profile: Profile,
    /// In the order of their first mention.
    kernels: Vec<Arc<Mutex<KernelCounts>>>,
    /// Their indices by the address of the module, which the counts keep alive.
    indices: FxHashMap<usize, usize>,
    buffers: BTreeMap<u64, Arc<Traffic>>,
    /// The numbers of those that are shared virtual memory, by their addresses.
    shared: FxHashMap<u64, u64>,
    timeline: Timeline,
    launches: u64,
}

impl State {
    fn kernel(&mut self, module: &Arc<ValidModule>) -> &Arc<Mutex<KernelCounts>> {
        let index = *self.indices.entry(Arc::as_ptr(module).addr()).or_insert_with(|| {
            self.kernels.push(Arc::new(KernelCounts::new(module.clone()).into()));
            self.kernels.len() - 1
        });
        &self.kernels[index]
    }

    /// The traffic of each argument's buffer, which thereby learns the parameter's name, and then
    /// that of each shared allocation.
    fn watch(&self, launch: &Launch, options: &Options, numbers: &[Option<u64>]) -> Watched {
        let watch = |(parameter, number): (&Parameter, &Option<u64>)| {
            let traffic = self.buffers.get(number.as_ref()?)?;
            let mut summary = traffic.summary.lock();
            if !summary.parameters.contains(&parameter.name) {
                summary.parameters.push(parameter.name.clone());
            }
            Some(traffic.clone())
        };
        // A child has arguments of its own after those of its root.
        let numbers = numbers.iter().chain(std::iter::repeat(&None));
        let arguments = launch.kernel.module().kernel.parameters.iter().zip(numbers).map(watch);
        let traffic = |address| self.buffers.get(self.shared.get(&address)?).cloned();
        arguments.chain(options.shared.iter().map(|it| traffic(it.address))).collect()
    }

    fn note_launch(&mut self, launch: &Launch, work_items: u64) {
        let (name, range) = (&launch.kernel.module().kernel.name, launch.range);
        let group_size = range.local.iter().product::<u64>();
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

impl Profiler {
    pub fn new(model: Model) -> Self {
        Self { model, state: Mutex::default() }
    }

    /// Has a kernel's lines listed even if it is never launched.
    pub fn include(&self, module: &Arc<ValidModule>) {
        self.state.lock().kernel(module);
        module.blocks().for_each(|block| self.include(block));
    }

    pub fn create(&self, buffer: u64, size: u64, name: String) -> Result<(), LaunchError> {
        let traffic = Traffic::new(size).ok_or_else(|| {
            let size = counted(size, "byte");
            LaunchError::Limit(format!("not enough memory to profile the {size} of buffer {name}"))
        })?;
        let mut summary = traffic.summary.lock();
        (summary.number, summary.name) = (buffer, name);
        drop(summary);
        let state = &mut *self.state.lock();
        state.buffers.insert(buffer, Arc::new(traffic));
        state.timeline.create(size, state.launches);
        Ok(())
    }

    /// Says that kernels reach a buffer by the host's address.
    pub fn share(&self, buffer: u64, address: u64) {
        self.state.lock().shared.insert(address, buffer);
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

    /// Runs a launch and its children, with their checks. `buffers` has the number of each
    /// argument's buffer.
    pub fn run(
        &self,
        launch: &Launch,
        options: &Options,
        buffers: &[Option<u64>],
    ) -> Result<Outcome, LaunchError> {
        run_with_children(launch, options, &|launch, options| {
            self.run_alone(launch, options, buffers)
        })
    }

    fn run_alone(
        &self,
        launch: &Launch,
        options: &Options,
        buffers: &[Option<u64>],
    ) -> Result<Outcome, LaunchError> {
        let execution = Execution::new(launch, options, Purpose::Count { warp: self.model.warp })?;
        let (sums, traffic) = {
            let mut state = self.state.lock();
            (state.kernel(launch.kernel.module()).clone(), state.watch(launch, options, buffers))
        };
        let counter = || Box::new(Counter::new(&execution, self.model, &traffic, &sums)) as _;
        let outcome = run_metered(&execution, &counter)?;
        self.state.lock().note_launch(launch, execution.work_items_started());
        Ok(outcome)
    }

    /// All that has been counted so far.
    pub fn profile(&self) -> Profile {
        let state = self.state.lock();
        let mut profile = state.profile.clone();
        (profile.model, profile.memory) = (self.model, Some(state.timeline.clone()));
        state.kernels.iter().for_each(|counts| counts.lock().add_to(&mut profile));
        state.buffers.values().for_each(|traffic| profile.add_buffer(traffic.finish()));
        profile.buffers.sort_by_key(|buffer| buffer.number);
        profile.unite();
        profile
    }
}
