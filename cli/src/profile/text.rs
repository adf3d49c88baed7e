//! A profile for the terminal.

use std::fmt::{self, Display, Formatter};

use oclemu_profile::{File, Profile};

use super::advice::Advice;
use super::figures::{self, Columns, Table};
use super::ranking;
use crate::terminal::{BOLD, DIM, YELLOW};

pub struct Text<'a> {
    pub profile: &'a Profile,
    pub advice: &'a [Advice],
    /// Whether to show only what ranks first, in place of every line that ran.
    pub is_ranked: bool,
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let profile = self.profile;
        if !self.is_ranked {
            figures::launches(profile).try_for_each(|line| writeln!(out, "{line}"))?;
        }
        writeln!(out, "{DIM}model: {}{DIM:#}", figures::model(profile.model))?;
        if self.is_ranked {
            ranking::tables(profile).iter().try_for_each(|ranked| table(out, ranked))?;
        } else {
            everything(out, profile)?;
        }
        writeln!(out, "\n{BOLD}Totals{BOLD:#}")?;
        for (name, text) in figures::totals(profile) {
            writeln!(out, "  {name:15} {text}")?;
        }
        advice(out, self.advice)?;
        if self.is_ranked {
            writeln!(out, "\n{DIM}--full or --html FILE shows every line that ran.{DIM:#}")?;
        }
        Ok(())
    }
}

/// A table that comes before the profile.
pub struct Alone<'a>(pub &'a Table);

impl Display for Alone<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        table(out, self.0)?;
        if self.0.rows.is_empty() { Ok(()) } else { writeln!(out) }
    }
}

fn everything(out: &mut Formatter, profile: &Profile) -> fmt::Result {
    let columns = Columns::of(profile);
    profile.files.iter().try_for_each(|file| source(out, profile, file, &columns))?;
    let functions = figures::functions(profile);
    if functions.rows.len() > 1 {
        table(out, &functions)?;
    }
    table(out, &figures::buffers(profile))
}

/// The source must not drive the terminal.
pub fn printable(code: &str) -> String {
    code.replace('\t', "    ").replace(char::is_control, "\u{fffd}")
}

fn widths<'a>(heads: &[&str], rows: impl Iterator<Item = &'a Vec<String>>) -> Vec<usize> {
    let mut widths: Vec<_> = heads.iter().map(|head| head.len()).collect();
    for (column, cell) in rows.flat_map(|row| row.iter().enumerate()) {
        widths[column] = widths[column].max(cell.chars().count());
    }
    widths
}

fn aligned(cells: &[impl AsRef<str>], widths: &[usize], word_columns: usize) -> String {
    let cells = cells.iter().map(AsRef::as_ref).zip(widths).enumerate();
    let pad = |(index, (cell, &width))| match index < word_columns {
        true => format!("  {cell:<width$}"),
        false => format!("  {cell:>width$}"),
    };
    cells.map(pad).collect()
}

fn table(out: &mut Formatter, table: &Table) -> fmt::Result {
    if table.rows.is_empty() {
        return Ok(());
    }
    let widths = widths(&table.heads, table.rows.iter());
    writeln!(out, "\n{BOLD}{}{BOLD:#}", table.title)?;
    writeln!(out, "{DIM}{}{DIM:#}", aligned(&table.heads, &widths, table.word_columns))?;
    let mut rows = table.rows.iter().map(|row| aligned(row, &widths, table.word_columns));
    rows.try_for_each(|row| writeln!(out, "{}", row.trim_end()))
}

fn source(out: &mut Formatter, profile: &Profile, file: &File, columns: &Columns) -> fmt::Result {
    /// Lines to show around those that ran.
    const CONTEXT: u32 = 2;
    let stretches = figures::stretches(profile, file, CONTEXT);
    let Some(last) = stretches.iter().flatten().last() else { return Ok(()) };
    let digits = last.number.to_string().len();
    let heads: Vec<_> = columns.heads().collect();
    let cells: Vec<_> = stretches.iter().flatten().map(|row| columns.of_line(row.line)).collect();
    let widths = widths(&heads, cells.iter());
    let heads = aligned(&heads, &widths, 0);
    writeln!(out, "\n{BOLD}{}{BOLD:#}\n{DIM}{heads}{DIM:#}", file.name)?;
    let mut cells = cells.iter();
    for (index, rows) in stretches.iter().enumerate() {
        if index > 0 {
            writeln!(out, "{:1$}{DIM}:{DIM:#}", "", heads.len() + digits + 3)?;
        }
        for (row, cells) in rows.iter().zip(&mut cells) {
            let line = format!("{DIM}{:digits$} |{DIM:#} {}", row.number, printable(row.text));
            writeln!(out, "{}  {}", aligned(cells, &widths, 0), line.trim_end())?;
        }
    }
    Ok(())
}

fn advice(out: &mut Formatter, advice: &[Advice]) -> fmt::Result {
    writeln!(out, "\n{BOLD}Most worth changing{BOLD:#}")?;
    if advice.is_empty() {
        writeln!(out, "  Nothing stands out under this model.")?;
    }
    for (rank, advice) in (1..).zip(advice) {
        let place = advice.place.as_ref().map(|place| figures::at(place) + ": ");
        let place = place.unwrap_or_default();
        writeln!(out, "  {YELLOW}{rank}.{YELLOW:#} {place}{}", advice.message)?;
        writeln!(out, "     {}", advice.remedy)?;
    }
    Ok(())
}
