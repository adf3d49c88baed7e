//! Which functions, formats and samplers go together.

use oclemu_ir::Scalar;

use crate::{Format, Sampler};

/// Why the specification defines no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// The image's colours are of this type, and not of the function's.
    Channel(Scalar),
    LinearOnIntegers,
    NormalizedWithIntegerCoordinates,
    LinearWithIntegerCoordinates,
    RepeatWithoutNormalizing,
}

impl Mismatch {
    /// `sampled` has the sampler, if there is one, and whether the coordinates are `float`.
    pub fn find(format: Format, channel: Scalar, sampled: Option<(Sampler, bool)>) -> Option<Self> {
        if format.channel() != channel {
            return Some(Self::Channel(format.channel()));
        }
        let (Sampler(flags), is_float) = sampled?;
        let (is_linear, is_normalized) =
            (flags & Sampler::LINEAR != 0, flags & Sampler::NORMALIZED != 0);
        let addressing = flags & (Sampler::REPEAT | Sampler::MIRRORED_REPEAT);
        let repeats = matches!(addressing, Sampler::REPEAT | Sampler::MIRRORED_REPEAT);
        let rules = [
            (is_linear && channel != Scalar::F32, Self::LinearOnIntegers),
            (is_normalized && !is_float, Self::NormalizedWithIntegerCoordinates),
            (repeats && !is_normalized, Self::RepeatWithoutNormalizing),
            (is_linear && !is_float, Self::LinearWithIntegerCoordinates),
        ];
        rules.into_iter().find_map(|(is_broken, mismatch)| is_broken.then_some(mismatch))
    }
}
