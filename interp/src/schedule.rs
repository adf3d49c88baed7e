//! The choices of order that OpenCL leaves to a device, made from one number.

#![forbid(unsafe_code)]

use std::ops::Range;

/// Zero is the usual order. 1, 2 and 3 each reverse one choice and 4 reverses all, so that a fault
/// can be blamed on one of them. Any higher number seeds a random order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule(pub u64);

impl Schedule {
    pub const USUAL: Self = Self(0);
    pub const GROUPS_REVERSED: Self = Self(1);
    pub const LANES_REVERSED: Self = Self(2);
    pub const BRANCHES_REVERSED: Self = Self(3);
    pub const ALL_REVERSED: Self = Self(4);

    fn is_random(self) -> bool {
        self.0 > Self::ALL_REVERSED.0
    }

    fn reverses(self, one: Self) -> bool {
        self == one || self == Self::ALL_REVERSED
    }

    fn rng(self, salts: [u64; 2]) -> fastrand::Rng {
        let mix = |seed: u64, salt: u64| fastrand::Rng::with_seed(seed ^ salt).u64(..);
        fastrand::Rng::with_seed(salts.into_iter().fold(mix(self.0, 0), mix))
    }

    /// The order of a launch with this many groups.
    pub fn groups(self, count: u64) -> GroupOrder {
        match self.is_random() {
            true => {
                let mut rng = self.rng([u64::MAX; 2]);
                GroupOrder { count, first: rng.u64(..count), descends: rng.bool() }
            }
            false if self.reverses(Self::GROUPS_REVERSED) => {
                GroupOrder { count, first: count - 1, descends: true }
            }
            false => GroupOrder { count, first: 0, descends: false },
        }
    }

    /// Whether anything within a group differs from the usual order.
    pub(crate) fn reorders_lanes(self) -> bool {
        self != Self::USUAL && self != Self::GROUPS_REVERSED
    }

    /// Puts the lanes of an atomic into the order in which they take effect. `turn` is the group
    /// and the number of atomic steps that it has come to, which no plan changes.
    pub(crate) fn order_lanes<T>(self, turn: [u64; 2], lanes: &mut [T]) {
        if self.is_random() {
            self.rng(turn).shuffle(lanes);
        } else if self.reverses(Self::LANES_REVERSED) {
            lanes.reverse();
        }
    }

    /// Whether lanes that have come to an atomic let those of other branches go first.
    pub(crate) fn gives_way(self, turn: [u64; 2]) -> bool {
        self.reverses(Self::BRANCHES_REVERSED) || self.is_random() && self.rng(turn).bool()
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match *self {
            Self::USUAL => "the usual order",
            Self::GROUPS_REVERSED => "the work-groups in reverse order",
            Self::LANES_REVERSED => "the work-items of each atomic in reverse order",
            Self::BRANCHES_REVERSED => "the other side of a branch first at each atomic",
            Self::ALL_REVERSED => "work-groups, branches and atomics all in reverse order",
            _ => "work-groups, branches and atomics in a random order",
        })
    }
}

/// Linear ids from `first` up or down, going round at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupOrder {
    count: u64,
    first: u64,
    descends: bool,
}

impl GroupOrder {
    /// Whether it is the usual order.
    pub fn ascends(self) -> bool {
        self.first == 0 && !self.descends
    }

    /// How many groups come before this one.
    pub fn rank(self, group: u64) -> u64 {
        let (from, to) = if self.descends { (group, self.first) } else { (self.first, group) };
        (to + self.count - from) % self.count
    }

    /// The groups that have the first `ranks` places.
    pub fn leading(self, ranks: u64) -> [Range<u64>; 2] {
        let (Self { count, first, .. }, ranks) = (self, ranks.min(self.count));
        match self.descends {
            true => [
                (first + 1).saturating_sub(ranks)..first + 1,
                (first + 1 + count - ranks).min(count)..count,
            ],
            false => [first..count.min(first + ranks), 0..(first + ranks).saturating_sub(count)],
        }
    }

    /// The earliest group of a range that is not empty.
    pub fn earliest(self, groups: &Range<u64>) -> u64 {
        match self.descends {
            _ if groups.contains(&self.first) => self.first,
            true => groups.end - 1,
            false => groups.start,
        }
    }

    /// Of `chosen` groups in ascending order, the index of that with the place `rank`. `below`
    /// counts those under an id.
    pub(crate) fn index(self, rank: u64, chosen: u64, below: impl FnOnce(u64) -> u64) -> u64 {
        match self.descends {
            true => (below(self.first + 1) + 2 * chosen - 1 - rank) % chosen,
            false => (below(self.first) + rank) % chosen,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_ranges_and_indices_tell_of_one_order() {
        for seed in 0..40 {
            let order = Schedule(seed).groups(7);
            for rank in 0..7 {
                let group = order.index(rank, 7, |id| id);
                assert_eq!(order.rank(group), rank);
                let mut earlier: Vec<_> = order.leading(rank).into_iter().flatten().collect();
                earlier.sort_by_key(|&group| order.rank(group));
                assert!(earlier.iter().map(|&group| order.rank(group)).eq(0..rank), "{order:?}");
            }
            assert_eq!(Some(order.earliest(&(2..5))), (2..5).min_by_key(|&it| order.rank(it)));
        }
    }
}
