//! Heat maps.

use std::path::Path;

use anyhow::Result;

/// Dark for the lowest value, through purple and orange, to pale yellow for the highest.
const RAMP: [[f64; 3]; 5] =
    [[4., 4., 20.], [90., 20., 110.], [190., 55., 85.], [250., 140., 15.], [252., 250., 165.]];
const MISSING: [u8; 3] = [128; 3];
const NOT_FINITE: [u8; 3] = [0, 220, 255];

/// Small maps are enlarged until their longer side has about this many pixels.
const LEGIBLE_SIDE: usize = 512;

/// Writes `values`, row by row, as a PNG. `None` is grey, and a NaN or an infinity cyan. A single
/// long row is folded into a square.
pub fn write_heat_map(path: &Path, width: usize, values: &[Option<f64>]) -> Result<()> {
    let finite = || values.iter().flatten().copied().filter(|value| value.is_finite());
    let low = finite().reduce(f64::min).unwrap_or(0.0);
    let high = finite().reduce(f64::max).unwrap_or(0.0);

    let is_long_row = width >= values.len() && values.len() > 64;
    let width = if is_long_row { values.len().isqrt().next_power_of_two() } else { width.max(1) };
    let height = values.len().div_ceil(width).max(1);
    let zoom = (LEGIBLE_SIDE / width.max(height)).max(1);

    let pixel = |x: usize, y: usize| match values.get(y / zoom * width + x / zoom) {
        None | Some(None) => MISSING,
        Some(Some(value)) if !value.is_finite() => NOT_FINITE,
        Some(Some(value)) => colour(if high > low { (value - low) / (high - low) } else { 0.0 }),
    };
    let rows = (0..height * zoom).flat_map(|y| (0..width * zoom).flat_map(move |x| pixel(x, y)));
    super::write_png(path, [width * zoom, height * zoom], 3, &rows.collect::<Vec<u8>>())
}

/// The colour of a value between 0 and 1.
fn colour(fraction: f64) -> [u8; 3] {
    let position = fraction * (RAMP.len() - 1) as f64;
    let step = (position as usize).min(RAMP.len() - 2);
    let (from, to) = (RAMP[step], RAMP[step + 1]);
    std::array::from_fn(|i| (from[i] + (to[i] - from[i]) * (position - step as f64)).round() as u8)
}
