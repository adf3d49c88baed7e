//! A finished profile.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::counts::ratio;
use crate::{Counts, Model, Timeline};

/// The lists of places are in the order of the source, with one entry for each place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub model: Model,
    pub kernels: Vec<KernelRuns>,
    pub files: Vec<File>,
    /// Every line that has code, even if it never ran.
    pub lines: Vec<Line>,
    pub functions: Vec<Function>,
    pub branches: Vec<Branch>,
    pub accesses: Vec<Access>,
    pub buffers: Vec<Buffer>,
    /// How many buffers were too many to list.
    pub buffers_left_out: u64,
    /// For a host program.
    pub memory: Option<Timeline>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelRuns {
    pub name: String,
    pub group_size: u64,
    pub launches: u64,
    pub work_items: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    /// No other file of the profile has it.
    pub name: String,
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourcePosition {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: u32,
    /// How often work-items ran the part of it that ran most.
    pub executions: u64,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    #[serde(flatten)]
    pub place: SourcePosition,
    pub executions: u64,
    /// Without those of the functions that it calls.
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    #[serde(flatten)]
    pub place: SourcePosition,
    /// Tells apart the branches of one place, such as a `switch` or a macro.
    pub index: u32,
    pub text: String,
    pub taken: u64,
    pub not_taken: u64,
    /// How often a warp arrived, and how often its lanes then went both ways.
    pub warps: u64,
    pub divergent_warps: u64,
}

impl Branch {
    /// The share of a warp's lanes that are active on the ways that it takes from here.
    pub fn active_share(&self, warp: u32) -> Option<f64> {
        ratio(self.taken + self.not_taken, (self.warps + self.divergent_warps) * u64::from(warp))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    #[serde(flatten)]
    pub place: SourcePosition,
    pub text: String,
    /// `global` or `local`.
    pub space: String,
    pub kind: AccessKind,
    pub bytes: u64,
    /// How often a warp made it.
    pub requests: u64,
    /// The segments of global memory, or the passes over local memory, that the requests took.
    pub transactions: u64,
    /// The fewest that could have served them.
    pub ideal_transactions: u64,
}

impl Access {
    pub fn is_local(&self) -> bool {
        self.space == "local"
    }

    pub fn efficiency(&self) -> Option<f64> {
        ratio(self.ideal_transactions, self.transactions)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Buffer {
    /// The number that it had in its process.
    #[serde(skip)]
    pub(crate) number: u64,
    pub name: String,
    /// The names of the parameters that it was passed to.
    pub parameters: Vec<String>,
    pub size: u64,
    /// The traffic of kernels, in which a byte counts each time.
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// How many of its bytes kernels read, wrote, or did neither to.
    pub read: u64,
    pub written: u64,
    pub untouched: u64,
    pub uploaded: u64,
    /// Uploaded bytes that were overwritten or dropped before anything read them.
    pub uploaded_unused: u64,
    pub downloaded: u64,
    pub heat: Heat,
}

impl Buffer {
    /// Its name, with those that kernels know it by if they differ: `#2 (in, out)`.
    pub fn label(&self) -> String {
        let others = self.parameters.iter().filter(|&name| *name != self.name).take(3).cloned();
        let others = others.reduce(|a, b| a + ", " + &b);
        others.map_or_else(|| self.name.clone(), |others| format!("{} ({others})", self.name))
    }
}

/// The bytes that kernels read and wrote in each stretch of a buffer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Heat {
    pub bin_size: u64,
    pub reads: Vec<u64>,
    pub writes: Vec<u64>,
}

/// Sorts by `key`, and adds up the entries that share one.
fn unite<T, K: Ord>(list: &mut Vec<T>, key: impl Fn(&T) -> K, add: impl Fn(&mut T, &T)) {
    list.sort_by_cached_key(&key);
    list.dedup_by(|later, kept| {
        let same = key(later) == key(kept);
        if same {
            add(kept, later);
        }
        same
    });
}

impl Profile {
    /// The buffers that a profile lists at most.
    pub const MOST_BUFFERS: usize = 256;

    pub fn totals(&self) -> Counts {
        let mut totals = Counts::default();
        self.lines.iter().for_each(|line| totals += line.counts);
        totals
    }

    /// The lines of one file.
    pub fn lines_of(&self, file: &File) -> &[Line] {
        let start = self.lines.partition_point(|line| line.file < file.name);
        let end = self.lines.partition_point(|line| line.file <= file.name);
        &self.lines[start..end]
    }

    /// Takes in a profile that was made with the same model.
    pub fn merge(&mut self, mut other: Self) {
        for file in std::mem::take(&mut other.files) {
            let name = self.add_file(file.clone());
            other.file_names().filter(|old| **old == file.name).for_each(|old| *old = name.clone());
        }
        self.kernels.append(&mut other.kernels);
        self.lines.append(&mut other.lines);
        self.functions.append(&mut other.functions);
        self.branches.append(&mut other.branches);
        self.accesses.append(&mut other.accesses);
        self.buffers_left_out += other.buffers_left_out;
        other.buffers.into_iter().for_each(|buffer| self.add_buffer(buffer));
        let timelines = self.memory.take().into_iter().chain(other.memory);
        self.memory = timelines.max_by_key(|timeline| timeline.peak.bytes);
        self.unite();
    }

    fn file_names(&mut self) -> impl Iterator<Item = &mut String> {
        let places = (self.functions.iter_mut().map(|function| &mut function.place))
            .chain(self.branches.iter_mut().map(|branch| &mut branch.place))
            .chain(self.accesses.iter_mut().map(|access| &mut access.place));
        places.map(|place| &mut place.file).chain(self.lines.iter_mut().map(|line| &mut line.file))
    }

    /// Gives the name that the file goes by here. Another text of the same name gets a number.
    pub(crate) fn add_file(&mut self, mut file: File) -> String {
        let same = |known: &&File| known.path == file.path && known.text == file.text;
        if let Some(known) = self.files.iter().find(same) {
            return known.name.clone();
        }
        if self.files.iter().any(|known| known.name == file.name) {
            file.name = format!("{} ({})", file.name, self.files.len() + 1);
        }
        self.files.push(file.clone());
        file.name
    }

    /// When there are too many, the one that moved the fewest bytes is left out.
    pub(crate) fn add_buffer(&mut self, buffer: Buffer) {
        self.buffers.push(buffer);
        if self.buffers.len() > Self::MOST_BUFFERS {
            let moved =
                |buffer: &Buffer| buffer.bytes_read + buffer.bytes_written + buffer.uploaded;
            let indices = 0..self.buffers.len();
            let least = indices.max_by_key(|&index| Reverse(moved(&self.buffers[index])));
            self.buffers.remove(least.unwrap_or_default());
            self.buffers_left_out += 1;
        }
    }

    pub(crate) fn unite(&mut self) {
        let kernel_key = |kernel: &KernelRuns| (kernel.name.clone(), kernel.group_size);
        unite(&mut self.kernels, kernel_key, |sum, more| {
            sum.launches += more.launches;
            sum.work_items += more.work_items;
        });
        let line_key = |line: &Line| (line.file.clone(), line.line);
        unite(&mut self.lines, line_key, |sum, more| {
            sum.executions += more.executions;
            sum.counts += more.counts;
        });
        let function_key = |function: &Function| (function.place.clone(), function.name.clone());
        unite(&mut self.functions, function_key, |sum, more| {
            sum.executions += more.executions;
            sum.counts += more.counts;
        });
        let branch_key = |branch: &Branch| (branch.place.clone(), branch.index);
        unite(&mut self.branches, branch_key, |sum, more| {
            sum.taken += more.taken;
            sum.not_taken += more.not_taken;
            sum.warps += more.warps;
            sum.divergent_warps += more.divergent_warps;
        });
        let access_key = |access: &Access| (access.place.clone(), access.kind, access.is_local());
        unite(&mut self.accesses, access_key, |sum, more| {
            sum.bytes += more.bytes;
            sum.requests += more.requests;
            sum.transactions += more.transactions;
            sum.ideal_transactions += more.ideal_transactions;
        });
    }
}
