//! The settings of every build and launch, on the command line and in a host program alike.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;
use oclemu_device::sub_group_size;
use oclemu_interp::{Checks, Kind, Options};
use oclemu_report::{Suppressions, SuppressionsError};

use crate::system::{PATH_LIST_SEPARATOR, posix_quote};

use super::table::{Row, number_in, number_range, parsed, path, seconds, settings};

settings! {
    #[command(next_help_heading = "Build options")]
    pub struct BuildFlags {
        /// Look for headers in this folder
        #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath)]
        include: Vec<PathBuf> = parsed::<PathBuf>, "OCLEMU_INCLUDE", PATH_LIST_SEPARATOR;
        /// Define a macro
        #[arg(short = 'D', value_name = "NAME[=TEXT]")]
        define: Vec<String> = parsed::<String>, "OCLEMU_DEFINE", '\n';
        /// Options as clBuildProgram takes them, such as "-cl-std=CL3.0 -DN=4"
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        build_options: Vec<String> = parsed::<String>, "OCLEMU_BUILD_OPTIONS", '\n';
    }
}

impl BuildFlags {
    /// All three flags as one option string for the compiler.
    pub fn text(&self) -> String {
        let option = |flag: &str, value: &str| format!("{flag} {}", posix_quote(value));
        let includes = self.include.iter().map(|folder| option("-I", &folder.to_string_lossy()));
        let defines = self.define.iter().map(|definition| option("-D", definition));
        includes.chain(defines).chain(self.build_options.clone()).collect::<Vec<_>>().join(" ")
    }

    /// The words that give these flags again.
    pub fn words(&self) -> Vec<String> {
        self.rows().iter().flat_map(Row::words).collect()
    }
}

settings! {
    #[command(next_help_heading = "Checks and limits")]
    pub struct RunFlags {
        /// What to look for: all (the default), none, or kinds such as out-of-bounds,data-race or
        /// all,-signed-overflow
        #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
        check: Option<String> = check_list, "OCLEMU_CHECK";
        /// Silence the findings that this file lists, a line each: KIND FILE[:LINE] or KIND FUNCTION()
        #[arg(long, value_name = "FILE")]
        suppressions: Option<PathBuf> = path, "OCLEMU_SUPPRESSIONS";
        /// Report only what is not in this file, which --write-baseline wrote
        #[arg(long, value_name = "FILE")]
        baseline: Option<PathBuf> = path, "OCLEMU_BASELINE";
        /// Stop a launch after this many findings [default: 100]
        #[arg(long, value_name = "N", alias = "max-errors")]
        max_findings: Option<u32> = |text: &str| number_in(1..=u32::MAX, text), "OCLEMU_MAX_FINDINGS";
        /// Run only these work-groups, by linear id, such as 0,5,10-19
        #[arg(long, value_name = "LIST")]
        groups: Vec<Range<u64>> = number_range, "OCLEMU_GROUPS", ',';
        /// Stop a launch after this long, and say where its work-items were
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<Duration> = seconds, "OCLEMU_TIMEOUT";
        /// Threads to run on; 1 runs the work-groups in order [default: one for each core]
        #[arg(long, value_name = "N", alias = "num-threads")]
        threads: Option<u32> = |text: &str| number_in(1..=1024, text), "OCLEMU_THREADS";
        /// Work-items in a sub-group: a power of two, up to 64 [default: 32]
        #[arg(long, value_name = "N")]
        sub_group_size: Option<u32> = sub_group_size, "OCLEMU_SUB_GROUP_SIZE";
        /// Run groups and atomics in another order: 1 to 4 reverse them, and more is a random seed
        #[arg(long, value_name = "N")]
        schedule: Option<u64> = parsed::<u64>, "OCLEMU_SCHEDULE";
    }
}

impl RunFlags {
    /// The flags that a finding can depend on, which its debug command repeats.
    const REPEATED: &[&str] = &["--check", "--sub-group-size", "--schedule"];

    pub fn options(&self) -> Options {
        let default = Options::default();
        Options {
            checks: self.check.as_ref().and_then(|list| list.parse().ok()).unwrap_or_default(),
            threads: self.threads.map_or(default.threads, |count| count as usize),
            timeout: self.timeout,
            max_findings: self.max_findings.map_or(default.max_findings, |count| count as usize),
            groups: self.groups.clone(),
            sub_group_size: self.sub_group_size.unwrap_or(default.sub_group_size),
            schedule: self.schedule.map_or(default.schedule, oclemu_interp::Schedule),
            ..default
        }
    }

    /// Adds a kind to `--check`, unless that has it already.
    pub fn include(&mut self, kind: Kind) {
        if !self.options().checks.has(kind) {
            self.check = Some(format!("{},{kind}", self.check.as_deref().unwrap_or("all")));
        }
    }

    /// Whether `--check` has `-KIND`. Only that hides what needs no check, such as a failed call.
    pub fn excludes(&self, kind: Kind) -> bool {
        let mut words = self.check.iter().flat_map(|list| list.split(','));
        words.any(|word| word.trim().strip_prefix('-') == Some(kind.name()))
    }

    pub fn read_suppressions(&self) -> Result<Suppressions, SuppressionsError> {
        Suppressions::read(self.suppressions.as_deref(), self.baseline.as_deref())
    }

    pub fn words(&self) -> Vec<String> {
        let rows = self.rows().into_iter().filter(|row| Self::REPEATED.contains(&&*row.flag));
        rows.flat_map(|row| row.words()).collect()
    }
}

fn check_list(text: &str) -> Result<String, String> {
    let Err(error) = text.parse::<Checks>() else { return Ok(text.into()) };
    let mut words = text.split(',').map(|word| word.trim().trim_start_matches('-'));
    let near = words.find(|word| word.parse::<Checks>().is_err()).and_then(|unknown| {
        let likeness = |kind: &Kind| (strsim::sorensen_dice(kind.name(), unknown) * 100.0) as u32;
        Kind::ALL.iter().copied().max_by_key(likeness).filter(|kind| likeness(kind) >= 50)
    });
    Err(near.map_or(error, |kind| format!("there is no such check; did you mean `{kind}`?")))
}
