//! Who made an access, where and when, in one word.

use crate::{Item, Shape};

/// A batch's clock, which advances at synchronisation. It starts at one.
pub(crate) type Time = u32;

/// From the top: time, site, group, local id, and a bit that is always set. So stamps compare by
/// time, and those of neighbouring work-items form an arithmetic series.
pub(crate) type Stamp = u64;

/// No access.
pub(crate) const NONE: Stamp = 0;

/// The difference between the stamps of neighbouring work-items.
pub(crate) const NEXT_ITEM: u64 = 2;

/// Where the fields of a stamp lie. They are as narrow as the launch allows, which leaves the most
/// room for time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    sub_group_shift: u32,
    group_shift: u32,
    site_shift: u32,
    time_shift: u32,
    item_mask: u64,
}

/// The smallest team that holds two work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Distance {
    Item,
    SubGroup,
    Group,
    Launch,
}

impl Layout {
    pub fn new(shape: &Shape) -> Self {
        let bits = |count: u64| u64::BITS - count.saturating_sub(1).leading_zeros();
        let group_shift = 1 + bits(shape.stride.into());
        let site_shift = (group_shift + bits(shape.groups)).min(48);
        Self {
            sub_group_shift: (1 + bits(shape.sub_group_size.into())).min(group_shift),
            group_shift,
            site_shift,
            time_shift: (site_shift + bits(shape.sites.into())).min(62),
            item_mask: (1 << site_shift) - 1,
        }
    }

    /// The clock stops here. One more still fits in a stamp.
    pub fn last_time(&self) -> Time {
        (u64::MAX >> self.time_shift).min(Time::MAX.into()) as Time - 1
    }

    /// The part of a stamp that all the lanes of an event share.
    pub fn event(&self, time: Time, site: u32) -> Stamp {
        self.threshold(time) | u64::from(site) << self.site_shift | 1
    }

    /// The part of a stamp that names a group's first work-item.
    pub fn group(&self, group: u64) -> u64 {
        group << self.group_shift & self.item_mask
    }

    /// The stamps of accesses before `time` are below this.
    #[inline]
    pub fn threshold(&self, time: Time) -> Stamp {
        u64::from(time) << self.time_shift
    }

    pub fn time(&self, stamp: Stamp) -> Time {
        (stamp >> self.time_shift) as Time
    }

    pub fn site(&self, stamp: Stamp) -> u32 {
        ((stamp & ((1 << self.time_shift) - 1)) >> self.site_shift) as u32
    }

    pub fn item(&self, stamp: Stamp) -> Item {
        Item {
            group: (stamp & self.item_mask) >> self.group_shift,
            local: (stamp & ((1 << self.group_shift) - 1)) as u32 >> 1,
        }
    }

    #[inline]
    pub fn distance(&self, a: Stamp, b: Stamp) -> Distance {
        match (a ^ b) & self.item_mask {
            0 => Distance::Item,
            bits if bits >> self.group_shift != 0 => Distance::Launch,
            bits if bits >> self.sub_group_shift != 0 => Distance::Group,
            _ => Distance::SubGroup,
        }
    }

    /// Whether the stamps differ in nothing but the local id.
    #[inline]
    pub fn are_siblings(&self, a: Stamp, b: Stamp) -> bool {
        (a ^ b) >> self.group_shift == 0
    }
}
