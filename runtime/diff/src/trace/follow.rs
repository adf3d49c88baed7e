//! Follows a wrong value from the work-item that loaded it to the one that stored it.

use rustc_hash::FxHashMap;

use super::Divergence;
use super::events::{Mismatch, Window, global_id, position};
use super::instrument::Site;
use crate::Error;
use crate::accesses::{self, Location};
use crate::emulation::Emulation;

/// Goes back from `start` through the stores that brought it a wrong value. `first` has each
/// work-item's first wrong value.
pub(super) fn follow(
    sites: &[Site],
    start: usize,
    first: &[Option<Mismatch>],
    emulation: &Emulation,
    window: &Window,
) -> Result<Divergence, Error> {
    let sources = tainted_loads(first, emulation, window)?;
    let mut chain = vec![start];
    while let Some(source) =
        chain.last().and_then(|&slot| sources[slot]).filter(|it| !chain.contains(it))
    {
        chain.push(source);
    }
    let mut steps = chain.into_iter().rev().filter_map(|slot| {
        Some((global_id(emulation.range(), window.items.start + slot as u64), first[slot]?))
    });
    let (work_item, Mismatch { site, device_site, emulator, device, .. }) =
        steps.next().expect("`start` has a mismatch");
    let through = steps.map(|(item, it)| (item, sites[it.site].place.clone())).collect();
    let Site { label: variable, place, .. } = sites[site].clone();
    let device_place = sites[device_site].place.clone();
    Ok(Divergence { place, device_place, work_item, variable, emulator, device, through })
}

/// For each work-item, the last other one whose store it loaded before it went wrong, of those
/// that had already gone wrong when they stored.
fn tainted_loads(
    first: &[Option<Mismatch>],
    emulation: &Emulation,
    window: &Window,
) -> Result<Vec<Option<usize>>, Error> {
    let trace = Location::Memory(emulation.inputs.arguments.memories.len() - 1);
    let (mut events, mut sources) = (vec![0; first.len()], vec![None; first.len()]);
    let mut tainted = FxHashMap::default();
    accesses::watch(emulation, |access| {
        let slot =
            position(emulation.range(), access.work_item).wrapping_sub(window.items.start) as usize;
        let Some(&Some(Mismatch { index, .. })) = first.get(slot) else {
            if access.writes && !tainted.is_empty() {
                access.bytes.for_each(|byte| _ = tainted.remove(&(access.location, byte)));
            }
            return;
        };
        if access.location == trace {
            events[slot] += usize::from(access.writes && window.is_counter(access.bytes.start));
            return;
        }
        for byte in access.bytes.map(|byte| (access.location, byte)) {
            if access.reads && events[slot] <= index {
                sources[slot] =
                    tainted.get(&byte).copied().filter(|&it| it != slot).or(sources[slot]);
            }
            // A store comes just before its own event.
            match (access.writes, events[slot] >= index) {
                (true, true) => _ = tainted.insert(byte, slot),
                (true, false) => _ = tainted.remove(&byte),
                _ => {}
            }
        }
    })?;
    Ok(sources)
}
