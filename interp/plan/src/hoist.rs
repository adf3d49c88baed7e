//! Moves pure nodes to where they run less often.

use oclemu_ir::cfg::Cfg;
use oclemu_ir::{BlockId, Query, Value};

use crate::graph::{Graph, Invariant, Kind, Node};
use crate::{Effects, TooLarge, divergence};

/// Each varying node of the prologue may hold a register for the whole kernel.
const MAX_VARYING_IN_PROLOGUE: usize = 48;

/// Gathers the nodes whose results are the same in every batch at the very start.
pub fn hoist_out_of_batch(graph: &mut Graph, cfg: &Cfg, effects: &Effects) -> Result<(), TooLarge> {
    let divergence = divergence::analyze(graph, cfg, effects)?;
    let mut is_batch_invariant: Vec<_> = (0..graph.value_count())
        .map(|index| graph.as_invariant(Value::new(index)).is_some_and(is_same_in_every_batch))
        .collect();
    let (mut prologue, mut varying) = (Vec::new(), 0);
    for &block in &cfg.order.blocks {
        for node in std::mem::take(&mut graph[block].nodes) {
            let may_move = node.kind.is_pure()
                && !graph.must_run(node.kind)
                && node.operands.iter().all(|operand| is_batch_invariant[operand.index()]);
            if may_move
                && (varying < MAX_VARYING_IN_PROLOGUE || !divergence.varies(node.results[0]))
            {
                varying += usize::from(divergence.varies(node.results[0]));
                is_batch_invariant[node.results[0].index()] = true;
                prologue.push(node);
            } else {
                graph[block].nodes.push(node);
            }
        }
    }
    let entry = &mut graph[BlockId(0)];
    prologue.push(Node::bare(Kind::Body, entry.site));
    entry.nodes.splice(..0, prologue);
    Ok(())
}

fn is_same_in_every_batch(invariant: Invariant) -> bool {
    !matches!(
        invariant,
        Invariant::Origin(_)
            | Invariant::Unset(_)
            | Invariant::Query(Query::GlobalId | Query::GroupId, _)
    )
}

pub fn hoist_out_of_loops(graph: &mut Graph, cfg: &Cfg) {
    let mut defining_blocks = graph.defining_blocks(&cfg.order);
    for &block in cfg.order.blocks.iter().filter(|&&block| cfg.loop_of(block).is_some()) {
        for node in std::mem::take(&mut graph[block].nodes) {
            let mut home = block;
            if node.kind.is_pure() && !graph.must_run(node.kind) {
                let is_outside = |id| {
                    node.operands
                        .iter()
                        .filter_map(|operand| defining_blocks[operand.index()])
                        .all(|home| !cfg.contains(id, home))
                };
                let outermost = cfg.loops_around(block).take_while(|&id| is_outside(id)).last();
                home = outermost.map_or(block, |id| cfg.preheader(id));
                defining_blocks[node.results[0].index()] = Some(home);
            }
            graph[home].nodes.push(node);
        }
    }
}
