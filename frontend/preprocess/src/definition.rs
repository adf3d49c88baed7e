//! One macro definition, read from the tokens after `#define`.

use oclemu_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use crate::token::spell;
use crate::{Interner, Punct, Symbol, Token, TokenKind};

#[derive(Debug)]
pub(crate) struct Macro {
    pub name: Symbol,
    pub span: Span,
    /// How many parameters it has, if it is function-like.
    pub parameters: Option<usize>,
    /// The last parameter takes all further arguments.
    pub variadic: bool,
    pub body: Vec<Piece>,
    pub builtin: Option<Builtin>,
    /// All that follows `#define`.
    written: Vec<Token>,
}

/// A part of a macro's body.
#[derive(Debug)]
pub(crate) struct Piece {
    pub token: Token,
    pub kind: PieceKind,
    /// The `##` before it.
    pub pasted: Option<Span>,
}

#[derive(Debug)]
pub(crate) enum PieceKind {
    Token,
    Parameter(usize),
    /// `#parameter`
    Quoted(usize),
    /// `__VA_OPT__(…)`
    IfVariadic(Vec<Piece>),
}

/// A macro whose value the preprocessor works out at each use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    File,
    FileName,
    BaseFile,
    Line,
    Counter,
    IncludeLevel,
    Fixed(&'static str),
    Pragma,
    HasInclude { next: bool },
    HasFeature,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "__FILE__" => Self::File,
            "__FILE_NAME__" => Self::FileName,
            "__BASE_FILE__" => Self::BaseFile,
            "__LINE__" => Self::Line,
            "__COUNTER__" => Self::Counter,
            "__INCLUDE_LEVEL__" => Self::IncludeLevel,
            // C99 6.10.8 allows a fixed date, which lets a saved program be rebuilt exactly.
            "__DATE__" => Self::Fixed("Jan  1 1970"),
            "__TIME__" => Self::Fixed("00:00:00"),
            "__TIMESTAMP__" => Self::Fixed("Thu Jan  1 00:00:00 1970"),
            "_Pragma" => Self::Pragma,
            "__has_include" => Self::HasInclude { next: false },
            "__has_include_next" => Self::HasInclude { next: true },
            "__has_attribute" | "__has_builtin" | "__has_c_attribute" | "__has_extension"
            | "__has_feature" | "__has_warning" | "__is_identifier" => Self::HasFeature,
            _ => return None,
        })
    }
}

type Parsed<T> = Result<T, Box<Diagnostic>>;

fn error<T>(span: Span, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(Diagnostic::error(span, message)))
}

impl Macro {
    pub fn builtin(name: Symbol, builtin: Builtin) -> Self {
        Self {
            name,
            span: Span::NONE,
            parameters: None,
            variadic: false,
            body: Vec::new(),
            builtin: Some(builtin),
            written: Vec::new(),
        }
    }

    /// Reads a definition from tokens that start with its name.
    pub fn parse(line: &[Token], names: &mut Interner) -> Parsed<Self> {
        let (name, mut rest) = (line[0], &line[1..]);
        let mut parameters = None;
        if let Some(open) = rest.first().filter(|t| t.is(Punct::LeftParen) && !t.space_before) {
            let Some(close) = rest.iter().position(|token| token.is(Punct::RightParen)) else {
                return error(open.span, "this list of macro parameters is missing its `)`");
            };
            parameters = Some(Parameters::parse(&rest[1..=close], names)?);
            rest = &rest[close + 1..];
        }
        let variadic = parameters.as_ref().is_some_and(|list| list.variadic);
        let optional = names.get("__VA_OPT__").filter(|_| variadic);
        let body = pieces(rest, parameters.as_ref(), optional)?;
        let mut written = line.to_vec();
        if let Some(first) = written.get_mut(line.len() - rest.len()) {
            first.space_before = true;
        }
        let parameters = parameters.map(|list| list.indices.len());
        Ok(Self {
            name: name.symbol,
            span: name.span,
            parameters,
            variadic,
            body,
            builtin: None,
            written,
        })
    }

    /// Whether redefining one as the other changes nothing.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let spellings = self.written.iter().map(|token| (token.kind, token.symbol));
        self.parameters == other.parameters
            && spellings.eq(other.written.iter().map(|token| (token.kind, token.symbol)))
    }

    pub fn text(&self, names: &Interner) -> String {
        spell(&self.written, names)
    }
}

#[derive(Default)]
struct Parameters {
    indices: FxHashMap<Symbol, usize>,
    variadic: bool,
}

impl Parameters {
    /// Reads the tokens after the `(`, up to and including the `)`.
    fn parse(tokens: &[Token], names: &mut Interner) -> Parsed<Self> {
        let mut list = Self::default();
        if tokens.len() == 1 {
            return Ok(list);
        }
        for parameter in tokens.split_inclusive(|token| token.is(Punct::Comma)) {
            let is_name = parameter[0].kind == TokenKind::Identifier;
            let name = match parameter {
                [dots, close] if dots.is(Punct::Ellipsis) && close.is(Punct::RightParen) => {
                    list.variadic = true;
                    names.intern("__VA_ARGS__")
                }
                [name, dots, close]
                    if is_name && dots.is(Punct::Ellipsis) && close.is(Punct::RightParen) =>
                {
                    list.variadic = true;
                    name.symbol
                }
                [name, _] if is_name => name.symbol,
                [_, extra, ..] if is_name => {
                    return error(extra.span, "expected `,` or `)` after a macro parameter");
                }
                _ => return error(parameter[0].span, "expected the name of a macro parameter"),
            };
            if list.indices.insert(name, list.indices.len()).is_some() {
                return error(
                    parameter[0].span,
                    format!("duplicate macro parameter `{}`", &names[name]),
                );
            }
        }
        Ok(list)
    }

    fn index(&self, token: &Token) -> Option<usize> {
        self.indices.get(&token.symbol).copied()
    }
}

/// Reads a body. `optional` is the name `__VA_OPT__`, where that has its meaning.
fn pieces(
    mut tokens: &[Token],
    parameters: Option<&Parameters>,
    optional: Option<Symbol>,
) -> Parsed<Vec<Piece>> {
    let mut body = Vec::with_capacity(tokens.len());
    let mut pasted = None;
    while let Some(&token) = tokens.split_off_first() {
        let kind = if token.is(Punct::HashHash) {
            if body.is_empty() || tokens.is_empty() {
                return error(token.span, "`##` cannot stand at either end of a macro");
            }
            pasted = Some(token.span);
            continue;
        } else if let Some(parameters) = parameters.filter(|_| token.is(Punct::Hash)) {
            match tokens.split_off_first().and_then(|operand| parameters.index(operand)) {
                Some(index) => PieceKind::Quoted(index),
                None => return error(token.span, "`#` is not followed by a macro parameter"),
            }
        } else if Some(token.symbol) == optional {
            let Some(close) = closing_parenthesis(tokens) else {
                return error(token.span, "`__VA_OPT__` needs text in parentheses");
            };
            let inner = pieces(&tokens[1..close], parameters, None)?;
            tokens = &tokens[close + 1..];
            PieceKind::IfVariadic(inner)
        } else {
            parameters
                .and_then(|list| list.index(&token))
                .map_or(PieceKind::Token, PieceKind::Parameter)
        };
        body.push(Piece { token, kind, pasted: pasted.take() });
    }
    Ok(body)
}

/// The index of the `)` that closes the `(` with which the tokens start.
fn closing_parenthesis(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.first().filter(|open| open.is(Punct::LeftParen))?;
    tokens.iter().position(|token| {
        depth += i32::from(token.is(Punct::LeftParen)) - i32::from(token.is(Punct::RightParen));
        depth == 0
    })
}
