//! Commands that show and select frames.

use anyhow::{Context, Result, ensure};
use oclemu_debug::protocol::{
    self, Format, Frame, Frames, GdbCommand, Scope, SelectThread, Variables,
};

use super::console::{Flow, Listing, Shell};
use super::{parse, style};
use crate::terminal::DIM;

fn stack(shell: &Shell) -> Result<Vec<Frame>> {
    let frames = shell.call(Frames { item: None })?;
    ensure!(!frames.is_empty(), "No stack.");
    Ok(frames)
}

/// Whether the program has stopped in the host's own code.
pub fn is_in_host(shell: &Shell) -> bool {
    shell.session.has_host_values() && stack(shell).is_ok_and(|all| all[0].host_module.is_some())
}

pub fn backtrace(shell: &mut Shell, text: &str) -> Result<()> {
    let without_full = text.replace("-full", "").replace("full", "");
    let limit = if without_full.trim().is_empty() {
        usize::MAX
    } else {
        parse::number(without_full.trim())?
    };
    let frames = stack(shell)?;
    let first_of_host = frames.iter().position(|frame| frame.host_module.is_some());
    for (number, frame) in frames.iter().enumerate().take(limit) {
        if number > 0 && first_of_host == Some(number) {
            shell.say(format!("{DIM}--- enqueued by the host ---{DIM:#}"));
        }
        shell.say(style::numbered_frame(number, frame));
        match frame.host_module {
            _ if without_full == text => {}
            None => show_variables(shell, number)?,
            // A frame without debug information has none.
            Some(_) if shell.session.has_host_values() => drop(show_variables(shell, number)),
            Some(_) => {}
        }
    }
    if frames.len() > limit {
        shell.say("(More stack frames follow...)");
    }
    Ok(())
}

fn show_variables(shell: &mut Shell, frame: usize) -> Result<()> {
    let context = protocol::Context { item: None, frame };
    for scope in [Scope::Arguments, Scope::Locals] {
        for variable in shell.call(Variables { context, scope, format: Format::Natural })? {
            shell.say(format!(
                "        {} = {}",
                style::variable(&variable.name),
                variable.value.text
            ));
        }
    }
    Ok(())
}

pub fn frame(shell: &mut Shell, text: &str) -> Result<()> {
    let number = if text.is_empty() { shell.console.frame } else { parse::number(text)? };
    select(shell, number)
}

pub fn up(shell: &mut Shell, text: &str) -> Result<()> {
    let (count, outermost) = (parse::count(text)? as usize, stack(shell)?.len() - 1);
    ensure!(shell.console.frame < outermost, "Initial frame selected; you can't go up.");
    select(shell, shell.console.frame.saturating_add(count).min(outermost))
}

pub fn down(shell: &mut Shell, text: &str) -> Result<()> {
    let count = parse::count(text)? as usize;
    stack(shell)?;
    ensure!(shell.console.frame > 0, "Bottom (innermost) frame selected; you can't go down.");
    select(shell, shell.console.frame.saturating_sub(count))
}

fn select(shell: &mut Shell, number: usize) -> Result<()> {
    let frames = stack(shell)?;
    let frame = frames.get(number).with_context(|| format!("No frame at level {number}."))?;
    shell.console.frame = number;
    shell.say(style::numbered_frame(number, frame));
    show_line(shell, frame);
    Ok(())
}

pub fn thread(shell: &mut Shell, text: &str) -> Result<()> {
    ensure!(
        shell.session.has_host_values(),
        "gdb's \"thread\" is not supported without --host.  Choose a work-item with \"item X,Y,Z\"."
    );
    if text.is_empty() {
        let line = "info threads".into();
        let table = shell.call(GdbCommand { context: shell.context(), line })?;
        let is_hosts = |row: &&str| !row.contains("\"oclemu ") || row.starts_with('*');
        table.lines().filter(is_hosts).for_each(|row| shell.say(row));
        return Ok(());
    }
    shell.call(SelectThread { id: parse::number(text)? })?;
    shell.flow = Flow::Running;
    Ok(())
}

pub fn gdb(shell: &mut Shell, text: &str) -> Result<()> {
    let line = parse::required(text, "a command of gdb")?.into();
    *shell.out += &shell.call(GdbCommand { context: shell.context(), line })?;
    Ok(())
}

/// Shows a frame's line, around which `list` will then centre.
pub fn show_line(shell: &mut Shell, frame: &Frame) {
    let Some(place) = &frame.place else { return };
    if let Some(text) = &place.text {
        shell.say(style::source_line(place.line, text));
    }
    let source = place.source.clone();
    shell.console.listing = Some(Listing { source, first: place.line, last: 0 });
    if frame.host_module.is_none() || shell.session.has_host_values() {
        shell.console.current_source = Some(place.source.clone());
    }
}
