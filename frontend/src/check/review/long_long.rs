//! `long long`, which OpenCL C reserves. It is `long` here, and has 128 bits in clang.
//!
//! Most uses give the same result either way. To find those that do not, each such expression gets
//! an upper bound on the bits that its value needs.

use oclemu_ir::Type;
use oclemu_preprocess::literal;
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast::ExprKind::*;
use oclemu_syntax::ast::{self, BinaryOp, TypeNameId, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_comparison;
use crate::check::Checker;
use crate::check::scopes::Namespace;
use crate::typed::{Alias, Entity};

const LONG: u8 = 64;
const LONG_LONG: u8 = 128;

/// Built-ins that have an overload for every integer type, and none for `long long`.
const OVERLOADED: &[&str] = &[
    "abs",
    "abs_diff",
    "add_sat",
    "bitselect",
    "clamp",
    "clz",
    "ctz",
    "hadd",
    "mad_hi",
    "mad_sat",
    "max",
    "min",
    "mul_hi",
    "popcount",
    "rhadd",
    "rotate",
    "sub_sat",
];

#[derive(Default)]
pub(in crate::check) struct LongLongs {
    /// Whether the unit has spelled the type so far, in a declaration or a suffix.
    pub is_used: bool,
    pub type_names: FxHashSet<TypeNameId>,
    /// The bits of what was last assigned to a variable, by the place of its declaration.
    variables: FxHashMap<Span, u8>,
}

impl Checker<'_> {
    /// Gives the bits of an expression whose type is `long long`.
    pub(super) fn review_long_long(&mut self, expr: ast::ExprId) -> Option<u8> {
        let span = self.ast[expr].span;
        if let Number(text) = self.ast[expr].kind {
            let text =
                Some(&self.names[text]).filter(|it| it.contains("LL") || it.contains("ll"))?;
            self.review.long_longs.is_used = true;
            return Some((u64::BITS - literal::integer(text).ok()?.value.leading_zeros()) as u8);
        }
        self.review.long_longs.is_used.then_some(())?;
        match self.ast[expr].kind {
            Name(name) => {
                let assigned =
                    self.review.long_longs.variables.get(&self.long_long_variable(name)?);
                Some(assigned.copied().unwrap_or(LONG))
            }
            Paren(inner) | Unary(UnaryOp::Plus | UnaryOp::Minus, inner) => {
                self.long_long_bits(inner)
            }
            Unary(UnaryOp::Complement, inner) => self.long_long_bits(inner).map(|_| LONG_LONG),
            Cast(ty, inner) => {
                self.review.long_longs.type_names.contains(&ty).then(|| self.needed_bits(inner))
            }
            Binary(op, left, right) => self.long_long_operation(op, [left, right], span),
            Assign(op, place, value) => {
                let bits = match op {
                    Some(op) => self.long_long_operation(op, [place, value], span)?,
                    None => self.needed_bits(value),
                };
                let Name(name) = *self.bare(place) else { return None };
                self.review.long_longs.variables.insert(self.long_long_variable(name)?, bits);
                Some(bits)
            }
            Measure(_, ast::Argument::Type(ty))
                if self.review.long_longs.type_names.contains(&ty) =>
            {
                self.warn_of_long_long(span, "this is 8 here, and 16 in clang");
                None
            }
            _ => None,
        }
    }

    pub(in crate::check) fn note_long_long_initializer(
        &mut self,
        name: ast::Name,
        value: ast::ExprId,
    ) {
        if let Some(variable) = self.long_long_variable(name.symbol) {
            let bits = self.needed_bits(value);
            self.review.long_longs.variables.insert(variable, bits);
        }
    }

    pub(super) fn review_long_long_call(
        &mut self,
        name: &str,
        arguments: &[ast::ExprId],
        span: Span,
    ) {
        let is_overloaded =
            name.starts_with("as_") || name.starts_with("convert_") || OVERLOADED.contains(&name);
        if is_overloaded && arguments.iter().all(|&it| self.long_long_bits(it).is_some()) {
            self.warn_of_refusal(
                span,
                format!("`{name}` does not take `long long`, which has 128 bits in clang"),
            );
        }
    }

    pub(in crate::check) fn warn_of_long_long(&mut self, span: Span, problem: &str) {
        let message = format!("`long long` has 64 bits in oclemu and 128 in clang: {problem}");
        self.warn_with_help(
            "long-long-width",
            span,
            message,
            "write `long` or `ulong`, and the suffix `L` or `UL`",
        );
    }

    fn long_long_variable(&self, name: Symbol) -> Option<Span> {
        let declared = self.scopes.find(name, Namespace::Ordinary)?;
        let Entity::Object { ty, .. } = declared.entity else { return None };
        (ty.alias == Some(Alias::LongLong) && self.integer(ty.ty).is_some())
            .then_some(declared.span)
    }

    fn long_long_bits(&self, expr: ast::ExprId) -> Option<u8> {
        self.facts(expr)?.long_long_bits
    }

    fn needed_bits(&self, expr: ast::ExprId) -> u8 {
        let of_value =
            || Some((u128::BITS - self.integer_at(expr)?.unsigned_abs().leading_zeros()) as u8);
        let of_type = || self.scalar_of(expr).map_or(LONG, |ty| 8 * ty.bytes() as u8);
        self.long_long_bits(expr).or_else(of_value).unwrap_or_else(of_type)
    }

    fn long_long_operation(
        &mut self,
        op: BinaryOp,
        operands: [ast::ExprId; 2],
        span: Span,
    ) -> Option<u8> {
        use BinaryOp::*;
        let is_long_long = operands.map(|operand| self.long_long_bits(operand).is_some());
        let is_shift = matches!(op, Shl | Shr);
        (is_long_long[0] || (is_long_long[1] && !is_shift)).then_some(())?;
        match operands.map(|operand| self.kind_at(operand)) {
            [Some(Type::Vector(lane, _)), _] | [_, Some(Type::Vector(lane, _))]
                if !lane.is_float() =>
            {
                self.warn_of_refusal(
                    span,
                    "`long long` has 128 bits in clang, more than these elements",
                );
                return None;
            }
            [Some(Type::Scalar(a)), Some(Type::Scalar(b))] if !a.max(b).is_float() => {}
            _ => return None,
        }
        let [a, b] = operands.map(|operand| self.needed_bits(operand));
        let count =
            self.integer_at(operands[1]).map(|count| count.clamp(0, LONG_LONG.into()) as u8);
        let sees_high_bits = matches!(op, Shr | Div | Rem) || is_comparison(op);
        if (sees_high_bits && a.max(b) > LONG) || (is_shift && count >= Some(LONG)) {
            self.warn_of_long_long(span, "this result depends on the upper 64");
            return (!is_comparison(op)).then_some(LONG);
        }
        let bits = match op {
            Mul => a.saturating_add(b),
            // A carry out of 64 bits is seldom meant, and would flag every counter.
            Add | Sub | BitOr | BitXor => a.max(b),
            Shl => a.saturating_add(count.unwrap_or(LONG.saturating_sub(a))),
            Shr => a.saturating_sub(count.unwrap_or(0)),
            BitAnd | Rem => a.min(b),
            Div => a,
            _ => return None,
        };
        Some(bits.min(LONG_LONG))
    }
}
