//! Holding and releasing the host's threads.
//!
//! The engine runs on in the same process. It would wait for ever for a lock that a held thread has,
//! so a thread that is caught inside the allocator or inside oclemu is stopped again a moment later.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::HostDebugger;
use super::frames::{frame_of, is_in_users_code};
use super::record::Fields;
use crate::protocol::Result;

/// A thread inside a system call that cannot be interrupted is left to run after this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often one thread is stopped again. Long work in oclemu, such as a build, holds no such lock.
const MAX_TRIES_IN_OCLEMU: u32 = 3;
const MAX_TRIES_IN_ALLOCATOR: u32 = 500;

const ALLOCATOR_WORDS: [&str; 5] = ["malloc", "calloc", "realloc", "memalign", "free"];

impl HostDebugger {
    /// Stops every thread of the host.
    pub(super) fn hold_threads(&self) -> Result<()> {
        let (start, mut tries) = (Instant::now(), FxHashMap::<u32, u32>::default());
        let mut asked = FxHashSet::default();
        while start.elapsed() < PATIENCE {
            let mut is_done = true;
            for thread in self.gdb.threads()? {
                let Some(id) = thread.number("id") else { continue };
                if thread.text("state") == "running" {
                    is_done = false;
                    if asked.insert(id) {
                        // It fails if the thread has ended meanwhile.
                        let _ = self.gdb.command(&format!("-exec-interrupt --thread {id}"));
                    }
                } else if asked.remove(&id) {
                    let made = tries.entry(id).or_default();
                    if *made < tries_for(&self.stack(id, 8).unwrap_or_default()) {
                        (*made, is_done) = (*made + 1, false);
                        self.gdb.release(id);
                    }
                }
            }
            if is_done {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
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

/// How often it is worth stopping a thread again that has these innermost frames.
fn tries_for(stack: &[Value]) -> u32 {
    let mut outside = stack.iter().take_while(|frame| !is_in_users_code(frame));
    let is_ours = |frame| frame_of(frame).host_module.is_some_and(|it| it.contains("oclemu"));
    if outside.any(|frame| ALLOCATOR_WORDS.iter().any(|word| frame.text("func").contains(word))) {
        MAX_TRIES_IN_ALLOCATOR
    } else if stack.first().is_some_and(is_ours) {
        MAX_TRIES_IN_OCLEMU
    } else {
        0
    }
}
