//! One launch under the debugger.
//!
//! Only the groups in which something is to be seen are stepped. To find them, a survey runs
//! the launch at full speed, with every check on and a probe for each breakpoint.

mod across;
mod armed;
mod backward;
mod buffers;
mod findings;
mod forward;
mod halt;
mod items;
mod look;
mod schedule;
mod skip;
mod survey;
mod switch;
mod watch;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use oclemu_interp::{Finding, Outcome, Parent, WorkItem};

pub(crate) use armed::ArmedBreakpoints;
pub(crate) use forward::{Movement, Progress};
pub(crate) use watch::Watched;

use crate::catalog;
use crate::client::Client;
use crate::code::printf::Formats;
use crate::code::probe::ExecutionPoint;
use crate::code::{Code, StopPointId};
use crate::loading::{Reporter, Unsettled};
use crate::machine::{Group, Machine, StackFrame, View};
use crate::numbering::Numbering;
use crate::protocol::{
    Channel, Context, Error, Frame, Id, Location, Reason, Result, Spec, Stop, Trigger,
};
use crate::timeline::{History, Timeline};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Nothing has run. Arguments and buffers can be read.
    Before,
    Inside,
    Ended,
}

pub(crate) struct Run {
    pub machine: Rc<Machine>,
    /// Among all launches, and among those of its kernel. Both count from 1.
    pub number: u64,
    pub number_of_kernel: u64,
    /// The calls that led to it, if it is a child launch.
    pub parents: Vec<Parent>,
    pub phase: Phase,
    pub armed: ArmedBreakpoints,
    timeline: Timeline,
    /// The work-item in view, which is one of the current group.
    focus: Option<WorkItem>,
    /// A group at its first line, for looking at the arguments while no work-item is in view.
    stand_in: OnceCell<Result<Group>>,
    formats: OnceCell<Formats>,
    survey: Option<survey::Survey>,
    /// How long the next survey runs before it is cut short to see its findings.
    next_glance: std::time::Duration,
    /// Whether the last survey ended in a hang, a time-out or too many findings.
    cannot_finish: bool,
    findings: findings::Findings,
    /// Races of the current group with others, which stop at its first such access.
    foreign_races: Vec<Finding>,
    /// Watchpoints that other work-items set off at the present tick.
    watch_hits: VecDeque<watch::WatchHit>,
    /// Where to go on from, after a visit to a finding in the past.
    resume_from: Option<History>,
    /// The work-item and the frame of the last stop.
    last_stop: Option<(WorkItem, u64)>,
    /// That of the last stop inside the kernel, to which another work-item is taken.
    last_point: ExecutionPoint,
}

impl Run {
    pub fn new(
        machine: Machine,
        [number, number_of_kernel]: [u64; 2],
        reporter: Reporter,
        unsettled: Option<Unsettled>,
    ) -> Self {
        let machine = Rc::new(machine);
        Self {
            timeline: Timeline::new(machine.clone()),
            number,
            number_of_kernel,
            parents: Vec::new(),
            phase: Phase::Before,
            armed: ArmedBreakpoints::default(),
            focus: None,
            stand_in: OnceCell::new(),
            formats: OnceCell::new(),
            survey: None,
            next_glance: survey::FIRST_GLANCE,
            cannot_finish: false,
            foreign_races: Vec::new(),
            watch_hits: VecDeque::new(),
            findings: findings::Findings::new(
                reporter,
                machine.code.original.sources.clone(),
                unsettled,
            ),
            resume_from: None,
            last_stop: None,
            last_point: ExecutionPoint::new(),
            machine,
        }
    }

    pub fn code(&self) -> &Code {
        &self.machine.code
    }

    pub fn space(&self) -> Numbering {
        self.machine.space
    }

    pub fn name(&self) -> &str {
        &self.code().original.kernel.name
    }

    /// After a kernel's name, a launch's number counts that kernel's launches.
    pub fn is_launch(&self, number: u64, spec: &Spec) -> bool {
        match &spec.trigger {
            Trigger::Launch(Some(name)) | Trigger::Code(Location::Function { name, .. })
                if name == self.name() =>
            {
                number == self.number_of_kernel
            }
            _ => number == self.number,
        }
    }

    /// The work-item that plain breakpoints are for: the one that the user named, or else the last
    /// to stop, if this launch runs it.
    pub fn chosen(&self, client: &Client) -> Option<WorkItem> {
        client
            .settings
            .preferred
            .into_iter()
            .chain(client.settings.chosen)
            .find_map(|id| self.work_item(id).ok())
    }

    pub fn work_item(&self, id: Id) -> Result<WorkItem> {
        let work_item = self.space().work_item(id)?;
        match self.machine.groups().contains(work_item.group) {
            true => Ok(work_item),
            false => Err(Error(format!("Work-item {id} is in a group that --groups leaves out."))),
        }
    }

    /// A work-item of a group that is current or parked.
    fn view_of(&self, work_item: WorkItem) -> Option<View<'_>> {
        Some(View {
            machine: &self.machine,
            group: self.timeline.live(work_item.group)?,
            lane: work_item.local,
        })
    }

    /// The frames of the work-item in view, innermost first; none if it has finished.
    fn stack(&self) -> Vec<StackFrame> {
        self.focus
            .and_then(|work_item| self.view_of(work_item))
            .map_or(Vec::new(), |view| view.stack())
    }

    /// The work-item and the stop point whose names an expression sees. Without a kernel's frame,
    /// those are the kernel's arguments.
    fn scope_of(&self, context: Context) -> Result<(View<'_>, StopPointId)> {
        let work_item = context.item.map(|id| self.work_item(id)).transpose()?.or(self.focus);
        let view = work_item.and_then(|work_item| self.view_of(work_item));
        if let (Some(id), None) = (context.item, &view) {
            return Err(Error(format!("Work-item {id} is not running. Choose it to see it.")));
        }
        match view.and_then(|view| {
            Some((view, self.levels(&view.stack()).nth(context.frame)?.stop_point))
        }) {
            Some(found) => Ok(found),
            None if self.is_parents_frame(context) => {
                Err("That launch has ended. Its variables are gone, but for those that the block captured.".into())
            }
            None => Ok((self.stand_in_view()?, self.code().first(self.code().original.entry))),
        }
    }

    fn is_parents_frame(&self, context: Context) -> bool {
        !self.parents.is_empty()
            && self.frames(context.item).is_ok_and(|all| context.frame < all.len())
    }

    fn stand_in_view(&self) -> Result<View<'_>> {
        let group =
            self.stand_in.get_or_init(|| self.machine.stand_in()).as_ref().map_err(Clone::clone)?;
        Ok(View { machine: &self.machine, group, lane: 0 })
    }

    fn frame(&self, stop_point: StopPointId) -> Frame {
        self.frames_at(stop_point).next().expect("a stop point has a frame of its own")
    }

    /// A stop point's frame, after those of the calls that a compiler of SPIR-V has inlined there.
    fn frames_at(&self, stop_point: StopPointId) -> impl Iterator<Item = Frame> {
        let (code, sources) = (self.code(), &self.code().original.sources);
        sources.frames(&code.function(stop_point).name, code[stop_point].span).map(
            |(function, span)| Frame {
                function: function.into(),
                place: catalog::place(sources, span),
                host_module: None,
            },
        )
    }

    /// The level of each frame that is shown. An inlined call shares that of its caller.
    fn levels(&self, stack: &[StackFrame]) -> impl Iterator<Item = StackFrame> {
        let (code, sources) = (self.code(), &self.code().original.sources);
        stack.iter().flat_map(move |&level| {
            sources.frames("", code[level.stop_point].span).map(move |_| level)
        })
    }

    /// Makes a work-item the one in view, and the chosen one.
    fn look_at(&mut self, client: &mut Client, work_item: WorkItem) {
        (self.focus, self.phase) = (Some(work_item), Phase::Inside);
        client.settings.chosen = Some(self.space().id(work_item));
    }

    /// Whether the user has seen a work-item of this launch.
    pub fn has_stopped(&self) -> bool {
        !self.last_point.is_empty()
    }

    /// Describes the present stop.
    pub fn stop(&mut self, client: &Client, reason: Reason) -> Stop {
        self.flush(client);
        let level = self.stack().first().copied();
        let is_own = level.is_some() && !matches!(reason, Reason::Switched);
        if let Some(view) =
            self.focus.filter(|_| is_own).and_then(|work_item| self.view_of(work_item))
        {
            self.last_point = self.line_point(&view);
        }
        let here = self.focus.zip(level.map(|level| level.frame));
        let same_frame = std::mem::replace(&mut self.last_stop, here) == here;
        let item = self.focus.map(|work_item| self.space().id(work_item));
        Stop { reason, item, frame: level.map(|level| self.frame(level.stop_point)), same_frame }
    }

    fn flush(&mut self, client: &Client) {
        let output = self.timeline.take_output();
        if output.is_empty() {
            return;
        }
        let (text, module) = (String::from_utf8_lossy(&output), &self.machine.code.original);
        let formats = self.formats.get_or_init(|| Formats::of(module));
        let lines: Vec<_> =
            text.split_inclusive('\n').map(|line| (formats.origin(line), line)).collect();
        for part in lines.chunk_by(|a, b| a.0 == b.0) {
            let place = part[0].0.and_then(|span| catalog::place(&module.sources, span));
            client.output(Channel::Printf, part.iter().map(|line| line.1).collect(), place);
        }
    }

    /// Puts memory back as it was before the launch.
    pub fn undo(&mut self) -> Result<()> {
        self.timeline.seek(&[])
    }

    /// What the launch came to. Its `printf` output has been shown.
    pub fn outcome(&self) -> Outcome {
        self.findings.outcome(self.machine.options.checks)
    }
}
