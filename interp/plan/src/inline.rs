//! Builds the graph from the IR, with a copy of the callee for every call.

use std::cell::OnceCell;

use oclemu_ir::{
    self as ir, Access, BlockId, FunctionId, InstKind, Module, Op, Query, Scalar, Terminator, Type,
    TypeId, Types, Value, Values,
};
use oclemu_source::Span;
use rustc_hash::FxHashMap;

use crate::graph::{Aliases, Edge, Fixed, Graph, Kind, Node, Object, ObjectId, Width};
use crate::{
    Action, Frame, FrameId, Mark, Memory, Settings, Site, SiteId, Slot, SlotId, StepKind, TooLarge,
};

/// A call whose body is still to be copied.
struct Call {
    frame: Frame,
    arguments: Values,
    entry: BlockId,
    /// Takes the returned values as parameters.
    continuation: BlockId,
}

pub fn inline(module: &Module, settings: Settings, work: usize) -> Result<Graph<'_>, TooLarge> {
    let is_cut = module.functions.iter().any(|function| function.is_too_large);
    if is_cut || inlined_size(module) > ir::Function::MAX_SIZE {
        return Err(TooLarge::Instructions);
    }
    let mut graph = Graph::new(module, settings, work);
    declare_slots(&mut graph);
    let count = module.functions[module.entry.index()].parameters.len() as u32;
    let arguments =
        (0..count).map(|index| graph.fix(Fixed::Argument(index), Width::Wide)).collect();
    let (entry, continuation) = (graph.new_block(SiteId(0)), graph.new_block(SiteId(0)));
    let mut calls = vec![Call {
        frame: Frame { function: module.entry, call: None },
        arguments,
        entry,
        continuation,
    }];
    let mut aliases = Aliases::default();
    while let Some(call) = calls.pop() {
        Copier::new(&mut graph, &mut calls, &mut aliases, &call).copy(&call);
    }
    aliases.apply(&mut graph);
    Ok(graph)
}

fn inlined_size(module: &Module) -> usize {
    let mut sizes: Vec<Option<usize>> = vec![None; module.functions.len()];
    let mut pending = vec![module.entry];
    while let Some(&id) = pending.last() {
        let waiting = pending.len();
        let function = &module.functions[id.index()];
        // Each call also takes two blocks, and an object for each variable.
        let mut size = function.values.len() + function.blocks.len() + 2 + function.variables.len();
        for inst in function.insts() {
            size = size.saturating_add(inst.results.is_empty().into());
            if let InstKind::Call(callee) = inst.kind {
                match sizes[callee.index()] {
                    Some(callee_size) => size = size.saturating_add(callee_size),
                    None => pending.push(callee),
                }
            }
        }
        if pending.len() == waiting {
            sizes[id.index()] = Some(size);
            while pending.pop_if(|id| sizes[id.index()].is_some()).is_some() {}
        }
    }
    sizes[module.entry.index()].unwrap_or_default()
}

fn declare_slots(graph: &mut Graph) {
    let types = &graph.module.types;
    for (function_index, function) in graph.module.functions.iter().enumerate() {
        graph.first_slots.push(SlotId::new(graph.slots.len()));
        graph.slots.extend(function.variables.iter().enumerate().map(|(index, variable)| Slot {
            function: FunctionId::new(function_index),
            variable: ir::VariableId::new(index),
            space: variable.space,
            size: types.size(variable.ty),
            granule: largest_scalar(types, variable.ty),
            in_memory: false,
        }));
    }
}

fn largest_scalar(types: &Types, ty: TypeId) -> u32 {
    match types[ty] {
        Type::Array { element, .. } => largest_scalar(types, element),
        Type::Record(_) => types.align(ty).min(8) as u32,
        _ => types.values(ty).map_or(1, |(scalar, _)| scalar.bytes()),
    }
}

fn constants(function: &ir::Function) -> FxHashMap<Value, u64> {
    let constant = |inst: &ir::Inst| match inst.kind {
        InstKind::Const(bits) => Some((inst.results[0], bits)),
        _ => None,
    };
    function.insts().filter_map(constant).collect()
}

/// Copies one function into one frame.
struct Copier<'a, 'm> {
    graph: &'a mut Graph<'m>,
    calls: &'a mut Vec<Call>,
    aliases: &'a mut Aliases,
    function: &'m ir::Function,
    frame: FrameId,
    first_object: u32,
    first_value: u32,
    block: BlockId,
    /// The instruction that is being copied.
    origin: (BlockId, u32),
    /// The function's constants, gathered for its first `printf`.
    constants: OnceCell<FxHashMap<Value, u64>>,
}

impl<'a, 'm> Copier<'a, 'm> {
    fn new(
        graph: &'a mut Graph<'m>,
        calls: &'a mut Vec<Call>,
        aliases: &'a mut Aliases,
        call: &Call,
    ) -> Self {
        let function = &graph.module.functions[call.frame.function.index()];
        let frame = FrameId::new(graph.frames.len());
        graph.frames.push(call.frame);
        let first_object = graph.objects.len() as u32;
        let first_slot = graph.first_slots[call.frame.function.index()].0;
        let slots = first_slot..first_slot + function.variables.len() as u32;
        graph.objects.extend(slots.map(|slot| Object { slot: SlotId(slot), frame }));
        let first_value = graph.value_count() as u32;
        for &ty in &function.values {
            graph.new_value(Width::of(ty));
        }
        Self {
            graph,
            calls,
            aliases,
            function,
            frame,
            first_object,
            first_value,
            block: call.entry,
            origin: (BlockId(0), 0),
            constants: OnceCell::new(),
        }
    }

    fn copy(mut self, call: &Call) {
        let site = self.site(self.function.span);
        for (&parameter, &argument) in self.function.parameters.iter().zip(&call.arguments) {
            self.aliases.set(self.value(parameter), argument);
        }
        self.push_bare(Kind::Step(StepKind::Enter), site);
        for variable in crate::declarations::needed_at_entry(self.function, &self.graph.settings) {
            self.push_bare(Kind::Declare(self.object(variable)), site);
        }
        let blocks: Vec<_> =
            self.function.blocks.iter().map(|_| self.graph.new_block(site)).collect();
        self.graph[call.entry].edges.push(Edge::to(blocks[0]));

        for (index, source) in self.function.blocks.iter().enumerate() {
            self.block = blocks[index];
            self.origin = (BlockId::new(index), 0);
            if self.graph.settings.counts() {
                let site = self.site(source.span);
                self.push_bare(Kind::Mark(Mark::Block), site);
            }
            for inst in &source.insts {
                self.copy_inst(inst);
                self.origin.1 += 1;
            }
            let site = self.site(source.span);
            self.graph[self.block].site = site;
            self.graph[self.block].edges = match &source.terminator {
                Terminator::Jump(to) => vec![Edge::to(blocks[to.index()])],
                &Terminator::Branch { condition, then, otherwise } => {
                    self.graph[self.block].condition = Some(self.value(condition));
                    let then = self.mark_taken(blocks[then.index()], site);
                    vec![Edge::to(then), Edge::to(blocks[otherwise.index()])]
                }
                Terminator::Return(values) => {
                    self.push_bare(Kind::Step(StepKind::Leave), site);
                    let mut arguments = self.values(values).to_vec();
                    let zero = self.graph.constant(0);
                    arguments.resize(self.graph[call.continuation].parameters.len(), zero);
                    vec![Edge { to: call.continuation, arguments }]
                }
            };
        }
    }

    /// The block that a taken branch goes to: in a plan that counts, a mark before `target`.
    fn mark_taken(&mut self, target: BlockId, site: SiteId) -> BlockId {
        if !self.graph.settings.counts() {
            return target;
        }
        let block = self.graph.new_block(site);
        self.graph[block].nodes.push(Node::bare(Kind::Mark(Mark::Taken), site));
        self.graph[block].edges.push(Edge::to(target));
        block
    }

    fn copy_inst(&mut self, inst: &ir::Inst) {
        let settings = self.graph.settings;
        let (mut operands, results) = (self.values(&inst.operands), self.values(&inst.results));
        let step = match inst.kind {
            InstKind::Const(bits) => return self.define(inst, Fixed::Const(bits)),
            InstKind::GlobalAddress(global) => return self.define(inst, Fixed::Global(global, 0)),
            InstKind::VariableAddress(variable) => {
                let address = match self.function.variables[variable.index()].global {
                    Some(global) => Fixed::Global(global, 0),
                    None => Fixed::Object(self.object(variable), 0),
                };
                return self.define(inst, address);
            }
            InstKind::Query(query, axis) => return self.copy_query(inst, query, axis),
            InstKind::Inexact { .. } => return self.aliases.set(results[0], operands[0]),
            InstKind::Call(function) => return self.copy_call(inst, function),
            InstKind::Statement(_) if !settings.statements => return,
            InstKind::CheckSubscript { .. } if !settings.check_memory => return,
            InstKind::Offset { index, scale } => {
                let index = self.widen(&mut operands[1], index, inst.span);
                let site = self.site(inst.span);
                return self.push(Kind::Offset { index, scale }, operands, results, site);
            }
            InstKind::Declare(variable) => {
                let site = self.site(inst.span);
                return self.push(Kind::Declare(self.object(variable)), operands, results, site);
            }
            InstKind::CheckSubscript { index, length } => {
                let index = self.widen(&mut operands[0], index, inst.span);
                operands.push(self.graph.constant(0));
                StepKind::CheckSubscript { index, length }
            }
            InstKind::Load(access) => {
                self.memory(Action::Load, access, results.len(), &mut operands)
            }
            InstKind::Store(access) => {
                self.memory(Action::Store, access, operands.len() - 1, &mut operands)
            }
            InstKind::Atomic { op, ty, space, legacy } => {
                let access = Access { ty, space, align: ty.bytes(), aggregate: false };
                self.memory(Action::Atomic { op, legacy }, access, 1, &mut operands)
            }
            InstKind::Printf => self.printf(inst, &mut operands),
            InstKind::Op(op, ty) => StepKind::Op(op, ty),
            InstKind::IsInSpace(space) => StepKind::IsInSpace(space),
            InstKind::Barrier(team) => StepKind::Barrier(team),
            InstKind::Fence => StepKind::Fence,
            InstKind::Collective { team, kind, ty, convergent } => {
                StepKind::Collective { team, kind, ty, convergent }
            }
            InstKind::AsyncCopy { element_size } => StepKind::AsyncCopy { element_size },
            InstKind::WaitEvent => StepKind::WaitEvent,
            InstKind::Image(op) => StepKind::Image(op),
            InstKind::Statement(scope) => StepKind::Statement(scope),
        };
        let site = self.site(inst.span);
        self.push(Kind::Step(step), operands, results, site);
    }

    /// Small ids are kept in 32 bits, which most kernels cast them to anyway.
    fn copy_query(&mut self, inst: &ir::Inst, query: Query, axis: u8) {
        let result = self.value(inst.results[0]);
        let width = self.graph.width(result);
        if width == Width::Wide && self.graph.settings.small_ids && self.graph.settings.optimizes()
        {
            let site = self.site(inst.span);
            let id = match query {
                Query::GlobalId => self.global_id(axis, site),
                _ => self.graph.fix(Fixed::Query(query, axis), Width::Narrow),
            };
            self.push(
                Kind::op(Op::cast(Scalar::U64), Scalar::I32),
                [id][..].into(),
                [result][..].into(),
                site,
            );
        } else {
            self.define(inst, Fixed::Query(query, axis));
        }
    }

    /// The sum of a part that is the same in every lane, and one that is the same in every batch.
    fn global_id(&mut self, axis: u8, site: SiteId) -> Value {
        let origin = self.graph.fix(Fixed::Origin(axis), Width::Narrow);
        let relative = match axis {
            0 if self.graph.settings.packed => Fixed::Column,
            _ if self.graph.settings.wide_axes[usize::from(axis)] => {
                Fixed::Query(Query::LocalId, axis)
            }
            _ => return origin,
        };
        let relative = self.graph.fix(relative, Width::Narrow);
        let node =
            self.graph.new_node(Kind::address(Op::Add, Scalar::I32), &[origin, relative], site);
        let id = node.results[0];
        self.graph[self.block].nodes.push(node);
        id
    }

    fn copy_call(&mut self, inst: &ir::Inst, function: FunctionId) {
        let site = self.site(inst.span);
        let (entry, continuation) = (self.graph.new_block(site), self.graph.new_block(site));
        self.graph[self.block].edges.push(Edge::to(entry));
        self.graph[continuation].parameters = self.values(&inst.results).to_vec();
        let frame = Frame { function, call: Some(site) };
        self.calls.push(Call {
            frame,
            arguments: self.values(&inst.operands),
            entry,
            continuation,
        });
        self.block = continuation;
    }

    fn memory(
        &mut self,
        action: Action,
        access: Access,
        count: usize,
        operands: &mut Values,
    ) -> StepKind {
        operands.insert_from_slice(1, &[self.graph.constant(0); Memory::FIRST_VALUE - 1]);
        StepKind::Memory(Memory {
            action,
            access,
            count: count as u8,
            index: Scalar::I64,
            scale: 1,
            displacement: 0,
        })
    }

    /// Moves the arguments' counts and types out of the operands.
    fn printf(&mut self, inst: &ir::Inst, operands: &mut Values) -> StepKind {
        let mut arguments = Vec::new();
        operands.truncate(1);
        let mut rest = &inst.operands[1..];
        while let [count, values @ ..] = rest {
            let count = self.constants.get_or_init(|| constants(self.function))[count];
            let (values, later) = values.split_at(count as usize);
            arguments.push((self.function.values[values[0].index()], values.len() as u8));
            operands.extend(self.values(values));
            rest = later;
        }
        self.graph.printf_arguments.push(arguments);
        StepKind::Printf(self.graph.printf_arguments.len() as u32 - 1)
    }

    /// Makes an index at least 32 bits wide.
    fn widen(&mut self, index: &mut Value, ty: Scalar, span: Span) -> Scalar {
        if ty.bytes() >= 4 {
            return ty;
        }
        let site = self.site(span);
        let node = self.graph.new_node(Kind::op(Op::cast(Scalar::I32), ty), &[*index], site);
        *index = node.results[0];
        self.graph[self.block].nodes.push(node);
        Scalar::I32
    }

    fn define(&mut self, inst: &ir::Inst, fixed: Fixed) {
        let result = self.value(inst.results[0]);
        let value = self.graph.fix(fixed, self.graph.width(result));
        self.aliases.set(result, value);
    }

    fn push(&mut self, kind: Kind, operands: Values, results: Values, site: SiteId) {
        self.graph[self.block].nodes.push(Node { kind, operands, results, site });
    }

    fn push_bare(&mut self, kind: Kind, site: SiteId) {
        self.graph[self.block].nodes.push(Node::bare(kind, site));
    }

    fn site(&mut self, span: Span) -> SiteId {
        let site = Site { span, frame: self.frame, block: self.origin.0, inst: self.origin.1 };
        if self.graph.sites.last() != Some(&site) {
            self.graph.sites.push(site);
        }
        SiteId::new(self.graph.sites.len() - 1)
    }

    fn object(&self, variable: ir::VariableId) -> ObjectId {
        ObjectId(self.first_object + variable.0)
    }

    fn value(&self, value: Value) -> Value {
        Value(self.first_value + value.0)
    }

    fn values(&self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.value(value)).collect()
    }
}
