//! Builds the instructions of a loop body in order, and shares those that are equal.

use iced_x86::Code::{self, *};
use oclemu_arith::Scalar;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::transfer::{Load, Store};
use crate::assembler::Mem;

/// The contents of one vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) u32);

/// One part of a plan's value. Up to 32 bits, both are the same vector. Else each has four lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    pub low: Value,
    pub high: Value,
}

impl Lanes {
    pub fn both(value: Value) -> Self {
        Self { low: value, high: value }
    }
}

/// The operands that an instruction takes after its result: a `y`mm or an `x`mm register, of which
/// the one marked `m` may be memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// `y, ym`
    Binary { commutes: bool },
    /// `ym`
    Unary,
    /// `y`
    Shift,
    /// `xm`
    Widen,
    /// `ym`, to an xmm register.
    Narrow,
    /// `y`, to an xmm register.
    Extract,
    /// `y, xm`
    Insert,
    /// `y, ym, y`
    Blend,
    /// `y, ym`, added to the third source.
    MulAdd { is_wide: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// Memory that stays as it is until the last use.
    Stored(Mem),
    Constant([u32; 8]),
    /// A copy of one value of this many bytes in every lane.
    Broadcast(u32, Mem),
    Instruction {
        code: Code,
        form: Form,
        sources: [Option<Value>; 3],
        immediate: Option<u8>,
    },
    Loaded,
}

pub enum Effect {
    Compute(Value),
    /// If it `stays`, the value can be read back from there.
    Save {
        to: Mem,
        value: Value,
        stays: bool,
    },
    Load(Box<Load>),
    Store(Box<Store>),
    /// Leaves the loop if an active lane has its sign bit set. There is a value for each part.
    Doubt(Vec<Value>),
    /// Notes where the comparison of a branch holds.
    Outcome(Vec<Value>),
}

/// Lanes that need the interpreter: those whose sign bit is set, and those with any bit set.
#[derive(Clone, Copy, Default)]
struct Doubts {
    signs: Option<Value>,
    bits: Option<Value>,
}

pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub effects: Vec<Effect>,
    known: FxHashMap<Node, Value>,
    /// The mask that a `bool` was made from, and whether a wide value extends the sign of which.
    masks: FxHashMap<Value, Value>,
    extended: FxHashMap<Lanes, (bool, Value)>,
    doubts: Vec<Doubts>,
    /// For each part, what its doubts already have, and whether by its signs.
    doubted: FxHashSet<(usize, Value, bool)>,
    /// The part that doubts are about.
    pub part: usize,
    /// On one side of a branch, the mask of each part's lanes that are on it.
    pub guard: Option<SmallVec<[Value; 4]>>,
}

impl Graph {
    pub fn new(parts: usize) -> Self {
        Self {
            nodes: Vec::new(),
            effects: Vec::new(),
            known: FxHashMap::default(),
            masks: FxHashMap::default(),
            extended: FxHashMap::default(),
            doubts: vec![Doubts::default(); parts],
            doubted: FxHashSet::default(),
            part: 0,
            guard: None,
        }
    }

    pub fn parts(&self) -> usize {
        self.doubts.len()
    }

    fn add(&mut self, node: Node) -> Value {
        *self.known.entry(node).or_insert_with(|| {
            let value = Value(self.nodes.len() as u32);
            self.nodes.push(node);
            if let Node::Instruction { .. } = node {
                self.effects.push(Effect::Compute(value));
            }
            value
        })
    }

    /// For the result of a [`Load`].
    pub fn loaded(&mut self) -> Value {
        self.nodes.push(Node::Loaded);
        Value(self.nodes.len() as u32 - 1)
    }

    pub fn stored(&mut self, place: Mem) -> Value {
        self.add(Node::Stored(place))
    }

    /// The value, no longer tied to the memory that it came from.
    pub fn detached(&mut self, value: Value) -> Value {
        match self.nodes[value.0 as usize] {
            Node::Stored(_) => self.unary(VEX_Vmovdqu_ymm_ymmm256, value),
            _ => value,
        }
    }

    pub fn broadcast(&mut self, bytes: u32, place: Mem) -> Value {
        self.add(Node::Broadcast(bytes, place))
    }

    pub fn words(&mut self, word: impl FnMut(usize) -> u32) -> Value {
        self.add(Node::Constant(std::array::from_fn(word)))
    }

    pub fn splat(&mut self, word: u32) -> Value {
        self.words(|_| word)
    }

    /// These bits in every lane of a type's width.
    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        self.words(|index| (bits >> if ty.bytes() == 8 { index % 2 * 32 } else { 0 }) as u32)
    }

    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        self.constant(
            ty,
            if ty.bytes() == 8 { value.to_bits() } else { (value as f32).to_bits().into() },
        )
    }

    /// The inverse of `constant`.
    pub fn as_constant(&self, ty: Scalar, value: Value) -> Option<u64> {
        let Node::Constant(words) = self.nodes[value.0 as usize] else { return None };
        let period = if ty.bytes() == 8 { 2 } else { 1 };
        let bits = u64::from(words[0]) | if period == 2 { u64::from(words[1]) << 32 } else { 0 };
        (words[period..] == words[..8 - period]).then_some(bits)
    }

    pub(super) fn instruction(
        &mut self,
        code: Code,
        form: Form,
        sources: &[Value],
        immediate: Option<u8>,
    ) -> Value {
        let sources = std::array::from_fn(|index| sources.get(index).copied());
        self.add(Node::Instruction { code, form, sources, immediate })
    }

    pub fn unary(&mut self, code: Code, a: Value) -> Value {
        self.instruction(code, Form::Unary, &[a], None)
    }

    pub fn binary(&mut self, code: Code, a: Value, b: Value) -> Value {
        self.instruction(code, Form::Binary { commutes: false }, &[a, b], None)
    }

    pub fn commutative(&mut self, code: Code, a: Value, b: Value) -> Value {
        self.instruction(code, Form::Binary { commutes: true }, &[a, b], None)
    }

    pub fn shuffle(&mut self, code: Code, a: Value, b: Value, control: u8) -> Value {
        self.instruction(code, Form::Binary { commutes: false }, &[a, b], Some(control))
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        match (self.negated(a), self.negated(b)) {
            (Some(a), _) => self.binary(VEX_Vpandn_ymm_ymm_ymmm256, a, b),
            (_, Some(b)) => self.binary(VEX_Vpandn_ymm_ymm_ymmm256, b, a),
            _ => self.commutative(VEX_Vpand_ymm_ymm_ymmm256, a, b),
        }
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.commutative(VEX_Vpor_ymm_ymm_ymmm256, a, b)
    }

    pub fn xor(&mut self, a: Value, b: Value) -> Value {
        if self.as_constant(Scalar::U32, b) == Some(0) {
            return a;
        }
        self.commutative(VEX_Vpxor_ymm_ymm_ymmm256, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        let ones = self.splat(u32::MAX);
        self.negated(a).unwrap_or_else(|| self.xor(a, ones))
    }

    fn negated(&self, value: Value) -> Option<Value> {
        match self.nodes[value.0 as usize] {
            Node::Instruction {
                code: VEX_Vpxor_ymm_ymm_ymmm256, sources: [a, Some(b), _], ..
            } => a.filter(|_| self.as_constant(Scalar::U32, b) == Some(u32::MAX.into())),
            _ => None,
        }
    }

    /// Chooses by the sign bit of each word of the mask.
    pub fn select(&mut self, mask: Value, then: Value, otherwise: Value) -> Value {
        match self.negated(mask) {
            Some(mask) => self.select(mask, otherwise, then),
            None => {
                let code = VEX_Vblendvps_ymm_ymm_ymmm256_ymm;
                self.instruction(code, Form::Blend, &[otherwise, then, mask], None)
            }
        }
    }

    /// The mask has 32 bits for each lane.
    pub fn select_lanes(
        &mut self,
        is_wide: bool,
        mask: Value,
        then: Lanes,
        otherwise: Lanes,
    ) -> Lanes {
        if !is_wide {
            return Lanes::both(self.select(mask, then.low, otherwise.low));
        }
        let masks = self.extend(true, mask);
        let low = self.select(masks.low, then.low, otherwise.low);
        Lanes { low, high: self.select(masks.high, then.high, otherwise.high) }
    }

    /// The mask of the lanes where a `bool` is true.
    pub fn truth(&mut self, value: Value) -> Value {
        if let Some(&mask) = self.masks.get(&value) {
            return mask;
        }
        if let Some(bits) = self.as_constant(Scalar::U32, value) {
            return self.splat(if bits == 0 { 0 } else { u32::MAX });
        }
        let zero = self.splat(0);
        let is_false = self.commutative(VEX_Vpcmpeqd_ymm_ymm_ymmm256, value, zero);
        self.not(is_false)
    }

    /// The inverse of `truth`.
    pub fn truth_value(&mut self, mask: Value) -> Lanes {
        let value = self.shift_right(Scalar::U32, mask, 31);
        self.masks.insert(value, mask);
        Lanes::both(value)
    }

    /// Applies an instruction that doubles the width of four lanes.
    pub(super) fn widen(&mut self, code: Code, value: Value) -> Lanes {
        let upper =
            self.instruction(VEX_Vextracti128_xmmm128_ymm_imm8, Form::Extract, &[value], Some(1));
        let [low, high] =
            [value, upper].map(|half| self.instruction(code, Form::Widen, &[half], None));
        Lanes { low, high }
    }

    /// Applies an instruction that halves the width of four lanes.
    pub(super) fn narrow(&mut self, code: Code, value: Lanes) -> Value {
        let halves =
            [value.low, value.high].map(|it| self.instruction(code, Form::Narrow, &[it], None));
        self.instruction(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, Form::Insert, &halves, Some(1))
    }

    /// From 32 bits to 64.
    pub fn extend(&mut self, is_signed: bool, value: Value) -> Lanes {
        let code = if is_signed { VEX_Vpmovsxdq_ymm_xmmm128 } else { VEX_Vpmovzxdq_ymm_xmmm128 };
        let lanes = self.widen(code, value);
        self.extended.insert(lanes, (is_signed, value));
        lanes
    }

    pub fn low_words(&mut self, value: Lanes) -> Value {
        if let Some(bits) = self.as_wide_constant(value) {
            return self.splat(bits as u32);
        }
        let known = self.extended.get(&value).map(|&(_, narrow)| narrow);
        known.unwrap_or_else(|| self.gather_words(value, 0b10_00_10_00))
    }

    fn as_wide_constant(&self, value: Lanes) -> Option<u64> {
        self.as_constant(Scalar::U64, value.low).filter(|_| value.low == value.high)
    }

    pub fn high_words(&mut self, value: Lanes) -> Value {
        match (self.as_wide_constant(value), self.extended.get(&value).copied()) {
            (Some(bits), _) => return self.splat((bits >> 32) as u32),
            (_, Some((false, _))) => return self.splat(0),
            (_, Some((true, narrow))) => return self.shift_right(Scalar::I32, narrow, 31),
            _ => {}
        }
        self.gather_words(value, 0b11_01_11_01)
    }

    fn gather_words(&mut self, Lanes { low, high }: Lanes, control: u8) -> Value {
        let mixed = self.shuffle(VEX_Vshufps_ymm_ymm_ymmm256_imm8, low, high, control);
        self.instruction(VEX_Vpermq_ymm_ymmm256_imm8, Form::Unary, &[mixed], Some(0b11_01_10_00))
    }

    /// The first lane's word in all lanes.
    pub fn first_word(&mut self, value: Value) -> Value {
        self.instruction(VEX_Vpbroadcastd_ymm_xmmm32, Form::Widen, &[value], None)
    }

    /// Zero in the lanes that are on another side of a branch.
    pub fn guarded(&mut self, part: usize, value: Value) -> Value {
        self.guard.as_ref().map(|masks| masks[part]).map_or(value, |mask| self.and(value, mask))
    }

    pub fn doubt_signs(&mut self, value: Value) {
        let value = self.guarded(self.part, value);
        if !self.doubted.insert((self.part, value, true)) {
            return;
        }
        let all = self.doubts[self.part].signs.map_or(value, |earlier| self.or(earlier, value));
        self.doubts[self.part].signs = Some(all);
    }

    pub fn doubt_bits(&mut self, value: Value) {
        let value = self.guarded(self.part, value);
        if !self.doubted.insert((self.part, value, false)) {
            return;
        }
        let all = self.doubts[self.part].bits.map_or(value, |earlier| self.or(earlier, value));
        self.doubts[self.part].bits = Some(all);
    }

    /// Adds the effect that heeds the doubts so far.
    pub fn settle_doubts(&mut self) {
        let mut all = Vec::new();
        for part in 0..self.parts() {
            self.part = part;
            if let Some(bits) = self.doubts[part].bits {
                let is_set = self.truth(bits);
                self.doubt_signs(is_set);
            }
            all.extend(self.doubts[part].signs);
        }
        if !all.is_empty() {
            assert_eq!(all.len(), self.parts());
            self.effects.push(Effect::Doubt(all));
        }
    }
}
