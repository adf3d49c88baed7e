//! What a file of kernels holds.

use std::io::Read;
use std::path::Path;

use oclemu_preprocess::{BuildOptions, Files, OPTION_WARNING, Source};
use oclemu_source::{Diagnostic, Span};

use crate::{Build, Program, SpirvModule};

#[derive(Clone)]
pub enum Input {
    /// OpenCL C, or C++ for OpenCL.
    Source(Source),
    Spirv(SpirvModule),
}

impl Input {
    /// A file is SPIR-V if its extension or its first bytes say so. A pipe is read only once.
    pub fn read(path: &Path) -> std::io::Result<Self> {
        let start = |limit: usize| {
            let mut bytes = Vec::new();
            std::fs::File::open(path)?.take(limit as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        if path.extension().is_some_and(|it| it == "spv")
            || path.is_file() && oclemu_spirv::is_spirv(&start(4)?)
        {
            let bytes = start(oclemu_spirv::MAX_BYTES + 1)?;
            return Ok(Self::Spirv(SpirvModule::new(path.to_string_lossy(), bytes)));
        }
        Source::read(path).map(Self::Source)
    }

    pub fn build(self, options: &BuildOptions, files: &mut dyn Files) -> Build {
        match self {
            Self::Source(source) => Program::build(source, options, files),
            Self::Spirv(module) => {
                let mut build = Program::build_spirv(module, options, files);
                if !options.macros.is_empty() || !options.include_dirs.is_empty() {
                    let message = "-D and -I change nothing in SPIR-V, which is already compiled";
                    build
                        .diagnostics
                        .push(Diagnostic::warning(Span::NONE, message).with_code(OPTION_WARNING));
                }
                build
            }
        }
    }

    /// A source after preprocessing, or the listing of a module.
    pub fn preprocess(&self, options: &BuildOptions, files: &mut dyn Files) -> Build<String> {
        match self {
            Self::Source(source) => crate::preprocess(source, options, files),
            Self::Spirv(module) => match module.parse() {
                Ok(binary) => Build::of(Ok(oclemu_spirv::listing(&binary))),
                Err(message) => Build::of(Err(Diagnostic::error(Span::NONE, message))),
            },
        }
    }
}
