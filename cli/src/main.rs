//! A software OpenCL device: run, check, debug and profile kernels.

fn main() {}
