//! Translates SPIR-V 1.0 to 1.6, for the Kernel execution model, to the intermediate representation.
//!
//! [`link`] translates every function that an entry point reaches, so an instruction that is damaged
//! or not supported fails the build, and one that no kernel reaches does not. Debug information is
//! read as far as it makes sense, and never fails a build. Without it, spans lie in a listing.

#![forbid(unsafe_code)]

mod annotations;
mod binary;
mod debug;
mod error;
mod executable;
mod kernel;
mod link;
mod listing;
mod lower;
mod names;
mod types;

use std::collections::BTreeMap;

pub use binary::{Binary, MAX_BYTES, VERSIONS, is_spirv};
pub use executable::Executable;
pub use link::link;

/// The disassembly in which findings and breakpoints lie when a module has no lines.
pub fn listing(binary: &Binary) -> String {
    listing::Listing::of(binary, &annotations::Annotations::of(binary)).text
}

/// One module of a program.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The name of its file, from which its listing is named.
    pub name: &'a str,
    pub binary: &'a Binary,
    /// The bytes of specialisation constants, by their `SpecId`.
    pub specializations: &'a BTreeMap<u32, Vec<u8>>,
    /// Whether the group size of its kernels must divide the global size.
    pub uniform_groups: bool,
}
