//! Makes typed expressions, and folds those whose operands are constant.

use oclemu_ir::{Op, Scalar, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast;

use super::{Checked, Checker};
use crate::lower::Constant;
use crate::typed::{Expr, ExprId, ExprKind, scalar_type};

/// The number that the bits of an integer stand for.
pub(super) fn integer_of(ty: Scalar, bits: u64) -> i128 {
    if ty.is_signed() { ty.extend(bits).into() } else { bits.into() }
}

/// The least and the greatest value of an integer type.
pub(super) fn range_of(ty: Scalar) -> [i128; 2] {
    let most = if ty == Scalar::Bool { 1 } else { (ty.mask() >> u32::from(ty.is_signed())).into() };
    [if ty.is_signed() { -most - 1 } else { 0 }, most]
}

impl Checker<'_> {
    pub(super) fn add(&mut self, kind: ExprKind, ty: TypeId, span: Span) -> ExprId {
        self.body.exprs.push(Expr { kind, ty, span });
        ExprId::new(self.body.exprs.len() - 1)
    }

    /// Tells the linker of a call or a global, unless it is never evaluated.
    pub(super) fn note_use(&mut self, id: ExprId) {
        let span = self.span_of(id);
        match self.body[id].kind {
            _ if self.is_unevaluated => {}
            ExprKind::Call(function, _) => self.body.calls.push((function, span)),
            ExprKind::Global(global) => {
                self.tables.global_states[global.index()].first_use.get_or_insert(span);
            }
            _ => {}
        }
    }

    pub(super) fn type_of(&self, value: ExprId) -> TypeId {
        self.body[value].ty
    }

    pub(super) fn span_of(&self, value: ExprId) -> Span {
        self.body[value].span
    }

    /// The scalar type and lane count of a value that is not a struct, a union or `void`.
    pub(super) fn shape(&self, value: ExprId) -> (Scalar, u8) {
        self.types().values(self.type_of(value)).expect("the operand's type has been checked")
    }

    pub(super) fn bits(&self, value: ExprId) -> Option<u64> {
        if let ExprKind::Const(bits) = self.body[value].kind { Some(bits) } else { None }
    }

    pub(super) fn constant(&mut self, ty: Scalar, bits: u64, span: Span) -> ExprId {
        self.add(ExprKind::Const(bits & ty.mask()), scalar_type(ty), span)
    }

    /// The same bits in each lane of a value shaped like `model`.
    pub(super) fn constant_like(&mut self, model: ExprId, bits: u64) -> ExprId {
        let (scalar, count) = self.shape(model);
        let constant = self.constant(scalar, bits, self.span_of(model));
        self.splat(constant, count)
    }

    pub(super) fn splat(&mut self, value: ExprId, count: u8) -> ExprId {
        if count == 1 {
            return value;
        }
        let ty = self.shaped(self.shape(value).0, count);
        self.add(ExprKind::Vector(vec![value]), ty, self.span_of(value))
    }

    pub(super) fn retype(&mut self, value: ExprId, ty: TypeId) -> ExprId {
        if self.type_of(value) == ty {
            return value;
        }
        let kind = self.bits(value).map_or(ExprKind::Retype(value), ExprKind::Const);
        self.add(kind, ty, self.span_of(value))
    }

    pub(super) fn op(&mut self, op: Op, operands: &[ExprId], span: Span) -> ExprId {
        self.op_from(op, operands, 0, span)
    }

    /// An operation whose operand number `first` is evaluated first. One that would give a finding
    /// is not folded, so that it gives the finding when it runs.
    pub(super) fn op_from(&mut self, op: Op, operands: &[ExprId], first: u8, span: Span) -> ExprId {
        let (ty, count) = self.shape(operands[operands.len() - 1]);
        let mut bits = [0; 3];
        let mut known = operands.iter().zip(&mut bits);
        if known.all(|(&operand, bits)| self.bits(operand).map(|it| *bits = it).is_some())
            && let (bits, None) = oclemu_arith::evaluate(op, ty, bits)
        {
            return self.constant(op.result(ty), bits, span);
        }
        let result = self.shaped(op.result(ty), count);
        self.add(ExprKind::Op { op, ty, operands: operands.into(), first }, result, span)
    }

    /// Converts each lane as a cast does.
    pub(super) fn convert_lanes(&mut self, value: ExprId, to: Scalar) -> ExprId {
        let (from, count) = self.shape(value);
        if from == to {
            let ty = self.shaped(to, count);
            return self.retype(value, ty);
        }
        match self.body[value].kind {
            // A comparison gives an `int`, which is mostly wanted as a `bool` again.
            ExprKind::Op { op: Op::Convert(_), ty: Scalar::Bool, ref operands, .. }
                if to == Scalar::Bool =>
            {
                operands[0]
            }
            _ => self.op(Op::cast(to), &[value], self.span_of(value)),
        }
    }

    /// The value of an integer expression that can be worked out while building.
    pub(super) fn integer_value(&self, value: ExprId) -> Option<i128> {
        let ty = self.integer(self.type_of(value))?;
        match self.evaluate(value)?[..] {
            [Constant { bits, base: None }] => Some(integer_of(ty, bits)),
            _ => None,
        }
    }

    pub(super) fn integer_constant(&mut self, expr: ast::ExprId) -> Checked<i128> {
        let value = self.value(expr)?;
        self.review_folding(value);
        let message = "expression is not an integer constant expression";
        self.integer_value(value).ok_or_else(|| self.error(self.ast[expr].span, message))
    }

    pub(super) fn require_integer(&mut self, value: ExprId, what: &str) -> Checked<ExprId> {
        let ty = self.type_of(value);
        if self.integer(ty).is_some() {
            return Ok(value);
        }
        self.fail(self.span_of(value), format!("{what} must be an integer, not {}", self.quote(ty)))
    }
}
