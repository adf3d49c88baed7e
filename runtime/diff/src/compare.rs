//! A verdict for each buffer and image.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use oclemu_capture::Recording;

use crate::accesses::{Writer, last_writers};
use crate::elements::Shape;
use crate::emulation::{Emulation, Memories};
use crate::judge::{Sampler, Suspect, patience};
use crate::subject::Output;
use crate::{Cause, Error, Number, Subject};

const WORST_LISTED: usize = 5;
/// With more suspects than this, their groups are too many to be worth finding.
const MOST_NARROWED: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    #[default]
    Identical,
    Allowed,
    Different,
}

impl Verdict {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Identical => "identical",
            Self::Allowed => "allowed",
            Self::Different => "different",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub buffers: Vec<BufferComparison>,
}

#[derive(Clone, Debug)]
pub struct BufferComparison {
    pub name: String,
    /// Whether it is a shared allocation.
    pub is_shared: bool,
    /// How many scalars were compared.
    pub scalars: usize,
    /// Whether every difference is between floats.
    pub is_float: bool,
    /// How many things or pixels it holds, and how many of those make a row.
    pub length: usize,
    pub width: usize,
    /// Every scalar that differs, in memory order.
    pub differences: Vec<Difference>,
    /// The furthest of those that nothing allows.
    pub worst: Vec<WrongElement>,
}

#[derive(Clone, Copy, Debug)]
pub struct Difference {
    /// Which thing or pixel holds it.
    pub position: usize,
    /// Nothing if one side is NaN, and zero for the same place in a buffer at another address.
    pub ulps: Option<u64>,
    /// What allows it, if anything does.
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug)]
pub struct WrongElement {
    /// Such as `bodies[7].position.x`.
    pub name: String,
    pub position: usize,
    pub emulator: Number,
    pub device: Number,
    /// On the emulator; nothing if the launch did not write it there.
    pub writer: Option<Writer>,
    pub(crate) slot: usize,
    pub(crate) offset: usize,
}

impl Comparison {
    pub fn verdict(&self) -> Verdict {
        self.buffers.iter().map(BufferComparison::verdict).max().unwrap_or_default()
    }

    /// The element to trace: the worst whose writer is known, else the worst.
    pub fn first_wrong(&self) -> Option<&WrongElement> {
        let mut worst = self.buffers.iter().flat_map(|buffer| &buffer.worst);
        worst.clone().find(|element| element.writer.is_some()).or_else(|| worst.next())
    }
}

impl BufferComparison {
    pub fn verdict(&self) -> Verdict {
        match (self.differences.is_empty(), self.worst.is_empty()) {
            (true, _) => Verdict::Identical,
            (_, true) => Verdict::Allowed,
            _ => Verdict::Different,
        }
    }

    /// The differences that nothing allows.
    pub fn wrong(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|it| it.cause.is_none())
    }

    /// Each cause with the number of scalars that it allows, the commonest first.
    pub fn causes(&self) -> Vec<(Cause, u64)> {
        let mut counts = BTreeMap::new();
        for cause in self.differences.iter().filter_map(|it| it.cause) {
            *counts.entry(cause).or_default() += 1;
        }
        let mut causes: Vec<_> = counts.into_iter().collect();
        causes.sort_by_key(|&(_, count)| Reverse(count));
        causes
    }
}

impl Subject<'_> {
    pub fn compare(&self, recording: &Recording) -> Result<Comparison, Error> {
        let device = |output: &Output| self.device_bytes(&recording.results, output.slot);
        let mut suspects: Vec<_> =
            self.outputs.iter().flat_map(|it| it.suspects(device(it))).collect();
        let addresses = self.take_addresses(&mut suspects, recording)?;
        let emulation = self.emulation_for(recording);
        let judge = self.judge(&emulation);
        let shuffled = self.outputs.iter().filter(|output| {
            judge.causes.contains(&Cause::AtomicOrder) && output.bytes != device(output)
        });
        let shuffled = shuffled.map(|output| (output, output.contents(&output.bytes))).collect();
        let mut sampler = Rerun { emulation, last: None, shuffled };
        judge.explain(&mut suspects, &mut sampler)?;

        for (output, contents) in sampler.shuffled.iter().filter(|_| self.tolerance.is_none()) {
            let own = of_slot(&suspects, output.slot);
            judge_as_shuffle(&mut suspects[own], output.contents(device(output)) == *contents);
        }
        suspects.extend(addresses);
        suspects.sort_by_key(|suspect| (suspect.slot, suspect.offset));
        let mut buffers: Vec<_> =
            self.outputs.iter().map(|it| self.summarize(it, &suspects)).collect();
        let mut worst: Vec<_> = buffers.iter_mut().flat_map(|buffer| &mut buffer.worst).collect();
        let places: Vec<_> = worst.iter().map(|it| (it.slot, it.offset)).collect();
        for (element, writer) in worst.iter_mut().zip(last_writers(&self.emulation, &places)?) {
            element.writer = writer;
        }
        Ok(Comparison { buffers })
    }

    fn summarize(
        &self,
        Output { slot, name, shape, bytes }: &Output,
        all: &[Suspect],
    ) -> BufferComparison {
        let suspects = || all[of_slot(all, *slot)].iter();
        let difference = |it: &Suspect| Difference {
            position: shape.position(it.offset),
            ulps: match it.cause {
                Some(Cause::Addresses) => Some(0),
                _ => it.emulator.ulps(it.device),
            },
            cause: it.cause,
        };
        let mut wrong: Vec<_> = suspects().filter(|it| it.cause.is_none()).collect();
        wrong.sort_by_cached_key(|it| Reverse(it.emulator.ulps(it.device).unwrap_or(u64::MAX)));
        let worst = wrong.into_iter().take(WORST_LISTED).map(|it| WrongElement {
            name: name.clone() + &shape.path(it.offset),
            position: shape.position(it.offset),
            emulator: it.emulator,
            device: it.device,
            writer: None,
            slot: *slot,
            offset: it.offset,
        });
        let (length, [columns, rows, _]) = (shape.length(bytes.len()), self.capture.range.global);
        let width = match shape {
            Shape::Image(layout) => layout.size[0],
            _ if rows > 1 && length.is_multiple_of(columns as usize) => columns as usize,
            _ => length,
        };
        let (worst, differences) = (worst.collect(), suspects().map(difference).collect());
        let is_float = suspects().all(|it| it.emulator.scalar.is_float());
        let scalars = shape.scalars(bytes.len());
        BufferComparison {
            name: name.clone(),
            is_shared: *slot >= self.capture.arguments.list.len(),
            scalars,
            is_float,
            length,
            width,
            differences,
            worst,
        }
    }
}

/// Where those of one slot are, among suspects in the order of their slots.
fn of_slot(all: &[Suspect], slot: usize) -> std::ops::Range<usize> {
    all.partition_point(|it| it.slot < slot)..all.partition_point(|it| it.slot <= slot)
}

/// Where the order of atomics only ever moves a buffer's values about, as in a compaction, the
/// device must have the same values, and may have them anywhere.
fn judge_as_shuffle(suspects: &mut [Suspect], has_same_values: bool) {
    if suspects.iter().any(|suspect| suspect.moves_with_order) {
        let cause = has_same_values.then_some(Cause::AtomicOrder);
        suspects.iter_mut().for_each(|suspect| suspect.cause = cause);
    }
}

impl Output {
    fn suspects(&self, device: &[u8]) -> Vec<Suspect> {
        let (mut suspects, mut offset) = (Vec::new(), 0);
        let next_from = |start: usize| {
            self.bytes.get(start..)?.iter().zip(&device[start..]).position(|(a, b)| a != b)
        };
        while let Some(skipped) = next_from(offset) {
            offset += skipped + 1;
            let Some(element) = self.shape.element(offset - 1) else { continue };
            let [emulator, device] = [&self.bytes, device]
                .map(|bytes| Number::read(element.scalar, &bytes[element.offset..]));
            if !emulator.matches(device) {
                suspects.push(Suspect::new(self.slot, element.offset, emulator, device));
            }
            offset = element.offset + element.scalar.bytes() as usize;
        }
        suspects
    }

    /// A hash of the scalars in `bytes` that does not depend on their order.
    fn contents(&self, bytes: &[u8]) -> u64 {
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
        let hashes = self.shape.elements(bytes.len()).map(|element| {
            hasher.hash_one(Number::read(element.scalar, &bytes[element.offset..]).bits)
        });
        hashes.fold(0, u64::wrapping_add)
    }
}

/// Samples the launch's own buffers.
struct Rerun<'a> {
    emulation: Emulation,
    last: Option<Memories>,
    /// The outputs that every run has left with the same values, with the hash of those.
    shuffled: Vec<(&'a Output, u64)>,
}

impl Sampler for Rerun<'_> {
    fn run(&mut self, causes: &[Cause], run: u64) -> Result<bool, Error> {
        self.last = self.emulation.run_with(causes, run)?;
        let Some(last) = &self.last else { return Ok(false) };
        self.shuffled.retain(|(output, contents)| {
            last.buffer(output.slot).is_some_and(|it| output.contents(&it.to_vec()) == *contents)
        });
        Ok(true)
    }

    fn sample(&self, suspect: &Suspect) -> Option<Number> {
        let word = self.last.as_ref()?.word(suspect.slot, suspect.offset);
        Some(Number::read(suspect.emulator.scalar, &word))
    }

    fn narrow(&mut self, suspects: &[&Suspect]) -> Result<u64, Error> {
        if suspects.len() <= MOST_NARROWED {
            let (range, places) =
                (self.emulation.range(), suspects.iter().map(|it| (it.slot, it.offset)));
            let writers = last_writers(&self.emulation, &places.collect::<Vec<_>>())?;
            let group = |writer: Option<Writer>| Some(range.work_item(writer?.work_item)?.group);
            // Any group might write a value that none wrote before.
            if let Some(mut groups) = writers.into_iter().map(group).collect::<Option<Vec<_>>>() {
                groups.sort_unstable();
                groups.dedup();
                self.emulation.restrict(groups.into_iter().map(|group| group..group + 1).collect());
            }
        }
        Ok(patience(self.emulation.work_items()))
    }
}
