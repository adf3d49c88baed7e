//! Turns functions into the intermediate representation.

mod arithmetic;
mod bit_field;
mod bits;
mod builtins;
mod calls;
mod composite;
mod constants;
mod control;
mod copy;
mod group;
mod image;
mod memory;
mod optimised;
mod pipe;
mod speculation;
mod sync;
mod variables;

use std::collections::BTreeMap;

use oclemu_ir::cfg::Dominators;
use oclemu_ir::{
    self as ir, BlockId, Builder, Function, GlobalId, Scalar, Scope, ScopeId, Value, Values,
};
use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::builtins::ends_in_literal;
pub use self::constants::{evaluate, global, initialize};
pub use self::control::switch_cases;
use self::memory::Pointee;
use self::optimised::Optimised;
use self::variables::Variables;
use crate::binary::{Id, Instruction};
use crate::error::{Result, ensure, error};
use crate::link::{Callee, Output, Program, Symbol, Translated, Unit};
use crate::types::Type;

/// The most scalars in one value. Larger objects can only be in memory.
const MAX_SCALARS: u64 = 1 << 14;
/// How deep constants may lie in one another.
const MAX_DEPTH: usize = 256;
/// The most scalars that a program's instructions may take and give in all.
const MAX_WORK: usize = 8 * Function::MAX_SIZE;

/// The value of an id.
#[derive(Clone)]
struct Operand<'a> {
    ty: &'a Type,
    values: Values,
    /// What is known of a pointer's target.
    pointee: Pointee<'a>,
}

/// What a scalar is, if that is known without running.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Bits(u64),
    Address(GlobalId, i64),
}

struct Lowerer<'a, 'o> {
    program: &'a Program<'a>,
    unit: &'a Unit<'a>,
    unit_index: usize,
    output: &'a mut Output<'o>,
    builder: Builder,
    /// Each with the block of the SPIR-V function that defines it. Constants are in block 0.
    operands: FxHashMap<Id, (Operand<'a>, BlockId)>,
    known: FxHashMap<Value, Known>,
    /// The zeros that stand for `undef`.
    undefined: FxHashSet<Value>,
    /// For each integer that is an extension of a narrower one, that one and its type.
    widened: FxHashMap<Value, (Value, Scalar)>,
    /// The block of the SPIR-V function that is being translated.
    block: BlockId,
    dominators: Option<Dominators>,
    /// How many definitions are being translated within one another.
    depth: usize,
    /// Absent if the compiler did not optimise the function.
    optimised: Option<Optimised>,
    variables: Variables,
    locals: BTreeMap<Symbol, Value>,
    /// The type that the function returns, and where a struct or an array goes.
    returns: Option<(&'a Type, Option<Value>)>,
}

pub fn function(program: &Program, output: &mut Output, callee: Callee) -> Result<Translated> {
    let Symbol { unit, id } = callee.symbol;
    let place = program.units[unit].places.function(id);
    let is_kernel = callee.entry_point.is_some();
    let span = if is_kernel { place.span } else { output.sources.distinct(place.span) };
    let scopes = [None, Some(ScopeId(0))].map(|parent| Scope { parent, span }).into();
    let shell = Function { name: place.name, span, scopes, ..Function::default() };
    let mut lowerer = Lowerer::new(program, unit, output, shell);
    lowerer.body(id, place.has_lines)?;
    let Lowerer { builder, locals, variables, output, .. } = lowerer;
    output.results.push(variables.results);
    Ok(Translated { function: builder.function, is_kernel, locals })
}

impl<'a, 'o> Lowerer<'a, 'o> {
    fn new(
        program: &'a Program<'a>,
        unit: usize,
        output: &'a mut Output<'o>,
        shell: Function,
    ) -> Self {
        Self {
            program,
            unit: &program.units[unit],
            unit_index: unit,
            output,
            builder: Builder::new(shell),
            operands: FxHashMap::default(),
            known: FxHashMap::default(),
            undefined: FxHashSet::default(),
            widened: FxHashMap::default(),
            block: BlockId(0),
            dominators: None,
            depth: 0,
            optimised: None,
            variables: Variables::default(),
            locals: BTreeMap::new(),
            returns: None,
        }
    }

    /// Translates an instruction that is no phi and no terminator.
    fn instruction(&mut self, inst: &Instruction) -> Result<()> {
        use Op::*;
        ensure!(!inst.is_unknown(), "{} is not known", inst.name());
        let values = match inst.op {
            Variable => return self.variable(inst),
            Load => match (self.load(inst)?, self.ty(inst.ty)?.shape()) {
                (word, Some((ty, 1)))
                    if ty != Scalar::Bool
                        && !ty.is_float()
                        && bit_field::is_old_word(self.unit, inst) =>
                {
                    one(self.builder.op(ir::Op::Freeze, ty, &word))
                }
                (values, _) => values,
            },
            Store => return self.store(inst),
            CopyMemory | CopyMemorySized => return self.copy_memory(inst),
            LifetimeStart => return self.start_lifetime(inst),
            FunctionCall => self.call(inst)?,
            ExtInst => self.extended(inst)?,
            Undef => self.undefined_values(self.result_type(inst)?),
            // Hints.
            Nop | LifetimeStop | LoopMerge | SelectionMerge | LoopControlINTEL | AssumeTrueKHR => {
                return Ok(());
            }
            _ => {
                let families = [Self::synchronization, Self::group, Self::image, Self::pipe];
                match self.first_of(inst, &families)? {
                    Some(values) => values,
                    None => return self.compute(inst),
                }
            }
        };
        self.define(inst, values, Pointee::default())
    }

    /// Translates an instruction that has no effect, and so may be part of a constant.
    fn compute(&mut self, inst: &Instruction) -> Result<()> {
        if let Some((values, pointee)) = self.pointer(inst)? {
            return self.define(inst, values, pointee);
        }
        let values = self.first_of(inst, &[Self::arithmetic, Self::conversion, Self::composite])?;
        let values = values.ok_or_else(|| error!("{} is not supported", inst.name()))?;
        self.define(inst, values, Pointee::default())
    }

    /// Each family gives `None` for an instruction that is not its own.
    fn first_of(
        &mut self,
        inst: &Instruction,
        families: &[Family<'a, 'o>],
    ) -> Result<Option<Values>> {
        families.iter().find_map(|family| family(self, inst).transpose()).transpose()
    }

    fn define(&mut self, inst: &Instruction, values: Values, pointee: Pointee<'a>) -> Result<()> {
        if inst.id == 0 {
            return Ok(());
        }
        let ty = self.result_type(inst)?;
        ensure!(
            self.fits(&values, ty),
            "the result does not have the type that {} gives",
            inst.name()
        );
        self.spend(values.len())?;
        self.operands.insert(inst.id, (Operand { ty, values, pointee }, self.block));
        Ok(())
    }

    fn fits(&self, values: &[Value], ty: &Type) -> bool {
        let types = values.iter().map(|&value| width(self.builder.type_of(value)));
        values.len() as u64 == ty.count && types.eq(ty.scalars().map(width))
    }

    fn spend(&mut self, scalars: usize) -> Result<()> {
        self.output.work += 1 + scalars;
        let limit = Function::MAX_SIZE;
        ensure!(
            self.builder.function.values.len() <= limit,
            "the function grows past the limit of {limit} instructions"
        );
        ensure!(
            self.output.work <= MAX_WORK,
            "the program grows past the limit of {MAX_WORK} operands"
        );
        Ok(())
    }

    fn ty(&self, id: Id) -> Result<&'a Type> {
        Ok(self.unit.ty(id)?)
    }

    /// A type that values may have.
    fn value_type(&self, id: Id) -> Result<&'a Type> {
        let ty = self.ty(id)?;
        ensure!(
            ty.count <= MAX_SCALARS,
            "a value has more scalars than the limit of {MAX_SCALARS}"
        );
        Ok(ty)
    }

    fn result_type(&self, inst: &Instruction) -> Result<&'a Type> {
        self.value_type(inst.ty)
    }

    fn result_shape(&self, inst: &Instruction) -> Result<(Scalar, u8)> {
        let shape = self.ty(inst.ty)?.shape();
        shape.ok_or_else(|| error!("{} must give a scalar or a vector", inst.name()))
    }

    /// The value of an id, if it has one here.
    fn available(&self, id: Id) -> Option<&Operand<'a>> {
        let (operand, home) = self.operands.get(&id)?;
        self.dominators.as_ref().is_none_or(|it| it.dominates(*home, self.block)).then_some(operand)
    }

    fn value(&mut self, id: Id) -> Result<Operand<'a>> {
        if self.is_deferred(id) {
            return self.compute_deferred(id);
        }
        if !self.operands.contains_key(&id) {
            self.materialize(id)?;
        }
        let operand = self.available(id).cloned();
        let operand = operand.ok_or_else(|| {
            error!("{} is used where it is not defined", self.unit.listing.name(id))
        })?;
        self.spend(operand.values.len())?;
        Ok(operand)
    }

    fn is_deferred(&self, id: Id) -> bool {
        self.block != BlockId(0)
            && self.optimised.as_ref().is_some_and(|it| it.deferred.contains(&id))
    }

    /// Translates an instruction that was put off, for one use.
    fn compute_deferred(&mut self, id: Id) -> Result<Operand<'a>> {
        let inst = self.unit.binary.require(id)?;
        let span = std::mem::replace(&mut self.builder.span, self.unit.places.span(inst.index));
        self.nested(|this| this.instruction(&inst))?;
        self.builder.span = span;
        self.operands
            .remove(&id)
            .map(|(operand, _)| operand)
            .ok_or_else(|| error!("this gives no value"))
    }

    /// Translates a definition within the instruction that uses it.
    fn nested(&mut self, translate: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        ensure!(
            self.depth < MAX_DEPTH,
            "definitions are nested past the limit of {MAX_DEPTH} levels"
        );
        self.depth += 1;
        let outcome = translate(self);
        self.depth -= 1;
        outcome
    }

    fn operand(&mut self, inst: &Instruction, index: usize) -> Result<Operand<'a>> {
        self.value(inst.word(index)?)
    }

    /// An operand that is a scalar, a vector or a pointer, with the type of its scalars.
    fn numbers(&mut self, inst: &Instruction, index: usize) -> Result<(Scalar, Values)> {
        let operand = self.operand(inst, index)?;
        let (scalar, _) = operand.ty.shape().ok_or_else(|| self.wrong_type(inst, index))?;
        Ok((scalar, operand.values))
    }

    /// An operand that must have the type `ty`, or one of the same layout.
    fn typed(&mut self, inst: &Instruction, index: usize, ty: &Type) -> Result<Values> {
        let values = self.operand(inst, index)?.values;
        if self.fits(&values, ty) { Ok(values) } else { Err(self.wrong_type(inst, index)) }
    }

    /// A scalar integer operand, converted to the type `to` with that type's kind of extension.
    fn integer(&mut self, inst: &Instruction, index: usize, to: Scalar) -> Result<Value> {
        match self.numbers(inst, index)? {
            (from, values) if values.len() == 1 && !from.is_float() => {
                Ok(self.cast(values[0], crate::types::with_sign(from, to.is_signed()), to))
            }
            _ => Err(self.wrong_type(inst, index)),
        }
    }

    fn constant_operand(&mut self, inst: &Instruction, index: usize) -> Result<u64> {
        let value = self.integer(inst, index, Scalar::U64)?;
        let name = || self.unit.listing.name(inst.operands[index]);
        self.bits(value).ok_or_else(|| error!("{} must be a constant", name()))
    }

    fn wrong_type(&self, inst: &Instruction, index: usize) -> crate::error::Error {
        let name = self.unit.listing.name(inst.word(index).unwrap_or(0));
        error!("{name} has the wrong type for {}", inst.name())
    }

    fn bits(&self, value: Value) -> Option<u64> {
        match self.known.get(&value)? {
            Known::Bits(bits) => Some(*bits),
            Known::Address(..) => None,
        }
    }

    fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        let value = self.builder.constant(ty, bits);
        self.known.insert(value, Known::Bits(bits & ty.mask()));
        value
    }

    /// Emits an operation, or its result if the operands are constants and give no fault.
    fn op(&mut self, op: ir::Op, ty: Scalar, operands: &[Value]) -> Value {
        let mut bits = [0; 3];
        let mut read = |(index, &value): (usize, &Value)| {
            self.bits(value).map(|it| bits[index] = it).is_some()
        };
        if operands.iter().enumerate().all(&mut read)
            && let (result, None) = oclemu_arith::evaluate(op, ty, bits)
        {
            return self.constant(op.result(ty), result);
        }
        self.builder.op(op, ty, operands)
    }

    fn op_with(&mut self, op: ir::Op, ty: Scalar, value: Value, bits: u64) -> Value {
        let constant = self.constant(ty, bits);
        self.op(op, ty, &[value, constant])
    }

    fn cast(&mut self, value: Value, from: Scalar, to: Scalar) -> Value {
        let keeps_bits =
            from == to || width(from) == width(to) && !from.is_float() && !to.is_float();
        if keeps_bits { value } else { self.op(ir::Op::cast(to), from, &[value]) }
    }

    /// Emits instructions before the function's first block, where they dominate every use.
    fn in_prologue<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.builder.block, self.block, self.builder.span);
        (self.builder.block, self.block) = (BlockId(0), BlockId(0));
        self.builder.span = self.builder.function.span;
        let result = emit(self);
        (self.builder.block, self.block, self.builder.span) = before;
        result
    }
}

type Family<'a, 'o> = fn(&mut Lowerer<'a, 'o>, &Instruction) -> Result<Option<Values>>;

/// Scalars of one width can stand for each other, as values are raw bits. A `bool` is only itself.
fn width(scalar: Scalar) -> u32 {
    if scalar == Scalar::Bool { 0 } else { scalar.bytes() }
}

fn one(value: Value) -> Values {
    Values::from_slice(&[value])
}
