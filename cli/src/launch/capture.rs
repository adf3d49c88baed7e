//! A capture as a launch.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_capture::Capture;
use oclemu_interp::Argument;

use super::{Element, Input, LaunchArgs, Prepared, image, range};

/// The launch in the file, or `None` if the file is no capture.
pub fn open(args: &LaunchArgs) -> Result<Option<Prepared>> {
    let path = args.file.as_deref().filter(|path| oclemu_capture::is_capture(path));
    path.map(|path| prepare(args, path)).transpose()
}

fn prepare(args: &LaunchArgs, path: &Path) -> Result<Prepared> {
    let flags = args.launch_flags().map(|(flag, _)| flag.to_owned()).chain(args.build.words());
    if let Some(flag) = flags.into_iter().next() {
        bail!("{flag} has no effect on a capture, which holds its whole launch");
    }
    let cannot_open = || format!("cannot open {}", path.display());
    let capture = Capture::load(path).with_context(cannot_open)?;
    let kernel = &capture.kernel;
    let is_wanted = args.kernel.as_ref().is_none_or(|wanted| wanted == kernel);
    ensure!(is_wanted, "--kernel: the launch in {} is of `{kernel}`", path.display());
    range::check_size(&capture.range).with_context(cannot_open)?;
    range::check_groups(args, &capture.range)?;
    from_capture(&capture, args).with_context(cannot_open)
}

/// The launch in `capture`, under the checks and limits of `args`.
pub fn from_capture(capture: &Capture, args: &LaunchArgs) -> Result<Prepared> {
    let (program, launch) = capture.open()?;
    let module = launch.kernel.module();
    let inputs =
        module.kernel.parameters.iter().zip(&launch.arguments).map(|(parameter, argument)| {
            let element = match argument {
                Argument::Image(_, layout) => image::pixel(layout),
                _ => Element::of_parameter(parameter.ty, &module.types),
            };
            Input::new(parameter, &element)
        });
    let inputs = inputs.collect();
    let mut options = args.run.options();
    options.sub_group_size = args.run.sub_group_size.unwrap_or(capture.sub_group_size);
    let suppressions = args.run.read_suppressions()?;
    Ok(Prepared { program, launch, options, suppressions, inputs, words: args.words() })
}
