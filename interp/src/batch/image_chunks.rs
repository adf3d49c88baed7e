//! Reads and writes an image for a chunk of lanes at once. A chunk with a fault is left to `image`.

#![forbid(unsafe_code)]

use oclemu_image::{Layout, Sampler, Words};
use oclemu_ir::{ImageOp, Permission, Scalar};
use oclemu_lanes::{CHUNK, Chunk, Mask};
use oclemu_plan::{Register, Step};
use oclemu_race::Run;
use smallvec::SmallVec;

use super::{Batch, MaybeObserver, context};
use crate::machine::Shadow;
use crate::memory::{Allocation, Pixels, StoredValues, values_in};
use crate::{Execution, Pointer, Touch};

type Runs = SmallVec<[Run; CHUNK]>;

/// What all lanes of an image step have in common.
struct ImageStep<'a> {
    execution: &'a Execution,
    step: &'a Step,
    allocation: &'a Allocation,
    layout: &'a Layout,
    pixels: Pixels<'a>,
    /// Whether a check, a meter, a footprint or an observer must be told of each access.
    is_followed: bool,
}

impl Batch {
    /// Returns the active lanes that it has not done.
    pub(super) fn image_chunks(
        &mut self,
        execution: &Execution,
        step: &Step,
        op: ImageOp,
        observer: MaybeObserver,
    ) -> Mask {
        let (machine, mut left) = (&self.machine, self.machine.active());
        let allocation = execution.allocation(Pointer(machine.get(step.operands[0], 0)).tag());
        let (handles, forbidden) = match op {
            ImageOp::Sample { .. } => (2, Permission::WriteOnly),
            ImageOp::Read { .. } => (1, Permission::WriteOnly),
            ImageOp::Write { .. } => (1, Permission::ReadOnly),
            ImageOp::Query(_) | ImageOp::ReadBytes(_) | ImageOp::WriteBytes(_) => return left,
        };
        let is_plain = step.operands[..handles].iter().all(|&handle| machine.is_uniform(handle))
            && !step.results.iter().any(|&result| machine.is_uniform(result))
            && allocation.permission != forbidden
            && !self.spin.is_probing()
            && !machine.running.shadows.any_in(&step.operands, &machine.running.active);
        let (true, Some(layout), Some(pixels)) =
            (is_plain, &allocation.image, Pixels::of(execution, allocation))
        else {
            return left;
        };
        let is_followed = allocation.race.is_some()
            || execution.recorder.watches(allocation)
            || self.counters.is_some()
            || observer.is_some();
        let image = ImageStep { execution, step, allocation, layout, pixels, is_followed };
        execution.code.isa.run(
            #[inline(always)]
            || {
                for index in 0..self.machine.running.active.chunks().len() {
                    let chunk = self.machine.running.active.chunks()[index];
                    let is_done = match op {
                        ImageOp::Write { .. } => self.write_chunk(&image, chunk, observer),
                        _ => self.read_chunk(&image, op, chunk, observer),
                    };
                    if is_done {
                        left.0[chunk.index()] = 0;
                    }
                }
            },
        );
        left
    }

    #[inline(always)]
    fn words<const COUNT: usize>(
        &self,
        execution: &Execution,
        registers: &[Register],
        chunk: Chunk,
    ) -> [[u32; CHUNK]; COUNT] {
        let mut words = [[0; CHUNK]; COUNT];
        for (words, &register) in words.iter_mut().zip(registers) {
            *words =
                self.machine.running.registers.narrow_chunk(execution.code.reg(register), chunk);
        }
        words
    }

    #[inline(always)]
    fn read_chunk(
        &mut self,
        image: &ImageStep,
        op: ImageOp,
        chunk: Chunk,
        observer: MaybeObserver,
    ) -> bool {
        let &ImageStep { execution, step, layout, .. } = image;
        let at = self.words(execution, &step.operands[step.operands.len() - 3..], chunk);
        let sampling = match op {
            ImageOp::Sample { coordinate, .. } => Some((
                Sampler(self.machine.get(step.operands[1], 0) as u32),
                coordinate == Scalar::F32,
            )),
            _ => None,
        };
        let plain = match sampling {
            Some((sampler, is_float)) => layout.locate_plainly(sampler, &at, is_float, chunk.mask),
            None => Some(layout.offsets_of(&at, chunk.mask))
                .filter(|it| it.1 == chunk.mask)
                .map(|it| it.0),
        };
        if let Some(offsets) = &plain {
            let words = self.load_pixels(image, offsets, chunk, observer);
            self.set_colors(image, chunk, &layout.format.decode_all(&words));
            return true;
        }
        let Some((sampler, is_float)) = sampling else { return false };
        let samples = layout.locate(sampler, &at, is_float);
        if samples.undefined & chunk.mask != 0 {
            return false;
        }
        let colors = layout.filter(
            &samples,
            chunk.mask,
            #[inline(always)]
            |offsets, mask| self.load_pixels(image, offsets, Chunk { mask, ..chunk }, observer),
        );
        self.set_colors(image, chunk, &colors);
        true
    }

    #[inline(always)]
    fn load_pixels(
        &mut self,
        image: &ImageStep,
        offsets: &[usize; CHUNK],
        chunk: Chunk,
        observer: MaybeObserver,
    ) -> Words<CHUNK> {
        let (words, is_set) = image.pixels.load(&self.memory, offsets);
        if image.is_followed || !is_set {
            self.follow_read(image, offsets, chunk, is_set, observer);
        }
        words
    }

    #[inline(always)]
    fn set_colors(&mut self, image: &ImageStep, chunk: Chunk, colors: &Words<CHUNK>) {
        for (&result, part) in image.step.results.iter().zip(colors) {
            self.machine.running.registers.set_chunk(image.execution.code.reg(result), chunk, part);
        }
    }

    /// Tells the checks of these pixels, and gives the results their shadows.
    #[inline(never)]
    fn follow_read(
        &mut self,
        image: &ImageStep,
        offsets: &[usize; CHUNK],
        chunk: Chunk,
        is_set: bool,
        observer: MaybeObserver,
    ) {
        let (execution, tag, size) =
            (image.execution, image.allocation.tag, image.pixels.size as u32);
        let mut racing = None;
        if image.is_followed {
            let runs = self.pixel_runs(offsets, chunk, size);
            let access = self.announce_runs(execution, observer, tag, Touch::Read, size, &runs);
            racing = self.checkers.read(context!(self, execution), &access);
        }
        let unset =
            if is_set { 0 } else { image.pixels.unset_lanes(&self.memory, offsets, chunk.mask) };
        let mask = unset | racing.map_or(0, |lanes| lanes.0[chunk.index()]);
        for lane in (Chunk { mask, ..chunk }).lanes() {
            let (piece, pointers) =
                values_in(Pointer::new(tag, offsets[lane % CHUNK] as i64), size);
            let first =
                if racing.is_some_and(|it| it.has(lane)) { Shadow::TAINTED } else { Shadow::SET };
            let shadow =
                pointers.fold(first, |all, it| all.join(self.memory.read_value(lane, it, piece).1));
            for &result in &image.step.results {
                let all = self.machine.shadow(result, lane).join(shadow).computed();
                self.machine.running.shadows.set(result, lane, all);
            }
        }
    }

    #[inline(always)]
    fn write_chunk(&mut self, image: &ImageStep, chunk: Chunk, observer: MaybeObserver) -> bool {
        let &ImageStep { execution, step, layout, ref pixels, .. } = image;
        let (offsets, inside) =
            layout.offsets_of(&self.words(execution, &step.operands[1..4], chunk), chunk.mask);
        if inside != chunk.mask {
            return false;
        }
        let words: Words<CHUNK> =
            layout.format.encode_all(&self.words(execution, &step.operands[4..], chunk));
        pixels.mark_set(&self.memory, &offsets, chunk.mask);
        let is_stored = image.is_followed && {
            let (tag, size) = (image.allocation.tag, pixels.size as u32);
            let runs = self.pixel_runs(&offsets, chunk, size);
            let access = self.announce_runs(execution, observer, tag, Touch::Write, size, &runs);
            self.checkers.write(
                context!(self, execution),
                &access,
                StoredValues::Pixels(&words, pixels.size),
            )
        };
        if !is_stored {
            pixels.store(&offsets, chunk.mask, &words);
        }
        true
    }

    /// Neighbouring lanes of one group with neighbouring pixels make one run.
    fn pixel_runs(&self, offsets: &[usize; CHUNK], chunk: Chunk, size: u32) -> Runs {
        let (geometry, mut runs, mut group_end) = (&self.machine.geometry, Runs::new(), 0);
        for lane in chunk.lanes() {
            let offset = offsets[lane % CHUNK] as u64;
            match runs.last_mut() {
                Some(last)
                    if lane < group_end
                        && (last.lane + last.count, last.offset + u64::from(last.count * size))
                            == (lane as u32, offset) =>
                {
                    last.count += 1
                }
                _ => {
                    group_end = geometry.group(geometry.group_of(lane)).end;
                    runs.push(Run { lane: lane as u32, count: 1, offset, stride: size });
                }
            }
        }
        runs
    }
}
