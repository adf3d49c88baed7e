//! The device that oclemu presents: its own, a preset, or one recorded from real hardware.
//!
//! A [`DeviceFile`] holds what was stated, and a [`Device`] fills in the rest. The device
//! answers queries, adapts builds, and finds where a program asks more than the device has. Each
//! such [`Breach`] is an error if a device file states the limit, and otherwise a warning.

#![forbid(unsafe_code)]

mod breach;
mod build;
mod capability;
pub mod codes;
mod denormals;
mod device;
mod file;
mod formats;
mod limits;
mod query;
mod record;
#[cfg(test)]
mod tests;

pub use breach::Breach;
pub use device::{Device, Origin};
pub use file::{DeviceFile, DeviceType, PRESETS, Size, sub_group_size};
pub use record::{Driver, VENDOR_MACROS, probe_macros};
