//! How a program comes to call oclemu's library, and how a real driver is reached.
//!
//! On Linux the ICD loader finds the library. It can also be *interposed*: the dynamic linker then
//! loads it first, and binds each OpenCL function to it. macOS has no other way.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::{Dyn, ElfFile64, Sym};

use super::IS_MACOS;

const PRELOAD: &str = if IS_MACOS { "DYLD_INSERT_LIBRARIES" } else { "LD_PRELOAD" };
const VENDOR_FILE: &str = "oclemu.icd";
const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// Why a program may never have called the library.
pub const NEVER_LOADED: &str = match IS_MACOS {
    true => "the program never asked for a platform, or macOS protects it from interposing",
    false => "the program never asked the ICD loader for a platform",
};

pub const HOW_TO_GET_A_DEVICE: &str = match IS_MACOS {
    true => "This Mac's OpenCL framework lists none.",
    false => {
        "\
PoCL makes this machine's processor one:
  Debian, Ubuntu  sudo apt install pocl-opencl-icd
  Fedora          sudo dnf install pocl
  conda           conda install -c conda-forge pocl
A GPU needs its vendor's driver, with a file in /etc/OpenCL/vendors."
    }
};

/// The name that the library's file must have for [`interpose`].
pub fn library_name() -> &'static str {
    if IS_MACOS { "liboclemu.dylib" } else { "liboclemu.so" }
}

/// Whether the program would not reach the library through an ICD loader.
pub fn needs_interposing(program: &OsStr) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut paths = match program.as_encoded_bytes().contains(&b'/') {
        true => vec![program.into()],
        false => Vec::from_iter(std::env::split_paths(&folders).map(|it| it.join(program))),
    };
    paths.retain(|path| path.is_file());
    IS_MACOS || paths.first().and_then(|path| links_a_driver(path)) == Some(true)
}

/// Whether an executable takes OpenCL's functions from a library that is no ICD loader.
fn links_a_driver(path: &Path) -> Option<bool> {
    // SAFETY: the mapping is only read, and an executable is not changed as it is started.
    let bytes = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
    let file = ElfFile64::<object::NativeEndian>::parse(&*bytes).ok()?;
    let (endian, symbols) = (file.endian(), file.elf_dynamic_symbol_table());
    let asks_for_a_device = symbols.iter().any(|symbol| {
        let name = symbol.name(endian, symbols.strings());
        symbol.is_undefined(endian)
            && matches!(
                name,
                Ok(b"clGetPlatformIDs" | b"clGetDeviceIDs" | b"clCreateContextFromType")
            )
    });
    let (entries, _) = file.elf_section_table().dynamic(endian, &*bytes).ok()??;
    let needed = entries.iter().filter(|entry| entry.d_tag(endian) == object::elf::DT_NEEDED);
    let mut names = needed.filter_map(|entry| entry.string(endian, symbols.strings()).ok());
    Some(asks_for_a_device && !names.any(|name| name.starts_with(b"libOpenCL.")))
}

/// Has the command's process, and its descendants, load `library` in place of any other OpenCL.
pub fn interpose(command: &mut Command, library: &Path) -> io::Result<()> {
    let separators = if IS_MACOS { ":" } else { ": " };
    if library.to_string_lossy().contains(|c| separators.contains(c)) {
        let path = library.display();
        return crate::unsupported(&format!(
            "{PRELOAD} cannot name {path}; set XDG_CACHE_HOME to a path with no space or colon"
        ));
    }
    // A sanitizer's library must stay the first.
    let all = other_preloads().into_iter().chain([library.into()]);
    command.env(PRELOAD, std::env::join_paths(all).map_err(io::Error::other)?);
    Ok(())
}

/// Lets the command's process call the real OpenCL, even if this process cannot.
pub fn stop_interposing(command: &mut Command) {
    match std::env::join_paths(other_preloads()) {
        Ok(others) if !others.is_empty() => command.env(PRELOAD, others),
        _ => command.env_remove(PRELOAD),
    };
}

fn other_preloads() -> Vec<PathBuf> {
    let all = std::env::var_os(PRELOAD).unwrap_or_default();
    let is_other = |it: &PathBuf| !it.as_os_str().is_empty() && !it.ends_with(library_name());
    std::env::split_paths(&all).filter(is_other).collect()
}

/// The system's own OpenCL library, for a device whose driver is no ICD.
pub fn load_system_opencl() -> io::Result<libloading::Library> {
    crate::unsupported("the device has no installable client driver, and so no table to hook")
}

/// The library as an installable client driver, beside the machine's other platforms.
pub struct Registration {
    pub library: PathBuf,
    vendor_file: PathBuf,
}

impl Registration {
    /// What a failure to change the system's registration may be due to.
    pub const NEEDS: &str = "the system's folders need root";

    /// The one in a folder, or else the system's.
    pub fn of(folder: Option<&Path>) -> Self {
        let folder = |system| folder.unwrap_or(Path::new(system));
        let library = folder("/usr/local/lib/oclemu").join(library_name());
        Self { library, vendor_file: folder(SYSTEM_VENDORS).join(VENDOR_FILE) }
    }

    /// Names the library to the loader with `write`, and gives what now names it, if anything does.
    pub fn add(&self, write: fn(&Path, &[u8]) -> io::Result<()>) -> io::Result<Option<String>> {
        let line = [self.library.as_os_str().as_encoded_bytes(), b"\n"].concat();
        if !std::fs::read(&self.vendor_file).is_ok_and(|old| old == line) {
            write(&self.vendor_file, &line)?;
        }
        Ok(Some(self.vendor_file.display().to_string()))
    }

    /// Undoes [`Self::add`]. Gives what that has given, and whether it could be removed.
    pub fn remove(&self) -> Option<(String, io::Result<()>)> {
        Some((self.vendor_file.display().to_string(), std::fs::remove_file(&self.vendor_file)))
    }

    /// The loader's variable that leads to one in a folder, and its value.
    pub fn variable(&self) -> (&'static str, PathBuf) {
        // Some loaders append a file's name with no separator.
        ("OCL_ICD_VENDORS", self.vendor_file.with_file_name(""))
    }

    /// The shell's command that sets [`Self::variable`].
    pub fn command(&self) -> String {
        let (name, value) = self.variable();
        format!("export {name}={}", crate::quote(&value.to_string_lossy()))
    }
}
