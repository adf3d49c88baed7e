//! Gives each value a register, by linear scan over the order of the blocks.
//!
//! A value holds its register from its first write to its last read, whichever lanes those are
//! for. A parameter shares one with an argument where that is safe, which saves the move.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use oclemu_ir::cfg::Cfg;
use oclemu_ir::{BlockId, Value};
use rustc_hash::FxHashMap;

use crate::divergence::Divergence;
use crate::graph::{Graph, Kind, Width};
use crate::linker::{Depth, Linker};
use crate::{Class, Register, StepKind};

pub struct Assignment {
    /// The registers that the routine and its callees use.
    pub depth: Depth,
    /// `None` for a value that the routine does not have or use.
    pub of_value: Vec<Option<Register>>,
    /// Parameters that must be written with masked moves alone.
    pub shares_with_argument: Vec<bool>,
}

/// The values that share a register are held over one range.
#[derive(Clone, Copy)]
struct LiveRange {
    start: u32,
    end: u32,
    /// The last write that may change inactive lanes.
    last_clobber: u32,
}

/// Positions in a block: its nodes take two each, a read and a write, and so do its edges.
#[derive(Clone, Copy, Default)]
struct Positions {
    start: u32,
    branch: u32,
}

impl Positions {
    /// Where an edge's moves read. They write one later.
    fn edge(self, index: usize) -> u32 {
        self.branch + 2 + 2 * index as u32
    }
}

struct Allocator<'a> {
    graph: &'a Graph<'a>,
    cfg: &'a Cfg,
    divergence: &'a Divergence,
    positions: Vec<Positions>,
    ranges: Vec<Option<LiveRange>>,
    leaders: Vec<Value>,
    shares_with_argument: Vec<bool>,
}

/// `tests` holds the operands of each block's branch.
pub fn assign(
    graph: &Graph,
    cfg: &Cfg,
    divergence: &Divergence,
    tests: &FxHashMap<BlockId, [Value; 2]>,
    linker: &mut Linker,
) -> Assignment {
    let count = graph.value_count();
    let mut allocator = Allocator {
        graph,
        cfg,
        divergence,
        positions: vec![Positions::default(); graph.blocks.len()],
        ranges: vec![None; count],
        leaders: (0..count).map(Value::new).collect(),
        shares_with_argument: vec![false; count],
    };
    allocator.number();
    allocator.measure(tests);
    allocator.coalesce();
    allocator.scan(linker)
}

impl Allocator<'_> {
    fn number(&mut self) {
        let mut start = 2;
        for &block in &self.cfg.order.blocks {
            let positions =
                Positions { start, branch: start + 2 * self.graph[block].nodes.len() as u32 };
            self.positions[block.index()] = positions;
            start = positions.edge(2);
        }
    }

    fn measure(&mut self, tests: &FxHashMap<BlockId, [Value; 2]>) {
        let (graph, cfg) = (self.graph, self.cfg);
        let defining_blocks = graph.defining_blocks(&cfg.order);
        let prologue = graph[BlockId(0)].nodes.iter().position(|node| node.kind == Kind::Body);
        let body = prologue.map_or(0, |nodes| self.positions[0].start + 2 * nodes as u32);
        for &block in &cfg.order.blocks {
            let positions = self.positions[block.index()];
            if let Some(&(source, edge)) = cfg.order.predecessors(block).first() {
                // Lanes that have left a loop keep their values while the others go round again.
                let loop_start = cfg
                    .loops_left(source, block)
                    .last()
                    .map(|id| self.positions[cfg.loops[id.index()].header.index()].start);
                let start = loop_start.unwrap_or(self.positions[source.index()].edge(edge) + 1);
                for parameter in &graph[block].parameters {
                    self.ranges[parameter.index()] = Some(LiveRange {
                        start,
                        end: positions.start,
                        last_clobber: positions.start,
                    });
                }
            }
            let read = |this: &mut Self, value: Value, position: u32| {
                // A value from outside a loop is needed again in the next iteration.
                let around = cfg.loops_around(block).take_while(|&id| {
                    defining_blocks[value.index()].is_some_and(|home| !cfg.contains(id, home))
                });
                let end = around.last().map_or(position, |id| {
                    this.positions[cfg.loops[id.index()].latch.index()].edge(1)
                });
                let forever = LiveRange { start: 0, end: u32::MAX, last_clobber: 0 };
                let range = this.ranges[value.index()].get_or_insert(forever);
                // What the prologue made is needed again in the next batch.
                range.end = if range.start < body && position > body {
                    u32::MAX
                } else {
                    range.end.max(end)
                };
            };
            for (node, position) in graph[block].nodes.iter().zip((positions.start..).step_by(2)) {
                // Only an operation reads all of a lane's operands before it writes.
                let in_place =
                    matches!(node.kind, Kind::Step(StepKind::Op(..) | StepKind::Address(..)));
                node.operands
                    .iter()
                    .for_each(|&operand| read(self, operand, position + u32::from(!in_place)));
                let written = LiveRange {
                    start: position + 1,
                    end: position + 1,
                    last_clobber: position + 1,
                };
                node.results.iter().for_each(|result| self.ranges[result.index()] = Some(written));
            }
            tests
                .get(&block)
                .into_iter()
                .flatten()
                .for_each(|&operand| read(self, operand, positions.branch));
            for (index, edge) in graph[block].edges.iter().enumerate() {
                edge.arguments
                    .iter()
                    .for_each(|&argument| read(self, argument, positions.edge(index)));
            }
        }
    }

    fn coalesce(&mut self) {
        let (graph, cfg) = (self.graph, self.cfg);
        for &block in &cfg.order.blocks {
            let edges = cfg.order.predecessors(block);
            for (index, &parameter) in graph[block].parameters.iter().enumerate() {
                let moves: Vec<_> = edges
                    .iter()
                    .map(|&(source, edge)| {
                        (
                            graph[source].edges[edge].arguments[index],
                            self.positions[source.index()].edge(edge),
                        )
                    })
                    .collect();
                if cfg.order.is_header(block) {
                    let (argument, position) = moves[0];
                    if self.range(argument).end <= position {
                        self.merge(parameter, argument);
                    }
                } else if moves.len() > 1 {
                    self.coalesce_join(parameter, block, &moves);
                }
            }
            if let Some(id) = cfg.loop_of(block)
                && cfg.loops[id.index()].latch == block
            {
                self.coalesce_latch(block, cfg.loops[id.index()].header);
            }
        }
    }

    /// An argument that dies before the join can stay where it is: masked moves bring in the others.
    fn coalesce_join(&mut self, parameter: Value, join: BlockId, moves: &[(Value, u32)]) {
        let can_mask = self.divergence.varies(parameter) || !self.divergence.splits();
        let second = moves.iter().find(|&&(other, _)| other != moves[0].0);
        for &(argument, _) in moves {
            let range = self.range(argument);
            let first_other = if argument == moves[0].0 { second } else { moves.first() };
            let first_other = first_other.map_or(u32::MAX, |&(_, position)| position);
            let is_free = if can_mask {
                range.end < self.positions[join.index()].start
            } else {
                range.end <= first_other
            };
            if is_free
                && (range.last_clobber < moves[0].1 || !self.divergence.splits())
                && self.merge(parameter, argument)
            {
                self.shares_with_argument[parameter.index()] = true;
                return;
            }
        }
    }

    /// The next iteration's value can replace this one's if it is made after the last use.
    fn coalesce_latch(&mut self, latch: BlockId, header: BlockId) {
        let written = self.positions[latch.index()].edge(0) + 1;
        for (&parameter, &argument) in
            self.graph[header].parameters.iter().zip(&self.graph[latch].edges[0].arguments)
        {
            if self.range(parameter).end < self.range(argument).start {
                self.merge(parameter, argument);
            }
        }
        for &parameter in &self.graph[header].parameters {
            let range = self.range(parameter);
            let leader = self.leader(parameter);
            self.ranges[leader.index()] =
                Some(LiveRange { end: range.end.max(written), last_clobber: written, ..range });
        }
    }

    fn merge(&mut self, parameter: Value, argument: Value) -> bool {
        if self.graph.as_invariant(argument).is_some()
            || self.class(parameter) != self.class(argument)
        {
            return false;
        }
        let (a, b) = (self.range(parameter), self.range(argument));
        let (leader, follower) = (self.leader(argument), self.leader(parameter));
        self.ranges[follower.index()] = None;
        self.ranges[leader.index()] = Some(LiveRange {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
            last_clobber: a.last_clobber.max(b.last_clobber),
        });
        self.leaders[follower.index()] = leader;
        true
    }

    fn leader(&mut self, mut value: Value) -> Value {
        while self.leaders[value.index()] != value {
            self.leaders[value.index()] = self.leaders[self.leaders[value.index()].index()];
            value = self.leaders[value.index()];
        }
        value
    }

    fn range(&mut self, value: Value) -> LiveRange {
        let leader = self.leader(value);
        self.ranges[leader.index()].expect("every value in use has been measured")
    }

    fn class(&self, value: Value) -> Class {
        match self.graph.width(value) {
            _ if !self.divergence.varies(value) => Class::Uniform,
            Width::Narrow => Class::Narrow,
            Width::Wide => Class::Wide,
            Width::Pattern => Class::Pattern,
        }
    }

    fn scan(mut self, linker: &mut Linker) -> Assignment {
        let mut ranges: Vec<_> = self
            .ranges
            .iter()
            .enumerate()
            .filter_map(|(index, range)| Some((Value::new(index), (*range)?)))
            .collect();
        ranges.sort_by_key(|(_, range)| range.start);
        let mut depth = linker.depth_of(self.graph.calls().map(|(callee, _)| callee));
        let mut of_value = vec![None; self.ranges.len()];
        let mut held: BinaryHeap<Reverse<(u32, Register)>> = BinaryHeap::new();
        // Last freed, first reused: that register is still in the cache.
        let mut free: [Vec<Register>; 4] = Default::default();
        for (value, range) in ranges {
            while let Some(&Reverse((end, register))) = held.peek()
                && end < range.start
            {
                held.pop();
                free[linker.parts.registers[register.index()] as usize].push(register);
            }
            let class = self.class(value);
            if let Some(input) = self.graph.as_input(value) {
                of_value[value.index()] = Some(linker.input(input, class));
                continue;
            }
            let register = free[class as usize]
                .pop()
                .unwrap_or_else(|| linker.push_register(class, &mut depth));
            held.push(Reverse((range.end, register)));
            of_value[value.index()] = Some(register);
        }
        for index in 0..of_value.len() {
            of_value[index] = of_value[self.leader(Value::new(index)).index()];
        }
        Assignment { depth, of_value, shares_with_argument: self.shares_with_argument }
    }
}
