//! Vector loads and stores, async copies, and questions about address spaces.

use oclemu_ir::AddressSpace::{self, Generic, Global, Local, Private};
use oclemu_ir::Scalar::*;
use oclemu_ir::{Access, InstKind, Op, Scalar, Value, Values, sync};

use super::convert::convert;
use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, NAMED_WIDTH, NUMBERS};
use crate::shape::Shape::{self, *};
use crate::shape::{CONST, INT, PLAIN, READABLE, SIZE, UINT, WRITABLE};

const VECTOR: Form = Form::generic(NUMBERS, NAMED_WIDTH).impure();
const LOAD_HALF: Form =
    VECTOR.types(&[F32]).signature(Gen, &[SIZE, Pointer(&Fixed(F16, 1), READABLE, CONST)]);
const STORE_HALF: Form = VECTOR
    .types(&[F32, F64])
    .signature(Void, &[Gen, SIZE, Pointer(&Fixed(F16, 1), WRITABLE, PLAIN)]);

const BULK: Form = Form::generic(NUMBERS, ANY_WIDTH).impure();
const COPY: Form = BULK.whole("async_work_group_copy", async_copy);
const STRIDED_COPY: Form = BULK.whole("async_work_group_strided_copy", async_copy);
const TO_LOCAL: Shape = Pointer(&Gen, &[Local], PLAIN);
const TO_GLOBAL: Shape = Pointer(&Gen, &[Global], PLAIN);
const FROM_LOCAL: Shape = Pointer(&Gen, &[Local], CONST);
const FROM_GLOBAL: Shape = Pointer(&Gen, &[Global], CONST);

const fn of_generic_pointer(returns: Shape) -> Form {
    Form::fixed(returns, &[FirstPointer(Some(Generic))]).since(200)
}

pub const FORMS: &[Form] = &[
    VECTOR
        .signature(Gen, &[SIZE, Pointer(&Element, READABLE, CONST)])
        .whole("vload{2,3,4,8,16}", |e, a| load(e, a, e.ty, Packing::Tight)),
    VECTOR
        .signature(Void, &[Gen, SIZE, Pointer(&Element, WRITABLE, PLAIN)])
        .effect("vstore{2,3,4,8,16}", |e, a| store(e, a, e.ty, Packing::Tight)),
    LOAD_HALF.whole("vload_half{,2,3,4,8,16}", |e, a| load(e, a, F16, Packing::Tight)),
    LOAD_HALF.whole("vloada_half{,2,3,4,8,16}", |e, a| load(e, a, F16, Packing::Aligned)),
    STORE_HALF.effect("vstore_half{,2,3,4,8,16}{,_rte,_rtz,_rtp,_rtn}", |e, a| {
        store(e, a, F16, Packing::Tight);
    }),
    STORE_HALF.effect("vstorea_half{,2,3,4,8,16}{,_rte,_rtz,_rtp,_rtn}", |e, a| {
        store(e, a, F16, Packing::Aligned);
    }),
    COPY.signature(Event, &[TO_LOCAL, FROM_GLOBAL, SIZE, Event]),
    COPY.signature(Event, &[TO_GLOBAL, FROM_LOCAL, SIZE, Event]),
    STRIDED_COPY.signature(Event, &[TO_LOCAL, FROM_GLOBAL, SIZE, SIZE, Event]),
    STRIDED_COPY.signature(Event, &[TO_GLOBAL, FROM_LOCAL, SIZE, SIZE, Event]),
    Form::fixed(Void, &[INT, Pointer(&Event, &[Private, Generic], PLAIN)])
        .effect("wait_group_events", wait),
    // A hint to a cache, which has no effect that a kernel can see.
    BULK.signature(Void, &[FROM_GLOBAL, SIZE]).effect("prefetch", |_, _| {}),
    of_generic_pointer(FirstPointer(Some(Global)))
        .each("to_global", |e, a| narrow(e, a[0], Global)),
    of_generic_pointer(FirstPointer(Some(Local))).each("to_local", |e, a| narrow(e, a[0], Local)),
    of_generic_pointer(FirstPointer(Some(Private)))
        .each("to_private", |e, a| narrow(e, a[0], Private)),
    of_generic_pointer(UINT).each("get_fence", |e, a| {
        let is_local = e.emit(InstKind::IsInSpace(Local), a, Bool);
        e.choose(is_local, U32, sync::LOCAL_FENCE.into(), sync::GLOBAL_FENCE.into())
    }),
];

#[derive(Clone, Copy)]
enum Packing {
    Tight,
    /// As an array of vectors, in which three elements take the room of four.
    Aligned,
}

/// Finds the vector that the last two arguments, an index and a pointer, lead to.
fn locate(e: &mut Emitter, a: &[&[Value]], ty: Scalar, packing: Packing) -> (Access, Value) {
    let (size, width, last) = (ty.bytes(), u32::from(e.width), a.len() - 1);
    let (stride, align) = match packing {
        Packing::Tight => (size * width, size),
        Packing::Aligned => (size * width.next_power_of_two(), size * width.next_power_of_two()),
    };
    let access = Access { ty, space: e.space(last), align, aggregate: width > 1 };
    (access, e.builder.offset(a[last][0], a[last - 1][0], U64, stride.into()))
}

fn load(e: &mut Emitter, a: &[&[Value]], stored: Scalar, packing: Packing) -> Values {
    let (access, pointer) = locate(e, a, stored, packing);
    let values = e.builder.load(access, pointer, e.width);
    e.each(&[&values], |e, value| e.cast(value[0], stored, e.ty))
}

fn store(e: &mut Emitter, a: &[&[Value]], stored: Scalar, packing: Packing) {
    let values = e.each(&a[..1], |e, value| convert(e, value[0], stored));
    let (access, pointer) = locate(e, a, stored, packing);
    e.builder.store(access, pointer, &values);
}

fn async_copy(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let one = e.constant(U64, 1);
    // The stride applies to whichever side is global.
    let stride = if a.len() == 5 { a[3][0] } else { one };
    let (to_stride, from_stride) = if e.space(0) == Global { (stride, one) } else { (one, stride) };
    let operands = [a[0][0], a[1][0], a[2][0], to_stride, from_stride, a[a.len() - 1][0]];
    let element_size = e.ty.bytes() * u32::from(e.width.next_power_of_two());
    e.builder.emit(InstKind::AsyncCopy { element_size }, &operands, &[U64])
}

fn wait(e: &mut Emitter, a: &[&[Value]]) {
    let (count, list, access) = (a[0][0], a[1][0], e.pointee(1));
    let wait_at = |e: &mut Emitter, pointer| {
        let event = e.builder.load(access, pointer, 1);
        e.builder.emit(InstKind::WaitEvent, &event, &[]);
    };
    if e.small_constant(count) == Some(1) {
        return wait_at(e, list);
    }
    let wide = e.cast(count, I32, U64);
    let marked = e.op_with(Op::Or, U64, wide, sync::EVENT_COUNT);
    e.builder.emit(InstKind::WaitEvent, &[marked], &[]);
    e.repeat(e.call.parameters[0], count, |e, index| {
        let pointer = e.builder.offset(list, index, I32, U64.bytes().into());
        wait_at(e, pointer);
    });
}

/// The pointer if it is in `space`, else null.
fn narrow(e: &mut Emitter, pointer: Value, space: AddressSpace) -> Value {
    let (is_in, null) = (e.emit(InstKind::IsInSpace(space), &[pointer], Bool), e.constant(U64, 0));
    e.op_at(Op::Select, U64, &[is_in, pointer, null])
}
