//! Programs that come from SPIR-V.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use oclemu_ir::{Function, GlobalId, ValidModule};
use oclemu_preprocess::{BuildOptions, Files, Record, Recorder, Source};
use oclemu_source::{Diagnostic, SourceFile, Span};
use oclemu_spirv::{Binary, Executable, Input};
use serde::{Deserialize, Serialize};

use crate::build::Recipe;
use crate::lower::Numbering;
use crate::typed::FunctionRef;
use crate::{Build, Program, ProgramKind};

/// A SPIR-V module, as a host or a file gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpirvModule {
    /// The path of its file, or a made-up name.
    pub name: String,
    pub bytes: Arc<[u8]>,
    /// The bytes of specialisation constants, by their ids.
    pub specializations: BTreeMap<u32, Vec<u8>>,
    /// The text that oclemu compiled it from, which may be in no file.
    pub(crate) source: Option<SourceFile>,
}

impl SpirvModule {
    pub fn new(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self {
            name: name.into(),
            bytes: bytes.into(),
            specializations: BTreeMap::new(),
            source: None,
        }
    }

    pub fn parse(&self) -> Result<Binary, String> {
        Binary::parse(&self.bytes)
            .map_err(|problem| format!("{} is not valid SPIR-V: {problem}", self.name))
    }
}

/// All that is needed to translate a program again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SpirvRecipe {
    pub modules: Vec<(SpirvModule, BuildOptions)>,
    /// The source files that debug information names.
    pub files: Record,
}

#[derive(Debug)]
pub(crate) struct Spirv {
    pub recipe: SpirvRecipe,
    /// Absent in an object or a library.
    pub code: Option<Executable>,
}

impl Program {
    /// Translates one module, as `clBuildProgram` does. `files` gives the sources that it names.
    pub fn build_spirv(
        module: SpirvModule,
        options: &BuildOptions,
        files: &mut dyn Files,
    ) -> Build {
        translate(ProgramKind::Executable, vec![(module, options.clone())], files)
    }

    /// Takes a module that may use what other modules define, as `clCompileProgram` does.
    pub fn compile_spirv(module: SpirvModule, options: &BuildOptions) -> Build {
        translate(ProgramKind::Object, vec![(module, options.clone())], &mut Record::default())
    }

    /// The SPIR-V modules of the program, each with its options. One from OpenCL C has none.
    pub fn spirv_modules(&self) -> &[(SpirvModule, BuildOptions)] {
        self.spirv.as_ref().map_or(&[], |spirv| &spirv.recipe.modules)
    }

    /// A module of this program, as a debugger wants it: where it steps a listing, each result is
    /// kept in a variable.
    pub fn for_debugging(&self, module: Arc<ValidModule>) -> Arc<ValidModule> {
        let Some((code, kernel)) = self.translated().zip(self.find_kernel(&module.kernel.name))
        else {
            return module;
        };
        module.edit(|module| {
            let functions = code.functions_of(kernel).into_iter();
            module.functions = functions.map(|(id, it)| code.with_named_results(id, it)).collect();
        })
    }

    /// The variable that a module lets the host read and write under this name.
    pub fn host_variable(&self, name: &str) -> Option<GlobalId> {
        self.translated()?.host_names.get(name).copied()
    }

    fn translated(&self) -> Option<&Executable> {
        self.spirv.as_ref()?.code.as_ref()
    }

    /// The functions of a kernel, if the program is from SPIR-V.
    pub(crate) fn translated_functions(
        &self,
        kernel: usize,
        numbering: &mut Numbering,
    ) -> Option<Vec<Function>> {
        let number = |(id, function): (oclemu_ir::FunctionId, Function)| {
            numbering.id(FunctionRef(id.0));
            function
        };
        Some(self.translated()?.functions_of(kernel).into_iter().map(number).collect())
    }
}

/// Links programs of which at least one is from SPIR-V.
pub(crate) fn link(kind: ProgramKind, inputs: &[&Program]) -> Build {
    if inputs.iter().any(|input| input.spirv.is_none()) {
        let message = "OpenCL C cannot be linked with SPIR-V or C++ for OpenCL";
        return Build::failure(
            Diagnostic::error(Span::NONE, message).with_help("compile the OpenCL C to SPIR-V too"),
        );
    }
    let modules = inputs.iter().flat_map(|input| input.spirv_modules()).cloned().collect();
    translate(kind, modules, &mut crate::Disk)
}

pub(crate) fn translate(
    kind: ProgramKind,
    modules: Vec<(SpirvModule, BuildOptions)>,
    files: &mut dyn Files,
) -> Build {
    let binaries =
        match modules.iter().map(|(module, _)| module.parse()).collect::<Result<Vec<_>, _>>() {
            Ok(binaries) => binaries,
            Err(message) => return Build::failure(Diagnostic::error(Span::NONE, message)),
        };
    // A debugger's expressions are OpenCL C, in the scope of an empty unit.
    let options = BuildOptions { language_version: Some(300), ..BuildOptions::default() };
    let empty =
        Program::compile(Source::from_text("<built-in>", ""), &options, &mut Record::default());
    let Program { mut names, mut tables, mut units, .. } =
        empty.output.expect("an empty source builds");
    let (mut sources, mut recorder) = (Arc::unwrap_or_clone(empty.sources), Recorder::new(files));

    let inputs = modules.iter().zip(&binaries).map(|((module, options), binary)| Input {
        name: &module.name,
        binary,
        specializations: &module.specializations,
        uniform_groups: options.uniform_work_group_size,
    });
    let inputs: Vec<_> = inputs.collect();
    let mut read = |path: &Path| {
        let mut compiled = modules.iter().filter_map(|(module, _)| module.source.as_ref());
        let compiled = compiled.find(|file| Path::new(&file.name).file_name() == path.file_name());
        compiled.cloned().or_else(|| recorder.read(path).ok().flatten())
    };
    let types = Arc::make_mut(&mut tables.types);
    let linked = (kind == ProgramKind::Executable)
        .then(|| oclemu_spirv::link(&inputs, types, &mut sources, &mut read));
    let sources = Arc::new(sources);
    let code = match linked.transpose() {
        Ok(code) => code,
        Err(error) => return Build { sources, ..Build::failure(*error) },
    };
    if let Some(code) = &code {
        units[0].declared = crate::symbols::declare(code, &mut tables, &mut names);
    }
    let is_silent = modules.iter().any(|(_, options)| options.no_warnings);
    let initializers = code.iter().flat_map(|code| &code.initializers).filter(|_| !is_silent);
    let diagnostics = initializers.map(|name| {
        let message = format!(
            "program-scope objects are constructed only when the kernel `{name}` is launched"
        );
        Diagnostic::warning(Span::NONE, message).with_code("clang")
    });
    let diagnostics = diagnostics.collect();
    let recipe = SpirvRecipe { modules, files: recorder.finish() };
    let mut program =
        Program::new(Recipe { kind, units: Vec::new() }, sources.clone(), names, tables, units);
    program.spirv = Some(Spirv { recipe, code });
    Build { sources, diagnostics, ..Build::of(Ok(program)) }
}

impl<T> Build<T> {
    /// The outcome of a step that read no source.
    pub(crate) fn of(outcome: Result<T, Diagnostic>) -> Self {
        let (output, diagnostics) = match outcome {
            Ok(output) => (Some(output), Vec::new()),
            Err(error) => (None, vec![error]),
        };
        Self { output, diagnostics, sources: Arc::default(), include_tree: String::new() }
    }

    pub(crate) fn failure(error: Diagnostic) -> Self {
        Self::of(Err(error))
    }
}
