//! The words that describe a launch.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use oclemu_interp::{DeviceQueues, Kind, Options};
use oclemu_launch::{ArgumentView, Description, Notice, Triple};
pub use oclemu_launch::{Element, Input, Prepared, Radix, sampler_words};
use oclemu_runtime::device::DeviceFlags;
use oclemu_runtime::{BuildFlags, HostFlags, RunFlags, Settings};

use crate::output_files::{self, Output};
use crate::terminal;

/// One launch, as `run`, `debug`, `diff` and `profile` take it.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Launch", mut_args(|arg| arg.hide_env(true)))]
pub struct LaunchArgs {
    /// An OpenCL C, C++ for OpenCL or SPIR-V file, a .sim file or a capture
    #[arg(help_heading = None)]
    pub file: Option<PathBuf>,
    /// Work-items in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", allow_negative_numbers = true)]
    pub global: Option<Triple>,
    /// The size of a work-group [default: what the kernel requires, else up to 256]
    #[arg(long, value_name = "X[,Y[,Z]]", allow_negative_numbers = true)]
    pub local: Option<Triple>,
    /// The first global id in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", allow_negative_numbers = true)]
    pub offset: Option<Triple>,
    /// The kernel to run, if the file has several
    #[arg(long, short, value_name = "NAME")]
    pub kernel: Option<String>,
    #[arg(long = "arg", short, value_name = "NAME=VALUE", help = ARG_HELP)]
    pub args: Vec<String>,
    #[command(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub device: DeviceFlags,
}

const ARG_HELP: &str = "\
Give a parameter its value; those not given are made up
  n=1024  tint=1,0,0,1    a scalar, a vector or a struct
  x=3,1,4,1,5             a buffer with these values
  x=zeros:N  x=7:N        a buffer of N equal elements
  x=range:N  x=random:N   0, 1, 2, ...; seeded random values
  x=uninit:N  x=null      unwritten memory; a null pointer
  x=@data.npy             a file: .npy, .csv, .txt, .bin, .png
  scratch=256             local memory, in elements
  img=random:640x480      an image; also zeros, range or a file
  smp=linear,clamp        a sampler";

/// A launch, or a host program after `--`.
#[derive(Clone, Debug, clap::Args)]
#[command(mut_args(|arg| arg.hide_env(true)))]
pub struct Target {
    #[command(flatten)]
    pub launch: LaunchArgs,
    /// A host program and its arguments, instead of a launch
    #[arg(last = true, value_name = "PROGRAM", help_heading = None)]
    pub program: Vec<OsString>,
    #[command(flatten)]
    pub host: HostFlags,
}

impl Target {
    /// The settings for a host program.
    pub fn settings(&self) -> Settings {
        let LaunchArgs { build, run, device, .. } = self.launch.clone();
        Settings { build, run, host: self.host.clone(), device }
    }

    /// Fails if one of a command's own `outputs`, or of the host's, would destroy another file.
    pub fn check_outputs(&self, outputs: &[Output]) -> Result<()> {
        let outputs = [outputs, &output_files::of_host(&self.host)].concat();
        output_files::check(&outputs, self.program.iter().map(Path::new))?;
        self.launch.check_outputs(&outputs)
    }

    /// The host program's words, or `None` for a launch.
    pub fn host_program(&self) -> Result<Option<&[OsString]>> {
        if self.program.is_empty() {
            if self.host != HostFlags::default() {
                let settings = Settings { host: self.host.clone(), ..Settings::default() };
                warn_of_no_effect(settings.given(), "a launch; it is for host programs");
            }
            return Ok(None);
        }
        ensure!(self.launch.file.is_none(), "give a launch or a host program, not both");
        if let Some(flag) = self.launch.names_of_launch_flags().next() {
            bail!("{flag} has no effect on a host program, which makes its own launches");
        }
        Ok(Some(&self.program))
    }

    /// Names each flag that was given, for when the program has already started without them.
    pub fn warn_of_late_flags(&self) -> Result<()> {
        let flags = self.launch.names_of_launch_flags().map(String::from);
        warn_of_no_effect(flags.chain(self.settings().given()), "a program that is running");
        Ok(())
    }
}

fn warn_of_no_effect(flags: impl IntoIterator<Item = String>, on: &str) {
    for flag in IndexSet::<_>::from_iter(flags) {
        terminal::warn(format_args!("{flag} has no effect on {on}"));
    }
}

pub fn tell(notice: Notice) {
    match notice {
        Notice::Diagnostics(text) => terminal::eprint(text),
        Notice::Warning(text) => terminal::warn(text),
        Notice::Note(text) => terminal::note(text),
    }
}

impl LaunchArgs {
    pub fn describe(&self) -> Result<Description> {
        let missing = "name a .cl file, a .sim file or a capture, or a program after `--`";
        self.describe_file(self.file.clone().context(missing)?)
    }

    /// The launch in a capture that a host program has handed over.
    pub fn prepare_capture(&self, capture: &oclemu_capture::Capture) -> Result<Prepared> {
        self.describe_file(PathBuf::new())?.prepare_capture(capture)
    }

    fn describe_file(&self, file: PathBuf) -> Result<Description> {
        let Self { global, local, offset, kernel, args, .. } = self.clone();
        let device = self.device.describe().map_err(anyhow::Error::msg)?;
        let sub_group_size = self.run.sub_group_size.or(device.sub_group_size);
        let options = Options {
            device_queues: device.device_queues(Some(DeviceQueues::SOLE)),
            ..RunFlags { sub_group_size, ..self.run.clone() }.options()
        };
        Ok(Description {
            file,
            kernel,
            global,
            local,
            offset,
            arguments: args,
            build_options: self.build.text(),
            reports_compiler_warnings: !self.run.excludes(Kind::Compiler),
            device: device.into(),
            options,
            is_sub_group_size_given: self.run.sub_group_size.is_some(),
            suppressions: self.run.read_suppressions()?,
            words: self.words(),
            source_folder: oclemu_runtime::cache::source_folder(),
            tell,
        })
    }

    pub fn prepare(&self) -> Result<Prepared> {
        self.describe()?.prepare()
    }

    /// Fails if one of the `outputs` would destroy a file that the launch reads.
    pub fn check_outputs(&self, outputs: &[Output]) -> Result<()> {
        let inputs = self.data_files().chain(self.file.as_deref());
        output_files::check_with_flags(outputs, inputs, &self.run, &self.device)
    }

    fn data_files(&self) -> impl Iterator<Item = &Path> {
        self.args.iter().filter_map(|arg| Some(Path::new(arg.split_once("=@")?.1)))
    }

    pub fn reads_data_from(&self, path: &Path) -> bool {
        self.data_files().any(|file| output_files::is_same(file, path))
    }

    /// Copies each data file that `--out` is about to replace with the results of a buffer, whose
    /// files have these `extensions`. A run may well take the results of the one before.
    pub fn back_up_data_files(
        &self,
        folder: &Path,
        prepared: &Prepared,
        extensions: fn(&ArgumentView) -> &'static [&'static str],
    ) -> Result<()> {
        for view in prepared.views().iter().filter(|view| view.is_writable()) {
            for extension in extensions(view) {
                let path = folder.join(format!("{}.{extension}", view.input.name));
                if self.reads_data_from(&path) {
                    let copy = output_files::back_up(&path)?;
                    let (path, copy) = (path.display(), copy.display());
                    terminal::warn(format_args!(
                        "--out replaces the input {path}; it is kept as {copy}"
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn is_sim(&self) -> bool {
        self.file.as_ref().is_some_and(|file| oclemu_launch::has_extension(file, "sim"))
    }

    /// The flags given that describe the launch itself, each with its value.
    fn launch_flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let sizes =
            [("--global", &self.global), ("--local", &self.local), ("--offset", &self.offset)];
        let sizes =
            sizes.into_iter().filter_map(|(flag, size)| Some((flag, size.as_ref()?.to_string())));
        sizes.chain(self.args.iter().map(|arg| ("--arg", arg.clone())))
    }

    fn names_of_launch_flags(&self) -> impl Iterator<Item = &'static str> {
        let kernel = self.kernel.is_some().then_some("--kernel");
        kernel.into_iter().chain(self.launch_flags().map(|(flag, _)| flag))
    }

    /// The words that give this launch again.
    pub fn words(&self) -> Vec<String> {
        let file = self.file.iter().map(|file| match file.to_string_lossy() {
            name if name.starts_with('-') => format!("./{name}"),
            name => name.into(),
        });
        let kernel = self.kernel.clone().map(|name| ("--kernel", name));
        let flags = kernel.into_iter().chain(self.launch_flags());
        let flags = flags.flat_map(|(flag, value)| [flag.to_owned(), value]);
        let settings = [self.build.words(), self.run.words(), self.device.words()];
        file.chain(flags).chain(settings.concat()).collect()
    }
}
