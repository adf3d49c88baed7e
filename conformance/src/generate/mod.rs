//! Makes kernels whose results are defined, unless a fault is asked for.
//!
//! Every variable is initialised, every loop and `goto` is bounded, expressions have no side
//! effects, and signed arithmetic only meets operands too small to overflow. Work-items share
//! nothing but local memory between barriers, and atomics whose order does not matter.

mod expressions;
mod faults;
mod reals;
mod shape;
mod shared;
mod statements;
mod types;

use std::ops::Range;

use fastrand::Rng;

pub use self::shape::{PICTURE, Shape};
pub use self::shared::SHARED_WORDS;
use self::types::Type;

pub const INPUT_WORDS: usize = 256;
/// The global memory that each work-item has to itself.
pub const ITEM_WORDS: usize = 16;
/// The largest element of the row, an array after the shared words with one for each work-item.
/// Unlike the work-items' own words, it gives accesses to consecutive addresses.
pub const ROW_BYTES: usize = 32;
/// The width of the image in which each work-item writes one pixel.
pub const CANVAS_WIDTH: usize = 64;

const PRELUDE: &str = "#pragma OPENCL FP_CONTRACT OFF
#define LINEAR(id, size) ((id(2) * size(1) + id(1)) * size(0) + id(0))
#define RELATIVE_ID(axis) (get_global_id(axis) - get_global_offset(axis))
#define GLOBAL_ID LINEAR(RELATIVE_ID, get_global_size)
#define LOCAL_ID LINEAR(get_local_id, get_local_size)
#define GROUP_SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))
constant sampler_t to_edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t to_border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
constant sampler_t repeated = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
constant sampler_t mirrored = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
void add_by_exchange(global uint *word, uint value) {
    for (uint old = 0, seen; (seen = atomic_cmpxchg(word, old, old + value)) != old;) old = seen;
}
typedef struct { char c; uint2 v; short s[3]; } Inner;
typedef union { ulong whole; uint half_[2]; uchar byte[8]; } Word;
typedef struct { ushort tag; Inner inner[2]; Word word; long n; } Outer;
constant int table[8] = { 3, -1, 4, 1 << 30, [6] = -59, 265 };
Inner turned(Inner i, short by) { i.v = i.v.yx; i.s[1] ^= by; return i; }
ulong stir(ulong hash, ulong value) { return (hash ^ value) * 0x100000001b3 + (hash >> 29); }
ulong stir_inner(ulong hash, Inner i) {
    return stir(hash, i.c + 3UL * i.v.x + 5UL * i.v.y + 7UL * i.s[0] + 11UL * i.s[1] + 13UL * i.s[2]);
}
ulong stir_outer(ulong hash, const Outer *o) {
    return stir(stir_inner(stir_inner(hash + o->tag, o->inner[0]), o->inner[1]) + o->n, o->word.whole);
}
";

/// What every helper is handed, beside its own arguments.
const CONTEXT: &str = "global const ulong *in, global ulong *own, global uint *shared, uint n, \
                       read_only image2d_t picture, local ulong *tile, local uint *bins";

/// A kernel for each seed, with one fault if they are to be `faulty`.
pub fn program(seeds: Range<u64>, faulty: bool) -> String {
    let kernels = seeds.map(|seed| Generator::new(seed, faulty).kernel());
    std::iter::once(PRELUDE.to_owned()).chain(kernels).collect()
}

struct Generator {
    seed: u64,
    random: Rng,
    text: String,
    helpers: Vec<Helper>,
    /// The type of the row's elements.
    row: Type,
    function: Function,
    /// Whether a fault is still to be placed.
    owes_fault: bool,
}

#[derive(Clone)]
struct Helper {
    name: String,
    returns: Type,
    takes: Type,
    /// Then only all work-items of a group together may call it.
    has_barriers: bool,
}

/// The function being written.
#[derive(Default)]
struct Function {
    /// `None` where no statement may return: in the kernel, and before a barrier.
    returns: Option<Type>,
    variables: Vec<(String, Type)>,
    /// The type that the array `a` holds, and that `p` points to.
    element: Type,
    /// Labels that a `goto` may name, and those of them that are not yet placed.
    labels: Vec<String>,
    unplaced: Vec<String>,
    /// How many loops, and how many loops and switches, are open.
    loops: usize,
    breakable: usize,
    names: usize,
}

impl Generator {
    fn new(seed: u64, owes_fault: bool) -> Self {
        let (text, helpers, row, function) = Default::default();
        Self { seed, random: Rng::with_seed(seed), text, helpers, row, function, owes_fault }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn new_name(&mut self, prefix: &str) -> String {
        self.function.names += 1;
        format!("{prefix}{}", self.function.names)
    }

    fn kernel(mut self) -> String {
        self.row = self.scalar_type().with_lanes(self.pick(&[1, 1, 1, 2, 4]));
        for index in 0..self.pick(&[0, 0, 0, 0, 1, 1, 2, 4]) {
            self.helper(index);
        }
        self.line(format!(
            "kernel void k{:020}(global const ulong *in, global ulong *out, global uint *shared, uint n, \
             read_only image2d_t picture, write_only image2d_t canvas) {{",
            self.seed
        ));
        self.line(format!("local ulong tile[{}];", Shape::of(self.seed).group_size()));
        self.line("local uint bins[4];");
        self.line(format!("global ulong *own = out + GLOBAL_ID * {ITEM_WORDS};"));
        self.declare_variables(None);
        for _ in 0..self.random.usize(1..4) {
            self.uniform_statement(2);
        }
        if self.owes_fault {
            let fault = self.fault();
            self.line(fault);
        }
        self.digest();
        if self.one_in(3) {
            let at = format!("(int2)(GLOBAL_ID % {CANVAS_WIDTH}, GLOBAL_ID / {CANVAS_WIDTH})");
            self.line(format!(
                "write_imageui(canvas, {at}, (uint4)(hash, hash >> 50, b & 127, n));"
            ));
        }
        self.line("own[0] ^= hash;\n}");
        self.text
    }

    /// A function that takes a value, a struct and a pointer to a struct.
    fn helper(&mut self, index: usize) {
        let (returns, takes, has_barriers) = (self.any_type(), self.any_type(), self.one_in(3));
        let name = format!("f{}_{index}", self.seed);
        self.line(format!("{returns} {name}({CONTEXT}, {takes} x, Inner given, Outer *caller) {{"));
        self.declare_variables((!has_barriers).then_some(returns));
        self.function.variables.push(("x".into(), takes));
        self.line("s.inner[1] = given; r = caller;");
        if has_barriers {
            (0..2).for_each(|_| self.uniform_statement(1));
        } else {
            self.region(2);
        }
        self.digest();
        let result = self.expression(returns, 2);
        self.line(format!("own[1] += hash;\nreturn {result};\n}}"));
        self.helpers.push(Helper { name, returns, takes, has_barriers });
    }

    fn declare_variables(&mut self, returns: Option<Type>) {
        let element = self.scalar_type();
        self.function = Function { returns, element, ..Function::default() };
        self.line("uint fuel = 0, i0 = 0, i1 = 0, i2 = 0;");
        self.line("float f = (short)own[8] * 0.1f; double d = n;");
        self.line(format!("{element} a[5] = {{ own[2], 1, [3] = n }}, b = own[3], *p = &b;"));
        self.line("Outer s = { own[4], { { 1, (uint2)(n, own[5]), { 2, 3 } } }, .word.whole = own[6] }, t = s, *r = &t;");
        self.function.variables.push(("b".into(), element));
        for _ in 0..self.random.usize(2..6) {
            let (name, ty) = (self.new_name("v"), self.any_type());
            let value = self.expression(ty, 1);
            self.line(format!("{ty} {name} = {value};"));
            self.function.variables.push((name, ty));
        }
    }

    /// Folds every variable into `hash`.
    fn digest(&mut self) {
        self.line("ulong hash = stir_outer(stir_outer(fuel, &s), &t);");
        self.line("for (int i = 0; i < 5; i++) hash = stir(hash, a[i]);");
        self.line("hash = stir(hash, (f == f ? as_uint(f) : 1) + (d == d ? as_ulong(d) : 1));");
        for (name, ty) in self.function.variables.clone() {
            let lane = |lane: u8| format!(" + {name}.s{lane:x} * {}UL", 2 * lane + 1);
            let sum = if ty.lanes == 1 {
                format!(" + {name}")
            } else {
                (0..ty.lanes).map(lane).collect()
            };
            self.line(format!("hash = stir(hash, 0{sum});"));
        }
    }
}
