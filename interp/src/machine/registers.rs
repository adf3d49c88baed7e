//! A register file, and the vector loops that work on it.
//!
//! The loops use raw pointers and check nothing. They are sound because `Code::link` lays out the
//! file and binds each loop to registers of that layout, whose widths the plan gives, and because
//! a lane set has no chunk beyond its file. A file is only ever given the loops of its own `Code`.
//! Builds with debug assertions check the bounds of every operand as well.

use oclemu_lanes::{
    AnalyzeLoop, CHUNK, Chunk, MAX_CHUNKS, Mask, MoveLoop, OpLoop, Operands, Pattern, Reg, TestLoop,
};

use crate::memory::{Arena, read_bits, write_bits};

pub struct VectorOp {
    pub run: OpLoop,
    pub operands: Operands,
}

pub struct VectorTest {
    pub run: TestLoop,
    pub operands: Operands,
}

pub struct VectorMove {
    pub run: MoveLoop,
    pub to: Reg,
    pub from: Reg,
}

/// Works out the pattern of a varying index.
pub struct Analysis {
    pub run: AnalyzeLoop,
    pub index: Reg,
    pub unit: u32,
    pub to: Reg,
}

#[derive(Clone)]
pub struct RegisterFile {
    bytes: Arena,
    lanes: usize,
}

impl RegisterFile {
    pub fn new(bytes: usize, lanes: usize) -> Self {
        Self { bytes: Arena::zeroed(bytes), lanes }
    }

    /// A whole number of chunks.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// For the loops that move values to and from memory, and for threaded ops.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u8 {
        self.bytes.start()
    }

    /// Where a lane's value is, and its size.
    #[inline(always)]
    fn address(&self, reg: Reg, lane: usize) -> (*mut u8, u32) {
        assert!(lane < self.lanes);
        let (lane, size) =
            if reg.is_uniform() { (0, 8) } else { (lane, if reg.is_wide() { 8 } else { 4 }) };
        let offset = reg.offset() + lane * size as usize;
        debug_assert!(offset + size as usize <= self.bytes.len());
        (self.as_ptr().wrapping_add(offset), size)
    }

    #[inline(always)]
    fn debug_check(&self, regs: &[Reg], chunks: &[Chunk]) {
        if let (Some(last), true) = (chunks.last(), cfg!(debug_assertions)) {
            regs.iter().for_each(|&reg| _ = self.address(reg, last.lane as usize + CHUNK - 1));
        }
    }

    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        let (address, size) = self.address(reg, lane);
        // SAFETY: `address` has checked the lane, and the register is of this file's layout.
        unsafe { read_bits(address, size) }
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, lane: usize, bits: u64) {
        let (address, size) = self.address(reg, lane);
        // SAFETY: as in `get`.
        unsafe { write_bits(address, size, bits) }
    }

    #[inline(always)]
    pub fn uniform(&self, reg: Reg) -> u64 {
        debug_assert!(reg.is_uniform() && reg.offset() < self.bytes.len());
        // SAFETY: the register is of this file's layout, and none is smaller than this.
        unsafe { self.as_ptr().add(reg.offset()).cast::<u64>().read() }
    }

    /// Where the values of `count` lanes start, and the bytes from one to the next.
    #[inline(always)]
    pub fn run(&self, reg: Reg, first: usize, count: usize) -> (*const u8, usize) {
        assert!(first + count <= self.lanes);
        let (start, size) = self.address(reg, first);
        (start, if reg.is_uniform() { 0 } else { size as usize })
    }

    /// Those of `lanes` in which a register has this value.
    pub fn lanes_equal(&self, reg: Reg, bits: u64, lanes: &Mask) -> Mask {
        let mut equal = Mask::EMPTY;
        for (index, &mask) in lanes.0.iter().enumerate().filter(|(_, mask)| **mask != 0) {
            let values = self.chunk(reg, Chunk { lane: (index * CHUNK) as u32, mask });
            let same = if values == [bits; CHUNK] {
                u32::MAX
            } else {
                values.iter().rfold(0, |same, &value| same << 1 | u32::from(value == bits))
            };
            equal.0[index] = mask & same;
        }
        equal
    }

    /// The values of all lanes of a chunk, active or not.
    #[inline(always)]
    pub fn chunk(&self, reg: Reg, chunk: Chunk) -> [u64; CHUNK] {
        let (start, size) = self.address(reg, chunk.index() * CHUNK);
        // SAFETY: as in `get`, and the file has whole chunks.
        unsafe {
            match size {
                _ if reg.is_uniform() => [start.cast::<u64>().read(); CHUNK],
                8 => start.cast::<[u64; CHUNK]>().read(),
                _ => start.cast::<[u32; CHUNK]>().read().map(u64::from),
            }
        }
    }

    /// As `chunk`, for a register of up to 32 bits.
    #[inline(always)]
    pub fn narrow_chunk(&self, reg: Reg, chunk: Chunk) -> [u32; CHUNK] {
        debug_assert!(!reg.is_wide());
        let start = self.address(reg, chunk.index() * CHUNK).0;
        if reg.is_uniform() {
            return [self.uniform(reg) as u32; CHUNK];
        }
        // SAFETY: as in `chunk`.
        unsafe { start.cast::<[u32; CHUNK]>().read() }
    }

    /// Also changes the chunk's inactive lanes, as every loop may for its result.
    #[inline(always)]
    pub fn set_chunk<T: Copy + Into<u64>>(&mut self, reg: Reg, chunk: Chunk, values: &[T; CHUNK]) {
        let (start, size) = self.address(reg, chunk.index() * CHUNK);
        let first = chunk.mask.trailing_zeros() as usize % CHUNK;
        // SAFETY: as in `chunk`.
        unsafe {
            match size {
                _ if reg.is_uniform() => start.cast::<u64>().write(values[first].into()),
                8 => (0..CHUNK).for_each(|at| start.cast::<u64>().add(at).write(values[at].into())),
                _ => {
                    for (at, &value) in values.iter().enumerate() {
                        start.cast::<u32>().add(at).write(value.into() as u32);
                    }
                }
            }
        }
    }

    /// Gives the first lanes of a varying register `first` plus their step.
    pub fn fill(&mut self, reg: Reg, first: u64, steps: &[u32]) {
        assert!(!reg.is_uniform() && steps.len() <= self.lanes);
        let start = self.address(reg, 0).0;
        // SAFETY: the register has this many lanes, and `&mut self` excludes other references.
        unsafe {
            if reg.is_wide() {
                let lanes = std::slice::from_raw_parts_mut(start.cast::<u64>(), steps.len());
                for (lane, &step) in lanes.iter_mut().zip(steps) {
                    *lane = first.wrapping_add(step.into());
                }
            } else {
                let lanes = std::slice::from_raw_parts_mut(start.cast::<u32>(), steps.len());
                for (lane, &step) in lanes.iter_mut().zip(steps) {
                    *lane = (first as u32).wrapping_add(step);
                }
            }
        }
    }

    /// Returns how many chunks it did. It stops before one that needs the scalar definition.
    #[inline(always)]
    pub fn apply(&mut self, op: &VectorOp, chunks: &[Chunk]) -> usize {
        self.debug_check(&op.operands.sources, chunks);
        self.debug_check(&[op.operands.result], chunks);
        // SAFETY: see the module's comment.
        unsafe { (op.run)(self.as_ptr(), &op.operands, chunks) }
    }

    /// Sets a word of `holds` for each chunk. Returns whether it holds in any lane, and whether it
    /// fails in any.
    #[inline(always)]
    pub fn test(
        &self,
        test: &VectorTest,
        chunks: &[Chunk],
        holds: &mut [u32; MAX_CHUNKS],
    ) -> (bool, bool) {
        self.debug_check(&test.operands.sources, chunks);
        // SAFETY: see the module's comment.
        unsafe { (test.run)(self.as_ptr(), &test.operands, chunks, holds) }
    }

    #[inline(always)]
    pub fn copy(&mut self, copy: &VectorMove, chunks: &[Chunk]) {
        self.debug_check(&[copy.to, copy.from], chunks);
        // SAFETY: see the module's comment.
        unsafe { (copy.run)(self.as_ptr(), copy.to, copy.from, chunks) }
    }

    #[inline(always)]
    pub fn analyze(&mut self, analysis: &Analysis, chunks: &[Chunk]) {
        let &Analysis { run, index, unit, to } = analysis;
        self.debug_check(&[index], chunks);
        // SAFETY: see the module's comment.
        unsafe { run(self.as_ptr(), index, unit, chunks, self.pattern(to)) }
    }

    /// A pattern register is as long as the file's lanes need, so no reference to it can be made.
    #[inline(always)]
    pub fn pattern(&self, reg: Reg) -> *mut Pattern {
        debug_assert!(reg.offset() + Pattern::size(self.lanes) <= self.bytes.len());
        self.as_ptr().wrapping_add(reg.offset()).cast()
    }

    /// The lowest and the highest index of a pattern, unless it is void.
    #[inline]
    pub fn pattern_range(&self, reg: Reg) -> Option<[i64; 2]> {
        let pattern = self.pattern(reg);
        // SAFETY: the register is a pattern of this file.
        let (valid, pivot, ends) =
            unsafe { ((*pattern).valid, (*pattern).pivot, [(*pattern).min, (*pattern).max]) };
        valid.then(|| ends.map(|distance| pivot.wrapping_add(distance.into())))
    }

    /// Makes accesses work the pattern out afresh.
    pub fn void_pattern(&mut self, reg: Reg) {
        // SAFETY: as in `pattern_range`.
        unsafe { (*self.pattern(reg)).valid = false }
    }
}
