//! Unix sockets in private folders.

use std::net::Shutdown;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustix::process::geteuid;
use tempfile::TempDir;

use super::files::{
    SYSTEM_TEMPORARY, claim_unlinked_folder, private_folder_in, private_temporary_folder,
};

pub use std::os::unix::net::UnixStream as Stream;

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
