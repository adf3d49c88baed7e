//! A program that has been built.

use std::sync::Arc;

use oclemu_ir::{Global, KernelInfo, Module, Types};
use oclemu_preprocess::{BuildOptions, Source};
use oclemu_source::SourceMap;
use serde::{Deserialize, Serialize};

use crate::build::Recipe;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramKind {
    Object,
    Library,
    Executable,
}

/// A program without errors.
#[derive(Debug)]
pub struct Program {
    recipe: Recipe,
}

impl Program {
    pub fn kind(&self) -> ProgramKind {
        self.recipe.kind
    }

    /// The source and options of each translation unit; there is at least one.
    pub fn units(&self) -> impl Iterator<Item = (&Source, &BuildOptions)> {
        self.recipe.units.iter().map(|unit| (&unit.source, &unit.options))
    }

    /// In the order of their definitions. Only an executable has any.
    pub fn kernels(&self) -> &[KernelInfo] {
        todo!()
    }

    /// The index of a kernel in [`Self::kernels`].
    pub fn find_kernel(&self, name: &str) -> Option<usize> {
        self.kernels().iter().position(|kernel| kernel.name == name)
    }

    /// The code of the kernel with this index in [`Self::kernels`], which is lowered on first use.
    pub fn module(&self, _kernel: usize) -> Arc<Module> {
        todo!()
    }

    pub fn types(&self) -> &Arc<Types> {
        todo!()
    }

    pub fn sources(&self) -> &Arc<SourceMap> {
        todo!()
    }

    pub fn globals(&self) -> &Arc<[Global]> {
        todo!()
    }

    pub(crate) fn recipe(&self) -> &Recipe {
        &self.recipe
    }
}
