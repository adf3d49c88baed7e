//! Puts a syntax error into words, and chooses how to get past it.

use std::ops::Range;

use oclemu_preprocess::{Preprocessed, TokenKind};
use oclemu_source::{Diagnostic, SourceMap, Span};

use crate::UNSUPPORTED;
use crate::ast::Primitive;
use crate::builder::Builder;
use crate::repair::{Repair, opening_bracket, statement_around};
use crate::scopes::Meaning;
use crate::terminal::Terminal;

const SCALAR_TYPES: &[&str] = &[
    "bool", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float",
    "double",
];
const OTHER_DECLARATION_WORDS: &[&str] = &[
    "void",
    "unsigned",
    "size_t",
    "event_t",
    "sampler_t",
    "image1d_t",
    "image2d_t",
    "image3d_t",
    "const",
    "static",
    "inline",
    "struct",
    "typedef",
    "kernel",
    "global",
    "local",
    "constant",
    "private",
    "restrict",
    "volatile",
    "__kernel",
    "__global",
    "__local",
    "__constant",
    "__private",
    "read_only",
    "write_only",
    "return",
];

/// The place where the parser stopped.
pub(crate) struct Failure<'a> {
    pub builder: &'a Builder<'a>,
    pub unit: &'a Preprocessed,
    pub sources: &'a SourceMap,
    /// The index of the lexeme that no rule takes, which at the end of the input is their count.
    pub at: usize,
    /// The terminals that could have come, as the grammar spells them.
    pub expected: Vec<String>,
}

impl Failure<'_> {
    pub fn explain(&self) -> (Diagnostic, Repair) {
        let statement = statement_around(self.builder.lexemes, self.at);
        let in_statement = statement.start..(self.at + 1).min(self.builder.lexemes.len());
        if let Some(error) =
            in_statement.filter_map(|at| self.unsupported(at)).next().or_else(|| self.stray())
        {
            return (error, Repair::Remove(statement));
        }
        if self.lacks_only_its_type(&statement) {
            let warning =
                Diagnostic::warning(self.span(self.at), "this has no type, so it is `int`");
            return (warning.with_code("implicit-int"), Repair::InsertInt);
        }
        if let Some(at) = self.misused_as_type() {
            return (
                self.unknown_type(at),
                Repair::AssumeType(self.builder.symbol(at as u32), statement),
            );
        }
        let between_statements = self.expects("\"return\"") || self.expects("\"_Static_assert\"");
        if self.expects("\";\"") && !between_statements && self.at > 0 && self.starts_line() {
            let message = format!("expected `;` before {}", self.found());
            let error =
                Diagnostic::error(self.span(self.at - 1), message).with_label("put `;` after this");
            return (error, Repair::InsertSemicolon);
        }
        (self.unexpected(), Repair::Remove(statement))
    }

    /// As in `const n = 4;`, which C89 allows.
    fn lacks_only_its_type(&self, statement: &Range<usize>) -> bool {
        use Terminal::*;
        let is_modifier =
            |at| matches!(self.terminal(at), Some(Qualifier(_) | Storage(_) | Inline));
        self.expected == ["TYPE"]
            && statement.start < self.at
            && (statement.start..self.at).all(is_modifier)
            && matches!(self.terminal(self.at + 1), Some(Assign | LeftParen | LeftBracket))
    }

    fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|expected| expected == terminal)
    }

    fn terminal(&self, at: usize) -> Option<Terminal> {
        self.builder.lexemes.get(at).map(|lexeme| lexeme.terminal)
    }

    fn span(&self, at: usize) -> Span {
        self.builder.lexemes.get(at).map_or(self.unit.end, |lexeme| lexeme.span)
    }

    fn text(&self, at: usize) -> &str {
        let token =
            self.builder.lexemes.get(at).map(|lexeme| &self.unit.tokens[lexeme.token as usize]);
        token.map_or("", |token| token.spelling(self.builder.names))
    }

    fn found(&self) -> String {
        match self.terminal(self.at) {
            Some(_) => format!("`{}`", self.text(self.at)),
            None => "the end of the text".to_owned(),
        }
    }

    fn starts_line(&self) -> bool {
        let line = |at| self.sources.line(self.span(at));
        matches!(self.terminal(self.at), None | Some(Terminal::RightBrace))
            || line(self.at) != line(self.at - 1)
    }

    /// Names a feature of another language, if a lexeme belongs to one.
    fn unsupported(&self, at: usize) -> Option<Diagnostic> {
        let feature = match self.text(at) {
            "__asm" | "__asm__" if at == self.at => "inline assembly is",
            "_Complex" | "__complex__" | "_Imaginary" => "complex numbers are",
            "__int128" => "128-bit integers are",
            ":" if self.text(at + 1) == ":" => "C++ is",
            _ if !self.is_unknown_name(at) => return None,
            "asm" => "inline assembly is",
            "__block" => "`__block` variables, which OpenCL C lacks, are",
            "_BitInt" | "_ExtInt" => "integers of a chosen width are",
            "template" | "class" | "namespace" | "using" | "constexpr" if at + 1 >= self.at => {
                "C++ is"
            }
            "__global__" | "__device__" | "__shared__" => "CUDA is",
            _ => return None,
        };
        let error = Diagnostic::error(self.span(at), format!("{feature} not supported"));
        Some(error.with_code(UNSUPPORTED))
    }

    fn stray(&self) -> Option<Diagnostic> {
        let token = self.unit.tokens[self.builder.lexemes.get(self.at)?.token as usize];
        let first = self.text(self.at).chars().next().filter(|_| token.kind == TokenKind::Stray)?;
        let message = match first {
            '"' => "this string is missing its closing `\"`".to_owned(),
            '\'' => "this character constant is missing its closing `'`".to_owned(),
            _ if first.is_ascii_graphic() => format!("stray `{first}` in the program"),
            _ => format!(
                "stray `{}` (U+{:04X}) in the program",
                first.escape_debug(),
                u32::from(first)
            ),
        };
        Some(Diagnostic::error(token.span, message))
    }

    fn is_unknown_name(&self, at: usize) -> bool {
        self.terminal(at) == Some(Terminal::Name)
            && self.builder.meaning(self.builder.symbol(at as u32)) == Meaning::Unknown
    }

    /// The undeclared name that stands where a type would make sense.
    fn misused_as_type(&self) -> Option<usize> {
        use Terminal::*;
        if self.expected == ["TYPE"] {
            return Some(self.at);
        }
        // As in `flaot x;`, `(flaot) x` and `(flaot *) p`.
        let between = |at: &usize| matches!(self.terminal(*at), Some(Star | RightParen));
        let at = (0..self.at).rev().find(|at| !between(at))?;
        let before = at.checked_sub(1).and_then(|before| self.terminal(before));
        let fits = match (before, self.terminal(at + 1), self.terminal(self.at)) {
            (Some(LeftParen), Some(RightParen), Some(Name | Number)) => !self.starts_line(),
            (Some(LeftParen), Some(Star), Some(RightParen)) => true,
            (None | Some(Semicolon | LeftBrace | RightBrace | LeftParen), Some(next), _) => {
                matches!(next, Name | Qualifier(_) | Primitive(_) | Number) && !self.starts_line()
            }
            _ => false,
        };
        (fits && self.is_unknown_name(at)).then_some(at)
    }

    fn unknown_type(&self, at: usize) -> Diagnostic {
        let name = self.text(at);
        if matches!(
            self.terminal(at + 1),
            Some(Terminal::LeftParen | Terminal::Assign | Terminal::Semicolon)
        ) {
            return Diagnostic::error(self.span(at), format!("expected a type before `{name}`"))
                .with_note(
                    "outside a function there can only be declarations, and each needs a type",
                );
        }
        let error = Diagnostic::error(self.span(at), format!("unknown type name `{name}`"));
        if self
            .builder
            .ast
            .borrow()
            .records
            .iter()
            .any(|r| r.tag.is_some_and(|tag| tag.symbol == self.builder.symbol(at as u32)))
        {
            return error.with_help(format!("a tag needs its keyword, as in `struct {name}`"));
        }
        match self.similar_word(name) {
            Some(similar) => error.with_help(format!("did you mean `{similar}`?")),
            None => error,
        }
    }

    fn similar_word(&self, name: &str) -> Option<String> {
        let scopes = self.builder.scopes.borrow();
        let typedefs = scopes.typedefs().map(|typedef| self.builder.names[typedef].to_owned());
        let widths = ["", "2", "3", "4", "8", "16"];
        let numeric =
            SCALAR_TYPES.iter().flat_map(|scalar| widths.map(|width| format!("{scalar}{width}")));
        let others = OTHER_DECLARATION_WORDS.iter().map(|&word| word.to_owned());
        let near = typedefs
            .chain(numeric)
            .chain(others)
            .filter(|word| word.len() <= 100 && word.len().abs_diff(name.len()) <= 2);
        let (distance, word) =
            near.map(|word| (strsim::osa_distance(name, &word), word)).min_by_key(|pair| pair.0)?;
        (1..=name.len().div_ceil(3).min(3)).contains(&distance).then_some(word)
    }

    fn unexpected(&self) -> Diagnostic {
        let wanted = self.wanted();
        let found = match self.terminal(self.at) {
            Some(Terminal::Name) if self.expected == ["VARIABLE"] => {
                format!("the type {}", self.found())
            }
            Some(terminal)
                if terminal != Terminal::Name
                    && Terminal::of_word(self.text(self.at)) == terminal =>
            {
                format!("the keyword {}", self.found())
            }
            _ => self.found(),
        };
        let error =
            Diagnostic::error(self.span(self.at), format!("expected {wanted}, found {found}"));
        match opening_bracket(self.builder.lexemes, self.at) {
            Some(open)
                if wanted.ends_with(")`") || wanted.ends_with("]`") || wanted.ends_with("}`") =>
            {
                error.with_related(
                    self.span(open),
                    format!("this `{}` is still open", self.text(open)),
                )
            }
            _ if self.terminal(self.at) == Some(Terminal::LeftBrace)
                && self.follows_parameters() =>
            {
                error.with_help(
                    "a function cannot be defined inside another; is a `}` missing above?",
                )
            }
            _ if wanted == "a name"
                && matches!(
                    self.terminal(self.at - 1),
                    Some(
                        Terminal::Qualifier(_)
                            | Terminal::Kernel
                            | Terminal::Primitive(Primitive::Half)
                    )
                ) =>
            {
                error.with_note(format!(
                    "`{}` is a keyword, so it cannot be a name",
                    self.text(self.at - 1)
                ))
            }
            _ => error,
        }
    }

    fn follows_parameters(&self) -> bool {
        self.expects("\"=\"") && self.expects("\"__attribute__\"") && self.text(self.at - 1) == ")"
    }

    /// What a programmer would say is missing.
    fn wanted(&self) -> String {
        let at_end = self.terminal(self.at).is_none();
        let kinds = [
            (at_end && self.expects("\"}\""), "`}`"),
            (self.expects("\"return\""), "a statement"),
            (self.expects("NUMBER") || self.expected == ["VARIABLE"], "an expression"),
            (self.expects("\"_Static_assert\""), "a declaration"),
            (self.expects("NAME") && self.expects("PRIMITIVE") && !self.expects("\"*\""), "a type"),
            (self.expects("NAME"), "a name"),
        ];
        if let Some((_, words)) = kinds.into_iter().find(|(applies, _)| *applies) {
            return words.to_owned();
        }
        // Operators can nearly always come, and are rarely what was meant.
        let likely = [";", ":", ")", "]", "}", "while", "(", "{", "="];
        let wanted = likely.into_iter().find(|text| self.expects(&format!("\"{text}\"")));
        match wanted {
            Some("(") | None if self.expects("BINARY") => "an operator".to_owned(),
            Some(text) => format!("`{text}`"),
            None => "something else".to_owned(),
        }
    }
}
