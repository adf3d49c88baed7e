//! `across` and `save`: many values at once, as a table, a grid or a file.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_debug::protocol::{Across, Cell, Elements, Extent, Format, Grid};
use oclemu_ir::Scalar;
use oclemu_report::counted;

use super::console::Shell;
use super::parse;
use crate::data;
use crate::terminal::DIM;

/// Enough for any group.
const MAX_ROWS: usize = 1024;
const MAX_GRID_COLUMNS: u64 = 32;

pub fn across(shell: &mut Shell, text: &str) -> Result<()> {
    let (letter, text) = parse::letters(text);
    let format = parse::format(letter)?;
    let keywords = ["launch", "all", "group", "item", "items", "save"];
    let (expression, clauses) = parse::expression_clauses(text, &keywords);
    let (mut extent, mut file) = (Extent::Group, None);
    for (keyword, text) in clauses {
        match (keyword, text) {
            ("save", _) => file = Some(checked_path(parse::strip_quotes(text))?),
            ("launch" | "all", "") => extent = Extent::Launch,
            ("group", "") => extent = Extent::Group,
            ("group", _) => extent = Extent::OtherGroup(text.parse()?),
            ("item" | "items", _) => {
                let (first, last) = text.split_once("..").unwrap_or((text, text));
                extent = Extent::Range(first.parse()?, last.parse()?);
            }
            _ => bail!("Junk after \"{keyword}\": {text}"),
        }
    }
    let expression = shell.expand(parse::required(expression, "an expression")?)?;
    let grid = shell.call(Across { frame: shell.console.frame, expression, extent })?;
    match file {
        Some(path) => write(shell, path, &grid)?,
        None if grid.size[1] > 1 && grid.size[0] <= MAX_GRID_COLUMNS => rows(shell, &grid, format),
        None => table(shell, &grid, format),
    }
    shell.say(summary(&grid, format));
    Ok(())
}

pub fn save(shell: &mut Shell, text: &str) -> Result<()> {
    let usage = "Give a file and a buffer, as in: save out.npy out";
    let is_file = |text: &str| checked_path(parse::strip_quotes(text)).is_ok();
    let spaces = parse::unquoted(text).filter(|&(_, c)| c == ' ');
    let mut cuts = spaces.map(|(at, _)| (text[..at].trim(), text[at..].trim()));
    let (file, expression) = match cuts.clone().find(|&(file, _)| is_file(file)) {
        Some(cut) => cut,
        None => cuts
            .by_ref()
            .last()
            .filter(|&(_, file)| is_file(file))
            .map(|(a, b)| (b, a))
            .context(usage)?,
    };
    let expression = shell.expand(expression)?;
    let grid = shell.call(Elements { context: shell.context(), expression })?;
    write(shell, checked_path(parse::strip_quotes(file))?, &grid)?;
    shell.say(summary(&grid, Format::Natural));
    Ok(())
}

fn checked_path(text: &str) -> Result<&Path> {
    let is_known = text.ends_with(".npy") || text.ends_with(".png");
    ensure!(is_known, "Give the name of a .npy or .png file, not \"{text}\".");
    Ok(Path::new(text))
}

/// The runs of consecutive indices below `count` that `same` cannot tell apart.
fn runs(count: usize, same: impl Fn(usize, usize) -> bool) -> impl Iterator<Item = Range<usize>> {
    let run_from = move |start: usize| {
        let end = || (start + 1..count).find(|&next| !same(start, next)).unwrap_or(count);
        (start < count).then(|| start..end())
    };
    std::iter::successors(run_from(0), move |run| run_from(run.end))
}

fn same_cell(grid: &Grid, a: usize, b: usize) -> bool {
    grid.state(a) == grid.state(b) && grid.bytes(a) == grid.bytes(b)
}

fn label(run: &Range<usize>, name: impl Fn(usize) -> String) -> String {
    if run.len() == 1 {
        name(run.start)
    } else {
        format!("{}..{}", name(run.start), name(run.end - 1))
    }
}

fn table(shell: &mut Shell, grid: &Grid, format: Format) {
    let is_flat = grid.size[1..] == [1, 1] && grid.origin.0[1..] == [0, 0];
    let name =
        |cell| if is_flat { grid.id(cell).0[0].to_string() } else { grid.id(cell).to_string() };
    let runs = runs(grid.cells(), |a, b| same_cell(grid, a, b));
    let lines = runs.map(|run| vec![label(&run, name), grid.text(run.start, format)]);
    columns(shell, vec!["work-item".into(), "value".into()], lines, false);
}

fn rows(shell: &mut Shell, grid: &Grid, format: Format) {
    let width = grid.size[0] as usize;
    let name = |row: usize| match grid.id(row * width).0 {
        [_, y, _] if grid.size[2] == 1 => y.to_string(),
        [_, y, z] => format!("({y},{z})"),
    };
    let text = |cell| match grid.state(cell) {
        Cell::NotReached => "-".into(),
        _ => grid.text(cell, format),
    };
    let same_row = |a, b| (0..width).all(|x| same_cell(grid, a * width + x, b * width + x));
    let lines = runs(grid.cells() / width, same_row).map(|run| {
        let cells = (0..width).map(|x| text(run.start * width + x));
        [label(&run, name)].into_iter().chain(cells).collect()
    });
    let corner = if grid.size[2] == 1 { "y\\x" } else { "(y,z)\\x" };
    let ids = (0..width).map(|x| grid.id(x).0[0].to_string());
    columns(shell, [corner.into()].into_iter().chain(ids).collect(), lines, true);
}

fn columns(
    shell: &mut Shell,
    head: Vec<String>,
    lines: impl Iterator<Item = Vec<String>>,
    right: bool,
) {
    let lines: Vec<_> = [head].into_iter().chain(lines).take(MAX_ROWS + 2).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let pad = |(text, &width): (&String, &usize)| {
        if right { format!("{text:>width$}") } else { format!("{text:<width$}") }
    };
    for (index, line) in lines.iter().enumerate() {
        let text = line.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ");
        match index {
            0 => shell.say(format!("{DIM}{}{DIM:#}", text.trim_end())),
            1..=MAX_ROWS => shell.say(text.trim_end()),
            _ => shell.say("... (add \"item FIRST..LAST\" or \"save FILE\" to see the rest)"),
        }
    }
}

fn summary(grid: &Grid, format: Format) -> String {
    let count = |state| (0..grid.cells()).filter(|&cell| grid.state(cell) == state).count();
    let scalar = grid.scalar_type();
    let set =
        grid.bits().enumerate().filter(|(at, _)| grid.state(at / grid.components) == Cell::Set);
    let (mut nans, mut ends) = (0, None);
    // 64-bit integers that are equal as doubles are told apart by their own values.
    let key = |bits| (scalar.to_f64(bits), scalar.extend(bits));
    for (_, bits) in set {
        let cell = (key(bits), bits);
        let (low, high) = ends.unwrap_or((cell, cell));
        match cell.0.0.is_nan() {
            true => nans += 1,
            false => {
                ends = Some((
                    if cell < low { cell } else { low },
                    if cell > high { cell } else { high },
                ))
            }
        }
    }
    let mut parts = vec![counted(count(Cell::Set) as u64, "value")];
    if let Some((low, high)) = ends {
        parts.push(format!("min {}", grid.number_text(low.1, format)));
        parts.push(format!("max {}", grid.number_text(high.1, format)));
    }
    parts.extend(scalar.is_float().then(|| format!("{nans} NaN")));
    for (state, name) in [(Cell::Unset, "unset"), (Cell::NotReached, "not reached")] {
        parts.extend(Some(count(state)).filter(|&n| n > 0).map(|n| format!("{n} {name}")));
    }
    parts.join(", ")
}

fn write(shell: &mut Shell, path: &Path, grid: &Grid) -> Result<()> {
    let has_gaps = (0..grid.cells()).any(|cell| grid.state(cell) != Cell::Set);
    let remark = if path.extension().is_some_and(|extension| extension == "png") {
        data::write_heat_map(path, grid.size[0] as usize, &magnitudes(grid))?;
        if grid.components > 1 { ", with the length of each vector" } else { "" }
    } else if has_gaps {
        let bytes: Vec<u8> = grid.numbers().flat_map(f64::to_le_bytes).collect();
        data::write_npy(path, Scalar::F64, &shape(grid), &bytes)?;
        ", as doubles with NaN where there is no value"
    } else {
        data::write_npy(path, grid.scalar_type(), &shape(grid), &grid.data)?;
        ""
    };
    shell.say(format!("Saved {}{remark}.", path.display()));
    Ok(())
}

/// The slowest dimension first, without the leading ones that have one element.
fn shape(grid: &Grid) -> Vec<u64> {
    let [x, y, z] = grid.size;
    let outer = [z, y].into_iter().skip_while(|&size| size == 1);
    outer.chain([x]).chain(Some(grid.components as u64).filter(|&count| count > 1)).collect()
}

fn magnitudes(grid: &Grid) -> Vec<Option<f64>> {
    let numbers: Vec<_> = grid.numbers().collect();
    let magnitude = |parts: &[f64]| parts.iter().copied().reduce(f64::hypot);
    let cells = numbers.chunks(grid.components).enumerate();
    cells.map(|(cell, parts)| magnitude(parts).filter(|_| grid.state(cell) == Cell::Set)).collect()
}
