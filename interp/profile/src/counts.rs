//! What is counted for a line, a function or a whole profile.

use std::ops::AddAssign;

use oclemu_ir::{AddressSpace, InstKind, Op, Scalar};
use serde::{Deserialize, Serialize};

macro_rules! counts {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Each counts once for every work-item, and a vector operation once for every component.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Counts { $($(#[$doc])* pub $field: u64,)* }

        impl AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

counts! {
    /// The sum of the next five.
    operations,
    integer_operations,
    /// Floating-point arithmetic that a GPU does in one step.
    float_operations,
    /// Floating-point division, roots, and the transcendental functions.
    special_operations,
    /// Comparisons, selections and logic on their results.
    logic_operations,
    conversions,
    /// Float and special operations, with a multiply-add as two.
    flops,
    /// Those of the flops that are on `double`.
    double_flops,
    branches,
    calls,
    atomics,
    barriers,
    global_bytes_read,
    global_bytes_written,
    constant_bytes_read,
    local_bytes_read,
    local_bytes_written,
    private_bytes_read,
    private_bytes_written,
    /// The operations, counted once for each warp that has an active lane.
    warp_operations,
    /// Segments of global memory that warps asked for.
    segments,
    /// The fewest that could have held the same bytes.
    ideal_segments,
    /// The passes over local memory that bank conflicts added.
    bank_conflicts,
}

impl Counts {
    pub fn global_bytes(&self) -> u64 {
        self.global_bytes_read + self.global_bytes_written
    }

    /// `None` without global traffic.
    pub fn flops_per_byte(&self) -> Option<f64> {
        ratio(self.flops, self.global_bytes())
    }

    /// The share of a warp's lanes that were active, over all operations.
    pub fn active_share(&self, warp: u32) -> Option<f64> {
        ratio(self.operations, self.warp_operations * u64::from(warp))
    }

    pub fn coalescing(&self) -> Option<f64> {
        ratio(self.ideal_segments, self.segments)
    }

    /// Whether an instruction makes its line one with code.
    pub(crate) fn is_work(kind: InstKind) -> bool {
        use InstKind::*;
        matches!(kind, Op(..) | Call(_) | Load(_) | Atomic { .. } | Barrier(_) | Image(_))
    }

    /// An instruction that `lanes` work-items ran, in `warps` steps.
    pub(crate) fn of_instruction(kind: InstKind, lanes: u64, warps: u64) -> Self {
        let none = Self::default();
        match kind {
            InstKind::Op(Op::Check(_), _) => none,
            InstKind::Op(op, ty) => {
                Self { operations: lanes, warp_operations: warps, ..Self::of_op(op, ty, lanes) }
            }
            InstKind::Call(_) => Self { calls: lanes, ..none },
            InstKind::Atomic { .. } => Self { atomics: lanes, ..none },
            InstKind::Barrier(_) => Self { barriers: lanes, ..none },
            _ => none,
        }
    }

    fn of_op(op: Op, ty: Scalar, lanes: u64) -> Self {
        use Op::*;
        let none = Self::default();
        let floating =
            |flops| Self { flops, double_flops: if ty == Scalar::F64 { flops } else { 0 }, ..none };
        match op {
            Convert(to) if to.to != Scalar::Bool => Self { conversions: lanes, ..none },
            Convert(_) | Eq | Ne | Lt | Le | Select => Self { logic_operations: lanes, ..none },
            _ if ty == Scalar::Bool => Self { logic_operations: lanes, ..none },
            _ if !ty.is_float() => Self { integer_operations: lanes, ..none },
            MulAdd | Fma => Self { float_operations: lanes, ..floating(2 * lanes) },
            Add | Sub | Mul | Neg | Abs | Min | Max | Ceil | Floor | Rint | Round | Trunc
            | Copysign => Self { float_operations: lanes, ..floating(lanes) },
            _ => Self { special_operations: lanes, ..floating(lanes) },
        }
    }

    pub(crate) fn add_bytes(&mut self, space: AddressSpace, read: u64, written: u64) {
        let (reads, writes) = match space {
            AddressSpace::Constant => return self.constant_bytes_read += read,
            AddressSpace::Local => (&mut self.local_bytes_read, &mut self.local_bytes_written),
            AddressSpace::Private => {
                (&mut self.private_bytes_read, &mut self.private_bytes_written)
            }
            AddressSpace::Global | AddressSpace::Generic => {
                (&mut self.global_bytes_read, &mut self.global_bytes_written)
            }
        };
        *reads += read;
        *writes += written;
    }
}

pub(crate) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
