//! Gives a host's text back the files that it came from.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use oclemu_frontend::{BuildOptions, Source};
use oclemu_matching::Matcher;
use oclemu_source::real_path;
use parking_lot::Mutex;

use crate::{HostFrame, HostStack, Platform};

static MATCHER: LazyLock<Mutex<Matcher>> =
    LazyLock::new(|| Mutex::new(Matcher::new(Platform::get().settings.host.source_dir.clone())));

/// The folders of the Python files that led to this call, leaving out installed packages.
fn script_folders() -> Vec<PathBuf> {
    let files = HostStack::of_script().into_iter().filter(HostFrame::is_in_users_code);
    let mut folders: Vec<_> = files
        .filter_map(|frame| real_path(frame.place?.0).ok()?.parent().map(Path::to_owned))
        .collect();
    folders.dedup();
    folders
}

pub(crate) fn source_of(strings: &[Vec<u8>], options: &BuildOptions) -> Source {
    let (working_dir, folders) = (std::env::current_dir().unwrap_or_default(), script_folders());
    let (source, unfinished) = {
        let mut matcher = MATCHER.lock();
        matcher.set_last_resort(folders);
        let source = matcher.locate(&strings.concat(), options, &working_dir);
        (source, matcher.unfinished().next().cloned())
    };
    let platform = Platform::get();
    if let Some(folder) = unfinished.filter(|_| source.matched.is_empty()) {
        platform.journal.warn_once(&format!(
            "the search for kernel sources gave up under {}, which holds too much; if the \
             program's text is in a file, name that file or its folder with --source-dir",
            folder.display()
        ));
    }
    if platform.settings.host.verbose {
        source.describe_origins().iter().for_each(|line| platform.output.explain(line));
    }
    if let Some(named) = &options.source_file
        && let Ok(path) = real_path(named)
        && source.matched.iter().all(|file| file.path.as_ref() != Some(&path))
    {
        let message =
            format!("`-s {}` names a file whose text is not in the program", named.display());
        platform.journal.warn_once(&message);
    }
    source
}
