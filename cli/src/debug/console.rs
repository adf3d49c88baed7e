//! Carries out prompt commands, and keeps what gdb keeps between them.

use std::collections::HashMap;

use anyhow::{Result, bail};
use oclemu_debug::Session;
use oclemu_debug::protocol::{Call, Context, Format, Source, Value};

use super::commands::{self, COMMANDS};
use super::problems::Problems;
use super::scripts::{self, Entry, Scripts};

/// What follows a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Done,
    /// A `Stopped` or `Exited` event will come.
    Running,
    Quit,
}

#[derive(Default)]
pub struct Console {
    /// The selected frame.
    pub frame: usize,
    pub scripts: Scripts,
    pub problems: Problems,
    /// The values `$1`, `$2` and so on.
    pub(super) history: Vec<Value>,
    /// The user's `$name` variables.
    pub(super) convenience: HashMap<String, Value>,
    pub(super) displays: Vec<Display>,
    pub(super) displays_made: u32,
    pub(super) listing: Option<Listing>,
    /// The file that a bare line number means, once there has been a stop.
    pub(super) current_source: Option<Source>,
    /// Where a bare `x` goes on, and its letters.
    pub(super) examined: Option<(u64, String)>,
    /// The breakpoint of the last stop, for `continue N`.
    pub(super) stopped_by: Option<u32>,
    /// What an empty line does.
    repeat: String,
}

pub(super) struct Display {
    pub number: u32,
    pub letters: String,
    pub format: Format,
    pub expression: String,
}

/// The lines that `list` showed last; none yet if `first > last`, which then centres on `first`.
#[derive(Clone)]
pub(super) struct Listing {
    pub source: Source,
    pub first: u32,
    pub last: u32,
}

/// What a command works with.
pub(super) struct Shell<'a> {
    pub console: &'a mut Console,
    pub session: &'a Session,
    pub out: &'a mut String,
    pub flow: Flow,
}

impl Console {
    /// Appends the command's output, which may hold colour codes, to `out`.
    pub fn execute(&mut self, session: &Session, line: &str, out: &mut String) -> Result<Flow> {
        self.scripts.begin_typed();
        self.carry_out(session, line.trim(), out)
    }

    /// Executes the next line of a script, if one waits.
    pub fn execute_waiting(&mut self, session: &Session, out: &mut String) -> Result<Flow> {
        // An empty line still repeats what the user typed.
        let repeat = std::mem::take(&mut self.repeat);
        let flow = match self.scripts.take() {
            Some(Entry::Line(line)) => self.carry_out(session, line.trim(), out),
            Some(Entry::While(turn)) => {
                scripts::repeat(&mut self.shell(session, out), turn).map(|()| Flow::Done)
            }
            None => Ok(Flow::Done),
        };
        self.repeat = repeat;
        if flow.is_err() {
            self.scripts.failed();
        }
        let ended = if self.scripts.has_ended() { self.scripts.end_input() } else { Ok(()) };
        flow.and_then(|flow| ended.map(|()| flow))
    }

    fn carry_out(&mut self, session: &Session, line: &str, out: &mut String) -> Result<Flow> {
        if self.scripts.is_collecting() {
            return scripts::collect(&mut self.shell(session, out), line).map(|()| Flow::Done);
        }
        let line = if line.is_empty() { self.repeat.clone() } else { line.into() };
        self.repeat.clear();
        if line.is_empty() || line.starts_with('#') {
            return Ok(Flow::Done);
        }
        let (word, arguments) = commands::split_word(&line);
        if self.scripts.is_defined(word) {
            self.repeat.clone_from(&line);
            return self.scripts.call(word, arguments).map(|()| Flow::Done);
        }
        let command = commands::find(COMMANDS, word, "")?;
        self.repeat = command.repeat.line(word, &line).into();
        let mut shell = self.shell(session, out);
        (command.run)(&mut shell, arguments)?;
        if shell.flow == Flow::Running {
            shell.console.scripts.moved();
        }
        Ok(shell.flow)
    }

    /// Whether a line starts with the name of a command. `out[1]` does not, though `out 1` does.
    pub fn is_command(&self, line: &str) -> bool {
        let word = commands::split_word(line.trim()).0;
        let is_operand = line.trim()[word.len()..].starts_with(['[', '.']);
        !is_operand && (self.scripts.is_defined(word) || commands::find(COMMANDS, word, "").is_ok())
    }

    pub fn has_displays(&self) -> bool {
        !self.displays.is_empty()
    }

    pub(super) fn shell<'a>(&'a mut self, session: &'a Session, out: &'a mut String) -> Shell<'a> {
        Shell { console: self, session, out, flow: Flow::Done }
    }
}

impl Shell<'_> {
    pub fn call<C: Call>(&self, call: C) -> Result<C::Answer> {
        Ok(self.session.call(call)?)
    }

    pub fn context(&self) -> Context {
        Context { item: None, frame: self.console.frame }
    }

    pub fn say(&mut self, line: impl std::fmt::Display) {
        *self.out += &format!("{line}\n");
    }

    /// Adds a value to the history, and gives its `$N`.
    pub fn remember(&mut self, value: &Value) -> String {
        self.console.history.push(value.clone());
        format!("${}", self.console.history.len())
    }

    /// Puts values in the place of `$`, `$$`, `$$N`, `$N` and `$name`.
    pub fn expand(&self, text: &str) -> Result<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for (at, _) in super::parse::unquoted(text).filter(|&(_, c)| c == '$') {
            if at < done {
                continue;
            }
            let rest = &text[at + 1..];
            let end = rest.find(|c: char| !c.is_alphanumeric() && !"_$".contains(c));
            let name = &rest[..end.unwrap_or(rest.len())];
            let value = match self.recall(name) {
                // gdb has names of its own.
                Err(_) if self.session.has_host_values() && is_gdbs(name) => continue,
                value => value?,
            };
            let Some(literal) = &value.literal else {
                bail!(
                    "${name} cannot be used in an expression: it is unset, too large or a union."
                );
            };
            expanded += &text[done..at];
            expanded += &format!("({literal})");
            done = at + 1 + name.len();
        }
        Ok(expanded + &text[done..])
    }

    pub fn recall(&self, name: &str) -> Result<&Value> {
        let Console { history, convenience, .. } = &*self.console;
        let found = match (name, name.parse::<usize>()) {
            ("" | "$", _) => history.iter().rev().nth(name.len()),
            (_, Ok(number)) => history.get(number.wrapping_sub(1)),
            _ if let Some(Ok(back)) = name.strip_prefix('$').map(str::parse) => {
                history.iter().rev().nth(back)
            }
            _ => match convenience.get(name) {
                Some(value) => Some(value),
                None if name.strip_prefix("arg").is_some_and(|it| it.parse::<u32>().is_ok()) => {
                    bail!("Missing argument {} in user function.", &name[3..])
                }
                None => bail!("${name} has no value. Give it one with \"set ${name} = ...\"."),
            },
        };
        found.ok_or_else(|| anyhow::anyhow!("History has not yet reached ${name}."))
    }
}

fn is_gdbs(name: &str) -> bool {
    name.starts_with('_') || ["pc", "sp", "fp"].contains(&name)
}
