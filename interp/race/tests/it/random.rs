//! Random programs, judged by the detector and by the naive model.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use oclemu_race::{
    Atomic, Batch, Conflict, Detector, Event, Kind, Memory, Run, Scope, Shape, Space, Spaces, Store,
};

use crate::model::{Byte, Model};

const BATCHES: usize = 2;
const GROUPS: u32 = 2;
const SUB_GROUP: u32 = 4;
/// Accesses start near here, so that they straddle pages.
const PAGE_END: u64 = 4096;

/// Counts the lanes that it is asked to write.
pub struct Stored(pub u32);

impl Store for Stored {
    fn changes(&self, _: u32, _: u64, _: Range<u64>) -> bool {
        true
    }

    fn write(&mut self, run: Run) {
        self.0 += run.count;
    }
}

struct Trial {
    rng: Rng,
    group_size: u32,
    has_sub_groups: bool,
    /// How far apart the groups work in global memory; at zero they collide all the time.
    spread: u64,
    batches: Vec<Batch>,
    model: Model,
    /// The model of the same program with every flag on every barrier.
    fenced: Model,
    /// The lanes of the last access that no flag would mend, by the detector and by that model.
    grave: Verdicts,
}

/// The lanes that race, by the detector and by the model.
type Verdicts = (BTreeSet<u32>, BTreeSet<u32>);

impl Trial {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let group_size = [2, 7, 8, 12, 24][rng.usize(..5)];
        // A large launch pushes times and sites into the upper half of the stamps.
        let groups = if rng.bool() { 4 } else { 1 << 30 };
        let has_sub_groups = rng.bool();
        let shape = Shape {
            groups,
            stride: group_size,
            sub_group_size: if has_sub_groups { SUB_GROUP } else { 1 },
            sites: 9,
            same_value: true,
        };
        let detector = Arc::new(Detector::new(shape, [16 * PAGE_END]));
        let start = |index| {
            let mut batch = Batch::new(detector.clone());
            batch.start((0..GROUPS).map(|group| u64::from(index as u32 * GROUPS + group)));
            batch
        };
        Self {
            spread: [0, 48, 1024, 4096][rng.usize(..4)],
            has_sub_groups,
            rng,
            group_size,
            batches: (0..BATCHES).map(start).collect(),
            model: Model::new(BATCHES * (GROUPS * group_size) as usize),
            fenced: Model::new(BATCHES * (GROUPS * group_size) as usize),
            grave: Verdicts::default(),
        }
    }

    fn item(&self, batch: usize, lane: u32) -> usize {
        batch * (GROUPS * self.group_size) as usize + lane as usize
    }

    fn byte(&self, space: Space, item: usize, offset: u64) -> Byte {
        ((space == Space::Local).then_some(item / self.group_size as usize), offset)
    }

    fn runs(&mut self, batch: usize, size: u32, space: Space) -> Vec<Run> {
        let (rng, mut runs) = (&mut self.rng, Vec::new());
        let is_scattered = rng.u32(..3) == 0;
        for group in 0..GROUPS {
            let spread = if space == Space::Local { 0 } else { self.spread };
            let base = PAGE_END - 32 + spread * u64::from(batch as u32 * GROUPS + group);
            let mut local = 0;
            while local < self.group_size {
                let rest = self.group_size - local;
                let most = if is_scattered { 1 } else { rest };
                let count = if rng.bool() { most } else { rng.u32(1..=most) };
                let (offset, stride) = match rng.u32(..10) {
                    0..6 => (local * size, size),
                    6 => (rng.u32(..8) * size, size),
                    7 => (rng.u32(..8) * size, 0),
                    8 => (local * 2 * size, 2 * size),
                    _ => (rng.u32(..64), rng.u32(..6)),
                };
                if rng.u32(..4) > 0 {
                    let (lane, offset) =
                        (group * self.group_size + local, base + u64::from(offset));
                    runs.push(Run { lane, count, offset, stride });
                }
                local += count;
            }
        }
        runs
    }

    fn access(&mut self, batch: usize, space: Space) -> Verdicts {
        let size = [4, 4, 4, 4, 4, 4, 1, 12, 32][self.rng.usize(..9)];
        let runs = self.runs(batch, size, space);
        let kinds = [Kind::Read, Kind::Read, Kind::Write, Kind::AtomicWrite, Kind::AtomicRead];
        let kind = kinds[self.rng.usize(..5).min(self.rng.usize(..8))];
        let event = Event {
            memory: Memory { space, index: 0 },
            site: self.rng.u32(..9),
            size,
            runs: &runs,
        };
        let mut stored = Stored(0);
        let detector = &mut self.batches[batch];
        let conflicts = match kind {
            Kind::Read => detector.load(event),
            Kind::Write => detector.store(event, &mut stored),
            _ => atomic(detector, event, kind.writes(), false),
        };
        let found = lanes(conflicts);
        let grave = conflicts.iter().filter(|conflict| conflict.barrier.is_none());
        self.grave = (grave.map(|conflict| conflict.lane).collect(), BTreeSet::new());
        if kind == Kind::Write {
            assert_eq!(stored.0, runs.iter().map(|run| run.count).sum::<u32>());
        }
        let races = |&(lane, offset): &(u32, u64)| {
            let item = self.item(batch, lane);
            let byte = self.byte(space, item, offset);
            self.grave.1.extend(self.fenced.access(item, byte, size, kind).then_some(lane));
            self.model.access(item, byte, size, kind)
        };
        (found, runs.iter().flat_map(|run| run.lanes()).filter(races).map(|at| at.0).collect())
    }

    fn barrier(&mut self, batch: usize) {
        let spaces = Spaces([1, 2, 3, 3][self.rng.usize(..4)]);
        let size = self.group_size;
        if self.has_sub_groups && self.rng.u32(..3) == 0 {
            let group = self.rng.u32(..GROUPS) * size;
            let first = self.rng.u32(..size) / SUB_GROUP * SUB_GROUP;
            let team = group + first..group + size.min(first + SUB_GROUP);
            self.model.barrier(self.item(batch, team.start)..self.item(batch, team.end), spaces);
            return self.batches[batch].sub_group_barrier(team, spaces, Scope::SubGroup);
        }
        let groups: &[u32] = [&[0, 1][..], &[0, 1], &[0], &[1]][self.rng.usize(..4)];
        self.batches[batch].barrier(groups, 0, spaces, Scope::Group);
        for &group in groups {
            let first = self.item(batch, group * size);
            self.model.barrier(first..first + size as usize, spaces);
            self.fenced.barrier(first..first + size as usize, Spaces(3));
        }
    }

    fn exchange(&mut self, batch: usize, space: Space) -> Verdicts {
        let offset = 4 * self.rng.u64(..3);
        let chosen = (0..GROUPS * self.group_size).filter(|_| self.rng.u32(..4) > 0);
        let runs: Vec<_> = chosen.map(|lane| Run::single(lane, offset)).collect();
        let event = Event { memory: Memory { space, index: 0 }, site: 0, size: 4, runs: &runs };
        let found = lanes(atomic(&mut self.batches[batch], event, true, true));
        let races = |&lane: &u32| {
            let item = self.item(batch, lane);
            self.model.exchange(item, self.byte(space, item, offset))
        };
        (found, runs.iter().map(|run| run.lane).filter(races).collect())
    }

    fn step(&mut self, with_releases: bool) -> Verdicts {
        let batch = self.rng.usize(..BATCHES);
        let space = if self.rng.bool() { Space::Local } else { Space::Global };
        match self.rng.u32(..10) {
            0..3 => {
                self.barrier(batch);
                Verdicts::default()
            }
            3..7 if with_releases => self.exchange(batch, space),
            _ => self.access(batch, space),
        }
    }
}

fn lanes(conflicts: &[Conflict]) -> BTreeSet<u32> {
    conflicts.iter().map(|conflict| conflict.lane).collect()
}

fn atomic<'a>(batch: &'a mut Batch, event: Event, writes: bool, ordered: bool) -> &'a [Conflict] {
    let (acquire, release) = (ordered, ordered);
    let atomic =
        Atomic { reads: true, writes, scope: Scope::Device, acquire, release, legacy: false };
    batch.before_atomic(event, atomic);
    batch.after_atomic(event, atomic)
}

#[test]
fn with_barriers_the_same_lanes_race_as_in_the_model() {
    for seed in 0..200 {
        let mut trial = Trial::new(seed);
        for step in 0..40 {
            let (found, expected) = trial.step(false);
            assert_eq!(found, expected, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn a_race_is_blamed_on_a_flag_only_if_the_flag_would_mend_it() {
    for (seed, mut trial) in (0..300).map(Trial::new).enumerate().filter(|it| !it.1.has_sub_groups)
    {
        for step in 0..40 {
            trial.step(false);
            assert_eq!(trial.grave.0, trial.grave.1, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn with_releases_no_alarm_is_false_and_few_races_are_missed() {
    let (mut all_found, mut all_expected) = (0, 0);
    for seed in 0..100 {
        let mut trial = Trial::new(seed);
        for step in 0..40 {
            let (found, expected) = trial.step(true);
            assert!(found.is_subset(&expected), "seed {seed}, step {step}: {found:?} {expected:?}");
            all_found += found.len();
            all_expected += expected.len();
        }
    }
    assert!(all_found * 100 >= all_expected * 90, "found {all_found} of {all_expected}");
}
