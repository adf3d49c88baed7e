//! The device's own time for each kernel, for `profile --on`.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use oclemu_runtime::{ProfileRequest, foreign};
use opencl_sys::*;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::driver::{self, Owned};

/// The program's waits collect the times. Without any, the launches do so at this backlog.
const BACKLOG: usize = 256;

const PREFIX: &str = "times-";

/// What the device has measured for all the launches of one kernel.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DeviceTime {
    pub launches: u64,
    pub nanoseconds: u64,
}

#[derive(Default)]
struct Times {
    running: VecDeque<(Arc<str>, Owned)>,
    sums: BTreeMap<Arc<str>, DeviceTime>,
}

static TIMES: LazyLock<Mutex<Times>> = LazyLock::new(Mutex::default);

pub fn is_wanted() -> bool {
    static IS_WANTED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os(ProfileRequest::VARIABLE).is_some());
    *IS_WANTED
}

pub fn add(kernel: Arc<str>, event: Owned) {
    let mut times = TIMES.lock();
    times.running.push_back((kernel, event));
    if times.running.len().is_multiple_of(BACKLOG) {
        times.collect(false);
    }
}

/// Adds up the launches that have ended.
pub fn collect() {
    if is_wanted() {
        TIMES.lock().collect(false);
    }
}

impl Times {
    /// Stops at the first launch that has not ended, unless it is `thorough`.
    fn collect(&mut self, thorough: bool) {
        while let Some((kernel, event)) = self.running.pop_front() {
            let status =
                ask!(clGetEventInfo(event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS) as cl_int);
            if status > CL_COMPLETE && !thorough {
                return self.running.push_front((kernel, event));
            }
            let time = |name| ask!(clGetEventProfilingInfo(event.raw(), name) as u64);
            if status == CL_COMPLETE && time(CL_PROFILING_COMMAND_END) > 0 {
                let DeviceTime { launches, nanoseconds: total } =
                    self.sums.entry(kernel).or_default();
                *launches += 1;
                *total +=
                    time(CL_PROFILING_COMMAND_END).saturating_sub(time(CL_PROFILING_COMMAND_START));
            }
        }
    }
}

/// Leaves the times for [`device_times`].
pub fn save() {
    if !is_wanted() {
        return;
    }
    let mut times = TIMES.lock();
    times.collect(true);
    let path = driver::get().request.folder.join(format!("{PREFIX}{}", std::process::id()));
    let text = serde_json::to_vec(&times.sums).map_err(std::io::Error::from);
    if let Err(error) = text.and_then(|text| std::fs::write(path, text)) {
        foreign::fail(format!("cannot save the device's times: {error}"));
    }
}

/// The sum of what the program's processes have left in the request's folder, longest first.
pub fn device_times(folder: &Path) -> std::io::Result<Vec<(String, DeviceTime)>> {
    let mut sums = BTreeMap::<String, DeviceTime>::new();
    for path in crate::files_named(folder, PREFIX)? {
        let own: BTreeMap<String, DeviceTime> = serde_json::from_slice(&std::fs::read(path)?)?;
        for (kernel, time) in own {
            let sum = sums.entry(kernel).or_default();
            (sum.launches, sum.nanoseconds) =
                (sum.launches + time.launches, sum.nanoseconds + time.nanoseconds);
        }
    }
    let mut all = Vec::from_iter(sums);
    all.sort_by_key(|(_, time)| std::cmp::Reverse(time.nanoseconds));
    Ok(all)
}
