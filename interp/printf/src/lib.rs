//! Formats the arguments of `printf`.

use oclemu_arith::Scalar;

/// A scalar, a vector or a pointer, as the raw bits of each element.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    pub ty: Scalar,
    pub values: &'a [u64],
}

/// A format that is invalid or does not fit its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

/// Appends the text to `output`, or nothing if there is an error. `format` has no closing zero.
/// `read_string` gives the bytes before the zero that a pointer leads to, or `None` if it is bad.
pub fn format(
    _output: &mut Vec<u8>,
    _format: &[u8],
    _arguments: &[Argument],
    _read_string: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
) -> Result<(), Error> {
    todo!()
}
