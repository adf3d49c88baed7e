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

use anyhow::Result;
use crossbeam::channel::{never, select_biased};

use crate::Status;
use adapter::Adapter;

#[derive(clap::Args)]
#[command(after_help = "An editor starts this command. docs/editors.md gives the set-up.")]
pub struct Args {}

pub fn main(_: &Args) -> Result<Status> {
    let (client, _stray_output) = transport::Client::take_standard_streams()?;
    let mut adapter = Adapter::new(client);
    let requests = transport::read_requests(adapter.interrupt.clone());
    while !adapter.is_disconnected {
        let events = adapter.session.as_ref().map_or_else(never, |it| it.events().clone());
        // Requests come first, so that a flood of output cannot keep `pause` waiting.
        select_biased! {
            recv(requests) -> request => match request {
                Ok(request) => adapter.answer(request),
                Err(_) => break,
            },
            recv(events) -> event => adapter.relay(&event?),
        }
    }
    Ok(Status::Clean)
}
