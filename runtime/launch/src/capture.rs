//! A capture as a launch.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_capture::Capture;
use oclemu_interp::Argument;

use super::{Description, Element, Input, Prepared, image, range};

/// The launch in the file, or `None` if the file is no capture.
pub fn open(args: &Description) -> Result<Option<Prepared>> {
    oclemu_capture::is_capture(&args.file).then(|| prepare(args, &args.file)).transpose()
}

fn prepare(args: &Description, path: &Path) -> Result<Prepared> {
    let given = [
        ("--global", args.global.is_some()),
        ("--local", args.local.is_some()),
        ("--offset", args.offset.is_some()),
        ("--arg", !args.arguments.is_empty()),
        ("-I, -D or --build-options", !args.build_options.is_empty()),
    ];
    if let Some((flag, _)) = given.into_iter().find(|&(_, is_given)| is_given) {
        bail!("{flag} has no effect on a capture, which holds its whole launch");
    }
    let cannot_open = || format!("cannot open {}", path.display());
    let capture = Capture::load(path).with_context(cannot_open)?;
    let kernel = &capture.kernel;
    let is_wanted = args.kernel.as_ref().is_none_or(|wanted| wanted == kernel);
    ensure!(is_wanted, "--kernel: the launch in {} is of `{kernel}`", path.display());
    range::check_size(&capture.range).with_context(cannot_open)?;
    range::check_groups(args, &capture.range)?;
    args.prepare_capture(&capture).with_context(cannot_open)
}

impl Description {
    /// The launch in `capture`, under the checks and limits of this description.
    pub fn prepare_capture(&self, capture: &Capture) -> Result<Prepared> {
        let (program, launch) = capture.open()?;
        let module = launch.kernel.module();
        let inputs =
            module.kernel.parameters.iter().zip(&launch.arguments).map(|(parameter, argument)| {
                let element = match argument {
                    Argument::Image(_, layout) => image::pixel(layout),
                    _ => Element::of_parameter(parameter.ty, &module.types),
                };
                Input::new(&parameter.name, &element)
            });
        let inputs = inputs.collect();
        let mut options = self.options.clone();
        options.shared = capture.shared_memory()?;
        if !self.is_sub_group_size_given && self.device.sub_group_size.is_none() {
            options.sub_group_size = capture.sub_group_size;
        }
        let Self { suppressions, words, source_folder, .. } = self.clone();
        let mut built = Default::default();
        self.note_breaches(self.device.check_program(&program), &mut built)?;
        let mut prepared = Prepared {
            shared: launch.name_shared(&options.shared),
            program,
            launch,
            options,
            suppressions,
            inputs,
            words,
            built,
            source_folder,
        };
        self.check_limits(&mut prepared).map(|()| prepared)
    }
}
