//! The scalar types.

/// A scalar type. Pointers, images and events are `U64`, and samplers `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// The size in memory.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The integer type of this size, which is 1, 2, 4 or 8.
    pub const fn integer(bytes: u32, signed: bool) -> Self {
        match (bytes, signed) {
            (1, true) => Self::I8,
            (1, false) => Self::U8,
            (2, true) => Self::I16,
            (2, false) => Self::U16,
            (4, true) => Self::I32,
            (4, false) => Self::U32,
            (_, true) => Self::I64,
            (_, false) => Self::U64,
        }
    }

    /// The unsigned integer type of the same size.
    pub const fn unsigned(self) -> Self {
        Self::integer(self.bytes(), false)
    }

    /// The type of the lane in which a value of this type is kept.
    pub(crate) const fn lane(self) -> Self {
        if self.bytes() == 8 { Self::U64 } else { Self::U32 }
    }

    /// The bits that a value of this type may have set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.bytes())
    }

    /// The value of an integer's bits, extended by its sign if it has one.
    pub const fn extend(self, bits: u64) -> i64 {
        let spare = 64 - 8 * self.bytes();
        if self.is_signed() { (bits << spare) as i64 >> spare } else { bits as i64 }
    }

    /// The name in OpenCL C.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "char",
            Self::U8 => "uchar",
            Self::I16 => "short",
            Self::U16 => "ushort",
            Self::I32 => "int",
            Self::U32 => "uint",
            Self::I64 => "long",
            Self::U64 => "ulong",
            Self::F16 => "half",
            Self::F32 => "float",
            Self::F64 => "double",
        }
    }

    /// The nearest `double` to the value that has these bits.
    pub fn to_f64(self, bits: u64) -> f64 {
        f64::from_bits(crate::evaluate(crate::Op::cast(Self::F64), self, [bits, 0, 0]).0)
    }
}

/// The bits of a scalar that has these bytes in memory: at most eight, the lowest first.
#[inline]
pub fn bits_from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A Rust type that holds an operand or a result; `()` stands for an absent operand.
pub trait Operand: Copy + 'static {
    const IS_BOOL: bool = false;

    fn from_raw(bits: u64) -> Self;
    fn to_raw(self) -> u64;
}

macro_rules! operands {
    ($($ty:ty: $unsigned:ty),*) => {$(
        impl Operand for $ty {
            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $unsigned).to_ne_bytes())
            }

            #[inline(always)]
            fn to_raw(self) -> u64 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

operands!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64, f32: u32, f64: u64);

impl Operand for bool {
    const IS_BOOL: bool = true;

    #[inline(always)]
    fn from_raw(bits: u64) -> Self {
        bits != 0
    }

    #[inline(always)]
    fn to_raw(self) -> u64 {
        self.into()
    }
}

impl Operand for () {
    #[inline(always)]
    fn from_raw(_: u64) {}

    #[inline(always)]
    fn to_raw(self) -> u64 {
        0
    }
}
