//! Runs the traced copies, and judges their traces.

use std::ops::Range;
use std::sync::Arc;

use oclemu_capture::{Inputs, Memory, Recording, SavedArgument};
use oclemu_frontend::Program;
use oclemu_interp::NdRange;
use oclemu_ir::Permission;

use super::Trace;
use super::events::{self, Mismatch, Window};
use super::follow::follow;
use super::instrument::Site;
use crate::device::{Unit, Worker};
use crate::emulation::{Emulation, Memories, group_size};
use crate::judge::{Sampler, Suspect, patience};
use crate::{Cause, Error, Number, Subject, WrongElement};

/// The most events in one trace buffer, which then has 64 MiB.
const MOST_EVENTS: u64 = 1 << 22;

pub(super) struct Tracer<'a> {
    pub subject: &'a Subject<'a>,
    pub wrong: &'a WrongElement,
    pub recording: &'a Recording,
    /// The copy for the emulator, and that for the device.
    pub program: Program,
    pub traced: Vec<Unit>,
    pub device: usize,
    pub sites: Vec<Site>,
}

impl Tracer<'_> {
    /// Tries the writer's group, then the writer alone if that lets its trace go further, or else
    /// as many groups as fit.
    pub fn search(&self, worker: &mut Worker) -> Result<Trace, Error> {
        let range = self.subject.capture.range;
        let size = group_size(range);
        let all = range.groups().iter().product::<u64>().saturating_mul(size);
        let start = self.start().min(all - 1);
        let first = start - start % size;
        let longest = self.longest_trace(first..first + size)?;
        // A device that takes another path may need more.
        let room = longest + longest / 8 + 16;
        let window = |items: Range<u64>| Window {
            room: room.min(MOST_EVENTS / (items.end - items.start)),
            items,
        };
        let fitting = (MOST_EVENTS / room / size).max(1) * size;
        let wide_start = (first - first % fitting).min(all.saturating_sub(fitting));
        let wide = wide_start..all.min(wide_start + fitting);
        match self.attempt(window(first..first + size), worker)? {
            Trace::Cut(_) if size > 1 => self.attempt(window(start..start + 1), worker),
            Trace::Agrees if wide.end - wide.start > size => self.attempt(window(wide), worker),
            trace => Ok(trace),
        }
    }

    /// The work-item that wrote the wrong element or, if none did, the one with the same index.
    fn start(&self) -> u64 {
        let range = self.subject.capture.range;
        let at = NdRange::coordinates(
            self.wrong.position as u64 % range.work_item_count(),
            range.global,
        );
        let guess = std::array::from_fn(|axis| range.offset[axis] + at[axis]);
        events::position(range, self.wrong.writer.as_ref().map_or(guess, |writer| writer.work_item))
    }

    /// Those of the launch, with the trace buffer as the last argument and the last memory.
    fn inputs(&self, window: &Window) -> Arc<Inputs> {
        let mut inputs = Inputs::clone(&self.subject.emulation.inputs);
        let (arguments, bytes) = (&mut inputs.arguments, window.empty_buffer());
        let (memory, size, permission) =
            (arguments.memories.len(), bytes.len(), Permission::ReadWrite);
        arguments.list.push(SavedArgument::Buffer(oclemu_capture::Window {
            memory,
            offset: 0,
            size,
            permission,
        }));
        arguments.memories.push(Memory::new(bytes));
        Arc::new(inputs)
    }

    /// Runs the traced copy, and gives the trace buffer too.
    fn emulate(&self, inputs: Arc<Inputs>, window: &Window) -> Result<(Emulation, Vec<u8>), Error> {
        let Emulation { circumstances, options, .. } = self.subject.emulation_for(self.recording);
        let module = self
            .program
            .module(self.program.find_kernel(&self.subject.capture.kernel).unwrap_or(0));
        let slot = inputs.arguments.list.len() - 1;
        let mut emulation =
            Emulation::new(module, inputs, circumstances, &options, self.subject.has_findings);
        let size = group_size(emulation.range());
        emulation.restrict(
            std::iter::once(window.items.start / size..window.items.end.div_ceil(size)).collect(),
        );
        let finished = emulation.run_plain()?;
        Ok((emulation, finished.buffer(slot).map(|it| it.to_vec()).unwrap_or_default()))
    }

    fn longest_trace(&self, items: Range<u64>) -> Result<u64, Error> {
        let window = Window { items, room: 0 };
        let (_, buffer) = self.emulate(self.inputs(&window), &window)?;
        Ok((0..window.slots()).map(|slot| window.count(&buffer, slot)).max().unwrap_or(0))
    }

    fn attempt(&self, window: Window, worker: &mut Worker) -> Result<Trace, Error> {
        let inputs = self.inputs(&window);
        let job = self.subject.job(self.device, self.traced.clone(), inputs.clone());
        let results = worker.run(&job)?;
        let vanished = self.subject.has_vanished(self.wrong, &results);

        let (emulation, ours) = self.emulate(inputs, &window)?;
        let theirs = results
            .last()
            .cloned()
            .flatten()
            .map_or_else(|| window.empty_buffer(), |it| it.into_vec());
        let is_cut =
            |slot| window.count(&ours, slot).max(window.count(&theirs, slot)) > window.room;
        let mismatches = (0..window.slots()).map(|slot| {
            let [ours, theirs] =
                [&ours, &theirs].map(|buffer| window.events(buffer, slot, &self.sites));
            events::mismatches([&ours, &theirs], &self.sites, is_cut(slot))
        });
        let first = self.first_wrong(&emulation, &window, &ours, mismatches.collect())?;
        let start = (self.start().wrapping_sub(window.items.start)) as usize;
        let start = [start]
            .into_iter()
            .chain(0..first.len())
            .find(|&slot| matches!(first.get(slot), Some(Some(_))));
        Ok(match start {
            Some(start) => Trace::Found(follow(&self.sites, start, &first, &emulation, &window)?),
            None if vanished => Trace::Vanished,
            None if (0..window.slots()).any(is_cut) => Trace::Cut(window.room),
            None => Trace::Agrees,
        })
    }

    /// For each work-item, the first of its mismatches that nothing allows.
    fn first_wrong(
        &self,
        emulation: &Emulation,
        window: &Window,
        buffer: &[u8],
        mismatches: Vec<Vec<Mismatch>>,
    ) -> Result<Vec<Option<Mismatch>>, Error> {
        let argument = emulation.inputs.arguments.list.len() - 1;
        let suspect = |slot, it: &Mismatch| {
            Some(Suspect::new(
                argument,
                window.value_offset(slot, it.index),
                it.emulator?,
                it.device?,
            ))
        };
        let all = mismatches.iter().enumerate();
        let mut suspects: Vec<_> = all
            .flat_map(|(slot, own)| own.iter().filter_map(move |it| suspect(slot, it)))
            .collect();
        let mut sampler = Retrace { emulation, buffer, last: None };
        self.subject.judge(emulation).explain(&mut suspects, &mut sampler)?;
        let mut allowed = suspects.iter().map(|suspect| suspect.cause.is_some());
        let first = |own: Vec<Mismatch>| {
            let mut is_allowed = |it: &Mismatch| {
                it.emulator.and(it.device).is_some() && allowed.next() == Some(true)
            };
            own.into_iter().filter(|it| !is_allowed(it)).reduce(|first, _| first)
        };
        Ok(mismatches.into_iter().map(first).collect())
    }
}

/// Samples the trace buffer.
struct Retrace<'a> {
    emulation: &'a Emulation,
    /// After the plain run.
    buffer: &'a [u8],
    last: Option<Memories>,
}

impl Sampler for Retrace<'_> {
    fn run(&mut self, causes: &[Cause], run: u64) -> Result<bool, Error> {
        self.last = self.emulation.run_with(causes, run)?;
        Ok(self.last.is_some())
    }

    /// A run that took another path has some other site's event there.
    fn sample(&self, &Suspect { slot, offset, emulator, .. }: &Suspect) -> Option<Number> {
        let last = self.last.as_ref()?;
        let is_same_site = last.word(slot, offset - 8) == self.buffer[offset - 8..offset];
        is_same_site.then(|| Number::read(emulator.scalar, &last.word(slot, offset)))
    }

    fn narrow(&mut self, _: &[&Suspect]) -> Result<u64, Error> {
        Ok(patience(self.emulation.work_items() + self.buffer.len() as u64 / 64))
    }
}
