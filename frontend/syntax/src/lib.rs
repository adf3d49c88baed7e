//! The syntax tree of OpenCL C and its parser.

#![forbid(unsafe_code)]

pub mod ast;
mod builder;
mod errors;
mod input;
mod pragmas;
mod repair;
mod scopes;
mod terminal;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unreachable_pub, private_interfaces)]
    grammar
);

use std::cell::RefCell;

use lalrpop_util::ParseError;
use oclemu_preprocess::Preprocessed;
use oclemu_source::{Diagnostic, Interner, Severity, SourceMap, Symbol};

use ast::{Argument, Ast};
use builder::{Builder, Words};
use errors::Failure;
use input::Input;
use scopes::Scopes;
use terminal::Terminal;

/// How often the input is repaired and parsed again, to find further errors.
const MAX_REPAIRS: usize = 20;

/// The code of the errors about what is valid, but is a feature that we lack.
pub const UNSUPPORTED: &str = "unsupported";

pub fn is_keyword(word: &str) -> bool {
    Terminal::of_word(word) != Terminal::Name
}

/// Parses a translation unit. `is_type` knows the type names that need no typedef, such as `uint`.
pub fn parse(
    unit: &Preprocessed,
    sources: &SourceMap,
    names: &mut Interner,
    is_type: &dyn Fn(&str) -> bool,
) -> Result<Ast, Vec<Diagnostic>> {
    run(Terminal::Unit, unit, sources, names, is_type).map(|(ast, _)| ast)
}

/// Parses one expression or type name. `is_type` knows all the type names that are in scope.
pub fn parse_fragment(
    fragment: &Preprocessed,
    sources: &SourceMap,
    names: &mut Interner,
    is_type: &dyn Fn(&str) -> bool,
) -> Result<(Ast, Argument), Vec<Diagnostic>> {
    let (ast, root) = run(Terminal::Fragment, fragment, sources, names, is_type)?;
    Ok((ast, root.expect("the grammar gives every fragment a root")))
}

fn run(
    goal: Terminal,
    unit: &Preprocessed,
    sources: &SourceMap,
    names: &mut Interner,
    is_type: &dyn Fn(&str) -> bool,
) -> Result<(Ast, Option<Argument>), Vec<Diagnostic>> {
    let [aligned, noreturn, block] = ["aligned", "noreturn", "<block>"].map(|it| names.intern(it));
    let words = Words { aligned, noreturn, block };
    let names = &*names;
    let Input { mut lexemes, pragmas, mut warnings } =
        Input::new(unit, names).map_err(|error| vec![*error])?;
    let mut errors = Vec::new();
    let mut assumed_types: Vec<Symbol> = Vec::new();
    let mut echoes_until = None;
    for attempt in 0..=MAX_REPAIRS {
        let builder = Builder {
            lexemes: &lexemes,
            names,
            words,
            is_predefined_type: &|name| assumed_types.contains(&name) || is_type(&names[name]),
            ast: RefCell::default(),
            scopes: RefCell::new(Scopes::new(names.count())),
            errors: RefCell::default(),
        };
        let (at, expected) = match grammar::StartParser::new()
            .parse(&builder, builder.terminals(goal))
        {
            Ok(root) => {
                errors.extend(builder.errors.take().into_iter().take(MAX_REPAIRS));
                let mut ast = Ast { pragmas, ..builder.ast.take() };
                ast.warnings.append(&mut warnings);
                return if errors.is_empty() { Ok((ast, root)) } else { Err(errors) };
            }
            Err(ParseError::UnrecognizedToken { token, expected }) => (token.0 as usize, expected),
            Err(ParseError::ExtraToken { token }) => (token.0 as usize, Vec::new()),
            Err(ParseError::UnrecognizedEof { expected, .. }) => (lexemes.len(), expected),
            Err(ParseError::InvalidToken { .. } | ParseError::User { .. }) => {
                unreachable!("neither the terminals nor the actions can fail")
            }
        };
        let (error, repair) = Failure { builder: &builder, unit, sources, at, expected }.explain();
        if !error.is_error() && attempt < MAX_REPAIRS {
            warnings.push(error);
            repair.apply(at, &mut lexemes, &mut assumed_types);
            continue;
        }
        if echoes_until.is_none_or(|until| at > until) {
            errors.push(Diagnostic { severity: Severity::Error, ..error });
        }
        if goal == Terminal::Fragment || at == lexemes.len() {
            break;
        }
        echoes_until = Some(repair.apply(at, &mut lexemes, &mut assumed_types));
    }
    Err(errors)
}
