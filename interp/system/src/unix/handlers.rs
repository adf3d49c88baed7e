//! What runs when a host program forks, exits, crashes or is interrupted.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

/// The last signal that the handler of [`on_termination`] ran for.
static TERMINATION: AtomicI32 = AtomicI32::new(0);

/// `child` runs in a process that has lost all threads but the calling one.
pub fn around_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the handlers do not unwind, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}

/// `first` runs among the host's exit handlers, and `last` after them all. On macOS it follows at once.
pub fn around_exit(first: extern "C" fn(), last: extern "C" fn()) {
    static LAST: OnceLock<extern "C" fn()> = OnceLock::new();

    extern "C" fn on_unload() {
        LAST.get().inspect(|last| last());
    }

    #[used]
    #[cfg_attr(target_os = "linux", unsafe(link_section = ".fini_array"))]
    static ON_UNLOAD: extern "C" fn() = on_unload;

    // The use keeps the linker from leaving it out.
    std::hint::black_box(&ON_UNLOAD);
    LAST.get_or_init(|| last);
    if super::IS_MACOS {
        at_exit(on_unload);
    }
    at_exit(first);
}

/// Handlers run last to first, while the other threads still run.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the function does not unwind, and this library is never unloaded.
    unsafe { libc::atexit(handler) };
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

const TERMINATING: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

/// `handler` runs when a signal from outside is about to end the process, and returns whether to
/// let it. Signals that the host handles or ignores are left alone.
pub fn on_termination(handler: fn() -> bool) {
    static HANDLER: OnceLock<fn() -> bool> = OnceLock::new();

    extern "C" fn on_signal(signal: c_int, _: &libc::siginfo_t, _: *mut c_void) {
        // A handler that the host has set since may call the one that it replaced.
        let is_ours = action_of(signal).sa_sigaction == on_signal as *const () as usize;
        TERMINATION.store(signal, SeqCst);
        if is_ours && HANDLER.get().is_none_or(|handler| handler()) {
            die_of(signal);
        }
    }

    HANDLER.get_or_init(|| handler);
    for signal in TERMINATING {
        catch_unless_handled(signal, on_signal);
    }
}

/// The handler of [`on_termination`] never runs on a thread that `spawn` starts.
pub fn apart_from_termination<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: zeroes are a valid set, and the calls change only this thread's mask.
    unsafe {
        let (mut blocked, mut before) = std::mem::zeroed();
        libc::sigemptyset(&mut blocked);
        for signal in TERMINATING {
            libc::sigaddset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned
    }
}

/// The exit status that passes on the signal which [`on_termination`] has caught, if it has.
pub fn termination_status() -> Option<i32> {
    Some(TERMINATION.load(SeqCst)).filter(|&signal| signal != 0).map(|signal| 128 + signal)
}

/// `handler` runs when oclemu's own code aborts, and may give a status to exit with instead. It must
/// not allocate.
pub fn on_own_abort(handler: fn() -> Option<i32>) {
    use signal_hook::low_level::{exit, register};
    // SAFETY: `abort` raises the signal itself, so the handler interrupts nothing.
    let _ = unsafe { register(libc::SIGABRT, move || _ = handler().map(exit)) };
}

pub(super) fn action_of(signal: c_int) -> libc::sigaction {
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
