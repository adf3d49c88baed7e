//! Device-side enqueue: runs the children of a launch, and theirs.
//!
//! A launch only logs its calls. When it has ended they take effect in their order, and the children
//! that are ready run one at a time, oldest first. That suits all three of the enqueue flags.

#![forbid(unsafe_code)]

mod captures;
mod commands;
mod log;
mod rivals;
mod wording;

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use oclemu_ir::enqueue::{Action, Site};
use oclemu_source::Span;

use self::commands::{CommandId, Commands};
pub use self::log::DeviceQueues;
use self::log::{Call, Caller, Child, Log, Record};
use self::rivals::Rivals;
use self::wording::Problem;
use crate::batch::Output;
use crate::{
    Argument, Buffer, Execution, Finding, Launch, LaunchError, Level, Options, Outcome, Purpose,
};

/// The most commands that may wait at once.
const MAX_COMMANDS: usize = 1 << 20;
/// With more than this, a caller is better served by no footprints at all.
const MAX_FOOTPRINTS: usize = 256;
/// How many generations a finding or a backtrace shows.
const MAX_PARENTS: usize = 8;

/// Runs a launch and its children to their end, or until they are cancelled or time out.
pub fn run(launch: &Launch, options: &Options) -> Result<Outcome, LaunchError> {
    run_with_children(launch, options, &crate::scheduler::run)
}

/// Has `run_alone` run a launch, and then each of its children.
pub fn run_with_children(
    launch: &Launch,
    options: &Options,
    run_alone: &dyn Fn(&Launch, &Options) -> Result<Outcome, LaunchError>,
) -> Result<Outcome, LaunchError> {
    let Some(mut family) = Family::of(launch, options)? else { return run_alone(launch, options) };
    let started = Instant::now();
    while let Some((launch, own)) = family.current() {
        if options.control.cancel.load(Relaxed) {
            family.abandon();
        } else if let Some(limit) = options.timeout.filter(|&limit| started.elapsed() > limit) {
            family.time_out(limit);
        } else {
            match run_alone(launch, own) {
                Ok(outcome) => drop(family.advance(outcome)?),
                Err(error) => family.fail(error)?,
            }
        }
    }
    Ok(family.outcome())
}

/// A call that led to a child launch.
#[derive(Clone, Debug)]
pub struct Parent {
    pub function: String,
    pub span: Span,
    pub work_item: [u64; 3],
}

/// A launch that can enqueue others, with all that come of it.
pub struct Family {
    root: Launch,
    options: Options,
    log: Log,
    commands: Commands,
    current: Option<Member>,
    launches: u64,
    rivals: Rivals,
    /// Tells what a pointer leads to, in any member.
    table: OnceCell<Result<Arc<Execution>, LaunchError>>,
    total: Outcome,
    /// How many of the findings are those of earlier members.
    earlier: usize,
}

struct Member {
    command: CommandId,
    launch: Launch,
    options: Options,
}

impl Family {
    /// `None` if the launch enqueues nothing, or is a member of a family already.
    pub fn of(launch: &Launch, options: &Options) -> Result<Option<Self>, LaunchError> {
        if launch.kernel.module().enqueues.is_none() || options.device_queues.log.is_some() {
            return Ok(None);
        }
        let (log, mut options) = (Log::new()?, options.clone());
        options.device_queues.log = Some(log.0.clone());
        log.start(0, launch, &options);
        Ok(Some(Self {
            root: launch.clone(),
            current: Some(Member {
                command: Commands::ROOT,
                launch: launch.clone(),
                options: options.clone(),
            }),
            options,
            log,
            commands: Commands::new(),
            launches: 1,
            rivals: Rivals::default(),
            table: OnceCell::new(),
            total: Outcome { finished: true, ..Outcome::default() },
            earlier: 0,
        }))
    }

    /// The launch that is to run now. [`run`] runs it without its children.
    pub fn current(&self) -> Option<(&Launch, &Options)> {
        self.current.as_ref().map(|member| (&member.launch, &member.options))
    }

    /// The calls that led to the current launch, the latest first, as far as they are worth showing.
    pub fn parents(&self) -> Vec<Parent> {
        let callers = self.current.iter().flat_map(|it| self.commands.callers(it.command));
        let parent = |Caller { site, work_item }| {
            let Site { function, span, .. } = &self.sites()[site];
            Parent { function: function.clone(), span: *span, work_item }
        };
        callers.take(MAX_PARENTS).map(parent).collect()
    }

    /// Takes in the outcome of the current launch, and finds the next. Gives the findings that
    /// this adds of its own.
    pub fn advance(&mut self, mut outcome: Outcome) -> Result<Vec<Finding>, LaunchError> {
        let parents = self.parents();
        let Some(member) = self.current.take() else { return Ok(Vec::new()) };
        let (mut found, mut taken) = (Vec::new(), Ok(()));
        if outcome.finished {
            found.extend(self.compare_with_rivals(&member, &outcome.footprints));
            if member.launch.kernel.module().enqueues.is_some() {
                taken = self.take_calls(&member).map(|findings| found.extend(findings));
            }
        }
        found.retain(|finding| self.options.checks.has(finding.kind));
        if member.command != Commands::ROOT {
            let inherited = self.root.arguments.len();
            for finding in outcome.findings.iter_mut().chain(&mut found) {
                finding.note_parents(&member.launch.range, &parents);
                finding.overruns.retain(|overrun| overrun.parameter < inherited);
                finding
                    .memory
                    .iter_mut()
                    .for_each(|it| _ = it.parameter.take_if(|at| *at >= inherited));
            }
        }
        self.earlier = self.total.findings.len();
        found.retain(|finding| self.add_finding(finding.clone()));
        taken.and(self.absorb(outcome)).or_else(|error| self.fail(error))?;
        if self.total.finished {
            self.commands.end_run(member.command);
            found.extend(self.choose_next()?);
        }
        Ok(found)
    }

    /// That of all the launches so far.
    pub fn outcome(&mut self) -> Outcome {
        std::mem::take(&mut self.total)
    }

    fn sites(&self) -> &[Site] {
        self.root.kernel.module().enqueues.as_ref().map_or(&[], |enqueues| &enqueues.sites)
    }

    fn table(&self) -> Result<&Execution, LaunchError> {
        let table =
            self.table.get_or_init(|| Execution::new(&self.root, &self.options, Purpose::Run));
        table.as_deref().map_err(Clone::clone)
    }

    fn abandon(&mut self) {
        (self.current, self.total.finished) = (None, false);
    }

    fn fail(&mut self, error: LaunchError) -> Result<(), LaunchError> {
        self.abandon();
        self.total.end_with(error)
    }

    fn time_out(&mut self, limit: Duration) {
        let caller = self.current.as_ref().and_then(|it| self.commands.callers(it.command).next());
        let problem = Problem::TimedOut { limit, launches: self.launches - 1 };
        self.total.findings.extend(caller.map(|caller| self.finding(caller, problem)));
        self.abandon();
    }

    fn take_calls(&mut self, member: &Member) -> Result<Vec<Finding>, LaunchError> {
        let records = self.log.read(&member.launch, self.sites(), self.root.arguments.len())?;
        let mut problems = Vec::new();
        let waiting = self.commands.ready_count();
        for record in records {
            if let Record { caller, call: Call::Command { child: Some(child), .. }, .. } = &record {
                let stray = self.clear_stray_pointers(caller.site, &child.captures)?;
                problems.extend(stray.map(|problem| (*caller, problem)));
            }
            let caller = record.caller;
            problems
                .extend(self.commands.apply(member.command, record).err().map(|it| (caller, it)));
        }
        self.commands.sort_ready_from(waiting);
        if self.commands.count() > MAX_COMMANDS {
            return Err(LaunchError::Limit(format!(
                "more than {MAX_COMMANDS} commands wait in the device queues, which is the limit"
            )));
        }
        Ok(self.findings(problems))
    }

    /// Returns whether it is new. One that an earlier member gave too is only counted.
    fn add_finding(&mut self, finding: Finding) -> bool {
        let earlier = &mut self.total.findings[..self.earlier];
        let Some(known) =
            earlier.iter_mut().find(|it| (it.kind, it.span) == (finding.kind, finding.span))
        else {
            self.total.findings.push(finding);
            return true;
        };
        known.count += finding.count;
        for overrun in finding.overruns {
            match known.overruns.iter_mut().find(|it| it.parameter == overrun.parameter) {
                Some(known) => known.bytes = known.bytes.max(overrun.bytes),
                None => known.overruns.push(overrun),
            }
        }
        false
    }

    fn absorb(&mut self, outcome: Outcome) -> Result<(), LaunchError> {
        let Outcome { findings, printf, finished, positions, warnings, mut footprints } = outcome;
        findings.into_iter().for_each(|finding| _ = self.add_finding(finding));
        let (total, record) = (&mut self.total, &mut self.options.record);
        (total.finished, total.positions) = (finished, positions);
        let warnings: Vec<_> =
            warnings.into_iter().filter(|it| !total.warnings.contains(it)).collect();
        total.warnings.extend(warnings);
        footprints.retain(|it| record.iter().any(|wanted| Arc::ptr_eq(wanted, &it.storage)));
        total.footprints.extend(footprints);
        if total.footprints.len() > MAX_FOOTPRINTS.max(record.len()) {
            (total.footprints, *record) = Default::default();
        }
        total.printf.extend(printf);
        if total.printf.len() > Output::MAX_PRINTED {
            total.printf.clear();
            return Err(LaunchError::Limit(format!(
                "kernel `{}` and its children have printed more than {} MB, which is the limit",
                self.root.kernel.module().kernel.name,
                Output::MAX_PRINTED >> 20
            )));
        }
        Ok(())
    }

    /// If nothing is left to run, gives the findings about how the family has ended.
    fn choose_next(&mut self) -> Result<Vec<Finding>, LaunchError> {
        let next = self.commands.next_child();
        for (address, times) in self.commands.take_times() {
            self.write_times(address, times)?;
        }
        let Some((command, site, child)) = next else { return Ok(self.conclude()) };
        let findings = self.total.findings.iter().filter(|it| it.kind.level() == Level::Finding);
        if findings.count() >= self.options.max_findings {
            self.abandon();
        } else {
            self.start(command, site, child)?;
        }
        Ok(Vec::new())
    }

    fn start(&mut self, command: CommandId, site: usize, child: Child) -> Result<(), LaunchError> {
        // They keep their places in the table, but a group's local memory ends with the group.
        let inherited = self.root.arguments.iter().map(|argument| match argument {
            Argument::Local(_) => Argument::Local(0),
            _ => argument.clone(),
        });
        let arguments = inherited
            .chain([Argument::Buffer(Buffer::whole(child.captures))])
            .chain(child.local_sizes.into_iter().map(Argument::Local));
        let kernel = self.root.kernel.child(site).expect("the log has found a block there");
        let launch = Launch { kernel, range: child.range, arguments: arguments.collect() };
        let mut options = Options { groups: Vec::new(), ..self.options.clone() };
        self.watch_for_rivals(command, &mut options)?;
        self.log.start(self.launches, &launch, &options);
        if self.sites().iter().any(|site| site.action == Action::CaptureTimes) {
            self.log.list_ended(self.commands.ended());
        }
        self.launches += 1;
        self.current = Some(Member { command, launch, options });
        Ok(())
    }

    fn conclude(&mut self) -> Vec<Finding> {
        let stuck = self.commands.stuck();
        self.total.finished = stuck.is_none() && !self.commands.has_failed();
        if self.commands.has_failed() {
            let warning =
                "a user event was given an error, so the children that wait for it did not run";
            self.total.warnings.push(warning.into());
        }
        let problems = stuck.map_or_else(|| self.commands.unreleased(), |it| vec![it]);
        let mut found = self.findings(problems);
        found.retain(|it| it.kind == crate::Kind::Hang || self.options.checks.has(it.kind));
        self.total.findings.extend(found.iter().cloned());
        found
    }

    /// The kernel's own store has checked the address.
    fn write_times(&self, address: u64, times: [Duration; 2]) -> Result<(), LaunchError> {
        let bytes = log::time_bytes(times);
        let pointer = self.table()?.resolve(address);
        let allocation = self.table()?.allocation(pointer.tag());
        if let Some((storage, start)) = allocation.storage().filter(|(it, _)| it.is_writable())
            && allocation.holds(pointer.offset(), bytes.len() as u64)
        {
            storage.write(start + pointer.offset() as usize, &bytes);
        }
        Ok(())
    }
}
