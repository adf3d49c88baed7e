//! Reads commands from scripts, a pipe or the terminal, and shows what comes of them.

use std::io::{BufRead, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish};
use oclemu_debug::protocol::{Channel, Ending, Event, Exit, Reason};
use oclemu_debug::{ProgressSink, Session};
use oclemu_interp::Level;
use parking_lot::Mutex;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use super::{Console, Flow, HOW_TO_END};
use crate::terminal;

pub struct Prompt<'a> {
    session: &'a Session,
    console: Console,
    quit: bool,
    /// Whether a command has failed.
    pub failed: bool,
    /// Whether there has been a finding.
    pub found: bool,
}

impl<'a> Prompt<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, console: Console::default(), quit: false, failed: false, found: false }
    }

    /// Takes over Ctrl-C.
    pub fn open(session: &'a Session) -> Result<Self> {
        let prompt = Self::new(session);
        ctrlc::set_handler(prompt.interrupter()).context("cannot handle Ctrl-C")?;
        Ok(prompt)
    }

    /// A function for any thread to call, which stops the program and drops the lines that wait.
    pub fn interrupter(&self) -> impl Fn() + Send + 'static {
        let (abandon, interrupt) = (self.console.scripts.abandoner(), self.session.interrupter());
        move || {
            abandon();
            interrupt();
        }
    }

    /// Carries out a command, and any that it brings along, and waits until the program has stopped.
    pub fn command(&mut self, line: &str) -> Result<()> {
        if self.quit {
            return Ok(());
        }
        let mut out = String::new();
        let flow = self.console.execute(self.session, line, &mut out);
        self.conclude(flow, out)?;
        while !self.quit && self.console.scripts.has_waiting() {
            let mut out = String::new();
            let flow = self.console.execute_waiting(self.session, &mut out);
            self.conclude(flow, out)?;
        }
        Ok(())
    }

    fn conclude(&mut self, flow: Result<Flow>, out: String) -> Result<()> {
        terminal::print(out)?;
        match flow {
            Ok(Flow::Done) => {}
            Ok(Flow::Quit) => self.quit = true,
            Ok(Flow::Running) => while !self.show(&self.session.events().recv()?)? {},
            Err(error) => {
                self.failed = true;
                terminal::eprint(format_args!("{error:#}\n"));
            }
        }
        self.session.events().try_iter().try_for_each(|event| self.show(&event).map(drop))
    }

    /// Shows an event, and says whether it ends the wait.
    fn show(&mut self, event: &Event) -> Result<bool> {
        let mut out = String::new();
        self.console.describe(self.session, event, &mut out);
        let kind = match event {
            Event::Stopped(stop) => match stop.reason {
                Reason::Finding { kind, .. } => Some(kind),
                _ => None,
            },
            Event::Output(output) => output.finding.as_ref().map(|finding| finding.kind),
            _ => None,
        };
        self.found |= kind.is_some_and(|kind| kind.level() == Level::Finding);
        self.failed |= matches!(event, Event::Exited(Exit { ending: Ending::Failed(_), .. }));
        match event {
            Event::Output(output) if output.channel == Channel::Finding => terminal::eprint(out),
            Event::Output(output) if output.channel == Channel::Printf => {
                terminal::stream(|stdout| stdout.write_all(out.as_bytes()))?;
            }
            _ => terminal::print(out)?,
        }
        Ok(matches!(event, Event::Stopped(_) | Event::Exited(_)))
    }

    /// As in gdb, an empty line in a script repeats nothing.
    pub fn script(&mut self, text: &str) -> Result<()> {
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.try_for_each(|line| self.command(line))?;
        self.end_input()
    }

    fn end_input(&mut self) -> Result<()> {
        let ended = self.console.scripts.end_input();
        self.conclude(ended.map(|()| Flow::Done), String::new())
    }

    pub fn interact(&mut self) -> Result<()> {
        if std::io::stdin().is_terminal() { self.terminal() } else { self.pipe() }
    }

    fn pipe(&mut self) -> Result<()> {
        let mut lines = std::io::stdin().lock().split(b'\n');
        while !self.quit
            && let Some(line) = lines.next()
        {
            let line = line.context("cannot read standard input")?;
            self.command(&encoding_rs::UTF_8.decode(&line).0)?;
        }
        self.end_input()
    }

    fn terminal(&mut self) -> Result<()> {
        let config = Config::builder().completion_type(CompletionType::List).auto_add_history(true);
        let mut editor = Editor::<Completion, FileHistory>::with_config(config.build())?;
        editor.set_helper(Some(Completion(self.session)));
        let history = history_file();
        // A prompt without history still works, as it must in a read-only home folder.
        let _ = history.as_ref().map(|path| editor.load_history(path));
        while !self.quit {
            let was_collecting = self.console.scripts.is_collecting();
            match editor.readline(if was_collecting { ">" } else { "(oclemu) " }) {
                Ok(line) => {
                    self.command(&line)?;
                    if !was_collecting && self.console.scripts.is_collecting() {
                        terminal::print(format_args!("{HOW_TO_END}\n"))?;
                    }
                }
                Err(ReadlineError::Interrupted) => {
                    self.console.scripts.discard_block();
                    terminal::eprint("Quit\n");
                }
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(error).context("cannot read the terminal"),
            }
        }
        let _ = history.as_ref().map(|path| editor.append_history(path));
        Ok(())
    }
}

/// Keeps a line about long work at the cursor, if standard error is a terminal.
pub fn progress() -> ProgressSink {
    let bar = Mutex::new(None);
    Arc::new(move |line| match line {
        Some(line) => {
            let new = || ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
            bar.lock().get_or_insert_with(new).set_message(line + " (Ctrl-C interrupts)");
        }
        None => *bar.lock() = None,
    })
}

fn history_file() -> Option<PathBuf> {
    let folder = crate::editor::state_folder()?;
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

struct Completion<'a>(&'a Session);

impl Completer for Completion<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(super::complete(self.0, Default::default(), &line[..cursor]))
    }
}

impl rustyline::hint::Hinter for Completion<'_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completion<'_> {}
impl rustyline::validate::Validator for Completion<'_> {}
impl rustyline::Helper for Completion<'_> {}
