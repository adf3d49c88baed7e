//! The device, of which the host may see several.

mod enforce;
mod extensions;
mod imitation;
mod partition;
mod queries;
mod sycl;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use oclemu_device::Device;
use oclemu_device::DeviceType;
use opencl_sys::*;

pub(crate) use self::enforce::{enforce, warn};
pub(crate) use self::extensions::MAX_PACKET_SIZE;
pub use self::imitation::DeviceFlags;
pub use self::partition::LogicalDevice;
pub use self::queries::info;
pub(crate) use self::sycl::is_sycl;
use crate::names::DEVICE_TYPES;
use crate::{Platform, Result, ensure};

pub(crate) const ICD_EXTENSION: &str = "cl_khr_icd";
pub(crate) const MAX_IMAGE_WIDTH: usize = 16384;
pub(crate) const MAX_IMAGE_3D: usize = 2048;
pub(crate) const MAX_IMAGE_LAYERS: usize = 2048;
pub(crate) const MAX_IMAGE_BUFFER: usize = 1 << 24;

static WAS_SOUGHT_AS_CPU: AtomicBool = AtomicBool::new(false);

/// A device has exactly one type. Unless that is set, it is the one that the host last asked for.
fn device_type() -> cl_device_type {
    match Platform::get().device.device_type {
        Some(DeviceType::Accelerator) => CL_DEVICE_TYPE_ACCELERATOR,
        Some(DeviceType::Cpu) => CL_DEVICE_TYPE_CPU,
        None if sycl::wants_cpu() => CL_DEVICE_TYPE_CPU,
        None if WAS_SOUGHT_AS_CPU.load(Relaxed) => CL_DEVICE_TYPE_CPU,
        Some(DeviceType::Gpu) | None => CL_DEVICE_TYPE_GPU,
    }
}

/// The devices that a search for these types finds. One that only counts them, as the loader's own
/// do, leaves their type alone.
pub fn find(types: cl_device_type, only_counts: bool) -> Result<Vec<LogicalDevice>> {
    let names = || DEVICE_TYPES.of_bits(types);
    let is_valid = types == CL_DEVICE_TYPE_ALL || (1..CL_DEVICE_TYPE_CUSTOM << 1).contains(&types);
    ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "`device_type` may not be {}", names());
    let sought = types & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU);
    let adapts = sought.is_power_of_two()
        && Platform::get().device.device_type.is_none()
        && !sycl::wants_cpu();
    if adapts && only_counts {
        return Ok(LogicalDevice::roots().collect());
    }
    if adapts {
        WAS_SOUGHT_AS_CPU.store(sought == CL_DEVICE_TYPE_CPU, Relaxed);
    }
    ensure!(
        types & (device_type() | CL_DEVICE_TYPE_DEFAULT) != 0,
        CL_DEVICE_NOT_FOUND,
        "the program asks for {}, but the device is a {} (see --device-type)",
        names(),
        DEVICE_TYPES.of_bits(device_type())
    );
    Ok(LogicalDevice::roots()
        .take(if types & device_type() == 0 { 1 } else { usize::MAX })
        .collect())
}
