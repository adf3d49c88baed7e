//! Each instruction set that this processor has must agree with the plain definitions.

use oclemu_arith::{Op, Scalar, evaluate};

use crate::{Active, Isa, Mask, Operands, Pattern, Reg, analyze_loop, op_loop};

const LANES: usize = 96;

/// Four wide registers.
#[repr(align(64))]
struct File([[u8; 8 * LANES]; 4]);

impl File {
    fn reg(register: usize, ty: Scalar) -> Reg {
        Reg::varying((8 * LANES * register) as u32, ty.bytes() == 8)
    }

    fn lane(&mut self, register: usize, ty: Scalar, lane: usize) -> &mut [u8] {
        let width = ty.bytes().max(4) as usize;
        &mut self.0[register][lane * width..][..width]
    }

    fn set(&mut self, register: usize, ty: Scalar, lane: usize, bits: u64) {
        let bytes = self.lane(register, ty, lane);
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }

    fn get(&mut self, register: usize, ty: Scalar, lane: usize) -> u64 {
        oclemu_arith::bits_from_bytes(self.lane(register, ty, lane))
    }
}

fn some_lanes(random: &mut fastrand::Rng) -> (Mask, Active) {
    let mask = Mask::range(0..32) | (32..LANES).filter(|_| random.bool()).collect();
    let mut active = Active::default();
    active.set(&mask, LANES / 32);
    (mask, active)
}

#[test]
fn loops_give_the_bits_of_the_scalar_definition() {
    use {Op::*, Scalar::*};

    let cases = [
        (Add, U8),
        (Mul, U64),
        (Div, U32),
        (Shr, I32),
        (Rotate, U32),
        (Lt, I64),
        (MulAdd, F32),
        (MulAdd, F64),
        (Sqrt, F32),
        (Exp, F32),
        (Sin, F32),
        (Log, F64),
        (Op::cast(I32), F32),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (isa, (op, ty)) in
        Isa::available().into_iter().flat_map(|isa| cases.map(|case| (isa, case)))
    {
        let mut file = File([[0; 8 * LANES]; 4]);
        for (register, lane) in
            (0..3).flat_map(|register| (0..LANES).map(move |lane| (register, lane)))
        {
            let real =
                evaluate(Op::cast(ty), F64, [(0.01 + 20.0 * random.f64()).to_bits(), 0, 0]).0;
            file.set(
                register,
                ty,
                lane,
                if ty.is_float() { real } else { (random.u64(..) | 1) & ty.mask() },
            );
        }
        let (mask, active) = some_lanes(&mut random);
        let operands = Operands {
            result: File::reg(3, op.result(ty)),
            sources: [0, 1, 2].map(|register| File::reg(register, ty)),
        };
        // SAFETY: the registers are in the file, with these widths.
        let done = unsafe {
            op_loop(isa, op, ty, false).unwrap()(
                file.0.as_mut_ptr().cast(),
                &operands,
                active.chunks(),
            )
        };
        assert_eq!(done, active.chunks().len(), "{op:?} {ty:?}");
        for lane in mask.lanes() {
            let expected =
                evaluate(op, ty, [0, 1, 2].map(|register| file.get(register, ty, lane))).0;
            assert_eq!(file.get(3, op.result(ty), lane), expected, "{isa:?} {op:?} {ty:?}");
        }
    }
}

#[test]
fn a_pattern_gives_back_each_index_or_is_void() {
    let mut random = fastrand::Rng::with_seed(2);
    for (isa, ty, far) in Isa::available()
        .into_iter()
        .flat_map(|isa| [(isa, Scalar::I32, 0), (isa, Scalar::I64, 0), (isa, Scalar::I64, 1 << 32)])
    {
        let mut file = File([[0; 8 * LANES]; 4]);
        let mut indices: Vec<i64> =
            (0..16).chain([7; 8]).chain((24..LANES).map(|_| random.i64(-900..900))).collect();
        indices[30] += far;
        indices.iter().enumerate().for_each(|(lane, &index)| file.set(0, ty, lane, index as u64));
        let (mask, active) = some_lanes(&mut random);
        // SAFETY: zeros are a valid pattern, and the index is in the file.
        unsafe {
            let mut pattern: Pattern = std::mem::zeroed();
            analyze_loop(isa, ty)(
                file.0.as_mut_ptr().cast(),
                File::reg(0, ty),
                1,
                active.chunks(),
                &mut pattern,
            );
            assert_eq!(Pattern::shifted_pivot(&pattern, 5, ty), (far == 0).then_some(5));
            if far == 0 {
                assert_eq!(pattern.shapes[0], 0b0100_0011);
                assert!(
                    mask.lanes().all(|lane| Pattern::distance(&pattern, lane) == indices[lane])
                );
                assert_eq!(Some(pattern.max.into()), mask.lanes().map(|lane| indices[lane]).max());
                assert_eq!(
                    Pattern::shifted_pivot(&pattern, i32::MAX as u64, ty).is_some(),
                    ty == Scalar::I64
                );
            }
        }
    }
}
