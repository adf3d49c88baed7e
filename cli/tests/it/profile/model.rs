//! Random accesses and loops, against the definitions of the manual, applied lane by lane.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{find, has};
use crate::support::Folder;

const KERNELS: &str = "\
kernel void gather(global const int *at, global const T *in, global T *out) {
    local T tile[1024];
    local int counts[1024];
    for (int i = get_local_id(0); i < 1024; i += get_local_size(0))
        tile[i] = counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int i = at[get_global_id(0)];
    if (i >= 0) {
        out[get_global_id(0)] = in[i] + tile[i];
        atomic_inc(counts + i);
    }
}
kernel void walk(global const int *at, global uint *out) {
    uint state = 1;
    int steps = at[get_global_id(0)];
    for (int step = 0; step < steps; step++)
        state = state * 3 + 1;
    out[get_global_id(0)] = state;
}";

const GROUPS: usize = 12;

struct Case {
    group: usize,
    warp: usize,
    /// One for each work-item.
    numbers: Vec<i64>,
}

impl Case {
    fn new(rng: &mut Rng, mut number: impl FnMut(&mut Rng, usize) -> i64) -> Self {
        let (group, warp) = (rng.choice([5, 24, 32, 96, 128]).unwrap(), 1 << rng.u32(2..=6));
        Self { group, warp, numbers: (0..GROUPS * group).map(|item| number(rng, item)).collect() }
    }

    fn warps(&self) -> impl Iterator<Item = &[i64]> {
        self.numbers.chunks(self.group).flat_map(|group| group.chunks(self.warp))
    }

    fn profile(&self, words: &str) -> Value {
        let Self { group, warp, numbers } = self;
        let items = numbers.len();
        let folder = Folder::new()
            .with("k.cl", KERNELS)
            .with("at.csv", numbers.iter().map(|number| format!("{number}\n")).collect::<String>());
        let launch = format!("--global {items} --local {group} -a at=@at.csv -a out=zeros:{items}");
        let line = format!("profile k.cl --json --threads 1 --warp {warp} {launch} {words}");
        folder.oclemu(&line).exits(0).json()
    }
}

/// The segments or words of `unit` bytes that each lane touches.
fn units(indices: &[i64], size: i64, unit: i64) -> impl Iterator<Item = i64> {
    indices.iter().flat_map(move |index| index * size / unit..=(index * size + size - 1) / unit)
}

fn passes(words: impl IntoIterator<Item = i64>, banks: i64) -> usize {
    let mut depths = vec![0; banks as usize];
    words.into_iter().for_each(|word| depths[(word % banks) as usize] += 1);
    depths.into_iter().max().unwrap()
}

#[test]
fn segments_and_passes() {
    let mut rng = Rng::with_seed(9);
    for round in 0..24 {
        let (step, idle) = (rng.usize(..5), rng.choice([0, 0, 3]).unwrap());
        let case = Case::new(&mut rng, |rng, item| match round % 3 {
            _ if rng.u8(..10) < idle => -1,
            0 => rng.i64(0..1024),
            1 => (item * step % 1024) as i64,
            _ => (item / 8 * step % 1024) as i64,
        });
        let (ty, size) = rng.choice([("uchar", 1), ("int", 4), ("long", 8), ("int4", 16)]).unwrap();
        let (segment, banks) = (1 << rng.u32(2..8), 1 << rng.u32(1..6));
        let json = case.profile(&format!(
            "-k gather -DT={ty} -a in=zeros:1024 --segment {segment} --banks {banks}"
        ));

        let [mut requests, mut segments, mut reads, mut atomics] = [0; 4];
        for warp in case.warps() {
            let active: Vec<_> = warp.iter().copied().filter(|&index| index >= 0).collect();
            requests += usize::from(!active.is_empty());
            segments += BTreeSet::from_iter(units(&active, size, segment)).len();
            reads += passes(BTreeSet::from_iter(units(&active, size, 4)), banks);
            atomics += passes(active, banks);
        }
        let access = |kind: &str, text: &str| {
            let mut all = json["accesses"].as_array().unwrap().iter();
            all.rfind(|it| it["kind"] == kind && it["text"].as_str().unwrap().contains(text))
                .unwrap()
        };
        has(access("read", "in[i]"), json!({"requests": requests, "transactions": segments}));
        has(access("read", "tile[i]"), json!({"requests": requests, "transactions": reads}));
        has(access("atomic", "counts"), json!({"requests": requests, "transactions": atomics}));
        let indices = || case.numbers.iter().filter(|&&index| index >= 0);
        let (bytes, distinct) =
            (indices().count() as i64, BTreeSet::from_iter(indices()).len() as i64);
        has(
            find(&json["buffers"], "name", "in"),
            json!({
                "bytes_read": bytes * size, "read": distinct * size,
                "uploaded_unused": (1024 - distinct) * size,
            }),
        );
    }
}

/// The few lanes that stay long are moved together while they run.
#[test]
fn warps_in_a_loop_of_uneven_length() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..8 {
        let case =
            Case::new(&mut rng, |rng, _| if rng.u8(..12) == 0 { rng.i64(0..200) } else { 2 });
        let json = case.profile("-k walk -DT=int");
        let longest = case.warps().map(|warp| warp.iter().max().unwrap() + 1);
        let partings = case.warps().map(|warp| BTreeSet::from_iter(warp).len() - 1);
        has(
            find(&json["branches"], "text", "step < steps"),
            json!({
                "taken": case.numbers.iter().sum::<i64>(), "not_taken": case.numbers.len(),
                "warps": longest.sum::<i64>(), "divergent_warps": partings.sum::<usize>(),
            }),
        );
    }
}
