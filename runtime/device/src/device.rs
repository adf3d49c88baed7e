//! What the device says of itself.

use oclemu_image::Format;
use oclemu_interp::{DeviceQueues, NdRange};
use oclemu_ir::{KernelInfo, Permission};
use opencl_sys::*;

use crate::file::{Size, Version};
use crate::query::Query;
use crate::{DeviceFile, DeviceType};

/// Extensions that add only queries, options or pragmas, which oclemu takes from any device.
const PASSIVE_EXTENSIONS: &[&str] = &[
    "cl_amd_device_attribute_query",
    "cl_intel_device_attribute_query",
    "cl_nv_compiler_options",
    "cl_nv_device_attribute_query",
    "cl_nv_pragma_unroll",
];

/// The limits that oclemu reports of itself although it could go beyond them.
const OWN_LIMITS: &[(cl_device_info, u64)] = &[
    (CL_DEVICE_MAX_PARAMETER_SIZE, 4096),
    (CL_DEVICE_MAX_CONSTANT_ARGS, 64),
    (CL_DEVICE_MAX_SAMPLERS, 32),
    (CL_DEVICE_MAX_READ_IMAGE_ARGS, 128),
    (CL_DEVICE_MAX_WRITE_IMAGE_ARGS, 64),
    (CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS, 64),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// oclemu's own device, perhaps with some limits set by flags.
    Own,
    Preset,
    File,
}

#[derive(Clone, Debug)]
pub struct Device {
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
    pub(crate) origin: Origin,
    pub(crate) stated: DeviceFile,
}

impl Device {
    pub fn new(stated: DeviceFile, origin: Origin) -> Result<Self, String> {
        let bytes = |size: Option<Size>| size.map(|size| size.0);
        let name = |name: &Option<String>| name.clone().unwrap_or_else(|| "oclemu".into());
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let limit = NdRange::MAX_GROUP_SIZE;
        let max_group_size = stated.max_group_size.map_or(limit, |size| size.get().into());
        if max_group_size > limit {
            return Err(format!("max-group-size is {max_group_size}; the limit is {limit}"));
        }
        let global_mem_size = bytes(stated.global_mem_size).unwrap_or(4 << 30);
        let max_alloc_size = bytes(stated.max_alloc_size.or(stated.global_mem_size));
        let any_sub_group_size = || stated.sub_group_sizes.as_ref()?.first().copied();
        Ok(Self {
            device_type: stated.device_type,
            device_name: name(&stated.device_name),
            platform_name: name(&stated.platform_name),
            vendor: name(&stated.vendor),
            compute_units: stated.compute_units.map_or_else(cores, u32::from),
            max_group_size,
            global_mem_size,
            max_alloc_size: max_alloc_size.unwrap_or(1 << 30).min(global_mem_size),
            local_mem_size: bytes(stated.local_mem_size).unwrap_or(64 << 10),
            constant_mem_size: bytes(stated.constant_mem_size).unwrap_or(64 << 20),
            sub_group_size: stated.sub_group_size.or_else(any_sub_group_size),
            origin,
            stated,
        })
    }

    /// Whether a preset, a file or a flag has stated anything.
    pub fn is_imitated(&self) -> bool {
        self.origin != Origin::Own || self.stated != DeviceFile::default()
    }

    /// The sizes that a kernel may get or require, if the device says.
    pub fn sub_group_sizes(&self) -> Option<&[u32]> {
        self.stated.sub_group_sizes.as_deref()
    }

    /// Whether the device lists an extension, or a feature of OpenCL C 3.0.
    pub fn lists(&self, name: &str) -> bool {
        let DeviceFile { extensions, features, .. } = &self.stated;
        let has = |names: &Vec<String>| names.iter().any(|listed| listed == name);
        match (name, features) {
            ("__opencl_c_images", None) => self.number(CL_DEVICE_IMAGE_SUPPORT) != Some(0),
            ("__opencl_c_fp64", None) => self.lists("cl_khr_fp64"),
            ("__opencl_c_3d_image_writes", None) => self.lists("cl_khr_3d_image_writes"),
            _ if name.starts_with("__") => features.as_ref().is_none_or(has),
            _ => extensions.as_ref().is_none_or(has),
        }
    }

    /// Whether its compiler takes an extension, a feature or a version, listed or not.
    pub(crate) fn takes_unlisted(&self, name: &str) -> bool {
        self.stated.unlisted.iter().flatten().any(|unlisted| unlisted == name)
    }

    pub fn has_format(&self, format: Format, access: Permission) -> bool {
        self.lists("__opencl_c_images")
            && self.stated.image_formats.as_ref().is_none_or(|all| all.has(format, access))
    }

    pub(crate) fn numbers(&self, query: cl_device_info) -> Option<&[u64]> {
        self.stated.queries.0.get(&query).map(|answer| answer.numbers())
    }

    /// What the imitated device answers, or else a limit of oclemu's own that it can go beyond.
    pub(crate) fn number(&self, query: cl_device_info) -> Option<u64> {
        let own = || OWN_LIMITS.iter().find(|limit| limit.0 == query).map(|limit| limit.1);
        self.numbers(query).and_then(|numbers| numbers.first().copied()).or_else(own)
    }

    /// The sub-group size that it chooses for this kernel, where that is not its usual one. Intel's
    /// functions move rows of a tile, so a row of the required group is the size most likely meant.
    pub fn sub_group_size_for(&self, kernel: &KernelInfo) -> Option<u32> {
        let [row, ..] = kernel.required_group_size.filter(|_| kernel.assumes_sub_group_size)?;
        let offered = self.sub_group_sizes().unwrap_or(&[8, 16, 32]);
        offered.iter().copied().find(|&size| u64::from(size) == row)
    }

    /// What a kernel finds on it, given the number of the default queue.
    pub fn device_queues(&self, default: Option<u64>) -> DeviceQueues {
        DeviceQueues::new(default, self.max_group_size, self.local_mem_size)
    }

    pub fn has_device_queues(&self) -> bool {
        self.lists(crate::capability::DEVICE_ENQUEUE[0])
    }

    /// The answer to `clGetDeviceInfo`, given what oclemu would say of itself.
    pub fn answer(&self, query: cl_device_info, own: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let answer = match (Query::find(query), self.stated.queries.0.get(&query)) {
            (Some(row), Some(answer)) => Some(row.encode(answer, own.as_deref())),
            (Some(row), None) => {
                let limit = self.number(query).map(crate::query::Answer::Number);
                limit.map(|limit| row.encode(&limit, None)).or(own)
            }
            (None, _) => own,
        };
        let sizes = self.sub_group_sizes().filter(|_| query == CL_DEVICE_SUB_GROUP_SIZES_INTEL);
        match sizes {
            Some(_) if !self.lists("cl_intel_required_subgroup_size") => None,
            Some(sizes) => Some(sizes.iter().flat_map(|&it| u64::from(it).to_ne_bytes()).collect()),
            None => answer.map(|answer| self.narrow(query, answer)),
        }
    }

    /// Makes an answer agree with the extensions, versions and denormals that are stated.
    fn narrow(&self, query: cl_device_info, mut answer: Vec<u8>) -> Vec<u8> {
        let text = |text: String| (text + "\0").into_bytes();
        let version = self.stated.opencl_version.map(|version| version.min(Version(300)));
        match (query, version) {
            (CL_DEVICE_EXTENSIONS, _) => {
                let own = crate::query::text(&answer);
                let kept = own.split(' ').filter(|name| self.keeps(name));
                text(kept.chain(self.passive_extensions()).collect::<Vec<_>>().join(" "))
            }
            (CL_DEVICE_EXTENSIONS_WITH_VERSION | CL_DEVICE_OPENCL_C_FEATURES, _) => {
                let mut kept = retain_versioned(&answer, |name, _| self.keeps(name));
                let is_of_extensions = query == CL_DEVICE_EXTENSIONS_WITH_VERSION;
                for name in self.passive_extensions().filter(|_| is_of_extensions) {
                    let end = kept.len() + VERSIONED_BYTES;
                    kept.extend(make_version(1, 0, 0).to_ne_bytes().iter().chain(name.as_bytes()));
                    kept.resize(end, 0);
                }
                kept
            }
            (CL_DEVICE_OPENCL_C_ALL_VERSIONS, _) => {
                retain_versioned(&answer, |_, packed| self.lists_c_version(Version::unpack(packed)))
            }
            (CL_DEVICE_OPENCL_C_VERSION, _) if !self.lists_c_version(Version(120)) => {
                text(format!("OpenCL C {} oclemu", self.default_c_version()))
            }
            (CL_DEVICE_VERSION, Some(version)) => {
                text(crate::query::text(&answer).replacen("3.0", &version.to_string(), 1))
            }
            (CL_DEVICE_NUMERIC_VERSION, Some(version)) => {
                let (major, minor) = version.parts();
                make_version(major, minor, 0).to_ne_bytes().into()
            }
            (CL_DEVICE_SINGLE_FP_CONFIG, _) if self.stated.denormals == Some(false) => {
                let mask = (!CL_FP_DENORM).to_ne_bytes();
                answer.iter_mut().zip(mask).for_each(|(byte, mask)| *byte &= mask);
                answer
            }
            _ if implied_by(query).is_some_and(|names| !names.iter().any(|it| self.lists(it))) => {
                vec![0; answer.len()]
            }
            _ => answer,
        }
    }

    /// The loader needs `cl_khr_icd`, whatever the device.
    fn keeps(&self, name: &str) -> bool {
        name == "cl_khr_icd" || self.lists(name)
    }

    pub(crate) fn passive_extensions<'a>(&self) -> impl Iterator<Item = &'a str> {
        let is_stated = self.stated.extensions.is_some();
        PASSIVE_EXTENSIONS.iter().copied().filter(move |name| is_stated && self.lists(name))
    }

    pub(crate) fn lists_c_version(&self, version: Version) -> bool {
        match &self.stated.c_versions {
            Some(versions) => versions.contains(&version),
            None => self.stated.opencl_version.is_none_or(|newest| version <= newest),
        }
    }

    /// That of a build without `-cl-std`: the newest 1.x.
    pub(crate) fn default_c_version(&self) -> Version {
        let mut old = Version::ALL.into_iter().filter(|version| version.0 < 200).rev();
        old.find(|&version| self.lists_c_version(version)).unwrap_or(Version(120))
    }
}

/// The extensions or features without any of which a query's answer is zero.
fn implied_by(query: cl_device_info) -> Option<&'static [&'static str]> {
    Some(match query {
        CL_DEVICE_DOUBLE_FP_CONFIG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => &["cl_khr_fp64"],
        CL_DEVICE_HALF_FP_CONFIG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => &["cl_khr_fp16"],
        CL_DEVICE_MAX_NUM_SUB_GROUPS => &["cl_khr_subgroups", "__opencl_c_subgroups"],
        CL_DEVICE_IMAGE_SUPPORT => &["__opencl_c_images"],
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => &["__opencl_c_read_write_images"],
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
            &["cl_khr_image2d_from_buffer"]
        }
        CL_DEVICE_PIPE_SUPPORT => &["__opencl_c_pipes"],
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES
        | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES..=CL_DEVICE_MAX_ON_DEVICE_EVENTS => {
            &["__opencl_c_device_enqueue"]
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => &["__opencl_c_generic_address_space"],
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE => &["__opencl_c_program_scope_global_variables"],
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            &["__opencl_c_work_group_collective_functions"]
        }
        _ => return None,
    })
}

/// The size of a `cl_name_version`.
const VERSIONED_BYTES: usize = size_of::<cl_version>() + CL_NAME_VERSION_MAX_NAME_SIZE;

/// The name and version in each `cl_name_version` of a list, with its bytes.
pub(crate) fn versioned(list: &[u8]) -> impl Iterator<Item = (String, cl_version, &[u8])> {
    list.chunks_exact(VERSIONED_BYTES).filter_map(|record| {
        let (version, name) = record.split_first_chunk()?;
        let name = name.split(|&byte| byte == 0).next()?;
        Some((crate::query::text(name), cl_version::from_ne_bytes(*version), record))
    })
}

fn retain_versioned(list: &[u8], keep: impl Fn(&str, cl_version) -> bool) -> Vec<u8> {
    let kept = versioned(list).filter(|(name, version, _)| keep(name, *version));
    kept.flat_map(|(.., record)| record).copied().collect()
}
