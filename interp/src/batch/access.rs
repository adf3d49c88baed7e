//! Loads and stores for all active lanes at once, after one check of the lowest and highest address.
//!
//! Anything odd, such as a fault or lanes in different allocations, goes to `lane_access`.

use oclemu_ir::Permission;
use oclemu_lanes::{Chunk, Mask, Pattern, Place, Spread, Walk};
use oclemu_plan::{Action, Memory};
use oclemu_race::Run;

use super::Batch;
use crate::code::MemoryInst;
use crate::memory::{Allocation, Home, read_bits};
use crate::observer::Watcher;
use crate::{Access, Execution, Object, Pointer, Tag, Touch};

/// An access that is sound in every active lane.
pub(crate) struct Reach<'a> {
    pub tag: Tag,
    pub allocation: &'a Allocation,
    pub bytes: *mut u8,
    pub walk: Walk,
    /// No lane touches a byte before `lowest`, or at `end` or beyond.
    pub lowest: u64,
    pub end: u64,
    /// No lane's offset is less aligned than this.
    pub low_bits: i64,
}

impl Reach<'_> {
    pub fn offset(&self, lane: usize) -> i64 {
        // SAFETY: callers ask for active lanes, which the pattern covers.
        unsafe { self.walk.offset(lane) }
    }

    /// Whether the race check must see the access.
    #[inline(always)]
    pub fn is_judged(&self, inst: &MemoryInst) -> bool {
        inst.may_race && self.allocation.race.is_some()
    }

    pub fn address(&self, lane: usize) -> *mut u8 {
        // SAFETY: the table of copies is the execution's.
        self.bytes
            .wrapping_add(unsafe { self.walk.spread.position(lane, self.offset(lane) as usize) })
    }

    /// Calls `visit` with each of these lanes and its address.
    #[inline(always)]
    pub fn for_each(&self, chunks: &[Chunk], mut visit: impl FnMut(usize, *mut u8)) {
        let Walk { start, pattern, scale, spread, .. } = self.walk;
        for chunk in chunks {
            if pattern.is_null() || chunk.mask != u32::MAX || matches!(spread, Spread::Lanes { .. })
            {
                chunk.lanes().for_each(|lane| visit(lane, self.address(lane)));
                continue;
            }
            let first = chunk.lane as usize;
            // SAFETY: the table of copies is the execution's, and the pattern covers the chunk.
            unsafe {
                let pivot = self.bytes.wrapping_add(spread.position(first, start as usize));
                (first..first + oclemu_lanes::CHUNK).for_each(|lane| {
                    visit(
                        lane,
                        pivot.wrapping_offset((Pattern::distance(pattern, lane) * scale) as isize),
                    )
                });
            }
        }
    }

    /// The walk of each value of the access.
    fn walks(&self, memory: &Memory) -> impl Iterator<Item = Walk> + use<> {
        let (walk, size) = (self.walk, i64::from(memory.access.ty.bytes()));
        (0..).map(move |index| Walk { start: walk.start + index * size, ..walk })
    }
}

impl MemoryInst {
    #[inline(always)]
    pub fn address(&self, base: u64, index: i64) -> u64 {
        base.wrapping_add_signed(
            index.wrapping_mul(self.memory.scale).wrapping_add(self.memory.displacement),
        )
    }

    pub fn touch(&self) -> Touch {
        self.memory.action.into()
    }
}

impl Batch {
    #[inline(never)]
    pub(super) fn access(&mut self, execution: &Execution, inst: &MemoryInst, watcher: Watcher) {
        let reach = self.locate(execution, inst);
        let Some(reach) = reach.filter(|reach| !self.is_odd_atomic(execution, inst, reach)) else {
            return self.access_each(execution, inst, watcher);
        };
        if self.gauge.0.is_some() {
            self.meter_reach(inst, &reach);
        }
        if reach.allocation.recorded.is_some() {
            self.record(execution, inst, &reach);
        }
        if reach.is_judged(inst) || watcher.is_some() {
            self.run_finder.find(&reach.walk, &self.strand.active, &self.crew, &mut self.runs);
        }
        if let Some(observer) = watcher {
            observer.access(
                self,
                &Access {
                    tag: reach.tag,
                    site: self.site(),
                    touch: inst.touch(),
                    bytes: inst.bytes,
                    runs: &self.runs,
                },
            );
        }
        match inst.memory.action {
            Action::Load => self.load(execution, inst, &reach),
            Action::Store => self.store(inst, &reach),
            Action::Atomic { .. } => self.atomic_for_all(execution, inst, &reach),
        }
        if watcher.is_none() && inst.values[0].is_uniform() && inst.index.is_uniform() {
            self.open_window(reach.tag, reach.walk.start);
        }
    }

    fn record(&mut self, execution: &Execution, inst: &MemoryInst, reach: &Reach) {
        let start = reach.allocation.storage().map_or(0, |(_, start)| start);
        let (site, tag, touch) = (self.site(), reach.tag, inst.touch());
        let bytes = start + reach.lowest as usize..start + reach.end as usize;
        if !self.recording.covers(site, tag, touch, bytes) {
            self.run_finder.find(&reach.walk, &self.strand.active, &self.crew, &mut self.runs);
            let access = Access { tag, site, touch, bytes: inst.bytes, runs: &self.runs };
            self.recording.record(execution, &access);
        }
    }

    /// Does a load if no check needs to know which lane is which. Returns whether it did.
    pub(super) fn load_unwatched(&mut self, execution: &Execution, inst: &MemoryInst) -> bool {
        let reach = self.locate(execution, inst).filter(|reach| {
            let Reach { tag, allocation, end, .. } = *reach;
            allocation.storage().is_some()
                && allocation.race.is_none()
                && allocation.recorded.is_none()
                && self.is_known_set(tag, allocation, end)
        });
        reach.map(|reach| self.load(execution, inst, &reach)).is_some()
    }

    #[inline(always)]
    fn locate<'a>(&mut self, execution: &'a Execution, inst: &MemoryInst) -> Option<Reach<'a>> {
        if !inst.base.is_uniform()
            || !inst.addend.is_uniform()
            || (self.strand.shadows.any() || self.spin.is_probing() || self.strayed.is_some())
                && self.needs_each_lane(inst)
        {
            return None;
        }
        if inst.index.is_uniform() {
            return self.reach(execution, inst, self.index(inst, 0), std::ptr::null());
        }
        // A shared pattern may cover more lanes than are active here, and so reach further.
        let shared = inst
            .pattern
            .and_then(|place| self.reach_by(execution, inst, self.strand.pattern(place)));
        shared.or_else(|| {
            let pattern = self.strand.pattern(execution.code.spare_pattern);
            // SAFETY: the index is varying and has the loop's type, and the spare is a pattern.
            unsafe {
                (inst.analyze)(
                    self.strand.file(),
                    inst.index,
                    inst.memory.unit(),
                    self.strand.active.chunks(),
                    pattern,
                )
            };
            self.reach_by(execution, inst, pattern)
        })
    }

    fn needs_each_lane(&self, inst: &MemoryInst) -> bool {
        let is_unset = |&register| {
            !self.strand.shadows.lanes_with_any(register, &self.strand.active).is_empty()
        };
        self.spin.is_probing() && (inst.memory.action != Action::Load || self.spin.watches_loads())
            || self.strayed.is_some()
            || self.step().operands.iter().any(is_unset)
    }

    #[inline(always)]
    fn reach_by<'a>(
        &self,
        execution: &'a Execution,
        inst: &MemoryInst,
        pattern: *const Pattern,
    ) -> Option<Reach<'a>> {
        // SAFETY: the pattern is in the register file, and the addend is uniform.
        let pivot = unsafe {
            Pattern::shifted_pivot(
                pattern,
                inst.addend.slot(self.strand.file()).read(),
                inst.memory.index,
            )
        };
        self.reach(execution, inst, pivot?, pattern)
    }

    pub(super) fn index(&self, inst: &MemoryInst, lane: usize) -> i64 {
        inst.extend(
            self.strand.get(inst.index, lane).wrapping_add(self.strand.get(inst.addend, lane)),
        )
    }

    #[inline(always)]
    fn reach<'a>(
        &self,
        execution: &'a Execution,
        inst: &MemoryInst,
        pivot: i64,
        pattern: *const Pattern,
    ) -> Option<Reach<'a>> {
        let pointer = execution.resolve(inst.address(self.strand.get(inst.base, 0), pivot));
        let (allocation, start, scale) =
            (execution.allocation(pointer.tag()), pointer.offset(), inst.memory.scale);
        let [min, max, bits] = if pattern.is_null() {
            [0; 3]
        } else {
            // SAFETY: as in `reach_by`.
            unsafe { [(*pattern).min, (*pattern).max, (*pattern).bits] }
        };
        let lowest = start.checked_add(i64::from(min).checked_mul(scale)?)?;
        let highest = start.checked_add(i64::from(max).checked_mul(scale)?)?;
        let low_bits = start | i64::from(bits).wrapping_mul(scale);
        let (bytes, spread) = self.bytes_of(allocation);
        let is_sound = lowest >= 0
            && allocation.holds(highest, inst.bytes.into())
            && allocation.is_listed
            && low_bits & inst.misalignment == 0
            && allocation.permission
                != if inst.memory.action == Action::Load {
                    Permission::WriteOnly
                } else {
                    Permission::ReadOnly
                }
            && match spread {
                Spread::Chunks(_) => true,
                Spread::Lanes { shift, lanes } => {
                    (lanes == 1
                        || inst.size <= 1 << shift && low_bits & i64::from(inst.size - 1) == 0)
                        && self.ended_lanes(allocation).is_none()
                }
            };
        let walk = Walk {
            start,
            pattern,
            scale,
            step: scale.wrapping_mul(inst.memory.unit().into()),
            spread,
        };
        is_sound.then_some(Reach {
            tag: pointer.tag(),
            allocation,
            bytes,
            walk,
            lowest: lowest as u64,
            end: (highest as u64).wrapping_add(inst.bytes.into()),
            low_bits,
        })
    }

    /// The active lanes that have returned from a private variable's function, if there are any.
    pub(crate) fn ended_lanes(&self, allocation: &Allocation) -> Option<Mask> {
        let (Object::Variable(slot), Home::Private { .. }) = (allocation.object, &allocation.home)
        else {
            return None;
        };
        let returned =
            self.returned.get(self.execution.plan().slots[slot.index()].function.index())?;
        let mut chunks = self.strand.active.chunks().iter();
        chunks
            .any(|chunk| returned.0[chunk.index()] & chunk.mask != 0)
            .then(|| *returned & self.active())
    }

    #[inline(always)]
    fn load(&mut self, execution: &Execution, inst: &MemoryInst, reach: &Reach) {
        let (file, first) = (self.strand.file(), self.strand.active.first());
        for (walk, &value) in reach.walks(&inst.memory).zip(&inst.values) {
            // SAFETY: `reach` has proved every active lane to be in bounds.
            unsafe {
                if value.is_uniform() {
                    value
                        .slot(file)
                        .write(read_bits(Reach { walk, ..*reach }.address(first), inst.size));
                } else {
                    (inst.transfer.load)(
                        reach.bytes,
                        &walk,
                        self.strand.active.chunks(),
                        file,
                        value,
                    );
                }
            }
        }
        if !self.is_known_set(reach.tag, reach.allocation, reach.end) {
            self.load_marks(execution, inst, reach);
        }
        if reach.is_judged(inst) {
            self.with_runs(|batch, runs| batch.race_load(reach.tag, inst.bytes, runs));
        }
    }

    fn load_marks(&mut self, execution: &Execution, inst: &MemoryInst, reach: &Reach) {
        let Some(lanes) = self.lanes_with_marks(execution, inst, reach) else { return };
        for (index, &register) in
            execution.plan().steps[self.strand.pc as usize].results.iter().enumerate()
        {
            for lane in lanes.lanes() {
                let pointer = Pointer::new(
                    reach.tag,
                    reach.offset(lane) + index as i64 * i64::from(inst.size),
                );
                let (_, shadow) = self.read_value(lane, pointer, inst.size);
                self.strand.shadows.set(register, lane, shadow);
            }
        }
    }

    /// The lanes that reach a byte that is not set, if there are any.
    pub(super) fn lanes_with_marks(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        reach: &Reach,
    ) -> Option<Mask> {
        if reach.allocation.storage().is_none() && execution.checks_unset {
            self.extend_set_prefix(reach.tag, reach.allocation);
        }
        if self.is_known_set(reach.tag, reach.allocation, reach.end) {
            return None;
        }
        let (marks, file, chunks) =
            (self.marks_of(reach.allocation)?, self.strand.file(), self.strand.active.chunks());
        let spare = execution.code.spare_marks[usize::from(inst.size == 8)];
        let operands = oclemu_lanes::Operands {
            sources: [spare, Place::default(), Place::default()],
            ..Default::default()
        };
        let mut lanes = None;
        for walk in reach.walks(&inst.memory).take(inst.memory.count.into()) {
            let mut marked = [0; oclemu_lanes::MAX_CHUNKS];
            // SAFETY: marks lie like the bytes, and the spare register has the value's width.
            let (any, _) = unsafe {
                (inst.transfer.load)(marks, &walk, chunks, file, spare);
                (inst.is_nonzero)(file, &operands, chunks, &mut marked)
            };
            for (chunk, marked) in chunks.iter().zip(marked).filter(|_| any) {
                lanes.get_or_insert(Mask::EMPTY).0[chunk.index()] |= marked;
            }
        }
        lanes
    }

    #[inline(always)]
    fn store(&mut self, inst: &MemoryInst, reach: &Reach) {
        let file = self.strand.file();
        if !self.is_known_set(reach.tag, reach.allocation, reach.end)
            && let Some(marks) = self.marks_of(reach.allocation)
        {
            for walk in reach.walks(&inst.memory).take(inst.values.len()) {
                // SAFETY: marks lie like the bytes, and the default place is a uniform zero.
                unsafe {
                    (inst.transfer.store)(
                        marks,
                        &walk,
                        self.strand.active.chunks(),
                        file,
                        Place::default(),
                    )
                };
            }
        }
        if reach.is_judged(inst) {
            return self.with_runs(|batch, runs| batch.race_store(reach.tag, inst, runs));
        }
        for (walk, &value) in reach.walks(&inst.memory).zip(&inst.values) {
            // SAFETY: `reach` has proved every active lane to be in bounds.
            unsafe {
                (inst.transfer.store)(reach.bytes, &walk, self.strand.active.chunks(), file, value)
            };
        }
    }

    pub(super) fn with_runs<T>(&mut self, use_runs: impl FnOnce(&mut Self, &mut [Run]) -> T) -> T {
        let mut runs = std::mem::take(&mut self.runs);
        let result = use_runs(self, &mut runs);
        self.runs = runs;
        result
    }
}
