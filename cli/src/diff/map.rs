//! The pictures of `--out`.

use std::path::Path;

use anyhow::Result;
use oclemu_diff::BufferComparison;

use super::Judged;
use crate::data::write_png;
use crate::terminal;

const SAME: [u8; 3] = [24, 24, 32];
const ALLOWED: [u8; 3] = [60, 120, 200];
const PAST_THE_END: [u8; 3] = [128; 3];
/// A map is enlarged or reduced to about this size, so that one wrong element can be seen.
const SIDE: usize = 512;

/// Writes a map for each buffer that is not identical.
pub(super) fn write(folder: &Path, devices: &[Judged]) -> Result<()> {
    let mut is_empty = true;
    for (index, judged) in devices.iter().enumerate() {
        let suffix = if devices.len() > 1 { format!("-{index}") } else { String::new() };
        for buffer in judged.comparison.buffers.iter().filter(|it| !it.differences.is_empty()) {
            let path = folder.join(format!("{}{suffix}.png", buffer.name));
            draw(&path, buffer)?;
            terminal::note(format_args!(
                "{}: blue is allowed, and red to yellow is wrong",
                path.display()
            ));
            is_empty = false;
        }
    }
    if is_empty {
        terminal::note("--out: there is no difference to draw");
    }
    Ok(())
}

fn draw(path: &Path, buffer: &BufferComparison) -> Result<()> {
    let is_long_row = buffer.width >= buffer.length && buffer.length > 64;
    let width = if is_long_row { buffer.length.isqrt().next_power_of_two() } else { buffer.width };
    let height = buffer.length.div_ceil(width);
    let (zoom, shrink) = ((SIDE / width.max(height)).max(1), (width.max(height) / SIDE).max(1));
    let [columns, rows] = [width, height].map(|size| size.div_ceil(shrink));

    let background = |cell: usize| {
        let position = (cell / columns * width + cell % columns) * shrink;
        if position < buffer.length { SAME } else { PAST_THE_END }
    };
    let mut cells: Vec<_> = (0..columns * rows).map(background).collect();
    for difference in &buffer.differences {
        let (x, y) = (difference.position % width / shrink, difference.position / width / shrink);
        let magnitude = difference.ulps.map_or(32, |ulps| ulps.max(1).ilog2().min(32)) as u8;
        let colour = if difference.cause.is_some() { ALLOWED } else { [255, 7 * magnitude, 40] };
        // The colours rise in the order of their gravity, and a cell shows its gravest.
        cells[y * columns + x] = colour.max(cells[y * columns + x]);
    }
    let row =
        |y: usize| cells[y / zoom * columns..][..columns].iter().flat_map(|cell| cell.repeat(zoom));
    write_png(
        path,
        [columns * zoom, rows * zoom],
        3,
        &(0..rows * zoom).flat_map(row).collect::<Vec<_>>(),
    )
}
