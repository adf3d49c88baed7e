//! The flags that choose the device to imitate, and change its names and limits.

use std::num::NonZeroU32;
use std::path::Path;

use oclemu_device::{Device, DeviceFile, DeviceType, Origin, PRESETS, Size};

use crate::settings::table::{Item, Row, parsed, settings};

impl Item for DeviceType {
    fn text(&self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Item for Size {
    fn text(&self) -> String {
        self.0.to_string()
    }
}

settings! {
    #[command(next_help_heading = "Imitating a device", about = None, long_about = None)]
    pub struct DeviceFlags {
        /// Behave as the device in a file from `oclemu devices --toml`, or as a preset:
        /// amd, cpu, intel, mobile, nvidia
        #[arg(long, value_name = "PRESET|FILE")]
        imitate: Option<String> = locate, "OCLEMU_IMITATE";
        /// gpu, cpu or accelerator [default: a GPU or a CPU, whichever the program asks for]
        #[arg(long, value_name = "TYPE")]
        device_type: Option<DeviceType> = parsed::<DeviceType>, "OCLEMU_DEVICE_TYPE";
        /// The device's name
        #[arg(long, value_name = "TEXT")]
        device_name: Option<String> = parsed::<String>, "OCLEMU_DEVICE_NAME";
        /// The platform's name
        #[arg(long, value_name = "TEXT")]
        platform_name: Option<String> = parsed::<String>, "OCLEMU_PLATFORM_NAME";
        /// The vendor of the platform and the device
        #[arg(long, value_name = "TEXT")]
        vendor: Option<String> = parsed::<String>, "OCLEMU_VENDOR";
        /// The number of compute units [default: one for each core]
        #[arg(long, value_name = "N")]
        compute_units: Option<NonZeroU32> = parsed::<NonZeroU32>, "OCLEMU_COMPUTE_UNITS";
        /// The most work-items in a group [default and limit: 1024]
        #[arg(long, alias = "max-wgsize", value_name = "N")]
        max_group_size: Option<NonZeroU32> = parsed::<NonZeroU32>, "OCLEMU_MAX_GROUP_SIZE";
        /// Global memory [default: 4G]
        #[arg(long, value_name = "SIZE")]
        global_mem_size: Option<Size> = parsed::<Size>, "OCLEMU_GLOBAL_MEM_SIZE";
        /// The largest buffer or image [default: 1G, or all of global memory if that is set]
        #[arg(long, value_name = "SIZE")]
        max_alloc_size: Option<Size> = parsed::<Size>, "OCLEMU_MAX_ALLOC_SIZE";
        /// Local memory for a group [default: 64K]
        #[arg(long, value_name = "SIZE")]
        local_mem_size: Option<Size> = parsed::<Size>, "OCLEMU_LOCAL_MEM_SIZE";
        /// The largest `constant` buffer [default: 64M]
        #[arg(long, value_name = "SIZE")]
        constant_mem_size: Option<Size> = parsed::<Size>, "OCLEMU_CONSTANT_MEM_SIZE";
    }
}

fn is_preset(name: &str) -> bool {
    PRESETS.iter().any(|(preset, _)| *preset == name)
}

/// A preset's name as it is, or a file's absolute path.
fn locate(name: &str) -> Result<String, String> {
    if is_preset(name) {
        return Ok(name.into());
    }
    let presets: Vec<_> = PRESETS.iter().map(|(preset, _)| *preset).collect();
    let path = oclemu_source::real_path(Path::new(name)).map_err(|error| {
        format!("not a preset ({}), and as a file: {error}", presets.join(", "))
    })?;
    Ok(path.display().to_string())
}

impl DeviceFlags {
    /// The words that give these flags again.
    pub fn words(&self) -> Vec<String> {
        self.rows().iter().flat_map(Row::words).collect()
    }

    /// Flags come first, then the file or preset, then the defaults.
    pub fn describe(&self) -> Result<Device, String> {
        let (file, origin) = match self.imitate.as_deref() {
            None => (DeviceFile::default(), Origin::Own),
            Some(name) if is_preset(name) => (DeviceFile::read(name)?, Origin::Preset),
            Some(name) => (DeviceFile::read(name)?, Origin::File),
        };
        let flags = self.clone();
        let stated = DeviceFile {
            device_type: flags.device_type.or(file.device_type),
            device_name: flags.device_name.or(file.device_name),
            platform_name: flags.platform_name.or(file.platform_name),
            vendor: flags.vendor.or(file.vendor),
            compute_units: flags.compute_units.or(file.compute_units),
            max_group_size: flags.max_group_size.or(file.max_group_size),
            global_mem_size: flags.global_mem_size.or(file.global_mem_size),
            max_alloc_size: flags.max_alloc_size.or(file.max_alloc_size),
            local_mem_size: flags.local_mem_size.or(file.local_mem_size),
            constant_mem_size: flags.constant_mem_size.or(file.constant_mem_size),
            ..file
        };
        Device::new(stated, origin)
    }
}
