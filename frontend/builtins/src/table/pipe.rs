//! Pipes. A reservation is a `ulong`: the place of its first packet in the ring, above its length.
//! A failed one is zero.

use oclemu_ir::AddressSpace::{Global, Private};
use oclemu_ir::Permission::{ReadOnly, WriteOnly};
use oclemu_ir::Scalar::*;
use oclemu_ir::{Access, AtomicOp, Collective, InstKind, Op, Query, Value, pipe, sync};

use super::collective::{self, Party};
use super::work_item::linear_id;
use crate::emit::Emitter;
use crate::form::Form;
use crate::shape::Shape::{self, *};
use crate::shape::{BOOL, INT, UINT};

const ID: Shape = Fixed(U64, 1);
const FROM: Shape = Pipe(Some(ReadOnly));
const TO: Shape = Pipe(Some(WriteOnly));

const fn form(returns: Shape, parameters: &'static [Shape]) -> Form {
    Form::fixed(returns, parameters).since(200)
}

const RESERVE_READ: Form = form(ID, &[FROM, UINT]);
const RESERVE_WRITE: Form = form(ID, &[TO, UINT]);
const COMMIT_READ: Form = form(Void, &[FROM, ID]);
const COMMIT_WRITE: Form = form(Void, &[TO, ID]);

pub const FORMS: &[Form] = &[
    form(INT, &[FROM, Packet]).each("read_pipe", move_next),
    form(INT, &[TO, Packet]).each("write_pipe", move_next),
    form(INT, &[FROM, ID, UINT, Packet]).each("read_pipe", move_reserved),
    form(INT, &[TO, ID, UINT, Packet]).each("write_pipe", move_reserved),
    RESERVE_READ.each("reserve_read_pipe", reserve),
    RESERVE_WRITE.each("reserve_write_pipe", reserve),
    RESERVE_READ.each("work_group_reserve_read_pipe", |e, a| reserve_for(e, Party::Group, a)),
    RESERVE_WRITE.each("work_group_reserve_write_pipe", |e, a| reserve_for(e, Party::Group, a)),
    RESERVE_READ.each("sub_group_reserve_read_pipe", |e, a| reserve_for(e, Party::SubGroup, a)),
    RESERVE_WRITE.each("sub_group_reserve_write_pipe", |e, a| reserve_for(e, Party::SubGroup, a)),
    COMMIT_READ.effect("commit_read_pipe", |e, a| commit(e, a[0][0], a[1][0])),
    COMMIT_WRITE.effect("commit_write_pipe", |e, a| commit(e, a[0][0], a[1][0])),
    COMMIT_READ.effect("work_group_commit_read_pipe", |e, a| commit_for(e, Party::Group, a)),
    COMMIT_WRITE.effect("work_group_commit_write_pipe", |e, a| commit_for(e, Party::Group, a)),
    COMMIT_READ.effect("sub_group_commit_read_pipe", |e, a| commit_for(e, Party::SubGroup, a)),
    COMMIT_WRITE.effect("sub_group_commit_write_pipe", |e, a| commit_for(e, Party::SubGroup, a)),
    form(BOOL, &[ID]).each("is_valid_reserve_id", |e, a| e.cast(a[0], U64, Bool)),
    form(UINT, &[Pipe(None)]).each("get_pipe_num_packets", |e, a| {
        let filled = counter(e, a[0], pipe::FILLED, None);
        let filled = e.op_with(Op::Max, I64, filled, 0);
        e.cast(filled, U64, U32)
    }),
    form(UINT, &[Pipe(None)]).each("get_pipe_max_packets", |e, a| {
        let capacity = field(e, a[0], pipe::CAPACITY);
        e.cast(capacity, U64, U32)
    }),
];

pub const WORD: Access = Access { ty: U64, space: Global, align: 8, aggregate: false };

fn pipe_type(e: &Emitter) -> oclemu_ir::Pipe {
    e.types.pipe(e.call.parameters[0]).expect("the form has a pipe there")
}

fn is_reading(e: &Emitter) -> bool {
    pipe_type(e).permission == ReadOnly
}

pub fn field(e: &mut Emitter, header: Value, offset: u64) -> Value {
    let pointer = e.builder.offset_bytes(header, offset as i64);
    e.builder.load(WORD, pointer, 1)[0]
}

/// Reads a counter of a header, and changes it if asked. It orders no other access.
pub fn counter(e: &mut Emitter, header: Value, offset: u64, change: Option<(Op, Value)>) -> Value {
    let (pointer, zero) = (e.builder.offset_bytes(header, offset as i64), e.constant(U64, 0));
    let (op, amount) =
        change.map_or((AtomicOp::Load, zero), |(op, amount)| (AtomicOp::Update(op), amount));
    let operands = [pointer, amount, zero, e.uint(sync::RELAXED), e.uint(sync::SCOPE_DEVICE)];
    e.emit(InstKind::Atomic { op, ty: U64, space: Global, legacy: false }, &operands, U64)
}

/// A private `ulong` that starts as zero, and the way to access it. A pipe has the size of one.
fn variable(e: &mut Emitter) -> (Value, Access) {
    let (pointer, zero) = (e.temporary(e.call.parameters[0]), e.constant(U64, 0));
    let access = Access { space: Private, ..WORD };
    e.builder.store(access, pointer, &[zero]);
    (pointer, access)
}

/// Takes the packets from the supply, and gives them back if others were quicker. It tries again
/// while there are enough, so that a large request that fails makes no small one fail.
fn reserve(e: &mut Emitter, a: &[Value]) -> Value {
    let (supply, position) =
        if is_reading(e) { (pipe::FILLED, pipe::READ) } else { (pipe::ROOM, pipe::WRITTEN) };
    let ((result, access), count) = (variable(e), e.cast(a[1], U32, U64));
    let may_succeed = |e: &mut Emitter| {
        let (id, left) = (e.builder.load(access, result, 1)[0], counter(e, a[0], supply, None));
        let conditions = [
            e.op_with(Op::Eq, U64, id, 0),
            e.cast(count, U64, Bool),
            e.op_at(Op::Le, I64, &[count, left]),
        ];
        (e.fold(Op::And, Bool, &conditions), count)
    };
    e.while_holds(may_succeed, |e, count| {
        let left = counter(e, a[0], supply, Some((Op::Sub, count)));
        let has_failed = e.op_at(Op::Lt, I64, &[left, count]);
        e.when(has_failed, |e| _ = counter(e, a[0], supply, Some((Op::Add, count))));
        let has_succeeded = e.op_at(Op::Not, Bool, &[has_failed]);
        e.when(has_succeeded, |e| {
            let operands = [
                counter(e, a[0], position, Some((Op::Add, count))),
                field(e, a[0], pipe::CAPACITY),
            ];
            let first = e.op_at(Op::Rem, U64, &operands);
            let id = e.pack(&[count, first], U64, 32);
            e.builder.store(access, result, &[id]);
        });
    });
    e.builder.load(access, result, 1)[0]
}

fn commit(e: &mut Emitter, pipe: Value, id: Value) {
    let (count, supply) =
        (e.unpack(id, U64, 0, U32), if is_reading(e) { pipe::ROOM } else { pipe::FILLED });
    counter(e, pipe, supply, Some((Op::Add, count)));
}

/// Runs `body` for the first work-item of a party.
fn as_leader(e: &mut Emitter, party: Party, body: impl FnOnce(&mut Emitter)) {
    let is_first = if party == Party::Group {
        let id = [0, 1, 2].map(|axis| e.query(Query::LocalId, axis));
        let id = linear_id(e, &id, Query::LocalSize);
        e.op_with(Op::Eq, U64, id, 0)
    } else {
        let id = e.query(Query::SubGroupLocalId, 0);
        e.op_with(Op::Eq, U32, id, 0)
    };
    e.when(is_first, |e| body(e));
}

/// The first work-item's reservation. The whole party must ask.
fn of_leader(e: &mut Emitter, party: Party, id: Value) -> Value {
    let first = e.uint(0);
    collective::emit(e, party, Collective::Read, U64, &[id, first])
}

fn reserve_for(e: &mut Emitter, party: Party, a: &[Value]) -> Value {
    let (result, access) = variable(e);
    as_leader(e, party, |e| {
        let id = reserve(e, a);
        e.builder.store(access, result, &[id]);
    });
    let id = e.builder.load(access, result, 1)[0];
    of_leader(e, party, id)
}

fn commit_for(e: &mut Emitter, party: Party, a: &[&[Value]]) {
    let id = of_leader(e, party, a[1][0]);
    as_leader(e, party, |e| commit(e, a[0][0], id));
}

fn move_next(e: &mut Emitter, a: &[Value]) -> Value {
    let (zero, one) = (e.uint(0), e.uint(1));
    let id = reserve(e, &[a[0], one]);
    let status = move_reserved(e, &[a[0], id, zero, a[1]]);
    commit(e, a[0], id);
    status
}

/// Takes a pipe, a reservation, an index within it and a pointer. Gives 0, or -1 if there is no
/// such packet.
fn move_reserved(e: &mut Emitter, a: &[Value]) -> Value {
    let ([count, first], index) =
        ([0, 1].map(|half| e.unpack(a[1], U64, half, U32)), e.cast(a[2], U32, U64));
    let is_reserved = e.op_at(Op::Lt, U64, &[index, count]);
    e.when(is_reserved, |e| {
        let operands = [e.op_at(Op::Add, U64, &[first, index]), field(e, a[0], pipe::CAPACITY)];
        let operands = [e.op_at(Op::Rem, U64, &operands), field(e, a[0], pipe::PACKET_SIZE)];
        let offset = e.op_at(Op::Mul, U64, &operands);
        let ring = e.builder.offset_bytes(a[0], pipe::HEADER_BYTES as i64);
        let slot = e.builder.offset(ring, offset, U64, 1);
        copy_packet(e, slot, a[3]);
    });
    e.choose(is_reserved, I32, 0, u64::MAX)
}

fn copy_packet(e: &mut Emitter, slot: Value, own: Value) {
    let mut ends = [(own, e.space(e.call.parameters.len() - 1)), (slot, Global)];
    if is_reading(e) {
        ends.reverse();
    }
    e.copy(pipe_type(e).packet, ends);
}
