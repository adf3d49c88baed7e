//! Unary and binary operators.

use oclemu_ir::{Op, Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, BinaryOp, UnaryOp};

use super::conversions::{encloses, promoted};
use super::expressions::Operand;
use super::{Checked, Checker};
use crate::typed::{ExprId, ExprKind, VOID};

/// The circumstances of a binary operation.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    span: Span,
    may_contract: bool,
    /// The left operand of a compound assignment is loaded after the right one is evaluated.
    is_update: bool,
}

/// Why two pointers need a common type.
#[derive(Clone, Copy)]
pub(super) enum Meeting {
    Comparison,
    Choice,
}

impl Checker<'_> {
    pub(super) fn mode(&self, expr: ast::ExprId, is_update: bool) -> Mode {
        let changes = &self.ast.contraction;
        let passed = changes.partition_point(|&(from, _)| from <= expr);
        let may_contract = changes[..passed].last().is_none_or(|&(_, is_on)| is_on);
        Mode { span: self.ast[expr].span, may_contract, is_update }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, expr: ast::ExprId, span: Span) -> Checked<Operand> {
        let value = match op {
            UnaryOp::Deref => return self.value(expr).and_then(|it| self.dereference(it, span)),
            UnaryOp::AddressOf => self.address_of(expr, span),
            UnaryOp::PreIncrement => self.increment(BinaryOp::Add, expr, false, span),
            UnaryOp::PreDecrement => self.increment(BinaryOp::Sub, expr, false, span),
            UnaryOp::PostIncrement => self.increment(BinaryOp::Add, expr, true, span),
            UnaryOp::PostDecrement => self.increment(BinaryOp::Sub, expr, true, span),
            _ => self.value(expr).and_then(|value| self.unary_arithmetic(op, value, span)),
        };
        value.map(Operand::from)
    }

    fn unary_arithmetic(&mut self, op: UnaryOp, value: ExprId, span: Span) -> Checked<ExprId> {
        let ty = self.type_of(value);
        let is_pointer = matches!(self.kind(ty), Type::Pointer { .. });
        match (op, self.numeric(value)) {
            (UnaryOp::Not, shape) if shape.is_some() || is_pointer => {
                let truth = self.convert_lanes(value, Scalar::Bool);
                let result = self.op(Op::Not, &[truth], span);
                Ok(self.truth_to_integer(result, self.shape(value).0))
            }
            (UnaryOp::Plus, Some(_)) => Ok(self.promote(value)),
            (UnaryOp::Real, Some((_, 1))) => Ok(value),
            (UnaryOp::Imaginary, Some((_, 1))) => {
                let zero = self.constant_like(value, 0);
                Ok(self.comma(value, zero, span))
            }
            (UnaryOp::Minus, Some(_)) => {
                let value = self.promote(value);
                Ok(self.op(Op::Neg, &[value], span))
            }
            (UnaryOp::Complement, Some((scalar, _))) if !scalar.is_float() => {
                let value = self.promote(value);
                Ok(self.op(Op::Not, &[value], span))
            }
            _ => {
                self.fail(span, format!("invalid operand to unary expression ({})", self.quote(ty)))
            }
        }
    }

    /// The shape of a value that is an arithmetic scalar or a vector.
    pub(super) fn numeric(&self, value: ExprId) -> Option<(Scalar, u8)> {
        let ty = self.type_of(value);
        match self.kind(ty) {
            Type::Vector(scalar, count) => Some((scalar, count)),
            _ => self.arithmetic(ty).map(|scalar| (scalar, 1)),
        }
    }

    /// What a comparison of `compared`s gives: an `int` of 0 or 1, or a vector of 0s and -1s.
    fn truth_to_integer(&mut self, truth: ExprId, compared: Scalar) -> ExprId {
        let (count, span) = (self.shape(truth).1, self.span_of(truth));
        if count == 1 {
            return self.convert_lanes(truth, Scalar::I32);
        }
        let [all, none] = [u64::MAX, 0].map(|bits| {
            let lane = self.constant(Scalar::integer(compared.bytes(), true), bits, span);
            self.splat(lane, count)
        });
        self.op(Op::Select, &[truth, all, none], span)
    }

    fn increment(
        &mut self,
        op: BinaryOp,
        expr: ast::ExprId,
        gives_old: bool,
        span: Span,
    ) -> Checked<ExprId> {
        let place = self.modifiable(expr)?;
        let ty = self.type_of(place);
        let step = match self.kind(ty) {
            Type::Vector(scalar, _) if !scalar.is_float() => scalar,
            Type::Scalar(_) | Type::Enum(_) | Type::Pointer { .. } => Scalar::I32,
            _ => {
                return self
                    .fail(span, format!("cannot increment or decrement a {}", self.quote(ty)));
            }
        };
        let current = self.add(ExprKind::Current(place), ty, self.span_of(place));
        let one = self.constant(step, 1, span);
        let value =
            self.binary(op, [current, one], Mode { span, may_contract: false, is_update: true })?;
        let value = self.convert(value, ty);
        Ok(self.add(ExprKind::Update { value, gives_old }, ty, span))
    }

    pub(super) fn binary_expression(
        &mut self,
        op: BinaryOp,
        left: ast::ExprId,
        right: ast::ExprId,
        whole: ast::ExprId,
    ) -> Checked<ExprId> {
        let left = self.value(left);
        let is_skipped = match (op, left.ok().and_then(|left| self.bits(left))) {
            (BinaryOp::And, Some(bits)) => bits == 0,
            (BinaryOp::Or, Some(bits)) => bits == 1,
            _ => false,
        };
        let first = self.body.exprs.len();
        let right = self.unevaluated_if(is_skipped, |this| this.value(right));
        // With a vector, both sides are evaluated after all.
        if is_skipped
            && right.is_ok_and(|it| matches!(self.kind(self.type_of(it)), Type::Vector(..)))
        {
            (first..self.body.exprs.len()).for_each(|index| self.note_use(ExprId::new(index)));
        }
        self.binary(op, [left?, right?], self.mode(whole, false))
    }

    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        operands: [ExprId; 2],
        mode: Mode,
    ) -> Checked<ExprId> {
        use BinaryOp::*;
        let is_pointer =
            |&value: &ExprId| matches!(self.kind(self.type_of(value)), Type::Pointer { .. });
        let has_pointer = operands.iter().any(is_pointer);
        let result = match op {
            Comma => Some(self.comma(operands[0], operands[1], mode.span)),
            And | Or => self.logical(op == And, operands, mode.span)?,
            Shl => self.shift(Op::Shl, operands, mode),
            Shr => self.shift(Op::Shr, operands, mode),
            Lt | Gt | Le | Ge | Eq | Ne => self.comparison(op, operands, mode.span)?,
            Add | Sub if has_pointer => self.pointer_arithmetic(op == Sub, operands, mode)?,
            Add => self.arithmetic_op(Op::Add, operands, mode)?,
            Sub => self.arithmetic_op(Op::Sub, operands, mode)?,
            Mul => self.arithmetic_op(Op::Mul, operands, mode)?,
            Div => self.arithmetic_op(Op::Div, operands, mode)?,
            Rem => self.arithmetic_op(Op::Rem, operands, mode)?,
            BitAnd => self.arithmetic_op(Op::And, operands, mode)?,
            BitXor => self.arithmetic_op(Op::Xor, operands, mode)?,
            BitOr => self.arithmetic_op(Op::Or, operands, mode)?,
        };
        result.ok_or_else(|| {
            let [a, b] = operands.map(|operand| self.quote(self.type_of(operand)));
            self.error(mode.span, format!("invalid operands to binary expression ({a} and {b})"))
        })
    }

    /// The usual arithmetic conversions, if both operands are numbers or vectors.
    pub(super) fn balance(
        &mut self,
        operands: [ExprId; 2],
        span: Span,
    ) -> Checked<Option<[ExprId; 2]>> {
        let [Some(a), Some(b)] = operands.map(|operand| self.numeric(operand)) else {
            return Ok(None);
        };
        // The order of `Scalar` is that of conversion rank.
        let (scalar, count) = match (a, b) {
            ((a, 1), (b, 1)) => (promoted(a.max(b)), 1),
            ((scalar, 1), vector) | (vector, (scalar, 1)) if scalar <= vector.0 => vector,
            _ if a == b => a,
            _ => return self.mismatched_vectors(operands, span),
        };
        let ty = self.shaped(scalar, count);
        if scalar.is_float() {
            operands.into_iter().for_each(|operand| self.review_conversion(operand, ty, None));
        }
        Ok(Some(operands.map(|operand| self.convert(operand, ty))))
    }

    fn mismatched_vectors<T>(&mut self, operands: [ExprId; 2], span: Span) -> Checked<T> {
        let [a, b] = operands.map(|operand| self.quote(self.type_of(operand)));
        match operands.map(|operand| self.shape(operand)) {
            [(_, 1), (lane, _)] | [(lane, _), (_, 1)] => self.fail_with_help(
                span,
                format!("scalar operand type has greater rank than the type of the vector element ({a} and {b})"),
                format!("cast the scalar to `{}`", lane.name()),
            ),
            _ => self.fail(span, format!("implicit conversions between vector types ({a} and {b}) are not permitted")),
        }
    }

    fn arithmetic_op(
        &mut self,
        op: Op,
        operands: [ExprId; 2],
        mode: Mode,
    ) -> Checked<Option<ExprId>> {
        let Some(operands) = self.balance(operands, mode.span)? else { return Ok(None) };
        if self.shape(operands[0]).0.is_float() {
            match op {
                Op::Add | Op::Sub
                    if mode.may_contract
                        && let Some(it) = self.contract(op, operands, mode) =>
                {
                    return Ok(Some(it));
                }
                Op::Add | Op::Sub | Op::Mul | Op::Div => {}
                _ => return Ok(None),
            }
        }
        self.review_divisor(op, operands[1], mode.span);
        Ok(Some(self.op_from(op, &operands, mode.is_update.into(), mode.span)))
    }

    /// Joins a sum with a product that is one of its operands, preferring the left as clang does.
    fn contract(&mut self, op: Op, [left, right]: [ExprId; 2], mode: Mode) -> Option<ExprId> {
        let factors = |value: ExprId| match self.body[value].kind {
            ExprKind::Op { op: Op::Mul, ref operands, .. } => Some([operands[0], operands[1]]),
            _ => None,
        };
        let (from_left, from_right) = (factors(left), factors(right));
        let mut signed =
            |value| if op == Op::Sub { self.op(Op::Neg, &[value], mode.span) } else { value };
        let (operands, first) = match (from_left, from_right) {
            (Some([a, b]), _) => ([a, b, signed(right)], 0),
            (_, Some([a, b])) => ([signed(a), b, left], if mode.is_update { 0 } else { 2 }),
            (None, None) => return None,
        };
        Some(self.op_from(Op::MulAdd, &operands, first, mode.span))
    }

    fn shift(&mut self, op: Op, [value, count]: [ExprId; 2], mode: Mode) -> Option<ExprId> {
        let ((left, lanes), (right, count_lanes)) = (self.numeric(value)?, self.numeric(count)?);
        if left.is_float() || right.is_float() || (count_lanes != 1 && count_lanes != lanes) {
            return None;
        }
        let (value, count) = (self.promote(value), self.promote(count));
        let count = self.convert(count, self.type_of(value));
        Some(self.op_from(op, &[value, count], mode.is_update.into(), mode.span))
    }

    fn logical(
        &mut self,
        is_and: bool,
        operands: [ExprId; 2],
        span: Span,
    ) -> Checked<Option<ExprId>> {
        if operands.iter().any(|&it| self.numeric(it).is_some_and(|(_, count)| count > 1)) {
            let Some(operands) = self.balance(operands, span)? else { return Ok(None) };
            let truths = operands.map(|operand| self.convert_lanes(operand, Scalar::Bool));
            let truth = self.op(if is_and { Op::And } else { Op::Or }, &truths, span);
            return Ok(Some(self.truth_to_integer(truth, self.shape(operands[0]).0)));
        }
        let (left, right) = (self.truth(operands[0])?, self.truth(operands[1])?);
        let truth = match self.bits(left) {
            Some(bits) if (bits != 0) == is_and => right,
            Some(_) => left,
            None => self.add(ExprKind::Logical { is_and, left, right }, self.type_of(left), span),
        };
        Ok(Some(self.convert_lanes(truth, Scalar::I32)))
    }

    fn comparison(
        &mut self,
        op: BinaryOp,
        operands: [ExprId; 2],
        span: Span,
    ) -> Checked<Option<ExprId>> {
        let [a, b] = match self.balance(operands, span)? {
            Some(operands) => operands,
            None => match self.common_pointer(operands, Meeting::Comparison, span)? {
                Some(_) => operands.map(|operand| self.convert_lanes(operand, Scalar::U64)),
                None => return Ok(None),
            },
        };
        let truth = match op {
            BinaryOp::Lt => self.op(Op::Lt, &[a, b], span),
            BinaryOp::Le => self.op(Op::Le, &[a, b], span),
            BinaryOp::Gt => self.op_from(Op::Lt, &[b, a], 1, span),
            BinaryOp::Ge => self.op_from(Op::Le, &[b, a], 1, span),
            BinaryOp::Eq => self.op(Op::Eq, &[a, b], span),
            _ => self.op(Op::Ne, &[a, b], span),
        };
        Ok(Some(self.truth_to_integer(truth, self.shape(a).0)))
    }

    /// The type at which a pointer meets another pointer or an integer.
    pub(super) fn common_pointer(
        &mut self,
        operands: [ExprId; 2],
        meeting: Meeting,
        span: Span,
    ) -> Checked<Option<TypeId>> {
        let (distinct, mixed) = match meeting {
            Meeting::Comparison => ("compare-distinct-pointer-types", "pointer-integer-compare"),
            Meeting::Choice => ("pointer-type-mismatch", "conditional-type-mismatch"),
        };
        let types @ [a, b] = operands.map(|operand| self.type_of(operand));
        let kinds = types.map(|ty| self.kind(ty));
        let names = |this: &Self| format!("{} and {}", this.quote(a), this.quote(b));
        Ok(Some(match kinds {
            [Type::Pointer { .. }, _] if self.is_null(operands[1]) => a,
            [_, Type::Pointer { .. }] if self.is_null(operands[0]) => b,
            [
                Type::Pointer { to: first, space: m, qualifiers: p },
                Type::Pointer { to: second, space: n, qualifiers: q },
            ] => {
                if !encloses(m, n) && !encloses(n, m) {
                    return self
                        .fail(span, format!("{} point to different address spaces", names(self)));
                }
                let is_same = self.are_compatible(first, second);
                if !is_same && first != VOID && second != VOID {
                    self.warn(
                        distinct,
                        span,
                        format!("{} are distinct pointer types", names(self)),
                    );
                }
                let space = if encloses(m, n) { m } else { n };
                self.pointer_to(if is_same { first } else { VOID }, space, p.union(q))
            }
            [Type::Pointer { .. }, Type::Scalar(other)]
            | [Type::Scalar(other), Type::Pointer { .. }]
                if !other.is_float() =>
            {
                self.warn(
                    mixed,
                    span,
                    format!("a pointer is mixed with an integer ({})", names(self)),
                );
                if matches!(kinds[0], Type::Pointer { .. }) { a } else { b }
            }
            _ => return Ok(None),
        }))
    }

    fn pointer_arithmetic(
        &mut self,
        subtracts: bool,
        [left, right]: [ExprId; 2],
        mode: Mode,
    ) -> Checked<Option<ExprId>> {
        let [a, b] = [left, right].map(|operand| self.type_of(operand));
        match (self.kind(a), self.kind(b)) {
            (Type::Pointer { .. }, _) if self.integer(b).is_some() => {
                self.offset(left, right, subtracts, mode.span).map(Some)
            }
            _ if mode.is_update => Ok(None),
            (_, Type::Pointer { .. }) if self.integer(a).is_some() && !subtracts => {
                self.offset(right, left, false, mode.span).map(Some)
            }
            (Type::Pointer { to, .. }, Type::Pointer { to: other, .. })
                if subtracts && self.are_compatible(to, other) =>
            {
                self.common_pointer([left, right], Meeting::Comparison, mode.span)?;
                let size = self.stride(to, mode.span)?.max(1);
                let addresses =
                    [left, right].map(|pointer| self.convert_lanes(pointer, Scalar::U64));
                let bytes = self.op(Op::Sub, &addresses, mode.span);
                let operands = [
                    self.convert_lanes(bytes, Scalar::I64),
                    self.constant(Scalar::I64, size, mode.span),
                ];
                Ok(Some(self.op(Op::Div, &operands, mode.span)))
            }
            _ => Ok(None),
        }
    }

    /// Moves a pointer by an integer number of elements.
    pub(super) fn offset(
        &mut self,
        pointer: ExprId,
        index: ExprId,
        backwards: bool,
        span: Span,
    ) -> Checked<ExprId> {
        let ty = self.type_of(pointer);
        let Type::Pointer { to, .. } = self.kind(ty) else {
            return self
                .fail(span, format!("{} is not an array, a pointer or a vector", self.quote(ty)));
        };
        let size = self.stride(to, span)? as i64;
        let index = self.promote(index);
        Ok(self.add(
            ExprKind::Offset { pointer, index, scale: if backwards { -size } else { size } },
            ty,
            span,
        ))
    }

    /// As in GNU C, a pointer to `void` moves by bytes.
    fn stride(&mut self, pointee: TypeId, span: Span) -> Checked<u64> {
        if pointee == VOID {
            return Ok(1);
        }
        self.require_complete(pointee, span, "what this pointer points to")?;
        Ok(self.types().size(pointee))
    }
}
