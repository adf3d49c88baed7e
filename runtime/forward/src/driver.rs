//! The real driver: loading it, calling it past the hooks, and asking it about its objects.

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{LazyLock, OnceLock};

use oclemu_runtime::names::ERRORS;
use opencl_sys::cl_function_types::clGetPlatformIDs_t;
use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;
use opencl_sys::*;

use crate::{Request, hooks, system};

/// Calls the driver's own entry point.
macro_rules! real {
    ($name:ident($($argument:expr),* $(,)?)) => {
        ($crate::driver::get().table.$name.expect(concat!("the driver lacks ", stringify!($name))))(
            $($argument),*
        )
    };
}

/// The answer to a query, as a value of a plain type or, after `bytes`, as bytes. It is zero or
/// empty if the query fails. The objects must be alive.
macro_rules! ask {
    (bytes $name:ident($($argument:expr),*)) => {
        // SAFETY: the objects are alive, and the other arguments are those of a valid query.
        $crate::driver::bytes(|room, to, size| unsafe { real!($name($($argument,)* room, to, size)) })
    };
    ($name:ident($($argument:expr),*) as $type:ty) => {{
        // SAFETY: the objects are alive, and the type is a plain one, with room for the answer.
        unsafe {
            let mut value: $type = std::mem::zeroed();
            let (size, to) = (size_of::<$type>(), (&raw mut value).cast());
            real!($name($($argument,)* size, to, std::ptr::null_mut()));
            value
        }
    }};
}

/// One of the driver's objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub fn of(pointer: *mut c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn raw(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

pub type Counting = unsafe extern "C" fn(*mut c_void) -> cl_int;

/// A reference of our own to an object, which is given up when this is dropped.
pub struct Owned {
    pub handle: Handle,
    release: Option<Counting>,
}

impl Owned {
    /// Takes over a reference. `release` must be the driver's function for such an object.
    pub fn new(object: *mut c_void, release: Option<Counting>) -> Self {
        Self { handle: Handle::of(object), release: release.filter(|_| !object.is_null()) }
    }

    pub fn event(event: cl_event) -> Self {
        Self::new(event, get().table.clReleaseEvent)
    }

    /// One more reference to an event.
    pub fn another_event(&self) -> Self {
        // SAFETY: we hold the event.
        unsafe { real!(clRetainEvent(self.raw())) };
        Self::event(self.raw())
    }

    pub fn raw(&self) -> *mut c_void {
        self.handle.raw()
    }

    /// Hands the reference over.
    pub fn into_raw(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).raw()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and is given up only here.
        self.release.map(|release| unsafe { release(self.raw()) });
    }
}

pub type AddressOf = unsafe extern "C" fn(*const c_char) -> *mut c_void;

pub struct Driver {
    /// The entries as they were before the hooks.
    pub table: Dispatch,
    pub extension_address: AddressOf,
    pub platform: Handle,
    pub device: Handle,
    /// Whether the platform has other devices too.
    pub has_others: bool,
    pub request: Request,
}

// SAFETY: the table holds only pointers to functions, which any thread may call.
unsafe impl Send for Driver {}
// SAFETY: as above.
unsafe impl Sync for Driver {}

static DRIVER: OnceLock<Driver> = OnceLock::new();

/// Only a hook, or what a hook calls, may use this.
pub fn get() -> &'static Driver {
    DRIVER.get().expect("hooks are installed after the driver is loaded")
}

/// The name of each entry of a dispatch table, and its offset.
pub type Entries = &'static [(&'static str, usize)];

/// What a program that asks for the function `name` must call: a hook, or the driver's own. The
/// first time it loads the driver, and reports a failure.
pub fn entry_point(name: &str, entries: Entries) -> Option<*const c_void> {
    static IS_HOOKED: OnceLock<bool> = OnceLock::new();
    let report = |cause| oclemu_runtime::foreign::fail(format!("--on cannot take effect: {cause}"));
    // SAFETY: the library is one that has listed the device in another process.
    IS_HOOKED.get_or_init(|| unsafe { hook(entries) }.map_err(report).is_ok()).then_some(())?;
    let function = match name {
        "clGetPlatformIDs" => hooks::loader::platform_ids as _,
        "clGetExtensionFunctionAddress" => hooks::loader::extension_address as _,
        _ => {
            let (_, offset) = entries.iter().find(|entry| entry.0 == name)?;
            let hook = hooks::all().find(|hook| hook.offset == *offset && hook.is_installed());
            // SAFETY: the offset is that of a field which holds a pointer.
            let own = unsafe { *(&raw const get().table).byte_add(*offset).cast() };
            hook.map_or(own, |hook| hook.function)
        }
    };
    (!function.is_null()).then_some(function)
}

/// A table of the system's OpenCL library, which stands in for that of a driver that has none.
fn table_of_exports(library: &libloading::Library, entries: Entries) -> *mut Dispatch {
    // SAFETY: every field is a pointer that may be null, and is named after its function.
    unsafe {
        let table = Box::into_raw(Box::new(std::mem::zeroed::<Dispatch>()));
        for &(name, offset) in entries {
            let function = library.get::<*mut c_void>(name).map_or(null_mut(), |it| *it);
            table.byte_add(offset).cast::<*mut c_void>().write(function);
        }
        table
    }
}

/// # Safety
/// The request must name an installable client driver, or none.
unsafe fn hook(entries: Entries) -> Result<(), String> {
    let request = std::env::var(Request::VARIABLE)
        .map_err(|_| "it needs the program to be started by `oclemu exec`")?;
    let request: Request = serde_json::from_str(&request).map_err(|error| error.to_string())?;
    let path = request.address.library.as_deref();
    let name = path.map_or("the system's OpenCL".into(), Path::to_string_lossy);
    let cannot_load = |error: libloading::Error| {
        let cause =
            std::error::Error::source(&error).map_or(error.to_string(), |it| it.to_string());
        format!("cannot load {name}: {cause}")
    };
    // SAFETY: `cl_khr_icd` gives these functions their names and types, and starts each handle
    // with a pointer to a dispatch table that is as long as the platform's version needs.
    unsafe {
        let library = Box::leak(Box::new(match path {
            Some(path) => libloading::Library::new(path).map_err(cannot_load)?,
            None => system::load_system_opencl().map_err(|error| error.to_string())?,
        }));
        let extension_address: AddressOf =
            *library.get(b"clGetExtensionFunctionAddress").map_err(cannot_load)?;
        let exports = path.is_none().then(|| table_of_exports(library, entries));
        let list = match exports {
            Some(table) => (*table).clGetPlatformIDs,
            None => std::mem::transmute::<*mut c_void, clGetPlatformIDs_t>(extension_address(
                c"clIcdGetPlatformIDsKHR".as_ptr(),
            )),
        };
        let list = list.ok_or_else(|| format!("{name} lists no platforms"))?;
        let platforms = handles(|room, to, count| list(room, to, count));
        let table_of = |platform: &Handle| exports.unwrap_or_else(|| *platform.raw().cast());
        let text_of = |platform: &Handle, name| {
            let query = (*table_of(platform)).clGetPlatformInfo;
            let ask =
                |room, to, size| query.map_or(-1, |it| it(platform.raw(), name, room, to, size));
            text(&bytes(ask))
        };
        let is_wanted = |it: &&Handle| text_of(it, CL_PLATFORM_NAME) == request.address.platform;
        let platform = *platforms.iter().find(is_wanted).ok_or("its platform has gone")?;
        let (live, length) =
            (table_of(&platform), table_size(&text_of(&platform, CL_PLATFORM_VERSION)));
        let mut table: Dispatch = std::mem::zeroed();
        live.cast::<u8>().copy_to_nonoverlapping((&raw mut table).cast(), length);
        let list = table.clGetDeviceIDs.ok_or("the driver lists no devices")?;
        let devices =
            handles(|room, to, count| list(platform.raw(), CL_DEVICE_TYPE_ALL, room, to, count));
        let device = *devices.get(request.address.index).ok_or("the device has gone")?;
        system::make_writable(live.cast(), length)
            .map_err(|error| format!("cannot write the driver's dispatch table: {error}"))?;
        let has_others = devices.len() > 1;
        let driver = Driver { table, extension_address, platform, device, has_others, request };
        DRIVER.get_or_init(|| driver);
        if crate::choice::flags().leaks {
            system::at_exit(crate::checks::report_leaks);
        }
        for hook in hooks::all().filter(hooks::Hook::is_installed) {
            hook.entry(live).cast_mut().write(hook.function);
        }
    }
    Ok(())
}

/// The bytes of the dispatch table that a platform of this version is sure to have.
fn table_size(version: &str) -> usize {
    match version.strip_prefix("OpenCL ").and_then(|rest| rest.get(..3)).unwrap_or("1.0") {
        "1.0" | "1.1" => offset_of!(Dispatch, clCreateSubDevices),
        "1.2" => offset_of!(Dispatch, clGetDeviceIDsFromD3D11KHR),
        "2.0" => offset_of!(Dispatch, clCloneKernel),
        "2.1" => offset_of!(Dispatch, clSetProgramReleaseCallback),
        "2.2" => offset_of!(Dispatch, clCreateBufferWithProperties),
        _ => offset_of!(Dispatch, clSetContextDestructorCallback) + size_of::<usize>(),
    }
}

fn handles(list: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> cl_int) -> Vec<Handle> {
    let mut count = 0;
    list(0, null_mut(), &mut count);
    let mut all = vec![null_mut(); count as usize];
    let is_listed = count > 0 && list(count, all.as_mut_ptr(), null_mut()) == CL_SUCCESS;
    all.into_iter().filter(|_| is_listed).map(Handle::of).collect()
}

/// The answer of a query, given its last three parameters.
pub fn bytes(query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Vec<u8> {
    let mut size = 0;
    query(0, null_mut(), &mut size);
    let mut answer = vec![0_u8; size];
    if size > 0 && query(size, answer.as_mut_ptr().cast(), null_mut()) != CL_SUCCESS {
        answer.clear();
    }
    answer
}

pub fn text(answer: &[u8]) -> String {
    CStr::from_bytes_until_nul(answer).map_or(String::new(), |it| it.to_string_lossy().into())
}

/// Words a call's failure.
pub fn check(code: cl_int, doing: &str) -> Result<(), String> {
    match code {
        CL_SUCCESS => Ok(()),
        _ => Err(format!("{doing} gave {}", ERRORS.of(code))),
    }
}

/// Waits for the event of a command. Gives the command's error, if it failed.
pub fn wait(event: &Owned) -> cl_int {
    // SAFETY: the event is alive.
    let waited = unsafe { real!(clWaitForEvents(1, &event.raw())) };
    match ask!(clGetEventInfo(event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS) as cl_int) {
        failed @ ..0 => failed,
        _ => waited,
    }
}

/// The extensions of the chosen device.
pub fn extensions() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let list = text(&ask!(bytes clGetDeviceInfo(get().device.raw(), CL_DEVICE_EXTENSIONS)));
        list.split_whitespace().map(String::from).collect()
    });
    &NAMES
}
