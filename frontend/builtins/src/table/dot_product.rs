//! Dot products of small integers: `cl_khr_integer_dot_product`, and Arm's.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Op, Scalar, Value, Values};

use crate::emit::Emitter;
use crate::form::{Form, SCALAR};
use crate::shape::Shape::{self, *};

const CHARS: Shape = Fixed(I8, 4);
const UCHARS: Shape = Fixed(U8, 4);
const WORD: Shape = Fixed(U32, 1);

/// `gentype` is the type of the result.
const fn giving(ty: &'static [Scalar], parameters: &'static [Shape]) -> Form {
    Form::generic(ty, SCALAR).signature(Gen, parameters).extension()
}

pub const FORMS: &[Form] = &[
    giving(&[U32], &[UCHARS, UCHARS]).whole("dot", wrapping),
    giving(&[I32], &[CHARS, CHARS]).whole("dot", wrapping),
    giving(&[I32], &[UCHARS, CHARS]).whole("dot", wrapping),
    giving(&[I32], &[CHARS, UCHARS]).whole("dot", wrapping),
    giving(&[U32], &[UCHARS, UCHARS, Gen]).whole("dot_acc_sat", saturating),
    giving(&[I32], &[CHARS, CHARS, Gen]).whole("dot_acc_sat", saturating),
    giving(&[I32], &[UCHARS, CHARS, Gen]).whole("dot_acc_sat", saturating),
    giving(&[I32], &[CHARS, UCHARS, Gen]).whole("dot_acc_sat", saturating),
    giving(&[U32], &[WORD, WORD]).each("dot_4x8packed_uu_uint", |e, a| packed(e, a, [U8, U8])),
    giving(&[I32], &[WORD, WORD]).each("dot_4x8packed_ss_int", |e, a| packed(e, a, [I8, I8])),
    giving(&[I32], &[WORD, WORD]).each("dot_4x8packed_us_int", |e, a| packed(e, a, [U8, I8])),
    giving(&[I32], &[WORD, WORD]).each("dot_4x8packed_su_int", |e, a| packed(e, a, [I8, U8])),
    giving(&[U32], &[WORD, WORD, Gen])
        .each("dot_acc_sat_4x8packed_uu_uint", |e, a| packed(e, a, [U8, U8])),
    giving(&[I32], &[WORD, WORD, Gen])
        .each("dot_acc_sat_4x8packed_ss_int", |e, a| packed(e, a, [I8, I8])),
    giving(&[I32], &[WORD, WORD, Gen])
        .each("dot_acc_sat_4x8packed_us_int", |e, a| packed(e, a, [U8, I8])),
    giving(&[I32], &[WORD, WORD, Gen])
        .each("dot_acc_sat_4x8packed_su_int", |e, a| packed(e, a, [I8, U8])),
    giving(&[U32], &[UCHARS, UCHARS]).whole("arm_dot", wrapping),
    giving(&[I32], &[CHARS, CHARS]).whole("arm_dot", wrapping),
    giving(&[U32], &[UCHARS, UCHARS, Gen]).whole("arm_dot_acc", wrapping),
    giving(&[I32], &[CHARS, CHARS, Gen]).whole("arm_dot_acc", wrapping),
    giving(&[U32], &[Fixed(U16, 2), Fixed(U16, 2), Gen]).whole("arm_dot_acc", wrapping),
    giving(&[I32], &[Fixed(I16, 2), Fixed(I16, 2), Gen]).whole("arm_dot_acc", wrapping),
    giving(&[U32], &[UCHARS, UCHARS, Gen]).whole("arm_dot_acc_sat", saturating),
    giving(&[I32], &[CHARS, CHARS, Gen]).whole("arm_dot_acc_sat", saturating),
];

/// Takes elements that have been extended to 32 bits. `add` adds an accumulator, if there is one.
fn sum_of_products(
    e: &mut Emitter,
    [a, b]: [&[Value]; 2],
    rest: &[Value],
    add: (Op, Scalar),
) -> Value {
    let products = e.each(&[a, b], |e, pair| e.op_at(Op::Mul, U32, pair));
    let sum = e.fold(Op::Add, U32, &products);
    rest.iter().fold(sum, |sum, &accumulator| e.op_at(add.0, add.1, &[sum, accumulator]))
}

fn of_vectors(e: &mut Emitter, a: &[&[Value]], add: (Op, Scalar)) -> Values {
    let [left, right] = [0, 1].map(|index| {
        let (element, _) = e.values(e.call.parameters[index]);
        e.each(&[a[index]], |e, value| e.cast(value[0], element, U32))
    });
    Values::from_slice(&[sum_of_products(e, [&left, &right], &a[2..].concat(), add)])
}

fn wrapping(e: &mut Emitter, a: &[&[Value]]) -> Values {
    of_vectors(e, a, (Op::Add, U32))
}

fn saturating(e: &mut Emitter, a: &[&[Value]]) -> Values {
    of_vectors(e, a, (Op::AddSat, e.ty))
}

fn packed(e: &mut Emitter, a: &[Value], elements: [Scalar; 2]) -> Value {
    let [left, right] =
        [0, 1].map(|side| [0, 1, 2, 3].map(|index| e.unpack(a[side], U32, index, elements[side])));
    sum_of_products(e, [&left, &right], &a[2..], (Op::AddSat, e.ty))
}
