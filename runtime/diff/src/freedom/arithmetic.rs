//! Contraction, inexact functions, denormals and fast math.

use oclemu_ir::{Accuracy, Inst, InstKind, Op, Scalar, Value, Values};

use super::rewriter::Rewriter;
use super::{Cause, EXTREME_RUNS};

/// The specification's 2.5 ULP from the exact quotient, counted from the rounded one.
const DIVISION_ULPS: u32 = 2;
/// Stands for the rounding errors of adding the items in another order.
const COLLECTIVE_ULPS: u32 = 4;

impl Rewriter<'_> {
    pub(super) fn operation(&mut self, inst: &Inst, op: Op, ty: Scalar, causes: &[Cause]) -> Value {
        let flushes = causes.contains(&Cause::Denormals) && (self.run != 1 || self.rng.bool());
        let mut operands = inst.operands.clone();
        for (index, operand) in operands.iter_mut().enumerate() {
            if flushes && op.operand(ty, index) == ty {
                *operand = self.code.flush_denormal(*operand);
            }
        }
        let mut result = self.code.op(op, ty, &operands);
        if causes.contains(&Cause::Contraction) {
            result = self.contract(result, inst, op, ty, &operands);
        }
        if causes.contains(&Cause::Division) {
            result = self.nudge(result, ty, DIVISION_ULPS);
        }
        if causes.contains(&Cause::FastMath) {
            result = self.reassociate(result, op, ty, &operands);
        }
        if flushes && op.result(ty) == ty { self.code.flush_denormal(result) } else { result }
    }

    /// Picks among the ways to compute `inst`, of which ours gave `plain`.
    fn contract(
        &mut self,
        plain: Value,
        inst: &Inst,
        op: Op,
        ty: Scalar,
        operands: &[Value],
    ) -> Value {
        // Each way is listed under the extreme run that takes it.
        let mut ways = [None; EXTREME_RUNS as usize];
        match (op, operands) {
            (Op::MulAdd, &[a, b, c]) => {
                let product = self.code.op(Op::Mul, ty, &[a, b]);
                ways[0] = Some(self.code.op(Op::Add, ty, &[product, c]));
                ways[2] = self.fuse(ty, c, product, false);
            }
            (Op::Add | Op::Sub, &[a, b]) => {
                let signed = if op == Op::Sub { self.code.op(Op::Neg, ty, &[b]) } else { b };
                let (left, right) =
                    (self.fuse(ty, a, signed, false), self.fuse(ty, b, a, op == Op::Sub));
                (ways[1], ways[2]) = (left.or(right), right.or(left));
            }
            (Op::Mul, &[a, b]) if self.travels(inst.results[0]) => {
                ways[3] = Some(self.round_the_other_way(ty, a, b, plain));
            }
            _ => {}
        }
        if let Some(way) = ways.get(self.run as usize) {
            return way.unwrap_or(plain);
        }
        let ways: Vec<_> = ways.into_iter().flatten().chain([plain]).collect();
        let [first, second] = [(); 2].map(|()| ways[self.rng.usize(..ways.len())]);
        // A compiler decides for each place, but unrolling and inlining make several of one.
        if self.run.is_multiple_of(2) || first == second {
            return first;
        }
        let coin = self.coin(plain, ty);
        self.code.op(Op::Select, ty, &[coin, first, second])
    }

    /// `product + addend` without rounding the product, if it is one.
    fn fuse(&mut self, ty: Scalar, product: Value, addend: Value, negated: bool) -> Option<Value> {
        let definition = self.definition(product)?;
        match (definition.kind, &definition.operands[..]) {
            (InstKind::Op(Op::Neg, of), &[inner]) if of == ty => {
                self.fuse(ty, inner, addend, !negated)
            }
            (InstKind::Op(Op::Mul, of), &[a, b]) if of == ty => {
                let a = if negated { self.code.op(Op::Neg, ty, &[a]) } else { a };
                Some(self.code.op(Op::Fma, ty, &[a, b, addend]))
            }
            _ => None,
        }
    }

    /// The float on the other side of the exact product. A sum that is fused with the product,
    /// wherever it is, lies between the sums with this and with `product`.
    fn round_the_other_way(&mut self, ty: Scalar, a: Value, b: Value, product: Value) -> Value {
        let negated = self.code.op(Op::Neg, ty, &[product]);
        let error = self.code.op(Op::Fma, ty, &[a, b, negated]);
        let one = self.code.constant(ty.unsigned(), 1);
        let signs = self.code.op(Op::Xor, ty.unsigned(), &[error, product]);
        let inward = self.with(Op::Lt, Scalar::integer(ty.bytes(), true), signs, 0);
        let [smaller, larger] =
            [Op::Sub, Op::Add].map(|op| self.code.op(op, ty.unsigned(), &[product, one]));
        let neighbour = self.code.op(Op::Select, ty, &[inward, smaller, larger]);
        let [size, limit] = [error, product].map(|value| self.code.op(Op::Abs, ty, &[value]));
        let ordinary = self.code.op(Op::Lt, ty, &[size, limit]);
        let inexact = self.with(Op::Ne, ty, error, 0);
        let moves = self.code.op(Op::And, Scalar::Bool, &[ordinary, inexact]);
        self.code.op(Op::Select, ty, &[moves, neighbour, product])
    }

    /// Regrouping a sum moves it by a rounding of its terms, however small the sum itself is.
    fn reassociate(&mut self, result: Value, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        match (op, operands) {
            (Op::Add | Op::Sub, &[_, term]) | (Op::MulAdd, &[_, _, term]) => {
                let [a, b] = [result, term].map(|value| self.code.op(Op::Abs, ty, &[value]));
                let largest = self.code.op(Op::Max, ty, &[a, b]);
                let next = self.with(Op::Add, ty.unsigned(), largest, 1);
                let ulp = self.code.op(Op::Sub, ty, &[next, largest]);
                // That is NaN at infinity, which `Max` drops.
                let ulp = self.with(Op::Max, ty, ulp, 0);
                self.shift(result, ty, ulp)
            }
            (Op::Mul | Op::Div, _) => self.nudge(result, ty, 1),
            _ => result,
        }
    }

    pub(super) fn builtin(
        &mut self,
        mut value: Value,
        name: &str,
        ty: Scalar,
        accuracy: Accuracy,
        causes: &[Cause],
    ) -> Value {
        for cause in causes {
            let Accuracy { ulps, absolute_log2 } = match cause {
                Cause::FastMath if ty == Scalar::F32 => relaxed(name),
                Cause::FastMath => continue,
                _ => accuracy,
            };
            value = self.nudge(value, ty, ulps);
            if let Some(power) = absolute_log2 {
                let amount = self.float(ty, 2_f64.powi(power.into()));
                value = self.shift(value, ty, amount);
            }
        }
        value
    }

    pub(super) fn collective(&mut self, inst: &Inst, ty: Scalar) -> Values {
        let mut operands = inst.operands.clone();
        operands[0] = self.nudge(operands[0], ty, COLLECTIVE_ULPS);
        let results = self.repeat(inst, &operands);
        results.into_iter().map(|value| self.nudge(value, ty, COLLECTIVE_ULPS)).collect()
    }
}

/// After "ULP Values for Single-Precision Built-in Math Functions With Unsafe Math Optimizations"
/// in the OpenCL C specification. Where a bound grows with the operand, this takes a large one.
fn relaxed(builtin: &str) -> Accuracy {
    let (ulps, absolute_log2) = match builtin {
        "sin" | "cos" | "sincos" | "sinpi" | "cospi" | "tanh" => (0, Some(-11)),
        "tan" | "tanpi" => (8192, Some(-11)),
        "log" | "log2" | "log10" | "log1p" | "acosh" | "asinh" | "atanh" => (3, Some(-21)),
        "exp" | "exp2" | "exp10" | "cosh" => (192, None),
        "expm1" | "sinh" => (192, Some(-21)),
        "pow" | "pown" | "powr" | "rootn" | "cbrt" => (8192, None),
        "acos" | "acospi" | "asin" | "asinpi" | "atan" | "atanpi" | "atan2" | "atan2pi" => {
            (4096, None)
        }
        _ => (0, None),
    };
    Accuracy { ulps, absolute_log2 }
}
