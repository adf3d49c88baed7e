//! What runs when a host program exits, crashes or is interrupted.
//!
//! Windows ends all other threads before it tells a library of the exit. So the handlers run from a
//! hook on the call that would do that.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, FALSE, NTSTATUS, STATUS_CONTROL_C_EXIT, TRUE,
};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Diagnostics::Debug::*;

use super::image::Hook;

static EXIT: Hook = Hook::of(c"RtlExitUserProcess");
static AT_EXIT: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());
static BEFORE_THREADS_END: OnceLock<[extern "C" fn(); 2]> = OnceLock::new();
static ON_TERMINATION: OnceLock<fn() -> bool> = OnceLock::new();

thread_local! {
    /// Windows makes a thread for Ctrl-C, which exits unless a handler of the host's objects.
    static IS_FOR_CONTROL: Cell<bool> = const { Cell::new(false) };
}

extern "system" fn exit(mut status: NTSTATUS) {
    if IS_FOR_CONTROL.get() {
        while ON_TERMINATION.get().is_some_and(|handler| !handler()) {
            std::thread::park();
        }
        // Wine has no such status of its own.
        status = if status == 0 { STATUS_CONTROL_C_EXIT } else { status };
    } else {
        while let Some(handler) = AT_EXIT.lock().ok().and_then(|mut handlers| handlers.pop()) {
            handler();
        }
        BEFORE_THREADS_END.get().into_iter().flatten().for_each(|handler| handler());
    }
    // SAFETY: that is the type of the hooked function.
    unsafe { EXIT.next::<extern "system" fn(NTSTATUS)>()(status) }
}

/// There is no `fork`. But the destructors of the host's libraries run with no other thread left.
pub fn around_fork(before: extern "C" fn(), _parent: extern "C" fn(), child: extern "C" fn()) {
    BEFORE_THREADS_END.get_or_init(|| [before, child]);
}

/// Both run after the executable's exit handlers, and before those of its libraries.
pub fn around_exit(first: extern "C" fn(), last: extern "C" fn()) {
    at_exit(last);
    at_exit(first);
}

pub fn at_exit(handler: extern "C" fn()) {
    if let Ok(mut handlers) = AT_EXIT.lock() {
        // SAFETY: the function has the type of the hooked one. Without the hook, only the commands
        // that are still queued at the end are lost.
        let _ = unsafe { EXIT.install(exit as _) };
        handlers.push(handler);
    }
}

pub fn on_crash(handler: fn(Option<usize>)) {
    static HANDLER: OnceLock<fn(Option<usize>)> = OnceLock::new();
    static HOSTS_FILTER: OnceLock<LPTOP_LEVEL_EXCEPTION_FILTER> = OnceLock::new();

    unsafe extern "system" fn on_exception(exception: *const EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system passes a valid exception, which the earlier filter expects too.
        let (verdict, record) = unsafe {
            let verdict = HOSTS_FILTER.get().copied().flatten().map(|filter| filter(exception));
            (verdict.unwrap_or(EXCEPTION_CONTINUE_SEARCH), &*(*exception).ExceptionRecord)
        };
        let has_address = record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION;
        if let Some(handler) = HANDLER.get().filter(|_| verdict != EXCEPTION_CONTINUE_EXECUTION) {
            handler(has_address.then_some(record.ExceptionInformation[1]));
        }
        verdict
    }

    extern "C" fn on_abort(_: c_int) {
        HANDLER.get().inspect(|handler| handler(None));
    }

    HANDLER.get_or_init(|| handler);
    // SAFETY: the handlers have the types that the calls ask for, and this library is pinned.
    unsafe {
        super::image::Module::ours();
        HOSTS_FILTER.get_or_init(|| SetUnhandledExceptionFilter(Some(on_exception)));
        let hosts = libc::signal(libc::SIGABRT, on_abort as *const () as _);
        if hosts != libc::SIG_DFL {
            libc::signal(libc::SIGABRT, hosts);
        }
    }
}

/// The handler has a thread of its own.
pub fn apart_from_termination<T>(spawn: impl FnOnce() -> T) -> T {
    spawn()
}

pub fn on_termination(handler: fn() -> bool) {
    extern "system" fn on_control(_: u32) -> i32 {
        IS_FOR_CONTROL.set(true);
        FALSE
    }

    ON_TERMINATION.get_or_init(|| handler);
    // SAFETY: the handler only sets a flag.
    unsafe { SetConsoleCtrlHandler(Some(on_control), TRUE) };
}

pub fn termination_status() -> Option<i32> {
    None
}

/// Rust's abort passes every handler by. It has printed its own cause by then.
pub fn on_own_abort(_handler: fn() -> Option<i32>) {}
