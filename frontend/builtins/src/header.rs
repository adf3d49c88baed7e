//! What a compiler's OpenCL header declares besides functions: macros, typedefs and constants.

use oclemu_ir::{Scalar, Type, sync};

use crate::Version;

/// The language extensions that work. Each is also a macro, in the versions that can use it.
pub const EXTENSIONS: &[&str] = &[
    "cl_amd_media_ops",
    "cl_amd_media_ops2",
    "cl_arm_integer_dot_product_accumulate_int16",
    "cl_arm_integer_dot_product_accumulate_int8",
    "cl_arm_integer_dot_product_accumulate_saturate_int8",
    "cl_arm_integer_dot_product_int8",
    "cl_ext_float_atomics",
    "cl_intel_required_subgroup_size",
    "cl_intel_subgroup_local_block_io",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_device_enqueue_local_arg_types",
    "cl_khr_extended_bit_ops",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
    "cl_khr_work_group_uniform_arithmetic",
];

/// Those that build on OpenCL C 2.0.
const EXTENSIONS_OF_200: &[&str] = &[
    "cl_ext_float_atomics",
    "cl_khr_device_enqueue_local_arg_types",
    "cl_khr_work_group_uniform_arithmetic",
];

/// The optional features of OpenCL C 3.0 that work. Each is also a macro from version 200.
pub const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_device_enqueue",
    "__opencl_c_ext_fp16_global_atomic_add",
    "__opencl_c_ext_fp16_global_atomic_load_store",
    "__opencl_c_ext_fp16_global_atomic_min_max",
    "__opencl_c_ext_fp16_local_atomic_add",
    "__opencl_c_ext_fp16_local_atomic_load_store",
    "__opencl_c_ext_fp16_local_atomic_min_max",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// Lines of a name, a space and a replacement.
const MACROS: &str = include_str!("macros.txt");

const MACROS_OF_200: &[(&str, &str)] = &[
    ("ATOMIC_VAR_INIT(value)", "(value)"),
    ("ATOMIC_FLAG_INIT", "0"),
    ("CLK_NULL_RESERVE_ID", "0UL"),
    ("CLK_IMAGE_MEM_FENCE", "0x04"),
    ("CLK_NULL_QUEUE", "0"),
    ("CLK_NULL_EVENT", "((clk_event_t)0)"),
    ("CLK_ENQUEUE_FLAGS_NO_WAIT", "0x0"),
    ("CLK_ENQUEUE_FLAGS_WAIT_KERNEL", "0x1"),
    ("CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP", "0x2"),
    ("CLK_PROFILING_COMMAND_EXEC_TIME", "0x1"),
    ("CLK_SUCCESS", "0"),
    ("CLK_OUT_OF_RESOURCES", "-5"),
    ("CLK_INVALID_ARG_SIZE", "-51"),
    ("CLK_INVALID_EVENT_WAIT_LIST", "-57"),
    ("CLK_EVENT_ALLOCATION_FAILURE", "-100"),
    ("CLK_ENQUEUE_FAILURE", "-101"),
    ("CLK_INVALID_QUEUE", "-102"),
    ("CLK_INVALID_NDRANGE", "-160"),
    ("CLK_DEVICE_QUEUE_FULL", "-161"),
];

const TYPEDEFS: &[(&str, Version, Type)] = &[
    ("cl_mem_fence_flags", 100, Type::Scalar(Scalar::U32)),
    ("reserve_id_t", 200, Type::Scalar(Scalar::U64)),
    ("memory_order", 200, Type::Scalar(Scalar::U32)),
    ("memory_scope", 200, Type::Scalar(Scalar::U32)),
    ("kernel_enqueue_flags_t", 200, Type::Scalar(Scalar::I32)),
    ("clk_profiling_info", 200, Type::Scalar(Scalar::I32)),
    ("atomic_half", 200, Type::Atomic(Scalar::F16)),
    ("atomic_int", 200, Type::Atomic(Scalar::I32)),
    ("atomic_uint", 200, Type::Atomic(Scalar::U32)),
    ("atomic_long", 200, Type::Atomic(Scalar::I64)),
    ("atomic_ulong", 200, Type::Atomic(Scalar::U64)),
    ("atomic_float", 200, Type::Atomic(Scalar::F32)),
    ("atomic_double", 200, Type::Atomic(Scalar::F64)),
    ("atomic_flag", 200, Type::Atomic(Scalar::I32)),
    ("atomic_intptr_t", 200, Type::Atomic(Scalar::I64)),
    ("atomic_uintptr_t", 200, Type::Atomic(Scalar::U64)),
    ("atomic_size_t", 200, Type::Atomic(Scalar::U64)),
    ("atomic_ptrdiff_t", 200, Type::Atomic(Scalar::I64)),
];

/// The library's macros as name and replacement; a name may end in a parameter list.
pub fn macros(version: Version) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_new = version >= 200;
    let extensions =
        EXTENSIONS.iter().filter(move |name| is_new || !EXTENSIONS_OF_200.contains(name));
    let flags = extensions.chain(if is_new { FEATURES } else { &[] }).map(|&name| (name, "1"));
    let newer = if is_new { MACROS_OF_200 } else { &[] };
    let common = MACROS.lines().filter_map(|line| line.split_once(' '));
    common.chain(newer.iter().copied()).chain(flags)
}

/// The type that the library gives `name`, beyond the scalars, vectors, images and `size_t` family.
pub fn typedef(name: &str, version: Version) -> Option<Type> {
    TYPEDEFS.iter().find(|row| row.1 <= version && row.0 == name).map(|row| row.2)
}

/// The value of one of the library's enumeration constants, which are `int`s.
pub fn constant(name: &str, version: Version) -> Option<i32> {
    let value = match name {
        "memory_order_relaxed" => sync::RELAXED,
        "memory_order_acquire" => sync::ACQUIRE,
        "memory_order_release" => sync::RELEASE,
        "memory_order_acq_rel" => sync::ACQ_REL,
        "memory_order_seq_cst" => sync::SEQ_CST,
        "memory_scope_work_item" => sync::SCOPE_WORK_ITEM,
        "memory_scope_sub_group" => sync::SCOPE_SUB_GROUP,
        "memory_scope_work_group" => sync::SCOPE_WORK_GROUP,
        "memory_scope_device" => sync::SCOPE_DEVICE,
        "memory_scope_all_svm_devices" | "memory_scope_all_devices" => sync::SCOPE_ALL_DEVICES,
        // Clang has macros for these, which a program that declares them itself could not hide.
        "CL_COMPLETE" => 0,
        "CL_RUNNING" => 1,
        "CL_SUBMITTED" => 2,
        "CL_QUEUED" => 3,
        _ => return None,
    };
    (version >= 200).then_some(value as i32)
}

/// The feature that a function, type or keyword belongs to, if it is one that we lack.
pub fn missing_feature(name: &str) -> Option<&'static str> {
    Some(match name {
        "image2d_msaa_t"
        | "image2d_array_msaa_t"
        | "image2d_msaa_depth_t"
        | "image2d_array_msaa_depth_t"
        | "get_image_num_samples" => "multisampled images",
        "get_image_num_mip_levels" => "mipmapped images",
        "asm" => "inline assembly",
        "async_work_group_copy_2D2D" | "async_work_group_copy_3D3D" => {
            "cl_khr_extended_async_copies"
        }
        "async_work_group_copy_fence" => "cl_khr_async_work_group_copy_fence",
        "__builtin_alloca" => "a stack that can grow",
        _ if name.starts_with("clock_read_") || name == "__builtin_readcyclecounter" => "a clock",
        _ if name.starts_with("intel_sub_group_") => "an extension of Intel's that oclemu lacks",
        _ if name.starts_with("__builtin_amdgcn_") => "the instructions of an AMD GPU",
        _ if name.starts_with("__nvvm_") => "the instructions of an NVIDIA GPU",
        _ => return None,
    })
}
