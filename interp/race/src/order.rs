//! What barriers, fences and atomics have ordered for the work-items of one batch.

use std::ops::Range;

use crate::releases::{Channel, Guard, Knowledge, Position, Release, Releases, Times};
use crate::stamp::{Layout, NEXT_ITEM, Time};
use crate::{Atomic, Detector, Event, Fence, Kind, Run, Scope, Space, Spaces};

/// The time at which the clock starts.
const START: Time = 1;

#[derive(Clone, Copy, Debug)]
struct Group {
    id: u64,
    /// The item part of the stamp that lane zero of the batch would have in this group.
    lane_zero: u64,
    barrier: Times,
    /// Counts only barriers with device scope.
    wide_barrier: Times,
    /// The time and site of the latest barrier, whatever its flags.
    latest: (Time, u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Lane {
    sub_barrier: Times,
    /// The latest release fence.
    fence: Times,
    /// Counts only fences with device scope.
    wide_fence: Times,
    knows: Knowledge,
    /// What relaxed reads have seen, and an acquire fence would make known.
    glimpsed: Knowledge,
    /// Spares a lane that spins from releasing the same thing again.
    released: Option<Position>,
}

impl Lane {
    /// `releases` is locked when it is first needed.
    fn acquire_glimpsed<'a>(&mut self, detector: &'a Detector, releases: &mut Option<Guard<'a>>) {
        if self.glimpsed != Knowledge::NOTHING {
            let releases = releases.get_or_insert_with(|| detector.releases.lock());
            self.knows = releases.join(self.knows, std::mem::take(&mut self.glimpsed));
        }
    }
}

pub(crate) struct Order {
    layout: Layout,
    stride: u32,
    /// Divides a lane by the stride.
    reciprocal: u32,
    now: Time,
    /// The bits of the kinds of access since the clock last advanced.
    recent: u8,
    touched_shared: bool,
    /// Whether an atomic in local memory, and one elsewhere, could have anything to release.
    may_release_locally: bool,
    may_release: bool,
    released_locally: bool,
    has_sub_barriers: bool,
    groups: Vec<Group>,
    /// Empty until some lane differs from the rest of its group.
    lanes: Vec<Lane>,
    /// For each run of the atomic under way: the log's length after its own releases, and after
    /// those of the whole event.
    marks: Vec<Option<(Position, u32)>>,
}

fn advance(times: &mut Times, spaces: Spaces, time: Time) {
    for space in Space::ALL.into_iter().filter(|&space| spaces.has(space)) {
        times[space as usize] = time;
    }
}

fn latest(a: Times, b: Times) -> Times {
    std::array::from_fn(|space| a[space].max(b[space]))
}

impl Order {
    pub fn new(detector: &Detector) -> Self {
        let stride = detector.shape.stride;
        Self {
            layout: detector.layout,
            stride,
            reciprocal: (1u32 << 20).div_ceil(stride),
            now: START,
            recent: 0,
            touched_shared: false,
            may_release_locally: false,
            may_release: false,
            released_locally: false,
            has_sub_barriers: false,
            groups: Vec::new(),
            lanes: Vec::new(),
            marks: Vec::new(),
        }
    }

    pub fn start(&mut self, groups: impl IntoIterator<Item = u64>) {
        (self.now, self.recent, self.touched_shared) = (START, 0, false);
        (self.may_release_locally, self.may_release, self.released_locally) = Default::default();
        self.has_sub_barriers = false;
        self.lanes.clear();
        self.groups.clear();
        let lanes_before = (0..).step_by(self.stride as usize);
        self.groups.extend(groups.into_iter().zip(lanes_before).map(|(id, lanes): (_, u64)| {
            Group {
                id,
                lane_zero: self.layout.group(id).wrapping_sub(lanes * NEXT_ITEM),
                barrier: [START; 3],
                wide_barrier: [0; 3],
                latest: (0, 0),
            }
        }));
    }

    /// The ids of the groups, if they follow each other.
    pub fn group_ids(&self) -> Option<Range<u64>> {
        let first = self.groups.first()?.id;
        let are_consecutive = self.groups.iter().zip(first..).all(|(group, id)| group.id == id);
        are_consecutive.then(|| first..first + self.groups.len() as u64)
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// The index of a lane's group, and the item part of its stamps.
    #[inline]
    pub fn locate(&self, lane: u32) -> (u32, u64) {
        let group = (lane * self.reciprocal) >> 20;
        (group, self.groups[group as usize].lane_zero.wrapping_add(u64::from(lane) * NEXT_ITEM))
    }

    /// The times of the latest group barrier and sub-group barrier that cover a space.
    #[inline]
    pub fn barriers(&self, group: u32, lane: u32, space: Space) -> (Time, Time) {
        let sub = self.lanes.get(lane as usize).map_or(0, |lane| lane.sub_barrier[space as usize]);
        (self.groups[group as usize].barrier[space as usize], sub)
    }

    pub fn lanes_of(&self, group: u32) -> Range<u32> {
        group * self.stride..(group + 1) * self.stride
    }

    /// Whether anything may have been ordered for some lanes of a group, and not for others.
    pub fn has_lanes_of_their_own(&self) -> bool {
        !self.lanes.is_empty()
    }

    /// Whether barriers may have ordered different things for the lanes of one group.
    pub fn has_sub_barriers(&self) -> bool {
        self.has_sub_barriers
    }

    /// The time of the group's latest barrier, whatever its flags.
    #[inline]
    pub fn latest_barrier(&self, group: u32) -> Time {
        self.groups[group as usize].latest.0
    }

    pub fn barrier_since(&self, group: u32, time: Time) -> Option<u32> {
        let (latest, site) = self.groups[group as usize].latest;
        (latest > time).then_some(site)
    }

    pub fn knowledge(&self, lane: u32) -> Knowledge {
        self.lanes.get(lane as usize).map_or(Knowledge::NOTHING, |lane| lane.knows)
    }

    /// Gives the access its time.
    #[inline]
    pub fn note_access(&mut self, space: Space, kind: Kind) -> Time {
        self.recent |= kind.bit();
        self.touched_shared |= space != Space::Local;
        self.now
    }

    /// Gives a time that is later than every access of these kinds so far.
    fn tick(&mut self, kinds: u8) -> Time {
        if self.now == self.layout.last_time() {
            return self.now + 1;
        }
        if self.recent & kinds != 0 {
            (self.now, self.recent) = (self.now + 1, 0);
        }
        self.now
    }

    fn make_lanes(&mut self) {
        self.lanes.resize(self.groups.len() * self.stride as usize, Lane::default());
    }

    pub fn barrier(
        &mut self,
        detector: &Detector,
        groups: &[u32],
        site: u32,
        spaces: Spaces,
        scope: Scope,
    ) {
        let time = self.tick(u8::MAX);
        self.may_release |= self.touched_shared && spaces.0 > 1;
        for &index in groups {
            let group = &mut self.groups[index as usize];
            group.latest = (time, site);
            advance(&mut group.barrier, spaces, time);
            if scope == Scope::Device {
                advance(&mut group.wide_barrier, spaces, time);
            }
            if !self.lanes.is_empty() {
                self.meet(&mut detector.releases.lock(), self.lanes_of(index));
            }
        }
    }

    pub fn sub_group_barrier(
        &mut self,
        detector: &Detector,
        lanes: Range<u32>,
        spaces: Spaces,
        scope: Scope,
    ) {
        self.has_sub_barriers = true;
        let release = scope != Scope::SubGroup;
        self.fence(detector, lanes.clone(), Fence { spaces, scope, acquire: true, release });
        let time = self.tick(u8::MAX);
        let team = &mut self.lanes[lanes.start as usize..lanes.end as usize];
        team.iter_mut().for_each(|lane| advance(&mut lane.sub_barrier, spaces, time));
        if team.iter().any(|lane| lane.knows != team[0].knows) {
            pool(&mut detector.releases.lock(), team, Knowledge::NOTHING);
        }
    }

    /// The lanes of a group meet at a barrier. Whatever its flags, they learn what any of them had
    /// acquired or had put a fence after.
    fn meet(&mut self, releases: &mut Releases, lanes: Range<u32>) {
        let group = self.groups[(lanes.start / self.stride) as usize];
        let team = &mut self.lanes[lanes.start as usize..lanes.end as usize];
        let (mut fenced, mut first) = (None, 0);
        for alike in team.chunk_by_mut(|a, b| (a.fence, a.sub_barrier) == (b.fence, b.sub_barrier))
        {
            let items = first..first + alike.len() as u32;
            first = items.end;
            if latest(alike[0].fence, group.barrier) != group.barrier {
                let release = Release {
                    group: group.id,
                    items,
                    own: alike[0].fence,
                    sub_group: [0; 3],
                    whole_group: [0; 3],
                    atomics: 0,
                    time: self.now,
                    knows: Knowledge::NOTHING,
                };
                fenced = Some(releases.append(Channel::barrier(group.id), release));
            }
        }
        let known = fenced.map_or(Knowledge::NOTHING, |last| {
            releases.learn(Knowledge::NOTHING, last.log, last.index + 1)
        });
        pool(releases, team, known);
    }

    pub fn fence(
        &mut self,
        detector: &Detector,
        lanes: impl IntoIterator<Item = u32>,
        fence: Fence,
    ) {
        self.make_lanes();
        let time = self.tick(u8::MAX);
        self.may_release_locally |= fence.release;
        self.may_release |= fence.release;
        let mut releases = None;
        for lane in lanes {
            let lane = &mut self.lanes[lane as usize];
            if fence.release {
                advance(&mut lane.fence, fence.spaces, time);
                if fence.scope == Scope::Device {
                    advance(&mut lane.wide_fence, fence.spaces, time);
                }
            }
            if fence.acquire {
                lane.acquire_glimpsed(detector, &mut releases);
            }
        }
    }

    pub fn release(&mut self, detector: &Detector, event: Event, atomic: Atomic) {
        self.marks.clear();
        let is_local = event.memory.space == Space::Local;
        let fenced = if is_local { self.may_release_locally } else { self.may_release };
        if !atomic.writes || !(atomic.release || fenced) {
            return;
        }
        self.released_locally |= is_local;
        if detector.releases.is_full() {
            return;
        }
        self.make_lanes();
        let now = self.tick(Kind::Read.bit() | Kind::Write.bit());
        let mut releases = detector.releases.lock();
        for &run in event.runs {
            let mut last = None;
            for part in self.alike(run) {
                last = self.release_part(&mut releases, event, atomic, part, now).or(last);
            }
            self.marks.push(last.filter(|_| run.stride == 0).map(|last| (last, 0)));
        }
        for (own, length) in self.marks.iter_mut().flatten() {
            *length = releases.len(own.log);
        }
    }

    /// Splits a run into parts whose lanes have one address and one state.
    fn alike(&self, run: Run) -> smallvec::SmallVec<[Run; 4]> {
        let lanes = &self.lanes[run.lane as usize..][..run.count as usize];
        let mut done = 0;
        let part = |lanes: &[Lane]| {
            let (lane, offset, count) = (run.lane + done, run.offset_of(done), lanes.len() as u32);
            done += count;
            Run { lane, count, offset, stride: 0 }
        };
        lanes.chunk_by(|a, b| run.stride == 0 && a == b).map(part).collect()
    }

    fn release_part(
        &mut self,
        releases: &mut Releases,
        event: Event,
        atomic: Atomic,
        part: Run,
        now: Time,
    ) -> Option<Position> {
        let group = self.groups[(part.lane / self.stride) as usize];
        let lane = self.lanes[part.lane as usize];
        let wide_fence = latest(lane.wide_fence, group.wide_barrier);
        let is_wide = event.memory.space != Space::Local
            && (atomic.legacy
                || atomic.scope == Scope::Device && (atomic.release || wide_fence != [0; 3]));
        let own = match atomic.release {
            true => [now; 3],
            false if is_wide && !atomic.legacy => wide_fence,
            false => latest(lane.fence, group.barrier),
        };
        let known_anyway = if is_wide { [START; 3] } else { group.barrier };
        if !atomic.release && lane.fence == [0; 3] && latest(own, known_anyway) == known_anyway {
            return None;
        }
        let first = part.lane % self.stride;
        let release = Release {
            group: group.id,
            items: first..first + part.count,
            own,
            sub_group: std::array::from_fn(|space| lane.sub_barrier[space].min(own[space])),
            whole_group: std::array::from_fn(|space| group.barrier[space].min(own[space])),
            atomics: self.now + 1,
            time: self.now,
            knows: lane.knows,
        };
        let channel = Channel::at(event.memory, part.offset, (!is_wide).then_some(group.id));
        if lane.released.is_some_and(|earlier| releases.repeats(earlier, channel, &release)) {
            return None;
        }
        let position = releases.append(channel, release);
        for lane in &mut self.lanes[part.lane as usize..][..part.count as usize] {
            lane.released = Some(position);
        }
        Some(position)
    }

    pub fn acquire(&mut self, detector: &Detector, event: Event, atomic: Atomic) {
        let is_local = event.memory.space == Space::Local;
        let any = if is_local { self.released_locally } else { !detector.releases.is_empty() };
        if !any || !(atomic.reads || atomic.acquire) {
            return;
        }
        self.make_lanes();
        if !atomic.reads {
            let mut releases = None;
            for (lane, _) in event.runs.iter().flat_map(|run| run.lanes()) {
                self.lanes[lane as usize].acquire_glimpsed(detector, &mut releases);
            }
            return;
        }
        let acquires = atomic.acquire || atomic.legacy;
        let is_wide = !is_local && (atomic.legacy || atomic.scope == Scope::Device);
        let mut releases = (!detector.releases.is_full()).then(|| detector.releases.lock());
        for (index, &run) in event.runs.iter().enumerate() {
            let group = self.groups[(run.lane / self.stride) as usize].id;
            let mark = self.marks.get(index).copied().flatten();
            for part in self.alike(run) {
                let lanes = &mut self.lanes[part.lane as usize..][..part.count as usize];
                let mut seen = if acquires { lanes[0].knows } else { lanes[0].glimpsed };
                for within in [Some(group), None].into_iter().take(1 + usize::from(is_wide)) {
                    let channel = Channel::at(event.memory, part.offset, within);
                    seen = match &mut releases {
                        Some(releases) => observe(releases, seen, channel, mark),
                        None => Knowledge::UNTRACKED,
                    };
                }
                for lane in lanes {
                    *if acquires { &mut lane.knows } else { &mut lane.glimpsed } = seen;
                }
            }
        }
    }
}

/// Adds what has been released to a channel. That leaves out the later runs of the same event,
/// unless another thread's releases lie beyond them.
fn observe(
    releases: &mut Releases,
    known: Knowledge,
    channel: Channel,
    mark: Option<(Position, u32)>,
) -> Knowledge {
    let Some(log) = releases.find(channel) else { return known };
    let length = match mark {
        Some((own, length)) if own.log == log && length == releases.len(log) => own.index + 1,
        _ => releases.len(log),
    };
    releases.learn(known, log, length)
}

/// Gives every lane `known`, and all that any of them knows or has glimpsed.
fn pool(releases: &mut Releases, team: &mut [Lane], mut known: Knowledge) {
    let mut parts: Vec<_> = team.iter().flat_map(|lane| [lane.knows, lane.glimpsed]).collect();
    parts.retain(|&part| part != Knowledge::NOTHING);
    parts.sort_unstable();
    parts.dedup();
    for part in parts {
        known = releases.join(known, part);
    }
    for lane in team {
        (lane.knows, lane.glimpsed) = (known, Knowledge::NOTHING);
    }
}
