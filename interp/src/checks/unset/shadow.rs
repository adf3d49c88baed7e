//! How unset and tainted values are recorded: a shadow for a register's lane, a mark for a byte.

use std::sync::Arc;

use oclemu_lanes::{Active, Mask};
use oclemu_plan::{Register, Step};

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

/// The shadows of a strand's registers. Most have none, and cost nothing.
#[derive(Clone)]
pub struct Shadows {
    code: Arc<Code>,
    lanes: usize,
    /// For each register that has had a shadow: those of its lanes, and how many are not `SET`.
    registers: Vec<(Vec<Shadow>, u32)>,
    /// How many registers have such a lane.
    marked: u32,
}

impl Shadows {
    pub fn new(code: Arc<Code>, lanes: usize) -> Self {
        Self { code, lanes, registers: Vec::new(), marked: 0 }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.marked > 0
    }

    #[inline]
    pub fn has(&self, register: Register) -> bool {
        self.registers.get(register.index()).is_some_and(|&(_, count)| count > 0)
    }

    /// Whether a step reads or overwrites a shadow.
    #[inline]
    pub fn touch(&self, step: &Step) -> bool {
        self.any() && step.operands.iter().chain(&step.results).any(|&register| self.has(register))
    }

    pub fn get(&self, register: Register, lane: usize) -> Shadow {
        match self.registers.get(register.index()) {
            Some((lanes, 1..)) => *lanes.get(lane).unwrap_or(&lanes[0]),
            _ => Shadow::SET,
        }
    }

    pub fn set(&mut self, register: Register, lane: usize, shadow: Shadow) {
        if shadow == Shadow::SET && !self.has(register) {
            return;
        }
        self.registers.resize_with(self.code.places.len(), Default::default);
        let is_uniform = self.code.place(register).is_uniform();
        let (lanes, count) = &mut self.registers[register.index()];
        lanes.resize(if is_uniform { 1 } else { self.lanes }, Shadow::SET);
        let old = std::mem::replace(&mut lanes[if is_uniform { 0 } else { lane }], shadow);
        self.marked -= u32::from(*count > 0);
        *count = *count + u32::from(shadow != Shadow::SET) - u32::from(old != Shadow::SET);
        self.marked += u32::from(*count > 0);
    }

    pub fn reset(&mut self, register: Register) {
        if let Some((lanes, count @ 1..)) = self.registers.get_mut(register.index()) {
            lanes.fill(Shadow::SET);
            *count = 0;
            self.marked -= 1;
        }
    }

    pub fn clear(&mut self) {
        if self.any() {
            (0..self.registers.len()).for_each(|index| self.reset(Register::new(index)));
        }
    }

    pub fn lanes_with_any(&self, register: Register, active: &Active) -> Mask {
        let lanes =
            active.chunks().iter().filter(|_| self.has(register)).flat_map(|chunk| chunk.lanes());
        lanes.filter(|&lane| self.get(register, lane) != Shadow::SET).collect()
    }
}

/// The shadows that a batch's marks stand for. A mark of zero is a set byte.
#[derive(Clone, Default)]
pub struct Origins(Vec<Shadow>);

impl Origins {
    const FIRST: u8 = Storage::NEVER_WRITTEN + 1;

    /// The shadow of a value whose bytes have these marks, in the allocation `home`.
    pub fn shadow(&self, marks: u64, home: Tag) -> Shadow {
        let bytes = marks.to_le_bytes().into_iter().enumerate().filter(|&(_, mark)| mark != 0);
        bytes.fold(Shadow::SET, |shadow, (index, mark)| {
            let known =
                mark.checked_sub(Self::FIRST).and_then(|index| self.0.get(usize::from(index)));
            shadow.join(known.copied().unwrap_or(Shadow::unset(home)).with_bytes(1 << index))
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
