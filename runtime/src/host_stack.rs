//! The host program's call stack at an OpenCL call.

use std::ffi::c_void;
use std::fmt;
use std::path::{Path, PathBuf};

/// Deeper frames are left out.
const MAX_DEPTH: usize = 64;
/// The ICD loader lies inside the host's frames, and the C library's start-up code outside.
const SYSTEM_MODULES: [&str; 2] = ["libOpenCL", "libc.so"];

/// Return addresses, innermost first. Taking them costs microseconds; naming them, milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostStack(Vec<usize>);

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct HostFrame {
    /// Empty where the code has no symbols.
    pub function: String,
    /// The file name of the executable or library.
    pub module: String,
    /// The file and line, where the code has debug information.
    pub place: Option<(PathBuf, u32)>,
}

impl HostStack {
    pub fn capture() -> Self {
        let mut addresses = Vec::new();
        backtrace::trace(|frame| {
            addresses.push(frame.ip() as usize);
            addresses.len() < MAX_DEPTH
        });
        Self(addresses)
    }

    /// The host's own frames, from the one that called OpenCL out to `main`.
    pub fn frames(&self) -> Vec<HostFrame> {
        let ours = module_of(Self::capture as *const () as usize);
        let mut frames = Vec::new();
        for &address in self.0.iter().filter(|&&address| address != 0) {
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
    /// The frame that best stands for a call: the first with a line outside the system's headers,
    /// such as those of the C++ bindings.
    pub fn authors(frames: &[Self]) -> Option<&Self> {
        let is_authors = |frame: &&Self| {
            frame.place.as_ref().is_some_and(|(file, _)| !file.starts_with("/usr/include"))
        };
        frames.iter().find(is_authors).or(frames.first())
    }

    pub(crate) fn is_telling(&self) -> bool {
        self.place.is_some() || !self.function.is_empty()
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
