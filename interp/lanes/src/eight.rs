//! Eight 32-bit lanes in one value, for the loops that the compiler does not vectorise by itself.

/// The methods are safe to call where the instruction set is there, which a [`Pack`](crate::isa::Pack)
/// that names the type vouches for. Arithmetic wraps.
pub(crate) trait Eight: Copy {
    fn new(lanes: [i32; 8]) -> Self;
    fn lanes(self) -> [i32; 8];
    /// The low and the high halves of each `lane - pivot`.
    fn halves(lanes: [i64; 8], pivot: i64) -> (Self, Self);
    #[inline(always)]
    fn all(lane: i32) -> Self {
        Self::new([lane; 8])
    }
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn shift_right(self, count: u32) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// All ones in the lanes that are equal, or greater.
    fn same(self, other: Self) -> Self;
    fn above(self, other: Self) -> Self;
    /// One in each byte that is equal.
    fn same_bytes(self, other: Self) -> Self;
    /// A byte for each of 32 lanes, which must fit one as signed numbers.
    fn narrow(eighths: [Self; 4]) -> Self;
    /// A bit for each negative lane.
    fn bits(self) -> u32;
    /// All ones in the negative lanes.
    fn signs(self) -> Self;
    /// All ones in the lanes whose bit is set among the low eight.
    fn from_bits(bits: u32) -> Self;
    /// Lane 0 in every lane.
    fn first(self) -> Self;
    /// The lanes with these numbers, and that of `others` where the number is negative.
    fn pick(self, numbers: [i8; 8], others: Self) -> Self;
    fn equals(self, other: Self) -> bool;
    fn from_quads(halves: [[i32; 4]; 2]) -> Self;
    /// Transposes the first halves of four rows, and their second halves.
    fn transpose(rows: [Self; 4]) -> [Self; 4];

    /// Each lane whose bit is clear takes the nearest lane below it whose bit is set, or else the
    /// last lane of `before`.
    #[inline(always)]
    fn fill_gaps(self, bits: u8, before: Self) -> Self {
        self.pick(NEAREST_SET[usize::from(bits)], before.pick([7; 8], before))
    }

    /// The lanes whose bits are set come first.
    #[inline(always)]
    fn close_gaps(self, bits: u8) -> Self {
        self.pick(SET_LANES[usize::from(bits)], self)
    }
}

static NEAREST_SET: [[i8; 8]; 256] = gap_tables().0;
static SET_LANES: [[i8; 8]; 256] = gap_tables().1;

const fn gap_tables() -> ([[i8; 8]; 256], [[i8; 8]; 256]) {
    let (mut nearest, mut set, mut index) = ([[0; 8]; 256], [[0; 8]; 256], 0usize);
    while index < 256 * 8 {
        let (bits, lane) = (index / 8, index % 8);
        let so_far = (bits & ((2 << lane) - 1)) as u8;
        nearest[bits][lane] = 7 - so_far.leading_zeros() as i8;
        if bits >> lane & 1 != 0 {
            set[bits][so_far.count_ones() as usize - 1] = lane as i8;
        }
        index += 1;
    }
    (nearest, set)
}

macro_rules! lanewise {
    ($($name:ident($a:ident, $b:ident) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            std::array::from_fn(|lane| {
                let ($a, $b) = (self[lane], other[lane]);
                $body
            })
        }
    )*};
}

impl Eight for [i32; 8] {
    lanewise! {
        add(a, b) = a.wrapping_add(b);
        sub(a, b) = a.wrapping_sub(b);
        mul(a, b) = a.wrapping_mul(b);
        same(a, b) = -i32::from(a == b);
        above(a, b) = -i32::from(a > b);
        same_bytes(a, b) = i32::from_ne_bytes((a ^ b).to_ne_bytes().map(|it| u8::from(it == 0)));
        and(a, b) = a & b;
        or(a, b) = a | b;
        min(a, b) = a.min(b);
        max(a, b) = a.max(b);
    }

    fn new(lanes: [i32; 8]) -> Self {
        lanes
    }

    fn lanes(self) -> [i32; 8] {
        self
    }

    fn halves(lanes: [i64; 8], pivot: i64) -> (Self, Self) {
        let distances = lanes.map(|lane| lane.wrapping_sub(pivot));
        (distances.map(|lane| lane as i32), distances.map(|lane| (lane >> 32) as i32))
    }

    fn narrow(eighths: [Self; 4]) -> Self {
        bytemuck::cast(eighths.map(|eighth| eighth.map(|lane| lane as u8)))
    }

    fn shift_right(self, count: u32) -> Self {
        self.map(|lane| lane >> count)
    }

    fn bits(self) -> u32 {
        self.iter().rfold(0, |bits, &lane| bits << 1 | lane as u32 >> 31)
    }

    fn signs(self) -> Self {
        self.map(|lane| lane >> 31)
    }

    fn from_bits(bits: u32) -> Self {
        std::array::from_fn(|lane| crate::register::lane_bits(bits, lane))
    }

    fn first(self) -> Self {
        [self[0]; 8]
    }

    fn pick(self, numbers: [i8; 8], others: Self) -> Self {
        std::array::from_fn(|lane| *self.get(numbers[lane] as usize).unwrap_or(&others[lane]))
    }

    fn from_quads(halves: [[i32; 4]; 2]) -> Self {
        bytemuck::cast(halves)
    }

    fn transpose(rows: [Self; 4]) -> [Self; 4] {
        std::array::from_fn(|row| std::array::from_fn(|lane| rows[lane % 4][lane / 4 * 4 + row]))
    }

    fn equals(self, other: Self) -> bool {
        self == other
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    macro_rules! avx2 {
        ($(fn $name:ident($($parameters:tt)*) -> $result:ty $body:block)*) => {$(
            #[inline(always)]
            fn $name($($parameters)*) -> $result {
                // SAFETY: only loops that are compiled for AVX2 use this type, and any bits are valid lanes.
                unsafe { $body }
            }
        )*};
    }

    impl super::Eight for __m256i {
        avx2! {
            fn new(lanes: [i32; 8]) -> Self { transmute::<[i32; 8], Self>(lanes) }
            fn lanes(self) -> [i32; 8] { transmute::<Self, [i32; 8]>(self) }
            fn sub(self, other: Self) -> Self { _mm256_sub_epi32(self, other) }
            fn add(self, other: Self) -> Self { _mm256_add_epi32(self, other) }
            fn mul(self, other: Self) -> Self { _mm256_mullo_epi32(self, other) }
            fn shift_right(self, count: u32) -> Self { _mm256_srav_epi32(self, _mm256_set1_epi32(count as i32)) }
            fn same(self, other: Self) -> Self { _mm256_cmpeq_epi32(self, other) }
            fn above(self, other: Self) -> Self { _mm256_cmpgt_epi32(self, other) }
            fn same_bytes(self, other: Self) -> Self { _mm256_abs_epi8(_mm256_cmpeq_epi8(self, other)) }
            fn narrow(eighths: [Self; 4]) -> Self {
                let [a, b, c, d] = eighths;
                let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
                _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
            }
            fn bits(self) -> u32 { _mm256_movemask_ps(_mm256_castsi256_ps(self)) as u32 }
            fn and(self, other: Self) -> Self { _mm256_and_si256(self, other) }
            fn or(self, other: Self) -> Self { _mm256_or_si256(self, other) }
            fn min(self, other: Self) -> Self { _mm256_min_epi32(self, other) }
            fn max(self, other: Self) -> Self { _mm256_max_epi32(self, other) }
            fn signs(self) -> Self { _mm256_srai_epi32::<31>(self) }
            fn first(self) -> Self { _mm256_broadcastd_epi32(_mm256_castsi256_si128(self)) }
            fn equals(self, other: Self) -> bool { _mm256_movemask_epi8(_mm256_cmpeq_epi32(self, other)) == -1 }
            fn pick(self, numbers: [i8; 8], others: Self) -> Self {
                let numbers = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(transmute::<[i8; 8], i64>(numbers)));
                _mm256_blendv_epi8(_mm256_permutevar8x32_epi32(self, numbers), others, numbers.signs())
            }
            fn from_quads(halves: [[i32; 4]; 2]) -> Self {
                let [low, high] = transmute::<[[i32; 4]; 2], [__m128i; 2]>(halves);
                _mm256_set_m128i(high, low)
            }
            fn transpose(rows: [Self; 4]) -> [Self; 4] {
                let [a, b, c, d] = rows;
                let (ab, cd) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                let (ba, dc) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                [_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd), _mm256_unpacklo_epi64(ba, dc), _mm256_unpackhi_epi64(ba, dc)]
            }
            fn from_bits(bits: u32) -> Self {
                let shifts = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
                _mm256_srai_epi32::<31>(_mm256_sllv_epi32(_mm256_set1_epi32(bits as i32), shifts))
            }
            fn halves(lanes: [i64; 8], pivot: i64) -> (Self, Self) {
                let ([a, b], pivot) = (transmute::<[i64; 8], [Self; 2]>(lanes), _mm256_set1_epi64x(pivot));
                let order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
                let a = _mm256_permutevar8x32_epi32(_mm256_sub_epi64(a, pivot), order);
                let b = _mm256_permutevar8x32_epi32(_mm256_sub_epi64(b, pivot), order);
                (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b))
            }
        }
    }
}
