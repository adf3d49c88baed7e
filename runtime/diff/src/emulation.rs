//! Runs a launch on the emulator again and again, unchecked, each time from its initial memory.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use oclemu_capture::{Inputs, Restored, Window};
use oclemu_interp::{
    Buffer, Checks, Kernel, Launch, NamedAllocation, NdRange, Options, ProgramMemory, Storage,
};
use oclemu_ir::{InstKind, ValidModule};

use crate::Error;
use crate::freedom::{Cause, Circumstances, instructions};

/// Rounding can keep a loop from ending. A run that takes this many times the plain one is dropped.
const SLOWDOWN_LIMIT: u32 = 200;
const LEAST_TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Emulation {
    pub module: Arc<ValidModule>,
    pub inputs: Arc<Inputs>,
    pub circumstances: Circumstances,
    pub options: Options,
    /// Whether a group's results can depend on other groups.
    communicates: bool,
}

/// The memories of one run.
pub(crate) struct Memories {
    inputs: Arc<Inputs>,
    pub storages: Vec<Arc<Storage>>,
}

impl Memories {
    pub fn buffer(&self, slot: usize) -> Option<Buffer> {
        let Window { memory, offset, size, permission } = self.inputs.window(slot)?;
        Some(Buffer { storage: self.storages[memory].clone(), offset, size, permission })
    }

    /// Up to eight bytes of a slot's memory.
    pub fn word(&self, slot: usize, offset: usize) -> [u8; 8] {
        let mut word = [0; 8];
        if let Some(window) = self.inputs.window(slot) {
            let bytes = &mut word[..(window.size - offset).min(8)];
            self.storages[window.memory].read(window.offset + offset, bytes);
        }
        word
    }
}

impl Emulation {
    pub fn new(
        module: Arc<ValidModule>,
        inputs: Arc<Inputs>,
        circumstances: Circumstances,
        options: &Options,
        has_findings: bool,
    ) -> Self {
        let is_atomic = |inst: &oclemu_ir::Inst| matches!(inst.kind, InstKind::Atomic { .. });
        let communicates = has_findings || instructions(&module).any(is_atomic);
        // One thread gives the reference schedule, and so the same verdict every time.
        let threads = if communicates { 1 } else { options.threads };
        let options = Options { checks: Checks::NONE, threads, ..options.clone() };
        Self { module, inputs, circumstances, options, communicates }
    }

    pub fn range(&self) -> NdRange {
        self.circumstances.range
    }

    /// From now on, runs only these groups, if that leaves their results as they are.
    pub fn restrict(&mut self, groups: Vec<Range<u64>>) {
        if !self.communicates {
            self.options.groups = groups;
        }
    }

    /// The number of work-items that a run has.
    pub fn work_items(&self) -> u64 {
        let groups: u64 = self.options.groups.iter().map(|it| it.end - it.start).sum();
        match groups {
            0 => self.range().global.iter().product(),
            _ => groups * group_size(self.range()),
        }
    }

    /// A launch of `module` over fresh memories.
    pub fn launch(&self, module: Arc<ValidModule>) -> Result<(Launch, Options, Memories), Error> {
        let Restored { arguments, shared, storages } = self.inputs.restore()?;
        let kernel = Kernel::new(module, ProgramMemory::fresh());
        let options = Options { shared, ..self.options.clone() };
        let memories = Memories { inputs: self.inputs.clone(), storages };
        Ok((Launch { kernel, range: self.range(), arguments }, options, memories))
    }

    /// One for each of the slots after the arguments.
    pub fn name_shared(&self) -> Result<Vec<NamedAllocation>, Error> {
        if self.inputs.shared.is_empty() {
            return Ok(Vec::new());
        }
        let (launch, options, _) = self.launch(self.module.clone())?;
        Ok(launch.name_shared(&options.shared))
    }

    /// Runs the kernel as it is, which also sets the time limit for runs with freedoms.
    pub fn run_plain(&mut self) -> Result<Memories, Error> {
        let start = Instant::now();
        let finished = self.run(self.module.clone())?.ok_or(Error::Unfinished)?;
        self.options.timeout = Some(LEAST_TIME_LIMIT + start.elapsed() * SLOWDOWN_LIMIT);
        Ok(finished)
    }

    pub fn run_with(&self, causes: &[Cause], run: u64) -> Result<Option<Memories>, Error> {
        self.run(self.circumstances.rewrite(&self.module, causes, run))
    }

    fn run(&self, module: Arc<ValidModule>) -> Result<Option<Memories>, Error> {
        let (launch, options, memories) = self.launch(module)?;
        Ok(oclemu_interp::run(&launch, &options)?.finished.then_some(memories))
    }
}

/// That of a whole group.
pub(crate) fn group_size(range: NdRange) -> u64 {
    range.local.iter().product()
}
