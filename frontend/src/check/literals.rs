//! Numbers, characters and strings.

use oclemu_ir::{AddressSpace, Op, Qualifiers, Scalar};
use oclemu_preprocess::literal;
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast;

use super::expressions::Operand;
use super::records::narrowest;
use super::{Checked, Checker};
use crate::typed::{ExprId, ExprKind, GlobalState, scalar_type};

impl Checker<'_> {
    pub(super) fn number(&mut self, spelling: Symbol, span: Span) -> Checked<ExprId> {
        let text = &self.names[spelling];
        if literal::is_floating(text) {
            return self.floating(text, span);
        }
        let integer = literal::integer(text).map_err(|message| self.error(span, message))?;
        use Scalar::{I32, I64, U32, U64};
        let choices: &[Scalar] = match (integer.unsigned, integer.longs > 0, integer.decimal) {
            (true, true, _) => &[U64],
            (true, false, _) => &[U32],
            (false, true, _) => &[I64],
            (false, false, true) => &[I32, I64],
            (false, false, false) => &[I32, U32, I64],
        };
        Ok(self.constant(narrowest([integer.value.into(); 2], choices), integer.value, span))
    }

    fn floating(&mut self, text: &str, span: Span) -> Checked<ExprId> {
        let (digits, ty) = match text.as_bytes()[text.len() - 1].to_ascii_lowercase() {
            b'6' if let Some(digits) = text.strip_suffix("f16").or(text.strip_suffix("F16")) => {
                (digits, Scalar::F16)
            }
            b'f' => (&text[..text.len() - 1], Scalar::F32),
            b'h' => (&text[..text.len() - 1], Scalar::F16),
            b'l' => (&text[..text.len() - 1], Scalar::F64),
            _ if self.dialect.single_precision_constant => (text, Scalar::F32),
            _ => (text, Scalar::F64),
        };
        self.require_half_enabled(scalar_type(ty), span)?;
        let wide = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(digits) => hexadecimal(digits, ty),
            // Rounding twice could be one bit off.
            None if ty == Scalar::F32 => digits.parse::<f32>().ok().map(f64::from),
            None => digits.parse().ok(),
        };
        let Some(wide) = wide else {
            return self.fail(span, format!("invalid floating constant `{text}`"));
        };
        let mantissa = digits.split(['e', 'E', 'p', 'P']).next().unwrap_or_default();
        if wide.is_infinite() || (wide == 0.0 && mantissa.contains(|it| matches!(it, '1'..='9'))) {
            let size = if wide == 0.0 { "small" } else { "large" };
            self.warn(
                "literal-range",
                span,
                format!("this constant is too {size} for `{}`", ty.name()),
            );
        }
        let value = self.constant(Scalar::F64, wide.to_bits(), span);
        Ok(self.convert_lanes(value, ty))
    }

    pub(super) fn character(&mut self, spelling: Symbol, span: Span) -> Checked<ExprId> {
        self.review_text(spelling, span);
        let value = literal::character(&self.names[spelling]).map_err(|it| self.error(span, it))?;
        Ok(self.constant(Scalar::I32, value as u64, span))
    }

    /// The bytes before the NUL, if the expression is a string literal.
    pub(super) fn string_bytes(&mut self, expr: ast::ExprId) -> Option<Checked<Vec<u8>>> {
        let expr = &self.ast[self.unparenthesized(expr)];
        let ast::ExprKind::String(parts) = &expr.kind else { return None };
        Some(self.join_strings(parts, expr.span))
    }

    pub(super) fn join_strings(&mut self, parts: &[Symbol], span: Span) -> Checked<Vec<u8>> {
        parts.iter().for_each(|&part| self.review_text(part, span));
        if parts.iter().any(|&part| !self.names[part].trim_start_matches("u8").starts_with('"')) {
            return self.unsupported(span, "wide strings are not supported");
        }
        let parts: Result<Vec<_>, _> =
            parts.iter().map(|&it| literal::string(&self.names[it])).collect();
        parts.map(|parts| parts.concat()).map_err(|message| self.error(span, message))
    }

    pub(super) fn string(&mut self, mut bytes: Vec<u8>, span: Span) -> Checked<Operand> {
        bytes.push(0);
        let ty = self.array_type(scalar_type(Scalar::I8), Some(bytes.len() as u64), span)?;
        let global = self.add_global("", ty, AddressSpace::Constant, span);
        self.tables.globals[global.index()].bytes = bytes;
        self.tables.global_states[global.index()] =
            GlobalState { is_defined: true, is_fixed: true, ..GlobalState::default() };
        let id = self.add(ExprKind::Global(global), ty, span);
        Ok(Operand::lvalue(id, AddressSpace::Constant, Qualifiers::default()))
    }
}

/// The value of what follows `0x`, such as `1.8p-3`.
fn hexadecimal(text: &str, ty: Scalar) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    (whole.len() + fraction.len() > 0).then_some(())?;
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    // For a narrower type, keep only what a `double` holds exactly, so that it is rounded once.
    let kept_bits = if ty == Scalar::F64 { 64 } else { 52 };
    let mut mantissa = 0_u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> (kept_bits - 4) == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits that do not fit still decide a tie.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    let exponent = exponent.clamp(-5000, 5000) as u32;
    let operands = [(mantissa as f64).to_bits(), exponent.into(), 0];
    Some(f64::from_bits(oclemu_arith::evaluate(Op::Ldexp, Scalar::F64, operands).0))
}
