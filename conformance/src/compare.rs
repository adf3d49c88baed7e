//! Runs generated kernels in several configurations, and keeps those on which two disagree.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::configuration::{Configuration, PLANS, SPIRV};
use crate::{generate, host};

/// Kernels in one program, which share the cost of a process and of a build.
const BATCH: u64 = 50;
/// One kernel that the translator refuses takes a whole program with it.
const SPIRV_BATCH: u64 = 5;

/// In place of the result of a kernel that ended the other device's process.
const CRASHED: &str = "crashed";

/// What must be the same in each plan's finding.
const COMPARED: [&str; 7] = ["kind", "line", "column", "work_item", "count", "message", "stack"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Mode {
    /// oclemu's configurations must give the same values, and no finding
    Plans,
    /// They must also give the values of the first OpenCL device
    Device,
    /// Each kernel has a fault, for which they must give the same findings
    Faults,
    /// The SPIR-V that clang 15 makes at -O0 and -O2 must give the values of the source
    Spirv,
}

#[derive(clap::Args)]
pub struct Args {
    mode: Mode,
    /// The oclemu binary
    oclemu: PathBuf,
    /// The seed of the first kernel
    #[arg(long, default_value_t = 0)]
    first: u64,
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Run each kernel in only N configurations, which are drawn anew for each program
    #[arg(long, value_name = "N")]
    configurations: Option<usize>,
    /// Use only the configurations whose command has this text, such as TIER
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Build options for the other device. Without its optimiser it builds much faster
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "-cl-opt-disable",
        allow_hyphen_values = true
    )]
    device_options: String,
    /// The folder for kernels that fail
    #[arg(long, default_value = "fuzz-failures")]
    keep: PathBuf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (mode, end) = (args.mode, args.first + args.count);
    let batch = if mode == Mode::Spirv { SPIRV_BATCH } else { BATCH };
    let mut comparison = Comparison { args, scratch: TempDir::new()?, failures: 0, unjudged: 0 };
    let fewest = if mode == Mode::Device { 1 } else { 2 };
    let chosen = comparison.configurations(0).len();
    ensure!(chosen >= fewest, "the flags leave {chosen} of the {fewest} configurations needed");
    for start in (comparison.args.first..end).step_by(batch as usize) {
        comparison.batch(start..end.min(start + batch), &comparison.configurations(start))?;
    }
    let Comparison { args: Args { count, .. }, failures, unjudged, .. } = comparison;
    let remark = match mode {
        Mode::Plans => String::new(),
        Mode::Device => format!(", and {unjudged} could not run on the device"),
        Mode::Faults => format!(", and {unjudged} never reached their fault"),
        Mode::Spirv => format!(", and the translator refused {unjudged} at one level"),
    };
    println!("{count} kernels: {failures} failed{remark}");
    Ok(ExitCode::from(u8::from(failures > 0 || unjudged > count * 3 / 4)))
}

struct Comparison {
    args: Args,
    scratch: TempDir,
    failures: u64,
    /// Kernels that the other device or the translator failed on, or whose fault was not reached.
    unjudged: u64,
}

/// What one configuration made of a program.
struct Outcome {
    name: String,
    /// For each kernel that ran, the digest of its results; for a faulty one, its findings.
    results: Vec<String>,
    /// Its messages, if it failed or had a finding that it should not have.
    complaint: Option<String>,
}

impl Comparison {
    fn is_faulty(&self) -> bool {
        self.args.mode == Mode::Faults
    }

    fn configurations(&self, seed: u64) -> Vec<Configuration> {
        let mut all = if self.args.mode == Mode::Spirv { SPIRV } else { PLANS }.to_vec();
        all.retain(|configuration| configuration.is_checked() || !self.is_faulty());
        all.retain(|configuration| configuration.to_string().contains(&self.args.only));
        if let Some(count) = self.args.configurations {
            fastrand::Rng::with_seed(seed).shuffle(&mut all);
            all.truncate(count);
        }
        all
    }

    fn batch(&mut self, seeds: Range<u64>, configurations: &[Configuration]) -> Result<()> {
        let source = self.write(seeds.clone())?;
        let mut outcomes = Vec::new();
        for configuration in configurations {
            if let Some(program) = configuration.program(&source)? {
                outcomes.push(self.emulate(configuration, &program, seeds.clone().count())?);
            }
        }

        // A complaint does not say which kernel caused it.
        if outcomes.iter().any(|outcome| outcome.complaint.is_some()) {
            let (before, middle) = (self.failures, seeds.start.midpoint(seeds.end));
            if middle > seeds.start {
                self.batch(seeds.start..middle, configurations)?;
                self.batch(middle..seeds.end, configurations)?;
            }
            if self.failures == before {
                self.fail(seeds, &outcomes, 0)?;
            }
            return Ok(());
        }

        let is_refused = outcomes.len() < configurations.len();
        if self.args.mode == Mode::Device {
            outcomes.push(self.run_on_device(seeds.clone())?);
        }
        for (index, seed) in seeds.enumerate() {
            let results: Vec<_> = outcomes.iter().map(|it| it.results[index].as_str()).collect();
            let mut judged = results.iter().filter(|&&result| result != CRASHED);
            if judged.any(|&result| result != results[0]) {
                self.fail(seed..seed + 1, &outcomes, index)?;
            } else if is_refused || results.contains(&CRASHED) || results.contains(&"") {
                self.unjudged += 1;
            }
        }
        Ok(())
    }

    /// Keeps the kernels, and prints what each configuration gave for the one at `index`.
    fn fail(&mut self, seeds: Range<u64>, outcomes: &[Outcome], index: usize) -> Result<()> {
        self.failures += 1;
        fs::create_dir_all(&self.args.keep)?;
        let file = self.args.keep.join(format!("{}.cl", seeds.start));
        fs::write(&file, generate::program(seeds, self.is_faulty()))?;
        println!("{}:", file.display());
        for Outcome { name, results, complaint } in outcomes {
            let result = complaint.as_ref().or(results.get(index));
            println!("  {name}: {}", result.map_or("", String::as_str));
        }
        Ok(())
    }

    fn write(&self, seeds: Range<u64>) -> Result<PathBuf> {
        let file = self.scratch.path().join("kernels.cl");
        fs::write(&file, generate::program(seeds, self.is_faulty()))?;
        Ok(file)
    }

    fn emulate(&self, how: &Configuration, program: &Path, kernels: usize) -> Result<Outcome> {
        let mut command = how.command(&std::path::absolute(&self.args.oclemu)?);
        // oclemu searches the working folder for the source's file.
        command.current_dir(&self.scratch);
        let report = self.scratch.path().join("report.json");
        if self.is_faulty() {
            command.arg("--report").arg(&report).arg("--max-findings=1000");
        }
        command.arg("--").arg(std::env::current_exe()?);
        let mut outcome = self.run(how.to_string(), command, program, kernels)?;
        if self.is_faulty() && outcome.complaint.is_none() {
            let json: Value = serde_json::from_slice(&fs::read(&report)?)?;
            fs::remove_file(report)?;
            let findings = json["findings"].as_array().context("the report has no findings")?;
            for (launch, result) in (1..).zip(&mut outcome.results) {
                let own = findings.iter().filter(|finding| finding["launch"] == launch);
                *result = own.flat_map(|it| COMPARED.map(|key| format!("{} ", it[key]))).collect();
            }
        }
        Ok(outcome)
    }

    /// After a kernel that crashes the device, the rest are run anew.
    fn run_on_device(&self, seeds: Range<u64>) -> Result<Outcome> {
        let name = String::from("the device");
        let mut results = Vec::new();
        while let rest = (seeds.start + results.len() as u64..seeds.end)
            && !rest.is_empty()
        {
            let (mut host, count) = (Command::new(std::env::current_exe()?), rest.clone().count());
            host.current_dir(&self.scratch).env(host::OPTIONS, &self.args.device_options);
            let outcome = self.run(name.clone(), host, &self.write(rest)?, count)?;
            let crash = (outcome.results.len() < count).then(|| CRASHED.into());
            results.extend(outcome.results.into_iter().chain(crash));
        }
        Ok(Outcome { name, results, complaint: None })
    }

    fn run(&self, name: String, mut host: Command, file: &Path, kernels: usize) -> Result<Outcome> {
        let output =
            host.arg("run").arg(file).output().with_context(|| format!("cannot start {name}"))?;
        // `profile` prints its own report there too.
        let printed = String::from_utf8_lossy(&output.stdout);
        let digests = printed.lines().filter(|line| line.starts_with(host::DIGEST));
        let results: Vec<_> = digests.map(str::to_owned).collect();
        let has_only_findings = self.is_faulty() && output.status.code() == Some(1);
        let is_fine = results.len() == kernels && (output.status.success() || has_only_findings);
        let messages = || format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok(Outcome { name, results, complaint: (!is_fine).then(messages) })
    }
}
