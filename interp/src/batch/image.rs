//! Reads and writes images, one lane at a time.

use oclemu_image::{Color, Coordinates, Layout, Sampler};
use oclemu_ir::{ImageOp, Scalar, bits_from_bytes};
use oclemu_plan::Step;
use oclemu_race::Run;

use super::Batch;
use super::view::values_in;
use crate::checks::unset::Shadow;
use crate::observer::Watcher;
use crate::{Execution, Pointer, Tag, Touch};

impl Batch {
    pub(super) fn image(
        &mut self,
        execution: &Execution,
        step: &Step,
        op: ImageOp,
        watcher: Watcher,
    ) {
        let is_uniform =
            step.results.first().is_some_and(|&result| execution.code.place(result).is_uniform());
        for lane in self.active().lanes().take(if is_uniform { 1 } else { usize::MAX }) {
            let tag = Pointer(self.get(step.operands[0], lane)).tag();
            let (values, shadow) = match (&execution.allocation(tag).image, op) {
                (None, _) => ([0; 4], self.report_no_image(lane)),
                (Some(layout), ImageOp::Query(query)) => {
                    ([layout.query(query), 0, 0, 0], Shadow::SET)
                }
                (Some(layout), ImageOp::Write { .. }) => {
                    self.write_pixel(step, lane, tag, layout, watcher);
                    continue;
                }
                (Some(layout), _) => self.read_pixel(step, op, lane, tag, layout, watcher),
            };
            for (&result, value) in step.results.iter().zip(values) {
                self.set(result, lane, value.into());
                self.strand.shadows.set(result, lane, shadow);
            }
        }
    }

    fn read_pixel(
        &mut self,
        step: &Step,
        op: ImageOp,
        lane: usize,
        tag: Tag,
        layout: &Layout,
        watcher: Watcher,
    ) -> (Color, Shadow) {
        let first = step.operands.len() - 3;
        let at: [u32; 3] =
            std::array::from_fn(|axis| self.get(step.operands[first + axis], lane) as u32);
        let sampler = Sampler(self.get(step.operands[1], lane) as u32);
        let is_sure = self.check_coordinates_are_set(lane, &step.operands[first..]);
        let mut shadow = if is_sure { Shadow::SET } else { Shadow::TAINTED };
        let load = |offset, pixel: &mut [u8]| {
            shadow =
                shadow.join(self.load_pixel(lane, Pointer::new(tag, offset as i64), pixel, watcher))
        };
        let (color, outside) = match op {
            ImageOp::Sample { coordinate: Scalar::F32, .. } => {
                layout.sample(sampler, Coordinates::Float(at.map(f32::from_bits)), load)
            }
            ImageOp::Sample { .. } => {
                layout.sample(sampler, Coordinates::Int(at.map(u32::cast_signed)), load)
            }
            _ => layout
                .read(at.map(u32::cast_signed), load)
                .map_or_else(|outside| ([0; 4], Some(outside)), |color| (color, None)),
        };
        match outside {
            Some(outside) if is_sure => {
                (color, self.report_outside_image(lane, tag, layout, outside, Touch::Read))
            }
            _ => (color, shadow.computed()),
        }
    }

    fn load_pixel(
        &mut self,
        lane: usize,
        pointer: Pointer,
        pixel: &mut [u8],
        watcher: Watcher,
    ) -> Shadow {
        let bytes = pixel.len() as u32;
        let verdict = self.check_access(lane, pointer, bytes, 0, Touch::Read, true);
        if !verdict.goes_ahead {
            return Shadow::TAINTED;
        }
        let mut runs = [Run::single(lane as u32, pointer.offset() as u64)];
        self.tell_access(watcher, pointer.tag(), Touch::Read, bytes, &runs);
        self.spin.note_read(self.execution.allocation(pointer.tag()));
        let is_clean =
            verdict.is_clean && self.race_read(pointer.tag(), bytes, &mut runs).is_none();
        let mut shadow = if is_clean { Shadow::SET } else { Shadow::TAINTED };
        let (size, pointers) = values_in(pointer, bytes);
        for (pointer, part) in pointers.zip(pixel.chunks_mut(size as usize)) {
            let (bits, part_shadow) = self.read_value(lane, pointer, size);
            part.copy_from_slice(&bits.to_le_bytes()[..part.len()]);
            shadow = shadow.join(part_shadow);
        }
        shadow
    }

    fn write_pixel(
        &mut self,
        step: &Step,
        lane: usize,
        tag: Tag,
        layout: &Layout,
        watcher: Watcher,
    ) {
        let at = std::array::from_fn(|axis| self.get(step.operands[1 + axis], lane) as i32);
        let color =
            std::array::from_fn(|channel| self.get(step.operands[4 + channel], lane) as u32);
        let is_sure = self.check_coordinates_are_set(lane, &step.operands[1..4]);
        for &channel in &step.operands[4..] {
            self.check_stored_value(lane, channel, tag, true);
        }
        let store = |offset, pixel: &[u8]| {
            self.store_pixel(lane, Pointer::new(tag, offset as i64), pixel, watcher)
        };
        if let Err(outside) = layout.write(at, color, store)
            && is_sure
        {
            self.report_outside_image(lane, tag, layout, outside, Touch::Write);
        }
    }

    fn store_pixel(&mut self, lane: usize, pointer: Pointer, pixel: &[u8], watcher: Watcher) {
        if self.check_access(lane, pointer, pixel.len() as u32, 0, Touch::Write, true).goes_ahead {
            let run = Run::single(lane as u32, pointer.offset() as u64);
            self.tell_access(watcher, pointer.tag(), Touch::Write, pixel.len() as u32, &[run]);
            self.race_store_bytes(pointer.tag(), run, pixel);
            let (size, pointers) = values_in(pointer, pixel.len() as u32);
            for (pointer, part) in pointers.zip(pixel.chunks(size as usize)) {
                self.write_value(lane, pointer, size, bits_from_bytes(part), Shadow::SET);
            }
        }
    }
}
