//! A differential fuzzer. It makes kernels whose results OpenCL C defines, and runs them on another
//! device and on oclemu in several configurations. Any difference or finding is a fault. It also
//! compares SPIR-V with its source, and makes kernels with one fault each, for which every plan must
//! give the same findings.

#![deny(unsafe_code)]

mod compare;
mod configuration;
mod generate;
#[allow(unsafe_code)]
mod host;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(about = "Compares oclemu with another OpenCL device on random kernels")]
enum Action {
    /// Run kernels everywhere, and keep those whose results differ
    Compare(compare::Args),
    /// Print the kernel of a seed
    Show {
        seed: u64,
        /// With a fault in it
        #[arg(long)]
        faulty: bool,
    },
    /// Run each kernel of a source or .spv file on the first OpenCL device, and print a digest of its results
    Run { file: PathBuf },
}

fn main() -> Result<ExitCode> {
    match Action::parse() {
        Action::Show { seed, faulty } => print!("{}", generate::program(seed..seed + 1, faulty)),
        Action::Run { file } => host::run(&file)?,
        Action::Compare(args) => return compare::main(args),
    }
    Ok(ExitCode::SUCCESS)
}
