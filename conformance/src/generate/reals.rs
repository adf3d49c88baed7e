//! Floating-point expressions that are rounded in one way only.
//!
//! They meet infinities, NaNs and subnormal numbers. Nothing depends on the bits of a NaN, or on
//! which zero `fmin` and `fmax` choose, as those are left to the device.

use super::Generator;
use super::types::Type;

impl Generator {
    /// An expression of the type `float` or `double`.
    pub(super) fn real(&mut self, ty: &str, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.real_leaf(ty) };
        let a = self.real(ty, depth);
        match self.random.u32(..10) {
            0 => format!("fma({a}, {}, {})", self.real_leaf(ty), self.real_leaf(ty)),
            1 | 2 => {
                let names = ["-", "fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"];
                format!("({}({a}))", self.pick(&names))
            }
            3 => format!("({}({a}, {}) + 0)", self.pick(&["fmin", "fmax"]), self.real_leaf(ty)),
            4 => format!("({} ? {a} : {})", self.condition(0), self.real_leaf(ty)),
            _ => format!("({a} {} {})", self.pick(&["+", "-", "*", "/"]), self.real(ty, depth)),
        }
    }

    fn real_leaf(&mut self, ty: &str) -> String {
        let constants = ["0", "0.5f", "-2.5f", "0.1f", "3", "1e30f", "1e-40f", "INFINITY", "NAN"];
        let leaf = match self.random.u32(..5) {
            0 => self.pick(&constants).into(),
            1 | 2 => self.scalar(0),
            _ => self.pick(&["f", "d"]).into(),
        };
        format!("({ty}){leaf}")
    }

    pub(super) fn real_type(&mut self) -> &'static str {
        self.pick(&["float", "float", "double"])
    }

    pub(super) fn real_condition(&mut self, depth: u32) -> String {
        let ty = self.real_type();
        let a = self.real(ty, depth);
        if self.one_in(4) {
            format!("{}({a})", self.pick(&["isnan", "isinf", "isfinite"]))
        } else {
            format!("{a} {} {}", self.comparison(), self.real_leaf(ty))
        }
    }

    /// A scalar integer. A conversion that saturates is defined for every value.
    pub(super) fn saturated(&mut self, ty: Type, depth: u32) -> String {
        let (from, rounding) = (self.real_type(), self.pick(&["", "", "_rte", "_rtp", "_rtn"]));
        format!("convert_{ty}_sat{rounding}({})", self.real(from, depth))
    }

    pub(super) fn real_assignment(&mut self) -> String {
        let ty = self.real_type();
        format!("{} {} {}", &ty[..1], self.pick(&["=", "+=", "*="]), self.real(ty, 2))
    }
}
