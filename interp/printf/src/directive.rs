//! One conversion of a format: `%`, flags, width, precision, vector size, length and letter.

use crate::Error;

/// The largest width and precision.
const MAX_FIELD: usize = 4096;

/// Longer ones come before their prefixes.
const LENGTHS: &[(&str, u32)] =
    &[("hh", 1), ("hl", 4), ("h", 2), ("ll", 8), ("l", 8), ("z", 8), ("t", 8)];

#[derive(Clone, Copy)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
    Character,
    String,
    Pointer,
}

pub struct Directive<'a> {
    pub text: &'a [u8],
    pub flags: &'a [u8],
    pub width: usize,
    pub precision: Option<usize>,
    /// The number of elements.
    pub count: usize,
    /// Such as `hl`; empty if there is none.
    pub length: &'static str,
    /// The size of an element, if a length says it.
    pub bytes: Option<u32>,
    pub class: Class,
}

impl<'a> Directive<'a> {
    /// Reads the directive that `format` starts with.
    pub fn parse(format: &'a [u8]) -> Result<Self, Error> {
        let mut rest = &format[1..];
        let flags = take_while(&mut rest, |byte| b"-+ #0".contains(byte));
        let width = take_number(&mut rest);
        let precision = take(&mut rest, ".").then(|| take_number(&mut rest));
        let vector = take(&mut rest, "v").then(|| take_number(&mut rest));
        let row = LENGTHS.iter().find(|(length, _)| take(&mut rest, length));
        let (length, bytes) = row.map_or(("", None), |&(length, bytes)| (length, Some(bytes)));
        let text = &format[..format.len() - rest.len().saturating_sub(1)];
        let class = match rest.first() {
            Some(b'd' | b'i') => Class::Signed,
            Some(b'o' | b'u' | b'x' | b'X') => Class::Unsigned,
            Some(b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G') => Class::Float,
            Some(b'c') if vector.is_none() => Class::Character,
            Some(b's') if vector.is_none() => Class::String,
            Some(b'p') if vector.is_none() => Class::Pointer,
            _ => return Err(error(text, "is not a conversion of OpenCL C")),
        };
        if !matches!(vector, None | Some(2 | 3 | 4 | 8 | 16)) {
            return Err(error(text, "needs a vector size of 2, 3, 4, 8 or 16"));
        }
        if width.max(precision.unwrap_or(0)) > MAX_FIELD {
            return Err(error(text, &format!("has a width or precision over {MAX_FIELD}")));
        }
        Ok(Self { text, flags, width, precision, count: vector.unwrap_or(1), length, bytes, class })
    }

    /// The directive for one element, without a length.
    pub fn for_c(&self) -> String {
        let mut rest = self.text;
        let start = take_while(&mut rest, |byte| !byte.is_ascii_alphabetic());
        start.iter().chain(rest.last()).copied().map(char::from).collect()
    }

    pub fn error(&self, problem: &str) -> Error {
        error(self.text, problem)
    }
}

fn error(directive: &[u8], problem: &str) -> Error {
    Error(format!("`{}` {problem}", directive.escape_ascii()))
}

fn take(rest: &mut &[u8], prefix: &str) -> bool {
    rest.strip_prefix(prefix.as_bytes()).map(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a [u8], belongs: fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| belongs(byte)).count());
    taken
}

fn take_number(rest: &mut &[u8]) -> usize {
    take_while(rest, u8::is_ascii_digit)
        .iter()
        .fold(0, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
}
