//! Executables and libraries as they lie in this process's memory, and their import tables.

use std::ffi::{CStr, c_void};
use std::io;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use object::LittleEndian as LE;
use object::pe::{IMAGE_DIRECTORY_ENTRY_IMPORT, ImageDosHeader, ImageImportDescriptor};
use windows_sys::Win32::Foundation::{FreeLibrary, HMODULE};
use windows_sys::Win32::System::Diagnostics::Debug::IMAGE_NT_HEADERS64;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Memory::{PAGE_EXECUTE_READWRITE, PAGE_READWRITE, VirtualProtect};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::{check, path_from, wide};

const MOST_MODULES: usize = 4096;
/// In a table of imported names, it marks a function that is imported by its number.
pub const BY_ORDINAL: u64 = 1 << 63;

/// It stays loaded while this lives.
pub struct Module(HMODULE);

/// A function that a module imports by name.
pub struct Import<'a> {
    pub name: &'a CStr,
    /// Where the module keeps the function's address.
    slot: &'a AtomicUsize,
}

impl Module {
    fn find(flags: u32, name: *const u16) -> Option<Self> {
        let mut module = null_mut();
        // SAFETY: the callers pass a string or, with the flag for that, any address.
        (unsafe { GetModuleHandleExW(flags, name, &mut module) } != 0).then(|| Self(module))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::find(0, wide(name).as_ptr())
    }

    pub fn holding(address: usize) -> Option<Self> {
        // A null name would stand for the executable.
        Self::find(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, address.max(1) as _)
    }

    /// The one with this code. It is never unloaded from now on, as its threads and hooks remain.
    pub fn ours() -> Self {
        let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        Self::find(flags, Self::ours as *const _).expect("this code lies in a module")
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let (mut all, mut size) = (vec![null_mut(); MOST_MODULES], 0);
        let room = size_of_val(&all[..]) as u32;
        // SAFETY: the list has that much room.
        unsafe { K32EnumProcessModules(GetCurrentProcess(), all.as_mut_ptr(), room, &mut size) };
        all.truncate(size as usize / size_of::<HMODULE>());
        all.into_iter().filter_map(|base| Self::holding(base.addr()))
    }

    pub fn base(&self) -> usize {
        self.0.addr()
    }

    pub fn into_library(self) -> libloading::Library {
        let handle = std::mem::ManuallyDrop::new(self).base() as isize;
        // SAFETY: the reference passes to the library.
        unsafe { libloading::os::windows::Library::from_raw(handle) }.into()
    }

    pub fn path(&self) -> Option<PathBuf> {
        // SAFETY: the buffer has that size.
        path_from(|buffer, size| unsafe { GetModuleFileNameW(self.0, buffer, size) })
    }

    pub fn function(&self, name: &CStr) -> Option<*const c_void> {
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { GetProcAddress(self.0, name.as_ptr().cast()) }.map(|function| function as _)
    }

    fn at<T>(&self, offset: u32) -> *const T {
        self.0.wrapping_byte_add(offset as usize).cast()
    }

    /// Those from the libraries whose names `is_wanted`.
    pub fn imports(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Import<'_>> {
        let mut imports = Vec::new();
        // SAFETY: the system has followed these same tables to load the module.
        unsafe {
            let headers = (*self.at::<ImageDosHeader>(0)).e_lfanew.get(LE);
            let headers = self.at::<IMAGE_NT_HEADERS64>(headers).read_unaligned().OptionalHeader;
            let table = headers.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
            // A .NET assembly may have 32-bit headers.
            if headers.Magic != object::pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC || table == 0 {
                return imports;
            }
            let libraries = (0..).map(|index| &*self.at::<ImageImportDescriptor>(table).add(index));
            for library in libraries.take_while(|library| library.name.get(LE) != 0) {
                let names = library.original_first_thunk.get(LE);
                if names == 0
                    || !is_wanted(CStr::from_ptr(self.at(library.name.get(LE))).to_bytes())
                {
                    continue;
                }
                let slots = self.at::<AtomicUsize>(library.first_thunk.get(LE));
                let names = (0..).map(|index| self.at::<u64>(names).add(index).read_unaligned());
                let names = names.take_while(|&name| name != 0).enumerate();
                for (index, name) in names.filter(|(_, name)| name & BY_ORDINAL == 0) {
                    // A hint of two bytes comes before the name.
                    let name = CStr::from_ptr(self.at(name as u32 + 2));
                    imports.push(Import { name, slot: &*slots.add(index) });
                }
            }
        }
        imports
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { FreeLibrary(self.0) };
    }
}

impl Import<'_> {
    pub fn address(&self) -> usize {
        self.slot.load(SeqCst)
    }

    /// # Safety
    /// `function` must have the type of the import, and must stay loaded.
    pub unsafe fn redirect(&self, function: *const c_void) -> io::Result<()> {
        let (slot, size, mut access) = (self.slot.as_ptr().cast(), size_of::<usize>(), 0);
        // SAFETY: the page is the module's. It may hold code that is running, where that is allowed.
        unsafe {
            check(VirtualProtect(slot, size, PAGE_EXECUTE_READWRITE, &mut access))
                .or_else(|_| check(VirtualProtect(slot, size, PAGE_READWRITE, &mut access)))?;
            self.slot.store(function.addr(), SeqCst);
            check(VirtualProtect(slot, size, access, &mut access))
        }
    }
}

/// A function of `ntdll` whose calls from the rest of Windows go through one of ours first. Every
/// documented call that starts a process, loads a library or exits comes down to one of those.
pub struct Hook {
    name: &'static CStr,
    next: AtomicUsize,
}

impl Hook {
    pub const fn of(name: &'static CStr) -> Self {
        Self { name, next: AtomicUsize::new(0) }
    }

    /// Does nothing the second time.
    ///
    /// # Safety
    /// `function` must have the type of the hooked one.
    pub unsafe fn install(&self, function: *const c_void) -> io::Result<()> {
        if self.next.load(SeqCst) != 0 {
            return Ok(());
        }
        Module::ours();
        for module in ["kernelbase.dll", "kernel32.dll"].into_iter().filter_map(Module::named) {
            for import in module.imports(|_| true).iter().filter(|it| it.name == self.name) {
                let _ = self.next.compare_exchange(0, import.address(), SeqCst, SeqCst);
                // SAFETY: by the caller's promise, and this module is pinned.
                unsafe { import.redirect(function)? };
            }
        }
        match self.next.load(SeqCst) {
            0 => crate::unsupported(&format!("this Windows does not import {:?}", self.name)),
            _ => Ok(()),
        }
    }

    /// The function that the hook has replaced.
    ///
    /// # Safety
    /// The hook must be installed, and `F` must be the type of a pointer to that function.
    pub unsafe fn next<F>(&self) -> F {
        // SAFETY: by the caller's promise.
        unsafe { std::mem::transmute_copy(&self.next.load(SeqCst)) }
    }
}
