//! Lanes that share a register file and take turns by the rule "earliest step first".
//!
//! A batch starts as one set. Lanes that spin are split off with a copy of the registers, so that
//! the others can run out of turn; they join again at the next barrier.

#![forbid(unsafe_code)]

use oclemu_lanes::{Active, CHUNK, MAX_CHUNKS, Mask};
use oclemu_plan::{Class, Register};

use super::{RegisterFile, Shadows};
use crate::Execution;
use crate::code::Code;

#[derive(Clone)]
pub struct LaneSet {
    /// The next step of the active lanes.
    pub pc: u32,
    pub active: Active,
    /// The other lanes with their next steps, the earliest last.
    waiting: Vec<(u32, Mask)>,
    /// The earliest of those steps, or `u32::MAX`.
    next_waiting: u32,
    pub registers: RegisterFile,
    pub shadows: Shadows,
    /// Whether it waits at a barrier, and whether it was found to spin without effect.
    pub is_blocked: bool,
    pub is_stuck: bool,
}

impl LaneSet {
    pub fn new(execution: &Execution) -> Self {
        Self {
            pc: 0,
            active: Active::default(),
            waiting: Vec::new(),
            next_waiting: u32::MAX,
            registers: RegisterFile::new(execution.code.bytes, execution.shape.lanes()),
            shadows: Shadows::new(execution.code.clone()),
            is_blocked: false,
            is_stuck: false,
        }
    }

    pub fn start(&mut self, pc: u32, lanes: &Mask) {
        self.pc = pc;
        self.activate(lanes);
        self.shadows.clear();
        (self.is_blocked, self.is_stuck) = (false, false);
    }

    #[inline(always)]
    fn activate(&mut self, lanes: &Mask) {
        self.active.set(lanes, self.registers.lanes() / CHUNK);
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
        self.active.set(lanes, self.registers.lanes() / CHUNK);
        self.waiting.truncate(self.waiting.len() - 1);
        self.next_waiting = self.waiting.last().map_or(u32::MAX, |&(pc, _)| pc);
        Some(self.pc)
    }

    #[inline(always)]
    pub fn next_waiting(&self) -> u32 {
        self.next_waiting
    }

    /// The next step of the active lanes, and then each `Call` step that led there.
    pub fn call_chain(&self, code: &Code) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.pc), move |&pc| {
            let routine = &code.plan.routines[code.plan.routine_at(pc).index()];
            code.plan.caller(routine.function, |link| self.registers.get(code.reg(link), 0))
        })
    }

    /// Whether both have come to one step through the same calls.
    pub fn is_at_same_step(&self, other: &Self, code: &Code) -> bool {
        self.call_chain(code).eq(other.call_chain(code))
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
        self.activate(lanes);
        self.next_waiting = u32::MAX;
        std::mem::take(&mut self.waiting)
    }

    /// Undoes `set_aside` once no lane waits. These lanes are active, and go on at `pc`.
    pub fn put_back(&mut self, aside: Vec<(u32, Mask)>, lanes: &Mask, pc: u32) {
        debug_assert!(self.waiting.is_empty());
        self.activate(lanes);
        self.next_waiting = aside.last().map_or(u32::MAX, |&(pc, _)| pc);
        self.waiting = aside;
        self.pc = self.jump(pc);
    }

    /// Renames its lanes, and adds those that were set aside.
    pub fn take_back(&mut self, aside: Vec<(u32, Mask)>, rename: impl Fn(Mask) -> Mask) {
        let own: Vec<_> = self.positions().collect();
        self.waiting = aside;
        for (pc, lanes) in own {
            let index = self.waiting_at(pc);
            self.waiting[index].1 |= rename(lanes);
        }
        self.resume();
    }

    /// Takes the active lanes out as a set of their own. The earliest waiting ones take over.
    pub fn split_off(&mut self) -> Self {
        let split = Self { waiting: Vec::new(), next_waiting: u32::MAX, ..self.clone() };
        self.resume();
        (self.is_blocked, self.is_stuck) = (false, false);
        split
    }

    /// Takes the other active lanes out, as a set that waits at this step.
    pub fn block_all_but(&mut self, going: &Mask) -> Self {
        let mut blocked = Self { waiting: Vec::new(), next_waiting: u32::MAX, ..self.clone() };
        blocked.activate(&(self.active.mask() - *going));
        (blocked.is_blocked, blocked.is_stuck) = (true, false);
        self.activate(going);
        blocked
    }

    /// Takes over the active lanes of a set that is at the same step.
    pub fn absorb(&mut self, other: &mut Self, code: &Code) {
        let lanes = other.active.mask();
        for (index, (&class, &reg)) in code.plan.registers.iter().zip(&code.regs).enumerate() {
            match class {
                Class::Uniform => {}
                Class::Pattern => self.registers.void_pattern(reg),
                Class::Narrow | Class::Wide => {
                    let register = Register::new(index);
                    for lane in lanes.lanes() {
                        self.registers.set(reg, lane, other.registers.get(reg, lane));
                    }
                    self.shadows.copy_lanes(register, &lanes, other.shadows.of(register));
                }
            }
        }
        self.activate(&(self.active.mask() | lanes));
        other.resume();
        (other.is_blocked, other.is_stuck) = (false, false);
    }

    /// Whether the same lanes are at the start of the same loop, with the same values in use.
    pub fn repeats(&self, earlier: &Self, code: &Code) -> bool {
        let same = |reg, lane| self.registers.get(reg, lane) == earlier.registers.get(reg, lane);
        let live = code.live_in_loop(self.pc);
        let is_live =
            |index| live.is_none_or(|live| live.binary_search(&Register::new(index)).is_ok());
        let all = code.plan.registers.iter().zip(&code.regs).enumerate();
        let mut registers = all.filter(|&(index, _)| is_live(index)).map(|(_, register)| register);
        self.is_at_same_step(earlier, code)
            && self.active.chunks() == earlier.active.chunks()
            && registers.all(|(class, &reg)| match class {
                Class::Pattern => true,
                Class::Uniform => same(reg, 0),
                Class::Narrow | Class::Wide => self
                    .active
                    .chunks()
                    .iter()
                    .flat_map(|chunk| chunk.lanes())
                    .all(|lane| same(reg, lane)),
            })
    }
}
