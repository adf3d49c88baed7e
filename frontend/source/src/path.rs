//! Paths as the user's system has them.

use std::path::Path;

/// As `Path::canonicalize`, but on Windows in the form that people and editors use, without `\\?\`.
pub use dunce::canonicalize as real_path;

/// Whether the last components of `path` are those of `end`. On Windows their case does not matter.
pub fn path_ends_with(path: impl AsRef<Path>, end: impl AsRef<Path>) -> bool {
    let (path, end) = (path.as_ref(), end.as_ref());
    let folded = |path: &Path| path.to_string_lossy().to_lowercase();
    if cfg!(windows) {
        Path::new(&folded(path)).ends_with(folded(end))
    } else {
        path.ends_with(end)
    }
}
