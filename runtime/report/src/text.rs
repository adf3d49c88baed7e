//! Records as a person reads them, and the wording of lists.

use oclemu_source::{Caption, Severity};
use serde_json::Value;

use crate::{Frame, LaunchFacts, Record};

const MAX_HOST_FRAMES: usize = 8;
const MAX_ARGUMENTS: usize = 12;

impl Record {
    /// The whole record, ending in an empty line.
    pub fn text(&self, colour: bool) -> String {
        let related = self.related.iter().filter(|_| self.is_in_host());
        let related = related.map(|related| match related.place.file.as_str() {
            "" => related.message.clone(),
            _ => format!("{}: {}", related.place, related.message),
        });
        let notes: Vec<_> = (self.internal.notes.iter().cloned())
            .chain(related)
            .chain(self.kernel_stack())
            .chain(self.facts.as_ref().zip(self.launch).map(|(facts, it)| launch_note(it, facts)))
            .chain(self.host_stack())
            .chain(self.made_up_note())
            .collect();
        let heading = self.debug.as_ref().map(|_| "to stop there in the debugger:".to_owned());
        let caption = Caption {
            severity: if self.is_warning() { Severity::Warning } else { Severity::Error },
            code: Some(&self.name()),
            message: &self.message,
            notes: &notes,
            help: &Vec::from_iter(self.help.iter().cloned().chain(heading)),
        };
        // The command stays outside the renderer, which would indent a line break inside its quotes.
        let command = self.debug.iter().map(|command| format!("  {command}\n"));
        format!(
            "{}{}\n",
            self.internal.excerpt.render(&caption, colour),
            String::from_iter(command)
        )
    }

    /// Places in a host have no column, and related ones are not in the excerpt.
    fn is_in_host(&self) -> bool {
        self.kernel.is_none() && self.place.column == 0
    }

    fn kernel_stack(&self) -> Option<String> {
        let kernel = self.kernel.as_ref()?;
        if self.stack.len() < 2 {
            // A kernel from C++ has a mangled name, and its function a readable one.
            let name = self.stack.first().map_or(kernel, |frame| &frame.function);
            return Some(format!("in kernel `{name}`"));
        }
        let frames = self.stack.iter().enumerate().map(|(depth, frame)| {
            let lead = if depth == 0 { "in" } else { "called from" };
            format!("{lead} `{}` at {}", frame.function, frame.place)
        });
        Some(frames.collect::<Vec<_>>().join("\n"))
    }

    fn host_stack(&self) -> Option<String> {
        let is_telling = |it: &&Frame| it.place.line > 0 || !matches!(&*it.function, "" | "_start");
        let verb = match self.kernel {
            Some(_) => "enqueued",
            None if self.is_in_host() => "called",
            None => "built",
        };
        let frames = self.host.iter().filter(is_telling).take(MAX_HOST_FRAMES).enumerate();
        let lines = frames.map(|(depth, frame)| match depth {
            0 => format!("{verb} by {frame}"),
            _ => format!("\n  from {frame}"),
        });
        Some(String::from_iter(lines)).filter(|text| !text.is_empty())
    }

    fn made_up_note(&self) -> Option<String> {
        let (verb, them) = match self.made_up.len() {
            0 => return None,
            1 => ("was", "it"),
            _ => ("were", "them"),
        };
        let names = listed(self.made_up.iter().map(|name| format!("`{name}`")));
        Some(format!("{names} {verb} made up; give {them} with --arg"))
    }
}

/// `launch 50: global size 64,64, group size 8,8; n = 100, tint = (1, 0, 0, 1)`
fn launch_note(number: u64, facts: &LaunchFacts) -> String {
    let sizes = |sizes: &[u64]| Vec::from_iter(sizes.iter().map(u64::to_string)).join(",");
    let (global, local) = (sizes(&facts.global), sizes(&facts.local));
    let mut note = format!("launch {number}: global size {global}, group size {local}");
    if facts.offset.iter().any(|&offset| offset != 0) {
        note += &format!(", offset {}", sizes(&facts.offset));
    }
    for (index, (name, value)) in facts.arguments.iter().enumerate().take(MAX_ARGUMENTS) {
        note += &format!("{}{name} = {}", if index == 0 { "\n" } else { ", " }, shown(value));
    }
    if facts.arguments.len() > MAX_ARGUMENTS {
        note += &format!(", and {} more in the report", facts.arguments.len() - MAX_ARGUMENTS);
    }
    note
}

fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(lanes) => format!("({})", Vec::from_iter(lanes.iter().map(shown)).join(", ")),
        number => number.to_string(),
    }
}

/// `a, b and c`
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
