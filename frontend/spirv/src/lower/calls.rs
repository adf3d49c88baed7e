//! Parameters, calls and returns. A struct or an array is passed and returned through a pointer.

use std::ops::Range;

use oclemu_ir::{AddressSpace, InstKind, Scalar, Terminator, Trap, Value, Values};
use rspirv::spirv::{FunctionParameterAttribute, Op};

use super::memory::{Address, Pointee};
use super::{Lowerer, one, width};
use crate::binary::Instruction;
use crate::error::{Result, ensure, error};
use crate::link::{Callee, Symbol};
use crate::types::{Kind, Type};

impl<'a> Lowerer<'a, '_> {
    /// Leaves the builder in the block from which the function's own first block is entered.
    pub(super) fn receive_parameters(&mut self, function: Range<usize>) -> Result<()> {
        let unit = self.unit;
        let returns = self.result_type(&unit.binary.instruction(function.start))?;
        self.builder.function.returns = returns.ir;
        let result = returns.is_aggregate().then(|| self.parameter(Scalar::U64));
        self.returns = Some((returns, result));
        // A copy may be a loop, and constants are added to block 0 until the end.
        let next = self.builder.new_block();
        self.builder.terminate(Terminator::Jump(next));
        self.builder.block = next;
        for inst in unit.binary.range(function).filter(|it| it.op == Op::FunctionParameter) {
            self.builder.span = unit.places.span(inst.index);
            self.receive(&inst).map_err(|error| error.at(unit.line(&inst)))?;
            self.name_result(&inst);
        }
        Ok(())
    }

    fn parameter(&mut self, ty: Scalar) -> Value {
        let value = self.builder.new_value(ty);
        self.builder.function.parameters.push(value);
        value
    }

    fn receive(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.result_type(inst)?;
        let is_copied =
            self.unit.annotations.has_attribute(inst.id, FunctionParameterAttribute::ByVal);
        let (values, pointee) = match ty.kind {
            Kind::Pointer(_, to) if is_copied => {
                let (object, from) = (self.ty(to)?, self.parameter(Scalar::U64));
                let (pointer, pointee) = self.declare(inst, object)?;
                let from = Address::new(from, AddressSpace::Generic, object.align);
                self.copy(
                    &Address::new(pointer, AddressSpace::Private, object.align),
                    &from,
                    object.size,
                    Some(object),
                );
                (one(pointer), pointee)
            }
            _ if ty.is_aggregate() => {
                let from =
                    Address::new(self.parameter(Scalar::U64), AddressSpace::Generic, ty.align);
                (self.load_value(&from, ty), Pointee::default())
            }
            _ => (ty.scalars().map(|scalar| self.parameter(scalar)).collect(), Pointee::default()),
        };
        self.define(inst, values, pointee)
    }

    /// What an instruction that leaves the function returns. `OpUnreachable` is a finding, and
    /// gives zeros.
    pub(super) fn returned(&mut self, inst: &Instruction) -> Result<Values> {
        let (ty, result) = self.returns.ok_or_else(|| error!("this is in no function"))?;
        let values = match inst.op {
            Op::ReturnValue => self.typed(inst, 0, ty)?,
            Op::Return if ty.count > 0 => return Err(error!("the function must return a value")),
            Op::Return => Values::new(),
            _ => {
                self.builder.trap(Trap::Unreachable);
                self.undefined_values(ty)
            }
        };
        let Some(result) = result else { return Ok(values) };
        self.store_value(&Address::new(result, AddressSpace::Generic, ty.align), ty, &values);
        Ok(Values::new())
    }

    pub(super) fn call(&mut self, inst: &Instruction) -> Result<Values> {
        // SYCL's library only notes a failed `assert`, for a runtime that seldom looks.
        if self.unit.annotations.symbol(inst.word(0)?).is_some_and(|it| it == "__assert_fail") {
            self.builder.trap(Trap::FailedAssertion);
        }
        let symbol = match self.program.resolve(Symbol { unit: self.unit_index, id: inst.word(0)? })
        {
            Ok(symbol) => symbol,
            Err(name) => return self.call_import(inst, &name),
        };
        let home = &self.program.units[symbol.unit];
        let range = home.annotations.functions.get(&symbol.id);
        let range = range
            .ok_or_else(|| error!("{} is no whole function", self.unit.listing.name(symbol.id)))?;
        let header = home.binary.range(range.clone()).take_while(|it| it.op != Op::Label);
        let wanted: Vec<_> =
            header.filter(|it| matches!(it.op, Op::Function | Op::FunctionParameter)).collect();
        let counts = (inst.rest(1).len(), wanted.len() - 1);
        ensure!(
            counts.0 == counts.1,
            "the call has {} arguments, and its function takes {}",
            counts.0,
            counts.1
        );

        let returns = self.result_type(inst)?;
        ensure!(
            have_same_layout(returns, home.ty(wanted[0].ty)?),
            "the function returns another type"
        );
        let result = returns.is_aggregate().then(|| self.hidden(returns)).transpose()?;
        let mut operands: Values = result.into_iter().collect();
        for (index, parameter) in wanted.iter().enumerate().skip(1) {
            let argument = self.operand(inst, index)?;
            if !have_same_layout(argument.ty, home.ty(parameter.ty)?) {
                return Err(self.wrong_type(inst, index));
            }
            if argument.ty.is_aggregate() {
                let copy = self.hidden(argument.ty)?;
                self.store_hidden(copy, argument.ty, &argument.values);
                operands.push(copy);
            } else {
                operands.extend(argument.values);
            }
        }
        let callee = self.output.function_id(Callee { symbol, entry_point: None });
        let results: Vec<_> = returns.scalars().filter(|_| result.is_none()).collect();
        let values = self.builder.emit(InstKind::Call(callee), &operands, &results);
        Ok(result.map_or(values, |result| self.load_hidden(result, returns)))
    }
}

/// Each module has types of its own, so a call is matched to its function by layout.
fn have_same_layout(a: &Type, b: &Type) -> bool {
    (a.size, a.count, a.is_aggregate()) == (b.size, b.count, b.is_aggregate())
        && a.scalars().map(width).eq(b.scalars().map(width))
}
