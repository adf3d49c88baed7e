//! The order in which work-items reach their atomics.
//!
//! The executor runs work-items in the order of their ids. Giving each the id of another makes the
//! same work happen in another order.

use oclemu_ir::Scalar::U64;
use oclemu_ir::{Inst, InstKind, Module, Op, Query, Value, Values};

use super::rewriter::Rewriter;
use super::{Circumstances, instructions};

/// `(id * stride + start) % size` for the ids below `size`.
#[derive(Clone, Copy)]
struct Permutation {
    size: u64,
    stride: u64,
    start: u64,
}

pub(super) struct Order {
    groups: [Permutation; 3],
    items: [Permutation; 3],
}

impl Permutation {
    /// The first run reverses, and the others stride at random.
    fn new(size: u64, run: u64, rng: &mut fastrand::Rng) -> Self {
        let size = size.clamp(1, u32::MAX.into());
        if run == 0 {
            return Self { size, stride: size - 1, start: size - 1 };
        }
        let mut strides = std::iter::repeat_with(|| rng.u64(1..=size));
        let stride = strides.find(|&stride| gcd(stride, size) == 1).unwrap_or(1);
        Self { size, stride, start: rng.u64(..size) }
    }

    fn apply(self, rewriter: &mut Rewriter, query: Query, axis: u8) -> Value {
        let id = rewriter.code.emit(InstKind::Query(query, axis), &[], &[U64])[0];
        let steps = [(Op::Mul, self.stride), (Op::Add, self.start), (Op::Rem, self.size)];
        let moved = steps.into_iter().fold(id, |id, (op, by)| rewriter.with(op, U64, id, by));
        let inside = rewriter.with(Op::Lt, U64, id, self.size);
        rewriter.code.op(Op::Select, U64, &[inside, moved, id])
    }
}

impl Order {
    pub fn new(circumstances: &Circumstances, module: &Module, run: u64) -> Self {
        let (global, local) = (circumstances.range.global, circumstances.range.local);
        // Collectives and sub-groups go by the true position in the group.
        let positional = instructions(module).any(|inst| {
            use Query::{SubGroupId, SubGroupLocalId};
            matches!(
                inst.kind,
                InstKind::Collective { .. } | InstKind::Query(SubGroupId | SubGroupLocalId, _)
            )
        });
        let movable = |axis: usize| !positional && global[axis].is_multiple_of(local[axis]);
        let rng = &mut fastrand::Rng::with_seed(run);
        let items = |axis| if movable(axis) { local[axis] } else { 1 };
        Self {
            // A last group that is smaller keeps its place.
            groups: std::array::from_fn(|axis| {
                Permutation::new(global[axis] / local[axis], run, rng)
            }),
            items: std::array::from_fn(|axis| Permutation::new(items(axis), run, rng)),
        }
    }

    pub fn permute(&self, rewriter: &mut Rewriter, inst: &Inst) -> Option<Values> {
        let InstKind::Query(query, axis) = inst.kind else { return None };
        let index = usize::from(axis);
        let (groups, items) = (self.groups[index], self.items[index]);
        let id = match query {
            Query::GroupId => groups.apply(rewriter, query, axis),
            Query::LocalId => items.apply(rewriter, query, axis),
            Query::GlobalId => {
                let range = rewriter.circumstances.range;
                let group = groups.apply(rewriter, Query::GroupId, axis);
                let item = items.apply(rewriter, Query::LocalId, axis);
                let first = rewriter.with(Op::Mul, U64, group, range.local[index]);
                let first = rewriter.with(Op::Add, U64, first, range.offset[index]);
                rewriter.code.op(Op::Add, U64, &[first, item])
            }
            _ => return None,
        };
        Some([id][..].into())
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
