//! Starting a program and passing signals on, on Linux.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// The OpenCL library's bytes, and a hash of them.
pub const LIBRARY: Option<(&[u8], u64)> = oclemu_embed::icd_library!();

pub fn check_supported() -> io::Result<()> {
    Ok(())
}

pub fn let_all_read(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o644))
}

/// The number and the name of the signal that ended a program.
pub fn fatal_signal(status: ExitStatus) -> Option<(i32, &'static str)> {
    let name = |signal| signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
    status.signal().map(|signal| (signal, name(signal)))
}

/// Waits for the program, and passes on the signals that would end this process before its report.
pub fn run(command: &mut Command, on_interrupt: impl Fn()) -> io::Result<ExitStatus> {
    let passed_on = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    let caught = passed_on.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught)?;
    end_with_this_process(command);
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The terminal's signals, which have a positive code, have reached the program already.
        let received = signals.wait().inspect(|info| {
            if [SIGINT, SIGTERM].contains(&info.si_signo) {
                on_interrupt();
            }
        });
        let sent_to_us = received.filter(|info| info.si_code <= 0 && info.si_signo != SIGCHLD);
        for signal in sent_to_us.filter_map(|info| Signal::from_named_raw(info.si_signo)) {
            kill_process(Pid::from_child(&child), signal)?;
        }
    }
}

/// The program must inherit that, as under `nohup`, and a handler here would undo it.
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, which the call only fills in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn end_with_this_process(command: &mut Command) {
    let ask = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}
