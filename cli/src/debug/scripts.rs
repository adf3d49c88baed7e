//! `source` and `commands`: lines that wait in the console until its client asks for them.
//!
//! The client takes one at a time, and only while the program is stopped.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};

use super::console::Shell;
use super::{breakpoints, commands, parse};
use crate::data;

/// A file may source itself.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Scripts {
    queue: VecDeque<(String, Origin)>,
    /// That of the line that is being carried out.
    origin: Origin,
    /// The commands of each breakpoint, by its number.
    lists: HashMap<u32, Vec<String>>,
    /// The breakpoints whose commands are being typed.
    open_lists: Option<Vec<u32>>,
    is_abandoned: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Default)]
struct Origin {
    /// How many `source` commands lead to the line.
    depth: usize,
    is_of_breakpoint: bool,
}

impl Scripts {
    pub fn has_waiting(&self) -> bool {
        !self.queue.is_empty() || self.is_abandoned.load(Relaxed)
    }

    /// Whether the next line goes to a breakpoint, instead of being carried out.
    pub fn is_collecting(&self) -> bool {
        self.open_lists.is_some()
    }

    /// A function for any thread to call, which drops the lines that wait at the next stop.
    pub fn abandoner(&self) -> impl Fn() + Send + 'static {
        let is_abandoned = self.is_abandoned.clone();
        move || is_abandoned.store(true, Relaxed)
    }

    /// Ends a list whose `end` never came, as the end of a file does in gdb.
    pub fn close_list(&mut self) {
        self.open_lists = None;
    }

    /// Notes that the next line is the user's own, which no earlier interrupt concerns.
    pub(super) fn begin_typed(&mut self) {
        self.origin = Origin::default();
        self.is_abandoned.store(false, Relaxed);
    }

    pub(super) fn take(&mut self) -> Option<String> {
        if self.is_abandoned.swap(false, Relaxed) {
            self.queue.clear();
        }
        let (line, origin) = self.queue.pop_front()?;
        self.origin = origin;
        Some(line)
    }

    /// Takes a line that follows `commands`.
    pub(super) fn collect(&mut self, line: &str) -> Result<()> {
        let found = commands::find(commands::COMMANDS, commands::split_word(line).0, "");
        match line {
            "end" => self.close_list(),
            _ if line.is_empty() || line.starts_with('#') => {}
            _ => {
                let is_nested = line != "silent" && found?.names[0] == "commands";
                ensure!(!is_nested, "\"commands\" cannot be nested. Type \"end\" first.");
                for id in self.open_lists.iter().flatten() {
                    self.lists.entry(*id).or_default().push(line.into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn list(&self, id: u32) -> &[String] {
        self.lists.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Queues the commands of a breakpoint that has stopped, and says whether it is to be silent.
    pub(super) fn hit(&mut self, id: u32) -> bool {
        let mut lines = self.list(id).to_vec();
        let is_silent = lines.first().is_some_and(|line| line == "silent");
        lines.retain(|line| line != "silent");
        self.put_first(lines, Origin { depth: 0, is_of_breakpoint: true });
        is_silent
    }

    /// As in gdb, a breakpoint's commands end with the first that moves the program.
    pub(super) fn moved(&mut self) {
        self.queue.retain(|(_, origin)| !origin.is_of_breakpoint);
    }

    /// Whether the line that was taken last ended a file or a breakpoint's commands.
    pub(super) fn has_ended(&self) -> bool {
        self.queue.front().is_none_or(|(_, next)| next.depth < self.origin.depth)
    }

    fn put_first(&mut self, lines: Vec<String>, origin: Origin) {
        lines.into_iter().rev().for_each(|line| self.queue.push_front((line, origin)));
    }
}

pub fn source(shell: &mut Shell, text: &str) -> Result<()> {
    let path = parse::strip_quotes(parse::required(text, "a file of commands")?);
    let scripts = &mut shell.console.scripts;
    let origin = Origin { depth: scripts.origin.depth + 1, ..scripts.origin };
    if origin.depth > MAX_DEPTH {
        scripts.queue.clear();
        bail!("\"source\" is nested past the limit of {MAX_DEPTH} files.");
    }
    let text = data::read_text(path.as_ref())?;
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    scripts.put_first(lines.map(String::from).collect(), origin);
    Ok(())
}

pub fn commands(shell: &mut Shell, text: &str) -> Result<()> {
    // Even after an error, the lines up to `end` must not be carried out.
    shell.console.scripts.open_lists = Some(Vec::new());
    let mut chosen = breakpoints::selected(shell, text).context(SKIPPED)?;
    if text.is_empty() {
        chosen = vec![chosen.pop().context("There is no breakpoint.").context(SKIPPED)?];
    }
    let stops = chosen.iter().all(|breakpoint| breakpoint.spec.log.is_none());
    ensure!(stops, "{SKIPPED}: A dprintf never stops, so it takes no commands.");
    let scripts = &mut shell.console.scripts;
    let ids: Vec<_> = chosen.iter().map(|breakpoint| breakpoint.id).collect();
    scripts.lists.retain(|id, _| !ids.contains(id));
    scripts.open_lists = Some(ids);
    Ok(())
}

const SKIPPED: &str = "The lines up to \"end\" are skipped";

/// For a user who has typed `commands`.
pub const HOW_TO_END: &str = "Type commands, one a line. End with a line saying just \"end\".";
