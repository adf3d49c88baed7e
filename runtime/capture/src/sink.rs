//! Where a host program's captures go.

use std::io::{self, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use crate::{Capture, EXTENSION};

/// Saves the host's launch with this number in the folder `target`, and returns the file's path.
///
/// `diff` gives a socket as the target instead. The call then returns once the launch has been
/// compared, so that captures do not pile up.
pub fn deliver(capture: &Capture, number: u64, target: &Path) -> io::Result<Option<PathBuf>> {
    if target.metadata().is_ok_and(|it| it.file_type().is_socket()) {
        let mut stream = UnixStream::connect(target)?;
        stream.write_all(&number.to_le_bytes())?;
        capture.write(&mut stream)?;
        stream.read_to_end(&mut Vec::new())?;
        return Ok(None);
    }
    let kernel: String = capture.kernel.chars().take(48).collect();
    let path = target.join(format!("{number:04}-{kernel}.{EXTENSION}"));
    capture.save(&path)?;
    Ok(Some(path))
}
