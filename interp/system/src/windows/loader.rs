//! How a program comes to call oclemu's library, and how a real driver is reached.
//!
//! A process whose environment has [`VARIABLE`] gets that library injected as it is made: by oclemu,
//! or by the library in its parent. There the library answers for every `OpenCL.dll`.

use std::cell::{Cell, RefCell};
use std::ffi::{OsStr, OsString, c_void};
use std::io::{self, Write};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use windows_sys::Win32::Foundation::{HANDLE, HMODULE, NTSTATUS, UNICODE_STRING};
use windows_sys::Win32::Storage::FileSystem::GetBinaryTypeW;
use windows_sys::Win32::System::Registry::*;
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;
use windows_sys::Win32::System::WindowsProgramming::SCS_32BIT_BINARY;

use super::image::{Hook, Module};
use super::inject::{IS_32_BIT, Process, is_opencl};
use super::{path_from, wide, wine_function};

const VARIABLE: &str = "OCLEMU_LIBRARY";
const VENDORS_KEY: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";

pub const NEVER_LOADED: &str = "the program never asked OpenCL.dll for a platform";

pub const HOW_TO_GET_A_DEVICE: &str = "\
A GPU's own driver brings OpenCL with it. For this machine's processor, install Intel's CPU Runtime
for OpenCL Applications.";

static CREATE_PROCESS: Hook = Hook::of(c"NtCreateUserProcess");
static LOAD_LIBRARY: Hook = Hook::of(c"LdrLoadDll");

thread_local! {
    /// While it is set, a failure to inject goes here instead of being printed.
    static FAILURE: RefCell<Option<io::Result<()>>> = const { RefCell::new(None) };
    static WANTS_THE_REAL_ONE: Cell<bool> = const { Cell::new(false) };
}

/// Under this name it also serves the libraries that import `OpenCL.dll` where none is installed.
/// Wine would load its own in place of a file with that name, unless it is told not to.
pub fn library_name() -> &'static str {
    let overrides = std::env::var("WINEDLLOVERRIDES").unwrap_or_default();
    let is_wine = wine_function("ntdll.dll", c"wine_get_version").is_some();
    if is_wine && !overrides.contains("opencl=n") { "oclemu.dll" } else { "OpenCL.dll" }
}

pub fn needs_interposing(_program: &OsStr) -> bool {
    true
}

pub fn interpose(command: &mut Command, library: &Path) -> io::Result<()> {
    command.env(VARIABLE, library);
    // SAFETY: the function has the type of the hooked one.
    unsafe { CREATE_PROCESS.install(create_process as _) }
}

pub fn stop_interposing(command: &mut Command) {
    command.env_remove(VARIABLE);
}

pub fn load_system_opencl() -> io::Result<libloading::Library> {
    // SAFETY: the buffer has that size.
    let folder = path_from(|buffer, size| unsafe { GetSystemDirectoryW(buffer, size) });
    WANTS_THE_REAL_ONE.set(true);
    // SAFETY: it is the system's own library.
    let library =
        unsafe { libloading::Library::new(folder.unwrap_or_default().join("OpenCL.dll")) };
    WANTS_THE_REAL_ONE.set(false);
    library.map_err(io::Error::other)
}

/// For the library's `DllMain`, when it has been loaded.
pub fn on_load() {
    if std::env::var_os(VARIABLE).is_some() {
        // SAFETY: the functions have the types of the hooked ones.
        let hooked = unsafe {
            CREATE_PROCESS.install(create_process as _).and(LOAD_LIBRARY.install(load_library as _))
        };
        if let Err(error) = hooked.and(redirect_imports()) {
            warn(format_args!("some of this program's OpenCL calls may go unchecked: {error}"));
        }
    }
}

fn warn(message: std::fmt::Arguments) {
    let _ = io::stderr().write_all(format!("oclemu: warning: {message}\n").as_bytes());
}

/// Runs `start`, and also gives whether the process that it made has been injected, if it had to be.
pub(super) fn injecting<T>(start: impl FnOnce() -> T) -> (T, io::Result<()>) {
    FAILURE.set(Some(Ok(())));
    (start(), FAILURE.take().unwrap_or(Ok(())))
}

/// The start of `RTL_USER_PROCESS_PARAMETERS`.
#[repr(C)]
struct Parameters {
    _others: [usize; 12],
    image: UNICODE_STRING,
    _command_line: UNICODE_STRING,
    environment: *const u16,
}

/// # Safety
/// The string must be valid.
unsafe fn text_of(string: &UNICODE_STRING) -> OsString {
    match usize::from(string.Length) / 2 {
        0 => OsString::new(),
        // SAFETY: by the caller's promise.
        length => OsString::from_wide(unsafe { std::slice::from_raw_parts(string.Buffer, length) }),
    }
}

/// # Safety
/// `block` must be null, or strings that end with a zero and are followed by an empty one.
unsafe fn library_in(mut block: *const u16) -> Option<PathBuf> {
    let start = Vec::from_iter(VARIABLE.encode_utf16().chain([b'='.into()]));
    // SAFETY: by the caller's promise.
    unsafe {
        while *block.as_ref()? != 0 {
            let entry = std::slice::from_raw_parts(block, libc::wcslen(block));
            if let Some(value) = entry.strip_prefix(&start[..]) {
                return Some(OsString::from_wide(value).into());
            }
            block = block.add(entry.len() + 1);
        }
    }
    None
}

macro_rules! hook {
    (fn $name:ident($($parameter:ident: $type:ty),*) as $hook:ident, |$next:ident| $body:block) => {
        unsafe extern "system" fn $name($($parameter: $type),*) -> NTSTATUS {
            // SAFETY: the arguments are those of the hooked function, which has this type.
            unsafe {
                let next = $hook.next::<unsafe extern "system" fn($($type),*) -> NTSTATUS>();
                let $next = || next($($parameter),*);
                $body
            }
        }
    };
}

hook! {
    // `CreateProcess` always asks for a suspended thread, and resumes it later.
    fn create_process(
        process: *mut HANDLE, thread: *mut HANDLE, process_access: u32, thread_access: u32,
        process_attributes: *mut c_void, thread_attributes: *mut c_void, process_flags: u32,
        thread_flags: u32, parameters: *const Parameters, facts: *mut c_void, attributes: *mut c_void
    ) as CREATE_PROCESS, |next| {
        let library = parameters.as_ref().and_then(|it| library_in(it.environment));
        let Some(library) = library else { return next() };
        let (program, status, mut kind) = (text_of(&(*parameters).image), next(), 0);
        let injected = match status {
            0.. => Process(*process).inject(*thread, &library),
            _ if GetBinaryTypeW(wide(&program).as_ptr(), &mut kind) != 0 && kind == SCS_32BIT_BINARY => {
                crate::unsupported(IS_32_BIT)
            }
            _ => Ok(()),
        };
        if let Err(error) = injected {
            FAILURE.with_borrow_mut(|failure| match failure {
                Some(failure) => *failure = Err(error),
                None => warn(format_args!("{} is not checked: {error}", program.display())),
            });
        }
        status
    }
}

hook! {
    fn load_library(
        search_path: *const u16, flags: *mut c_void, name: *const UNICODE_STRING, module: *mut HMODULE
    ) as LOAD_LIBRARY, |next| {
        if WANTS_THE_REAL_ONE.get() {
            return next();
        }
        if name.as_ref().is_some_and(|name| is_opencl(&text_of(name).to_string_lossy())) {
            *module = Module::ours().base() as _;
            return 0;
        }
        let status = next();
        if status >= 0 {
            let _ = redirect_imports();
        }
        status
    }
}

/// Binds to this library whatever has been bound to another `OpenCL.dll`.
fn redirect_imports() -> io::Result<()> {
    let ours = Module::ours();
    for module in Module::all() {
        for import in module.imports(|library| str::from_utf8(library).is_ok_and(is_opencl)) {
            if let Some(function) =
                ours.function(import.name).filter(|it| it.addr() != import.address())
            {
                // SAFETY: both are the OpenCL function of that name.
                unsafe { import.redirect(function)? };
            }
        }
    }
    Ok(())
}

pub struct Registration {
    pub library: PathBuf,
    is_the_systems: bool,
}

impl Registration {
    pub const NEEDS: &str = "the system's list of drivers needs an administrator";

    pub fn of(folder: Option<&Path>) -> Self {
        let programs = std::env::var_os("ProgramFiles").unwrap_or(r"C:\Program Files".into());
        let usual = Path::new(&programs).join("oclemu");
        let name = if folder.is_some() { library_name() } else { "oclemu.dll" };
        Self { library: folder.unwrap_or(&usual).join(name), is_the_systems: folder.is_none() }
    }

    /// Calls a function of the registry with the key and the name of this driver's value.
    fn change(&self, call: impl FnOnce(*const u16, *const u16) -> u32) -> (String, io::Result<()>) {
        let result = match call(wide(VENDORS_KEY).as_ptr(), wide(&self.library).as_ptr()) {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code as i32)),
        };
        (format!(r"value in HKEY_LOCAL_MACHINE\{VENDORS_KEY}"), result)
    }

    pub fn add(&self, _write: fn(&Path, &[u8]) -> io::Result<()>) -> io::Result<Option<String>> {
        let is_enabled = std::ptr::from_ref(&0_u32).cast();
        // SAFETY: the strings end with a zero, and the value has four bytes.
        let set = |key, name| unsafe {
            RegSetKeyValueW(HKEY_LOCAL_MACHINE, key, name, REG_DWORD, is_enabled, 4)
        };
        let added = self.is_the_systems.then(|| self.change(set));
        added.map(|(value, result)| result.map(|()| value)).transpose()
    }

    pub fn remove(&self) -> Option<(String, io::Result<()>)> {
        // SAFETY: the strings end with a zero.
        let delete = |key, name| unsafe { RegDeleteKeyValueW(HKEY_LOCAL_MACHINE, key, name) };
        self.is_the_systems.then(|| self.change(delete))
    }

    pub fn variable(&self) -> (&'static str, PathBuf) {
        ("OCL_ICD_FILENAMES", self.library.clone())
    }

    pub fn command(&self) -> String {
        let (name, value) = self.variable();
        format!("set \"{name}={}\"", value.display())
    }
}
