//! The things most worth changing, in words.
//!
//! They are ranked by the steps that warps waste: each needless segment, pass or operation is one.

use std::cmp::Reverse;

use oclemu_profile::{Access, AccessKind, Buffer, Counts, Profile, SourcePosition};
use oclemu_report::{counted, grouped};
use serde::Serialize;

use super::figures::{per_request, percent};

/// An efficiency above this is not worth a word.
const GOOD_ENOUGH: f64 = 0.75;
/// A buffer that is read this many times over is worth keeping closer.
const MANY_READS: u64 = 8;

#[derive(Debug, Serialize)]
pub struct Advice {
    #[serde(flatten)]
    pub place: Option<SourcePosition>,
    pub message: String,
    pub remedy: &'static str,
    #[serde(skip)]
    waste: u64,
}

pub fn best_three(profile: &Profile) -> Vec<Advice> {
    let totals = profile.totals();
    let mut all: Vec<_> = profile.accesses.iter().filter_map(|it| access(it, profile)).collect();
    all.extend(idle_lanes(profile, &totals));
    all.extend(doubles(profile, &totals));
    all.extend(profile.buffers.iter().filter_map(|buffer| rereads(buffer, profile)));
    let uploads = profile.buffers.iter().filter_map(|buffer| unused_upload(buffer, profile));
    all.extend(uploads.max_by_key(|advice| advice.waste));
    // What wastes less than a hundredth of all steps would only distract.
    all.retain(|advice| advice.waste * 100 >= totals.warp_operations + totals.segments);
    all.sort_by_key(|advice| Reverse(advice.waste));
    all.dedup_by(|a, b| a.message == b.message);
    all.truncate(3);
    all
}

fn access(access: &Access, profile: &Profile) -> Option<Advice> {
    access.efficiency().filter(|&share| share < GOOD_ENOUGH)?;
    let ([taken, ideal], text) = (per_request(access), &access.text);
    let (message, remedy) = match (access.is_local(), access.kind) {
        (false, _) => (
            format!(
                "`{text}` is not coalesced: a warp touches {taken} segments of {} bytes where \
                 {ideal} would do.",
                profile.model.segment
            ),
            "Let neighbouring work-items touch neighbouring elements, or pass a tile through \
             local memory.",
        ),
        (true, AccessKind::Atomic) => (
            format!("The lanes of a warp collide in `{text}`, and take {taken} turns."),
            "Combine values in each work-item first, or keep several copies of the counters.",
        ),
        (true, _) => (
            format!(
                "`{text}` has bank conflicts: a warp takes {taken} passes where {ideal} would do."
            ),
            "Pad each row by one element, or let neighbouring work-items touch neighbouring \
             elements.",
        ),
    };
    let waste = access.transactions - access.ideal_transactions;
    Some(Advice { place: Some(access.place.clone()), message, remedy, waste })
}

/// Blames groups that do not fill their warps, or else the branch that splits the most.
fn idle_lanes(profile: &Profile, totals: &Counts) -> Option<Advice> {
    let warp = u64::from(profile.model.warp);
    let share = totals.active_share(profile.model.warp).filter(|&share| share < GOOD_ENOUGH)?;
    let waste = totals.warp_operations - totals.operations.div_ceil(warp);
    let largest = profile.kernels.iter().max_by_key(|kernel| kernel.work_items)?;
    let (size, active) = (largest.group_size, percent(share));
    let filled = size as f64 / size.next_multiple_of(warp) as f64;
    if filled < GOOD_ENOUGH && filled * filled <= share {
        let message = format!(
            "`{}` runs in groups of {size}, which do not fill warps of {warp}: {active} of lanes \
             are active.",
            largest.name
        );
        let remedy = "Make the group size a multiple of the warp width.";
        return Some(Advice { place: None, message, remedy, waste });
    }
    let branch = profile.branches.iter().max_by_key(|branch| branch.divergent_warps)?;
    let split = percent(branch.divergent_warps as f64 / branch.warps as f64);
    (branch.divergent_warps > 0).then(|| Advice {
        place: Some(branch.place.clone()),
        message: format!(
            "`{}` splits {split} of the warps that reach it; over all, {active} of lanes are active.",
            branch.text
        ),
        remedy: "Give neighbouring work-items the same path, for instance by letting the first \
                 ones of a group do the work.",
        waste,
    })
}

/// Doubles among floats are mostly literals that lack their `f`.
fn doubles(profile: &Profile, totals: &Counts) -> Option<Advice> {
    let mixed = profile.lines.iter().filter(|line| line.counts.conversions > 0);
    let line = mixed.max_by_key(|line| line.counts.double_flops)?;
    let flops = line.counts.double_flops;
    (flops > 0 && totals.double_flops < totals.flops).then(|| Advice {
        place: Some(SourcePosition { file: line.file.clone(), line: line.line, column: 1 }),
        message: format!("{} are in double precision, among floats.", counted(flops, "flop")),
        remedy: "Most GPUs do these many times slower. A literal such as `0.5` is a double; write \
                 `0.5f`.",
        waste: flops / u64::from(profile.model.warp),
    })
}

fn rereads(buffer: &Buffer, profile: &Profile) -> Option<Advice> {
    // Nothing but global memory lasts from one launch to the next.
    let launches: u64 = profile.kernels.iter().map(|kernel| kernel.launches).sum();
    let times = buffer.bytes_read.checked_div(buffer.read * launches)?;
    let (model, totals) = (profile.model, profile.totals());
    // A word that a whole warp reads is fetched once, so the bytes overstate the segments.
    let segments = (buffer.bytes_read - buffer.read) / u64::from(model.segment);
    let share = buffer.bytes_read as f64 / totals.global_bytes().max(buffer.bytes_read) as f64;
    (times >= MANY_READS && buffer.written == 0 && totals.local_bytes_read == 0).then(|| Advice {
        place: None,
        message: format!(
            "Each byte of `{}` that is read is read {} times.",
            buffer.label(),
            grouped(times)
        ),
        remedy: "Let a group load what it shares into local memory once, or let each work-item \
                 compute several results from one load.",
        waste: segments.min((totals.ideal_segments as f64 * share) as u64),
    })
}

/// A lone launch's buffers are all uploaded, whether or not a host would.
fn unused_upload(buffer: &Buffer, profile: &Profile) -> Option<Advice> {
    profile.memory.as_ref()?;
    let used = 1.0 - buffer.uploaded_unused as f64 / buffer.uploaded as f64;
    (used < GOOD_ENOUGH).then(|| Advice {
        place: None,
        message: format!(
            "Of {} uploaded to `{}`, {} were never read.",
            counted(buffer.uploaded, "byte"),
            buffer.label(),
            grouped(buffer.uploaded_unused)
        ),
        remedy: "Upload only what kernels read. A buffer that they only write needs no data.",
        waste: buffer.uploaded_unused / u64::from(profile.model.segment),
    })
}
