//! What hooking a driver needs of the system.

use std::io;

/// A driver may keep its dispatch table among its constants.
///
/// # Safety
/// The bytes must be mapped, and their pages must hold no code.
pub unsafe fn make_writable(start: *mut u8, length: usize) -> io::Result<()> {
    // SAFETY: the pages are mapped, and only gain a permission.
    let status = unsafe {
        let within = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::mprotect(
            start.sub(within).cast(),
            within + length,
            libc::PROT_READ | libc::PROT_WRITE,
        )
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(handler) };
}
