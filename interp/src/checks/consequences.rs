//! Decides which of a launch's faults are one and the same, and which only follow from another.

use std::collections::BTreeSet;

use super::race::cluster;
use super::tally::{Cause, Entry, Key};
use crate::Kind;

/// The entries that make up each finding.
///
/// Races that one change would mend are one finding. An object that a race or a stray write has
/// spoiled gives no finding for its unset parts, which the other work-item, or that write, was most
/// likely meant to set.
pub(super) fn findings<'a>(
    entries: impl Iterator<Item = (&'a Key, &'a Entry)> + Clone,
) -> Vec<Vec<Key>> {
    let spoiled: BTreeSet<_> = entries.clone().flat_map(|(_, entry)| &entry.spoiled).collect();
    let keys = entries.map(|(&key, _)| key);
    let is_alone = |key: &Key| match key.1 {
        Cause::Origin(tag) => !spoiled.contains(&tag),
        cause => cause.pair().is_none(),
    };
    let mut findings: Vec<_> = keys.clone().filter(is_alone).map(|key| vec![key]).collect();
    for kind in [Kind::DataRace, Kind::SameValueRace] {
        let own = keys.clone().filter(|key| key.0 == kind);
        let pairs: Vec<_> = own.filter_map(|key| key.1.pair()).collect();
        let as_keys = |pairs: Vec<_>| pairs.into_iter().map(|it| (kind, Cause::Race(it))).collect();
        findings.extend(cluster(&pairs).into_iter().map(as_keys));
    }
    findings
}
