//! Device files, as `--imitate` reads them and `devices --toml` writes them.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::formats::ImageFormats;
use crate::query::Answers;

/// Each with its name.
pub const PRESETS: &[(&str, &str)] = &[
    ("amd", include_str!("../presets/amd.toml")),
    ("cpu", include_str!("../presets/cpu.toml")),
    ("intel", include_str!("../presets/intel.toml")),
    ("mobile", include_str!("../presets/mobile.toml")),
    ("nvidia", include_str!("../presets/nvidia.toml")),
];

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceType {
    Gpu,
    Cpu,
    Accelerator,
}

impl FromStr for DeviceType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        toml::Value::from(text).try_into().map_err(|_| "expected gpu, cpu or accelerator".into())
    }
}

/// A number of bytes, which may be written with a binary suffix, as in `48K`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub u64);

impl Size {
    pub(crate) const MAX: u64 = 1 << 40;
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
        let size = bytes.filter(|bytes| (1..=Self::MAX).contains(bytes)).map(Self);
        size.ok_or_else(|| "expected a size from 1 byte to 1T, such as 65536, 48K or 2G".into())
    }
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

/// A version such as `"1.2"`, held as 120.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(pub(crate) u32);

impl Version {
    pub(crate) const ALL: [Self; 5] = [Self(100), Self(110), Self(120), Self(200), Self(300)];

    pub(crate) fn unpack(packed: opencl_sys::cl_version) -> Self {
        Self(opencl_sys::version_major(packed) * 100 + opencl_sys::version_minor(packed) * 10)
    }

    pub(crate) fn parts(self) -> (u32, u32) {
        (self.0 / 100, self.0 / 10 % 10)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (major, minor) = self.parts();
        write!(out, "{major}.{minor}")
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match *text.as_bytes() {
            [major @ b'1'..=b'3', b'.', minor @ b'0'..=b'9'] => {
                Ok(Self(u32::from(major - b'0') * 100 + u32::from(minor - b'0') * 10))
            }
            _ => Err("expected a version such as \"1.2\" or \"3.0\"".into()),
        }
    }
}

/// What is left out stays as oclemu has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DeviceFile {
    pub device_type: Option<DeviceType>,
    pub device_name: Option<String>,
    pub platform_name: Option<String>,
    pub vendor: Option<String>,
    pub compute_units: Option<NonZeroU32>,
    pub max_group_size: Option<NonZeroU32>,
    pub global_mem_size: Option<Size>,
    pub max_alloc_size: Option<Size>,
    pub local_mem_size: Option<Size>,
    pub constant_mem_size: Option<Size>,
    /// That of a kernel that requires none.
    pub sub_group_size: Option<u32>,
    /// Those that a kernel may get or require.
    pub sub_group_sizes: Option<Vec<u32>>,
    pub opencl_version: Option<Version>,
    pub c_versions: Option<Vec<Version>>,
    pub extensions: Option<Vec<String>>,
    pub features: Option<Vec<String>>,
    /// Extensions, features and versions (as `CL2.0`) that the compiler takes, although the device
    /// does not list them.
    pub unlisted: Option<Vec<String>>,
    /// Whether `float` arithmetic keeps denormals.
    pub denormals: Option<bool>,
    pub macros: Option<BTreeMap<String, String>>,
    pub image_formats: Option<ImageFormats>,
    #[serde(default)]
    pub queries: Answers,
}

impl DeviceFile {
    /// Takes a preset's name, or a path.
    pub fn read(name: &str) -> Result<Self, String> {
        if let Some((_, text)) = PRESETS.iter().find(|(preset, _)| *preset == name) {
            return text.parse();
        }
        let mut bytes = Vec::new();
        std::fs::File::open(name)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(format!("{name} has more than 1 MiB, so it is no device file"));
        }
        encoding_rs::UTF_8.decode(&bytes).0.parse().map_err(|error| format!("{name}: {error}"))
    }

    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).expect("a device file holds only what TOML can")
    }
}

impl FromStr for DeviceFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let file: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        for size in file.sub_group_size.iter().chain(file.sub_group_sizes.iter().flatten()) {
            sub_group_size(&size.to_string())
                .map_err(|error| format!("sub-group-size: {error}"))?;
        }
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match file.macros.iter().flatten().find(|(name, _)| !is_name(name)) {
            Some((name, _)) => Err(format!("macros: `{name}` is not a name")),
            None => Ok(file),
        }
    }
}

pub fn sub_group_size(text: &str) -> Result<u32, String> {
    let size = text.parse().ok().filter(|size: &u32| size.is_power_of_two() && *size <= 64);
    size.ok_or("expected 1, 2, 4, 8, 16, 32 or 64".into())
}
