//! Puts the OpenCL library inside the binary, as `cargo install` ships nothing but binaries.
//!
//! `oclemu-icd` is built both as a Rust library and as a shared one. Cargo names the first on the
//! compiler's command line, and leaves the second beside it.

#![forbid(unsafe_code)]

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use proc_macro::TokenStream;

/// Expands to an `Option<(&[u8], u64)>`: the shared library and a hash of it. It is `None` only
/// where no program is made, as under `cargo check`. Otherwise a missing library is a build error.
#[proc_macro]
pub fn icd_library(_: TokenStream) -> TokenStream {
    let expression = match library() {
        Ok((path, bytes)) => {
            let mut hasher = DefaultHasher::new();
            hasher.write(&bytes);
            format!("Some((include_bytes!({path:?}), {}))", hasher.finish())
        }
        Err(_) if !makes_code() => "None".into(),
        Err(cause) => format!("compile_error!({:?})", format!("no OpenCL library: {cause}")),
    };
    expression.parse().expect("the expression is valid Rust")
}

/// False under `cargo check`, rustdoc and an editor. Options in an `@FILE` could ask for anything.
fn makes_code() -> bool {
    std::env::args().any(|argument| {
        argument.starts_with('@') || (argument.starts_with("--emit=") && argument.contains("link"))
    })
}

fn library() -> Result<(PathBuf, Vec<u8>), String> {
    let named = std::env::args().find_map(|it| it.strip_prefix("oclemu_icd=").map(String::from));
    let rlib = named.filter(|path| path.ends_with(".rlib"));
    let rlib = rlib.ok_or("the compiler's command line names no build of oclemu-icd")?;
    // A macro runs on the machine that builds, and does not know the target.
    let rlib = Path::new(&rlib);
    let dll = rlib.file_name().unwrap_or_default().to_string_lossy().replacen("lib", "", 1);
    let others = [rlib.with_extension("dylib"), rlib.with_file_name(dll).with_extension("dll")];
    let shared = others.into_iter().find(|path| path.exists()).unwrap_or(rlib.with_extension("so"));
    let read = std::path::absolute(&shared).and_then(|path| Ok((path, std::fs::read(&shared)?)));
    read.map_err(|error| format!("cannot read {}: {error}", shared.display()))
}
