//! Bounds the time that goes into copying and comparing the host's memory, and into recording
//! launches in which no hazard is expected.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::command::Origin;
use crate::{HostStack, Platform};

/// In bytes that are copied or compared.
const FIRST_ALLOWANCE: u64 = 64 << 20;
const LEAST_COST: u64 = 32 << 10;
/// About a twentieth of what one core can do in that time.
const NANOSECONDS_FOR_EACH_BYTE: u64 = 4;
const MOST_FOR_AN_EARLY_COMMAND: usize = 16 << 20;

const FIRST_RECORDINGS: u64 = 1024;
const NANOSECONDS_FOR_EACH_RECORDING: u64 = 10_000_000;

/// Whether a check that goes over so many bytes is to be made. If so, it has been paid for.
pub(crate) fn affords(origin: Option<&Origin>, bytes: usize) -> bool {
    pay(origin.is_some_and(Origin::is_early), bytes)
}

/// Likewise, for a command that is about to be enqueued from this place.
pub fn affords_at(site: &HostStack, bytes: usize) -> bool {
    pay(Origin::would_be_early(site), bytes)
}

fn pay(is_early: bool, bytes: usize) -> bool {
    static SPENT: AtomicU64 = AtomicU64::new(0);
    let allowance = || FIRST_ALLOWANCE + Platform::get().nanoseconds() / NANOSECONDS_FOR_EACH_BYTE;
    let is_due = is_early && bytes <= MOST_FOR_AN_EARLY_COMMAND;
    let is_affordable = is_due || SPENT.load(Relaxed) < allowance();
    if is_affordable {
        SPENT.fetch_add(LEAST_COST + bytes as u64, Relaxed);
    }
    is_affordable
}

/// Whether one more launch may have its accesses recorded briefly. If so, it has been paid for.
pub(crate) fn affords_recording() -> bool {
    static RECORDED: AtomicU64 = AtomicU64::new(0);
    let earned = Platform::get().nanoseconds() / NANOSECONDS_FOR_EACH_RECORDING;
    let is_affordable = RECORDED.load(Relaxed) < FIRST_RECORDINGS + earned;
    RECORDED.fetch_add(is_affordable.into(), Relaxed);
    is_affordable
}
