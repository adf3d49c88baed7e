//! C++ for OpenCL, which the system's clang and LLVM's translator turn into SPIR-V.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use oclemu_preprocess::{BuildOptions, Files, MacroOption, Source};
use oclemu_source::{Diagnostic, Span};

use crate::{Build, ProgramKind, SpirvModule, spirv};

/// The versions of LLVM that are looked for, newest first.
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 12..=30;

/// Whether the options, or else the file's name, say that a source is C++.
pub(crate) fn is_cxx(source: &Source, options: &BuildOptions) -> bool {
    options.cxx_standard().is_some() || source.file.name.ends_with(".clcpp")
}

pub(crate) fn build(
    kind: ProgramKind,
    source: Source,
    options: &BuildOptions,
    files: &mut dyn Files,
) -> Build {
    let (bytes, warnings) = match compile(&source, options) {
        Ok(compiled) => compiled,
        Err(error) => return Build::failure(*error),
    };
    let module = SpirvModule::new(format!("{}.spv", source.file.name), bytes);
    let module = SpirvModule { source: Some(source.file), ..module };
    let mut build = spirv::translate(kind, vec![(module, options.clone())], files);
    if !warnings.is_empty() {
        let warning = Diagnostic::warning(Span::NONE, format!("clang warns:\n{warnings}"));
        build.diagnostics.push(warning.with_code("clang"));
    }
    build
}

/// The text of a source after preprocessing.
pub(crate) fn preprocess(source: &Source, options: &BuildOptions) -> Build<String> {
    let text = tools().and_then(|(clang, _)| {
        run(clang_command(clang, source, options).arg("-E"), input(source).as_bytes())
    });
    Build::of(text.map(|(text, _)| String::from_utf8_lossy(&text).into()).map_err(|error| *error))
}

/// The module, and clang's warnings. It is not optimised, so that every check and variable remains.
fn compile(source: &Source, options: &BuildOptions) -> Result<(Vec<u8>, String), Box<Diagnostic>> {
    let (clang, translator) = tools()?;
    let mut clang = clang_command(clang, source, options);
    clang.args(["-c", "-emit-llvm", "-O0", "-g", "-o", "-"]);
    let (bitcode, warnings) = run(&mut clang, input(source).as_bytes())?;
    let extensions = "--spirv-ext=+SPV_KHR_no_integer_wrap_decoration,+SPV_KHR_linkonce_odr";
    let (module, _) = run(Command::new(translator).args([extensions, "-", "-o", "-"]), &bitcode)?;
    Ok((module, warnings))
}

fn input(source: &Source) -> String {
    let name = source.file.name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " ");
    format!("#line 1 \"{name}\"\n{}", source.file.text)
}

fn clang_command(clang: OsString, source: &Source, options: &BuildOptions) -> Command {
    let mut command = Command::new(clang);
    command.args(["-target", "spir64", "-x", "clcpp", "-D__OCLEMU__=1", "-fno-color-diagnostics"]);
    command.args(options.cxx_standard().map(|standard| format!("-cl-std={standard}")));
    let own_folder = Path::new(&source.file.name).parent().filter(|it| it.is_dir());
    for folder in own_folder.into_iter().chain(options.include_dirs.iter().map(AsRef::as_ref)) {
        command.arg("-I").arg(folder);
    }
    for option in &options.macros {
        command.args(match option {
            MacroOption::Define(text) => ["-D", text],
            MacroOption::Undefine(name) => ["-U", name],
        });
    }
    command.args(options.forced_includes.iter().flat_map(|name| ["-include", name]));
    let flags = [
        (options.single_precision_constant, "-cl-single-precision-constant"),
        (options.finite_math_only, "-cl-finite-math-only"),
        (options.fast_relaxed_math, "-cl-fast-relaxed-math"),
        (options.no_warnings, "-w"),
        (options.warnings_are_errors, "-Werror"),
    ];
    command.args(flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag))).arg("-");
    command
}

/// Clang and a translator, which must be of one version of LLVM.
fn tools() -> Result<(OsString, OsString), Box<Diagnostic>> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |name: &str| {
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        std::env::split_paths(&path).any(|folder| folder.join(&file).is_file())
    };
    let suffixes = LLVM_VERSIONS.rev().map(|version| format!("-{version}")).chain([String::new()]);
    let pairs = suffixes.map(|suffix| (format!("clang{suffix}"), format!("llvm-spirv{suffix}")));
    let mut installed =
        pairs.filter(|(clang, translator)| is_installed(clang) && is_installed(translator));
    installed.next().map(|(clang, translator)| (clang.into(), translator.into())).ok_or_else(|| {
        let message = "C++ for OpenCL needs clang and llvm-spirv of one version, and PATH has no such pair";
        let help = "install them, as with `apt install clang-15 llvm-spirv-15`, or give oclemu a SPIR-V file";
        Diagnostic::error(Span::NONE, message).with_help(help).into()
    })
}

/// What a tool writes to its standard output and its standard error.
fn run(command: &mut Command, input: &[u8]) -> Result<(Vec<u8>, String), Box<Diagnostic>> {
    let tool = command.get_program().display().to_string();
    let error = |message: String| Box::new(Diagnostic::error(Span::NONE, message));
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = spawned.and_then(|mut child| {
        let pipe = child.stdin.take();
        std::thread::scope(|scope| {
            // A tool that stops reading has failed, and says why.
            scope.spawn(|| pipe.map(|mut pipe| pipe.write_all(input)));
            child.wait_with_output()
        })
    });
    let output = output.map_err(|cause| error(format!("cannot run {tool}: {cause}")))?;
    let log = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
    if output.status.success() {
        Ok((output.stdout, log))
    } else {
        Err(error(format!("{tool} failed:\n{log}")))
    }
}
