//! Linux and macOS.

pub mod files;
pub mod handlers;
pub mod libraries;
pub mod loader;
pub mod memory;
pub mod process;
pub mod socket;
pub mod streams;
pub mod threads;
#[cfg(target_os = "linux")]
mod watchpoint;

const IS_MACOS: bool = cfg!(target_os = "macos");
