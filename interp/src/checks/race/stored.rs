//! Lets the race detector compare and write the values of a store.

use std::ops::Range;

use oclemu_race::{Run, Store};

use crate::batch::Strand;
use crate::code::MemoryInst;
use crate::memory::write_bits;

/// A store's values, and where the detector's offsets lead.
pub struct Stored<'a> {
    pub strand: &'a Strand,
    pub values: Values<'a>,
    pub start: *mut u8,
    pub spread: oclemu_lanes::Spread,
}

pub enum Values<'a> {
    Registers(&'a MemoryInst),
    Bytes(&'a [u8]),
}

impl Stored<'_> {
    fn address(&self, lane: u32, offset: u64) -> *mut u8 {
        // SAFETY: the table of copies is the execution's.
        self.start.wrapping_add(unsafe { self.spread.position(lane as usize, offset as usize) })
    }
}

impl Store for Stored<'_> {
    fn changes(&self, lane: u32, offset: u64, mut bytes: Range<u64>) -> bool {
        bytes.any(|at| {
            let index = (at - offset) as usize;
            let new = match self.values {
                Values::Bytes(bytes) => bytes[index],
                Values::Registers(inst) => {
                    (self.strand.get(inst.values[index / inst.size as usize], lane as usize)
                        >> (index % inst.size as usize * 8)) as u8
                }
            };
            // SAFETY: the bytes are those of an access that is in bounds.
            unsafe { self.address(lane, at).read() != new }
        })
    }

    fn write(&mut self, run: Run) {
        let start = self.address(run.lane, run.offset);
        // SAFETY: the run is in bounds, and its lanes are active.
        unsafe {
            match self.values {
                Values::Bytes(bytes) => start.copy_from(bytes.as_ptr(), bytes.len()),
                Values::Registers(inst)
                    if inst.size >= 4
                        && run.stride == inst.size
                        && inst.values.len() == 1
                        && !inst.values[0].is_uniform() =>
                {
                    let lanes = self
                        .strand
                        .file()
                        .add(inst.values[0].offset() + (run.lane * inst.size) as usize);
                    start.copy_from_nonoverlapping(lanes, (run.count * inst.size) as usize);
                }
                Values::Registers(inst) => {
                    for (lane, offset) in run.lanes() {
                        for (index, &value) in inst.values.iter().enumerate() {
                            let address = start
                                .add((offset - run.offset) as usize + index * inst.size as usize);
                            write_bits(address, inst.size, self.strand.get(value, lane as usize));
                        }
                    }
                }
            }
        }
    }
}
