//! Keeping other users out of folders and pipes.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::*;
use windows_sys::Win32::Security::*;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, owned, wide};

/// Memory that the system has allocated for us.
pub struct Local(pub *mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is null, or comes from `LocalAlloc`.
        unsafe { LocalFree(self.0) };
    }
}

/// # Safety
/// `sid` must be a valid security identifier.
unsafe fn text_of(sid: PSID) -> io::Result<String> {
    let mut text = Local(null_mut());
    // SAFETY: by the caller's promise. The call gives a string that ends with a zero.
    unsafe {
        check(ConvertSidToStringSidW(sid, (&raw mut text.0).cast()))?;
        let start = text.0.cast::<u16>();
        Ok(String::from_utf16_lossy(std::slice::from_raw_parts(start, libc::wcslen(start))))
    }
}

/// The security identifier of this process's user.
pub fn user() -> io::Result<String> {
    let (mut token, mut answer) = (null_mut(), [0_usize; 32]);
    let (to, size) = (answer.as_mut_ptr().cast(), size_of_val(&answer) as u32);
    // SAFETY: the token is new, and the answer has room for any identifier.
    unsafe {
        OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token);
        check(GetTokenInformation(owned(token)?.as_raw_handle(), TokenUser, to, size, &mut 0))?;
        text_of((*to.cast::<TOKEN_USER>()).User.Sid)
    }
}

pub fn owner_of(handle: RawHandle) -> io::Result<String> {
    let (mut owner, mut descriptor) = (null_mut(), Local(null_mut()));
    let (kind, part) = (SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION);
    // SAFETY: the owner lies in the descriptor, which outlasts its use.
    unsafe {
        match GetSecurityInfo(
            handle,
            kind,
            part,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        ) {
            0 => text_of(owner),
            code => Err(io::Error::from_raw_os_error(code as i32)),
        }
    }
}

/// A security descriptor that gives the user all access, to a folder's contents too, and no one else any.
pub fn users_alone() -> io::Result<Local> {
    let (user, mut descriptor) = (user()?, Local(null_mut()));
    let text = wide(format!("O:{user}D:P(A;OICI;FA;;;{user})"));
    // SAFETY: the text ends with a zero.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        )
    })?;
    Ok(descriptor)
}
