//! Places that a work-item must not reach.
//!
//! Each is a write to an address of its own, which leads to no object. So it needs no instruction,
//! and no plan drops it or moves it.

use crate::{Access, AddressSpace, Builder, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// The program asks to be stopped.
    Requested,
    /// The program promised the compiler that this is never reached.
    Unreachable,
    FailedAssertion,
}

impl Trap {
    /// It counts as near null, but no 32-bit offset from null reaches it.
    const fn address(self) -> u64 {
        (1 << 35) + self as u64
    }

    pub fn at(address: u64) -> Option<Self> {
        let all = [Self::Requested, Self::Unreachable, Self::FailedAssertion];
        all.into_iter().find(|trap| trap.address() == address)
    }
}

impl Builder {
    pub fn trap(&mut self, trap: Trap) {
        let ty = Scalar::U8;
        let (pointer, zero) = (self.constant(Scalar::U64, trap.address()), self.constant(ty, 0));
        let access = Access { ty, space: AddressSpace::Global, align: 1, aggregate: false };
        self.store(access, pointer, &[zero]);
    }
}
