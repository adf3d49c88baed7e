//! Sorts a thread's accesses by their step and allocation.

use std::sync::Arc;

use oclemu_interp::plan::StepKind;
use oclemu_interp::{Access, Execution, Object, RegularAccess, Run, Tag, Touch};
use oclemu_ir::AddressSpace;
use oclemu_lanes::{Chunk, Isa, Occupancy};
use rustc_hash::FxHashMap;

use crate::Model;
use crate::footprint::Footprint;
use crate::model::{Cost, Service};
use crate::traffic::{Direction, Traffic};
use crate::trail::Trail;
use crate::warps::Warps;

/// One step's accesses of one kind to one allocation.
pub(crate) struct Stream {
    pub tag: Tag,
    pub touch: Touch,
    /// For each lane.
    pub size: u32,
    service: Option<Service>,
    /// The index of its buffer's trail, and where in the buffer the allocation starts.
    pub trail: Option<(usize, u64)>,
    /// Whether it only reads, and nothing in the launch writes the allocation.
    pub is_constant: bool,
    pub bytes: u64,
    cost: Cost,
    /// The warps that made a uniform access at a multiple of its size, which all cost the same.
    aligned_warps: u64,
    latest: Latest,
}

/// The latest regular access. The next is mostly the same, in another place.
#[derive(Default)]
struct Latest {
    identity: (u64, usize, u64),
    chunks: Vec<Chunk>,
    /// The bytes from its lowest to its highest lane.
    span: u64,
    /// Kept once two accesses in a row have had the same lanes and span.
    distances: Vec<i32>,
    /// Its offset within a segment or a word, and its cost there.
    cost: Option<(u64, Cost)>,
    /// Kept once the access has come twice.
    footprint: Option<Box<Footprint>>,
}

impl Latest {
    /// Returns whether the access is the latest one again. If not, it becomes the latest.
    fn follow(&mut self, access: &RegularAccess) -> bool {
        let span = access.bytes.end - access.bytes.start;
        let is_similar = self.span == span && self.chunks == access.chunks;
        let identity = std::mem::replace(&mut self.identity, access.identity);
        // A loop that works its pattern out afresh mostly gets the same one.
        if is_similar && (identity == access.identity || self.distances == access.distances) {
            return true;
        }
        (self.span, self.cost, self.footprint) = (span, None, None);
        self.distances.clear();
        if is_similar {
            self.distances.extend_from_slice(access.distances);
        } else {
            access.chunks.clone_into(&mut self.chunks);
        }
        false
    }
}

impl Stream {
    pub fn directions(&self) -> impl Iterator<Item = Direction> + use<> {
        let reads = self.touch.reads().then_some(Direction::Read);
        reads.into_iter().chain(self.touch.writes().then_some(Direction::Write))
    }

    pub fn cost(&self, model: &Model) -> Cost {
        let mut cost = self.cost;
        if let Some(service) = self.service {
            cost += model.broadcast_cost(service, 0, self.size.into()) * self.aligned_warps;
        }
        cost
    }

    /// Whether the size is a power of two that divides the offset.
    #[inline(always)]
    pub fn is_aligned(&self, offset: u64) -> bool {
        (offset | u64::from(self.size)) & u64::from(self.size - 1) == 0
    }

    /// Several `elements` in a row must be aligned.
    #[inline(always)]
    pub fn add_uniform(&mut self, model: &Model, offset: u64, occupancy: Occupancy, elements: u64) {
        self.bytes += elements * u64::from(occupancy.lanes) * u64::from(self.size);
        if self.is_aligned(offset) {
            self.aligned_warps += elements * u64::from(occupancy.warps);
        } else {
            self.add_unaligned(model, offset, occupancy);
        }
    }

    #[inline(never)]
    fn add_unaligned(&mut self, model: &Model, offset: u64, occupancy: Occupancy) {
        if let Some(service) = self.service {
            self.cost +=
                model.broadcast_cost(service, offset, self.size.into()) * occupancy.warps.into();
        }
    }

    pub fn add_runs(&mut self, warps: &mut Warps, size: u32, runs: &[Run]) {
        self.bytes += runs.iter().map(|run| u64::from(run.count * size)).sum::<u64>();
        if let Some(service) = self.service {
            self.cost += warps.cost_of_runs(service, size, runs);
        }
    }

    /// Returns whether its lanes and their distances are those of the last one.
    pub fn add_regular(&mut self, warps: &mut Warps, access: &RegularAccess) -> bool {
        self.bytes += u64::from(access.occupancy.lanes) * u64::from(self.size);
        let Some(service) = self.service else { return false };
        let latest = &mut self.latest;
        let repeats = latest.follow(access);
        let phase = access.start as u64 & u64::from(warps.model.unit(service) - 1);
        latest.cost.take_if(|(known, _)| *known != phase);
        self.cost +=
            latest.cost.get_or_insert_with(|| (phase, warps.cost(service, self.size, access))).1;
        repeats
    }

    /// The footprint of the access that was just added, in `spare` unless that `repeats`.
    pub fn footprint<'a>(
        &'a mut self,
        isa: Isa,
        access: &RegularAccess,
        repeats: bool,
        spare: &'a mut Footprint,
    ) -> &'a Footprint {
        if self.latest.footprint.is_none() {
            isa.run(
                #[inline(always)]
                || spare.trace(isa, access, self.size.into()),
            );
            self.latest.footprint = repeats.then(|| Box::new(spare.clone()));
        }
        self.latest.footprint.as_deref().unwrap_or(spare)
    }
}

/// The streams of every step, and the trails that they leave in buffers.
pub(crate) struct Streams {
    pub execution: Arc<Execution>,
    pub by_step: Vec<Vec<Stream>>,
    pub trails: Vec<Trail>,
    buffers: Watched,
    /// The index of each buffer's trail, by the address of its traffic.
    trail_indices: FxHashMap<usize, usize>,
}

/// The traffic of each argument, and then of each shared allocation.
pub(crate) type Watched = Arc<[Option<Arc<Traffic>>]>;

impl Streams {
    pub fn new(execution: Arc<Execution>, buffers: &Watched) -> Self {
        let by_step = execution.plan().steps.iter().map(|_| Vec::new()).collect();
        let (trails, trail_indices) = Default::default();
        Self { execution, by_step, trails, buffers: buffers.clone(), trail_indices }
    }

    /// The stream of a step that loads, stores or is atomic, and the trails.
    #[inline(always)]
    pub fn of_memory_step(&mut self, step: u32, tag: Tag) -> (&mut Stream, &mut [Trail]) {
        let known = self.by_step[step as usize].iter().position(|stream| stream.tag == tag);
        let index = known.unwrap_or_else(|| self.open_for_memory_step(step, tag));
        (&mut self.by_step[step as usize][index], &mut self.trails)
    }

    #[cold]
    fn open_for_memory_step(&mut self, step: u32, tag: Tag) -> usize {
        let StepKind::Memory(memory) = self.execution.plan().steps[step as usize].kind else {
            unreachable!("only such steps make uniform and regular accesses")
        };
        self.open(step, tag, memory.action.into(), memory.bytes())
    }

    pub fn of_access(&mut self, step: u32, access: &Access) -> (&mut Stream, &mut [Trail]) {
        let &Access { tag, touch, bytes, .. } = access;
        let mut streams = self.by_step[step as usize].iter();
        let known = streams.position(|stream| (stream.tag, stream.touch) == (tag, touch));
        let index = known.unwrap_or_else(|| self.open(step, tag, touch, bytes));
        (&mut self.by_step[step as usize][index], &mut self.trails)
    }

    fn open(&mut self, step: u32, tag: Tag, touch: Touch, size: u32) -> usize {
        let allocation = self.execution.allocation(tag);
        let service = match (allocation.space, touch) {
            // How an image lies in a GPU's memory is the driver's secret.
            (AddressSpace::Global, _) if allocation.image.is_none() => Some(Service::Segments),
            (AddressSpace::Local, Touch::Atomic { .. }) => Some(Service::AtomicBanks),
            (AddressSpace::Local, _) => Some(Service::Banks),
            _ => None,
        };
        let traffic = match allocation.object {
            Object::Argument(index) => self.buffers[index].as_ref(),
            Object::Shared(index) => {
                self.buffers[self.execution.launch().arguments.len() + index].as_ref()
            }
            _ => None,
        };
        let trail = traffic.zip(allocation.storage()).map(|(traffic, (_, start))| {
            let index =
                self.trail_indices.entry(Arc::as_ptr(traffic).addr()).or_insert_with(|| {
                    self.trails.push(Trail::new(traffic.clone()));
                    self.trails.len() - 1
                });
            (*index, start as u64)
        });
        let (bytes, cost, aligned_warps, latest) = Default::default();
        let streams = &mut self.by_step[step as usize];
        streams.push(Stream {
            tag,
            touch,
            size,
            service,
            trail,
            is_constant: !allocation.is_written && !touch.writes(),
            bytes,
            cost,
            aligned_warps,
            latest,
        });
        streams.len() - 1
    }
}
