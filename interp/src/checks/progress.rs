//! Waits that end here only because the emulator lets others run, as a device need not.

use oclemu_lanes::Mask;
use oclemu_plan::SiteId;

use super::tally::Cause;
use super::{Context, Fault};
use crate::{Kind, Pointer};

/// Whom a work-item waits for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Awaited {
    /// The work-item and the site of the atomic that ends the wait.
    InSubGroup([u64; 3], SiteId),
    InGroup([u64; 3], SiteId),
    Unstarted,
}

/// An atomic that a stuck lane repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Poll {
    pub lane: usize,
    pub pointer: Pointer,
    pub site: SiteId,
    /// Whether it tries to take a lock, whose holder has then started already.
    pub takes_lock: bool,
}

/// The lane's atomic has just changed what `pointer` leads to. `polls` are those of stuck lanes.
pub fn check_release(cx: &mut Context, polls: &[Poll], lane: usize, pointer: Pointer) {
    let geometry = &cx.machine.geometry;
    let sub_group = |lane| geometry.linear_local_id(lane) / geometry.sub_group_size;
    let is_released = |poll: &&Poll| {
        poll.pointer == pointer && geometry.group_of(poll.lane) == geometry.group_of(lane)
    };
    let (near, far): (Vec<&Poll>, Vec<&Poll>) =
        polls.iter().filter(is_released).partition(|poll| sub_group(poll.lane) == sub_group(lane));
    let (by, at) = (geometry.global_id(lane), cx.machine.site());
    let far: Vec<_> = far.into_iter().filter(|poll| !poll.takes_lock).collect();
    let (polls, awaited) = match near.is_empty() {
        false => (near, Awaited::InSubGroup(by, at)),
        true => (far, Awaited::InGroup(by, at)),
    };
    for alike in polls.chunk_by(|a, b| a.site == b.site) {
        report(cx, alike[0].site, &alike.iter().map(|poll| poll.lane).collect(), awaited);
    }
}

pub fn report(cx: &mut Context, site: SiteId, lanes: &Mask, awaited: Awaited) {
    let key = (Kind::Progress, Cause::Line(cx.execution.line(site)));
    cx.report_at(site, key, lanes, |_, _| Fault::NeedsProgress(awaited));
}
