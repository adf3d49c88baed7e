//! Formats the arguments of `printf`.
//!
//! Where OpenCL C leaves a mismatch undefined but devices agree, as for `%d` with a `size_t`, the
//! value is converted. Any other mismatch is an error that names it.

#![forbid(unsafe_code)]

mod directive;
mod undefined;

use fish_printf::Arg;
use oclemu_arith::{Op, Scalar, evaluate};

use crate::directive::{Class, Directive};
pub use crate::undefined::undefined_directive;

/// A scalar, a vector or a pointer, as the raw bits of each element.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    pub ty: Scalar,
    pub values: &'a [u64],
}

/// A format that is invalid or does not fit its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

type ReadString<'a> = dyn FnMut(u64) -> Option<Vec<u8>> + 'a;

/// Appends the text to `output`, or nothing if there is an error. `format` has no closing zero.
/// `read_string` gives the bytes before the zero that a pointer leads to, or `None` if it is bad.
pub fn format(
    output: &mut Vec<u8>,
    format: &[u8],
    arguments: &[Argument],
    read_string: &mut ReadString,
) -> Result<(), Error> {
    let start = output.len();
    append(output, format, arguments, read_string).inspect_err(|_| output.truncate(start))
}

fn append(
    output: &mut Vec<u8>,
    mut format: &[u8],
    arguments: &[Argument],
    read_string: &mut ReadString,
) -> Result<(), Error> {
    let mut arguments = arguments.iter();
    while let [first, rest @ ..] = format {
        if *first != b'%' || rest.starts_with(b"%") {
            output.push(*first);
            format = &rest[usize::from(*first == b'%')..];
            continue;
        }
        let directive = Directive::parse(format)?;
        let argument = arguments.next().ok_or_else(|| directive.error("has no argument"))?;
        check(&directive, argument)?;
        for (index, &bits) in argument.values.iter().enumerate() {
            output.extend((index > 0).then_some(b','));
            pad(output, &directive, &element(&directive, argument.ty, bits, read_string)?);
        }
        format = &format[directive.text.len()..];
    }
    Ok(())
}

fn check(directive: &Directive, &Argument { ty, values }: &Argument) -> Result<(), Error> {
    let is_vector = directive.count > 1;
    let class_fits = match directive.class {
        Class::Float => ty.is_float(),
        Class::String => ty == Scalar::U64,
        _ => !ty.is_float(),
    };
    let size_fits = !is_vector || directive.bytes.is_none_or(|bytes| bytes == ty.bytes());
    if class_fits && size_fits && values.len() == directive.count {
        return Ok(());
    }
    let count = if values.len() > 1 { values.len().to_string() } else { String::new() };
    Err(directive.error(&format!("does not fit its argument, of type `{}{count}`", ty.name())))
}

fn element(
    directive: &Directive,
    ty: Scalar,
    bits: u64,
    read_string: &mut ReadString,
) -> Result<Vec<u8>, Error> {
    let cast = |to| if to == ty { bits } else { evaluate(Op::cast(to), ty, [bits, 0, 0]).0 };
    let bytes = directive.bytes.unwrap_or(if directive.count > 1 { ty.bytes() } else { 4 });
    let signed = Scalar::integer(bytes, true);
    let number = match directive.class {
        Class::Float => Arg::Float(f64::from_bits(cast(Scalar::F64))),
        Class::Signed => Arg::SInt(signed.extend(cast(signed)), 64),
        Class::Unsigned => Arg::UInt(cast(signed)),
        Class::Pointer => return Ok(format!("{bits:#x}").into_bytes()),
        Class::Character => return Ok(vec![bits as u8]),
        Class::String => {
            let mut text = read_string(bits)
                .ok_or_else(|| directive.error("was given a pointer that leads to no string"))?;
            text.truncate(directive.precision.unwrap_or(usize::MAX));
            return Ok(text);
        }
    };
    let mut text = String::new();
    fish_printf::printf_c_locale(&mut text, directive.for_c().as_str(), &mut [number])
        .map_err(|_| directive.error("has flags that do not go with it"))?;
    Ok(text.into_bytes())
}

fn pad(output: &mut Vec<u8>, directive: &Directive, text: &[u8]) {
    let spaces = vec![b' '; directive.width.saturating_sub(text.len())];
    let parts = if directive.flags.contains(&b'-') { [text, &spaces] } else { [&spaces, text] };
    output.extend(parts.concat());
}

#[cfg(test)]
mod tests;
