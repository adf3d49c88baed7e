//! The syntax tree of OpenCL C and its parser.

pub mod ast;
mod builder;
mod errors;
mod input;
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
use oclemu_source::{Diagnostic, Interner, SourceMap, Symbol};

use ast::{Argument, Ast};
use builder::{Builder, Words};
use errors::Failure;
use input::Input;
use scopes::Scopes;
use terminal::Terminal;

/// How often the input is repaired and parsed again, to find further errors.
const MAX_REPAIRS: usize = 20;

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
    let words = Words { aligned: names.intern("aligned"), noreturn: names.intern("noreturn") };
    let names = &*names;
    let Input { mut lexemes, extensions, packing, .. } =
        Input::new(unit, names).map_err(|error| vec![*error])?;
    let mut errors = Vec::new();
    let mut assumed_types: Vec<Symbol> = Vec::new();
    let mut echoes_until = None;
    for _ in 0..=MAX_REPAIRS {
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
                let ast = Ast { extensions, packing, ..builder.ast.take() };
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
        if echoes_until.is_none_or(|until| at > until) {
            errors.push(error);
        }
        if goal == Terminal::Fragment || at == lexemes.len() {
            break;
        }
        echoes_until = Some(repair.apply(at, &mut lexemes, &mut assumed_types));
    }
    Err(errors)
}
