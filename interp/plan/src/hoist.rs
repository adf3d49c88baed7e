//! Moves pure nodes out of the loops that do not change their operands.

use crate::cfg::Cfg;
use crate::graph::Graph;

pub fn hoist(graph: &mut Graph, cfg: &Cfg) {
    let mut homes = cfg.defining_blocks(graph);
    for &block in cfg.order.blocks.iter().filter(|&&block| cfg.loop_of(block).is_some()) {
        for node in std::mem::take(&mut graph[block].nodes) {
            let mut home = block;
            if node.kind.is_pure() && !graph.must_run(node.kind) {
                let is_outside = |id| {
                    node.operands
                        .iter()
                        .filter_map(|operand| homes[operand.index()])
                        .all(|home| !cfg.contains(id, home))
                };
                let outermost = cfg.loops_around(block).take_while(|&id| is_outside(id)).last();
                home = outermost.map_or(block, |id| cfg.preheader(id));
                homes[node.results[0].index()] = Some(home);
            }
            graph[home].nodes.push(node);
        }
    }
}
