//! Eight lanes in two NEON registers. Every 64-bit Arm processor has those.

use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::transmute;

use crate::CHUNK;
use crate::eight::Eight;
use crate::isa::Pack;

type Pair = [int32x4_t; 2];

const LANE_BITS: [i32; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

pub struct Neon;

impl Pack for Neon {
    type Eight = Pair;

    #[inline(always)]
    unsafe fn pack(lanes: &[i32; CHUNK]) -> u32 {
        let eighths = lanes.as_chunks::<8>().0.iter();
        eighths.rfold(0, |bits, &eighth| bits << 8 | Pair::new(eighth).bits())
    }
}

macro_rules! neon {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result {
            // SAFETY: the processor has NEON, and any bits are valid lanes.
            unsafe { $body }
        }
    )*};
}

/// Operations that treat both halves alike.
macro_rules! halfwise {
    ($($name:ident($a:ident, $b:ident) = $body:expr;)*) => {neon! {$(
        fn $name(self, other: Self) -> Self {
            [{ let ($a, $b) = (self[0], other[0]); $body }, { let ($a, $b) = (self[1], other[1]); $body }]
        }
    )*}};
}

impl Eight for Pair {
    halfwise! {
        add(a, b) = vaddq_s32(a, b);
        sub(a, b) = vsubq_s32(a, b);
        mul(a, b) = vmulq_s32(a, b);
        and(a, b) = vandq_s32(a, b);
        or(a, b) = vorrq_s32(a, b);
        min(a, b) = vminq_s32(a, b);
        max(a, b) = vmaxq_s32(a, b);
        same(a, b) = vreinterpretq_s32_u32(vceqq_s32(a, b));
        above(a, b) = vreinterpretq_s32_u32(vcgtq_s32(a, b));
        same_bytes(a, b) = vreinterpretq_s32_u8(vshrq_n_u8::<7>(vceqq_s8(vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b))));
    }

    neon! {
        fn new(lanes: [i32; 8]) -> Self { transmute::<[i32; 8], Self>(lanes) }
        fn lanes(self) -> [i32; 8] { transmute::<Self, [i32; 8]>(self) }
        fn from_quads(halves: [[i32; 4]; 2]) -> Self { transmute::<[[i32; 4]; 2], Self>(halves) }
        fn shift_right(self, count: u32) -> Self { self.map(|half| vshlq_s32(half, vdupq_n_s32(-(count as i32)))) }
        fn signs(self) -> Self { self.map(|half| vshrq_n_s32::<31>(half)) }
        fn first(self) -> Self { [vdupq_laneq_s32::<0>(self[0]); 2] }
        fn bits(self) -> u32 {
            let [low, high] = self.signs().and(Self::new(LANE_BITS));
            vaddvq_s32(vorrq_s32(low, high)) as u32
        }
        fn from_bits(bits: u32) -> Self {
            Self::new(LANE_BITS).map(|half| vreinterpretq_s32_u32(vtstq_s32(vdupq_n_s32(bits as i32), half)))
        }
        fn equals(self, other: Self) -> bool {
            vminvq_u32(vandq_u32(vceqq_s32(self[0], other[0]), vceqq_s32(self[1], other[1]))) != 0
        }
        fn narrow(eighths: [Self; 4]) -> Self {
            let shorts = eighths.map(|[low, high]| vmovn_high_s32(vmovn_s32(low), high));
            from_fn(|half| vreinterpretq_s32_s8(vmovn_high_s16(vmovn_s16(shorts[2 * half]), shorts[2 * half + 1])))
        }
        fn pick(self, numbers: [i8; 8], others: Self) -> Self {
            // The four bytes of lane n are 4n to 4n + 3. Those of a negative number lie outside the table.
            let numbers = Self::new(numbers.map(i32::from));
            let bytes = numbers.mul(Self::all(0x0404_0404)).add(Self::all(0x0302_0100)).or(numbers.signs());
            let table = int8x16x2_t(vreinterpretq_s8_s32(self[0]), vreinterpretq_s8_s32(self[1]));
            from_fn(|half| vreinterpretq_s32_s8(vqtbx2q_s8(vreinterpretq_s8_s32(others[half]), table, vreinterpretq_u8_s32(bytes[half]))))
        }
        fn transpose(rows: [Self; 4]) -> [Self; 4] {
            let [low, high] = [0, 1].map(|half| {
                let (ac, bd) = (vzipq_s32(rows[0][half], rows[2][half]), vzipq_s32(rows[1][half], rows[3][half]));
                [vzip1q_s32(ac.0, bd.0), vzip2q_s32(ac.0, bd.0), vzip1q_s32(ac.1, bd.1), vzip2q_s32(ac.1, bd.1)]
            });
            from_fn(|row| [low[row], high[row]])
        }
        fn halves(lanes: [i64; 8], pivot: i64) -> (Self, Self) {
            let [a, b, c, d] = transmute::<[i64; 8], [int64x2_t; 4]>(lanes).map(|two| vreinterpretq_s32_s64(vsubq_s64(two, vdupq_n_s64(pivot))));
            ([vuzp1q_s32(a, b), vuzp1q_s32(c, d)], [vuzp2q_s32(a, b), vuzp2q_s32(c, d)])
        }
    }
}

#[test]
fn each_operation_gives_what_its_portable_form_does() {
    fn results<E: Eight>(seed: u64) -> (Vec<[i32; 8]>, u32, [bool; 2]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let [a, b] = [(); 2].map(|()| E::new(from_fn(|_| random.i32(..) >> random.u32(..32))));
        let small = from_fn(|_| E::new(from_fn(|_| random.i8(..).into())));
        let (low, high) = E::halves(from_fn(|_| random.i64(..)), random.i64(..));
        let mut all = vec![low, high, a.signs(), a.first(), E::narrow(small)];
        all.extend([E::add, E::sub, E::mul, E::and, E::or, E::min, E::max].map(|it| it(a, b)));
        all.extend([E::same, E::above, E::same_bytes].map(|it| it(a, b)));
        all.extend([a.shift_right(random.u32(..32)), E::from_bits(random.u32(..))]);
        all.push(a.pick(from_fn(|_| random.i8(-1..8)), b));
        all.extend(E::transpose(small));
        (all.into_iter().map(E::lanes).collect(), a.bits(), [a.equals(a), a.equals(b)])
    }
    for seed in 0..200 {
        assert_eq!(results::<Pair>(seed), results::<[i32; 8]>(seed));
    }
}
