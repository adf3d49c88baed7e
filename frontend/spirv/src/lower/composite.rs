//! Building vectors, structs and arrays, and taking them apart.

use std::ops::Range;

use oclemu_ir::{self as ir, Scalar, Values};
use rspirv::spirv::Op;

use super::{Lowerer, one};
use crate::binary::Instruction;
use crate::error::{Result, ensure, error};
use crate::types::{Kind, Type};

/// The scalars of a value that literal indices lead to.
fn part(mut ty: &Type, indices: &[u32]) -> Result<Range<usize>> {
    let mut first = 0;
    for (position, &index) in indices.iter().enumerate() {
        match &ty.kind {
            Kind::Struct(members) if (index as usize) < members.len() => {
                first += members[index as usize].first;
                ty = &members[index as usize].ty;
            }
            Kind::Array(element, length) if u64::from(index) < *length => {
                first += u64::from(index) * element.count;
                ty = element;
            }
            &Kind::Numbers(_, count) if index < count.into() && position + 1 == indices.len() => {
                let at = first as usize + index as usize;
                return Ok(at..at + 1);
            }
            _ => return Err(error!("the index {index} lies outside its composite")),
        }
    }
    Ok(first as usize..(first + ty.count) as usize)
}

impl Lowerer<'_, '_> {
    pub(super) fn composite(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        Ok(Some(match inst.op {
            Op::CompositeConstruct | Op::SampledImage => self.construct(inst)?,
            Op::CopyLogical => self.operand(inst, 0)?.values,
            Op::CompositeExtract => {
                let whole = self.operand(inst, 0)?;
                Values::from_slice(&whole.values[part(whole.ty, inst.rest(1))?])
            }
            Op::CompositeInsert => {
                let (new, mut whole) = (self.operand(inst, 0)?.values, self.operand(inst, 1)?);
                let old = &mut whole.values[part(whole.ty, inst.rest(2))?];
                ensure!(old.len() == new.len(), "the object does not have the type of the part");
                old.copy_from_slice(&new);
                whole.values
            }
            Op::VectorShuffle => {
                let ((ty, first), (_, second)) = (self.numbers(inst, 0)?, self.numbers(inst, 1)?);
                let both = [first, second].concat();
                let pick = |&index: &u32| match both.get(index as usize) {
                    Some(&value) => Ok(value),
                    None if index == u32::MAX => Ok(self.undefined_value(ty)),
                    None => Err(error!("the index {index} lies outside both vectors")),
                };
                inst.rest(2).iter().map(pick).collect::<Result<_>>()?
            }
            Op::VectorExtractDynamic => {
                let ((ty, vector), index) = (self.numbers(inst, 0)?, self.element_index(inst, 1)?);
                let candidates = (0..).zip(&vector).skip(1);
                one(candidates.fold(vector[0], |other, (at, &element)| {
                    self.if_at(index, at, ty, [element, other])
                }))
            }
            Op::VectorInsertDynamic => {
                let ((ty, vector), (own, new)) = (self.numbers(inst, 0)?, self.numbers(inst, 1)?);
                ensure!(own == ty, "the component does not have the type of the elements");
                let index = self.element_index(inst, 2)?;
                (0..)
                    .zip(vector)
                    .map(|(at, old)| self.if_at(index, at, ty, [new[0], old]))
                    .collect()
            }
            Op::SizeOf => {
                let size = self.pointer_operand(inst, 0)?.2.size;
                one(self.constant(self.result_shape(inst)?.0, size))
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn construct(&mut self, inst: &Instruction) -> Result<Values> {
        let (mut values, count) = (Values::new(), self.result_type(inst)?.count);
        for &id in inst.operands {
            values.extend(self.value(id)?.values);
            ensure!(values.len() as u64 <= count, "there are more parts than the type has");
        }
        Ok(values)
    }

    fn element_index(&mut self, inst: &Instruction, position: usize) -> Result<ir::Value> {
        self.integer(inst, position, Scalar::U32)
    }

    /// The first of two values if `index` is `at`, and else the second.
    fn if_at(
        &mut self,
        index: ir::Value,
        at: u64,
        ty: Scalar,
        [yes, no]: [ir::Value; 2],
    ) -> ir::Value {
        let is_meant = self.op_with(ir::Op::Eq, Scalar::U32, index, at);
        self.op(ir::Op::Select, ty, &[is_meant, yes, no])
    }
}
