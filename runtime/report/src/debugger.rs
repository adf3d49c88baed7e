//! Findings as a debugger shows them.

use std::sync::Arc;

use oclemu_interp::Finding;
use oclemu_ir::ValidModule;

use crate::{Context, Record, Report, Suppressions};

/// A function that gives the text of a finding, or nothing if it is silenced. The text offers no
/// command to debug it.
pub fn debugger_text(
    module: Arc<ValidModule>,
    made_up: Vec<String>,
    suppressions: Suppressions,
) -> impl Fn(&Finding) -> Option<String> + Send + Sync {
    move |finding| {
        let context = Context::new(&module.sources, &module.kernel.name);
        let record = Record::new(finding, &Context { made_up: &made_up, ..context });
        Report::default().add(record, &suppressions).map(|record| record.text(true))
    }
}
