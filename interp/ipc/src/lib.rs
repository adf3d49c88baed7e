//! What oclemu's processes need to work together: private sockets, messages on them, and folders
//! that no other user can enter.
//!
//! A socket's address is a path, which one process hands to another in a variable or an argument.
//! No descriptor is ever inherited, so `system` can be written over named pipes too.

#![forbid(unsafe_code)]

mod message;
mod socket;
#[cfg_attr(unix, path = "system/unix.rs")]
#[cfg_attr(not(unix), path = "system/other.rs")]
mod system;

pub use message::{receive, send};
pub use socket::{Listener, Stream};
pub use system::{claim_private_folder, is_address, named_address, private_temporary_folder};
