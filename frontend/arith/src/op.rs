//! The list of operations.

use crate::Scalar;

/// A scalar operation. It is applied at a type, which its operands and result have unless the
/// variant says otherwise. Those without a comment are the built-in of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Overflow at `int` and `long` is a fault, here and in `Sub`, `Mul`, `Div`, `Rem` and `Neg`.
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    /// For integers and `bool`, as are `Or`, `Xor` and `Not`.
    And,
    Or,
    Xor,
    Not,
    /// The count wraps at the width of the type.
    Shl,
    Shr,
    /// Comparisons give a `bool`.
    Eq,
    Ne,
    Lt,
    Le,
    /// `a ? b : c`, where `a` is a `bool`.
    Select,
    Convert(Conversion),
    /// `a * b + c` where a device may fuse or not. We fuse. For integers it wraps, without a fault.
    MulAdd,
    /// `min` and `max` for integers, `fmin` and `fmax` for floats.
    Min,
    Max,
    /// `abs`, whose result has the bits of the unsigned type, and `fabs`.
    Abs,

    AbsDiff,
    AddSat,
    SubSat,
    MadSat,
    Hadd,
    Rhadd,
    MulHi,
    Clz,
    Ctz,
    Popcount,
    Rotate,
    /// Gives its operand, which from then on counts as set.
    Freeze,

    Acos,
    Acosh,
    Acospi,
    Asin,
    Asinh,
    Asinpi,
    Atan,
    Atan2,
    Atan2pi,
    Atanh,
    Atanpi,
    Cbrt,
    Ceil,
    Copysign,
    Cos,
    Cosh,
    Cospi,
    Erf,
    Erfc,
    Exp,
    Exp10,
    Exp2,
    Expm1,
    Fdim,
    Floor,
    Fma,
    Fmod,
    Fract,
    Hypot,
    Lgamma,
    Log,
    Log10,
    Log1p,
    Log2,
    Logb,
    Maxmag,
    Minmag,
    Nextafter,
    Pow,
    Powr,
    Remainder,
    Rint,
    Round,
    Rsqrt,
    Sin,
    Sinh,
    Sinpi,
    Sqrt,
    Tan,
    Tanh,
    Tanpi,
    Tgamma,
    Trunc,
    /// The second operand is an `int`, here and in `Pown` and `Rootn`.
    Ldexp,
    Pown,
    Rootn,
    /// Gives an `int`.
    Ilogb,
    FrexpFraction,
    /// Gives an `int`.
    FrexpExponent,
    ModfFraction,
    /// The `int` that `lgamma_r` stores.
    LgammaSign,
    /// The `int` that `remquo` stores.
    RemquoQuotient,

    /// Gives its first operand, which nothing uses, and a fault if the operands break the rule.
    Check(Rule),
}

/// What the operands of an [`Op::Check`] must keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Their product is that of their low 24 bits.
    Product24,
    /// The first is not above the second.
    Bounds,
    /// The first is below the second.
    Edges,
    /// The first, if it is finite, has no greater magnitude than the second.
    Magnitude,
    NotNegative,
    Finite,
    /// The end of a bit field, which is the first, is not past the second.
    Field,
    /// A packet's index, which is the first, is below the second.
    Packet,
    /// The first is a power of two, and not above the second.
    Cluster,
    /// A work-item's argument is the least in its sub-group, which is the second.
    Uniform,
    /// The operand is zero. It is a flag, set if a cast's generic pointer points into another space.
    Space,
}

/// A conversion from the operation's type. To `bool`, it compares with zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub to: Scalar,
    pub saturate: bool,
    pub rounding: Rounding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

/// Operands for which OpenCL C defines no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    DivisionByZero,
    SignedOverflow,
    FloatToInt,
    /// Of an [`Op::Check`].
    BrokenRule,
}

impl Op {
    /// The conversion that a cast makes.
    pub const fn cast(to: Scalar) -> Self {
        let rounding = if to.is_float() { Rounding::NearestEven } else { Rounding::TowardZero };
        Self::Convert(Conversion { to, saturate: false, rounding })
    }

    /// The type of the result when applied at `ty`.
    pub const fn result(self, ty: Scalar) -> Scalar {
        match self {
            Self::Eq | Self::Ne | Self::Lt | Self::Le => Scalar::Bool,
            Self::Convert(conversion) => conversion.to,
            Self::Ilogb | Self::FrexpExponent | Self::LgammaSign | Self::RemquoQuotient => {
                Scalar::I32
            }
            _ => ty,
        }
    }

    /// The type of operand `index` when applied at `ty`.
    pub const fn operand(self, ty: Scalar, index: usize) -> Scalar {
        match (self, index) {
            (Self::Select, 0) => Scalar::Bool,
            (Self::Ldexp | Self::Pown | Self::Rootn, 1) => Scalar::I32,
            _ => ty,
        }
    }

    /// The faults that some operands give at `ty`.
    pub const fn faults(self, ty: Scalar) -> &'static [Fault] {
        let overflows = matches!(ty, Scalar::I32 | Scalar::I64);
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Neg if overflows => &[Fault::SignedOverflow],
            Self::Check(_) => &[Fault::BrokenRule],
            Self::Div | Self::Rem if overflows => &[Fault::DivisionByZero, Fault::SignedOverflow],
            Self::Div | Self::Rem if !ty.is_float() => &[Fault::DivisionByZero],
            Self::Convert(Conversion { to, saturate: false, .. })
                if ty.is_float() && !to.is_float() && !matches!(to, Scalar::Bool) =>
            {
                &[Fault::FloatToInt]
            }
            _ => &[],
        }
    }
}
