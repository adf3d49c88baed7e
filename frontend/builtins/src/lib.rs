//! The library of OpenCL C: its functions, macros, typedefs and constants.

use oclemu_ir::{Builder, Type, TypeId, Types, Value, Values};
use smallvec::SmallVec;

/// A version of OpenCL C as `__OPENCL_C_VERSION__` gives it: 100, 110, 120, 200 or 300.
pub type Version = u32;

/// The overloads of one name.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {}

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
    /// One for each argument, variadic ones included. The caller converts as if by assignment.
    pub parameters: SmallVec<[TypeId; 4]>,
    pub returns: TypeId,
}

/// Why a call fits no overload, or several.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub message: String,
    /// The candidates and advice, a line each.
    pub notes: Vec<String>,
}

impl Builtin {
    /// Finds a name of any version; [`Builtin::since`] says whether a program may use it.
    pub fn find(_name: &str) -> Option<Self> {
        None
    }

    /// The first version that has this name.
    pub fn since(self) -> Version {
        todo!()
    }

    pub fn resolve(
        self,
        _types: &mut Types,
        _arguments: &[Argument],
        _version: Version,
    ) -> Result<Call, Mismatch> {
        todo!()
    }
}

impl Call {
    /// Whether it only computes on its arguments, so that constant ones give a constant.
    pub fn is_pure(&self) -> bool {
        todo!()
    }

    /// Emits the call, given the values of each converted argument. It may add blocks and
    /// temporary variables.
    pub fn lower(&self, _builder: &mut Builder, _types: &Types, _arguments: &[&[Value]]) -> Values {
        todo!()
    }
}

/// Every function of `version`, for suggestions.
pub fn names(_version: Version) -> Vec<String> {
    Vec::new()
}

/// The feature that a function, type or keyword belongs to, if it is one that we lack.
pub fn missing_feature(_name: &str) -> Option<&'static str> {
    None
}

/// The library's macros as name and replacement; a name may end in a parameter list.
pub fn macros(_version: Version) -> impl Iterator<Item = (&'static str, &'static str)> {
    std::iter::empty()
}

/// The type that the library gives `name`, beyond the scalars, vectors, images and `size_t` family.
pub fn typedef(_name: &str, _version: Version) -> Option<Type> {
    None
}

/// Every name that [`typedef`] knows.
pub fn typedef_names(_version: Version) -> impl Iterator<Item = &'static str> {
    std::iter::empty()
}

/// The value of one of the library's enumeration constants, which are `int`s.
pub fn constant(_name: &str, _version: Version) -> Option<i32> {
    None
}

/// The language extensions that work. Each is also a macro.
pub const EXTENSIONS: &[&str] = &[];
/// The optional features of OpenCL C 3.0 that work. Each is also a macro from version 200.
pub const FEATURES: &[&str] = &[];
