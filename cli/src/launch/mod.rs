//! Turns a command line into a launch that is ready to run.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use oclemu_interp::{Argument, Buffer, Launch, Options};
use oclemu_ir::Scalar;

use crate::flags::{BuildFlags, RunFlags, Triple};

/// One launch, as `run`, `debug`, `diff` and `profile` take it.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Launch")]
pub struct LaunchArgs {
    /// An OpenCL C file, a .sim file or a capture
    pub file: Option<PathBuf>,
    /// Work-items in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub global: Option<Triple>,
    /// The size of a work-group [default: what the kernel requires, else up to 256]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub local: Option<Triple>,
    /// The first global id in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub offset: Option<Triple>,
    /// The kernel to run, if the file has several
    #[arg(long, short, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Give a parameter its value; those not given are made up
    #[arg(long = "arg", short, value_name = "NAME=VALUE", long_help = ARG_HELP)]
    pub args: Vec<String>,
    #[command(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    pub run: RunFlags,
}

const ARG_HELP: &str = "\
Give a parameter its value; those not given are made up

n=1024  tint=1,0,0,1       a scalar, a vector or a struct
x=3,1,4,1,5                a buffer with these values
x=zeros:N  x=7:N           a buffer of N equal elements
x=range:N  x=random:N      0, 1, 2, ...; or seeded random values
x=uninit:N  x=null         a buffer that nothing has written; a null pointer
x=@data.npy                from a file: .npy, .csv, .txt, .bin or .png
scratch=256                a local pointer's number of elements
img=random:640x480         an image, which may also be zeros, range or a file
smp=linear,clamp           a sampler";

/// A launch, or a host program after `--`.
#[derive(Clone, Debug, clap::Args)]
pub struct Target {
    #[command(flatten)]
    pub launch: LaunchArgs,
    /// A host program and its arguments, instead of a launch
    #[arg(last = true, value_name = "PROGRAM", help_heading = "Launch")]
    pub program: Vec<OsString>,
}

impl Target {
    /// The host program's words, or `None` for a launch.
    pub fn host_program(&self) -> Result<Option<&[OsString]>> {
        if self.program.is_empty() {
            return Ok(None);
        }
        ensure!(self.launch.file.is_none(), "give a launch or a host program, not both");
        if let Some(flag) = self.launch.launch_flag() {
            bail!("{flag} has no effect on a host program, which makes its own launches");
        }
        Ok(Some(&self.program))
    }
}

impl LaunchArgs {
    /// Builds the program and makes the arguments, with the sizes of made-up buffers settled.
    /// Warnings go to standard error. The kernel has not touched the buffers.
    pub fn prepare(&self) -> Result<Prepared> {
        todo!()
    }

    /// The first flag given that describes a launch.
    fn launch_flag(&self) -> Option<&'static str> {
        let given = [
            ("--global", self.global.is_some()),
            ("--local", self.local.is_some()),
            ("--offset", self.offset.is_some()),
            ("--arg", !self.args.is_empty()),
        ];
        given.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

pub struct Prepared {
    pub launch: Launch,
    pub options: Options,
    /// One for each parameter.
    pub inputs: Vec<Input>,
    /// What follows `oclemu debug` to make this launch again.
    pub words: Vec<String>,
}

/// What is known of an argument beyond its bytes.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    /// The type in which its contents are shown: the one that the launch names, else the
    /// parameter's scalar type, else bytes.
    pub element: Scalar,
    /// How many of those make one of what the parameter points to, or one pixel.
    pub width: u64,
    pub made_up: bool,
    /// Where it came from, such as `random:1024` or `@data.npy`.
    pub origin: String,
}

impl Prepared {
    /// Each buffer and image, with its parameter's index.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Input, &Buffer)> {
        let arguments = self.inputs.iter().zip(&self.launch.arguments).enumerate();
        arguments.filter_map(|(index, (input, argument))| match argument {
            Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some((index, input, buffer)),
            _ => None,
        })
    }

    /// The names of the arguments that were made up.
    pub fn made_up(&self) -> Vec<String> {
        self.inputs.iter().filter(|input| input.made_up).map(|input| input.name.clone()).collect()
    }
}
