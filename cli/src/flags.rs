//! The flags that several commands share.

use std::ops::Range;
use std::time::Duration;

use oclemu_interp::{Checks, Options};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Build options")]
pub struct BuildFlags {
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=TEXT]")]
    pub define: Vec<String>,
    /// Options as clBuildProgram takes them, such as "-cl-std=CL3.0 -DN=4"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub build_options: Vec<String>,
}

impl BuildFlags {
    /// All three flags as one option string for the compiler.
    pub fn text(&self) -> String {
        let option = |flag: &str, value: &String| format!("{flag} {}", oclemu_report::quote(value));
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

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Checks and limits")]
pub struct RunFlags {
    /// What to look for: all (the default), none, or kinds such as out-of-bounds,data-race or
    /// all,-signed-overflow
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = check_list)]
    pub check: Option<String>,
    /// Stop a launch after this many findings [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_findings: Option<u32>,
    /// Run only these work-groups, by linear id, such as 0,5,10-19
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = group_range)]
    pub groups: Vec<Range<u64>>,
    /// Stop a launch after this long, and say where its work-items were
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Threads to run on; 1 runs the work-groups in order [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub threads: Option<u32>,
    /// Work-items in a sub-group: a power of two, up to 64 [default: 32]
    #[arg(long, value_name = "N", value_parser = sub_group_size)]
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

fn group_range(text: &str) -> Result<Range<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse::<u64>()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..last.saturating_add(1)),
        _ => Err("expected a group's number, or a range such as 10-19".into()),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (1e-9..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above zero".into())
}

fn sub_group_size(text: &str) -> Result<u32, String> {
    let size = text.parse().ok().filter(|size: &u32| size.is_power_of_two() && *size <= 64);
    size.ok_or("expected 1, 2, 4, 8, 16, 32 or 64".into())
}

/// One to three numbers, written `X[,Y[,Z]]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Triple(Vec<u64>);

impl Triple {
    pub fn dimensions(&self) -> usize {
        self.0.len()
    }

    /// All three numbers, with `missing` for those not given.
    pub fn padded(&self, missing: u64) -> [u64; 3] {
        std::array::from_fn(|axis| self.0.get(axis).copied().unwrap_or(missing))
    }
}

impl std::str::FromStr for Triple {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u64>, _> =
            text.split([',', 'x']).map(|number| number.trim().parse()).collect();
        match numbers {
            Ok(numbers) if numbers.len() <= 3 && !text.starts_with("0x") => Ok(Self(numbers)),
            _ => Err("expected one to three whole numbers, such as 1024 or 640,480".into()),
        }
    }
}

impl std::fmt::Display for Triple {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let numbers: Vec<_> = self.0.iter().map(u64::to_string).collect();
        f.write_str(&numbers.join(","))
    }
}
