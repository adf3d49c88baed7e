//! Translation phases 1 to 3: trigraphs, line splices, comments and tokens.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};

use logos::{Lexer, Logos};
use oclemu_source::Span;

use crate::preprocessor::MAX_TOKENS;
use crate::{Interner, Punct, Symbol, Token, TokenKind};

#[derive(Clone, Copy, Logos)]
enum Lexeme {
    #[token("\n")]
    Newline,
    // Hosts often count the NUL that ends their string, and old editors end files with Ctrl-Z.
    #[regex(r"[ \t\x0b\x0c\x00\x1a]+")]
    #[token("//", line_comment)]
    Space,
    /// Holds whether it is closed.
    #[token("/*", block_comment)]
    Comment(bool),
    #[regex(r"[A-Za-z_$][A-Za-z0-9_$]*", rest_of_identifier)]
    Identifier,
    #[regex(r"\.?[0-9]([0-9A-Za-z_.]|[eEpP][+-])*")]
    Number,
    #[regex(r"[LuU]?'([^'\\\n]|\\[^\n])*'")]
    Char,
    #[regex(r#"([LuU]|u8)?"([^"\\\n]|\\[^\n])*""#)]
    String,
    #[regex(r#"'([^'\\\n]|\\[^\n])*|"([^"\\\n]|\\[^\n])*"#)]
    Unclosed,
    #[regex(r"[-+*/%&|^~!<>=?:;,.#()\[\]{}]", punctuator)]
    Punct(Punct),
    #[regex(r"[^\x00-\x7f]")]
    NonAscii,
}

fn line_comment(lexer: &mut Lexer<Lexeme>) {
    let rest = lexer.remainder().as_bytes();
    lexer.bump(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
}

fn block_comment(lexer: &mut Lexer<Lexeme>) -> bool {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    end.is_some()
}

/// Takes in the letters of other scripts.
fn rest_of_identifier(lexer: &mut Lexer<Lexeme>) {
    let rest = lexer.remainder();
    if rest.as_bytes().first().is_some_and(|byte| !byte.is_ascii()) {
        lexer.bump(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    }
}

fn punctuator(lexer: &mut Lexer<Lexeme>) -> Option<Punct> {
    let mut longest = Punct::lexer(&lexer.source()[lexer.span().start..]);
    let punct = longest.next()?.ok()?;
    lexer.bump(longest.span().end - 1);
    Some(punct)
}

/// The tokens of a text, with spans that are offsets into it.
#[derive(Debug, Default)]
pub(crate) struct Lexed {
    pub tokens: Vec<Token>,
    /// Where a comment opens that is never closed.
    pub open_comment: Option<u32>,
    /// A control character stands where a token should.
    pub has_control: bool,
    /// The macro of its include guard, once that has been looked for.
    pub guard: OnceCell<Option<Symbol>>,
    /// Taken when they are reported, so that a header gives them once.
    pub oddities: RefCell<Vec<Oddity>>,
}

/// A place in the text that earns a warning, unless `#if` leaves it out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Oddity {
    pub offset: u32,
    pub code: &'static str,
    pub message: &'static str,
}

const MAX_ODDITIES: usize = 20;

impl Lexed {
    fn note(&mut self, offset: usize, code: &'static str, message: &'static str) {
        let oddities = self.oddities.get_mut();
        if oddities.len() < MAX_ODDITIES {
            oddities.push(Oddity { offset: offset as u32, code, message });
        }
    }

    /// Whether an offset lies in a comment. Between tokens, only a comment has a slash.
    fn is_in_comment(&self, text: &str, offset: u32) -> bool {
        let passed = self.tokens.partition_point(|token| token.span.start <= offset);
        let from = self.tokens[..passed].last().map_or(0, |token| token.span.end);
        text.get(from as usize..offset as usize).is_some_and(|between| between.contains('/'))
    }
}

pub(crate) fn lex(text: &str, names: &mut Interner) -> Lexed {
    let (spliced, gaps) = splice(text);
    let mut lexed = lex_spliced(&spliced, names);
    for gap in gaps.iter().filter(|gap| gap.kind != GapKind::Splice).take(MAX_ODDITIES) {
        let offset = gap.at.saturating_sub(1);
        match gap.kind {
            _ if lexed.is_in_comment(&spliced, offset) => {}
            GapKind::Trigraph => {
                lexed.note(offset as usize, "trigraphs", "this trigraph becomes one character");
            }
            _ => {
                let message = "spaces follow the backslash that continues this line";
                lexed.note(offset as usize, "backslash-newline-escape", message);
            }
        }
    }
    if !gaps.is_empty() {
        let original = |offset: u32| {
            let passed = gaps.partition_point(|gap| gap.at <= offset);
            offset + passed.checked_sub(1).map_or(0, |last| gaps[last].removed)
        };
        for Token { span, .. } in &mut lexed.tokens {
            *span = Span { start: original(span.start), end: original(span.end - 1) + 1 };
        }
        lexed.open_comment = lexed.open_comment.map(original);
        lexed.oddities.get_mut().iter_mut().for_each(|it| it.offset = original(it.offset));
    }
    lexed
}

/// The token that a text spells, if it spells exactly one.
pub(crate) fn single_token(text: &str, names: &mut Interner) -> Option<Token> {
    match lex_spliced(text, names).tokens[..] {
        [token] if token.span.end as usize == text.len() => Some(token),
        _ => None,
    }
}

/// Whether two spellings would be read differently with no space between them.
pub(crate) fn would_merge(left: &str, right: &str) -> bool {
    let joined = [left, right].concat();
    let mut lexer = Lexeme::lexer(&joined);
    lexer.next();
    lexer.span().end != left.len() || joined == ".."
}

fn lex_spliced(text: &str, names: &mut Interner) -> Lexed {
    let mut lexed =
        Lexed { tokens: Vec::with_capacity(MAX_TOKENS.min(text.len() / 4)), ..Lexed::default() };
    let (mut starts_line, mut space_before) = (true, false);
    let mut lexer = Lexeme::lexer(text);
    // Opening a file with more tokens is an error, so the rest need no memory.
    while let Some(lexeme) = lexer.next().filter(|_| lexed.tokens.len() <= MAX_TOKENS) {
        let kind = match lexeme {
            Ok(Lexeme::Identifier) => Some(TokenKind::Identifier),
            Ok(Lexeme::Number) => Some(TokenKind::Number),
            Ok(Lexeme::Char) => Some(TokenKind::Char),
            Ok(Lexeme::String) => Some(TokenKind::String),
            Ok(Lexeme::Punct(punct)) => Some(TokenKind::Punct(punct)),
            Ok(Lexeme::Space) => None,
            Ok(Lexeme::Comment(true)) => {
                let comment = lexer.slice();
                if let Some(at) = comment[2..comment.len() - 2].find("/*") {
                    lexed.note(lexer.span().start + 2 + at, "comment", "`/*` within a comment");
                }
                None
            }
            Ok(Lexeme::Comment(false)) => {
                lexed.open_comment = Some(lexer.span().start as u32);
                None
            }
            Ok(Lexeme::Newline) => {
                starts_line = true;
                None
            }
            Ok(Lexeme::NonAscii) if lexer.slice().starts_with(char::is_whitespace) => None,
            Ok(Lexeme::NonAscii) if lexer.slice().starts_with(char::is_alphabetic) => {
                let rest = lexer.remainder();
                let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
                lexer.bump(end.unwrap_or(rest.len()));
                Some(TokenKind::Identifier)
            }
            Ok(Lexeme::NonAscii | Lexeme::Unclosed) | Err(()) => {
                lexed.has_control |= lexer.slice().starts_with(char::is_control);
                Some(TokenKind::Stray)
            }
        };
        let Some(kind) = kind else {
            space_before = true;
            continue;
        };
        let symbol = match kind {
            TokenKind::Punct(punct) if punct.text().len() == lexer.span().len() => Symbol::EMPTY,
            _ => names.intern(lexer.slice()),
        };
        let span = Span { start: lexer.span().start as u32, end: lexer.span().end as u32 };
        lexed.tokens.push(Token { starts_line, space_before, ..Token::new(kind, symbol, span) });
        (starts_line, space_before) = (false, false);
    }
    lexed
}

/// From offset `at` of the spliced text on, the original text is `removed` bytes further along.
struct Gap {
    at: u32,
    removed: u32,
    kind: GapKind,
}

#[derive(Clone, Copy, PartialEq)]
enum GapKind {
    Splice,
    SpliceAfterSpaces,
    Trigraph,
}

/// Replaces trigraphs, and joins each line that ends in a backslash to the next.
fn splice(text: &str) -> (Cow<'_, str>, Vec<Gap>) {
    let mut spliced = String::new();
    let mut gaps = Vec::new();
    let mut copied = 0;
    for at in memchr::memchr2_iter(b'\\', b'?', text.as_bytes()) {
        let (character, after) = match trigraph(&text.as_bytes()[at..]) {
            Some(character) => (character, at + 3),
            None => (char::from(text.as_bytes()[at]), at + 1),
        };
        // Like clang, allow the spaces that nobody can see after a backslash.
        let next_line = text[after..].trim_start_matches([' ', '\t']).strip_prefix('\n');
        let (replacement, resume) = match next_line {
            Some(next_line) if character == '\\' => (None, text.len() - next_line.len()),
            _ if after == at + 3 => (Some(character), after),
            _ => continue,
        };
        spliced += &text[copied..at];
        spliced.extend(replacement);
        copied = resume;
        let kind = match replacement {
            Some(_) => GapKind::Trigraph,
            None if resume > after + 1 => GapKind::SpliceAfterSpaces,
            None => GapKind::Splice,
        };
        gaps.push(Gap { at: spliced.len() as u32, removed: (copied - spliced.len()) as u32, kind });
    }
    (if gaps.is_empty() { text.into() } else { (spliced + &text[copied..]).into() }, gaps)
}

fn trigraph(text: &[u8]) -> Option<char> {
    let [b'?', b'?', last, ..] = text else { return None };
    let index = b"=(/)'<!>-".iter().position(|known| known == last)?;
    Some(char::from(b"#[\\]^{|}~"[index]))
}
