//! The checks, on faulty kernels and their clean twins.

mod cases;
mod faults;
mod mutations;
mod other_devices;
mod unset_model;

use serde_json::Value;

/// The kind and the line of each finding in the JSON of `oclemu run`.
fn kinds_and_lines(json: &Value) -> Vec<(String, u64)> {
    let findings = json["findings"].as_array().unwrap().iter();
    findings.map(|it| (it["kind"].as_str().unwrap().into(), it["line"].as_u64().unwrap())).collect()
}
