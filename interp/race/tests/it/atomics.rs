//! What an atomic orders, and what it races with.

use std::sync::Arc;

use oclemu_race::{Atomic, Batch, Detector, Event, Memory, Run, Scope, Shape, Space, Spaces};

use crate::random::Stored;

const LEGACY: Atomic = Atomic {
    reads: true,
    writes: true,
    scope: Scope::Device,
    acquire: false,
    release: false,
    legacy: true,
};

/// Each of two groups of four work-items, in a batch of its own.
fn two_groups() -> [Batch; 2] {
    let shape = Shape { groups: 2, stride: 4, sub_group_size: 1, sites: 1, same_value: true };
    let detector = Arc::new(Detector::new(shape, [64]));
    [0, 1].map(|group| {
        let mut batch = Batch::new(detector.clone());
        batch.start([group]);
        batch
    })
}

fn event(runs: &[Run]) -> Event<'_> {
    Event { memory: Memory { space: Space::Global, index: 0 }, site: 0, size: 4, runs }
}

/// Tells whether the first work-item's atomic races.
fn update(batch: &mut Batch, offset: u64, atomic: Atomic) -> bool {
    let runs = [Run::single(0, offset)];
    batch.before_atomic(event(&runs), atomic);
    !batch.after_atomic(event(&runs), atomic).is_empty()
}

/// The first work-item clears a word, and after a barrier updates another.
fn clear_and_release(batch: &mut Batch, cleared: u64, updated: u64) {
    batch.store(event(&[Run::single(0, cleared)]), &mut Stored(0));
    batch.barrier(&[0], 0, Spaces(2), Scope::Group);
    assert!(!update(batch, updated, LEGACY));
}

#[test]
fn an_atomic_is_not_ordered_by_its_own_acquire() {
    let [mut first, mut second] = two_groups();
    clear_and_release(&mut first, 0, 0);
    assert!(update(&mut second, 0, LEGACY));
}

#[test]
fn an_atomic_acquires_only_if_its_result_is_used() {
    for reads in [false, true] {
        let [mut first, mut second] = two_groups();
        clear_and_release(&mut first, 0, 4);
        assert!(!update(&mut second, 4, Atomic { reads, ..LEGACY }));
        assert_eq!(update(&mut second, 0, LEGACY), !reads);
    }
}

#[test]
fn a_failed_compare_exchange_races_only_as_a_read() {
    let all = [Run { lane: 0, count: 4, offset: 0, stride: 4 }];
    for (is_store, expected) in [(false, &[0, 3][..]), (true, &[0, 1, 2, 3])] {
        let [mut first, mut second] = two_groups();
        match is_store {
            true => first.store(event(&all), &mut Stored(0)),
            false => first.load(event(&all)),
        };
        second.before_atomic(event(&all), LEGACY);
        let conflicts =
            second.after_compare_exchange(event(&all), LEGACY, |lane| [1, 2].contains(&lane));
        let mut lanes: Vec<_> = conflicts.iter().map(|conflict| conflict.lane).collect();
        lanes.sort_unstable();
        assert_eq!(lanes, expected);
    }
}

#[test]
fn a_guess_races_with_stores_but_not_with_atomics() {
    let [mut first, mut second] = two_groups();
    assert!(!update(&mut first, 0, LEGACY));
    first.store(event(&[Run::single(0, 4)]), &mut Stored(0));
    assert!(second.guess(event(&[Run::single(0, 0)])).is_empty());
    assert!(!second.guess(event(&[Run::single(0, 4)])).is_empty());
}
