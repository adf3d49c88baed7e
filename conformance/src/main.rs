//! A differential fuzzer. It makes kernels whose results OpenCL C defines, and runs them on another
//! device and on oclemu in several configurations. Any difference or finding is a fault.

mod generate;
mod host;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;

/// Kernels in one program, since a build costs a device much more than a launch.
const BATCH: u64 = 20;

/// The options of `oclemu exec`, and a variable of its environment.
const CONFIGURATIONS: &[(&str, Option<(&str, &str)>)] = &[
    ("--check all", None),
    ("--check none", None),
    ("--check none --threads 1", Some(("OCLEMU_ISA", "baseline"))),
    ("--check all --threads 3", Some(("OCLEMU_ISA", "avx2"))),
    ("--check all", Some(("OCLEMU_PLAN", "debug"))),
];

#[derive(Parser)]
#[command(about = "Compares oclemu with another OpenCL device on random kernels")]
enum Action {
    /// Run kernels everywhere, and keep those whose results differ
    Compare {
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
        /// The folder for kernels that fail
        #[arg(long, default_value = "fuzz-failures")]
        keep: PathBuf,
    },
    /// Print the kernel of a seed
    Show { seed: u64 },
    /// Run each kernel of a file on the first OpenCL device, and print a digest of its results
    Run { file: PathBuf },
}

fn main() -> Result<ExitCode> {
    match Action::parse() {
        Action::Show { seed } => print!("{}", generate::program(seed..seed + 1)),
        Action::Run { file } => host::run(&fs::read_to_string(file)?)?,
        Action::Compare { oclemu, first, count, no_device, keep } => {
            fs::create_dir_all(&keep)?;
            let comparison = Comparison { oclemu, has_device: !no_device, keep };
            let mut failures = 0;
            for start in (first..first + count).step_by(BATCH as usize) {
                failures += comparison.batch(start..(start + BATCH).min(first + count))?;
            }
            println!("{} of {count} kernels agree everywhere", count - failures);
            return Ok(ExitCode::from(u8::from(failures > 0)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Comparison {
    oclemu: PathBuf,
    has_device: bool,
    keep: PathBuf,
}

/// What one configuration made of a program.
struct Outcome {
    name: String,
    /// A line for each kernel that ran.
    digests: Vec<String>,
    /// Its messages, if it failed or had a finding.
    complaint: Option<String>,
}

impl Comparison {
    /// Gives the number of kernels that failed.
    fn batch(&self, seeds: Range<u64>) -> Result<u64> {
        let file = self.keep.join(format!("{}-{}.cl", seeds.start, seeds.end - 1));
        fs::write(&file, generate::program(seeds.clone()))?;
        let outcomes = self.run_everywhere(&file)?;
        let has_complaint = outcomes.iter().any(|outcome| outcome.complaint.is_some());
        let differs = |index: usize| {
            outcomes.iter().any(|it| it.digests.get(index) != outcomes[0].digests.get(index))
        };

        if seeds.end - seeds.start == 1 && (has_complaint || differs(0)) {
            println!("{}:", file.display());
            for Outcome { name, digests, complaint } in &outcomes {
                println!(
                    "  {name}: {}\n{}",
                    digests.concat(),
                    complaint.as_deref().unwrap_or_default()
                );
            }
            return Ok(1);
        }
        fs::remove_file(file)?;
        let suspects = seeds.enumerate().filter(|&(index, _)| has_complaint || differs(index));
        suspects.map(|(_, seed)| self.batch(seed..seed + 1)).sum()
    }

    fn run_everywhere(&self, file: &Path) -> Result<Vec<Outcome>> {
        let host = std::env::current_exe()?;
        let mut commands = Vec::new();
        if self.has_device {
            commands.push(("the device".to_owned(), Command::new(&host)));
        }
        for &(options, variable) in CONFIGURATIONS {
            let mut command = Command::new(&self.oclemu);
            command.envs(variable).args(["exec", "--timeout", "60"]).args(options.split(' '));
            command.arg("--").arg(&host);
            let variable = variable.map(|(name, value)| format!("{name}={value} "));
            commands.push((format!("{}oclemu {options}", variable.unwrap_or_default()), command));
        }
        commands
            .into_iter()
            .map(|(name, mut command)| outcome(name, command.arg("run").arg(file)))
            .collect()
    }
}

fn outcome(name: String, command: &mut Command) -> Result<Outcome> {
    let output = command.output().with_context(|| format!("cannot start {name}"))?;
    let digests = String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
    let messages = || format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(Outcome { name, digests, complaint: (!output.status.success()).then(messages) })
}
