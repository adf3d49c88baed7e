//! A pointer is a 20-bit tag that names its allocation, above a 44-bit offset.
//!
//! The offset starts in the middle of its range, so a pointer can leave its allocation and return
//! with plain 64-bit arithmetic. Every allocation counts as perfectly aligned.
//!
//! | tags | name |
//! |---|---|
//! | below 16 | nothing: such a value is null or a host address, which `Allocations::resolve` looks up |
//! | from 16 | what a launch numbers itself: the program's globals, arguments and variables |
//! | from 2^19 | a buffer of a host program, for as long as it lives |

use std::ops::Range;

use oclemu_ir::GlobalId;

use crate::LaunchError;

oclemu_ir::handles!(
    /// Names an allocation.
    Tag
);

const OFFSET_BITS: u32 = 44;
const ORIGIN: i64 = 1 << (OFFSET_BITS - 1);

impl Tag {
    const FIRST_OF_LAUNCH: u32 = 16;
    /// The last tag of all is kept for null less an offset.
    pub(crate) const LASTING: Range<u32> = 1 << 19..(1 << (64 - OFFSET_BITS)) - 1;

    pub fn of_global(global: GlobalId) -> Self {
        Self::at_position(1 + global.index())
    }

    /// The tag of this entry in a launch's table.
    pub(crate) fn at_position(position: usize) -> Self {
        Self(Self::FIRST_OF_LAUNCH + position as u32)
    }

    /// The inverse of `at_position`. Other tags give a position beyond any table.
    #[inline(always)]
    pub(crate) fn position(self) -> usize {
        self.0.wrapping_sub(Self::FIRST_OF_LAUNCH) as usize
    }

    pub(crate) fn check_count(count: usize) -> Result<(), LaunchError> {
        let limit = Self(Self::LASTING.start).position() - 1;
        if count > limit {
            return Err(LaunchError::Limit(format!(
                "the kernel has {count} variables and allocations, and the limit is {limit}"
            )));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer(pub u64);

impl Pointer {
    pub fn new(tag: Tag, offset: i64) -> Self {
        Self((u64::from(tag.0) << OFFSET_BITS).wrapping_add_signed(ORIGIN.wrapping_add(offset)))
    }

    #[inline(always)]
    pub fn tag(self) -> Tag {
        Tag((self.0 >> OFFSET_BITS) as u32)
    }

    #[inline(always)]
    pub fn offset(self) -> i64 {
        (self.0 & ((1 << OFFSET_BITS) - 1)) as i64 - ORIGIN
    }

    /// Whether it is null, give or take an offset.
    pub fn is_near_null(self) -> bool {
        (self.0 as i64).unsigned_abs() < 1 << 36
    }

    #[inline(always)]
    pub(crate) fn is_host_address(self) -> bool {
        self.tag().0 < Tag::FIRST_OF_LAUNCH
    }
}
