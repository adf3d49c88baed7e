//! Works out a compiled expression for one work-item, straight from its IR.
//!
//! It changes nothing: what the expression stores is collected, for the caller to record or drop.

use oclemu_frontend::Expression;
use oclemu_image::{Coordinates, Sampler};
use oclemu_ir::{
    AddressSpace, AtomicOp, BlockId, Function, FunctionId, ImageOp, Inst, InstKind, Scalar,
    Terminator,
};
use smallvec::SmallVec;

use super::{Residence, TypedValue, inaccessible};
use crate::machine::View;
use crate::protocol::{Error, Memory, Result};

/// The expression's own variables lie here, where no allocation does.
const SCRATCH: u64 = 0xffff << 48;
const MAX_SCRATCH: u64 = 64 << 20;
/// A function that the expression calls may loop for ever.
const MAX_BLOCKS: u64 = 5_000_000;
const MAX_STORES: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u64,
    unset: bool,
}

type Words = SmallVec<[Word; 4]>;

/// Bytes, and the address that they were stored at.
pub(crate) type Store = (u64, Memory);

pub(crate) struct Evaluated {
    pub datum: TypedValue,
    pub stores: Vec<Store>,
}

struct Evaluator<'a> {
    view: &'a View<'a>,
    expression: &'a Expression,
    scratch: Memory,
    stores: Vec<Store>,
    blocks_run: u64,
    /// An unset value decided a branch or an address, so the result means nothing.
    tainted: bool,
}

/// `function` is the one whose scope the expression was compiled in.
pub(crate) fn evaluate(
    view: &View,
    function: FunctionId,
    expression: &Expression,
) -> Result<Evaluated> {
    let (scratch, stores) = Default::default();
    let mut evaluator =
        Evaluator { view, expression, scratch, stores, blocks_run: 0, tainted: false };
    let size = if expression.place.is_some() { 0 } else { expression.types.size(expression.ty) };
    let holder = evaluator.allocate(size)?;
    let variables = expression.variables.iter().map(|&id| view.variable(function, id));
    let arguments: Words =
        variables.chain([holder]).map(|bits| Word { bits, unset: false }).collect();
    let own = expression.functions.last().ok_or("The expression has no code.")?;
    let returned = evaluator.call(own, &arguments)?;

    let address = returned.first().filter(|_| expression.place.is_some());
    let size = expression.types.size(expression.ty);
    let home = match address.copied().unwrap_or(Word { bits: holder, unset: false }) {
        word if word.unset || evaluator.tainted => {
            Residence::Held(Memory::unset(size.min(MAX_SCRATCH)))
        }
        Word { bits, .. } if evaluator.in_scratch(bits) => {
            Residence::Held(evaluator.read(bits, size)?)
        }
        Word { bits, .. } => Residence::At(bits),
    };
    let datum = TypedValue { types: expression.types.clone(), ty: expression.ty, home };
    Ok(Evaluated { datum, stores: evaluator.stores })
}

impl<'a> Evaluator<'a> {
    fn call(&mut self, function: &Function, arguments: &[Word]) -> Result<Words> {
        let mut values = vec![Word::default(); function.values.len()];
        function.parameters.iter().zip(arguments).for_each(|(id, &word)| values[id.index()] = word);
        let mut addresses = SmallVec::<[u64; 8]>::new();
        for variable in &function.variables {
            addresses.push(match variable.global {
                Some(global) => self.view.machine.global(global),
                None => self.allocate(self.expression.types.size(variable.ty))?,
            });
        }
        let mut next = BlockId(0);
        loop {
            self.blocks_run += 1;
            if self.blocks_run > MAX_BLOCKS {
                let limit = MAX_BLOCKS / 1_000_000;
                return Err(Error(format!(
                    "The expression runs past the limit of {limit} million branches."
                )));
            }
            let block = &function.blocks[next.index()];
            for inst in &block.insts {
                let operands: Words = inst.operands.iter().map(|id| values[id.index()]).collect();
                let results = self.step(function, inst, &operands, &addresses)?;
                inst.results.iter().zip(results).for_each(|(id, word)| values[id.index()] = word);
            }
            next = match &block.terminator {
                Terminator::Jump(to) => *to,
                &Terminator::Branch { condition, then, otherwise } => {
                    self.tainted |= values[condition.index()].unset;
                    if values[condition.index()].bits != 0 { then } else { otherwise }
                }
                Terminator::Return(ids) => {
                    return Ok(ids.iter().map(|id| values[id.index()]).collect());
                }
            };
        }
    }

    fn step(
        &mut self,
        function: &Function,
        inst: &Inst,
        operands: &[Word],
        addresses: &[u64],
    ) -> Result<Words> {
        let bits = |index: usize| operands.get(index).map_or(0, |word| word.bits);
        let unset = operands.iter().any(|word| word.unset);
        let one = |bits| Ok(Words::from_slice(&[Word { bits, unset }]));
        match inst.kind {
            InstKind::Const(bits) => one(bits),
            InstKind::Op(oclemu_ir::Op::Select, _) if !operands[0].unset => {
                Ok(Words::from_slice(&[operands[if bits(0) != 0 { 1 } else { 2 }]]))
            }
            InstKind::Op(op, ty) => match oclemu_arith::evaluate(op, ty, [0, 1, 2].map(bits)) {
                (_, Some(oclemu_arith::Fault::DivisionByZero)) if !unset => {
                    Err("Division by zero".into())
                }
                (result, _) => one(result),
            },
            InstKind::Inexact { .. } => one(bits(0)),
            InstKind::Query(query, axis) => one(self.view.query(query, axis)),
            InstKind::VariableAddress(variable) => one(addresses[variable.index()]),
            InstKind::GlobalAddress(global) => one(self.view.machine.global(global)),
            InstKind::Offset { index, scale } => {
                one(bits(0).wrapping_add_signed(index.extend(bits(1)).wrapping_mul(scale)))
            }
            InstKind::IsInSpace(space) => {
                let found =
                    self.view.region(bits(0)).map_or(AddressSpace::Private, |region| region.space);
                one((found == space).into())
            }
            InstKind::Load(access) => self.load(operands[0], access.ty, inst.results.len()),
            InstKind::Store(access) => self.store(operands[0], access.ty, &operands[1..]),
            InstKind::Atomic { op, ty, .. } => self.atomic(op, ty, operands),
            InstKind::Image(op) => self.image(op, operands),
            InstKind::Call(callee) => self.call(self.function(callee), operands),
            InstKind::Declare(variable) => {
                let size = self.expression.types.size(function.variables[variable.index()].ty);
                self.write(addresses[variable.index()], Memory::unset(size))?;
                Ok(Words::new())
            }
            InstKind::Statement(_) | InstKind::CheckSubscript { .. } | InstKind::Fence => {
                Ok(Words::new())
            }
            InstKind::Printf => {
                Err("An expression cannot call printf. Use the printf command.".into())
            }
            InstKind::Barrier(_)
            | InstKind::Collective { .. }
            | InstKind::AsyncCopy { .. }
            | InstKind::WaitEvent => {
                Err("An expression cannot call a function that needs other work-items.".into())
            }
        }
    }

    fn function(&self, id: FunctionId) -> &'a Function {
        let known = &self.view.machine.code.original.functions;
        known
            .get(id.index())
            .unwrap_or_else(|| &self.expression.functions[id.index() - known.len()])
    }

    fn atomic(&mut self, op: AtomicOp, ty: Scalar, operands: &[Word]) -> Result<Words> {
        let (old, operand) = (self.load(operands[0], ty, 1)?[0], operands[1]);
        let new = match op {
            AtomicOp::Load => None,
            AtomicOp::Store | AtomicOp::Exchange => Some(operand),
            AtomicOp::CompareExchange => Some(operand).filter(|_| old.bits == operands[2].bits),
            AtomicOp::Update(op) => Some(Word {
                bits: oclemu_arith::evaluate(op, ty, [old.bits, operand.bits, 0]).0,
                ..old
            }),
        };
        new.map(|new| self.store(operands[0], ty, &[new])).transpose()?;
        Ok(Words::from_slice(&[old]))
    }

    fn image(&mut self, op: ImageOp, operands: &[Word]) -> Result<Words> {
        let (start, layout) =
            self.view.machine.image(operands[0].bits).ok_or("That is no image.")?;
        let three = |from: usize| [0, 1, 2].map(|axis| operands[from + axis].bits as u32);
        let mut unset = operands.iter().any(|word| word.unset);
        let load = |offset: usize, pixel: &mut [u8]| {
            let memory = self.view.read(start + offset as u64, pixel.len() as u64);
            pixel.iter_mut().zip(memory.bytes).for_each(|(byte, read)| *byte = read);
            unset |= memory.set.contains(&false);
        };
        let colour = match op {
            ImageOp::Query(query) => Ok([layout.query(query); 4]),
            ImageOp::Read { .. } => layout.read(three(1).map(|bits| bits as i32), load),
            ImageOp::Sample { coordinate, .. } => {
                let at = match coordinate.is_float() {
                    true => Coordinates::Float(three(2).map(f32::from_bits)),
                    false => Coordinates::Int(three(2).map(|bits| bits as i32)),
                };
                let (colour, outside) = layout.sample(Sampler(operands[1].bits as u32), at, load);
                outside.map_or(Ok(colour), Err)
            }
            ImageOp::ReadBytes(_) => return Err("A block read needs a whole sub-group.".into()),
            ImageOp::Write { .. } | ImageOp::WriteBytes(_) => {
                return Err("An expression cannot write to an image.".into());
            }
        };
        let colour =
            colour.map_err(|outside| format!("The pixel {:?} is outside the image.", outside.0))?;
        Ok(colour.iter().map(|&bits| Word { bits: bits.into(), unset }).collect())
    }

    fn load(&mut self, address: Word, ty: Scalar, count: usize) -> Result<Words> {
        if address.unset {
            return Ok(Words::from_elem(Word { bits: 0, unset: true }, count));
        }
        let size = ty.bytes() as usize;
        let memory = self.read(address.bits, (size * count) as u64)?;
        let word = |bits: Option<u64>| Word { bits: bits.unwrap_or(0), unset: bits.is_none() };
        Ok(memory.numbers(size).map(word).collect())
    }

    fn store(&mut self, address: Word, ty: Scalar, words: &[Word]) -> Result<Words> {
        if address.unset {
            return Err("The address to store at is unset.".into());
        }
        let size = ty.bytes() as usize;
        let bytes = words.iter().flat_map(|word| word.bits.to_le_bytes().into_iter().take(size));
        let set = words.iter().flat_map(|word| std::iter::repeat_n(!word.unset, size));
        self.write(address.bits, Memory { bytes: bytes.collect(), set: set.collect() })?;
        Ok(Words::new())
    }

    fn allocate(&mut self, size: u64) -> Result<u64> {
        let start = self.scratch.len().next_multiple_of(16);
        let end = start.saturating_add(size).saturating_add(1);
        if end > MAX_SCRATCH {
            return Err(Error(format!(
                "The expression needs more than the limit of {} MiB.",
                MAX_SCRATCH >> 20
            )));
        }
        self.scratch.bytes.resize(end as usize, 0);
        self.scratch.set.resize(end as usize, false);
        Ok(SCRATCH + start)
    }

    fn in_scratch(&self, address: u64) -> bool {
        address.wrapping_sub(SCRATCH) < self.scratch.len()
    }

    fn read(&self, address: u64, size: u64) -> Result<Memory> {
        let mut memory = match self.in_scratch(address) {
            true => self.scratch.part(address - SCRATCH, size),
            false => self.view.read(address, size),
        };
        if memory.len() < size {
            return Err(inaccessible(self.view, address.wrapping_add(memory.len())));
        }
        self.stores
            .iter()
            .for_each(|(at, stored)| memory.overlay(at.wrapping_sub(address) as i64, stored));
        Ok(memory)
    }

    fn write(&mut self, address: u64, memory: Memory) -> Result<()> {
        self.read(address, memory.len())?;
        match self.in_scratch(address) {
            true => self.scratch.overlay((address - SCRATCH) as i64, &memory),
            false if self.stores.len() == MAX_STORES => {
                return Err(Error(format!(
                    "The expression goes past the limit of {MAX_STORES} stores."
                )));
            }
            false => self.stores.push((address, memory)),
        }
        Ok(())
    }
}
