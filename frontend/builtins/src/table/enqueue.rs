//! Device-side enqueue. A call appends a record to the log that [`oclemu_ir::enqueue`] describes.

use oclemu_ir::AddressSpace::{self, Global, Private};
use oclemu_ir::Scalar::*;
use oclemu_ir::enqueue::{self, Action, status};
use oclemu_ir::{Access, InstKind, Op, Opaque, Query, Value, Values};

use super::pipe::{WORD, counter, field};
use crate::emit::Emitter;
use crate::form::Form;
use crate::shape::Shape::{self, Block, Pointer, Void};
use crate::shape::{BOOL, CONST, INT, PLAIN, READABLE, SIZE, UINT, WRITABLE};
use crate::{Call, CallSite};

const QUEUE: Shape = Shape::Opaque(Opaque::Queue);
const EVENT: Shape = Shape::Opaque(Opaque::Event);
const RANGE: Shape = Shape::Opaque(Opaque::Range);
const WAIT_LIST: Shape = Pointer(&EVENT, READABLE, CONST);
const NEW_EVENT: Shape = Pointer(&EVENT, WRITABLE, PLAIN);
const SIZES: Shape = Pointer(&SIZE, READABLE, CONST);

/// The most work-items in a group whose size is left open.
const OPEN_GROUP_SIZE: u64 = 256;

/// A program that was written for a device without them may have functions of these names.
const fn helper(returns: Shape, parameters: &'static [Shape]) -> Form {
    Form::fixed(returns, parameters).since(200).extension()
}

/// One that needs the log.
const fn form(returns: Shape, parameters: &'static [Shape]) -> Form {
    helper(returns, parameters).using_device_queues()
}

pub const FORMS: &[Form] = &[
    helper(RANGE, &[SIZE; 3]).optional(2).whole("ndrange_1D", |e, a| range(e, a, 1)),
    helper(RANGE, &[SIZES; 3]).optional(2).whole("ndrange_2D", |e, a| range(e, a, 2)),
    helper(RANGE, &[SIZES; 3]).optional(2).whole("ndrange_3D", |e, a| range(e, a, 3)),
    helper(BOOL, &[EVENT]).each("is_valid_event", |e, a| e.cast(a[0], U64, Bool)),
    form(INT, &[QUEUE, UINT, RANGE, Block]).variadic().each("enqueue_kernel", |e, a| {
        let (none, null) = (e.uint(0), e.constant(U64, 0));
        kernel(e, &[a[0], none, null, null], a[2], &a[3..], None)
    }),
    form(INT, &[QUEUE, UINT, RANGE, UINT, WAIT_LIST, NEW_EVENT, Block])
        .variadic()
        .each("enqueue_kernel", |e, a| {
            kernel(e, &[a[0], a[3], a[4], a[5]], a[2], &a[6..], Some(4))
        }),
    form(INT, &[QUEUE, UINT, WAIT_LIST, NEW_EVENT]).each("enqueue_marker", |e, a| {
        let has_no_list = e.op_with(Op::Eq, U32, a[1], 0);
        let errors = vec![(has_no_list, status::INVALID_EVENT_WAIT_LIST)];
        command(e, a, Some(2), errors, &[], None)
    }),
    form(EVENT, &[]).each("create_user_event", |e, _| note(e, &[])),
    form(Void, &[EVENT]).effect("retain_event", |e, a| _ = note(e, a[0])),
    form(Void, &[EVENT]).effect("release_event", |e, a| _ = note(e, a[0])),
    form(Void, &[EVENT, INT]).effect("set_user_event_status", |e, a| {
        let status = e.cast(a[1][0], I32, I64);
        note(e, &[a[0][0], status]);
    }),
    form(Void, &[EVENT, INT, Pointer(&Void, &[Global], PLAIN)])
        .effect("capture_event_profiling_info", |e, a| capture_times(e, a[0][0], a[2][0])),
    form(QUEUE, &[]).each("get_default_queue", |e, _| setting(e, enqueue::DEFAULT_QUEUE)),
    form(UINT, &[Block]).each("get_kernel_work_group_size", |e, _| {
        let size = setting(e, enqueue::MAX_GROUP_SIZE);
        e.cast(size, U64, U32)
    }),
    form(UINT, &[Block]).each("get_kernel_preferred_work_group_size_multiple", |e, _| {
        let largest = setting(e, enqueue::MAX_GROUP_SIZE);
        by_sub_group_size(e, Op::Min, largest)
    }),
    form(UINT, &[RANGE, Block]).each("get_kernel_max_sub_group_size_for_ndrange", |e, a| {
        let items = Range::load(e, a[0]).group_size(e);
        by_sub_group_size(e, Op::Min, items)
    }),
    form(UINT, &[RANGE, Block]).each("get_kernel_sub_group_count_for_ndrange", |e, a| {
        let (items, size) =
            (Range::load(e, a[0]).group_size(e), setting(e, enqueue::SUB_GROUP_SIZE));
        let past_end = e.op_at(Op::Add, U64, &[items, size]);
        let rounded_up = e.op_with(Op::Sub, U64, past_end, 1);
        by_sub_group_size(e, Op::Div, rounded_up)
    }),
];

impl Call {
    /// Whether it needs [`Call::site`].
    pub fn uses_device_queues(&self) -> bool {
        self.form.uses_device_queues
    }

    /// `None` if it appends no record.
    pub fn device_action(&self) -> Option<Action> {
        Some(match self.form.name {
            "enqueue_kernel" => Action::Kernel,
            "enqueue_marker" => Action::Marker,
            "create_user_event" => Action::CreateUserEvent,
            "retain_event" => Action::Retain,
            "release_event" => Action::Release,
            "set_user_event_status" => Action::SetStatus,
            "capture_event_profiling_info" => Action::CaptureTimes,
            _ => return None,
        })
    }

    /// The index of the argument that must be a block.
    pub fn block_argument(&self) -> Option<usize> {
        self.form.parameters.iter().position(|shape| matches!(shape, Block))
    }
}

fn site(e: &Emitter) -> CallSite {
    e.call.site.expect("the caller gives a site to each call that uses device queues")
}

fn log(e: &mut Emitter) -> Value {
    e.emit(InstKind::GlobalAddress(site(e).log), &[], U64)
}

fn setting(e: &mut Emitter, offset: u64) -> Value {
    let log = log(e);
    field(e, log, offset)
}

fn by_sub_group_size(e: &mut Emitter, op: Op, items: Value) -> Value {
    let size = setting(e, enqueue::SUB_GROUP_SIZE);
    let result = e.op_at(op, U64, &[items, size]);
    e.cast(result, U64, U32)
}

const fn word_in(space: AddressSpace) -> Access {
    Access { space, ..WORD }
}

const DIMENSIONS: Access = Access { ty: U32, ..word_in(Private) };

/// Makes an `ndrange_t`, in which a group size of zero is left open.
fn range(e: &mut Emitter, a: &[&[Value]], dimensions: u8) -> Values {
    let given: &[_] = match a.len() {
        1 => &[None, Some(0), None],
        2 => &[None, Some(0), Some(1)],
        _ => &[Some(0), Some(1), Some(2)],
    };
    let mut sizes = Values::new();
    for (index, unused) in given.iter().zip([0, 1, u64::from(a.len() > 1)]) {
        let end = sizes.len() + 3;
        match *index {
            Some(index) if dimensions == 1 => sizes.push(a[index][0]),
            Some(index) => {
                let access = word_in(e.space(index));
                sizes.extend(e.builder.load(access, a[index][0], dimensions));
            }
            None => {}
        }
        sizes.resize(end, e.constant(U64, unused));
    }
    let (result, dimensions) = (e.temporary(e.call.returns), e.uint(dimensions.into()));
    e.builder.store(DIMENSIONS, result, &[dimensions]);
    let rest = e.builder.offset_bytes(result, 8);
    e.builder.store(word_in(Private), rest, &sizes);
    [result][..].into()
}

/// The members of an `ndrange_t`, with the group size settled.
struct Range {
    dimensions: Value,
    offset: Values,
    global: Values,
    local: Values,
}

impl Range {
    fn load(e: &mut Emitter, pointer: Value) -> Self {
        let dimensions = e.builder.load(DIMENSIONS, pointer, 1)[0];
        let [offset, global, given] = [8, 32, 56].map(|offset| {
            let member = e.builder.offset_bytes(pointer, offset);
            e.builder.load(word_in(Private), member, 3)
        });
        let largest = setting(e, enqueue::MAX_GROUP_SIZE);
        let mut width = e.op_with(Op::Min, U64, largest, OPEN_GROUP_SIZE);
        if site(e).uniform_groups {
            // The lowest bit of the global size divides it.
            let (zero, fits) = (e.constant(U64, 0), e.op_at(Op::Le, U64, &[global[0], width]));
            let negated = e.op_at(Op::Sub, U64, &[zero, global[0]]);
            let lowest = e.op_at(Op::And, U64, &[global[0], negated]);
            let limit = e.op_with(Op::Min, U64, lowest, OPEN_GROUP_SIZE);
            let is_allowed = e.op_at(Op::Le, U64, &[limit, largest]);
            let one = e.constant(U64, 1);
            let divisor = e.op_at(Op::Select, U64, &[is_allowed, limit, one]);
            width = e.op_at(Op::Select, U64, &[fits, width, divisor]);
        }
        let width = e.op_at(Op::Min, U64, &[global[0], width]);
        let (width, one) = (e.op_with(Op::Max, U64, width, 1), e.constant(U64, 1));
        let is_open = e.op_with(Op::Eq, U64, given[0], 0);
        let choose = |(&given, open)| e.op_at(Op::Select, U64, &[is_open, open, given]);
        let local = given.iter().zip([width, one, one]).map(choose).collect();
        Self { dimensions: e.cast(dimensions, U32, U64), offset, global, local }
    }

    fn group_size(&self, e: &mut Emitter) -> Value {
        // The cap keeps the product from wrapping.
        let capped: Values =
            self.local.iter().map(|&it| e.op_with(Op::Min, U64, it, 1 << 20)).collect();
        e.fold(Op::Mul, U64, &capped)
    }

    fn is_invalid(&self, e: &mut Emitter) -> Value {
        let (items, largest) = (self.group_size(e), setting(e, enqueue::MAX_GROUP_SIZE));
        // Zero wraps, and so counts as too large.
        let [axis, item] = [self.dimensions, items].map(|it| e.op_with(Op::Sub, U64, it, 1));
        let three = e.constant(U64, 3);
        let mut faults: Values =
            [[three, axis], [largest, item]].iter().map(|it| e.op_at(Op::Le, U64, it)).collect();
        let divided_axes = if site(e).uniform_groups { 3 } else { 0 };
        for axis in 0..divided_axes {
            let local = e.op_with(Op::Max, U64, self.local[axis], 1);
            let rest = e.op_at(Op::Rem, U64, &[self.global[axis], local]);
            faults.push(e.cast(rest, U64, Bool));
        }
        e.fold(Op::Or, Bool, &faults)
    }
}

/// `block` is the address of what it captures, and then the sizes of its local arguments.
fn kernel(
    e: &mut Emitter,
    arguments: &[Value],
    range: Value,
    block: &[Value],
    list_parameter: Option<usize>,
) -> Value {
    let range = Range::load(e, range);
    let types = &e.call.parameters[e.call.parameters.len() - block.len()..];
    let widen = |(&size, &ty)| e.cast(size, e.values(ty).0, U64);
    let sizes: Values = block.iter().zip(types).skip(1).map(widen).collect();
    let mut errors = vec![(range.is_invalid(e), status::INVALID_NDRANGE)];
    let mut left = setting(e, enqueue::LOCAL_BYTES);
    for &size in &sizes {
        errors.push((e.op_with(Op::Eq, U64, size, 0), status::INVALID_ARG_SIZE));
        errors.push((e.op_at(Op::Lt, U64, &[left, size]), status::OUT_OF_RESOURCES));
        left = e.op_at(Op::Sub, U64, &[left, size]);
    }
    let words = [&[range.dimensions][..], &range.offset, &range.global, &range.local, &sizes];
    let captures = Captures { address: block[0], ty: types[0] };
    command(e, arguments, list_parameter, errors, &words.concat(), Some(captures))
}

#[derive(Clone, Copy)]
struct Captures {
    address: Value,
    ty: oclemu_ir::TypeId,
}

/// `arguments` are the queue, the length and the address of the wait list, and the address for the
/// new event. `list_parameter` is where the call has the last two. The first error that holds counts.
fn command(
    e: &mut Emitter,
    arguments: &[Value],
    list_parameter: Option<usize>,
    mut errors: Vec<(Value, i32)>,
    words: &[Value],
    captures: Option<Captures>,
) -> Value {
    let &[queue, count, list, new_event] = arguments else { unreachable!("there are four") };
    let presence = [e.cast(count, U32, Bool), e.cast(list, U64, Bool)];
    errors.insert(0, (e.op_at(Op::Xor, Bool, &presence), status::INVALID_EVENT_WAIT_LIST));
    errors.insert(0, (e.op_with(Op::Eq, U64, queue, 0), status::INVALID_QUEUE));
    let success = e.constant(I32, 0);
    let fail = |e: &mut Emitter, later, (holds, code): (Value, i32)| {
        let code = e.constant(I32, (code as u32).into());
        e.op_at(Op::Select, I32, &[holds, code, later])
    };
    let mut result = errors.into_iter().rfold(success, |later, error| fail(e, later, error));

    let (is_valid, has_event) = (e.op_with(Op::Eq, I32, result, 0), e.cast(new_event, U64, Bool));
    let count = e.op_at(Op::Select, U32, &[is_valid, count, success]);
    let (flag, length) = (e.cast(has_event, Bool, U64), e.cast(count, U32, U64));
    let captured_bytes = captures.map_or(0, |it| e.types.size(it.ty).next_multiple_of(8));
    let list_bytes = e.op_with(Op::Mul, U64, length, 8);
    let tail_bytes = e.op_with(Op::Add, U64, list_bytes, captured_bytes);
    let words = [&[flag, length], words].concat();
    let (event, fits) = append(e, result, &words, tail_bytes, |e, tail| {
        captures.inspect(|it| e.copy(it.ty, [(it.address, Private), (tail, Global)]));
        let Some(parameter) = list_parameter else { return };
        let copies = e.builder.offset_bytes(tail, captured_bytes as i64);
        e.repeat(e.call.returns, count, |e, index| {
            let [from, to] = [list, copies].map(|start| e.builder.offset(start, index, U32, 8));
            let event = e.builder.load(word_in(e.space(parameter)), from, 1);
            e.builder.store(WORD, to, &event);
        });
    });
    if let Some(parameter) = list_parameter {
        let is_wanted = e.fold(Op::And, Bool, &[is_valid, fits, has_event]);
        let access = word_in(e.space(parameter + 1));
        e.when(is_wanted, |e| e.builder.store(access, new_event, &[event]));
    }
    let is_full = e.op_at(Op::Not, Bool, &[fits]);
    result = fail(e, result, (is_full, status::DEVICE_QUEUE_FULL));
    if site(e).names_errors {
        return result;
    }
    let has_failed = e.cast(result, I32, Bool);
    fail(e, success, (has_failed, status::ENQUEUE_FAILURE))
}

/// Stores the times of an event that has ended. Any other gets zeros, until it ends.
fn capture_times(e: &mut Emitter, event: Value, target: Value) {
    let zero = e.constant(U64, 0);
    e.builder.store(WORD, target, &[zero, zero]);
    let (log, count) = (log(e), setting(e, enqueue::ENDED_EVENTS));
    let (records, room) =
        (e.builder.offset_bytes(log, enqueue::HEADER_BYTES as i64), setting(e, enqueue::CAPACITY));
    let (ended, count) = (e.builder.offset(records, room, U64, 1), e.cast(count, U64, I32));
    e.repeat(e.call.parameters[1], count, |e, index| {
        let entry = e.builder.offset(ended, index, I32, 24);
        let words = e.builder.load(WORD, entry, 3);
        let is_its = e.op_at(Op::Eq, U64, &[words[0], event]);
        e.when(is_its, |e| e.builder.store(WORD, target, &words[1..]));
    });
    note(e, &[event, target]);
}

/// Appends a call that cannot fail, and gives its event.
fn note(e: &mut Emitter, words: &[Value]) -> Value {
    let (success, nothing) = (e.constant(I32, 0), e.constant(U64, 0));
    append(e, success, words, nothing, |_, _| {}).0
}

/// Appends a record, whose last bytes `write_tail` fills. Gives its event, and whether it fitted.
fn append(
    e: &mut Emitter,
    status: Value,
    words: &[Value],
    tail_bytes: Value,
    write_tail: impl FnOnce(&mut Emitter, Value),
) -> (Value, Value) {
    let id = [0, 1, 2].map(|axis| e.query(Query::GlobalId, axis));
    let head_bytes = 8 * (3 + id.len() + words.len()) as u64;
    let (log, size) = (log(e), e.op_with(Op::Add, U64, tail_bytes, head_bytes));
    let start = [e.constant(U64, site(e).index.into()), size, e.cast(status, I32, I64)];
    let offset = counter(e, log, enqueue::USED, Some((Op::Add, size)));
    let operands = [e.op_at(Op::Add, U64, &[offset, size]), field(e, log, enqueue::CAPACITY)];
    let fits = e.op_at(Op::Le, U64, &operands);
    e.when(fits, |e| {
        let records = e.builder.offset_bytes(log, enqueue::HEADER_BYTES as i64);
        let mut next = e.builder.offset(records, offset, U64, 1);
        for &word in start.iter().chain(&id).chain(words) {
            e.builder.store(WORD, next, &[word]);
            next = e.builder.offset_bytes(next, 8);
        }
        write_tail(e, next);
    });
    let first_event = field(e, log, enqueue::FIRST_EVENT);
    (e.op_at(Op::Add, U64, &[first_event, offset]), fits)
}
