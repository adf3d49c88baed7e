//! A differential fuzzer. It makes kernels whose results OpenCL C defines, and runs them on another
//! device and on oclemu in several configurations. Any difference or finding is a fault.

mod generate;
mod host;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;

/// Kernels in one program, since a build costs a device much more than a launch.
const BATCH: u64 = 20;

/// A command of oclemu with its options, and a variable of its environment.
const CONFIGURATIONS: &[(&str, Option<(&str, &str)>)] = &[
    ("exec --check all", None),
    ("exec --check none", None),
    ("exec --check none --threads 1", Some(("OCLEMU_ISA", "baseline"))),
    ("exec --check all --threads 3", Some(("OCLEMU_ISA", "avx2"))),
    ("exec --check all", Some(("OCLEMU_PLAN", "debug"))),
    ("profile --warp 8", None),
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
            let mut comparison =
                Comparison { oclemu, has_device: !no_device, keep, failures: 0, unjudged: 0 };
            for start in (first..first + count).step_by(BATCH as usize) {
                comparison.batch(start..(start + BATCH).min(first + count))?;
            }
            let Comparison { failures, unjudged, .. } = comparison;
            println!("{count} kernels: {failures} failed, and the device could not run {unjudged}");
            return Ok(ExitCode::from(u8::from(failures > 0 || unjudged > count / 2)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Comparison {
    oclemu: PathBuf,
    has_device: bool,
    keep: PathBuf,
    failures: u64,
    /// Kernels that crashed the other device, which only our own configurations could judge.
    unjudged: u64,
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
    fn batch(&mut self, seeds: Range<u64>) -> Result<()> {
        let mut outcomes = Vec::new();
        for &(options, variable) in CONFIGURATIONS {
            let mut command = Command::new(&self.oclemu);
            command.envs(variable).args(options.split(' ')).args(["--timeout", "60"]);
            command.arg("--").arg(std::env::current_exe()?);
            let variable = variable.map(|(name, value)| format!("{name}={value} "));
            let name = format!("{}oclemu {options}", variable.unwrap_or_default());
            outcomes.push(self.run(name, command, seeds.clone())?);
        }
        let expected = self.device_digests(seeds.clone())?;

        let has_complaint = outcomes.iter().any(|outcome| outcome.complaint.is_some());
        for (index, seed) in seeds.clone().enumerate() {
            let wanted = expected[index].as_ref().or(outcomes[0].digests.get(index));
            if outcomes.iter().all(|it| it.digests.get(index) == wanted) && !has_complaint {
                self.unjudged += u64::from(self.has_device && expected[index].is_none());
            } else if has_complaint && expected.len() > 1 {
                self.batch(seed..seed + 1)?;
            } else {
                self.failures += 1;
                let file = self.keep.join(format!("{seed}.cl"));
                fs::write(&file, generate::program(seed..seed + 1))?;
                println!("{}:\n  expected: {}", file.display(), wanted.map_or("", String::as_str));
                for Outcome { name, digests, complaint } in &outcomes {
                    let result = complaint.as_ref().or(digests.get(index));
                    println!("  {name}: {}", result.map_or("", String::as_str));
                }
            }
        }
        Ok(())
    }

    /// One for each seed. After a kernel that crashes the device, the rest are run anew.
    fn device_digests(&self, seeds: Range<u64>) -> Result<Vec<Option<String>>> {
        let mut digests = Vec::new();
        while let next = seeds.start + digests.len() as u64
            && next < seeds.end
        {
            if self.has_device {
                let command = Command::new(std::env::current_exe()?);
                let outcome = self.run("the device".into(), command, next..seeds.end)?;
                digests.extend(outcome.digests.into_iter().map(Some));
            }
            digests.push(None);
        }
        digests.truncate(seeds.count());
        Ok(digests)
    }

    fn run(&self, name: String, mut host: Command, seeds: Range<u64>) -> Result<Outcome> {
        let file = self.keep.join(format!("running-{}.cl", std::process::id()));
        fs::write(&file, generate::program(seeds))?;
        let output =
            host.arg("run").arg(&file).output().with_context(|| format!("cannot start {name}"))?;
        fs::remove_file(file)?;
        let digests = String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
        let messages = || format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok(Outcome { name, digests, complaint: (!output.status.success()).then(messages) })
    }
}
