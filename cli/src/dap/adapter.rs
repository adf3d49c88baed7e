//! The state of a session, and the table of requests.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use oclemu_debug::Session;
use oclemu_debug::protocol::{Call, Motion, Resume, Stop};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::breakpoints::Breakpoints;
use super::lifecycle::Launch;
use super::sources::Sources;
use super::stack::{Handles, Threads};
use super::transport::{Client, Interrupt, Request, plain};
use super::variables::Container;
use crate::debug::Console;

/// What the editor said about itself.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Editor {
    pub lines_start_at1: bool,
    pub columns_start_at1: bool,
    pub path_format: String,
    pub supports_invalidated_event: bool,
    pub supports_progress_reporting: bool,
}

impl Default for Editor {
    fn default() -> Self {
        Self {
            lines_start_at1: true,
            columns_start_at1: true,
            path_format: "path".into(),
            supports_invalidated_event: false,
            supports_progress_reporting: false,
        }
    }
}

pub enum Phase {
    /// `launch` or `configurationDone` is still to come.
    Preparing,
    Running,
    /// The engine goes to another work-item, which then makes this move.
    Switching(Resume),
    Stopped(Box<Stop>),
    Ended,
}

pub struct Adapter {
    pub client: Client,
    pub editor: Editor,
    pub is_initialized: bool,
    pub is_configured: bool,
    pub is_disconnected: bool,
    pub launch: Launch,
    /// Where the adapter was started, and where a relative `cwd` starts.
    pub first_folder: PathBuf,
    pub session: Option<Session>,
    pub interrupt: Interrupt,
    pub phase: Phase,
    pub console: Console,
    pub breakpoints: Breakpoints,
    pub sources: Sources,
    pub threads: Threads,
    pub frames: Handles<oclemu_debug::protocol::Context>,
    pub containers: Handles<Container>,
    /// The frame that the editor had selected at the last command.
    pub selected: oclemu_debug::protocol::Context,
    /// The report on the latest finding.
    pub report: String,
    /// Events that must follow the response that is being made.
    later: Vec<(&'static str, Value)>,
}

impl Adapter {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            editor: Editor::default(),
            is_initialized: false,
            is_configured: false,
            is_disconnected: false,
            launch: Launch::default(),
            first_folder: std::env::current_dir().unwrap_or_default(),
            session: None,
            interrupt: Interrupt::default(),
            phase: Phase::Preparing,
            console: Console::default(),
            breakpoints: Breakpoints::default(),
            sources: Sources::default(),
            threads: Threads::default(),
            frames: Handles::default(),
            containers: Handles::default(),
            selected: Default::default(),
            report: String::new(),
            later: Vec::new(),
        }
    }

    pub fn answer(&mut self, request: Request) {
        let outcome = request.arguments.clone().and_then(|arguments| {
            self.dispatch(&request.command, arguments).map_err(|error| plain(&format!("{error:#}")))
        });
        self.client.respond(&request, outcome);
        self.send_deferred();
    }

    pub fn send_deferred(&mut self) {
        self.later.drain(..).for_each(|(name, body)| self.client.event(name, body));
    }

    pub fn after_response(&mut self, event: &'static str, body: Value) {
        self.later.push((event, body));
    }

    fn dispatch(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let may_be_first = ["initialize", "disconnect"].contains(&command);
        ensure!(self.is_initialized || may_be_first, "The first request must be \"initialize\".");
        let forwards = |motion| (motion, false);
        let backwards = |motion| (motion, true);
        let a = Arguments(arguments);
        match command {
            "initialize" => self.initialize(a.get()?),
            "launch" => self.launch(a.get()?),
            "attach" => self.attach(a.get()?),
            "configurationDone" => self.configuration_done(),
            "restart" => self.restart(a.get()?),
            "terminate" => self.terminate(),
            "disconnect" => self.disconnect(),
            "setBreakpoints" => self.set_source_breakpoints(a.get()?),
            "setFunctionBreakpoints" => self.set_function_breakpoints(a.get()?),
            "setExceptionBreakpoints" => self.set_exception_filters(a.get()?),
            "dataBreakpointInfo" => self.data_breakpoint_info(a.get()?),
            "setDataBreakpoints" => self.set_data_breakpoints(a.get()?),
            "continue" => self.resume(a.get()?, forwards(Motion::Continue)),
            "next" => self.resume(a.get()?, forwards(Motion::Next)),
            "stepIn" => self.resume(a.get()?, forwards(Motion::Step)),
            "stepOut" => self.resume(a.get()?, forwards(Motion::Finish)),
            "stepBack" => self.resume(a.get()?, backwards(Motion::Next)),
            "reverseContinue" => self.resume(a.get()?, backwards(Motion::Continue)),
            "pause" => self.pause(),
            // The thread that reads requests has acted on it.
            "cancel" => Ok(Value::Null),
            "threads" => self.list_threads(),
            "stackTrace" => self.stack_trace(a.get()?),
            "exceptionInfo" => self.exception_info(),
            "scopes" => self.scopes(a.get()?),
            "variables" => self.variables(a.get()?),
            "setVariable" => self.set_variable(a.get()?),
            "setExpression" => self.set_expression(a.get()?),
            "readMemory" => self.read_memory(a.get()?),
            "evaluate" => self.evaluate(a.get()?),
            "completions" => self.completions(a.get()?),
            "source" => self.source_text(a.get()?),
            "loadedSources" => self.loaded_sources(),
            "oclemu/launch" => self.describe_launch(),
            "oclemu/choose" => self.choose(a.get()?),
            "oclemu/grid" => self.grid(a.get()?),
            "oclemu/writer" => self.go_to_writer(a.get()?),
            "oclemu/stopAtEnd" => self.stop_at_end(a.get()?),
            "oclemu/enterNextKernel" => self.enter_next_kernel(a.get()?),
            _ => bail!("The request \"{command}\" is not supported."),
        }
    }

    pub fn session(&self) -> Result<&Session> {
        self.session.as_ref().context(NOT_LAUNCHED)
    }

    pub fn call<C: Call>(&self, call: C) -> Result<C::Answer> {
        Ok(self.session()?.call(call)?)
    }

    pub fn stop(&self) -> Result<&Stop> {
        match &self.phase {
            Phase::Stopped(stop) => Ok(stop),
            Phase::Preparing => bail!("The program has not started."),
            Phase::Running | Phase::Switching(_) => {
                bail!("The program is running. Pause it first.")
            }
            Phase::Ended => bail!("The program has ended."),
        }
    }

    /// Leaves a stop, after which its frames and variables mean nothing.
    pub fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.selected = Default::default();
        self.frames.clear();
        self.containers.clear();
    }
}

pub const NOT_LAUNCHED: &str = "Nothing has been launched or attached to yet.";

struct Arguments(Value);

impl Arguments {
    fn get<T: DeserializeOwned>(self) -> Result<T> {
        serde_path_to_error::deserialize(self.0).context("The request's arguments are wrong")
    }
}
