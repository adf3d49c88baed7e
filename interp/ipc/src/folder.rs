//! Folders that are the user's alone. Only Unix has them so far.

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

#[cfg(unix)]
mod unix {
    use std::fs::{DirBuilder, Permissions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
    use std::path::Path;

    const OWNER_ONLY: u32 = 0o700;

    pub fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
        let permissions = Permissions::from_mode(OWNER_ONLY);
        tempfile::Builder::new().prefix("oclemu-").permissions(permissions).tempdir()
    }

    /// Makes the folder if it is missing. Fails unless it is the user's and closed to all others.
    pub fn claim_private_folder(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)?;
        let (user, folder) = (rustix::process::geteuid().as_raw(), path.metadata()?);
        // Another user's link could be pointed elsewhere afterwards.
        let owners = [folder.uid(), path.symlink_metadata()?.uid()];
        if owners != [user; 2] || folder.mode() & 0o077 != 0 {
            let message = format!("{} is not a folder that only you can enter", path.display());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        Ok(())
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
    }
}

#[cfg(not(unix))]
mod other {
    use std::io;
    use std::path::Path;

    fn unsupported<T>() -> io::Result<T> {
        let message = "private folders are supported only on Unix systems";
        Err(io::Error::new(io::ErrorKind::Unsupported, message))
    }

    pub fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
        unsupported()
    }

    pub fn claim_private_folder(_: &Path) -> io::Result<()> {
        unsupported()
    }
}
