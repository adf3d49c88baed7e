//! The places of the program's calls, which a later fault may want to name.
//!
//! Taking a script's stack can cost as much as a launch on a GPU. So places are taken at a limited
//! rate. Whether a fault is found does not depend on it, nor does the place of the faulty call.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use oclemu_runtime::foreign::HostStack;

/// This many places can be taken at once, and then one more for each interval.
const BURST: u64 = 4096;
const INTERVAL: Duration = Duration::from_micros(500);
/// With none left, only every so many calls read the clock.
const CALLS_BETWEEN_REFILLS: u64 = 256;

// Threads may lose each other's updates, which only changes the rate a little.
static LEFT: AtomicU64 = AtomicU64::new(BURST);
static MISSED: AtomicU64 = AtomicU64::new(0);
static INTERVALS_COUNTED: AtomicU64 = AtomicU64::new(0);

/// Where the program makes the present call, or the default if that is not taken.
pub fn site() -> HostStack {
    // A leak has no other place to show.
    let is_wanted = super::are_on() && (take() || crate::choice::flags().leaks);
    if is_wanted { HostStack::capture() } else { HostStack::default() }
}

fn take() -> bool {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    if let left @ 1.. = LEFT.load(Relaxed) {
        LazyLock::force(&START);
        LEFT.store(left - 1, Relaxed);
        return true;
    }
    let missed = MISSED.load(Relaxed);
    MISSED.store(missed + 1, Relaxed);
    if missed.is_multiple_of(CALLS_BETWEEN_REFILLS) {
        let intervals = START.elapsed().div_duration_f64(INTERVAL) as u64;
        let new = intervals.saturating_sub(INTERVALS_COUNTED.swap(intervals, Relaxed));
        LEFT.store(new.min(BURST), Relaxed);
    }
    false
}
