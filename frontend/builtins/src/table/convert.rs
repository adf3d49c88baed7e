//! Conversions and reinterpretation.

use oclemu_ir::{Access, AddressSpace, Conversion, Op, Rounding, Scalar, Value, Values};

use crate::emit::Emitter;
use crate::form::{Form, NAMED_WIDTH, NUMBERS};
use crate::shape::Shape::*;

const CONVERT: Form = Form::generic(NUMBERS, NAMED_WIDTH).signature(Named, &[Gen]);
const AS: Form = Form::generic(&[Scalar::U32], NAMED_WIDTH).signature(Named, &[Bits]);

pub const FORMS: &[Form] = &[
    CONVERT.each(
        "convert_{char,uchar,short,ushort,int,uint,long,ulong}{,2,3,4,8,16}{,_sat}{,_rte,_rtz,_rtp,_rtn}",
        |e, a| convert(e, a[0], e.named_type()),
    ),
    CONVERT.each("convert_{half,float,double}{,2,3,4,8,16}{,_rte,_rtz,_rtp,_rtn}", |e, a| {
        convert(e, a[0], e.named_type())
    }),
    AS.whole(
        "as_{char,uchar,short,ushort,int,uint,long,ulong,half,float,double}{,2,3,4,8,16}",
        reinterpret,
    ),
    AS.whole("as_{size_t,ptrdiff_t,intptr_t,uintptr_t}", reinterpret),
];

/// Converts an element with the saturation and rounding that the function's name spells.
pub fn convert(e: &mut Emitter, value: Value, to: Scalar) -> Value {
    if to == e.ty {
        return value;
    }
    let usual = if to.is_float() { Rounding::NearestEven } else { Rounding::TowardZero };
    let rounds = to.is_float() || e.ty.is_float();
    let rounding = e.spelling.rounding.filter(|_| rounds).unwrap_or(usual);
    e.op(Op::Convert(Conversion { to, saturate: e.spelling.saturate, rounding }), &[value])
}

fn reinterpret(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let (from, to) = (e.call.parameters[0], e.call.returns);
    let ((from_scalar, from_count), (to_scalar, to_count)) = (e.values(from), e.values(to));
    if from_scalar == Scalar::Bool {
        return Values::from_slice(&[e.cast(a[0][0], from_scalar, to_scalar)]);
    }
    if from_scalar.bytes() == to_scalar.bytes() && to_count <= from_count {
        return Values::from_slice(&a[0][..to_count.into()]);
    }
    // Through memory, each byte keeps its own state of being set.
    let temporary = e.temporary(from);
    let access = Access { aggregate: true, ..e.access(from, AddressSpace::Private) };
    e.builder.store(access, temporary, a[0]);
    e.builder.load(Access { ty: to_scalar, ..access }, temporary, to_count)
}
