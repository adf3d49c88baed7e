//! Fills the registers that hold constants, arguments and work-item ids.

use oclemu_ir::Query;
use oclemu_lanes::Place;
use oclemu_plan::Input;

use super::Batch;
use crate::checks::unset::Shadow;
use crate::{Pointer, Tag};

/// For each varying id, what each lane adds to that of lane 0. It holds while groups keep their size.
#[derive(Clone, Default)]
pub struct Ids(Vec<Vec<u32>>);

impl Batch {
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
            self.strand.set(execution.code.place(register), 0, bits);
        }
    }

    /// Ids that are the same in every batch are filled only if its size `is_new`.
    pub(super) fn fill_batch_inputs(&mut self, is_new: bool) {
        let mut ids = std::mem::take(&mut self.ids.0);
        let mut varying = 0;
        for &index in &self.execution.code.batch_inputs {
            let (register, input) = self.execution.plan().inputs[index];
            let place = self.execution.code.place(register);
            match input {
                Input::Unset(slot) if self.execution.checks_unset => {
                    self.strand.shadows.set(
                        register,
                        0,
                        Shadow::unset(self.execution.allocations.tag_of(slot)),
                    );
                }
                Input::Origin(axis) => {
                    self.strand.set(place, 0, self.crew.origin[usize::from(axis)])
                }
                Input::Column if is_new => {
                    self.everyone.lanes().for_each(|lane| {
                        self.strand.set(place, lane, self.crew.relative_id(lane)[0])
                    });
                }
                Input::Query(query, axis) if place.is_uniform() => {
                    self.strand.set(place, 0, self.answer(query, axis.into(), 0));
                }
                Input::Query(query, axis) => {
                    let first = self.answer(query, axis.into(), 0);

                    if is_new {
                        let lanes = 0..self.crew.group(self.crew.group_count() - 1).end;
                        ids.push(
                            lanes
                                .map(|lane| {
                                    self.answer(query, axis.into(), lane).wrapping_sub(first) as u32
                                })
                                .collect(),
                        );
                    }
                    if is_new || matches!(query, Query::GlobalId | Query::GroupId) {
                        fill(self.strand.file(), place, first, &ids[varying]);
                    }
                    varying += 1;
                }
                _ => {}
            }
        }
        self.ids.0 = ids;
    }

    pub(crate) fn answer(&self, query: Query, axis: usize, lane: usize) -> u64 {
        let (crew, shape) = (&self.crew, &self.execution.shape);
        let sub_group = u64::from(self.execution.options.sub_group_size);
        let enqueued_members = || shape.range.local.iter().product::<u64>();
        let member = || crew.linear_local_id(lane) as u64;
        match query {
            Query::WorkDim => shape.range.dimensions.into(),
            Query::GlobalId if lane == 0 => crew.origin[axis],
            Query::GlobalId => crew.global_id(lane)[axis],
            Query::LocalId if lane == 0 => 0,
            Query::LocalId => crew.local_id(lane)[axis],
            Query::GroupId => {
                crew.first[axis] + if axis == 0 { crew.group_of(lane) as u64 } else { 0 }
            }
            Query::GlobalSize => shape.range.global[axis],
            Query::LocalSize => crew.size[axis],
            Query::EnqueuedLocalSize => shape.range.local[axis],
            Query::NumGroups => shape.groups[axis],
            Query::GlobalOffset => shape.range.offset[axis],
            Query::MaxSubGroupSize => sub_group.min(enqueued_members()),
            Query::SubGroupSize => sub_group
                .min((crew.members as u64).saturating_sub(member() / sub_group * sub_group)),
            Query::SubGroupId => member() / sub_group,
            Query::SubGroupLocalId => member() % sub_group,
            Query::NumSubGroups => (crew.members as u64).div_ceil(sub_group),
            Query::EnqueuedNumSubGroups => enqueued_members().div_ceil(sub_group),
        }
    }
}

fn fill(file: *mut u8, place: Place, first: u64, steps: &[u32]) {
    let start = file.wrapping_add(place.offset());
    // SAFETY: the register is the batch's own, has this many lanes, and nothing else refers to it.
    unsafe {
        if place.is_wide() {
            let lanes = std::slice::from_raw_parts_mut(start.cast::<u64>(), steps.len());
            lanes
                .iter_mut()
                .zip(steps)
                .for_each(|(lane, &step)| *lane = first.wrapping_add(step.into()));
        } else {
            let lanes = std::slice::from_raw_parts_mut(start.cast::<u32>(), steps.len());
            lanes
                .iter_mut()
                .zip(steps)
                .for_each(|(lane, &step)| *lane = (first as u32).wrapping_add(step));
        }
    }
}
