//! Lays the blocks out as steps, with moves in place of parameters.

use oclemu_ir::cfg::Cfg;
use oclemu_ir::{BlockId, FunctionId, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::divergence::Divergence;
use crate::graph::{Graph, Kind, Node};
use crate::linker::{Linker, Signature};
use crate::registers::{self, Assignment};
use crate::routines::Lowered;
use crate::{
    Action, Class, FrameId, Input, Memory, Register, Routine, RoutineId, SiteId, Step, StepKind,
    TooLarge, effects,
};

/// Appends a routine to the plan. Those that it calls are there already.
pub fn schedule(routine: Lowered, linker: &mut Linker) -> Result<(), TooLarge> {
    let Lowered { mut graph, ref cfg, ref divergence } = routine;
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
    let assignment = registers::assign(&graph, cfg, divergence, &tests, linker);
    let link = (!graph.is_kernel()).then(|| linker.new_register(Class::Uniform));
    let mut writer = Writer {
        graph: &graph,
        cfg,
        divergence,
        assignment,
        linker,
        use_counts,
        spare: [None; 3],
        results: Vec::new(),
    };
    let first = writer.next_step();
    let mut starts = vec![0; graph.blocks.len()];
    let mut unresolved = Vec::new();
    for &block in &cfg.order.blocks {
        starts[block.index()] = writer.next_step();
        writer.write_nodes(&graph[block].nodes);
        let site = graph[block].site;
        match (graph[block].edges.len(), link) {
            (0, None) => writer.push(StepKind::Return, &[], &[], site),
            (0, Some(link)) => writer.push_step(StepKind::Resume, &[link], &[], site),
            (1, _) => unresolved.extend(writer.write_jump(block, 0, true)),
            _ => writer.write_branch(block, comparisons[&block], tests[&block], &mut unresolved),
        }
    }
    for Unresolved { step, side, block } in unresolved {
        *target_mut(&mut writer.linker.parts.steps[step as usize], side) = starts[block.index()];
    }
    writer.finish(first, link);
    Ok(())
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

/// One of a step's targets, which is the start of `block`.
struct Unresolved {
    step: u32,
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
    assignment: Assignment,
    linker: &'a mut Linker,
    use_counts: Vec<u32>,
    /// A register of each class, for moves that form a cycle.
    spare: [Option<Register>; 3],
    /// Where the routine leaves what it returns.
    results: Vec<Register>,
}

impl Writer<'_> {
    fn next_step(&self) -> u32 {
        self.linker.parts.steps.len() as u32
    }

    /// Records the routine, for its callers and in the plan.
    fn finish(self, first: u32, link: Option<Register>) {
        let is_read = |value: &Value| self.use_counts[value.index()] > 0;
        let parameters: Vec<_> = self
            .graph
            .parameters
            .iter()
            .map(|it| Some(self.register(it.filter(is_read)?)))
            .collect();
        let (function, steps) = (self.graph.function, first..self.next_step());
        let parts = &mut self.linker.parts;
        if link.is_none() && first > 0 {
            parts.steps[0].kind = StepKind::Jump { target: first };
        }
        let routine = RoutineId::new(parts.routines.len());
        parts.links[function.index()] = link;
        parts.routines.push(Routine {
            function,
            steps,
            parameters: parameters.iter().flatten().copied().collect(),
        });
        let signature =
            Signature { routine, parameters, results: self.results, depth: self.assignment.depth };
        self.linker.signatures.insert(function, signature);
    }

    /// All nodes of a block run for the same lanes, so one step can count for all its marks.
    fn write_nodes(&mut self, nodes: &[Node]) {
        let mut count = None;
        for node in nodes {
            let Kind::Mark(mark) = node.kind else {
                self.write_node(node);
                continue;
            };
            let index = *count.get_or_insert_with(|| {
                let index = self.linker.parts.marks.len();
                self.linker.parts.marks.push(Vec::new());
                self.push(StepKind::Count(index as u32), &[], &[], node.site);
                index
            });
            self.linker.parts.marks[index].push((mark, node.site));
        }
    }

    /// The callee's registers are none of ours, so the moves need no mask and no order.
    fn write_call(&mut self, callee: FunctionId, node: &Node) {
        let copy = StepKind::Move { masked: false };
        let signature = &self.linker.signatures[&callee];
        let (routine, results) = (signature.routine, signature.results.clone());
        for (parameter, &argument) in signature.parameters.clone().into_iter().zip(&node.operands) {
            if let Some(parameter) = parameter {
                self.push_step(copy, &[self.register(argument)], &[parameter], node.site);
            }
        }
        let link = self.linker.parts.links[callee.index()];
        self.push_step(StepKind::Call(routine), &[], link.as_slice(), node.site);
        for (index, &result) in node.results.iter().enumerate() {
            if self.use_counts[result.index()] > 0 {
                let from = results.get(index).copied();
                let from =
                    from.unwrap_or_else(|| self.linker.input(Input::Const(0), Class::Uniform));
                self.push_step(copy, &[from], &[self.register(result)], node.site);
            }
        }
    }

    fn write_node(&mut self, node: &Node) {
        let kind = match node.kind {
            Kind::Step(StepKind::Enter | StepKind::Leave) if !self.marks_calls(node.site) => return,
            Kind::Step(StepKind::Pattern { .. }) if !self.divergence.varies(node.results[0]) => {
                return;
            }
            // The race check learns from its result whether a compare-and-swap has written.
            Kind::Step(
                kind @ StepKind::Memory(Memory { action: Action::Atomic { op, .. }, .. }),
            ) if op != oclemu_ir::AtomicOp::CompareExchange
                && !effects::polls_atomic(node, &self.use_counts) =>
            {
                return self.push(kind, &node.operands, &[], node.site);
            }
            Kind::Step(kind) => kind,
            Kind::Declare(object) => {
                let slot = self.graph.objects[object.index()].slot;
                if !self.linker.parts.slots[slot.index()].in_memory {
                    return;
                }
                StepKind::Declare(slot)
            }
            Kind::Call(callee) => return self.write_call(callee, node),
            Kind::Return => {
                return self.results = node.operands.iter().map(|&it| self.register(it)).collect();
            }
            Kind::Mark(_) | Kind::Receive => return,
            Kind::Body => return self.linker.parts.body = self.next_step(),
            Kind::Offset { .. } => unreachable!("offsets have become arithmetic"),
        };
        self.push(kind, &node.operands, &node.results, node.site);
    }

    /// Whether the executor must know when the site's function runs, to find a use after return.
    fn marks_calls(&self, site: SiteId) -> bool {
        let (parts, settings) = (&self.linker.parts, self.graph.settings);
        let is_kernel = parts.sites[site.index()].frame == FrameId(0);
        !settings.optimizes()
            || settings.check_memory
                && !is_kernel
                && self.linker.has_memory[parts.function_at(site).index()]
    }

    /// An edge with moves gets steps of its own, right after the branch.
    fn write_branch(
        &mut self,
        block: BlockId,
        (test, ty): (Op, Scalar),
        operands: [Value; 2],
        unresolved: &mut Vec<Unresolved>,
    ) {
        let step = self.next_step();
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
                *target_mut(&mut self.linker.parts.steps[step as usize], side) = self.next_step();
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
                    may_spin: nodes
                        .any(|node| effects::polls(node, &self.use_counts, &self.linker.polling)),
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
        Some(Unresolved { step: self.next_step() - 1, side: 0, block: to })
    }

    fn moves(&self, block: BlockId, index: usize) -> Vec<Move> {
        let edge = &self.graph[block].edges[index];
        let predecessors = self.cfg.order.predecessors(edge.to);
        let is_first_of_join = predecessors.len() > 1 && predecessors[0] == (block, index);
        let pairs = self.graph[edge.to].parameters.iter().zip(&edge.arguments);
        let moves = pairs.map(|(&parameter, &argument)| {
            let holds_others = self.divergence.is_divergent_join(edge.to) && !is_first_of_join;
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
                    let to = self.spare(self.linker.parts.registers[from.index()]);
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
            self.push_step(kind, &[next.from], &[next.to], site);
        }
    }

    fn spare(&mut self, class: Class) -> Register {
        let depth = &mut self.assignment.depth;
        *self.spare[class as usize].get_or_insert_with(|| self.linker.push_register(class, depth))
    }

    fn push(&mut self, kind: StepKind, operands: &[Value], results: &[Value], site: SiteId) {
        let registers =
            |values: &[Value]| values.iter().map(|&value| self.register(value)).collect();
        let step = Step { kind, operands: registers(operands), results: registers(results), site };
        self.linker.parts.steps.push(step);
    }

    fn push_step(
        &mut self,
        kind: StepKind,
        operands: &[Register],
        results: &[Register],
        site: SiteId,
    ) {
        let step = Step { kind, operands: operands.into(), results: results.into(), site };
        self.linker.parts.steps.push(step);
    }

    fn register(&self, value: Value) -> Register {
        self.assignment.of_value[value.index()].expect("every value in use has a register")
    }
}
