//! What the worker needs of the operating system. Only Unix has it; elsewhere no worker starts,
//! and `diff` can still compare with recorded results.

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    pub use std::os::unix::fs::symlink;
    pub use std::os::unix::net::UnixStream as Stream;
    use std::process::Stdio;

    /// Our end of a new socket, and the other end as a child's standard input.
    pub fn connect_child() -> io::Result<(Stream, Stdio)> {
        Stream::pair().map(|(ours, theirs)| (ours, OwnedFd::from(theirs).into()))
    }

    /// The child's side of [`connect_child`].
    pub fn connect_parent() -> io::Result<Stream> {
        // A hung kernel must not outlive the parent.
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
    }
}

#[cfg(not(unix))]
mod other {
    use std::io;
    /// None is ever made.
    pub use std::net::TcpStream as Stream;
    use std::path::Path;
    use std::process::Stdio;

    fn unsupported<T>() -> io::Result<T> {
        let message = "real devices are supported only on Unix systems";
        Err(io::Error::new(io::ErrorKind::Unsupported, message))
    }

    pub fn connect_child() -> io::Result<(Stream, Stdio)> {
        unsupported()
    }

    pub fn connect_parent() -> io::Result<Stream> {
        unsupported()
    }

    pub fn symlink(_: &Path, _: &Path) -> io::Result<()> {
        unsupported()
    }
}
