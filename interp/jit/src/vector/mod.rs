//! The body of a fused loop: a graph of AVX2 instructions, and the code that it becomes.
//!
//! A vector holds one *part* of the lanes, which is eight of them. A 64-bit value takes two vectors
//! for each part.

mod allocate;
mod convert;
mod float;
mod graph;
mod integer;
pub mod transfer;

use iced_x86::Code::*;
use oclemu_arith::{Op, Rounding, Rule, Scalar};

pub use self::allocate::emit;
pub use self::graph::{Effect, Graph, Lanes, Value};
use crate::assembler::{FILE, Mem};

pub const PART: usize = 8;

/// The immediates of the instructions that compare floats.
#[derive(Clone, Copy)]
pub enum Predicate {
    Equal = 0,
    Unordered = 3,
    NotEqual = 4,
    Ordered = 7,
    Less = 17,
    LessOrEqual = 18,
}

impl Predicate {
    pub fn of(op: Op) -> Option<Self> {
        match op {
            Op::Eq => Some(Self::Equal),
            Op::Ne => Some(Self::NotEqual),
            Op::Lt => Some(Self::Less),
            Op::Le => Some(Self::LessOrEqual),
            _ => None,
        }
    }
}

/// How an operation rounds to a whole number, if that is what it does.
pub fn rounding_of(op: Op) -> Option<Rounding> {
    match op {
        Op::Rint => Some(Rounding::NearestEven),
        Op::Floor => Some(Rounding::Down),
        Op::Ceil => Some(Rounding::Up),
        Op::Trunc => Some(Rounding::TowardZero),
        _ => None,
    }
}

/// The immediate of the instructions that round.
pub fn rounding_mode(rounding: Rounding) -> i32 {
    match rounding {
        Rounding::NearestEven => 8,
        Rounding::Down => 9,
        Rounding::Up => 10,
        Rounding::TowardZero => 11,
    }
}

pub fn supports(op: Op, ty: Scalar, checked: bool) -> bool {
    let mut graph = Graph::new(1);
    let operand = Lanes::both(graph.stored(Mem::at(FILE, 0)));
    graph.operate(op, ty, checked, [operand; 3]).is_some()
}

impl Graph {
    /// Gives what `oclemu_arith` does, except in the lanes that it casts doubt on. Whether there is
    /// code does not depend on the operands.
    pub fn operate(
        &mut self,
        op: Op,
        ty: Scalar,
        checked: bool,
        operands: [Lanes; 3],
    ) -> Option<Lanes> {
        let ([a, b, c], checked) = (operands, checked && !op.faults(ty).is_empty());
        match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => {
                let holds = self.compare(op, ty, a, b)?;
                Some(self.truth_value(holds))
            }
            Op::Convert(conversion) => self.convert(conversion, ty, checked, a),
            Op::Check(rule) => {
                let is_broken = self.breaks(rule, ty, a, b)?;
                self.doubt_signs(is_broken);
                Some(a)
            }
            _ if ty == Scalar::Bool => {
                let [a, b, c] = operands.map(|operand| self.truth(operand.low));
                let holds = match op {
                    Op::And => self.and(a, b),
                    Op::Or => self.or(a, b),
                    Op::Xor => self.xor(a, b),
                    Op::Not => self.not(a),
                    Op::Select => self.select(a, b, c),
                    _ => return None,
                };
                Some(self.truth_value(holds))
            }
            Op::Select => {
                let holds = self.truth(a.low);
                Some(self.select_lanes(ty.bytes() == 8, holds, b, c))
            }
            _ if ty == Scalar::F16 => None,
            Op::Div | Op::Rem if ty.bytes() == 8 && !ty.is_float() => {
                Some(self.divide_wide(op, ty, a, b))
            }
            _ if ty.is_float() => {
                self.each_half(ty, operands, |graph, values| graph.on_floats(op, ty, values))
            }
            _ => {
                let result = self
                    .each_half(ty, operands, |graph, values| graph.on_integers(op, ty, values))?;
                self.doubt_faults(op, ty, checked, [a, b], result);
                Some(result)
            }
        }
    }

    fn each_half(
        &mut self,
        ty: Scalar,
        operands: [Lanes; 3],
        mut apply: impl FnMut(&mut Self, [Value; 3]) -> Option<Value>,
    ) -> Option<Lanes> {
        let low = apply(self, operands.map(|operand| operand.low))?;
        let is_wide = ty.bytes() == 8;
        Some(Lanes {
            low,
            high: if is_wide { apply(self, operands.map(|it| it.high))? } else { low },
        })
    }

    /// A test of each half of a value, as a mask with 32 bits for each lane.
    fn test(
        &mut self,
        ty: Scalar,
        operands: [Lanes; 3],
        test: impl FnMut(&mut Self, [Value; 3]) -> Option<Value>,
    ) -> Option<Value> {
        let masks = self.each_half(ty, operands, test)?;
        Some(if ty.bytes() == 8 { self.high_words(masks) } else { masks.low })
    }

    /// All ones in the lanes where it holds.
    pub fn compare(&mut self, op: Op, ty: Scalar, a: Lanes, b: Lanes) -> Option<Value> {
        match ty {
            Scalar::F16 => None,
            Scalar::Bool => {
                let [a, b] = [a, b].map(|value| self.truth(value.low));
                match op {
                    Op::Ne => Some(self.xor(a, b)),
                    Op::Eq => {
                        let differs = self.xor(a, b);
                        Some(self.not(differs))
                    }
                    _ => None,
                }
            }
            _ => self.test(ty, [a, b, b], |graph, [a, b, _]| {
                if ty.is_float() {
                    Some(graph.compare_floats(Predicate::of(op)?, ty, a, b))
                } else {
                    graph.compare_integers(op, ty, a, b)
                }
            }),
        }
    }

    fn breaks(&mut self, rule: Rule, ty: Scalar, a: Lanes, b: Lanes) -> Option<Value> {
        let zero = Lanes::both(self.splat(0));
        match (rule, ty) {
            (Rule::Bounds, _) => self.compare(Op::Lt, ty, b, a),
            (Rule::Edges, _) => self.compare(Op::Le, ty, b, a),
            (Rule::NotNegative, Scalar::F32) => self.compare(Op::Lt, ty, a, zero),
            (Rule::Product24, Scalar::I32 | Scalar::U32) => {
                let [short_a, short_b] = [a, b].map(|value| {
                    let raised = self.shift_left(Scalar::U32, value.low, 8);
                    self.shift_right(ty, raised, 8)
                });
                let short = self.commutative(VEX_Vpmulld_ymm_ymm_ymmm256, short_a, short_b);
                let full = self.commutative(VEX_Vpmulld_ymm_ymm_ymmm256, a.low, b.low);
                self.compare_integers(Op::Ne, ty, short, full)
            }
            (Rule::Finite, Scalar::F32 | Scalar::F64) => self.test(ty, [a; 3], |graph, [a, ..]| {
                let zero_if_finite = graph.on_floats(Op::Sub, ty, [a; 3])?;
                Some(graph.compare_floats(Predicate::Unordered, ty, zero_if_finite, a))
            }),
            (Rule::Magnitude, Scalar::F32) => {
                let size = self.on_floats(Op::Abs, ty, [a.low; 3])?;
                let infinity = self.float(ty, f64::INFINITY);
                let is_large = self.compare_floats(Predicate::Less, ty, b.low, size);
                let is_finite = self.compare_floats(Predicate::Less, ty, size, infinity);
                Some(self.and(is_large, is_finite))
            }
            _ => None,
        }
    }
}
