//! Vector operations on integers. A type of 8 or 16 bits has a word for each lane, zero above its bits.

use iced_x86::Code::{self, *};
use oclemu_arith::{Op, Rounding, Scalar};

use super::graph::Form;
use super::{Graph, Lanes, Value};
use crate::assembler::sized;

fn bits(ty: Scalar) -> u32 {
    8 * ty.bytes()
}

impl Graph {
    pub fn add_integers(&mut self, ty: Scalar, a: Value, b: Value) -> Value {
        if self.as_constant(ty, b) == Some(0) {
            return a;
        }
        self.commutative(sized(ty, VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256), a, b)
    }

    pub fn subtract(&mut self, ty: Scalar, a: Value, b: Value) -> Value {
        self.binary(sized(ty, VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256), a, b)
    }

    pub fn multiply(&mut self, ty: Scalar, a: Value, b: Value) -> Value {
        for (value, factor) in [(a, b), (b, a)] {
            if let Some(power) = self.as_constant(ty, factor).filter(|it| it.is_power_of_two()) {
                return self.shift_left(ty, value, power.ilog2());
            }
        }
        if ty.bytes() < 8 {
            return self.commutative(VEX_Vpmulld_ymm_ymm_ymmm256, a, b);
        }
        let mut product = self.commutative(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b);
        for (value, factor) in [(a, b), (b, a)] {
            if self.as_constant(ty, value).is_none_or(|bits| bits >> 32 != 0) {
                let high = self.shift_right(Scalar::U64, value, 32);
                let cross = self.commutative(VEX_Vpmuludq_ymm_ymm_ymmm256, high, factor);
                let cross = self.shift_left(ty, cross, 32);
                product = self.add_integers(ty, product, cross);
            }
        }
        product
    }

    fn shift(&mut self, code: Code, value: Value, count: u32) -> Value {
        if count == 0 {
            value
        } else {
            self.instruction(code, Form::Shift, &[value], Some(count as u8))
        }
    }

    pub fn shift_left(&mut self, ty: Scalar, value: Value, count: u32) -> Value {
        self.shift(sized(ty, VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8), value, count)
    }

    /// For any type of 32 or 64 bits but `long`.
    pub fn shift_right(&mut self, ty: Scalar, value: Value, count: u32) -> Value {
        let unsigned = sized(ty, VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8);
        self.shift(if ty.is_signed() { VEX_Vpsrad_ymm_ymm_imm8 } else { unsigned }, value, count)
    }

    /// Fills the word of a small signed value with its sign.
    pub fn promote(&mut self, ty: Scalar, value: Value) -> Value {
        if !ty.is_signed() || ty.bytes() >= 4 {
            return value;
        }
        let raised = self.shift_left(Scalar::U32, value, 32 - bits(ty));
        self.shift_right(Scalar::I32, raised, 32 - bits(ty))
    }

    /// Clears the bits that a small type lacks.
    pub fn wrap(&mut self, ty: Scalar, value: Value) -> Value {
        let mask = self.splat(ty.mask() as u32);
        if ty.bytes() >= 4 { value } else { self.and(value, mask) }
    }

    pub(super) fn compare_integers(
        &mut self,
        op: Op,
        ty: Scalar,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let equal = sized(ty, VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256);
        let opposite = match op {
            Op::Eq => return Some(self.commutative(equal, a, b)),
            Op::Ne => self.commutative(equal, a, b),
            Op::Lt => return Some(self.less(ty, a, b)),
            Op::Le => self.less(ty, b, a),
            _ => return None,
        };
        Some(self.not(opposite))
    }

    fn less(&mut self, ty: Scalar, a: Value, b: Value) -> Value {
        if ty == Scalar::U32 {
            let greater = self.commutative(VEX_Vpmaxud_ymm_ymm_ymmm256, a, b);
            let is_not_less = self.commutative(VEX_Vpcmpeqd_ymm_ymm_ymmm256, greater, a);
            return self.not(is_not_less);
        }
        let sign = self.constant(Scalar::U64, if ty == Scalar::U64 { 1 << 63 } else { 0 });
        let [a, b] = [a, b].map(|value| {
            let value = self.promote(ty, value);
            self.xor(value, sign)
        });
        self.binary(sized(ty, VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256), b, a)
    }

    /// `min` or `max`. A small signed result is left promoted.
    pub fn extreme(&mut self, op: Op, ty: Scalar, a: Value, b: Value) -> Value {
        if ty.bytes() == 8 {
            let is_less = self.less(ty, a, b);
            return if op == Op::Min {
                self.select(is_less, a, b)
            } else {
                self.select(is_less, b, a)
            };
        }
        let [a, b] = [a, b].map(|value| self.promote(ty, value));
        let code = match (op, ty.is_signed()) {
            (Op::Min, true) => VEX_Vpminsd_ymm_ymm_ymmm256,
            (Op::Min, false) => VEX_Vpminud_ymm_ymm_ymmm256,
            (_, true) => VEX_Vpmaxsd_ymm_ymm_ymmm256,
            (_, false) => VEX_Vpmaxud_ymm_ymm_ymmm256,
        };
        self.commutative(code, a, b)
    }

    pub(super) fn on_integers(
        &mut self,
        op: Op,
        ty: Scalar,
        [a, b, c]: [Value; 3],
    ) -> Option<Value> {
        let zero = self.splat(0);
        let result = match op {
            Op::And => return Some(self.and(a, b)),
            Op::Or => return Some(self.or(a, b)),
            Op::Xor => return Some(self.xor(a, b)),
            Op::Not => self.not(a),
            Op::Add => self.add_integers(ty, a, b),
            Op::Sub => self.subtract(ty, a, b),
            Op::Neg => self.subtract(ty, zero, a),
            Op::Mul => self.multiply(ty, a, b),
            Op::MulAdd => {
                let product = self.multiply(ty, a, b);
                self.add_integers(ty, product, c)
            }
            Op::Min | Op::Max => self.extreme(op, ty, a, b),
            Op::Abs | Op::AbsDiff => {
                let b = if op == Op::Abs { zero } else { b };
                let [least, most] = [Op::Min, Op::Max].map(|op| self.extreme(op, ty, a, b));
                self.subtract(ty, most, least)
            }
            Op::Shl | Op::Shr => self.shift_by(op, ty, a, b),
            Op::Rotate => {
                let back = match self.as_constant(ty, b) {
                    Some(count) => self.constant(ty, count.wrapping_neg()),
                    None => self.subtract(ty, zero, b),
                };
                let left = self.shift_by(Op::Shl, ty, a, b);
                let right = self.shift_by(Op::Shr, ty.unsigned(), a, back);
                self.or(left, right)
            }
            Op::MulHi if ty.bytes() == 4 => self.high_product(ty, a, b),
            Op::Div | Op::Rem if ty.bytes() == 4 => self.divide(op, ty, a, b),
            _ => return None,
        };
        Some(self.wrap(ty, result))
    }

    /// The count wraps at the width of the type.
    fn shift_by(&mut self, op: Op, ty: Scalar, value: Value, count: Value) -> Value {
        if (op, ty) == (Op::Shr, Scalar::I64) {
            let zero = self.splat(0);
            let sign = self.less(ty, value, zero);
            let positive = self.xor(value, sign);
            let shifted = self.shift_by(op, Scalar::U64, positive, count);
            return self.xor(shifted, sign);
        }
        let value = if op == Op::Shr { self.promote(ty, value) } else { value };
        if let Some(count) = self.as_constant(ty, count) {
            let count = count as u32 % bits(ty);
            return if op == Op::Shl {
                self.shift_left(ty, value, count)
            } else {
                self.shift_right(ty, value, count)
            };
        }
        let mask = self.constant(ty, (bits(ty) - 1).into());
        let count = self.and(count, mask);
        let code = match op {
            Op::Shl => sized(ty, VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256),
            _ if ty.is_signed() => VEX_Vpsravd_ymm_ymm_ymmm256,
            _ => sized(ty, VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256),
        };
        self.binary(code, value, count)
    }

    /// For 32 bits. The instruction multiplies only the even words.
    fn high_product(&mut self, ty: Scalar, a: Value, b: Value) -> Value {
        let code =
            if ty.is_signed() { VEX_Vpmuldq_ymm_ymm_ymmm256 } else { VEX_Vpmuludq_ymm_ymm_ymmm256 };
        let [odd_a, odd_b] = [a, b].map(|value| match self.as_constant(ty, value) {
            Some(_) => value,
            None => self.shift_right(Scalar::U64, value, 32),
        });
        let (even, odd) = (self.commutative(code, a, b), self.commutative(code, odd_a, odd_b));
        let even = self.shift_right(Scalar::U64, even, 32);
        self.shuffle(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, even, odd, 0b1010_1010)
    }

    /// For 32 bits. A lane that divides by zero gets any value.
    fn divide(&mut self, op: Op, ty: Scalar, a: Value, b: Value) -> Value {
        let quotient = match self.as_constant(ty, b).map(|bits| bits as u32) {
            Some(divisor @ 1..) if ty.is_signed() => {
                let size = self.unary(VEX_Vpabsd_ymm_ymmm256, a);
                let size = self.divide_by(size, (divisor as i32).unsigned_abs());
                let signed = self.binary(VEX_Vpsignd_ymm_ymm_ymmm256, size, a);
                if divisor as i32 > 0 {
                    signed
                } else {
                    self.binary(VEX_Vpsignd_ymm_ymm_ymmm256, signed, b)
                }
            }
            Some(divisor @ 1..) => self.divide_by(a, divisor),
            _ => {
                let [a, b] = [a, b].map(|value| self.double_of(ty, value));
                // Adding this to a whole number leaves the integer in the low bits.
                let shift = self.float(Scalar::F64, 1.5 / f64::EPSILON);
                let [low, high] = [(a.low, b.low), (a.high, b.high)].map(|(a, b)| {
                    let exact = self.binary(VEX_Vdivpd_ymm_ymm_ymmm256, a, b);
                    let whole = self.round(Scalar::F64, Rounding::TowardZero, exact);
                    self.commutative(VEX_Vaddpd_ymm_ymm_ymmm256, whole, shift)
                });
                self.low_words(Lanes { low, high })
            }
        };
        if op == Op::Div {
            return quotient;
        }
        let multiple = self.multiply(ty, quotient, b);
        self.subtract(ty, a, multiple)
    }

    /// Ids and sizes are mostly small. Other operands are left to the interpreter.
    pub(super) fn divide_wide(&mut self, op: Op, ty: Scalar, a: Lanes, b: Lanes) -> Lanes {
        let divisor = self.as_constant(ty, b.low);
        if let (Scalar::U64, Some(power)) = (ty, divisor.filter(|bits| bits.is_power_of_two())) {
            let rest = self.constant(ty, power - 1);
            let [low, high] = [a.low, a.high].map(|half| match op {
                Op::Div => self.shift_right(ty, half, power.ilog2()),
                _ => self.and(half, rest),
            });
            return Lanes { low, high };
        }
        let [a, b] = [a, b].map(|value| {
            let (low, high) = (self.low_words(value), self.high_words(value));
            self.doubt_bits(high);
            Lanes::both(low)
        });
        let result = self.divide(op, Scalar::U32, a.low, b.low);
        self.doubt_faults(op, Scalar::U32, false, [a, b], Lanes::both(result));
        self.extend(false, result)
    }

    /// Unsigned division, as a multiplication by the 33-bit reciprocal rounded up.
    fn divide_by(&mut self, value: Value, divisor: u32) -> Value {
        let ty = Scalar::U32;
        if divisor.is_power_of_two() {
            return self.shift_right(ty, value, divisor.ilog2());
        }
        let (shift, divisor) = (divisor.ilog2(), u64::from(divisor));
        let reciprocal = self.constant(ty, (((2 << shift) - divisor) << 32) / divisor + 1);
        let high = self.high_product(ty, value, reciprocal);
        let rest = self.subtract(ty, value, high);
        let half = self.shift_right(ty, rest, 1);
        let sum = self.add_integers(ty, high, half);
        self.shift_right(ty, sum, shift)
    }

    /// Casts doubt on the lanes that divide by zero and, if `checked`, on those that overflow.
    pub(super) fn doubt_faults(
        &mut self,
        op: Op,
        ty: Scalar,
        checked: bool,
        [a, b]: [Lanes; 2],
        result: Lanes,
    ) {
        if let Op::Div | Op::Rem = op {
            let may_be_odd = |bits: u64| bits == 0 || bits == ty.mask();
            if self.as_constant(ty, b.low).is_none_or(may_be_odd) {
                let [zero, ones, lowest] = [0, u32::MAX, 1 << 31].map(|word| self.splat(word));
                let [by_zero, by_minus_one, of_lowest] =
                    [(b, zero), (b, ones), (a, lowest)].map(|(value, it)| {
                        self.commutative(VEX_Vpcmpeqd_ymm_ymm_ymmm256, value.low, it)
                    });
                self.doubt_signs(by_zero);
                if checked && ty.is_signed() {
                    let overflows = self.and(by_minus_one, of_lowest);
                    self.doubt_signs(overflows);
                }
            }
        } else if checked && op == Op::Mul {
            self.doubt_product(ty, a, b, result);
        } else if checked {
            let overflows = self.test(ty, [a, b, result], |graph, [a, b, result]| {
                let step = graph.as_constant(ty, b).map(|bits| ty.extend(bits));
                Some(match (op, step) {
                    (Op::Neg, _) => graph.and(a, result),
                    (Op::Add, Some(0..)) | (Op::Sub, Some(..0)) => graph.less(ty, result, a),
                    (_, Some(_)) => graph.less(ty, a, result),
                    _ => {
                        let has_turned = graph.xor(a, result);
                        let could = graph.xor(b, if op == Op::Add { result } else { a });
                        graph.and(has_turned, could)
                    }
                })
            });
            self.doubt_signs(overflows.expect("every half has a test"));
        }
    }

    fn doubt_product(&mut self, ty: Scalar, a: Lanes, b: Lanes, product: Lanes) {
        let doubt_unless_extended = |graph: &mut Self, low: Value, high: Value| {
            let sign = graph.shift_right(Scalar::I32, low, 31);
            let excess = graph.xor(high, sign);
            graph.doubt_bits(excess);
        };
        if ty == Scalar::I32 {
            let high = self.high_product(ty, a.low, b.low);
            return doubt_unless_extended(self, product.low, high);
        }
        // A product of `long`s is surely right if both factors would fit an `int`.
        for factor in [a, b] {
            let (low, high) = (self.low_words(factor), self.high_words(factor));
            doubt_unless_extended(self, low, high);
        }
    }
}
