//! Build options and the preprocessor.
//!
//! [`preprocess`] turns a [`Source`] into tokens. It reads headers through [`Files`], records every
//! position in a [`SourceMap`], and returns its errors beside whatever it could make of the text.

mod files;
mod includes;
mod macros;
mod options;
mod source;
mod token;

use std::sync::Arc;

use oclemu_source::{Diagnostic, SourceMap, Span};

pub use files::{Disk, Files, MemoryFiles, Record, Recorder, WithHeaders};
pub use includes::{Folder, FolderKind, Include};
pub use macros::{MacroDefinition, Macros, Predefined};
pub use oclemu_source::{Interner, Symbol};
pub use options::{BuildOptions, MacroOption, OptionsError};
pub use source::{Origin, Source};
pub use token::{Punct, Token, TokenKind};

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
    /// Errors and warnings. `-w` and `-Werror` are not yet applied to them.
    pub diagnostics: Vec<Diagnostic>,
    /// The text could not be read to its end, so parsing the tokens would only add false errors.
    pub aborted: bool,
}

/// Preprocesses one translation unit, adding its files to `sources` and its spellings to `names`.
pub fn preprocess(_input: Input, _sources: &mut SourceMap, _names: &mut Interner) -> Preprocessed {
    todo!()
}

/// Preprocesses a piece of text, such as a debugger's expression, with the macros that are defined
/// at a place. `sources` and `names` are those that `macros` was made with, or clones of them.
pub fn preprocess_fragment(
    _text: &str,
    _macros: &Macros,
    _at: Span,
    _sources: &mut SourceMap,
    _names: &mut Interner,
) -> Preprocessed {
    todo!()
}

impl Preprocessed {
    /// The tokens as text, as `-E` shows them.
    pub fn text(&self, _sources: &SourceMap, _names: &Interner) -> String {
        todo!()
    }

    /// The tree of included files, with the folder that answered each `#include`.
    pub fn include_tree(&self, _sources: &SourceMap) -> String {
        todo!()
    }
}
