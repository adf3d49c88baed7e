//! Atomic functions: those of OpenCL C 1.2 in both spellings, those that follow C11, and clang's.

use oclemu_ir::AddressSpace::{self, Generic, Global, Local};
use oclemu_ir::Scalar::*;
use oclemu_ir::{AtomicOp, InstKind, Op, Qualifiers, Scalar, Value, sync};

use crate::emit::Emitter;
use crate::form::{Form, SCALAR};
use crate::shape::Shape::{self, *};
use crate::shape::{BOOL, PLAIN, UINT, VOLATILE, WRITABLE};

const SHARED: &[AddressSpace] = &[Global, Local, Generic];
const WORDS: &[Scalar] = &[I32, U32, I64, U64];
const PLACE: Shape = Pointer(&Gen, SHARED, VOLATILE);
const OBJECT: Shape = Pointer(&Atomic, SHARED, VOLATILE);
const EXPECTED: Shape = Pointer(&Gen, WRITABLE, PLAIN);

const LEGACY: Form = Form::generic(WORDS, SCALAR).impure();
const C11: Form = LEGACY.types(&[I32, U32, I64, U64, F32, F64, F16]).since(200);
/// These end in an order and, if they like, a scope.
const EXPLICIT: Form = C11.optional(1);

pub const FORMS: &[Form] = &[
    LEGACY.signature(Gen, &[PLACE, Gen]).each("atom{ic,}_{add,sub,min,max,and,or,xor}", |e, a| {
        legacy(e, AtomicOp::Update(e.named_op()), a)
    }),
    LEGACY.signature(Gen, &[PLACE]).each("atom{ic,}_{inc,dec}", |e, a| {
        let one = e.constant(e.ty, 1);
        legacy(e, AtomicOp::Update(e.named_op()), &[a[0], one])
    }),
    LEGACY
        .types(&[I32, U32, I64, U64, F32])
        .signature(Gen, &[PLACE, Gen])
        .each("atom{ic,}_xchg", |e, a| legacy(e, AtomicOp::Exchange, a)),
    LEGACY.signature(Gen, &[PLACE, Gen, Gen]).each("atom{ic,}_cmpxchg", compare_and_swap),
    C11.signature(Void, &[OBJECT, Gen])
        .effect("atomic_init", |e, a| e.builder.store(e.pointee(0), a[0][0], a[1])),
    C11.signature(Gen, &[OBJECT]).each("atomic_load", load),
    EXPLICIT.signature(Gen, &[OBJECT, UINT, UINT]).each("atomic_load_explicit", load),
    C11.signature(Void, &[OBJECT, Gen]).effect("atomic_store", store),
    EXPLICIT.signature(Void, &[OBJECT, Gen, UINT, UINT]).effect("atomic_store_explicit", store),
    C11.signature(Gen, &[OBJECT, Gen]).each("atomic_exchange", exchange),
    EXPLICIT.signature(Gen, &[OBJECT, Gen, UINT, UINT]).each("atomic_exchange_explicit", exchange),
    C11.signature(BOOL, &[OBJECT, EXPECTED, Gen])
        .each("atomic_compare_exchange_{strong,weak}", compare_exchange),
    EXPLICIT
        .signature(BOOL, &[OBJECT, EXPECTED, Gen, UINT, UINT, UINT])
        .each("atomic_compare_exchange_{strong,weak}_explicit", compare_exchange),
    C11.signature(Gen, &[OBJECT, Gen]).each("atomic_fetch_{add,sub,min,max}", fetch),
    EXPLICIT
        .signature(Gen, &[OBJECT, Gen, UINT, UINT])
        .each("atomic_fetch_{add,sub,min,max}_explicit", fetch),
    C11.types(WORDS).signature(Gen, &[OBJECT, Gen]).each("atomic_fetch_{and,or,xor}", fetch),
    EXPLICIT
        .types(WORDS)
        .signature(Gen, &[OBJECT, Gen, UINT, UINT])
        .each("atomic_fetch_{and,or,xor}_explicit", fetch),
    C11.types(&[I32]).signature(BOOL, &[OBJECT]).each("atomic_flag_test_and_set", test_and_set),
    EXPLICIT
        .types(&[I32])
        .signature(BOOL, &[OBJECT, UINT, UINT])
        .each("atomic_flag_test_and_set_explicit", test_and_set),
    C11.types(&[I32]).signature(Void, &[OBJECT]).effect("atomic_flag_clear", clear),
    EXPLICIT
        .types(&[I32])
        .signature(Void, &[OBJECT, UINT, UINT])
        .effect("atomic_flag_clear_explicit", clear),
];

const GNU: Form = LEGACY.extension();
const GNU_BINARY: Form = GNU.signature(Gen, &[PLACE, Gen]);
const GNU_ORDERED: Form = GNU.signature(Gen, &[PLACE, Gen, UINT]);

/// These act on plain integers. Those with no order are sequentially consistent.
pub const CLANG_FORMS: &[Form] = &[
    GNU_BINARY.each("__sync_fetch_and_{add,sub,min,max,and,or,xor}", fetch),
    GNU_BINARY.each("__sync_{add,sub,and,or,xor}_and_fetch", new_value),
    GNU_BINARY.each("__sync_{swap,lock_test_and_set}", exchange),
    GNU.signature(Void, &[PLACE]).effect("__sync_lock_release", clear),
    GNU.signature(Gen, &[PLACE, Gen, Gen]).each("__sync_val_compare_and_swap", compare_and_swap),
    GNU.signature(BOOL, &[PLACE, Gen, Gen]).each("__sync_bool_compare_and_swap", |e, a| {
        let old = compare_and_swap(e, a);
        e.op(Op::Eq, &[old, a[1]])
    }),
    Form::fixed(Void, &[]).effect("__sync_synchronize", |e, _| {
        let order = e.uint(sync::SEQ_CST);
        fence(e, order);
    }),
    GNU_ORDERED.each("__atomic_fetch_{add,sub,min,max,and,or,xor}", fetch),
    GNU_ORDERED.each("__atomic_{add,sub,min,max,and,or,xor}_fetch", new_value),
    GNU_ORDERED.each("__atomic_exchange_n", exchange),
    GNU.signature(Gen, &[Pointer(&Gen, SHARED, Qualifiers { is_const: true, ..VOLATILE }), UINT])
        .each("__atomic_load_n", load),
    GNU.signature(Void, &[PLACE, Gen, UINT]).effect("__atomic_store_n", store),
    GNU.signature(BOOL, &[PLACE, EXPECTED, Gen, BOOL, UINT, UINT])
        .each("__atomic_compare_exchange_n", |e, a| compare_exchange(e, &[a[0], a[1], a[2], a[4]])),
    Form::fixed(Void, &[UINT]).effect("__{,c11_}atomic_thread_fence", |e, a| fence(e, a[0][0])),
    EXPLICIT
        .signature(Gen, &[OBJECT, Gen, UINT, UINT])
        .each("__{c11,opencl}_atomic_fetch_{add,sub,min,max}", fetch),
    EXPLICIT
        .types(WORDS)
        .signature(Gen, &[OBJECT, Gen, UINT, UINT])
        .each("__{c11,opencl}_atomic_fetch_{and,or,xor}", fetch),
    EXPLICIT.signature(Gen, &[OBJECT, UINT, UINT]).each("__{c11,opencl}_atomic_load", load),
    EXPLICIT
        .signature(Void, &[OBJECT, Gen, UINT, UINT])
        .effect("__{c11,opencl}_atomic_store", store),
    EXPLICIT
        .signature(Gen, &[OBJECT, Gen, UINT, UINT])
        .each("__{c11,opencl}_atomic_exchange", exchange),
    EXPLICIT
        .signature(BOOL, &[OBJECT, EXPECTED, Gen, UINT, UINT, UINT])
        .each("__{c11,opencl}_atomic_compare_exchange_{strong,weak}", compare_exchange),
];

/// `data` is the pointer, then the operand and the expected value if there are any. `ordering` is
/// the order and the scope, as far as they were given.
fn emit(e: &mut Emitter, op: AtomicOp, data: &[Value], ordering: &[Value]) -> Option<Value> {
    let mut operands = [e.constant(e.ty, 0); 5];
    let legacy = e.call.is_legacy_atomic();
    operands[3] = e.uint(if legacy { sync::RELAXED } else { sync::SEQ_CST });
    operands[4] = e.uint(sync::SCOPE_DEVICE);
    operands[..data.len()].copy_from_slice(data);
    operands[3..][..ordering.len()].copy_from_slice(ordering);
    let kind = InstKind::Atomic { op, ty: e.ty, space: e.space(0), legacy };
    let results: &[Scalar] = if op == AtomicOp::Store { &[] } else { &[e.ty] };
    e.builder.emit(kind, &operands, results).pop()
}

fn old_value(e: &mut Emitter, op: AtomicOp, data: &[Value], ordering: &[Value]) -> Value {
    emit(e, op, data, ordering).expect("only a store has no result")
}

fn legacy(e: &mut Emitter, op: AtomicOp, data: &[Value]) -> Value {
    old_value(e, op, data, &[])
}

fn load(e: &mut Emitter, a: &[Value]) -> Value {
    old_value(e, AtomicOp::Load, &a[..1], &a[1..])
}

fn store(e: &mut Emitter, a: &[&[Value]]) {
    emit(e, AtomicOp::Store, &a[..2].concat(), &a[2..].concat());
}

fn exchange(e: &mut Emitter, a: &[Value]) -> Value {
    old_value(e, AtomicOp::Exchange, &a[..2], &a[2..])
}

fn fetch(e: &mut Emitter, a: &[Value]) -> Value {
    old_value(e, AtomicOp::Update(e.named_op()), &a[..2], &a[2..])
}

fn new_value(e: &mut Emitter, a: &[Value]) -> Value {
    let (old, op) = (fetch(e, a), e.named_op());
    let ty = if matches!(op, Op::Min | Op::Max) { e.ty } else { e.ty.unsigned() };
    e.op_at(op, ty, &[old, a[1]])
}

fn compare_and_swap(e: &mut Emitter, a: &[Value]) -> Value {
    old_value(e, AtomicOp::CompareExchange, &[a[0], a[2], a[1]], &[])
}

fn fence(e: &mut Emitter, order: Value) {
    let flags = e.uint(sync::LOCAL_FENCE | sync::GLOBAL_FENCE);
    let scope = e.uint(sync::SCOPE_DEVICE);
    e.builder.emit(InstKind::Fence, &[flags, order, scope], &[]);
}

/// The weak form never fails spuriously. The order for failure, which is never the stronger one,
/// is not used.
fn compare_exchange(e: &mut Emitter, a: &[Value]) -> Value {
    let access = e.pointee(1);
    let expected = e.builder.load(access, a[1], 1)[0];
    let ordering: Vec<_> = [a.get(3), a.get(5)].into_iter().flatten().copied().collect();
    let old = old_value(e, AtomicOp::CompareExchange, &[a[0], a[2], expected], &ordering);
    let failed = e.op_at(Op::Ne, e.ty.unsigned(), &[old, expected]);
    e.when(failed, |e| e.builder.store(access, a[1], &[old]));
    e.op_at(Op::Not, Bool, &[failed])
}

fn test_and_set(e: &mut Emitter, a: &[Value]) -> Value {
    let set = e.constant(I32, 1);
    let old = old_value(e, AtomicOp::Exchange, &[a[0], set], &a[1..]);
    e.cast(old, I32, Bool)
}

fn clear(e: &mut Emitter, a: &[&[Value]]) {
    let clear = e.constant(e.ty, 0);
    emit(e, AtomicOp::Store, &[a[0][0], clear], &a[1..].concat());
}
