//! A program that has been built.

use std::sync::{Arc, OnceLock};

use oclemu_ir::{Function, FunctionId, Global, KernelInfo, Module, Types, ValidModule};
use oclemu_preprocess::{BuildOptions, Macros, Source};
use oclemu_source::{Interner, SourceMap};
use serde::{Deserialize, Serialize};

use crate::build::Recipe;
use crate::check::Dialect;
use crate::lower::Numbering;
use crate::spirv::Spirv;
use crate::typed::{Declared, FunctionRef, Tables};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramKind {
    Object,
    Library,
    Executable,
}

/// A program without errors: its kernels, their code, and what a debugger needs to know of them.
#[derive(Debug)]
pub struct Program {
    recipe: Recipe,
    sources: Arc<SourceMap>,
    globals: Arc<[Global]>,
    kernels: Vec<KernelInfo>,
    /// The function of each kernel, and its module once that has been asked for.
    modules: Vec<(FunctionRef, OnceLock<Lowered>)>,
    pub(crate) names: Interner,
    pub(crate) tables: Tables,
    pub(crate) units: Vec<Unit>,
    /// Set if the code is from SPIR-V. The tables then only declare its names, for a debugger.
    pub(crate) spirv: Option<Spirv>,
}

/// What a debugger needs of a translation unit.
#[derive(Debug)]
pub(crate) struct Unit {
    pub dialect: Dialect,
    /// The names of its outermost scope.
    pub declared: Vec<Declared>,
    pub macros: Macros,
}

#[derive(Debug)]
pub(crate) struct Lowered {
    module: Arc<ValidModule>,
    pub numbering: Numbering,
}

impl Program {
    pub(crate) fn new(
        recipe: Recipe,
        sources: Arc<SourceMap>,
        names: Interner,
        tables: Tables,
        units: Vec<Unit>,
    ) -> Self {
        let defined = tables.definitions.iter().filter(|_| recipe.kind == ProgramKind::Executable);
        let kernel = |&function: &FunctionRef| {
            Some((tables[function].kernel.clone()?, (function, OnceLock::new())))
        };
        let (kernels, modules) = defined.filter_map(kernel).unzip();
        let globals = tables.globals.as_slice().into();
        Self { recipe, sources, globals, kernels, modules, names, tables, units, spirv: None }
    }

    pub fn kind(&self) -> ProgramKind {
        self.recipe.kind
    }

    /// The source and options of each translation unit. A program from SPIR-V has none.
    pub fn units(&self) -> impl Iterator<Item = (&Source, &BuildOptions)> {
        self.recipe.units.iter().map(|unit| (&unit.source, &unit.options))
    }

    /// The options of each translation unit or SPIR-V module.
    pub fn options(&self) -> impl Iterator<Item = &BuildOptions> {
        let modules = self.spirv_modules().iter().map(|(_, options)| options);
        self.units().map(|(_, options)| options).chain(modules)
    }

    /// The files that each translation unit read.
    pub fn records(&self) -> impl Iterator<Item = &crate::Record> {
        self.recipe.units.iter().map(|unit| &unit.files)
    }

    /// In the order of their definitions. Only an executable has any.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    /// The index of a kernel in [`Self::kernels`].
    pub fn find_kernel(&self, name: &str) -> Option<usize> {
        self.kernels().iter().position(|kernel| kernel.name == name)
    }

    /// The code of the kernel with this index in [`Self::kernels`], which is lowered on first use.
    pub fn module(&self, kernel: usize) -> Arc<ValidModule> {
        self.lowered(kernel).module.clone()
    }

    pub(crate) fn lowered(&self, kernel: usize) -> &Lowered {
        let (function, lowered) = &self.modules[kernel];
        lowered.get_or_init(|| {
            let mut numbering = Numbering::default();
            let entry = numbering.id(*function);
            let functions = self.translated_functions(kernel, &mut numbering);
            let functions =
                functions.unwrap_or_else(|| numbering.lower_from(0, &self.tables, &self.names));
            let module = self.assemble(self.kernels[kernel].clone(), entry, functions);
            let module = Module { enqueues: self.enqueues(*function, &module), ..module };
            Lowered { module: module.expect_valid(), numbering }
        })
    }

    pub(crate) fn assemble(
        &self,
        kernel: KernelInfo,
        entry: FunctionId,
        mut functions: Vec<Function>,
    ) -> Module {
        if kernel.finite_math {
            functions = functions.into_iter().map(crate::lower::finite::check_finite).collect();
        }
        let (globals, types) = (self.globals.clone(), self.tables.types.clone());
        Module {
            kernel,
            entry,
            functions,
            globals,
            types,
            sources: self.sources.clone(),
            enqueues: None,
        }
    }

    pub fn types(&self) -> &Arc<Types> {
        &self.tables.types
    }

    pub fn sources(&self) -> &Arc<SourceMap> {
        &self.sources
    }

    pub fn globals(&self) -> &Arc<[Global]> {
        &self.globals
    }

    pub(crate) fn recipe(&self) -> &Recipe {
        &self.recipe
    }
}
