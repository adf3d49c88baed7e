//! Every setting, as a command-line flag and as an `OCLEMU_*` variable.
//!
//! The command line parses the flags and hands them to a host program as variables. The platform
//! inside that program parses the variables with the same definitions.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{Arg, Args, CommandFactory, Parser, ValueHint};
use serde::Serialize;
use serde_json::Value;

use crate::device::DeviceFlags;
use crate::flags::{self, BuildFlags, RunFlags};

#[derive(Clone, Debug, Default, Parser, Serialize)]
#[command(about = None, long_about = None)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub host: HostFlags,
}

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize)]
#[command(next_help_heading = "Host programs")]
pub struct HostFlags {
    /// Write the findings to this file, as JSON, or as SARIF if its name ends in .sarif
    #[arg(long, value_name = "FILE", env = "OCLEMU_REPORT")]
    pub report: Option<PathBuf>,
    /// Save each launch in this folder, to run, debug or compare later
    #[arg(long, value_name = "DIR", env = "OCLEMU_CAPTURE")]
    pub capture: Option<PathBuf>,
    /// Capture only the launches of these kernels
    #[arg(long, value_name = "NAME", env = "OCLEMU_CAPTURE_KERNEL", value_delimiter = ',')]
    pub capture_kernel: Vec<String>,
    /// Capture only these launches, counted from 1, such as 3,10-12
    #[arg(long, value_name = "LIST", env = "OCLEMU_CAPTURE_LAUNCHES", value_delimiter = ',')]
    #[arg(value_parser = flags::number_range)]
    #[serde(serialize_with = "flags::write_ranges")]
    pub capture_launches: Vec<Range<u64>>,
    /// Send oclemu's own output to this file instead of standard error
    #[arg(long, value_name = "FILE", env = "OCLEMU_LOG")]
    pub log: Option<PathBuf>,
    /// Look under this folder too for the files that kernel text came from
    #[arg(long, value_name = "DIR", env = "OCLEMU_SOURCE_DIR", value_delimiter = ':')]
    pub source_dir: Vec<PathBuf>,
    /// Log every OpenCL call with its arguments
    #[arg(long, env = "OCLEMU_TRACE", value_parser = FalseyValueParser::new())]
    pub trace: bool,
    /// Explain how sources and breakpoints were resolved, and log each launch
    #[arg(short, long, env = "OCLEMU_VERBOSE", value_parser = FalseyValueParser::new())]
    pub verbose: bool,
    /// Report OpenCL objects that are still alive at exit
    #[arg(long, env = "OCLEMU_LEAKS", value_parser = FalseyValueParser::new())]
    pub leaks: bool,
    /// Run only the first and the last work-group of each launch
    #[arg(short, long, env = "OCLEMU_QUICK", value_parser = FalseyValueParser::new())]
    pub quick: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub device: DeviceFlags,
}

impl Settings {
    /// Reads the `OCLEMU_*` variables of this process.
    pub(crate) fn from_environment() -> Result<Self, String> {
        Self::try_parse_from(["oclemu"]).map_err(|error| {
            let text = error.to_string();
            let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
            format!("in an OCLEMU_* variable: {cause}")
        })
    }

    /// What follows `oclemu debug` to run `program` again with the settings that a finding can
    /// depend on.
    pub fn words(&self, program: impl IntoIterator<Item = OsString>) -> Vec<String> {
        let program = program.into_iter().map(|word| word.to_string_lossy().into_owned());
        let folders = self.host.source_dir.iter();
        let folders = folders.map(|folder| format!("--source-dir={}", folder.display()));
        let flags = [self.build.words(), self.run.words(), self.host.device.words()].concat();
        flags.into_iter().chain(folders).chain(["--".into()]).chain(program).collect()
    }

    /// The names of the flags that do not have their default, such as `--threads`.
    pub fn given(&self) -> Result<Vec<String>, serde_json::Error> {
        let (fields, usual) = (serde_json::to_value(self)?, serde_json::to_value(Self::default())?);
        let is_given = |arg: &&Arg| fields[arg.get_id().as_str()] != usual[arg.get_id().as_str()];
        let name = |arg: &Arg| {
            let long = arg.get_long().map(|long| format!("--{long}"));
            long.or(arg.get_short().map(|short| format!("-{short}")))
        };
        Ok(Self::command().get_arguments().filter(is_given).filter_map(name).collect())
    }

    /// The variables that give a host program these settings; `None` for those to unset. Paths
    /// become absolute, as the program may change its folder.
    pub fn variables(&self) -> Result<Vec<(OsString, Option<String>)>, serde_json::Error> {
        let fields = serde_json::to_value(self)?;
        let variable = |arg: &Arg| {
            Some((arg.get_env()?.to_owned(), variable_text(arg, &fields[arg.get_id().as_str()])))
        };
        Ok(Self::command().get_arguments().filter_map(variable).collect())
    }
}

fn variable_text(arg: &Arg, value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::String(path) if arg.get_value_hint() != ValueHint::Unknown => {
            Some(std::path::absolute(path).ok()?.display().to_string())
        }
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => {
            items.iter().filter_map(|item| variable_text(arg, item)).reduce(|list, item| {
                format!("{list}{}{item}", arg.get_value_delimiter().unwrap_or(','))
            })
        }
        other => Some(other.to_string()),
    }
}
