//! The host program as a process: its streams, its end, and killing it.

use std::ffi::CStr;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};

use super::route::Route;
use super::{Host, Stdin};
use crate::protocol::{Channel, Ending, Error, Result};

pub(super) enum Process {
    Child { child: Child, output_ends: Receiver<()> },
    Attached(libc::pid_t),
}

pub(super) fn command(host: &mut Host) -> Result<Command> {
    let mut command = (host.command)()?;
    command.stdin(match &host.stdin {
        Stdin::Empty => Stdio::null(),
        Stdin::Inherit => Stdio::inherit(),
        Stdin::File(path) => std::fs::File::open(path)
            .map_err(|error| format!("Cannot read {}: {error}.", path.display()))?
            .into(),
    });
    if host.capture_output {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    // SAFETY: `signal` and `prctl` are safe to call between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            // Ctrl-C reaches the whole foreground group, and is meant for the debugger.
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    Ok(command)
}

impl Process {
    pub fn spawn(mut command: Command, route: &Arc<Route>) -> Result<Self> {
        let mut child = command.spawn().map_err(|error| {
            Error(format!("Cannot start {}: {error}.", command.get_program().display()))
        })?;
        let (open, output_ends) = bounded(0);
        if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
            forward(stdout, Channel::Stdout, route.clone(), open.clone());
            forward(stderr, Channel::Stderr, route.clone(), open);
        }
        Ok(Self::Child { child, output_ends })
    }

    pub fn find(id: u32) -> Result<Self> {
        let pid = libc::pid_t::try_from(id).ok().filter(|&pid| pid > 0 && signal(pid, 0));
        pid.map(Self::Attached).ok_or_else(|| Error(format!("You have no process {id}.")))
    }

    pub fn is_attached(&self) -> bool {
        matches!(self, Self::Attached(_))
    }

    pub fn ending(&mut self) -> Option<Ending> {
        match self {
            Self::Attached(pid) => (!signal(*pid, 0)).then_some(Ending::Detached),
            Self::Child { child, .. } => {
                let status = child.try_wait().ok()??;
                status.code().map(Ending::Status).or(status.signal().map(describe_signal))
            }
        }
    }

    /// Waits for the last output, though not for a background process that holds the pipes.
    pub fn finish_output(&self) {
        if let Self::Child { output_ends, .. } = self {
            let _ = output_ends.recv_timeout(Duration::from_millis(500));
        }
    }

    pub fn kill(&mut self) {
        if let Self::Child { child, .. } = self {
            kill_tree(child.id() as libc::pid_t);
            let _ = child.wait();
        }
    }
}

fn forward(mut pipe: impl Read + Send + 'static, to: Channel, route: Arc<Route>, open: Sender<()>) {
    let route = Arc::downgrade(&route);
    std::thread::spawn(move || {
        // A decoder, since a read can end in the middle of a character.
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let mut bytes = [0; 8192];
        while let (Ok(count @ 1..), Some(route)) = (pipe.read(&mut bytes), route.upgrade()) {
            let mut text = String::with_capacity(3 * count + 8);
            let _ = decoder.decode_to_string(&bytes[..count], &mut text, false);
            route.output(to, text);
        }
        drop(open);
    });
}

fn signal(pid: libc::pid_t, number: libc::c_int) -> bool {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, number) == 0 }
}

/// Kills a process and, where the system lists them, its descendants.
fn kill_tree(pid: libc::pid_t) {
    signal(pid, libc::SIGSTOP);
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    for thread in threads {
        let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.split_whitespace().filter_map(|child| child.parse().ok()).for_each(kill_tree);
    }
    signal(pid, libc::SIGKILL);
}

fn describe_signal(number: libc::c_int) -> Ending {
    macro_rules! names {
        ($($name:ident)*) => {
            match number { $(libc::$name => stringify!($name).into(),)* _ => format!("SIG{number}") }
        };
    }
    let name: String = names!(SIGABRT SIGALRM SIGBUS SIGFPE SIGHUP SIGILL SIGINT SIGKILL SIGPIPE SIGQUIT SIGSEGV
               SIGTERM SIGTRAP);
    // SAFETY: `strsignal` gives a C string for any number, which is copied at once.
    let meaning = unsafe { CStr::from_ptr(libc::strsignal(number)) }.to_string_lossy();
    Ending::Signal(format!("{name}, {meaning}"))
}
