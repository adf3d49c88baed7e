//! The prompt on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::support::{self, Folder};

struct Terminal {
    keyboard: File,
    screen: Receiver<String>,
    unread: String,
    child: Child,
}

impl Terminal {
    fn open(folder: &Folder, arguments: &str) -> Self {
        let (mut outer, mut inner) = (0, 0);
        // SAFETY: `openpty` fills in two descriptors, which nothing else owns.
        let (keyboard, inner) = unsafe {
            assert_eq!(
                libc::openpty(&mut outer, &mut inner, null_mut(), null_mut(), null_mut()),
                0
            );
            (File::from_raw_fd(outer), File::from_raw_fd(inner))
        };
        let mut command = support::command(folder.path());
        command.args(arguments.split(' ')).env_remove("NO_COLOR").env("TERM", "xterm");
        command.env("XDG_STATE_HOME", folder.path());
        command.stdin(inner.try_clone().unwrap()).stdout(inner.try_clone().unwrap()).stderr(inner);
        // SAFETY: both calls may be made between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let ((shown, screen), mut reader) = (channel(), keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                let _ = shown.send(String::from_utf8_lossy(&bytes[..count]).into_owned());
            }
        });
        Self { keyboard, screen, unread: String::new(), child: command.spawn().unwrap() }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    fn see(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let more = self.screen.recv_timeout(Duration::from_secs(60));
            self.unread += &more.unwrap_or_else(|_| panic!("no {text:?} in {:?}", self.unread));
        }
        self.unread = self.unread.split_once(text).unwrap().1.into();
    }

    /// Types at the next prompt.
    fn enter(&mut self, keys: &str, answer: &str) {
        self.see("(oclemu) ");
        self.press(keys);
        self.see(answer);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

const COUNT: &str = "kernel void count(global ulong *out) {
    ulong total = 41;
    total++;
    for (ulong k = 1; k != 0; k++)
        *out += k;
}";

#[test]
fn the_prompt_completes_repeats_recalls_interrupts_and_reloads() {
    let folder = Folder::new().with("count.cl", COUNT);
    let mut terminal = Terminal::open(&folder, "debug count.cl --global 1 --arg out=0");
    terminal.enter("tbre\t count.\t2\r", "line 2.");
    terminal.enter("run\r", "\x1b[33mcount\x1b[0m () at");
    terminal.enter("next\r", "total++");
    terminal.enter("\r", "for (ulong k");
    terminal.enter("print tot\t\r", "= 42");
    terminal.enter("\x1b[A + 1\r", "= 43");
    terminal.enter("continue\r", "Continuing.");
    terminal.press("\x03");
    terminal.see("received signal SIGINT");
    terminal.enter("break 3\r", "line 3.");
    std::fs::write(folder.join("count.cl"), COUNT.replace("41", "99")).unwrap();
    terminal.enter("run\r", "Breakpoint 2, work-item");
    terminal.enter("print total\r", "= 99");
    terminal.enter("\x04", "\n");
    assert!(terminal.child.wait().unwrap().success());
}
