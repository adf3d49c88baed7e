//! Builds a routine's graph from the IR, with a copy of the callee for every inlined call.

use std::cell::OnceCell;

use oclemu_ir::{
    self as ir, Access, BlockId, FunctionId, InstKind, Op, Query, Scalar, Terminator, Value, Values,
};
use oclemu_source::Span;
use rustc_hash::FxHashMap;

use crate::aliases::Aliases;
use crate::context::Context;
use crate::graph::{Edge, Graph, Invariant, Kind, Node, Object, ObjectId, Width};
use crate::{
    Action, Frame, FrameId, Input, Mark, Memory, PlanParts, Site, SiteId, SlotId, StepKind,
    declarations,
};

/// A call whose body is still to be copied.
struct Call {
    frame: Frame,
    arguments: Values,
    entry: BlockId,
    /// Takes the returned values as parameters.
    continuation: BlockId,
}

pub struct Translator<'m> {
    context: &'m Context<'m>,
    /// For each function, whether its calls are inlined.
    inlined: Vec<bool>,
    /// For each function that has been copied, the variables to declare at its entry.
    entry_declarations: FxHashMap<FunctionId, Vec<ir::VariableId>>,
    calls: Vec<Call>,
    aliases: Aliases,
}

impl<'m> Translator<'m> {
    pub fn new(context: &'m Context<'m>, inlined: Vec<bool>) -> Self {
        let (entry_declarations, calls, aliases) = Default::default();
        Self { context, inlined, entry_declarations, calls, aliases }
    }

    /// `constants` has the value of each parameter that is the same in all calls. Sites and frames
    /// are added to `parts`.
    pub fn translate(
        &mut self,
        id: FunctionId,
        constants: &[Option<Input>],
        parts: &mut PlanParts,
    ) -> Graph<'m> {
        let module = self.context.module;
        let function = &module.functions[id.index()];
        let mut graph = Graph::new(self.context, id);
        let mut arguments = Values::new();
        for (parameter, &constant) in function.parameters.iter().zip(constants) {
            let value = match constant {
                Some(input) => graph.launch_constant(input),
                None => graph.new_value(Width::of(function.values[parameter.index()])),
            };
            graph.parameters.push(constant.is_none().then_some(value));
            arguments.push(value);
        }
        // The first site of the copy is the function itself.
        let site = SiteId::new(parts.sites.len());
        let (entry, continuation) = (graph.new_block(site), graph.new_block(site));
        if !graph.is_kernel() {
            let results = graph.parameters.iter().flatten().copied().collect();
            graph[entry].nodes.push(Node { results, ..Node::bare(Kind::Receive, site) });
            let (ty, count) = module.types.values(function.returns).unwrap_or((Scalar::Bool, 0));
            let operands = (0..count).map(|_| graph.new_parameter(continuation, Width::of(ty)));
            let node = Node { operands: operands.collect(), ..Node::bare(Kind::Return, site) };
            graph[continuation].nodes.push(node);
        }
        let frame = Frame { function: id, call: None };
        self.calls.push(Call { frame, arguments, entry, continuation });
        while let Some(call) = self.calls.pop() {
            Copier::new(self, &mut graph, parts, &call).copy(&call);
        }
        std::mem::take(&mut self.aliases).apply(&mut graph);
        graph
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
    translator: &'a mut Translator<'m>,
    graph: &'a mut Graph<'m>,
    parts: &'a mut PlanParts,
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
        translator: &'a mut Translator<'m>,
        graph: &'a mut Graph<'m>,
        parts: &'a mut PlanParts,
        call: &Call,
    ) -> Self {
        let function = &graph.module.functions[call.frame.function.index()];
        let frame = FrameId::new(parts.frames.len());
        parts.frames.push(call.frame);
        let first_object = graph.objects.len() as u32;
        let first_slot = parts.first_slots[call.frame.function.index()].0;
        let slots = first_slot..first_slot + function.variables.len() as u32;
        graph.objects.extend(slots.map(|slot| Object { slot: SlotId(slot), frame: Some(frame) }));
        let first_value = graph.value_count() as u32;
        for &ty in &function.values {
            graph.new_value(Width::of(ty));
        }
        Self {
            translator,
            graph,
            parts,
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
            self.translator.aliases.set(self.value(parameter), argument);
        }
        self.push_bare(Kind::Step(StepKind::Enter), site);
        let unset = self.translator.entry_declarations.entry(call.frame.function);
        let unset = unset
            .or_insert_with(|| declarations::needed_at_entry(self.function, &self.graph.settings));
        for variable in unset.clone() {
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
            InstKind::Const(bits) => return self.define(inst, Invariant::Const(bits)),
            InstKind::GlobalAddress(global) => {
                return self.define(inst, Invariant::Global(global, 0));
            }
            InstKind::VariableAddress(variable) => {
                let address = match self.function.variables[variable.index()].global {
                    Some(global) => Invariant::Global(global, 0),
                    None => Invariant::Object(self.object(variable), 0),
                };
                return self.define(inst, address);
            }
            InstKind::Query(query, axis) => return self.copy_query(inst, query, axis),
            InstKind::Inexact { .. } => {
                return self.translator.aliases.set(results[0], operands[0]);
            }
            InstKind::Call(callee) if self.translator.inlined[callee.index()] => {
                return self.inline_call(inst, callee);
            }
            InstKind::Call(callee) => {
                let site = self.site(inst.span);
                return self.push(Kind::Call(callee), operands, results, site);
            }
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
                _ => self.graph.invariant(Invariant::Query(query, axis), Width::Narrow),
            };
            self.push(
                Kind::op(Op::cast(Scalar::U64), Scalar::I32),
                [id][..].into(),
                [result][..].into(),
                site,
            );
        } else {
            self.define(inst, Invariant::Query(query, axis));
        }
    }

    /// The sum of a part that is the same in every lane, and one that is the same in every batch.
    fn global_id(&mut self, axis: u8, site: SiteId) -> Value {
        let origin = self.graph.invariant(Invariant::Origin(axis), Width::Narrow);
        let relative = match axis {
            0 if self.graph.settings.packed => Invariant::Column,
            _ if self.graph.settings.wide_axes[usize::from(axis)] => {
                Invariant::Query(Query::LocalId, axis)
            }
            _ => return origin,
        };
        let relative = self.graph.invariant(relative, Width::Narrow);
        let node =
            self.graph.new_node(Kind::address(Op::Add, Scalar::I32), &[origin, relative], site);
        let id = node.results[0];
        self.graph[self.block].nodes.push(node);
        id
    }

    fn inline_call(&mut self, inst: &ir::Inst, function: FunctionId) {
        let site = self.site(inst.span);
        let (entry, continuation) = (self.graph.new_block(site), self.graph.new_block(site));
        self.graph[self.block].edges.push(Edge::to(entry));
        self.graph[continuation].parameters = self.values(&inst.results).to_vec();
        let frame = Frame { function, call: Some(site) };
        self.translator.calls.push(Call {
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
        self.parts.printf_arguments.push(arguments);
        StepKind::Printf(self.parts.printf_arguments.len() as u32 - 1)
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

    fn define(&mut self, inst: &ir::Inst, invariant: Invariant) {
        let result = self.value(inst.results[0]);
        let value = self.graph.invariant(invariant, self.graph.width(result));
        self.translator.aliases.set(result, value);
    }

    fn push(&mut self, kind: Kind, operands: Values, results: Values, site: SiteId) {
        self.graph[self.block].nodes.push(Node { kind, operands, results, site });
    }

    fn push_bare(&mut self, kind: Kind, site: SiteId) {
        self.graph[self.block].nodes.push(Node::bare(kind, site));
    }

    fn site(&mut self, span: Span) -> SiteId {
        let site = Site { span, frame: self.frame, block: self.origin.0, inst: self.origin.1 };
        if self.parts.sites.last() != Some(&site) {
            self.parts.sites.push(site);
        }
        SiteId::new(self.parts.sites.len() - 1)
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
