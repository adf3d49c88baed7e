//! The table of breakpoints: adding, changing and binding them, and why some were never hit.

use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::Kind;

use super::Engine;
use crate::catalog::{self, Missing, any_of, nearest};
use crate::protocol::{
    Access, AddBreakpoint, Binding, Breakpoint, Breakpoints, ChangeBreakpoint, DeleteBreakpoint,
    Error, Event, Location, Result, Serve, Spec, StopOnFindings, Trigger, Who,
};

impl Engine {
    fn binding(&self, spec: &Spec) -> Binding {
        let bound = match &spec.trigger {
            Trigger::Code(location) => self.bind_code(location, spec.column),
            Trigger::Launch(Some(name)) => self.bind_kernel(name),
            Trigger::Watch { .. } => {
                Err(Missing::Unknown("no kernel has been launched yet".into()))
            }
            Trigger::Launch(None) | Trigger::Call(_) | Trigger::Nan | Trigger::Warning => {
                Ok(Binding::Armed)
            }
        };
        bound.unwrap_or_else(|missing| Binding::Pending(missing.reason()))
    }

    fn bind_code(&self, location: &Location, column: Option<u32>) -> Result<Binding, Missing> {
        let only = self.loaded.as_ref().map(|loaded| &***loaded.launch.kernel.module());
        let bindings = self.catalogs.iter().map(|catalog| {
            let mut blocks = only.into_iter().flat_map(|module| module.blocks());
            let found = catalog.find(location, column, only).or_else(|missing| {
                blocks.find_map(|it| catalog.find(location, column, Some(it)).ok()).ok_or(missing)
            });
            let found = found?.into_iter().take(1);
            let bound = |found: catalog::Found| {
                let place = catalog::place(catalog.sources(), found.statement)?;
                Some(Binding::Bound { place, function: found.name, moved: found.moved })
            };
            Ok(found.filter_map(bound).collect())
        });
        any_of(bindings).map(|mut bindings| bindings.swap_remove(0))
    }

    fn bind_kernel(&self, name: &str) -> Result<Binding, Missing> {
        let kernels = self
            .catalogs
            .iter()
            .flat_map(|catalog| catalog.program.kernels())
            .map(|kernel| kernel.name.as_str());
        Err(Missing::Unknown(match nearest(name, kernels) {
            Some(near) if near == name => return Ok(Binding::Armed),
            Some(near) => format!("there is no kernel \"{name}\" (did you mean {near}?)"),
            None if self.catalogs.is_empty() => "no program has been built yet".into(),
            None => format!("there is no kernel \"{name}\""),
        }))
    }

    fn rebind(&mut self, is_due: impl Fn(&Breakpoint) -> bool) {
        let is_ours = |it: &&Breakpoint| {
            !matches!(it.binding, Binding::InHost(_))
                && !matches!(it.spec.trigger, Trigger::Watch { .. })
        };
        let due = self.client.breakpoints.iter().filter(is_ours).filter(|it| is_due(it));
        for old in Vec::from_iter(due.cloned()) {
            let new = Breakpoint { binding: self.binding(&old.spec), ..old.clone() };
            let line = |binding: &Binding| match binding {
                Binding::Bound { place, function, .. } => {
                    (Some((place.source.clone(), place.line)), function.clone())
                }
                Binding::Pending(reason) => (None, reason.clone()),
                Binding::Armed | Binding::InHost(_) => (None, String::new()),
            };
            if line(&old.binding) != line(&new.binding) {
                self.client.event(Event::BreakpointChanged(Box::new(new.clone())));
            }
            self.client.breakpoints.set(new);
        }
    }

    pub(super) fn bind_pending(&mut self) {
        self.rebind(|breakpoint| matches!(breakpoint.binding, Binding::Pending(_)));
    }

    pub(super) fn bind_anew(&mut self) {
        self.rebind(|_| true);
    }

    /// For a new run. A host will build its programs again.
    pub(super) fn reset_breakpoints(&mut self) {
        for old in Vec::from_iter(self.client.breakpoints.iter().cloned()) {
            let is_lost = self.loaded.is_none() && !matches!(old.binding, Binding::InHost(_));
            let binding = if is_lost { self.binding(&old.spec) } else { old.binding };
            self.client.breakpoints.set(Breakpoint { binding, hits: 0, missed: None, ..old });
        }
    }

    /// Brings the launch, and the host's calls, in line with the table.
    pub(super) fn rearm(&mut self) {
        self.client.signals.catches_calls.store(self.client.breakpoints.catches_calls(), Relaxed);
        if let (Ok(catalog), Some(run)) = (self.catalog(), &mut self.run) {
            run.arm(&mut self.client, &catalog);
        }
    }

    /// The same, after a change to one breakpoint that had or has these `specs`. There may be very
    /// many on code, so a change to one of those does not go through the others.
    fn rearm_one(&mut self, id: u32, specs: &[&Spec]) {
        if !specs.iter().all(|spec| matches!(spec.trigger, Trigger::Code(_))) {
            self.rearm();
        } else if let (Ok(catalog), Some(run)) = (self.catalog(), &mut self.run) {
            run.arm_one(&self.client, &catalog, id);
        }
    }

    /// Deletes the watchpoints on the private and local memory of a launch that is over.
    pub(super) fn drop_local_watches(&mut self) {
        let watched = self.run.iter().flat_map(|run| &run.armed.watched);
        let local: Vec<_> =
            watched.filter(|(_, watched)| !watched.outlives_launch()).map(|(id, _)| *id).collect();
        for id in local {
            if self.client.breakpoints.has(id) {
                self.client
                    .notice(format_args!("Watchpoint {id} deleted because its launch has ended."));
                self.client.retire(id);
            }
        }
    }

    pub(super) fn missed(&self) -> Vec<Breakpoint> {
        let unhit = self.client.breakpoints.iter().filter(|breakpoint| breakpoint.hits == 0);
        unhit
            .map(|breakpoint| Breakpoint {
                missed: Some(why_missed(breakpoint)),
                ..breakpoint.clone()
            })
            .collect()
    }

    pub(super) fn add_breakpoint(&mut self, spec: Spec, binding: Binding) -> Breakpoint {
        let settings = &mut self.client.settings;
        settings.last_id += 1;
        let breakpoint = Breakpoint { id: settings.last_id, spec, binding, hits: 0, missed: None };
        self.client.breakpoints.set(breakpoint.clone());
        self.rearm_one(breakpoint.id, &[&breakpoint.spec]);
        breakpoint
    }

    /// Refuses what could never work, and puts a watchpoint in force.
    fn admit(&mut self, id: u32, spec: &Spec) -> Result<Option<Binding>> {
        let is_narrowed = spec.who != Who::Default;
        match &spec.trigger {
            Trigger::Call(_) if self.loaded.is_some() => {
                return Err("There is no host program to make that call.".into());
            }
            Trigger::Call(_) | Trigger::Nan | Trigger::Warning
                if is_narrowed || spec.condition.is_some() =>
            {
                return Err("This catchpoint takes no condition, item or group.".into());
            }
            Trigger::Launch(_) if is_narrowed => {
                return Err("A launch is caught for no item or group.".into());
            }
            Trigger::Watch { .. } if self.movement.is_some() => {
                return Err("The kernel is running. Interrupt it first.".into());
            }
            _ => {}
        }
        let (catalog, has_host) = (self.catalog(), self.loaded.is_none());
        let (Some(run), Ok(catalog)) = (&mut self.run, catalog) else { return Ok(None) };
        match spec.who {
            Who::Item(item) if !has_host => drop(run.work_item(item)?),
            Who::Group(group) if !has_host => drop(run.space().group(group)?),
            _ => {}
        }
        run.check_expressions(&catalog, spec)?;
        run.watch(id, spec)?;
        Ok(matches!(spec.trigger, Trigger::Watch { .. }).then_some(Binding::Armed))
    }
}

fn why_missed(Breakpoint { spec, binding, missed, .. }: &Breakpoint) -> String {
    let is_narrowed = spec.condition.is_some() || spec.who != Who::Default;
    match (binding, &spec.trigger, missed) {
        (Binding::Pending(reason), ..) => reason.clone(),
        _ if !spec.enabled => "it is disabled".into(),
        (.., Some(reason)) => reason.clone(),
        (Binding::InHost(Some(_)), ..) if is_narrowed => "its condition was never true".into(),
        (Binding::InHost(Some(_)), ..) => "the host never reached it".into(),
        (Binding::Bound { function, .. }, ..) => match spec.launch {
            Some(number) => format!("there was no launch {number} that runs {function}"),
            None => format!("no kernel that runs {function} was launched while it was set"),
        },
        (_, Trigger::Watch { .. }, _) if is_narrowed => "no access met its conditions".into(),
        (_, Trigger::Watch { access: Access::Write, .. }, _) => "nothing changed it".into(),
        (_, Trigger::Watch { access: Access::Read, .. }, _) => "nothing read it".into(),
        (_, Trigger::Watch { .. }, _) => "nothing touched it".into(),
        (_, Trigger::Call(_), _) => "the host never made that call".into(),
        (_, Trigger::Nan, _) => "no NaN was made".into(),
        (_, Trigger::Warning, _) => "there was no warning".into(),
        _ => "there was no such launch".into(),
    }
}

impl Serve<AddBreakpoint> for Engine {
    fn serve(&mut self, AddBreakpoint { spec }: AddBreakpoint) -> Result<Breakpoint> {
        let id = self.client.settings.last_id + 1;
        let binding = self.admit(id, &spec)?.unwrap_or_else(|| self.binding(&spec));
        Ok(self.add_breakpoint(spec, binding))
    }
}

impl Serve<ChangeBreakpoint> for Engine {
    fn serve(&mut self, ChangeBreakpoint { id, spec }: ChangeBreakpoint) -> Result<Breakpoint> {
        let old = self.client.breakpoints.get(id)?.clone();
        let is_moved = old.spec.trigger != spec.trigger;
        if let Some(run) = self.run.as_mut().filter(|_| is_moved) {
            run.armed.watched.retain(|watched| watched.0 != id);
        }
        let is_new = is_moved
            || (&old.spec.condition, &old.spec.log, old.spec.who)
                != (&spec.condition, &spec.log, spec.who);
        let admitted = if is_new { self.admit(id, &spec)? } else { None };
        let binding = admitted
            .unwrap_or_else(|| if is_moved { self.binding(&spec) } else { old.binding.clone() });
        let breakpoint = Breakpoint { spec, binding, ..old };
        self.client.breakpoints.set(breakpoint.clone());
        self.rearm_one(id, &[&old.spec, &breakpoint.spec]);
        Ok(breakpoint)
    }
}

impl Serve<DeleteBreakpoint> for Engine {
    fn serve(&mut self, DeleteBreakpoint { id }: DeleteBreakpoint) -> Result<()> {
        let deleted = self.client.breakpoints.remove(id)?;
        self.rearm_one(id, &[&deleted.spec]);
        Ok(())
    }
}

impl Serve<Breakpoints> for Engine {
    fn serve(&mut self, Breakpoints { numbers }: Breakpoints) -> Result<Vec<Breakpoint>> {
        Ok(self.client.breakpoints.range(numbers).cloned().collect())
    }
}

impl Serve<StopOnFindings> for Engine {
    fn serve(&mut self, StopOnFindings { kinds }: StopOnFindings) -> Result<()> {
        if let Some(unknown) = kinds.iter().find(|name| Kind::from_name(name).is_none()) {
            return Err(Error(format!("No kind of finding is named \"{unknown}\".")));
        }
        self.client.settings.stop_on = Some(kinds);
        Ok(())
    }
}
