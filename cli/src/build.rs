//! `oclemu build`: compiles a file and runs nothing.

use std::path::PathBuf;

use anyhow::Result;
use oclemu_frontend::{Build, Disk, Program};
use oclemu_launch::{compile_with, signature};

use crate::flags::BuildFlags;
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
    #[command(flatten)]
    build: BuildFlags,
}

const EXAMPLES: &str = "\
Examples:
  oclemu build saxpy.cl
  oclemu build blur.cl -I include -D RADIUS=3 --build-options -cl-std=CL3.0";

pub fn main(args: &Args) -> Result<Status> {
    // The tree is most wanted when the wrong header has broken the build.
    let mut tree = String::new();
    let built = compile_with(&args.file, &args.build.text(), tell, |input, options| {
        let build = match args.preprocess {
            true => input.preprocess(options, &mut Disk),
            false => map(input.build(options, &mut Disk), list_kernels),
        };
        tree.clone_from(&build.include_tree);
        build
    });
    if args.includes {
        terminal::print(tree)?;
    }
    match built? {
        text if args.preprocess => terminal::stream(|output| output.write_all(text.as_bytes()))?,
        _ if args.includes => {}
        list if list.is_empty() => {
            terminal::note(format_args!("{} builds, and has no kernel", args.file.display()))
        }
        list => terminal::print(list)?,
    }
    Ok(Status::Clean)
}

fn map(build: Build, describe: impl FnOnce(&Program) -> String) -> Build<String> {
    let Build { output, diagnostics, sources, include_tree } = build;
    Build { output: output.as_ref().map(describe), diagnostics, sources, include_tree }
}

fn list_kernels(program: &Program) -> String {
    let lines = program.kernels().iter().map(|kernel| {
        let group = kernel.required_group_size.map(|[x, y, z]| format!("  local size {x},{y},{z}"));
        format!("{}{}\n", signature(kernel, program.types()), group.unwrap_or_default())
    });
    lines.collect()
}
