//! Lets the race detector compare and write the values of a store, while it holds their bytes.

use std::ops::Range;

use oclemu_image::Words;
use oclemu_lanes::{CHUNK, Copies};
use oclemu_race::{Run, Store};

use super::pixels::write_pixel;
use super::{Allocation, CheckedAccess, MemoryView, write_bits};
use crate::code::MemoryInst;
use crate::machine::{LaneSet, RegisterFile};

#[derive(Clone, Copy)]
pub(crate) enum StoredValues<'a> {
    Registers(&'a MemoryInst),
    /// As `Registers`, for all the active lanes.
    Checked(&'a CheckedAccess<'a>),
    /// For a single lane.
    Bytes(&'a [u8]),
    /// For the lanes of one chunk, with the size of a pixel.
    Pixels(&'a Words<CHUNK>, usize),
}

/// Offsets count from the start of the storage, or else of the local allocation.
pub(crate) struct PendingStore<'a> {
    registers: &'a RegisterFile,
    values: StoredValues<'a>,
    /// Set if all lanes can be written at once. Then the values are `Registers`.
    whole: Option<(&'a CheckedAccess<'a>, &'a LaneSet)>,
    start: *mut u8,
    size: u64,
    copies: Copies,
}

impl MemoryView {
    /// The allocation must not be private.
    pub fn pending_store<'a>(
        &'a self,
        allocation: &'a Allocation,
        lanes: &'a LaneSet,
        values: StoredValues<'a>,
    ) -> PendingStore<'a> {
        let (start, copies) = self.bytes_of(allocation);
        assert!(matches!(copies, Copies::Chunks(_)));
        let (start, size) = match allocation.storage() {
            Some((storage, _)) => (storage.as_ptr(), storage.len() as u64),
            None => (start, allocation.size),
        };
        let (values, whole) = match values {
            StoredValues::Checked(access) => {
                (StoredValues::Registers(access.inst), Some((access, lanes)))
            }
            values => (values, None),
        };
        PendingStore { registers: &lanes.registers, values, whole, start, size, copies }
    }
}

impl PendingStore<'_> {
    /// Panics unless `count` bytes from there are in bounds.
    #[inline(always)]
    fn address(&self, lane: u32, offset: u64, count: u64) -> *mut u8 {
        assert!(offset <= self.size && count <= self.size - offset);
        // SAFETY: the table of copies is the execution's.
        self.start.wrapping_add(unsafe { self.copies.position(lane as usize, offset as usize) })
    }
}

impl Store for PendingStore<'_> {
    fn changes(&self, lane: u32, offset: u64, mut bytes: Range<u64>) -> bool {
        if let StoredValues::Registers(inst) = self.values
            && bytes == (offset..offset + u64::from(inst.size))
        {
            let new =
                self.registers.get(inst.values[0], lane as usize) & inst.memory.access.ty.mask();
            // SAFETY: `address` checks the bounds.
            return new
                != unsafe {
                    super::read_bits(self.address(lane, offset, inst.size.into()), inst.size)
                };
        }
        bytes.any(|at| {
            let index = (at - offset) as usize;
            let new = match self.values {
                StoredValues::Bytes(bytes) => bytes[index],
                StoredValues::Pixels(words, _) => {
                    words[index / 4][lane as usize % CHUNK].to_le_bytes()[index % 4]
                }
                StoredValues::Registers(inst)
                | StoredValues::Checked(&CheckedAccess { inst, .. }) => {
                    let size = inst.size as usize;
                    self.registers.get(inst.values[index / size], lane as usize).to_le_bytes()
                        [index % size]
                }
            };
            // SAFETY: `address` checks the bounds.
            unsafe { self.address(lane, at, 1).read() != new }
        })
    }

    fn are_alike(&self, run: Run) -> bool {
        let StoredValues::Registers(inst) = self.values else { return false };
        inst.values.iter().all(|&value| {
            let first = self.registers.get(value, run.lane as usize);
            let mut lanes = run.lanes().map(|(lane, _)| lane as usize);
            value.is_uniform() || lanes.all(|lane| self.registers.get(value, lane) == first)
        })
    }

    fn write_all(&mut self, runs: &[Run]) {
        match self.whole {
            Some((access, lanes)) => access.store(lanes),
            None => runs.iter().for_each(|&run| self.write(run)),
        }
    }

    #[inline]
    fn write(&mut self, run: Run) {
        match self.values {
            StoredValues::Registers(inst) if run.count == 1 && inst.size == inst.bytes => {
                let bits = self.registers.get(inst.values[0], run.lane as usize);
                // SAFETY: `address` checks the bounds.
                unsafe {
                    write_bits(
                        self.address(run.lane, run.offset, inst.size.into()),
                        inst.size,
                        bits,
                    )
                }
            }
            _ => self.write_run(run),
        }
    }
}

/// Writes the values of each lane side by side. `from` gives where they start and their stride.
///
/// # Safety
/// There must be `count` lanes on both sides, of which those in registers have 32 bits or more.
#[inline(always)]
unsafe fn interleave<T, const N: usize>(
    to: *mut u8,
    stride: usize,
    count: usize,
    from: [(*const u8, usize); N],
    narrow: impl Fn(u32) -> T,
) {
    for lane in 0..count {
        // SAFETY: by the caller's promise.
        unsafe {
            let values =
                from.map(|(start, stride)| narrow(start.add(lane * stride).cast::<u32>().read()));
            to.add(lane * stride).cast::<[T; N]>().write_unaligned(values);
        }
    }
}

impl PendingStore<'_> {
    fn write_run(&mut self, run: Run) {
        let inst = match self.values {
            StoredValues::Registers(inst) | StoredValues::Checked(&CheckedAccess { inst, .. }) => {
                inst
            }
            StoredValues::Pixels(words, size) => {
                assert!(size.is_power_of_two() && size <= 16);
                for (lane, offset) in run.lanes() {
                    let address = self.address(lane, offset, size as u64);
                    // SAFETY: `address` has checked the bounds.
                    unsafe { write_pixel(address, size, words, lane as usize) };
                }
                return;
            }
            StoredValues::Bytes(bytes) => {
                let start = self.address(run.lane, run.offset, bytes.len() as u64);
                // SAFETY: `address` has checked the bounds.
                return unsafe { start.copy_from(bytes.as_ptr(), bytes.len()) };
            }
        };
        let (size, stride, count) = (inst.size as usize, run.stride as usize, run.count as usize);
        let start = self.address(
            run.lane,
            run.offset,
            ((count - 1) * stride) as u64 + u64::from(inst.bytes),
        );
        if let (&[a, b, c, d], 1 | 4) = (&inst.values[..], size) {
            let from =
                [a, b, c, d].map(|value| self.registers.run(value, run.lane as usize, count));
            // SAFETY: `address` and `run` have checked both sides.
            return unsafe {
                match size {
                    1 => interleave(start, stride, count, from, |bits| bits as u8),
                    _ => interleave(start, stride, count, from, |bits| bits),
                }
            };
        }
        for (index, &value) in inst.values.iter().enumerate() {
            let (from, from_stride) = self.registers.run(value, run.lane as usize, count);
            // SAFETY: `address` and `run` have checked both sides, and a lane holds a whole value.
            unsafe {
                let to = start.add(index * size);
                let copy = |size| {
                    for lane in 0..count {
                        let bits = super::read_bits(from.add(lane * from_stride), size);
                        write_bits(to.add(lane * stride), size, bits);
                    }
                };
                match size {
                    _ if (stride, from_stride) == (size, size) => {
                        to.copy_from_nonoverlapping(from, count * size)
                    }
                    1 => copy(1),
                    2 => copy(2),
                    4 => copy(4),
                    _ => copy(8),
                }
            }
        }
    }
}
