//! Positions inside macro expansions, and the way back from them to written text.
//!
//! Each token that an expansion yields takes one position, which records where it was copied from.

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use crate::{SourceMap, Span};

/// Positions from here on stand for expanded tokens, and those below for bytes of files.
pub(crate) const FIRST_EXPANDED: u32 = 1 << 31;

/// One expansion of a macro. Later expansions have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpansionId(u32);

/// One step in the making of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MacroUse<'a> {
    pub name: &'a str,
    /// The text in the macro's definition, or [`Span::NONE`] for a predefined macro.
    pub definition: Span,
    /// The use of the macro.
    pub site: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Expansions {
    uses: Vec<Use>,
    tokens: Vec<Copied>,
}

#[derive(Clone, Debug)]
struct Use {
    name: Arc<str>,
    site: Span,
    /// Where the site was written, once asked: a chain of macros is then walked only once.
    written: OnceLock<Span>,
}

#[derive(Clone, Copy, Debug)]
struct Copied {
    from: Span,
    expansion: ExpansionId,
    /// Set for a token of an argument: which use of a parameter in the macro's body it replaces.
    substitution: Option<NonZeroU32>,
}

impl Expansions {
    fn token(&self, position: u32) -> Option<Copied> {
        self.tokens.get(position.checked_sub(FIRST_EXPANDED)? as usize).copied()
    }

    fn ends(&self, span: Span) -> (Option<Copied>, Option<Copied>) {
        (self.token(span.start), self.token(span.end.saturating_sub(1)))
    }

    fn site(&self, token: Copied) -> Span {
        self.uses[token.expansion.0 as usize].site
    }

    /// The use of a macro, if the step from `span` to `outer` leaves its definition.
    fn use_left(&self, span: Span, outer: Span) -> Option<&Use> {
        let (Some(first), Some(last)) = self.ends(span) else { return None };
        let used = &self.uses[first.expansion.0 as usize];
        (first.expansion == last.expansion && outer == used.site).then_some(used)
    }

    /// One step towards written text: into the argument that holds the whole span, or else out to
    /// the use of the macro that was expanded last.
    fn step_out(&self, span: Span) -> Option<Span> {
        Some(match self.ends(span) {
            (None, None) => return None,
            (Some(first), Some(last)) if first.expansion == last.expansion => {
                let in_argument =
                    first.substitution.is_some() && first.substitution == last.substitution;
                if in_argument { first.from.to(last.from) } else { self.site(first) }
            }
            (Some(first), last) if last.is_none_or(|last| last.expansion < first.expansion) => {
                self.site(first).to(span)
            }
            (_, last) => span.to(self.site(last?)),
        })
    }
}

impl SourceMap {
    /// The smallest stretch of a file that covers the span.
    pub fn written(&self, mut span: Span) -> Span {
        let mut unknown = Vec::new();
        while let Some(outer) = self.expansions.step_out(span) {
            let written = self.expansions.use_left(span, outer).map(|used| &used.written);
            let known = written.and_then(OnceLock::get);
            unknown.extend(written.filter(|_| known.is_none()));
            span = known.copied().unwrap_or(outer);
        }
        unknown.into_iter().fold(span, |span, written| *written.get_or_init(|| span))
    }

    /// The macros whose definitions hold the span, innermost first.
    pub fn macro_chain(&self, mut span: Span) -> Vec<MacroUse<'_>> {
        let mut chain = Vec::new();
        while let Some(outer) = self.expansions.step_out(span) {
            if let Some(Use { name, .. }) = self.expansions.use_left(span, outer) {
                let definition = self.expansions.in_definition(span);
                chain.push(MacroUse { name, definition, site: outer });
            }
            span = outer;
        }
        chain
    }

    /// Records a use of a macro.
    pub fn begin_expansion(&mut self, name: Arc<str>, site: Span) -> ExpansionId {
        self.expansions.uses.push(Use { name, site, written: OnceLock::new() });
        ExpansionId(self.expansions.uses.len() as u32 - 1)
    }

    /// The span of a token that an expansion copies from its macro's body, or from an argument in
    /// place of one use of a parameter.
    pub fn expanded(
        &mut self,
        expansion: ExpansionId,
        from: Span,
        substitution: Option<NonZeroU32>,
    ) -> Span {
        let start = FIRST_EXPANDED + self.expansions.tokens.len() as u32;
        self.expansions.tokens.push(Copied { from, expansion, substitution });
        Span { start, end: start + 1 }
    }
}

impl Expansions {
    /// The part of a macro's definition that a span within one expansion was copied from.
    fn in_definition(&self, span: Span) -> Span {
        let mut from_body = (span.start..span.end)
            .filter_map(|position| self.token(position))
            .filter(|token| token.substitution.is_none());
        match (from_body.next(), from_body.next_back()) {
            (Some(first), last) => first.from.to(last.unwrap_or(first).from),
            (None, _) => Span::NONE,
        }
    }
}
