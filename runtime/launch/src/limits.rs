//! Holds a launch to the limits of the device that is imitated.

use anyhow::{Result, bail};
use oclemu_device::Breach;
use oclemu_interp::Kind;
use oclemu_report::{Context, Record, Report};

use crate::{Description, Prepared};

impl Description {
    /// Fails if the device's file refuses the launch, and otherwise notes the warnings.
    pub(crate) fn check_limits(&self, prepared: &mut Prepared) -> Result<()> {
        let (device, launch) = (&self.device, &prepared.launch);
        let breaches = device
            .is_imitated()
            .then(|| device.check_resources(launch).into_iter().chain(device.check_launch(launch)));
        self.note_breaches(breaches.into_iter().flatten(), &mut prepared.built)
    }

    pub(crate) fn note_breaches(
        &self,
        breaches: impl IntoIterator<Item = Breach>,
        report: &mut Report,
    ) -> Result<()> {
        for breach in breaches {
            if breach.is_refused() {
                bail!("the device refuses this launch: {}", breach.diagnostic.message);
            }
            if let Some(sources) =
                breach.sources.filter(|_| self.options.checks.has(Kind::DeviceLimit))
            {
                let context = Context::new(&sources, "");
                let record = Record::of_kind(Kind::DeviceLimit, &breach.diagnostic, &context);
                report.add(record, &self.suppressions);
            }
        }
        Ok(())
    }
}
