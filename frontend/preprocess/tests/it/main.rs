//! Tests of the preprocessor through its public interface.

mod expansion;
mod includes;
mod limits;
mod options;
mod places;

use std::sync::Arc;

use oclemu_preprocess::{
    BuildOptions, Files, Input, Interner, MemoryFiles, Preprocessed, Source, preprocess,
};
use oclemu_source::{SourceMap, Span};

struct Run {
    unit: Preprocessed,
    sources: SourceMap,
    names: Interner,
}

fn run_with(source: &Source, options: &str, files: &mut dyn Files) -> Run {
    let (mut sources, mut names) = (SourceMap::default(), Interner::default());
    let options = BuildOptions::parse(options).unwrap();
    let predefined = [("VERSION", "120"), ("TWICE(x)", "(2*x)")].into_iter().collect();
    let has_feature = |test: &str, name: &str| (test, name) == ("__has_attribute", "packed");
    let predefined = [Arc::new(oclemu_preprocess::Predefined::answering(predefined, has_feature))];
    let input = Input { source, options: &options, predefined: &predefined, files };
    Run { unit: preprocess(input, &mut sources, &mut names), sources, names }
}

/// Preprocesses the first of some files.
fn run_files(options: &str, files: &[(&str, &str)]) -> Run {
    let source = Source::from_text(files[0].0, files[0].1);
    run_with(&source, options, &mut files.iter().copied().collect::<MemoryFiles>())
}

fn run(text: impl AsRef<[u8]>) -> Run {
    run_with(&Source::from_text("k.cl", text), "", &mut MemoryFiles::default())
}

impl Run {
    /// The tokens, with a space between each two. There must be no error.
    #[track_caller]
    fn tokens(&self) -> String {
        assert!(!self.unit.diagnostics.iter().any(|d| d.is_error()), "{}", self.log());
        let spellings: Vec<_> = self.unit.tokens.iter().map(|t| t.spelling(&self.names)).collect();
        spellings.join(" ")
    }

    fn log(&self) -> String {
        self.unit.diagnostics.iter().map(|d| d.render(&self.sources, false)).collect()
    }

    #[track_caller]
    fn span_of(&self, spelling: &str) -> Span {
        self.unit.tokens.iter().find(|token| token.spelling(&self.names) == spelling).unwrap().span
    }

    fn place_of(&self, spelling: &str) -> String {
        self.sources.describe(self.span_of(spelling))
    }
}
