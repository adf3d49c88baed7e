//! A pointer is a 20-bit tag that names its allocation, above a 44-bit offset.
//!
//! The offset starts in the middle of its range, so a pointer can leave its allocation and return
//! with plain 64-bit arithmetic. Every allocation counts as perfectly aligned.

use oclemu_ir::GlobalId;

use crate::LaunchError;

oclemu_ir::handles!(
    /// Zero is null. The program's globals follow, then the kernel's arguments, then the variables.
    Tag
);

const OFFSET_BITS: u32 = 44;
const ORIGIN: i64 = 1 << (OFFSET_BITS - 1);

impl Tag {
    const COUNT: usize = 1 << (64 - OFFSET_BITS);

    pub fn of_global(global: GlobalId) -> Self {
        Self(1 + global.0)
    }

    /// The last tag is kept for null less an offset.
    pub(crate) fn check_count(count: usize) -> Result<(), LaunchError> {
        let limit = Self::COUNT - 2;
        if count > limit {
            return Err(LaunchError::Limit(format!(
                "the kernel has {count} variables, and the limit is {limit}"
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
}
