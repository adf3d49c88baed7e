//! `cl_amd_media_ops` and `cl_amd_media_ops2`.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Conversion, Op, Rounding, Scalar, Value, Values};

use super::bits::extract;
use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, SCALAR};
use crate::shape::Shape::*;
use crate::shape::UINT;

const WORDS: Form = Form::generic(&[U32], ANY_WIDTH).signature(Gen, &[Gen, Gen, Gen]).extension();
const UNPACK: Form = WORDS.signature(Of(F32), &[Gen]);
const QUAD: Form = WORDS.types(&[U64]).signature(Gen, &[Gen, Of(U32), Gen]);
const OF_THREE: Form = WORDS.types(&[F32, I32, U32]);

pub const FORMS: &[Form] = &[
    WORDS.widths(SCALAR).signature(UINT, &[Fixed(F32, 4)]).whole("amd_pack", pack),
    UNPACK.each("amd_unpack0", |e, a| unpack(e, a[0], 0)),
    UNPACK.each("amd_unpack1", |e, a| unpack(e, a[0], 1)),
    UNPACK.each("amd_unpack2", |e, a| unpack(e, a[0], 2)),
    UNPACK.each("amd_unpack3", |e, a| unpack(e, a[0], 3)),
    WORDS.each("amd_bitalign", |e, a| align(e, a, a[2])),
    WORDS.each("amd_bytealign", |e, a| {
        let bits = e.op_with(Op::Shl, U32, a[2], 3);
        align(e, a, bits)
    }),
    WORDS.each("amd_lerp", average_bytes),
    WORDS.each("amd_sad", |e, a| add_differences(e, a, U8, Zeros::Count)),
    WORDS.each("amd_sadw", |e, a| add_differences(e, a, U16, Zeros::Count)),
    WORDS.each("amd_sadd", |e, a| add_differences(e, a, U32, Zeros::Count)),
    WORDS.each("amd_msad", |e, a| add_differences(e, a, U8, Zeros::Skip)),
    WORDS.each("amd_sadhi", |e, a| {
        let zero = e.uint(0);
        let sum = add_differences(e, &[a[0], a[1], zero], U8, Zeros::Count);
        let raised = e.op_with(Op::Shl, U32, sum, 16);
        e.op(Op::Add, &[raised, a[2]])
    }),
    WORDS.widths(&[4]).signature(UINT, &[Gen, Gen, UINT]).whole("amd_sad4", |e, a| {
        let add = |sum, index: usize| {
            add_differences(e, &[a[0][index], a[1][index], sum], U8, Zeros::Count)
        };
        Values::from_slice(&[(0..4).fold(a[2][0], add)])
    }),
    QUAD.each("amd_qsad", |e, a| sliding_differences(e, a, Zeros::Count)),
    QUAD.each("amd_mqsad", |e, a| sliding_differences(e, a, Zeros::Skip)),
    WORDS.signature(Gen, &[Gen, Gen]).each("amd_bfm", |e, a| {
        let one = e.uint(1);
        let next = e.op(Op::Shl, &[one, a[0]]);
        let mask = e.op(Op::Sub, &[next, one]);
        e.op(Op::Shl, &[mask, a[1]])
    }),
    WORDS.types(&[U32, I32]).signature(Gen, &[Gen, Of(U32), Of(U32)]).each("amd_bfe", bit_field),
    OF_THREE.each("amd_{min,max}3", |e, a| e.fold(e.named_op(), e.ty, a)),
    OF_THREE.each("amd_median3", |e, a| {
        let (low, high) = (e.op(Op::Min, &a[..2]), e.op(Op::Max, &a[..2]));
        let lowered = e.op(Op::Min, &[high, a[2]]);
        e.op(Op::Max, &[low, lowered])
    }),
];

/// What becomes of the elements of the second operand that are zero.
#[derive(Clone, Copy, PartialEq)]
enum Zeros {
    Count,
    Skip,
}

fn pack(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let conversion = Conversion { to: U32, saturate: true, rounding: Rounding::TowardZero };
    let bytes = e.each(a, |e, value| {
        let whole = e.op_at(Op::Convert(conversion), F32, value);
        e.op_with(Op::And, U32, whole, 0xff)
    });
    Values::from_slice(&[e.pack(&bytes, U32, 8)])
}

fn unpack(e: &mut Emitter, word: Value, index: u64) -> Value {
    let byte = e.unpack(word, U32, index, U8);
    e.cast(byte, U32, F32)
}

/// The 32 bits that start `bits` places into the first two operands, of which the second is low.
fn align(e: &mut Emitter, a: &[Value], bits: Value) -> Value {
    let bits = e.op_with(Op::And, U32, bits, 31);
    let [high, low, bits] = [a[0], a[1], bits].map(|word| e.cast(word, U32, U64));
    let both = e.pack(&[low, high], U64, 32);
    let moved = e.op_at(Op::Shr, U64, &[both, bits]);
    e.cast(moved, U64, U32)
}

/// The lowest bit of each byte of the third operand says whether to round up.
fn average_bytes(e: &mut Emitter, a: &[Value]) -> Value {
    let rounding = e.op_with(Op::And, U32, a[2], 0x0101_0101);
    let averages = [0, 1, 2, 3].map(|index| {
        let terms = [a[0], a[1], rounding].map(|word| e.unpack(word, U32, index, U8));
        let sum = e.fold(Op::Add, U32, &terms);
        e.op_with(Op::Shr, U32, sum, 1)
    });
    e.pack(&averages, U32, 8)
}

/// Adds the absolute differences of the elements of two words to a third.
fn add_differences(e: &mut Emitter, a: &[Value], element: Scalar, zeros: Zeros) -> Value {
    (0..u64::from(4 / element.bytes())).fold(a[2], |sum, index| {
        let pair = [a[0], a[1]].map(|word| e.unpack(word, U32, index, element));
        let difference = e.op_at(Op::AbsDiff, U32, &pair);
        let added = e.op_at(Op::Add, U32, &[sum, difference]);
        if zeros == Zeros::Count {
            return added;
        }
        let is_zero = e.op_with(Op::Eq, U32, pair[1], 0);
        e.op_at(Op::Select, U32, &[is_zero, sum, added])
    })
}

/// Compares a word with those at the first four bytes of a `ulong`, into four 16-bit sums.
fn sliding_differences(e: &mut Emitter, a: &[Value], zeros: Zeros) -> Value {
    let sums = [0, 1, 2, 3].map(|index| {
        let wide = [e.op_with(Op::Shr, U64, a[0], 8 * index), e.unpack(a[2], U64, index, U16)];
        let [window, start] = wide.map(|value| e.cast(value, U64, U32));
        let sum = add_differences(e, &[window, a[1], start], U8, zeros);
        let sum = e.op_with(Op::And, U32, sum, 0xffff);
        e.cast(sum, U32, U64)
    });
    e.pack(&sums, U64, 16)
}

/// A field that would pass the top of the word ends there.
fn bit_field(e: &mut Emitter, a: &[Value]) -> Value {
    let [offset, width] = [a[1], a[2]].map(|it| e.op_with(Op::And, U32, it, 31));
    let size = e.uint(32);
    let room = e.op_at(Op::Sub, U32, &[size, offset]);
    let width = e.op_at(Op::Min, U32, &[width, room]);
    extract(e, &[a[0], offset, width], Scalar::integer(8, e.ty.is_signed()))
}
