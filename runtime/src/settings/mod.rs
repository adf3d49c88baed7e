//! Every setting, as plain data with a command-line flag and an `OCLEMU_*` variable.
//!
//! The command line parses the flags and hands them to a host program as variables. The platform
//! inside that program reads only the variables.

mod launch;
pub(crate) mod table;

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use oclemu_interp::Kind;

pub use self::launch::{BuildFlags, RunFlags};
pub use self::table::seconds;
use self::table::{Row, number_range, parsed, path, settings, switch};
use crate::device::DeviceFlags;
use crate::system::PATH_LIST_SEPARATOR;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub host: HostFlags,
    #[command(flatten)]
    pub device: DeviceFlags,
}

settings! {
    #[command(next_help_heading = "Host programs")]
    pub struct HostFlags {
        /// Write the findings to this file, as JSON, or as SARIF if its name ends in .sarif
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf> = path, "OCLEMU_REPORT";
        /// Save all that is found in this file, for --baseline
        #[arg(long, value_name = "FILE")]
        write_baseline: Option<PathBuf> = path, "OCLEMU_WRITE_BASELINE";
        /// Give status 1 after a warning, a failed build or a failed call too, and 2 if the run is cut short
        #[arg(long)]
        strict: bool = switch, "OCLEMU_STRICT";
        /// Run the program on this real device, by its index or part of its name, and emulate only
        /// what --kernels and --launches choose [default: the first launch of each kernel and shape]
        #[arg(long, value_name = "INDEX|TEXT")]
        on: Option<String> = parsed::<String>, "OCLEMU_ON";
        /// With --on, save and check the first launch whose output gains a NaN or an infinity (nan),
        /// or that fails or crashes on the device (failure)
        #[arg(long, value_name = "nan,failure")]
        trigger: Vec<Trigger> = parsed::<Trigger>, "OCLEMU_TRIGGER", ',';
        /// Check only the launches of these kernels; the others still run
        #[arg(long, value_name = "LIST")]
        kernels: Vec<String> = parsed::<String>, "OCLEMU_KERNELS", ',';
        /// Check only these launches, counted from 1, such as 3,10-12; the others still run
        #[arg(long, value_name = "LIST")]
        launches: Vec<Range<u64>> = number_range, "OCLEMU_LAUNCHES", ',';
        /// Run each checked launch again with other sub-group sizes, group sizes and orders
        #[arg(long)]
        explore: bool = switch, "OCLEMU_EXPLORE";
        /// The most work-items in a group whose size the program leaves open [default: 256]
        #[arg(long, value_name = "N")]
        open_group_size: Option<u32> = |text: &str| table::number_in(1..=1024, text), "OCLEMU_OPEN_GROUP_SIZE";
        /// Save each launch in this folder, to run, debug or compare later
        #[arg(long, value_name = "DIR")]
        capture: Option<PathBuf> = path, "OCLEMU_CAPTURE";
        /// Capture only the launches of these kernels
        #[arg(long, value_name = "NAME")]
        capture_kernel: Vec<String> = parsed::<String>, "OCLEMU_CAPTURE_KERNEL", ',';
        /// Capture only these launches, counted from 1, such as 3,10-12
        #[arg(long, value_name = "LIST")]
        capture_launches: Vec<Range<u64>> = number_range, "OCLEMU_CAPTURE_LAUNCHES", ',';
        /// Send oclemu's own output to this file instead of standard error
        #[arg(long, value_name = "FILE")]
        log: Option<PathBuf> = path, "OCLEMU_LOG";
        /// Look under this folder too for the files that kernel text came from
        #[arg(long, value_name = "DIR")]
        source_dir: Vec<PathBuf> = path, "OCLEMU_SOURCE_DIR", PATH_LIST_SEPARATOR;
        /// Save generated kernel text that a finding points to in this folder [default: the cache]
        #[arg(long, value_name = "DIR")]
        save_sources: Option<PathBuf> = path, "OCLEMU_SAVE_SOURCES";
        /// Write the commands, waits and hazards to this file, as a trace that Perfetto opens
        #[arg(long, value_name = "FILE")]
        timeline: Option<PathBuf> = path, "OCLEMU_TIMELINE";
        /// Put oclemu in place of the OpenCL functions, for a library or a child process that links a
        /// driver directly; it is always so on Windows and macOS
        #[arg(long)]
        interpose: bool = switch, "OCLEMU_INTERPOSE";
        /// Log every OpenCL call with its arguments
        #[arg(long)]
        trace: bool = switch, "OCLEMU_TRACE";
        /// Explain how sources and breakpoints were resolved, and log each launch
        #[arg(short, long)]
        verbose: bool = switch, "OCLEMU_VERBOSE";
        /// Report OpenCL objects that are still alive at exit
        #[arg(long)]
        leaks: bool = switch, "OCLEMU_LEAKS";
        /// Offer this many devices, to check a program that uses several [default: 1]
        #[arg(long, value_name = "N")]
        devices: Option<u32> = device_count, "OCLEMU_DEVICES";
        /// Run only the first and the last work-group of each launch
        #[arg(short, long)]
        quick: bool = switch, "OCLEMU_QUICK";
    }
}

/// What singles out a launch on a real device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Nan,
    Failure,
}

impl Trigger {
    /// That of the finding which it gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Nan => Kind::Nan,
            Self::Failure => Kind::DeviceFailure,
        }
    }
}

impl std::str::FromStr for Trigger {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "nan" => Ok(Self::Nan),
            "failure" | "crash" => Ok(Self::Failure),
            _ => Err("expected nan or failure"),
        }
    }
}

impl table::Item for Trigger {
    fn text(&self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl HostFlags {
    /// Whether `--kernels` and `--launches` leave this launch to be checked.
    pub fn chooses(&self, kernel: &str, number: u64) -> bool {
        is_listed((&self.kernels, &self.launches), kernel, number)
    }

    /// Likewise for `--capture-kernel` and `--capture-launches`.
    pub fn captures(&self, kernel: &str, number: u64) -> bool {
        is_listed((&self.capture_kernel, &self.capture_launches), kernel, number)
    }
}

fn device_count(text: &str) -> Result<u32, String> {
    table::number_in(1..=64, text)
}

fn is_listed((kernels, numbers): (&[String], &[Range<u64>]), kernel: &str, number: u64) -> bool {
    (kernels.is_empty() || kernels.iter().any(|name| name.trim() == kernel))
        && (numbers.is_empty() || numbers.iter().any(|range| range.contains(&number)))
}

impl Settings {
    /// Reads the `OCLEMU_*` variables of this process.
    pub(crate) fn from_environment() -> Result<Self, String> {
        let mut settings = Self::default();
        settings.build.read_variables()?;
        settings.run.read_variables()?;
        settings.host.read_variables()?;
        settings.device.read_variables()?;
        Ok(settings)
    }

    fn rows(&self) -> impl Iterator<Item = Row> {
        let Self { build, run, host, device } = self;
        [build.rows(), run.rows(), host.rows(), device.rows()].into_iter().flatten()
    }

    /// What follows `oclemu debug` to run `program` again with the settings that a finding can
    /// depend on.
    pub fn words(&self, program: impl IntoIterator<Item = OsString>) -> Vec<String> {
        let program = program.into_iter().map(|word| word.to_string_lossy().into_owned());
        let is_repeated = |row: &Row| {
            ["--on", "--source-dir", "--devices", "--open-group-size", "--interpose"]
                .contains(&&*row.flag)
        };
        let repeated = self.host.rows().into_iter().filter(is_repeated);
        let of_host = self.device.rows().into_iter().chain(repeated).flat_map(|it| it.words());
        let flags = self.build.words().into_iter().chain(self.run.words()).chain(of_host);
        flags.chain(["--".into()]).chain(program).collect()
    }

    /// The names of the flags that do not have their default, such as `--threads`.
    pub fn given(&self) -> Vec<String> {
        self.rows().filter(Row::is_given).map(|row| row.flag).collect()
    }

    /// The variables that give a host program these settings; `None` for those to unset.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        self.rows().map(|row| (row.variable, row.variable_text()))
    }
}
