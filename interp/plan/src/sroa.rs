//! Scalar replacement of aggregates: promotes private variables to SSA values, scalar by scalar.
//!
//! A variable qualifies if its address serves only to load and store at constant offsets, and none
//! of those accesses could give a finding. What nothing has stored reads as `Invariant::Unset`.

use std::collections::BTreeMap;

use oclemu_ir::cfg::{Dominators, Order};
use oclemu_ir::{AddressSpace, BlockId, Value};
use rustc_hash::FxHashMap;

use crate::aliases::Aliases;
use crate::graph::{Graph, Invariant, Kind, Node, ObjectId, Width};
use crate::ssa::{Definitions, Reaching};
use crate::{Action, FrameId, Memory, PlanParts, TooLarge};

/// One scalar of a variable, by its offset.
type Piece = (ObjectId, i64);

#[derive(Clone, Default)]
struct Usage {
    escapes: bool,
    /// The size of the piece at each offset.
    pieces: BTreeMap<i64, u32>,
}

/// Returns whether anything was promoted.
pub fn promote(graph: &mut Graph, parts: &PlanParts) -> Result<bool, TooLarge> {
    let order = Order::of(graph);
    let usage = find_usage(graph, parts, &order);
    if usage.iter().all(|usage| usage.escapes || usage.pieces.is_empty()) {
        return Ok(false);
    }
    let mut stores = Stores { usage, at_end: FxHashMap::default(), only: FxHashMap::default() };
    let mut aliases = Aliases::default();
    let mut early_loads = Vec::new();
    for &block in &order.blocks {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|node| !stores.absorb(graph, node, block, &mut aliases, &mut early_loads));
        graph[block].nodes = nodes;
    }

    let dominators = Dominators::of(&order);
    let mut reaching = Reaching::new(&order, &stores);
    for (piece, block, result) in early_loads {
        let value = match stores.only.get(&piece) {
            Some(&Some((home, value))) if home != block && dominators.dominates(home, block) => {
                value
            }
            _ if block == BlockId(0) => unset(graph, piece.0),
            _ => reaching.at_start(graph, piece, block)?,
        };
        aliases.set(result, value);
    }
    aliases.apply(graph);
    Ok(true)
}

fn find_usage(graph: &Graph, parts: &PlanParts, order: &Order) -> Vec<Usage> {
    let mut usage = vec![Usage::default(); graph.objects.len()];
    let object_of = |value| match graph.as_invariant(value) {
        Some(Invariant::Object(object, _)) => Some(object),
        _ => None,
    };
    // The uses of each address, less those by accesses that cannot fault.
    let mut other_uses = vec![0u32; graph.objects.len()];
    for &block in &order.blocks {
        graph[block]
            .uses()
            .filter_map(object_of)
            .for_each(|object| other_uses[object.index()] += 1);
        for node in &graph[block].nodes {
            let Some((memory, (object, offset))) = direct_access(graph, node) else { continue };
            if cannot_fault(graph, parts, node, memory, (object, offset)) {
                other_uses[object.index()] -= 1;
                let (usage, size) = (&mut usage[object.index()], memory.access.ty.bytes());
                for (_, offset) in pieces(memory, (object, offset)) {
                    usage.escapes |=
                        usage.pieces.insert(offset, size).is_some_and(|other| other != size);
                }
            }
        }
    }
    for (usage, other_uses) in usage.iter_mut().zip(other_uses) {
        let mut neighbours = usage.pieces.iter().zip(usage.pieces.keys().skip(1));
        usage.escapes |= other_uses > 0
            || neighbours.any(|((offset, &size), &next)| offset + i64::from(size) > next);
    }
    usage
}

fn direct_access(graph: &Graph, node: &Node) -> Option<(Memory, Piece)> {
    let memory = node
        .kind
        .memory()
        .filter(|memory| matches!(memory.action, Action::Load | Action::Store))?;
    let Some(Invariant::Object(object, offset)) = graph.as_invariant(node.operands[0]) else {
        return None;
    };
    Some((memory, (object, offset)))
}

/// Whether a direct access is in bounds, aligned, and made while the variable's function runs.
fn cannot_fault(
    graph: &Graph,
    parts: &PlanParts,
    node: &Node,
    memory: Memory,
    (object, offset): Piece,
) -> bool {
    let slot = graph.slot(object);
    let caller = |frame: &FrameId| {
        parts.frames[frame.index()].call.map(|site| parts.sites[site.index()].frame)
    };
    let mut stack = std::iter::successors(Some(parts.sites[node.site.index()].frame), caller);
    slot.space == AddressSpace::Private
        && offset >= 0
        && offset as u64 + u64::from(memory.bytes()) <= slot.size
        && offset % i64::from(memory.access.align.max(1)) == 0
        && stack.any(|frame| Some(frame) == graph.objects[object.index()].frame)
}

fn pieces(memory: Memory, (object, offset): Piece) -> impl Iterator<Item = Piece> {
    (0..i64::from(memory.count))
        .map(move |index| (object, offset + index * i64::from(memory.access.ty.bytes())))
}

fn unset(graph: &mut Graph, object: ObjectId) -> Value {
    graph.invariant(Invariant::Unset(graph.objects[object.index()].slot), Width::Wide)
}

struct Stores {
    usage: Vec<Usage>,
    at_end: FxHashMap<(Piece, BlockId), Value>,
    /// The store to each piece, or `None` if it has several.
    only: FxHashMap<Piece, Option<(BlockId, Value)>>,
}

impl Stores {
    /// Takes over a node that touches a promoted variable. Loads that come before any store in
    /// their block go to `early_loads`.
    fn absorb(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        block: BlockId,
        aliases: &mut Aliases,
        early_loads: &mut Vec<(Piece, BlockId, Value)>,
    ) -> bool {
        if let Kind::Declare(object) = node.kind
            && !self.usage[object.index()].escapes
        {
            let value = unset(graph, object);
            let offsets = self.usage[object.index()].pieces.keys();
            self.at_end.extend(offsets.map(|&offset| (((object, offset), block), value)));
            return true;
        }
        let Some((memory, first)) = direct_access(graph, node) else { return false };
        if self.usage[first.0.index()].escapes {
            return false;
        }
        for (index, piece) in pieces(memory, first).enumerate() {
            if memory.action == Action::Store {
                let value = node.operands[Memory::FIRST_VALUE + index];
                self.at_end.insert((piece, block), value);
                self.only
                    .entry(piece)
                    .and_modify(|only| *only = None)
                    .or_insert(Some((block, value)));
            } else if let Some(&value) = self.at_end.get(&(piece, block)) {
                aliases.set(node.results[index], value);
            } else {
                early_loads.push((piece, block, node.results[index]));
            }
        }
        true
    }
}

impl Definitions for Stores {
    type Variable = Piece;

    fn width(&self, _: &Graph, (object, offset): Piece) -> Width {
        if self.usage[object.index()].pieces[&offset] == 8 { Width::Wide } else { Width::Narrow }
    }

    fn at_end(&self, graph: &mut Graph, piece: Piece, block: BlockId) -> Option<Value> {
        let stored = self.at_end.get(&(piece, block)).copied();
        stored.or_else(|| (block == BlockId(0)).then(|| unset(graph, piece.0)))
    }
}
