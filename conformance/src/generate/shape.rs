//! The launch of a generated kernel, which the host works out again from the kernel's name.

use fastrand::Rng;

/// The pixels of the image that kernels read.
pub const PICTURE: [usize; 2] = [16, 8];

/// All that depends on the seed, beside the code.
pub struct Shape {
    /// Each has one entry for each dimension.
    pub local: Vec<usize>,
    pub groups: Vec<usize>,
    pub offset: Vec<usize>,
    /// The bytes of a channel, in both images. They have four channels of unsigned integers.
    pub channel_bytes: usize,
}

impl Shape {
    pub fn of(seed: u64) -> Self {
        const GROUPS: &[&[usize]] = &[
            &[1],
            &[5],
            &[16],
            &[48],
            &[64],
            &[130],
            &[256],
            &[1, 7],
            &[8, 8],
            &[16, 16],
            &[33, 2],
            &[32, 1],
            &[4, 4, 4],
            &[3, 1, 5],
            &[1, 1, 1],
        ];
        let mut random = Rng::with_seed(!seed);
        let local = GROUPS[random.usize(..GROUPS.len())].to_vec();
        // A large launch gets the fully optimised plan, and batches of many groups.
        let items = match random.u32(..256) {
            0 => random.usize(16_000..70_000),
            1..=24 => random.usize(2048..4096),
            _ => random.usize(1..300),
        };
        let mut groups: Vec<_> = local.iter().map(|_| random.usize(1..=3)).collect();
        let others: usize = local.iter().chain(&groups[1..]).product();
        groups[0] = items.div_ceil(others);
        // Ids beyond 31 bits get a plan of their own.
        let offsets = [0, 0, 0, 0, 3, 1000, 1 << 31];
        let offset = local.iter().map(|_| offsets[random.usize(..offsets.len())]).collect();
        Self { local, groups, offset, channel_bytes: 1 << random.u32(..3) }
    }

    pub fn global(&self) -> Vec<usize> {
        self.local.iter().zip(&self.groups).map(|(size, count)| size * count).collect()
    }

    pub fn group_size(&self) -> usize {
        self.local.iter().product()
    }

    pub fn work_items(&self) -> usize {
        self.global().iter().product()
    }
}
