//! Runs iterations of a loop for a paused group at full speed, in a batch of their own.
//!
//! The group's variables and local memory are copied there and back. Global memory is shared.

use std::sync::Arc;

use oclemu_interp::{
    Batch, Checks, DefaultFloatMode, Execution, Finding, Kernel, Kind, Object, Options, Pointer,
    Purpose, Stop, Storage,
};
use oclemu_ir::{AddressSpace, FunctionId, Query, Scalar, VariableId, bits_from_bytes};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Group, Machine, View};
use crate::code::Loop;
use crate::code::probe::Probe;
use crate::code::resume::{
    ARRIVED, Carried, FIRST_VARIABLE_AT, IDLE, Origin, RUNNING, Resumed, Resumption,
};
use crate::protocol::Memory;
use crate::value::Store;

/// A group with more private memory than this is only stepped.
const MAX_BYTES: u64 = 16 << 20;
/// How far a pointer may lie outside its variable, and still be recognised.
const POINTER_SLACK: i64 = 1 << 16;

type Name = (FunctionId, VariableId);

/// From the start of one iteration to the start of the one numbered `to`.
#[derive(Clone)]
pub(crate) struct Skip {
    pub of: Loop,
    pub to: u32,
    /// What must not happen on the way.
    pub probes: Vec<Probe>,
    pub checks: Checks,
}

/// What the group has to take over.
pub(crate) struct Arrival {
    pub findings: Vec<Finding>,
    pub(super) stores: Vec<(usize, Store)>,
    pub(super) synchronises: bool,
}

/// Why a skip has not arrived. It has changed global memory all the same.
#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    /// A work-item has left the loop, about this iteration.
    Exit(u32),
    /// Something has happened on the way that the user must see.
    Event,
    /// It was cancelled, or this loop cannot be skipped.
    Unable,
}

/// The last kernel that was made for a skip.
pub(super) struct Resumer {
    resumption: Resumption,
    resumed: Resumed,
    kernel: Arc<Kernel>,
}

impl Machine {
    /// The active lanes of `group` must be at the start of an iteration.
    pub fn skip(
        &self,
        group: &Group,
        skip: &Skip,
        cancel: &mut dyn FnMut() -> bool,
    ) -> Result<Arrival, Obstacle> {
        let views: Vec<_> =
            group.active().map(|lane| View { machine: self, group, lane }).collect();
        let (resumption, values) = self.gather(&views, skip).ok_or(Obstacle::Unable)?;
        let resumer = &mut *self.resumer.borrow_mut();
        if resumer.as_ref().is_none_or(|known| known.resumption != resumption) {
            *resumer = self.code.resumed(&resumption, &self.launch.range).map(|resumed| {
                let memory = self.launch.kernel.memory().clone();
                Resumer { kernel: Kernel::new(resumed.module.clone(), memory), resumption, resumed }
            });
        }
        let resumer = resumer.as_ref().ok_or(Obstacle::Unable)?;
        let mut trial = Trial::new(&views, resumer, skip).ok_or(Obstacle::Unable)?;
        trial.fill(values, skip.to);
        let _mode = DefaultFloatMode::enter();
        loop {
            match trial.batch.run(None) {
                Stop::Finished => return trial.conclude(),
                Stop::Yielded if !cancel() => {}
                _ => return Err(Obstacle::Unable),
            }
        }
    }

    /// Chooses the variables to carry, and reads each in every lane. Local ones are left empty.
    fn gather(&self, views: &[View], skip: &Skip) -> Option<(Resumption, Vec<Vec<Memory>>)> {
        let module = &self.code.module;
        let declared =
            |(function, id): Name| &module.functions[function.index()].variables[id.index()];
        let of_function = |function: FunctionId| {
            let ids = (0..module.functions[function.index()].variables.len()).map(VariableId::new);
            ids.map(move |id| (function, id)).filter(|&name| declared(name).global.is_none())
        };
        let is_local = |name: Name| declared(name).space == AddressSpace::Local;
        let stack = views.first()?.stack();
        let functions = stack.iter().map(|level| self.code[level.stop_point].function);
        let names: Vec<_> = functions.flat_map(of_function).collect();
        let size =
            |name: Name| if is_local(name) { 0 } else { module.types.size(declared(name).ty) };
        let bytes = names.iter().map(|&name| size(name)).sum::<u64>();
        if bytes * self.launch.range.local.iter().product::<u64>() > MAX_BYTES {
            return None;
        }

        let read = |&name: &Name| -> Vec<Memory> {
            views.iter().map(|view| view.read(view.variable(name.0, name.1), size(name))).collect()
        };
        let values: Vec<_> = names.iter().map(read).collect();
        let all = values.iter().flatten();
        let targets: FxHashSet<_> =
            all.flat_map(|it| pointers(&self.execution, it)).map(|(_, name, _)| name).collect();
        let (mut variables, mut kept, mut offset) = (Vec::new(), Vec::new(), FIRST_VARIABLE_AT);
        for (name @ (function, variable), lanes) in names.into_iter().zip(values) {
            let is_pointed_to = targets.contains(&name) || is_local(name);
            let origin = match lanes.iter().all(|it| *it == lanes[0]) {
                _ if is_local(name) => Origin::LocalMemory,
                true if !lanes[0].set.contains(&true) => Origin::Unset,
                true => self
                    .parameter_equal_to(&lanes[0])
                    .map_or(Origin::SharedRecord, Origin::Parameter),
                false => Origin::OwnRecord,
            };
            if function == skip.of.function || is_pointed_to {
                variables.push(Carried { function, variable, is_pointed_to, origin, offset });
                kept.push(lanes);
                offset += size(name).next_multiple_of(8);
            }
        }
        let start = (self.space.0.group_count() * skip.probes.len() as u64).next_multiple_of(8);
        let (of, probes) = (skip.of, skip.probes.clone());
        Some((Resumption { of, probes, variables, start, stride: offset }, kept))
    }

    /// The parameter that passes a buffer at this address.
    fn parameter_equal_to(&self, value: &Memory) -> Option<usize> {
        let bits = (value.set == [true; 8]).then(|| bits_from_bytes(&value.bytes))?;
        self.backing(bits)?;
        let module = &self.code.module;
        let kernel = &module.functions[module.entry.index()];
        let mut parameters = kernel.parameters.iter().zip(self.execution.parameter_values());
        parameters
            .position(|(it, &given)| given == bits && kernel.values[it.index()] == Scalar::U64)
    }
}

/// One run of the resumed loop.
struct Trial<'a> {
    views: &'a [View<'a>],
    resumer: &'a Resumer,
    batch: Batch,
    records: Arc<Storage>,
    /// What each carried variable is called in the resumed kernel, and the other way round.
    there: FxHashMap<Name, Name>,
    back: FxHashMap<Name, Name>,
}

impl<'a> Trial<'a> {
    fn new(views: &'a [View], resumer: &'a Resumer, skip: &Skip) -> Option<Self> {
        let (View { machine, group, .. }, Resumption { start, stride, variables, .. }) =
            (views[0], &resumer.resumption);
        let count = 1 + machine.launch.range.local.iter().product::<u64>();
        let records = Storage::unset((start + count * stride) as usize).ok()?;
        let options = Options {
            checks: skip.checks.with(Kind::Uninitialized),
            groups: std::iter::once(group.index..group.index + 1).collect(),
            record: Vec::new(),
            ..machine.options.clone()
        };
        let launch = machine.with_answers(resumer.kernel.clone(), &records);
        let batch = Execution::new(&launch, &options, Purpose::Run).ok()?.batch(0);
        let Resumed { module, variables: ids, .. } = &resumer.resumed;
        let pairs = variables.iter().zip(ids);
        let there: FxHashMap<_, _> =
            pairs.map(|(it, &id)| ((it.function, it.variable), (module.entry, id))).collect();
        let back = there.iter().map(|(&old, &new)| (new, old)).collect();
        Some(Self { views, resumer, batch, records, there, back })
    }

    fn stepped(&self) -> &Execution {
        &self.views[0].machine.execution
    }

    fn record_of(&self, view: &View) -> u64 {
        let size = view.machine.launch.range.local;
        let [x, y, z] = [0, 1, 2].map(|axis| view.query(Query::LocalId, axis));
        let Resumption { start, stride, .. } = self.resumer.resumption;
        start + (1 + x + size[0] * (y + size[1] * z)) * stride
    }

    fn flags(&self) -> std::ops::Range<usize> {
        let (count, group) = (self.resumer.resumption.probes.len(), self.views[0].group.index);
        group as usize * count..(group as usize + 1) * count
    }

    /// Each piece of local memory: its address in the stepped batch and in this one, and its size.
    fn local_memory(&self) -> Vec<(u64, Pointer, u64)> {
        let all = self.stepped().allocations().iter();
        let addresses = |allocation: &oclemu_interp::Allocation| {
            let own = Pointer::new(allocation.tag, 0);
            let other = variable_at(self.stepped(), own).map_or(own, |name| {
                address_of(self.batch.execution(), self.there.get(&name).copied().unwrap_or(name))
            });
            (own.0, other, allocation.size)
        };
        all.filter(|allocation| allocation.space == AddressSpace::Local).map(addresses).collect()
    }

    fn fill(&mut self, values: Vec<Vec<Memory>>, last: u32) {
        let Resumption { start, stride, variables, .. } = &self.resumer.resumption;
        let execution = self.batch.execution().clone();
        self.records.write(self.flags().start, &vec![0; self.flags().len()]);
        self.records.write(*start as usize, &last.to_le_bytes());
        for record in ((start + stride) as usize..self.records.len()).step_by(*stride as usize) {
            self.records.write(record, &IDLE.to_le_bytes());
        }
        let records: Vec<_> = self.views.iter().map(|view| self.record_of(view)).collect();
        records.iter().for_each(|&at| self.records.write(at as usize, &RUNNING.to_le_bytes()));
        for (carried, lanes) in variables.iter().zip(values) {
            let is_shared = carried.origin == Origin::SharedRecord;
            let places = if is_shared { std::slice::from_ref(start) } else { &records };
            for (record, value) in places.iter().zip(lanes) {
                let value = relocated(value, self.stepped(), &execution, &self.there);
                for (at, bytes) in set_runs(&value) {
                    self.records.write((record + carried.offset + at) as usize, bytes);
                }
            }
        }
        for (own, other, size) in self.local_memory() {
            let value = self.views[0].read(own, size);
            let value = relocated(value, self.stepped(), &execution, &self.there);
            for (at, bytes) in set_runs(&value) {
                self.batch.write(0, Pointer(other.0 + at), bytes);
            }
        }
    }

    /// With its pointers as the stepped batch knows them.
    fn read(&self, pointer: Pointer, size: u64) -> Memory {
        let (bytes, set) =
            self.batch.read(0, pointer, size as usize).unwrap_or_default().into_iter().unzip();
        relocated(Memory { bytes, set }, self.batch.execution(), self.stepped(), &self.back)
    }

    fn conclude(&self) -> Result<Arrival, Obstacle> {
        let (Resumption { of, variables, .. }, execution) =
            (&self.resumer.resumption, self.batch.execution());
        let records = execution.argument_address(execution.launch().arguments.len() - 1);
        let read = |offset: u64, size: u64| self.read(Pointer(records.0 + offset), size);
        let uint = |offset: u64| bits_from_bytes(&read(offset, 4).bytes) as u32;

        let flags = read(self.flags().start as u64, self.flags().len() as u64);
        if flags.bytes.iter().any(|&flag| flag != 0) || !self.batch.printed().is_empty() {
            return Err(Obstacle::Event);
        }
        let is_counter = |it: &&Carried| (it.function, it.variable) == (of.function, of.counter);
        let counter = variables.iter().find(is_counter).ok_or(Obstacle::Unable)?.offset;
        let own_records = self.views.iter().map(|view| self.record_of(view));
        let departures = own_records.filter(|&record| uint(record) != ARRIVED);
        if let Some(iteration) = departures.map(|record| uint(record + counter)).min() {
            return Err(Obstacle::Exit(iteration));
        }

        let mut stores = Vec::new();
        for carried in variables.iter().filter(|it| it.origin != Origin::LocalMemory) {
            let address = address_of(self.stepped(), (carried.function, carried.variable));
            let size = self.stepped().allocation(address.tag()).size;
            let value = |view| (address.0, read(self.record_of(view) + carried.offset, size));
            stores.extend(self.views.iter().map(|view| (view.lane, value(view))));
        }
        let local = self.local_memory().into_iter();
        stores.extend(local.map(|(own, other, size)| (0, (own, self.read(other, size)))));
        let synchronises = self.resumer.resumed.synchronises;
        Ok(Arrival { findings: self.batch.findings(), stores, synchronises })
    }
}

fn variable_at(execution: &Execution, pointer: Pointer) -> Option<Name> {
    let Object::Variable(slot) = execution.allocation(pointer.tag()).object else { return None };
    let slot = execution.plan().slots[slot.index()];
    Some((slot.function, slot.variable))
}

fn address_of(execution: &Execution, (function, variable): Name) -> Pointer {
    execution.variable_address(execution.plan().slot_of(function, variable))
}

/// The pointers to variables among some bytes: the place of each, its variable and its offset.
/// They are known by their bits, since a kernel may keep one in an integer. Fewer than one in 2^30
/// random numbers looks like one.
fn pointers(execution: &Execution, memory: &Memory) -> Vec<(usize, Name, i64)> {
    let pointer_at = |(at, bytes): (usize, &[u8])| {
        let pointer = Pointer(bits_from_bytes(bytes));
        let is_near = (-POINTER_SLACK..MAX_BYTES as i64).contains(&pointer.offset());
        let name = is_near.then(|| variable_at(execution, pointer))??;
        Some((at, name, pointer.offset()))
    };
    memory.bytes.windows(8).enumerate().filter_map(pointer_at).collect()
}

/// Variables have other addresses in the resumed kernel.
fn relocated(
    mut memory: Memory,
    from: &Execution,
    to: &Execution,
    names: &FxHashMap<Name, Name>,
) -> Memory {
    for (at, name, offset) in pointers(from, &memory) {
        if let Some(&name) = names.get(&name) {
            let pointer = Pointer::new(address_of(to, name).tag(), offset);
            memory.bytes[at..at + 8].copy_from_slice(&pointer.0.to_le_bytes());
        }
    }
    memory
}

/// Each run of bytes that are set, with its offset.
fn set_runs(memory: &Memory) -> impl Iterator<Item = (u64, &[u8])> {
    let mut end = 0;
    memory.set.chunk_by(|a, b| a == b).filter_map(move |run| {
        let start = end;
        end += run.len();
        run[0].then(|| (start as u64, &memory.bytes[start..end]))
    })
}
