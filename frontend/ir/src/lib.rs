//! Types and the intermediate representation.
//!
//! A function is a control-flow graph over scalar [`Value`]s: a `float4` is four of them. Each
//! value is defined once, by an instruction that dominates its uses. There are no phi nodes: every
//! variable, named or hidden, lives in memory, and the planner promotes those that it may.
//!
//! A value is raw bits, so one may be used at any type of its size, and `as_int` costs nothing.

#![forbid(unsafe_code)]

mod builder;
pub mod cfg;
pub mod enqueue;
mod inst;
mod module;
pub mod pipe;
mod rewrite;
mod text;
mod trap;
mod types;
mod validate;

pub use builder::Builder;
pub use inst::*;
pub use module::*;
pub use oclemu_arith::{Conversion, Op, Rounding, Rule, Scalar, bits_from_bytes};
pub use rewrite::Rewrite;
pub use trap::Trap;
pub use types::*;
pub use validate::{Invalid, ValidModule};

/// Declares typed 32-bit indices.
#[macro_export]
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
