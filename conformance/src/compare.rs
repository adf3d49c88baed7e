//! Runs generated kernels in every configuration, and keeps those on which two disagree.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::generate;

/// Kernels in one program, since a build costs a device much more than a launch.
const BATCH: u64 = 20;

/// Variables of the environment, and a command of oclemu with its options. Each plan is tried with
/// inlining and without.
const CONFIGURATIONS: &[(&str, &str)] = &[
    ("OCLEMU_PLAN=fast", "exec --check all"),
    ("OCLEMU_PLAN=fast", "exec --check none"),
    ("OCLEMU_PLAN=quick OCLEMU_ISA=avx2", "exec --check all --threads 3"),
    ("OCLEMU_PLAN=debug", "exec --check all"),
    ("", "profile --warp 8"),
    ("OCLEMU_INLINE=never OCLEMU_PLAN=fast", "exec --check all --threads 1"),
    ("OCLEMU_INLINE=never OCLEMU_PLAN=quick OCLEMU_ISA=baseline", "exec --check none --threads 1"),
    ("OCLEMU_INLINE=never OCLEMU_PLAN=debug", "exec --check all"),
    ("OCLEMU_INLINE=never", "profile --warp 32"),
];

/// What must be the same in each plan's finding.
const COMPARED: [&str; 7] = ["kind", "line", "column", "work_item", "count", "message", "stack"];

#[derive(clap::Args)]
pub struct Args {
    /// The oclemu binary
    oclemu: PathBuf,
    /// The seed of the first kernel
    #[arg(long, default_value_t = 0)]
    first: u64,
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Compare oclemu's configurations with each other only
    #[arg(long)]
    no_device: bool,
    /// Put a fault into each kernel, and compare the findings of oclemu's plans
    #[arg(long)]
    faulty: bool,
    /// The folder for kernels that fail
    #[arg(long, default_value = "fuzz-failures")]
    keep: PathBuf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    fs::create_dir_all(&args.keep)?;
    let (first, count, faulty) = (args.first, args.count, args.faulty);
    let mut comparison = Comparison { args, failures: 0, unjudged: 0 };
    for start in (first..first + count).step_by(BATCH as usize) {
        comparison.batch(start..(start + BATCH).min(first + count))?;
    }
    let Comparison { failures, unjudged, .. } = comparison;
    let reason = if faulty { "never reached their fault" } else { "could not run on the device" };
    println!("{count} kernels: {failures} failed, and {unjudged} {reason}");
    Ok(ExitCode::from(u8::from(failures > 0 || unjudged > count * 3 / 4)))
}

struct Comparison {
    args: Args,
    failures: u64,
    /// Kernels that crashed the other device, or whose fault no work-item reached.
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
    fn batch(&mut self, seeds: Range<u64>) -> Result<()> {
        let applies =
            |(_, words): &&(&str, &str)| !self.args.faulty || words.contains("--check all");
        let outcomes =
            CONFIGURATIONS.iter().filter(applies).map(|&it| self.emulate(it, seeds.clone()));
        let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
        let expected = self.device_digests(seeds.clone())?;

        let has_complaint = outcomes.iter().any(|outcome| outcome.complaint.is_some());
        for (index, seed) in seeds.clone().enumerate() {
            let wanted = expected[index].as_ref().or(outcomes[0].results.get(index));
            if outcomes.iter().all(|it| it.results.get(index) == wanted) && !has_complaint {
                let is_unjudged = wanted.is_none_or(String::is_empty)
                    || self.has_device() && expected[index].is_none();
                self.unjudged += u64::from(is_unjudged);
            } else if has_complaint && expected.len() > 1 {
                self.batch(seed..seed + 1)?;
            } else {
                self.failures += 1;
                let file = self.args.keep.join(format!("{seed}.cl"));
                fs::write(&file, generate::program(seed..seed + 1, self.args.faulty))?;
                println!("{}:\n  expected: {}", file.display(), wanted.map_or("", String::as_str));
                for Outcome { name, results, complaint } in &outcomes {
                    let result = complaint.as_ref().or(results.get(index));
                    println!("  {name}: {}", result.map_or("", String::as_str));
                }
            }
        }
        Ok(())
    }

    fn has_device(&self) -> bool {
        !self.args.no_device && !self.args.faulty
    }

    fn emulate(&self, (variables, words): (&str, &str), seeds: Range<u64>) -> Result<Outcome> {
        let mut command = Command::new(&self.args.oclemu);
        command.envs(variables.split(' ').filter_map(|variable| variable.split_once('=')));
        command.args(words.split(' ')).args(["--timeout", "60"]);
        let report = self.scratch_file("json");
        if self.args.faulty {
            command.arg("--report").arg(&report);
        }
        command.arg("--").arg(std::env::current_exe()?);
        let name = format!("{variables} oclemu {words}").trim_start().to_owned();
        let mut outcome = self.run(name, command, seeds)?;
        if self.args.faulty && outcome.complaint.is_none() {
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

    /// One for each seed. After a kernel that crashes the device, the rest are run anew.
    fn device_digests(&self, seeds: Range<u64>) -> Result<Vec<Option<String>>> {
        let mut digests = Vec::new();
        while let next = seeds.start + digests.len() as u64
            && next < seeds.end
        {
            if self.has_device() {
                let command = Command::new(std::env::current_exe()?);
                let outcome = self.run("the device".into(), command, next..seeds.end)?;
                digests.extend(outcome.results.into_iter().map(Some));
            }
            digests.push(None);
        }
        digests.truncate(seeds.count());
        Ok(digests)
    }

    fn run(&self, name: String, mut host: Command, seeds: Range<u64>) -> Result<Outcome> {
        let file = self.scratch_file("cl");
        fs::write(&file, generate::program(seeds.clone(), self.args.faulty))?;
        let output =
            host.arg("run").arg(&file).output().with_context(|| format!("cannot start {name}"))?;
        fs::remove_file(file)?;
        let results: Vec<_> =
            String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
        let has_only_findings = output.status.code() == Some(1) && results.len() == seeds.count();
        let is_fine = output.status.success() || self.args.faulty && has_only_findings;
        let messages = || format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok(Outcome { name, results, complaint: (!is_fine).then(messages) })
    }

    fn scratch_file(&self, extension: &str) -> PathBuf {
        self.args.keep.join(format!("running-{}.{extension}", std::process::id()))
    }
}
