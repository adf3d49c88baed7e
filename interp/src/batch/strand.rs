//! Lanes that share a register file and take turns by the rule "earliest step first".
//!
//! A batch starts as one strand. Lanes that spin are split off with a copy of the registers, so
//! that the others can run out of turn; they join again at the next barrier.

use oclemu_lanes::{Active, CHUNK, MAX_CHUNKS, Mask, Pattern, Place};
use oclemu_plan::{Class, Register};

use crate::Execution;
use crate::checks::unset::Shadows;
use crate::code::Code;
use crate::memory::Arena;

#[derive(Clone)]
pub struct Strand {
    /// The next step of the active lanes.
    pub pc: u32,
    pub active: Active,
    /// The other lanes with their next steps, the earliest last.
    waiting: Vec<(u32, Mask)>,
    /// The earliest of those steps, or `u32::MAX`.
    next_waiting: u32,
    pub registers: Arena,
    pub shadows: Shadows,
    lanes: usize,
    /// Whether it waits at a barrier, and whether it was found to spin without effect.
    pub is_blocked: bool,
    pub is_stuck: bool,
}

impl Strand {
    pub fn new(execution: &Execution) -> Self {
        let lanes = execution.shape.lanes();
        Self {
            pc: 0,
            active: Active::default(),
            waiting: Vec::new(),
            next_waiting: u32::MAX,
            registers: Arena::zeroed(execution.code.bytes),
            shadows: Shadows::new(execution.code.clone(), lanes),
            lanes,
            is_blocked: false,
            is_stuck: false,
        }
    }

    pub fn start(&mut self, pc: u32, lanes: &Mask) {
        self.pc = pc;
        self.active.set(lanes, self.lanes / CHUNK);
        self.shadows.clear();
        (self.is_blocked, self.is_stuck) = (false, false);
    }

    #[inline(always)]
    pub fn file(&self) -> *mut u8 {
        self.registers.start()
    }

    #[inline]
    pub fn get(&self, place: Place, lane: usize) -> u64 {
        let (address, bytes) = self.address(place, lane);
        // SAFETY: `address` checks the lane, and places come from the code that sized the file.
        unsafe { crate::memory::read_bits(address, bytes) }
    }

    #[inline]
    pub fn set(&mut self, place: Place, lane: usize, bits: u64) {
        let (address, bytes) = self.address(place, lane);
        // SAFETY: as in `get`.
        unsafe { crate::memory::write_bits(address, bytes, bits) }
    }

    #[inline(always)]
    fn address(&self, place: Place, lane: usize) -> (*mut u8, u32) {
        assert!(lane < self.lanes);
        let (lane, bytes) =
            if place.is_uniform() { (0, 8) } else { (lane, if place.is_wide() { 8 } else { 4 }) };
        (self.file().wrapping_add(place.offset() + lane * bytes as usize), bytes)
    }

    #[inline(always)]
    pub fn pattern(&self, place: Place) -> *mut Pattern {
        self.file().wrapping_add(place.offset()).cast()
    }

    /// Makes accesses work the pattern out afresh.
    pub fn void_pattern(&mut self, place: Place) {
        // SAFETY: the place is a pattern in the file.
        unsafe { (*self.pattern(place)).valid = false }
    }

    /// Sends the active lanes ahead to `target`. Returns the step that runs next.
    #[inline(always)]
    pub fn jump(&mut self, target: u32) -> u32 {
        if target < self.next_waiting { target } else { self.overtake(target) }
    }

    fn overtake(&mut self, target: u32) -> u32 {
        let index = self.waiting_at(target);
        self.active.add_to(&mut self.waiting[index].1);
        self.resume().unwrap_or(target)
    }

    /// Parts the active lanes: those in `taken`, which has a word for each chunk, go to `then`.
    pub fn split(&mut self, taken: &[u32; MAX_CHUNKS], then: u32, otherwise: u32) -> u32 {
        if then != otherwise {
            let index = self.waiting_at(then.max(otherwise));
            self.active.split(
                taken,
                if then < otherwise { 0 } else { u32::MAX },
                &mut self.waiting[index].1,
            );
        }
        self.jump(then.min(otherwise))
    }

    fn waiting_at(&mut self, pc: u32) -> usize {
        let index = self.waiting.iter().rposition(|&(other, _)| other >= pc);
        if let Some(index) = index.filter(|&index| self.waiting[index].0 == pc) {
            return index;
        }
        let index = index.map_or(0, |index| index + 1);
        self.waiting.insert(index, (pc, Mask::EMPTY));
        self.next_waiting = self.next_waiting.min(pc);
        index
    }

    /// Replaces the active lanes with the earliest waiting ones, and returns their step.
    pub fn resume(&mut self) -> Option<u32> {
        let Some((pc, lanes)) = self.waiting.last() else {
            self.active.set(&Mask::EMPTY, 0);
            return None;
        };
        self.pc = *pc;
        self.active.set(lanes, self.lanes / CHUNK);
        self.waiting.truncate(self.waiting.len() - 1);
        self.next_waiting = self.waiting.last().map_or(u32::MAX, |&(pc, _)| pc);
        Some(self.pc)
    }

    #[inline(always)]
    pub fn next_waiting(&self) -> u32 {
        self.next_waiting
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn positions(&self) -> impl Iterator<Item = (u32, Mask)> {
        let active = (!self.active.chunks().is_empty()).then(|| (self.pc, self.active.mask()));
        active.into_iter().chain(self.waiting.iter().rev().copied())
    }

    /// Makes these the active lanes, and the only ones until `take_back`. Returns the waiting ones.
    pub fn set_aside(&mut self, lanes: &Mask) -> Vec<(u32, Mask)> {
        self.active.set(lanes, self.lanes / CHUNK);
        self.next_waiting = u32::MAX;
        std::mem::take(&mut self.waiting)
    }

    /// Renames its lanes, and adds those that were set aside. Returns the next step.
    pub fn take_back(&mut self, aside: Vec<(u32, Mask)>, rename: impl Fn(Mask) -> Mask) -> u32 {
        let own: Vec<_> = self.positions().collect();
        self.waiting = aside;
        for (pc, lanes) in own {
            let index = self.waiting_at(pc);
            self.waiting[index].1 |= rename(lanes);
        }
        self.resume().unwrap_or(self.pc)
    }

    /// Takes the active lanes out as a strand of their own. The earliest waiting ones take over.
    pub fn split_off(&mut self) -> Self {
        let split = Self { waiting: Vec::new(), next_waiting: u32::MAX, ..self.clone() };
        self.resume();
        (self.is_blocked, self.is_stuck) = (false, false);
        split
    }

    /// Takes the other active lanes out, as a strand that waits at this step.
    pub fn block_all_but(&mut self, going: &Mask) -> Self {
        let mut blocked = Self { waiting: Vec::new(), next_waiting: u32::MAX, ..self.clone() };
        blocked.active.set(&(self.active.mask() - *going), self.lanes / CHUNK);
        (blocked.is_blocked, blocked.is_stuck) = (true, false);
        self.active.set(going, self.lanes / CHUNK);
        blocked
    }

    /// Takes over the active lanes of a strand that is at the same step.
    pub fn absorb(&mut self, other: &mut Self, code: &Code) {
        let lanes = other.active.mask();
        for (index, (&class, &place)) in code.plan.registers.iter().zip(&code.places).enumerate() {
            match class {
                Class::Uniform => {}
                Class::Pattern => self.void_pattern(place),
                Class::Narrow | Class::Wide => {
                    let register = Register::new(index);
                    for lane in lanes.lanes() {
                        self.set(place, lane, other.get(place, lane));
                        self.shadows.set(register, lane, other.shadows.get(register, lane));
                    }
                }
            }
        }
        self.active.set(&(self.active.mask() | lanes), self.lanes / CHUNK);
        other.resume();
        (other.is_blocked, other.is_stuck) = (false, false);
    }

    /// Whether the same lanes are at the same step, with the same values.
    pub fn repeats(&self, earlier: &Self, code: &Code) -> bool {
        let same = |place: Place, lane| self.get(place, lane) == earlier.get(place, lane);
        let mut registers = code.plan.registers.iter().zip(&code.places);
        self.pc == earlier.pc
            && self.active.chunks() == earlier.active.chunks()
            && registers.all(|(class, &place)| match class {
                Class::Pattern => true,
                Class::Uniform => same(place, 0),
                Class::Narrow | Class::Wide => self
                    .active
                    .chunks()
                    .iter()
                    .flat_map(|chunk| chunk.lanes())
                    .all(|lane| same(place, lane)),
            })
    }
}
