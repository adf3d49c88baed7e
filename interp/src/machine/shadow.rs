//! How unset and tainted values are recorded: a shadow for a register's lane, a mark for a byte.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use oclemu_lanes::{Active, Mask};
use oclemu_plan::Register;
use smallvec::SmallVec;

use crate::Tag;
use crate::code::Code;
use crate::memory::Storage;

/// A bit for each byte that is not set, two flags, and the tag of the value's origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shadow(u32);

impl Shadow {
    pub const SET: Self = Self(0);
    /// Comes from a fault that has been reported.
    pub const TAINTED: Self = Self(Self::TAINT | Self::BYTES);
    /// Read from a work-item that did not take part.
    pub const ABSENT: Self = Self(Self::BYTES);

    const BYTES: u32 = 0xff;
    /// An operation made it, so it is more than a copy.
    const COMPUTED: u32 = 1 << 8;
    const TAINT: u32 = 1 << 9;
    const ORIGIN_SHIFT: u32 = 12;

    pub fn unset(origin: Tag) -> Self {
        Self(origin.0 << Self::ORIGIN_SHIFT | Self::BYTES)
    }

    pub fn is_unset(self) -> bool {
        self != Self::SET && !self.is_tainted()
    }

    pub fn is_tainted(self) -> bool {
        self.0 & Self::TAINT != 0
    }

    pub fn is_computed(self) -> bool {
        self.0 & Self::COMPUTED != 0
    }

    pub fn origin(self) -> Tag {
        Tag(self.0 >> Self::ORIGIN_SHIFT)
    }

    pub fn bytes(self) -> u8 {
        self.0 as u8
    }

    pub fn with_bytes(self, bytes: u8) -> Self {
        if bytes == 0 || self == Self::SET {
            Self::SET
        } else {
            Self(self.0 & !Self::BYTES | u32::from(bytes))
        }
    }

    /// The result of an operation in which every byte depends on every other.
    pub fn computed(self) -> Self {
        if self.is_unset() {
            Self(self.0 | Self::COMPUTED | Self::BYTES)
        } else {
            self.with_bytes(u8::MAX)
        }
    }

    /// An unset value outweighs a tainted one: it is a fault of its own.
    pub fn join(self, other: Self) -> Self {
        let kept = if self.is_unset() || other == Self::SET { self } else { other };
        kept.with_bytes(self.bytes() | other.bytes())
    }
}

/// Disjoint sets of lanes, none of them empty, each with what its lanes have in common.
pub type Partition<T = Shadow> = SmallVec<[(T, Mask); 2]>;

/// The shadows of a lane set's registers. Most have none, and cost nothing. The lanes of one that
/// has mostly share a shadow, so they are kept and followed as sets.
#[derive(Clone)]
pub struct Shadows {
    code: Arc<Code>,
    /// For each register, the lanes that are not `SET`. Empty until there are any.
    registers: Vec<Vec<(Shadow, Mask)>>,
    /// The `summary_bit` of each register that has a shadow, and how many have each bit.
    summary: u64,
    counts: [u32; u64::BITS as usize],
    /// Steps that use no register with a shadow, and how often others were asked for since.
    clear_steps: Range<u32>,
    misses: u32,
}

impl Shadows {
    pub fn new(code: Arc<Code>) -> Self {
        Self {
            code,
            registers: Vec::new(),
            summary: 0,
            counts: [0; _],
            clear_steps: 0..0,
            misses: 0,
        }
    }

    pub fn summary_bit(register: Register) -> u64 {
        1 << (register.0 % u64::BITS)
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.summary != 0
    }

    /// False if no register with one of these summary bits has a shadow.
    #[inline(always)]
    pub fn may_include(&self, summary: u64) -> bool {
        self.summary & summary != 0
    }

    #[inline]
    pub fn of(&self, register: Register) -> &[(Shadow, Mask)] {
        self.registers.get(register.index()).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn has(&self, register: Register) -> bool {
        !self.of(register).is_empty()
    }

    /// Some steps that use no register with a shadow. They are those around `pc` only once that has
    /// been asked often enough to repay the search. `align` moves their end back.
    #[inline]
    pub fn steps_clear_of(&mut self, pc: u32, align: impl FnOnce(u32) -> u32) -> Range<u32> {
        const PATIENCE: u32 = 16;
        const REACH: usize = 512;
        self.misses += u32::from(!self.clear_steps.contains(&pc));
        if self.misses == PATIENCE {
            let (code, at) = (&*self.code, pc as usize);
            let is_clear = |&pc: &usize| {
                let step = &code.plan.steps[pc];
                !self.may_include(code.summaries[pc])
                    || !step.operands.iter().chain(&step.results).any(|&it| self.has(it))
            };
            let before = (0..at).rev().take(REACH).take_while(is_clear).count() as u32;
            let after = (at..code.summaries.len()).take(REACH).take_while(is_clear).count() as u32;
            (self.clear_steps, self.misses) = (pc - before..align(pc + after), 0);
        }
        self.clear_steps.clone()
    }

    /// Whether an active lane of one of these registers has a shadow.
    pub fn any_in(&self, registers: &[Register], active: &Active) -> bool {
        let mut sets = registers.iter().flat_map(|&register| self.of(register));
        sets.any(|(_, lanes)| active.chunks().iter().any(|it| lanes.0[it.index()] & it.mask != 0))
    }

    pub fn get(&self, register: Register, lane: usize) -> Shadow {
        self.of(register).iter().find(|(_, lanes)| lanes.has(lane)).map_or(Shadow::SET, |it| it.0)
    }

    /// Splits `lanes` by their shadows in these registers, which `note` gathers with each
    /// register's index. Lanes that are set in all of them are left out.
    pub fn partition<T: Copy + Default>(
        &self,
        registers: &[Register],
        lanes: &Mask,
        note: impl Fn(&mut T, usize, Shadow),
    ) -> Partition<T> {
        let mut parts = Partition::<T>::new();
        for (index, &register) in registers.iter().enumerate() {
            for &(shadow, ref shadowed) in self.of(register) {
                let mut left = *shadowed & *lanes;
                let noted = |mut value| {
                    note(&mut value, index, shadow);
                    value
                };
                for at in 0..parts.len() {
                    let (value, part) = parts[at];
                    let common = part & left;
                    if common == part {
                        parts[at].0 = noted(value);
                    } else if !common.is_empty() {
                        parts[at].1 = part - common;
                        parts.push((noted(value), common));
                    }
                    left = left - common;
                }
                if !left.is_empty() {
                    parts.push((noted(T::default()), left));
                }
            }
        }
        parts
    }

    /// Splits `lanes` by the join of their shadows in these registers.
    pub fn joined(&self, registers: &[Register], lanes: &Mask) -> Partition {
        self.partition(registers, lanes, |all: &mut Shadow, _, shadow| *all = all.join(shadow))
    }

    #[inline]
    pub fn set(&mut self, register: Register, lane: usize, shadow: Shadow) {
        if self.get(register, lane) != shadow {
            self.set_lanes(register, &Mask::of(lane), shadow);
        }
    }

    /// A uniform register takes the shadow in all lanes, if there are any.
    pub fn set_lanes(&mut self, register: Register, lanes: &Mask, shadow: Shadow) {
        if shadow == Shadow::SET && !self.has(register) || lanes.is_empty() {
            return;
        }
        let lanes = if self.code.reg(register).is_uniform() { &Mask::ALL } else { lanes };
        self.change(register, |sets| {
            let mut is_new = shadow != Shadow::SET;
            sets.retain_mut(|(other, set)| {
                is_new &= *other != shadow;
                *set = if *other == shadow { *set | *lanes } else { *set - *lanes };
                !set.is_empty()
            });
            if is_new {
                sets.push((shadow, *lanes));
            }
        });
    }

    /// Takes these lanes' shadows from another register, or another set's.
    pub fn copy_lanes(&mut self, register: Register, lanes: &Mask, source: &[(Shadow, Mask)]) {
        self.set_lanes(register, lanes, Shadow::SET);
        for (shadow, set) in source {
            self.set_lanes(register, &(*set & *lanes), *shadow);
        }
    }

    #[inline]
    pub fn reset(&mut self, register: Register) {
        if self.has(register) {
            self.change(register, Vec::clear);
        }
    }

    pub fn clear(&mut self) {
        if self.any() {
            self.registers.iter_mut().for_each(Vec::clear);
            (self.summary, self.counts) = (0, [0; _]);
        }
    }

    fn change(&mut self, register: Register, edit: impl FnOnce(&mut Vec<(Shadow, Mask)>)) {
        self.registers.resize_with(self.code.regs.len(), Vec::new);
        let (sets, bit) = (&mut self.registers[register.index()], Self::summary_bit(register));
        let count = &mut self.counts[bit.trailing_zeros() as usize];
        *count -= u32::from(!sets.is_empty());
        if sets.is_empty() {
            (self.clear_steps, self.misses) = (0..0, 0);
        }
        edit(sets);
        *count += u32::from(!sets.is_empty());
        self.summary = if *count > 0 { self.summary | bit } else { self.summary & !bit };
    }
}

/// The shadows that a batch's marks stand for. A mark of zero is a set byte.
#[derive(Clone, Default)]
pub struct Origins(Vec<Shadow>);

impl Origins {
    const FIRST: u8 = Storage::NEVER_WRITTEN + 1;

    /// The shadow of a value whose bytes have these marks, in the allocation `backing`.
    pub fn shadow(&self, marks: u64, backing: Tag) -> Shadow {
        let bytes = marks.to_le_bytes().into_iter().enumerate().filter(|&(_, mark)| mark != 0);
        bytes.fold(Shadow::SET, |shadow, (index, mark)| {
            let known =
                mark.checked_sub(Self::FIRST).and_then(|index| self.0.get(usize::from(index)));
            shadow.join(known.copied().unwrap_or(Shadow::unset(backing)).with_bytes(1 << index))
        })
    }

    /// Memory that other batches see cannot name an origin, and forgets a taint.
    pub fn marks(&mut self, shadow: Shadow, is_shared: bool) -> u64 {
        if shadow == Shadow::SET || is_shared && shadow.is_tainted() {
            return 0;
        }
        let mark = if is_shared { None } else { self.intern(shadow.with_bytes(u8::MAX)) };
        let mark = mark.unwrap_or(if shadow.is_tainted() { 0 } else { Storage::NEVER_WRITTEN });
        u64::from_le_bytes(std::array::from_fn(|index| {
            if shadow.bytes() >> index & 1 != 0 { mark } else { 0 }
        }))
    }

    fn intern(&mut self, shadow: Shadow) -> Option<u8> {
        let index = self.0.iter().position(|&known| known == shadow).unwrap_or(self.0.len());
        let mark = u8::try_from(index).ok()?.checked_add(Self::FIRST)?;
        if index == self.0.len() {
            self.0.push(shadow);
        }
        Some(mark)
    }
}
