//! The small pieces of syntax that several commands share.

use anyhow::{Context, Result, bail, ensure};
use oclemu_debug::protocol::{Format, Location};
pub use oclemu_debug::unquoted;

/// A keyword, and the text up to the next one.
pub type Clause<'a> = (&'static str, &'a str);

/// Cuts `text` at its keywords. One counts where it could not continue an expression, and `if`
/// takes all that follows it.
pub fn clauses<'a>(text: &'a str, keywords: &[&'static str]) -> (&'a str, Vec<Clause<'a>>) {
    let keyword_at = |at: usize| {
        let (before, rest) = text.split_at(at);
        let ends_operand = |c: char| c.is_alphanumeric() || "_)]\"'".contains(c);
        let fits = before.is_empty()
            || before.ends_with(char::is_whitespace) && before.trim_end().ends_with(ends_operand);
        let is_word = |word: &&str| {
            let after = rest.strip_prefix(word);
            after.is_some_and(|after| after.is_empty() || after.starts_with([' ', '\t', '(']))
        };
        keywords.iter().copied().find(is_word).filter(|_| fits)
    };
    let mut cuts: Vec<_> =
        unquoted(text).filter_map(|(at, _)| Some((at, keyword_at(at)?))).collect();
    if let Some(condition) = cuts.iter().position(|&(_, word)| word == "if") {
        cuts.truncate(condition + 1);
    }
    let end = |index: usize| cuts.get(index).map_or(text.len(), |cut| cut.0);
    let clause = |(index, &(at, word)): (usize, &(usize, &'static str))| {
        (word, text[at + word.len()..end(index + 1)].trim())
    };
    (text[..end(0)].trim(), cuts.iter().enumerate().map(clause).collect())
}

/// Like [`clauses`], after an expression whose first word may be spelled like a keyword.
pub fn expression_clauses<'a>(
    text: &'a str,
    keywords: &[&'static str],
) -> (&'a str, Vec<Clause<'a>>) {
    let first = text.chars().next().map_or(0, char::len_utf8);
    match clauses(text, keywords) {
        ("", found) if !found.is_empty() => {
            let (rest, found) = clauses(&text[first..], keywords);
            (&text[..first + rest.len()], found)
        }
        cut => cut,
    }
}

/// Splits at the spaces outside quotes and parentheses.
pub fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in unquoted(text) {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if depth == 0 && c.is_ascii_whitespace() {
            words.push(&text[start..at]);
            start = at + 1;
        }
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}

pub fn strip_quotes(text: &str) -> &str {
    let inner = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inner('"').or_else(|| inner('\'')).unwrap_or(text)
}

/// Reads `LINE`, `FILE:LINE`, `FUNCTION`, `FILE:FUNCTION` or, of a host in C++, `CLASS::FUNCTION`.
pub fn location(text: &str) -> Result<Location> {
    let text = strip_quotes(text);
    if text.contains("::") && !text.contains(['.', '/']) {
        return Ok(Location::function(text));
    }
    let (file, last) = match text.rsplit_once(':') {
        Some((file, last)) => (Some(strip_quotes(file.trim()).to_owned()), last.trim()),
        None => (None, text),
    };
    let file = file.filter(|file| !file.is_empty());
    if let Ok(line @ 1..) = last.parse() {
        return Ok(Location::Line { file, line });
    }
    let name = last.trim_end_matches("()");
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    ensure!(is_name, "\"{text}\" is no location: give LINE, FILE:LINE or the name of a function.");
    Ok(Location::Function { file, name: name.into() })
}

/// Splits `/x rest` into `x` and `rest`.
pub fn letters(text: &str) -> (&str, &str) {
    let Some(text) = text.strip_prefix('/') else { return ("", text) };
    let end = text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len());
    (&text[..end], text[end..].trim())
}

pub fn format(letter: &str) -> Result<Format> {
    Ok(match letter {
        "" | "s" => Format::Natural,
        "x" | "a" => Format::Hex,
        "z" => Format::PaddedHex,
        "d" => Format::Signed,
        "u" => Format::Unsigned,
        "o" => Format::Octal,
        "t" => Format::Binary,
        "c" => Format::Char,
        "f" => Format::Float,
        _ => bail!("Undefined output format \"{letter}\". Use x, z, d, u, o, t, c or f."),
    })
}

/// A count, which is one if it is left out.
pub fn count(text: &str) -> Result<u64> {
    if text.is_empty() { Ok(1) } else { number(text) }
}

pub fn number<T: std::str::FromStr>(text: &str) -> Result<T> {
    ensure!(!text.is_empty(), "Argument required (a number).");
    text.parse().ok().with_context(|| format!("Invalid number \"{text}\"."))
}

/// Reads a list such as `1 3-5`.
pub fn ranges(text: &str) -> Result<Vec<std::ops::RangeInclusive<u32>>> {
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        Ok(number(first)?..=number(last)?)
    };
    text.split_whitespace().map(range).collect()
}

pub fn required<'a>(text: &'a str, what: &str) -> Result<&'a str> {
    ensure!(!text.is_empty(), "Argument required ({what}).");
    Ok(text)
}

pub fn nothing(text: &str) -> Result<()> {
    ensure!(text.is_empty(), "This command takes no argument, but got \"{text}\".");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_are_found_only_where_they_end_something() {
        let words = ["item", "group", "if"];
        assert_eq!(
            clauses("my kernels/a.cl:8 item 1,2 if(group > 3) || item if", &words),
            ("my kernels/a.cl:8", vec![("item", "1,2"), ("if", "(group > 3) || item if")])
        );
        assert_eq!(clauses("\"an item here.cl\":3", &words), ("\"an item here.cl\":3", vec![]));
        assert_eq!(
            expression_clauses("group + item group 2", &words),
            ("group + item", vec![("group", "2")])
        );
    }
}
