//! The optional parts of OpenCL C, and which of them a piece of source needs.

use oclemu_frontend::Use;
use oclemu_ir::{AddressSpace, Field, ImageKind, Permission, Scalar, Type, TypeId, Types, sync};

/// Extensions or features, any one of which will do. The first is the one that messages name.
pub(crate) type Capability = &'static [&'static str];

pub(crate) const DOUBLE: Capability = &["cl_khr_fp64"];
const HALF: Capability = &["cl_khr_fp16"];
const LONG: Capability = &["__opencl_c_int64"];
const IMAGES: Capability = &["__opencl_c_images"];
const IMAGE_3D_WRITES: Capability = &["cl_khr_3d_image_writes"];
const READ_WRITE_IMAGES: Capability = &["__opencl_c_read_write_images"];
const LONG_ATOMICS: Capability = &["cl_khr_int64_base_atomics"];
const MORE_LONG_ATOMICS: Capability = &["cl_khr_int64_extended_atomics"];
const SUB_GROUPS: Capability = &["cl_khr_subgroups", "__opencl_c_subgroups", "cl_intel_subgroups"];
const COLLECTIVES: Capability = &["__opencl_c_work_group_collective_functions"];
const GENERIC: Capability = &["__opencl_c_generic_address_space"];
const ACQUIRE_RELEASE: Capability = &["__opencl_c_atomic_order_acq_rel"];
const SEQUENTIAL: Capability = &["__opencl_c_atomic_order_seq_cst"];
const DEVICE_SCOPE: Capability = &["__opencl_c_atomic_scope_device"];
const ALL_DEVICES_SCOPE: Capability = &["__opencl_c_atomic_scope_all_devices"];
pub(crate) const GLOBAL_VARIABLES: Capability = &["__opencl_c_program_scope_global_variables"];

/// Built-ins by how their names start. The first row that fits counts.
const BUILTINS: &[(&[&str], Capability)] = &[
    (&["work_group_barrier"], &[]),
    (&["work_group_reserve", "work_group_commit", "sub_group_reserve", "sub_group_commit"], PIPES),
    (&["read_pipe", "write_pipe", "reserve_", "commit_", "get_pipe_"], PIPES),
    (&["enqueue_", "get_default_queue", "get_kernel_", "ndrange_"], DEVICE_ENQUEUE),
    (&["create_user_event", "retain_event", "release_event", "is_valid_event"], DEVICE_ENQUEUE),
    (&["set_user_event_status", "capture_event_profiling_info"], DEVICE_ENQUEUE),
    (&["work_group_"], COLLECTIVES),
    (&["to_global", "to_local", "to_private", "get_fence"], GENERIC),
    (&["sub_group_shuffle_up", "sub_group_shuffle_down"], &["cl_khr_subgroup_shuffle_relative"]),
    (&["sub_group_shuffle"], &["cl_khr_subgroup_shuffle"]),
    (&["sub_group_rotate", "sub_group_clustered_rotate"], &["cl_khr_subgroup_rotate"]),
    (&["sub_group_clustered_"], &["cl_khr_subgroup_clustered_reduce"]),
    (
        &["sub_group_elect", "sub_group_non_uniform_all", "sub_group_non_uniform_any"],
        &["cl_khr_subgroup_non_uniform_vote"],
    ),
    (
        &["sub_group_non_uniform_reduce", "sub_group_non_uniform_scan"],
        &["cl_khr_subgroup_non_uniform_arithmetic"],
    ),
    (&["sub_group_ballot", "sub_group_inverse", "sub_group_broadcast_first"], BALLOT),
    (&["sub_group_non_uniform_broadcast", "get_sub_group_eq", "get_sub_group_g"], BALLOT),
    (&["get_sub_group_lt", "get_sub_group_le"], BALLOT),
    (&["sub_group_", "get_sub_group_", "get_max_sub_group_", "get_num_sub_groups"], SUB_GROUPS),
    (&["get_enqueued_num_sub_groups"], SUB_GROUPS),
    (&["intel_sub_group_"], &["cl_intel_subgroups"]),
    (&["amd_bitalign", "amd_bytealign", "amd_lerp", "amd_pack", "amd_unpack"], MEDIA),
    (&["amd_sad4", "amd_sadhi"], MEDIA),
    (&["amd_"], &["cl_amd_media_ops2", "cl_amd_media_ops"]),
    (&["bitfield_", "bit_reverse"], &["cl_khr_extended_bit_ops"]),
    (&["dot_4x8packed", "dot_acc_sat"], &["cl_khr_integer_dot_product"]),
];
pub(crate) const DEVICE_ENQUEUE: Capability = &["__opencl_c_device_enqueue"];
const PIPES: Capability = &["__opencl_c_pipes"];
const BALLOT: Capability = &["cl_khr_subgroup_ballot"];
const MEDIA: Capability = &["cl_amd_media_ops"];

/// For each capability that drivers are known to offer without listing it, a kernel's parameters
/// and body that need it.
pub(crate) const PROBES: &[(Capability, &str, &str)] = &[
    (HALF, "global half *p", "half h = p[0]; p[1] = h * h;"),
    (LONG_ATOMICS, "global long *p", "atom_add(p, 1);"),
    (MORE_LONG_ATOMICS, "global long *p", "atom_max(p, 1);"),
    (IMAGE_3D_WRITES, "write_only image3d_t i", "write_imagef(i, (int4)0, (float4)0);"),
    (READ_WRITE_IMAGES, "read_write image2d_t i", "write_imagef(i, 0, read_imagef(i, (int2)1));"),
    (SUB_GROUPS, "global int *p", "*p = sub_group_reduce_add(*p);"),
    (COLLECTIVES, "global int *p", "*p = work_group_reduce_add(*p);"),
    (GENERIC, "global int *p", "int *q = p; *q = 1;"),
    (GLOBAL_VARIABLES, "global int *p", "static global int n; *p = n++;"),
    (
        ACQUIRE_RELEASE,
        "global atomic_int *p",
        "atomic_store_explicit(p, 1, memory_order_release, memory_scope_work_group);",
    ),
    (
        SEQUENTIAL,
        "global atomic_int *p",
        "atomic_store_explicit(p, 1, memory_order_seq_cst, memory_scope_work_group);",
    ),
    (
        DEVICE_SCOPE,
        "global atomic_int *p",
        "atomic_store_explicit(p, 1, memory_order_relaxed, memory_scope_device);",
    ),
];

/// Whether OpenCL C 2.0 demands it of every device, so that only 3.0 makes it optional.
pub(crate) fn is_part_of_200(capability: Capability) -> bool {
    capability[0].starts_with("__") && ![IMAGES, LONG].contains(&capability)
}

/// What a use needs, each with words for the use.
pub(crate) fn needs(used: &Use, types: &Types) -> Vec<(Capability, String)> {
    match used {
        Use::Type(ty) => {
            let needed = of_type(*ty, types).into_iter();
            needed.map(|capability| (capability, format!("`{}`", types.name(*ty)))).collect()
        }
        Use::GenericPointer => {
            vec![(GENERIC, "a pointer without an address space to global or local memory".into())]
        }
        Use::Builtin { name, arguments } => {
            let starts = |row: &&(&[&str], _)| row.0.iter().any(|start| name.starts_with(start));
            let named = BUILTINS.iter().find(starts).map(|row| row.1).filter(|it| !it.is_empty());
            let atomic = name.starts_with("atom").then(|| of_atomic(name, arguments, types));
            let needed = named.into_iter().chain(atomic.into_iter().flatten());
            needed.map(|capability| (capability, format!("this `{name}`"))).collect()
        }
    }
}

fn of_type(ty: TypeId, types: &Types) -> Vec<Capability> {
    match types[ty] {
        Type::Scalar(scalar) | Type::Vector(scalar, _) | Type::Atomic(scalar) => match scalar {
            Scalar::F64 => vec![DOUBLE],
            Scalar::F16 => vec![HALF],
            // `size_t` is a `ulong` here, so only the signed type tells.
            Scalar::I64 => vec![LONG],
            _ => Vec::new(),
        },
        // Every device can point to a `half`, for `vload_half`.
        Type::Pointer { to, .. } if types[to] == Type::Scalar(Scalar::F16) => Vec::new(),
        Type::Pointer { to: inner, .. } | Type::Array { element: inner, .. } => {
            of_type(inner, types)
        }
        Type::Record(id) => {
            let has_double = |field: &Field| {
                let mut ty = field.ty;
                while let Type::Array { element, .. } = types[ty] {
                    ty = element;
                }
                matches!(types.values(ty), Some((Scalar::F64, _)))
            };
            Vec::from_iter(
                types.records[id.index()].fields.iter().any(has_double).then_some(DOUBLE),
            )
        }
        Type::Image(kind, access) => {
            let is_3d_write = kind == ImageKind::D3 && access != Permission::ReadOnly;
            let both_ways = (access == Permission::ReadWrite).then_some(READ_WRITE_IMAGES);
            [Some(IMAGES), is_3d_write.then_some(IMAGE_3D_WRITES), both_ways]
                .into_iter()
                .flatten()
                .collect()
        }
        _ => Vec::new(),
    }
}

fn of_atomic(name: &str, arguments: &[(TypeId, Option<u64>)], types: &Types) -> Vec<Capability> {
    let Some(Type::Pointer { to, space, .. }) = arguments.first().map(|first| types[first.0])
    else {
        return Vec::new();
    };
    let (Type::Scalar(scalar) | Type::Atomic(scalar)) = types[to] else { return Vec::new() };
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let mut needed = Vec::new();
    if scalar.bytes() == 8 {
        let is_extended = has(&["_min", "_max", "_and", "_or", "_xor"]);
        needed.push(if is_extended { MORE_LONG_ATOMICS } else { LONG_ATOMICS });
    }
    if scalar.is_float() && has(&["_fetch_"]) {
        needed.push(&["cl_ext_float_atomics"]);
    }
    if !matches!(types[to], Type::Atomic(_)) || has(&["_init"]) {
        return needed;
    }
    let (order_at, scope_at) = match () {
        () if has(&["_load", "_flag_"]) => (1, 2),
        () if has(&["_compare_"]) => (3, 5),
        () => (2, 3),
    };
    let constant = |index: usize, default: u32| match arguments.get(index) {
        Some((_, constant)) => constant.map(|constant| constant as u32),
        None => Some(default),
    };
    needed.extend(match constant(order_at, sync::SEQ_CST) {
        Some(sync::SEQ_CST) => Some(SEQUENTIAL),
        Some(sync::ACQUIRE | sync::RELEASE | sync::ACQ_REL) => Some(ACQUIRE_RELEASE),
        _ => None,
    });
    needed.extend(match constant(scope_at, sync::SCOPE_DEVICE) {
        Some(sync::SCOPE_DEVICE) if space != AddressSpace::Local => Some(DEVICE_SCOPE),
        Some(sync::SCOPE_ALL_DEVICES) => Some(ALL_DEVICES_SCOPE),
        _ => None,
    });
    needed
}
