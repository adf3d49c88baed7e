//! What oclemu's processes need to work together: messages, and folders that no other user can enter.

mod folder;
mod message;

pub use folder::{claim_private_folder, private_temporary_folder};
pub use message::{receive, send};
