//! Turns a breach of the device's limits into the device's error, or into a warning.

use oclemu_device::Breach;
use oclemu_interp::Kind;

use crate::{HostStack, Platform, Result, error};

/// Fails with the first breach that the device's file refuses, and warns of those before it.
pub(crate) fn enforce(breaches: impl IntoIterator<Item = Breach>) -> Result<()> {
    for breach in breaches {
        if breach.is_refused() {
            return Err(error!(breach.code, "{}", breach.diagnostic.message));
        }
        warn(breach);
    }
    Ok(())
}

pub(crate) fn warn(Breach { diagnostic, sources, .. }: Breach) {
    let journal = &Platform::get().journal;
    if !journal.is_news(&format!("{:?} {}", diagnostic.span, diagnostic.message)) {
        return;
    }
    match sources {
        Some(sources) => journal.report_in_source(Kind::DeviceLimit, &diagnostic, &sources),
        None => {
            let (at, message) = (HostStack::capture(), diagnostic.message);
            let fault = journal.fault_at(&at, Kind::DeviceLimit, &message, message.clone());
            journal.report(oclemu_report::HostFault { help: diagnostic.help, ..fault });
        }
    }
}
