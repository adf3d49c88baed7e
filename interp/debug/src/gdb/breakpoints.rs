//! gdb's copies of the breakpoints that may lie in the host's code.
//!
//! gdb tests their conditions. The engine counts their hits, and so decides which of them act.

use serde_json::Value;

use super::HostDebugger;
use super::frames::{GdbFrame, frame_of};
use super::locations::{is_meant, location_options, locations};
use super::process::Gdb;
use super::record::{Fields, quoted};
use crate::protocol::{
    Access, AddBreakpoint, Binding, Breakpoint, Breakpoints, ChangeBreakpoint, Channel, Context,
    CountHit, DeleteBreakpoint, Event, Frame, Log, Output, PlaceInHost, Reason, Result,
    SourcePosition, Spec, Trigger, Who,
};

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
    pub fn has(&self, id: u32) -> bool {
        self.all.iter().any(|copy| copy.id == id)
    }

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

    pub(super) fn delete_in_gdb(&self, number: u32) {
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
            let known = self.engine(Breakpoints { numbers: id..=id })?.pop();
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
}
