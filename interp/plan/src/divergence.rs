//! Divergence analysis: finds the values that are the same in all active lanes,
//! which are then computed once.
//!
//! A branch on a varying value splits the lanes. Following both sides in the executor's own order
//! shows where they meet again: the parameters there vary, and so does whatever leaves a loop that
//! some lanes quit before others.

use std::collections::BTreeMap;

use oclemu_ir::cfg::{Cfg, LoopId};
use oclemu_ir::{AddressSpace, BlockId, ImageOp, Query, Value};

use crate::graph::{Graph, Invariant, Kind, Node};
use crate::{Action, Effects, Settings, StepKind, TooLarge};

/// The blocks that following all splits may visit. Past that, lanes are taken to meet wherever
/// they could, which only makes more values vary.
const MAX_FOLLOWED: usize = 1 << 22;

pub struct Divergence {
    varying: Vec<bool>,
    /// Blocks that lanes reach along different edges, or at different times.
    divergent_joins: Vec<bool>,
    split: Vec<bool>,
    followed: usize,
}

impl Divergence {
    pub fn varies(&self, value: Value) -> bool {
        self.varying.get(value.index()) == Some(&true)
    }

    /// Notes a value that was made after the analysis.
    pub fn add(&mut self, value: Value, varies: bool) {
        self.varying.resize(self.varying.len().max(value.index() + 1), false);
        self.varying[value.index()] = varies;
    }

    pub fn is_divergent_join(&self, block: BlockId) -> bool {
        self.divergent_joins[block.index()]
    }

    /// Whether any branch can split the lanes.
    pub fn splits(&self) -> bool {
        self.split.contains(&true)
    }
}

pub fn analyze(graph: &Graph, cfg: &Cfg, effects: &Effects) -> Result<Divergence, TooLarge> {
    let mut result = Divergence {
        varying: vec![false; graph.value_count()],
        divergent_joins: vec![false; graph.blocks.len()],
        split: vec![false; graph.blocks.len()],
        followed: 0,
    };
    if graph.settings.single_lane() {
        return Ok(result);
    }
    for (index, varying) in result.varying.iter_mut().enumerate() {
        *varying = match graph.as_invariant(Value::new(index)) {
            Some(Invariant::Query(query, axis)) => query_varies(query, axis, &graph.settings),
            other => other == Some(Invariant::Column),
        };
    }
    graph.varying_parameters.iter().for_each(|value| result.varying[value.index()] = true);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        graph.spend_on_each(2)?;
        for &block in &cfg.order.blocks {
            for (index, parameter) in graph[block].parameters.iter().enumerate() {
                let mut edges = cfg.order.predecessors(block).iter();
                let varies = result.is_divergent_join(block)
                    || edges.any(|&(source, edge)| {
                        result.varies(graph[source].edges[edge].arguments[index])
                    });
                changed |=
                    varies && !std::mem::replace(&mut result.varying[parameter.index()], true);
            }
            for node in &graph[block].nodes {
                if is_source_of_divergence(graph, node, effects)
                    || node.operands.iter().any(|&operand| result.varies(operand))
                {
                    for value in &node.results {
                        changed |= !std::mem::replace(&mut result.varying[value.index()], true);
                    }
                }
            }
            if graph[block].condition.is_some_and(|condition| result.varies(condition))
                && !std::mem::replace(&mut result.split[block.index()], true)
                && result.followed <= MAX_FOLLOWED
            {
                result.follow_split(graph, cfg, block);
                if result.followed > MAX_FOLLOWED {
                    result.assume_all_joins_diverge(cfg);
                    changed = true;
                }
            }
        }
    }
    Ok(result)
}

fn query_varies(query: Query, axis: u8, settings: &Settings) -> bool {
    let by_group = settings.packed && axis == 0;
    match query {
        Query::LocalId => settings.wide_axes[usize::from(axis)],
        Query::GlobalId => settings.wide_axes[usize::from(axis)] || by_group,
        Query::GroupId => by_group,
        Query::SubGroupId | Query::SubGroupLocalId | Query::SubGroupSize => true,
        _ => false,
    }
}

fn is_source_of_divergence(graph: &Graph, node: &Node, effects: &Effects) -> bool {
    match node.kind {
        Kind::Step(StepKind::Memory(memory)) if memory.action == Action::Load => {
            let space = match graph.as_invariant(node.operands[0]) {
                Some(Invariant::Object(object, _)) => graph.slot(object).space,
                Some(Invariant::Argument(_)) if memory.access.space == AddressSpace::Generic => {
                    AddressSpace::Local
                }
                _ => memory.access.space,
            };
            // Lanes that took turns at a lock have loaded at different times when they meet again.
            let takes_turns = effects.may_spin && effects.synchronizes;
            match space {
                AddressSpace::Constant => false,
                AddressSpace::Global => takes_turns,
                AddressSpace::Local => takes_turns || graph.settings.packed,
                AddressSpace::Private | AddressSpace::Generic => true,
            }
        }
        Kind::Step(StepKind::Image(ImageOp::Query(_))) | Kind::Receive => false,
        kind => !kind.is_pure(),
    }
}

impl Divergence {
    fn follow_split(&mut self, graph: &Graph, cfg: &Cfg, branch: BlockId) {
        // The positions where lanes wait. Each has a label for the path that led there, so two
        // labels at one block make it a join.
        let mut front = BTreeMap::new();
        for (side, edge) in graph[branch].edges.iter().enumerate() {
            self.arrive(cfg, &mut front, edge.to, u32::MAX - side as u32);
        }
        while front.len() > 1
            && let Some((position, label)) = front.pop_first()
        {
            self.followed += 1;
            let block = cfg.order.blocks[position as usize];
            for edge in &graph[block].edges {
                if cfg.order.position(edge.to) > position {
                    self.arrive(cfg, &mut front, edge.to, label);
                } else if let Some(id) = cfg.loop_of(block)
                    && cfg.contains(id, branch)
                {
                    self.mark_divergent_exits(graph, cfg, &mut front, id);
                }
            }
        }
    }

    /// Marks every join and every exit of a loop.
    fn assume_all_joins_diverge(&mut self, cfg: &Cfg) {
        for &block in &cfg.order.blocks {
            self.divergent_joins[block.index()] |= match *cfg.order.predecessors(block) {
                [] => false,
                [(source, _)] => cfg.loops_left(source, block).next().is_some(),
                _ => !cfg.order.is_header(block),
            };
        }
    }

    fn arrive(&mut self, cfg: &Cfg, front: &mut BTreeMap<u32, u32>, block: BlockId, label: u32) {
        let waiting = front.entry(cfg.order.position(block)).or_insert(label);
        if *waiting != label {
            *waiting = block.0;
            self.divergent_joins[block.index()] = true;
        }
    }

    /// Some lanes go round the loop again while others wait beyond it.
    fn mark_divergent_exits(
        &mut self,
        graph: &Graph,
        cfg: &Cfg,
        front: &mut BTreeMap<u32, u32>,
        id: LoopId,
    ) {
        self.followed += cfg.body(id).len();
        let targets =
            cfg.body(id).iter().flat_map(|&block| &graph[block].edges).map(|edge| edge.to);
        for exit in targets.filter(|&target| !cfg.contains(id, target)) {
            self.divergent_joins[exit.index()] = true;
            front.insert(cfg.order.position(exit), exit.0);
        }
    }
}
