//! The user's folders, and folders that no other user can enter.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use tempfile::TempDir;

/// Between the folders of a list such as `PATH`.
pub const PATH_LIST_SEPARATOR: char = ':';

const OWNER_ONLY: u32 = 0o700;
/// Unlike `TMPDIR`, it is the same in an editor and in a shell, and short enough for a socket.
pub(super) const SYSTEM_TEMPORARY: &str = "/tmp";

pub fn private_temporary_folder() -> io::Result<TempDir> {
    private_folder_in(&std::env::temp_dir())
}

pub(super) fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
    let permissions = Permissions::from_mode(OWNER_ONLY);
    tempfile::Builder::new().prefix("oclemu-").permissions(permissions).tempdir_in(parent)
}

/// Makes the folder if it is missing. Fails unless it is the user's and closed to all others.
pub fn claim_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)?;
    let (user, folder) = (geteuid().as_raw(), path.metadata()?);
    // Another user's link could be pointed elsewhere afterwards.
    let owners = [folder.uid(), path.symlink_metadata()?.uid()];
    if owners != [user; 2] || folder.mode() & 0o077 != 0 {
        let message = format!("{} is not a folder that only you can enter", path.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(())
}

/// Even the user's own link may lead through a folder that others can change.
pub(super) fn claim_unlinked_folder(path: &Path) -> io::Result<()> {
    claim_private_folder(path)?;
    if path.is_symlink() {
        let message = format!("{} is a link, not a folder that only you can enter", path.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(())
}

/// Where programs keep what they can make again.
pub fn cache_folder() -> Option<PathBuf> {
    crate::chosen_folder("XDG_CACHE_HOME", std::env::home_dir().map(|home| home.join(".cache")))
}

/// Where programs keep what one run leaves to the next.
pub fn state_folder() -> Option<PathBuf> {
    let usual = std::env::home_dir().map(|home| home.join(".local/state"));
    crate::chosen_folder("XDG_STATE_HOME", usual)
}

pub fn let_all_read(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o644))
}

/// A word that names `folder` in a driver's `-I`, although drivers split their options at spaces.
/// It may make the file `link`, whose folder must be the working folder during the build.
pub fn name_for_driver(folder: &Path, link: &Path) -> io::Result<String> {
    std::os::unix::fs::symlink(folder, link)?;
    Ok(link.file_name().unwrap_or_default().to_string_lossy().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closed_folder_can_be_claimed() {
        let parent = private_temporary_folder().unwrap();
        let path = parent.path().join("new");
        claim_private_folder(&path).unwrap();
        for folder in [parent.path(), &path] {
            assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
        }
        std::fs::set_permissions(&path, Permissions::from_mode(0o750)).unwrap();
        let error = claim_private_folder(&path).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
    }

    #[test]
    fn a_link_to_a_private_folder_holds_no_socket() {
        let folder = private_temporary_folder().unwrap();
        let link = folder.path().join("link");
        std::os::unix::fs::symlink(folder.path(), &link).unwrap();
        claim_unlinked_folder(folder.path()).unwrap();
        let error = claim_unlinked_folder(&link).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
    }
}
