//! Starting, finding and ending processes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, getpid, kill_process, test_kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::Death;

/// What to give to `Command::new`, to start what the system's shell would start by this name.
pub fn program_named(name: &OsStr) -> PathBuf {
    name.into()
}

/// Waits for the program, and passes on the signals that would end this process before its report.
pub fn run(command: &mut Command, on_interrupt: impl Fn()) -> io::Result<ExitStatus> {
    let passed_on = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    // The program must inherit an ignored signal, as under `nohup`, and a handler would undo that.
    let is_ignored = |signal| super::handlers::action_of(signal).sa_sigaction == libc::SIG_IGN;
    let caught = passed_on.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught)?;
    // SAFETY: the function makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(end_with_parent) };
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The terminal's signals have reached the program already.
        let received = signals.wait().inspect(|info| {
            if [SIGINT, SIGTERM].contains(&info.si_signo) {
                on_interrupt();
            }
        });
        let sent_to_us =
            received.filter(|info| is_from_a_process(info) && info.si_signo != SIGCHLD);
        for signal in sent_to_us.filter_map(|info| Signal::from_named_raw(info.si_signo)) {
            kill_process(Pid::from_child(&child), signal)?;
        }
    }
}

fn is_from_a_process(signal: &libc::siginfo_t) -> bool {
    // SAFETY: on macOS it is a plain field.
    if super::IS_MACOS { unsafe { signal.si_pid() != 0 } } else { signal.si_code <= 0 }
}

/// Has this process killed when the thread that started it ends. macOS cannot do that.
fn end_with_parent() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(())
}

/// Starts a helper that must not outlive this process, even if it hangs.
pub fn spawn_helper(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the function makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(end_with_parent) }.spawn()
}

/// Starts a program that ignores Ctrl-C, which reaches the whole foreground group and is meant for
/// the debugger. On Linux it is killed when the calling thread ends.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // SAFETY: neither call takes a lock or allocates, so both may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            // A sandbox may forbid it. The program still ends when its socket closes.
            let _ = end_with_parent();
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
    crate::unsupported("--host needs Linux")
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

/// The signal that ended a process, if one did.
pub fn death(status: ExitStatus) -> Option<Death> {
    let signal = status.signal()?;
    let description = match signal {
        libc::SIGABRT => "Aborted",
        libc::SIGALRM => "Alarm clock",
        libc::SIGBUS => "Bus error",
        libc::SIGFPE => "Arithmetic exception",
        libc::SIGHUP => "Hangup",
        libc::SIGILL => "Illegal instruction",
        libc::SIGINT => "Interrupt",
        libc::SIGKILL => "Killed",
        libc::SIGPIPE => "Broken pipe",
        libc::SIGQUIT => "Quit",
        libc::SIGSEGV => "Segmentation fault",
        libc::SIGTERM => "Terminated",
        libc::SIGTRAP => "Trace/breakpoint trap",
        libc::SIGXCPU => "CPU time limit exceeded",
        libc::SIGXFSZ => "File size limit exceeded",
        _ => "",
    };
    let name =
        signal_hook::low_level::signal_name(signal).map_or(format!("SIG{signal}"), Into::into);
    Some(Death { status: 128 + signal, name, description })
}
