//! `oclemu exec`: runs an unmodified OpenCL program, with every kernel checked.

pub mod icd;
mod oclgrind;

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::builder::FalseyValueParser;
use oclemu_runtime::Settings;

use self::oclgrind::OclgrindFlags;
use crate::host::Host;
use crate::profile::{self, Recording};
use crate::{Status, terminal};

const EXAMPLES: &str = "\
Examples:
  oclemu exec -- ./my_program input.dat
  oclemu exec --report findings.sarif --require-launch -- python3 -m pytest
  oclemu exec --on nvidia --trigger nan -- ./my_program

Exit status: the program's own if that is not 0, else 1 after a finding, or 2 if oclemu could not
do its job.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    /// Fail, with status 2, if no kernel ran
    #[arg(long, env = "OCLEMU_REQUIRE_LAUNCH", value_parser = FalseyValueParser::new())]
    require_launch: bool,
    /// Wait until a debugger attaches, with `oclemu debug --attach PID` or from an editor
    #[arg(long, env = "OCLEMU_WAIT", value_parser = FalseyValueParser::new())]
    wait: bool,
    /// Stop in the first kernel, at the prompt of `oclemu debug`
    #[arg(short, long, conflicts_with_all = ["wait", "inst_counts"])]
    interactive: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    oclgrind: OclgrindFlags,
}

pub fn main(args: &Args) -> Result<Status> {
    let mut settings = args.settings.clone();
    args.oclgrind.apply(&mut settings)?;
    if args.interactive {
        if args.require_launch {
            terminal::warn("--require-launch has no effect in the debugger");
        }
        return crate::debug::interactive(settings, &args.program);
    }
    let mut host = Host::new(settings, &args.program)?;
    if args.wait {
        let id = std::process::id();
        let (variable, socket) =
            oclemu_debug::wait_for_debugger(id).context("cannot wait for a debugger")?;
        host.command.env(variable, socket);
        host.output
            .note(format_args!("the first OpenCL call will wait for `oclemu debug --attach {id}`"));
    }
    let counts = args.oclgrind.inst_counts;
    let recording =
        counts.then(|| Recording::start(&mut host, Default::default(), false)).transpose()?;
    let ended = host.run()?;
    let (status, report) = host.conclude(ended)?;
    crate::editor::last_run::post(&report.json());
    if let Some(recording) = recording {
        terminal::print(profile::text(&recording.finish(&report)?, true))?;
    }
    if args.require_launch && report.launches == 0 && ended.success() {
        host.output.error("--require-launch is given, and no kernel ran");
        return Ok(Status::Failed);
    }
    Ok(status)
}
