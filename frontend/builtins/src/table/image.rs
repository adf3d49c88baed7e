//! Image functions. Here `gentype` is the type of the coordinates.

use oclemu_ir::ImageKind::{self, *};
use oclemu_ir::Permission::*;
use oclemu_ir::Scalar::*;
use oclemu_ir::{ImageOp, ImageQuery, InstKind, Scalar, Value, Values};

use crate::emit::Emitter;
use crate::form::Form;
use crate::shape::Shape::{self, *};
use crate::shape::{INT, SIZE};

const SAMPLED: &[ImageKind] = &[D1, D1Array, D2, D2Array, D3];
const KINDS: &[ImageKind] = &[D1, D1Array, D1Buffer, D2, D2Array, D3];
const DEPTHS: &[ImageKind] = &[D2Depth, D2ArrayDepth];
const ALL: &[ImageKind] = &[D1, D1Array, D1Buffer, D2, D2Array, D3, D2Depth, D2ArrayDepth];
const DEPTH: Shape = Fixed(F32, 1);

const IMAGE: Form = Form::generic(&[I32], &[1, 2, 4]).impure();
const OF_ANY: Form = IMAGE.signature(INT, &[any_access(ALL)]);

const fn any_access(kinds: &'static [ImageKind]) -> Shape {
    Image(kinds, &[ReadOnly, WriteOnly, ReadWrite])
}

pub const FORMS: &[Form] = &[
    IMAGE
        .types(&[I32, F32])
        .signature(Color, &[Image(SAMPLED, &[ReadOnly]), Sampler, Gen])
        .whole("read_image{f,i,ui,h}", |e, a| {
            read(e, ImageOp::Sample { coordinate: e.ty, channel: channel(e) }, a)
        }),
    IMAGE
        .signature(Color, &[Image(KINDS, &[ReadOnly, ReadWrite]), Gen])
        .whole("read_image{f,i,ui,h}", |e, a| read(e, ImageOp::Read { channel: channel(e) }, a)),
    IMAGE
        .signature(Void, &[Image(KINDS, &[WriteOnly, ReadWrite]), Gen, Color])
        .effect("write_image{f,i,ui,h}", write),
    IMAGE
        .types(&[I32, F32])
        .signature(DEPTH, &[Image(DEPTHS, &[ReadOnly]), Sampler, Gen])
        .whole("read_image{f,i,ui,h}", |e, a| {
            read_depth(e, ImageOp::Sample { coordinate: e.ty, channel: F32 }, a)
        }),
    IMAGE
        .signature(DEPTH, &[Image(DEPTHS, &[ReadOnly, ReadWrite]), Gen])
        .whole("read_image{f,i,ui,h}", |e, a| read_depth(e, ImageOp::Read { channel: F32 }, a)),
    IMAGE
        .signature(Void, &[Image(DEPTHS, &[WriteOnly, ReadWrite]), Gen, DEPTH])
        .effect("write_image{f,i,ui,h}", write_depth),
    OF_ANY.each("get_image_width", |e, a| query(e, ImageQuery::Width, a)),
    OF_ANY.each("get_image_channel_order", |e, a| query(e, ImageQuery::ChannelOrder, a)),
    OF_ANY.each("get_image_channel_data_type", |e, a| query(e, ImageQuery::ChannelType, a)),
    IMAGE
        .signature(INT, &[any_access(&[D2, D2Array, D3, D2Depth, D2ArrayDepth])])
        .each("get_image_height", |e, a| query(e, ImageQuery::Height, a)),
    IMAGE
        .signature(INT, &[any_access(&[D3])])
        .each("get_image_depth", |e, a| query(e, ImageQuery::Depth, a)),
    IMAGE.signature(SIZE, &[any_access(&[D1Array, D2Array, D2ArrayDepth])]).each(
        "get_image_array_size",
        |e, a| {
            let size = query(e, ImageQuery::ArraySize, a);
            e.cast(size, I32, U64)
        },
    ),
    IMAGE
        .signature(Fixed(I32, 2), &[any_access(&[D2, D2Array, D2Depth, D2ArrayDepth])])
        .whole("get_image_dim", |e, a| {
            [ImageQuery::Width, ImageQuery::Height].map(|size| query(e, size, a[0]))[..].into()
        }),
    IMAGE.signature(Fixed(I32, 4), &[any_access(&[D3])]).whole("get_image_dim", |e, a| {
        let sizes = [ImageQuery::Width, ImageQuery::Height, ImageQuery::Depth];
        let [width, height, depth] = sizes.map(|size| query(e, size, a[0]));
        Values::from([width, height, depth, e.constant(I32, 0)])
    }),
];

/// The type in which the executor handles this function's colours.
fn channel(e: &Emitter) -> Scalar {
    if e.named_type() == F16 { F32 } else { e.named_type() }
}

fn query(e: &mut Emitter, query: ImageQuery, image: &[Value]) -> Value {
    e.emit(InstKind::Image(ImageOp::Query(query)), image, I32)
}

/// The arguments up to the coordinates, of which there are made three.
fn with_three_coordinates(e: &mut Emitter, a: &[&[Value]]) -> Vec<Value> {
    let mut operands = a.concat();
    operands.resize(a.len() + 2, e.constant(e.ty, 0));
    operands
}

fn read(e: &mut Emitter, op: ImageOp, a: &[&[Value]]) -> Values {
    let (operands, channel) = (with_three_coordinates(e, a), channel(e));
    let color = e.builder.emit(InstKind::Image(op), &operands, &[channel; 4]);
    e.each(&[&color], |e, value| e.cast(value[0], channel, e.named_type()))
}

fn write(e: &mut Emitter, a: &[&[Value]]) {
    let (mut operands, channel) = (with_three_coordinates(e, &a[..2]), channel(e));
    operands.extend(e.each(&a[2..], |e, value| e.cast(value[0], e.named_type(), channel)));
    e.builder.emit(InstKind::Image(ImageOp::Write { channel }), &operands, &[]);
}

/// A depth is the first part of a colour.
fn read_depth(e: &mut Emitter, op: ImageOp, a: &[&[Value]]) -> Values {
    let operands = with_three_coordinates(e, a);
    e.builder.emit(InstKind::Image(op), &operands, &[F32; 4])[..1].into()
}

fn write_depth(e: &mut Emitter, a: &[&[Value]]) {
    let mut operands = with_three_coordinates(e, &a[..2]);
    operands.extend([a[2][0]; 4]);
    e.builder.emit(InstKind::Image(ImageOp::Write { channel: F32 }), &operands, &[]);
}
