//! Standard output and standard error.
//!
//! Text may hold colour codes: they are removed unless the stream is a terminal that wants them.
//! A reader that has gone away, as `head` does, is no error and leaves the exit status alone.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const RED: Style = AnsiColor::BrightRed.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// Writes a result, adding no newline.
pub fn print(text: impl Display) -> Result<()> {
    finish(anstream::stdout().write_all(text.to_string().as_bytes()))
}

/// Writes a result that is large, or must arrive byte for byte.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    finish(write(&mut output).and_then(|()| output.flush()))
}

/// Writes a result as one line of JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    stream(|output| {
        serde_json::to_writer(&mut *output, value)?;
        writeln!(output)
    })
}

fn finish(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// Writes to standard error, adding no newline.
pub fn eprint(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

pub fn note(message: impl Display) {
    eprint(format_args!("{BOLD}note{BOLD:#}: {message}\n"));
}

pub fn warn(message: impl Display) {
    eprint(format_args!("{YELLOW}warning{YELLOW:#}: {message}\n"));
}

pub fn error(message: impl Display) {
    eprint(format_args!("{RED}error{RED:#}: {message}\n"));
}
