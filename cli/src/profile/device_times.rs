//! The times that a real device has measured, under `--on`.

use std::time::Duration;

use oclemu_forward::DeviceTime;
use serde_json::{Value, json};

use super::figures::{Table, brief, percent};

pub fn table(times: &[(String, DeviceTime)]) -> Table {
    let total: u64 = times.iter().map(|(_, time)| time.nanoseconds).sum();
    let shown = |nanoseconds| format!("{:.1?}", Duration::from_nanos(nanoseconds));
    let row = |(kernel, DeviceTime { launches, nanoseconds }): &(String, DeviceTime)| {
        let share = percent(*nanoseconds as f64 / total.max(1) as f64);
        vec![
            kernel.clone(),
            brief(*launches),
            shown(*nanoseconds),
            shown(nanoseconds / launches),
            share,
        ]
    };
    Table {
        title: "Time on the device",
        word_columns: 1,
        heads: vec!["kernel", "launches", "time", "each", "share"],
        rows: times.iter().map(row).collect(),
    }
}

/// Lists them in a profile's JSON, and gives each of its kernels the sum for that name.
pub fn add_to(profile: &mut Value, times: &[(String, DeviceTime)]) {
    if times.is_empty() {
        return;
    }
    let seconds = |time: &DeviceTime| Duration::from_nanos(time.nanoseconds).as_secs_f64();
    for kernel in profile["kernels"].as_array_mut().into_iter().flatten() {
        if let Some((_, time)) = times.iter().find(|(name, _)| kernel["name"] == **name) {
            kernel["device_launches"] = time.launches.into();
            kernel["device_seconds"] = seconds(time).into();
        }
    }
    let row = |(name, time): &(String, DeviceTime)| json!({ "kernel": name, "launches": time.launches, "seconds": seconds(time) });
    profile["device_times"] = times.iter().map(row).collect();
}
