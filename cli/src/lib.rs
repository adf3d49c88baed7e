//! A software OpenCL device: run, check, debug and profile kernels.

mod build;
mod dap;
mod debug;
mod diff;
mod editor;
mod exec;
mod host;
#[doc(hidden)]
pub mod in_process;
mod launch;
mod lsp;
mod manual;
mod output_files;
mod profile;
mod run;
mod terminal;
mod usage;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use oclemu_interp::Level;
use oclemu_launch::data;
use oclemu_report::Report;
use oclemu_source::MESSAGE_FORMAT_VARIABLE;
use oclemu_system as system;

/// A software OpenCL device: run, check, debug and profile kernels
#[derive(Parser)]
#[command(name = "oclemu", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How errors and findings start; msvc is FILE(LINE,COLUMN): error KIND: …, for Visual Studio
    #[arg(long, global = true, env = MESSAGE_FORMAT_VARIABLE, value_name = "human|msvc")]
    #[arg(value_parser = ["human", "msvc"], hide_possible_values = true, help_heading = "Messages")]
    message_format: Option<String>,
}

impl Cli {
    fn run(self) -> Result<Status> {
        if let Some(format) = &self.message_format {
            // SAFETY: no other thread has started. A host program inherits the variable.
            unsafe { std::env::set_var(MESSAGE_FORMAT_VARIABLE, format) };
        }
        self.command.run()
    }
}

const EXAMPLES: &str = "\
Examples:
  oclemu run saxpy.cl --global 1024             run a kernel on made-up arguments
  oclemu exec -- ./my_program                   check every kernel of a host program
  oclemu debug saxpy.cl --global 1024 --item 7  step one work-item

Exit status: 0 if nothing was found, 1 after a finding, 2 if the job could not be done.";

#[derive(Subcommand)]
enum Command {
    /// Run one kernel, and check it
    Run(Box<run::Args>),
    /// Compile a file, and list its kernels or what it includes
    Build(build::Args),
    /// Step any work-item of a launch or a host program, forwards and backwards
    Debug(Box<debug::Args>),
    /// Serve an editor over the Debug Adapter Protocol, on standard input and output
    Dap(dap::Args),
    /// Show build errors and findings in an editor, over the Language Server Protocol
    Lsp(lsp::Args),
    /// Run an unmodified OpenCL program, and check every kernel that it launches
    Exec(Box<exec::Args>),
    /// Compare a launch or a program with a real device, and explain the difference
    Diff(Box<diff::Args>),
    /// List the real OpenCL devices
    Devices(diff::devices::Args),
    #[command(name = diff::devices::WORKER_COMMAND, hide = true)]
    DeviceWorker { address: std::path::PathBuf },
    /// Show where the work and the memory traffic of a launch or a program go
    Profile(Box<profile::Args>),
    /// Register oclemu as an OpenCL platform, for programs not started through exec
    Icd(exec::icd::Args),
    /// Print the completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print or install the manual pages
    Man(manual::ManArgs),
}

impl Command {
    fn run(self) -> Result<Status> {
        match self {
            Self::Run(args) => run::main(&args),
            Self::Build(args) => build::main(&args),
            Self::Debug(args) => debug::main(&args),
            Self::Dap(args) => dap::main(&args),
            Self::Lsp(args) => lsp::main(&args),
            Self::Exec(args) => exec::main(&args),
            Self::Diff(args) => diff::main(&args),
            Self::Devices(args) => diff::devices::main(&args),
            Self::DeviceWorker { address } => diff::devices::serve(&address),
            Self::Profile(args) => profile::main(&args),
            Self::Icd(args) => exec::icd::main(&args),
            Self::Completions(args) => manual::completions(&args),
            Self::Man(args) => manual::man(&args),
        }
    }
}

/// How a command ends. One that cannot do its job returns an error instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Clean,
    /// There was a finding, or a difference that nothing explains.
    Found,
    /// The job could not be done, and the command has already said why.
    Failed,
    /// The status of a host program, or of a signal, passed on.
    Other(i32),
}

impl Status {
    fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Clean }
    }

    /// That of the signal which has asked this process to end, if one has.
    fn cut_short() -> Self {
        system::termination_status().map_or(Self::Failed, Self::Other)
    }

    fn of_report(report: &Report, strict: bool) -> Self {
        Self::found_if(report.reaches(if strict { Level::Warning } else { Level::Finding }))
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Clean => 0,
            Status::Found => 1,
            Status::Failed => 2,
            // On Windows a status has 32 bits.
            Status::Other(code) => code.try_into().unwrap_or_else(|_| std::process::exit(code)),
        })
    }
}

/// Exits after help, or after an error that clap explains.
fn parse() -> Result<Cli> {
    let (words, mut definition) = (Vec::from_iter(std::env::args_os()), Cli::command());
    let matches = definition.try_get_matches_from_mut(&words);
    // `exec` needs no `--`, so any of the words that it has accepted may be its program's.
    let name = words.get(1).filter(|&name| name != "exec" || matches.is_err());
    let command = name.and_then(|name| definition.find_subcommand(name));
    if let Some(slip) = command.and_then(|command| usage::single_dash(command, &words[2..])) {
        bail!(slip);
    }
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    Ok(parsed.unwrap_or_else(|error| usage::with_tip(error).exit()))
}

pub fn main() -> ExitCode {
    let status = match std::panic::catch_unwind(|| parse()?.run()) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            terminal::error(format_args!("{error:#}"));
            Status::Failed
        }
        Err(_) => {
            terminal::error("this is a fault in oclemu itself, not in your input");
            Status::Failed
        }
    };
    status.into()
}
