//! Keeps a flag that writes a file from destroying the user's work.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oclemu_launch::Prepared;
use oclemu_runtime::device::DeviceFlags;
use oclemu_runtime::{HostFlags, RunFlags};

/// An existing file with one of these endings is never a report of ours.
const SOURCE_EXTENSIONS: &[&str] = &[
    "cl", "clh", "clcpp", "spv", "sim", "oclcap", "h", "hh", "hpp", "inc", "inl", "c", "cc", "cpp",
    "cxx", "hxx", "py", "rs", "ocl", "opencl", "clc", "cu", "cuh", "cs", "go", "java", "jl", "js",
    "f90", "mm",
];

/// A flag, and the file that it names.
pub type Output<'a> = (&'a str, &'a Option<PathBuf>);

pub fn of_host(flags: &HostFlags) -> [Output<'_>; 4] {
    [
        ("--report", &flags.report),
        ("--write-baseline", &flags.write_baseline),
        ("--log", &flags.log),
        ("--timeline", &flags.timeline),
    ]
}

/// Fails if two flags name one file, or if one names a file that is among the `inputs` or holds
/// source code. Any number may name a terminal or a pipe.
pub fn check<'a>(outputs: &[Output], inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let inputs: Vec<_> = inputs.into_iter().filter(|input| input.is_file()).collect();
    let given = outputs.iter().filter_map(|&(flag, path)| Some((flag, path.as_deref()?)));
    let files: Vec<_> = given.filter(|(_, path)| path.is_file() || !path.exists()).collect();
    for (index, &(flag, path)) in files.iter().enumerate() {
        if let Some((other, _)) = files[..index].iter().find(|(_, other)| is_same(path, other)) {
            bail!("{other} and {flag} both name {}; name another file", path.display());
        }
        let is_source = path.canonicalize().is_ok_and(|file| {
            SOURCE_EXTENSIONS.iter().any(|it| oclemu_launch::has_extension(&file, it))
        });
        ensure!(
            !is_source && !inputs.iter().any(|input| is_same(path, input)),
            "{flag} would overwrite {}, which is an input; name another file",
            path.display()
        );
    }
    Ok(())
}

/// As [`check`], with the files that these flags read among the inputs.
pub fn check_with_flags<'a>(
    outputs: &[Output],
    inputs: impl IntoIterator<Item = &'a Path>,
    run: &'a RunFlags,
    device: &'a DeviceFlags,
) -> Result<()> {
    let read = [run.suppressions.as_deref(), device.imitate.as_deref().map(Path::new)];
    check(outputs, inputs.into_iter().chain(read.into_iter().flatten()))?;
    let others = outputs.iter().filter(|(flag, _)| *flag != "--write-baseline");
    check(&Vec::from_iter(others.copied()), run.baseline.as_deref())
}

/// Only the build can tell which files a launch has read its source from.
pub fn check_sources(outputs: &[Output], prepared: &Prepared) -> Result<()> {
    let files = prepared.module().sources.files();
    check(outputs, files.filter_map(|(_, file)| file.path.as_deref()))
}

/// A file that cannot be written should not cost a long run. This leaves it as it is.
pub fn check_writable(path: Option<&Path>) -> Result<()> {
    // Opening a pipe would wait for its reader, and then end it.
    let Some(path) = path.filter(|it| it.is_file() || it.is_dir() || !it.exists()) else {
        return Ok(());
    };
    let is_new = path.symlink_metadata().is_err();
    let opened = std::fs::File::options().append(true).create(true).open(path).map(drop);
    let restored = opened.and_then(|()| if is_new { std::fs::remove_file(path) } else { Ok(()) });
    restored.with_context(|| format!("cannot write {}", path.display()))
}

/// Copies a file to the first free name of the form `NAME.~1~`, as `cp --backup=numbered` does.
pub fn back_up(path: &Path) -> Result<PathBuf> {
    let mut names = (1_u64..).map(|number| path.with_added_extension(format!("~{number}~")));
    let copy = names.find(|name| !name.exists()).expect("the numbers do not end");
    std::fs::copy(path, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    Ok(copy)
}

/// The folder of `--out`, which is made early so that a failure does not cost a long run.
pub fn make_folder(folder: Option<&Path>) -> Result<()> {
    let Some(folder) = folder else { return Ok(()) };
    let cannot = || format!("cannot make the folder {} for --out", folder.display());
    std::fs::create_dir_all(folder).with_context(cannot)
}

/// Links count, and so do two spellings of a file that is yet to be made.
pub fn is_same(one: &Path, other: &Path) -> bool {
    let spelled = |path| std::path::absolute(path).ok();
    same_file::is_same_file(one, other).unwrap_or_else(|_| spelled(one) == spelled(other))
}
