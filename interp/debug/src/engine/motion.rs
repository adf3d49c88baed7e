//! Starting, moving and ending.

use std::rc::Rc;
use std::sync::Arc;

use oclemu_interp::Level;

use super::Engine;
use crate::catalog::Catalog;
use crate::client::Client;
use crate::loading::{Loaded, Unsettled};
use crate::machine::{Machine, Prepared, run_fast};
use crate::protocol::{
    self, Choose, ChooseAcross, Ending, Error, Event, Exit, Id, Kill, Motion, Reason, Result,
    Resume, Serve, StopAtEnd, Why,
};
use crate::run::{Movement, Phase, Progress, Run};

/// How many kernels stay prepared for stepping, from one launch to the next.
const MAX_KERNELS: usize = 32;
/// How many work-items that were chosen before are still listed as threads.
const MAX_VISITED: usize = 32;

impl Engine {
    pub(super) fn load(&mut self, loaded: Loaded, unsettled: Option<Unsettled>) {
        self.drop_local_watches();
        (self.run, self.movement, self.kernels) = Default::default();
        self.unsettled = unsettled;
        self.catalogs = vec![Rc::new(Catalog::new(loaded.program.clone()))];
        // If it cannot be opened, `Run` tries again and says why.
        self.run = self.open_root(loaded.clone(), [1, 1]).ok();
        self.loaded = Some(loaded);
        self.bind_anew();
    }

    pub(super) fn open(&mut self, loaded: Loaded, numbers: [u64; 2]) -> Result<Run> {
        let Loaded { program, launch, options, reporter } = loaded;
        let known =
            self.kernels.iter().position(|known| Arc::ptr_eq(&known.original, &launch.kernel));
        let prepared = known.map_or_else(
            || Prepared::new(program, launch.kernel.clone()),
            |index| self.kernels.remove(index),
        );
        self.kernels.insert(0, prepared.clone());
        self.kernels.truncate(MAX_KERNELS);
        let machine = Machine::new(prepared, launch, options, self.client.activity.clone())?;
        Ok(Run::new(machine, numbers, reporter, self.unsettled.clone()))
    }

    /// Sets the launch going, to its end or to its first line.
    pub(super) fn start_launch(&mut self) -> Result<()> {
        let to_entry = std::mem::take(&mut self.client.settings.stop_at_entry);
        let (run, client) = self.stopped()?;
        self.movement =
            Some(if to_entry { run.movement_to_entry(client)? } else { Movement::free() });
        Ok(())
    }

    pub(super) fn proceed(&mut self) -> Result<()> {
        let (Some(run), Some(movement)) = (&mut self.run, &mut self.movement) else {
            return Ok(());
        };
        let progress = run.proceed(&mut self.client, movement)?;
        if let Some(unsettled) = self.unsettled.take_if(|_| run.has_outgrown_buffers()) {
            return self.settle_and_restart(&unsettled);
        }
        match progress {
            Progress::Going => {}
            Progress::Stopped(reason) => self.stop(reason),
            Progress::Ended => {
                let is_wanted = self.client.settings.stop_at_end && self.host.return_to.is_none();
                if is_wanted && run.has_stopped() {
                    self.stop(Reason::Ended)
                } else {
                    self.end_launch()
                }
            }
        }
        Ok(())
    }

    /// After an interrupt, the buffers stay as far as they have grown, and the launch stops at once.
    fn settle_and_restart(&mut self, unsettled: &Unsettled) -> Result<()> {
        let Client { signals, activity, .. } = &self.client;
        activity.set(Some("Sizing the made-up buffers"));
        let (loaded, _) = (unsettled.loader)(&mut |launch, options| {
            run_fast(activity, launch, options, &mut || signals.is_interrupted())
        })?;
        self.client.notice("[The kernel has overrun a made-up buffer, so the launch starts again]");
        self.load(loaded, None);
        self.serve(protocol::Run { stop_at_entry: false })
    }

    pub(super) fn stop(&mut self, reason: Reason) {
        (self.movement, self.host.return_to) = (None, None);
        // An interrupt that came too late has nothing left to stop.
        let _ = self.client.signals.check();
        let stop = match self.run.as_mut().filter(|run| run.phase == Phase::Inside) {
            Some(run) => run.stop(&self.client, reason),
            None => protocol::Stop {
                reason,
                item: None,
                frame: self.host.frames().first().cloned(),
                same_frame: false,
            },
        };
        self.publish();
        self.client.event(Event::Stopped(Box::new(stop)));
    }

    fn end_launch(&mut self) {
        self.movement = None;
        let Some(outcome) = self.run.as_ref().map(Run::outcome) else { return };
        let outcome = match self.after_member(outcome) {
            Ok(Some(outcome)) => outcome,
            Ok(None) => return,
            Err(error) => return self.fail(error),
        };
        let Some(run) = &self.run else { return };
        if self.loaded.is_none() {
            return self.return_to_host(Ok(outcome));
        }
        outcome
            .warnings
            .iter()
            .for_each(|warning| self.client.notice(format_args!("warning: {warning}")));
        self.exit(Ending::Launch {
            kernel: run.name().into(),
            findings: outcome
                .findings
                .iter()
                .filter(|it| it.kind.level() == Level::Finding)
                .count(),
            finished: outcome.finished,
        });
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.movement = None;
        if self.loaded.is_some() {
            self.run = None;
            self.exit(Ending::Failed(error.0));
        } else {
            self.return_to_host(Err(error));
        }
    }

    pub(super) fn exit(&mut self, ending: Ending) {
        (self.client.settings.is_running, self.client.settings.is_held) = (false, false);
        let _ = self.client.signals.check();
        let missed = if matches!(ending, Ending::Killed | Ending::Failed(_)) {
            Vec::new()
        } else {
            self.missed()
        };
        self.publish();
        self.client.event(Event::Exited(Exit { ending, missed }));
    }

    fn switched_to(&mut self, item: Id) {
        self.visited.retain(|&visited| visited != item);
        self.visited.insert(0, item);
        self.visited.truncate(MAX_VISITED);
        self.client.settings.is_running = true;
        self.stop(Reason::Switched);
    }

    pub(super) fn wake(&mut self) {
        if self.movement.is_none() && self.client.signals.check().is_err() && self.is_host_running()
        {
            self.client.settings.is_held = true;
            self.stop(Reason::Interrupted);
        }
    }
}

impl Serve<protocol::Run> for Engine {
    fn serve(&mut self, call: protocol::Run) -> Result<()> {
        if let (Some(loaded), None) = (&self.loaded, &self.run) {
            self.run = Some(self.open_root(loaded.clone(), [1, 1])?);
        }
        let settings = &mut self.client.settings;
        (settings.chosen, settings.stop_at_entry) = (settings.preferred, call.stop_at_entry);
        (settings.is_running, settings.is_held) = (true, false);
        self.reset_breakpoints();
        match self.loaded {
            Some(_) => self.begin_launch(),
            None => Ok(()),
        }
    }
}

impl Serve<Resume> for Engine {
    fn serve(&mut self, resume: Resume) -> Result<()> {
        // A move that is refused must not decide where a later one ends.
        let return_to = self.host.return_to;
        self.resume(resume).inspect_err(|_| self.host.return_to = return_to)
    }
}

impl Engine {
    fn resume(&mut self, mut resume: Resume) -> Result<()> {
        if self.is_host_running() || self.movement.is_some() {
            return Err("The program is running. Interrupt it first.".into());
        }
        let has_ended = self.run.as_ref().is_some_and(|run| run.phase == Phase::Ended);
        if !(self.client.settings.is_running || resume.backwards && has_ended) {
            return Err("The program is not being run.".into());
        }
        self.plan_return(&mut resume);
        let Resume { motion, backwards, frame, count } = resume;
        if backwards {
            let (run, client) = self.stopped()?;
            let reason = run.reverse(client, &motion, frame, count)?;
            client.settings.is_running = true;
            self.stop(reason);
        } else if self.loaded.is_none() && !self.host.is_launching() {
            if !matches!(motion, Motion::Continue | Motion::Step | Motion::Next) {
                return Err(
                    "The host's own code is stepped only with --host. Use step to enter its next kernel."
                        .into(),
                );
            }
            self.client.settings.stop_at_entry |= motion != Motion::Continue;
            self.return_to_host(Err("No kernel is running.".into()));
        } else if has_ended {
            self.end_launch();
        } else {
            let catalog = self.catalog()?;
            let (run, client) = self.stopped()?;
            let movement = run.start_movement(client, &catalog, motion, frame, count.max(1))?;
            (self.client.settings.stop_at_entry, self.movement) = (false, Some(movement));
        }
        Ok(())
    }
}

impl Serve<Kill> for Engine {
    fn serve(&mut self, _: Kill) -> Result<()> {
        if !self.client.settings.is_running {
            return Err("The program is not being run.".into());
        }
        self.drop_local_watches();
        (self.run, self.movement) = (None, None);
        self.exit(Ending::Killed);
        Ok(())
    }
}

impl Serve<Choose> for Engine {
    fn serve(&mut self, Choose { item }: Choose) -> Result<bool> {
        let is_due = (self.loaded.is_some() || self.host.is_launching()) && self.movement.is_none();
        let mut goes = false;
        if let Some((run, id)) = self.run.as_mut().filter(|_| is_due).zip(item) {
            let work_item = run.work_item(id)?;
            goes = run.phase != Phase::Before;
            if goes {
                run.switch(&mut self.client, work_item)?;
            }
        }
        (self.client.settings.preferred, self.client.settings.chosen) = (item, item);
        item.into_iter().filter(|_| goes).for_each(|item| self.switched_to(item));
        Ok(goes)
    }
}

impl Serve<ChooseAcross> for Engine {
    fn serve(&mut self, ChooseAcross { item, frame }: ChooseAcross) -> Result<()> {
        let (run, client) = self.stopped()?;
        run.switch_across(client, run.work_item(item)?, frame)?;
        client.settings.preferred = Some(item);
        self.switched_to(item);
        Ok(())
    }
}

impl Serve<StopAtEnd> for Engine {
    fn serve(&mut self, StopAtEnd { enabled }: StopAtEnd) -> Result<()> {
        self.client.settings.stop_at_end = enabled;
        Ok(())
    }
}

impl Serve<Why> for Engine {
    fn serve(&mut self, Why { context, expression, go }: Why) -> Result<protocol::Origin> {
        let (run, client) = self.stopped()?;
        let (origin, has_moved) = run.why(client, context, &expression, go)?;
        if has_moved {
            client.settings.is_running = true;
            self.stop(Reason::Switched);
        }
        Ok(origin)
    }
}
