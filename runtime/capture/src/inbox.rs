//! The socket through which a host program hands its launches to `diff`, one at a time.
//!
//! Each connection carries a launch's number and its capture. The program goes on when the
//! connection closes, so captures do not pile up.

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use oclemu_ipc::{Listener, Stream};

use crate::{Capture, CaptureError};

pub struct Inbox {
    listener: Listener,
    is_closed: AtomicBool,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        Ok(Self { listener: Listener::new()?, is_closed: false.into() })
    }

    /// The target to give to [`deliver`](crate::deliver).
    pub fn address(&self) -> &Path {
        self.listener.address()
    }

    /// Whether a target of [`deliver`](crate::deliver) is an inbox, and not a folder.
    pub fn is_at(target: &Path) -> bool {
        oclemu_ipc::is_address(target)
    }

    /// Calls `take` with each launch and its number, until another thread calls [`Self::close`].
    pub fn serve(&self, mut take: impl FnMut(u64, Result<Capture, CaptureError>)) {
        let streams = std::iter::repeat_with(|| self.listener.accept());
        for mut stream in streams.take_while(|_| !self.is_closed.load(SeqCst)).flatten() {
            match oclemu_ipc::receive(&stream) {
                Ok(number) => take(number, Capture::read(&mut stream)),
                Err(error) => take(0, Err(error.into())),
            }
        }
    }

    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        // This only wakes `serve`.
        let _ = Stream::connect(self.address());
    }
}

/// Returns once the launch has been taken.
pub(crate) fn offer(capture: &Capture, number: u64, address: &Path) -> io::Result<()> {
    let mut stream = Stream::connect(address)?;
    oclemu_ipc::send(&stream, &number)?;
    capture.write(&mut &stream)?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}
