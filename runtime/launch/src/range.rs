//! The global and local sizes of a launch.

use anyhow::{Context, Result, ensure};
use oclemu_interp::NdRange;
use oclemu_ir::KernelInfo;
use oclemu_report::{counted, grouped};

use super::Description;

/// The largest group that is chosen for a user who names none.
const DEFAULT_GROUP_SIZE: u64 = 256;
const MAX_WORK_ITEMS: u64 = 1 << 36;

/// The range that the flags give, with `base` for what they leave out.
pub fn from_flags(
    args: &Description,
    base: Option<NdRange>,
    kernel: &KernelInfo,
) -> Result<NdRange> {
    let given = args.global.as_ref().map(|sizes| (sizes.padded(1), sizes.dimensions()));
    let (global, dimensions) =
        given
            .or(base.map(|base| (base.global, base.dimensions as usize)))
            .context("say how many work-items to run, as in --global 1024 or --global 640,480")?;
    for (flag, sizes, unused) in [("--local", &args.local, 1), ("--offset", &args.offset, 0)] {
        let fits = |sizes: [u64; 3]| sizes[dimensions..].iter().all(|&size| size == unused);
        ensure!(
            sizes.as_ref().is_none_or(|sizes| fits(sizes.padded(unused))),
            "{flag} has more dimensions than --global, which has {dimensions}"
        );
    }
    let local = args.local.as_ref().map(|sizes| sizes.padded(1));
    let local = local.or(base.map(|base| base.local)).or(kernel.required_group_size);
    let range = NdRange {
        dimensions: dimensions as u32,
        global,
        local: local.unwrap_or_else(|| args.device.choose_local(global, DEFAULT_GROUP_SIZE)),
        offset: args.offset.as_ref().map_or([0; 3], |sizes| sizes.padded(0)),
    };
    check_size(&range)?;
    check_fit(&range, kernel)?;
    check_groups(args, &range)?;
    Ok(range)
}

pub fn check_size(range: &NdRange) -> Result<()> {
    let (global, local) = (written(range.global), written(range.local));
    ensure!(!range.global.contains(&0), "the global size {global} has no work-items");
    ensure!(!range.local.contains(&0), "the local size {local} has no work-items");
    ensure!(
        product(range.global) <= MAX_WORK_ITEMS,
        "the global size {global} is over the limit of {} work-items",
        grouped(MAX_WORK_ITEMS)
    );
    ensure!(
        product(range.local) <= NdRange::MAX_GROUP_SIZE,
        "the local size {local} is over the limit of {} work-items in a group",
        grouped(NdRange::MAX_GROUP_SIZE)
    );
    Ok(())
}

fn check_fit(range: &NdRange, kernel: &KernelInfo) -> Result<()> {
    let (global, local) = (written(range.global), written(range.local));
    if let Some(required) = kernel.required_group_size {
        let (name, required) = (&kernel.name, written(required));
        ensure!(required == local, "`{name}` requires the local size {required}, not {local}");
    }
    for axis in 0..3 {
        ensure!(
            !kernel.uniform_groups || range.global[axis].is_multiple_of(range.local[axis]),
            "the local size {local} does not divide the global size {global}; the next that it \
             divides is {}",
            written(std::array::from_fn(|axis| range.groups()[axis] * range.local[axis]))
        );
        let end = range.offset[axis].checked_add(range.global[axis]);
        ensure!(end.is_some(), "--offset puts the last global id beyond the range of size_t");
    }
    Ok(())
}

pub fn check_groups(args: &Description, range: &NdRange) -> Result<()> {
    let count = product(range.groups());
    for wanted in &args.options.groups {
        let (first, groups) = (wanted.start, counted(count, "group"));
        ensure!(first < count, "--groups names group {first}, but the launch has {groups}, from 0");
    }
    Ok(())
}

pub fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

/// Sizes as a flag takes them, without the trailing ones.
fn written(sizes: [u64; 3]) -> String {
    let [x, y, z] = sizes;
    format!("{x},{y},{z}").trim_end_matches(",1").into()
}
