//! `oclemu build`: compiles a file and runs nothing.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use oclemu_frontend::{Build, Disk, Program};
use oclemu_interp::plan::{self, Settings};
use oclemu_launch::{compile_with, signature};
use oclemu_runtime::BuildFlags;

use crate::launch::tell;
use crate::{Status, terminal};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args(|arg| arg.hide_env(true)))]
pub struct Args {
    /// A file of OpenCL C, C++ for OpenCL (.clcpp) or SPIR-V (.spv)
    file: PathBuf,
    /// Only preprocess, and print the result; for SPIR-V, print its listing
    #[arg(short = 'E')]
    preprocess: bool,
    /// Print the tree of included files, and the folder that answered each #include
    #[arg(long)]
    includes: bool,
    /// Print what the kernels are compiled to. The text may change between releases
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["preprocess", "includes"])]
    emit: Vec<Stage>,
    /// With --emit, print only this kernel
    #[arg(short, long, value_name = "NAME", requires = "emit")]
    kernel: Option<String>,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Stage {
    /// The intermediate representation, before optimisation
    Ir,
    /// The steps that a large launch runs, with every check on
    Plan,
}

const EXAMPLES: &str = "\
Examples:
  oclemu build saxpy.cl
  oclemu build saxpy.cl --emit ir,plan
  oclemu build blur.cl -I include -D RADIUS=3 --build-options -cl-std=CL3.0";

pub fn main(args: &Args) -> Result<Status> {
    // The tree is most wanted when the wrong header has broken the build.
    let mut tree = String::new();
    let built = compile_with(&args.file, &args.build.text(), tell, |input, options| {
        let build = match args.preprocess {
            true => map(input.preprocess(options, &mut Disk), Ok),
            false => map(input.build(options, &mut Disk), |it| describe(&it, args)),
        };
        tree.clone_from(&build.include_tree);
        build
    });
    if args.includes {
        terminal::print(tree)?;
    }
    match built?? {
        text if args.preprocess => terminal::stream(|output| output.write_all(text.as_bytes()))?,
        _ if args.includes => {}
        list if list.is_empty() => {
            terminal::note(format_args!("{} builds, and has no kernel", args.file.display()))
        }
        list => terminal::print(list)?,
    }
    Ok(Status::Clean)
}

fn map<T, U>(build: Build<T>, change: impl FnOnce(T) -> U) -> Build<U> {
    let Build { output, diagnostics, sources, include_tree } = build;
    Build { output: output.map(change), diagnostics, sources, include_tree }
}

fn describe(program: &Program, args: &Args) -> Result<String> {
    if args.emit.is_empty() {
        return Ok(list_kernels(program));
    }
    let kernels = match &args.kernel {
        Some(name) => vec![program.find_kernel(name).with_context(|| {
            format!(
                "{} has no kernel `{name}`; it has:\n{}",
                args.file.display(),
                list_kernels(program).trim_end()
            )
        })?],
        None => (0..program.kernels().len()).collect(),
    };
    let mut sections = Vec::new();
    for module in kernels.into_iter().map(|kernel| program.module(kernel)) {
        let name = &module.kernel.name;
        for stage in &args.emit {
            sections.push(match stage {
                Stage::Ir => format!("// The IR of {name}\n{}", **module),
                Stage::Plan => {
                    let plan = plan::plan(&module, Settings::typical(&module), plan::MAX_WORK)
                        .map_err(|error| anyhow!("kernel `{name}` {error}"))?;
                    format!("// The plan of {name}\n{}", plan.listing(&module))
                }
            });
        }
    }
    Ok(sections.join("\n"))
}

fn list_kernels(program: &Program) -> String {
    let lines = program.kernels().iter().map(|kernel| {
        let group = kernel.required_group_size.map(|[x, y, z]| format!("  local size {x},{y},{z}"));
        format!("{}{}\n", signature(kernel, program.types()), group.unwrap_or_default())
    });
    lines.collect()
}
