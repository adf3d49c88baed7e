//! Gives a host's text back the files that it came from.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use oclemu_frontend::{BuildOptions, Source};
use oclemu_matching::Matcher;
use parking_lot::Mutex;

use crate::Platform;

static MATCHER: LazyLock<Mutex<Matcher>> = LazyLock::new(|| {
    let named = Platform::get().settings.host.source_dir.clone();
    Mutex::new(Matcher::new(named).with_last_resort(script_folder()))
});

/// The folder of the Python script that this process runs, if it runs one.
fn script_folder() -> Option<PathBuf> {
    let mut arguments = std::env::args_os().map(PathBuf::from);
    let script = arguments.find(|path| path.extension().is_some_and(|it| it == "py"))?;
    script.canonicalize().ok()?.parent().map(Path::to_owned)
}

pub(super) fn source_of(strings: &[Vec<u8>], options: &BuildOptions) -> Source {
    let working_dir = std::env::current_dir().unwrap_or_default();
    let source = MATCHER.lock().locate(&strings.concat(), options, &working_dir);
    let platform = Platform::get();
    if platform.settings.host.verbose {
        source.describe_origins().iter().for_each(|line| platform.output.explain(line));
    }
    if let Some(named) = &options.source_file
        && let Ok(path) = named.canonicalize()
        && source.matched.iter().all(|file| file.path.as_ref() != Some(&path))
    {
        let message =
            format!("`-s {}` names a file whose text is not in the program", named.display());
        if platform.journal.is_news(&message) {
            platform.output.warn(message);
        }
    }
    source
}
