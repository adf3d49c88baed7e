//! Hands builds, launches and caught calls to the debug engine, if a debugger has asked for it.

mod python;

use std::sync::Arc;

use oclemu_debug::protocol::{self, Frame, Variable};
use oclemu_debug::{HostAccess, Link, Loaded, Question, Reporter, Stack};
use oclemu_frontend::Program;
use oclemu_interp::{Argument, LaunchError, Options, Outcome};
use oclemu_report::Report;
use opencl_sys::CL_OUT_OF_RESOURCES;
use parking_lot::Mutex;

use super::{HostLaunch, LaunchResult, Rest, Tool};
use crate::{HostFrame, HostStack, Memory, Platform, Settings, boundary, ensure, object};

pub fn attach(settings: &Settings) -> Result<Option<Box<dyn Tool>>, String> {
    let link = Link::connect(Arc::new(Host))
        .map_err(|error| format!("cannot reach the debugger: {error}"))?;
    let host = &settings.host;
    let names_some =
        !(host.launches.is_empty() && host.kernels.is_empty() && host.trigger.is_empty());
    link.iter().filter(|_| host.on.is_some() && names_some).for_each(Link::stop_at_launches);
    Ok(link.map(|link| Box::new(link) as _))
}

struct Host;

impl HostAccess for Host {
    fn memory_object(&self, handle: u64) -> Option<Argument> {
        let id = object::ID_AT.get()?(handle.try_into().ok()?)?;
        let memory = object::find::<Memory>(id, "").ok()?;
        Some(match memory.layout {
            Some(layout) => Argument::Image(memory.window(), layout),
            None => Argument::Buffer(memory.window()),
        })
    }

    fn is_script(&self, frame: &Frame) -> bool {
        frame.host_module.as_deref() == Some("python")
    }

    fn yield_interpreter(&self, wait: &mut dyn FnMut()) {
        python::without_lock(wait)
    }

    fn ask(
        &self,
        frame: &Frame,
        twins: usize,
        question: &Question,
    ) -> protocol::Result<Vec<Variable>> {
        python::ask(frame, twins, question)
    }
}

/// From the user's own call outwards.
fn frames(stack: HostStack) -> impl Stack {
    move || {
        let frames = stack.frames();
        let call_site = HostFrame::call_site(&frames).cloned();
        let own = frames.into_iter().skip_while(|frame| Some(frame) != call_site.as_ref());
        let own = own.take_while(|frame| !is_of_debugpy(frame));
        let convert = |HostFrame { function, module, place }| {
            Frame::of_host(
                function,
                module,
                place.as_ref().map(|(path, line)| (path.as_path(), *line)),
            )
        };
        own.map(convert).collect()
    }
}

/// debugpy starts the script, so its frames are the outermost.
fn is_of_debugpy(frame: &HostFrame) -> bool {
    let mut folders = frame.place.iter().flat_map(|(path, _)| path.parent()).flatten();
    folders.any(|folder| folder == "_pydevd_bundle")
}

impl Tool for Link {
    fn follows_host(&self) -> bool {
        true
    }

    fn before_call(&self, name: &'static str) -> crate::Result<()> {
        if self.is_calling() {
            // Any other would wait for the engine or the queue, which both wait for it.
            let is_harmless = ["clGet", "clRetain"].iter().any(|start| name.starts_with(start));
            ensure!(is_harmless, CL_OUT_OF_RESOURCES, "the debugger is inside another call");
        } else if self.catches_calls() {
            self.call(name, frames(HostStack::capture()));
        }
        Ok(())
    }

    fn is_calling(&self) -> bool {
        python::is_asking()
    }

    fn after_build(&self, program: &Arc<Program>) {
        self.built(program.clone());
    }

    fn after_misuse(&self, finding: &oclemu_report::Record) {
        self.fault(finding.kind, finding.message.clone(), frames(HostStack::capture()));
    }

    fn run(&self, host: &HostLaunch, options: &Options, rest: Rest) -> LaunchResult {
        let (journal, module) = (&Platform::get().journal, host.launch.kernel.module().clone());
        let text = oclemu_report::debugger_text(module, Vec::new(), journal.suppressions.clone());
        // The engine keeps its last launch, which must not keep the host's buffers.
        let shown = Arc::new((host.clone(), Mutex::new(Report::default())));
        let (running, checks) = (Arc::downgrade(&shown), options.checks);
        let reporter: Reporter = Arc::new(move |finding, is_shown| {
            if let Some(shown) = running.upgrade().filter(|_| is_shown && checks.has(finding.kind))
            {
                journal.keep_until_end(&shown.0, finding, &mut shown.1.lock());
            }
            text(finding)
        });
        let (program, launch) = (host.program.clone(), host.launch.clone());
        let loaded = Loaded { program, launch, options: options.clone(), reporter };
        let result = self.launch(loaded, host.number, frames(host.stack.clone()));
        journal.drop_kept(host, &shown.1.lock());
        let Some(result) = result else {
            if boundary::forks() > 0 {
                journal.warn_once("the debugger cannot stop the kernels of a forked process");
            }
            return rest(options);
        };
        let outcome = result.map_err(|error| LaunchError::Limit(error.0))?;
        journal.add_shown(host, &outcome.findings);
        Ok(Outcome { findings: Vec::new(), ..outcome })
    }
}
