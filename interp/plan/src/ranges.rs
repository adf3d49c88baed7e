//! Value-range analysis, and the rewrites that it allows.
//!
//! Subscripts into tiles and private arrays are made of local ids, loop counters and constants, so
//! they can neither overflow nor be negative. Once that is known they need no check, and are then
//! free to be hoisted, and to be split into a uniform and a varying part.

use oclemu_ir::{BlockId, Op, Query, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::expressions::{Expressions, padded};
use crate::graph::{Graph, Invariant, Kind, Node};
use crate::interval::Interval;
use crate::simplify::Simplifier;
use crate::{MAX_GROUP_SIZE, StepKind};

/// How deep an expression in 64 bits is followed, to compute it in 32.
const MAX_DEPTH: u32 = 4;

/// A value is raw bits, so its interval holds at every type of its size that the interval fits.
pub struct Ranges {
    known: FxHashMap<Value, Interval>,
    /// For a loop's counter, the narrower interval that holds where this block dominates.
    in_body: FxHashMap<Value, (BlockId, Interval)>,
    /// The graph before this pass, where the steps of the loops can be seen ahead.
    original: Expressions,
}

impl Ranges {
    pub fn new(graph: &Graph) -> Self {
        Self {
            known: FxHashMap::default(),
            in_body: FxHashMap::default(),
            original: Expressions::of(graph),
        }
    }
}

impl Simplifier<'_, '_> {
    fn known_range(&self, value: Value) -> Option<Interval> {
        let ranges = self.ranges.as_ref()?;
        match self.graph.as_invariant(value) {
            Some(Invariant::Const(bits)) => Some(Interval::of_constant(bits, Scalar::U64)),
            Some(Invariant::Query(
                Query::LocalId | Query::SubGroupLocalId | Query::SubGroupId,
                _,
            )) => Some(Interval::new(0, i128::from(MAX_GROUP_SIZE) - 1)),
            Some(Invariant::Query(Query::LocalSize | Query::EnqueuedLocalSize, _)) => {
                Some(Interval::new(1, MAX_GROUP_SIZE.into()))
            }
            Some(Invariant::Query(..) | Invariant::Origin(_)) if self.graph.settings.small_ids => {
                Some(SMALL_ID)
            }
            Some(_) => None,
            None => match ranges.in_body.get(&value) {
                Some(&(body, range)) if self.dominators.dominates(body, self.block) => Some(range),
                _ => ranges.known.get(&value).copied(),
            },
        }
    }

    /// Bounds on a value in the present block, when it is read at an integer type.
    pub fn range(&self, value: Value, ty: Scalar) -> Interval {
        match self.graph.as_constant(value) {
            Some(bits) => Interval::of_constant(bits, ty),
            None => {
                self.known_range(value).filter(|it| it.fits(ty)).unwrap_or(Interval::of_type(ty))
            }
        }
    }

    /// Notes the range of a pure node's result. Signed arithmetic that cannot overflow becomes
    /// unsigned, which gives the same bits and has no check.
    pub fn bound(&mut self, node: &mut Node) {
        let Kind::Step(StepKind::Op(op, ty) | StepKind::Address(op, ty)) = node.kind else {
            return;
        };
        if self.ranges.is_none() || ty.is_float() {
            return;
        }
        let operands = padded(&node.operands);
        let bounds = [0, 1, 2].map(|index| self.range(operands[index], op.operand(ty, index)));
        let is_global_id = self.graph.is_global_id(node.kind, operands[0]);
        let Some(range) = Interval::result(op, ty, bounds).or(is_global_id.then_some(SMALL_ID))
        else {
            return;
        };
        let is_unsigned_too = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Neg => self.graph.must_run(node.kind),
            Op::Div | Op::Rem => bounds[0].low >= 0,
            _ => false,
        };
        if is_unsigned_too {
            node.kind = Kind::op(op, ty.unsigned());
        }
        self.note_range(node.results[0], range);
    }

    /// Gives the range of a node's result to the value that replaces it, if that was made for it.
    /// An older value may also be used where the range does not hold.
    pub fn pass_on_range(&mut self, result: Value, replacement: Value, first_new: Value) {
        if let Some(range) = self.known_range(result).filter(|_| replacement >= first_new) {
            self.note_range(replacement, range);
        }
    }

    fn note_range(&mut self, value: Value, range: Interval) {
        if let Some(ranges) = &mut self.ranges {
            ranges.known.insert(value, range);
        }
    }

    /// Notes the ranges of the present block's parameters, given the forward edges into it.
    pub fn bound_parameters(&mut self, edges: &[(BlockId, usize)]) {
        if self.ranges.is_none() {
            return;
        }
        if self.order.is_header(self.block) {
            self.bound_counter(edges);
            return;
        }
        for (index, parameter) in self.graph[self.block].parameters.clone().into_iter().enumerate()
        {
            let ranges = edges.iter().map(|&(source, edge)| {
                let argument =
                    self.aliases.resolve(self.graph[source].edges[edge].arguments[index]);
                self.known_range(argument)
            });
            if let Some(range) = ranges.reduce(|a, b| Some(a?.union(b?))).flatten() {
                self.note_range(parameter, range);
            }
        }
    }

    /// Recognises `for (i = first; i < limit; i += step)` at the present block, a loop's header.
    fn bound_counter(&mut self, edges: &[(BlockId, usize)]) -> Option<()> {
        let (header, original) = (&self.graph[self.block], &self.ranges.as_ref()?.original);
        let (test @ (Op::Lt | Op::Le), ty, [counter, limit, _]) = original.op(header.condition?)?
        else {
            return None;
        };
        let index =
            header.parameters.iter().position(|&it| it == counter).filter(|_| !ty.is_float())?;
        let (&[entry], &[_, latch]) = (edges, self.order.predecessors(self.block)) else {
            return None;
        };
        let body = header.edges[0].to;
        let [first, next] =
            [entry, latch].map(|(source, edge)| self.graph[source].edges[edge].arguments[index]);
        let (Op::Add, step_type, [base, step, _]) = original.op(next)? else { return None };
        // Only lanes that have passed the test come to the body, and only they to the latch.
        let is_guarded =
            self.order.predecessors(body).len() == 1 && self.dominators.dominates(body, latch.0);
        if !is_guarded
            || base != counter
            || step_type.unsigned() != ty.unsigned()
            || step_type.is_float()
        {
            return None;
        }
        let [first, limit, step] = [first, limit, step].map(|value| {
            let value = self.aliases.resolve(value);
            self.range(value, ty)
        });
        let last = limit.high - i128::from(test == Op::Lt);
        let range = Interval::new(first.low, first.high.max(last + step.high));
        if step.low < 0 || last < first.low || !range.fits(ty) {
            return None;
        }
        self.note_range(counter, range);
        self.ranges.as_mut()?.in_body.insert(counter, (body, Interval::new(first.low, last)));
        Some(())
    }

    /// Does in 32 bits what the source does in 64, mostly because ids are of the type `size_t`.
    /// Sums and products stay wide unless they are cut off, as addresses are split along them.
    pub fn narrow(&mut self, op: Op, ty: Scalar, [a, b, _]: [Value; 3]) -> Option<Value> {
        const NARROW: Scalar = Scalar::U32;
        if self.ranges.is_none() || ty.is_float() || ty.bytes() != 8 {
            return None;
        }
        if op == Op::cast(Scalar::I32) || op == Op::cast(NARROW) {
            let (inner, [x, y]) = self.wrapping_op(a).filter(|_| self.is_widened(a, MAX_DEPTH))?;
            let operands = [x, y].map(|it| self.emit(Kind::op(Op::cast(NARROW), ty), &[it]));
            return Some(self.emit(Kind::op(inner, NARROW), &operands));
        }
        let is_comparison = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le);
        let divides = matches!(op, Op::Div | Op::Rem) && self.range(b, ty).low > 0;
        let is_small =
            |value| self.range(value, ty).fits(NARROW) && self.is_widened(value, MAX_DEPTH);
        if !(is_comparison || divides) || !is_small(a) || !is_small(b) {
            return None;
        }
        let operands = [a, b].map(|it| self.emit(Kind::op(Op::cast(NARROW), ty), &[it]));
        let result = self.emit(Kind::op(op, NARROW), &operands);
        Some(if divides { self.emit(Kind::op(Op::cast(ty), NARROW), &[result]) } else { result })
    }

    /// The unchecked operation that made a 64-bit value, if its low half depends on its operands'
    /// low halves alone.
    fn wrapping_op(&self, value: Value) -> Option<(Op, [Value; 2])> {
        let (op, ty, [a, b, _]) = self.expressions.op(value)?;
        let wraps = match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => true,
            Op::Shl => self.graph.as_constant(b).is_some_and(|count| count < 32),
            _ => false,
        };
        (wraps && !ty.is_float() && !self.graph.is_checked(op, ty)).then_some((op, [a, b]))
    }

    /// Whether a 64-bit value is made by such operations from constants and narrower values.
    fn is_widened(&self, value: Value, depth: u32) -> bool {
        self.graph.as_constant(value).is_some()
            || self.expressions.integer_cast(value).is_some_and(|(_, from, _)| from.bytes() <= 4)
            || depth > 0
                && self.wrapping_op(value).is_some_and(|(_, operands)| {
                    operands.iter().all(|&it| self.is_widened(it, depth - 1))
                })
    }
}

const SMALL_ID: Interval = Interval { low: 0, high: i32::MAX as i128 };
