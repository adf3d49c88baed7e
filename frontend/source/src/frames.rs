//! What a compiler's debug information adds to a span: the calls that it was inlined through, and
//! whether it lies in a library.

use std::num::NonZeroU32;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{FileId, SourceMap, Span};

#[derive(Clone, Debug, Default)]
pub(crate) struct Frames {
    /// For a span in an inlined function, that function's name and the call.
    inlined: FxHashMap<Span, (Arc<str>, Span)>,
    libraries: FxHashSet<FileId>,
}

impl SourceMap {
    /// A span of the same text that equals no other.
    pub fn distinct(&mut self, span: Span) -> Span {
        let expansion = self.begin_expansion("".into(), Span { start: 0, end: 1 });
        self.expanded(expansion, span, Some(NonZeroU32::MIN))
    }

    /// The span that text of `function` has where the function is inlined at `call`.
    pub fn inlined(&mut self, span: Span, function: Arc<str>, call: Span) -> Span {
        let span = self.distinct(span);
        self.frames.inlined.insert(span, (function, call));
        span
    }

    /// Each function's name and the place in it, innermost first, for a span in the code of
    /// `function`.
    pub fn frames<'a>(
        &'a self,
        function: &'a str,
        span: Span,
    ) -> impl Iterator<Item = (&'a str, Span)> {
        let call = |span: &Span| self.frames.inlined.get(span);
        let spans = std::iter::successors(Some(span), move |span| Some(call(span)?.1));
        spans.map(move |span| (call(&span).map_or(function, |(name, _)| name), span))
    }

    /// Says that the user did not write a file.
    pub fn mark_library(&mut self, file: FileId) {
        self.frames.libraries.insert(file);
    }

    pub fn is_library(&self, span: Span) -> bool {
        let libraries = &self.frames.libraries;
        !libraries.is_empty() && self.line(span).is_some_and(|(file, _)| libraries.contains(&file))
    }

    /// The innermost place of a call stack that the user wrote, or else the innermost of all.
    pub fn users_place(&self, stack: impl IntoIterator<Item = Span>) -> Span {
        let mut spans =
            stack.into_iter().flat_map(|span| self.frames("", span)).map(|it| it.1).peekable();
        let innermost = spans.peek().copied().unwrap_or_default();
        spans.find(|&span| !self.is_library(span)).unwrap_or(innermost)
    }
}
