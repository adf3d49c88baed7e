//! Finding a line or a function in the host's code, and saying why one is not there.

use std::path::Path;

use serde_json::Value;

use super::HostDebugger;
use super::frames::{frame_of, is_in_users_code};
use super::record::{Fields, quoted};
use super::source::{is_in_string, source_of};
use crate::protocol::{
    Binding, Breakpoint, Error, Locate, Location, Result, SourcePosition, Trigger,
};

const HOST_EXTENSIONS: [&str; 5] = [".c", ".cc", ".cpp", ".cxx", ".rs"];

pub(super) fn location_options(location: &Location) -> Option<String> {
    let source =
        |file: &String| (!file.ends_with(".cl")).then(|| format!("--source {}", quoted(file)));
    Some(match location {
        Location::Function { file: None, name } => format!("--function {}", quoted(name)),
        Location::Function { file: Some(file), name } => {
            format!("{} --function {}", source(file)?, quoted(name))
        }
        Location::Line { file, line } => format!("{} --line {line}", source(file.as_ref()?)?),
    })
}

pub(super) fn locations(breakpoint: &Value) -> &[Value] {
    match breakpoint.list("locations") {
        [] if breakpoint.text("addr").starts_with("0x") => std::slice::from_ref(breakpoint),
        several => several,
    }
}

/// gdb also matches `reverse` with `std::reverse`, and moves a line of a kernel that the host keeps
/// in a string to the next function. Neither is meant.
pub(super) fn is_meant(found: &Value, wanted: &Location) -> bool {
    match wanted {
        Location::Function { name, .. } => {
            let symbol = found.text("at").trim_start_matches('<').split(['+', '>', '@']).next();
            let function = frame_of(found).function;
            // The C library's `exit` may have another name, such as `__GI_exit`.
            let is_in_scope = function.contains("::") || symbol.is_some_and(|it| it.contains("::"));
            !is_in_scope || symbol == Some(name) || function == *name || is_in_users_code(found)
        }
        Location::Line { line, .. } => {
            found.number("line") == Some(*line) || !is_in_string(&source_of(found), *line)
        }
    }
}

impl HostDebugger {
    /// The engine knows only why a breakpoint is in no kernel. This adds why it is not in the host.
    pub(super) fn explain(&self, breakpoint: &mut Breakpoint) {
        let is_copied = self.copies.has(breakpoint.id);
        let (Binding::Pending(reason), Trigger::Code(location), true) =
            (&mut breakpoint.binding, &breakpoint.spec.trigger, is_copied)
        else {
            return;
        };
        let so_far = if breakpoint.missed.is_some() { "" } else { " so far" };
        *reason = match location {
            Location::Line { file: Some(file), line } => match self.host_source(file) {
                Some(own) if !Path::new(&own).ends_with(file.trim_start_matches("./")) => {
                    format!("the host was built from another file of that name, {own}")
                }
                Some(_) => {
                    format!("the host has no code at line {line}, and no kernel has{so_far}")
                }
                None if HOST_EXTENSIONS.iter().any(|it| file.ends_with(it)) => format!(
                    "no host code{so_far} was built from that file with -g, and no kernel comes \
                     from it"
                ),
                None => format!("the host has no such file{so_far}; as for kernels, {reason}"),
            },
            Location::Function { name, .. } if name == "__cxa_throw" => {
                format!("the host has loaded no C++ library{so_far}")
            }
            _ => format!("the host has no such function{so_far}; as for kernels, {reason}"),
        };
        breakpoint.missed = breakpoint.missed.is_some().then(|| reason.clone());
    }

    /// Explains a breakpoint that the engine has changed, and says whether that is any news.
    pub(super) fn explain_change(&self, breakpoint: &mut Breakpoint) -> bool {
        let Binding::Pending(engines) = breakpoint.binding.clone() else { return true };
        self.explain(breakpoint);
        matches!(&breakpoint.binding, Binding::Pending(reason) if reason.ends_with(&engines))
    }

    /// The path of the host's source that has the same name as `file`, or is that file.
    fn host_source(&self, file: &str) -> Option<String> {
        let path = |name: &str| {
            let found = self.find(&Location::Line { file: Some(name.into()), line: 1 })?;
            Some(locations(&found).first()?.text("fullname").to_owned())
        };
        path(file).or_else(|| path(Path::new(file).file_name()?.to_str()?))
    }

    /// What gdb makes of a location.
    fn find(&self, location: &Location) -> Option<Value> {
        let options = location_options(location)?;
        let mut found = self.gdb.command(&format!("-break-insert -d {options}")).ok()?;
        self.delete_in_gdb(found["bkpt"].number("number")?);
        Some(found["bkpt"].take())
    }

    /// Looks among the kernels' sources, and then among the host's.
    pub(super) fn locate(&self, locate: Locate) -> Result<SourcePosition> {
        let wanted = locate.location.clone().unwrap_or(Location::function("main"));
        let in_host = || {
            let found = self.find(&wanted)?;
            let place = locations(&found).iter().find(|it| is_in_users_code(it))?;
            let line = if let Location::Line { line, .. } = wanted { Some(line) } else { None };
            frame_of(place)
                .place
                .map(|place| SourcePosition { line: line.unwrap_or(place.line), ..place })
        };
        self.engine(locate).or_else(|error: Error| in_host().ok_or(error))
    }
}
