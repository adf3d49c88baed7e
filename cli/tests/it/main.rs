//! Tests that drive the `oclemu` binary.

mod arguments;
mod bad_input;
mod build;
mod builtins;
mod checks;
mod dap;
mod data_files;
mod debug;
mod device_enqueue;
mod diff;
mod examples;
mod fuzz;
mod host;
mod images;
mod lsp;
mod profile;
mod released;
mod reports;
mod run;
mod sim;
mod spirv;
mod support;
mod transcripts;
mod usage;
