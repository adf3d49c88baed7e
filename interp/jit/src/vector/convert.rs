//! Vector conversions.

use iced_x86::Code::*;
use oclemu_arith::{Conversion, Op, Rounding, Scalar};

use super::{Graph, Lanes, Predicate, Value};

/// The lowest and the highest value of an integer type of up to 32 bits.
fn limits(ty: Scalar) -> [i64; 2] {
    let highest = (ty.mask() >> u32::from(ty.is_signed())) as i64;
    [if ty.is_signed() { !highest } else { 0 }, highest]
}

impl Graph {
    pub(super) fn convert(
        &mut self,
        Conversion { to, saturate, rounding }: Conversion,
        from: Scalar,
        checked: bool,
        value: Lanes,
    ) -> Option<Lanes> {
        let zero = Lanes::both(self.splat(0));
        match (from, to) {
            (Scalar::F16, _) | (_, Scalar::F16) => None,
            (Scalar::Bool, _) => {
                let holds = self.truth(value.low);
                let one_or_zero = self.truth_value(holds);
                let cast = Conversion { to, saturate: false, rounding: Rounding::NearestEven };
                if to == from {
                    Some(one_or_zero)
                } else {
                    self.convert(cast, Scalar::U8, false, one_or_zero)
                }
            }
            _ if from == to => Some(value),
            (_, Scalar::Bool) => {
                let holds = self.compare(Op::Ne, from, value, zero)?;
                Some(self.truth_value(holds))
            }
            (Scalar::F32, Scalar::F64) => Some(self.widen(VEX_Vcvtps2pd_ymm_xmmm128, value.low)),
            _ if to.is_float() && rounding != Rounding::NearestEven => None,
            (Scalar::F64, Scalar::F32) => {
                Some(Lanes::both(self.narrow(VEX_Vcvtpd2ps_xmm_ymmm256, value)))
            }
            _ if to.is_float() && from.bytes() == 8 => Some(self.wide_to_float(from, to, value)),
            (_, Scalar::F64) => Some(self.double_of(from, value.low)),
            (_, Scalar::F32) => Some(Lanes::both(self.single_of(from, value.low))),
            (Scalar::F32, _) if to.bytes() <= 4 => {
                Some(Lanes::both(self.single_to_integer(to, rounding, checked, value.low)))
            }
            _ if from.is_float() && to.bytes() >= 4 => {
                Some(self.by_way_of_int(from, to, rounding, value))
            }
            _ if from.is_float() || saturate && from.bytes() == 8 => None,
            _ => self.resize(from, to, saturate, value),
        }
    }

    fn resize(&mut self, from: Scalar, to: Scalar, saturate: bool, value: Lanes) -> Option<Lanes> {
        let mut word = match (from.bytes(), to.bytes()) {
            (8, 8) => return Some(value),
            (8, _) => self.low_words(value),
            _ => self.promote(from, value.low),
        };
        if saturate {
            let promoted = Scalar::integer(4, from.is_signed());
            let own = limits(from);
            let [lowest, highest] = match to {
                Scalar::I64 => own,
                Scalar::U64 => [0, own[1]],
                _ => limits(to),
            };
            for (op, limit, is_reached) in
                [(Op::Max, lowest, lowest > own[0]), (Op::Min, highest, highest < own[1])]
            {
                let limit = self.splat(limit as u32);
                word = if is_reached { self.extreme(op, promoted, word, limit) } else { word };
            }
        }
        Some(match to.bytes() {
            8 => self.extend(from.is_signed(), word),
            bytes if !from.is_signed() && from.bytes() <= bytes => Lanes::both(word),
            _ => Lanes::both(self.wrap(to, word)),
        })
    }

    /// From up to 32 bits, as is the next.
    pub(super) fn double_of(&mut self, from: Scalar, value: Value) -> Lanes {
        if from != Scalar::U32 {
            let value = self.promote(from, value);
            return self.widen(VEX_Vcvtdq2pd_ymm_xmmm128, value);
        }
        let (sign, half) = (self.splat(1 << 31), self.float(Scalar::F64, f64::from(1u32 << 31)));
        let lowered = self.xor(value, sign);
        let Lanes { low, high } = self.widen(VEX_Vcvtdq2pd_ymm_xmmm128, lowered);
        let [low, high] =
            [low, high].map(|it| self.commutative(VEX_Vaddpd_ymm_ymm_ymmm256, it, half));
        Lanes { low, high }
    }

    fn single_of(&mut self, from: Scalar, value: Value) -> Value {
        if from != Scalar::U32 {
            let value = self.promote(from, value);
            return self.unary(VEX_Vcvtdq2ps_ymm_ymmm256, value);
        }
        // Both halves are exact, so the sum is rounded once.
        let halves = [self.shift_right(from, value, 16), self.wrap(Scalar::U16, value)];
        let [high, low] = halves.map(|half| self.unary(VEX_Vcvtdq2ps_ymm_ymmm256, half));
        let factor = self.float(Scalar::F32, 65536.0);
        self.on_floats(Op::Fma, Scalar::F32, [high, factor, low]).expect("floats have `fma`")
    }

    fn wide_to_float(&mut self, from: Scalar, to: Scalar, value: Lanes) -> Lanes {
        let (low, high) = (self.low_words(value), self.high_words(value));
        let low_part = self.double_of(Scalar::U32, low);
        let high_part = self.double_of(Scalar::integer(4, from.is_signed()), high);
        let factor = Lanes::both(self.float(Scalar::F64, (1u64 << 32) as f64));
        let sum = self.operate(Op::Fma, Scalar::F64, false, [high_part, factor, low_part]);
        let sum = sum.expect("floats have `fma`");
        if to == Scalar::F64 {
            return sum;
        }
        // A value that a `double` cannot hold would be rounded twice.
        let middle = self.splat(u32::from(from.is_signed()) << 20);
        let raised = self.add_integers(Scalar::U32, high, middle);
        let excess = self.shift_right(Scalar::U32, raised, 21);
        self.doubt_bits(excess);
        Lanes::both(self.narrow(VEX_Vcvtpd2ps_xmm_ymmm256, sum))
    }

    /// What an `int` cannot hold is left to the interpreter.
    fn by_way_of_int(
        &mut self,
        from: Scalar,
        to: Scalar,
        rounding: Rounding,
        value: Lanes,
    ) -> Lanes {
        let [low, high] = [value.low, value.high].map(|half| self.whole(from, rounding, half));
        let word = match from {
            Scalar::F64 => self.narrow(VEX_Vcvttpd2dq_xmm_ymmm256, Lanes { low, high }),
            _ => self.unary(VEX_Vcvttps2dq_ymm_ymmm256, low),
        };
        if to.is_signed() {
            self.doubt_lowest(word);
        } else {
            self.doubt_signs(word);
        }
        if to.bytes() == 8 { self.extend(true, word) } else { Lanes::both(word) }
    }

    /// Rounds, unless the conversion that follows does the same.
    fn whole(&mut self, ty: Scalar, rounding: Rounding, value: Value) -> Value {
        if rounding == Rounding::TowardZero { value } else { self.round(ty, rounding, value) }
    }

    /// The processor gives the lowest `int` for anything that it cannot convert.
    fn doubt_lowest(&mut self, value: Value) {
        let lowest = self.splat(1 << 31);
        let is_lowest = self.commutative(VEX_Vpcmpeqd_ymm_ymm_ymmm256, value, lowest);
        self.doubt_signs(is_lowest);
    }

    /// Saturates, with NaN giving zero.
    fn single_to_integer(
        &mut self,
        to: Scalar,
        rounding: Rounding,
        checked: bool,
        value: Value,
    ) -> Value {
        let (ty, [lowest, highest]) = (Scalar::F32, limits(to));
        let whole = self.whole(ty, rounding, value);
        let truncate = |graph: &mut Self, value| graph.unary(VEX_Vcvttps2dq_ymm_ymmm256, value);
        if checked && to == Scalar::I32 {
            let result = truncate(self, whole);
            self.doubt_lowest(result);
            return result;
        }
        let [below, least, most, above] =
            [lowest - 1, lowest, highest, highest + 1].map(|limit| self.float(ty, limit as f64));
        let is_above = self.compare_floats(Predicate::LessOrEqual, ty, above, whole);
        if checked {
            let is_not_below = self.compare_floats(Predicate::Less, ty, below, whole);
            let is_below = self.not(is_not_below);
            self.doubt_signs(is_below);
            self.doubt_signs(is_above);
        }
        let is_number = self.compare_floats(Predicate::Ordered, ty, whole, whole);
        let number = if to.is_signed() { self.and(whole, is_number) } else { whole };
        let raised = self.binary(VEX_Vmaxps_ymm_ymm_ymmm256, number, least);
        match to {
            Scalar::I32 => {
                let result = truncate(self, number);
                self.xor(result, is_above)
            }
            Scalar::U32 => {
                let half = self.float(ty, f64::from(1u32 << 31));
                let excess = self.binary(VEX_Vsubps_ymm_ymm_ymmm256, raised, half);
                let (small, excess) = (truncate(self, raised), truncate(self, excess));
                let large = self.or(small, excess);
                let result = self.select(small, large, small);
                self.or(result, is_above)
            }
            _ => {
                let clamped = self.binary(VEX_Vminps_ymm_ymm_ymmm256, raised, most);
                let result = truncate(self, clamped);
                if to.is_signed() { self.wrap(to, result) } else { result }
            }
        }
    }
}
