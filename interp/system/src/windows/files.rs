//! The user's folders, and folders that no other user can enter.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, SetFileSecurityW};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

use super::{check, path_from, security, wide, wine_function};

pub const PATH_LIST_SEPARATOR: char = ';';

pub fn private_temporary_folder() -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("oclemu-")?;
    claim_private_folder(folder.path()).map(|()| folder)
}

/// It closes the folder to others, which fails unless the folder is the user's.
pub fn claim_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)?;
    let access = security::users_alone()?;
    // SAFETY: the path ends with a zero, and the descriptor is valid.
    check(unsafe { SetFileSecurityW(wide(path).as_ptr(), DACL_SECURITY_INFORMATION, access.0) })
}

pub fn cache_folder() -> Option<PathBuf> {
    crate::chosen_folder("XDG_CACHE_HOME", std::env::var_os("LOCALAPPDATA").map(Into::into))
}

pub fn state_folder() -> Option<PathBuf> {
    crate::chosen_folder("XDG_STATE_HOME", std::env::var_os("LOCALAPPDATA").map(Into::into))
}

/// A new file takes its access from its folder.
pub fn let_all_read(_: &File) -> io::Result<()> {
    Ok(())
}

/// Its names have no spaces and are ASCII, unless the drive keeps no such names.
pub(super) fn short_path(path: &Path) -> Option<PathBuf> {
    // SAFETY: the path ends with a zero, and the buffer has that size.
    path_from(|buffer, size| unsafe { GetShortPathNameW(wide(path).as_ptr(), buffer, size) })
}

/// A link would need a privilege. Under Wine the driver is a Unix library, with another working folder.
pub fn name_for_driver(folder: &Path, link: &Path) -> io::Result<String> {
    let working = link.parent().unwrap_or(link);
    let path = match folder.strip_prefix(working) {
        Ok(inside) => copy_under_plain_names(working, inside)?,
        Err(_) => short_path(folder).unwrap_or(folder.into()),
    };
    let name = unix_path(&working.join(&path));
    let name = name.unwrap_or_else(|| path.display().to_string().replace('\\', "/"));
    Ok(if name.contains(' ') { format!("\"{name}\"") } else { name })
}

/// Gives a path under `root` to a copy of the folder at `path`, in ASCII and with no spaces. Each
/// copy lies beside its original, so `..` leads to the same files.
fn copy_under_plain_names(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let escape = |c: char| match c.is_ascii_graphic() {
        true => c.to_string(),
        false => format!("%{:x}", u32::from(c)),
    };
    let mut plain = PathBuf::new();
    for name in path {
        let original = root.join(&plain).join(name);
        plain.push(String::from_iter(name.to_string_lossy().chars().map(escape)));
        if !root.join(&plain).exists() {
            copy_folder(&original, &root.join(&plain))?;
        }
    }
    Ok(plain)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir(to)?;
    from.read_dir()?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { std::fs::copy(from, to).map(drop) }
    })
}

fn unix_path(path: &Path) -> Option<String> {
    type Convert = extern "C" fn(*const u16) -> *mut c_char;
    let convert = wine_function("kernel32.dll", c"wine_get_unix_file_name")?;
    // SAFETY: Wine declares the function so. It gives null, or a C string on the process's heap.
    unsafe {
        let text = std::mem::transmute::<*const c_void, Convert>(convert)(wide(path).as_ptr());
        let text = security::Local(text.cast());
        (!text.0.is_null()).then(|| CStr::from_ptr(text.0.cast()).to_string_lossy().into())
    }
}
