//! The other ways in which a device could run a launch.

use std::fmt;

use oclemu_ir::{InstKind, Module, Query, Team};

use crate::words::counted;
use crate::{Launch, NdRange, Options, Schedule};

/// The schedules that are tried: the four that reverse something, and as many random ones.
const SCHEDULES: u64 = 8;

/// What the program and its user have left to the device.
#[derive(Clone, Debug, Default)]
pub struct Freedom {
    /// The likeliest first.
    pub sub_group_sizes: Vec<u32>,
    pub group_sizes: Vec<GroupSize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupSize {
    pub local: [u64; 3],
    /// The flag and value that choose it on a command line.
    pub flags: [String; 2],
}

impl Freedom {
    /// The sizes that devices have.
    pub const SUB_GROUP_SIZES: [u32; 6] = [32, 16, 64, 8, 4, 1];
    /// The most work-items that devices put in a group, when that is left to them.
    pub const GROUP_LIMITS: [u64; 5] = [256, 64, NdRange::MAX_GROUP_SIZE, 16, 1];
}

#[derive(Clone, Debug, Default)]
pub(super) struct Variation {
    sub_group_size: Option<u32>,
    group_size: Option<GroupSize>,
    schedule: Option<Schedule>,
}

/// Only those that the kernel could tell from the usual run, the smallest changes first.
pub(super) fn all(launch: &Launch, options: &Options, freedom: &Freedom) -> Vec<Variation> {
    let module = launch.kernel.module();
    let mut resized: Vec<Variation> = Vec::new();
    if module.kernel.required_sub_group_size.is_none() && has(module, sees_sub_groups) {
        let others = freedom.sub_group_sizes.iter().filter(|&&it| it != options.sub_group_size);
        resized
            .extend(others.map(|&it| Variation { sub_group_size: Some(it), ..Default::default() }));
    }
    if module.kernel.required_group_size.is_none() && module.sees_groups() {
        let mut seen = vec![launch.range.local];
        for size in &freedom.group_sizes {
            if !seen.contains(&size.local) {
                seen.push(size.local);
                resized.push(Variation { group_size: Some(size.clone()), ..Default::default() });
            }
        }
    }
    // Without atomics, only a race lets the order show, and that is found in any order.
    let is_atomic = |kind| matches!(kind, InstKind::Atomic { .. });
    if options.schedule != Schedule::USUAL || !has(module, is_atomic) {
        return resized;
    }
    let reordered =
        |base: &Variation, schedule| Variation { schedule: Some(schedule), ..base.clone() };
    let alone = (1..=SCHEDULES).map(|seed| reordered(&Variation::default(), Schedule(seed)));
    let both = resized.iter().map(|base| reordered(base, Schedule::ALL_REVERSED));
    resized.iter().cloned().chain(alone).chain(both).collect()
}

fn has(module: &Module, test: fn(InstKind) -> bool) -> bool {
    module.functions.iter().flat_map(|function| function.insts()).any(|inst| test(inst.kind))
}

fn sees_sub_groups(kind: InstKind) -> bool {
    use Query::*;
    match kind {
        InstKind::Barrier(team) | InstKind::Collective { team, .. } => team == Team::SubGroup,
        InstKind::Query(query, _) => matches!(
            query,
            MaxSubGroupSize
                | SubGroupSize
                | SubGroupId
                | SubGroupLocalId
                | NumSubGroups
                | EnqueuedNumSubGroups
        ),
        _ => false,
    }
}

impl Variation {
    pub fn apply(&self, launch: &Launch, options: &Options) -> (Launch, Options) {
        let (mut launch, mut options) = (launch.clone(), options.clone());
        options.sub_group_size = self.sub_group_size.unwrap_or(options.sub_group_size);
        options.schedule = self.schedule.unwrap_or(options.schedule);
        launch.range.local = self.group_size.as_ref().map_or(launch.range.local, |it| it.local);
        (launch, options)
    }

    pub fn flags(&self) -> Vec<String> {
        let size = self.sub_group_size.map(|it| ["--sub-group-size".into(), it.to_string()]);
        let schedule = self.schedule.map(|it| ["--schedule".into(), it.0.to_string()]);
        let group = self.group_size.clone().map(|it| it.flags);
        [size, group, schedule].into_iter().flatten().flatten().collect()
    }
}

impl fmt::Display for Variation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let items = |size: &GroupSize| counted(size.local.iter().product(), "work-item");
        let parts = [
            self.sub_group_size.map(|size| format!("sub-groups of {size}")),
            self.group_size.as_ref().map(|size| format!("work-groups of {}", items(size))),
            self.schedule.map(|schedule| schedule.to_string()),
        ];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}

/// Such as "13 more runs, with other sub-group sizes and other orders".
pub(super) fn summary(variations: &[Variation]) -> String {
    let any = |test: fn(&Variation) -> bool| variations.iter().any(test);
    let kinds = [
        any(|it| it.sub_group_size.is_some()).then_some("other sub-group sizes"),
        any(|it| it.group_size.is_some()).then_some("other group sizes"),
        any(|it| it.schedule.is_some()).then_some("other orders"),
    ];
    let kinds: Vec<_> = kinds.into_iter().flatten().collect();
    format!("{}, with {}", counted(variations.len() as u64, "more run"), kinds.join(" and "))
}
