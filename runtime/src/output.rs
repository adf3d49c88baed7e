//! Where oclemu's own words go, and where a kernel's `printf` goes.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anstyle::{AnsiColor, Style};

use crate::HostFlags;

const BOLD: Style = Style::new().bold();

/// Standard error, or the `--log` file. Each message is one write, so processes can share it.
#[derive(Debug, Default)]
pub struct Output {
    log: Option<File>,
    has_log_failed: AtomicBool,
    is_verbose: bool,
}

impl Output {
    pub fn open(flags: &HostFlags) -> Result<Self, String> {
        let open = |path: &std::path::Path| {
            let file = File::options().create(true).append(true).open(path);
            file.map_err(|error| format!("cannot write the log {}: {error}", path.display()))
        };
        let log = flags.log.as_deref().map(open).transpose()?;
        Ok(Self { log, has_log_failed: false.into(), is_verbose: flags.verbose })
    }

    /// Adds no newline. Colour codes are removed unless a terminal wants them.
    pub fn write(&self, text: &str) {
        let plain = || anstream::adapter::strip_str(text).to_string();
        let has_colour = || anstream::stderr().current_choice() != anstream::ColorChoice::Never;
        if let Some(mut log) = self.log.as_ref().filter(|_| !self.has_log_failed.load(Relaxed)) {
            let Err(error) = log.write_all(plain().as_bytes()) else { return };
            self.has_log_failed.store(true, Relaxed);
            self.warn(format_args!("cannot write the log, so it goes on here: {error}"));
        }
        // There is nowhere left to report a failure.
        let _ = match has_colour() {
            true => anstream::stderr().write_all(text.as_bytes()),
            false => std::io::stderr().write_all(plain().as_bytes()),
        };
    }

    pub fn note(&self, message: impl Display) {
        self.write(&Self::text_of_note(message));
    }

    pub(crate) fn text_of_note(message: impl Display) -> String {
        format!("{BOLD}oclemu{BOLD:#}: {message}\n")
    }

    pub fn warn(&self, message: impl Display) {
        let yellow = AnsiColor::Yellow.on_default().bold();
        self.note(format_args!("{yellow}warning{yellow:#}: {message}"));
    }

    pub fn error(&self, message: impl Display) {
        let red = AnsiColor::BrightRed.on_default().bold();
        self.note(format_args!("{red}error{red:#}: {message}"));
    }

    /// A note for `--verbose`.
    pub fn explain(&self, message: impl Display) {
        if self.is_verbose {
            self.note(message);
        }
    }
}

pub(crate) use crate::system::print_among_hosts_output as print_from_kernel;
