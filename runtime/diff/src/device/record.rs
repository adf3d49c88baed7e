//! Asks a real device for all that a device file holds.

use cl3::device::{CL_DEVICE_PLATFORM, get_device_data, get_device_info};
use cl3::platform::{CL_PLATFORM_NAME, get_platform_info};
use cl3::program::{self, CL_PROGRAM_KERNEL_NAMES};
use oclemu_device::{DeviceFile, Driver};
use oclemu_image::Format;

use super::opencl::{Failure, Owned, Session};

/// The text of the file.
pub(super) fn record(device: usize) -> Result<String, Failure> {
    Ok(DeviceFile::record(&Session::open(device)?).to_toml())
}

impl Driver for Session {
    fn platform_name(&self) -> String {
        let platform = get_device_info(self.device, CL_DEVICE_PLATFORM).map(|it| it.to_ptr());
        let name = platform.and_then(|it| get_platform_info(it as _, CL_PLATFORM_NAME));
        name.map(String::from).unwrap_or_default()
    }

    fn query(&self, name: u32) -> Option<Vec<u8>> {
        get_device_data(self.device, name).ok()
    }

    fn image_formats(&self, flags: u64) -> Vec<Format> {
        let kind = cl3::memory::CL_MEM_OBJECT_IMAGE2D;
        let formats = cl3::memory::get_supported_image_formats(self.context.handle, flags, kind);
        let formats = formats.unwrap_or_default().into_iter();
        formats
            .map(|it| Format {
                order: it.image_channel_order,
                channel_type: it.image_channel_data_type,
            })
            .collect()
    }

    fn kernel_names(&self, source: &str, options: &str) -> Option<Vec<String>> {
        let handle = program::create_program_with_source(self.context.handle, &[source]).ok()?;
        let built = Owned::new(handle, program::release_program);
        let options = std::ffi::CString::new(options).ok()?;
        program::build_program(built.handle, &[self.device], &options, None, std::ptr::null_mut())
            .ok()?;
        let names = program::get_program_info(built.handle, CL_PROGRAM_KERNEL_NAMES).ok()?;
        Some(String::from(names).split(';').map(String::from).collect())
    }
}
