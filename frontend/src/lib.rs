//! Compiles OpenCL C, C++ for OpenCL and SPIR-V to the intermediate representation.
//!
//! A build preprocesses, parses and types every function, which gives a [`Program`]. Only when a
//! kernel's [`Program::module`] is asked for are the functions that it reaches lowered.

#![forbid(unsafe_code)]

mod binary;
mod build;
mod check;
mod children;
mod cxx;
mod input;
mod inspect;
mod link;
mod lower;
mod predefined;
mod program;
mod spirv;
mod symbols;
mod typed;
mod uses;

pub use binary::BinaryError;
pub use build::{Build, preprocess, preprocess_tokens};
pub use input::Input;
pub use inspect::{Expression, FunctionInfo, Stop};
pub use oclemu_builtins::{EXTENSIONS, FEATURES};
pub use oclemu_preprocess::{
    BuildOptions, Disk, Files, MacroOption, MemoryFiles, OptionsError, Record, Source, WithHeaders,
};
pub use oclemu_spirv::VERSIONS as SPIRV_VERSIONS;
pub use program::{Program, ProgramKind};
pub use spirv::SpirvModule;
pub use uses::Use;
