//! The device's names and limits, from flags, a TOML file or a preset.

use std::num::NonZeroU32;
use std::path::Path;
use std::str::FromStr;

use clap::ValueEnum;
use oclemu_interp::NdRange;
use serde::Deserialize;

use crate::settings::table::{Item, parsed, settings};

const PRESETS: &[(&str, &str)] = &[
    ("amd", include_str!("presets/amd.toml")),
    ("cpu", include_str!("presets/cpu.toml")),
    ("intel", include_str!("presets/intel.toml")),
    ("mobile", include_str!("presets/mobile.toml")),
    ("nvidia", include_str!("presets/nvidia.toml")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceType {
    Gpu,
    Cpu,
    Accelerator,
}

impl FromStr for DeviceType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        ValueEnum::from_str(text, true).map_err(|_| "expected gpu, cpu or accelerator")
    }
}

impl Item for DeviceType {
    fn text(&self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A number of bytes, which may be written with a binary suffix, as in `48K`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
        let size = bytes.filter(|bytes| (1..=1 << 40).contains(bytes)).map(Self);
        size.ok_or_else(|| "expected a size from 1 byte to 1T, such as 65536, 48K or 2G".into())
    }
}

impl Item for Size {
    fn text(&self) -> String {
        self.0.to_string()
    }
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

settings! {
    /// A TOML file has the same keys as the flags.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "kebab-case")]
    #[command(next_help_heading = "Imitating a device", about = None, long_about = None)]
    pub struct DeviceFlags {
        /// Take names and limits from a TOML file, or a preset: amd, cpu, intel, mobile, nvidia
        #[arg(long, value_name = "PRESET|FILE")]
        #[serde(skip_deserializing)]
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
        ..
        /// For files only: on the command line this is a flag of every launch.
        #[arg(skip)]
        sub_group_size: Option<u32>,
    }
}

/// What the device says of itself, and holds programs to.
#[derive(Clone, Debug)]
pub struct Description {
    pub device_type: Option<DeviceType>,
    pub device_name: String,
    pub platform_name: String,
    pub vendor: String,
    pub compute_units: u32,
    pub max_group_size: u64,
    pub global_mem_size: u64,
    pub max_alloc_size: u64,
    pub local_mem_size: u64,
    pub constant_mem_size: u64,
    pub sub_group_size: Option<u32>,
}

/// A preset's name as it is, or a file's absolute path.
fn locate(name: &str) -> Result<String, String> {
    if PRESETS.iter().any(|(preset, _)| *preset == name) {
        return Ok(name.into());
    }
    let presets: Vec<_> = PRESETS.iter().map(|(preset, _)| *preset).collect();
    let path = Path::new(name).canonicalize().map_err(|error| {
        format!("not a preset ({}), and as a file: {error}", presets.join(", "))
    })?;
    Ok(path.display().to_string())
}

impl DeviceFlags {
    fn read(name: &str) -> Result<Self, String> {
        let bytes = match PRESETS.iter().find(|(preset, _)| *preset == name) {
            Some((_, text)) => text.as_bytes().to_vec(),
            None => std::fs::read(name).map_err(|error| format!("cannot read {name}: {error}"))?,
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let flags: Self = toml::from_str(&text).map_err(|error| format!("{name}: {error}"))?;
        if let Some(size) = flags.sub_group_size {
            crate::settings::sub_group_size(&size.to_string())
                .map_err(|error| format!("{name}: sub-group-size: {error}"))?;
        }
        Ok(flags)
    }

    /// Flags come first, then the file or preset, then the defaults.
    pub fn describe(&self) -> Result<Description, String> {
        let flags = self.clone();
        let file = self.imitate.as_deref().map(Self::read).transpose()?.unwrap_or_default();
        let size = |flag: Option<Size>, file: Option<Size>| flag.or(file).map(|size| size.0);
        let name = |flag: Option<String>, file| flag.or(file).unwrap_or_else(|| "oclemu".into());
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let limit = NdRange::MAX_GROUP_SIZE;
        let max_group_size =
            flags.max_group_size.or(file.max_group_size).map_or(limit, |size| size.get().into());
        if max_group_size > limit {
            return Err(format!("max-group-size is {max_group_size}; the limit is {limit}"));
        }
        let global = size(flags.global_mem_size, file.global_mem_size);
        let global_mem_size = global.unwrap_or(4 << 30);
        let max_alloc_size = size(flags.max_alloc_size, file.max_alloc_size).or(global);
        Ok(Description {
            device_type: flags.device_type.or(file.device_type),
            device_name: name(flags.device_name, file.device_name),
            platform_name: name(flags.platform_name, file.platform_name),
            vendor: name(flags.vendor, file.vendor),
            compute_units: flags.compute_units.or(file.compute_units).map_or_else(cores, u32::from),
            max_group_size,
            global_mem_size,
            max_alloc_size: max_alloc_size.unwrap_or(1 << 30).min(global_mem_size),
            local_mem_size: size(flags.local_mem_size, file.local_mem_size).unwrap_or(64 << 10),
            constant_mem_size: size(flags.constant_mem_size, file.constant_mem_size)
                .unwrap_or(64 << 20),
            sub_group_size: file.sub_group_size,
        })
    }
}
