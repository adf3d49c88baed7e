//! Expressions without side effects, and the places that they read.

use super::types::Type;
use super::{Generator, INPUT_WORDS, ITEM_WORDS, SHARED_WORDS};

const EDGES: &[u64] =
    &[0, 1, 2, 3, 7, 31, 32, 127, 128, 255, 0x8000, 0xffff, 1 << 31, 1 << 32, 1 << 63, u64::MAX];

impl Generator {
    /// An expression of exactly this type.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        match (ty.lanes, depth) {
            (1, _) => format!("({ty}){}", self.scalar(depth)),
            (_, 0) => self.vector_leaf(ty),
            _ => self.vector(ty, depth - 1),
        }
    }

    /// A scalar of any type, so that the implicit conversions get their turn.
    pub(super) fn scalar(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.scalar_leaf() };
        let ty = self.scalar_type();
        let text = match self.random.u32(..12) {
            0 => return self.scalar_leaf(),
            1 => self.condition(depth),
            2 => format!(
                "{} ? {} : {}",
                self.condition(depth),
                self.scalar(depth),
                self.scalar(depth)
            ),
            3 => self.builtin(ty, depth),
            4 if self.random.bool() => self.saturated(ty, depth),
            4 => self.floating(ty, depth),
            5 => {
                let vector = ty.with_lanes(self.pick(&[2, 3, 4, 16]));
                format!(
                    "({}).s{:x}",
                    self.expression(vector, depth),
                    self.random.u8(..vector.lanes)
                )
            }
            _ => {
                let (a, b) = (self.scalar(depth), self.scalar(depth));
                self.scalar_operation(ty, &a, &b)
            }
        };
        format!("({text})")
    }

    fn scalar_operation(&mut self, ty: Type, a: &str, b: &str) -> String {
        let arithmetic = self.pick(&["+", "-", "*"]);
        match self.random.u32(..9) {
            0 | 1 => format!(
                "({}){a} {arithmetic} ({ty}){b}",
                if ty.bits == 64 { "ulong" } else { "uint" }
            ),
            2 => format!("(short){a} {arithmetic} ({}){b}", self.pick(&["short", "uchar", "bool"])),
            3 => format!("(long)(int){a} {arithmetic} (int){b}"),
            4 => format!("{a} {} (({b} & 63) + 1)", self.pick(&["/", "%"])),
            5 => format!(
                "{a} {} {}",
                self.pick(&["/", "%"]),
                self.pick(&["2", "3", "8", "-7", "10u", "1000003L"])
            ),
            6 => format!("{a} {} {b}", self.pick(&["<<", ">>"])),
            7 => format!("{}{a}", self.pick(&["~", "!", "-(uint)", "-(short)"])),
            _ => format!("{a} {} {b}", self.pick(&["&", "|", "^"])),
        }
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        let text = match self.random.u32(..8) {
            0 | 1 if depth > 0 => {
                format!(
                    "{} {} {}",
                    self.condition(depth - 1),
                    self.pick(&["&&", "||"]),
                    self.condition(depth - 1)
                )
            }
            2 if depth > 0 => {
                let ty = self.scalar_type().with_sign(true).with_lanes(2);
                format!("{}({})", self.pick(&["any", "all"]), self.expression(ty, depth - 1))
            }
            3 => format!("{} & {}", self.scalar(depth), self.pick(&[1, 2, 5])),
            4 => format!("LOCAL_ID {}", self.pick(&["== 0", "< 7", "% 3", "!= n"])),
            5 if self.random.bool() => self.real_condition(depth),
            _ => format!("{} {} {}", self.scalar(depth), self.comparison(), self.scalar(0)),
        };
        format!("({text})")
    }

    pub(super) fn comparison(&mut self) -> &'static str {
        self.pick(&["<", "<=", ">", ">=", "==", "!="])
    }

    fn scalar_leaf(&mut self) -> String {
        match self.random.u32(..13) {
            0 | 1 => format!("({}){:#x}", self.scalar_type(), self.pick(EDGES)),
            2 => self.pick(&["n", "i0", "i1", "fuel", "(p == &b)"]).into(),
            3 => format!(
                "get_{}({})",
                self.pick(&[
                    "global_id",
                    "global_id",
                    "local_id",
                    "group_id",
                    "local_size",
                    "num_groups"
                ]),
                self.pick(&[0, 0, 1, 2])
            ),
            4 if self.one_in(3) => "in[LOCAL_ID]".into(),
            4 => format!("in[{}]", self.index(INPUT_WORDS)),
            5 => format!("table[{}]", self.index(8)),
            6 if self.one_in(3) => self.pixel(),
            _ => {
                let (place, ty) = self.place();
                if ty.lanes == 1 {
                    place
                } else {
                    format!("{place}.s{}", self.random.u8(..ty.lanes))
                }
            }
        }
    }

    /// A subscript below `length`.
    pub(super) fn index(&mut self, length: usize) -> String {
        match self.random.u32(..5) {
            0 | 1 => self.random.usize(..length).to_string(),
            2 => {
                let id = self.pick(&[
                    "get_global_id(0)",
                    "get_global_id(0)",
                    "get_global_id(1)",
                    "GLOBAL_ID",
                ]);
                format!("({id} + {}) % {length}", self.pick(&["0", "n", "i0", "i1"]))
            }
            _ => format!("(uint){} % {length}", self.scalar_leaf()),
        }
    }

    /// Something to assign to.
    pub(super) fn place(&mut self) -> (String, Type) {
        let outer = self.pick(&["s.", "t.", "r->"]);
        match self.random.u32(..16) {
            0 => (format!("a[{}]", self.index(5)), self.function.element),
            1 => ("(*p)".into(), self.function.element),
            2 => (format!("own[{}]", self.index(ITEM_WORDS)), Type::ULONG),
            3 => self.pick(&[
                (format!("{outer}tag"), Type::scalar(16, false)),
                (format!("{outer}n"), Type::scalar(64, true)),
            ]),
            4 => match self.random.u32(..3) {
                0 => (format!("{outer}word.whole"), Type::ULONG),
                1 => (format!("{outer}word.half_[{}]", self.index(2)), Type::UINT),
                _ => (format!("{outer}word.byte[{}]", self.index(8)), Type::scalar(8, false)),
            },
            5 => {
                let inner = self.inner();
                match self.random.u32(..3) {
                    0 => (format!("{inner}.c"), Type::scalar(8, true)),
                    1 => (format!("{inner}.v"), Type::UINT.with_lanes(2)),
                    _ => (format!("{inner}.s[{}]", self.index(3)), Type::scalar(16, true)),
                }
            }
            6 => {
                let row = self.row;
                (format!("((global {row} *)(shared + {SHARED_WORDS}))[GLOBAL_ID]"), row)
            }
            _ => self.variable(),
        }
    }

    /// A place of the type `Inner`.
    pub(super) fn inner(&mut self) -> String {
        format!("{}inner[{}]", self.pick(&["s.", "t.", "r->"]), self.index(2))
    }

    /// A variable, or distinct lanes of one.
    fn variable(&mut self) -> (String, Type) {
        let index = self.random.usize(..self.function.variables.len());
        let (name, ty) = self.function.variables[index].clone();
        if ty.lanes == 1 || self.random.bool() {
            return (name, ty);
        }
        if ty.lanes != 3 && self.one_in(3) {
            return (
                format!("{name}.{}", self.pick(&["lo", "hi", "even", "odd"])),
                ty.with_lanes(ty.lanes / 2),
            );
        }
        let mut lanes: Vec<_> = (0..ty.lanes).map(|lane| lane.to_string()).collect();
        self.random.shuffle(&mut lanes);
        let count = self.random.u8(1..=ty.lanes.min(4));
        (format!("{name}.s{}", lanes[..count.into()].concat()), ty.with_lanes(count))
    }

    fn vector_leaf(&mut self, ty: Type) -> String {
        let (place, found) = self.place();
        if found.lanes > 1 {
            let lanes: String =
                (0..ty.lanes).map(|_| self.random.u8(..found.lanes).to_string()).collect();
            return format!("convert_{ty}({place}.s{lanes})");
        }
        if ty.lanes > 4 || self.one_in(3) {
            return format!(
                "convert_{ty}(vload{}({}, in))",
                ty.lanes,
                self.index(INPUT_WORDS / 16)
            );
        }
        let parts: Vec<_> =
            (0..self.pick(&[1, ty.lanes])).map(|_| self.expression(ty.with_lanes(1), 0)).collect();
        format!("(({ty})({}))", parts.join(", "))
    }

    fn vector(&mut self, ty: Type, depth: u32) -> String {
        let (lane, unsigned) = (ty.with_lanes(1), ty.with_sign(false));
        // The right operand may be a scalar, which is widened.
        let right = |this: &mut Self, ty: Type| {
            let ty = if this.one_in(3) { ty.with_lanes(1) } else { ty };
            this.expression(ty, depth)
        };
        let text = match self.random.u32(..11) {
            0 | 1 => format!(
                "as_{ty}({} {} {})",
                self.expression(unsigned, depth),
                self.pick(&["+", "-", "*"]),
                right(self, unsigned)
            ),
            2 => format!(
                "{} {} {}",
                self.expression(ty, depth),
                self.pick(&["&", "|", "^", "<<", ">>"]),
                right(self, ty)
            ),
            3 => format!(
                "{} {} (({} & ({lane})63) + ({lane})1)",
                self.expression(ty, depth),
                self.pick(&["/", "%"]),
                self.expression(ty, 0)
            ),
            4 => {
                let operator =
                    if self.one_in(3) { self.pick(&["&&", "||"]) } else { self.comparison() };
                format!("as_{ty}({} {operator} {})", self.expression(ty, depth), right(self, ty))
            }
            5 => format!(
                "{} ? {} : {}",
                self.expression(ty.with_sign(true), depth),
                self.expression(ty, depth),
                right(self, ty)
            ),
            6 => format!(
                "{} ? {} : {}",
                self.condition(depth),
                self.expression(ty, depth),
                self.expression(ty, 0)
            ),
            7 => {
                let from = self.scalar_type().with_lanes(ty.lanes);
                format!(
                    "convert_{ty}{}({})",
                    self.pick(&["", "_sat"]),
                    self.expression(from, depth)
                )
            }
            8 => {
                let first = ty.with_lanes(ty.lanes / 2);
                format!(
                    "({ty})({}, {})",
                    self.expression(first, depth),
                    self.expression(ty.with_lanes(ty.lanes - first.lanes), 0)
                )
            }
            9 => self.floating(ty, depth),
            _ => self.builtin(ty, depth),
        };
        format!("({text})")
    }

    fn builtin(&mut self, ty: Type, depth: u32) -> String {
        let (name, count) = self.pick(&[
            ("clz", 1),
            ("popcount", 1),
            ("min", 2),
            ("max", 2),
            ("add_sat", 2),
            ("sub_sat", 2),
            ("hadd", 2),
            ("rhadd", 2),
            ("mul_hi", 2),
            ("rotate", 2),
            ("bitselect", 3),
            ("select", 3),
        ]);
        let arguments: Vec<_> = (0..count)
            .map(|index| self.expression(ty, if index == 0 { depth } else { 0 }))
            .collect();
        format!("{name}({})", arguments.join(", "))
    }

    /// Sums and products are rounded in one way only, and these stay within the range of a `long`.
    fn floating(&mut self, ty: Type, depth: u32) -> String {
        let (float, width) = (self.pick(&["float", "double"]), ty.width());
        let short = Type::scalar(16, true).with_lanes(ty.lanes);
        let [a, b, c] = [depth, 0, 0]
            .map(|depth| format!("convert_{float}{width}({})", self.expression(short, depth)));
        let (first, second) = (self.pick(&["+", "-", "*"]), self.pick(&["+", "-", "*"]));
        let rounding = self.pick(&["", "floor", "rint", "fabs"]);
        format!(
            "convert_{ty}(convert_long{width}({rounding}(({a} * 0.37f {first} {b}) {second} {c})))"
        )
    }
}
