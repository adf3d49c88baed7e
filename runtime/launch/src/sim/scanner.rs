//! The words and headers of a `.sim` file.

use std::path::Path;

use anyhow::{Context, Result, bail};

pub struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, offset: usize) -> Self {
        Self { text, rest: &text[offset..] }
    }

    pub fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// The file, and the line of what was read last.
    pub fn place(&self, path: &Path) -> String {
        format!("{}:{}", path.display(), self.text[..self.offset()].matches('\n').count() + 1)
    }

    /// The text from the next word on, past white space and comments.
    fn upcoming(&self) -> &'a str {
        let mut rest = self.rest.trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        rest
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let rest = Some(self.upcoming()).filter(|rest| !rest.is_empty())?;
        let end = rest.find(|c: char| c.is_whitespace() || c == '#').unwrap_or(rest.len());
        self.rest = &rest[end..];
        Some(&rest[..end])
    }

    /// The next word, unless it begins another entry.
    pub fn value(&mut self) -> Option<&'a str> {
        if self.upcoming().starts_with('<') { None } else { self.word() }
    }

    /// The text between the next `<` and its `>`.
    pub fn header(&mut self) -> Result<&'a str> {
        let Some(inside) = self.upcoming().strip_prefix('<') else {
            match self.word() {
                Some(word) => bail!("expected a header such as <size=4>, not `{word:.40}`"),
                None => bail!("the file ends before its entry"),
            }
        };
        self.rest = inside;
        let end = inside.find(['>', '\n']).filter(|&end| inside[end..].starts_with('>'));
        let end = end.context("the header has no `>` on its line")?;
        self.rest = &inside[end + 1..];
        Ok(&inside[..end])
    }
}
