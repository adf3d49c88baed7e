//! Lays the blocks out as steps, with moves in place of parameters.

use oclemu_ir::cfg::Cfg;
use oclemu_ir::{BlockId, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::divergence::Divergence;
use crate::graph::{Fixed, Graph, Kind, Node};
use crate::registers::{self, Assignment};
use crate::{
    Action, Class, Effects, Fidelity, Input, Mark, Memory, Plan, Register, SiteId, Step, StepKind,
    TooLarge, effects,
};

pub fn schedule(
    mut graph: Graph,
    cfg: &Cfg,
    divergence: &Divergence,
    effects: Effects,
) -> Result<Plan, TooLarge> {
    // Ordering the moves at the end of a loop may look at all of them for each.
    let carried = cfg.loops.iter().map(|it| graph[it.header].parameters.len());
    graph.spend(carried.map(|count| count * count / 4).sum())?;
    let use_counts = effects::use_counts(&graph);
    let mut comparisons = FxHashMap::default();
    let mut tests = FxHashMap::default();
    for &block in &cfg.order.blocks {
        if let Some((comparison, operands)) = take_test(&mut graph, block, &use_counts) {
            comparisons.insert(block, comparison);
            tests.insert(block, operands);
        }
    }
    let mut assignment = registers::assign(&graph, cfg, divergence, &tests);
    let inputs = inputs(&mut graph, &assignment);
    let mut has_memory =
        vec![graph.settings.fidelity == Fidelity::Debug; graph.module.functions.len()];
    graph.slots.iter().for_each(|slot| has_memory[slot.function.index()] |= slot.in_memory);

    let mut writer = Writer {
        graph: &graph,
        cfg,
        divergence,
        assignment: &mut assignment,
        has_memory,
        use_counts,
        spare: [None; 3],
        steps: Vec::new(),
        marks: Vec::new(),
        body: 0,
    };
    let mut starts = vec![0; graph.blocks.len()];
    let mut unresolved = Vec::new();
    for &block in &cfg.order.blocks {
        starts[block.index()] = writer.steps.len() as u32;
        writer.write_nodes(&graph[block].nodes);
        match graph[block].edges.len() {
            0 => writer.push(StepKind::Return, &[], &[], graph[block].site),
            1 => unresolved.extend(writer.write_jump(block, 0, true)),
            _ => writer.write_branch(block, comparisons[&block], tests[&block], &mut unresolved),
        }
    }
    let Writer { mut steps, marks, body, .. } = writer;
    for Unresolved { step, side, block } in unresolved {
        *target_mut(&mut steps[step], side) = starts[block.index()];
    }
    let Graph { sites, frames, slots, first_slots, printf_arguments, .. } = graph;
    Ok(Plan {
        steps,
        body,
        registers: assignment.classes,
        inputs,
        sites,
        frames,
        slots,
        first_slots,
        printf_arguments,
        marks,
        effects,
    })
}

/// What a block's branch compares. A comparison that serves only the branch becomes part of it.
fn take_test(
    graph: &mut Graph,
    block: BlockId,
    use_counts: &[u32],
) -> Option<((Op, Scalar), [Value; 2])> {
    let condition = graph[block].condition?;
    if let Some(index) =
        graph[block].nodes.iter().rposition(|node| node.results.first() == Some(&condition))
        && let Kind::Step(StepKind::Op(op, ty)) = graph[block].nodes[index].kind
        && (matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le) || op == Op::cast(Scalar::Bool))
        && graph.settings.optimizes()
        && use_counts[condition.index()] == 1
    {
        let node = graph[block].nodes.remove(index);
        return Some(match node.operands[..] {
            [a, b] => ((op, ty), [a, b]),
            _ => ((Op::Ne, ty), [node.operands[0], graph.constant(0)]),
        });
    }
    Some(((Op::Ne, Scalar::U32), [condition, graph.constant(0)]))
}

/// Also notes which variables are still in memory: those whose address is in use.
fn inputs(graph: &mut Graph, assignment: &Assignment) -> Vec<(Register, Input)> {
    let mut inputs = Vec::new();
    for (index, &register) in assignment.of_value.iter().enumerate() {
        let (Some(register), Some(fixed)) = (register, graph.fixed(Value::new(index))) else {
            continue;
        };
        let input = match fixed {
            Fixed::Const(bits) => Input::Const(bits),
            Fixed::Argument(index) => Input::Argument(index),
            Fixed::Query(query, axis) => Input::Query(query, axis),
            Fixed::Global(global, offset) => Input::Global(global, offset),
            Fixed::Unset(slot) => Input::Unset(slot),
            Fixed::Origin(axis) => Input::Origin(axis),
            Fixed::Column => Input::Column,
            Fixed::Object(object, offset) => {
                let slot = graph.objects[object.index()].slot;
                graph.slots[slot.index()].in_memory = true;
                Input::Slot(slot, offset)
            }
        };
        inputs.push((register, input));
    }
    if graph.settings.fidelity == Fidelity::Debug {
        for slot in &mut graph.slots {
            slot.in_memory = graph.module.functions[slot.function.index()].variables
                [slot.variable.index()]
            .global
            .is_none();
        }
    }
    inputs
}

/// One of a step's targets, which is the start of `block`.
struct Unresolved {
    step: usize,
    side: usize,
    block: BlockId,
}

fn target_mut(step: &mut Step, side: usize) -> &mut u32 {
    match &mut step.kind {
        StepKind::Branch { otherwise, .. } if side == 1 => otherwise,
        StepKind::Branch { then: target, .. }
        | StepKind::Jump { target }
        | StepKind::Repeat { target, .. } => target,
        _ => unreachable!("only jumps and branches have targets"),
    }
}

struct Move {
    to: Register,
    from: Register,
    masked: bool,
}

struct Writer<'a> {
    graph: &'a Graph<'a>,
    cfg: &'a Cfg,
    divergence: &'a Divergence,
    assignment: &'a mut Assignment,
    /// For each function, whether its calls are marked.
    has_memory: Vec<bool>,
    use_counts: Vec<u32>,
    /// A register of each class, for moves that form a cycle.
    spare: [Option<Register>; 3],
    steps: Vec<Step>,
    marks: Vec<Vec<(Mark, SiteId)>>,
    body: u32,
}

impl Writer<'_> {
    /// All nodes of a block run for the same lanes, so one step can count for all its marks.
    fn write_nodes(&mut self, nodes: &[Node]) {
        let index = self.marks.len();
        for node in nodes {
            match (node.kind, self.marks.get_mut(index)) {
                (Kind::Mark(mark), Some(marks)) => marks.push((mark, node.site)),
                (Kind::Mark(mark), None) => {
                    self.marks.push(vec![(mark, node.site)]);
                    self.push(StepKind::Count(index as u32), &[], &[], node.site);
                }
                _ => self.write_node(node),
            }
        }
    }

    fn write_node(&mut self, node: &Node) {
        let kind = match node.kind {
            Kind::Step(StepKind::Enter | StepKind::Leave) if !self.marks_calls(node.site) => return,
            Kind::Step(StepKind::Pattern { .. }) if !self.divergence.varies(node.results[0]) => {
                return;
            }
            Kind::Step(kind @ StepKind::Memory(Memory { action: Action::Atomic { .. }, .. }))
                if !effects::polls_atomic(node, &self.use_counts) =>
            {
                return self.push(kind, &node.operands, &[], node.site);
            }
            Kind::Step(kind) => kind,
            Kind::Declare(object) if self.graph.slot(object).in_memory => {
                StepKind::Declare(self.graph.objects[object.index()].slot)
            }
            Kind::Declare(_) | Kind::Mark(_) => return,
            Kind::Body => return self.body = self.steps.len() as u32,
            Kind::Offset { .. } => unreachable!("offsets have become arithmetic"),
        };
        self.push(kind, &node.operands, &node.results, node.site);
    }

    fn marks_calls(&self, site: SiteId) -> bool {
        let frame = self.graph.frames[self.graph.sites[site.index()].frame.index()];
        let settings = self.graph.settings;
        self.has_memory[frame.function.index()]
            && (settings.fidelity == Fidelity::Debug
                || (settings.check_memory && frame.call.is_some()))
    }

    /// An edge with moves gets steps of its own, right after the branch.
    fn write_branch(
        &mut self,
        block: BlockId,
        (test, ty): (Op, Scalar),
        operands: [Value; 2],
        unresolved: &mut Vec<Unresolved>,
    ) {
        let step = self.steps.len();
        self.push(
            StepKind::Branch { test, ty, then: 0, otherwise: 0 },
            &operands,
            &[],
            self.graph[block].site,
        );
        for (side, edge) in self.graph[block].edges.iter().enumerate() {
            if self.moves(block, side).is_empty() {
                unresolved.push(Unresolved { step, side, block: edge.to });
            } else {
                *target_mut(&mut self.steps[step], side) = self.steps.len() as u32;
                unresolved.extend(self.write_jump(block, side, false));
            }
        }
    }

    fn write_jump(
        &mut self,
        block: BlockId,
        edge: usize,
        may_fall_through: bool,
    ) -> Option<Unresolved> {
        let (order, site) = (&self.cfg.order, self.graph[block].site);
        self.write_moves(self.moves(block, edge), site);
        let to = self.graph[block].edges[edge].to;
        // A jump also picks up the lanes that wait at its target.
        let none_wait =
            !self.divergence.splits() || order.predecessors(to).len() == 1 || order.is_header(to);
        if may_fall_through && none_wait && order.position(to) == order.position(block) + 1 {
            return None;
        }
        let kind = match self.cfg.loop_of(to) {
            Some(id) if order.position(to) <= order.position(block) => {
                let mut nodes =
                    self.cfg.body(id).iter().flat_map(|&block| &self.graph[block].nodes);
                StepKind::Repeat {
                    target: 0,
                    may_spin: nodes.any(|node| effects::polls_atomic(node, &self.use_counts)),
                }
            }
            _ => StepKind::Jump { target: 0 },
        };
        let site = if matches!(kind, StepKind::Repeat { .. }) && self.graph[to].condition.is_some()
        {
            self.graph[to].site
        } else {
            site
        };
        self.push(kind, &[], &[], site);
        Some(Unresolved { step: self.steps.len() - 1, side: 0, block: to })
    }

    fn moves(&self, block: BlockId, index: usize) -> Vec<Move> {
        let edge = &self.graph[block].edges[index];
        let predecessors = self.cfg.order.predecessors(edge.to);
        let is_first_of_join = predecessors.len() > 1 && predecessors[0] == (block, index);
        let pairs = self.graph[edge.to].parameters.iter().zip(&edge.arguments);
        let moves = pairs.map(|(&parameter, &argument)| {
            let holds_others = self.divergence.is_mixed(edge.to) && !is_first_of_join;
            let masked = holds_others || self.assignment.shares_with_argument[parameter.index()];
            Move { to: self.register(parameter), from: self.register(argument), masked }
        });
        moves.filter(|each| each.to != each.from).collect()
    }

    /// Orders moves that take place at once, so that none overwrites the source of another.
    fn write_moves(&mut self, mut moves: Vec<Move>, site: SiteId) {
        let mut readers: FxHashMap<Register, u32> = FxHashMap::default();
        moves.iter().for_each(|each| *readers.entry(each.from).or_default() += 1);
        while !moves.is_empty() {
            let next = match moves
                .iter()
                .rposition(|each| readers.get(&each.to).is_none_or(|&count| count == 0))
            {
                Some(ready) => moves.swap_remove(ready),
                None => {
                    let from = moves[0].to;
                    let to = self.spare(self.assignment.classes[from.index()]);
                    moves
                        .iter_mut()
                        .filter(|each| each.from == from)
                        .for_each(|each| each.from = to);
                    let count = readers.insert(from, 1).unwrap_or_default();
                    readers.insert(to, count);
                    Move { to, from, masked: false }
                }
            };
            readers.entry(next.from).and_modify(|count| *count -= 1);
            let kind = StepKind::Move { masked: next.masked };
            self.steps.push(Step {
                kind,
                operands: [next.from][..].into(),
                results: [next.to][..].into(),
                site,
            });
        }
    }

    fn spare(&mut self, class: Class) -> Register {
        *self.spare[class as usize].get_or_insert_with(|| {
            self.assignment.classes.push(class);
            Register::new(self.assignment.classes.len() - 1)
        })
    }

    fn push(&mut self, kind: StepKind, operands: &[Value], results: &[Value], site: SiteId) {
        let registers =
            |values: &[Value]| values.iter().map(|&value| self.register(value)).collect();
        self.steps.push(Step {
            kind,
            operands: registers(operands),
            results: registers(results),
            site,
        });
    }

    fn register(&self, value: Value) -> Register {
        self.assignment.of_value[value.index()].expect("every value in use has a register")
    }
}
