//! The one device.

mod imitation;

pub use imitation::DeviceFlags;
