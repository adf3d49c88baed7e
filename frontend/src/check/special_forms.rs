//! Clang's built-ins that are not functions, since they take a type or leave something unevaluated.

use oclemu_builtins::Builtin;
use oclemu_ir::{Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast;

use super::expressions::Operand;
use super::{Checked, Checker};
use crate::typed::{ExprId, ExprKind};

/// Those that `__has_builtin` finds.
pub(crate) const SPECIAL_FORMS: &[&str] = &[
    "__builtin_COLUMN",
    "__builtin_FILE",
    "__builtin_FUNCTION",
    "__builtin_LINE",
    "__builtin_addressof",
    "__builtin_astype",
    "__builtin_bit_cast",
    "__builtin_choose_expr",
    "__builtin_constant_p",
    "__builtin_convertvector",
    "__builtin_object_size",
    "__builtin_offsetof",
    "__builtin_shufflevector",
    "__builtin_strlen",
    "__builtin_types_compatible_p",
];

impl Checker<'_> {
    /// Checks a call, if it is one of the forms that parse as calls.
    pub(super) fn special_call(
        &mut self,
        name: &str,
        arguments: &[ast::ExprId],
        span: Span,
    ) -> Option<Checked<Operand>> {
        Some(match (name, arguments) {
            ("__builtin_choose_expr", &[condition, then, otherwise]) => self
                .integer_constant(condition)
                .and_then(|value| self.operand(if value != 0 { then } else { otherwise })),
            ("__builtin_constant_p", &[value]) => self
                .unevaluated(|this| this.value(value))
                .map(|it| self.constant(Scalar::I32, self.bits(it).is_some().into(), span).into()),
            ("__builtin_addressof", &[place]) => self.address_of(place, span).map(Operand::from),
            ("__builtin_strlen", &[text]) => self.string_length(text, span).map(Operand::from),
            // A compiler may always answer that it does not know the size.
            ("__builtin_object_size", &[_, kind]) => self.integer_constant(kind).map(|kind| {
                self.constant(Scalar::U64, if kind < 2 { u64::MAX } else { 0 }, span).into()
            }),
            ("__builtin_LINE" | "__builtin_COLUMN", []) => {
                let at = self.sources.location(span);
                let number =
                    at.map_or(0, |at| if name.ends_with("LINE") { at.line } else { at.column });
                Ok(self.constant(Scalar::U32, number.into(), span).into())
            }
            ("__builtin_FILE", []) => {
                let file =
                    self.sources.line(span).map_or("", |(file, _)| &self.sources.file(file).name);
                self.string(file.into(), span)
            }
            ("__builtin_FUNCTION", []) => {
                let function =
                    self.flow.function.map_or("", |it| &self.names[self.tables[it].name]);
                self.string(function.into(), span)
            }
            ("__builtin_shufflevector", _) => {
                self.shuffle_vector(arguments, span).map(Operand::from)
            }
            _ if SPECIAL_FORMS.contains(&name) => {
                self.fail(span, format!("wrong number of arguments to `{name}`"))
            }
            _ => return None,
        })
    }

    fn string_length(&mut self, text: ast::ExprId, span: Span) -> Checked<ExprId> {
        let Some(bytes) = self.string_bytes(text).transpose()? else {
            return self.unsupported(
                span,
                "`__builtin_strlen` is not supported for what is not a literal",
            );
        };
        let length = bytes.iter().take_while(|&&byte| byte != 0).count();
        Ok(self.constant(Scalar::U64, length as u64, span))
    }

    /// `__builtin_astype`, which is `as_type` with the type as an argument.
    pub(super) fn reinterpret(&mut self, value: ExprId, ty: TypeId, span: Span) -> Checked<ExprId> {
        let name = format!("as_{}", self.types().name(ty));
        match Builtin::find(&name) {
            Some(builtin) => self.call_overload(&name, (None, Some(builtin)), vec![value], span),
            None => self.fail(span, format!("cannot reinterpret a value as {}", self.quote(ty))),
        }
    }

    pub(super) fn convert_vector(
        &mut self,
        value: ExprId,
        ty: TypeId,
        span: Span,
    ) -> Checked<ExprId> {
        match (self.kind(self.type_of(value)), self.kind(ty)) {
            (Type::Vector(_, from), Type::Vector(scalar, to)) if from == to => {
                Ok(self.convert_lanes(value, scalar))
            }
            _ => self.fail(span, "`__builtin_convertvector` needs two vector types of one length"),
        }
    }

    fn shuffle_vector(&mut self, arguments: &[ast::ExprId], span: Span) -> Checked<ExprId> {
        let complaint = "`__builtin_shufflevector` needs two vectors of one type and 2, 3, 4, 8 or 16 lanes of them";
        let [a, b, indices @ ..] = arguments else { return self.fail(span, complaint) };
        let [a, b] = self.values(*a, *b)?;
        if let (Type::Vector(mask, _), []) = (self.kind(self.type_of(b)), indices) {
            let mask = self.convert_lanes(b, mask.unsigned());
            return self.call_overload(
                "shuffle",
                (None, Builtin::find("shuffle")),
                vec![a, mask],
                span,
            );
        }
        let Type::Vector(scalar, count) = self.kind(self.type_of(a)) else {
            return self.fail(span, complaint);
        };
        let lanes =
            indices.iter().map(|&it| self.integer_constant(it)).collect::<Checked<Vec<_>>>()?;
        let are_valid = lanes.iter().all(|lane| (-1..2 * i128::from(count)).contains(lane));
        if self.type_of(a) != self.type_of(b)
            || !are_valid
            || !matches!(lanes.len(), 2..=4 | 8 | 16)
        {
            return self.fail(span, complaint);
        }
        let both = self.shaped(scalar, 2 * count);
        let both = self.add(ExprKind::Vector(vec![a, b]), both, span);
        // -1, for a lane that does not matter, becomes the absent lane.
        let lanes: Vec<_> = lanes.into_iter().map(|lane| lane as u8).collect();
        Ok(self.pick_lanes(both.into(), &lanes, span).id)
    }
}
