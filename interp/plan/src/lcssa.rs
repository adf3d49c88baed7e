//! Loop-closed SSA form: a value that outlives its loop leaves by a parameter of an exit block.
//!
//! Work-items leave a loop at different times. Each takes its values along in a masked move, and
//! the rest can go on overwriting the loop's registers.

use oclemu_ir::cfg::{Cfg, LoopId};
use oclemu_ir::{BlockId, Value};

use crate::graph::{Graph, Width};
use crate::ssa::{Definitions, Reaching};
use crate::{TooLarge, cleanup};

struct Exits<'a>(&'a Cfg);

impl Definitions for Exits<'_> {
    type Variable = (Value, LoopId);

    fn width(&self, graph: &Graph, (value, _): Self::Variable) -> Width {
        graph.width(value)
    }

    fn at_end(
        &self,
        _: &mut Graph,
        (value, home): Self::Variable,
        block: BlockId,
    ) -> Option<Value> {
        self.0.contains(home, block).then_some(value)
    }

    fn needs_parameter(&self, (_, home): Self::Variable, block: BlockId) -> bool {
        self.0.contains(home, self.0.order.predecessors(block)[0].0)
    }
}

pub fn close_loops(graph: &mut Graph, cfg: &Cfg) -> Result<(), TooLarge> {
    // Each round closes one level of nesting.
    while !cfg.loops.is_empty() && close_innermost(graph, cfg)? {
        cleanup::remove_trivial_parameters(graph, &cfg.order, |block| {
            cfg.order.predecessors(block).len() > 1
        })?;
    }
    Ok(())
}

fn close_innermost(graph: &mut Graph, cfg: &Cfg) -> Result<bool, TooLarge> {
    graph.spend_on_each(8)?;
    let defining_blocks = graph.defining_blocks(&cfg.order);
    let left_loop = |value: Value, user: BlockId| {
        let home = cfg.loop_of((*defining_blocks.get(value.index())?)?)?;
        (!cfg.contains(home, user)).then_some(home)
    };
    let exits = Exits(cfg);
    let mut reaching = Reaching::new(&cfg.order, &exits);
    let mut replacements = rustc_hash::FxHashMap::default();
    for &block in &cfg.order.blocks {
        let escaped: Vec<_> = graph[block]
            .uses()
            .filter_map(|value| Some((value, left_loop(value, block)?)))
            .collect();
        for (value, home) in escaped {
            // A pattern is only a cache, and is not worth the move.
            let replacement = match graph.width(value) {
                Width::Pattern => graph.constant(0),
                _ => reaching.at_start(graph, (value, home), block)?,
            };
            replacements.insert((value, block), replacement);
        }
    }
    for &block in &cfg.order.blocks {
        for value in graph[block].uses_mut() {
            *value = replacements.get(&(*value, block)).copied().unwrap_or(*value);
        }
    }
    Ok(!replacements.is_empty())
}
