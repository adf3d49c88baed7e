//! What goes into a launch, and what comes out.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use oclemu_ir::Permission;
use oclemu_source::Span;

use crate::{Checks, Finding, Footprint, Kernel, Level, NdRange, Storage};

#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub range: NdRange,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
}

#[derive(Clone)]
pub enum Argument {
    /// The bytes of a scalar, vector or struct; for a sampler, its `CLK_` flags as a `uint`; for a
    /// pointer, an address in shared virtual memory.
    Value(Vec<u8>),
    Buffer(Buffer),
    Null,
    /// A size in bytes.
    Local(u64),
    Image(Buffer, oclemu_image::Layout),
}

/// A window on a storage. Sub-buffers and aliased arguments share the storage.
#[derive(Clone)]
pub struct Buffer {
    pub storage: Arc<Storage>,
    pub offset: usize,
    pub size: usize,
    pub permission: Permission,
}

impl Buffer {
    /// All of `storage`, for reading and writing.
    pub fn whole(storage: Arc<Storage>) -> Self {
        Self { offset: 0, size: storage.len(), permission: Permission::ReadWrite, storage }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size];
        self.storage.read(self.offset, &mut bytes);
        bytes
    }
}

/// An allocation of shared virtual memory. Kernels reach it by the host's own addresses.
#[derive(Clone)]
pub struct SharedAllocation {
    /// Where the host sees it. A replay may keep the bytes elsewhere.
    pub address: u64,
    pub size: u64,
    /// `None` once it has been freed.
    pub storage: Option<Arc<Storage>>,
    pub permission: Permission,
    /// Whether the launch was told of it, by an argument or by `clSetKernelExecInfo`.
    pub is_listed: bool,
}

#[derive(Clone)]
pub struct Options {
    pub checks: Checks,
    /// Zero means one for each core.
    pub threads: usize,
    pub timeout: Option<Duration>,
    /// The launch stops once it has this many findings.
    pub max_findings: usize,
    /// Only these groups run, by linear id; all of them if there are no ranges.
    pub groups: Vec<Range<u64>>,
    /// A power of two, up to 64.
    pub sub_group_size: u32,
    /// Any but the usual one runs on one thread.
    pub schedule: crate::Schedule,
    pub control: Arc<Control>,
    /// The storages whose [`Footprint`] is wanted. Accesses to them take longer.
    pub record: Vec<Arc<Storage>>,
    /// Whether a launch with many accesses gives up recording them, and returns no footprints.
    pub records_briefly: bool,
    /// The shared virtual memory that pointers may lead to. No two entries overlap.
    pub shared: Vec<SharedAllocation>,
    pub device_queues: crate::DeviceQueues,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checks: Checks::ALL,
            threads: 0,
            timeout: None,
            max_findings: 100,
            groups: Vec::new(),
            sub_group_size: 32,
            schedule: crate::Schedule::USUAL,
            control: Arc::default(),
            record: Vec::new(),
            records_briefly: false,
            shared: Vec::new(),
            device_queues: Default::default(),
        }
    }
}

/// Lets another thread watch and stop a launch.
#[derive(Debug, Default)]
pub struct Control {
    pub cancel: AtomicBool,
    pub groups_done: AtomicU64,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    /// In the order of the groups.
    pub printf: Vec<u8>,
    /// False after a hang, a time-out, cancellation or too many findings, or if a limit is reached
    /// after a finding.
    pub finished: bool,
    /// Where the running work-items were, if the launch did not finish.
    pub positions: Vec<Position>,
    /// What the user should know but is no finding, such as `printf` output that was cut.
    pub warnings: Vec<String>,
    /// One for each storage in [`Options::record`].
    pub footprints: Vec<Footprint>,
}

impl Outcome {
    /// The launch cannot go on. That is an error, unless the error would take the place of findings.
    pub(crate) fn end_with(&mut self, error: LaunchError) -> Result<(), LaunchError> {
        if self.findings.iter().all(|finding| finding.kind.level() != Level::Finding) {
            return Err(error);
        }
        self.finished = false;
        self.warnings.push(error.to_string());
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Position {
    pub span: Span,
    pub count: u64,
    /// The lowest work-item there.
    pub work_item: [u64; 3],
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LaunchError {
    /// The range or an argument does not fit the kernel.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Limit(String),
}
