//! The object of `diff --json`.

use oclemu_diff::{BufferComparison, Number, Trace, Verdict, WrongElement};
use oclemu_report::{Place, Report, debug_command};
use serde_json::{Map, Value, json};

use super::host::{Different, Tally};
use super::{Compared, Judged, text};
use crate::data::Shown;

const VERSION: u32 = 1;

/// The fields of the device with the gravest verdict are repeated at the top.
pub(super) fn launch(compared: &Compared) -> Value {
    let mut object = compared.worst().map_or(json!({}), |judged| device(compared, judged));
    object["version"] = VERSION.into();
    object["kernel"] = compared.kernel.as_str().into();
    object["findings"] = compared.report.findings_json();
    object["devices"] = compared.devices.iter().map(|judged| device(compared, judged)).collect();
    object
}

pub(super) fn host(tally: &Tally, report: &Report) -> Value {
    let worst = tally.detailed.first();
    let mut object =
        worst.map_or(json!({ "version": VERSION, "verdict": null }), |it| launch(&it.1));
    let [identical, allowed, different] = tally.verdicts;
    object["findings"] = report.findings_json();
    object["launch"] = worst.map(|(number, _)| *number).into();
    object["finished"] = report.cut_short.is_none().into();
    object["launches"] = report.launches.into();
    let row = |it: &Different| {
        let detailed = tally.detailed.iter().find(|(number, _)| *number == it.number);
        let first = detailed.and_then(|(_, compared)| divergence(compared, compared.worst()?));
        json!({
            "launch": it.number, "kernel": it.kernel, "buffers": it.buffers,
            "first_divergence": first,
        })
    };
    object["different"] = tally.different.iter().map(row).collect();
    object["verdicts"] = json!({
        "identical": identical, "allowed": allowed, "different": different,
        "not_compared": tally.failures,
    });
    object
}

fn device(compared: &Compared, judged: &Judged) -> Value {
    let Judged { recording, comparison, .. } = judged;
    let buffers = comparison.buffers.iter().map(|it| (it.name.clone(), buffer(it)));
    let mut object = json!({
        "verdict": comparison.verdict().name(),
        "device": recording.device,
        "platform": recording.platform,
        "driver": recording.driver,
        "recorded": !judged.is_live,
        "varies": recording.varies,
        "buffers": buffers.collect::<Map<_, _>>(),
    });
    if comparison.verdict() == Verdict::Different {
        object["explained_by"] =
            compared.report.findings().iter().map(|it| it.kind.name()).collect();
        object["trace"] = trace_name(judged.trace.as_ref()).into();
        object["first_divergence"] = divergence(compared, judged).into();
    }
    object
}

fn trace_name(trace: Option<&Trace>) -> &'static str {
    match trace {
        Some(Trace::Found(_)) => "found",
        Some(Trace::Agrees) => "agrees",
        Some(Trace::Cut(_)) => "cut",
        Some(Trace::Vanished) => "vanished",
        Some(Trace::Preprocessor(_)) => "preprocessor",
        Some(Trace::Impossible(_)) => "impossible",
        None => "skipped",
    }
}

fn shown(number: Number) -> Shown {
    Shown(number.scalar, number.bits)
}

fn divergence(compared: &Compared, judged: &Judged) -> Option<Value> {
    let it = text::divergence(judged)?;
    let step = |(item, Place { file, line, .. }): &(_, Place)| json!({ "work_item": item, "file": file, "line": line });
    Some(json!({
        "file": it.place.file,
        "line": it.place.line,
        "device_line": it.device_place.line,
        "work_item": it.work_item,
        "variable": it.variable,
        "emulator": it.emulator.map(shown),
        "device": it.device.map(shown),
        "through": it.through.iter().map(step).collect::<Value>(),
        "note": text::caveat(judged),
        "debug": debug_command(&it.place, it.work_item, &compared.words),
    }))
}

fn buffer(buffer: &BufferComparison) -> Value {
    let bin = |(range, count): (Option<[u64; 2]>, u64)| json!({ "ulp": range, "count": count });
    json!({
        "verdict": buffer.verdict().name(),
        "values": buffer.scalars,
        "differing": buffer.differences.len(),
        "wrong": buffer.wrong().count(),
        "max_ulp": buffer.differences.iter().filter_map(|it| it.ulps).max().unwrap_or(0),
        "causes": buffer.causes().iter().map(|(cause, _)| cause.to_string()).collect::<Value>(),
        "worst": buffer.worst.iter().map(element).collect::<Value>(),
        "histogram": text::bins(buffer).into_iter().map(bin).collect::<Value>(),
    })
}

fn element(element: &WrongElement) -> Value {
    let writer = element.writer.as_ref();
    json!({
        "element": element.name,
        "index": element.position,
        "emulator": shown(element.emulator),
        "device": shown(element.device),
        "ulp": element.emulator.ulps(element.device),
        "work_item": writer.map(|it| it.work_item),
        "file": writer.map(|it| &it.place.file),
        "line": writer.map(|it| it.place.line),
    })
}
