//! Decides which differences the specification allows.
//!
//! Each freedom is run alone at its extremes, which shows how far it moves each value and so names
//! a cause. A value that is still unexplained gets further runs with all freedoms at once. A device
//! is within bounds if some run gave its very bits, or if it is no further from the emulator than
//! [`MARGIN`] times what the runs reached.

use crate::freedom::{Cause, EXTREME_RUNS};
use crate::{Error, Number};

/// A sample's spread is no bound: one more sample falls outside it with probability 2 / (k + 1).
const MARGIN: f64 = 3.0;
/// Two correct results can always be this far apart through the last rounding alone.
const FLOOR_ULPS: u64 = 2;
const MOST_RUNS: u64 = 512;

/// How many runs in a row are worth making in vain, if each has so much work.
pub(crate) fn patience(work: u64) -> u64 {
    ((1 << 23) / work.max(1)).clamp(16, 96)
}

/// A fixed tolerance, which replaces the judgement.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// For floats only.
    pub ulps: u64,
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    fn allows(self, emulator: Number, device: Number) -> bool {
        let near = emulator.ulps(device).is_some_and(|ulps| ulps <= self.ulps);
        let gap = emulator.gap(device);
        emulator.scalar.is_float() && near
            || gap.is_finite() && gap <= self.absolute + self.relative * emulator.value().abs()
    }
}

/// A value on which the emulator and the device disagree.
#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    /// The slot whose memory holds it, and the offset from that slot's start.
    pub slot: usize,
    pub offset: usize,
    pub emulator: Number,
    pub device: Number,
    /// Set once the difference is known to be allowed.
    pub cause: Option<Cause>,
    pub moves_with_order: bool,
    /// How far the freedoms together move the value.
    reach: f64,
    /// The freedom that moves it furthest, and how far.
    strongest: Option<(Cause, f64)>,
}

impl Suspect {
    pub fn new(slot: usize, offset: usize, emulator: Number, device: Number) -> Self {
        Self {
            slot,
            offset,
            emulator,
            device,
            cause: None,
            moves_with_order: false,
            reach: 0.0,
            strongest: None,
        }
    }

    /// How far a run moved the value.
    fn movement(&self, sample: Number) -> f64 {
        match self.emulator.gap(sample) {
            _ if self.emulator.matches(sample) => 0.0,
            // One run that overflows says nothing about finite results.
            _ if !sample.value().is_finite() => 0.0,
            gap => gap,
        }
    }

    fn is_within(&self, reach: f64) -> bool {
        let gap = self.emulator.gap(self.device);
        // An integer that rounding tips moves by one, and no margin makes that two.
        let unit = if self.emulator.scalar.is_float() { 0.0 } else { 1.0 };
        reach > 0.0 && gap <= MARGIN * (reach - unit) + unit
    }
}

/// Runs the kernel with freedoms, for the judge.
pub(crate) trait Sampler {
    /// Runs the launch. Gives false if that run did not finish.
    fn run(&mut self, causes: &[Cause], run: u64) -> Result<bool, Error>;

    /// The value in the suspect's place after the last run, if it computed one.
    fn sample(&self, suspect: &Suspect) -> Option<Number>;

    /// From now on only these matter. Returns the [`patience`] for what is left to run.
    fn narrow(&mut self, suspects: &[&Suspect]) -> Result<u64, Error>;
}

pub(crate) struct Judge {
    pub causes: Vec<Cause>,
    pub tolerance: Option<Tolerance>,
    pub zero_sign_is_free: bool,
    pub finite_only: bool,
}

impl Judge {
    /// Gives a cause to each suspect that is allowed.
    pub fn explain(
        &self,
        suspects: &mut [Suspect],
        sampler: &mut impl Sampler,
    ) -> Result<(), Error> {
        if let Some(tolerance) = self.tolerance {
            for it in suspects {
                it.cause = tolerance.allows(it.emulator, it.device).then_some(Cause::Tolerance);
            }
            return Ok(());
        }
        suspects.iter_mut().for_each(|suspect| suspect.cause = self.without_running(suspect));
        // For each freedom, whether it alone explains each suspect.
        let mut covers = Vec::new();
        let mut is_settled = suspects.iter().all(|suspect| suspect.cause.is_some());
        for &cause in &self.causes {
            if !is_settled {
                let cover;
                (cover, is_settled) = try_alone(cause, suspects, sampler)?;
                covers.push((cause, cover));
            }
        }
        name_few_causes(suspects, &covers);
        for suspect in suspects.iter_mut().filter(|it| it.cause.is_none() && it.is_within(it.reach))
        {
            suspect.cause = suspect.strongest.map(|(cause, _)| cause);
        }
        self.try_together(suspects, sampler)?;
        apply_floor(suspects);
        Ok(())
    }

    fn without_running(&self, suspect: &Suspect) -> Option<Cause> {
        if self.finite_only && !suspect.emulator.value().is_finite() {
            return Some(Cause::FastMath);
        }
        (self.zero_sign_is_free && suspect.emulator.gap(suspect.device) == 0.0)
            .then_some(Cause::ZeroSign)
    }

    fn try_together(
        &self,
        suspects: &mut [Suspect],
        sampler: &mut impl Sampler,
    ) -> Result<(), Error> {
        let mut open: Vec<_> = suspects.iter_mut().filter(|it| it.cause.is_none()).collect();
        let Some(&first_cause) = self.causes.first().filter(|_| !open.is_empty()) else {
            return Ok(());
        };
        let patience = sampler.narrow(&open.iter().map(|it| &**it).collect::<Vec<_>>())?;
        let mut last_success = EXTREME_RUNS;
        for run in EXTREME_RUNS..MOST_RUNS {
            if open.is_empty() || run - last_success > patience {
                break;
            }
            // Every fourth run leaves out the noise of the others, to hit on the device's own choices.
            let causes = if run % 4 == 0 { &self.causes[..1] } else { &self.causes };
            if !sampler.run(causes, run)? {
                continue;
            }
            let before = open.len();
            open.retain_mut(|suspect| {
                let Some(sample) = sampler.sample(suspect) else { return true };
                suspect.reach = suspect.reach.max(suspect.movement(sample));
                if sample.matches(suspect.device) || suspect.is_within(suspect.reach) {
                    suspect.cause = Some(suspect.strongest.map_or(first_cause, |(cause, _)| cause));
                }
                suspect.cause.is_none()
            });
            // A few more out of very many do not change the verdict.
            if (before - open.len()) * 64 > open.len() {
                last_success = run;
            }
        }
        Ok(())
    }
}

/// Says of each suspect whether `cause` is enough to explain it, and whether it gave the device's
/// very bits for all of them.
fn try_alone(
    cause: Cause,
    suspects: &mut [Suspect],
    sampler: &mut impl Sampler,
) -> Result<(Vec<bool>, bool), Error> {
    let mut seen = vec![(0_f64, false); suspects.len()];
    for run in 0..EXTREME_RUNS {
        if !sampler.run(&[cause], run)? {
            continue;
        }
        for (suspect, (furthest, matched)) in suspects.iter().zip(&mut seen) {
            let Some(sample) = sampler.sample(suspect) else { continue };
            *furthest = furthest.max(suspect.movement(sample));
            *matched |= sample.matches(suspect.device);
        }
    }
    let is_exact = seen.iter().all(|&(_, matched)| matched);
    let explains = |(suspect, (furthest, matched)): (&mut Suspect, (f64, bool))| {
        suspect.reach += furthest;
        suspect.moves_with_order |= cause == Cause::AtomicOrder && furthest > 0.0;
        if furthest > suspect.strongest.map_or(0.0, |(_, furthest)| furthest) {
            suspect.strongest = Some((cause, furthest));
        }
        matched || suspect.is_within(furthest)
    };
    Ok((suspects.iter_mut().zip(seen).map(explains).collect(), is_exact))
}

/// Several freedoms often explain one value, most of them by chance. The one that explains the
/// most values takes them, and so on. Of two that explain as many, the stronger wins.
fn name_few_causes(suspects: &mut [Suspect], covers: &[(Cause, Vec<bool>)]) {
    loop {
        let gain = |cause: Cause, cover: &[bool]| {
            let gained = suspects
                .iter()
                .zip(cover)
                .filter(|(it, explains)| **explains && it.cause.is_none());
            let is_strongest = |it: &Suspect| it.strongest.is_some_and(|it| it.0 == cause);
            (gained.clone().count(), gained.filter(|(it, _)| is_strongest(it)).count())
        };
        let gains = covers.iter().rev().map(|(cause, cover)| (gain(*cause, cover), *cause, cover));
        let Some(((1.., _), cause, cover)) = gains.max_by_key(|it| it.0) else { return };
        for (suspect, _) in suspects.iter_mut().zip(cover).filter(|(_, explains)| **explains) {
            suspect.cause.get_or_insert(cause);
        }
    }
}

/// Allows the smallest differences of floats in a buffer that some freedom is known to reach.
fn apply_floor(suspects: &mut [Suspect]) {
    for buffer in suspects.chunk_by_mut(|a, b| a.slot == b.slot) {
        let known = buffer.iter().filter_map(|it| it.cause).find(|&it| it != Cause::ZeroSign);
        for suspect in buffer.iter_mut().filter(|it| it.emulator.scalar.is_float()) {
            if suspect.emulator.ulps(suspect.device).is_some_and(|ulps| ulps <= FLOOR_ULPS) {
                suspect.cause = suspect.cause.or(known);
            }
        }
    }
}
