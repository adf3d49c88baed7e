//! A naive race detector: a vector clock for each work-item, and every access kept for ever.

use std::collections::HashMap;
use std::ops::Range;

use oclemu_race::{Kind, Space, Spaces};

type Clock = Vec<u32>;

/// What a work-item knows of local and of global memory.
type Clocks = [Clock; 2];

/// A byte of global memory, or of one group's local memory.
pub type Byte = (Option<usize>, u64);

pub struct Model {
    items: Vec<Clocks>,
    released: HashMap<Byte, Clocks>,
    accesses: HashMap<Byte, Vec<(usize, u32, Kind)>>,
}

fn join(into: &mut Clock, from: &Clock) {
    into.iter_mut().zip(from).for_each(|(a, b)| *a = (*a).max(*b));
}

impl Model {
    pub fn new(items: usize) -> Self {
        let start = |item| (0..items).map(|other| u32::from(other == item)).collect::<Clock>();
        Self {
            items: (0..items).map(|item| [start(item), start(item)]).collect(),
            released: HashMap::new(),
            accesses: HashMap::new(),
        }
    }

    /// Tells whether the access races with any earlier one.
    pub fn access(&mut self, item: usize, (group, offset): Byte, size: u32, kind: Kind) -> bool {
        let clock = &self.items[item][usize::from(group.is_none())];
        let mut races = false;
        for byte in offset..offset + u64::from(size) {
            let earlier = self.accesses.entry((group, byte)).or_default();
            races |= earlier.iter().any(|&(other, time, its_kind)| {
                (kind.writes() || its_kind.writes())
                    && !(kind.is_atomic() && its_kind.is_atomic())
                    && time > clock[other]
            });
            earlier.push((item, clock[item], kind));
        }
        races
    }

    pub fn barrier(&mut self, team: Range<usize>, spaces: Spaces) {
        for space in [Space::Local, Space::Global].into_iter().filter(|&space| spaces.has(space)) {
            let mut all = vec![0; self.items.len()];
            team.clone().for_each(|item| join(&mut all, &self.items[item][space as usize]));
            for item in team.clone() {
                self.items[item][space as usize].clone_from(&all);
                self.items[item][space as usize][item] += 1;
            }
        }
    }

    /// An atomic update with `memory_order_acq_rel`. Tells whether it races, which its own acquire
    /// does not prevent.
    pub fn exchange(&mut self, item: usize, at: Byte) -> bool {
        let races = self.access(item, at, 4, Kind::AtomicWrite);
        let released = self.released.entry(at).or_insert_with(|| self.items[item].clone());
        self.items[item].iter_mut().zip(&*released).for_each(|(own, other)| join(own, other));
        released.clone_from(&self.items[item]);
        self.items[item].iter_mut().for_each(|clock| clock[item] += 1);
        races
    }
}
