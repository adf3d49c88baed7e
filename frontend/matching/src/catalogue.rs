//! The files that have been read, indexed by how their lines and literals start.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use oclemu_source::SourceFile;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sample::{self, Sample};
use crate::squeeze::Squeezed;
use crate::walk;

/// How many squeezed bytes must be equal for a file to be considered.
pub(crate) const KEY_LENGTH: usize = 16;
const MAX_PLACES_IN_FILE: usize = 8;
/// How much is read under one root, of kernel files and of host sources.
const MAX_KERNEL_BYTES: u64 = 16 << 20;
const MAX_HOST_BYTES: u64 = 4 << 20;
/// How much is kept in all, for a host that keeps naming new folders or changing its files.
const MAX_KEPT_BYTES: u64 = 128 << 20;

pub(crate) struct Candidate {
    pub text: Squeezed,
    pub is_host_source: bool,
}

/// A squeezed byte of a candidate.
#[derive(Clone, Copy)]
pub(crate) struct Occurrence {
    pub candidate: u32,
    pub index: u32,
}

type Version = (Option<SystemTime>, u64);

/// What was found under one folder.
#[derive(Default)]
struct Root {
    candidates: Vec<usize>,
    /// The kernel files that were too much to read.
    samples: Vec<(PathBuf, Version, Sample)>,
    /// Whether it has files that were not looked at.
    is_cut: bool,
}

pub(crate) struct Catalogue {
    pub candidates: Vec<Candidate>,
    /// For the current search, each candidate's place in the order, if it is under one of the roots.
    pub ranks: Vec<Option<usize>>,
    places: FxHashMap<u128, Vec<Occurrence>>,
    by_path: FxHashMap<PathBuf, (Version, usize)>,
    by_root: FxHashMap<PathBuf, Root>,
    kept_bytes: u64,
    created: Instant,
    spent_rewalking: Duration,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self {
            candidates: Vec::new(),
            ranks: Vec::new(),
            places: FxHashMap::default(),
            by_path: FxHashMap::default(),
            by_root: FxHashMap::default(),
            kept_bytes: 0,
            created: Instant::now(),
            spent_rewalking: Duration::ZERO,
        }
    }
}

fn key(bytes: &[u8]) -> Option<u128> {
    bytes.first_chunk::<KEY_LENGTH>().copied().map(u128::from_le_bytes)
}

impl Catalogue {
    /// Makes the files under these roots, in this order, the ones to search for `text`.
    pub fn cover(&mut self, roots: &[PathBuf], text: &str) {
        if self.kept_bytes > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        // A host may write a file and then build it, so folders are walked again. That gets only a
        // small share of the time of a host that builds thousands of programs.
        let allowance = Duration::from_millis(50) + self.created.elapsed() / 100;
        let mut order = Vec::new();
        for root in roots {
            let known = self.by_root.contains_key(root);
            if !known || self.spent_rewalking < allowance {
                let start = Instant::now();
                let files = self.read_root(root);
                self.by_root.insert(root.clone(), files);
                self.spent_rewalking += if known { start.elapsed() } else { Duration::ZERO };
            }
            order.extend_from_slice(&self.by_root[root].candidates);
            order.extend(self.read_likely(root, text));
        }
        self.ranks = vec![None; self.candidates.len()];
        for (rank, candidate) in order.into_iter().enumerate() {
            self.ranks[candidate].get_or_insert(rank);
        }
    }

    /// The places in the current roots that start as these bytes do.
    pub fn places(&self, bytes: &[u8]) -> impl Iterator<Item = Occurrence> {
        let places = key(bytes).and_then(|key| self.places.get(&key)).into_iter().flatten();
        places.copied().filter(|place| self.ranks[place.candidate as usize].is_some())
    }

    /// Whether some files under this root were not searched.
    pub fn is_cut(&self, root: &Path) -> bool {
        self.by_root.get(root).is_some_and(|root| root.is_cut)
    }

    fn read_root(&mut self, folder: &Path) -> Root {
        let (mut kernel_budget, mut host_budget) = (MAX_KERNEL_BYTES, MAX_HOST_BYTES);
        let (paths, is_cut) = walk::candidates(folder);
        let mut root = Root { is_cut, ..Root::default() };
        for path in paths {
            let Some(metadata) = path.metadata().ok().filter(|it| it.is_file()) else { continue };
            let (size, is_host_source) = (metadata.len(), walk::is_host_source(&path));
            let version = (metadata.modified().ok(), size);
            let budget = if is_host_source { &mut host_budget } else { &mut kernel_budget };
            if let Some(left) = budget.checked_sub(size) {
                *budget = left;
                root.candidates.extend(self.read_file(path, version));
            } else if is_host_source {
                root.is_cut = true;
            } else if let Ok(sample) = Sample::read(&path, size) {
                root.samples.push((path, version, sample));
            }
        }
        root
    }

    /// Reads those of a root's sampled files that the text seems to hold.
    fn read_likely(&mut self, root: &Path, text: &str) -> Vec<usize> {
        let samples = &self.by_root[root].samples;
        if samples.is_empty() {
            return Vec::new();
        }
        let lines: FxHashSet<_> = sample::lines_of(text).collect();
        let mut budget = MAX_KERNEL_BYTES;
        let likely = samples.iter().filter(|(.., sample)| sample.is_in(&lines));
        let likely = likely.filter_map(|(path, version, _)| {
            budget = budget.checked_sub(version.1)?;
            Some((path.clone(), *version))
        });
        let likely: Vec<_> = likely.collect();
        likely.into_iter().filter_map(|(path, version)| self.read_file(path, version)).collect()
    }

    fn read_file(&mut self, path: PathBuf, version: Version) -> Option<usize> {
        if let Some(&(_, candidate)) = self.by_path.get(&path).filter(|known| known.0 == version) {
            return Some(candidate);
        }
        let text = Squeezed::new(SourceFile::read(&path).ok()?);
        let candidate = self.candidates.len();
        self.index(&text, candidate as u32);
        self.candidates.push(Candidate { text, is_host_source: walk::is_host_source(&path) });
        self.by_path.insert(path, (version, candidate));
        self.kept_bytes += version.1;
        Some(candidate)
    }

    fn index(&mut self, text: &Squeezed, candidate: u32) {
        text.for_each_byte(|index, dropped| {
            let is_start =
                index == 0 || dropped.iter().any(|it| matches!(it, b'\n' | b'"' | b'\''));
            if let Some(key) = is_start.then(|| key(&text.bytes[index..])).flatten() {
                let places = self.places.entry(key).or_default();
                let earlier = places.iter().rev().take_while(|place| place.candidate == candidate);
                if earlier.count() < MAX_PLACES_IN_FILE {
                    places.push(Occurrence { candidate, index: index as u32 });
                }
            }
        });
    }
}
