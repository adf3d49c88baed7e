//! `oclemu dap`: the Debug Adapter Protocol, as a thin client of the debug engine.
//!
//! One thread reads requests. The main thread answers them in order, and between them turns the
//! engine's events into the protocol's.

mod adapter;
mod breakpoints;
mod console;
mod events;
mod lifecycle;
mod sources;
mod stack;
mod transport;
mod variables;
mod views;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use crossbeam::channel::{after, never, select_biased};

use crate::{Status, terminal};
use adapter::Adapter;

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// Print a launch.json for Visual Studio, with the words that would follow `oclemu debug`
    #[arg(long, value_name = "WORDS", num_args = 1.., allow_hyphen_values = true)]
    visual_studio: Vec<String>,
}

const HELP: &str = "\
An editor starts this command, and says what to debug in its launch configuration:
  {\"type\": \"oclemu\", \"request\": \"launch\", \"args\": [\"saxpy.cl\", \"--global\", \"1024\"]}
\"args\" holds the words that would follow `oclemu debug`. docs/editors.md gives the set-up.";

/// What Visual Studio's `DebugAdapterHost.Launch /LaunchJson:FILE` takes.
fn visual_studio_configuration(words: &[String]) -> Result<serde_json::Value> {
    Ok(serde_json::json!({
        "$adapter": std::env::current_exe()?,
        "$adapterArgs": "dap",
        "$localsScopeName": "Locals",
        "name": "oclemu",
        "type": "oclemu",
        "request": "launch",
        "args": words,
        "cwd": std::env::current_dir()?,
        "stopUnlessBreakpoints": true,
    }))
}

pub fn main(args: &Args) -> Result<Status> {
    if !args.visual_studio.is_empty() {
        terminal::print(format_args!("{:#}\n", visual_studio_configuration(&args.visual_studio)?))?;
        return Ok(Status::Clean);
    }
    if std::io::stdin().is_terminal() {
        terminal::note("this command waits for an editor; at a terminal, use `oclemu debug`");
    }
    let (client, _stray_output) = transport::Client::take_standard_streams()?;
    let mut adapter = Adapter::new(client);
    let requests = transport::read_requests(adapter.interrupt.clone());
    while !adapter.is_disconnected {
        let events = adapter.session.as_ref().map_or_else(never, |it| it.events().clone());
        let queued = if adapter.has_queued() { after(Duration::ZERO) } else { never() };
        // Requests come first, so that a flood of output cannot keep `pause` waiting.
        select_biased! {
            recv(requests) -> request => match request {
                Ok(request) => adapter.answer(request),
                Err(_) => break,
            },
            recv(events) -> event => adapter.relay(&event?),
            recv(queued) -> _ => adapter.run_queued(),
        }
    }
    Ok(Status::Clean)
}
