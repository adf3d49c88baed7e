//! Keeps a flag that writes a file from destroying the user's work.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// An existing file with one of these endings is never a report of ours.
const SOURCE_EXTENSIONS: &[&str] =
    &["cl", "clh", "clcpp", "spv", "sim", "oclcap", "h", "hpp", "c", "cc", "cpp", "py", "rs"];

/// Fails if the file that a flag names exists, and is one of `inputs` or holds source code.
pub fn check<'a>(
    outputs: &[(&str, &Option<PathBuf>)],
    inputs: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let inputs: Vec<_> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
    for (flag, path) in outputs {
        let Some(path) = path.as_deref().filter(|path| path.is_file()) else { continue };
        let file = path.canonicalize()?;
        let is_source = SOURCE_EXTENSIONS.iter().any(|it| oclemu_launch::has_extension(&file, it));
        ensure!(
            !is_source && !inputs.contains(&file),
            "{flag} would overwrite {}, which is an input; name another file",
            path.display()
        );
    }
    Ok(())
}
