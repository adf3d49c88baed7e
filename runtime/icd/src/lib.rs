//! The C entry points of the OpenCL platform.
