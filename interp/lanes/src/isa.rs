//! The instruction sets that the loops are compiled for.

use std::sync::LazyLock;

use crate::CHUNK;

/// Defines `fn $select(isa)`, which gives `$body` compiled for that instruction set. The body's
/// first type parameter is a [`Pack`].
macro_rules! for_each_isa {
    (fn $select:ident<$($T:ident: $bound:path),*> = $body:ident($($arg:ident: $ty:ty),*) $(-> $ret:ty)?) => {
        fn $select<$($T: $bound),*>(isa: $crate::Isa) -> unsafe fn($($ty),*) $(-> $ret)? {
            use $crate::isa;

            unsafe fn baseline<$($T: $bound),*>($($arg: $ty),*) $(-> $ret)? {
                // SAFETY: the body's conditions are the caller's.
                unsafe { $body::<isa::Baseline, $($T),*>($($arg),*) }
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            unsafe fn avx2<$($T: $bound),*>($($arg: $ty),*) $(-> $ret)? {
                // SAFETY: as above, and an `Isa` proves that the processor has it.
                unsafe { $body::<isa::x86::Avx2, $($T),*>($($arg),*) }
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
            unsafe fn avx512<$($T: $bound),*>($($arg: $ty),*) $(-> $ret)? {
                // SAFETY: as above.
                unsafe { $body::<isa::x86::Avx512, $($T),*>($($arg),*) }
            }

            #[cfg(target_arch = "aarch64")]
            unsafe fn neon<$($T: $bound),*>($($arg: $ty),*) $(-> $ret)? {
                // SAFETY: as above.
                unsafe { $body::<$crate::neon::Neon, $($T),*>($($arg),*) }
            }

            match isa.0 {
                #[cfg(target_arch = "aarch64")]
                isa::Level::Neon => neon::<$($T),*>,
                isa::Level::Baseline => baseline::<$($T),*>,
                #[cfg(target_arch = "x86_64")]
                isa::Level::Avx2 => avx2::<$($T),*>,
                #[cfg(target_arch = "x86_64")]
                isa::Level::Avx512 => avx512::<$($T),*>,
            }
        }
    };
}

pub(crate) use for_each_isa;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Isa {
    /// The one that `OCLEMU_ISA` names, or else the widest.
    pub fn chosen() -> Result<Self, String> {
        static CHOSEN: LazyLock<Result<Isa, String>> = LazyLock::new(|| {
            let available = Isa::available();
            let wanted = std::env::var("OCLEMU_ISA").ok().filter(|name| !name.is_empty());
            let found =
                available.iter().rfind(|isa| wanted.as_ref().is_none_or(|name| name == isa.name()));
            found.copied().ok_or_else(|| {
                let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
                format!(
                    "OCLEMU_ISA is `{}`, but this processor has only {}",
                    wanted.unwrap_or_default(),
                    names.join(", ")
                )
            })
        });
        CHOSEN.clone()
    }

    /// Narrowest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let wider = x86::levels();
        #[cfg(target_arch = "aarch64")]
        let wider = [Level::Neon];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let wider = [];
        [Level::Baseline].into_iter().chain(wider).map(Self).collect()
    }

    pub fn has_avx2(self) -> bool {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => true,
            _ => false,
        }
    }

    pub(crate) fn below_avx512(self) -> Self {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => Self(Level::Avx2),
            _ => self,
        }
    }

    /// Runs `work` compiled for this instruction set, as far as it is inlined.
    #[inline]
    pub fn run<F: FnOnce()>(self, work: F) {
        #[inline(always)]
        unsafe fn call<P: Pack, F: FnOnce()>(work: F) {
            work()
        }
        for_each_isa!(fn select<F: FnOnce()> = call(work: F));
        // SAFETY: `call` asks for nothing but the instruction set.
        unsafe { select::<F>(self)(work) }
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "neon",
        }
    }
}

/// What the compiler does not vectorise well by itself.
pub(crate) trait Pack {
    type Eight: crate::eight::Eight;

    /// A bit for each lane, which is all zeros or all ones.
    ///
    /// # Safety
    /// The processor must have the instruction set.
    unsafe fn pack(lanes: &[i32; CHUNK]) -> u32;
}

pub(crate) struct Baseline;

impl Pack for Baseline {
    type Eight = [i32; 8];

    #[inline(always)]
    unsafe fn pack(lanes: &[i32; CHUNK]) -> u32 {
        lanes.iter().enumerate().fold(0, |bits, (index, &lane)| bits | (lane as u32 & 1 << index))
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use std::arch::x86_64::{
        _mm256_loadu_ps, _mm256_movemask_ps, _mm512_loadu_si512, _mm512_movepi32_mask,
    };

    use super::{CHUNK, Level, Pack};

    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }

    pub fn levels() -> impl Iterator<Item = Level> {
        let avx2 = has!("avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
        let avx512 = avx2 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
        avx2.then_some(Level::Avx2).into_iter().chain(avx512.then_some(Level::Avx512))
    }

    pub struct Avx2;

    impl Pack for Avx2 {
        type Eight = std::arch::x86_64::__m256i;

        #[inline(always)]
        unsafe fn pack(lanes: &[i32; CHUNK]) -> u32 {
            let mut bits = 0;
            for first in [0, 8, 16, 24] {
                // SAFETY: eight lanes follow, and the caller has AVX2.
                bits |= (unsafe {
                    _mm256_movemask_ps(_mm256_loadu_ps(lanes.as_ptr().add(first).cast()))
                } as u32)
                    << first;
            }
            bits
        }
    }

    pub struct Avx512;

    impl Pack for Avx512 {
        type Eight = std::arch::x86_64::__m256i;

        #[inline(always)]
        unsafe fn pack(lanes: &[i32; CHUNK]) -> u32 {
            let mut bits = 0;
            for first in [0, 16] {
                // SAFETY: sixteen lanes follow, and the caller has AVX-512.
                bits |= u32::from(unsafe {
                    _mm512_movepi32_mask(_mm512_loadu_si512(lanes.as_ptr().add(first).cast()))
                }) << first;
            }
            bits
        }
    }
}
