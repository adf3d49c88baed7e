//! Places, frames and source lines, in gdb's layout and colours.

use anstyle::{AnsiColor, Style};
use oclemu_debug::protocol::{Frame, SourcePosition};

use crate::terminal::DIM;

fn paint(colour: AnsiColor, text: &str) -> String {
    let style: Style = colour.on_default();
    format!("{style}{text}{style:#}")
}

pub fn function(name: &str) -> String {
    paint(AnsiColor::Yellow, name)
}

pub fn file(name: &str) -> String {
    paint(AnsiColor::Green, name)
}

pub fn variable(name: &str) -> String {
    paint(AnsiColor::Cyan, name)
}

pub fn place(place: &SourcePosition) -> String {
    format!("{}:{}", file(&place.source.name), place.line)
}

pub fn frame(frame: &Frame) -> String {
    let name = function(if frame.function.is_empty() { "??" } else { &frame.function });
    match (&frame.place, &frame.host_module) {
        (Some(at), _) => format!("{name} () at {}", place(at)),
        (None, Some(module)) => format!("{name} () from {module}"),
        (None, None) => format!("{name} ()"),
    }
}

pub fn numbered_frame(number: usize, shown: &Frame) -> String {
    format!("#{number:<2} {}", frame(shown))
}

pub fn source_line(number: u32, text: &str) -> String {
    format!("{DIM}{number}{DIM:#}\t{text}")
}
