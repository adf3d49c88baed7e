//! The C entry points of the OpenCL platform, as an installable client driver and as a whole
//! OpenCL library.
//!
//! They only check handles, convert arguments and catch panics; `oclemu-runtime` does the rest. The
//! host's pointers arrive as the types of [`pointer`], whose methods hold all the dereferencing.

#![allow(non_snake_case, non_camel_case_types)]

#[macro_use]
mod call;

mod api;
mod dispatch;
mod export;
mod handle;
#[cfg(target_os = "macos")]
mod interpose;
mod parameter;
mod pointer;

pub use crate::dispatch::CALLS;
