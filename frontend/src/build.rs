//! Building, compiling and linking.
#![allow(dead_code)]

use std::sync::Arc;

use oclemu_preprocess::{BuildOptions, Files, Record, Source};
use oclemu_source::{Diagnostic, SourceMap};
use serde::{Deserialize, Serialize};

use crate::{Program, ProgramKind};

/// All that is needed to repeat a build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub kind: ProgramKind,
    pub units: Vec<Arc<UnitRecipe>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct UnitRecipe {
    pub source: Source,
    pub options: BuildOptions,
    pub files: Record,
}

/// What came of a build.
#[derive(Debug)]
pub struct Build<T = Program> {
    /// Absent if there is an error.
    pub output: Option<T>,
    /// Errors and warnings, after `-w` and `-Werror`.
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Arc<SourceMap>,
    /// The included files, with the folder that answered each `#include`.
    pub include_tree: String,
}

impl<T> Build<T> {
    /// The diagnostics as text.
    pub fn log(&self, colour: bool) -> String {
        let messages = self.diagnostics.iter().map(|it| it.render(&self.sources, colour));
        messages.map(|message| format!("{}\n", message.trim_end())).collect::<Vec<_>>().join("\n")
    }

    /// The output, or else the log.
    pub fn into_result(mut self) -> Result<T, String> {
        self.output.take().ok_or_else(|| self.log(false))
    }
}

impl Build {
    pub(crate) fn repeat(_recipe: Recipe) -> Self {
        todo!()
    }
}

/// The text of a source after preprocessing.
pub fn preprocess(
    _source: &Source,
    _options: &BuildOptions,
    _files: &mut dyn Files,
) -> Build<String> {
    todo!()
}

impl Program {
    /// Compiles and links one source, as `clBuildProgram` does.
    pub fn build(_source: Source, options: &BuildOptions, _files: &mut dyn Files) -> Build {
        crate::predefined::macros(options);
        todo!()
    }

    /// Compiles a source that may use what other sources define, as `clCompileProgram` does.
    pub fn compile(_source: Source, _options: &BuildOptions, _files: &mut dyn Files) -> Build {
        todo!()
    }

    /// Links programs into an executable, or into a library if the options say so.
    pub fn link(_inputs: &[&Program], _options: &BuildOptions) -> Build {
        todo!()
    }
}
