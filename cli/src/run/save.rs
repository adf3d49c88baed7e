//! The files of `--out` and `--report`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oclemu_image::Layout;
use oclemu_interp::Argument;
use oclemu_ir::Scalar;
use oclemu_launch::BuildFailure;
use oclemu_report::Report;

use super::Args;
use crate::data::{self, Number};
use crate::launch::Prepared;
use crate::{output_files, terminal};

fn outputs(args: &Args) -> [(&str, &Option<PathBuf>); 2] {
    [("--report", &args.report), ("--write-baseline", &args.write_baseline)]
}

/// Comes before the build, which alone can tell whether `--report` names one of the headers.
pub fn begin(args: &Args) -> Result<()> {
    args.launch.check_outputs(&outputs(args))?;
    output_files::check_writable(args.write_baseline.as_deref())?;
    Ok(Report::save_unfinished(harmless_report(args))?)
}

/// The file of `--report`, unless it has something other than a report in it.
fn harmless_report(args: &Args) -> Option<&Path> {
    let is_other = |path: &Path| {
        let mut first = [b'{'];
        File::open(path).and_then(|mut file| file.read(&mut first)).is_ok() && first != [b'{']
    };
    args.report.as_deref().filter(|path| !(path.is_file() && is_other(path)))
}

pub fn refuse_to_overwrite_sources(args: &Args, prepared: &Prepared) -> Result<()> {
    output_files::check_sources(&outputs(args), prepared)
}

/// Says in the report why there was no launch.
pub fn failure(args: &Args, error: &anyhow::Error) {
    let build = error.downcast_ref::<BuildFailure>();
    let mut report = build.map(|failure| failure.report.clone()).unwrap_or_default();
    report.cut_short = Some(format!("{error:#}"));
    if let Err(error) = report.save(harmless_report(args), None) {
        terminal::error(error);
    }
}

pub fn report(args: &Args, report: &Report) -> Result<()> {
    report.save(args.report.as_deref(), args.write_baseline.as_deref())?;
    crate::editor::last_run::post(&report.json());
    Ok(())
}

pub fn buffers(args: &Args, prepared: &Prepared) -> Result<()> {
    let Some(folder) = &args.out else { return Ok(()) };
    args.launch.back_up_data_files(folder, prepared, |view| match view.argument {
        Argument::Image(..) => &["npy", "png"],
        _ => &["npy"],
    })?;
    for view in prepared.views() {
        let (input, Some(buffer)) = (&view.input, view.buffer()) else { continue };
        let path = |extension| {
            let path = folder.join(format!("{}.{extension}", input.name));
            let is_input = !view.is_writable() && args.launch.reads_data_from(&path);
            if is_input {
                terminal::note(format_args!(
                    "--out: {} is an input, so it is left as it is",
                    path.display()
                ));
            }
            (!is_input).then_some(path)
        };
        let mut bytes =
            data::copy(buffer).with_context(|| format!("cannot save `{}`", input.name))?;
        let mut shape = vec![(bytes.len() / input.element.bytes() as usize) as u64];
        if let Argument::Image(_, layout) = &view.argument {
            bytes = pixels(layout, &bytes);
            path("png").map_or(Ok(()), |path| write_picture(&path, layout, &bytes))?;
            let extents = layout.size[..layout.kind.rank()].iter().rev();
            shape = extents.map(|&extent| extent as u64).collect();
            let values = (layout.pitch[0] / input.element.bytes() as usize) as u64;
            shape.extend((values > 1).then_some(values));
        }
        path("npy").map_or(Ok(()), |path| data::write_npy(&path, input.element, &shape, &bytes))?;
    }
    Ok(())
}

/// An image's bytes without the gaps between its rows and slices.
fn pixels(layout: &Layout, bytes: &[u8]) -> Vec<u8> {
    let ([width, height, depth], [pixel, row, slice]) = (layout.size, layout.pitch);
    let starts = (0..depth).flat_map(|z| (0..height).map(move |y| z * slice + y * row));
    starts.flat_map(|start| &bytes[start..][..width * pixel]).copied().collect()
}

/// Slices stand one below another. Floats are clamped to [0, 1], and integers to [0, 255].
fn write_picture(path: &Path, layout: &Layout, bytes: &[u8]) -> Result<()> {
    let scalar = layout.format.channel();
    let scale = if scalar == Scalar::F32 { 255.0 } else { 1.0 };
    let byte = |bits: u32| (Number::from_bits(scalar, bits.into()).to_f64() * scale).round() as u8;
    let channels = match layout.format.order {
        opencl_sys::CL_R => 1,
        opencl_sys::CL_RG => 3,
        _ => 4,
    };
    let colours = bytes.chunks_exact(layout.pitch[0]).map(|pixel| layout.format.decode(pixel));
    let pixels: Vec<_> =
        colours.flat_map(|colour| colour.into_iter().take(channels).map(byte)).collect();
    data::write_png(path, [layout.size[0], layout.size[1] * layout.size[2]], channels, &pixels)
}
