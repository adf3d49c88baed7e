//! Saves the chosen launches, each just before it runs.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_capture::{Capture, deliver};
use oclemu_interp::Options;

use super::{HostLaunch, LaunchResult, Rest, Tool};
use crate::{Platform, Settings};

struct Capturer {
    target: PathBuf,
    has_chosen: AtomicBool,
    has_passed_over: AtomicBool,
}

pub fn attach(settings: &Settings) -> Result<Option<Box<dyn Tool>>, String> {
    let new = |target| Capturer { target, has_chosen: false.into(), has_passed_over: false.into() };
    Ok(settings.host.capture.clone().map(|target| Box::new(new(target)) as _))
}

impl Tool for Capturer {
    fn run(&self, host: &HostLaunch, options: &Options, rest: Rest) -> LaunchResult {
        let (platform, kernel) = (Platform::get(), &host.launch.kernel.module().kernel.name);
        let flags = &platform.settings.host;
        // A trigger saves its launch in any case.
        let is_chosen = flags.captures(kernel, host.number) || !flags.trigger.is_empty();
        (if is_chosen { &self.has_chosen } else { &self.has_passed_over }).store(true, Relaxed);
        // On a real device, a launch is captured together with its results.
        if is_chosen && flags.on.is_none() {
            let capture = Capture::new(&host.program, &host.launch, options.sub_group_size)
                .with_shared_memory(&options.shared);
            match deliver(&capture, host.number, &self.target) {
                Ok(Some(path)) => platform.output.explain(format_args!("saved {}", path.display())),
                Ok(None) => {}
                Err(error) => {
                    let target = self.target.display();
                    platform.journal.fail(format!("cannot save a launch in {target}: {error}"));
                }
            }
        }
        rest(options)
    }

    fn before_exit(&self) {
        if self.has_passed_over.load(Relaxed) && !self.has_chosen.load(Relaxed) {
            let message = "--capture-kernel and --capture-launches chose none of the launches";
            Platform::get().output.warn(message);
        }
    }
}
