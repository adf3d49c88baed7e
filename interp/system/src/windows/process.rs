//! Starting, finding and ending processes.
//!
//! Each child is in a *job* with its descendants, which ends them all if this process is ended.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::ptr::null;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};

use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

use super::{check, loader, owned};
use crate::Death;

const MILLISECONDS_BETWEEN_LOOKS: u32 = 50;

/// By the id of the child.
fn jobs() -> MutexGuard<'static, Vec<(u32, OwnedHandle)>> {
    static JOBS: Mutex<Vec<(u32, OwnedHandle)>> = Mutex::new(Vec::new());
    JOBS.lock().unwrap_or_else(PoisonError::into_inner)
}

windows_link::link!("ntdll.dll" "system" fn NtResumeProcess(process: HANDLE) -> NTSTATUS);

fn set_limits(job: &OwnedHandle, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the limits have that class and size.
    check(unsafe {
        SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size)
    })
}

fn take_job(child: &Child) -> Option<OwnedHandle> {
    let mut jobs = jobs();
    let index = jobs.iter().rposition(|(id, _)| *id == child.id())?;
    Some(jobs.remove(index).1)
}

fn start(command: &mut Command, flags: PROCESS_CREATION_FLAGS) -> io::Result<Child> {
    // SAFETY: the job is new.
    let job = unsafe { owned(CreateJobObjectW(null(), null())) }?;
    set_limits(&job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
    let (child, injected) =
        loader::injecting(|| command.creation_flags(flags | CREATE_SUSPENDED).spawn());
    if let Err(error) = injected {
        let _ = child.and_then(|mut child| child.kill());
        return Err(error);
    }
    let child = child?;
    // SAFETY: the handles are open. Without the job, which a sandbox may forbid, it still runs.
    unsafe {
        AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle());
        NtResumeProcess(child.as_raw_handle());
    }
    jobs().push((child.id(), job));
    Ok(child)
}

/// Unlike Rust, the command prompt looks in the working folder first, and also finds batch files.
pub fn program_named(name: &OsStr) -> PathBuf {
    const EXTENSIONS: [&str; 3] = ["exe", "bat", "cmd"];
    let name = Path::new(name);
    let is_whole = |it: &OsStr| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known));
    let files = match name.extension().is_some_and(is_whole) {
        true => vec![name.into()],
        false => EXTENSIONS.map(|extension| name.with_added_extension(extension)).into(),
    };
    let is_bare = name.parent() == Some("".as_ref());
    let skips_here = is_bare && std::env::var_os("NoDefaultCurrentDirectoryInExePath").is_some();
    let path = std::env::var_os("PATH").filter(|_| is_bare).unwrap_or_default();
    let others = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let folders = (!skips_here).then(|| PathBuf::from(".")).into_iter().chain(others);
    let mut paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
    paths.find(|path| path.is_file()).unwrap_or(name.into())
}

pub fn run(command: &mut Command, on_interrupt: impl Fn()) -> io::Result<ExitStatus> {
    static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

    /// The console tells the program too.
    extern "system" fn on_control(_: u32) -> i32 {
        IS_INTERRUPTED.store(true, SeqCst);
        TRUE
    }

    // SAFETY: the handler only sets a flag.
    check(unsafe { SetConsoleCtrlHandler(Some(on_control), TRUE) })?;
    let mut child = start(command, 0)?;
    // SAFETY: the handle is open.
    while unsafe { WaitForSingleObject(child.as_raw_handle(), MILLISECONDS_BETWEEN_LOOKS) }
        == WAIT_TIMEOUT
    {
        if IS_INTERRUPTED.swap(false, SeqCst) {
            on_interrupt();
        }
    }
    // SAFETY: it was added above.
    unsafe { SetConsoleCtrlHandler(Some(on_control), FALSE) };
    // What the program has left running in the background goes on.
    take_job(&child).map_or(Ok(()), |job| set_limits(&job, 0))?;
    child.wait()
}

pub fn spawn_helper(command: &mut Command) -> io::Result<Child> {
    start(command, 0)
}

/// Ctrl-C does not reach a new group.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    start(command, CREATE_NEW_PROCESS_GROUP)
}

pub fn spawn_stopped(_: &mut Command) -> io::Result<Child> {
    crate::unsupported("--host needs Linux")
}

pub fn end_stop(_id: u32) {}

pub fn spawn_apart(command: &mut Command) -> io::Result<Child> {
    spawn(command)
}

pub fn exists(id: u32) -> bool {
    // SAFETY: the handle is new, and is open while it is waited for.
    unsafe {
        let process = owned(OpenProcess(PROCESS_SYNCHRONIZE, FALSE, id));
        process.is_ok_and(|it| WaitForSingleObject(it.as_raw_handle(), 0) == WAIT_TIMEOUT)
    }
}

pub fn kill(child: &mut Child) {
    // It fails only if the child has gone. Closing the job ends the others.
    let _ = child.kill();
    take_job(child);
}

pub fn kill_self() {
    // SAFETY: nothing runs after it.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
}

pub fn death(status: ExitStatus) -> Option<Death> {
    let status = status.code()?;
    let (name, description) = match status {
        STATUS_ACCESS_VIOLATION => ("STATUS_ACCESS_VIOLATION", "Access violation"),
        STATUS_BREAKPOINT => ("STATUS_BREAKPOINT", "Breakpoint"),
        STATUS_CONTROL_C_EXIT => ("Ctrl-C", ""),
        STATUS_DLL_NOT_FOUND => ("STATUS_DLL_NOT_FOUND", "A library is missing"),
        STATUS_ENTRYPOINT_NOT_FOUND => ("STATUS_ENTRYPOINT_NOT_FOUND", "A function is missing"),
        STATUS_HEAP_CORRUPTION => ("STATUS_HEAP_CORRUPTION", "Heap corruption"),
        STATUS_ILLEGAL_INSTRUCTION => ("STATUS_ILLEGAL_INSTRUCTION", "Illegal instruction"),
        STATUS_INTEGER_DIVIDE_BY_ZERO => ("STATUS_INTEGER_DIVIDE_BY_ZERO", "Division by zero"),
        STATUS_STACK_BUFFER_OVERRUN => ("STATUS_STACK_BUFFER_OVERRUN", "Aborted"),
        STATUS_STACK_OVERFLOW => ("STATUS_STACK_OVERFLOW", "Stack overflow"),
        // Programs also exit with small negative numbers of their own.
        _ if status as u32 >> 24 == 0xc0 || status as u32 >> 24 == 0xe0 => {
            return Some(Death { status, name: format!("exception {status:#X}"), description: "" });
        }
        _ => return None,
    };
    Some(Death { status, name: name.into(), description })
}
