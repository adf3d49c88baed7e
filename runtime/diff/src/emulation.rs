//! Runs a launch on the emulator again and again, unchecked, each time from its initial memory.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use oclemu_capture::Arguments;
use oclemu_interp::{Argument, Buffer, Checks, Kernel, Launch, NdRange, Options, ProgramMemory};
use oclemu_ir::{InstKind, ValidModule};

use crate::Error;
use crate::freedom::{Cause, Circumstances, instructions};

/// Rounding can keep a loop from ending. A run that takes this many times the plain one is dropped.
const SLOWDOWN_LIMIT: u32 = 200;
const LEAST_TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Emulation<'a> {
    pub module: Arc<ValidModule>,
    pub arguments: &'a Arguments,
    pub circumstances: Circumstances,
    pub options: Options,
    /// Whether a group's results can depend on other groups.
    communicates: bool,
}

/// The arguments of a launch that has run.
pub(crate) struct Finished(pub Vec<Argument>);

impl Finished {
    pub fn buffer(&self, argument: usize) -> Option<&Buffer> {
        match &self.0[argument] {
            Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some(buffer),
            _ => None,
        }
    }

    /// Up to eight bytes of an argument's memory.
    pub fn word(&self, argument: usize, offset: usize) -> [u8; 8] {
        let mut word = [0; 8];
        if let Some(buffer) = self.buffer(argument) {
            buffer.storage.read(buffer.offset + offset, &mut word[..(buffer.size - offset).min(8)]);
        }
        word
    }
}

impl<'a> Emulation<'a> {
    pub fn new(
        module: Arc<ValidModule>,
        arguments: &'a Arguments,
        circumstances: Circumstances,
        options: &Options,
        has_findings: bool,
    ) -> Self {
        let is_atomic = |inst: &oclemu_ir::Inst| matches!(inst.kind, InstKind::Atomic { .. });
        let communicates = has_findings || instructions(&module).any(is_atomic);
        // One thread gives the reference schedule, and so the same verdict every time.
        let threads = if communicates { 1 } else { options.threads };
        let options = Options { checks: Checks::NONE, threads, ..options.clone() };
        Self { module, arguments, circumstances, options, communicates }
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

    pub fn launch(&self, module: Arc<ValidModule>) -> Result<Launch, Error> {
        let memory = ProgramMemory::fresh();
        let kernel = Kernel::new(module, memory);
        Ok(Launch { kernel, range: self.range(), arguments: self.arguments.restore()? })
    }

    /// Runs the kernel as it is, which also sets the time limit for runs with freedoms.
    pub fn run_plain(&mut self) -> Result<Finished, Error> {
        let start = Instant::now();
        let finished = self.run(self.module.clone())?.ok_or(Error::Unfinished)?;
        self.options.timeout = Some(LEAST_TIME_LIMIT + start.elapsed() * SLOWDOWN_LIMIT);
        Ok(finished)
    }

    pub fn run_with(&self, causes: &[Cause], run: u64) -> Result<Option<Finished>, Error> {
        self.run(self.circumstances.rewrite(&self.module, causes, run))
    }

    fn run(&self, module: Arc<ValidModule>) -> Result<Option<Finished>, Error> {
        let launch = self.launch(module)?;
        let outcome = oclemu_interp::run(&launch, &self.options)?;
        Ok(outcome.finished.then_some(Finished(launch.arguments)))
    }
}

/// That of a whole group.
pub(crate) fn group_size(range: NdRange) -> u64 {
    range.local.iter().product()
}
