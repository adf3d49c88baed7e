//! Constants that do not have the value that they seem to have.

use oclemu_arith::evaluate;
use oclemu_ir::{Op, Scalar, Type, TypeId};
use oclemu_preprocess::literal;
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast::{self, BinaryOp, UnaryOp};

use crate::check::Checker;
use crate::check::conversions::Context;
use crate::check::nodes::{integer_of, range_of};
use crate::check::records::UNNAMED;
use crate::typed::{ExprId, ExprKind, deeper};

/// The functions that only make sense where there are infinities and NaNs.
const NON_FINITE: &[&str] = &["isfinite", "isinf", "isnan", "isordered", "isunordered", "nan"];
const FILTER_BITS: u64 = 0x30;

fn convert(bits: u64, from: Scalar, to: Scalar) -> u64 {
    if from == to { bits } else { evaluate(Op::cast(to), from, [bits, 0, 0]).0 }
}

fn float_of(ty: Scalar, bits: u64) -> f64 {
    f64::from_bits(convert(bits, ty, Scalar::F64))
}

impl Checker<'_> {
    /// For a character constant or a string.
    pub(in crate::check) fn review_text(&mut self, spelling: Symbol, span: Span) {
        let text = &self.names[spelling];
        // Reading a source puts U+FFFD in place of bytes that are not UTF-8.
        if text.contains(char::REPLACEMENT_CHARACTER) {
            let message = "bytes of this literal are not UTF-8, and become U+FFFD; \
                           save the file as UTF-8, or write them as in `\\xe9`";
            self.warn("invalid-source-encoding", span, message);
        }
        if let Some(letter) = literal::unknown_escape(text) {
            let message = format!("`\\{letter}` is no escape sequence, so it means `{letter}`");
            self.warn("unknown-escape-sequence", span, message);
        }
        // Four characters are the usual way to write a tag.
        if text.starts_with('\'') && !matches!(literal::character_count(text), 0 | 1 | 4) {
            self.warn("multichar", span, "this constant holds several characters");
        }
    }

    pub(in crate::check) fn review_divisor(&mut self, op: Op, divisor: ExprId, span: Span) {
        let is_integer_zero = self.bits(divisor) == Some(0) && !self.shape(divisor).0.is_float();
        if matches!(op, Op::Div | Op::Rem) && is_integer_zero {
            self.warn_if_reached("division-by-zero", span, "division by zero is undefined");
        }
    }

    /// For an integer that must be constant. What has not been folded took more than C asks for.
    pub(in crate::check) fn review_folding(&mut self, value: ExprId) {
        if self.bits(value).is_none() && self.integer_value(value).is_some() {
            self.warn_of_refusal(self.span_of(value), "this is not a constant expression of C");
        }
    }

    pub(super) fn review_arithmetic(&mut self, op: BinaryOp, result: ExprId) {
        // An operation on constants is left unfolded only if it has a fault.
        if let ExprKind::Op { op: op @ (Op::Add | Op::Sub | Op::Mul), ty, ref operands, .. } =
            self.body[result].kind
            && let [Some(a), Some(b)] = [0, 1].map(|index| self.bits(operands[index]))
        {
            let wrapped = integer_of(ty, evaluate(op, ty, [a, b, 0]).0);
            let message = format!("this overflows `{}`, and may give {wrapped}", ty.name());
            self.warn_if_reached("integer-overflow", self.span_of(result), message);
        }
        if op == BinaryOp::Div {
            self.review_finite_math(None, result);
        }
    }

    /// `function` is the built-in that gave the value, if one did.
    pub(super) fn review_finite_math(&mut self, function: Option<&str>, value: ExprId) {
        if !self.dialect.finite_math {
            return;
        }
        let float = self.arithmetic(self.type_of(value)).filter(|ty| ty.is_float());
        let number = float.zip(self.bits(value)).map(|(ty, bits)| float_of(ty, bits));
        let function = function.map(|name| name.trim_start_matches("__builtin_"));
        let subject = match (number, function) {
            (Some(number), _) if number.is_infinite() => "this infinity is undefined".into(),
            (Some(number), _) if number.is_nan() => "this NaN is undefined".into(),
            (_, Some(name)) if NON_FINITE.contains(&name) => format!("`{name}` cannot be trusted"),
            _ => return,
        };
        let message = format!("{subject}, since the build options promise finite math");
        self.warn_if_reached("nan-infinity-disabled", self.span_of(value), message);
    }

    /// For an implicit conversion. `context` is absent for the operand of an operator.
    pub(in crate::check) fn review_conversion(
        &mut self,
        value: ExprId,
        to: TypeId,
        context: Option<Context>,
    ) {
        let from = self.type_of(value);
        if from == to || self.is_fragment {
            return;
        }
        if let ExprKind::Conditional { then, otherwise, .. } = self.body[value].kind {
            return deeper(|| {
                [then, otherwise].into_iter().for_each(|it| self.review_conversion(it, to, context))
            });
        }
        if context.is_some() && self.are_different_enums(from, to) {
            let message = format!("this converts {} to {}", self.quote(from), self.quote(to));
            self.warn("enum-conversion", self.span_of(value), message);
        }
        let Some((bits, source)) = self.bits(value).zip(self.arithmetic(from)) else {
            return self.review_pointer_conversion(value, to);
        };
        let change = match (self.kind(to), self.types().values(to)) {
            (Type::Sampler, _) if matches!(bits & FILTER_BITS, 0 | FILTER_BITS) => {
                Some(("spir-compat", "this sampler needs one `CLK_FILTER_` mode".into()))
            }
            (Type::Pointer { .. }, _) if context.is_some() => self.roundabout_null(value, source),
            (Type::Sampler | Type::Pointer { .. } | Type::Event, _) | (_, None) => None,
            (_, Some((target, _))) => match (source.is_float(), target.is_float()) {
                (false, true) => self.rounded_integer(value, (source, bits), target),
                (true, false) => self.truncated_literal(value, float_of(source, bits), target),
                (false, false)
                    if context.is_some() && !matches!(self.kind(to), Type::Atomic(_)) =>
                {
                    self.narrowed_integer(value, (source, bits), target, context)
                }
                _ => None,
            },
        };
        if let Some((code, message)) = change {
            self.warn_if_reached(code, self.span_of(value), message);
        }
    }

    pub(super) fn are_different_enums(&self, a: TypeId, b: TypeId) -> bool {
        let is_named_enum = |ty| {
            matches!(self.kind(ty), Type::Enum(_)) && !self.types().name(ty).ends_with(UNNAMED)
        };
        a != b && is_named_enum(a) && is_named_enum(b)
    }

    /// For a zero that becomes a pointer.
    fn roundabout_null(&self, value: ExprId, ty: Scalar) -> Option<(&'static str, String)> {
        let code = match self.bare(self.syntax_of(value)?) {
            _ if ty == Scalar::Bool => "bool-conversion",
            ast::ExprKind::Char(_) | ast::ExprKind::Binary(..) => "non-literal-null-conversion",
            _ => return None,
        };
        Some((code, "this zero is taken for a null pointer; write `0` or `NULL`".into()))
    }

    fn rounded_integer(
        &self,
        value: ExprId,
        (ty, bits): (Scalar, u64),
        to: Scalar,
    ) -> Option<(&'static str, String)> {
        let (number, result) = (integer_of(ty, bits), float_of(to, convert(bits, ty, to)));
        (result as i128 != number && self.is_strictly_constant(self.syntax_of(value)?)).then(|| {
            ("implicit-const-int-float-conversion", changes(number, to, format!("{result:.0}")))
        })
    }

    fn truncated_literal(
        &self,
        value: ExprId,
        number: f64,
        to: Scalar,
    ) -> Option<(&'static str, String)> {
        let [low, high] = range_of(to);
        let result = if to == Scalar::Bool { (number != 0.0).into() } else { number as i128 };
        let fits = (low..=high).contains(&result);
        (!fits || result as f64 != number).then_some(())?;
        let mut written = self.syntax_of(value)?;
        if let ast::ExprKind::Unary(UnaryOp::Plus | UnaryOp::Minus, inner) = *self.bare(written) {
            written = inner;
        }
        let &ast::ExprKind::Number(text) = self.bare(written) else { return None };
        literal::is_floating(&self.names[text]).then_some(())?;
        let text = format!("{}{}", if number < 0.0 { "-" } else { "" }, &self.names[text]);
        let message = match fits {
            true => changes(text, to, result),
            false => format!("{text} is beyond the range of `{}`", to.name()),
        };
        Some(("literal-conversion", message))
    }

    fn narrowed_integer(
        &self,
        value: ExprId,
        (ty, bits): (Scalar, u64),
        to: Scalar,
        context: Option<Context>,
    ) -> Option<(&'static str, String)> {
        let (number, result) = (integer_of(ty, bits), integer_of(to, bits & to.mask()));
        (to != Scalar::Bool && number != result).then_some(())?;
        let size = i128::from(to.mask()) + 1;
        if (-size / 2..size).contains(&number) {
            // Only the sign changes, which a pattern of bits or a list of bytes may intend.
            let is_byte_list = to.bytes() == 1 && context == Some(Context::Listing);
            (ty.is_signed() && to.is_signed() && !is_byte_list).then_some(())?;
            if let ast::ExprKind::Number(text) = *self.bare(self.syntax_of(value)?) {
                (!self.names[text].starts_with('0')).then_some(())?;
            }
        }
        Some(("constant-conversion", changes(number, to, result)))
    }
}

fn changes(from: impl std::fmt::Display, ty: Scalar, to: impl std::fmt::Display) -> String {
    format!("converting {from} to `{}` changes its value to {to}", ty.name())
}
