//! The host program's call stack at an OpenCL call.

#[cfg(unix)]
mod python;

use std::ffi::c_void;
use std::fmt;
use std::path::{Path, PathBuf};

/// Deeper frames are left out.
const MAX_DEPTH: usize = 64;
/// The ICD loader lies inside the host's frames, and the C library's start-up code outside.
const SYSTEM_MODULES: [&str; 2] = ["libOpenCL", "libc.so"];

/// Where libraries lie whose frames come between the program's own and the call.
const LIBRARY_FOLDERS: [&str; 2] = ["/usr/include/", "/lib/python3"];

/// Taking one costs microseconds; naming its frames, milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostStack {
    /// Return addresses, innermost first.
    addresses: Vec<usize>,
    /// A script's frames, which stand in place of the addresses.
    script: Vec<HostFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostFrame {
    /// Empty where the code has no symbols.
    pub function: String,
    /// The file name of the executable or library.
    pub module: String,
    /// The file and line, where the code has debug information.
    pub place: Option<(PathBuf, u32)>,
}

impl HostStack {
    /// The caller must hold no lock that another call could need.
    pub fn capture() -> Self {
        let mut stack = Self { addresses: Vec::new(), script: Self::of_script() };
        if stack.script.is_empty() {
            backtrace::trace(|frame| {
                stack.addresses.push(frame.ip() as usize);
                stack.addresses.len() < MAX_DEPTH
            });
        }
        stack
    }

    /// Empty unless a script makes the call.
    pub(crate) fn of_script() -> Vec<HostFrame> {
        #[cfg(unix)]
        return python::frames();
        #[cfg(not(unix))]
        Vec::new()
    }

    /// The host's own frames, from the one that called OpenCL out to `main`.
    pub fn frames(&self) -> Vec<HostFrame> {
        let ours = module_of(Self::capture as *const () as usize);
        let mut frames = self.script.clone();
        for &address in self.addresses.iter().filter(|&&address| address != 0) {
            let module = module_of(address);
            if module != ours && !SYSTEM_MODULES.iter().any(|name| module.starts_with(name)) {
                frames.extend(resolve(address, module));
            }
        }
        if let Some(main) = frames.iter().position(|frame| frame.function == "main") {
            frames.truncate(main + 1);
        }
        frames
    }
}

/// One frame for each inlined call at a return address.
fn resolve(address: usize, module: String) -> Vec<HostFrame> {
    let mut frames = Vec::new();
    backtrace::resolve(address as *mut c_void, |symbol| {
        let name = symbol.name().map(|name| format!("{name:#}")).unwrap_or_default();
        frames.push(HostFrame {
            function: name.split('(').next().unwrap_or_default().into(),
            module: module.clone(),
            place: symbol.filename().map(PathBuf::from).zip(symbol.lineno()),
        });
    });
    if frames.is_empty() {
        frames.push(HostFrame { function: String::new(), module, place: None });
    }
    frames
}

#[cfg(unix)]
fn module_of(address: usize) -> String {
    // SAFETY: `dladdr` takes any address and fills `info`, for which zeroes are valid. The name
    // that it gives is a C string that lasts while the module is loaded.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut info) == 0 || info.dli_fname.is_null() {
            return String::new();
        }
        std::ffi::CStr::from_ptr(info.dli_fname).to_string_lossy()
    };
    path.rsplit('/').next().unwrap_or_default().into()
}

#[cfg(not(unix))]
fn module_of(_address: usize) -> String {
    String::new()
}

/// Relative to the working folder, if it is under it.
pub(crate) fn shortened(path: &Path) -> &Path {
    let relative = std::env::current_dir().ok().and_then(|folder| path.strip_prefix(folder).ok());
    relative.unwrap_or(path)
}

impl HostFrame {
    /// The frame that best stands for a call: the first with a line outside the bindings.
    pub fn call_site(frames: &[Self]) -> Option<&Self> {
        frames.iter().find(|frame| frame.is_in_users_code()).or(frames.first())
    }

    pub(crate) fn is_in_users_code(&self) -> bool {
        let file = self.place.as_ref().map(|(file, _)| file.to_string_lossy());
        file.is_some_and(|file| {
            !file.starts_with('<') && !LIBRARY_FOLDERS.iter().any(|it| file.contains(it))
        })
    }
}

impl fmt::Display for HostFrame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = if self.function.is_empty() { "??" } else { &self.function };
        match &self.place {
            Some((file, line)) => write!(out, "{function} at {}:{line}", shortened(file).display()),
            None => write!(out, "{function} in {}", self.module),
        }
    }
}
