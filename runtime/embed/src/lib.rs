//! Puts the OpenCL library inside the binary, as `cargo install` ships nothing but binaries.
//!
//! `oclemu-icd` is built both as a Rust library and as a shared one. Cargo names the first on the
//! compiler's command line, and leaves the second beside it.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use proc_macro::TokenStream;

/// Expands to an `Option<(&[u8], u64)>`: the shared library and a hash of it. It is `None` under
/// `cargo check`, which builds no library, and for targets that have no `.so` files.
#[proc_macro]
pub fn icd_library(_: TokenStream) -> TokenStream {
    let expression = library().map_or("None".into(), |(path, bytes)| {
        let mut hasher = DefaultHasher::new();
        hasher.write(&bytes);
        format!("Some((include_bytes!({path:?}), {}))", hasher.finish())
    });
    expression.parse().expect("the expression is valid Rust")
}

fn library() -> Option<(PathBuf, Vec<u8>)> {
    let argument = std::env::args().find(|argument| argument.starts_with("oclemu_icd="))?;
    let rlib = Path::new(argument.split_once('=')?.1);
    let path = std::path::absolute(rlib.with_extension("so")).ok()?;
    let bytes = (rlib.extension()? == "rlib").then(|| std::fs::read(&path).ok())??;
    Some((path, bytes))
}
