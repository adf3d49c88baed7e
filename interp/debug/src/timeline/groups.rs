//! Sets of groups.

use std::ops::Range;

use oclemu_interp::GroupOrder;

/// Linear ids, as sorted ranges that do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Groups(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Groups {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut groups = Self::default();
        ranges.into_iter().for_each(|range| groups.insert(range));
        groups
    }
}

impl Groups {
    pub fn only(range: Range<u64>) -> Self {
        std::iter::once(range).collect()
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().cloned().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn first(&self) -> Option<u64> {
        self.0.first().map(|range| range.start)
    }

    pub fn last(&self) -> Option<u64> {
        self.0.last().map(|range| range.end - 1)
    }

    pub fn first_also_in(&self, other: &Self) -> Option<u64> {
        other.0.iter().find_map(|range| {
            let own = self.0.get(self.0.partition_point(|own| own.end <= range.start))?;
            Some(own.start.max(range.start)).filter(|&first| first < range.end)
        })
    }

    pub fn contains(&self, group: u64) -> bool {
        let after = self.0.partition_point(|range| range.end <= group);
        self.0.get(after).is_some_and(|range| range.start <= group)
    }

    pub fn insert(&mut self, new: Range<u64>) {
        if new.is_empty() {
            return;
        }
        let first = self.0.partition_point(|range| range.end < new.start);
        let end = self.0.partition_point(|range| range.start <= new.end);
        let join = |a: Range<u64>, b: &Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let joined = self.0[first..end].iter().fold(new, join);
        self.0.splice(first..end, [joined]);
    }

    pub fn remove(&mut self, gone: &Range<u64>) {
        let first = self.0.partition_point(|range| range.end <= gone.start);
        let end = self.0.partition_point(|range| range.start < gone.end);
        if first < end {
            let rest = [self.0[first].start..gone.start, gone.end..self.0[end - 1].end];
            self.0.splice(first..end, rest.into_iter().filter(|range| !range.is_empty()));
        }
    }

    pub fn without(&self, others: &Self) -> Self {
        let mut rest = self.clone();
        others.0.iter().for_each(|range| rest.remove(range));
        rest
    }

    /// Those that come before `group`.
    pub fn before(&self, group: u64, order: GroupOrder) -> Self {
        let earlier: Self = order.leading(order.rank(group)).into_iter().collect();
        self.without(&self.without(&earlier))
    }

    pub fn earliest(&self, order: GroupOrder) -> Option<u64> {
        self.0.iter().map(|range| order.earliest(range)).min_by_key(|&group| order.rank(group))
    }

    pub fn below(&self, limit: u64) -> Self {
        self.0.iter().map(|range| range.start..range.end.min(limit)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_a_set() {
        let mut random = fastrand::Rng::with_seed(6);
        let (mut groups, mut plain) = (Groups::default(), [false; 40]);
        for _ in 0..2000 {
            let (start, is_in) = (random.u64(0..35), random.bool());
            let range = start..start + random.u64(1..6);
            if is_in {
                groups.insert(range.clone())
            } else {
                groups.remove(&range)
            }
            range.for_each(|group| plain[group as usize] = is_in);
            assert!(groups.iter().eq((0..40).filter(|&group| plain[group as usize])));
            assert!((0..40).all(|group| groups.contains(group) == plain[group as usize]));
            assert!(groups.0.windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}
