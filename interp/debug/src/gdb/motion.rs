//! Starting and moving the host, and passing control between gdb and the engine.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::frames::GdbFrame;
use super::record::{Fields, Record};
use super::source::{joined_lines, source_of};
use super::{HostDebugger, State};
use crate::protocol::{
    self, EnterNextKernel, Error, Event, Kill, Motion, Reason, Result, Resume, Run, Stop,
    WaitingThread,
};

/// A move of one thread that gdb is making.
pub(super) struct Step {
    thread: u32,
    /// gdb's command for it, if it is more than the return to `depth`.
    command: Option<String>,
    /// The depth of the stack at which it ends.
    depth: usize,
    /// Whether it is returning to `depth` after a breakpoint that did not stop.
    is_returning: bool,
    /// The statement that it is to leave. gdb goes to and fro among the lines of a long call.
    statement: Option<Statement>,
    remaining: u64,
    shows_result: bool,
}

impl Step {
    fn returning(thread: u32, depth: usize) -> Self {
        let (command, statement) = (None, None);
        Self {
            thread,
            command,
            depth,
            is_returning: true,
            statement,
            remaining: 1,
            shows_result: false,
        }
    }
}

struct Statement {
    file: String,
    lines: RangeInclusive<u32>,
}

impl Statement {
    /// Nothing if the frame is at a statement of one line.
    fn at(frame: &Value) -> Option<Self> {
        let lines = joined_lines(&source_of(frame), frame.number("line")?);
        (lines.start() < lines.end()).then(|| Self { file: frame.text("fullname").into(), lines })
    }

    fn holds(&self, frame: &Value) -> bool {
        let is_inside = frame.number("line").is_some_and(|line| self.lines.contains(&line));
        is_inside && frame.text("fullname") == self.file
    }
}

pub(super) enum Deferred {
    Engine(Box<Stop>),
    Gdb(u32, Reason),
}

impl HostDebugger {
    pub(super) fn run(&mut self, Run { stop_at_entry }: Run) -> Result<()> {
        self.engines.activity.set(Some("Starting the program under gdb"));
        self.engine(Run { stop_at_entry: false })?;
        self.forget_process();
        if let Err(error) = self.attach(stop_at_entry) {
            self.engine(Kill {})?;
            self.engine_events.try_iter().for_each(drop);
            return Err(Error(format!("gdb cannot attach to the program: {error}")));
        }
        self.state = State::Running;
        Ok(())
    }

    /// The process is stopped before its first instruction.
    fn attach(&mut self, stop_at_main: bool) -> Result<()> {
        let has_process = || -> Result<bool> {
            let groups = self.gdb.command("-list-thread-groups")?;
            Ok(groups.list("groups").iter().any(|group| !group.text("pid").is_empty()))
        };
        // gdb may not have heard yet that the last one has ended.
        let start = Instant::now();
        while has_process()? && start.elapsed() < Duration::from_secs(5) {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.process = self.engines.process_id().ok_or("It has ended.")?;
        self.gdb.command(&format!("-target-attach {}", self.process))?;
        self.hold_threads()?;
        crate::system::end_stop(self.process);
        self.copies.stop_at_main(&self.gdb, stop_at_main)?;
        self.release_threads(None)
    }

    fn forget_process(&mut self) {
        self.forget_stop();
        (self.state, self.step, self.last_stop) = (State::Idle, None, None);
        self.deferred.clear();
    }

    fn forget_stop(&mut self) {
        self.frames = None;
        self.variables.clear(&self.gdb);
    }

    pub(super) fn resume(&mut self, resume: Resume) -> Result<()> {
        match self.state {
            State::Idle => Err("The program is not being run.".into()),
            State::Running | State::SteppingKernel => {
                Err("The program is running. Interrupt it first.".into())
            }
            State::InHost if resume.backwards => {
                Err("Only a kernel can be run backwards, not the host's code.".into())
            }
            State::InHost => self.resume_host(resume),
            State::InEngine => {
                let continues = resume.motion == Motion::Continue && !resume.backwards;
                self.engine(resume)?;
                self.state = State::SteppingKernel;
                if continues { self.go_on(None) } else { Ok(()) }
            }
        }
    }

    fn resume_host(&mut self, Resume { motion, frame, count, .. }: Resume) -> Result<()> {
        let host = self.frames.as_ref().ok_or("No thread is selected.")?;
        let (thread, level) = (host.thread, frame);
        let depth = self.depth(thread)?.saturating_sub(level);
        let by_line = |command: &str| -> Result<Step> {
            let selected = GdbFrame { thread, level };
            let found = self.gdb.command(&format!("-stack-info-frame {selected}"))?;
            let is_aimed = matches!(motion, Motion::Advance(_));
            Ok(Step {
                command: Some(command.into()),
                is_returning: level > 0,
                statement: Statement::at(&found["frame"]).filter(|_| !is_aimed),
                remaining: count,
                ..Step::returning(thread, depth)
            })
        };
        let step = match &motion {
            Motion::Continue => return self.go_on(None),
            Motion::Finish if depth < 2 => {
                return Err("\"finish\" not meaningful in the outermost frame.".into());
            }
            Motion::Finish => Step { shows_result: true, ..Step::returning(thread, depth - 1) },
            Motion::Step => by_line("step")?,
            Motion::Next => by_line("next")?,
            Motion::Until => by_line("until")?,
            Motion::Advance(location) => by_line(&format!("advance {location}"))?,
        };
        self.engine(EnterNextKernel { enabled: motion == Motion::Step })?;
        self.go_on(Some(step))
    }

    /// Lets every thread go on, one of them with a step, unless a stop is still to be reported.
    fn go_on(&mut self, step: Option<Step>) -> Result<()> {
        match self.deferred.pop_front() {
            Some(Deferred::Engine(stop)) => return self.stop_in_engine(*stop),
            Some(Deferred::Gdb(thread, reason)) => return self.stop_in_host(thread, reason),
            None => {}
        }
        step.iter().try_for_each(|step| self.take_step(step))?;
        self.forget_stop();
        (self.state, self.step) = (State::Running, step);
        self.release_threads(self.step.as_ref().map(|step| step.thread))
    }

    fn take_step(&self, Step { thread, command, depth, is_returning, .. }: &Step) -> Result<()> {
        let (level, command) = match command.as_ref().filter(|_| !is_returning) {
            Some(command) => (0, command.as_str()),
            None => (self.depth(*thread)?.saturating_sub(depth + 1), "finish"),
        };
        let frame = GdbFrame { thread: *thread, level };
        self.gdb.console(&frame.to_string(), &format!("{command} &")).map(drop)
    }

    pub(super) fn take_event(&mut self, mut event: Event) -> Result<()> {
        match event {
            Event::Stopped(stop) => return self.engine_stopped(stop),
            Event::LeftKernel(frame) => return self.return_to(frame),
            Event::Exited(ref mut exit) => {
                exit.missed.iter_mut().for_each(|breakpoint| self.explain(breakpoint));
                self.forget_process();
            }
            Event::BreakpointChanged(ref mut breakpoint) => {
                if !self.explain_change(breakpoint) {
                    return Ok(());
                }
            }
            Event::BreakpointDeleted(id) => self.remove_copy(id),
            Event::Output(_) => {}
        }
        self.emit(event);
        Ok(())
    }

    fn engine_stopped(&mut self, stop: Box<Stop>) -> Result<()> {
        let is_interrupt = matches!(stop.reason, Reason::Interrupted);
        if is_interrupt && self.engine(WaitingThread {})?.is_none() {
            let is_running = self.state == State::Running;
            if is_running {
                self.hold_threads()?;
            }
            // The engine would hold the host at its next launch. gdb holds it now.
            self.engine(Resume { motion: Motion::Continue, backwards: false, frame: 0, count: 1 })?;
            let first = self.gdb.threads()?.first().and_then(|thread| thread.number("id"));
            let thread =
                self.step.as_ref().map(|step| step.thread).or(first).filter(|_| is_running);
            return thread.map_or(Ok(()), |thread| self.stop_in_host(thread, Reason::Interrupted));
        }
        if self.state == State::InHost {
            self.deferred.push_back(Deferred::Engine(stop));
            return Ok(());
        }
        self.stop_in_engine(*stop)
    }

    fn stop_in_engine(&mut self, stop: Stop) -> Result<()> {
        let is_new = matches!(self.state, State::Running | State::InHost);
        (self.state, self.step, self.last_stop) = (State::InEngine, None, None);
        let held = if is_new { self.hold_call() } else { Ok(()) };
        self.emit(Event::Stopped(Box::new(stop)));
        held
    }

    fn hold_call(&mut self) -> Result<()> {
        self.forget_stop();
        self.hold_threads()?;
        self.engine(EnterNextKernel { enabled: false })?;
        self.frames = self.frames_of_call()?;
        Ok(())
    }

    /// The launch is over, and its thread is to stop in one of its frames.
    fn return_to(&mut self, frame: usize) -> Result<()> {
        let step = self.frames.as_ref().map(|host| {
            let (thread, level) = (host.thread, host.hidden + frame.min(host.frames.len() - 1));
            let depth = self.depth(thread)?.saturating_sub(level);
            Result::<_>::Ok(Step::returning(thread, depth))
        });
        if step.is_none() {
            self.notice(
                "gdb has no frame of the call that made this launch, so the program goes on.",
            );
        }
        self.go_on(step.transpose()?)
    }

    pub(super) fn take_record(&mut self, Record { class, fields }: Record) -> Result<()> {
        match class.as_str() {
            "breakpoint-modified" => self.copy_changed(&fields["bkpt"]),
            "passed" => {
                self.copies.hit.clear();
                Ok(())
            }
            "stopped" if self.state != State::Idle => match fields.number("thread-id") {
                Some(thread) => self.gdb_stopped(thread, &fields),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn gdb_stopped(&mut self, thread: u32, fields: &Value) -> Result<()> {
        let (cause, signal) = (fields.text("reason"), fields.text("signal-name"));
        let step = self.step.take_if(|step| step.thread == thread);
        let reason = match cause {
            // That is how gdb stops a thread when it is asked to, or attaches.
            "signal-received" | "" if signal == "0" || cause.is_empty() && step.is_none() => {
                self.step = self.step.take().or(step);
                return Ok(());
            }
            "signal-received" => {
                Some(Reason::Signal(format!("{signal}, {}", fields.text("signal-meaning"))))
            }
            _ => self.breakpoint_reason(thread, fields)?,
        };
        match (reason, step) {
            (Some(reason), _) if self.state == State::Running => self.stop_in_host(thread, reason),
            (Some(reason), _) => {
                self.deferred.push_back(Deferred::Gdb(thread, reason));
                Ok(())
            }
            (None, Some(step)) => self.follow_step(step, fields),
            (None, None) => {
                if self.state == State::Running {
                    self.gdb.release(thread);
                }
                Ok(())
            }
        }
    }

    /// The thread that steps has stopped, at its goal or at a breakpoint that does not act.
    fn follow_step(&mut self, mut step: Step, fields: &Value) -> Result<()> {
        let (thread, depth) = (step.thread, self.depth(step.thread)?);
        let enters = step.command.as_deref() == Some("step") && !step.is_returning;
        let (is_passing, frame) = (fields.text("reason").contains("point-"), &fields["frame"]);
        if depth > step.depth && !enters && (is_passing || step.is_returning) {
            step.is_returning = true;
        } else if step.is_returning && step.command.is_some() {
            step.is_returning = false;
        } else if depth == step.depth && step.statement.as_ref().is_some_and(|it| it.holds(frame)) {
            // The same command goes on from here.
        } else if step.remaining > 1 {
            (step.remaining, step.depth) = (step.remaining - 1, depth);
            step.statement = Statement::at(frame);
        } else if step.command.is_some() {
            return self.stop_in_host(thread, Reason::Step);
        } else {
            let text = fields["return-value"].as_str().filter(|_| step.shows_result);
            let value = text.map(|text| super::values::plain_value(text.into()));
            return self.stop_in_host(thread, Reason::Returned(value));
        }
        let taken = self.take_step(&step);
        self.step = Some(step);
        taken.or_else(|error| self.stop_in_host(thread, Reason::Step).and(Err(error)))
    }

    fn stop_in_host(&mut self, thread: u32, reason: Reason) -> Result<()> {
        self.forget_stop();
        self.hold_threads()?;
        (self.state, self.step) = (State::InHost, None);
        self.engine(EnterNextKernel { enabled: false })?;
        // What the program has printed comes before the stop.
        self.take_engine_events();
        let host = self.frames.insert(self.frames_of(thread)?);
        let frame = host.frames.first().cloned();
        let here = frame.as_ref().map(|frame| (thread, host.frames.len(), frame.function.clone()));
        let last = std::mem::replace(&mut self.last_stop, here.clone());
        if last.as_ref().is_some_and(|last| last.0 != thread) {
            self.notice(format_args!("[Switching to thread {thread}]"));
        }
        let stop = protocol::Stop { reason, item: None, frame, same_frame: last == here };
        self.emit(Event::Stopped(Box::new(stop)));
        Ok(())
    }

    pub(super) fn select_thread(&mut self, id: u32) -> Result<()> {
        if self.state != State::InHost {
            return Err("A thread can be chosen only at a stop in the host's code.".into());
        }
        if self.gdb.threads()?.iter().all(|thread| thread.number("id") != Some(id)) {
            return Err(Error(format!("The host has no thread {id}.")));
        }
        self.stop_in_host(id, Reason::Step)
    }
}
