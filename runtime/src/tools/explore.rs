//! `--explore`: runs each checked launch as other devices might, before it runs as usual.

use oclemu_interp::{Options, explore};

use super::{HostLaunch, LaunchResult, Rest, Tool};
use crate::{Platform, Settings};

struct Explorer;

pub(super) fn attach(settings: &Settings) -> Option<Box<dyn Tool>> {
    settings.host.explore.then(|| Box::new(Explorer) as _)
}

impl Tool for Explorer {
    fn run(&self, host: &HostLaunch, options: &Options, rest: Rest) -> LaunchResult {
        let Platform { device, settings, output, journal, .. } = Platform::get();
        let limit = |_, limit: u64| ["--open-group-size".into(), limit.to_string()];
        let is_open = host.is_group_size_open && settings.host.open_group_size.is_none();
        let is_sub_group_size_open = !Platform::get().is_sub_group_size_given;
        let flag = is_open.then_some(limit as fn(_, _) -> _);
        let freedom = device.freedom(&host.launch.range, is_sub_group_size_open, flag);
        let explored = explore(&host.launch, options, &freedom)?;
        let kernel = &host.launch.kernel.module().kernel.name;
        let note = format!("--explore: kernel `{kernel}`: {}", explored.summary);
        if journal.is_news(&note) {
            output.note(note);
        }
        let mut outcome = rest(options)?;
        explored.add_to(&mut outcome);
        Ok(outcome)
    }
}
