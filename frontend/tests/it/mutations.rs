//! Seeded mutations of sources, debugger expressions and binaries. None may panic, and whatever
//! builds must give valid code.
//!
//! For a long run: `OCLEMU_FUZZ_CASES=1000000 OCLEMU_FUZZ_SEED=2 cargo test -p oclemu-frontend mutat`.

use fastrand::Rng;
use oclemu_frontend::{Program, Stop};
use oclemu_ir::ScopeId;

use crate::verdicts::cases;
use crate::{build_with, program};

const EXTREMES: &[&str] =
    &["0", "-1", "2147483648", "0xffffffffffffffff", "1e999", "void", "{}", "[]", "[0]", "*", "&"];

/// Runs `case` with a generator of its own for each round, and names the round that fails.
fn for_each_seed(case: impl Fn(&mut Rng)) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |it| it.parse::<u64>().unwrap());
    let first = setting("OCLEMU_FUZZ_SEED", 1) << 32;
    (first..first + setting("OCLEMU_FUZZ_CASES", 300))
        .for_each(|seed| case(&mut Rng::with_seed(seed)));
}

/// Shows the input if what follows panics.
struct Witness<'a>(&'a str);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the input was:\n{}", self.0);
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Words and single other characters, each with the spaces after it.
fn pieces(text: &str) -> Vec<&str> {
    let pairs = text.char_indices().skip(1).zip(text.chars());
    let starts = pairs.filter(|&((_, c), before)| c != ' ' && !(is_word(c) && is_word(before)));
    let bounds: Vec<_> =
        [0].into_iter().chain(starts.map(|((at, _), _)| at)).chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

/// Mostly a word takes the place of a word, so that many mutants get past the parser.
fn mutate(text: &str, donor: &str, random: &mut Rng) -> String {
    let (mut text, donor) = (pieces(text), pieces(donor));
    for _ in 0..random.usize(1..3) {
        let (at, from) = (random.usize(..text.len()), random.usize(..donor.len()));
        let is_alike = |it: &&&str| it.starts_with(is_word) == text[at].starts_with(is_word);
        match random.u32(..10) {
            0 => text[at] = "",
            1 => text[at] = EXTREMES[random.usize(..EXTREMES.len())],
            2 => drop(text.splice(at..at, donor[from..].iter().copied().take(random.usize(1..8)))),
            3..=6 => {
                text[at] = text[random.usize(..text.len())..].iter().find(is_alike).unwrap_or(&"")
            }
            _ => text[at] = donor[from..].iter().find(is_alike).unwrap_or(&""),
        }
    }
    text.concat()
}

fn lower_all(program: &Program) {
    (0..program.kernels().len()).for_each(|kernel| drop(program.module(kernel)));
    program.functions();
}

#[test]
fn mutated_sources() {
    let cases: Vec<_> = cases().collect();
    let valid: Vec<_> = cases.iter().filter(|case| case.verdict != "reject").collect();
    for_each_seed(|random| {
        let donor = &cases[random.usize(..cases.len())];
        let case = if random.bool() {
            valid[random.usize(..valid.len())]
        } else {
            &cases[random.usize(..cases.len())]
        };
        let source = mutate(&case.source, &donor.source, random);
        let _witness = Witness(&source);
        let build = build_with(&source, &case.options);
        build.log(false);
        build.output.iter().for_each(lower_all);
    });
}

#[test]
fn mutated_expressions() {
    let program = program(
        "typedef struct { int a[2]; float3 v; union { char c; half *h; }; } S;
        S f(S s) { return s; }
        kernel void k(global S *o, image2d_t i, sampler_t t) { S s = *o; float4 v; int a[3]; local long l; event_t e; }",
    );
    let texts = [
        "(o->a[l] += v.x * 2 + s.c) ? f(s).v.hi : (float2)(1, a[1])",
        "*o = l > 1 && !o ? (S){ .v = v.xyz, 1 } : ({ s; })",
        "sizeof(S) - (&a[2] - a) << read_imagei(i, t, (int2)(l++)).w",
        "(global void *)o + (e, *s.h, _Generic(v, default: v[l] ?: ~l))",
    ];
    let module = program.module(0);
    let at = module.functions[0].blocks[0].span;
    let stop = Stop { module: &module, function: module.entry, scope: ScopeId(1), at };
    for_each_seed(|random| {
        let text =
            mutate(texts[random.usize(..texts.len())], texts[random.usize(..texts.len())], random);
        let _witness = Witness(&text);
        if let Ok(expression) = program.compile_expression(stop, &text) {
            let mut module = oclemu_ir::Module::clone(&module);
            module.functions.extend(expression.functions);
            module.types = expression.types;
            module.validate().unwrap();
        }
    });
}

/// The checksum is mended, so that the damage reaches what reads the contents.
#[test]
fn mutated_binaries() {
    let binary = include_bytes!("samples/format-1.bin");
    for_each_seed(|random| {
        let mut bytes = binary.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(16..bytes.len());
            match random.u32(..4) {
                0 => bytes.insert(at, random.u8(..)),
                1 => bytes[at] = random.u8(..3),
                _ => bytes[at] = random.u8(..),
            }
        }
        let checksum = crc32fast::hash(&bytes[16..]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        Program::from_binary(&bytes).iter().for_each(lower_all);
    });
}
