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
            (Type::Pointer { to, .. }, _, Some(memory)) => {
                let Some(uploaded_at) = memory.allocation.uploaded_at.lock().clone() else {
                    continue;
                };
                let Some(layout) = Layout::of(&module.types, to) else { continue };
                let Some(given) = given_bytes(argument, memory) else { continue };
                let mut bytes = vec![0; given.len().min(ELEMENTS_SAMPLED * layout.size)];
                memory.allocation.storage.read(given.start, &mut bytes);
                let sample = Sample { layout: &layout, bytes: &bytes, size: given.len(), items };
                suspicions.extend(sample.guess().map(|guess| Suspicion {
                    allocation: &memory.allocation,
                    bytes: given.start..given.start + bytes.len(),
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

/// The part of the allocation that is known to be meant for a pointer parameter. One into the
/// middle of shared memory does not tell where that ends.
fn given_bytes(argument: &Argument, memory: &Memory) -> Option<Range<usize>> {
    let is_whole = match argument {
        Argument::Value(address) => {
            memory.allocation.host_address() == Some(bits_from_bytes(address) as usize)
        }
        _ => true,
    };
    is_whole.then(|| memory.range.clone())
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
        let guesses = [
            Self::stride,
            Self::padding,
            Self::integers,
            Self::doubles,
            Self::floats,
            Self::longs,
            Self::float_for_count,
        ];
        guesses.into_iter().find_map(|guess| guess(self))
    }

    /// These bytes of each element.
    fn column(&self, bytes: Range<usize>) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(self.layout.size).map(move |it| bits_from_bytes(&it[bytes.clone()]))
    }

    fn is_all(&self, scalar: Scalar) -> bool {
        let Layout { is_record, size, scalars, .. } = self.layout;
        let is_dense = scalars.len() * scalar.bytes() as usize == *size;
        (!is_record || is_dense) && scalars.iter().all(|it| it.scalar == scalar && !it.is_spare)
    }

    fn is_plain(&self, scalar: Scalar) -> bool {
        !self.layout.is_record && self.layout.scalars.len() == 1 && self.is_all(scalar)
    }

    /// Each eight bytes, as their low and high words.
    fn word_pairs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.bytes.chunks_exact(8).map(|it| (bits_from_bytes(&it[..4]), bits_from_bytes(&it[4..])))
    }

    /// The buffer holds a whole number of elements only if they have no padding.
    fn stride(&self) -> Option<Guess> {
        let Layout { name, size, .. } = self.layout;
        let fits = |&packed: &usize| {
            packed < *size
                && self.size.is_multiple_of(packed.max(1))
                && (!self.size.is_multiple_of(*size) || self.size == packed * self.items)
        };
        let unpadded = self.layout.scalars.iter().map(|member| member.bytes().len()).sum();
        let sizes = [(self.layout.size_with_arrays(), STRUCT_HELP), (unpadded, PACKED_HELP)];
        sizes.into_iter().find(|(packed, _)| fits(packed)).map(|(packed, help)| Guess {
            class: "struct",
            evidence: format!(
                "whose {} bytes suit elements of {packed} bytes, but a `{name}` has {size} in the kernel",
                self.size
            ),
            help,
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
            // Bytes of 0xff are a common way to fill memory with NaNs.
            let example =
                values().find(|&value| value > 0).or_else(|| values().find(|&value| value < -1))?;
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

    /// NumPy's integers have 64 bits unless it is told otherwise.
    fn longs(&self) -> Option<Guess> {
        let low_words: BTreeSet<_> = self.word_pairs().map(|pair| pair.0).collect();
        let is_extended = |(low, high)| Scalar::I32.extend(low) >> 32 == Scalar::I32.extend(high);
        let is_longs = self.size == 8 * self.items
            && low_words.len() >= CONVINCING
            && self.word_pairs().all(is_extended);
        ((self.is_plain(Scalar::I32) || self.is_plain(Scalar::U32)) && is_longs).then(|| Guess {
            class: "width",
            evidence: format!(
                "which it reads as `{}`, and which seems to hold 64-bit integers",
                self.layout.name
            ),
            help: TYPE_HELP,
        })
    }

    /// An `int` that is passed by value has the bits of a small whole `float`.
    fn float_for_count(&self) -> Option<Guess> {
        (self.is_plain(Scalar::I32) && self.items == 0).then_some(())?;
        let bits = self.column(0..4).next()? as u32;
        let number = f32::from_bits(bits);
        // 2.0 has the bits of 1 << 30, which is a likely value for a true `int`.
        let is_count = (1.0..=65536.0).contains(&number) && number.fract() == 0.0 && number != 2.0;
        is_count.then(|| Guess {
            class: "floats",
            evidence: format!("whose `int` seems to hold a `float`: {number:?} is read as {bits}"),
            help: TYPE_HELP,
        })
    }
}

const STRUCT_HELP: &str = "a vector is aligned to its size, and one of three takes the room of \
                           four: use the `cl_` types, such as `cl_float4`, in the host";
const PACKED_HELP: &str = "each member is aligned to its size: pad the host's struct, or declare the kernel's as `packed`";
const TYPE_HELP: &str = "OpenCL converts nothing: give the host's data the kernel's type";
