//! Commands for the user to paste into a shell.

use std::borrow::Cow;

/// `word` as a POSIX shell must be given it. Lists such as `640,480` stay bare, to be read easily.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| quote(word.as_ref()).into_owned()).collect();
    words.join(" ")
}
