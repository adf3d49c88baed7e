//! The host's frames, in the form that reports have.

use std::path::{Path, PathBuf};

use oclemu_report::{Context, Frame, Record};
use oclemu_source::SourceMap;

use crate::{HostFrame, HostStack, Platform};

/// Has `make` make records of places in `sources`, for the host's call at `stack`.
pub(super) fn records_at(
    stack: &HostStack,
    sources: &SourceMap,
    kernel: &str,
    make: impl FnOnce(Context) -> Vec<Record>,
) -> Vec<Record> {
    let (host, folder) = (frames_of(stack).1, source_folder());
    make(Context { host: &host, source_folder: folder.as_deref(), ..Context::new(sources, kernel) })
}

/// The frame that stands for a call, and all of its frames.
pub(crate) fn frames_of(stack: &HostStack) -> (Frame, Vec<Frame>) {
    let convert = |frame: &HostFrame| Frame {
        function: frame.function.clone(),
        place: match &frame.place {
            Some((path, line)) => place_in_host(path, *line),
            None => oclemu_report::Place { file: frame.module.clone(), ..Default::default() },
        },
    };
    let frames = stack.frames();
    let call_site = HostFrame::call_site(&frames).map(convert).unwrap_or_default();
    (call_site, frames.iter().map(convert).collect())
}

fn place_in_host(path: &Path, line: u32) -> oclemu_report::Place {
    let file = crate::host_stack::shortened(path).display().to_string();
    oclemu_report::Place { file, line, column: 0, path: oclemu_source::real_path(path).ok() }
}

fn source_folder() -> Option<PathBuf> {
    Platform::get().settings.host.save_sources.clone().or_else(crate::cache::source_folder)
}
