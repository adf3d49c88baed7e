//! The host program's call stack at an OpenCL call.

mod native;
mod python;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::system::{SYSTEM_LIBRARIES, Symbol, module_of, symbols_at};

/// Deeper frames are left out.
const MAX_DEPTH: usize = 64;
/// SYCL's runtime lies inside the host's frames.
const SYCL_LIBRARIES: &[&str] = &["libur_", "libsycl", "ur_", "sycl8", "sycl9"];
/// Those of PyOpenCL, `ctypes` and `cffi`.
const BINDING_MODULES: [&str; 3] = ["_cl.", "libffi", "_cffi_backend"];

/// Where libraries lie whose frames come between the program's own and the call.
const LIBRARY_FOLDERS: [&str; 7] = [
    "/usr/include/",
    "/include/c++/",
    "/lib/python3",
    "/Lib/",
    "/VC/Tools/",
    "/include/CL/",
    "/mingw-w64",
];
/// The C++ bindings, which many programs carry a copy of.
const BINDINGS: [&str; 3] = ["/opencl.hpp", "/cl2.hpp", "/cl.hpp"];
const SYCL_HEADERS: &str = "/include/sycl/";

/// Past this many different stacks, new ones keep only their inner frames.
const MAX_WHOLE_SITES: usize = 1 << 15;

/// Taking one is cheap; naming its frames takes milliseconds. Equal stacks share one [`Site`].
#[derive(Clone, Debug, Default)]
pub struct HostStack(Option<&'static Site>);

#[derive(Debug)]
pub(crate) struct Site {
    /// In the order in which the process came to them.
    number: usize,
    /// Return addresses, innermost first.
    addresses: Vec<usize>,
    /// A script's frames, which stand in place of the addresses.
    script: Vec<ScriptFrame>,
    commands: AtomicU64,
    is_of_binding: OnceLock<bool>,
}

/// A function's name and file, by their address, and a line.
type ScriptFrame = (Function, u32);

#[derive(Clone, Copy, Debug)]
struct Function(&'static (String, PathBuf));

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostFrame {
    /// Empty where the code has no symbols.
    pub function: String,
    /// The file name of the executable or library.
    pub module: String,
    /// The file and line, where the code has debug information.
    pub place: Option<(PathBuf, u32)>,
}

macro_rules! compared_by {
    ($($type:ty: |$it:ident| $key:expr;)*) => {$(
        impl $type {
            fn key(&self) -> impl Ord + Hash {
                let $it = self;
                $key
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.key() == other.key()
            }
        }

        impl Eq for $type {}

        impl Hash for $type {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                self.key().hash(hasher);
            }
        }
    )*};
}

compared_by! {
    HostStack: |stack| stack.0.map(|site| site.number);
    Function: |function| std::ptr::from_ref(function.0).addr();
}

impl Ord for HostStack {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for HostStack {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl From<&'static Site> for HostStack {
    fn from(site: &'static Site) -> Self {
        Self(Some(site))
    }
}

impl Site {
    fn intern(mut addresses: Vec<usize>, mut script: Vec<ScriptFrame>) -> &'static Self {
        type Sites = FxHashMap<(Vec<usize>, Vec<ScriptFrame>), &'static Site>;
        static SITES: LazyLock<Mutex<Sites>> = LazyLock::new(Mutex::default);
        let mut sites = SITES.lock();
        let number = sites.len();
        if number >= MAX_WHOLE_SITES {
            addresses.truncate(MAX_DEPTH / 3);
            script.truncate(4);
        }
        sites.entry((addresses, script)).or_insert_with_key(|key| {
            let ((addresses, script), (commands, is_of_binding)) = (key.clone(), <_>::default());
            Box::leak(Box::new(Self { number, addresses, script, commands, is_of_binding }))
        })
    }

    /// The host's own return addresses, with their modules.
    fn in_host(&self) -> impl Iterator<Item = (usize, String)> {
        let modules = self.addresses.iter().map(|&address| (address, module_of(address)));
        modules.filter(|(_, module)| is_of_host(module))
    }

    /// Whether the caller is a Python binding that holds no lock of its own while it calls.
    fn is_of_binding(&self) -> bool {
        *self.is_of_binding.get_or_init(|| {
            let caller = self.in_host().next().unwrap_or_default().1;
            BINDING_MODULES.iter().any(|name| caller.starts_with(name))
        })
    }
}

/// Whether a module is neither ours nor the system's.
pub(crate) fn is_of_host(module: &str) -> bool {
    static OURS: LazyLock<String> = LazyLock::new(|| module_of(is_of_host as *const () as usize));
    let starts =
        |name: &&str| module.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
    module != *OURS && !SYSTEM_LIBRARIES.iter().chain(SYCL_LIBRARIES).any(starts)
}

impl HostStack {
    /// The caller must hold no lock that another call could need.
    pub fn capture() -> Self {
        let native = native::site();
        let script = python::frames(|| native.is_of_binding());
        if script.is_empty() { native } else { Site::intern(Vec::new(), script) }.into()
    }

    /// The one frame of the instruction before this address.
    pub(crate) fn before(address: usize) -> Self {
        Site::intern(vec![address], Vec::new()).into()
    }

    pub(crate) fn site(&self) -> Option<&'static Site> {
        self.0
    }

    /// Counts a command that is enqueued here, and gives how many came before it.
    pub(crate) fn count_command(&self) -> u64 {
        self.0.map_or(0, |site| site.commands.fetch_add(1, Relaxed))
    }

    pub(crate) fn commands(&self) -> u64 {
        self.0.map_or(0, |site| site.commands.load(Relaxed))
    }

    /// Empty unless a script makes the call.
    pub(crate) fn of_script() -> Vec<HostFrame> {
        Self::capture().0.map(script_frames).unwrap_or_default()
    }

    /// The host's own frames, from the one that called OpenCL out to `main`.
    pub fn frames(&self) -> Vec<HostFrame> {
        let Some(site) = self.0 else { return Vec::new() };
        let mut frames = script_frames(site);
        frames.extend(site.in_host().flat_map(|(address, module)| resolve(address, module)));
        // A SYCL program reaches its runtime through several templates with very long names.
        let is_of_sycl = |(file, _): &(PathBuf, u32)| file.to_string_lossy().contains(SYCL_HEADERS);
        frames.retain(|frame| !frame.place.as_ref().is_some_and(is_of_sycl));
        if let Some(main) = frames.iter().position(|frame| frame.function == "main") {
            frames.truncate(main + 1);
        }
        frames
    }
}

fn script_frames(site: &Site) -> Vec<HostFrame> {
    let frame = |&(Function((name, file)), line): &ScriptFrame| HostFrame {
        function: name.clone(),
        module: "python".into(),
        place: Some((file.clone(), line)),
    };
    site.script.iter().map(frame).collect()
}

/// One frame for each inlined call at a return address.
fn resolve(address: usize, module: String) -> Vec<HostFrame> {
    let mut symbols = symbols_at(address);
    symbols.resize_with(symbols.len().max(1), Symbol::default);
    let frame = |Symbol { function, place }| HostFrame {
        function: function.split('(').next().unwrap_or_default().into(),
        module: module.clone(),
        place,
    };
    symbols.into_iter().map(frame).collect()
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
        file.is_some_and(|file| is_users_file(&file))
    }
}

fn is_users_file(file: &str) -> bool {
    let file = file.replace('\\', "/");
    let is_library = LIBRARY_FOLDERS.iter().any(|it| file.contains(it))
        || BINDINGS.iter().any(|it| file.ends_with(it));
    !file.starts_with('<') && !is_library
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
