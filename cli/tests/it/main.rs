//! Tests that drive the `oclemu` binary.

// Until every command has landed.
#![allow(dead_code)]

mod support;
mod usage;
