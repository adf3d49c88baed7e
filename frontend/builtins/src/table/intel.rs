//! What `cl_intel_subgroups` and its relatives add to the sub-group functions of Khronos.

use oclemu_ir::AddressSpace::{Global, Local};
use oclemu_ir::Scalar::*;
use oclemu_ir::{Access, Op, Query, Scalar, Value, Values};

use super::collective::Party::Active;
use super::collective::read;
use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, NAMED_WIDTH, NUMBERS};
use crate::shape::Shape::*;
use crate::shape::{CONST, PLAIN, UINT};

const SHUFFLE: Form =
    Form::generic(NUMBERS, ANY_WIDTH).signature(Gen, &[Gen, Gen, UINT]).extension().impure();

const fn block_read(ty: &'static [Scalar], name: &'static str) -> Form {
    const FROM: crate::shape::Shape = Pointer(&Element, &[Global, Local], CONST);
    SHUFFLE.types(ty).widths(NAMED_WIDTH).signature(Gen, &[FROM]).whole(name, load_block)
}

const fn block_write(ty: &'static [Scalar], name: &'static str) -> Form {
    const TO: crate::shape::Shape = Pointer(&Element, &[Global, Local], PLAIN);
    SHUFFLE.types(ty).widths(NAMED_WIDTH).signature(Void, &[TO, Gen]).effect(name, store_block)
}

pub const FORMS: &[Form] = &[
    SHUFFLE.each("intel_sub_group_shuffle_down", |e, a| {
        let id = e.query(Query::SubGroupLocalId, 0);
        let index = e.op_at(Op::Add, U32, &[id, a[2]]);
        read_from_pair(e, [a[0], a[1]], index)
    }),
    SHUFFLE.each("intel_sub_group_shuffle_up", |e, a| {
        let place = [Query::SubGroupLocalId, Query::MaxSubGroupSize].map(|it| e.query(it, 0));
        let in_second = e.op_at(Op::Add, U32, &place);
        let index = e.op_at(Op::Sub, U32, &[in_second, a[2]]);
        read_from_pair(e, [a[0], a[1]], index)
    }),
    block_read(&[U32], "intel_sub_group_block_read{,_ui}{,2,4,8}"),
    block_read(&[U8], "intel_sub_group_block_read_uc{,2,4,8,16}"),
    block_read(&[U16], "intel_sub_group_block_read_us{,2,4,8,16}"),
    block_read(&[U64], "intel_sub_group_block_read_ul{,2,4,8}"),
    block_write(&[U32], "intel_sub_group_block_write{,_ui}{,2,4,8}"),
    block_write(&[U8], "intel_sub_group_block_write_uc{,2,4,8,16}"),
    block_write(&[U16], "intel_sub_group_block_write_us{,2,4,8,16}"),
    block_write(&[U64], "intel_sub_group_block_write_ul{,2,4,8}"),
];

/// Indexes the sub-group's first values, followed by its second ones.
fn read_from_pair(e: &mut Emitter, values: [Value; 2], index: Value) -> Value {
    let size = e.query(Query::MaxSubGroupSize, 0);
    let is_first = e.op_at(Op::Lt, U32, &[index, size]);
    let in_second = e.op_at(Op::Sub, U32, &[index, size]);
    let id = e.op_at(Op::Select, U32, &[is_first, index, in_second]);
    let [first, second] = values.map(|value| read(e, Active, value, id));
    e.op(Op::Select, &[is_first, first, second])
}

/// Where a work-item's elements lie in a block: each is a whole sub-group after the last.
fn addresses(e: &mut Emitter, block: Value) -> (Access, Values) {
    let access = Access { aggregate: e.width > 1, ..e.pointee(0) };
    let (scale, size) = (e.ty.bytes().into(), e.query(Query::MaxSubGroupSize, 0));
    let id = e.query(Query::SubGroupLocalId, 0);
    let first = e.builder.offset(block, id, U32, scale);
    let address = |index| e.builder.offset(first, size, U32, scale * i64::from(index));
    (access, (0..e.width).map(address).collect())
}

fn load_block(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let (access, addresses) = addresses(e, a[0][0]);
    e.each(&[&addresses], |e, address| e.builder.load(access, address[0], 1)[0])
}

fn store_block(e: &mut Emitter, a: &[&[Value]]) {
    let (access, addresses) = addresses(e, a[0][0]);
    for (&address, &value) in addresses.iter().zip(a[1]) {
        e.builder.store(access, address, &[value]);
    }
}
