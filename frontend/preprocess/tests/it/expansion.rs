//! Macros and conditions. The expected tokens are those of `clang -E`.

use crate::run;

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(run(text).tokens(), expected);
}

#[test]
fn a_macro_does_not_expand_within_itself() {
    check("#define a b + a\n#define b a\na b", "a + a b + a");
    check("#define f(x) x f\nf(1)(2)", "1 f ( 2 )");
    check("#define id(x) x\n#define self id(self)\nid(self) id(id(3))", "self 3");
    check("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)", "2 * 9 * g");
}

#[test]
fn a_function_like_macro_needs_a_parenthesis() {
    check("#define f(x) [x]\n#define g (x)\nf + f\n(1) g", "f + [ 1 ] ( x )");
    check("#define call f\n#define f(x) [x]\ncall((1, 2))", "[ ( 1 , 2 ) ]");
}

#[test]
fn pasting_treats_empty_arguments_as_nothing() {
    check(
        "#define j(a,b,c) [a##b##c]\nj(x,,1) j(,,) j(,<,<) j(p q,,r s)",
        "[ x1 ] [ ] [ << ] [ p qr s ]",
    );
    check(
        "#define N 4\n#define j(a,b) a##b\n#define k(a,b) j(a,b)\nj(int,N) k(int,N)",
        "intN int4",
    );
}

#[test]
fn quoting_keeps_single_spaces_and_escapes_literals() {
    check("#define q(x) #x\nq(  a  +/**/b\n\"\\n\" '\"' ) q()", r#""a + b \"\\n\" '\"'" """#);
    check(
        "#define q(x) #x\n#define r(x) q(x)\n#define e\n#define s(x) [ x]\nr(a e+s())",
        r#""a +[ ]""#,
    );
}

#[test]
fn variadic_macros() {
    check("#define p(f, ...) g(f, ##__VA_ARGS__)\np(1) p(1, 2, 3)", "g ( 1 ) g ( 1 , 2 , 3 )");
    check("#define p(rest...) #rest\np(1, 2)", "\"1, 2\"");
    check("#define p(a, ...) a __VA_OPT__(+ __VA_ARGS__)\np(1) p(2, 3)", "1 2 + 3");
}

#[test]
fn directives_may_stand_among_arguments() {
    check("#define f(a, b) b a\nf(1,\n#if 0\n2\n#else\n3\n#endif\n)", "3 1");
}

#[test]
fn built_in_and_predefined_macros() {
    check(
        "__LINE__ __FILE__\n__COUNTER__ __COUNTER__ TWICE(VERSION)",
        "1 \"k.cl\" 0 1 ( 2 * 120 )",
    );
    check("#line 70 \"z.cl\"\n\n__LINE__ __FILE__", "71 \"z.cl\"");
    check("#undef VERSION\nVERSION __has_attribute(__packed__) __has_builtin(x)", "VERSION 1 0");
}

#[test]
fn pragmas_become_tokens() {
    check("#define U(n) _Pragma(#n)\nU(unroll 4) a\n#pragma  OPENCL  x", "unroll 4 a OPENCL x");
    let pushed = "#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA";
    check(pushed, "A 1");
}

#[test]
fn conditions() {
    let true_ones = [
        "1 + 2 * 3 == 7",
        "-1 < 0 && -1 > 0u",
        "(0 ? 1u : -1) > 0",
        "-7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1 == -4",
        "1 || 1 / 0",
        "0 ? 1 / 0 : 0 ? 0 : 5",
        "defined VERSION && !defined(other) && other == 0",
        "'a' == 97 && '\\xff' < 0 && 010 == 8 && 0x1fUL == 31",
        "0xffffffffffffffff == ~0 && 1 << 62 > 0",
        "10 - 4 - 3 == 3",
    ];
    for condition in true_ones {
        check(&format!("#if {condition}\nyes\n#endif\n#if !({condition})\nno\n#endif"), "yes");
    }
    check(
        "#if 0\n#if 1\ndon't\n#else\n#bad\n#endif\n#elif 1\na\n#elif 1/0\nb\n#else\nc\n#endif",
        "a",
    );
}

#[test]
fn files_as_people_save_them() {
    let clean = "#define A 1 + \\\n2\nA // é\nx";
    let utf16 =
        [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 6] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        clean.replace("\\\n", "\\ \t\n").into(),
        clean.chars().map(|c| c as u8).collect(),
        format!("{}\0", clean.replace("1 +", "1\u{a0}+")).into(),
        utf16,
    ];
    for variant in variants {
        let run = run(variant);
        assert_eq!((run.tokens().as_str(), run.place_of("x").as_str()), ("1 + 2 x", "k.cl:4:1"));
    }
}

#[test]
fn splices_trigraphs_and_digraphs() {
    check(
        "ab\\\ncd +\\\n= // x \\\n y\n??=define T ??( <: größe\nT 1e+x..",
        "abcd += [ <: größe 1e+x..",
    );
}

#[test]
fn errors_name_their_cause() {
    let text = "#define f(a, b) a##b\nf(1)\nf(+, -)\n#if 1 +\n#endif\n#else\n#defin x\n\
        #define g(a, a)\n#define f(a) a\n#error no   way\n#if 2 / 0\n";
    insta::assert_snapshot!(run(text).log());
}
