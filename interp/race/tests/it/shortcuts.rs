//! Recalling local accesses, and claiming global bytes, must change no conflict.

use std::ops::Range;
use std::sync::Arc;

use oclemu_race::{
    Atomic, Batch, Conflict, Detector, Event, Kind, Memory, Run, Scope, Shape, Space, Spaces, Store,
};

const STRIDE: u32 = 16;
const LANES: u32 = 2 * STRIDE;
const BYTES: u64 = 1 << 16;

struct NewValues;

impl Store for NewValues {
    fn changes(&self, _: u32, _: u64, _: Range<u64>) -> bool {
        true
    }

    fn write(&mut self, _: Run) {}
}

fn batch() -> Batch {
    let shape =
        Shape { groups: 64, stride: STRIDE, sub_group_size: 1, sites: 8, same_value: false };
    Batch::new(Arc::new(Detector::new(shape, [BYTES])))
}

/// Mostly gives each lane an element of its own, which depends on `base` and on the form.
fn runs(rng: &mut fastrand::Rng, form: u32, base: u64) -> Vec<Run> {
    let lanes = if rng.u8(..3) == 0 { rng.u32(1..) } else { u32::MAX };
    let element = |lane: u32| match form {
        0 | 1 => lane,
        2 => LANES + lane,
        _ => lane ^ 1,
    };
    let active = (0..LANES).filter(|lane| lanes >> lane & 1 != 0);
    let mut runs: Vec<Run> = Vec::new();
    for run in active.map(|lane| Run::single(lane, base + 4 * u64::from(element(lane)))) {
        let continues = |last: &&mut Run| {
            run.lane % STRIDE != 0
                && (last.lane + last.count, last.offset + 4 * u64::from(last.count))
                    == (run.lane, run.offset)
        };
        match runs.last_mut().filter(continues) {
            Some(last) => (last.count, last.stride) = (last.count + 1, 4),
            None => runs.push(run),
        }
    }
    runs
}

fn access(batch: &mut Batch, event: Event, kind: Kind) -> Vec<Conflict> {
    if kind == Kind::Write { batch.store(event, &mut NewValues) } else { batch.load(event) }
        .to_vec()
}

fn kind(rng: &mut fastrand::Rng) -> Kind {
    if rng.bool() { Kind::Write } else { Kind::Read }
}

#[test]
fn a_recalled_access_has_no_conflict_and_hides_none() {
    let (mut rng, mut recalled, mut conflicts) = (fastrand::Rng::with_seed(1), 0, 0);
    let (mut quick, mut plain) = (batch(), batch());
    [&mut quick, &mut plain].into_iter().for_each(|batch| batch.start(0..2));
    for _ in 0..20_000 {
        if rng.u8(..3) == 0 {
            let groups = if rng.u8(..8) == 0 { &[1][..] } else { &[0, 1] };
            [&mut quick, &mut plain]
                .into_iter()
                .for_each(|it| it.barrier(groups, 7, Spaces(1), Scope::Group));
        }
        let (form, kind) = (rng.u32(..4), kind(&mut rng));
        let (runs, memory) = (runs(&mut rng, form, 0), Memory { space: Space::Local, index: 0 });
        let event = Event { memory, site: form, size: 4, runs: &runs };
        let key: Vec<_> =
            runs.iter().flat_map(|run| [run.lane, run.count, run.offset as u32]).collect();
        let is_known = quick.may_recall(memory) && quick.recall(event, kind, &key);
        let found = if is_known { Vec::new() } else { access(&mut quick, event, kind) };
        assert_eq!(found, access(&mut plain, event, kind));
        (recalled, conflicts) = (recalled + usize::from(is_known), conflicts + found.len());
    }
    assert!(recalled > 1000 && conflicts > 1000, "{recalled} and {conflicts}");
}

#[test]
fn the_first_race_after_claims_names_the_right_earlier_access() {
    let (memory, mut conflicts) = (Memory { space: Space::Global, index: 0 }, 0);
    for seed in 0..300 {
        let (mut rng, mut quick, mut plain) = (fastrand::Rng::with_seed(seed), batch(), batch());
        // An atomic ends the claims at once.
        let far = Event { memory, site: 0, size: 4, runs: &[Run::single(0, BYTES - 4)] };
        let (scope, acquire, release, legacy) = (Scope::Device, false, false, false);
        plain.start(0..2);
        plain.after_atomic(
            far,
            Atomic { reads: false, writes: true, scope, acquire, release, legacy },
        );
        for index in 0..16 {
            [&mut quick, &mut plain].into_iter().for_each(|it| it.start(2 * index..2 * index + 2));
            for site in 0..4 {
                let owner = if rng.u8(..60) == 0 { rng.u64(..=index) } else { index };
                let (form, kind) =
                    (if rng.u8(..60) == 0 { 3 } else { rng.u32(..3) }, kind(&mut rng));
                let runs = runs(&mut rng, form, 8 * u64::from(LANES) * owner);
                let event = Event { memory, site, size: 4, runs: &runs };
                let found = access(&mut quick, event, kind);
                assert_eq!(found, access(&mut plain, event, kind), "seed {seed}");
                conflicts += found.len();
            }
        }
    }
    assert!(conflicts > 1000, "{conflicts}");
}
