//! The socket through which a host program hands its launches to `diff`, one at a time.
//!
//! Each connection carries a launch's number and its capture. The program goes on when the
//! connection closes, so captures do not pile up.

pub use system::Inbox;
pub(crate) use system::offer;

#[cfg(unix)]
mod system {
    use std::io::{self, Read, Write};
    use std::os::unix::fs::FileTypeExt;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::path::{Path, PathBuf};
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::SeqCst;

    use crate::{Capture, CaptureError};

    pub struct Inbox {
        listener: UnixListener,
        path: PathBuf,
        is_closed: AtomicBool,
    }

    impl Inbox {
        /// `path` should be in a folder that only the user can enter.
        pub fn open(path: &Path) -> io::Result<Self> {
            let listener = UnixListener::bind(path)?;
            Ok(Self { listener, path: path.into(), is_closed: false.into() })
        }

        /// Calls `take` with each launch and its number, until another thread calls [`Self::close`].
        pub fn serve(&self, mut take: impl FnMut(u64, Result<Capture, CaptureError>)) {
            let streams = self.listener.incoming().take_while(|_| !self.is_closed.load(SeqCst));
            for mut stream in streams.flatten() {
                let mut number = [0; 8];
                let begun = stream.read_exact(&mut number).map_err(CaptureError::from);
                take(u64::from_le_bytes(number), begun.and_then(|()| Capture::read(&mut stream)));
            }
        }

        pub fn close(&self) {
            self.is_closed.store(true, SeqCst);
            // This only wakes `serve`.
            let _ = UnixStream::connect(&self.path);
        }
    }

    /// Gives false if `target` is no inbox, and otherwise returns once the launch has been taken.
    pub fn offer(capture: &Capture, number: u64, target: &Path) -> io::Result<bool> {
        if !target.metadata().is_ok_and(|it| it.file_type().is_socket()) {
            return Ok(false);
        }
        let mut stream = UnixStream::connect(target)?;
        stream.write_all(&number.to_le_bytes())?;
        capture.write(&mut stream)?;
        stream.read_to_end(&mut Vec::new()).map(|_| true)
    }
}

#[cfg(not(unix))]
mod system {
    use std::io;
    use std::path::Path;

    use crate::{Capture, CaptureError};

    /// None can be opened.
    pub struct Inbox(());

    impl Inbox {
        pub fn open(_: &Path) -> io::Result<Self> {
            Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no Unix sockets"))
        }

        pub fn serve(&self, _: impl FnMut(u64, Result<Capture, CaptureError>)) {}

        pub fn close(&self) {}
    }

    pub fn offer(_: &Capture, _: u64, _: &Path) -> io::Result<bool> {
        Ok(false)
    }
}
