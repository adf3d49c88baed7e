//! Scanning what the user typed.

/// The characters outside string and character literals, with their offsets.
pub fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> + Clone {
    let (mut quote, mut escaped) = (None, false);
    text.char_indices().filter(move |&(_, c)| {
        let inside = quote.is_some();
        match (quote, c) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == c => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            _ => {}
        }
        !inside && quote.is_none()
    })
}
