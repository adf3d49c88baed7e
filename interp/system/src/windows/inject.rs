//! Makes a process that has not yet run load a library before any other.
//!
//! Its executable gets a new import table, in memory, which starts with that library. The files
//! stay as they are.

use std::ffi::c_void;
use std::io;
use std::mem::offset_of;
use std::path::Path;
use std::ptr::{null, null_mut};

use object::pe::*;
use object::{LittleEndian as LE, U32, bytes_of_slice};
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Globalization::{CP_ACP, WideCharToMultiByte};
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DATA_DIRECTORY, IMAGE_NT_HEADERS64, ReadProcessMemory, WriteProcessMemory,
};
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::{
    IsWow64Process, PROCESS_BASIC_INFORMATION, QueueUserAPC,
};

use super::image::Module;
use super::{check, files, wide};

pub const IS_32_BIT: &str =
    "it is a 32-bit program, and oclemu's OpenCL library is 64-bit; build it for x64";
const OUR_MACHINE: u16 = if cfg!(target_arch = "aarch64") { 0xaa64 } else { 0x8664 };
/// Where the process environment block has the address of the executable.
const IMAGE_BASE_OFFSET: usize = 0x10;
/// Allocations start at multiples of this.
const GRANULE: usize = 1 << 16;

/// Whether a program means the OpenCL library by this name, or by this path. A Python wheel has its
/// own copy, with a hash after the name.
pub fn is_opencl(name: &str) -> bool {
    let file = name.rsplit(['\\', '/']).next().unwrap_or_default().to_ascii_lowercase();
    let stem = file.strip_suffix(".dll").unwrap_or(&file);
    let is_hash = |text: &str| text.len() >= 8 && text.bytes().all(|it| it.is_ascii_hexdigit());
    stem == "opencl" || stem.strip_prefix("opencl-").is_some_and(is_hash)
}

/// Another process. Its handle must give full access.
#[derive(Clone, Copy)]
pub struct Process(pub HANDLE);

impl Process {
    /// `T` must be plain data.
    fn read<T: Copy>(self, address: usize) -> io::Result<T> {
        // SAFETY: any bytes are valid for plain data, and the call writes no more than its size.
        unsafe {
            let mut value: T = std::mem::zeroed();
            let to = (&raw mut value).cast();
            check(ReadProcessMemory(self.0, address as _, to, size_of::<T>(), null_mut()))?;
            Ok(value)
        }
    }

    fn write<T>(self, address: usize, values: &[T]) -> io::Result<()> {
        let (address, size, mut access) = (address as *const c_void, size_of_val(values), 0);
        // SAFETY: only the other process's memory is written.
        unsafe {
            check(VirtualProtectEx(self.0, address, size, PAGE_READWRITE, &mut access))?;
            check(WriteProcessMemory(self.0, address, values.as_ptr().cast(), size, null_mut()))?;
            check(VirtualProtectEx(self.0, address, size, access, &mut access))
        }
    }

    /// Gives the offset from `base` of new memory, as offsets in an image have only 32 bits.
    fn allocate_after(self, base: usize, size: usize) -> io::Result<u32> {
        let kind = MEM_RESERVE | MEM_COMMIT;
        let is_allocated = |&offset: &u32| {
            let address = (base + offset as usize) as _;
            // SAFETY: only the other process's memory is changed.
            !unsafe { VirtualAllocEx(self.0, address, size, kind, PAGE_READWRITE) }.is_null()
        };
        (0..1 << 31).step_by(GRANULE).find(is_allocated).ok_or(io::ErrorKind::OutOfMemory.into())
    }

    fn image_base(self) -> io::Result<usize> {
        let mut facts = PROCESS_BASIC_INFORMATION::default();
        let (to, size) = ((&raw mut facts).cast(), size_of_val(&facts) as u32);
        // SAFETY: the answer has that size. If there is none, the read fails.
        unsafe { NtQueryInformationProcess(self.0, ProcessBasicInformation, to, size, null_mut()) };
        self.read(facts.PebBaseAddress.addr() + IMAGE_BASE_OFFSET)
    }

    /// `thread` is the process's first one, which must not have run.
    pub fn inject(self, thread: HANDLE, library: &Path) -> io::Result<()> {
        let mut is_32_bit = 0;
        // SAFETY: it writes one flag.
        check(unsafe { IsWow64Process(self.0, &mut is_32_bit) })?;
        if is_32_bit != 0 {
            return crate::unsupported(IS_32_BIT);
        }
        let base = self.image_base()?;
        let at = base + self.read::<ImageDosHeader>(base)?.e_lfanew.get(LE) as usize;
        let headers: IMAGE_NT_HEADERS64 = self.read(at)?;
        let tables = headers.OptionalHeader.DataDirectory;
        // Windows ignores the imports of a .NET program, which loads OpenCL by name anyway.
        if headers.OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC
            || tables[IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR].Size != 0
        {
            return self.load_at_start(thread, base, library);
        }
        if headers.FileHeader.Machine != OUR_MACHINE {
            return crate::unsupported("it is built for another processor than oclemu");
        }
        let old = tables[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress as usize;
        let new = self.new_imports(base, old, &narrow(library)?)?;
        let tables = at + offset_of!(IMAGE_NT_HEADERS64, OptionalHeader.DataDirectory);
        let entry = |index| tables + index * size_of::<IMAGE_DATA_DIRECTORY>();
        // Bound imports would be taken in place of the table.
        self.write(entry(IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT), &[IMAGE_DATA_DIRECTORY::default()])?;
        self.write(entry(IMAGE_DIRECTORY_ENTRY_IMPORT), &[new])
    }

    /// Copies the table at offset `old`, with `library` first and in place of `OpenCL.dll`.
    fn new_imports(
        self,
        base: usize,
        old: usize,
        library: &[u8],
    ) -> io::Result<IMAGE_DATA_DIRECTORY> {
        const ROW: usize = size_of::<ImageImportDescriptor>();
        /// A hint, and the name of the one function that is imported.
        const FUNCTION: &[u8] = b"\0\0clGetPlatformIDs\0\0";
        let row = |[names, name, slots]: [u32; 3]| ImageImportDescriptor {
            original_first_thunk: U32::new(LE, names),
            time_date_stamp: U32::new(LE, 0),
            forwarder_chain: U32::new(LE, 0),
            name: U32::new(LE, name),
            first_thunk: U32::new(LE, slots),
        };
        let mut rows = Vec::new();
        while old != 0
            && let row = self.read::<ImageImportDescriptor>(base + old + rows.len() * ROW)?
            && row.name.get(LE) != 0
        {
            rows.push(row);
        }
        // The block has a list of names, a list of slots, the function, the table and the path.
        let table_size = (rows.len() + 2) * ROW;
        let (slots, function, table) = (16, 32, 32 + FUNCTION.len() as u32);
        let start = self.allocate_after(base, table as usize + table_size + library.len())?;
        let path = start + table + table_size as u32;
        for row in &mut rows {
            let name = self.read::<[u8; 11]>(base + row.name.get(LE) as usize);
            if name.is_ok_and(|name| name.eq_ignore_ascii_case(b"opencl.dll\0")) {
                row.name.set(LE, path);
            }
        }
        rows.insert(0, row([start, path, start + slots]));
        rows.push(row([0; 3]));
        let list = [u64::from(start + function), 0].map(u64::to_le_bytes).concat();
        let block = [&list, &list, FUNCTION, bytes_of_slice(&rows), library].concat();
        self.write(base + start as usize, &block)?;
        Ok(IMAGE_DATA_DIRECTORY { VirtualAddress: start + table, Size: table_size as u32 })
    }

    fn load_at_start(self, thread: HANDLE, base: usize, library: &Path) -> io::Result<()> {
        let path = wide(library);
        let address = base + self.allocate_after(base, size_of_val(&path[..]))? as usize;
        self.write(address, &path)?;
        let load = Module::named("kernel32.dll").and_then(|it| it.function(c"LoadLibraryW"));
        // SAFETY: `kernel32` has one address in all processes, and the function takes one word.
        unsafe {
            type Call = Option<unsafe extern "system" fn(usize)>;
            let load = std::mem::transmute::<*const c_void, Call>(load.unwrap_or(null()));
            check(QueueUserAPC(load, thread, address) as i32)
        }
    }
}

/// A path as an import table has it: in the system's code page, with a zero at its end.
fn narrow(library: &Path) -> io::Result<Vec<u8>> {
    let folder =
        library.parent().filter(|it| !it.as_os_str().is_ascii()).and_then(files::short_path);
    let short = folder.zip(library.file_name()).map(|(folder, name)| folder.join(name));
    let units = wide(short.as_deref().unwrap_or(library));
    let mut bytes = vec![0; 3 * units.len()];
    let (to, room) = (bytes.as_mut_ptr(), bytes.len() as i32);
    // SAFETY: the string ends with a zero, and the buffer has that size.
    let length =
        unsafe { WideCharToMultiByte(CP_ACP, 0, units.as_ptr(), -1, to, room, null(), null_mut()) };
    bytes.truncate(length as usize);
    if super::streams::from_code_page(&bytes) != String::from_utf16_lossy(&units) {
        return crate::unsupported(&format!(
            "a program cannot import {}; set XDG_CACHE_HOME to a folder with an ASCII name",
            library.display()
        ));
    }
    Ok(bytes)
}
