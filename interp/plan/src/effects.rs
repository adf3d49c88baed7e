//! Sums up what a kernel may do.

use oclemu_ir::cfg::{Cfg, Order};
use oclemu_ir::{AddressSpace, ImageOp, Op, Value};

use crate::graph::{Expressions, Fixed, Graph, Kind, Node};
use crate::{Action, Effects, Memory, StepKind};

pub fn summarize(graph: &Graph) -> Effects {
    let cfg = Cfg::of(graph);
    let used = use_counts(graph);
    let mut effects = Effects::default();
    let mut written = Vec::new();
    for &block in &cfg.order.blocks {
        for node in &graph[block].nodes {
            let Kind::Step(kind) = node.kind else { continue };
            let polls = polls_atomic(node, &used);
            effects.uses_atomic_results |= polls;
            effects.may_spin |= polls && cfg.loop_of(block).is_some();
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
                StepKind::AsyncCopy { .. } | StepKind::Image(ImageOp::Write { .. }) => true,
                _ => false,
            };
            if writes {
                written.push(node.operands[0]);
            }
        }
    }
    effects.writes_argument = arguments_behind(graph, &cfg.order, written);
    effects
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

/// The arguments that these pointers may derive from: all of them, if one cannot be traced.
fn arguments_behind(graph: &Graph, order: &Order, mut pointers: Vec<Value>) -> Vec<bool> {
    let mut arguments =
        vec![false; graph.module.functions[graph.module.entry.index()].parameters.len()];
    let expressions = Expressions::of(graph);
    let mut parameters = rustc_hash::FxHashMap::default();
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
        match (graph.fixed(pointer), expressions.get(pointer), parameters.get(&pointer)) {
            (Some(Fixed::Argument(index)), ..) => arguments[index as usize] = true,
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
            _ => return vec![true; arguments.len()],
        }
    }
    arguments
}
