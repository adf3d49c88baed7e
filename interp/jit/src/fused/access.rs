//! Turns a load or a store into transfers of whole units, and packs and unpacks its values.

use std::mem::offset_of;

use iced_x86::Code::*;
use oclemu_arith::Scalar;
use oclemu_lanes::Pattern;
use oclemu_plan::{Action, Memory};
use smallvec::SmallVec;

use super::bounds::Index;
use super::{Builder, CHUNK_INDEX, LANE, Parts};
use crate::assembler::Mem;
use crate::frame::header;
use crate::vector::transfer::{Load, Shape, Spread, Store, Transfer};
use crate::vector::{Effect, Graph, Lanes, PART, Value};
use crate::{Layout, Region, Route};

type Vectors = SmallVec<[Value; 4]>;

impl Builder<'_, '_> {
    /// Also does the steps that the partition has merged with it.
    pub(super) fn access(&mut self, pc: u32, mut memory: Memory, mut route: Route) {
        let (size, is_load) = (memory.access.ty.bytes(), memory.action == Action::Load);
        let steps = (pc..pc + u32::from(self.compiler.merged[pc as usize]))
            .map(|pc| self.compiler.step(pc));
        let values = steps.flat_map(|it| {
            if is_load { &it.results[..] } else { &it.operands[Memory::FIRST_VALUE..] }
        });
        let registers: Vec<_> = values.copied().collect();
        if registers.is_empty() {
            return;
        }
        let step = memory.scale * i64::from(memory.unit());
        memory.count = registers.len() as u8;
        route.has_marks &= route.memory != Region::Local || self.job.with_marks.is_none();
        let (group, distance) = self.join_group(pc, memory, route);
        let is_listed = !matches!(self.groups[group].key.index, Index::Uniform(_))
            && !matches!(route.layout, Layout::PerLane { .. });
        let unit =
            if is_listed && size < 8 { 1 << memory.bytes().trailing_zeros().min(4) } else { size };
        for (registers, offset) in
            registers.chunks((unit / size) as usize).zip((0..).step_by(unit as usize))
        {
            let transfer = self.transfer(group, &memory, step, unit, distance + offset);
            let to_marks = route.has_marks.then_some(self.groups[group].window.to_marks);
            let marks = to_marks.map(|_| Transfer { to_marks, ..transfer });
            if !is_load {
                self.store(transfer, marks, size, registers);
                continue;
            }
            for (part, vectors) in marks.map(|it| self.load(it)).into_iter().flatten().enumerate() {
                self.graph.part = part;
                words_of(&mut self.graph, &vectors)
                    .into_iter()
                    .for_each(|it| self.graph.doubt_bits(it));
            }
            let mut values = vec![Parts::new(); registers.len()];
            for vectors in self.load(transfer) {
                let unpacked = unpack(&mut self.graph, size, unit, &vectors);
                values.iter_mut().zip(unpacked).for_each(|(parts, value)| parts.push(value));
            }
            self.varying.extend(registers.iter().copied().zip(values));
        }
    }

    /// For the unit that lies `offset` bytes from the address of the group's first member. A
    /// pattern calls lanes consecutive if they are `step` bytes apart.
    fn transfer(
        &mut self,
        at: usize,
        memory: &Memory,
        step: i64,
        unit: u32,
        offset: i32,
    ) -> Transfer {
        let group = &self.groups[at];
        let (pointer, layout, is_whole) =
            (group.pointer, group.key.route.layout, unit == memory.bytes());
        let listed = |distances, scale, shape| Spread::Listed { distances, scale, shape };
        let (displacement, spread) = match (&group.key.index, layout) {
            (Index::Uniform(_), Layout::PerLane { lanes, .. }) => {
                (offset * lanes as i32, Spread::Row)
            }
            (Index::Uniform(_), _) if memory.action == Action::Load => (offset, Spread::Same),
            (Index::Uniform(_), _) => {
                let zeros = vec![self.graph.splat(0); self.graph.parts()];
                (offset, listed(self.save(&zeros), 1, Shape::Unknown))
            }
            (&Index::Pattern(pattern), _) => {
                let shapes = pattern.plus(offset_of!(Pattern, shapes)).indexed(CHUNK_INDEX, 1);
                let distances = pattern.plus(offset_of!(Pattern, distances)).indexed(LANE, 4);
                let is_dense = is_whole && step == i64::from(unit);
                (
                    offset,
                    listed(distances, memory.scale as i32, Shape::Pattern { shapes, is_dense }),
                )
            }
            (Index::Computed(_), Layout::PerLane { shift, lanes }) => {
                let offsets = group.offsets.clone();
                let positions = self.interleave(&offsets, offset as u32, unit, shift, lanes);
                let shape =
                    if unit == 1 << shift { self.shape(&positions, unit) } else { Shape::Unknown };
                (0, listed(self.save(&positions), 1, shape))
            }
            (Index::Computed(_), _) => {
                let (offsets, saved) = (group.offsets.clone(), group.distances);
                let distances = saved.unwrap_or_else(|| self.save(&offsets));
                self.groups[at].distances = Some(distances);
                let may_be_dense = is_whole && memory.scale <= i64::from(unit);
                let shape = if may_be_dense { self.shape(&offsets, unit) } else { Shape::Unknown };
                (offset, listed(distances, 1, shape))
            }
        };
        let is_per_chunk = layout == Layout::PerChunk;
        Transfer { pointer, to_marks: None, is_per_chunk, displacement, unit, spread }
    }

    /// Where each lane finds the value `extra` bytes after its offset, in interleaved memory. An
    /// offset that is not aligned is in doubt, and is rounded down.
    fn interleave(
        &mut self,
        offsets: &[Value],
        extra: u32,
        size: u32,
        shift: u32,
        lanes: u32,
    ) -> Vec<Value> {
        self.uses_lane = true;
        let (graph, ty) = (&mut self.graph, Scalar::U32);
        let [extra, lanes, within] = [extra, lanes, (1 << shift) - size].map(|it| graph.splat(it));
        let first = graph.broadcast(4, header!(lane));
        let position = |(part, &offset): (usize, &Value)| {
            let steps = graph.words(|lane| (part * PART + lane) as u32);
            let (lane, offset) =
                (graph.add_integers(ty, first, steps), graph.add_integers(ty, offset, extra));
            let row = graph.shift_right(ty, offset, shift);
            let row = graph.multiply(ty, row, lanes);
            let piece = graph.add_integers(ty, row, lane);
            let (start, rest) = (graph.shift_left(ty, piece, shift), graph.and(offset, within));
            if size == 1 << shift { start } else { graph.or(start, rest) }
        };
        offsets.iter().enumerate().map(position).collect()
    }

    fn shape(&mut self, offsets: &[Value], unit: u32) -> Shape {
        let graph = &mut self.graph;
        let steps = graph.words(|lane| lane as u32 * unit);
        let is_dense = |&offset: &Value| {
            let (first, level) =
                (graph.first_word(offset), graph.subtract(Scalar::U32, offset, steps));
            graph.commutative(VEX_Vpcmpeqd_ymm_ymm_ymmm256, level, first)
        };
        let each: Vectors = offsets.iter().map(is_dense).collect();
        each.into_iter().reduce(|a, b| graph.and(a, b)).map_or(Shape::Unknown, Shape::Flag)
    }

    /// Puts vectors into temporaries, one after the other.
    fn save(&mut self, vectors: &[Value]) -> Mem {
        let start = self.compiler.temporaries.take(32 * vectors.len());
        let save =
            |(index, &value)| Effect::Save { to: start.plus(32 * index), value, stays: true };
        self.graph.effects.extend(vectors.iter().enumerate().map(save));
        start
    }

    /// The vectors of each part, as [`Load::results`] describes them.
    fn load(&mut self, transfer: Transfer) -> Vec<Vectors> {
        let (each, parts) = (transfer.unit.div_ceil(4) as usize, self.graph.parts());
        let mut load = |parts: std::ops::Range<usize>, count: usize| {
            let results: Vectors = (0..count).map(|_| self.graph.loaded()).collect();
            let load = Load { transfer, parts, results: results.clone() };
            self.graph.effects.push(Effect::Load(Box::new(load)));
            results
        };
        if let Spread::Same = transfer.spread {
            return vec![Vectors::from_elem(load(0..parts, 1)[0], each); parts];
        }
        let together = (4 / each).min(parts);
        let all: Vec<_> = (0..parts)
            .step_by(together)
            .flat_map(|first| load(first..first + together, together * each))
            .collect();
        all.chunks(each).map(Vectors::from).collect()
    }

    fn store(
        &mut self,
        transfer: Transfer,
        marks: Option<Transfer>,
        size: u32,
        registers: &[oclemu_plan::Register],
    ) {
        let mut packed = Vec::new();
        for part in self.parts() {
            let values: Parts =
                registers.iter().map(|&it| self.lanes(it, size == 8, part)).collect();
            packed.push(pack(&mut self.graph, size, &values));
        }
        let zeros = vec![Vectors::from_elem(self.graph.splat(0), packed[0].len()); packed.len()];
        for (transfer, mut vectors) in
            [(transfer, packed)].into_iter().chain(marks.map(|it| (it, zeros)))
        {
            let is_row = matches!(transfer.spread, Spread::Row);
            // Private memory is the batch's own, so inactive lanes can be written back.
            for (part, old) in is_row.then(|| self.load(transfer)).into_iter().flatten().enumerate()
            {
                let (active, new) = (self.active(part), &mut vectors[part]);
                let halves = |it: &Vectors| Lanes { low: it[0], high: it[it.len() - 1] };
                let mixed = self.graph.select_lanes(size == 8, active, halves(new), halves(&old));
                *new = [mixed.low, mixed.high].into_iter().take(old.len()).collect();
            }
            let has_values = is_row || transfer.to_marks.is_none();
            let values = has_values.then(|| self.save(&vectors.concat()));
            self.stores.push(Effect::Store(Box::new(Store {
                transfer,
                parts: vectors.len(),
                values,
            })));
        }
    }
}

/// Turns four vectors that each hold two lanes' words into one for each word, and back.
fn transpose(graph: &mut Graph, rows: &[Value]) -> Vectors {
    let mut pairs = |a, b| {
        [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpckhps_ymm_ymm_ymmm256]
            .map(|code| graph.binary(code, a, b))
    };
    let (first, second) = (pairs(rows[0], rows[1]), pairs(rows[2], rows[3]));
    let codes = [VEX_Vunpcklpd_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256];
    (0..4)
        .map(|index| graph.binary(codes[index % 2], first[index / 2], second[index / 2]))
        .collect()
}

/// A vector for each word of a loaded unit.
fn words_of(graph: &mut Graph, vectors: &[Value]) -> Vectors {
    match *vectors {
        [low, high] => {
            [graph.low_words(Lanes { low, high }), graph.high_words(Lanes { low, high })][..].into()
        }
        [_, _, _, _] => transpose(graph, vectors),
        _ => vectors.into(),
    }
}

/// The values of `size` bytes in a loaded unit.
fn unpack(graph: &mut Graph, size: u32, unit: u32, vectors: &[Value]) -> Parts {
    if size == unit {
        return [Lanes { low: vectors[0], high: vectors[vectors.len() - 1] }][..].into();
    }
    let words = words_of(graph, vectors);
    let value = |offset: u32| {
        let shifted = graph.shift_right(Scalar::U32, words[offset as usize / 4], offset % 4 * 8);
        let is_last = (offset + size).is_multiple_of(4);
        Lanes::both(if is_last {
            shifted
        } else {
            graph.wrap(Scalar::integer(size, false), shifted)
        })
    };
    (0..unit).step_by(size as usize).map(value).collect()
}

/// The units of a part's lanes in order, as [`Store::values`] takes them.
fn pack(graph: &mut Graph, size: u32, values: &[Lanes]) -> Vectors {
    if size == 8 {
        return [values[0].low, values[0].high][..].into();
    }
    let word = |values: &[Lanes]| {
        let shifted = |(value, index): (&Lanes, u32)| {
            graph.shift_left(Scalar::U32, value.low, 8 * size * index)
        };
        let pieces: Vectors = values.iter().zip(0..).map(shifted).collect();
        pieces[1..].iter().fold(pieces[0], |all, &piece| graph.or(all, piece))
    };
    let words: Vectors = values.chunks(4 / size as usize).map(word).collect();
    // Each of these has some lanes of the lower half, and their counterparts in the upper.
    let rows = match words[..] {
        [a, b] => [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpckhps_ymm_ymm_ymmm256]
            .iter()
            .map(|&code| graph.binary(code, a, b))
            .collect(),
        [_, _, _, _] => transpose(graph, &words),
        _ => return words,
    };
    let halves = [0x20, 0x31]
        .into_iter()
        .flat_map(|control| rows.chunks(2).map(move |pair| (control, pair)));
    halves
        .map(|(control, pair)| {
            graph.shuffle(VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, pair[0], pair[1], control)
        })
        .collect()
}
