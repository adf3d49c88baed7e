//! Lowers a resolved call, and gives the table's bodies a short way to write IR.

use oclemu_ir::{
    Access, AddressSpace, Builder, InstKind, Op, Query, Scalar, Terminator, Type, TypeId, Types,
    Value, Values,
};

use crate::Call;
use crate::form::Body;
use crate::name::Spelling;

/// How far back to look for the instruction that made an argument.
const CONSTANT_SEARCH: usize = 8;
/// The most scalars that one load or store takes.
const WIDEST_ACCESS: u64 = 16;

pub struct Emitter<'a> {
    pub builder: &'a mut Builder,
    pub types: &'a Types,
    pub call: &'a Call,
    /// The element type and the width of `gentype`.
    pub ty: Scalar,
    pub width: u8,
    pub spelling: Spelling,
}

impl Call {
    /// Whether it only computes on its arguments, in one block, so that constants give a constant.
    pub fn is_pure(&self) -> bool {
        self.form.is_pure
    }

    /// Whether many drivers lack it, so that a program may well have a function of the same name.
    pub fn is_extension(&self) -> bool {
        self.form.is_extension
    }

    pub fn is_barrier(&self) -> bool {
        self.form.name.ends_with("barrier")
    }

    /// Whether it is an atomic function of OpenCL C 1.2, which has no order of its own.
    pub fn is_legacy_atomic(&self) -> bool {
        self.form.name.starts_with("atom{")
    }

    /// Whether it is like `to_global`, which does not touch what its argument points to.
    pub fn only_tests_pointer(&self) -> bool {
        matches!(self.form.parameters.first(), Some(crate::shape::Shape::FirstPointer(_)))
    }

    pub fn is_variadic(&self) -> bool {
        self.form.is_variadic
    }

    /// Emits the call, given the values of each converted argument. A struct goes in and out as a
    /// private address. It may add blocks and temporary variables.
    pub fn lower(&self, builder: &mut Builder, types: &Types, arguments: &[&[Value]]) -> Values {
        let crate::shape::Instance { ty, width, spelling, .. } = self.instance;
        let mut emitter = Emitter { builder, types, call: self, ty, width, spelling };
        emitter.check_domain(arguments);
        let results = match self.form.body {
            Body::Op(op) => emitter.each(arguments, |emitter, operands| emitter.op(op, operands)),
            Body::Each(body) => emitter.each(arguments, body),
            Body::Whole(body) => body(&mut emitter, arguments),
            Body::Effect(body) => {
                body(&mut emitter, arguments);
                Values::new()
            }
        };
        results.into_iter().map(|value| emitter.inexact(value)).collect()
    }
}

impl Emitter<'_> {
    /// Applies `body` to each element of the arguments; scalars repeat.
    pub fn each(
        &mut self,
        arguments: &[&[Value]],
        mut body: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Values {
        let element = |index: usize| {
            let operands: Values = arguments.iter().map(|all| all[index % all.len()]).collect();
            body(self, &operands)
        };
        (0..arguments.iter().map(|all| all.len()).max().unwrap_or(1)).map(element).collect()
    }

    /// Marks `value` with the accuracy of the function.
    pub fn inexact(&mut self, value: Value) -> Value {
        let Some(accuracy) = self.call.form.accuracy(self.ty, self.width) else { return value };
        let kind = InstKind::Inexact { builtin: self.call.form.name, ty: self.ty, accuracy };
        self.emit(kind, &[value], self.ty)
    }

    pub fn emit(&mut self, kind: InstKind, operands: &[Value], result: Scalar) -> Value {
        self.builder.emit(kind, operands, &[result])[0]
    }

    /// Applies `op` at the element type.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        self.builder.op(op, self.ty, operands)
    }

    pub fn op_at(&mut self, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        self.builder.op(op, ty, operands)
    }

    /// Applies `op` to `value` and a constant.
    pub fn op_with(&mut self, op: Op, ty: Scalar, value: Value, bits: u64) -> Value {
        let constant = self.builder.constant(ty, bits);
        self.builder.op(op, ty, &[value, constant])
    }

    /// The element of type `to` with this index in a wider integer, extended to `ty`.
    pub fn unpack(&mut self, word: Value, ty: Scalar, index: u64, to: Scalar) -> Value {
        let moved = self.op_with(Op::Shr, ty, word, index * u64::from(8 * to.bytes()));
        let element = self.cast(moved, ty, to);
        self.cast(element, to, ty)
    }

    /// Joins values of type `ty` that each fit `bits` bits, the first one lowest.
    pub fn pack(&mut self, parts: &[Value], ty: Scalar, bits: u64) -> Value {
        let place = |(index, &part)| self.op_with(Op::Shl, ty, part, index * bits);
        let placed: Values = (0..).zip(parts).map(place).collect();
        self.fold(Op::Or, ty, &placed)
    }

    /// Combines one or more values from the left.
    pub fn fold(&mut self, op: Op, ty: Scalar, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |all, &next| self.op_at(op, ty, &[all, next]))
    }

    /// The operator that the function's name spells.
    pub fn named_op(&self) -> Op {
        self.spelling.op.expect("the form's name has an operator")
    }

    /// The type that the function's name spells.
    pub fn named_type(&self) -> Scalar {
        self.spelling.scalar.expect("the form's name has a type")
    }

    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        self.builder.constant(ty, bits)
    }

    pub fn uint(&mut self, value: u32) -> Value {
        self.builder.constant(Scalar::U32, value.into())
    }

    /// The nearest value of the element type; beyond an integer type's range, its limit.
    pub fn number(&mut self, value: f64) -> Value {
        let (saturate, rounding) = (!self.ty.is_float(), oclemu_ir::Rounding::NearestEven);
        let convert = Op::Convert(oclemu_ir::Conversion { to: self.ty, saturate, rounding });
        let bits = match self.ty {
            Scalar::F64 => value.to_bits(),
            _ => oclemu_arith::evaluate(convert, Scalar::F64, [value.to_bits(), 0, 0]).0,
        };
        self.builder.constant(self.ty, bits)
    }

    pub fn cast(&mut self, value: Value, from: Scalar, to: Scalar) -> Value {
        self.builder.cast(value, from, to)
    }

    /// A `bool` as the `int` 1 or 0.
    pub fn int_from(&mut self, condition: Value) -> Value {
        self.cast(condition, Scalar::Bool, Scalar::I32)
    }

    /// Chooses between two constants.
    pub fn choose(&mut self, condition: Value, ty: Scalar, yes: u64, no: u64) -> Value {
        let (yes, no) = (self.constant(ty, yes), self.constant(ty, no));
        self.op_at(Op::Select, ty, &[condition, yes, no])
    }

    pub fn query(&mut self, query: Query, dimension: u8) -> Value {
        self.emit(InstKind::Query(query, dimension), &[], query.result())
    }

    /// The value of an argument that is plainly a small constant. It only shortens the IR.
    pub fn small_constant(&self, mut value: Value) -> Option<u8> {
        let insts = &self.builder.function.blocks[self.builder.block.index()].insts;
        for inst in insts.iter().rev().take(CONSTANT_SEARCH) {
            match inst.kind {
                _ if inst.results.first() != Some(&value) => {}
                InstKind::Const(bits) => return (bits < 128).then_some(bits as u8),
                InstKind::Op(op, Scalar::I32) if op == Op::cast(Scalar::U32) => {
                    value = inst.operands[0];
                }
                _ => break,
            }
        }
        None
    }

    /// The space that pointer parameter `index` points into.
    pub fn space(&self, index: usize) -> AddressSpace {
        match self.types[self.call.parameters[index]] {
            Type::Pointer { space, .. } => space,
            _ => unreachable!("the form has a pointer there"),
        }
    }

    /// An access to the whole scalar or vector that parameter `index` points to.
    pub fn pointee(&self, index: usize) -> Access {
        match self.types[self.call.parameters[index]] {
            Type::Pointer { to, space, .. } => self.access(to, space),
            _ => unreachable!("the form has a pointer there"),
        }
    }

    pub fn access(&self, ty: TypeId, space: AddressSpace) -> Access {
        let (scalar, count) = self.values(ty);
        Access { ty: scalar, space, align: self.types.align(ty) as u32, aggregate: count > 1 }
    }

    pub fn values(&self, ty: TypeId) -> (Scalar, u8) {
        self.types.values(ty).expect("built-ins take and give values")
    }

    /// The address of a new, unset private variable.
    pub fn temporary(&mut self, ty: TypeId) -> Value {
        self.builder.temporary(ty, self.types)
    }

    /// Copies an object from the first address to the second, unset bytes included. The call must
    /// return an `int`.
    pub fn copy(&mut self, ty: TypeId, ends: [(Value, AddressSpace); 2]) {
        let bytes = self.types.align(ty).min(4) as u32;
        let (word, words) = (Scalar::integer(bytes, false), self.types.size(ty) / u64::from(bytes));
        let [from, to] =
            ends.map(|(_, space)| Access { ty: word, space, align: bytes, aggregate: true });
        let copy = |e: &mut Self, [source, target]: [Value; 2], count| {
            let values = e.builder.load(from, source, count);
            e.builder.store(to, target, &values);
        };
        match words {
            0 => {}
            1..=WIDEST_ACCESS => copy(self, ends.map(|(pointer, _)| pointer), words as u8),
            _ => {
                let count = self.constant(Scalar::I32, words);
                self.repeat(self.call.returns, count, |e, index| {
                    let at = |(start, _)| e.builder.offset(start, index, Scalar::I32, bytes.into());
                    let pointers = ends.map(at);
                    copy(e, pointers, 1);
                });
            }
        }
    }

    /// Runs `body` only if `condition` holds. An unset condition is a finding, so prefer `Select`.
    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let (then, after) = (self.builder.new_block(), self.builder.new_block());
        self.builder.terminate(Terminator::Branch { condition, then, otherwise: after });
        self.builder.block = then;
        body(self);
        self.builder.terminate(Terminator::Jump(after));
        self.builder.block = after;
    }

    /// Runs `body` for as long as `test` gives a condition that holds. `test` hands it a value.
    pub fn while_holds(
        &mut self,
        test: impl FnOnce(&mut Self) -> (Value, Value),
        body: impl FnOnce(&mut Self, Value),
    ) {
        let [start, then, after] = [(); 3].map(|()| self.builder.new_block());
        self.builder.terminate(Terminator::Jump(start));
        self.builder.block = start;
        let (condition, value) = test(self);
        self.builder.terminate(Terminator::Branch { condition, then, otherwise: after });
        self.builder.block = then;
        body(self, value);
        self.builder.terminate(Terminator::Jump(start));
        self.builder.block = after;
    }

    /// Runs `body` for each index below `count`, which has the integer type `ty`.
    pub fn repeat(&mut self, ty: TypeId, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let (counter, access) = (self.temporary(ty), self.access(ty, AddressSpace::Private));
        let zero = self.constant(access.ty, 0);
        self.builder.store(access, counter, &[zero]);
        let test = |e: &mut Self| {
            let index = e.builder.load(access, counter, 1)[0];
            (e.op_at(Op::Lt, access.ty, &[index, count]), index)
        };
        self.while_holds(test, |e, index| {
            body(e, index);
            let next = e.op_with(Op::Add, access.ty, index, 1);
            e.builder.store(access, counter, &[next]);
        });
    }
}
