//! Byte streams between the processes of one user.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use oclemu_system::socket as system;

/// Its address stops working when it is dropped.
pub struct Listener {
    listener: system::Listener,
    address: PathBuf,
}

impl Listener {
    /// Listens at a new address.
    pub fn new() -> io::Result<Self> {
        system::Listener::anywhere().map(|(listener, address)| Self { listener, address })
    }

    /// Listens at an address from [`named_address`](crate::named_address).
    pub fn at(address: PathBuf) -> io::Result<Self> {
        Ok(Self { listener: system::Listener::at(&address)?, address })
    }

    pub fn address(&self) -> &Path {
        &self.address
    }

    pub fn accept(&self) -> io::Result<Stream> {
        self.listener.accept(true).map(Stream)
    }

    /// Gives nothing if no process is waiting to connect.
    pub fn try_accept(&self) -> io::Result<Option<Stream>> {
        match self.listener.accept(false) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            accepted => accepted.map(Stream).map(Some),
        }
    }
}

/// One thread may read while another writes.
pub struct Stream(system::Stream);

impl Stream {
    /// Fails with `NotFound` or `ConnectionRefused` if no process listens there.
    pub fn connect(address: impl AsRef<Path>) -> io::Result<Self> {
        system::Stream::connect(address.as_ref()).map(Self)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// A read or a write that waits this long fails with `TimedOut`.
    pub fn set_timeout(&self, limit: Duration) -> io::Result<()> {
        system::set_timeout(&self.0, limit)
    }

    /// Ends the stream for both processes and every clone. What was sent can still be read.
    pub fn hang_up(&self) {
        system::hang_up(&self.0);
    }
}

/// The system reports a time-out as `WouldBlock`.
fn name_timeout(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        (&*self).read(bytes)
    }
}

impl Read for &Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(bytes).map_err(name_timeout)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes).map_err(name_timeout)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{is_address, receive, send};

    #[test]
    fn a_stream_carries_messages_until_it_is_hung_up() {
        let listener = Listener::new().unwrap();
        assert!(listener.try_accept().unwrap().is_none());
        let client = Stream::connect(listener.address()).unwrap();
        let server = listener.try_accept().unwrap().unwrap();
        server.set_timeout(Duration::from_millis(1)).unwrap();
        assert_eq!(receive::<u8>(&server).unwrap_err().kind(), io::ErrorKind::TimedOut);
        send(&client, &7_u8).unwrap();
        server.hang_up();
        assert_eq!(receive::<u8>(&server).unwrap(), 7);
        assert_eq!(receive::<u8>(&client).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }

    #[test]
    fn an_address_ends_with_its_listener() {
        let listener = Listener::new().unwrap();
        let address = listener.address().to_owned();
        assert!(is_address(&address) && !is_address(address.parent().unwrap()));
        drop(listener);
        assert_eq!(Stream::connect(&address).err().unwrap().kind(), io::ErrorKind::NotFound);
    }
}
