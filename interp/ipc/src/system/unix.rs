//! Private folders, and Unix sockets in them.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::net::Shutdown;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::geteuid;
use tempfile::TempDir;

pub use std::os::unix::net::UnixStream as Stream;

const OWNER_ONLY: u32 = 0o700;
/// Unlike `TMPDIR`, it is the same in an editor and in a shell, and short enough for a socket.
const SYSTEM_TEMPORARY: &str = "/tmp";

pub fn private_temporary_folder() -> io::Result<TempDir> {
    private_folder_in(&std::env::temp_dir())
}

fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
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
fn claim_unlinked_folder(path: &Path) -> io::Result<()> {
    claim_private_folder(path)?;
    if path.is_symlink() {
        let message = format!("{} is a link, not a folder that only you can enter", path.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(())
}

/// The address that every process of this user gets for `name`, and that no other user can reach.
pub fn named_address(name: &str) -> io::Result<PathBuf> {
    let folder = Path::new(SYSTEM_TEMPORARY).join(format!("oclemu-{}", geteuid().as_raw()));
    claim_unlinked_folder(&folder).map(|()| folder.join(name))
}

/// Whether this is a listener's address, and not a file or a folder.
pub fn is_address(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.file_type().is_socket())
}

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    folder: Option<TempDir>,
}

impl Listener {
    pub fn anywhere() -> io::Result<(Self, PathBuf)> {
        let path_in = |folder: &TempDir| folder.path().join("socket");
        let mut folder = private_temporary_folder()?;
        if SocketAddr::from_pathname(path_in(&folder)).is_err() {
            folder = private_folder_in(Path::new(SYSTEM_TEMPORARY))?;
        }
        let path = path_in(&folder);
        let mut listener = Self::at(&path)?;
        listener.folder = Some(folder);
        Ok((listener, path))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        // One may be left from a process that was killed.
        let _ = fs::remove_file(path);
        Ok(Self { socket: UnixListener::bind(path)?, path: path.into(), folder: None })
    }

    pub fn accept(&self, waits: bool) -> io::Result<Stream> {
        self.socket.set_nonblocking(!waits)?;
        let (stream, _) = self.socket.accept()?;
        stream.set_nonblocking(false).map(|()| stream)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub fn set_timeout(stream: &Stream, limit: Duration) -> io::Result<()> {
    stream.set_read_timeout(Some(limit))?;
    stream.set_write_timeout(Some(limit))
}

pub fn hang_up(stream: &Stream) {
    // It fails only if the other end has hung up already.
    let _ = stream.shutdown(Shutdown::Both);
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
        fs::set_permissions(&path, Permissions::from_mode(0o750)).unwrap();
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
