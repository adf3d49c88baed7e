//! The answers to `clGetDeviceInfo`: oclemu's own, which the device's description then adapts.

use oclemu_frontend::{EXTENSIONS, FEATURES, SPIRV_VERSIONS};
use opencl_sys::*;

use super::{ICD_EXTENSION, MAX_IMAGE_3D, MAX_IMAGE_BUFFER, MAX_IMAGE_LAYERS, MAX_IMAGE_WIDTH};
use crate::memory::{BASE_ALIGNMENT, IMAGE_ALIGNMENT};
use crate::object::Id;
use crate::{Error, Info, Platform, Result};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

const SPIRV_EXTENSIONS: [&str; 4] = [
    "cl_khr_expect_assume",
    "cl_khr_il_program",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
];

const IEEE_754: cl_device_fp_config = CL_FP_DENORM
    | CL_FP_INF_NAN
    | CL_FP_ROUND_TO_NEAREST
    | CL_FP_ROUND_TO_ZERO
    | CL_FP_ROUND_TO_INF
    | CL_FP_FMA;

const ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

pub fn info(name: cl_device_info) -> Result<Info> {
    if let Some(answer) = super::sycl::identity(name) {
        return Ok(answer);
    }
    let topics = [
        identity,
        execution,
        memory,
        arithmetic,
        images,
        super::extensions::info,
        crate::device_queue::info,
        absent_features,
    ];
    let imitate = |own| Platform::get().device.answer(name, own).map(Info::Bytes);
    let answer = match topics.iter().find_map(|topic| topic(name)) {
        Some(Info::Bytes(own)) => imitate(Some(own)),
        None => imitate(None),
        objects => objects,
    };
    answer.ok_or_else(|| Error::unknown_query(name, "this device").probe_if(true))
}

fn extensions() -> impl Iterator<Item = &'static str> {
    let of_api = [ICD_EXTENSION, "cl_intel_unified_shared_memory", "cl_khr_image2d_from_buffer"];
    EXTENSIONS.iter().copied().chain(of_api).chain(SPIRV_EXTENSIONS).chain(super::sycl::extension())
}

/// Programs key their caches of binaries by it, and a binary keeps the options that built it.
fn driver_version() -> String {
    match Platform::get().settings.build.text().as_str() {
        "" => RELEASE.into(),
        options => format!("{RELEASE}+{:08x}", crc32fast::hash(options.as_bytes())),
    }
}

fn identity(name: cl_device_info) -> Option<Info> {
    let device = &Platform::get().device;
    Some(match name {
        CL_DEVICE_TYPE => super::device_type().into(),
        CL_DEVICE_NAME => device.device_name.as_str().into(),
        CL_DEVICE_VENDOR => device.vendor.as_str().into(),
        CL_DEVICE_VENDOR_ID => 0u32.into(),
        CL_DEVICE_PLATFORM => Id::PLATFORM.into(),
        CL_DEVICE_PROFILE => "FULL_PROFILE".into(),
        CL_DRIVER_VERSION => driver_version().as_str().into(),
        CL_DEVICE_VERSION => format!("OpenCL 3.0 oclemu {RELEASE}").as_str().into(),
        CL_DEVICE_NUMERIC_VERSION => make_version(3, 0, 0).into(),
        CL_DEVICE_OPENCL_C_VERSION => "OpenCL C 1.2 oclemu".into(),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => Info::versioned(
            [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)]
                .map(|(major, minor)| ("OpenCL C", make_version(major, minor, 0))),
        ),
        CL_DEVICE_OPENCL_C_FEATURES => {
            Info::versioned(FEATURES.iter().map(|&feature| (feature, make_version(3, 0, 0))))
        }
        CL_DEVICE_EXTENSIONS => extensions().collect::<Vec<_>>().join(" ").as_str().into(),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            Info::versioned(extensions().map(|extension| (extension, make_version(1, 0, 0))))
        }
        CL_DEVICE_IL_VERSION => SPIRV_VERSIONS
            .map(|(major, minor)| format!("SPIR-V_{major}.{minor}"))
            .join(" ")
            .as_str()
            .into(),
        CL_DEVICE_ILS_WITH_VERSION => Info::versioned(
            SPIRV_VERSIONS
                .map(|(major, minor)| ("SPIR-V", make_version(major.into(), minor.into(), 0))),
        ),
        // The form is prescribed; the date says that no version has been passed.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => "v0000-01-01-00".into(),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => {
            true.into()
        }
        _ => return None,
    })
}

fn execution(name: cl_device_info) -> Option<Info> {
    let platform = Platform::get();
    let group = platform.device.max_group_size as usize;
    let sub_group = platform.options.sub_group_size as usize;
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => platform.device.compute_units.into(),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => 1000u32.into(),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::list(&[group; 3]),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => group.into(),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => sub_group.min(group).into(),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => (group.div_ceil(sub_group) as u32).into(),
        CL_DEVICE_EXECUTION_CAPABILITIES => (CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL).into(),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => crate::queue::SUPPORTED_FLAGS.into(),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1usize.into(),
        CL_DEVICE_PRINTF_BUFFER_SIZE => (1usize << 20).into(),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => true.into(),
        _ => return None,
    })
}

fn memory(name: cl_device_info) -> Option<Info> {
    let device = &Platform::get().device;
    Some(match name {
        CL_DEVICE_ADDRESS_BITS => 64u32.into(),
        CL_DEVICE_GLOBAL_MEM_SIZE => device.global_mem_size.into(),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => device.max_alloc_size.into(),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => device.constant_mem_size.into(),
        CL_DEVICE_LOCAL_MEM_TYPE => CL_LOCAL.into(),
        CL_DEVICE_LOCAL_MEM_SIZE => device.local_mem_size.into(),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => (BASE_ALIGNMENT as u32 * u8::BITS).into(),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => (BASE_ALIGNMENT as u32).into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_READ_WRITE_CACHE.into(),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => 64u32.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => (1u64 << 20).into(),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            (1usize << 20).into()
        }
        CL_DEVICE_SVM_CAPABILITIES => (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
            | CL_DEVICE_SVM_ATOMICS)
            .into(),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
            ..=CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            (CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL)
                .into()
        }
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => 0u64.into(),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => ATOMICS.into(),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => (ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM).into(),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => 0u32.into(),
        CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_HOST_UNIFIED_MEMORY
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => true.into(),
        _ => return None,
    })
}

fn arithmetic(name: cl_device_info) -> Option<Info> {
    Some(match name {
        CL_DEVICE_SINGLE_FP_CONFIG => (IEEE_754 | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT).into(),
        CL_DEVICE_DOUBLE_FP_CONFIG | CL_DEVICE_HALF_FP_CONFIG => IEEE_754.into(),
        // Work-items are batched, so vectors gain nothing.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => 1u32.into(),
        _ => return None,
    })
}

fn images(name: cl_device_info) -> Option<Info> {
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => true.into(),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => MAX_IMAGE_WIDTH.into(),
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => MAX_IMAGE_3D.into(),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
            (IMAGE_ALIGNMENT as u32).into()
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => MAX_IMAGE_BUFFER.into(),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => MAX_IMAGE_LAYERS.into(),
        _ => return None,
    })
}

/// The answers that the specification sets for a device without each optional feature.
fn absent_features(name: cl_device_info) -> Option<Info> {
    Some(match name {
        CL_DEVICE_BUILT_IN_KERNELS => "".into(),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Info::EMPTY,
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => 0u64.into(),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => false.into(),
        _ => return None,
    })
}
