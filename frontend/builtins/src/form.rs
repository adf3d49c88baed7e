//! A row of the table: the signature, implementation and accuracy of a family of overloads.

use oclemu_ir::Scalar::{self, *};
use oclemu_ir::{Accuracy, Op, Value, Values};

use crate::Version;
use crate::emit::Emitter;
use crate::shape::Shape;

pub const FLOATS: &[Scalar] = &[F32, F64, F16];
pub const INTEGERS: &[Scalar] = &[I32, U32, I64, U64, I16, U16, I8, U8];
pub const NUMBERS: &[Scalar] = &[F32, I32, U32, F64, I64, U64, I16, U16, I8, U8, F16];

pub const SCALAR: &[u8] = &[1];
pub const VECTORS: &[u8] = &[2, 3, 4, 8, 16];
pub const ANY_WIDTH: &[u8] = &[1, 2, 3, 4, 8, 16];
/// The width is part of the function's name.
pub const NAMED_WIDTH: &[u8] = &[];

#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Braces list alternatives, as in a shell: `vload{2,4}`.
    pub name: &'static str,
    pub since: Version,
    /// The element types and widths that `gentype` may have.
    pub types: &'static [Scalar],
    pub widths: &'static [u8],
    pub returns: Shape,
    pub parameters: &'static [Shape],
    /// How many of the last parameters may be left out.
    pub optional: usize,
    pub is_variadic: bool,
    pub is_pure: bool,
    pub is_extension: bool,
    pub uses_device_queues: bool,
    pub body: Body,
    bounds: Bounds,
}

#[derive(Clone, Copy, Debug)]
pub enum Body {
    Op(Op),
    /// Gives each element of the result from that element of each argument; scalars repeat.
    Each(fn(&mut Emitter, &[Value]) -> Value),
    Whole(fn(&mut Emitter, &[&[Value]]) -> Values),
    Effect(fn(&mut Emitter, &[&[Value]])),
}

#[derive(Clone, Copy, Debug)]
struct Bounds {
    half: u32,
    float: u32,
    double: u32,
    /// Added for each element of an argument.
    per_element: u32,
    /// For `float` alone.
    absolute_log2: Option<i8>,
}

impl Form {
    /// An exact, pure function without a name or a body yet.
    pub const fn generic(types: &'static [Scalar], widths: &'static [u8]) -> Self {
        Self {
            name: "",
            since: 100,
            types,
            widths,
            returns: Shape::Void,
            parameters: &[],
            optional: 0,
            is_variadic: false,
            is_pure: true,
            is_extension: false,
            uses_device_queues: false,
            body: Body::Effect(|_, _| {}),
            bounds: Bounds { half: 0, float: 0, double: 0, per_element: 0, absolute_log2: None },
        }
    }

    /// A function with one signature, which does not only compute.
    pub const fn fixed(returns: Shape, parameters: &'static [Shape]) -> Self {
        Self::generic(&[U32], SCALAR).signature(returns, parameters).impure()
    }

    pub const fn signature(self, returns: Shape, parameters: &'static [Shape]) -> Self {
        Self { returns, parameters, ..self }
    }

    pub const fn types(self, types: &'static [Scalar]) -> Self {
        Self { types, ..self }
    }

    pub const fn widths(self, widths: &'static [u8]) -> Self {
        Self { widths, ..self }
    }

    pub const fn since(self, since: Version) -> Self {
        Self { since, ..self }
    }

    pub const fn extension(self) -> Self {
        Self { is_extension: true, ..self }
    }

    pub const fn using_device_queues(self) -> Self {
        Self { uses_device_queues: true, ..self }
    }

    pub const fn optional(self, optional: usize) -> Self {
        Self { optional, ..self }
    }

    pub const fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }

    pub const fn impure(self) -> Self {
        Self { is_pure: false, ..self }
    }

    pub const fn op(self, name: &'static str, op: Op) -> Self {
        Self { name, body: Body::Op(op), ..self }
    }

    pub const fn each(self, name: &'static str, body: fn(&mut Emitter, &[Value]) -> Value) -> Self {
        Self { name, body: Body::Each(body), ..self }
    }

    pub const fn whole(
        self,
        name: &'static str,
        body: fn(&mut Emitter, &[&[Value]]) -> Values,
    ) -> Self {
        Self { name, body: Body::Whole(body), ..self }
    }

    pub const fn effect(self, name: &'static str, body: fn(&mut Emitter, &[&[Value]])) -> Self {
        Self { name, body: Body::Effect(body), is_pure: false, ..self }
    }

    /// The error that a device may make, rounded up: in `float` and `double`, and in `half`.
    pub const fn ulps(mut self, ulps: u32, half: u32) -> Self {
        self.bounds = Bounds { half, float: ulps, double: ulps, ..self.bounds };
        self
    }

    pub const fn double_ulps(mut self, ulps: u32) -> Self {
        self.bounds.double = ulps;
        self
    }

    pub const fn ulps_per_element(mut self, ulps: u32) -> Self {
        self.bounds.per_element = ulps;
        self
    }

    /// Also allows `float` an absolute error of two to this power.
    pub const fn absolute(mut self, log2: i8) -> Self {
        self.bounds.absolute_log2 = Some(log2);
        self
    }

    /// `None` where every device gives the same result.
    pub fn accuracy(&self, ty: Scalar, width: u8) -> Option<Accuracy> {
        let (ulps, absolute_log2) = match ty {
            F16 => (self.bounds.half, None),
            F32 => (self.bounds.float, self.bounds.absolute_log2),
            F64 => (self.bounds.double, None),
            _ => return None,
        };
        let ulps = ulps + self.bounds.per_element * u32::from(width);
        Some(Accuracy { ulps, absolute_log2 }).filter(|bound| *bound != Accuracy::default())
    }
}
