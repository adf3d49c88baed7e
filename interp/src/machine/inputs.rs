//! Fills the registers that hold constants, arguments and work-item ids.

#![forbid(unsafe_code)]

use oclemu_ir::Query;
use oclemu_plan::Input;

use super::{Machine, Shadow};
use crate::{Pointer, Tag};

/// For each varying id, what each lane adds to that of lane 0. It holds while groups keep their size.
#[derive(Clone, Default)]
pub struct IdSteps(Vec<Vec<u32>>);

impl Machine {
    pub(super) fn fill_launch_inputs(&mut self) {
        let execution = &*self.execution;
        for &(register, input) in &execution.plan().inputs {
            let bits = match input {
                Input::Const(bits) => bits,
                Input::Argument(index) => execution.allocations.values[index as usize],
                Input::Slot(slot, offset) => {
                    Pointer::new(execution.allocations.tag_of(slot), offset).0
                }
                Input::Global(global, offset) => Pointer::new(Tag::of_global(global), offset).0,
                Input::Query(..) | Input::Origin(_) | Input::Column | Input::Unset(_) => continue,
            };
            self.running.registers.set(execution.code.reg(register), 0, bits);
        }
    }

    /// Ids that are the same in every batch are filled only if its size `is_new`.
    pub(super) fn fill_batch_inputs(&mut self, is_new: bool) {
        let mut ids = std::mem::take(&mut self.id_steps.0);
        let mut varying = 0;
        for &index in &self.execution.code.batch_inputs {
            let (register, input) = self.execution.plan().inputs[index];
            let reg = self.execution.code.reg(register);
            match input {
                Input::Unset(slot) if self.execution.checks_unset => {
                    self.running.shadows.set(
                        register,
                        0,
                        Shadow::unset(self.execution.allocations.tag_of(slot)),
                    );
                }
                Input::Origin(axis) => {
                    self.running.registers.set(reg, 0, self.geometry.origin[usize::from(axis)])
                }
                Input::Column if is_new => {
                    self.everyone.lanes().for_each(|lane| {
                        self.running.registers.set(reg, lane, self.geometry.relative_id(lane)[0])
                    });
                }
                Input::Query(query, axis) if reg.is_uniform() => {
                    self.running.registers.set(reg, 0, self.answer(query, axis.into(), 0));
                }
                Input::Query(query, axis) => {
                    let first = self.answer(query, axis.into(), 0);

                    if is_new {
                        let lanes = 0..self.geometry.group(self.geometry.group_count() - 1).end;
                        ids.push(
                            lanes
                                .map(|lane| {
                                    self.answer(query, axis.into(), lane).wrapping_sub(first) as u32
                                })
                                .collect(),
                        );
                    }
                    if is_new || matches!(query, Query::GlobalId | Query::GroupId) {
                        self.running.registers.fill(reg, first, &ids[varying]);
                    }
                    varying += 1;
                }
                _ => {}
            }
        }
        self.id_steps.0 = ids;
    }

    pub fn answer(&self, query: Query, axis: usize, lane: usize) -> u64 {
        let (geometry, shape) = (&self.geometry, &self.execution.shape);
        let sub_group = u64::from(self.execution.options.sub_group_size);
        let enqueued_members = || shape.range.local.iter().product::<u64>();
        let member = || geometry.linear_local_id(lane) as u64;
        match query {
            Query::WorkDim => shape.range.dimensions.into(),
            Query::GlobalId if lane == 0 => geometry.origin[axis],
            Query::GlobalId => geometry.global_id(lane)[axis],
            Query::LocalId if lane == 0 => 0,
            Query::LocalId => geometry.local_id(lane)[axis],
            Query::GroupId => {
                geometry.first[axis] + if axis == 0 { geometry.group_of(lane) as u64 } else { 0 }
            }
            Query::GlobalSize => shape.range.global[axis],
            Query::LocalSize => geometry.size[axis],
            Query::EnqueuedLocalSize => shape.range.local[axis],
            Query::NumGroups => shape.groups[axis],
            Query::GlobalOffset => shape.range.offset[axis],
            Query::MaxSubGroupSize => sub_group.min(enqueued_members()),
            Query::SubGroupSize => sub_group
                .min((geometry.members as u64).saturating_sub(member() / sub_group * sub_group)),
            Query::SubGroupId => member() / sub_group,
            Query::SubGroupLocalId => member() % sub_group,
            Query::NumSubGroups => (geometry.members as u64).div_ceil(sub_group),
            Query::EnqueuedNumSubGroups => enqueued_members().div_ceil(sub_group),
        }
    }
}
