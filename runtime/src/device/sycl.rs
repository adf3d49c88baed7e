//! What Intel's SYCL runtime demands of a device. Other programs are never told this.
//!
//! It passes over a device unless the vendor is Intel and the driver's version has the form that
//! Intel gives its CPU or its GPU driver. It also asks a GPU for its id.

use std::io::Read;
use std::sync::LazyLock;

use opencl_sys::*;

use crate::{Info, system};

const INTEL: cl_uint = 0x8086;
const CPU_DRIVER: &str = "2026.20.1.0.12_160000";
const GPU_DRIVER: &str = "25.48.36300";

/// An executable's dynamic symbols lie within this many bytes of its start.
const SYMBOL_BYTES: u64 = 8 << 20;

/// The runtime loads its adapter before the first OpenCL call.
static IS_SYCL: LazyLock<bool> = LazyLock::new(|| system::has_library("libur_adapter_opencl."));

/// The runtime lists all devices and then chooses, so no call tells what the program wants. It is
/// a GPU if the program links to `sycl::gpu_selector_v`, or the environment selects one.
static WANTS_GPU: LazyLock<bool> = LazyLock::new(|| {
    let mut start = Vec::new();
    let executable = std::env::current_exe().and_then(std::fs::File::open);
    _ = executable.and_then(|file| file.take(SYMBOL_BYTES).read_to_end(&mut start));
    match std::env::var("ONEAPI_DEVICE_SELECTOR").unwrap_or_default() {
        selector if selector.contains(":cpu") => false,
        selector => {
            selector.contains(":gpu")
                || String::from_utf8_lossy(&start).contains("14gpu_selector_v")
        }
    }
});

pub(crate) fn is_sycl() -> bool {
    *IS_SYCL
}

pub(super) fn wants_cpu() -> bool {
    *IS_SYCL && !*WANTS_GPU
}

pub(super) fn extension() -> Option<&'static str> {
    (*IS_SYCL && !is_cpu()).then_some("cl_intel_device_attribute_query")
}

fn is_cpu() -> bool {
    super::device_type() == CL_DEVICE_TYPE_CPU
}

pub(super) fn identity(name: cl_device_info) -> Option<Info> {
    Some(match name {
        _ if !*IS_SYCL => return None,
        CL_DEVICE_VENDOR_ID => INTEL.into(),
        CL_DRIVER_VERSION => if is_cpu() { CPU_DRIVER } else { GPU_DRIVER }.into(),
        CL_DEVICE_ID_INTEL | CL_DEVICE_IP_VERSION_INTEL => 0u32.into(),
        _ => return None,
    })
}
