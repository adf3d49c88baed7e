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

/// Whether this user has a process with this id.
pub fn exists(id: u32) -> bool {
    let pid = i32::try_from(id).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid).is_ok())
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
