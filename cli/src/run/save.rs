//! The files of `--out` and `--report`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oclemu_image::Layout;
use oclemu_interp::Argument;
use oclemu_ir::Scalar;
use oclemu_launch::{BuildFailure, Description};
use oclemu_report::Report;

use super::Args;
use crate::data::{self, Number};
use crate::launch::Prepared;
use crate::{output_files, terminal};

fn outputs(args: &Args) -> [(&str, &Option<PathBuf>); 2] {
    [("--report", &args.report), ("--write-baseline", &args.write_baseline)]
}

pub fn refuse_to_overwrite(args: &Args, description: &Description) -> Result<()> {
    let data_files = description.arguments.iter().filter_map(|arg| arg.split_once("=@"));
    let inputs = data_files.map(|(_, path)| Path::new(path)).chain([description.file.as_path()]);
    output_files::check(&outputs(args), inputs.chain(args.launch.run.suppressions.as_deref()))
}

pub fn refuse_to_overwrite_sources(args: &Args, prepared: &Prepared) -> Result<()> {
    let files = prepared.module().sources.files();
    output_files::check(&outputs(args), files.filter_map(|(_, file)| file.path.as_deref()))
}

/// Replaces the report of an earlier run, which would be taken for that of this one.
pub fn failure(args: &Args, error: &anyhow::Error) {
    let build = error.downcast_ref::<BuildFailure>();
    let mut report = build.map(|failure| failure.report.clone()).unwrap_or_default();
    report.cut_short = Some(format!("{error:#}"));
    if let Err(error) = report.save(args.report.as_deref(), None) {
        terminal::error(error);
    }
}

pub fn files(args: &Args, prepared: &Prepared, report: &Report) -> Result<()> {
    report.save(args.report.as_deref(), args.write_baseline.as_deref())?;
    crate::editor::last_run::post(&report.json());
    let Some(folder) = &args.out else { return Ok(()) };
    for (index, input, buffer) in prepared.buffers() {
        let path = |extension| folder.join(format!("{}.{extension}", input.name));
        let mut bytes =
            data::copy(buffer).with_context(|| format!("cannot save `{}`", input.name))?;
        let mut shape = vec![(bytes.len() / input.element.bytes() as usize) as u64];
        if let Argument::Image(_, layout) = &prepared.launch.arguments[index] {
            bytes = pixels(layout, &bytes);
            write_picture(&path("png"), layout, &bytes)?;
            let extents = layout.size[..crate::launch::image_rank(layout.kind)].iter().rev();
            shape = extents.map(|&extent| extent as u64).collect();
            let values = (layout.pitch[0] / input.element.bytes() as usize) as u64;
            shape.extend((values > 1).then_some(values));
        }
        data::write_npy(&path("npy"), input.element, &shape, &bytes)?;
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
