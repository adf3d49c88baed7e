//! Math functions, with their `half_` and `native_` forms.

use oclemu_ir::Scalar::{F16, F32, I32};
use oclemu_ir::{Op, Value, Values};

use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, FLOATS, Form, VECTORS};
use crate::shape::Shape::{self, *};
use crate::shape::{INT, PLAIN, WRITABLE};

const MATH: Form = Form::generic(FLOATS, ANY_WIDTH);
const UNARY: Form = MATH.signature(Gen, &[Gen]);
const BINARY: Form = MATH.signature(Gen, &[Gen, Gen]);
const TERNARY: Form = MATH.signature(Gen, &[Gen, Gen, Gen]);
const WITH_SCALAR: Form = MATH.signature(Gen, &[Gen, Element]).widths(VECTORS);
const WITH_INT: Form = MATH.signature(Gen, &[Gen, Of(I32)]);

const INT_OUT: Shape = Pointer(&Of(I32), WRITABLE, PLAIN);
const STORES_GEN: Form = MATH.signature(Gen, &[Gen, Pointer(&Gen, WRITABLE, PLAIN)]).impure();
const STORES_INT: Form = MATH.signature(Gen, &[Gen, INT_OUT]).impure();

const HALF: Form = UNARY.types(&[F32]).ulps(8192, 0);
const HALF_BINARY: Form = HALF.signature(Gen, &[Gen, Gen]);

// The specification bounds neither `native_` functions nor `lgamma`. Their bounds here are
// assumed, mostly from those for relaxed math.
const NATIVE: Form = UNARY.types(&[F32]).ulps(4, 0);
const NATIVE_BINARY: Form = NATIVE.signature(Gen, &[Gen, Gen]);

pub const FORMS: &[Form] = &[
    UNARY.op("acos", Op::Acos).ulps(4, 2),
    UNARY.op("acosh", Op::Acosh).ulps(4, 2),
    UNARY.op("acospi", Op::Acospi).ulps(5, 2),
    UNARY.op("asin", Op::Asin).ulps(4, 2),
    UNARY.op("asinh", Op::Asinh).ulps(4, 2),
    UNARY.op("asinpi", Op::Asinpi).ulps(5, 2),
    UNARY.op("atan", Op::Atan).ulps(5, 2),
    UNARY.op("atanh", Op::Atanh).ulps(5, 2),
    UNARY.op("atanpi", Op::Atanpi).ulps(5, 2),
    UNARY.op("cbrt", Op::Cbrt).ulps(2, 2),
    UNARY.op("ceil", Op::Ceil),
    UNARY.op("cos", Op::Cos).ulps(4, 2),
    UNARY.op("cosh", Op::Cosh).ulps(4, 2),
    UNARY.op("cospi", Op::Cospi).ulps(4, 2),
    UNARY.op("erf", Op::Erf).ulps(16, 4),
    UNARY.op("erfc", Op::Erfc).ulps(16, 4),
    UNARY.op("exp", Op::Exp).ulps(3, 2),
    UNARY.op("exp10", Op::Exp10).ulps(3, 2),
    UNARY.op("exp2", Op::Exp2).ulps(3, 2),
    UNARY.op("expm1", Op::Expm1).ulps(3, 2),
    UNARY.op("fabs", Op::Abs),
    UNARY.op("floor", Op::Floor),
    UNARY.op("log", Op::Log).ulps(3, 2),
    UNARY.op("log10", Op::Log10).ulps(3, 2),
    UNARY.op("log1p", Op::Log1p).ulps(2, 2),
    UNARY.op("log2", Op::Log2).ulps(3, 2),
    UNARY.op("logb", Op::Logb),
    UNARY.op("rint", Op::Rint),
    UNARY.op("round", Op::Round),
    UNARY.op("rsqrt", Op::Rsqrt).ulps(2, 1),
    UNARY.op("sin", Op::Sin).ulps(4, 2),
    UNARY.op("sinh", Op::Sinh).ulps(4, 2),
    UNARY.op("sinpi", Op::Sinpi).ulps(4, 2),
    UNARY.op("tan", Op::Tan).ulps(5, 3),
    UNARY.op("tanh", Op::Tanh).ulps(5, 2),
    UNARY.op("tanpi", Op::Tanpi).ulps(6, 2),
    UNARY.op("tgamma", Op::Tgamma).ulps(16, 4),
    UNARY.op("trunc", Op::Trunc),
    UNARY.op("lgamma", Op::Lgamma).ulps(16, 4).absolute(-20),
    UNARY.op("sqrt", Op::Sqrt).ulps(3, 2).double_ulps(0),
    BINARY.op("atan2", Op::Atan2).ulps(6, 2),
    BINARY.op("atan2pi", Op::Atan2pi).ulps(6, 2),
    BINARY.op("copysign", Op::Copysign),
    BINARY.op("fdim", Op::Fdim),
    BINARY.op("fmax", Op::Max),
    BINARY.op("fmin", Op::Min),
    BINARY.op("fmod", Op::Fmod),
    BINARY.op("hypot", Op::Hypot).ulps(4, 2),
    BINARY.op("maxmag", Op::Maxmag),
    BINARY.op("minmag", Op::Minmag),
    BINARY.op("nextafter", Op::Nextafter),
    BINARY.op("pow", Op::Pow).ulps(16, 4),
    BINARY.op("powr", Op::Powr).ulps(16, 4),
    BINARY.op("remainder", Op::Remainder),
    WITH_SCALAR.op("fmax", Op::Max),
    WITH_SCALAR.op("fmin", Op::Min),
    TERNARY.op("fma", Op::Fma),
    TERNARY.op("mad", Op::MulAdd),
    WITH_INT.op("ldexp", Op::Ldexp),
    WITH_INT.op("pown", Op::Pown).ulps(16, 4),
    WITH_INT.op("rootn", Op::Rootn).ulps(16, 4),
    MATH.signature(Gen, &[Gen, INT]).widths(VECTORS).op("ldexp", Op::Ldexp),
    MATH.signature(Of(I32), &[Gen]).op("ilogb", Op::Ilogb),
    MATH.signature(Gen, &[Unsigned]).each("nan", nan),
    STORES_GEN.whole("fract", |e, a| two_results(e, a, Op::Fract, Op::Floor)),
    STORES_GEN.whole("modf", |e, a| two_results(e, a, Op::ModfFraction, Op::Trunc)),
    STORES_GEN.whole("sincos", |e, a| two_results(e, a, Op::Sin, Op::Cos)).ulps(4, 2),
    STORES_INT.whole("frexp", |e, a| two_results(e, a, Op::FrexpFraction, Op::FrexpExponent)),
    STORES_INT
        .whole("lgamma_r", |e, a| two_results(e, a, Op::Lgamma, Op::LgammaSign))
        .ulps(16, 4)
        .absolute(-20),
    STORES_INT
        .signature(Gen, &[Gen, Gen, INT_OUT])
        .whole("remquo", |e, a| two_results(e, a, Op::Remainder, Op::RemquoQuotient)),
    HALF.op("half_cos", Op::Cos),
    HALF.op("half_exp", Op::Exp),
    HALF.op("half_exp10", Op::Exp10),
    HALF.op("half_exp2", Op::Exp2),
    HALF.op("half_log", Op::Log),
    HALF.op("half_log10", Op::Log10),
    HALF.op("half_log2", Op::Log2),
    HALF.op("half_rsqrt", Op::Rsqrt),
    HALF.op("half_sin", Op::Sin),
    HALF.op("half_sqrt", Op::Sqrt),
    HALF.op("half_tan", Op::Tan),
    HALF.each("half_recip", reciprocal),
    HALF_BINARY.op("half_divide", Op::Div),
    HALF_BINARY.op("half_powr", Op::Powr),
    NATIVE.op("native_cos", Op::Cos).absolute(-11),
    NATIVE.op("native_sin", Op::Sin).absolute(-11),
    NATIVE.op("native_tan", Op::Tan).ulps(8192, 0).absolute(-11),
    NATIVE.op("native_exp", Op::Exp).ulps(256, 0),
    NATIVE.op("native_exp10", Op::Exp10).ulps(256, 0),
    NATIVE.op("native_exp2", Op::Exp2).ulps(256, 0),
    NATIVE.op("native_log", Op::Log).absolute(-21),
    NATIVE.op("native_log10", Op::Log10).absolute(-21),
    NATIVE.op("native_log2", Op::Log2).absolute(-21),
    NATIVE.op("native_rsqrt", Op::Rsqrt),
    NATIVE.op("native_sqrt", Op::Sqrt),
    NATIVE.each("native_recip", reciprocal),
    NATIVE_BINARY.op("native_divide", Op::Div),
    NATIVE_BINARY.op("native_powr", Op::Powr).ulps(8192, 0),
];

/// The function that clang offers as `__builtin_NAME` and `__builtin_NAMEf`.
pub fn c_math(name: &str) -> Option<&str> {
    let is_plain = |form: &Form| form.name == name && matches!(form.body, crate::form::Body::Op(_));
    match name {
        "nearbyint" => Some("rint"),
        "scalbn" => Some("ldexp"),
        "powi" => Some("pown"),
        "frexp" | "modf" | "remquo" => Some(name),
        _ => FORMS.iter().any(is_plain).then_some(name),
    }
}

fn reciprocal(e: &mut Emitter, a: &[Value]) -> Value {
    let one = e.number(1.0);
    e.op(Op::Div, &[one, a[0]])
}

fn nan(e: &mut Emitter, a: &[Value]) -> Value {
    let quiet = match e.ty {
        F16 => 0x7e00,
        F32 => 0x7fc0_0000,
        _ => 0x7ff8 << 48,
    };
    e.op_with(Op::Or, e.ty.unsigned(), a[0], quiet)
}

/// Returns one operation's result, and stores another's through the last argument.
fn two_results(e: &mut Emitter, a: &[&[Value]], returned: Op, stored: Op) -> Values {
    let last = a.len() - 1;
    let second = e.each(&a[..last], |e, operands| {
        let value = e.op(stored, operands);
        if stored.result(e.ty).is_float() { e.inexact(value) } else { value }
    });
    e.builder.store(e.pointee(last), a[last][0], &second);
    e.each(&a[..last], |e, operands| e.op(returned, operands))
}
