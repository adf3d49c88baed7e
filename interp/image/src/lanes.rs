//! Loops over `N` lanes, in a form that the compiler vectorises. A set of lanes has a bit for each.
//!
//! They are macros so that they are part of the caller, and compiled for its instruction set.

/// An array with a value for each lane, or for each element of another.
macro_rules! each {
    (|$lane:ident| $value:expr) => {{
        let mut values = [Default::default(); N];
        #[allow(clippy::needless_range_loop, reason = "the body indexes other arrays")]
        for $lane in 0..N {
            values[$lane] = $value;
        }
        values
    }};
    ($array:expr, |$element:ident| $value:expr) => {{
        let array = $array;
        each!(|lane| {
            let $element = array[lane];
            $value
        })
    }};
}

/// The lanes that pass a test.
macro_rules! where_ {
    (|$lane:ident| $test:expr) => {{
        let mut lanes = 0_u32;
        #[allow(clippy::needless_range_loop, reason = "the body indexes other arrays")]
        for $lane in 0..N {
            lanes |= u32::from($test) << $lane;
        }
        lanes
    }};
}

pub(crate) use {each, where_};

#[inline(always)]
pub(crate) fn has(lanes: u32, lane: usize) -> bool {
    lanes & 1 << lane != 0
}

/// `value as i32` for a whole number. The cast itself saturates by branching.
#[inline(always)]
pub(crate) fn whole(value: f32) -> i32 {
    let value = if value.is_nan() { 0.0 } else { f64::from(value) };
    let value = if value < i32::MIN.into() { i32::MIN.into() } else { value };
    let value = if value > i32::MAX.into() { i32::MAX.into() } else { value };
    // The sum has the integer in its low bits.
    (value + 1.5 / f64::EPSILON).to_bits() as i32
}
