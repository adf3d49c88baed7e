//! The threads of this process.

use std::ops::Range;
use std::path::Path;

#[cfg(target_os = "linux")]
pub use super::watchpoint::Watchpoint;
#[cfg(not(target_os = "linux"))]
pub use crate::no_watchpoint::Watchpoint;

/// The number by which the system, and gdb, know the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: the calls only return a number.
    unsafe {
        #[cfg(target_os = "linux")]
        return libc::syscall(libc::SYS_gettid) as u32;
        #[cfg(target_os = "macos")]
        return libc::pthread_mach_thread_np(libc::pthread_self());
    }
}

/// How many of the process's threads are not ours. `None` if their names do not tell.
pub fn host_threads() -> Option<usize> {
    let is_ours =
        |task: &Path| std::fs::read(task.join("comm")).is_ok_and(|it| it.starts_with(b"oclemu"));
    let tasks =
        std::fs::read_dir("/proc/self/task").ok().filter(|_| !is_ours("/proc/self".as_ref()))?;
    Some(tasks.flatten().filter(|task| !is_ours(&task.path())).count())
}

/// The addresses of the stack that this thread was started with.
#[cfg(target_os = "linux")]
pub fn thread_stack() -> Option<Range<usize>> {
    // SAFETY: the attributes are filled in before they are read, and are destroyed once.
    unsafe {
        let (mut attributes, mut start, mut size) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start as usize..start as usize + size)
    }
}

#[cfg(target_os = "macos")]
pub fn thread_stack() -> Option<Range<usize>> {
    // SAFETY: the calls only return numbers.
    unsafe {
        let end = libc::pthread_get_stackaddr_np(libc::pthread_self()).addr();
        Some(end - libc::pthread_get_stacksize_np(libc::pthread_self())..end)
    }
}
