//! What `cl_intel_subgroups` and its relatives add to the sub-group functions of Khronos.

use oclemu_ir::AddressSpace::{Global, Local};
use oclemu_ir::ImageKind::D2;
use oclemu_ir::Permission::*;
use oclemu_ir::Scalar::*;
use oclemu_ir::{Access, ImageOp, InstKind, Op, Query, Value, Values};

use super::collective::Party::Active;
use super::collective::read;
use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, NAMED_WIDTH, NUMBERS};
use crate::shape::Shape::{self, *};
use crate::shape::{CONST, PLAIN, UINT};

const SHUFFLE: Form =
    Form::generic(NUMBERS, ANY_WIDTH).signature(Gen, &[Gen, Gen, UINT]).extension().impure();

const BLOCK: Form = SHUFFLE.widths(NAMED_WIDTH);
const AT: Shape = Fixed(I32, 2);
const READ: Form = BLOCK.signature(Gen, &[Pointer(&Element, &[Global, Local], CONST)]);
const WRITE: Form = BLOCK.signature(Void, &[Pointer(&Element, &[Global, Local], PLAIN), Gen]);
const READ_IMAGE: Form = BLOCK.signature(Gen, &[Image(&[D2], &[ReadOnly, ReadWrite]), AT]);
const WRITE_IMAGE: Form = BLOCK.signature(Void, &[Image(&[D2], &[WriteOnly, ReadWrite]), AT, Gen]);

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
    READ.types(&[U32]).whole("intel_sub_group_block_read{,_ui}{,2,4,8}", load_block),
    READ_IMAGE.types(&[U32]).whole("intel_sub_group_block_read{,_ui}{,2,4,8}", read_image_block),
    WRITE.types(&[U32]).effect("intel_sub_group_block_write{,_ui}{,2,4,8}", store_block),
    WRITE_IMAGE
        .types(&[U32])
        .effect("intel_sub_group_block_write{,_ui}{,2,4,8}", write_image_block),
    READ.types(&[U8]).whole("intel_sub_group_block_read_uc{,2,4,8,16}", load_block),
    READ_IMAGE.types(&[U8]).whole("intel_sub_group_block_read_uc{,2,4,8,16}", read_image_block),
    WRITE.types(&[U8]).effect("intel_sub_group_block_write_uc{,2,4,8,16}", store_block),
    WRITE_IMAGE.types(&[U8]).effect("intel_sub_group_block_write_uc{,2,4,8,16}", write_image_block),
    READ.types(&[U16]).whole("intel_sub_group_block_read_us{,2,4,8,16}", load_block),
    READ_IMAGE.types(&[U16]).whole("intel_sub_group_block_read_us{,2,4,8,16}", read_image_block),
    WRITE.types(&[U16]).effect("intel_sub_group_block_write_us{,2,4,8,16}", store_block),
    WRITE_IMAGE
        .types(&[U16])
        .effect("intel_sub_group_block_write_us{,2,4,8,16}", write_image_block),
    READ.types(&[U64]).whole("intel_sub_group_block_read_ul{,2,4,8}", load_block),
    READ_IMAGE.types(&[U64]).whole("intel_sub_group_block_read_ul{,2,4,8}", read_image_block),
    WRITE.types(&[U64]).effect("intel_sub_group_block_write_ul{,2,4,8}", store_block),
    WRITE_IMAGE.types(&[U64]).effect("intel_sub_group_block_write_ul{,2,4,8}", write_image_block),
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

/// The operands that reach a work-item's element in a row of a block: one set for each 4 bytes.
fn image_places(e: &mut Emitter, a: &[&[Value]], row: u8) -> Vec<[Value; 4]> {
    let (id, size) = (e.query(Query::SubGroupLocalId, 0), e.ty.bytes().into());
    let across = e.op_with(Op::Mul, U32, id, size);
    let (x, y) =
        (e.op_at(Op::Add, U32, &[a[1][0], across]), e.op_with(Op::Add, U32, a[1][1], row.into()));
    (0..size)
        .step_by(4)
        .map(|part| [a[0][0], e.op_with(Op::Add, U32, x, part), y, e.uint(0)])
        .collect()
}

fn read_image_block(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let read = InstKind::Image(ImageOp::ReadBytes(e.ty.bytes().min(4) as u8));
    let rows = 0..e.width;
    let element = |row| {
        let places = image_places(e, a, row);
        let part = |place: [Value; 4]| {
            let word = e.emit(read, &place, U32);
            e.cast(word, U32, e.ty)
        };
        let parts: Values = places.into_iter().map(part).collect();
        e.pack(&parts, e.ty, 32)
    };
    rows.map(element).collect()
}

fn write_image_block(e: &mut Emitter, a: &[&[Value]]) {
    let write = InstKind::Image(ImageOp::WriteBytes(e.ty.bytes().min(4) as u8));
    for (row, &value) in (0..).zip(a[2]) {
        for (index, place) in (0..).zip(image_places(e, a, row)) {
            let part = e.op_with(Op::Shr, e.ty, value, 32 * index);
            let operands = [&place[..], &[e.cast(part, e.ty, U32)]].concat();
            e.builder.emit(write, &operands, &[]);
        }
    }
}
