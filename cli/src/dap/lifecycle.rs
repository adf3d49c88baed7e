//! Starting, moving and ending the program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{CommandFactory, Parser};
use oclemu_debug::protocol::{
    Breakpoint, Breakpoints, Choose, HostCode, Kill, Motion, Resume, Run,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, Editor, Phase};
use super::breakpoints::exception_filters;
use crate::editor::from_uri;
use crate::{debug, usage};

/// The arguments of `launch`.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Launch {
    /// The words that would follow `oclemu debug`.
    args: Vec<String>,
    cwd: Option<PathBuf>,
    /// An object with a host program's variables.
    env: Value,
    stop_on_entry: bool,
    /// Stops on entry if no breakpoint lies in the kernel.
    stop_unless_breakpoints: bool,
    /// With `--host`: the editor debugs the host, a script, so no gdb is needed.
    pub script_debugger: bool,
    pub no_debug: bool,
}

impl Launch {
    fn environment(&self) -> Vec<(String, Option<String>)> {
        let text = |value: &Value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let variables = self.env.as_object().into_iter().flatten();
        variables.map(|(name, value)| (name.clone(), text(value))).collect()
    }
}

#[derive(Deserialize)]
pub struct Attach {
    /// A number, or its digits, since editors fill in their variables as text.
    #[serde(alias = "processId")]
    pid: Value,
    #[serde(flatten)]
    rest: Launch,
}

#[derive(Deserialize)]
pub struct Restart {
    arguments: Option<Launch>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    thread_id: u64,
}

#[derive(Parser)]
#[command(name = "oclemu debug", no_binary_name = true)]
struct Words {
    #[command(flatten)]
    args: debug::Args,
}

const CAPABILITIES: &[&str] = &[
    "supportsCancelRequest",
    "supportsClipboardContext",
    "supportsCompletionsRequest",
    "supportsConditionalBreakpoints",
    "supportsConfigurationDoneRequest",
    "supportsDataBreakpoints",
    "supportsDelayedStackTraceLoading",
    "supportsEvaluateForHovers",
    "supportsExceptionInfoRequest",
    "supportsFunctionBreakpoints",
    "supportsHitConditionalBreakpoints",
    "supportsLoadedSourcesRequest",
    "supportsLogPoints",
    "supportsReadMemoryRequest",
    "supportsRestartRequest",
    "supportsSetExpression",
    "supportsSetVariable",
    "supportsStepBack",
    "supportsTerminateRequest",
    "supportsValueFormattingOptions",
];

impl Adapter {
    pub fn initialize(&mut self, editor: Editor) -> Result<Value> {
        ensure!(!self.is_initialized, "\"initialize\" has already been sent.");
        let format = editor.path_format.as_str();
        ensure!(["path", "uri"].contains(&format), "\"pathFormat\" must be \"path\" or \"uri\".");
        self.sources.uses_uris = format == "uri";
        (self.editor, self.is_initialized) = (editor, true);
        self.after_response("initialized", Value::Null);
        let mut body =
            json!(CAPABILITIES.iter().map(|name| (name, true)).collect::<BTreeMap<_, _>>());
        body["exceptionBreakpointFilters"] = exception_filters();
        body["completionTriggerCharacters"] = json!([".", ">", " "]);
        Ok(body)
    }

    pub fn launch(&mut self, launch: Launch) -> Result<Value> {
        ensure!(self.session.is_none(), "A program has already been launched. Use \"restart\".");
        self.open(launch)?;
        self.start_if_ready()
    }

    pub fn attach(&mut self, Attach { pid, mut rest }: Attach) -> Result<Value> {
        let pid = pid.as_str().map_or_else(|| pid.to_string(), |text| text.trim().to_owned());
        rest.args.push(format!("--attach={pid}"));
        self.launch(rest)
    }

    pub fn configuration_done(&mut self) -> Result<Value> {
        ensure!(!self.is_configured, "\"configurationDone\" has already been sent.");
        self.is_configured = true;
        self.start_if_ready()
    }

    pub fn restart(&mut self, Restart { arguments }: Restart) -> Result<Value> {
        self.session()?;
        ensure!(self.is_configured, "The program has not started.");
        let changed = arguments.filter(|new| !new.args.is_empty() && *new != self.launch);
        let opened = changed.map_or(Ok(()), |changed| self.open(changed));
        if let Err(error) = opened.and_then(|()| self.start_if_ready()) {
            // After a refused restart, VS Code keeps the focus on this session until it is reloaded.
            self.client.say(&format!("{error:#}\n"));
            let notice = format!("The restart has failed, so debugging ends: {error}\n");
            self.client.event("output", json!({"category": "important", "output": notice}));
            self.session = None;
            self.enter(Phase::Ended);
            self.after_response("terminated", Value::Null);
            return Ok(Value::Null);
        }
        self.went_on();
        Ok(Value::Null)
    }

    fn open(&mut self, launch: Launch) -> Result<()> {
        ensure!(
            !launch.args.is_empty(),
            "\"args\" must hold the words that would follow `oclemu debug`, such as \
             [\"saxpy.cl\", \"--global\", \"1024\"] or [\"--\", \"./program\"]."
        );
        if let Some(cwd) = &launch.cwd {
            let cwd =
                self.first_folder.join(cwd.to_str().and_then(from_uri).unwrap_or(cwd.clone()));
            std::env::set_current_dir(&cwd)
                .with_context(|| format!("\"cwd\" {}", cwd.display()))?;
            self.sources.spellings.learn(&cwd);
        }
        let folder = self.first_folder.join(launch.cwd.clone().unwrap_or_default());
        let files = launch.args.iter().map(|word| folder.join(word)).filter(|path| path.exists());
        files.for_each(|path| self.sources.spellings.learn(&path));
        let words: Vec<_> = launch.args.iter().map(OsString::from).collect();
        if let Some(slip) = usage::single_dash(&Words::command(), &words) {
            bail!("\"args\": {slip}");
        }
        let Words { args } = Words::try_parse_from(words).map_err(|error| {
            let text = usage::with_tip(error).to_string();
            let cause = text.split("\n\nUsage:").next().unwrap_or_default();
            anyhow!("\"args\": {}", cause.trim_start_matches("error: ").trim_end())
        })?;
        let host_code = match (launch.no_debug, launch.script_debugger) {
            (true, _) => HostCode::Opaque,
            (_, true) => HostCode::Script,
            _ => HostCode::Gdb,
        };
        let progress = self.client.progress(self.editor.supports_progress_reporting);
        let session = args.open(&debug::FrontEnd {
            environment: launch.environment(),
            ..debug::FrontEnd::new(debug::Streams::Captured, host_code, progress)
        })?;
        *self.interrupt.lock() = Some(Box::new(session.interrupter()));
        (self.session, self.launch) = (Some(session), launch);
        self.install_breakpoints()?;
        if args.has_script() {
            self.client.say("-x, --ex and --batch have no effect here. Try \"source FILE\".\n");
        }
        // The numbers of an earlier engine's breakpoints mean nothing to this one.
        self.console.scripts.reset();
        self.break_at(if self.launch.no_debug { &[] } else { &args.breakpoints });
        Ok(())
    }

    /// Sets the breakpoints of `--break`.
    fn break_at(&mut self, locations: &[String]) {
        let Some(session) = &self.session else { return };
        for location in locations {
            let mut output = String::new();
            let result = self.console.execute(session, &format!("break {location}"), &mut output);
            self.client.say(&result.map_or_else(|error| format!("{error:#}\n"), |_| output));
        }
    }

    fn start_if_ready(&mut self) -> Result<Value> {
        if self.is_configured && self.session.is_some() {
            self.mirror_breakpoints();
            let stops = |it: &Breakpoint| it.binding.place().is_some() && it.spec.log.is_none();
            let is_wanted = self.launch.stop_on_entry
                || self.launch.stop_unless_breakpoints
                    && !self.call(Breakpoints::ALL)?.iter().any(stops);
            self.call(Run { stop_at_entry: is_wanted && !self.launch.no_debug })?;
            self.console.problems.clear();
            self.enter(Phase::Running);
        }
        Ok(Value::Null)
    }

    pub fn resume(
        &mut self,
        Move { thread_id }: Move,
        (motion, backwards): (Motion, bool),
    ) -> Result<Value> {
        let chosen = self.stop()?.item;
        let follows_one = motion != Motion::Continue;
        let resume = Resume { motion, backwards, frame: 0, count: 1 };
        let item = if follows_one { self.threads.item(thread_id)? } else { None };
        if item.is_some() && item != chosen && self.call(Choose { item })? {
            self.enter(Phase::Switching(resume));
        } else {
            self.call(resume)?;
            self.enter(Phase::Running);
        }
        Ok(json!({"allThreadsContinued": true}))
    }

    pub fn pause(&mut self) -> Result<Value> {
        match self.phase {
            Phase::Running | Phase::Switching(_) => self.session()?.interrupter()(),
            // The pause may have ended a search of the past, and the editor waits to hear of a stop.
            _ => {
                let thread = self.threads.id(self.stop()?.item);
                let body =
                    json!({"reason": "pause", "threadId": thread, "allThreadsStopped": true});
                self.after_response("stopped", body);
            }
        }
        self.console.scripts.abandoner()();
        Ok(Value::Null)
    }

    pub fn terminate(&mut self) -> Result<Value> {
        match self.phase {
            Phase::Preparing | Phase::Ended => self.after_response("terminated", Value::Null),
            _ => self.call(Kill {})?,
        }
        Ok(Value::Null)
    }

    pub fn disconnect(&mut self) -> Result<Value> {
        (self.session, self.is_disconnected) = (None, true);
        Ok(Value::Null)
    }
}
