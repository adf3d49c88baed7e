//! A host program's live memory objects over time.

use serde::{Deserialize, Serialize};

/// The state after a memory object was created or released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// Counts creations and releases, from 1.
    pub step: u64,
    /// How many launches came before.
    pub launches: u64,
    pub objects: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    pub peak: Sample,
    pub last: Sample,
    /// One for each `steps_per_sample` steps: the highest of them.
    pub samples: Vec<Sample>,
    pub steps_per_sample: u64,
}

impl Timeline {
    const MOST_SAMPLES: usize = 1024;

    pub(crate) fn create(&mut self, size: u64, launches: u64) {
        self.push(self.last.objects + 1, self.last.bytes + size, launches);
    }

    pub(crate) fn release(&mut self, size: u64, launches: u64) {
        self.push(self.last.objects - 1, self.last.bytes - size, launches);
    }

    fn push(&mut self, objects: u64, bytes: u64, launches: u64) {
        let higher = |a: Sample, b: Sample| if b.bytes > a.bytes { b } else { a };
        let sample = Sample { step: self.last.step + 1, launches, objects, bytes };
        self.steps_per_sample = self.steps_per_sample.max(1);
        if self.last.step == Self::MOST_SAMPLES as u64 * self.steps_per_sample {
            self.samples = self.samples.chunks(2).map(|pair| higher(pair[0], pair[1])).collect();
            self.steps_per_sample *= 2;
        }
        match self.samples.get_mut((self.last.step / self.steps_per_sample) as usize) {
            Some(open) => *open = higher(*open, sample),
            None => self.samples.push(sample),
        }
        (self.last, self.peak) = (sample, higher(self.peak, sample));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_is_thinned_and_keeps_its_peak() {
        let mut timeline = Timeline::default();
        for round in 0..5000 {
            let size = if round == 1234 { 900 } else { 10 };
            timeline.create(size, round);
            timeline.release(size, round);
        }
        let peak = Sample { step: 2469, launches: 1234, objects: 1, bytes: 900 };
        assert_eq!(timeline.peak, peak);
        assert!(timeline.samples.contains(&peak));
        assert_eq!((timeline.samples.len(), timeline.steps_per_sample), (625, 16));
    }
}
