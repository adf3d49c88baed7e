//! Saves the chosen launches, each just before it runs.

use std::path::PathBuf;

use oclemu_capture::{Capture, deliver};
use oclemu_interp::Options;

use super::{HostLaunch, LaunchResult, Rest, Tool};
use crate::{Platform, Settings};

struct Capturer {
    target: PathBuf,
}

pub fn attach(settings: &Settings) -> Result<Option<Box<dyn Tool>>, String> {
    Ok(settings.host.capture.clone().map(|target| Box::new(Capturer { target }) as _))
}

fn is_chosen(launch: &HostLaunch) -> bool {
    let flags = &Platform::get().settings.host;
    let (kernels, numbers) = (&flags.capture_kernel, &flags.capture_launches);
    (kernels.is_empty() || kernels.contains(&launch.launch.kernel.module().kernel.name))
        && (numbers.is_empty() || numbers.iter().any(|range| range.contains(&launch.number)))
}

impl Tool for Capturer {
    fn run(&self, host: &HostLaunch, options: &Options, rest: Rest) -> LaunchResult {
        if is_chosen(host) {
            let platform = Platform::get();
            let capture = Capture::new(&host.program, &host.launch, options.sub_group_size);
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
}
