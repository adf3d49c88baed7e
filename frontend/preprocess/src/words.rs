//! Splits build options into words.
//!
//! Drivers agree on spaces and double quotes, and leave single quotes to the compiler. Options that
//! people type also use a shell's single quotes, so those group text unless they are an apostrophe
//! or make a character constant.

use crate::OptionsError;

pub(crate) fn split(text: &str) -> Result<Vec<String>, OptionsError> {
    let mut words: Vec<String> = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let is_macro = rest.starts_with("-D") || words.last().is_some_and(|last| last == "-D");
        words.push(take_word(&mut rest, is_macro)?);
        rest = rest.trim_start();
    }
    Ok(words)
}

fn take_word(rest: &mut &str, is_macro: bool) -> Result<String, OptionsError> {
    let (mut word, mut follows_quote) = (String::new(), false);
    while let Some(first) = rest.chars().next().filter(|first| !first.is_whitespace()) {
        let after = &rest[first.len_utf8()..];
        let is_value = is_macro && word.contains('=') && !follows_quote;
        let may_hold_spaces =
            follows_quote || is_value || matches!(word.as_str(), "" | "-D" | "-I");
        // On Windows a backslash is part of a path, but in a macro and in a shell's `'\''`.
        let has_escapes = !cfg!(windows) || is_macro || follows_quote;
        follows_quote = false;
        *rest = match first {
            '"' => {
                follows_quote = true;
                take_double_quoted(after, has_escapes, &mut word)?
            }
            '\'' if is_value && let Some(length) = character_constant(rest) => {
                word += &rest[..length];
                &rest[length..]
            }
            '\'' if let Some((quoted, after)) = after.split_once('\'')
                && (may_hold_spaces || !quoted.contains(char::is_whitespace)) =>
            {
                follows_quote = true;
                word += quoted;
                after
            }
            // Before a letter or a digit, a backslash belongs to a Windows path.
            '\\' if has_escapes
                && let Some(next) = after.chars().next().filter(|it| !it.is_alphanumeric()) =>
            {
                // A shell writes a single quote within quotes as `'\''`.
                follows_quote = next == '\'';
                word.extend((next != '\n').then_some(next));
                &after[next.len_utf8()..]
            }
            _ => {
                word.push(first);
                after
            }
        };
    }
    Ok(word)
}

/// Adds the text up to the closing quote to a word, and gives what follows.
fn take_double_quoted<'a>(
    text: &'a str,
    has_escapes: bool,
    word: &mut String,
) -> Result<&'a str, OptionsError> {
    let mut characters = text.chars();
    loop {
        match characters.next().ok_or(OptionsError::UnclosedQuote)? {
            '"' => return Ok(characters.as_str()),
            '\\' if has_escapes && characters.as_str().starts_with(['"', '\\', '$', '`']) => {
                word.extend(characters.next());
            }
            other => word.push(other),
        }
    }
}

/// The length of the constant, such as `'a'` or `'\n'`, that a text starts with.
fn character_constant(text: &str) -> Option<usize> {
    let inner = &text[1..];
    let length = match inner.strip_prefix('\\') {
        Some(escape) => {
            let first = escape.chars().next()?.len_utf8();
            1 + first + escape[first..].find(|it: char| !it.is_ascii_hexdigit())?
        }
        None => inner.chars().next().filter(|&it| it != '\'')?.len_utf8(),
    };
    inner[length..].starts_with('\'').then_some(length + 2)
}
