//! Decides which of a launch's faults are one and the same, and which only follow from another.

use std::collections::BTreeSet;

use super::tally::{Cause, Entry, Key, Line};
use crate::Kind;

/// The entries that make up each finding.
///
/// Races that share a line are one finding: one missing barrier makes several pairs of accesses
/// race. An object that a race or a stray write has spoiled gives no finding for its unset parts,
/// which the other work-item, or that write, was most likely meant to set.
pub(super) fn findings<'a>(
    entries: impl Iterator<Item = (&'a Key, &'a Entry)> + Clone,
) -> Vec<Vec<&'a Key>> {
    let spoiled: BTreeSet<_> = entries.clone().flat_map(|(_, entry)| &entry.spoiled).collect();
    let mut alone = Vec::new();
    let mut races: Vec<(Kind, BTreeSet<Line>, Vec<&Key>)> = Vec::new();
    for (key, _) in entries {
        match *key {
            (_, Cause::Origin(tag)) if spoiled.contains(&tag) => {}
            (kind, Cause::Lines(a, b)) => {
                let (mut lines, mut keys) = (BTreeSet::from([a, b]), vec![key]);
                let touches = |(other, lines, _): &mut (Kind, BTreeSet<Line>, _)| {
                    *other == kind && (lines.contains(&a) || lines.contains(&b))
                };
                for (_, more_lines, more_keys) in races.extract_if(.., touches) {
                    lines.extend(more_lines);
                    keys.extend(more_keys);
                }
                races.push((kind, lines, keys));
            }
            _ => alone.push(vec![key]),
        }
    }
    alone.extend(races.into_iter().map(|(.., keys)| keys));
    alone
}
