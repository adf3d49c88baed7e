//! The flags of every build and launch, on the command line and in a host program alike.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;
use oclemu_interp::{Checks, Options};
use oclemu_report::{Suppressions, SuppressionsError, quote};
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, Default, clap::Args, Serialize)]
#[command(next_help_heading = "Build options")]
pub struct BuildFlags {
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    #[arg(env = "OCLEMU_INCLUDE", value_delimiter = ':', value_hint = ValueHint::DirPath)]
    pub include: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=TEXT]")]
    #[arg(env = "OCLEMU_DEFINE", value_delimiter = '\n')]
    pub define: Vec<String>,
    /// Options as clBuildProgram takes them, such as "-cl-std=CL3.0 -DN=4"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(env = "OCLEMU_BUILD_OPTIONS", value_delimiter = '\n')]
    pub build_options: Vec<String>,
}

impl BuildFlags {
    /// All three flags as one option string for the compiler.
    pub fn text(&self) -> String {
        let option = |flag: &str, value: &String| format!("{flag} {}", quote(value));
        let includes = self.include.iter().map(|folder| option("-I", folder));
        let defines = self.define.iter().map(|definition| option("-D", definition));
        includes.chain(defines).chain(self.build_options.clone()).collect::<Vec<_>>().join(" ")
    }

    /// The words that give these flags again.
    pub fn words(&self) -> Vec<String> {
        let flags =
            [("-I", &self.include), ("-D", &self.define), ("--build-options", &self.build_options)];
        let pairs = flags.into_iter().flat_map(|(flag, values)| {
            values.iter().map(move |value| [flag.to_owned(), value.clone()])
        });
        pairs.flatten().collect()
    }
}

#[derive(Clone, Debug, Default, clap::Args, Serialize)]
#[command(next_help_heading = "Checks and limits")]
pub struct RunFlags {
    /// What to look for: all (the default), none, or kinds such as out-of-bounds,data-race or
    /// all,-signed-overflow
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = check_list)]
    #[arg(env = "OCLEMU_CHECK")]
    pub check: Option<String>,
    /// Silence the findings that this file lists, a line each: KIND FILE[:LINE] or KIND FUNCTION()
    #[arg(long, value_name = "FILE", env = "OCLEMU_SUPPRESSIONS")]
    pub suppressions: Option<PathBuf>,
    /// Stop a launch after this many findings [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(env = "OCLEMU_MAX_FINDINGS", alias = "max-errors")]
    pub max_findings: Option<u32>,
    /// Run only these work-groups, by linear id, such as 0,5,10-19
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = number_range)]
    #[arg(env = "OCLEMU_GROUPS")]
    #[serde(serialize_with = "write_ranges")]
    pub groups: Vec<Range<u64>>,
    /// Stop a launch after this long, and say where its work-items were
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[arg(env = "OCLEMU_TIMEOUT")]
    #[serde(serialize_with = "write_seconds")]
    pub timeout: Option<Duration>,
    /// Threads to run on; 1 runs the work-groups in order [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    #[arg(env = "OCLEMU_THREADS", alias = "num-threads")]
    pub threads: Option<u32>,
    /// Work-items in a sub-group: a power of two, up to 64 [default: 32]
    #[arg(long, value_name = "N", value_parser = sub_group_size)]
    #[arg(env = "OCLEMU_SUB_GROUP_SIZE")]
    pub sub_group_size: Option<u32>,
}

impl RunFlags {
    pub fn options(&self) -> Options {
        let default = Options::default();
        Options {
            checks: self.check.as_ref().and_then(|list| list.parse().ok()).unwrap_or_default(),
            threads: self.threads.map_or(default.threads, |count| count as usize),
            timeout: self.timeout,
            max_findings: self.max_findings.map_or(default.max_findings, |count| count as usize),
            groups: self.groups.clone(),
            sub_group_size: self.sub_group_size.unwrap_or(default.sub_group_size),
            ..default
        }
    }

    pub fn read_suppressions(&self) -> Result<Suppressions, SuppressionsError> {
        self.suppressions.as_deref().map_or(Ok(Suppressions::default()), Suppressions::read)
    }

    /// The words for those of these flags that a finding can depend on.
    pub fn words(&self) -> Vec<String> {
        let check = self.check.iter().map(|list| ["--check".into(), list.clone()]);
        let size = self.sub_group_size.map(|size| ["--sub-group-size".into(), size.to_string()]);
        check.chain(size).flatten().collect()
    }
}

fn check_list(text: &str) -> Result<String, String> {
    text.parse::<Checks>().map(|_| text.to_owned())
}

pub(crate) fn number_range(text: &str) -> Result<Range<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse::<u64>()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..last.saturating_add(1)),
        _ => Err("expected a number, or a range such as 10-19".into()),
    }
}

/// Parses a time limit.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (1e-9..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above zero".into())
}

pub(crate) fn sub_group_size(text: &str) -> Result<u32, String> {
    let size = text.parse().ok().filter(|size: &u32| size.is_power_of_two() && *size <= 64);
    size.ok_or("expected 1, 2, 4, 8, 16, 32 or 64".into())
}

pub(crate) fn write_ranges<S: Serializer>(
    ranges: &[Range<u64>],
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_seq(ranges.iter().map(|range| format!("{}-{}", range.start, range.end - 1)))
}

fn write_seconds<S: Serializer>(time: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(out)
}
