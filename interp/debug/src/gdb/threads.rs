//! Holding and releasing the host's threads.
//!
//! The engine runs on in the same process, and would wait for ever for a lock that a held thread has.
//! So a thread that is caught inside the allocator or inside oclemu is moved on a little.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::HostDebugger;
use super::frames::{GdbFrame, frame_of, is_in_users_code};
use super::record::Fields;
use crate::protocol::Result;

/// A thread inside a system call that cannot be interrupted is left to run after this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often one thread is moved on. Long work in oclemu, such as a build, holds no such lock.
const MAX_MOVES: u32 = 4;

const ALLOCATOR_WORDS: [&str; 5] = ["malloc", "calloc", "realloc", "memalign", "free"];

impl HostDebugger {
    /// Stops every thread of the host.
    pub(super) fn hold_threads(&self) -> Result<()> {
        let (start, mut moves) = (Instant::now(), FxHashMap::<u32, u32>::default());
        // The threads that gdb is about to stop.
        let mut stopping = FxHashSet::default();
        while start.elapsed() < PATIENCE {
            let mut is_done = true;
            for thread in self.gdb.threads()? {
                let Some(id) = thread.number("id") else { continue };
                let made = moves.entry(id).or_default();
                if thread.text("state") == "running" {
                    is_done = false;
                    if stopping.insert(id) {
                        // It fails if the thread has ended meanwhile.
                        let _ = self.gdb.command(&format!("-exec-interrupt --thread {id}"));
                    }
                } else if stopping.remove(&id) && *made < MAX_MOVES {
                    if self.leave_allocator(id) {
                        stopping.insert(id);
                    } else if is_oclemu(&thread["frame"]) {
                        self.gdb.release(id);
                    } else {
                        continue;
                    }
                    (*made, is_done) = (*made + 1, false);
                }
            }
            if is_done {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// If the thread is inside the allocator, has it run until that returns.
    fn leave_allocator(&self, thread: u32) -> bool {
        let stack = self.stack(thread, 8).unwrap_or_default();
        let libraries = stack.iter().take_while(|frame| !is_in_users_code(frame));
        let names: Vec<_> = libraries.map(|frame| frame.text("func")).collect();
        let allocates = |name: &&str| ALLOCATOR_WORDS.iter().any(|word| name.contains(word));
        names.iter().rposition(allocates).is_some_and(|level| {
            self.gdb.console(&GdbFrame { thread, level }.to_string(), "finish &").is_ok()
        })
    }

    /// Lets the stopped threads go on. One that steps is left out, since it may have arrived already.
    pub(super) fn release_threads(&self, stepping: Option<u32>) -> Result<()> {
        let threads = self.gdb.threads()?;
        let stopped = threads.iter().filter(|thread| thread.text("state") == "stopped");
        let ids = stopped.filter_map(|thread| thread.number("id"));
        ids.filter(|&id| Some(id) != stepping).for_each(|id| self.gdb.release(id));
        Ok(())
    }
}

fn is_oclemu(frame: &serde_json::Value) -> bool {
    frame_of(frame).host_module.is_some_and(|module| module.contains("oclemu"))
}
