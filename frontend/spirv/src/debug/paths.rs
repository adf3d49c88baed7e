//! The paths that debug information gives.

use std::path::{Component, Path, PathBuf};

/// Compilers give their own headers paths with many `..` in them.
pub fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

/// Whether a file is a header of a compiler, of a SYCL implementation or of the system.
pub fn is_library(path: &Path) -> bool {
    const FOLDERS: [&str; 9] = [
        "/include/sycl/",
        "/include/CL/",
        "/include/c++/",
        "/include/oneapi/",
        "/include/hip/",
        "/lib/clang/",
        "/libdevice/",
        "/usr/include/",
        "/usr/local/include/",
    ];
    let path = path.to_string_lossy().replace('\\', "/");
    FOLDERS.iter().any(|folder| path.contains(folder))
}
