//! Standard output and standard error.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::mem::transmute;
use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};

use super::check;
use super::image::Module;

/// The size of a `FILE` in `msvcrt`, which keeps the standard ones in an array.
const OLD_FILE_SIZE: usize = 48;

/// The host may use any of several C libraries. One that is linked into it cannot be flushed.
pub fn print_among_hosts_output(text: &[u8]) {
    ["ucrtbase.dll", "ucrtbased.dll", "msvcrt.dll"]
        .into_iter()
        .for_each(|name| _ = flush_output_of(name));
    let mut output = io::stdout().lock();
    // The console takes only whole characters.
    let text = match io::IsTerminal::is_terminal(&output) {
        true => String::from_utf8_lossy(text).into_owned().into_bytes().into(),
        false => Cow::from(text),
    };
    let _ = output.write_all(&text).and_then(|()| output.flush());
}

fn flush_output_of(library: &str) -> Option<c_int> {
    type Streams = extern "C" fn(c_int) -> *mut c_void;
    type Flush = extern "C" fn(*mut c_void) -> c_int;
    let library = Module::named(library)?;
    // SAFETY: the C libraries declare these functions so, but that the old one ignores its argument.
    unsafe {
        let streams =
            |name| library.function(name).map(|it| transmute::<*const c_void, Streams>(it)(1));
        let old = || streams(c"__iob_func").map(|all| all.byte_add(OLD_FILE_SIZE));
        let output = streams(c"__acrt_iob_func").or_else(old)?;
        Some(transmute::<*const c_void, Flush>(library.function(c"fflush")?)(output))
    }
}

/// Pipes and consoles have no such number.
pub fn standard_error_id() -> Option<u64> {
    None
}

pub struct Diversion(usize);

impl Diversion {
    pub fn to(pipe: PipeWriter) -> io::Result<(Self, File)> {
        let output = io::stdout().as_handle().try_clone_to_owned()?;
        let (diversion, pipe) =
            (Self(io::stderr().as_raw_handle() as usize), pipe.into_raw_handle());
        for stream in [STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
            // SAFETY: the pipe is never closed.
            check(unsafe { SetStdHandle(stream, pipe) })?;
        }
        Ok((diversion, output.into()))
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        // SAFETY: the handle has not been closed.
        unsafe { SetStdHandle(STD_ERROR_HANDLE, self.0 as _) };
    }
}

/// Backslashes are special only before a quote.
pub fn quote(word: &str) -> Cow<'_, str> {
    if crate::is_plain(word, "\\") {
        return word.into();
    }
    let escape = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("\"{}\"", Vec::from_iter(word.split('"').map(escape)).join("\\\"")).into()
}

/// Some programs have their paths in UTF-8, and most in the system's code page.
pub fn text_from_host(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap_or_else(|_| from_code_page(bytes))
}

pub(super) fn from_code_page(bytes: &[u8]) -> String {
    let (mut units, size) = (vec![0; bytes.len()], bytes.len() as i32);
    // SAFETY: both have that size.
    let length =
        unsafe { MultiByteToWideChar(CP_ACP, 0, bytes.as_ptr(), size, units.as_mut_ptr(), size) };
    String::from_utf16_lossy(&units[..length as usize])
}
