//! What debugging a host program needs of the system: starting, finding and ending processes.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, getpid, kill_process, test_kill_process};

/// Starts a program that ignores Ctrl-C, which reaches the whole foreground group and is meant for
/// the debugger. On Linux it is killed when the calling thread ends.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `signal` and `prctl` take no lock and allocate nothing, so they may be called between
    // `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            // A sandbox may forbid it. The program still ends when its socket closes.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
            Ok(())
        })
    };
    command.spawn()
}

/// Starts a program that is stopped before its first instruction, and that our gdb may attach to.
#[cfg(target_os = "linux")]
pub fn spawn_stopped(command: &mut Command) -> io::Result<Child> {
    let check = |result| if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) };
    let (debugger, null) = (libc::c_ulong::from(std::process::id()), 0_usize);
    // SAFETY: both are plain system calls, which may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            // It fails where the system puts no such limit on who may attach.
            libc::prctl(libc::PR_SET_PTRACER, debugger);
            check(libc::ptrace(libc::PTRACE_TRACEME, 0, null, null))
        })
    };
    let child = spawn(command).map_err(|error| match error.raw_os_error() {
        Some(libc::EPERM) => io::Error::other("this system does not let a debugger trace it"),
        _ => error,
    })?;
    // A traced process stops at `exec`. It is then let go with a stop that lasts.
    let pid = Pid::from_child(&child);
    rustix::io::retry_on_intr(|| {
        rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::empty())
    })?;
    // SAFETY: this request reads and writes no memory.
    check(unsafe {
        libc::ptrace(libc::PTRACE_DETACH, pid.as_raw_pid(), null, libc::SIGSTOP as usize)
    })?;
    Ok(child)
}

#[cfg(not(target_os = "linux"))]
pub fn spawn_stopped(_: &mut Command) -> io::Result<Child> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "--host needs Linux"))
}

/// Ends the stop that [`spawn_stopped`] began. Every new thread would join it otherwise.
pub fn end_stop(id: u32) {
    // It fails only if the process has gone.
    let _ = pid(id).map(|pid| kill_process(pid, Signal::CONT));
}

/// Starts a helper that the terminal's Ctrl-C does not reach.
pub fn spawn_apart(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// The number by which gdb knows the calling thread.
pub fn thread_id() -> u32 {
    #[cfg(target_os = "linux")]
    // SAFETY: the call has no arguments, and cannot fail.
    return unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    #[cfg(not(target_os = "linux"))]
    0
}

fn pid(id: u32) -> Option<Pid> {
    i32::try_from(id).ok().and_then(Pid::from_raw)
}

/// Whether this user has a process with this id.
pub fn exists(id: u32) -> bool {
    pid(id).is_some_and(|pid| test_kill_process(pid).is_ok())
}

/// Kills a child that has not been waited for and, where the system lists them, its descendants.
pub fn kill(child: &mut Child) {
    kill_tree(Pid::from_child(child));
}

fn kill_tree(pid: Pid) {
    // Once stopped, it starts no more children. Either signal fails only if it has gone already.
    let _ = kill_process(pid, Signal::STOP);
    let threads = std::fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero()));
    for thread in threads.into_iter().flatten().flatten() {
        let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        let ids = children.split_whitespace().filter_map(|child| child.parse().ok());
        ids.filter_map(Pid::from_raw).for_each(kill_tree);
    }
    let _ = kill_process(pid, Signal::KILL);
}

/// Ends this process without running its exit handlers, which could wait for the engine.
pub fn kill_self() {
    let _ = kill_process(getpid(), Signal::KILL);
}

/// The signal that ended a process, in gdb's words.
pub fn fatal_signal(status: ExitStatus) -> Option<String> {
    let words = match status.signal()? {
        libc::SIGABRT => "SIGABRT, Aborted",
        libc::SIGALRM => "SIGALRM, Alarm clock",
        libc::SIGBUS => "SIGBUS, Bus error",
        libc::SIGFPE => "SIGFPE, Arithmetic exception",
        libc::SIGHUP => "SIGHUP, Hangup",
        libc::SIGILL => "SIGILL, Illegal instruction",
        libc::SIGINT => "SIGINT, Interrupt",
        libc::SIGKILL => "SIGKILL, Killed",
        libc::SIGPIPE => "SIGPIPE, Broken pipe",
        libc::SIGQUIT => "SIGQUIT, Quit",
        libc::SIGSEGV => "SIGSEGV, Segmentation fault",
        libc::SIGTERM => "SIGTERM, Terminated",
        libc::SIGTRAP => "SIGTRAP, Trace/breakpoint trap",
        libc::SIGXCPU => "SIGXCPU, CPU time limit exceeded",
        libc::SIGXFSZ => "SIGXFSZ, File size limit exceeded",
        number => return Some(format!("SIG{number}")),
    };
    Some(words.into())
}
