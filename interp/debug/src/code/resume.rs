//! A kernel that takes up one loop in the middle, and runs it until a given iteration.
//!
//! Its last argument holds the flags of its probes, and then a record of variables for each
//! work-item. The record before those holds the last iteration, and the values that all share.

use std::sync::Arc;

use oclemu_interp::NdRange;
use oclemu_ir::cfg::Order;
use oclemu_ir::{
    AddressSpace, BlockId, Builder, FunctionId, InstKind, Module, Op, Query, Scalar, Terminator,
    Types, ValidModule, Value, VariableId,
};
use oclemu_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{Edit, access};
use super::probe::{Probe, linear};
use super::{Code, Loop};
use crate::protocol::Id;
use AddressSpace::{Global, Private};
use Scalar::{U8, U32, U64};

/// A work-item's record starts with one of these, as a `uint`.
pub(crate) const IDLE: u32 = 0;
pub(crate) const RUNNING: u32 = 1;
pub(crate) const ARRIVED: u32 = 2;
/// The address of a variable is stored here, so that the planner leaves the variable in memory.
const ADDRESS_AT: i64 = 8;
pub(crate) const FIRST_VARIABLE_AT: u64 = 16;

/// All that the kernel's code depends on.
#[derive(Clone, PartialEq)]
pub(crate) struct Resumption {
    pub of: Loop,
    pub probes: Vec<Probe>,
    pub variables: Vec<Carried>,
    /// Where the shared record starts, and the size of each record.
    pub start: u64,
    pub stride: u64,
}

/// A variable of the loop's function, or one of its callers that a pointer leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Carried {
    pub function: FunctionId,
    pub variable: VariableId,
    pub is_pointed_to: bool,
    pub origin: Origin,
    /// Its place in a record.
    pub offset: u64,
}

/// Where a variable's first value comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Unset,
    /// A pointer that equals this parameter of the kernel. The compiler then knows its buffer.
    Parameter(usize),
    /// The planner then knows that it is uniform.
    SharedRecord,
    OwnRecord,
    /// It is in no record: the caller copies it.
    LocalMemory,
}

pub(crate) struct Resumed {
    pub module: Arc<ValidModule>,
    /// The id of each carried variable in the new kernel function.
    pub variables: Vec<VariableId>,
    /// Whether the loop can order the accesses of two work-items.
    pub synchronises: bool,
}

impl Code {
    /// Nothing if the loop has state outside its variables, such as a copy in flight or a value that
    /// optimised SPIR-V has worked out before it. Nor if it has an atomic, which may be a lock.
    pub fn resumed(&self, resumption: &Resumption, range: &NdRange) -> Option<Resumed> {
        let mut module = self.with_probes(&resumption.probes, range);
        let (function, variables) = kernel_function(&module, resumption, range)?;
        module.functions.push(function);
        module.entry = FunctionId::new(module.functions.len() - 1);
        let kinds = reachable_instructions(&module);
        let is_unfit = |kind: &InstKind| {
            matches!(
                kind,
                InstKind::AsyncCopy { .. } | InstKind::WaitEvent | InstKind::Atomic { .. }
            )
        };
        let synchronises = kinds
            .iter()
            .any(|kind| matches!(kind, InstKind::Barrier(_) | InstKind::Collective { .. }));
        let module = module.validate().ok().filter(|_| !kinds.iter().any(is_unfit))?;
        Some(Resumed { module, variables, synchronises })
    }
}

fn reachable_instructions(module: &Module) -> Vec<InstKind> {
    let (mut kinds, mut pending, mut seen) = (Vec::new(), vec![module.entry], FxHashSet::default());
    while let Some(id) = pending.pop() {
        let function = &module.functions[id.index()];
        kinds.extend(function.insts().map(|inst| inst.kind));
        pending.extend(function.callees().filter(|&callee| seen.insert(callee)));
    }
    kinds
}

/// A copy of the loop's function, with the kernel's parameters and only the loop's blocks.
fn kernel_function(
    module: &Module,
    resumption: &Resumption,
    range: &NdRange,
) -> Option<(oclemu_ir::Function, Vec<VariableId>)> {
    let (of, kernel) = (resumption.of, &module.functions[module.entry.index()]);
    let original = &module.functions[of.function.index()];
    let mut builder = Builder::new(oclemu_ir::Function { blocks: Vec::new(), ..original.clone() });
    builder.span = Span::NONE;
    // Probes give the kernel one more parameter, and any other function two.
    let answers = *original.parameters.iter().nth_back(usize::from(of.function != module.entry))?;
    let types = kernel.parameters.iter().map(|parameter| kernel.values[parameter.index()]);
    let mut parameters: Vec<_> = types.map(|ty| builder.new_value(ty)).collect();
    *parameters.last_mut()? = answers;
    (builder.function.parameters, builder.function.returns) = (parameters, kernel.returns);
    let mut adopt = |carried: &Carried| {
        if carried.function == of.function {
            return carried.variable;
        }
        let variable =
            &module.functions[carried.function.index()].variables[carried.variable.index()];
        let id = builder.hidden_variable(variable.ty, variable.align);
        builder.function.variables[id.index()].space = variable.space;
        id
    };
    let variables: Vec<_> = resumption.variables.iter().map(&mut adopt).collect();

    let shared = builder.offset_bytes(answers, resumption.start as i64);
    let position = linear(&mut builder, Query::LocalId, Id::default(), range.local).0;
    let first = builder.offset_bytes(shared, resumption.stride as i64);
    let own = builder.offset(first, position, U64, resumption.stride as i64);
    let records = Records { resumption, variables: &variables, types: &module.types, shared, own };
    records.wrap_loop(&mut builder, original);
    Some((builder.function, variables))
}

struct Records<'a> {
    resumption: &'a Resumption,
    variables: &'a [VariableId],
    types: &'a Types,
    shared: Value,
    own: Value,
}

impl Records<'_> {
    fn wrap_loop(&self, builder: &mut Builder, original: &oclemu_ir::Function) {
        let Loop { header, counter, .. } = self.resumption.of;
        let [start, latch, arrival, departure, end] = [(); 5].map(|()| builder.new_block());
        let body = Order::of(original).cycle_through(header);
        let blocks: FxHashMap<_, _> = body.iter().map(|&old| (old, builder.new_block())).collect();

        let operands = [load_uint(builder, self.own), builder.constant(U32, RUNNING.into())];
        let condition = builder.op(Op::Eq, U32, &operands);
        builder.terminate(Terminator::Branch { condition, then: start, otherwise: end });

        builder.block = start;
        let last = load_uint(builder, self.shared);
        self.load_variables(builder);
        builder.terminate(Terminator::Jump(blocks[&header]));

        let renumber = |to: BlockId| match blocks.get(&to) {
            _ if to == header => latch,
            inside => inside.copied().unwrap_or(departure),
        };
        for old in &body {
            let mut block = original.blocks[old.index()].clone();
            match &mut block.terminator {
                Terminator::Jump(to) => *to = renumber(*to),
                Terminator::Branch { then, otherwise, .. } => {
                    (*then, *otherwise) = (renumber(*then), renumber(*otherwise))
                }
                Terminator::Return(_) => {}
            }
            builder.function.blocks[blocks[old].index()] = block;
        }

        builder.block = latch;
        let operands = [builder.get(counter), last];
        let condition = builder.op(Op::Eq, U32, &operands);
        let otherwise = blocks[&header];
        builder.terminate(Terminator::Branch { condition, then: arrival, otherwise });

        builder.block = arrival;
        self.store_variables(builder, |_| true);
        let state = builder.constant(U32, ARRIVED.into());
        builder.store(access(U32, Global), self.own, &[state]);
        // A loop without an exit would leave the last block unreachable.
        builder.terminate(Terminator::Jump(departure));

        builder.block = departure;
        self.store_variables(builder, |variable| variable == counter);
    }

    fn load_variables(&self, builder: &mut Builder) {
        for (carried, &variable) in self.resumption.variables.iter().zip(self.variables) {
            if carried.is_pointed_to {
                let address = builder.address(variable);
                let place = builder.offset_bytes(self.own, ADDRESS_AT);
                builder.store(access(U64, Global), place, &[address]);
            }
            let record = match carried.origin {
                Origin::SharedRecord => self.shared,
                Origin::OwnRecord => self.own,
                Origin::Parameter(index) => {
                    let (to, value) =
                        (builder.address(variable), builder.function.parameters[index]);
                    builder.store(access(U64, Private), to, &[value]);
                    continue;
                }
                Origin::Unset | Origin::LocalMemory => continue,
            };
            let from = builder.offset_bytes(record, carried.offset as i64);
            let to = builder.address(variable);
            self.copy(builder, variable, (from, Global), (to, Private));
        }
    }

    fn store_variables(&self, builder: &mut Builder, is_wanted: impl Fn(VariableId) -> bool) {
        for (carried, &variable) in self.resumption.variables.iter().zip(self.variables) {
            if carried.origin != Origin::LocalMemory && is_wanted(variable) {
                let from = builder.address(variable);
                let to = builder.offset_bytes(self.own, carried.offset as i64);
                self.copy(builder, variable, (from, Private), (to, Global));
            }
        }
    }

    /// A number or a vector is copied in its own type, so that it can still live in registers.
    fn copy(
        &self,
        builder: &mut Builder,
        variable: VariableId,
        (from, from_space): (Value, AddressSpace),
        (to, to_space): (Value, AddressSpace),
    ) {
        let ty = builder.function.variables[variable.index()].ty;
        let (scalar, count) = match (self.types.values(ty), self.types.size(ty)) {
            (Some((scalar, count)), _) => (scalar, u64::from(count)),
            (None, size) if size.is_multiple_of(4) => (U32, size / 4),
            (None, size) => (U8, size),
        };
        for first in (0..count).step_by(16) {
            let offset = (first * u64::from(scalar.bytes())) as i64;
            let (from, to) = (builder.offset_bytes(from, offset), builder.offset_bytes(to, offset));
            let values =
                builder.load(access(scalar, from_space), from, (count - first).min(16) as u8);
            builder.store(access(scalar, to_space), to, &values);
        }
    }
}

fn load_uint(builder: &mut Builder, address: Value) -> Value {
    builder.load(access(U32, Global), address, 1)[0]
}
