//! gdb as a child process, which takes one command at a time from any thread.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Weak};

use crossbeam::channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;
use serde_json::Value;

use super::record::{self, Fields, Line, Record, quoted};
use crate::protocol::{Error, Result};

/// Names the program, if it is not `gdb` on the `PATH`.
const VARIABLE: &str = "OCLEMU_GDB";

const SETTINGS: &[&str] = &[
    // The engine's threads, which are in the same process, must run while the host's are stopped.
    "set non-stop on",
    "set mi-async on",
    "set confirm off",
    "set width 0",
    "set print thread-events off",
    "set print static-members off",
    // Ctrl-C reaches the host too, and the other two are how it waits for gdb at its start.
    "handle SIGINT nostop noprint pass",
    "handle SIGSTOP SIGCONT nostop noprint nopass",
];

pub(super) struct Gdb {
    child: Child,
    /// Its input, and the answers, each with the text that its command printed.
    commands: Mutex<(ChildStdin, Receiver<(Record, String)>)>,
}

impl Gdb {
    /// Also gives its events, without the stops of oclemu's own threads.
    pub fn start() -> Result<(Arc<Self>, Receiver<Record>)> {
        let program = std::env::var_os(VARIABLE).unwrap_or("gdb".into());
        let mut command = Command::new(&program);
        command.args(["--interpreter=mi3", "--nx", "--quiet"]).env_remove("DEBUGINFOD_URLS");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let missing = |cause: &dyn std::fmt::Display| {
            Error(format!(
                "--host needs gdb 10 or later, and `{}` cannot be used: {cause}. Install gdb, or \
                 give its path in {VARIABLE}; lldb cannot stand in for it. Without --host, the \
                 program's kernels are debugged, and no gdb is needed",
                program.display()
            ))
        };
        let mut child = crate::system::spawn_apart(&mut command).map_err(|it| missing(&it))?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.ok_or("gdb has no pipes.")?;
        let ((answer, answers), (event, all_events)) = (unbounded(), unbounded());
        std::thread::spawn(move || read_output(output, &answer, &event));
        let gdb = Arc::new(Self { child, commands: Mutex::new((input, answers)) });
        for setting in SETTINGS {
            gdb.console("", setting).map_err(|it| missing(&it.0.trim_end_matches('.')))?;
        }
        gdb.command("-enable-pretty-printing")?;
        let (weak, (event, events)) = (Arc::downgrade(&gdb), unbounded());
        std::thread::spawn(move || pass_on(&all_events, &weak, &event));
        Ok((gdb, events))
    }

    fn exchange(&self, command: &str) -> Result<(Value, String)> {
        let (input, answers) = &mut *self.commands.lock();
        let answer = writeln!(input, "{command}").ok().and_then(|()| answers.recv().ok());
        match answer.ok_or("gdb has ended.")? {
            (Record { class, fields }, _) if class == "error" => Err(fields.text("msg").into()),
            (Record { fields, .. }, text) => Ok((fields, text)),
        }
    }

    /// Gives the fields of the answer.
    pub fn command(&self, command: &str) -> Result<Value> {
        Ok(self.exchange(command)?.0)
    }

    /// Gives what a command of gdb's prompt prints. `options` choose a thread and a frame.
    pub fn console(&self, options: &str, command: &str) -> Result<String> {
        Ok(self.exchange(&format!("-interpreter-exec {options} console {}", quoted(command)))?.1)
    }

    /// Gives what gdb says of the program's symbols.
    pub fn load(&self, program: &Path) -> Result<String> {
        let program = quoted(&program.to_string_lossy());
        Ok(self.exchange(&format!("-file-exec-and-symbols {program}"))?.1)
    }

    /// Lets a thread go on, unless it has ended meanwhile.
    pub fn release(&self, thread: impl std::fmt::Display) {
        let _ = self.command(&format!("-exec-continue --thread {thread}"));
    }

    /// The host's own threads.
    pub fn threads(&self) -> Result<Vec<Value>> {
        let all = self.command("-thread-info")?;
        Ok(all.list("threads").iter().filter(|thread| !is_ours(thread)).cloned().collect())
    }
}

impl Drop for Gdb {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A queue's thread is the host's, since it runs the host's callbacks.
fn is_ours(thread: &Value) -> bool {
    [crate::THREAD_NAME, "oclemu worker"].iter().any(|name| thread.text("name").starts_with(name))
}

fn read_output(output: ChildStdout, answers: &Sender<(Record, String)>, events: &Sender<Record>) {
    let mut printed = String::new();
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        match record::parse(&line) {
            Some(Line::Console(text)) => printed += &text,
            Some(Line::Result(record)) => {
                drop(answers.send((record, std::mem::take(&mut printed))))
            }
            Some(Line::Event(record)) => {
                // What came before is gdb's own account of this event.
                if record.class == "stopped" {
                    printed.clear();
                }
                let _ = events.send(record);
            }
            None => {}
        }
    }
}

/// Lets our own threads go on, since the debugger waits for their answers. One stops at a breakpoint
/// in `malloc`, or is held as one of the host's because it had not yet given itself its name.
fn pass_on(all: &Receiver<Record>, gdb: &Weak<Gdb>, events: &Sender<Record>) {
    for record in all {
        let thread = record.fields.text("thread-id");
        let is_stop = record.class == "stopped" && !thread.is_empty();
        if let Some(gdb) = gdb.upgrade().filter(|_| is_stop)
            && let Ok(info) = gdb.command(&format!("-thread-info {thread}"))
            && info.list("threads").iter().any(is_ours)
        {
            gdb.release(thread);
            if record.fields.text("signal-name") != "0" {
                let _ = events.send(Record { class: "passed".into(), fields: record.fields });
            }
        } else if events.send(record).is_err() {
            break;
        }
    }
}
