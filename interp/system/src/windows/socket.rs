//! Named pipes that only the user can open.
//!
//! They are overlapped, since otherwise a read would hold up a write from another thread.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::*;
use windows_sys::Win32::System::Threading::{
    CreateEventW, INFINITE, SetEvent, WaitForMultipleObjects,
};

use super::{check, owned, security, wide};

const PREFIX: &str = r"\\.\pipe\oclemu-";
const BUFFER: u32 = 1 << 16;
const LONGEST_TRANSFER: usize = 1 << 20;

pub fn named_address(name: &str) -> io::Result<PathBuf> {
    Ok(format!("{PREFIX}{}-{name}", security::user()?).into())
}

pub fn is_address(path: &Path) -> bool {
    path.to_str().is_some_and(|path| path.starts_with(PREFIX))
}

fn event() -> io::Result<OwnedHandle> {
    // SAFETY: the event is new.
    unsafe { owned(CreateEventW(null(), TRUE, FALSE, null())) }
}

fn is_code(error: &io::Error, codes: &[WIN32_ERROR]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

/// Starts an operation, and waits until it ends, `stop` is set or the time is up. Gives the number
/// of bytes, or `WouldBlock` if it was cancelled.
fn complete(
    pipe: &OwnedHandle,
    stop: Option<&OwnedHandle>,
    milliseconds: u32,
    start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
) -> io::Result<usize> {
    let (pipe, done, mut count) = (pipe.as_raw_handle(), event()?, 0);
    let mut operation = OVERLAPPED { hEvent: done.as_raw_handle(), ..Default::default() };
    let operation = &raw mut operation;
    let events = Vec::from_iter([&done].into_iter().chain(stop).map(AsRawHandle::as_raw_handle));
    match check(start(pipe, operation)) {
        Err(error) if !is_code(&error, &[ERROR_IO_PENDING]) => Err(error),
        // SAFETY: the handles are open, and the operation outlives its end, which is waited for.
        _ => unsafe {
            if WaitForMultipleObjects(events.len() as u32, events.as_ptr(), FALSE, milliseconds)
                != WAIT_OBJECT_0
            {
                CancelIoEx(pipe, operation);
            }
            match check(GetOverlappedResult(pipe, operation, &mut count, TRUE)) {
                Err(error) if is_code(&error, &[ERROR_OPERATION_ABORTED]) => {
                    Err(ErrorKind::WouldBlock.into())
                }
                ended => ended.map(|()| count as usize),
            }
        },
    }
}

pub struct Listener {
    name: Vec<u16>,
    /// The instance that the next client gets.
    next: Mutex<OwnedHandle>,
}

fn new_instance(name: &[u16], flags: FILE_FLAGS_AND_ATTRIBUTES) -> io::Result<OwnedHandle> {
    let descriptor = security::users_alone()?;
    let access = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: FALSE,
    };
    let (flags, mode) =
        (flags | PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED, PIPE_REJECT_REMOTE_CLIENTS);
    // SAFETY: the name ends with a zero, the descriptor is valid, and the pipe is new.
    unsafe {
        owned(CreateNamedPipeW(
            name.as_ptr(),
            flags,
            mode,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER,
            BUFFER,
            0,
            &access,
        ))
    }
}

impl Listener {
    pub fn anywhere() -> io::Result<(Self, PathBuf)> {
        let path = PathBuf::from(format!("{PREFIX}{}-{:x}", std::process::id(), fastrand::u64(..)));
        Ok((Self::at(&path)?, path))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        let name = wide(path);
        Ok(Self { next: new_instance(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?.into(), name })
    }

    pub fn accept(&self, waits: bool) -> io::Result<Stream> {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `complete` passes an open pipe and a valid operation.
        let connect = |pipe, operation| unsafe { ConnectNamedPipe(pipe, operation) };
        match complete(&next, None, if waits { INFINITE } else { 0 }, connect) {
            // The client may have come already, and even gone again.
            Err(error) if !is_code(&error, &[ERROR_PIPE_CONNECTED, ERROR_NO_DATA]) => Err(error),
            _ => Stream::new(std::mem::replace(&mut next, new_instance(&self.name, 0)?)),
        }
    }
}

pub struct Stream(Arc<Shared>);

struct Shared {
    /// A pipe cannot be shut down, so hanging up closes it.
    pipe: RwLock<Option<OwnedHandle>>,
    hung_up: OwnedHandle,
    /// What had arrived by then.
    unread: Mutex<VecDeque<u8>>,
    milliseconds: AtomicU32,
}

impl Stream {
    fn new(pipe: OwnedHandle) -> io::Result<Self> {
        let (pipe, unread, milliseconds) = (Some(pipe).into(), Mutex::default(), INFINITE.into());
        Ok(Self(Arc::new(Shared { pipe, hung_up: event()?, unread, milliseconds })))
    }

    pub fn connect(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED);
        options.security_qos_flags(SECURITY_IDENTIFICATION);
        let pipe = loop {
            match options.open(path) {
                // SAFETY: the path ends with a zero.
                Err(error) if is_code(&error, &[ERROR_PIPE_BUSY]) => {
                    _ = unsafe { WaitNamedPipeW(wide(path).as_ptr(), 100) }
                }
                opened => break opened?,
            }
        };
        // Any user can make a pipe of any name.
        if security::owner_of(pipe.as_raw_handle())? != security::user()? {
            let message = format!("{} belongs to another user", path.display());
            return Err(io::Error::new(ErrorKind::PermissionDenied, message));
        }
        Self::new(pipe.into())
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.clone()))
    }

    /// `Interrupted` while this end is hanging up, and `BrokenPipe` once either has.
    fn transfer(&self, start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32) -> io::Result<usize> {
        let Shared { pipe, hung_up, milliseconds, .. } = &*self.0;
        let pipe = pipe.read().unwrap_or_else(PoisonError::into_inner);
        let pipe = pipe.as_ref().ok_or(ErrorKind::BrokenPipe)?;
        complete(pipe, Some(hung_up), milliseconds.load(Relaxed), start).map_err(|error| {
            // SAFETY: the event is open.
            let is_hung_up =
                unsafe { WaitForMultipleObjects(1, &hung_up.as_raw_handle(), FALSE, 0) }
                    == WAIT_OBJECT_0;
            if is_hung_up { ErrorKind::Interrupted.into() } else { error }
        })
    }
}

fn reading(bytes: &mut [u8]) -> impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32 {
    let size = bytes.len().min(LONGEST_TRANSFER) as u32;
    // SAFETY: the bytes are borrowed until `complete` has seen the operation end.
    move |pipe, operation| unsafe {
        ReadFile(pipe, bytes.as_mut_ptr(), size, null_mut(), operation)
    }
}

impl io::Read for &Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self.transfer(reading(bytes)) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.0.unread.lock().unwrap_or_else(PoisonError::into_inner).read(bytes)
            }
            read => read,
        }
    }
}

impl io::Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = bytes.len().min(LONGEST_TRANSFER) as u32;
        // SAFETY: the bytes are borrowed until `complete` has seen the operation end.
        self.transfer(|pipe, operation| unsafe {
            WriteFile(pipe, bytes.as_ptr(), size, null_mut(), operation)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn set_timeout(stream: &Stream, limit: Duration) -> io::Result<()> {
    stream.0.milliseconds.store(limit.as_millis().try_into().unwrap_or(INFINITE), Relaxed);
    Ok(())
}

pub fn hang_up(Stream(shared): &Stream) {
    // SAFETY: the event is open.
    unsafe { SetEvent(shared.hung_up.as_raw_handle()) };
    let mut pipe = shared.pipe.write().unwrap_or_else(PoisonError::into_inner);
    let (Some(pipe), mut bytes) = (pipe.take(), vec![0; BUFFER as usize]) else { return };
    let mut unread = shared.unread.lock().unwrap_or_else(PoisonError::into_inner);
    while let Ok(count @ 1..) = complete(&pipe, None, 0, reading(&mut bytes)) {
        unread.extend(&bytes[..count]);
    }
}
