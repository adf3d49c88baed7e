//! Expressions that give scalars, vectors and pointers.

use oclemu_ir::{AddressSpace, InstKind, Op, Rule, Scalar, Type, Value, Values};
use oclemu_source::Span;
use smallvec::{SmallVec, smallvec};

use super::{Lowerer, Lvalue};
use crate::typed::{ABSENT_LANE, BuiltinCall, ExprId, ExprKind, FunctionRef, VOID, deeper};

impl Lowerer<'_> {
    /// Evaluates an expression of any type and drops its result.
    pub(super) fn effect(&mut self, id: ExprId) {
        if self.is_record(self.body[id].ty) {
            self.place(id);
        } else {
            self.value(id);
        }
    }

    pub(super) fn scalar(&mut self, id: ExprId) -> Value {
        self.value(id)[0]
    }

    /// A `void` expression gives no values.
    pub(super) fn value(&mut self, id: ExprId) -> Values {
        if self.is_too_large() {
            let shape = self.types.values(self.body[id].ty);
            let stand_in =
                |(ty, count): (_, u8)| smallvec![self.builder.new_value(ty); count.into()];
            return shape.map(stand_in).unwrap_or_default();
        }
        deeper(|| self.value_unguarded(id))
    }

    /// For what may be the cast of a generic pointer to a named space, which goes by way of its bits.
    fn check_space(&mut self, cast: ExprId, pointer: &[Value]) {
        use AddressSpace::{Generic, Global, Local, Private};
        let space = |id: ExprId| match self.types[self.body[id].ty] {
            Type::Pointer { space, .. } => Some(space),
            _ => None,
        };
        let inner = |id: ExprId| match self.body[id].kind {
            ExprKind::Retype(inner) => Some(inner),
            _ => None,
        };
        let from = inner(cast).and_then(inner).and_then(space);
        let (Some(to @ (Global | Local | Private)), Some(Generic), None) =
            (space(cast), from, self.outer)
        else {
            return;
        };
        self.builder.span = self.body[cast].span;
        for other in [Global, Local, Private].into_iter().filter(|&other| other != to) {
            let is_other =
                self.builder.emit(InstKind::IsInSpace(other), pointer, &[Scalar::Bool])[0];
            let is_other = self.builder.cast(is_other, Scalar::Bool, Scalar::U32);
            self.builder.op(Op::Check(Rule::Space), Scalar::U32, &[is_other]);
        }
    }

    fn value_unguarded(&mut self, id: ExprId) -> Values {
        let expr = &self.body[id];
        self.builder.span = expr.span;
        match expr.kind {
            ExprKind::Const(bits) => smallvec![self.builder.constant(self.shape(expr.ty).0, bits)],
            ExprKind::Load(place) => {
                let place = self.place(place);
                self.load(&place)
            }
            ExprKind::AddressOf(place) => smallvec![self.place(place).pointer],
            ExprKind::Retype(operand) if expr.ty == VOID => {
                self.effect(operand);
                Values::new()
            }
            ExprKind::Retype(operand) => {
                let values = self.value(operand);
                self.check_space(id, &values);
                values
            }
            ExprKind::Op { op, ty, ref operands, first } => {
                self.operation((op, ty), operands, first.into(), expr.span)
            }
            ExprKind::Vector(ref parts) => {
                let mut values: Values = parts.iter().flat_map(|&part| self.value(part)).collect();
                values.resize(self.shape(expr.ty).1.into(), values[0]);
                values
            }
            ExprKind::LanesOfValue(base, lanes) => {
                let (values, (ty, count)) = (self.value(base), self.shape(expr.ty));
                let pick = |&lane: &u8| match lane {
                    ABSENT_LANE => self.builder.constant(ty, 0),
                    _ => values[usize::from(lane)],
                };
                lanes[..count.into()].iter().map(pick).collect()
            }
            ExprKind::Offset { pointer, index, scale } => {
                smallvec![self.offset(pointer, index, scale, expr.span)]
            }
            ExprKind::Logical { .. } => self.logical(id),
            ExprKind::Conditional { condition, then, otherwise } => {
                let result = (expr.ty != VOID).then(|| self.temporary(expr.ty));
                self.choose(result.as_ref(), condition, [then, otherwise]);
                result.map(|result| self.load(&result)).unwrap_or_default()
            }
            ExprKind::Comma(first, second) => {
                self.effect(first);
                self.value(second)
            }
            // As in clang, the right side comes first.
            ExprKind::Assign { place, value } => {
                let values = self.value(value);
                let place = self.place(place);
                self.store(&place, &values);
                values
            }
            ExprKind::Current(place) => {
                let place = self.place(place);
                let old = self.load(&place);
                self.updated = Some((place, old.clone()));
                old
            }
            ExprKind::Update { value, gives_old } => {
                let new = self.value(value);
                if self.is_too_large() {
                    return new;
                }
                let (place, old) = self.updated.take().expect("an update loads its place last");
                self.store(&place, &new);
                if gives_old { old } else { new }
            }
            ExprKind::Call(function, ref arguments) => {
                self.call(function, None, arguments, expr.span)
            }
            ExprKind::Builtin(ref call) => self.builtin(call, expr.span),
            ExprKind::Statements(ref stmts, last) => {
                self.statements(stmts);
                last.map(|last| self.value(last)).unwrap_or_default()
            }
            ExprKind::Variable(_)
            | ExprKind::Global(_)
            | ExprKind::Deref(_)
            | ExprKind::Field { .. }
            | ExprKind::Element { .. }
            | ExprKind::LanesOfPlace(..)
            | ExprKind::Temporary(..) => unreachable!("a place is loaded before it is used"),
        }
    }

    fn operation(
        &mut self,
        (op, ty): (Op, Scalar),
        operands: &[ExprId],
        first: usize,
        span: Span,
    ) -> Values {
        let mut values: [Values; 3] = Default::default();
        for index in [first].into_iter().chain((0..operands.len()).filter(|&it| it != first)) {
            values[index] = self.value(operands[index]);
        }
        self.builder.span = span;
        let values = &values[..operands.len()];
        let lane = |lane| values.iter().map(|operand| operand[lane]).collect::<Values>();
        (0..values[0].len()).map(|index| self.builder.op(op, ty, &lane(index))).collect()
    }

    fn offset(&mut self, pointer: ExprId, index: ExprId, scale: i64, span: Span) -> Value {
        let (index_type, _) = self.shape(self.body[index].ty);
        let (pointer, index) = if matches!(self.body[pointer].kind, ExprKind::Current(_)) {
            let index = self.scalar(index);
            (self.scalar(pointer), index)
        } else {
            (self.scalar(pointer), self.scalar(index))
        };
        self.builder.span = span;
        self.builder.offset(pointer, index, index_type, scale)
    }

    fn logical(&mut self, id: ExprId) -> Values {
        let result = self.temporary(self.body[id].ty);
        let [holds, fails, done] = [(); 3].map(|()| self.builder.new_block());
        self.branch(id, holds, fails);
        for (block, bits) in [(holds, 1), (fails, 0)] {
            self.start(block);
            let value = self.builder.constant(Scalar::Bool, bits);
            self.store(&result, &[value]);
            self.jump(done);
        }
        self.start(done);
        self.load(&result)
    }

    /// Evaluates one of two expressions, into `result` unless they are `void`.
    pub(super) fn choose(
        &mut self,
        result: Option<&Lvalue>,
        condition: ExprId,
        sides: [ExprId; 2],
    ) {
        let [then, otherwise, done] = [(); 3].map(|()| self.builder.new_block());
        self.branch(condition, then, otherwise);
        for (block, side) in [then, otherwise].into_iter().zip(sides) {
            self.start(block);
            match result {
                Some(result) => self.evaluate_into(result, side),
                None => self.effect(side),
            }
            self.jump(done);
        }
        self.start(done);
    }

    pub(super) fn call(
        &mut self,
        function: FunctionRef,
        result: Option<Value>,
        arguments: &[ExprId],
        span: Span,
    ) -> Values {
        let mut operands: Values = result.into_iter().collect();
        for &argument in arguments {
            if self.is_record(self.body[argument].ty) {
                operands.push(self.record_argument(argument));
            } else {
                operands.extend(self.value(argument));
            }
        }
        let declared = &self.tables[function];
        let callee = self.numbering.id(declared.definition.unwrap_or(function));
        let (ty, count) = self.types.values(declared.returns).unwrap_or((Scalar::Bool, 0));
        self.builder.span = span;
        self.builder.emit(InstKind::Call(callee), &operands, &[ty; 16][..count.into()])
    }

    pub(super) fn builtin(&mut self, builtin: &BuiltinCall, span: Span) -> Values {
        let target = builtin.arguments.first().filter(|_| builtin.is_atomic);
        let target = target.and_then(|&pointer| self.addressed(pointer)).map(|it| self.place(it));
        let mut arguments: SmallVec<[Values; 4]> =
            target.iter().map(|place| smallvec![place.pointer]).collect();
        for &argument in &builtin.arguments[arguments.len()..] {
            arguments.push(match self.is_record(self.body[argument].ty) {
                true => smallvec![self.record_argument(argument)],
                false => self.value(argument),
            });
        }
        target.iter().for_each(|place| self.check_subscripts(place));
        self.builder.span = span;
        let arguments: SmallVec<[&[Value]; 4]> = arguments.iter().map(Values::as_slice).collect();
        builtin.call.lower(&mut self.builder, self.types, &arguments)
    }

    /// The place whose address a pointer expression plainly is.
    fn addressed(&self, mut pointer: ExprId) -> Option<ExprId> {
        loop {
            match self.body[pointer].kind {
                ExprKind::Retype(inner) => pointer = inner,
                ExprKind::AddressOf(place) => return Some(place),
                _ => return None,
            }
        }
    }
}
