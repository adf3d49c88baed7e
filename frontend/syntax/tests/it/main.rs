//! Tests of the parser through its public interface.

mod errors;
mod oracle;
mod shape;
mod trees;

use oclemu_preprocess::{BuildOptions, Input, MemoryFiles, Source, preprocess};
use oclemu_source::{Interner, SourceMap};
use oclemu_syntax::ast::Ast;

/// The tree and its names, or the errors as the user would see them.
fn parse(text: &str) -> Result<(Ast, Interner), String> {
    let (mut sources, mut names) = (SourceMap::default(), Interner::default());
    let input = Input {
        source: &Source::from_text("k.cl", text),
        options: &BuildOptions::default(),
        predefined: &[],
        files: &mut MemoryFiles::default(),
    };
    let unit = preprocess(input, &mut sources, &mut names);
    match oclemu_syntax::parse(&unit, &sources, &mut names, &|name| {
        ["uint", "float4"].contains(&name)
    }) {
        Ok(ast) => Ok((ast, names)),
        Err(errors) => Err(errors.iter().map(|error| error.render(&sources, false)).collect()),
    }
}
