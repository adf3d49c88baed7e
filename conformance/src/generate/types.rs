//! Integer scalars and vectors.

use std::fmt;

use super::Generator;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub bits: u32,
    pub is_signed: bool,
    pub lanes: u8,
}

impl Default for Type {
    fn default() -> Self {
        Self::UINT
    }
}

impl Type {
    pub const UINT: Self = Self::scalar(32, false);
    pub const ULONG: Self = Self::scalar(64, false);

    pub const fn scalar(bits: u32, is_signed: bool) -> Self {
        Self { bits, is_signed, lanes: 1 }
    }

    pub fn with_lanes(self, lanes: u8) -> Self {
        Self { lanes, ..self }
    }

    pub fn with_sign(self, is_signed: bool) -> Self {
        Self { is_signed, ..self }
    }

    /// The end of a vector type's name.
    pub fn width(self) -> String {
        if self.lanes == 1 { String::new() } else { self.lanes.to_string() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = ["char", "short", "int", "long"][self.bits.ilog2() as usize - 3];
        write!(f, "{}{name}{}", if self.is_signed { "" } else { "u" }, self.width())
    }
}

impl Generator {
    pub(super) fn scalar_type(&mut self) -> Type {
        Type::scalar(self.pick(&[8, 16, 32, 32, 64]), self.random.bool())
    }

    pub(super) fn any_type(&mut self) -> Type {
        self.scalar_type().with_lanes(self.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 8]))
    }
}
