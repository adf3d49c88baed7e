//! Directives that print here, although OpenCL C leaves their meaning open.

use crate::directive::{Class, Directive};

/// The first such directive of a format, with its fault.
pub fn undefined_directive(mut format: &[u8]) -> Option<String> {
    loop {
        format = &format[format.iter().position(|&byte| byte == b'%')?..];
        if format.starts_with(b"%%") {
            format = &format[2..];
            continue;
        }
        let directive = Directive::parse(format).ok()?;
        if let Some(fault) = fault(&directive) {
            return Some(directive.error(fault).0);
        }
        format = &format[directive.text.len()..];
    }
}

fn fault(directive: &Directive) -> Option<&'static str> {
    let Directive { class, length, flags, .. } = *directive;
    let (is_vector, letter) = (directive.count > 1, *directive.text.last()?);
    let is_number = matches!(class, Class::Signed | Class::Unsigned | Class::Float);
    Some(match length {
        "ll" | "z" | "t" => "has a length that OpenCL C lacks; write `l`",
        "" if is_vector => "needs a length after the vector size, such as `hl` for 32 bits",
        "hl" if !is_vector => "has the length `hl`, which is only for vectors",
        "hh" if matches!(class, Class::Float) => "has the length `hh`, which is only for integers",
        "h" if matches!(class, Class::Float) && !is_vector => "needs no length for a `half`",
        _ if !is_number && !length.is_empty() => "takes no length",
        _ if !is_number && flags.contains(&b'0') => "cannot be padded with zeros",
        _ if flags.contains(&b'#') && (!is_number || b"diu".contains(&letter)) => "has no `#` form",
        _ if directive.precision.is_some() && b"cp".contains(&letter) => "takes no precision",
        _ => return None,
    })
}
