//! Which launches are emulated, and which are watched for a trigger.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_runtime::{HostFlags, Platform, foreign};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::launch::Sizes;
use crate::objects::Bound;

/// A kernel whose size keeps changing would have every launch emulated, and every size kept.
const MOST_SHAPES: usize = 100;

static HAS_FIRED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// The user's flags name it.
    Named,
    /// It is the first of its kernel and shape.
    First,
    /// It is emulated if a trigger fires.
    Watched,
}

pub fn flags() -> &'static HostFlags {
    &Platform::get().settings.host
}

/// Nothing for a launch that only runs on the device.
pub fn choose(kernel: &Bound, number: u64, sizes: &Sizes) -> Option<Choice> {
    let flags = flags();
    let names_some = !flags.kernels.is_empty() || !flags.launches.is_empty();
    let captures_some = !flags.capture_kernel.is_empty() || !flags.capture_launches.is_empty();
    if !flags.trigger.is_empty() {
        (!HAS_FIRED.load(Relaxed) && flags.chooses(&kernel.name, number)).then_some(Choice::Watched)
    } else if names_some {
        flags.chooses(&kernel.name, number).then_some(Choice::Named)
    } else if captures_some {
        flags.captures(&kernel.name, number).then_some(Choice::Named)
    } else {
        is_new_shape(kernel, sizes).then_some(Choice::First)
    }
}

/// Whether this is the first time that a trigger fires in this process.
pub fn fire() -> bool {
    !HAS_FIRED.swap(true, Relaxed)
}

fn is_new_shape(kernel: &Bound, sizes: &Sizes) -> bool {
    type Shapes = FxHashSet<([u64; 3], Option<[u64; 3]>)>;
    static SEEN: LazyLock<Mutex<FxHashMap<u64, Shapes>>> = LazyLock::new(Mutex::default);
    let mut seen = SEEN.lock();
    let shapes = seen.entry(kernel.identity).or_default();
    let is_new = shapes.len() <= MOST_SHAPES && shapes.insert((sizes.global, sizes.local));
    if is_new && shapes.len() > MOST_SHAPES {
        foreign::warn_once(&format!(
            "`{}` has been checked in {MOST_SHAPES} shapes, and further ones are not; --kernels \
             checks every launch",
            kernel.name
        ));
        return false;
    }
    is_new
}
