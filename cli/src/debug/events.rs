//! Puts events into gdb's words.

use oclemu_debug::Session;
use oclemu_debug::protocol::{
    Binding, Breakpoint, Ending, Event, Exit, Frame, Reason, Stop, Trigger,
};

use oclemu_interp::Level;

use super::console::{Console, Shell};
use super::{breakpoints, frames, style, values};
use crate::terminal::{RED, YELLOW};

impl Console {
    /// Appends the text for an event to `out`. A stop also selects the innermost frame.
    pub fn describe(&mut self, session: &Session, event: &Event, out: &mut String) {
        self.problems.note(event);
        let shell = &mut self.shell(session, out);
        match event {
            Event::Stopped(stop) => stopped(shell, stop),
            Event::Exited(exit) => exited(shell, exit),
            Event::Output(output) => *shell.out += &output.text,
            Event::BreakpointChanged(breakpoint) => breakpoints::announce(shell, breakpoint),
            Event::BreakpointDeleted(_) | Event::LeftKernel(_) => {}
        }
    }
}

fn stopped(shell: &mut Shell, stop: &Stop) {
    shell.console.frame = 0;
    shell.console.stopped_by = None;
    let hit = match &stop.reason {
        Reason::Breakpoint { id, .. } | Reason::Caught { id, .. } => Some(*id),
        Reason::Watch { breakpoint, .. } => Some(breakpoint.id),
        _ => None,
    };
    let before = shell.out.len();
    announce(shell, stop);
    if hit.is_some_and(|id| shell.console.scripts.hit(id)) {
        shell.out.truncate(before);
    }
}

fn announce(shell: &mut Shell, stop: &Stop) {
    let item = stop.item.map(|id| format!("work-item {id}"));
    let cause = cause(shell, stop);
    if let Some(frame) = &stop.frame {
        let is_quiet = cause.is_none() && stop.same_frame;
        let names_item =
            cause.is_some() && is_kernel(frame) && !matches!(stop.reason, Reason::Switched);
        let parts = [cause, item.filter(|_| names_item), Some(style::frame(frame))];
        let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
        if !is_quiet {
            shell.say(parts.join(", "));
        }
        frames::show_line(shell, frame);
    } else if let Some(cause) = cause.filter(|cause| !cause.is_empty()) {
        shell.say(cause);
    }
    if let Reason::Returned(Some(value)) = &stop.reason {
        let name = shell.remember(value);
        shell.say(format!("Value returned is {name} = {}", value.text));
    }
    if stop.frame.as_ref().is_some_and(|it| is_kernel(it) || shell.session.has_host_values()) {
        values::show_displays(shell);
    }
}

fn is_kernel(frame: &Frame) -> bool {
    frame.host_module.is_none()
}

/// Says what comes before the line that names the frame, and gives the start of that line. Without
/// one, the work-item goes unnamed, as does a frame that has not changed.
fn cause(shell: &mut Shell, stop: &Stop) -> Option<String> {
    let item = stop.item.unwrap_or_default();
    match &stop.reason {
        Reason::Step | Reason::Returned(_) => return None,
        Reason::Entry if stop.item.is_none() => return Some("Program entered".into()),
        Reason::Entry => return Some("Kernel entered".into()),
        Reason::Breakpoint { id, temporary } => {
            shell.console.stopped_by = Some(*id).filter(|_| !temporary);
            let title = if *temporary { "Temporary breakpoint" } else { "Breakpoint" };
            return Some(format!("{title} {id}"));
        }
        Reason::Caught { id, what } => return Some(format!("Catchpoint {id} ({what})")),
        Reason::Finding { kind, .. } if kind.level() == Level::Warning => {
            return Some(format!("{YELLOW}Warning{YELLOW:#} ({kind})"));
        }
        Reason::Finding { kind, .. } => return Some(format!("{RED}Finding{RED:#} ({kind})")),
        Reason::Watch { breakpoint, old, new } => {
            shell.console.stopped_by = Some(breakpoint.id);
            let subject = breakpoints::subject(&breakpoint.spec.trigger);
            shell.say(format!("{}: {subject}\n", breakpoints::title(breakpoint)));
            shell.say(match old {
                Some(old) => format!("Old value = {old}\nNew value = {new}"),
                None => format!("Value = {new}"),
            });
        }
        Reason::WatchEnded(id) => shell.say(format!(
            "Watchpoint {id} deleted because the program has left the block in\n\
             which its expression is valid."
        )),
        Reason::Interrupted => {
            shell.say("\nProgram received signal SIGINT, Interrupt.");
            if stop.frame.is_none() {
                shell.say("The host is in its own code. It will wait at its next build or launch.");
            }
        }
        Reason::Signal(signal) => shell.say(format!("\nProgram received signal {signal}.")),
        Reason::Ended => shell.say("[Every work-item has finished. The buffers hold the results.]"),
        Reason::Switched => shell.say(format!("[Switching to work-item {item}]")),
        Reason::Finished => shell.say(format!("[Work-item {item} has finished]")),
        Reason::HistoryStart => shell.say("No more reverse-execution history."),
    }
    Some(String::new())
}

fn exited(shell: &mut Shell, exit: &Exit) {
    shell.console.frame = 0;
    shell.console.stopped_by = None;
    shell.say(match &exit.ending {
        Ending::Launch { kernel, findings: 0, finished: true } => {
            format!("[Kernel {kernel} exited normally]")
        }
        Ending::Launch { kernel, findings, finished } => {
            let verb = if *finished { "exited" } else { "was abandoned" };
            let findings = oclemu_report::counted(*findings as u64, "finding");
            format!("[Kernel {kernel} {verb} with {findings}]")
        }
        Ending::Status(0) => "[Program exited normally]".into(),
        Ending::Status(status) => format!("[Program exited with code {status}]"),
        Ending::Signal(signal) => format!("Program terminated with signal {signal}."),
        Ending::Killed => "[Program killed]".into(),
        Ending::Detached => "[Program ended]".into(),
        Ending::Failed(reason) => format!("{RED}The launch failed{RED:#}: {reason}"),
    });
    for breakpoint in &exit.missed {
        shell.say(missed(breakpoint));
    }
}

fn missed(breakpoint: &Breakpoint) -> String {
    let (fate, subject) = match (&breakpoint.binding, &breakpoint.spec.trigger) {
        (Binding::Bound { place, .. }, _) => ("was never hit", style::place(place)),
        (Binding::Pending(_), trigger @ (Trigger::Code(_) | Trigger::Watch { .. })) => {
            ("never bound", breakpoints::subject(trigger))
        }
        (_, trigger) => ("was never hit", breakpoints::subject(trigger)),
    };
    let reason = breakpoint.missed.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    format!("{} ({subject}) {YELLOW}{fate}{YELLOW:#}{reason}.", breakpoints::title(breakpoint))
}
