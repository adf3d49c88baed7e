//! Build options and the preprocessor.
//!
//! [`preprocess`] turns a [`Source`] into tokens. It reads headers through [`Files`], records every
//! position in a [`SourceMap`], and returns its errors beside whatever it could make of the text.

#![forbid(unsafe_code)]

mod builtins;
mod condition;
mod conditionals;
mod definition;
mod directives;
mod expand;
mod files;
mod include_record;
mod includes;
mod lexer;
mod lines;
pub mod literal;
mod macros;
mod options;
mod output;
mod pragmas;
mod preprocessor;
mod source;
mod substitute;
mod token;
mod words;

use std::path::PathBuf;
use std::sync::Arc;

use oclemu_source::{Diagnostic, Location, SourceFile, SourceMap, Span};
use rustc_hash::FxHashMap;

pub use files::{Disk, Files, MemoryFiles, Record, Recorder, WithHeaders};
pub use include_record::{Folder, FolderKind, Include};
pub use includes::INCLUDE_WARNING;
pub use macros::{MacroDefinition, Macros, Predefined};
pub use oclemu_source::{Interner, Symbol};
pub use options::{BuildOptions, MacroOption, OPTION_WARNING, OptionsError};
pub use pragmas::REFUSED_BY_DRIVERS;
pub use source::{Origin, Source};
pub use token::{Punct, Token, TokenKind};

use includes::{Search, folder_of};
use macros::MacroTable;
use preprocessor::{Preprocessor, Reader};

/// The name of the text that `-D`, `-U` and `-include` make.
const OPTIONS_FILE: &str = "<build options>";

/// What to preprocess.
pub struct Input<'a> {
    pub source: &'a Source,
    pub options: &'a BuildOptions,
    /// Where a name is in several sets, the last one counts.
    pub predefined: &'a [Arc<Predefined>],
    pub files: &'a mut dyn Files,
}

/// One preprocessed translation unit.
#[derive(Clone, Debug, Default)]
pub struct Preprocessed {
    pub tokens: Vec<Token>,
    /// The end of the main text.
    pub end: Span,
    /// Every `#include` that was carried out, in order.
    pub includes: Vec<Include>,
    pub macros: Macros,
    /// The expanded operand of each `#pragma unroll`, by where the pragma starts.
    pub unroll_counts: FxHashMap<u32, Vec<Token>>,
    /// Errors and warnings. `-w` and `-Werror` are not yet applied to them.
    pub diagnostics: Vec<Diagnostic>,
    /// The text could not be read to its end, so parsing the tokens would only add false errors.
    pub aborted: bool,
}

/// Preprocesses one translation unit, adding its files to `sources` and its spellings to `names`.
pub fn preprocess(input: Input, sources: &mut SourceMap, names: &mut Interner) -> Preprocessed {
    let Input { source, options, predefined, files } = input;
    let source_files = std::iter::once(&source.file).chain(&source.matched);
    let source_dirs = options.source_file.iter().map(folder_of);
    let source_dirs = source_dirs.chain(source_files.map(|file| folder_of(&file.name))).collect();
    let search = Search::new(files, &options.include_dirs, source_dirs);
    let mut preprocessor = Preprocessor::new(sources, names, MacroTable::new(predefined), search);
    // The options are read first, so they take the earlier positions and the top of the stack.
    let command_line =
        Some(options.directives()).filter(|text| !text.is_empty()).and_then(|text| {
            let file = preprocessor.sources.add_file(SourceFile::new(OPTIONS_FILE, text));
            preprocessor.open(file, PathBuf::new(), None)
        });
    let main = open_main(&mut preprocessor, source);
    preprocessor.readers.extend(main.into_iter().chain(command_line));
    preprocessor.run()
}

/// Preprocesses a piece of text, such as a debugger's expression, with the macros that are defined
/// at a place. `sources` and `names` are those that `macros` was made with, or clones of them.
pub fn preprocess_fragment(
    text: &str,
    macros: &Macros,
    at: Span,
    sources: &mut SourceMap,
    names: &mut Interner,
) -> Preprocessed {
    let mut files = MemoryFiles::default();
    let table = MacroTable::restored(macros, at, sources);
    let search = Search::new(&mut files, &[], Vec::new());
    let mut preprocessor = Preprocessor::new(sources, names, table, search);
    let main = open_main(&mut preprocessor, &Source::from_text("<expression>", text));
    preprocessor.readers.extend(main);
    preprocessor.run()
}

/// Opens the main text, with each of its parts placed in the file that it came from.
fn open_main(preprocessor: &mut Preprocessor, source: &Source) -> Option<Reader> {
    let main = preprocessor.sources.add_file(source.file.clone());
    let mut reader = preprocessor.open(main, folder_of(&source.file.name), None)?;
    let sources = &mut *preprocessor.sources;
    let matched: Vec<_> =
        source.matched.iter().map(|file| sources.add_file(file.clone())).collect();
    for &Origin { offset, file, line, column } in &source.origins {
        let file = file.and_then(|index| matched.get(index as usize).copied());
        reader.presumed.matched_at.extend(file.map(|_| offset));
        let origin = Location { file: file.unwrap_or(main), line, column };
        sources.relocate(reader.inclusion, offset, origin);
    }
    let end = reader.base + source.file.text.trim_end().len() as u32;
    preprocessor.result.end = Span { start: end, end };
    preprocessor.macros.history.unit = Some(reader.inclusion);
    Some(reader)
}
