//! What would mend a race, and which races one change would mend together.

use std::collections::BTreeSet;

use oclemu_plan::SiteId;
use oclemu_race::Conflict;

use super::is_one_place;
use crate::checks::tally::Line;
use crate::{Execution, Tag};

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repair {
    /// The two are in different groups, which no barrier orders.
    AcrossGroups,
    /// Atomics of different groups need a wider scope.
    Scope,
    /// One place in the source races with itself, so no barrier fits between the two.
    OwnElement,
    Barrier,
    /// A barrier between the two lacks the flag for their memory.
    FenceFlag,
}

/// The races that have one repair and the same lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub repair: Repair,
    /// That of the barrier that lacks a flag.
    barrier: Line,
    /// For a missing barrier, that of the earlier access and then that of the later. Otherwise in
    /// the order of the source, as either may come first.
    lines: [Line; 2],
    /// The object, if a barrier is missing between a write to it and a read.
    passed: Option<Tag>,
}

impl Repair {
    pub fn of(execution: &Execution, conflict: &Conflict, is_copy: bool) -> Self {
        let Conflict { earlier, later, .. } = conflict;
        if earlier.kind.is_atomic() && later.kind.is_atomic() {
            Self::Scope
        } else if earlier.item.group != later.item.group {
            Self::AcrossGroups
        } else if conflict.barrier.is_some() {
            Self::FenceFlag
        } else if is_one_place(execution, conflict) && !is_copy {
            Self::OwnElement
        } else {
            Self::Barrier
        }
    }
}

impl Pair {
    pub fn of(execution: &Execution, tag: Tag, conflict: &Conflict, is_copy: bool) -> Self {
        let (repair, line) =
            (Repair::of(execution, conflict, is_copy), |site| execution.line(SiteId(site)));
        let mut lines = [conflict.earlier.site, conflict.later.site].map(line);
        if repair != Repair::Barrier {
            lines.sort();
        }
        let passed = (repair == Repair::Barrier && !conflict.later.kind.writes()).then_some(tag);
        Self { repair, barrier: conflict.barrier.and_then(line), lines, passed }
    }

    /// Whether the repair of a graver race must rewrite what this one is about. A barrier or a flag
    /// would then be no use.
    fn is_covered_by(self, graver: Self) -> bool {
        match self.repair {
            Repair::FenceFlag => graver.lines == self.lines,
            _ => graver.lines.iter().all(|line| self.lines.contains(line)),
        }
    }
}

/// The pairs that make up each finding, the gravest first. Those that another covers are left out.
/// `pairs` must be sorted.
pub fn cluster(pairs: &[Pair]) -> Vec<Vec<Pair>> {
    let mut clusters: Vec<Vec<Pair>> = Vec::new();
    let is_covered = |pair: &Pair| {
        let mut graver = pairs.iter().take_while(|other| other.repair < pair.repair);
        graver.any(|&other| pair.is_covered_by(other))
    };
    for &pair in pairs.iter().filter(|pair| !is_covered(pair)) {
        let mut own = vec![pair];
        while let Some(index) = clusters.iter().position(|other| belong_together(&own, other)) {
            own.extend(clusters.remove(index));
        }
        own.sort();
        clusters.push(own);
    }
    clusters.sort();
    clusters
}

/// Whether some two of the pairs race in both orders, as in a loop that has no barrier at all.
pub fn goes_both_ways(a: &[Pair], b: &[Pair]) -> bool {
    let is_reverse = |x: &Pair, y: &Pair| {
        x.repair == Repair::Barrier
            && x.lines[0] != x.lines[1]
            && [x.lines[1], x.lines[0]] == y.lines
    };
    a.iter().any(|x| b.iter().any(|y| is_reverse(x, y)))
}

/// Whether lines in a row each read what the one before has written to one object, as the steps of
/// an unrolled reduction do. That is one mistake, however many barriers it takes.
pub fn forms_steps(a: &[Pair], b: &[Pair]) -> bool {
    let leads_to = |x: &Pair, y: &Pair| {
        x.passed.is_some()
            && x.passed == y.passed
            && x.lines[1] == y.lines[0]
            && x.lines[0] < x.lines[1]
            && y.lines[0] < y.lines[1]
    };
    a.iter().any(|x| b.iter().any(|y| leads_to(x, y) || leads_to(y, x)))
}

fn belong_together(a: &[Pair], b: &[Pair]) -> bool {
    let lines = |pairs: &[Pair], side: usize| -> BTreeSet<Line> {
        pairs.iter().map(|pair| pair.lines[side]).collect()
    };
    let meet = |side, other| !lines(a, side).is_disjoint(&lines(b, other));
    if a[0].repair != b[0].repair {
        return false;
    }
    if a[0].repair == Repair::FenceFlag {
        return a[0].barrier == b[0].barrier;
    }
    if a[0].repair != Repair::Barrier {
        return meet(0, 0) || meet(1, 1) || meet(0, 1) || meet(1, 0);
    }
    // One barrier can follow all the earlier accesses, or precede all the later ones.
    let [earlier, later] = [0, 1].map(|side| &lines(a, side) | &lines(b, side));
    let ends = |lines: &BTreeSet<Line>| (lines.first().copied(), lines.last().copied());
    let ((first_earlier, last_earlier), (first_later, last_later)) = (ends(&earlier), ends(&later));
    let one_fits = !later.iter().any(|&it| first_earlier < Some(it) && Some(it) <= last_earlier)
        || !earlier.iter().any(|&it| first_later <= Some(it) && Some(it) < last_later);
    (meet(0, 0) || meet(1, 1)) && one_fits || goes_both_ways(a, b) || forms_steps(a, b)
}
