//! The messages between a session and an engine, and how they cross a socket.
//!
//! Both ends are the same release, since the binary carries the library that the host loads.

use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::Settings;
use crate::protocol::{Event, Request, Response, Result};

/// Holds the path of the debugger's socket, in a host program that is to be debugged.
pub const SOCKET_VARIABLE: &str = "OCLEMU_DEBUG_SOCKET";

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Call(Request),
    /// Overtakes the requests that are waiting.
    Interrupt,
    /// Hands over the breakpoints of the engine that served before.
    Configure(Settings),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Answer(Result<Response>),
    Event(Event),
    /// Sent after each change, so that it outlives a host that dies.
    Settings(Settings),
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let size = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&size.to_le_bytes());
    socket.write_all(&bytes)
}

pub(crate) fn receive<T: DeserializeOwned>(socket: &mut impl Read) -> io::Result<T> {
    let (mut size, mut bytes) = ([0; 8], Vec::new());
    socket.read_exact(&mut size)?;
    socket.take(u64::from_le_bytes(size)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// The extension of a socket that the host waits for, since no debugger listens there yet.
pub(crate) const AWAITED: &str = "wait";

/// The variable that makes a host wait until a debugger attaches to the process `id`.
pub fn wait_for_debugger(id: u32) -> io::Result<(&'static str, PathBuf)> {
    Ok((SOCKET_VARIABLE, private_folder()?.join(format!("{id}.{AWAITED}"))))
}

/// A folder that both sides can name, and that only this user can enter.
pub(crate) fn private_folder() -> io::Result<PathBuf> {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    // Not `TMPDIR`: it differs between an editor and a shell, and may be too long for a socket.
    let folder = PathBuf::from(format!("/tmp/oclemu-{user}"));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let metadata = folder.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != user || metadata.mode() & 0o077 != 0 {
        let message = format!("{} is not a folder that only you can enter", folder.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(folder)
}
