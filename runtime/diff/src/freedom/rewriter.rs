//! Replaces instructions, and builds the small computations that the freedoms share.

use oclemu_ir::{BlockId, Builder, Function, Inst, InstKind, Op, Rewrite, Scalar, Value, Values};

use super::{Cause, Circumstances, EXTREME_RUNS};

pub(super) struct Rewriter<'a> {
    pub code: Builder,
    pub circumstances: &'a Circumstances,
    pub run: u64,
    pub rng: &'a mut fastrand::Rng,
    /// The instruction that made each of the original values.
    definitions: Vec<Option<Inst>>,
    /// For each original value, whether it may become an operand of a sum somewhere else.
    travels: Vec<bool>,
}

impl Rewrite for Rewriter<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.code
    }
}

impl<'a> Rewriter<'a> {
    pub fn new(
        function: Function,
        circumstances: &'a Circumstances,
        run: u64,
        rng: &'a mut fastrand::Rng,
    ) -> Self {
        let mut definitions = vec![None; function.values.len()];
        let mut travels = vec![false; function.values.len()];
        for block in &function.blocks {
            if let oclemu_ir::Terminator::Return(values) = &block.terminator {
                values.iter().for_each(|value| travels[value.index()] = true);
            }
            for inst in &block.insts {
                inst.results.iter().for_each(|it| definitions[it.index()] = Some(inst.clone()));
                inst.operands.iter().for_each(|it| travels[it.index()] |= passes_on(inst));
            }
        }
        Self { code: Builder::resume(function), circumstances, run, rng, definitions, travels }
    }

    /// Puts in place of each instruction the code that `replace` emits, which gives its results.
    pub fn replace_each(
        mut self,
        replace: impl Fn(&mut Self, &Inst) -> Option<Values>,
    ) -> Function {
        for block in (0..self.code.function.blocks.len()).map(BlockId::new) {
            self.rewrite(block, |this, _, inst| {
                let Some(inst) = inst else { return };
                this.code.span = inst.span;
                match replace(this, &inst) {
                    Some(values) => this.code.substitute(&inst, &values),
                    None => this.code.push(inst),
                }
            });
        }
        self.code.function
    }

    pub fn take_freedoms(&mut self, inst: &Inst, causes: &[Cause]) -> Option<Values> {
        Some(match inst.kind {
            _ if causes.is_empty() => return None,
            InstKind::Op(op, ty) => [self.operation(inst, op, ty, causes)][..].into(),
            InstKind::Inexact { builtin, ty, accuracy } => {
                [self.builtin(inst.operands[0], builtin, ty, accuracy, causes)][..].into()
            }
            InstKind::Collective { ty, .. } => self.collective(inst, ty),
            InstKind::Image(op) => self.image(inst, op),
            _ => return None,
        })
    }

    /// Emits `inst` again, with other operands.
    pub fn repeat(&mut self, inst: &Inst, operands: &[Value]) -> Values {
        let types: Vec<_> = inst.results.iter().map(|&value| self.code.type_of(value)).collect();
        self.code.emit(inst.kind, operands, &types)
    }

    pub fn definition(&self, value: Value) -> Option<&Inst> {
        self.definitions.get(value.index())?.as_ref()
    }

    pub fn travels(&self, value: Value) -> bool {
        self.travels[value.index()]
    }

    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        let (bits, _) = oclemu_arith::evaluate(Op::cast(ty), Scalar::F64, [value.to_bits(), 0, 0]);
        self.code.constant(ty, bits)
    }

    /// `op` on a value and a constant.
    pub fn with(&mut self, op: Op, ty: Scalar, value: Value, bits: u64) -> Value {
        let constant = self.code.constant(ty, bits);
        self.code.op(op, ty, &[value, constant])
    }

    /// A `bool` that depends on nothing but `value` and this place, as a device's error does.
    pub fn coin(&mut self, value: Value, ty: Scalar) -> Value {
        let mut hash = self.code.cast(value, ty.unsigned(), Scalar::U32);
        if ty == Scalar::F64 {
            let high = self.with(Op::Shr, Scalar::U64, value, 32);
            let high = self.code.cast(high, Scalar::U64, Scalar::U32);
            hash = self.code.op(Op::Xor, Scalar::U32, &[hash, high]);
        }
        for op in [Op::Xor, Op::Mul, Op::Xor, Op::Mul] {
            let odd = self.rng.u32(..) | 1;
            hash = self.with(op, Scalar::U32, hash, odd.into());
        }
        self.with(Op::Lt, Scalar::I32, hash, 0)
    }

    /// A `bool` that says which way this place errs for `value`.
    pub fn direction(&mut self, value: Value, ty: Scalar) -> Value {
        let fixed = match self.run {
            0 | 1 => Some(self.run == 0),
            run if run < EXTREME_RUNS || self.rng.bool() => None,
            _ => Some(self.rng.bool()),
        };
        match fixed {
            Some(up) => self.code.constant(Scalar::Bool, up.into()),
            None => self.coin(value, ty),
        }
    }

    /// Moves `value` by `ulps` either way. Zero, infinity and NaN are exact everywhere, and stay.
    pub fn nudge(&mut self, value: Value, ty: Scalar, ulps: u32) -> Value {
        let (bits, ulps) = (ty.unsigned(), u64::from(ulps));
        let infinity = self.float(ty, f64::INFINITY);
        let magnitude = self.code.op(Op::Abs, ty, &[value]);
        let larger = self.with(Op::Add, bits, magnitude, ulps);
        let larger = self.code.op(Op::Min, bits, &[larger, infinity]);
        let smaller = self.with(Op::Max, bits, magnitude, ulps);
        let smaller = self.with(Op::Sub, bits, smaller, ulps);
        let up = self.direction(value, ty);
        let moved = self.code.op(Op::Select, ty, &[up, larger, smaller]);
        let moved = self.code.op(Op::Copysign, ty, &[moved, value]);
        let finite = self.code.op(Op::Lt, bits, &[magnitude, infinity]);
        let nonzero = self.with(Op::Ne, bits, magnitude, 0);
        let movable = self.code.op(Op::And, Scalar::Bool, &[finite, nonzero]);
        self.code.op(Op::Select, ty, &[movable, moved, value])
    }

    /// Adds or subtracts `amount`.
    pub fn shift(&mut self, value: Value, ty: Scalar, amount: Value) -> Value {
        let up = self.direction(value, ty);
        let [sum, difference] = [Op::Add, Op::Sub].map(|op| self.code.op(op, ty, &[value, amount]));
        self.code.op(Op::Select, ty, &[up, sum, difference])
    }
}

/// Whether an operand of `inst` can come out of it unchanged, within a compiler's sight.
fn passes_on(inst: &Inst) -> bool {
    match inst.kind {
        InstKind::Store(access) => access.space != oclemu_ir::AddressSpace::Global,
        InstKind::Op(Op::Select | Op::Neg, _) | InstKind::Call(_) => true,
        _ => false,
    }
}
