//! The bounded search of a folder for files that may hold kernels.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

/// How many entries of folders are looked at under one root, nearest first.
const MAX_ENTRIES: usize = 10_000;
const MAX_DEPTH: usize = 8;

const KERNEL_EXTENSIONS: &[&str] = &[
    "cl", "clh", "clc", "clcpp", "ocl", "opencl", "kernel", "knl", "inc", "inl", "mako", "in",
    "tpl",
];
const HOST_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "cu", "py", "pyx", "rs", "go", "java", "jl", "cs",
    "js",
];
const SKIPPED_FOLDERS: &[&str] = &["node_modules", "__pycache__", "site-packages", "CMakeFiles"];

pub(crate) fn is_host_source(path: &Path) -> bool {
    has_extension(path, HOST_EXTENSIONS)
}

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|it| among.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// The files under a root, kernel files first and then the nearest, and whether there were too many
/// to look at. A root may itself be a file.
pub(crate) fn candidates(root: &Path) -> (Vec<PathBuf>, bool) {
    if root.is_file() {
        return (vec![root.to_owned()], false);
    }
    let mut files = Vec::new();
    let mut folders = VecDeque::from([(root.to_owned(), 0)]);
    let mut budget = MAX_ENTRIES;
    while let Some((folder, depth)) = folders.pop_front().filter(|_| budget > 0) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.take(budget).collect();
        budget -= entries.len();
        entries.sort_by_cached_key(|entry| entry.file_name());
        for entry in entries {
            let path = entry.path();
            if has_extension(&path, KERNEL_EXTENSIONS) || is_host_source(&path) {
                files.push(path.clone());
            }
            let may_be_folder =
                entry.file_type().is_ok_and(|it| it.is_dir() || (depth == 0 && it.is_symlink()));
            if may_be_folder && depth < MAX_DEPTH && is_worth_entering(&path) {
                folders.push_back((path, depth + 1));
            }
        }
    }
    files.sort_by_key(|file| is_host_source(file));
    (files, budget == 0)
}

/// Hidden folders, caches and other people's packages are not.
fn is_worth_entering(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.')
        && !SKIPPED_FOLDERS.contains(&&*name)
        && !folder.join("CACHEDIR.TAG").exists()
}
