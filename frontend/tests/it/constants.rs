//! Constant expressions and the bytes of program-scope variables.

use crate::program;

/// The bytes of the variable `x`.
fn bytes(source: &str) -> Vec<u8> {
    let program = program(source);
    let global = program.globals().iter().find(|global| global.name == "x").unwrap();
    let mut bytes = global.bytes.clone();
    bytes.resize(program.types().size(global.ty) as usize, 0);
    bytes
}

fn ints(source: &str) -> Vec<i32> {
    bytes(source).as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
}

#[test]
fn integers_follow_the_usual_conversions() {
    let source = "constant int x[] = { -1 < 1u, -1L < 1u, (uchar)200 + (char)200, -7 / 2, -7 % 2, 1 << 33,
        sizeof 2147483648, sizeof 0x80000000, '\\xff', (bool)0.5f, 0 && 1 / 0, (int)-2.9, 2147483647 + 1 };";
    assert_eq!(ints(source), [0, 1, 144, -3, -1, 2, 8, 4, -1, 1, 0, -2, i32::MIN]);
}

#[test]
fn floating_constants_are_rounded_once() {
    // The first lies just above a tie between two floats, by less than a double can tell.
    let source = "constant float x[] = { 1.00000005960464477539062500001f, 0x1.8p1f, 0x.1p-145f, -INFINITY };";
    assert_eq!(ints(source), [0x3f80_0001, 0x4040_0000, 1, 0xff80_0000_u32 as i32]);
    assert_eq!(ints("constant float x = 0x1.000001000000001p0f;"), [0x3f80_0001]);
}

#[test]
fn vectors_fold_lane_by_lane() {
    let source = "constant int4 v = (int4)((int2)(1, 2), 3, 4);
        constant int4 x[] = { v.wzyx * 2, v > 2, v > 2 ? v : 9, (int4)true };";
    assert_eq!(ints(source), [8, 6, 4, 2, 0, 0, -1, -1, 9, 9, 3, 4, -1, -1, -1, -1]);
}

#[test]
fn reinterpreting_keeps_every_byte() {
    let source = "constant int x[] = { as_int((char4)(1, 2, 3, 4)), as_short2(0x20001).y,
        as_long((int2)(1, 2)) >> 32, as_uchar(true) };";
    assert_eq!(ints(source), [0x0403_0201, 2, 2, 1]);
}

#[test]
fn only_a_cast_or_an_assignment_turns_true_into_a_mask() {
    // As clang 15 gives them.
    let source = "constant int2 x[] = { (int2)true, true, (int2)(true), (int2)0 + true };";
    assert_eq!(ints(source), [-1, -1, -1, -1, 1, 1, 1, 1]);
}

#[test]
fn braces_may_be_left_out_and_designators_move_on() {
    // C99 6.7.8, examples 5 and 11.
    assert_eq!(
        ints("constant struct { int a[3], b; } x[] = { { 1 }, 2 };"),
        [1, 0, 0, 0, 2, 0, 0, 0]
    );
    let source = "constant struct { int a[3], b; } x[] = { [0].a = {1}, [1].a[0] = 2, 3 };";
    assert_eq!(ints(source), [1, 0, 0, 0, 2, 3, 0, 0]);
    assert_eq!(
        ints("constant int x[][2] = { [0][0] = 7, [0] = { [1] = 1 }, [1 ... 2] = { 2, 3 } };"),
        [0, 1, 2, 3, 2, 3]
    );
    assert_eq!(bytes("constant char x[][3] = { \"ab\", \"cde\" };"), b"ab\0cde");
}

#[test]
fn a_later_designator_overrides_a_whole_part() {
    // C99 6.7.8, paragraphs 19 and 21.
    let pairs = |list: &str| ints(&format!("constant int x[][2] = {{ {list} }};"));
    assert_eq!(pairs("[0] = { 1, 2 }, [0 ... 2] = { 3, 4 }"), [3, 4, 3, 4, 3, 4]);
    assert_eq!(pairs("[1] = { 1, 2 }, [0 ... 1] = { 3 }"), [3, 0, 3, 0]);
    assert_eq!(
        pairs("[0 ... 2] = { 1, 2 }, [1] = { 3 }, [1][1] = 4, [0] = {}"),
        [0, 0, 3, 4, 1, 2]
    );
    assert_eq!(bytes("constant char x[][4] = { [0] = \"abc\", [0] = \"x\" };"), b"x\0\0\0");

    let union =
        |list: &str| bytes(&format!("constant union {{ short a; char b[2]; }} x = {{ {list} }};"));
    assert_eq!(union(".a = 0x1122, .b[0] = 1"), [1, 0]);
    assert_eq!(union(".b[1] = 2, .b[0] = 1"), [1, 2]);
}

#[test]
fn an_address_is_a_global_and_an_offset() {
    let program = program("constant int t[4] = {0}; constant int *constant x = &t[1] + 2;");
    let pointer = &program.globals()[1];
    assert_eq!(pointer.bytes, 12_u64.to_le_bytes());
    assert_eq!(pointer.pointers, [(0, oclemu_ir::GlobalId(0))]);
}
