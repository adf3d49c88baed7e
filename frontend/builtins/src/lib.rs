//! The library of OpenCL C: its functions, macros, typedefs and constants.
//!
//! Each function is declared once, in `table`, as a few generic forms. A call is matched against
//! the forms of its name alone, so that no list of all overloads is ever made.

#![forbid(unsafe_code)]

mod domain;
mod emit;
mod form;
mod header;
mod name;
mod resolve;
mod shape;
mod table;
#[cfg(test)]
mod tests;

pub use header::{EXTENSIONS, FEATURES, constant, macros, missing_feature, typedef};
pub use name::{Builtin, names};
use oclemu_ir::{GlobalId, TypeId};
use smallvec::SmallVec;

/// A version of OpenCL C as `__OPENCL_C_VERSION__` gives it: 100, 110, 120, 200 or 300.
pub type Version = u32;

/// An argument after arrays have decayed.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub ty: TypeId,
    /// Whether it is a null pointer constant, such as `0`.
    pub is_null: bool,
}

/// The overload that a call means.
#[derive(Clone, Debug)]
pub struct Call {
    pub builtin: Builtin,
    /// One for each argument, variadic ones included. The caller converts as if by assignment.
    pub parameters: SmallVec<[TypeId; 4]>,
    pub returns: TypeId,
    /// The caller sets it if [`Self::uses_device_queues`].
    pub site: Option<CallSite>,
    form: &'static form::Form,
    instance: shape::Instance,
}

/// What a built-in of device-side enqueue must know of the program.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub log: GlobalId,
    /// Its place in [`oclemu_ir::enqueue::Enqueues::sites`].
    pub index: u32,
    pub uniform_groups: bool,
    /// Whether a failure gives its own code, as `-g` allows, and not `CLK_ENQUEUE_FAILURE`.
    pub names_errors: bool,
}

/// Why a call fits no overload, or several.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub message: String,
    /// The candidates and advice, a line each.
    pub notes: Vec<String>,
}
