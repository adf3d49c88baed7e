//! Linux: handlers, threads and pages.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

pub fn around_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the handlers do not unwind, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}

/// `first` runs among the host's exit handlers, and `last` after them all.
pub fn around_exit(first: extern "C" fn(), last: extern "C" fn()) {
    static LAST: OnceLock<extern "C" fn()> = OnceLock::new();

    extern "C" fn on_unload() {
        LAST.get().inspect(|last| last());
    }

    #[used]
    #[unsafe(link_section = ".fini_array")]
    static ON_UNLOAD: extern "C" fn() = on_unload;

    // The use keeps the linker from leaving it out.
    std::hint::black_box(&ON_UNLOAD);
    LAST.get_or_init(|| last);
    // SAFETY: the function does not unwind, and this library is never unloaded.
    unsafe { libc::atexit(first) };
}

/// `handler` gets the address that could not be accessed, if any, and then the process dies of its
/// signal. Signals that the host handles itself are left alone.
pub fn on_crash(handler: fn(Option<usize>)) {
    static HANDLER: OnceLock<fn(Option<usize>)> = OnceLock::new();

    extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
        let has_address = matches!(signal, libc::SIGSEGV | libc::SIGBUS) && info.si_code > 0;
        // SAFETY: the kernel gives these faults an address.
        let address = has_address.then(|| unsafe { info.si_addr() }.addr());
        HANDLER.get().inspect(|handler| handler(address));
        die_of(signal);
    }

    HANDLER.get_or_init(|| handler);
    for signal in [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV] {
        catch_unless_handled(signal, on_signal);
    }
}

/// `handler` runs when a signal from outside is about to end the process, and returns whether to
/// let it. Signals that the host handles or ignores are left alone.
pub fn on_termination(handler: fn() -> bool) {
    static HANDLER: OnceLock<fn() -> bool> = OnceLock::new();

    extern "C" fn on_signal(signal: c_int, _: &libc::siginfo_t, _: *mut c_void) {
        // A handler that the host has set since may call the one that it replaced.
        let is_ours = action_of(signal).sa_sigaction == on_signal as *const () as usize;
        if is_ours && HANDLER.get().is_none_or(|handler| handler()) {
            die_of(signal);
        }
    }

    HANDLER.get_or_init(|| handler);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        catch_unless_handled(signal, on_signal);
    }
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeroes are a valid `sigaction`, which the call only fills in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

fn catch_unless_handled(
    signal: c_int,
    handler: extern "C" fn(c_int, &libc::siginfo_t, *mut c_void),
) {
    let mut action = action_of(signal);
    if action.sa_sigaction == libc::SIG_DFL {
        (action.sa_sigaction, action.sa_flags) =
            (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        // SAFETY: the handler has the form of `SA_SIGINFO`.
        unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
    }
}

/// For a handler. The signal ends the process when that returns.
fn die_of(signal: c_int) {
    // SAFETY: both calls are allowed in a handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// How many of the process's threads are not ours. `None` if their names do not tell.
pub fn host_threads() -> Option<usize> {
    let is_ours =
        |task: &Path| std::fs::read(task.join("comm")).is_ok_and(|it| it.starts_with(b"oclemu"));
    let tasks =
        std::fs::read_dir("/proc/self/task").ok().filter(|_| !is_ours("/proc/self".as_ref()))?;
    Some(tasks.flatten().filter(|task| !is_ours(&task.path())).count())
}

/// The file name of the executable or library that holds this code.
pub fn module_of(address: usize) -> String {
    // SAFETY: `dladdr` takes any address and fills `info`, for which zeroes are valid. The name
    // that it gives is a C string that lasts while the module is loaded.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut info) == 0 || info.dli_fname.is_null() {
            return String::new();
        }
        CStr::from_ptr(info.dli_fname).to_string_lossy()
    };
    path.rsplit('/').next().unwrap_or_default().into()
}

/// Whether the process has loaded a library whose file name starts like this.
pub fn has_library(name: &str) -> bool {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).contains(&format!("/{name}"))
}

/// The addresses of the stack that this thread was started with.
pub fn thread_stack() -> Option<Range<usize>> {
    // SAFETY: the attributes are filled in before they are read, and are destroyed once.
    unsafe {
        let (mut attributes, mut start, mut size) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start as usize..start as usize + size)
    }
}

pub fn page_size() -> usize {
    // SAFETY: it only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// False if the first or the last of these addresses has been given back to the system.
pub fn is_mapped(addresses: Range<usize>) -> bool {
    let [first, last] =
        [addresses.start, addresses.end.saturating_sub(1)].map(|it| it - it % page_size());
    let is_mapped = |page: usize| {
        // SAFETY: it takes any address, and writes one byte.
        let status = unsafe { libc::mincore(page as _, 1, &mut 0) };
        status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
    };
    addresses.is_empty() || (is_mapped(first) && (last == first || is_mapped(last)))
}

/// Zeroed memory that takes room only where it is touched, and so can tell where that was.
pub struct Pages(memmap2::MmapRaw);

impl Pages {
    pub fn new(size: usize) -> Option<Self> {
        let pages = memmap2::MmapOptions::new().len(size).no_reserve_swap().map_anon().ok()?;
        // It fails only where there are no huge pages.
        let _ = pages.advise(memmap2::Advice::NoHugePage);
        Some(Self(pages.into()))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The pages that hold any of these offsets.
    fn covering(&self, offsets: Range<usize>) -> Range<usize> {
        let (page, end) = (page_size(), offsets.end.min(self.len()));
        offsets.start.min(end) / page * page..end.next_multiple_of(page)
    }

    /// Makes the pages that hold these offsets zero and untouched again. Returns whether a later
    /// touch will show, as it does not in a process that locks its memory.
    pub fn discard(&self, offsets: Range<usize>) -> bool {
        let pages = self.covering(offsets);
        let start = self.start().wrapping_add(pages.start);
        // SAFETY: the pages are our own, and are reached only through raw pointers.
        let status = unsafe { libc::madvise(start.cast(), pages.len(), libc::MADV_DONTNEED) };
        status == 0 && self.first_touched(pages.start..pages.start + 1).is_none()
    }

    /// The start of the first page with any of these offsets that has been read or written.
    pub fn first_touched(&self, offsets: Range<usize>) -> Option<usize> {
        let pages = self.covering(offsets);
        let mut states = vec![0; pages.len() / page_size()];
        let start = self.start().wrapping_add(pages.start);
        // SAFETY: `states` has a byte for each page.
        unsafe { libc::mincore(start.cast(), pages.len(), states.as_mut_ptr()) };
        states.iter().position(|state| state & 1 != 0).map(|it| pages.start + it * page_size())
    }
}

/// For looking up the symbols of the executable and its libraries.
pub fn this_process() -> Option<libloading::Library> {
    Some(libloading::os::unix::Library::this().into())
}
