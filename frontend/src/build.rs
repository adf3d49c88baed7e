//! Building, compiling and linking.
//!
//! Linking reads every unit again, so that they all share one source map and one table of types.

use std::sync::Arc;

use oclemu_preprocess::{
    BuildOptions, Files, Input, OPTION_WARNING, Preprocessed, Record, Recorder, Source,
};
use oclemu_source::{Diagnostic, Interner, SourceMap, Span};
use serde::{Deserialize, Serialize};

use crate::check::{Checker, Dialect, Levels, is_library_type, review_hazards};
use crate::program::Unit;
use crate::typed::{Tables, deeper};
use crate::{Program, ProgramKind, cxx, link, predefined, spirv};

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

impl UnitRecipe {
    /// With the linker's floating-point options, which apply to every unit that it links.
    fn linked_with(self: &Arc<Self>, linker: &BuildOptions) -> Arc<Self> {
        let mut options = self.options.clone();
        options.denorms_are_zero |= linker.denorms_are_zero;
        options.no_signed_zeros |= linker.no_signed_zeros;
        options.mad_enable |= linker.mad_enable;
        options.unsafe_math_optimizations |= linker.unsafe_math_optimizations;
        options.finite_math_only |= linker.finite_math_only;
        if options == self.options {
            return self.clone();
        }
        Arc::new(Self { source: self.source.clone(), options, files: self.files.clone() })
    }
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
    /// Builds a program again. The warnings of its units, which have been seen, are left out.
    pub(crate) fn repeat(recipe: Recipe) -> Self {
        let mut compiler = Compiler { is_repeat: true, ..Compiler::new() };
        for unit in &recipe.units {
            compiler.add_unit(&unit.source, &unit.options, &mut unit.files.clone());
        }
        compiler.link(recipe)
    }
}

/// The text of a source after preprocessing.
pub fn preprocess(source: &Source, options: &BuildOptions, files: &mut dyn Files) -> Build<String> {
    if cxx::is_cxx(source, options) {
        return cxx::preprocess(source, options);
    }
    preprocess_to(source, options, files, Preprocessed::text)
}

/// The tokens of a source after preprocessing. A pragma is one, spelled with its `#pragma`.
pub fn preprocess_tokens(
    source: &Source,
    options: &BuildOptions,
    files: &mut dyn Files,
) -> Build<Vec<(String, Span)>> {
    preprocess_to(source, options, files, |unit, _, names| {
        let spell = |token: &oclemu_preprocess::Token| {
            let is_pragma = token.kind == oclemu_preprocess::TokenKind::Pragma;
            let directive = if is_pragma { "#pragma " } else { "" };
            (format!("{directive}{}", token.spelling(names)), token.span)
        };
        unit.tokens.iter().map(spell).collect()
    })
}

fn preprocess_to<T>(
    source: &Source,
    options: &BuildOptions,
    files: &mut dyn Files,
    output: impl FnOnce(&Preprocessed, &SourceMap, &Interner) -> T,
) -> Build<T> {
    let mut compiler = Compiler::new();
    let unit = compiler.preprocess(source, options, files);
    let output = compiler.is_sound().then(|| output(&unit, &compiler.sources, &compiler.names));
    let Compiler { diagnostics, sources, include_tree, .. } = compiler;
    Build { output, diagnostics, sources: Arc::new(sources), include_tree }
}

impl Program {
    /// Compiles and links one source, as `clBuildProgram` does.
    pub fn build(source: Source, options: &BuildOptions, files: &mut dyn Files) -> Build {
        build_one(ProgramKind::Executable, source, options, files)
    }

    /// Compiles a source that may use what other sources define, as `clCompileProgram` does.
    pub fn compile(source: Source, options: &BuildOptions, files: &mut dyn Files) -> Build {
        build_one(ProgramKind::Object, source, options, files)
    }

    /// Links programs into an executable, or into a library if the options say so.
    pub fn link(inputs: &[&Program], options: &BuildOptions) -> Build {
        let kind =
            if options.create_library { ProgramKind::Library } else { ProgramKind::Executable };
        if inputs.iter().any(|input| input.spirv.is_some()) {
            return spirv::link(kind, inputs);
        }
        let units = inputs.iter().flat_map(|input| &input.recipe().units);
        let units = units.map(|unit| unit.linked_with(options)).collect();
        Build::repeat(Recipe { kind, units })
    }
}

fn build_one(
    kind: ProgramKind,
    source: Source,
    options: &BuildOptions,
    files: &mut dyn Files,
) -> Build {
    if cxx::is_cxx(&source, options) {
        return cxx::build(kind, source, options, files);
    }
    let (mut compiler, mut recorder) = (Compiler::new(), Recorder::new(files));
    compiler.add_unit(&source, options, &mut recorder);
    let unit = UnitRecipe { source, options: options.clone(), files: recorder.finish() };
    compiler.link(Recipe { kind, units: vec![Arc::new(unit)] })
}

/// A build in progress.
#[derive(Default)]
struct Compiler {
    sources: SourceMap,
    names: Interner,
    tables: Tables,
    units: Vec<Unit>,
    diagnostics: Vec<Diagnostic>,
    include_tree: String,
    /// Those of the unit that is being read.
    levels: Levels,
    /// The units have been built before, perhaps by a release with fewer warnings.
    is_repeat: bool,
}

impl Compiler {
    fn new() -> Self {
        Self { tables: Tables::new(), ..Self::default() }
    }

    fn is_sound(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Keeps diagnostics as the unit's options and pragmas ask.
    fn report(&mut self, mut diagnostics: Vec<Diagnostic>) {
        diagnostics.retain(|diagnostic| diagnostic.is_error() || !self.is_repeat);
        let kept = diagnostics.into_iter().filter_map(|it| self.levels.apply(it, &self.sources));
        self.diagnostics.extend(kept);
    }

    fn preprocess(
        &mut self,
        source: &Source,
        options: &BuildOptions,
        files: &mut dyn Files,
    ) -> Preprocessed {
        let input = Input { source, options, predefined: &predefined::macros(options), files };
        let mut unit =
            deeper(|| oclemu_preprocess::preprocess(input, &mut self.sources, &mut self.names));
        self.include_tree += &unit.include_tree(&self.sources);
        let warn = |fault| Diagnostic::warning(Span::NONE, fault).with_code(OPTION_WARNING);
        let mut diagnostics: Vec<_> = options.faults_in_compiling().into_iter().map(warn).collect();
        self.levels = Levels::new(options, &unit.tokens, &self.names, &mut diagnostics);
        diagnostics.append(&mut unit.diagnostics);
        self.report(diagnostics);
        unit
    }

    fn add_unit(&mut self, source: &Source, options: &BuildOptions, files: &mut dyn Files) {
        let unit = self.preprocess(source, options, files);
        if unit.aborted {
            return;
        }
        let is_type = |name: &str| is_library_type(name, predefined::version(options));
        let ast = match deeper(|| {
            oclemu_syntax::parse(&unit, &self.sources, &mut self.names, &is_type)
        }) {
            Ok(ast) => ast,
            Err(errors) => return self.report(errors),
        };
        drop(unit.tokens);
        let dialect = Dialect::new(options, &ast, &self.names);
        let index = self.units.len();
        let checker = Checker::new(&ast, &self.names, &mut self.tables, dialect, index);
        let (declared, mut diagnostics) = deeper(|| checker.check_unit(&self.sources));
        if !self.is_repeat && !options.no_warnings && !diagnostics.iter().any(Diagnostic::is_error)
        {
            diagnostics.extend(review_hazards(&self.tables, &self.names, index, options));
        }
        self.report(diagnostics);
        self.units.push(Unit { dialect, declared, macros: unit.macros });
    }

    fn link(mut self, recipe: Recipe) -> Build {
        if recipe.units.is_empty() {
            self.diagnostics.push(Diagnostic::error(Span::NONE, "there is nothing to link"));
        }
        if self.is_sound() {
            self.diagnostics.extend(link::link(&mut self.tables, &self.names, recipe.kind));
        }
        let is_sound = self.is_sound();
        let Self { sources, names, tables, units, diagnostics, include_tree, .. } = self;
        let sources = Arc::new(sources);
        let output = is_sound.then(|| Program::new(recipe, sources.clone(), names, tables, units));
        Build { output, diagnostics, sources, include_tree }
    }
}
