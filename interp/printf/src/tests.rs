//! Expected texts follow C99 and the examples in the OpenCL C specification.

use Scalar::*;

use super::*;

const GREETING: u64 = 0x1000;

fn print(text: &str, ty: Scalar, values: &[u64]) -> String {
    let mut output = b">".to_vec();
    let mut read = |pointer| (pointer == GREETING).then(|| b"hello".to_vec());
    match format(&mut output, text.as_bytes(), &[Argument { ty, values }], &mut read) {
        Ok(()) => String::from_utf8(output.split_off(1)).unwrap(),
        Err(Error(message)) => {
            assert_eq!(output, b">");
            message
        }
    }
}

fn float(value: f32) -> u64 {
    value.to_bits().into()
}

#[test]
fn integers_take_the_size_and_sign_of_the_format() {
    assert_eq!(print("%d%%", I8, &[0xff]), "-1%");
    assert_eq!(print("%u", I8, &[0xff]), "4294967295");
    assert_eq!(print("%hhd", I32, &[0x180]), "-128");
    assert_eq!(print("%d", U64, &[1 << 32 | 7]), "7");
    assert_eq!(print("%lu", U64, &[u64::MAX]), "18446744073709551615");
    assert_eq!(print("%-+5d|", I32, &[10]), "+10  |");
    assert_eq!(print("%06.5i", I32, &[100]), " 00100");
    assert_eq!(print("%#o", U32, &[8]), "010");
    assert_eq!(print("%.0u", U32, &[0]), "");
}

#[test]
fn floats_of_every_size() {
    assert_eq!(print("%08.2f", F32, &[float(10.3456)]), "00010.35");
    assert_eq!(print("%g", F16, &[0x3e00]), "1.5");
    assert_eq!(print("%.6a", F64, &[0.1_f64.to_bits()]), "0x1.99999ap-4");
    assert_eq!(print("%a", F32, &[float(1.5)]), "0x1.8p+0");
    assert_eq!(print("%05E", F32, &[float(f32::NEG_INFINITY)]), " -INF");
}

#[test]
fn vectors_are_joined_by_commas() {
    let floats = [1.0, 2.0, 3.0, 4.0].map(float);
    assert_eq!(print("f4 = %2.2v4hlf", F32, &floats), "f4 = 1.00,2.00,3.00,4.00");
    assert_eq!(print("%#v2hhx", U8, &[0xfa, 0xfb]), "0xfa,0xfb");
    assert_eq!(print("%v2d", I16, &[0xffff, 2]), "-1,2");
}

#[test]
fn strings_characters_and_pointers() {
    assert_eq!(print("größe %7.4s|", U64, &[GREETING]), "größe    hell|");
    assert_eq!(print("%-3c|", I32, &[66]), "B  |");
    assert_eq!(print("%p", U64, &[GREETING]), "0x1000");
}

#[test]
fn errors_name_the_directive_and_print_nothing() {
    assert_eq!(print("x %f", I32, &[1]), "`%f` does not fit its argument, of type `int`");
    assert_eq!(print("%v4hld", I32, &[1, 2]), "`%v4hld` does not fit its argument, of type `int2`");
    assert_eq!(print("%v2ld", I32, &[1, 2]), "`%v2ld` does not fit its argument, of type `int2`");
    assert_eq!(print("%d %x", I32, &[1]), "`%x` has no argument");
    assert_eq!(print("%s", U64, &[0]), "`%s` was given a pointer that leads to no string");
    assert_eq!(print("%n", U64, &[0]), "`%n` is not a conversion of OpenCL C");
    assert_eq!(print("50%", I32, &[0]), "`%` is not a conversion of OpenCL C");
    assert_eq!(print("%v5d", I32, &[0]), "`%v5d` needs a vector size of 2, 3, 4, 8 or 16");
    assert!(print("%99999999999999999999999d", I32, &[0]).ends_with("over 4096"));
}

#[test]
fn directives_that_opencl_leaves_open_are_named() {
    for text in ["%zu", "%lld", "%v4d", "%hld", "%hf", "%ls", "%05s", "%#d", "%.2c"] {
        let fault = undefined_directive(format!("100%% of %d {text}").as_bytes());
        assert!(fault.is_some_and(|fault| fault.starts_with(&format!("`{text}`"))), "{text}");
    }
    assert_eq!(undefined_directive(b"%lu %v4hlf %#x %hhd %-8.3s %v2hf %lf %%zu"), None);
}
