//! `oclemu debug`.

mod host;
mod limits;
mod long_loops;
mod random;
mod scripts;
mod sessions;
#[cfg(unix)]
mod terminal;

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::{self, Folder};

const CALLS: &str = "calls.cl --global 16 --local 4 --arg in=range:16 --arg out=zeros:16";
const REDUCE: &str =
    "reduce.cl --global 256 --local 16 --arg in=range:256 --arg out=zeros:16 --arg scratch=16";
const FAULTS: &str = "faults.cl --global 8 --local 4 --arg x=zeros:16 --kernel";

fn folder() -> Folder {
    Folder::new()
        .with("calls.cl", include_str!("calls.cl"))
        .with("faults.cl", include_str!("faults.cl"))
        .with("reduce.cl", include_str!("../../../../kernels/reduce.cl"))
}

/// A script in which each of the commands, separated by `; `, is echoed as if it were typed.
fn script(commands: &str) -> String {
    let echoed =
        |command: &str| format!("echo (oclemu) {}\\n\n{command}\n", command.replace("\\n", "¶"));
    commands.split("; ").map(str::trim).map(echoed).collect()
}

/// Both streams of a session, in order.
fn session_in(folder: &Folder, arguments: &str, commands: &str) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = support::command(folder.path());
    command.arg("debug").args(shlex::split(arguments).unwrap()).stdin(Stdio::piped());
    let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    drop(command);
    child.stdin.take().unwrap().write_all(script(commands).as_bytes()).unwrap();
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "{text}");
    assert!(!text.contains("panicked") && !text.contains("fault in oclemu"), "{text}");
    text
}

fn session(arguments: &str, commands: &str) -> String {
    session_in(&folder(), arguments, commands)
}
