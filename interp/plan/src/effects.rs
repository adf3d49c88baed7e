//! Sums up what a kernel may do.

use oclemu_ir::cfg::{Cfg, Order};
use oclemu_ir::{AddressSpace, FunctionId, ImageOp, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::expressions::Expressions;
use crate::graph::{Graph, Invariant, Kind, Node};
use crate::{Action, Effects, Memory, StepKind};

/// The effects of a kernel with these routines, callers first, and the routines that poll.
pub fn summarize(graphs: &[Graph]) -> (Effects, FxHashSet<FunctionId>) {
    let mut summary = Summary::default();
    summary.effects.writes_argument = vec![false; graphs[0].parameters.len()];
    graphs.iter().rev().for_each(|graph| summary.add(graph));
    (summary.effects, summary.polling)
}

#[derive(Default)]
struct Summary {
    effects: Effects,
    polling: FxHashSet<FunctionId>,
    /// For each routine, the indices of the parameters through which it may write global memory.
    written_parameters: FxHashMap<FunctionId, Vec<usize>>,
}

impl Summary {
    fn add(&mut self, graph: &Graph) {
        let cfg = Cfg::of(graph);
        let used = use_counts(graph);
        let effects = &mut self.effects;
        let mut written = Vec::new();
        for &block in &cfg.order.blocks {
            for node in &graph[block].nodes {
                if polls(node, &used, &self.polling) {
                    self.polling.insert(graph.function);
                    effects.uses_atomic_results = true;
                    effects.may_spin |= cfg.loop_of(block).is_some();
                }
                if let Kind::Call(callee) = node.kind {
                    written.extend(
                        self.written_parameters[&callee].iter().map(|&it| node.operands[it]),
                    );
                }
                let Kind::Step(kind) = node.kind else { continue };
                effects.has_atomics |=
                    matches!(kind, StepKind::Memory(Memory { action: Action::Atomic { .. }, .. }));
                effects.copies |= matches!(kind, StepKind::AsyncCopy { .. });
                effects.has_fences |= kind == StepKind::Fence;
                effects.synchronizes |= matches!(
                    kind,
                    StepKind::Barrier(_) | StepKind::Collective { .. } | StepKind::AsyncCopy { .. }
                );
                let writes = match kind {
                    StepKind::Memory(Memory { action, access, .. }) => {
                        action != Action::Load
                            && !matches!(access.space, AddressSpace::Private | AddressSpace::Local)
                    }
                    StepKind::AsyncCopy { .. }
                    | StepKind::Image(ImageOp::Write { .. } | ImageOp::WriteBytes(_)) => true,
                    _ => false,
                };
                if writes {
                    written.push(node.operands[0]);
                }
            }
        }
        let parameters = trace_pointers(graph, &cfg.order, written, &mut effects.writes_argument);
        self.written_parameters.insert(graph.function, parameters);
    }
}

pub fn use_counts(graph: &Graph) -> Vec<u32> {
    let mut counts = vec![0; graph.value_count()];
    graph.blocks.iter().flat_map(|block| block.uses()).for_each(|value| counts[value.index()] += 1);
    counts
}

/// Whether `node` is an atomic whose result is used.
pub fn polls_atomic(node: &Node, use_counts: &[u32]) -> bool {
    let is_atomic =
        matches!(node.kind.memory(), Some(Memory { action: Action::Atomic { .. }, .. }));
    is_atomic && node.results.iter().any(|result| use_counts[result.index()] > 0)
}

/// Whether `node` is such an atomic, or calls a routine that has one.
pub fn polls(node: &Node, use_counts: &[u32], polling: &FxHashSet<FunctionId>) -> bool {
    match node.kind {
        Kind::Call(callee) => polling.contains(&callee),
        _ => polls_atomic(node, use_counts),
    }
}

/// Marks the kernel's arguments that these pointers may derive from: all of them, if one cannot be
/// traced. Returns the indices of the routine's own parameters that they may derive from.
fn trace_pointers(
    graph: &Graph,
    order: &Order,
    mut pointers: Vec<Value>,
    arguments: &mut [bool],
) -> Vec<usize> {
    let mut received = Vec::new();
    let expressions = Expressions::of(graph);
    let mut parameters = FxHashMap::default();
    for &block in &order.blocks {
        parameters.extend(
            graph[block]
                .parameters
                .iter()
                .enumerate()
                .map(|(index, &value)| (value, (block, index))),
        );
    }
    let mut seen = vec![false; graph.value_count()];
    while let Some(pointer) = pointers.pop() {
        if std::mem::replace(&mut seen[pointer.index()], true) {
            continue;
        }
        match (graph.as_invariant(pointer), expressions.get(pointer), parameters.get(&pointer)) {
            (Some(Invariant::Argument(index)), ..) => arguments[index as usize] = true,
            (Some(_), ..) => {}
            (_, Some((Kind::Offset { .. }, [base, ..])), _) => pointers.push(base),
            (_, Some((Kind::Step(StepKind::Op(Op::Select, _)), [_, a, b])), _) => {
                pointers.extend([a, b])
            }
            (.., Some(&(block, index))) => {
                let edges = order.predecessors(block).iter();
                pointers.extend(
                    edges.map(|&(source, edge)| graph[source].edges[edge].arguments[index]),
                );
            }
            _ => match graph.parameters.iter().position(|&it| it == Some(pointer)) {
                Some(index) => received.push(index),
                None => {
                    arguments.fill(true);
                    break;
                }
            },
        }
    }
    received
}
