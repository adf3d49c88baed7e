//! The preprocessor's state, its limits, and the reading of tokens from files.
//!
//! The work is done in `expand` (macros), `directives`, `conditionals` and `includes`, each of which
//! adds methods to [`Preprocessor`].

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use oclemu_source::{Diagnostic, FileId, InclusionId, SourceMap, Span};
use rustc_hash::FxHashMap;

use crate::conditionals::Conditional;
use crate::definition::Macro;
use crate::expand::Rescan;
use crate::includes::Search;
use crate::lexer::{Lexed, Oddity, lex};
use crate::lines::Presumed;
use crate::macros::MacroTable;
use crate::{Folder, Interner, Preprocessed, Punct, Symbol, Token};

/// How many tokens one translation unit may read, copy and make.
pub(crate) const MAX_TOKENS: usize = 20_000_000;
/// A long token of the result counts once more for each stretch of this many bytes.
const BYTES_PER_TOKEN: usize = 32;
/// How deep macro arguments, and the operators of `#if`, may nest.
const MAX_NESTING: usize = 1024;
/// Of errors, and of each kind of warning.
const MAX_DIAGNOSTICS: usize = 100;

/// A file that is being read.
pub(crate) struct Reader {
    pub lexed: Rc<Lexed>,
    /// The index of the next token.
    pub next: usize,
    pub file: FileId,
    pub inclusion: InclusionId,
    pub base: u32,
    /// The file's own folder, and the folder of the search path that it was found through.
    pub folder: PathBuf,
    pub found_in: Option<Folder>,
    pub conditionals: Vec<Conditional>,
    pub presumed: Presumed,
}

impl Reader {
    pub fn peek(&self) -> Option<Token> {
        let token = self.lexed.tokens.get(self.next)?;
        let span = Span { start: self.base + token.span.start, end: self.base + token.span.end };
        Some(Token { span, ..*token })
    }

    fn take(&mut self) -> Option<Token> {
        self.peek().inspect(|_| self.next += 1)
    }

    /// Takes a directive, given that its `#` is the next token.
    pub fn take_line(&mut self) -> Vec<Token> {
        let mut line = Vec::from_iter(self.take());
        while let Some(token) = self.peek().filter(|token| !token.starts_line) {
            line.push(token);
            self.next += 1;
        }
        line
    }
}

pub(crate) fn starts_directive(token: &Token) -> bool {
    token.starts_line && token.is(Punct::Hash)
}

pub(crate) struct Preprocessor<'a> {
    pub sources: &'a mut SourceMap,
    pub names: &'a mut Interner,
    pub macros: MacroTable,
    pub search: Search<'a>,
    /// The file being read, after those that include it.
    pub readers: Vec<Reader>,
    pub rescan: Rescan,
    pub counter: u32,
    /// The definitions that `#pragma push_macro` has set aside.
    pub pushed_macros: FxHashMap<Symbol, Vec<Option<Arc<Macro>>>>,
    /// The files that `#line` has named, and whether each was found.
    pub line_files: FxHashMap<String, (FileId, bool)>,
    pub result: Preprocessed,
    lexed: FxHashMap<FileId, Rc<Lexed>>,
    tokens_spent: usize,
    nesting: usize,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        sources: &'a mut SourceMap,
        names: &'a mut Interner,
        macros: MacroTable,
        search: Search<'a>,
    ) -> Self {
        Self {
            sources,
            names,
            macros,
            search,
            readers: Vec::new(),
            rescan: Rescan::default(),
            counter: 0,
            pushed_macros: FxHashMap::default(),
            line_files: FxHashMap::default(),
            result: Preprocessed::default(),
            lexed: FxHashMap::default(),
            tokens_spent: 0,
            nesting: 0,
        }
    }

    /// Reads the open files to their ends.
    pub fn run(mut self) -> Preprocessed {
        let mut tokens = Vec::with_capacity(self.tokens_spent.min(MAX_TOKENS));
        while !self.readers.is_empty() && !self.result.aborted {
            match self.next_expanded() {
                Some(token) => {
                    self.spend(self.names[token.symbol].len() / BYTES_PER_TOKEN, token.span);
                    tokens.push(token);
                }
                None => self.close_file(),
            }
        }
        self.reconstruct_line_files();
        let warnings = self.search_path_warnings();
        self.result.diagnostics.splice(..0, warnings);
        Preprocessed { tokens, macros: self.macros.history, ..self.result }
    }

    pub fn lexed(&mut self, file: FileId) -> Rc<Lexed> {
        let lex_file = || Rc::new(lex(&self.sources.file(file).text, self.names));
        self.lexed.entry(file).or_insert_with(lex_file).clone()
    }

    /// Gives a file its positions. Reading starts when the result is pushed on `readers`.
    pub fn open(&mut self, file: FileId, folder: PathBuf, at: Option<Span>) -> Option<Reader> {
        let Some(inclusion) = self.sources.include(file, at) else {
            let message = "the included text passes the limit of 2 GiB";
            self.abort(Diagnostic::error(at.unwrap_or_default(), message));
            return None;
        };
        let lexed = self.lexed(file);
        let source = self.sources.file(file);
        if lexed.has_control && source.text.trim_end_matches('\0').contains('\0') {
            let message = format!("`{}` holds binary data, not OpenCL C text", source.name);
            self.abort(Diagnostic::error(at.unwrap_or_default(), message));
        }
        self.spend(lexed.tokens.len(), at.unwrap_or_default());
        Some(Reader {
            lexed,
            next: 0,
            file,
            inclusion,
            base: self.sources.base(inclusion),
            folder,
            found_in: None,
            conditionals: Vec::new(),
            presumed: Presumed::default(),
        })
    }

    fn close_file(&mut self) {
        let Some(reader) = self.readers.pop().filter(|_| !self.result.aborted) else { return };
        if let Some(start) = reader.lexed.open_comment.map(|offset| reader.base + offset) {
            let span = Span { start, end: start + 2 };
            self.abort(Diagnostic::error(span, "this comment is never closed"));
        }
        for Oddity { offset, code, message } in reader.lexed.oddities.take() {
            let start = reader.base + offset;
            let mut excluded = self.sources.excluded().iter();
            if !excluded.any(|it| (it.text.start..it.text.end).contains(&start)) {
                self.warn(code, Span { start, end: start + 1 }, message);
            }
        }
        for conditional in reader.conditionals {
            self.error(conditional.opening, "this conditional has no `#endif`");
        }
    }

    pub fn reader(&mut self) -> &mut Reader {
        self.readers.last_mut().expect("directives and macros are met only while a file is open")
    }

    /// The next token of the current file, after carrying out the directives before it.
    pub fn next_from_file(&mut self) -> Option<Token> {
        while !self.result.aborted {
            let reader = self.readers.last_mut()?;
            if !starts_directive(&reader.peek()?) {
                return reader.take();
            }
            let line = reader.take_line();
            if let Some(pragma) = self.directive(&line) {
                return Some(pragma);
            }
        }
        None
    }

    pub fn spelling(&self, token: &Token) -> &str {
        token.spelling(self.names)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        let diagnostics = &mut self.result.diagnostics;
        if self.result.aborted {
            return;
        }
        let alike = diagnostics.iter().filter(|earlier| earlier.code == diagnostic.code);
        if alike.count() < MAX_DIAGNOSTICS {
            diagnostics.push(diagnostic);
        } else if diagnostic.is_error() {
            self.abort(
                diagnostic.with_note("there are too many messages, so the build stops here"),
            );
        }
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::error(span, message));
    }

    pub fn warn(&mut self, code: &'static str, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::warning(span, message).with_code(code));
    }

    /// Reports an error after which nothing more is read.
    pub fn abort(&mut self, diagnostic: Diagnostic) {
        if !std::mem::replace(&mut self.result.aborted, true) {
            self.result.diagnostics.push(diagnostic);
        }
    }

    /// Counts work against the limit. Returns whether to go on.
    pub fn spend(&mut self, tokens: usize, at: Span) -> bool {
        self.tokens_spent += tokens;
        if self.tokens_spent > MAX_TOKENS && !self.result.aborted {
            let millions = MAX_TOKENS / 1_000_000;
            let message = format!("preprocessing passes the limit of {millions} million tokens");
            self.abort(Diagnostic::error(self.sources.written(at), message));
        }
        !self.result.aborted
    }

    /// Runs one level of a recursion, within the limit and with enough stack.
    pub fn nested<T>(&mut self, at: Span, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.nesting == MAX_NESTING {
            let message = format!("this is nested deeper than the limit of {MAX_NESTING} levels");
            self.abort(Diagnostic::error(self.sources.written(at), message));
            return None;
        }
        self.nesting += 1;
        let result = stacker::maybe_grow(32 << 10, 1 << 20, || work(self));
        self.nesting -= 1;
        Some(result)
    }
}
