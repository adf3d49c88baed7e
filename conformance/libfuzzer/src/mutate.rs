//! Changes OpenCL C a word or a statement at a time. Few of libFuzzer's own mutants compile.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;

/// Words that can take each other's place.
const ALIKE: [&str; 7] = [
    "0 1 2 3 4 -1 -9 16 31 32 33 64 255 1000 65536 2147483647 0x80000000 0xffffffffffffffff 0.5f 1e30",
    "bool char uchar short ushort int uint long ulong half float double void size_t event_t char3 \
     uchar16 short8 int2 int3 int4 uint4 long2 ulong16 half4 float2 float3 float4 float16 double2",
    "+ - * / % & | ^ << >> < > <= >= == != && || , = += -= *= /= %= <<= >>= &= |=",
    "global local constant private generic const volatile static extern typedef",
    "x y z w xy zyx lo hi odd even s0 s12 sf",
    "get_global_id get_local_id get_group_id get_local_size get_num_groups get_global_size",
    "image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image3d_t",
];

/// In these, `_` is an operand, `T` a type, `N` a number, `O` an operator and `F` a built-in.
const EXPRESSIONS: &str = "(_ O _)#(_ O N)#(_ ? _ : _)#(_ ?: N)#((T)_)#((T)(_, _))#(-_)#(~_)#(!_)#(_++)#(--_)\
    #(*_)#(&_)#_[_]#_[N]#(*(T *)&_)#((global T *)_)#F(_)#F(_, _)#F(_, _, _)#F((T)_)#F((T)_, (T)_)\
    #F((T)_, (T)_, (T)_)#F((T)_, &_)#as_T(_)#convert_T(_)#convert_int_sat_rtn(_)#sizeof(_)#({ _; })\
    #((T[]){ _, [N] = _ })[_]#((struct { T a; T b[N]; }){ _ }).a#_.x#_.hi#get_global_id(0)#vload3(_, _)";
const STATEMENTS: &str = "_ O _;#_[_] O _;#if (_) #if (_ O N) #else #while (_--) #for (T q = N; q < _; q++) \
    #for (int q = 0; q < 3; q++) #do _ O _; while (_ O N);#break;#continue;#return;#if (_) break;\
    #if (_) continue;#if (_) return;#a:;#b: if (_ O N) goto b;#if (_) goto a;#if (_) goto b;\
    #switch ((int)_) case N: #switch ((int)_) { case 1: _ O _; default: _++; }#case N:;#T q;#T q = _;\
    #T q[N];#T q[N] = { _, _ };#local T q[N];#T *q = &_;#union { T a; T b[N]; } q = { _ };#barrier(N);\
    #F(_, _);#vstore4((T)_, _, _);#atomic_add(_, _);#printf(\"%d %s %f\", _, _, _);";

/// `run.py` writes the file.
static BUILTINS: LazyLock<String> =
    LazyLock::new(|| std::fs::read_to_string("../builtins.txt").unwrap());

/// Leaves the first line, which holds options, as it is.
pub fn source(input: &str, random: &mut Rng) -> Option<String> {
    let spaced = pieces(input);
    let text: Vec<_> = spaced.iter().map(|piece| piece.trim_end_matches(' ')).collect();
    let first = text.iter().position(|&piece| piece == "\n")? + 1;
    let at = random.choice(first..text.len())?;
    let find = |from, wanted: &dyn Fn(usize) -> bool| (from..text.len()).find(|&at| wanted(at));
    let is_operand = |at: usize| {
        let is_used = matches!(text[at - 1], "(" | "[" | "," | "=" | "+" | "*" | "<" | "return");
        let is_called = text.get(at + 1) == Some(&"(");
        is_used
            && !is_called
            && text[at].starts_with(is_word)
            && !ALIKE[1..].iter().any(|it| has(it, text[at]))
    };
    let ends_statement = |at: usize| matches!(text[at], ";" | "{" | "}");
    // Names that come shortly before a place are the likeliest to be in scope there.
    let operands = (first..text.len()).filter(|&it| is_operand(it) && it < at + 20);
    let operands: Vec<_> = operands.rev().take(12).map(|at| text[at]).collect();

    let (place, new): (Range<usize>, String) = match random.u8(..8) {
        0 | 1 => {
            let family =
                |at: usize| ALIKE.into_iter().chain([&**BUILTINS]).find(|it| has(it, text[at]));
            let at = find(at, &|at| family(at).is_some())?;
            (at..at + 1, pick(family(at)?, ' ', random).into())
        }
        2 => find(at, &is_operand).map(|at| (at..at + 1, fill("_", &operands, 0, random)))?,
        3 | 4 => find(at, &is_operand).map(|at| (at..at + 1, fill("_", &operands, 2, random)))?,
        5 | 6 => {
            let (at, statement) = (find(at, &ends_statement)? + 1, pick(STATEMENTS, '#', random));
            (at..at, fill(statement, &operands, random.u8(..2), random))
        }
        _ => {
            let start = find(random.usize(first..text.len()), &ends_statement)? + 1;
            let statement = start..find(start, &|at| text[at] == ";")? + 1;
            let at = find(at, &ends_statement)? + 1;
            if random.bool() {
                (statement, String::new())
            } else {
                (at..at, spaced[statement].concat())
            }
        }
    };
    Some(format!("{}{new} {}", spaced[..place.start].concat(), spaced[place.end..].concat()))
}

fn fill(template: &str, operands: &[&str], depth: u8, random: &mut Rng) -> String {
    let mut filled = String::new();
    for (at, letter) in template.char_indices() {
        let is_in_name = template[..at].ends_with(char::is_alphabetic);
        match letter {
            '_' if is_in_name => filled.push(letter),
            '_' if depth > 0 && (template == "_" || random.u8(..3) == 0) => {
                filled += &fill(pick(EXPRESSIONS, '#', random), operands, depth - 1, random);
            }
            '_' => filled += random.choice(operands).unwrap_or(&"0"),
            'N' => filled += pick(ALIKE[0], ' ', random),
            'T' => filled += pick(ALIKE[1], ' ', random),
            'O' => filled += pick(ALIKE[2], ' ', random),
            'F' => filled += pick(&BUILTINS, ' ', random),
            _ => filled.push(letter),
        }
    }
    filled
}

fn pick<'a>(list: &'a str, separator: char, random: &mut Rng) -> &'a str {
    random.choice(list.split(separator).collect::<Vec<_>>()).unwrap_or_default()
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Roughly the tokens, each with the spaces after it.
fn pieces(text: &str) -> Vec<&str> {
    let is_operator = |letter| "+-*/%&|^<>=!".contains(letter);
    let joins = |before, letter| {
        letter == ' '
            || is_word(before) && is_word(letter)
            || is_operator(before) && is_operator(letter)
    };
    let pairs = text.chars().zip(text.char_indices().skip(1));
    let starts =
        pairs.filter(|&(before, (_, letter))| !joins(before, letter)).map(|(_, (at, _))| at);
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}
