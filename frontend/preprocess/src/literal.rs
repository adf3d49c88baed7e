//! The values of integer, character and string literals. Errors are messages for the user.

/// An integer constant, and what its spelling says about its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub value: u64,
    pub decimal: bool,
    pub unsigned: bool,
    /// How many `l`s its suffix has.
    pub longs: u8,
}

/// Whether a preprocessing number is spelled as a floating constant.
pub fn is_floating(text: &str) -> bool {
    let hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    text.contains(if hexadecimal { ['.', 'p', 'P'] } else { ['.', 'e', 'E'] })
}

pub fn integer(text: &str) -> Result<Integer, String> {
    let (radix, rest) = match text.as_bytes() {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, &text[2..]),
        [b'0', b'b' | b'B', digit, ..] if digit.is_ascii_digit() => (2, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let length = rest.find(|c: char| !c.is_digit(radix.max(10))).unwrap_or(rest.len());
    let (digits, suffix) = rest.split_at(length);
    let without_u = suffix.strip_prefix(['u', 'U']).or(suffix.strip_suffix(['u', 'U']));
    let longs = match without_u.unwrap_or(suffix) {
        "" => 0,
        "l" | "L" => 1,
        "ll" | "LL" => 2,
        _ => return Err(format!("invalid suffix `{suffix}` on an integer constant")),
    };
    if let Some(digit) = digits.chars().find(|digit| !digit.is_digit(radix)) {
        let base = if radix == 8 { "an octal" } else { "a binary" };
        return Err(format!("invalid digit `{digit}` in {base} constant"));
    }
    let value = u64::from_str_radix(digits, radix)
        .map_err(|_| "this integer constant is too large for any integer type")?;
    Ok(Integer { value, decimal: radix == 10, unsigned: without_u.is_some(), longs })
}

/// The value of a character constant. A `char` is signed, and several make a big-endian `int`.
pub fn character(text: &str) -> Result<i64, String> {
    let wide = !text.starts_with('\'');
    let units = units(between_quotes(text, '\''), wide)?;
    match units[..] {
        [] => Err("empty character constant".to_owned()),
        [unit] if wide => Ok(unit.into()),
        [unit] => Ok((unit as i8).into()),
        _ => Ok(units.iter().fold(0, |value, &unit| value << 8 | unit as i32).into()),
    }
}

/// The bytes of a string literal, without the NUL at its end.
pub fn string(text: &str) -> Result<Vec<u8>, String> {
    if !text.strip_prefix("u8").unwrap_or(text).starts_with('"') {
        return Err("wide strings are not supported".to_owned());
    }
    Ok(units(between_quotes(text, '"'), false)?.into_iter().map(|unit| unit as u8).collect())
}

/// How many bytes a character constant that is not wide holds.
pub fn character_count(text: &str) -> usize {
    units(between_quotes(text, '\''), !text.starts_with('\'')).map_or(0, |units| units.len())
}

/// The first character after a backslash that starts no escape sequence.
pub fn unknown_escape(text: &str) -> Option<char> {
    let mut characters = text.chars();
    loop {
        characters.find(|&it| it == '\\')?;
        let escaped = characters.next()?;
        if !"01234567xuUabeEfnrtv\\'\"?({[%".contains(escaped) {
            return Some(escaped);
        }
    }
}

fn between_quotes(text: &str, quote: char) -> &str {
    text.split_once(quote).and_then(|(_, rest)| rest.strip_suffix(quote)).unwrap_or_default()
}

/// Resolves escapes, giving UTF-8 bytes or, if `wide`, code points.
fn units(mut text: &str, wide: bool) -> Result<Vec<u32>, String> {
    let mut units = Vec::new();
    while let Some(first) = text.chars().next() {
        let (piece, rest) = match text.strip_prefix('\\') {
            Some(escaped) => escape(escaped)?,
            None => (Piece::Character(first), &text[first.len_utf8()..]),
        };
        match piece {
            Piece::Unit(unit) if wide || unit <= 0xff => units.push(unit),
            Piece::Unit(_) => return Err("this escape sequence is out of range".to_owned()),
            Piece::Character(c) if wide => units.push(c.into()),
            Piece::Character(c) => units.extend(c.encode_utf8(&mut [0; 4]).bytes().map(u32::from)),
        }
        text = rest;
    }
    Ok(units)
}

enum Piece {
    Unit(u32),
    Character(char),
}

/// Reads what follows a backslash.
fn escape(text: &str) -> Result<(Piece, &str), String> {
    let first = text.chars().next().ok_or("a backslash ends the literal")?;
    let rest = &text[first.len_utf8()..];
    let malformed = || format!("malformed `\\{first}` escape sequence");
    let character = match first {
        '0'..='7' | 'x' => {
            let number =
                if first == 'x' { number(rest, 16, usize::MAX) } else { number(text, 8, 3) };
            return number.map(|(unit, rest)| (Piece::Unit(unit), rest)).ok_or_else(malformed);
        }
        'u' | 'U' => {
            let digits = if first == 'u' { 4 } else { 8 };
            let (code, rest) = number(rest, 16, digits).ok_or_else(malformed)?;
            return Ok((Piece::Character(char::from_u32(code).ok_or_else(malformed)?), rest));
        }
        'a' => '\x07',
        'b' => '\x08',
        'e' | 'E' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    };
    Ok((Piece::Character(character), rest))
}

fn number(text: &str, radix: u32, most_digits: usize) -> Option<(u32, &str)> {
    let length = text.chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
    Some((u32::from_str_radix(&text[..length], radix).ok()?, &text[length..]))
}
