//! `#if` and its relatives: which lines are compiled, and a record of those that are not.

use oclemu_source::{Excluded, Span};

use crate::directives::Directive;
use crate::preprocessor::{Preprocessor, starts_directive};
use crate::{Interner, Punct, Symbol, Token};

/// An `#if` whose `#endif` is still to come.
pub(crate) struct Conditional {
    pub opening: Span,
    seen_else: bool,
}

impl Preprocessor<'_> {
    pub fn open_conditional(&mut self, directive: Directive) {
        self.reader().conditionals.push(Conditional { opening: directive.span, seen_else: false });
        if !self.branch_holds(directive) {
            self.skip_branches(directive.span, false);
        }
    }

    /// Meets an `#elif` or `#else` at the end of the branch that was compiled.
    pub fn end_taken_branch(&mut self, directive: Directive) {
        if self.begin_branch(directive) {
            self.skip_branches(directive.span, true);
        }
    }

    pub fn close_conditional(&mut self, directive: Directive) {
        self.warn_of_extra_tokens(directive, 0);
        if self.reader().conditionals.pop().is_none() {
            self.error(directive.span, "`#endif` without `#if`");
        }
    }

    /// Checks the place of an `#elif` or `#else`. Returns whether it has an `#if`.
    fn begin_branch(&mut self, directive: Directive) -> bool {
        let name = self.spelling(&directive.name).to_owned();
        let Some(conditional) = self.reader().conditionals.last_mut() else {
            self.error(directive.span, format!("`#{name}` without `#if`"));
            return false;
        };
        if std::mem::replace(&mut conditional.seen_else, name == "else") {
            self.error(directive.span, format!("`#{name}` after `#else`"));
        }
        if name == "else" {
            self.warn_of_extra_tokens(directive, 0);
        } else if name != "elif" {
            self.warn("c2x-extensions", directive.span, format!("`#{name}` belongs to C23"));
        }
        true
    }

    fn branch_holds(&mut self, directive: Directive) -> bool {
        let wanted = match self.spelling(&directive.name) {
            "else" => return true,
            "if" | "elif" => return self.evaluate_condition(directive),
            name => !name.ends_with("ndef"),
        };
        let name = self.sole_macro_name(directive);
        name.is_some_and(|name| self.macros.get(name.symbol, self.names).is_some() == wanted)
    }

    /// Skips to the next branch that holds or, if one was `taken` already, to the `#endif`.
    fn skip_branches(&mut self, mut opening: Span, taken: bool) {
        loop {
            let start = self.next_line_start(opening);
            let reader = self.readers.last_mut().expect("a directive has just been read");
            let rest = &reader.lexed.tokens[reader.next..];
            let length = end_of_branch(rest, self.names).unwrap_or(rest.len());
            let misspelt = misspelt_elif(&rest[..length], self.names).map(|name| Span {
                start: reader.base + name.span.start,
                end: reader.base + name.span.end,
            });
            reader.next += length;
            let line = reader.take_line();
            let Some(directive) = Directive::new(&line) else { return };
            let text = self.sources.file(reader.file);
            let end = reader.base + text.start_of_line_at(directive.span.start - reader.base);
            let start = reader.base + start;
            self.sources.exclude(Excluded { text: Span { start, end }, directive: opening });
            if let Some(span) = misspelt {
                self.warn("unknown-directives", span, "unknown directive; did you mean `#elif`?");
            }
            if self.spelling(&directive.name) == "endif" {
                return self.close_conditional(directive);
            }
            if self.begin_branch(directive) && !taken && self.branch_holds(directive) {
                return;
            }
            opening = directive.span;
        }
    }
}

/// The index of the `#elif`, `#else` or `#endif` line that ends the branch that the tokens are in.
fn end_of_branch(tokens: &[Token], names: &Interner) -> Option<usize> {
    let mut depth = 0_usize;
    tokens.windows(2).position(|pair| {
        if starts_directive(&pair[0]) && !pair[1].starts_line {
            match pair[1].spelling(names) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "elif" | "elifdef" | "elifndef" | "else" | "endif" if depth == 0 => return true,
                "endif" => depth -= 1,
                _ => {}
            }
        }
        false
    })
}

/// Skipped lines may hold anything, but one that was meant to end the skipping hides code.
fn misspelt_elif(tokens: &[Token], names: &Interner) -> Option<Token> {
    let is_misspelt = |pair: &&[Token]| {
        starts_directive(&pair[0]) && matches!(pair[1].spelling(names), "elsif" | "elseif")
    };
    tokens.windows(2).find(is_misspelt).map(|pair| pair[1])
}

/// The macro whose definition makes a whole file empty, if it has the form of an include guard.
pub(crate) fn include_guard(tokens: &[Token], names: &Interner) -> Option<Symbol> {
    let first_line = 1 + tokens.iter().skip(1).position(|token| token.starts_line)?;
    let (opening, rest) = tokens.split_at(first_line);
    let is_parenthesis = |token: &&Token| token.is(Punct::LeftParen) || token.is(Punct::RightParen);
    let words = opening.iter().filter(|token| !is_parenthesis(token));
    let words: Vec<_> = words.map(|token| token.spelling(names)).collect();
    let (["#", "ifndef", name] | ["#", "if", "!", "defined", name]) = words[..] else {
        return None;
    };
    match &rest[end_of_branch(rest, names)?..] {
        [_, last] if last.spelling(names) == "endif" => names.get(name),
        _ => None,
    }
}
