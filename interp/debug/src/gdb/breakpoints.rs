//! gdb's copies of the breakpoints that may lie in the host's code.
//!
//! gdb tests their conditions. The engine counts their hits, and so decides which of them act.

use std::path::Path;

use serde_json::Value;

use super::HostDebugger;
use super::frames::{GdbFrame, frame_of, is_in_users_code};
use super::process::Gdb;
use super::record::{Fields, quoted};
use crate::protocol::{
    Access, AddBreakpoint, Binding, Breakpoint, Breakpoints, ChangeBreakpoint, Channel, Context,
    CountHit, DeleteBreakpoint, Error, Event, Frame, Locate, Location, Log, Output, PlaceInHost,
    Reason, Result, SourcePosition, Spec, Trigger, Who,
};

const HOST_EXTENSIONS: [&str; 5] = [".c", ".cc", ".cpp", ".cxx", ".rs"];

#[derive(Default)]
pub(super) struct Copies {
    all: Vec<Copy>,
    /// The ids of those whose count of hits has risen since the last stop of a thread.
    pub hit: Vec<u32>,
    /// gdb's number for the breakpoint of `start`.
    at_main: Option<u32>,
}

struct Copy {
    id: u32,
    /// gdb's own number for it.
    number: u32,
    spec: Spec,
    hits: u64,
    place: Option<Frame>,
}

impl Copies {
    pub fn stop_at_main(&mut self, gdb: &Gdb, is_wanted: bool) -> Result<()> {
        if let Some(number) = self.at_main.take() {
            gdb.command(&format!("-break-delete {number}"))?;
        }
        if is_wanted {
            let inserted = gdb.command("-break-insert -t -f --qualified main")?;
            self.at_main = inserted["bkpt"].number("number");
        }
        Ok(())
    }
}

fn location_options(location: &Location) -> Option<String> {
    match location {
        Location::Function(name) => Some(format!("--function {}", quoted(name))),
        Location::Line { file, line } => {
            let file = file.as_ref().filter(|file| !file.ends_with(".cl"))?;
            Some(format!("--source {} --line {line}", quoted(file)))
        }
    }
}

fn locations(breakpoint: &Value) -> &[Value] {
    match breakpoint.list("locations") {
        [] if breakpoint.text("addr").starts_with("0x") => std::slice::from_ref(breakpoint),
        several => several,
    }
}

/// gdb also matches `reverse` with `std::reverse`, and moves a line of a kernel that the host keeps
/// in a string to the next function. Neither is meant.
fn is_meant(found: &Value, wanted: &Location) -> bool {
    match wanted {
        Location::Function(name) => {
            let symbol = found.text("at").trim_start_matches('<').split(['+', '>', '@']).next();
            let is_exact = symbol == Some(name) || frame_of(found).function == *name;
            is_exact || is_in_users_code(found)
        }
        Location::Line { line, .. } => {
            let text = || std::fs::read_to_string(found.text("fullname")).unwrap_or_default();
            found.number("line") == Some(*line) || !is_in_string(&text(), *line)
        }
    }
}

/// Whether a line of C or C++ starts a string, or continues one.
fn is_in_string(text: &str, line: u32) -> bool {
    let lines: Vec<_> = text.lines().take(line as usize).map(str::trim).collect();
    let Some((own, before)) = lines.split_last() else { return false };
    let delimits = |line: &&&str| line.contains("R\"") || line.ends_with("\";");
    let is_raw = before.iter().rfind(delimits).is_some_and(|line| !line.ends_with("\";"));
    is_raw || own.starts_with('"') || before.last().is_some_and(|line| line.ends_with('\\'))
}

impl HostDebugger {
    pub(super) fn add_breakpoint(&mut self, spec: Spec) -> Result<Breakpoint> {
        let mut refusal = None;
        if let Trigger::Watch { frame, .. } = spec.trigger
            && let Some(frame) = self.gdb_frame(Context { item: None, frame })
        {
            match self.watch(frame, &spec) {
                Ok(breakpoint) => return Ok(breakpoint),
                // It may name an argument of the kernel that is being launched.
                Err(error) => refusal = Some(error),
            }
        }
        let breakpoint = match (self.engine(AddBreakpoint { spec }), refusal) {
            (Ok(Breakpoint { id, binding: Binding::Pending(_), .. }), Some(refusal)) => {
                return self.engine(DeleteBreakpoint { id }).and(Err(refusal));
            }
            (added, refusal) => added.map_err(|error| refusal.unwrap_or(error))?,
        };
        let id = breakpoint.id;
        self.copy(breakpoint).or_else(|error| self.engine(DeleteBreakpoint { id }).and(Err(error)))
    }

    fn watch(&mut self, frame: GdbFrame, spec: &Spec) -> Result<Breakpoint> {
        let Trigger::Watch { expression, access, .. } = &spec.trigger else {
            return Err("That is no watchpoint.".into());
        };
        if spec.who != Who::Default || spec.launch.is_some() {
            return Err("The host's variables belong to no item, group or launch.".into());
        }
        let option = match access {
            Access::Write => "",
            Access::Read => "-r",
            Access::Any => "-a",
        };
        let made =
            self.gdb.command(&format!("-break-watch {frame} {option} {}", quoted(expression)))?;
        let number = made.as_object().and_then(|it| it.values().next()?.number("number"));
        let number = number.ok_or("gdb has made no watchpoint.")?;
        self.configure(number, spec).inspect_err(|_| self.delete_in_gdb(number))?;
        let breakpoint = self.engine(PlaceInHost { id: None, spec: spec.clone(), frame: None })?;
        let (id, spec) = (breakpoint.id, spec.clone());
        self.copies.all.push(Copy { id, number, spec, hits: 0, place: None });
        Ok(breakpoint)
    }

    /// Gives gdb a copy, if the breakpoint can lie in the host's code.
    fn copy(&mut self, breakpoint: Breakpoint) -> Result<Breakpoint> {
        let Breakpoint { id, spec, .. } = breakpoint.clone();
        let options = match &spec.trigger {
            Trigger::Code(location) if spec.who == Who::Default && spec.launch.is_none() => {
                location_options(location)
            }
            _ => None,
        };
        let Some(options) = options else { return Ok(breakpoint) };
        let inserted = self.gdb.command(&format!("-break-insert -f {options}"))?;
        let number = inserted["bkpt"].number("number").ok_or("gdb has made no breakpoint.")?;
        let place = self.choose_locations(&inserted["bkpt"], &spec);
        if let Err(error) = self.configure(number, &spec) {
            self.delete_in_gdb(number);
            let is_for_host = place.is_some() && matches!(breakpoint.binding, Binding::Pending(_));
            return if is_for_host { Err(error) } else { Ok(breakpoint) };
        }
        self.copies.all.push(Copy {
            id,
            number,
            spec: spec.clone(),
            hits: 0,
            place: place.clone(),
        });
        match place {
            Some(_) => self.engine(PlaceInHost { id: Some(id), spec, frame: place }),
            None => Ok(breakpoint),
        }
    }

    /// Turns off the locations that are not meant, and gives the first that is.
    fn choose_locations(&self, found: &Value, spec: &Spec) -> Option<Frame> {
        let Trigger::Code(wanted) = &spec.trigger else { return None };
        let (meant, others): (Vec<_>, Vec<_>) =
            locations(found).iter().partition(|location| is_meant(location, wanted));
        for location in others.iter().filter(|location| location.text("enabled") == "y") {
            let number = location.text("number");
            let only = if number.contains('.') { "" } else { ".1" };
            // One that stays on is passed when it is hit.
            let _ = self.gdb.command(&format!("-break-disable {number}{only}"));
        }
        let mut frame = frame_of(meant.first()?);
        if frame.function.is_empty() {
            frame.function = wanted.to_string();
        }
        Some(frame)
    }

    fn configure(&self, number: u32, spec: &Spec) -> Result<()> {
        let condition = spec.condition.as_deref().unwrap_or_default();
        self.gdb.console("", &format!("condition {number} {condition}"))?;
        let switch = if spec.enabled { "enable" } else { "disable" };
        self.gdb.command(&format!("-break-{switch} {number}")).map(drop)
    }

    pub(super) fn change_breakpoint(&mut self, change: ChangeBreakpoint) -> Result<Breakpoint> {
        let ChangeBreakpoint { id, spec } = change.clone();
        let Some(index) = self.copies.all.iter().position(|copy| copy.id == id) else {
            return self.engine(change);
        };
        let Copy { number, place, .. } = &self.copies.all[index];
        let is_watch = matches!(spec.trigger, Trigger::Watch { .. });
        match self.configure(*number, &spec) {
            Err(error) if is_watch || place.is_some() => return Err(error),
            _ => self.copies.all[index].spec = spec.clone(),
        }
        if is_watch {
            self.engine(PlaceInHost { id: Some(id), spec, frame: None })
        } else {
            self.engine(change)
        }
    }

    pub(super) fn remove_copy(&mut self, id: u32) {
        let removed: Vec<_> = self.copies.all.extract_if(.., |copy| copy.id == id).collect();
        removed.iter().for_each(|copy| self.delete_in_gdb(copy.number));
    }

    fn delete_in_gdb(&self, number: u32) {
        // gdb deletes a watchpoint itself when its variable is gone.
        let _ = self.gdb.command(&format!("-break-delete {number}"));
    }

    /// A copy has been hit, or has found code in a library that was just loaded.
    pub(super) fn copy_changed(&mut self, fields: &Value) -> Result<()> {
        let number = fields.number("number");
        let Some(index) = self.copies.all.iter().position(|copy| Some(copy.number) == number)
        else {
            return Ok(());
        };
        let place = self.choose_locations(fields, &self.copies.all[index].spec);
        let (copy, hits) = (&mut self.copies.all[index], fields.number("times").unwrap_or(0));
        if std::mem::replace(&mut copy.hits, hits) < hits {
            self.copies.hit.push(copy.id);
        }
        if place.is_some() && place != copy.place {
            let id = copy.id;
            copy.place.clone_from(&place);
            let known = self.engine(Breakpoints {})?.into_iter().find(|it| it.id == id);
            let spec = known.ok_or("The breakpoint is gone.")?.spec;
            let breakpoint = self.engine(PlaceInHost { id: Some(id), spec, frame: place })?;
            self.emit(Event::BreakpointChanged(Box::new(breakpoint)));
        }
        Ok(())
    }

    /// Why a thread that gdb has stopped should stay so, if it is for a breakpoint.
    pub(super) fn breakpoint_reason(
        &mut self,
        thread: u32,
        stop: &Value,
    ) -> Result<Option<Reason>> {
        let (frame, mut reason) = (&stop["frame"], None);
        for id in std::mem::take(&mut self.copies.hit) {
            let Some(copy) = self.copies.all.iter().find(|copy| copy.id == id) else { continue };
            let is_out_of_scope = stop.number("wpnum") == Some(copy.number);
            if is_out_of_scope
                || matches!(&copy.spec.trigger, Trigger::Code(wanted) if !is_meant(frame, wanted))
            {
                continue;
            }
            let Some(breakpoint) = self.engine(CountHit { id })? else { continue };
            match (&breakpoint.spec.log, &breakpoint.spec.trigger) {
                (Some(log), _) => {
                    self.log(GdbFrame { thread, level: 0 }, log, frame_of(frame).place)
                }
                (_, Trigger::Watch { .. }) => {
                    let value = |name| stop["value"][name].as_str().map(String::from);
                    let new = value("new").or_else(|| value("value")).unwrap_or_default();
                    let (breakpoint, old) = (Box::new(breakpoint), value("old"));
                    reason = reason.or(Some(Reason::Watch { breakpoint, old, new }));
                }
                _ => {
                    let temporary = breakpoint.spec.temporary;
                    reason = reason.or(Some(Reason::Breakpoint { id, temporary }));
                }
            }
        }
        let ended = self.copies.all.iter().find(|copy| stop.number("wpnum") == Some(copy.number));
        if let Some(id) = ended.map(|copy| copy.id) {
            self.remove_copy(id);
            self.engine(DeleteBreakpoint { id })?;
            self.emit(Event::BreakpointDeleted(id));
            reason = reason.or(Some(Reason::WatchEnded(id)));
        }
        let at_main = self.copies.at_main.take_if(|number| stop.number("bkptno") == Some(*number));
        Ok(reason.or(at_main.map(|_| Reason::Entry)))
    }

    fn log(&self, frame: GdbFrame, log: &Log, place: Option<SourcePosition>) {
        let show = |command: String| {
            let shown = self.gdb.console(&frame.to_string(), &command);
            shown.map_err(|error| format!("<error: {error}>"))
        };
        let text = match log {
            Log::Printf(arguments) => {
                show(format!("printf {arguments}")).unwrap_or_else(|it| it + "\n")
            }
            Log::Braces(text) => {
                let part = |(index, part): (usize, &str)| match index % 2 {
                    0 => part.to_owned(),
                    _ => show(format!("output {part}")).unwrap_or_else(|error| error),
                };
                text.split(['{', '}']).enumerate().map(part).chain(["\n".into()]).collect()
            }
        };
        self.emit(Event::Output(Output::new(Channel::Log, text, place)));
    }

    /// The engine knows only why a breakpoint is in no kernel. This adds why it is not in the host.
    pub(super) fn explain(&self, breakpoint: &mut Breakpoint) {
        let is_copied = self.copies.all.iter().any(|copy| copy.id == breakpoint.id);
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
                    "no host code that is loaded{so_far} was built from it with -g, and no kernel \
                     comes from it"
                ),
                None => format!("it is not in the host, and {reason}"),
            },
            _ => format!("the host has no such function{so_far}, and {reason}"),
        };
        breakpoint.missed = breakpoint.missed.is_some().then(|| reason.clone());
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
        let wanted = locate.location.clone().unwrap_or(Location::Function("main".into()));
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

#[cfg(test)]
mod tests {
    use super::is_in_string;

    #[test]
    fn the_lines_of_a_kernel_in_a_string_are_told_from_code() {
        let text = "auto a = R\"(\nkernel void k() {\n}\n)\";\nint b;\nchar *c =\n \"x\"\n \"y\";\n\nint d;";
        let inside = (1..=10).filter(|&line| is_in_string(text, line));
        assert_eq!(Vec::from_iter(inside), [2, 3, 4, 7, 8]);
    }
}
