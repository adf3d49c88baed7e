//! Scripts: lines that wait in the console until its client asks for them.
//!
//! The client takes one at a time, and only while the program is stopped. `source`, a breakpoint's
//! commands, `if`, `while` and the user's own commands all put their lines first in the queue.

mod blocks;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use oclemu_debug::protocol::Format;

pub(super) use blocks::{collect, commands, define, document, leave_loop, open_if, open_while};

use super::console::Shell;
use super::{parse, values};
use crate::data;
use blocks::Block;

/// A file may source itself, and a command may call itself.
const MAX_DEPTH: usize = 32;

/// For a user who has typed the first line of a block.
pub const HOW_TO_END: &str = "Type commands, one a line. End with a line saying just \"end\".";

#[derive(Default)]
pub struct Scripts {
    queue: VecDeque<(Entry, Origin)>,
    /// That of the line that is being carried out.
    origin: Origin,
    /// The commands of each breakpoint, by its number.
    lists: HashMap<u32, Vec<String>>,
    pub(super) defined: BTreeMap<String, Defined>,
    /// The block whose lines are being read.
    open: Option<Block>,
    is_abandoned: Arc<AtomicBool>,
}

/// A command of the user's.
#[derive(Default)]
pub(super) struct Defined {
    pub lines: Vec<String>,
    pub help: Vec<String>,
}

pub(super) enum Entry {
    Line(String),
    /// A loop, whose condition is to be tested next.
    While(Loop),
}

pub(super) struct Loop {
    condition: String,
    body: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Origin {
    /// How many `source` commands and commands of the user's lead to the line.
    depth: usize,
    is_of_breakpoint: bool,
    /// Whether it is inside `if`, `while` or a command of the user's.
    is_in_block: bool,
}

impl Scripts {
    pub fn has_waiting(&self) -> bool {
        !self.queue.is_empty() || self.is_abandoned.load(Relaxed)
    }

    /// Whether the next line goes into a block, instead of being carried out.
    pub fn is_collecting(&self) -> bool {
        self.open.is_some()
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    /// A function for any thread to call, which drops the lines that wait at the next stop.
    pub fn abandoner(&self) -> impl Fn() + Send + 'static {
        let is_abandoned = self.is_abandoned.clone();
        move || is_abandoned.store(true, Relaxed)
    }

    /// Forgets the lines that wait and those of breakpoints, but not the user's commands.
    pub fn reset(&mut self) {
        (self.queue, self.lists, self.open) = Default::default();
    }

    /// Notes that the next line is the user's own, which no earlier interrupt concerns.
    pub(super) fn begin_typed(&mut self) {
        self.origin = Origin::default();
        self.is_abandoned.store(false, Relaxed);
    }

    pub(super) fn take(&mut self) -> Option<Entry> {
        if self.is_abandoned.swap(false, Relaxed) {
            self.queue.clear();
        }
        let (entry, origin) = self.queue.pop_front()?;
        self.origin = origin;
        Some(entry)
    }

    pub(super) fn list(&self, id: u32) -> &[String] {
        self.lists.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Queues the commands of a breakpoint that has stopped, and says whether it is to be silent.
    pub(super) fn hit(&mut self, id: u32) -> bool {
        let mut lines = self.list(id).to_vec();
        let is_silent = lines.first().is_some_and(|line| line == "silent");
        lines.retain(|line| line != "silent");
        self.put_first(lines, Origin { is_of_breakpoint: true, ..Origin::default() });
        is_silent
    }

    /// As in gdb, a breakpoint's commands end with the first that moves the program.
    pub(super) fn moved(&mut self) {
        self.queue.retain(|(_, origin)| !origin.is_of_breakpoint);
    }

    /// As in gdb, a failure ends the blocks around it. A loop would otherwise fail for ever.
    pub(super) fn failed(&mut self) {
        self.queue.retain(|(_, origin)| !origin.is_in_block);
    }

    /// Whether the line that was taken last ended a file or a breakpoint's commands.
    pub(super) fn has_ended(&self) -> bool {
        self.queue.front().is_none_or(|(_, next)| next.depth < self.origin.depth)
    }

    fn put_first(&mut self, lines: Vec<String>, origin: Origin) {
        lines.into_iter().rev().for_each(|line| self.queue.push_front((Entry::Line(line), origin)));
    }

    fn in_block(&self) -> Origin {
        Origin { is_in_block: true, ..self.origin }
    }

    /// The origin of the lines of a file or of a command of the user's.
    fn deeper(&mut self, name: &str, origin: Origin) -> Result<Origin> {
        if origin.depth == MAX_DEPTH {
            self.queue.clear();
            bail!("\"{name}\" is nested past the limit of {MAX_DEPTH} levels.");
        }
        Ok(Origin { depth: origin.depth + 1, ..origin })
    }

    /// Queues the lines of a command of the user's, with its arguments put in.
    pub(super) fn call(&mut self, name: &str, text: &str) -> Result<()> {
        let (origin, arguments) = (self.deeper(name, self.in_block())?, parse::words(text));
        let lines = self.defined[name].lines.iter().map(|line| substitute(line, &arguments));
        self.put_first(lines.collect(), origin);
        Ok(())
    }
}

/// Replaces `$argc`, and `$arg0` and its kin. One that is missing stays, and fails if it is used.
fn substitute(line: &str, arguments: &[&str]) -> String {
    let mut parts = line.split("$arg");
    let mut replaced = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(part.len());
        let (name, rest) = part.split_at(end);
        replaced += &match name.parse::<usize>().ok().and_then(|index| arguments.get(index)) {
            Some(argument) => format!("{argument}{rest}"),
            None if name == "c" => format!("{}{rest}", arguments.len()),
            None => format!("$arg{part}"),
        };
    }
    replaced
}

fn holds(shell: &Shell, condition: &str) -> Result<bool> {
    let value = values::evaluate(shell, &format!("({condition}) ? 1 : 0"), Format::Natural, true)?;
    let truth = value.text.parse::<u8>().ok();
    Ok(truth.with_context(|| format!("The condition {condition} is {}.", value.text))? != 0)
}

/// Tests a loop's condition, and queues its next turn.
pub(super) fn repeat(shell: &mut Shell, turn: Loop) -> Result<()> {
    if holds(shell, &turn.condition)? {
        let scripts = &mut shell.console.scripts;
        let (body, origin) = (turn.body.clone(), scripts.in_block());
        scripts.queue.push_front((Entry::While(turn), origin));
        scripts.put_first(body, origin);
    }
    Ok(())
}

pub(super) fn source(shell: &mut Shell, text: &str) -> Result<()> {
    let path = parse::strip_quotes(parse::required(text, "a file of commands")?);
    let scripts = &mut shell.console.scripts;
    let origin = scripts.deeper("source", scripts.origin)?;
    let text = data::read_text(path.as_ref())?;
    let lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
    scripts.put_first(lines.map(String::from).collect(), origin);
    Ok(())
}

pub(super) fn show(shell: &mut Shell, text: &str) -> Result<()> {
    let (subject, name) = super::commands::split_word(text);
    ensure!(subject == "user", "There are no settings. \"show user\" lists your own commands.");
    let defined = &shell.console.scripts.defined;
    ensure!(name.is_empty() || defined.contains_key(name), "Undefined command: \"{name}\".");
    for (name, command) in defined.iter().filter(|(own, _)| name.is_empty() || *own == name) {
        *shell.out += &format!("User command \"{name}\":\n");
        command.lines.iter().for_each(|line| *shell.out += &format!("  {line}\n"));
    }
    Ok(())
}
