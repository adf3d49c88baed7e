//! Hands the findings of a session to the editors, as they come.

use oclemu_debug::protocol::{Event, Finding, Output, Reason, SourcePosition};
use oclemu_interp::{Kind, Level};

use crate::editor::last_run::{self, Problem, Run};

#[derive(Default)]
pub struct Problems(Run);

fn problem(place: &SourcePosition, message: &str) -> Option<Problem> {
    let (file, message) = (place.source.path.clone()?, message.into());
    Some(Problem { file, line: place.line, column: place.column, message, ..Problem::default() })
}

impl Problems {
    /// For a new run.
    pub fn clear(&mut self) {
        self.0 = Run::default();
        last_run::post(&self.0);
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Output(Output { finding: Some(finding), place, .. }) => {
                let Finding { kind, message, related } = &**finding;
                let related = related.iter().filter_map(|(place, text)| problem(place, text));
                self.add(*kind, place.as_ref(), message, related.collect());
            }
            // The host has printed that of a call itself.
            Event::Stopped(stop) if stop.item.is_none() => {
                if let (Reason::Finding { kind, message }, Some(frame)) =
                    (&stop.reason, &stop.frame)
                {
                    self.add(*kind, frame.place.as_ref(), message, Vec::new());
                }
            }
            _ => {}
        }
    }

    fn add(
        &mut self,
        kind: Kind,
        place: Option<&SourcePosition>,
        message: &str,
        related: Vec<Problem>,
    ) {
        let Some(new) = place.and_then(|place| problem(place, message)) else { return };
        let new = Problem { kind: kind.name().into(), related, ..new };
        let Run { findings, warnings, .. } = &mut self.0;
        let list = if kind.level() == Level::Warning { warnings } else { findings };
        if !list.iter().any(|it| (&it.kind, &it.file, it.line) == (&new.kind, &new.file, new.line))
        {
            list.push(new);
            last_run::post(&self.0);
        }
    }
}
