//! Reads and writes images one lane at a time, with every check.

#![forbid(unsafe_code)]

use oclemu_image::{Color, Coordinates, Layout, Sampler};
use oclemu_ir::{ImageOp, Scalar, bits_from_bytes};
use oclemu_lanes::Mask;
use oclemu_plan::Step;
use oclemu_race::Run;

use super::{Batch, MaybeObserver, context};
use crate::checks::bounds::{self, Request};
use crate::checks::unset;
use crate::machine::Shadow;
use crate::memory::{StoredValues, values_in};
use crate::{Execution, Pointer, Tag, Touch};

/// One lane's use of an image.
struct ImageUse<'a> {
    execution: &'a Execution,
    step: &'a Step,
    lane: usize,
    tag: Tag,
    layout: &'a Layout,
    /// Whether the coordinates are set.
    is_sure: bool,
}

impl Batch {
    pub(super) fn image(
        &mut self,
        execution: &Execution,
        step: &Step,
        op: ImageOp,
        observer: MaybeObserver,
    ) {
        let left = self.image_chunks(execution, step, op, observer);
        if left.is_empty() {
            return;
        }
        let coordinates = match op {
            ImageOp::Query(_) => &[][..],
            ImageOp::Write { .. } | ImageOp::WriteBytes(_) => &step.operands[1..4],
            _ => &step.operands[step.operands.len() - 3..],
        };
        let unsure = unset::check_coordinates(&mut self.context(execution), coordinates);
        let is_uniform =
            step.results.first().is_some_and(|&result| self.machine.is_uniform(result));
        for lane in left.lanes().take(if is_uniform { 1 } else { usize::MAX }) {
            let tag = Pointer(self.machine.get(step.operands[0], lane)).tag();
            let (values, shadow) = match &execution.allocation(tag).image {
                None => ([0; 4], bounds::report_no_image(&mut self.context(execution), lane)),
                Some(layout) => {
                    let image =
                        ImageUse { execution, step, lane, tag, layout, is_sure: !unsure.has(lane) };
                    let at = || {
                        std::array::from_fn(|axis| self.machine.get(coordinates[axis], lane) as u32)
                    };
                    match op {
                        ImageOp::Query(query) => ([layout.query(query), 0, 0, 0], Shadow::SET),
                        ImageOp::Write { .. } => {
                            self.write_pixel(&image, at(), observer);
                            continue;
                        }
                        ImageOp::ReadBytes(bytes) => self.read_bytes(&image, at(), bytes, observer),
                        ImageOp::WriteBytes(bytes) => {
                            self.write_bytes(&image, at(), bytes, observer);
                            continue;
                        }
                        _ => self.read_pixel(&image, op, at(), observer),
                    }
                }
            };
            for (&result, value) in step.results.iter().zip(values) {
                self.machine.set_with_shadow(result, lane, (value.into(), shadow));
            }
        }
    }

    fn read_pixel(
        &mut self,
        image: &ImageUse,
        op: ImageOp,
        at: [u32; 3],
        observer: MaybeObserver,
    ) -> (Color, Shadow) {
        let &ImageUse { execution, step, lane, tag, layout, is_sure } = image;
        let sampler = Sampler(self.machine.get(step.operands[1], lane) as u32);
        let mut shadow = if is_sure { Shadow::SET } else { Shadow::TAINTED };
        let load = |offset, pixel: &mut [u8]| {
            shadow = shadow.join(self.load_pixel(image, offset, pixel, observer))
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
        let cx = &mut self.context(execution);
        match outside {
            Some(outside) if is_sure => {
                (color, bounds::report_outside_image(cx, lane, tag, outside, Touch::Read))
            }
            _ => (color, shadow.computed()),
        }
    }

    fn read_bytes(
        &mut self,
        image: &ImageUse,
        at: [u32; 3],
        bytes: u8,
        observer: MaybeObserver,
    ) -> (Color, Shadow) {
        let mut word = [0; 4];
        let mut shadow = if image.is_sure { Shadow::SET } else { Shadow::TAINTED };
        for (index, byte) in (0..bytes).zip(word.chunks_mut(1)) {
            let offset = image.layout.byte_offset(at, index).unwrap_or_else(|nearest| nearest);
            shadow = shadow.join(self.load_pixel(image, offset, byte, observer));
        }
        ([u32::from_le_bytes(word), 0, 0, 0], shadow.computed())
    }

    fn write_bytes(&mut self, image: &ImageUse, at: [u32; 3], bytes: u8, observer: MaybeObserver) {
        let (&ImageUse { execution, lane, tag, .. }, value) = (image, image.step.operands[4]);
        let shadow = self.machine.shadow(value, lane);
        unset::check_stored(&mut self.context(execution), &Mask::of(lane), shadow, tag, true);
        for (index, byte) in (0..bytes).zip(self.machine.get(value, lane).to_le_bytes()) {
            if let Ok(offset) = image.layout.byte_offset(at, index) {
                self.store_pixel(image, offset, &[byte], observer);
            }
        }
    }

    fn load_pixel(
        &mut self,
        image: &ImageUse,
        offset: usize,
        pixel: &mut [u8],
        observer: MaybeObserver,
    ) -> Shadow {
        let &ImageUse { execution, lane, tag, .. } = image;
        let (pointer, bytes) = (Pointer::new(tag, offset as i64), pixel.len() as u32);
        let verdict = bounds::check_access(
            &mut self.context(execution),
            lane,
            Request::new(pointer, bytes, Touch::Read),
        );
        if !verdict.goes_ahead {
            return Shadow::TAINTED;
        }
        let runs = [Run::single(lane as u32, offset as u64)];
        let access = self.announce_runs(execution, observer, tag, Touch::Read, bytes, &runs);
        self.spin.note_read(execution.allocation(tag));
        let is_clean =
            verdict.is_clean && self.checkers.read(context!(self, execution), &access).is_none();
        let mut shadow = if is_clean { Shadow::SET } else { Shadow::TAINTED };
        let (size, pointers) = values_in(pointer, bytes);
        for (pointer, part) in pointers.zip(pixel.chunks_mut(size as usize)) {
            let (bits, part_shadow) = self.memory.read_value(lane, pointer, size);
            part.copy_from_slice(&bits.to_le_bytes()[..part.len()]);
            shadow = shadow.join(part_shadow);
        }
        shadow
    }

    fn write_pixel(&mut self, image: &ImageUse, at: [u32; 3], observer: MaybeObserver) {
        let &ImageUse { execution, step, lane, tag, layout, is_sure } = image;
        let color = std::array::from_fn(|channel| {
            self.machine.get(step.operands[4 + channel], lane) as u32
        });
        for &channel in &step.operands[4..] {
            let shadow = self.machine.shadow(channel, lane);
            unset::check_stored(&mut self.context(execution), &Mask::of(lane), shadow, tag, true);
        }
        let store = |offset, pixel: &[u8]| self.store_pixel(image, offset, pixel, observer);
        if let Err(outside) = layout.write(at.map(u32::cast_signed), color, store)
            && is_sure
        {
            bounds::report_outside_image(
                &mut self.context(execution),
                lane,
                tag,
                outside,
                Touch::Write,
            );
        }
    }

    fn store_pixel(
        &mut self,
        image: &ImageUse,
        offset: usize,
        pixel: &[u8],
        observer: MaybeObserver,
    ) {
        let &ImageUse { execution, lane, tag, .. } = image;
        let (pointer, bytes) = (Pointer::new(tag, offset as i64), pixel.len() as u32);
        if bounds::check_access(
            &mut self.context(execution),
            lane,
            Request::new(pointer, bytes, Touch::Write),
        )
        .goes_ahead
        {
            let runs = [Run::single(lane as u32, offset as u64)];
            let access = self.announce_runs(execution, observer, tag, Touch::Write, bytes, &runs);
            self.checkers.write(context!(self, execution), &access, StoredValues::Bytes(pixel));
            let (size, pointers) = values_in(pointer, bytes);
            for (pointer, part) in pointers.zip(pixel.chunks(size as usize)) {
                self.write_value(
                    execution,
                    lane,
                    pointer,
                    size,
                    (bits_from_bytes(part), Shadow::SET),
                );
            }
        }
    }
}
