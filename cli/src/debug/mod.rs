//! `oclemu debug`: a prompt in the manner of gdb, as a client of the debug engine.

mod across;
mod breakpoints;
mod commands;
mod complete;
mod console;
mod events;
mod frames;
mod help;
mod info;
mod listing;
mod memory;
mod parse;
mod problems;
mod prompt;
mod running;
mod scripts;
mod style;
mod values;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use oclemu_debug::protocol::{Choose, Error, HostCode, Id};
use oclemu_debug::{AfterRun, Loaded, ProgressSink, Reporter, Session, Stdin, Target};
use oclemu_launch::Triple;
use oclemu_runtime::Settings;

pub use breakpoints::{KEYWORDS, restrict, subject};
pub use complete::complete;
pub use console::{Console, Flow};
pub use parse::{clauses, location};
pub use prompt::Prompt;
pub use scripts::HOW_TO_END;

use crate::host::Host;
use crate::{Status, data, launch, terminal};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The work-item to follow [default: the first to reach a breakpoint]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    item: Option<Triple>,
    /// Set a breakpoint, as the break command would, and run to it
    #[arg(long = "break", short, value_name = "LOCATION")]
    pub breakpoints: Vec<String>,
    /// Run the commands in this file first
    #[arg(short = 'x', long = "command", value_name = "SCRIPT")]
    scripts: Vec<PathBuf>,
    /// Run this command, after any script
    #[arg(long = "ex", visible_alias = "eval-command", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Exit after the commands, with status 2 if one failed
    #[arg(long)]
    batch: bool,
    /// The host program's standard input [default: the terminal, or nothing if commands are piped]
    #[arg(long, value_name = "FILE", requires = "program")]
    stdin: Option<PathBuf>,
    /// Step the host program's own code too, with gdb
    #[arg(long, requires = "program")]
    host: bool,
    /// Debug the program that `oclemu exec --wait` started
    #[arg(long, value_name = "PID", conflicts_with_all = ["file", "program"])]
    attach: Option<u32>,
    #[command(flatten)]
    target: launch::Target,
}

const EXAMPLES: &str = "\
Examples:
  oclemu debug saxpy.cl --global 1024 --item 7 --break 5
  oclemu debug --break saxpy -- ./my_program input.dat
  oclemu debug --host --break main.c:40 -- ./my_program
  oclemu debug launch.sim --batch -x script.gdb

The commands are gdb's. Type `help` at the prompt for a list.";

/// What differs between the prompt and an editor.
pub struct FrontEnd {
    pub streams: Streams,
    /// Who debugs the host's code, if `--host` is given.
    pub host_code: HostCode,
    pub progress: ProgressSink,
    /// Variables for a host program; `None` unsets one.
    pub environment: Vec<(String, Option<String>)>,
    /// Is set once the report of a host program has something that gives status 1.
    pub has_found: Arc<AtomicBool>,
}

impl FrontEnd {
    pub fn new(streams: Streams, host_code: HostCode, progress: ProgressSink) -> Self {
        Self { streams, host_code, progress, environment: Vec::new(), has_found: Arc::default() }
    }
}

/// Where a host program's output goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    Inherited,
    /// It comes as events, and the program has no input but `--stdin`.
    Captured,
}

impl Args {
    /// Whether it has flags that only the prompt heeds.
    pub fn has_script(&self) -> bool {
        self.batch || !self.scripts.is_empty() || !self.commands.is_empty()
    }

    /// The session for these arguments, with the work-item chosen and nothing started.
    pub fn open(&self, front_end: &FrontEnd) -> Result<Session> {
        let target = if let Some(id) = self.attach {
            self.target.warn_of_late_flags()?;
            Target::Attach(id)
        } else if let Some(program) = self.target.host_program()? {
            let code = if self.host { front_end.host_code } else { HostCode::Opaque };
            let stdin = self.stdin.clone();
            Target::Host(oclemu_debug::Host {
                code,
                ..host(self.target.settings(), program, stdin, front_end)?
            })
        } else {
            self.launch()
        };
        let session = Session::new(target, front_end.progress.clone())?;
        if let Some(item) = &self.item {
            session.call(Choose { item: Some(Id(item.padded(0))) })?;
        }
        Ok(session)
    }

    fn launch(&self) -> Target {
        let arguments = self.target.launch.clone();
        Target::Launch(Arc::new(move |trial| {
            let try_out = |it: &launch::Prepared| Ok(trial(&it.launch, &it.options)?);
            let prepared = arguments.describe().and_then(|launch| launch.prepare_with(try_out));
            let prepared = prepared.map_err(for_engine)?;
            let (module, names) = (prepared.launch.kernel.module().clone(), prepared.made_up());
            let launch::Prepared { program, launch, options, suppressions, inputs, .. } = prepared;
            let text = oclemu_report::debugger_text(module, names, suppressions);
            let reporter: Reporter = Arc::new(move |finding, _| text(finding));
            let made_up = (0..inputs.len()).filter(|&index| inputs[index].made_up).collect();
            Ok((Loaded { program, launch, options, reporter }, made_up))
        }))
    }
}

fn for_engine(error: anyhow::Error) -> Error {
    Error(format!("{error:#}"))
}

fn host(
    settings: Settings,
    program: &[OsString],
    stdin: Option<PathBuf>,
    front_end: &FrontEnd,
) -> Result<oclemu_debug::Host> {
    let (path, program) =
        (program.first().map(PathBuf::from).unwrap_or_default(), program.to_vec());
    let (streams, has_found) = (front_end.streams, front_end.has_found.clone());
    // Each run has a host of its own. This one only finds the faults in the settings early.
    let reserved = Host::new(settings.clone(), &program)?.command;
    let mut environment = front_end.environment.clone();
    let is_reserved =
        |(name, _): &mut (String, _)| reserved.get_envs().any(|(it, _)| it == &**name);
    for (name, value) in environment.extract_if(.., is_reserved) {
        if std::env::var(&name).ok() != value {
            terminal::warn(format_args!(
                "oclemu sets {name} itself, so \"env\" cannot; use a flag"
            ));
        }
    }
    let command = move || {
        let mut host = Host::new(settings.clone(), &program).map_err(for_engine)?;
        let mut command = std::mem::replace(&mut host.command, std::process::Command::new(""));
        for (name, value) in &environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let has_found = has_found.clone();
        let after_run: AfterRun = Box::new(move |ending| match host.conclude_debugging(ending) {
            Ok(found) => _ = has_found.fetch_or(found, Relaxed),
            Err(error) => host.output.error(format_args!("{error:#}")),
        });
        Ok((command, after_run))
    };
    let is_interactive = streams == Streams::Inherited && std::io::stdin().is_terminal();
    let stdin =
        stdin.map_or(if is_interactive { Stdin::Inherit } else { Stdin::Empty }, Stdin::File);
    let capture_output = streams == Streams::Captured;
    let (command, code) = (Box::new(command), HostCode::Opaque);
    Ok(oclemu_debug::Host { command, program: path, code, stdin, capture_output })
}

pub fn main(args: &Args) -> Result<Status> {
    let scripts =
        args.scripts.iter().map(|path| data::read_text(path)).collect::<Result<Vec<_>>>()?;
    let has_commands = !scripts.is_empty() || !args.commands.is_empty();
    let is_piped = !std::io::stdin().is_terminal();
    ensure!(
        !args.batch || has_commands || is_piped || !args.breakpoints.is_empty(),
        "--batch needs commands: give -x SCRIPT, or pipe them in"
    );
    let front_end = FrontEnd::new(Streams::Inherited, HostCode::Gdb, prompt::progress());
    let session = args.open(&front_end)?;
    let mut prompt = Prompt::open(&session)?;
    for location in &args.breakpoints {
        prompt.command(&format!("break {location}"))?;
    }
    if !args.breakpoints.is_empty() {
        prompt.command("run")?;
    }
    scripts.iter().chain([&args.commands.join("\n")]).try_for_each(|text| prompt.script(text))?;
    if !args.batch || is_piped && !has_commands {
        if args.attach.is_some() && args.breakpoints.is_empty() {
            terminal::note("set your breakpoints; `run` lets the program go on");
        }
        prompt.interact()?;
    }
    if let Some(id) = session.waiting_program().filter(|&id| crate::system::exists(id)) {
        terminal::note(format_args!("process {id} still waits; attach again and type `run`"));
    }
    let found = prompt.found || front_end.has_found.load(Relaxed);
    Ok(if args.batch && prompt.failed { Status::Failed } else { Status::found_if(found) })
}

/// `exec -i`: stops at the first line of the first kernel, as Oclgrind does.
pub fn interactive(settings: Settings, program: &[OsString]) -> Result<Status> {
    let front_end = FrontEnd::new(Streams::Inherited, HostCode::Opaque, prompt::progress());
    let target = Target::Host(host(settings, program, None, &front_end)?);
    let session = Session::new(target, front_end.progress)?;
    let mut prompt = Prompt::open(&session)?;
    prompt.command("start")?;
    prompt.interact()?;
    Ok(Status::found_if(prompt.found || front_end.has_found.load(Relaxed)))
}
