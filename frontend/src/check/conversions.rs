//! Implicit conversions and casts.

use oclemu_ir::{AddressSpace, Op, RecordId, Scalar, Type, TypeId};
use oclemu_source::Span;

use super::{Checked, Checker};
use crate::typed::{ExprId, ExprKind, Initializer, VOID};

/// Why a value is converted as if by assignment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Assigning,
    Initializing,
    /// Initialising from within braces.
    Listing,
    Passing,
    Returning,
}

/// How well a value suits a type, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Exact,
    Promotion,
    Conversion,
    Splat,
    DropsQualifiers,
    OtherPointee,
    OtherSpace,
    Never,
}

/// Whether a pointer into `inner` is also one into `outer`.
pub(super) fn encloses(outer: AddressSpace, inner: AddressSpace) -> bool {
    outer == inner || (outer == AddressSpace::Generic && inner != AddressSpace::Constant)
}

/// The integer promotions.
pub(super) fn promoted(scalar: Scalar) -> Scalar {
    if !scalar.is_float() && scalar.bytes() < 4 { Scalar::I32 } else { scalar }
}

impl Checker<'_> {
    /// Whether a value is `0` or `(void *)0`.
    pub(super) fn is_null(&self, value: ExprId) -> bool {
        let ty = self.type_of(value);
        let is_untyped = matches!(
            self.kind(ty),
            Type::Pointer { to: VOID, space: AddressSpace::Private | AddressSpace::Generic, .. }
        );
        self.bits(value) == Some(0) && (is_untyped || self.integer(ty).is_some())
    }

    pub(super) fn fit(&self, value: ExprId, to: TypeId) -> Fit {
        let from = self.type_of(value);
        if from == to {
            return Fit::Exact;
        }
        if let Some(scalar) = self.arithmetic(from) {
            let is_promotion =
                |target| target == promoted(scalar) || (target == Scalar::F64 && scalar.is_float());
            return match self.kind(to) {
                Type::Scalar(target) if is_promotion(target) => Fit::Promotion,
                Type::Scalar(_) | Type::Enum(_) => Fit::Conversion,
                Type::Vector(..) => Fit::Splat,
                Type::Pointer { .. } | Type::Event if self.is_null(value) => Fit::Conversion,
                Type::Sampler if !scalar.is_float() && self.bits(value).is_some() => {
                    Fit::Conversion
                }
                _ => Fit::Never,
            };
        }
        match (self.kind(from), self.kind(to)) {
            (Type::Pointer { .. }, Type::Scalar(Scalar::Bool)) => Fit::Conversion,
            (Type::Pointer { .. }, Type::Pointer { .. }) if self.is_null(value) => Fit::Conversion,
            (
                Type::Pointer { to: source, space: from_space, qualifiers: had },
                Type::Pointer { to: target, space, qualifiers: has },
            ) => {
                let is_untyped = source == VOID || target == VOID;
                if !encloses(space, from_space) || self.inner_spaces_differ(source, target) {
                    Fit::OtherSpace
                } else if !is_untyped && !self.are_compatible(source, target) {
                    Fit::OtherPointee
                } else if (had.is_const && !has.is_const) || (had.is_volatile && !has.is_volatile) {
                    Fit::DropsQualifiers
                } else if source == target {
                    Fit::Promotion
                } else {
                    Fit::Conversion
                }
            }
            _ => Fit::Never,
        }
    }

    fn inner_spaces_differ(&self, a: TypeId, b: TypeId) -> bool {
        match (self.kind(a), self.kind(b)) {
            (Type::Pointer { to: a, space: m, .. }, Type::Pointer { to: b, space: n, .. }) => {
                m != n || self.inner_spaces_differ(a, b)
            }
            _ => false,
        }
    }

    pub(super) fn convert_implicitly(
        &mut self,
        value: ExprId,
        to: TypeId,
        context: Context,
    ) -> Checked<ExprId> {
        let fit = self.fit(value, to);
        if fit <= Fit::Splat {
            self.review_conversion(value, to, Some(context));
            self.review_packed_address(value, to);
            return Ok(self.convert_as_cast(value, to));
        }
        let (from, span) = (self.type_of(value), self.span_of(value));
        let (source, target) = (self.quote(from), self.quote(to));
        let action = match context {
            Context::Assigning => format!("assigning {source} to {target}"),
            Context::Initializing | Context::Listing => {
                format!("initializing {target} with {source}")
            }
            Context::Passing => format!("passing {source} to a parameter of type {target}"),
            Context::Returning => format!("returning {source} from a function that gives {target}"),
        };
        match (fit, self.kind(from), self.kind(to)) {
            (Fit::DropsQualifiers, ..) => {
                let code = "incompatible-pointer-types-discards-qualifiers";
                self.warn(code, span, format!("{action} discards qualifiers"));
            }
            (Fit::OtherPointee, Type::Pointer { to: a, .. }, Type::Pointer { to: b, .. }) => {
                let [a, b] = [a, b].map(|ty| self.integer(ty).map(Scalar::unsigned));
                let code = if a.is_some() && a == b {
                    "pointer-sign"
                } else {
                    "incompatible-pointer-types"
                };
                self.warn(code, span, format!("incompatible pointer types {action}"));
            }
            (Fit::OtherSpace, ..) => {
                return self
                    .fail(span, format!("{action} changes the address space of the pointer"));
            }
            (_, Type::Vector(_, m), Type::Vector(_, n)) if m == n => {
                let help = format!(
                    "vectors are never converted implicitly; use convert_{}",
                    self.types().name(to)
                );
                return self.fail_with_help(span, format!("incompatible types {action}"), help);
            }
            _ => return self.fail(span, format!("incompatible types {action}")),
        }
        Ok(self.convert(value, to))
    }

    /// As [`Self::convert`], but `true` becomes -1 in each lane (OpenCL C, "Explicit Casts").
    fn convert_as_cast(&mut self, mut value: ExprId, to: TypeId) -> ExprId {
        if let (Type::Scalar(Scalar::Bool), Type::Vector(..)) =
            (self.kind(self.type_of(value)), self.kind(to))
        {
            let one = self.promote(value);
            value = self.op(Op::Neg, &[one], self.span_of(value));
        }
        self.convert(value, to)
    }

    /// Makes a conversion that is known to be allowed.
    pub(super) fn convert(&mut self, value: ExprId, to: TypeId) -> ExprId {
        let Some((scalar, count)) = self.types().values(to).filter(|_| self.type_of(value) != to)
        else {
            return value;
        };
        let from = self.shape(value);
        let lanes = self.convert_lanes(value, scalar);
        let lanes = if from.1 == 1 { self.splat(lanes, count) } else { lanes };
        self.retype(lanes, to)
    }

    /// Applies the integer promotions to a scalar, and leaves anything else alone.
    pub(super) fn promote(&mut self, value: ExprId) -> ExprId {
        match self.arithmetic(self.type_of(value)) {
            Some(scalar) => self.convert_lanes(value, promoted(scalar)),
            None => value,
        }
    }

    /// Whether a scalar or a pointer is not zero, as a `bool`.
    pub(super) fn truth(&mut self, value: ExprId) -> Checked<ExprId> {
        let (ty, span) = (self.type_of(value), self.span_of(value));
        let message = |this: &Self| {
            format!("a condition must be a scalar or a pointer, not {}", this.quote(ty))
        };
        match self.kind(ty) {
            Type::Scalar(_) | Type::Enum(_) | Type::Pointer { .. } => {
                Ok(self.convert_lanes(value, Scalar::Bool))
            }
            Type::Vector(..) => self.fail_with_help(span, message(self), "use any() or all()"),
            _ => self.fail(span, message(self)),
        }
    }

    /// As in GNU C, the value goes into the member of its own type.
    fn cast_to_union(&mut self, value: ExprId, union: TypeId, span: Span) -> Checked<ExprId> {
        let from = self.type_of(value);
        let has_member =
            |id: RecordId| self.types().records[id.index()].fields.iter().any(|it| it.ty == from);
        if !matches!(self.kind(union), Type::Record(id) if has_member(id)) {
            return self.fail(
                span,
                format!("{} has no member of type {}", self.quote(union), self.quote(from)),
            );
        }
        let variable = self.add_variable(None, union.into(), self.types().align(union), span);
        let initializer = Initializer { zero_first: true, values: vec![(0, value)] };
        Ok(self.add(ExprKind::Temporary(variable, Box::new(initializer)), union, span))
    }

    pub(super) fn cast(&mut self, value: ExprId, to: TypeId, span: Span) -> Checked<ExprId> {
        if to == VOID {
            return Ok(self.add(ExprKind::Retype(value), VOID, span));
        }
        self.require_complete(to, span, "this cast")?;
        self.require_half_enabled(to, span)?;
        let from = self.type_of(value);
        let (source, target) = (self.kind(from), self.kind(to));
        let is_allowed = match (source, target) {
            (Type::Pointer { space: a, .. }, Type::Pointer { space: b, .. }) => {
                encloses(a, b) || encloses(b, a) || self.is_null(value)
            }
            (Type::Pointer { .. }, _) => self.integer(to).is_some(),
            (_, Type::Pointer { .. }) => self.integer(from).is_some(),
            (_, Type::Record(id)) if from != to && self.types().records[id.index()].is_union => {
                return self.cast_to_union(value, to, span);
            }
            _ => self.fit(value, to) <= Fit::Splat,
        };
        if is_allowed {
            let result = self.convert_as_cast(value, to);
            if result != value {
                self.body.exprs[result.index()].span = span;
            }
            return Ok(result);
        }
        let message = format!("cannot cast {} to {}", self.quote(from), self.quote(to));
        match (source, target) {
            (Type::Pointer { .. }, Type::Pointer { .. }) => {
                self.fail(span, format!("{message}: that changes the address space of the pointer"))
            }
            (Type::Vector(..), Type::Vector(..)) => {
                let name = self.types().name(to);
                self.fail_with_help(
                    span,
                    message,
                    format!("use convert_{name}, or as_{name} to keep the bits"),
                )
            }
            _ => self.fail(span, message),
        }
    }
}
