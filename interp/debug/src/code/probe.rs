//! Probes: code put into a kernel, so that one run at full speed answers a question about every
//! work-item.
//!
//! The probed kernel takes one more argument, a buffer for the answers, and hands it to every
//! function. All that a probe adds has [`Span::NONE`], by which its findings are told apart.

use std::ops::Range;
use std::sync::Arc;

use oclemu_frontend::Expression;
use oclemu_interp::NdRange;
use oclemu_ir::{
    AddressSpace, AtomicOp, BlockId, Builder, FunctionId, Inst, InstKind, Module, Op, Parameter,
    Qualifiers, Query, Rewrite, Scalar, Type, TypeId, Value,
};
use oclemu_source::Span;
use rustc_hash::FxHashMap;

use super::edit::{Edit, access};
use super::{Code, StopPointId};
use crate::protocol::{Access, Id, Result};
use AddressSpace::{Generic, Global, Private};
use Scalar::{Bool, U8, U32, U64};

/// A point in the execution that work-items have in common: for each frame, outermost first, its
/// stop point and the iteration of each loop around that.
pub(crate) type ExecutionPoint = Vec<(StopPointId, Vec<u32>)>;

/// Asks in which groups something happens. The answers are a byte for each group and probe.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Probe {
    /// A stop point is reached, and the condition holds there.
    StopPoint { stop_points: Vec<StopPointId>, condition: Option<String> },
    /// Global memory at these addresses is touched.
    Memory { addresses: Vec<Range<u64>>, access: Access },
}

/// Where the answers of [`Code::sampled`] lie: a byte for each work-item of the box, which is 1 if
/// it got there, and from `values` on, `stride` bytes for each.
#[derive(Clone, Copy)]
pub(crate) struct Samples {
    pub origin: Id,
    pub size: [u64; 3],
    pub values: u64,
    pub stride: u64,
}

pub(crate) fn condition_text(condition: &str) -> String {
    format!("({condition}) ? 1 : 0")
}

/// What each function is given beside its own parameters.
#[derive(Clone, Copy)]
struct Extra {
    answers: Value,
    /// Whether every caller is at the point that is asked about.
    on_path: Value,
}

/// An expression whose functions have been added to the module.
struct Added {
    expression: Expression,
    function: FunctionId,
    /// The type of a variable that can hold its value.
    holder: TypeId,
}

impl Code {
    pub fn with_probes(&self, probes: &[Probe], range: &NdRange) -> Module {
        let mut module = Module::clone(&self.module);
        let mut at_stop_points: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (index, probe) in probes.iter().enumerate() {
            let Probe::StopPoint { stop_points, condition } = probe else { continue };
            for &stop_point in stop_points {
                // A condition that does not compile stops every time.
                let test = condition
                    .as_ref()
                    .and_then(|text| self.compile(stop_point, &condition_text(text)).ok());
                let test = test.map(|test| self.add(&mut module, test));
                at_stop_points
                    .entry((self[stop_point].function, self[stop_point].anchor))
                    .or_default()
                    .push((index, test));
            }
        }
        let flag = |builder: &mut Builder, extra: Extra, index: usize| {
            let group = linear(builder, Query::GroupId, Id::default(), range.groups()).0;
            let answers = builder.offset(extra.answers, group, U64, probes.len() as i64);
            let (address, one) =
                (builder.offset_bytes(answers, index as i64), builder.constant(U8, 1));
            builder.store(access(U8, Global), address, &[one]);
        };
        self.insert(module, |builder, extra, place, inst| {
            for (index, test) in at_stop_points.get(&place).into_iter().flatten() {
                let Some(test) = test else {
                    flag(builder, extra, *index);
                    continue;
                };
                let address = call(builder, test);
                let operands =
                    [builder.load(access(U32, Private), address, 1)[0], builder.constant(U32, 0)];
                let holds = builder.op(Op::Ne, U32, &operands);
                builder.when(holds, |builder| flag(builder, extra, *index));
            }
            for (index, probe) in probes.iter().enumerate() {
                let (Probe::Memory { addresses, access }, Some(inst)) = (probe, inst) else {
                    continue;
                };
                if let Some(touches) = touches(builder, inst, addresses, *access) {
                    builder.when(touches, |builder| flag(builder, extra, index));
                }
            }
            None
        })
    }

    /// The kernel that stores an expression's value in each work-item of a box, at a point.
    pub fn sampled(
        &self,
        point: &ExecutionPoint,
        expression: Expression,
        samples: Samples,
    ) -> Result<Module> {
        let (scalar, count) =
            expression.types.values(expression.ty).ok_or("That is no number or vector.")?;
        let mut module = Module::clone(&self.module);
        let added = self.add(&mut module, expression);
        Ok(self.insert(module, |builder, extra, (function, (block, index)), _| {
            let (depth, (stop_point, iterations)) = point
                .iter()
                .enumerate()
                .find(|(_, (stop_point, _))| self[*stop_point].function == function)?;
            let (stop_point, is_last) = (&self[*stop_point], depth + 1 == point.len());
            // A call comes just after its stop point.
            if stop_point.anchor != (block, index.checked_sub(usize::from(!is_last))?) {
                return None;
            }
            let mut here = extra.on_path;
            for (around, &iteration) in stop_point.loops.iter().zip(iterations) {
                let operands =
                    [builder.get(around.counter), builder.constant(U32, iteration.into())];
                let same = builder.op(Op::Eq, U32, &operands);
                here = builder.op(Op::And, Bool, &[here, same]);
            }
            if !is_last {
                return Some(here);
            }
            let (cell, inside) = linear(builder, Query::GlobalId, samples.origin, samples.size);
            let wanted = builder.op(Op::And, Bool, &[here, inside]);
            builder.when(wanted, |builder| {
                let address = call(builder, &added);
                let values = builder.load(access(scalar, Generic), address, count);
                let all_values = builder.offset_bytes(extra.answers, samples.values as i64);
                let own = builder.offset(all_values, cell, U64, samples.stride as i64);
                builder.store(access(scalar, Global), own, &values);
                let (reached, one) =
                    (builder.offset(extra.answers, cell, U64, 1), builder.constant(U8, 1));
                builder.store(access(U8, Global), reached, &[one]);
            });
            None
        }))
    }

    /// Appends an expression's functions. Its types are not the module's, so each of its variables
    /// becomes an array of as many bytes.
    fn add(&self, module: &mut Module, expression: Expression) -> Added {
        let known = self.original.functions.len() as u32;
        let shift = module.functions.len() as u32 - known;
        let types = Arc::make_mut(&mut module.types);
        let mut stand_in = |ty: TypeId| match (expression.types[ty], expression.types.values(ty)) {
            (Type::Void, _) => types.intern(Type::Void),
            (_, Some((scalar, 1))) => types.intern(Type::Scalar(scalar)),
            (_, Some((scalar, count))) => types.intern(Type::Vector(scalar, count)),
            (_, None) => {
                let element = types.intern(Type::Scalar(U8));
                types.intern(Type::Array { element, length: Some(expression.types.size(ty)) })
            }
        };
        for mut function in expression.functions.iter().cloned() {
            function.span = Span::NONE;
            function.returns = stand_in(function.returns);
            function.variables.iter_mut().for_each(|variable| variable.ty = stand_in(variable.ty));
            for block in &mut function.blocks {
                block.span = Span::NONE;
                for inst in &mut block.insts {
                    inst.span = Span::NONE;
                    if let InstKind::Call(FunctionId(callee)) = &mut inst.kind
                        && *callee >= known
                    {
                        *callee += shift;
                    }
                }
            }
            module.functions.push(function);
        }
        let holder = stand_in(expression.ty);
        Added { function: FunctionId::new(module.functions.len() - 1), holder, expression }
    }

    /// Lets `probe` emit code before each instruction and terminator of the kernel's own functions.
    /// Before a call it may give the callee's `on_path`, which is otherwise false.
    fn insert(
        &self,
        mut module: Module,
        mut probe: impl FnMut(
            &mut Builder,
            Extra,
            (FunctionId, (BlockId, usize)),
            Option<&Inst>,
        ) -> Option<Value>,
    ) -> Module {
        let known = self.original.functions.len();
        // Expressions call the kernel's functions too, and must get them without probes.
        let copies = module.functions.len() as u32;
        module.functions.extend(self.original.functions.iter().cloned());
        for inst in module.functions[known..]
            .iter_mut()
            .flat_map(|f| &mut f.blocks)
            .flat_map(|b| &mut b.insts)
        {
            inst.span = Span::NONE;
            if let InstKind::Call(callee) = &mut inst.kind
                && callee.index() < known
            {
                callee.0 += copies;
            }
        }
        for (id, slot) in (0..).map(FunctionId).zip(&mut module.functions[..known]) {
            let mut builder = Builder::resume(std::mem::take(slot));
            let extra = extra_parameters(&mut builder, id == module.entry);
            for block in (0..builder.function.blocks.len()).map(BlockId::new) {
                builder.rewrite(block, |builder, index, inst| {
                    if id == module.entry && (block, index) == (BlockId(0), 0) {
                        let (kind, results) = (InstKind::Const(1), [extra.on_path][..].into());
                        builder.push(Inst {
                            kind,
                            operands: Default::default(),
                            results,
                            span: Span::NONE,
                        });
                    }
                    let on_path = probe(builder, extra, (id, (block, index)), inst.as_ref());
                    let Some(mut inst) = inst else { return };
                    if let InstKind::Call(_) = inst.kind {
                        let on_path = on_path.unwrap_or_else(|| builder.constant(Bool, 0));
                        inst.operands.extend([extra.answers, on_path]);
                    }
                    builder.push(inst);
                });
            }
            *slot = builder.function;
        }
        declare_answers(&mut module);
        module
    }
}

fn extra_parameters(builder: &mut Builder, is_kernel: bool) -> Extra {
    let extra = Extra { answers: builder.new_value(U64), on_path: builder.new_value(Bool) };
    builder.function.parameters.push(extra.answers);
    builder.function.parameters.extend((!is_kernel).then_some(extra.on_path));
    extra
}

fn declare_answers(module: &mut Module) {
    let (types, qualifiers) = (Arc::make_mut(&mut module.types), Qualifiers::default());
    let to = types.intern(Type::Scalar(U8));
    let ty = types.intern(Type::Pointer { to, space: Global, qualifiers });
    let (name, type_name) = ("answers".into(), "uchar*".into());
    module.kernel.parameters.push(Parameter { name, ty, type_name, qualifiers, span: Span::NONE });
}

/// Works out an expression, and gives the address of its value.
fn call(builder: &mut Builder, added: &Added) -> Value {
    let holder = builder.hidden_variable(added.holder, 8);
    let variables = added.expression.variables.iter().chain([&holder]);
    let addresses: Vec<_> = variables.map(|&variable| builder.address(variable)).collect();
    let results: &[_] = if added.expression.place.is_some() { &[U64] } else { &[] };
    let place = builder.emit(InstKind::Call(added.function), &addresses, results);
    place.first().copied().unwrap_or(addresses[addresses.len() - 1])
}

/// The linear position of an id within a box, and whether it is inside.
pub(super) fn linear(
    builder: &mut Builder,
    query: Query,
    origin: Id,
    size: [u64; 3],
) -> (Value, Value) {
    let (mut position, mut inside) = (builder.constant(U64, 0), builder.constant(Bool, 1));
    for axis in (0..3).rev() {
        let id = builder.emit(InstKind::Query(query, axis as u8), &[], &[U64])[0];
        let (first, length) =
            (builder.constant(U64, origin.0[axis]), builder.constant(U64, size[axis]));
        let along = builder.op(Op::Sub, U64, &[id, first]);
        let fits = builder.op(Op::Lt, U64, &[along, length]);
        let outer = builder.op(Op::Mul, U64, &[position, length]);
        position = builder.op(Op::Add, U64, &[outer, along]);
        inside = builder.op(Op::And, Bool, &[inside, fits]);
    }
    (position, inside)
}

/// Whether an instruction may touch some addresses; nothing if it cannot.
fn touches(
    builder: &mut Builder,
    inst: &Inst,
    addresses: &[Range<u64>],
    wanted: Access,
) -> Option<Value> {
    let (space, kind, bytes) = match inst.kind {
        InstKind::Load(load) => {
            (load.space, Access::Read, load.ty.bytes() as usize * inst.results.len())
        }
        InstKind::Store(store) => {
            (store.space, Access::Write, store.ty.bytes() as usize * (inst.operands.len() - 1))
        }
        InstKind::Atomic { op: AtomicOp::Load, ty, space, .. } => {
            (space, Access::Read, ty.bytes() as usize)
        }
        InstKind::Atomic { ty, space, .. } => (space, Access::Any, ty.bytes() as usize),
        InstKind::AsyncCopy { .. } | InstKind::Image(_) => return Some(builder.constant(Bool, 1)),
        _ => return None,
    };
    if matches!(space, Private | AddressSpace::Local) || !wanted.meets(kind) {
        return None;
    }
    let mut any = builder.constant(Bool, 0);
    for range in addresses {
        let lowest = range.start - (bytes as u64 - 1);
        let (start, length) =
            (builder.constant(U64, lowest), builder.constant(U64, range.end - lowest));
        let distance = builder.op(Op::Sub, U64, &[inst.operands[0], start]);
        let overlaps = builder.op(Op::Lt, U64, &[distance, length]);
        any = builder.op(Op::Or, Bool, &[any, overlaps]);
    }
    Some(any)
}
