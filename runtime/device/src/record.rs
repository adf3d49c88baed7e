//! Makes a device file from what a real driver answers and what its compiler takes.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use oclemu_image::Format;
use oclemu_interp::NdRange;
use opencl_sys::*;

use crate::capability::PROBES;
use crate::device::versioned;
use crate::file::{Size, Version};
use crate::formats::{Formats, ImageFormats};
use crate::query::{Answers, QUERIES, text};
use crate::{DeviceFile, DeviceType, sub_group_size};

/// The macros by which kernels tell vendors and devices apart.
pub const VENDOR_MACROS: &str = "__NV_CL_C_VERSION __NVPTX__ __CUDA_ARCH__ __AMD__ __AMDGCN__ \
    __AMDGPU__ __AMDGCN_WAVEFRONT_SIZE __GPU__ __CPU__ __SPIR__ __SPIR64__ __APPLE__ \
    __EMBEDDED_PROFILE__ POCL_DEVICE_ADDRESS_BITS";

/// One real device.
pub trait Driver {
    fn platform_name(&self) -> String;

    /// What `clGetDeviceInfo` gives, if it succeeds.
    fn query(&self, name: cl_device_info) -> Option<Vec<u8>>;

    /// Those of 2D images.
    fn image_formats(&self, flags: cl_mem_flags) -> Vec<Format>;

    /// The names of a source's kernels, if it builds.
    fn kernel_names(&self, source: &str, options: &str) -> Option<Vec<String>>;
}

impl DeviceFile {
    /// Limits beyond oclemu's are cut down to those.
    pub fn record(driver: &impl Driver) -> Self {
        let string = |name| driver.query(name).map(|bytes| text(&bytes));
        let number = |name| {
            driver.query(name).map(|bytes| oclemu_ir::bits_from_bytes(&bytes[..bytes.len().min(8)]))
        };
        let size = |name| number(name).map(|bytes| Size(bytes.clamp(1, Size::MAX)));
        let count = |count: u64| NonZeroU32::new(count as u32);
        let version = |name, skipped| {
            Version::try_from(string(name)?.split(' ').nth(skipped)?.to_owned()).ok()
        };
        let names = |name| driver.query(name).map(|list| versioned(&list).map(|it| it.0).collect());
        let opencl_version = version(CL_DEVICE_VERSION, 1);
        let c_versions = match driver.query(CL_DEVICE_OPENCL_C_ALL_VERSIONS) {
            Some(list) => versioned(&list).map(|it| Version::unpack(it.1)).collect(),
            None => {
                let newest = version(CL_DEVICE_OPENCL_C_VERSION, 2).unwrap_or(Version(120));
                Version::ALL.into_iter().filter(|&version| version <= newest).collect()
            }
        };
        let answers = QUERIES
            .iter()
            .filter_map(|query| Some((query.id, query.decode(&driver.query(query.id)?)?)));
        let sub_group_sizes = sub_group_sizes(driver);
        let mut file = Self {
            device_type: number(CL_DEVICE_TYPE).map(|bits| match bits {
                _ if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceType::Gpu,
                _ if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
                _ => DeviceType::Accelerator,
            }),
            device_name: string(CL_DEVICE_NAME),
            platform_name: Some(driver.platform_name()),
            vendor: string(CL_DEVICE_VENDOR),
            compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS).and_then(count),
            max_group_size: number(CL_DEVICE_MAX_WORK_GROUP_SIZE)
                .and_then(|size| count(size.min(NdRange::MAX_GROUP_SIZE))),
            global_mem_size: size(CL_DEVICE_GLOBAL_MEM_SIZE),
            max_alloc_size: size(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            local_mem_size: size(CL_DEVICE_LOCAL_MEM_SIZE),
            constant_mem_size: size(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
            sub_group_size: sub_group_sizes.get(sub_group_sizes.len() / 2).copied(),
            sub_group_sizes: Some(sub_group_sizes).filter(|sizes| !sizes.is_empty()),
            opencl_version,
            c_versions: Some(c_versions),
            extensions: string(CL_DEVICE_EXTENSIONS)
                .map(|all| all.split_whitespace().map(String::from).collect()),
            features: names(CL_DEVICE_OPENCL_C_FEATURES),
            unlisted: None,
            denormals: number(CL_DEVICE_SINGLE_FP_CONFIG).map(|bits| bits & CL_FP_DENORM != 0),
            macros: probe_macros(&Vec::from_iter(VENDOR_MACROS.split_whitespace()), |source| {
                driver.kernel_names(source, "")
            }),
            image_formats: Some(image_formats(driver)),
            queries: Answers(answers.collect()),
        };
        file.unlisted = Some(file.probe_unlisted(driver));
        file
    }

    fn probe_unlisted(&self, driver: &impl Driver) -> Vec<String> {
        let builds = |source: &str, version: Version| {
            driver.kernel_names(source, &format!("-cl-std=CL{version}")).is_some()
        };
        let listed = self.c_versions.as_deref().unwrap_or_default();
        let others = Version::ALL[1..].iter().filter(|version| !listed.contains(version));
        let mut unlisted: Vec<_> = others
            .filter(|&&version| builds("kernel void k() {}", version))
            .map(|version| format!("CL{version}"))
            .collect();
        let newest = listed.iter().copied().max().unwrap_or(Version(120));
        let names: Vec<_> = self.extensions.iter().chain(&self.features).flatten().collect();
        for (capability, parameters, body) in PROBES {
            let name = capability[0];
            let source = format!(
                "#pragma OPENCL EXTENSION {name} : enable\nkernel void k({parameters}) {{ {body} }}"
            );
            let is_listed = names.iter().any(|name| capability.contains(&name.as_str()));
            if !is_listed && builds(&source, newest) {
                unlisted.push(name.into());
            }
        }
        unlisted
    }
}

/// Only vendors' queries tell, so a device may have none.
fn sub_group_sizes(driver: &impl Driver) -> Vec<u32> {
    let queries = [
        (CL_DEVICE_SUB_GROUP_SIZES_INTEL, size_of::<usize>()),
        (CL_DEVICE_WARP_SIZE_NV, size_of::<cl_uint>()),
        (CL_DEVICE_WAVEFRONT_WIDTH_AMD, size_of::<cl_uint>()),
    ];
    let sizes = |(query, width)| {
        let bytes = driver.query(query)?;
        let sizes = bytes.chunks(width).map(oclemu_ir::bits_from_bytes);
        Some(sizes.filter_map(|size| sub_group_size(&size.to_string()).ok()).collect())
    };
    queries.into_iter().find_map(sizes).unwrap_or_default()
}

/// The values that a compiler gives these macros, by the names of the kernels that it finds in a
/// source. Each macro that is defined gives a kernel whose name holds its index and its value.
pub fn probe_macros(
    names: &[&str],
    kernel_names: impl FnOnce(&str) -> Option<Vec<String>>,
) -> Option<BTreeMap<String, String>> {
    let mut source = String::from(
        "#define PASTE(a, b) a##b\n#define NAME(a, b) PASTE(a, b)\nkernel void none() {}\n",
    );
    for (index, name) in names.iter().enumerate() {
        source += &format!("#ifdef {name}\nkernel void NAME(m{index}_, {name})() {{}}\n#endif\n");
    }
    let read = |kernel: &String| {
        let (index, value) = kernel.strip_prefix('m')?.split_once('_')?;
        Some((names.get(index.parse::<usize>().ok()?)?.to_string(), value.to_owned()))
    };
    Some(kernel_names(&source)?.iter().filter_map(read).collect())
}

fn image_formats(driver: &impl Driver) -> ImageFormats {
    let [read, write, both] = [CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_MEM_KERNEL_READ_AND_WRITE]
        .map(|flags| Formats(driver.image_formats(flags)));
    ImageFormats {
        // A driver that has such images without listing them names no formats for them.
        read_write: (both != write && !both.0.is_empty()).then_some(both),
        write: (write != read).then_some(write),
        read,
    }
}
