//! Unrolls short loops with a constant count, so that the private arrays they index can be promoted.

use oclemu_ir::cfg::{Cfg, Loop, LoopId};
use oclemu_ir::{BlockId, Value};
use rustc_hash::FxHashMap;

use crate::TooLarge;
use crate::expressions::Expressions;
use crate::graph::Graph;
use crate::lcssa::close_loops;
use crate::loops::shape_loops;

const MAX_ITERATIONS: usize = 64;
/// The most nodes that one unrolled loop may have, and that the whole kernel may grow to.
const MAX_LOOP_NODES: usize = 4_000;
const MAX_KERNEL_NODES: usize = 40_000;

/// Unrolls the innermost loops that qualify. Returns whether there were any.
pub fn unroll(graph: &mut Graph) -> Result<bool, TooLarge> {
    let cfg = shape_loops(graph);
    graph.spend(cfg.loop_ids().map(|id| 16 * cfg.body(id).len()).sum())?;
    let expressions = Expressions::of(graph);
    let size = |blocks: &[BlockId]| {
        blocks.iter().map(|&block| graph[block].nodes.len() + 1).sum::<usize>()
    };
    let mut total = size(&cfg.order.blocks);
    let mut chosen: Vec<(LoopId, usize)> = Vec::new();
    for id in cfg.loop_ids().rev() {
        let holds_chosen =
            chosen.iter().any(|&(inner, _)| cfg.contains(id, cfg.loops[inner.index()].header));
        let Some(count) = iterations(graph, &cfg, &expressions, id).filter(|_| !holds_chosen)
        else {
            continue;
        };
        let nodes = count * size(cfg.body(id));
        if nodes <= MAX_LOOP_NODES && total + nodes <= MAX_KERNEL_NODES {
            total += nodes;
            chosen.push((id, count));
        }
    }
    if !chosen.is_empty() {
        close_loops(graph, &cfg)?;
    }
    for &(id, count) in &chosen {
        // The last copy holds the test that fails; folding then finds the loop itself unreachable.
        (0..=count).fold(cfg.preheader(id), |entry, _| peel(graph, &cfg, id, entry));
    }
    Ok(!chosen.is_empty())
}

/// How often the loop goes round, if constants decide that at its start or at its end.
fn iterations(graph: &Graph, cfg: &Cfg, expressions: &Expressions, id: LoopId) -> Option<usize> {
    let Loop { header, latch, .. } = cfg.loops[id.index()];
    let last = match *cfg.order.predecessors(latch) {
        [(last, _)] if last != header => Some(last),
        _ => None,
    };
    let can_leave = |&block: &BlockId| graph[block].edges.iter().any(|it| !cfg.contains(id, it.to));
    let mut tests = std::iter::once(header).chain(last).filter(can_leave);
    tests.find_map(|test| passes(graph, cfg, expressions, id, test))
}

/// How often the branch of `test`, which every iteration meets, keeps the loop going.
fn passes(
    graph: &Graph,
    cfg: &Cfg,
    expressions: &Expressions,
    id: LoopId,
    test: BlockId,
) -> Option<usize> {
    let Loop { header, latch, .. } = cfg.loops[id.index()];
    let condition =
        graph[test].condition.filter(|_| graph[header].parameters.len() <= MAX_LOOP_NODES)?;
    let mut state: Vec<_> = graph[cfg.preheader(id)].edges[0]
        .arguments
        .iter()
        .map(|&value| graph.as_constant(value))
        .collect();
    for count in 0..=MAX_ITERATIONS {
        let simulation =
            Simulation { graph, expressions, parameters: &graph[header].parameters, state: &state };
        let taken = &graph[test].edges[usize::from(simulation.value(condition, 0)? == 0)];
        if !cfg.contains(id, taken.to) {
            return Some(count);
        }
        let next = graph[latch].edges[0].arguments.iter().zip(&state);
        state =
            next.map(|(&value, known)| known.and_then(|_| simulation.value(value, 0))).collect();
    }
    None
}

struct Simulation<'a> {
    graph: &'a Graph<'a>,
    expressions: &'a Expressions,
    parameters: &'a [Value],
    state: &'a [Option<u64>],
}

impl Simulation<'_> {
    const MAX_DEPTH: u32 = 4;

    /// Knows no more than folding will find, or the loop would be peeled again and again.
    fn value(&self, value: Value, depth: u32) -> Option<u64> {
        if let Some(index) = self.parameters.iter().position(|&parameter| parameter == value) {
            return self.state[index];
        }
        self.graph.as_constant(value).or_else(|| {
            let (op, ty, [a, b, c]) = self
                .expressions
                .op(value)
                .filter(|&(op, ty, _)| depth < Self::MAX_DEPTH && !op.result(ty).is_float())?;
            let operands =
                [self.value(a, depth + 1)?, self.value(b, depth + 1)?, self.value(c, depth + 1)?];
            let (bits, fault) = oclemu_arith::evaluate(op, ty, operands);
            fault.is_none().then_some(bits)
        })
    }
}

/// Puts a copy of the loop's body between `entry` and the header. Returns the copy's latch.
fn peel(graph: &mut Graph, cfg: &Cfg, id: LoopId, entry: BlockId) -> BlockId {
    let Loop { header, latch, .. } = cfg.loops[id.index()];
    let body = cfg.body(id);
    let first = graph.blocks.len() as u32;
    let copy_of = |block| BlockId(first + cfg.order.position(block) - cfg.order.position(header));
    let mut renamed = FxHashMap::default();
    for &block in body {
        let mut copy = graph[block].clone();
        let results = copy.nodes.iter_mut().flat_map(|node| &mut node.results);
        for value in copy.parameters.iter_mut().chain(results) {
            let fresh = graph.new_value(graph.width(*value));
            renamed.insert(std::mem::replace(value, fresh), fresh);
        }
        copy.uses_mut().for_each(|value| *value = renamed.get(value).copied().unwrap_or(*value));
        for edge in
            copy.edges.iter_mut().filter(|edge| edge.to != header && cfg.contains(id, edge.to))
        {
            edge.to = copy_of(edge.to);
        }
        graph.blocks.push(copy);
    }
    graph[entry].edges[0].to = copy_of(header);
    copy_of(latch)
}
