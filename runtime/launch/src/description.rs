//! What a user says of a launch, as plain data.

use std::path::PathBuf;
use std::sync::Arc;

use oclemu_device::Device;
use oclemu_interp::Options;
use oclemu_report::Suppressions;

use crate::Triple;

#[derive(Clone)]
pub struct Description {
    /// A source file, a `.sim` file or a capture.
    pub file: PathBuf,
    pub kernel: Option<String>,
    pub global: Option<Triple>,
    pub local: Option<Triple>,
    pub offset: Option<Triple>,
    /// Each is `NAME=VALUE`.
    pub arguments: Vec<String>,
    /// As `clBuildProgram` takes them.
    pub build_options: String,
    pub reports_compiler_warnings: bool,
    pub device: Arc<Device>,
    pub options: Options,
    /// Whether the user has chosen the size in `options`.
    pub is_sub_group_size_given: bool,
    pub suppressions: Suppressions,
    /// What follows `oclemu debug` to make this launch again.
    pub words: Vec<String>,
    /// Where kernel text that is in no file is saved for a finding.
    pub source_folder: Option<PathBuf>,
    pub tell: Tell,
}

/// Receives what the user should know while a launch is prepared.
pub type Tell = fn(Notice);

pub enum Notice {
    /// What the compiler said, in colour.
    Diagnostics(String),
    Warning(String),
    Note(String),
}
