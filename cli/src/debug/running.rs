//! Commands that start, move and end the kernel.

use anyhow::{Result, ensure};
use oclemu_debug::protocol::{Choose, CurrentLaunch, Frames, Kill, Motion, Resume, Run};

use super::console::{Flow, Shell};
use super::{breakpoints, listing, parse, style};

pub fn run(shell: &mut Shell, text: &str, stop_at_entry: bool) -> Result<()> {
    ensure!(text.is_empty(), "The arguments are those of the command line, and cannot change.");
    shell.call(Run { stop_at_entry })?;
    shell.console.problems.clear();
    shell.flow = Flow::Running;
    Ok(())
}

fn go(shell: &mut Shell, motion: Motion, backwards: bool, count: u64) -> Result<()> {
    ensure!(count > 0, "The count must be at least 1.");
    shell.call(Resume { motion, backwards, frame: shell.console.frame, count })?;
    shell.flow = Flow::Running;
    Ok(())
}

pub fn resume(shell: &mut Shell, text: &str) -> Result<()> {
    if text.is_empty() && shell.session.waiting_program().is_some() {
        return run(shell, text, false);
    }
    match (parse::count(text)?, shell.console.stopped_by) {
        (0 | 1, _) => {}
        (count, Some(id)) => breakpoints::ignore(shell, &format!("{id} {}", count - 1))?,
        (_, None) => shell.say("Not stopped at any breakpoint; argument ignored."),
    }
    go(shell, Motion::Continue, false, 1)?;
    shell.say("Continuing.");
    Ok(())
}

pub fn step(shell: &mut Shell, text: &str, motion: Motion, backwards: bool) -> Result<()> {
    go(shell, motion, backwards, parse::count(text)?)
}

pub fn finish(shell: &mut Shell, text: &str, backwards: bool) -> Result<()> {
    parse::nothing(text)?;
    let frames = shell.call(Frames { item: None }).unwrap_or_default();
    go(shell, Motion::Finish, backwards, 1)?;
    if let Some(frame) = frames.get(shell.console.frame) {
        let action = if backwards { "Run back to call of" } else { "Run till exit from" };
        shell.say(format!("{action} {}", style::numbered_frame(shell.console.frame, frame)));
    }
    Ok(())
}

pub fn until(shell: &mut Shell, text: &str) -> Result<()> {
    if text.is_empty() { go(shell, Motion::Until, false, 1) } else { advance(shell, text) }
}

pub fn advance(shell: &mut Shell, text: &str) -> Result<()> {
    let location = listing::location(shell, parse::required(text, "a location")?)?;
    go(shell, Motion::Advance(location), false, 1)
}

pub fn item(shell: &mut Shell, text: &str) -> Result<()> {
    let item = match text {
        "" => {
            shell.say(match shell.call(CurrentLaunch {})?.and_then(|launch| launch.chosen) {
                Some(id) => format!("[Current work-item is {id}]"),
                None => "No work-item is chosen.".into(),
            });
            return Ok(());
        }
        "any" | "none" => None,
        _ => Some(text.parse()?),
    };
    match (shell.call(Choose { item })?, item) {
        (true, _) => shell.flow = Flow::Running,
        (false, Some(id)) => shell.say(format!("Work-item {id} is chosen.")),
        (false, None) => shell.say("The first work-item to reach a breakpoint will be chosen."),
    }
    Ok(())
}

pub fn kill(shell: &mut Shell, text: &str) -> Result<()> {
    parse::nothing(text)?;
    shell.call(Kill {})?;
    shell.flow = Flow::Running;
    Ok(())
}

pub fn record(shell: &mut Shell, _: &str) -> Result<()> {
    shell.say("There is no need to record: every launch can be run backwards.");
    Ok(())
}
