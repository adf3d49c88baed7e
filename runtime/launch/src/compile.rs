//! Building a file, and choosing one of its kernels.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_frontend::{Build, BuildOptions, Disk, Input, Program};
use oclemu_ir::{KernelInfo, Parameter, Permission, Type, Types};
use oclemu_report::{Record, Report, Suppressions, counted};

use crate::{Description, Notice, Tell};

/// The error of a build that failed. Its report has the first of the compiler's errors.
#[derive(Debug)]
pub struct BuildFailure {
    message: String,
    pub report: Report,
}

impl std::fmt::Display for BuildFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for BuildFailure {}

impl Description {
    /// The program, and a report of the compiler's warnings that are not silenced.
    pub(crate) fn compile(&self, path: &Path) -> Result<(Program, Report)> {
        let (mut report, mut breaches) = (Report::default(), Vec::new());
        let program = compile_with(path, &self.build_options, self.tell, |input, options| {
            let compile = |options: &_| input.clone().build(options, &mut Disk);
            let mut build;
            (build, breaches) = self.device.build(options, compile);
            if build.output.is_some() {
                let context = oclemu_report::Context::new(&build.sources, "");
                build.diagnostics.retain(|diagnostic| {
                    let record = Record::of_diagnostic(diagnostic, &context);
                    self.reports_compiler_warnings
                        && report.add(record, &self.suppressions).is_some()
                });
            }
            build
        })?;
        self.note_breaches(breaches, &mut report)?;
        Ok((program, report))
    }
}

/// Reads a file, hands it to `build`, and tells of the warnings and errors.
pub fn compile_with<T>(
    path: &Path,
    options: &str,
    tell: Tell,
    build: impl FnOnce(Input, &BuildOptions) -> Build<T>,
) -> Result<T> {
    let options = BuildOptions::parse(options)?;
    let is_python = crate::has_extension(path, "py");
    ensure!(
        !is_executable(path) && !is_python,
        "{0} is a program, not OpenCL C; a host program goes after `--`, as in \
         `oclemu exec -- {1}{0}` or `oclemu debug -- {1}{0}`",
        path.display(),
        if is_python { "python3 " } else { "" }
    );
    let input = Input::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let build = build(input, &options);
    if !build.diagnostics.is_empty() {
        tell(Notice::Diagnostics(build.log(true) + "\n"));
    }
    build.output.ok_or_else(|| {
        let mut errors = build.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let count = counted(errors.clone().count() as u64, "error");
        let (mut report, context) =
            (Report::default(), oclemu_report::Context::new(&build.sources, ""));
        report.failed_builds = 1;
        if let Some(first) = errors.next() {
            report.add(Record::of_diagnostic(first, &context), &Suppressions::default());
        }
        BuildFailure { message: format!("cannot build {}: {count}", path.display()), report }.into()
    })
}

/// Whether a file starts as ELF, 64-bit Mach-O or a script does. A pipe is left unread.
fn is_executable(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(&start, b"\x7fELF" | b"\xcf\xfa\xed\xfe" | [b'#', b'!', ..])
}

/// The index of the kernel with this name, or else of the only one.
pub fn choose_kernel(program: &Program, name: Option<&str>, path: &Path) -> Result<usize> {
    let (kernels, path) = (program.kernels(), path.display());
    let list = || -> String {
        kernels.iter().map(|kernel| format!("\n  {}", signature(kernel, program.types()))).collect()
    };
    match (name, kernels.len()) {
        (_, 0) => bail!("{path} has no kernel"),
        (None, 1) => Ok(0),
        (None, count) => bail!("{path} has {count} kernels; choose one with --kernel:{}", list()),
        (Some(name), _) => program
            .find_kernel(name)
            .with_context(|| format!("{path} has no kernel named `{name}`; it has:{}", list())),
    }
}

/// Such as `scale(global float *data, int n)`.
pub fn signature(kernel: &KernelInfo, types: &Types) -> String {
    let parameters = kernel.parameters.iter().map(|parameter| declaration(parameter, types));
    format!("{}({})", kernel.name, parameters.collect::<Vec<_>>().join(", "))
}

/// Such as `global const float *x`.
pub fn declaration(parameter: &Parameter, types: &Types) -> String {
    let (name, ty) = (&parameter.name, parameter.type_name.trim_end_matches(['*', ' ']));
    match types[parameter.ty] {
        Type::Pointer { space, qualifiers, .. } => {
            let constness = if qualifiers.is_const { "const " } else { "" };
            format!("{} {constness}{ty} *{name}", space.name())
        }
        Type::Image(_, Permission::ReadOnly) => format!("read_only {ty} {name}"),
        Type::Image(_, Permission::WriteOnly) => format!("write_only {ty} {name}"),
        Type::Image(_, Permission::ReadWrite) => format!("read_write {ty} {name}"),
        _ => format!("{ty} {name}"),
    }
}
