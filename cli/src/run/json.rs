//! The object that `run --json` prints. Buffers are streamed, as they may be large.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::Result;
use oclemu_interp::{Argument, Buffer, Outcome};
use oclemu_ir::{Scalar, Type, bits_from_bytes};
use oclemu_launch::ArgumentView;
use oclemu_report::Report;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::data::{self, Shown};
use crate::launch::Prepared;
use crate::terminal;

#[derive(Serialize)]
struct Json<'a> {
    version: u32,
    kernel: &'a str,
    findings: Value,
    warnings: Value,
    #[serde(serialize_with = "buffers")]
    buffers: &'a [ArgumentView],
    printf: Cow<'a, str>,
    global: &'a [u64],
    local: &'a [u64],
    made_up: Vec<String>,
    /// What was passed by value, or as the size of local memory.
    arguments: Value,
    silenced: u64,
    finished: bool,
    seconds: f64,
}

pub fn print(
    prepared: &Prepared,
    outcome: &Outcome,
    report: &Report,
    time: Duration,
) -> Result<()> {
    let (range, views) = (&prepared.launch.range, prepared.views());
    terminal::print_json(&Json {
        version: Report::VERSION,
        kernel: &prepared.module().kernel.name,
        findings: report.findings_json(),
        warnings: report.warnings_json(),
        buffers: &views,
        printf: String::from_utf8_lossy(&outcome.printf),
        global: &range.global[..range.dimensions as usize],
        local: &range.local[..range.dimensions as usize],
        made_up: prepared.made_up(),
        arguments: arguments(&views),
        silenced: report.silenced(),
        finished: outcome.finished,
        seconds: time.as_secs_f64(),
    })
}

fn buffers<S: Serializer>(views: &&[ArgumentView], serializer: S) -> Result<S::Ok, S::Error> {
    struct Values<'a>(Scalar, &'a Buffer);

    impl Serialize for Values<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(data::values(self.0, self.1).map(|bits| Shown(self.0, bits)))
        }
    }

    serializer.collect_map(
        views.iter().filter_map(|view| {
            Some((&view.input.name, Values(view.input.element, view.buffer()?)))
        }),
    )
}

fn arguments(views: &[ArgumentView]) -> Value {
    let entries = views.iter().filter_map(|ArgumentView { input, ty, argument, .. }| {
        let shown = |bits| serde_json::json!(Shown(input.element, bits));
        let value = match argument {
            Argument::Value(bytes) if matches!(ty, Type::Pointer { .. }) => {
                format!("{:#x}", bits_from_bytes(bytes)).into()
            }
            Argument::Value(bytes) if input.width == 1 => {
                data::elements(input.element, bytes).map(shown).next()?
            }
            Argument::Value(bytes) => data::elements(input.element, bytes).map(shown).collect(),
            Argument::Local(bytes) => (bytes / input.element_size()).into(),
            _ => return None,
        };
        Some((input.name.clone(), value))
    });
    entries.collect()
}
