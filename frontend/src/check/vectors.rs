//! Vector literals, swizzles and lane-wise choice.

use oclemu_ir::{Op, Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, BinaryOp, Name};

use super::conversions::Context;
use super::expressions::Operand;
use super::{Checked, Checker};
use crate::typed::{ABSENT_LANE, ExprId, ExprKind, Lanes, scalar_type};

impl Checker<'_> {
    /// A cast, or a vector literal. The parser reads `(int2)(a, b).x` as a cast of `(a, b).x`, so
    /// the postfix operators are moved outside the literal here.
    pub(super) fn cast_expression(
        &mut self,
        ty: ast::TypeNameId,
        operand: ast::ExprId,
        span: Span,
    ) -> Checked<Operand> {
        let ty = self.type_name(ty)?.ty;
        let (mut head, mut postfixes) = (operand, Vec::new());
        if matches!(self.kind(ty), Type::Vector(..)) {
            while let ast::ExprKind::Index(base, _) | ast::ExprKind::Member { base, .. } =
                self.ast[head].kind
            {
                postfixes.push(std::mem::replace(&mut head, base));
            }
            if let ast::ExprKind::Paren(list) = self.ast[head].kind {
                let parts: Vec<_> =
                    self.comma_list(list).into_iter().map(|it| self.value(it)).collect();
                let parts = parts.into_iter().collect::<Checked<Vec<_>>>()?;
                let span = span.to(self.ast[head].span);
                let literal = match parts[..] {
                    [part] => {
                        let part = self.promote(part);
                        self.cast(part, ty, span)?
                    }
                    _ => self.vector_literal(ty, parts, span)?,
                };
                return postfixes.iter().rev().try_fold(literal.into(), |base, &postfix| {
                    self.postfix(base, postfix, span.to(self.ast[postfix].span))
                });
            }
        }
        let value = self.value(operand)?;
        self.cast(value, ty, span).map(Operand::from)
    }

    fn comma_list(&self, mut expr: ast::ExprId) -> Vec<ast::ExprId> {
        let mut list = Vec::new();
        while let ast::ExprKind::Binary(BinaryOp::Comma, rest, last) = self.ast[expr].kind {
            list.push(last);
            expr = rest;
        }
        list.push(expr);
        list.reverse();
        list
    }

    /// Joins scalars and shorter vectors, which must fill every lane.
    pub(super) fn vector_literal(
        &mut self,
        ty: TypeId,
        mut parts: Vec<ExprId>,
        span: Span,
    ) -> Checked<ExprId> {
        let Type::Vector(scalar, count) = self.kind(ty) else {
            unreachable!("the type is a vector")
        };
        let mut given = 0;
        for part in &mut parts {
            let lanes = self.numeric(*part).map_or(1, |(_, lanes)| lanes);
            let ty = if lanes == 1 { scalar_type(scalar) } else { self.shaped(scalar, lanes) };
            *part = self.convert_implicitly(*part, ty, Context::Listing)?;
            given += usize::from(lanes);
        }
        if given != count.into() {
            return self
                .fail(span, format!("{} needs {count} components, not {given}", self.quote(ty)));
        }
        Ok(self.add(ExprKind::Vector(parts), ty, span))
    }

    pub(super) fn swizzle(
        &mut self,
        base: Operand,
        count: u8,
        name: Name,
        span: Span,
    ) -> Checked<Operand> {
        let text = &self.names[name.symbol];
        let whole = 0..count.next_power_of_two();
        let (half, is_half) = (whole.len() / 2, matches!(text, "lo" | "hi" | "even" | "odd"));
        let letters = |set: &str| {
            text.chars().map(|it| set.find(it).map(|lane| lane as u8)).collect::<Option<Vec<_>>>()
        };
        let digits = |digits: &str| {
            digits.chars().map(|it| it.to_digit(16).map(|lane| lane as u8)).collect()
        };
        let lanes = match text {
            "lo" => Some(whole.take(half).collect()),
            "hi" => Some(whole.skip(half).collect()),
            "even" => Some(whole.step_by(2).collect()),
            "odd" => Some(whole.skip(1).step_by(2).collect()),
            _ => text
                .strip_prefix(['s', 'S'])
                .map_or_else(|| letters("xyzw").or_else(|| letters("rgba")), digits),
        };
        let ty = self.type_of(base.id);
        let complaint = match lanes {
            None => "is not a set of components",
            Some(lanes) if !is_half && lanes.iter().any(|&lane| lane >= count) => {
                "goes beyond the components"
            }
            Some(lanes) if !matches!(lanes.len(), 1..=4 | 8 | 16) => {
                "does not pick 1, 2, 3, 4, 8 or 16 components"
            }
            Some(lanes) => {
                if self.dialect.version < 300 && letters("rgba").is_some() {
                    let message = format!("`{text}` names components only from OpenCL C 3.0 on");
                    self.warn("opencl-unsupported-rgba", name.span, message);
                }
                let lanes: Vec<_> =
                    lanes.into_iter().map(|it| if it < count { it } else { ABSENT_LANE }).collect();
                return Ok(self.pick_lanes(base, &lanes, span));
            }
        };
        self.fail(name.span, format!("`{text}` {complaint} of {}", self.quote(ty)))
    }

    pub(super) fn pick_lanes(&mut self, vector: Operand, picked: &[u8], span: Span) -> Operand {
        let ty = self.shaped(self.shape(vector.id).0, picked.len() as u8);
        let mut lanes: Lanes = [ABSENT_LANE; 16];
        lanes[..picked.len()].copy_from_slice(picked);
        let kind = match self.body[vector.id].kind {
            _ if vector.object.is_none() => ExprKind::LanesOfValue(vector.id, lanes),
            ExprKind::LanesOfPlace(base, inner) => ExprKind::LanesOfPlace(
                base,
                lanes.map(|it| *inner.get(usize::from(it)).unwrap_or(&ABSENT_LANE)),
            ),
            _ => ExprKind::LanesOfPlace(vector.id, lanes),
        };
        Operand { id: self.add(kind, ty, span), object: vector.object }
    }

    pub(super) fn has_repeated_lane(&self, place: ExprId) -> bool {
        let ExprKind::LanesOfPlace(_, lanes) = self.body[place].kind else { return false };
        (0..lanes.len())
            .any(|index| lanes[index] != ABSENT_LANE && lanes[..index].contains(&lanes[index]))
    }

    /// `c ? a : b`, where the top bit of each lane of `c` chooses and both sides are evaluated.
    pub(super) fn vector_conditional(
        &mut self,
        test: ExprId,
        sides: [ExprId; 2],
        span: Span,
    ) -> Checked<ExprId> {
        let (mask, count) = self.shape(test);
        let shape = match sides.map(|side| self.numeric(side)) {
            // Two scalars are not promoted.
            [Some((a, 1)), Some((b, 1))] => Some((a.max(b), count)),
            _ => self.balance(sides, span)?.map(|sides| self.shape(sides[0])),
        };
        let fits = |&(scalar, lanes): &(Scalar, u8)| {
            !mask.is_float()
                && scalar != Scalar::Bool
                && scalar.bytes() == mask.bytes()
                && lanes == count
        };
        let Some((scalar, _)) = shape.filter(fits) else {
            let [test, a, b] = [test, sides[0], sides[1]].map(|it| self.quote(self.type_of(it)));
            let help = "the condition must be an integer vector whose elements match the result's in size and number";
            return self.fail_with_help(
                span,
                format!("{test} cannot choose between {a} and {b}"),
                help,
            );
        };
        let ty = self.shaped(scalar, count);
        let [then, otherwise] = sides.map(|side| self.convert(side, ty));
        let signed = self.convert_lanes(test, Scalar::integer(mask.bytes(), true));
        let zero = self.constant_like(signed, 0);
        let is_set = self.op(Op::Lt, &[signed, zero], span);
        Ok(self.op(Op::Select, &[is_set, then, otherwise], span))
    }
}
