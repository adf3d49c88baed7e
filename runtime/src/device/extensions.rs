//! The answers about pipes, and the queries that extensions of the language add.

use opencl_sys::*;

use crate::Info;

pub(crate) const MAX_PACKET_SIZE: u32 = 1 << 20;

const SUB_GROUP_SIZES_INTEL: cl_device_info = 0x4108;
const SINGLE_ATOMICS_EXT: cl_device_info = 0x4231;
const DOUBLE_ATOMICS_EXT: cl_device_info = 0x4232;
const HALF_ATOMICS_EXT: cl_device_info = 0x4233;
const DOT_PRODUCT_INPUTS_KHR: cl_device_info = 0x1073;

/// Loads and stores, addition, and minimum and maximum: in global memory, and then in local.
const FLOAT_ATOMICS: u64 = 0b111 | 0b111 << 16;
/// Packed words, and vectors.
const DOT_PRODUCT_INPUTS: u64 = 0b11;

pub(super) fn info(name: cl_device_info) -> Option<Info> {
    Some(match name {
        CL_DEVICE_PIPE_SUPPORT => true.into(),
        CL_DEVICE_MAX_PIPE_ARGS | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => 64u32.into(),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => MAX_PACKET_SIZE.into(),
        SUB_GROUP_SIZES_INTEL => Info::list(&[8usize, 16, 32, 64]),
        SINGLE_ATOMICS_EXT | DOUBLE_ATOMICS_EXT | HALF_ATOMICS_EXT => FLOAT_ATOMICS.into(),
        DOT_PRODUCT_INPUTS_KHR => DOT_PRODUCT_INPUTS.into(),
        _ => return None,
    })
}
