//! Compiles OpenCL C to the intermediate representation.
