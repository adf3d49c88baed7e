//! Pointers that a kernel stores as integers or bytes. Every device has its buffers at other addresses.
//!
//! An aligned word is taken for a pointer if on the emulator it leads into an allocation, or just past
//! it. The device's pointers into one buffer must agree on where that buffer starts.

use std::collections::BTreeMap;

use oclemu_capture::Recording;
use oclemu_interp::{Execution, Pointer, Purpose};
use oclemu_ir::AddressSpace;

use crate::judge::Suspect;
use crate::{Cause, Error, Subject};

impl Subject<'_> {
    /// Takes out the suspects that differ only as addresses do, and gives them with that cause.
    pub(crate) fn take_addresses(
        &self,
        suspects: &mut Vec<Suspect>,
        recording: &Recording,
    ) -> Result<Vec<Suspect>, Error> {
        if suspects.iter().all(|it| it.emulator.scalar.is_float()) {
            return Ok(Vec::new());
        }
        let (launch, options, _) = self.emulation.launch(self.module().clone())?;
        let execution = Execution::new(&launch, &options, Purpose::Run)?;
        // The allocation that a suspect points into, and where that would start on the device.
        let start_of = |suspect: &Suspect| {
            let word = |bytes: &[u8]| {
                Some(u64::from_le_bytes(*bytes.get(suspect.offset / 8 * 8..)?.first_chunk()?))
            };
            let index = self.outputs.binary_search_by_key(&suspect.slot, |it| it.slot).ok()?;
            let pointer = Pointer(word(&self.outputs[index].bytes)?);
            let allocation = execution.allocation(pointer.tag());
            if allocation.size == 0 || !allocation.holds(pointer.offset(), 0) {
                return None;
            }
            let address = word(self.device_bytes(&recording.results, suspect.slot))?;
            let start = match allocation.space {
                // Each group or work-item has its own, which may start at zero.
                AddressSpace::Local | AddressSpace::Private => 0,
                _ => address.checked_sub(pointer.offset() as u64).filter(|&start| start > 0)?,
            };
            // A word that the device has left alone is no pointer.
            let initial = word(self.initial_bytes(suspect.slot))?;
            (start == 0 || address != initial).then_some((pointer.tag(), start))
        };
        let mut votes = BTreeMap::<_, u64>::new();
        suspects.iter().filter_map(start_of).for_each(|it| *votes.entry(it).or_default() += 1);
        let mut votes = Vec::from_iter(votes);
        votes.sort_by_key(|&(_, count)| count);
        // Of an allocation's starts, the last stays, which has the most votes.
        let starts: BTreeMap<_, _> = votes.into_iter().map(|(start, _)| start).collect();
        let agrees = |it: &mut Suspect| start_of(it).is_some_and(|(tag, at)| starts[&tag] == at);
        let mut addresses = Vec::from_iter(suspects.extract_if(.., agrees));
        addresses.iter_mut().for_each(|it| it.cause = Some(Cause::Addresses));
        Ok(addresses)
    }
}
