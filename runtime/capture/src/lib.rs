//! A launch saved with all that it needs: sources, options, arguments and memory.
//!
//! The order of the fields and variants of the saved types is the file format. A change to them
//! needs a new format version, and a way to read the old one.

#![forbid(unsafe_code)]

mod addresses;
mod arguments;
mod file;
mod inbox;
mod inputs;
mod shared;
mod variables;

use std::sync::Arc;

use oclemu_frontend::{BinaryError, Program};
use oclemu_interp::{Kernel, Launch, LaunchError, NdRange, ProgramMemory, SharedAllocation};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use arguments::{Arguments, Image, Memory, SavedArgument, Window};
pub use file::{EXTENSION, deliver, is_capture};
pub use inbox::Inbox;
pub use inputs::{Inputs, Restored};
use shared::SavedAllocation;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    /// A program binary, which has a format version of its own.
    program: ByteBuf,
    pub kernel: String,
    pub range: NdRange,
    pub sub_group_size: u32,
    pub arguments: Arguments,
    /// The program-scope variables that earlier launches changed, by their index in the program.
    variables: Vec<(u32, ByteBuf)>,
    pub recordings: Vec<Recording>,
    /// Format 1 has none. Later ones have it after the rest.
    #[serde(skip)]
    shared: Vec<SavedAllocation>,
}

/// What a real device made of a launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    pub device: String,
    pub platform: String,
    pub driver: String,
    /// Whether the device keeps `float` denormals.
    pub denormals: bool,
    /// For each of the memories of [`Inputs`], its final bytes, unless they are the initial ones.
    pub results: Vec<Option<ByteBuf>>,
    /// Whether repeating the launch gave other bytes.
    pub varies: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this is not a capture")]
    Foreign,
    #[error("the capture has format {0}, but this oclemu reads formats 1 to {v}", v = file::VERSION)]
    Version(u32),
    #[error("the capture is truncated: it ends after {0} bytes")]
    Truncated(u64),
    #[error("the capture is damaged: {0}")]
    Damaged(&'static str),
    #[error(transparent)]
    Program(#[from] BinaryError),
    #[error(transparent)]
    Launch(#[from] LaunchError),
}

impl Capture {
    /// Copies a launch that has not yet run. `program` is the one that its kernel came from.
    pub fn new(program: &Program, launch: &Launch, sub_group_size: u32) -> Self {
        let mut capture = Self {
            program: program.to_binary().into(),
            kernel: launch.kernel.module().kernel.name.clone(),
            range: launch.range,
            sub_group_size,
            arguments: Arguments::save(&launch.arguments),
            variables: variables::changed(&launch.kernel),
            recordings: Vec::new(),
            shared: Vec::new(),
        };
        capture.drop_needless_addresses();
        capture
    }

    pub fn with_shared_memory(self, shared: &[SharedAllocation]) -> Self {
        Self { shared: shared.iter().map(SavedAllocation::save).collect(), ..self }
    }

    /// The shared virtual memory, over fresh copies of its bytes.
    pub fn shared_memory(&self) -> Result<Vec<SharedAllocation>, LaunchError> {
        self.shared.iter().map(SavedAllocation::restore).collect()
    }

    /// The shared allocations that the launch was told of.
    fn listed(&self) -> impl Iterator<Item = (&SavedAllocation, &Memory)> {
        self.shared.iter().filter_map(|it| Some((it, it.listed()?)))
    }

    /// Builds the program, and makes the launch with memory of its own.
    pub fn open(&self) -> Result<(Arc<Program>, Launch), CaptureError> {
        let program = Arc::new(Program::from_binary(&self.program)?);
        let index = program.find_kernel(&self.kernel);
        let module = program.module(index.ok_or(CaptureError::Damaged("its kernel is missing"))?);
        if module.kernel.parameters.len() != self.arguments.list.len() {
            return Err(CaptureError::Damaged("its arguments do not fit its kernel"));
        }
        let kernel = Kernel::new(module, ProgramMemory::fresh());
        variables::restore(&kernel, &self.variables)?;
        Ok((program, Launch { kernel, range: self.range, arguments: self.arguments.restore()? }))
    }

    /// Whether the launch starts with other values in program-scope variables than the source gives.
    pub fn has_changed_variables(&self) -> bool {
        !self.variables.is_empty()
    }

    /// Checks what the other code relies on, since a checksum proves only that no byte changed.
    fn validate(&self) -> Result<(), &'static str> {
        let NdRange { dimensions, global, local, offset } = self.range;
        let items = global.iter().try_fold(1_u64, |items, &size| items.checked_mul(size));
        let is_unused = |axis: usize| (global[axis], local[axis], offset[axis]) == (1, 1, 0);
        let has_its_axes = (1..=3).contains(&dimensions) && (dimensions as usize..3).all(is_unused);
        if !has_its_axes || local.contains(&0) || items.is_none() {
            return Err("its range is impossible");
        }
        if !self.sub_group_size.is_power_of_two() || self.sub_group_size > 64 {
            return Err("its sub-group size is impossible");
        }
        let memories = || self.arguments.memories.iter().chain(self.listed().map(|it| it.1));
        let fits = |recording: &Recording| {
            let same_size = |(result, memory): (&Option<ByteBuf>, &Memory)| {
                result.as_ref().is_none_or(|bytes| bytes.len() == memory.bytes.len())
            };
            recording.results.len() == memories().count()
                && recording.results.iter().zip(memories()).all(same_size)
        };
        if !self.recordings.iter().all(fits) {
            return Err("a device's results do not fit its buffers");
        }
        shared::validate(&self.shared)?;
        self.arguments.validate()
    }
}
