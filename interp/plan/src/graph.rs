//! A routine in static single assignment form, with block parameters.

use std::ops::{Index, IndexMut};

use oclemu_ir::cfg::{FlowGraph, Order};
use oclemu_ir::{BlockId, FunctionId, GlobalId, Module, Op, Query, Scalar, Value, Values};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::{
    Action, FrameId, Input, Mark, Memory, Settings, SiteId, Slot, SlotId, StepKind, TooLarge,
};

oclemu_ir::handles!(
    /// A variable in one frame.
    ObjectId
);

pub struct Graph<'m> {
    context: &'m Context<'m>,
    pub module: &'m Module,
    pub settings: Settings,
    pub function: FunctionId,
    /// For each parameter of the function, what `Receive` gives; `None` if it is a constant.
    pub parameters: Vec<Option<Value>>,
    /// Those of them that differ between lanes.
    pub varying_parameters: Vec<Value>,
    /// Block 0 is the entry. Blocks that it does not reach are ignored.
    pub blocks: Vec<Block>,
    values: Vec<ValueInfo>,
    invariants: FxHashMap<Invariant, Value>,
    pub objects: Vec<Object>,
}

#[derive(Clone, Copy)]
struct ValueInfo {
    width: Width,
    invariant: Option<Invariant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Narrow,
    Wide,
    Pattern,
}

impl Width {
    pub fn of(ty: Scalar) -> Self {
        if ty.bytes() == 8 { Self::Wide } else { Self::Narrow }
    }
}

/// A value that no node computes, and that is the same throughout a work-item's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Invariant {
    Const(u64),
    Argument(u32),
    Query(Query, u8),
    Origin(u8),
    Column,
    Object(ObjectId, i64),
    Global(GlobalId, i64),
    Unset(SlotId),
}

#[derive(Clone, Copy)]
pub struct Object {
    pub slot: SlotId,
    /// `None` for a variable of a routine that calls this one.
    pub frame: Option<FrameId>,
}

#[derive(Clone)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub nodes: Vec<Node>,
    /// With two edges, the first is taken if this holds.
    pub condition: Option<Value>,
    /// None for a return.
    pub edges: Vec<Edge>,
    pub site: SiteId,
}

#[derive(Clone)]
pub struct Edge {
    pub to: BlockId,
    pub arguments: Vec<Value>,
}

impl Edge {
    pub fn to(to: BlockId) -> Self {
        Self { to, arguments: Vec::new() }
    }
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub operands: Values,
    pub results: Values,
    pub site: SiteId,
}

impl Node {
    /// A node without operands or results.
    pub fn bare(kind: Kind, site: SiteId) -> Self {
        Self { kind, operands: Values::new(), results: Values::new(), site }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Step(StepKind),
    /// Becomes part of an access, or arithmetic.
    Offset {
        index: Scalar,
        scale: i64,
    },
    Declare(ObjectId),
    /// Those of one block become a single `Count` step.
    Mark(Mark),
    /// `(arguments) -> results`, of a function that is not inlined.
    Call(FunctionId),
    /// `() -> parameters`: starts a routine that is called.
    Receive,
    /// `(results)`: ends it.
    Return,
    /// Ends the nodes that need not run again for the next batch.
    Body,
}

impl Kind {
    pub fn address(op: Op, ty: Scalar) -> Self {
        Self::Step(StepKind::Address(op, ty))
    }

    pub fn op(op: Op, ty: Scalar) -> Self {
        Self::Step(StepKind::Op(op, ty))
    }

    /// Whether the result depends on the operands alone.
    pub fn is_pure(self) -> bool {
        matches!(
            self,
            Self::Offset { .. }
                | Self::Step(
                    StepKind::Op(..)
                        | StepKind::Address(..)
                        | StepKind::Pattern { .. }
                        | StepKind::IsInSpace(_)
                )
        )
    }

    pub fn memory(self) -> Option<Memory> {
        match self {
            Self::Step(StepKind::Memory(memory)) => Some(memory),
            _ => None,
        }
    }
}

impl Block {
    pub fn size(&self) -> usize {
        1 + self.nodes.len() + self.edges.iter().map(|edge| edge.arguments.len()).sum::<usize>()
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let operands = self.nodes.iter().flat_map(|node| &node.operands);
        operands
            .chain(&self.condition)
            .chain(self.edges.iter().flat_map(|edge| &edge.arguments))
            .copied()
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let operands = self.nodes.iter_mut().flat_map(|node| &mut node.operands);
        operands
            .chain(&mut self.condition)
            .chain(self.edges.iter_mut().flat_map(|edge| &mut edge.arguments))
    }

    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.parameters.iter().chain(self.nodes.iter().flat_map(|node| &node.results)).copied()
    }
}

impl Index<BlockId> for Graph<'_> {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}

impl IndexMut<BlockId> for Graph<'_> {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.index()]
    }
}

impl FlowGraph for Graph<'_> {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self[block].edges.iter().map(|edge| edge.to)
    }
}

impl<'m> Graph<'m> {
    pub fn new(context: &'m Context<'m>, function: FunctionId) -> Self {
        Self {
            context,
            module: context.module,
            settings: context.settings,
            function,
            parameters: Vec::new(),
            varying_parameters: Vec::new(),
            blocks: Vec::new(),
            values: Vec::new(),
            invariants: FxHashMap::default(),
            objects: Vec::new(),
        }
    }

    pub fn is_kernel(&self) -> bool {
        self.function == self.module.entry
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.blocks.iter().flat_map(|block| &block.nodes)
    }

    /// The callee and the arguments of each real call.
    pub fn calls(&self) -> impl Iterator<Item = (FunctionId, &[Value])> {
        self.nodes().filter_map(|node| match node.kind {
            Kind::Call(callee) => Some((callee, &node.operands[..])),
            _ => None,
        })
    }

    /// Counts work against [`MAX_WORK`](crate::MAX_WORK).
    pub fn spend(&self, work: usize) -> Result<(), TooLarge> {
        let left = &self.context.work_left;
        left.set(left.get().checked_sub(work).ok_or(TooLarge::Work)?);
        Ok(())
    }

    /// Counts a pass that does this much work for each block, node and argument.
    pub fn spend_on_each(&self, work: usize) -> Result<(), TooLarge> {
        self.spend(work * self.blocks.iter().map(Block::size).sum::<usize>())
    }

    pub fn new_block(&mut self, site: SiteId) -> BlockId {
        self.blocks.push(Block {
            parameters: Vec::new(),
            nodes: Vec::new(),
            condition: None,
            edges: Vec::new(),
            site,
        });
        BlockId::new(self.blocks.len() - 1)
    }

    pub fn new_value(&mut self, width: Width) -> Value {
        self.values.push(ValueInfo { width, invariant: None });
        Value::new(self.values.len() - 1)
    }

    pub fn new_parameter(&mut self, block: BlockId, width: Width) -> Value {
        let parameter = self.new_value(width);
        self[block].parameters.push(parameter);
        parameter
    }

    /// A node with one result, which the caller places.
    pub fn new_node(&mut self, kind: Kind, operands: &[Value], site: SiteId) -> Node {
        let width = match kind {
            Kind::Step(StepKind::Op(op, ty) | StepKind::Address(op, ty)) => {
                Width::of(op.result(ty))
            }
            Kind::Step(StepKind::Pattern { .. }) => Width::Pattern,
            _ => Width::Wide,
        };
        Node { kind, operands: operands.into(), results: [self.new_value(width)][..].into(), site }
    }

    /// The width matters only for queries: the other invariants are uniform.
    pub fn invariant(&mut self, invariant: Invariant, width: Width) -> Value {
        *self.invariants.entry(invariant).or_insert_with(|| {
            self.values.push(ValueInfo { width, invariant: Some(invariant) });
            Value::new(self.values.len() - 1)
        })
    }

    pub fn constant(&mut self, bits: u64) -> Value {
        self.invariant(Invariant::Const(bits), Width::Wide)
    }

    pub fn as_invariant(&self, value: Value) -> Option<Invariant> {
        self.values[value.index()].invariant
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.as_invariant(value) {
            Some(Invariant::Const(bits)) => Some(bits),
            _ => None,
        }
    }

    /// What the executor fills the register of an invariant with.
    pub fn as_input(&self, value: Value) -> Option<Input> {
        Some(match self.as_invariant(value)? {
            Invariant::Const(bits) => Input::Const(bits),
            Invariant::Argument(index) => Input::Argument(index),
            Invariant::Query(query, axis) => Input::Query(query, axis),
            Invariant::Global(global, offset) => Input::Global(global, offset),
            Invariant::Unset(slot) => Input::Unset(slot),
            Invariant::Origin(axis) => Input::Origin(axis),
            Invariant::Column => Input::Column,
            Invariant::Object(object, offset) => {
                Input::Slot(self.objects[object.index()].slot, offset)
            }
        })
    }

    /// The input, if it is a number, an argument of the kernel or the address of a variable.
    pub fn as_launch_constant(&self, value: Value) -> Option<Input> {
        self.as_input(value).filter(|input| {
            matches!(
                input,
                Input::Const(_) | Input::Argument(_) | Input::Global(..) | Input::Slot(..)
            )
        })
    }

    /// The value of what [`Self::as_launch_constant`] gave in a caller.
    pub fn launch_constant(&mut self, input: Input) -> Value {
        let invariant = match input {
            Input::Const(bits) => Invariant::Const(bits),
            Input::Argument(index) => Invariant::Argument(index),
            Input::Global(global, offset) => Invariant::Global(global, offset),
            Input::Slot(slot, offset) => {
                self.objects.push(Object { slot, frame: None });
                Invariant::Object(ObjectId::new(self.objects.len() - 1), offset)
            }
            _ => unreachable!("{input:?} changes during a launch"),
        };
        self.invariant(invariant, Width::Wide)
    }

    pub fn width(&self, value: Value) -> Width {
        self.values[value.index()].width
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The block that defines each value; none for an invariant.
    pub fn defining_blocks(&self, order: &Order) -> Vec<Option<BlockId>> {
        let mut blocks = vec![None; self.value_count()];
        for &block in &order.blocks {
            self[block].definitions().for_each(|value| blocks[value.index()] = Some(block));
        }
        blocks
    }

    pub fn slot(&self, object: ObjectId) -> &Slot {
        &self.context.slots[self.objects[object.index()].slot.index()]
    }

    /// Whether a node with this first operand adds up a global id, which is below 2^31.
    pub fn is_global_id(&self, kind: Kind, first: Value) -> bool {
        kind == Kind::address(Op::Add, Scalar::I32)
            && matches!(self.as_invariant(first), Some(Invariant::Origin(_)))
    }

    /// Whether a check is on that this operation can trip.
    pub fn is_checked(&self, op: Op, ty: Scalar) -> bool {
        (self.settings.check_arithmetic && !op.faults(ty).is_empty())
            || (self.settings.check_nan && op.result(ty).is_float())
    }

    /// Whether a node must run where it stands, even if nothing uses its results.
    pub fn must_run(&self, kind: Kind) -> bool {
        let as_written = !self.settings.optimizes();
        match kind {
            Kind::Step(StepKind::Op(op, ty)) => as_written || self.is_checked(op, ty),
            Kind::Step(StepKind::Memory(Memory { action: Action::Load, .. })) => {
                as_written || self.settings.check_memory || self.settings.counts()
            }
            _ => !kind.is_pure(),
        }
    }
}
