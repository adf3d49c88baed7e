//! Turns the engine's events into the protocol's.

use anyhow::{Result, bail};
use oclemu_debug::protocol::{Channel, Ending, Event, Exit, Output, Reason, SourcePosition, Stop};
use serde_json::{Value, json};

use super::adapter::{Adapter, Phase};
use super::transport::plain;
use crate::debug;

impl Adapter {
    pub fn relay(&mut self, event: &Event) {
        match event {
            Event::Stopped(stop) => self.stopped(stop, event),
            Event::Exited(exit) => self.exited(exit),
            Event::Output(output) => {
                self.console.problems.note(event);
                self.output(output)
            }
            Event::BreakpointChanged(breakpoint) => self.breakpoint_changed(breakpoint),
            Event::BreakpointDeleted(id) => self.breakpoint_deleted(*id),
            Event::LeftKernel(_) => {}
        }
    }

    /// Passes on the events that came before the engine's last answer.
    pub fn take_events(&mut self) {
        let events = self.session.iter().flat_map(|session| session.events().try_iter());
        Vec::from_iter(events).iter().for_each(|event| self.relay(event));
    }

    /// The event in the words of the prompt.
    fn in_words(&mut self, event: &Event) -> String {
        let mut text = String::new();
        self.session.iter().for_each(|session| self.console.describe(session, event, &mut text));
        text
    }

    fn stopped(&mut self, stop: &Stop, event: &Event) {
        if let (Phase::Switching(resume), Reason::Switched) = (&self.phase, &stop.reason) {
            match self.call(resume.clone()) {
                Ok(()) => return self.enter(Phase::Running),
                Err(error) => self.client.say(&format!("{error}\n")),
            }
        }
        self.enter(Phase::Stopped(Box::new(stop.clone())));
        let words = self.in_words(event);
        // The editor shows a plain stop by itself.
        let is_plain = matches!(
            stop.reason,
            Reason::Entry
                | Reason::Breakpoint { .. }
                | Reason::Step
                | Reason::Switched
                | Reason::Finding { .. }
        );
        if !is_plain || self.console.has_displays() {
            self.client.say(&words);
        }
        self.announce_sources();
        if let (Reason::Switched, Some(item)) = (&stop.reason, stop.item) {
            self.threads.renumber(item);
        }
        let (reason, description, hit) = self.cause(&stop.reason);
        let text = match &stop.reason {
            Reason::Finding { message, .. } | Reason::Signal(message) => Some(message),
            _ => None,
        };
        let body = json!({
            "reason": reason,
            "description": description,
            "text": text,
            "threadId": self.threads.id(stop.item),
            "allThreadsStopped": true,
            "hitBreakpointIds": hit.map(|id| [id]),
        });
        self.client.event("stopped", body);
    }

    /// The protocol's reason, words to show instead of it, and the editor's breakpoint that was hit.
    fn cause(&self, reason: &Reason) -> (&'static str, Option<String>, Option<u64>) {
        let step = |description: &str| ("step", Some(description.to_owned()), None);
        match reason {
            Reason::Entry => ("entry", None, None),
            Reason::Step | Reason::Returned(_) => ("step", None, None),
            Reason::Interrupted => ("pause", None, None),
            Reason::Breakpoint { id, .. } => {
                let (reason, hit) = self.breakpoint_hit(*id);
                (reason, None, hit)
            }
            Reason::Watch { breakpoint, .. } => {
                ("data breakpoint", None, self.breakpoint_hit(breakpoint.id).1)
            }
            Reason::WatchEnded(_) => step("The watched variable is gone"),
            Reason::Finding { kind, .. } => {
                ("exception", Some(format!("{:?}: {kind}", kind.level())), None)
            }
            Reason::Signal(signal) => ("exception", Some(signal.clone()), None),
            Reason::Ended => step("The launch has finished"),
            Reason::Caught { what, .. } => ("breakpoint", Some(format!("Caught {what}")), None),
            Reason::Switched => ("goto", Some("Chosen".to_owned()), None),
            Reason::Finished => step("Finished"),
            Reason::HistoryStart => ("entry", Some("At the start of history".to_owned()), None),
        }
    }

    fn exited(&mut self, exit: &Exit) {
        self.enter(Phase::Ended);
        // A script's own debugger has had the breakpoints in its lines.
        let mut exit = exit.clone();
        exit.missed.retain(|it| {
            !self.launch.script_debugger || !debug::subject(&it.spec.trigger).contains(".py:")
        });
        let words = self.in_words(&Event::Exited(exit.clone()));
        self.client.say(&words);
        let code = match exit.ending {
            Ending::Launch { findings, .. } => Some(i32::from(findings > 0)),
            Ending::Status(status) => Some(status),
            Ending::Signal(_) | Ending::Failed(_) => Some(2),
            Ending::Killed | Ending::Detached => None,
        };
        if let Some(code) = code {
            self.client.event("exited", json!({"exitCode": code}));
        }
        self.client.event("terminated", Value::Null);
    }

    fn output(&mut self, output: &Output) {
        let category = match output.channel {
            Channel::Stdout | Channel::Printf => "stdout",
            Channel::Stderr | Channel::Finding => "stderr",
            Channel::Log | Channel::Notice => "console",
        };
        let is_ours =
            !matches!(output.channel, Channel::Stdout | Channel::Stderr | Channel::Printf);
        let text = if is_ours { plain(&output.text) } else { output.text.clone() };
        if output.channel == Channel::Finding {
            self.report.clone_from(&text);
        }
        let related = output.finding.iter().flat_map(|it| &it.related).map(|(place, _)| place);
        for (place, text) in parts_by_place(&text, output.place.as_ref(), &Vec::from_iter(related))
        {
            let body = self.placed(json!({"category": category, "output": text}), place);
            self.client.event("output", body);
        }
    }

    pub fn exception_info(&mut self) -> Result<Value> {
        let stop = self.stop()?;
        let (kind, message) = match &stop.reason {
            Reason::Finding { kind, message } => (kind.name(), message),
            Reason::Signal(signal) => ("signal", signal),
            _ => bail!("The program has not stopped at a finding."),
        };
        let report = stop.item.map(|_| &self.report);
        Ok(json!({
            "exceptionId": kind,
            "description": message,
            "breakMode": "always",
            "details": {"message": message, "typeName": kind, "stackTrace": report},
        }))
    }
}

/// Cuts a report where it quotes another of its lines, so that each part can link to its own.
fn parts_by_place<'a>(
    report: &str,
    own: Option<&'a SourcePosition>,
    related: &[&'a SourcePosition],
) -> Vec<(Option<&'a SourcePosition>, String)> {
    let mut parts = vec![(own, String::new())];
    for line in report.split_inclusive('\n') {
        let number = line.split_once('|').and_then(|(number, _)| number.trim().parse().ok());
        let is_meant = |place: &&SourcePosition| {
            Some(place.line) == number
                || line.contains(&format!("{}:{}:", place.source.name, place.line))
        };
        let quoted = own.into_iter().chain(related.iter().copied()).find(is_meant);
        match parts.last_mut().filter(|(place, _)| quoted.is_none() || quoted == *place) {
            Some((_, text)) => *text += line,
            None => parts.push((quoted, line.into())),
        }
    }
    parts
}
