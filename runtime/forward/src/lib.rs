//! `--on`: runs a host program on a real device, and emulates only the chosen launches.
//!
//! The loader loads oclemu's library, which loads the real driver and hands out that driver's own
//! platform. A few entries of the driver's dispatch table are first replaced by *hooks*, which
//! follow the program and call the entries that they replaced. No handle is wrapped, so every other
//! call, and every extension function, goes straight to the driver.

#[macro_use]
mod driver;

mod binaries;
mod checks;
mod choice;
mod code;
mod hooks;
mod inspection;
mod launch;
mod objects;
mod probe;
mod recorder;
mod snapshot;
mod timing;

use std::path::{Path, PathBuf};

use oclemu_diff::{DeviceAddress, DeviceInfo};
use oclemu_system as system;
use serde::{Deserialize, Serialize};

pub use driver::{Entries, entry_point};
pub use recorder::{Interrupted, interrupted};
pub use timing::{DeviceTime, device_times};

/// Asks a host program's processes to use a real device. It reaches them as JSON, in a variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub address: DeviceAddress,
    pub device: DeviceInfo,
    /// A private folder that lasts as long as the program.
    pub folder: PathBuf,
    /// Where a trigger saves its launch if there is no `--capture`.
    pub working_folder: PathBuf,
}

impl Request {
    pub const VARIABLE: &str = "OCLEMU_REAL_DEVICE";

    /// Variables that keep applications from loading binaries, which have no source.
    pub const NO_CACHES: &[(&str, &str)] = &[
        ("PYOPENCL_NO_CACHE", "1"),
        ("OPENCV_OPENCL_CACHE_ENABLE", "0"),
        ("SYCL_CACHE_PERSISTENT", "0"),
    ];
}

/// What a trigger's finding says of the capture that it has left.
pub fn saved_as(capture: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = capture.strip_prefix(here).unwrap_or(capture).to_string_lossy();
    format!(
        "the launch is saved with its inputs; to step it: oclemu debug {}",
        oclemu_report::quote(&path)
    )
}

/// The files in a folder whose names start with `prefix`.
fn files_named(folder: &Path, prefix: &str) -> std::io::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    let named = entries.iter().filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
    Ok(named.map(|entry| entry.path()).collect())
}

/// Whether this process is to use a real device instead of the emulated one.
pub fn is_requested() -> bool {
    oclemu_runtime::Platform::is_available()
        && oclemu_runtime::Platform::get().settings.host.on.is_some()
}
