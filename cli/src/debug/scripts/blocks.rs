//! Commands whose lines follow them, up to `end`.

use anyhow::{Context, Result, bail, ensure};

use super::{Entry, Loop, Scripts};
use crate::debug::commands::{self, COMMANDS};
use crate::debug::console::Shell;
use crate::debug::{breakpoints, parse};

const SKIPPED: &str = "The lines up to \"end\" are skipped";

pub(super) struct Block {
    head: Head,
    lines: Vec<String>,
    /// How many blocks are open inside it.
    inner: usize,
    /// The number of lines before its own `else`.
    before_else: Option<usize>,
}

enum Head {
    /// The first line was faulty. Even so, the others must not be carried out.
    Faulty,
    Commands(Vec<u32>),
    If(String),
    While(String),
    Define(String),
    Document(String),
}

/// The full name of the built-in command that a line starts with.
fn name_of(line: &str) -> Result<&'static str> {
    Ok(commands::find(COMMANDS, commands::split_word(line).0, "")?.names[0])
}

fn open(shell: &mut Shell, head: Result<Head>) -> Result<()> {
    let block = |head| Some(Block { head, lines: Vec::new(), inner: 0, before_else: None });
    shell.console.scripts.open = block(Head::Faulty);
    shell.console.scripts.open = block(head.context(SKIPPED)?);
    Ok(())
}

pub fn open_if(shell: &mut Shell, text: &str) -> Result<()> {
    open(shell, parse::required(text, "a condition").map(|text| Head::If(text.into())))
}

pub fn open_while(shell: &mut Shell, text: &str) -> Result<()> {
    open(shell, parse::required(text, "a condition").map(|text| Head::While(text.into())))
}

pub fn define(shell: &mut Shell, name: &str) -> Result<()> {
    let head = || {
        let is_word = commands::split_word(parse::required(name, "a name")?).1.is_empty()
            && name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        ensure!(is_word, "\"{name}\" is no name for a command.");
        let is_taken = COMMANDS.iter().any(|command| command.names.contains(&name));
        ensure!(!is_taken, "\"{name}\" is a command already.");
        let is_hook = name.starts_with("hook-") || name.starts_with("hookpost-");
        ensure!(!is_hook, "Hooks are not supported. Use \"display\" or \"commands\".");
        Ok(Head::Define(name.into()))
    };
    open(shell, head())
}

pub fn document(shell: &mut Shell, name: &str) -> Result<()> {
    let head = shell.console.scripts.is_defined(name).then(|| Head::Document(name.into()));
    open(shell, head.with_context(|| format!("You have defined no command \"{name}\".")))
}

pub fn commands(shell: &mut Shell, text: &str) -> Result<()> {
    let head = || {
        let mut chosen = breakpoints::selected(shell, text)?;
        if text.is_empty() {
            chosen = vec![chosen.pop().context("There is no breakpoint.")?];
        }
        let stops = chosen.iter().all(|breakpoint| breakpoint.spec.log.is_none());
        ensure!(stops, "A dprintf never stops, so it takes no commands.");
        Ok(Head::Commands(chosen.iter().map(|breakpoint| breakpoint.id).collect()))
    };
    let head = head();
    open(shell, head)
}

/// Takes a line of the open block. At its `end`, the block takes effect.
pub fn collect(shell: &mut Shell, line: &str) -> Result<()> {
    let scripts = &mut shell.console.scripts;
    let is_defined = scripts.is_defined(commands::split_word(line).0);
    let Some(block) = &mut scripts.open else { return Ok(()) };
    match (line, &block.head) {
        ("end", _) if block.inner == 0 => return close(shell),
        (_, Head::Document(_)) => {}
        _ if line.is_empty() || line.starts_with('#') => return Ok(()),
        ("end", _) => block.inner -= 1,
        ("else", Head::If(_)) if block.inner == 0 && block.before_else.is_none() => {
            block.before_else = Some(block.lines.len());
            return Ok(());
        }
        _ if is_defined || line == "silent" => {}
        (_, head) => match (name_of(line), head) {
            (Ok("commands"), Head::Commands(_)) => {
                bail!("\"commands\" cannot be nested. Type \"end\" first.")
            }
            (Ok("commands" | "if" | "while" | "define" | "document"), _) => block.inner += 1,
            // They run much later, so a slip is named now.
            (Err(error), Head::Commands(_)) => return Err(error),
            _ => {}
        },
    }
    block.lines.push(line.into());
    Ok(())
}

fn close(shell: &mut Shell) -> Result<()> {
    let scripts = &mut shell.console.scripts;
    let Some(Block { head, mut lines, before_else, .. }) = scripts.open.take() else {
        return Ok(());
    };
    match head {
        Head::Faulty => {}
        Head::Commands(ids) => scripts.lists.extend(ids.into_iter().map(|id| (id, lines.clone()))),
        Head::Define(name) => scripts.defined.entry(name).or_default().lines = lines,
        Head::Document(name) => scripts.defined.entry(name).or_default().help = lines,
        Head::While(condition) => super::repeat(shell, Loop { condition, body: lines })?,
        Head::If(condition) => {
            let otherwise = lines.split_off(before_else.unwrap_or(lines.len()));
            let chosen = if super::holds(shell, &condition)? { lines } else { otherwise };
            let scripts = &mut shell.console.scripts;
            scripts.put_first(chosen, scripts.in_block());
        }
    }
    Ok(())
}

/// `loop_break`, or else `loop_continue`.
pub fn leave_loop(shell: &mut Shell, breaks: bool) -> Result<()> {
    let queue = &mut shell.console.scripts.queue;
    let test = queue.iter().position(|(entry, _)| matches!(entry, Entry::While(_)));
    queue.drain(..test.context("This command needs a \"while\" around it.")? + usize::from(breaks));
    Ok(())
}

impl Scripts {
    /// Drops the open block, as Ctrl-C does.
    pub fn discard_block(&mut self) {
        self.open = None;
    }

    /// At the end of a file. As in gdb, that ends a breakpoint's commands.
    pub fn end_input(&mut self) -> Result<()> {
        let Some(Block { head, lines, .. }) = self.open.take() else { return Ok(()) };
        let first_line = match head {
            Head::Faulty => return Ok(()),
            Head::Commands(ids) => {
                self.lists.extend(ids.into_iter().map(|id| (id, lines.clone())));
                return Ok(());
            }
            Head::If(condition) => format!("if {condition}"),
            Head::While(condition) => format!("while {condition}"),
            Head::Define(name) => format!("define {name}"),
            Head::Document(name) => format!("document {name}"),
        };
        bail!("\"{first_line}\" has no \"end\", so its lines are skipped.")
    }
}
