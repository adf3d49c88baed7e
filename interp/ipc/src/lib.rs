//! What oclemu's processes need to work together: private sockets, and messages on them.
//!
//! A socket's address is a path, which one process hands to another in a variable or an argument.
//! On Windows it is a named pipe.

#![forbid(unsafe_code)]

mod message;
mod socket;

pub use message::{receive, send};
pub use oclemu_system::socket::{is_address, named_address};
pub use socket::{Listener, Stream};
