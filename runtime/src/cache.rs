//! The user's cache folder, which holds the platform's library and generated sources.

use std::path::PathBuf;

/// `None` if it cannot be made, or is not the user's alone.
pub fn folder() -> Option<PathBuf> {
    let folder = crate::system::cache_folder()?.join("oclemu");
    crate::system::claim_private_folder(&folder).ok().map(|()| folder)
}

/// Where kernel text that is in no file is saved, so that a finding's path opens.
pub fn source_folder() -> Option<PathBuf> {
    Some(folder()?.join("sources"))
}
