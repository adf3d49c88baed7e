//! Guesses from the bytes that a kernel is given whether the host meant another type.
//!
//! It looks at the first elements of what the host has just uploaded, and speaks only if all of
//! them point the same way and the kernel then reads them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::{Argument, Kind, Launch};
use oclemu_ir::{Scalar, Type, bits_from_bytes};

use super::layout::{Layout, Member};
use super::{Fault, is_on};
use crate::command::{Origin, Usage};
use crate::memory::Allocation;
use crate::{HostStack, Memory};

const ELEMENTS_SAMPLED: usize = 64;
/// So many different values are needed where one could look right by chance.
const CONVINCING: usize = 8;

/// What is to be said if the kernel reads these bytes.
pub(crate) struct Suspicion<'a> {
    pub allocation: &'a Arc<Allocation>,
    bytes: Range<usize>,
    fault: Fault,
}

struct Guess {
    class: &'static str,
    evidence: String,
    help: &'static str,
}

struct Sample<'a> {
    layout: &'a Layout,
    bytes: &'a [u8],
    /// Of the whole buffer, and the launch's work-items.
    size: usize,
    items: usize,
}

/// Before a launch. What is passed by value is reported at once.
pub(crate) fn inspect<'a>(
    origin: &Arc<Origin>,
    launch: &Launch,
    memories: &'a [Option<Arc<Memory>>],
) -> Vec<Suspicion<'a>> {
    if !origin.is_sampled() || !is_on(Kind::DataLayout) {
        return Vec::new();
    }
    let (module, mut suspicions) = (launch.kernel.module(), Vec::new());
    let items = launch.range.global.iter().product::<u64>() as usize;
    for ((parameter, argument), memory) in
        module.kernel.parameters.iter().zip(&launch.arguments).zip(memories)
    {
        let fault = |Guess { class, evidence, help }, uploaded_at: Option<HostStack>| {
            let message = format!("{origin} is given `{}`, {evidence}", parameter.name);
            let fault = Fault::of(Kind::DataLayout, class, origin, message).help(help);
            uploaded_at
                .iter()
                .fold(fault, |fault, at| fault.with_call(at, "the data is uploaded here"))
        };
        match (module.types[parameter.ty], argument, memory) {
            (Type::Pointer { to, .. }, Argument::Buffer(buffer), Some(memory)) => {
                let Some(uploaded_at) = memory.allocation.uploaded_at.lock().clone() else {
                    continue;
                };
                let Some(layout) = Layout::of(&module.types, to) else { continue };
                let mut bytes = vec![0; buffer.size.min(ELEMENTS_SAMPLED * layout.size)];
                buffer.storage.read(buffer.offset, &mut bytes);
                let sample = Sample { layout: &layout, bytes: &bytes, size: buffer.size, items };
                suspicions.extend(sample.guess().map(|guess| Suspicion {
                    allocation: &memory.allocation,
                    bytes: buffer.offset..buffer.offset + bytes.len(),
                    fault: fault(guess, Some(uploaded_at)),
                }));
            }
            (Type::Scalar(_) | Type::Vector(..) | Type::Record(_), Argument::Value(bytes), _) => {
                let Some(layout) = Layout::of(&module.types, parameter.ty) else { continue };
                let sample = Sample { layout: &layout, bytes, size: bytes.len(), items: 0 };
                sample.guess().into_iter().for_each(|guess| fault(guess, None).report());
            }
            _ => {}
        }
    }
    suspicions
}

impl Suspicion<'_> {
    /// After the launch.
    pub fn settle(self, usages: &[Usage]) {
        let usage = usages.iter().find(|usage| usage.is_of(self.allocation));
        if usage.is_some_and(|usage| usage.reads.first_in(self.bytes).is_some()) {
            self.fault.report();
        }
    }
}

/// Whether these bits are a `float` of a size that programs commonly have.
fn is_ordinary_float(bits: u64) -> bool {
    (1e-6..1e6).contains(&f32::from_bits(bits as u32).abs())
}

impl Sample<'_> {
    fn guess(&self) -> Option<Guess> {
        let guesses = [Self::stride, Self::padding, Self::integers, Self::doubles, Self::floats];
        guesses.into_iter().find_map(|guess| guess(self))
    }

    /// These bytes of each element.
    fn column(&self, bytes: Range<usize>) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(self.layout.size).map(move |it| bits_from_bytes(&it[bytes.clone()]))
    }

    fn is_all(&self, scalar: Scalar) -> bool {
        !self.layout.is_record && self.layout.scalars.iter().all(|member| member.scalar == scalar)
    }

    /// Each eight bytes, as their low and high words.
    fn word_pairs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.bytes.chunks_exact(8).map(|it| (bits_from_bytes(&it[..4]), bits_from_bytes(&it[4..])))
    }

    /// The buffer holds a whole number of elements only if they have no padding.
    fn stride(&self) -> Option<Guess> {
        let Layout { name, size, .. } = self.layout;
        let packed = self.layout.size_with_arrays();
        let fits_packed = self.size.is_multiple_of(packed.max(1))
            && (!self.size.is_multiple_of(*size) || self.size == packed * self.items);
        (packed < *size && fits_packed).then(|| Guess {
            class: "struct",
            evidence: format!(
                "whose {} bytes suit elements of {packed} bytes, but a `{name}` has {size} in the kernel",
                self.size
            ),
            help: STRUCT_HELP,
        })
    }

    /// The padding holds what looks like the member after it, whose own end is then blank.
    fn padding(&self) -> Option<Guess> {
        let scalars = &self.layout.scalars;
        let (end, next) = scalars.windows(2).find_map(|pair| {
            let end = pair[0].bytes().end.next_multiple_of(pair[1].scalar.bytes() as usize);
            (end < pair[1].offset).then_some((end, &pair[1]))
        })?;
        let is_ordinary = |bits: u64, scalar: Scalar| match scalar {
            Scalar::F32 => is_ordinary_float(bits),
            Scalar::F64 => (1e-6..1e6).contains(&f64::from_bits(bits).abs()),
            _ => (1..1 << 14).contains(&scalar.extend(bits).unsigned_abs()),
        };
        let (width, last) = (next.scalar.bytes() as usize, scalars.last()?);
        let slots = || (end..next.offset).step_by(width).map(|at| at..at + width);
        let padding = || slots().flat_map(|bytes| self.column(bytes));
        let filled = padding().filter(|&bits| is_ordinary(bits, next.scalar)).count();
        let is_shifted = width >= 4
            && 2 * filled > padding().count()
            && padding().all(|bits| bits == 0 || is_ordinary(bits, next.scalar))
            && !self.column(last.bytes()).any(|bits| is_ordinary(bits, last.scalar));
        is_shifted.then(|| Guess {
            class: "struct",
            evidence: format!(
                "which has data in the padding of `{}`: the host seems to put `{}` at byte {end}, \
                 and the kernel has it at byte {}",
                self.layout.name, next.name, next.offset
            ),
            help: STRUCT_HELP,
        })
    }

    /// Small integers are denormals, or NaNs if they are negative.
    fn integers(&self) -> Option<Guess> {
        let members = self.layout.scalars.chunk_by(|one, other| one.name == other.name);
        members.filter(|lanes| !lanes[0].is_spare).find_map(|lanes| {
            let Member { name, scalar, .. } = &lanes[0];
            let (integer, limit) = match scalar {
                Scalar::F32 => (Scalar::I32, 1 << 22),
                Scalar::F64 => (Scalar::I64, 1 << 48),
                _ => return None,
            };
            let values =
                || lanes.iter().flat_map(|it| self.column(it.bytes())).map(|it| integer.extend(it));
            let example = values().find(|&value| value > 0)?;
            let member = if name.is_empty() { String::new() } else { format!(" `{name}`") };
            values().all(|value| value.unsigned_abs() < limit).then(|| Guess {
                class: "integers",
                evidence: format!(
                    "whose `{}`{member} seems to hold integers: {example} is read as {:.1e}",
                    scalar.name(),
                    scalar.to_f64(example as u64)
                ),
                help: TYPE_HELP,
            })
        })
    }

    /// The high word of a `double` is an ordinary `float`, and the low one is noise or zero.
    fn doubles(&self) -> Option<Guess> {
        let pairs = || self.word_pairs().filter(|&pair| pair != (0, 0));
        let is_ordinary =
            |(low, high)| (1e-9..1e9).contains(&f64::from_bits(high << 32 | low).abs());
        let is_wild = |&(low, _): &(u64, u64)| {
            low != 0 && !(1e-20..1e20).contains(&f32::from_bits(low as u32).abs())
        };
        let count = pairs().collect::<BTreeSet<_>>().len();
        let is_noisy =
            count >= CONVINCING && 4 * pairs().filter(is_wild).count() >= pairs().count();
        let is_whole = count >= 3
            && self.size == 2 * self.layout.size * self.items
            && pairs().all(|it| it.0 == 0);
        (self.is_all(Scalar::F32) && (is_noisy || is_whole) && pairs().all(is_ordinary)).then(
            || Guess {
                class: "width",
                evidence: "which it reads as `float`, and which seems to hold `double`s".into(),
                help: TYPE_HELP,
            },
        )
    }

    fn floats(&self) -> Option<Guess> {
        let words = || self.word_pairs().flat_map(|(low, high)| [low, high]).filter(|&it| it != 0);
        let low_words: BTreeSet<_> = self.word_pairs().map(|pair| pair.0).collect();
        let is_floats = low_words.len() >= CONVINCING && words().all(is_ordinary_float);
        (self.is_all(Scalar::F64) && is_floats).then(|| Guess {
            class: "width",
            evidence: "which it reads as `double`, and which seems to hold `float`s".into(),
            help: TYPE_HELP,
        })
    }
}

const STRUCT_HELP: &str = "a vector is aligned to its size, and one of three takes the room of \
                           four: use the `cl_` types, such as `cl_float4`, in the host";
const TYPE_HELP: &str = "OpenCL converts nothing: give the host's data the kernel's type";
