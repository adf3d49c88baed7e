//! A profile for scripts: the counts, and the shares that follow from them.

use oclemu_profile::{Counts, Profile};
use oclemu_report::Report;
use serde::Serialize;
use serde_json::{Value, json};

use super::advice::Advice;

const VERSION: u32 = 1;

/// The fields of `base`, and then those of `more`.
fn with(base: &impl Serialize, more: Value) -> Value {
    let mut value = json!(base);
    if let (Value::Object(fields), Value::Object(more)) = (&mut value, more) {
        fields.extend(more);
    }
    value
}

pub fn of(profile: &Profile, advice: &[Advice], report: &Report, printf: &[u8]) -> Value {
    let warp = profile.model.warp;
    let shares = |counts: &Counts| {
        json!({
            "flops_per_byte": counts.flops_per_byte(),
            "active_share": counts.active_share(warp),
            "coalescing": counts.coalescing(),
        })
    };
    let totals = profile.totals();
    let lines = profile.lines.iter().map(|line| with(line, shares(&line.counts)));
    let functions = profile.functions.iter().map(|it| with(it, shares(&it.counts)));
    let branches =
        profile.branches.iter().map(|it| with(it, json!({"active_share": it.active_share(warp)})));
    let accesses =
        profile.accesses.iter().map(|it| with(it, json!({"efficiency": it.efficiency()})));
    let buffers = profile.buffers.iter().map(|buffer| {
        let mut value = json!(buffer);
        value.as_object_mut().map(|fields| fields.shift_remove("heat"));
        value
    });
    json!({
        "version": VERSION,
        "model": profile.model,
        "kernels": profile.kernels,
        "totals": with(&totals, shares(&totals)),
        "lines": Value::from_iter(lines),
        "functions": Value::from_iter(functions),
        "branches": Value::from_iter(branches),
        "accesses": Value::from_iter(accesses),
        "buffers": Value::from_iter(buffers),
        "buffers_left_out": profile.buffers_left_out,
        "memory": profile.memory,
        "advice": advice,
        "findings": report.findings_json(),
        "finished": report.cut_short.is_none(),
        "printf": String::from_utf8_lossy(printf),
    })
}
