//! `OpCopyMemory` and `OpCopyMemorySized`.
//!
//! A small object is copied member by member, so that the planner can keep it in registers. Padding
//! is copied too, since a union's other members may lie in it.

use oclemu_ir::{self as ir, AddressSpace, Scalar, Terminator, Value, Values};
use rspirv::spirv::Op;

use super::memory::{Address, alignment};
use super::{Known, Lowerer};
use crate::binary::Instruction;
use crate::error::Result;
use crate::types::{Run, Type};

/// More bytes are copied in a loop.
const UNROLLED_BYTES: u64 = 512;
/// The most scalars that one load or store takes.
const WIDEST_ACCESS: u64 = 16;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn copy_memory(&mut self, inst: &Instruction) -> Result<()> {
        let is_sized = inst.op == Op::CopyMemorySized;
        let (to_align, rest) = alignment(inst.rest(2 + usize::from(is_sized)));
        let from_align = if rest.is_empty() { to_align } else { alignment(rest).0 };
        let mut side = |index, align: Option<u64>| -> Result<_> {
            let (operand, space, ty) = self.pointer_operand(inst, index)?;
            let object = operand.pointee.object.unwrap_or(ty);
            self.check_subscripts(&operand.pointee);
            // With one alignment for both sides, it is that of the target.
            let align = align.unwrap_or(1).min(if index == 0 || !rest.is_empty() {
                u64::MAX
            } else {
                object.align
            });
            Ok((Address::new(operand.values[0], space, align), object, ty))
        };
        let ((to, target, ty), (from, source, _)) = (side(0, to_align)?, side(1, from_align)?);
        let size = if is_sized {
            self.integer(inst, 2, Scalar::U64)?
        } else {
            self.constant(Scalar::U64, ty.size)
        };
        match self.bits(size) {
            Some(size) => {
                let layouts = if to.space == AddressSpace::Private {
                    [target, source]
                } else {
                    [source, target]
                };
                self.copy(&to, &from, size, layouts.into_iter().find(|it| it.size >= size));
            }
            None => {
                self.copy_in_loop(&to, &from, size, Run { offset: 0, scalar: Scalar::U8, count: 1 })
            }
        }
        self.spend(0)
    }

    /// `layout` is that of an object which starts with the bytes to copy.
    pub(super) fn copy(&mut self, to: &Address, from: &Address, size: u64, layout: Option<&Type>) {
        let word = to.align.min(from.align).min(layout.map_or(4, |it| it.align)).min(8);
        let mut done = 0;
        if size > UNROLLED_BYTES {
            let rounds = self.constant(Scalar::U64, size / (word * WIDEST_ACCESS));
            let run = Run {
                offset: 0,
                scalar: Scalar::integer(word as u32, false),
                count: WIDEST_ACCESS as u8,
            };
            self.copy_in_loop(to, from, rounds, run);
            done = size - size % (word * WIDEST_ACCESS);
        }
        let members =
            layout.filter(|it| done == 0 && it.size <= 8 * UNROLLED_BYTES).map(Type::runs);
        let end = |run: &Run| run.offset + u64::from(run.scalar.bytes() * u32::from(run.count));
        for run in members.into_iter().flatten().take_while(|run| end(run) <= size) {
            self.copy_words(to, from, done..run.offset, word);
            let scalar = if run.scalar == Scalar::Bool { Scalar::U8 } else { run.scalar };
            self.copy_run(to, from, Run { scalar, ..run });
            done = end(&run);
        }
        self.copy_words(to, from, done..size, word);
    }

    fn copy_words(
        &mut self,
        to: &Address,
        from: &Address,
        mut bytes: std::ops::Range<u64>,
        word: u64,
    ) {
        while !bytes.is_empty() {
            let left = bytes.end - bytes.start;
            let size = (1u64 << (word | bytes.start).trailing_zeros()).min(1 << left.ilog2());
            let count = if size == word { (left / size).min(WIDEST_ACCESS) } else { 1 };
            let scalar = Scalar::integer(size as u32, false);
            self.copy_run(to, from, Run { offset: bytes.start, scalar, count: count as u8 });
            bytes.start += size * count;
        }
    }

    fn copy_run(&mut self, to: &Address, from: &Address, run: Run) {
        let element = u64::from(run.scalar.bytes());
        let [to, from] = [to, from].map(|it| Address { align: it.align.min(element), ..*it });
        let values: Values = match self.is_zero(from.pointer) {
            true => std::iter::repeat_n(self.constant(run.scalar, 0), run.count.into()).collect(),
            false => {
                let (access, pointer) = self.access(&from, run);
                self.builder.load(access, pointer, run.count)
            }
        };
        let (access, pointer) = self.access(&to, run);
        self.builder.store(access, pointer, &values);
    }

    /// Whether this is the constant that a compiler copies from in place of a `memset` with zero.
    fn is_zero(&self, pointer: Value) -> bool {
        let Some(&Known::Address(global, 0)) = self.known.get(&pointer) else { return false };
        let symbol = self.output.global_symbols[global.index()];
        let home = &self.program.units[symbol.unit];
        let initializer = home
            .binary
            .definition(symbol.id)
            .and_then(|it| home.binary.definition(*it.operands.get(1)?));
        self.output.globals[global.index()].space == AddressSpace::Constant
            && home.annotations.symbol(symbol.id).is_none()
            && initializer.is_some_and(|it| it.op == Op::ConstantNull)
    }

    /// Copies `rounds` consecutive runs.
    fn copy_in_loop(&mut self, to: &Address, from: &Address, rounds: Value, run: Run) {
        let ulong = self.output.types.intern(ir::Type::Scalar(Scalar::U64));
        let counter = self.builder.temporary(ulong, self.output.types);
        let (access, _) = self.access(
            &Address::new(counter, AddressSpace::Private, 8),
            Run { offset: 0, scalar: Scalar::U64, count: 1 },
        );
        let zero = self.constant(Scalar::U64, 0);
        self.builder.store(access, counter, &[zero]);
        let [test, then, otherwise] = [(); 3].map(|()| self.builder.new_block());
        self.builder.terminate(Terminator::Jump(test));

        self.builder.block = test;
        let index = self.builder.load(access, counter, 1)[0];
        let condition = self.op(ir::Op::Lt, Scalar::U64, &[index, rounds]);
        self.builder.terminate(Terminator::Branch { condition, then, otherwise });

        self.builder.block = then;
        let stride = u64::from(run.scalar.bytes() * u32::from(run.count));
        let [to, from] = [to, from].map(|side| match self.is_zero(side.pointer) {
            true => *side,
            false => {
                Address { pointer: self.offset(side.pointer, index, Scalar::U64, stride), ..*side }
            }
        });
        self.copy_run(&to, &from, run);
        let next = self.op_with(ir::Op::Add, Scalar::U64, index, 1);
        self.builder.store(access, counter, &[next]);
        self.builder.terminate(Terminator::Jump(test));
        self.builder.block = otherwise;
    }
}
