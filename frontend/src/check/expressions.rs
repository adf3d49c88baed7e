//! The kinds of expression, names, and the step from an object to its value.

use oclemu_ir::{AddressSpace, Qualifiers, Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, Argument, Measure, Name};

use super::conversions::Context;
use super::operators::Meeting;
use super::scopes::Namespace;
use super::{Checked, Checker, Reported};
use crate::typed::{Entity, ExprId, ExprKind, Qualified, Storage, VOID};

/// An expression before it is loaded.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub id: ExprId,
    /// Set if it is a place.
    pub object: Option<Object>,
}

#[derive(Clone, Copy)]
pub(super) struct Object {
    pub space: AddressSpace,
    pub qualifiers: Qualifiers,
    /// A member of a function's result is a place, but not an lvalue.
    pub is_lvalue: bool,
    /// The constant that stands in for it.
    pub value: Option<u64>,
}

impl Operand {
    pub fn lvalue(id: ExprId, space: AddressSpace, qualifiers: Qualifiers) -> Self {
        Self { id, object: Some(Object { space, qualifiers, is_lvalue: true, value: None }) }
    }
}

impl From<ExprId> for Operand {
    fn from(id: ExprId) -> Self {
        Self { id, object: None }
    }
}

impl Checker<'_> {
    pub(super) fn value(&mut self, expr: ast::ExprId) -> Checked<ExprId> {
        let operand = self.operand(expr)?;
        self.load(operand)
    }

    /// Checks both, even if the first has an error.
    pub(super) fn values(&mut self, a: ast::ExprId, b: ast::ExprId) -> Checked<[ExprId; 2]> {
        let (a, b) = (self.value(a), self.value(b));
        Ok([a?, b?])
    }

    pub(super) fn operand(&mut self, expr: ast::ExprId) -> Checked<Operand> {
        let operand = self.nested(self.ast[expr].span, |this| this.operand_unguarded(expr))?;
        self.review_expression(expr, operand);
        Ok(operand)
    }

    fn operand_unguarded(&mut self, expr: ast::ExprId) -> Checked<Operand> {
        use ast::ExprKind as Kind;
        let span = self.ast[expr].span;
        let value = match self.ast[expr].kind {
            Kind::Name(symbol) => return self.name(Name { symbol, span }),
            Kind::Paren(inner) => return self.operand(inner),
            Kind::String(ref parts) => {
                return self.join_strings(parts, span).and_then(|it| self.string(it, span));
            }
            Kind::Unary(op, operand) => return self.unary(op, operand, span),
            Kind::Cast(ty, operand) => return self.cast_expression(ty, operand, span),
            Kind::Call(callee, ref arguments) => return self.call(callee, arguments, span),
            Kind::Index(base, _) | Kind::Member { base, .. } => {
                return self.operand(base).and_then(|base| self.postfix(base, expr, span));
            }
            Kind::CompoundLiteral(ty, list) => return self.compound_literal(ty, list, span),
            Kind::Generic(control, ref choices) => return self.generic(control, choices, span),
            Kind::Number(spelling) => self.number(spelling, span),
            Kind::Char(spelling) => self.character(spelling, span),
            Kind::Binary(op, left, right) => self.binary_expression(op, left, right, expr),
            Kind::Assign(op, place, value) => self.assignment(op, place, value, expr),
            Kind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise, span)
            }
            Kind::Measure(measure, argument) => self.measure(measure, argument, span),
            Kind::Statements(block) => self.statement_expression(block, span),
            Kind::Block(ref literal) => self.block_literal(literal, expr),
            Kind::OffsetOf(ty, ref path) => self.offset_of(ty, path, span),
            ref kind @ (Kind::AsType(value, ty) | Kind::ConvertVector(value, ty)) => {
                let (value, ty) = (self.value(value)?, self.type_name(ty)?.ty);
                match kind {
                    Kind::AsType(..) => self.reinterpret(value, ty, span),
                    _ => self.convert_vector(value, ty, span),
                }
            }
            Kind::TypesCompatible(a, b) => {
                let (a, b) = (self.type_name(a)?.ty, self.type_name(b)?.ty);
                Ok(self.constant(Scalar::I32, self.are_compatible(a, b).into(), span))
            }
            Kind::List(_) => self.fail(span, "expected an expression"),
        };
        value.map(Operand::from)
    }

    pub(super) fn unparenthesized(&self, mut expr: ast::ExprId) -> ast::ExprId {
        while let ast::ExprKind::Paren(inner) = self.ast[expr].kind {
            expr = inner;
        }
        expr
    }

    /// The value of an operand. An array gives a pointer to its first element.
    pub(super) fn load(&mut self, Operand { id, object }: Operand) -> Checked<ExprId> {
        let Some(object) = object else { return Ok(id) };
        let (ty, span) = (self.type_of(id), self.span_of(id));
        let kind = match (self.kind(ty), object.value) {
            (_, Some(bits)) => ExprKind::Const(bits),
            (Type::Array { element, .. }, _) => {
                let pointer = self.pointer_to(element, object.space, object.qualifiers);
                return Ok(self.add(ExprKind::AddressOf(id), pointer, span));
            }
            _ if !self.is_complete(ty) => {
                return self.require_complete(ty, span, "this value").map(|()| id);
            }
            (Type::Record(_), _) => return Ok(id),
            _ => {
                self.require_half_enabled(ty, span)?;
                self.review_access(id);
                self.review_load(id);
                ExprKind::Load(id)
            }
        };
        Ok(self.add(kind, ty, span))
    }

    fn name(&mut self, name: Name) -> Checked<Operand> {
        let (text, span) = (&self.names[name.symbol], name.span);
        match self.scopes.find(name.symbol, Namespace::Ordinary).map(|declared| declared.entity) {
            Some(Entity::Object { storage, ty, value }) => {
                Ok(self.object(storage, ty, value, span))
            }
            Some(Entity::Constant(ty, bits)) => Ok(self.constant(ty, bits, span).into()),
            Some(Entity::Function(_)) => self.fail(
                span,
                format!("`{text}` must be called: OpenCL C has no pointers to functions"),
            ),
            Some(Entity::Typedef(_) | Entity::Tag(_)) => {
                self.fail(span, format!("`{text}` is a type, not a value"))
            }
            Some(Entity::Invalid) => Err(Reported),
            None => self.predefined_name(name),
        }
    }

    fn predefined_name(&mut self, name: Name) -> Checked<Operand> {
        let (text, span) = (&self.names[name.symbol], name.span);
        match (text, self.flow.function) {
            ("true" | "false", _) => {
                Ok(self.constant(Scalar::Bool, (text == "true").into(), span).into())
            }
            ("__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__", Some(function)) => {
                self.string(self.names[self.tables[function].name].into(), span)
            }
            _ => match oclemu_builtins::constant(text, self.dialect.version) {
                Some(value) => Ok(self.constant(Scalar::I32, value as u64, span).into()),
                None => Err(self.undeclared(name, false)),
            },
        }
    }

    fn object(
        &mut self,
        storage: Storage,
        ty: Qualified,
        value: Option<u64>,
        span: Span,
    ) -> Operand {
        let kind = match storage {
            Storage::Variable(variable) => ExprKind::Variable(variable),
            Storage::Global(global) => ExprKind::Global(global),
        };
        let space = ty.space.unwrap_or(AddressSpace::Private);
        let object = Object { space, qualifiers: ty.qualifiers, is_lvalue: true, value };
        let id = self.add(kind, ty.ty, span);
        self.note_use(id);
        Operand { id, object: Some(object) }
    }

    fn compound_literal(
        &mut self,
        ty: ast::TypeNameId,
        list: ast::ExprId,
        span: Span,
    ) -> Checked<Operand> {
        let mut ty = self.type_name(ty)?;
        let align = self.align_of(ty);
        let is_value = self.types().values(ty.ty).is_some();
        if self.is_static && !is_value {
            let space = *ty.space.get_or_insert(AddressSpace::Constant);
            let global = self.add_global("", ty.ty, space, span);
            let (ty, _) = self.fill_global(global, ty, align, list, span)?;
            return Ok(self.object(Storage::Global(global), ty, None, span));
        }

        let (complete, initializer) = self.initializer(ty.ty, list)?;
        ty.ty = complete;
        self.require_storable(ty, span)?;
        if let (true, &[(_, value)]) = (self.is_static, &initializer.values[..]) {
            return Ok(value.into());
        }
        self.require_no_space(ty, span, "a compound literal")?;
        let variable = self.add_variable(None, ty, align, span);
        let id = self.add(ExprKind::Temporary(variable, Box::new(initializer)), complete, span);
        Ok(Operand::lvalue(id, AddressSpace::Private, ty.qualifiers))
    }

    fn generic(
        &mut self,
        control: ast::ExprId,
        choices: &[(Option<ast::TypeNameId>, ast::ExprId)],
        span: Span,
    ) -> Checked<Operand> {
        let control = self.unevaluated(|this| this.value(control))?;
        let ty = self.type_of(control);
        let mut chosen = None;
        for &(name, expr) in choices {
            match name.map(|name| self.type_name(name)).transpose()? {
                Some(name) if self.are_compatible(name.ty, ty) => return self.operand(expr),
                Some(_) => {}
                None => chosen = Some(expr),
            }
        }
        match chosen {
            Some(expr) => self.operand(expr),
            None => {
                self.fail(span, format!("no choice of this `_Generic` takes {}", self.quote(ty)))
            }
        }
    }

    fn measure(&mut self, measure: Measure, argument: Argument, span: Span) -> Checked<ExprId> {
        let ty = self.unevaluated(|this| match argument {
            Argument::Type(ty) => this.type_name(ty),
            Argument::Expr(expr) => {
                this.operand(expr).map(|operand| this.declared_type(operand.id))
            }
        })?;
        self.require_complete(ty.ty, span, "the operand")?;
        Ok(match (measure, self.kind(ty.ty)) {
            (Measure::Size, _) => self.constant(Scalar::U64, self.types().size(ty.ty), span),
            (Measure::Align, _) => self.constant(Scalar::U64, self.align_of(ty), span),
            (Measure::VecStep, Type::Vector(_, count)) => {
                self.constant(Scalar::I32, count.next_power_of_two().into(), span)
            }
            (Measure::VecStep, Type::Scalar(_) | Type::Enum(_) | Type::Pointer { .. }) => {
                self.constant(Scalar::I32, 1, span)
            }
            (Measure::VecStep, _) => {
                return self.fail(span, "`vec_step` needs a scalar or a vector");
            }
        })
    }

    /// The type of an expression, with the alignment that was asked for if it is a variable.
    fn declared_type(&self, id: ExprId) -> Qualified {
        let align = match self.body[id].kind {
            ExprKind::Variable(variable) => Some(self.body.variables[variable.index()].align),
            ExprKind::Global(global) => Some(self.tables.globals[global.index()].align),
            _ => None,
        };
        Qualified { align: align.map(|align| align as u32), ..self.type_of(id).into() }
    }

    fn assignment(
        &mut self,
        op: Option<ast::BinaryOp>,
        place: ast::ExprId,
        value: ast::ExprId,
        whole: ast::ExprId,
    ) -> Checked<ExprId> {
        let (place, value) = (self.modifiable(place), self.value(value));
        let (place, value) = (place?, value?);
        let (ty, span) = (self.type_of(place), self.ast[whole].span);
        let Some(op) = op else {
            let value = self.convert_implicitly(value, ty, Context::Assigning)?;
            return Ok(self.add(ExprKind::Assign { place, value }, ty, span));
        };
        let current = self.add(ExprKind::Current(place), ty, self.span_of(place));
        let mode = self.mode(whole, true);
        let value = self.binary(op, [current, value], mode)?;
        let value = self.convert_implicitly(value, ty, Context::Assigning)?;
        Ok(self.add(ExprKind::Update { value, gives_old: false }, ty, span))
    }

    /// Checks an expression that is about to be stored to.
    pub(super) fn modifiable(&mut self, expr: ast::ExprId) -> Checked<ExprId> {
        let (Operand { id, object }, span) = (self.operand(expr)?, self.ast[expr].span);
        let ty = self.type_of(id);
        let Some(object) = object.filter(|object| object.is_lvalue) else {
            return self.fail(span, "expression is not assignable");
        };
        let complaint = match self.kind(ty) {
            _ if object.space == AddressSpace::Constant => {
                "the constant address space is read-only".into()
            }
            _ if self.is_fragment && object.value.is_some() => {
                "this constant has been built into the code that uses it".into()
            }
            _ if !self.is_fragment && (object.qualifiers.is_const || self.has_const_member(ty)) => {
                format!("cannot assign to a const-qualified {}", self.quote(ty))
            }
            Type::Atomic(_) => {
                "an atomic object can only be used through the atomic functions".into()
            }
            Type::Array { .. } | Type::Image(..) | Type::Sampler => {
                format!("{} is not assignable", self.quote(ty))
            }
            _ if self.has_repeated_lane(id) => {
                "cannot assign to a swizzle that repeats a component".into()
            }
            _ => {
                self.review_access(id);
                self.require_complete(ty, span, "this object")?;
                return self.require_half_enabled(ty, span).map(|()| id);
            }
        };
        self.fail(span, complaint)
    }

    fn has_const_member(&self, ty: TypeId) -> bool {
        let Type::Record(id) = self.kind(ty) else { return false };
        self.types().records[id.index()].fields.iter().any(|field| field.qualifiers.is_const)
    }

    pub(super) fn comma(&mut self, first: ExprId, second: ExprId, span: Span) -> ExprId {
        self.add(ExprKind::Comma(first, second), self.type_of(second), span)
    }

    fn conditional(
        &mut self,
        condition: ast::ExprId,
        then: Option<ast::ExprId>,
        otherwise: ast::ExprId,
        span: Span,
    ) -> Checked<ExprId> {
        let mut test = self.value(condition)?;
        let known = self.bits(test).map(|bits| bits != 0);
        let then = match then {
            Some(then) => self.unevaluated_if(known == Some(false), |this| this.value(then)),
            None if known.is_some() => Ok(test),
            None => self.share(&mut test),
        };
        let otherwise = self.unevaluated_if(known == Some(true), |this| this.value(otherwise));
        let sides = [then?, otherwise?];
        match self.kind(self.type_of(test)) {
            Type::Vector(..) => return self.vector_conditional(test, sides, span),
            Type::Scalar(scalar) if scalar.is_float() => {
                return self
                    .fail(self.span_of(test), "the condition of `?:` cannot be floating-point");
            }
            _ => {}
        }
        let condition = self.truth(test)?;
        let [then, otherwise] = self.common_sides(sides, span)?;
        Ok(match known {
            Some(true) => then,
            Some(false) => otherwise,
            None => self.add(
                ExprKind::Conditional { condition, then, otherwise },
                self.type_of(then),
                span,
            ),
        })
    }

    /// Makes a value keep a copy of itself, and gives an expression that reads the copy.
    fn share(&mut self, value: &mut ExprId) -> Checked<ExprId> {
        self.truth(*value)?;
        let (ty, span) = (self.type_of(*value), self.span_of(*value));
        let (place, variable) = self.spill(*value);
        *value = self.add(ExprKind::Load(place), ty, span);
        let copy = self.add(ExprKind::Variable(variable), ty, span);
        Ok(self.add(ExprKind::Load(copy), ty, span))
    }

    /// Brings the two results of a `?:` to one type.
    fn common_sides(&mut self, sides: [ExprId; 2], span: Span) -> Checked<[ExprId; 2]> {
        let [a, b] = sides.map(|side| self.type_of(side));
        if a == VOID || b == VOID {
            return Ok(sides.map(|side| self.add(ExprKind::Retype(side), VOID, span)));
        }
        if let Some(sides) = self.balance(sides, span)? {
            return Ok(sides);
        }
        match self.common_pointer(sides, Meeting::Choice, span)? {
            Some(ty) => Ok(sides.map(|side| self.convert(side, ty))),
            None if a == b => Ok(sides),
            None => self.fail(
                span,
                format!("incompatible operand types ({} and {})", self.quote(a), self.quote(b)),
            ),
        }
    }
}
