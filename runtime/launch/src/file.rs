//! A buffer's contents from a file. Values are converted to the parameter's type, never reinterpreted.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_ir::Scalar;
use oclemu_report::{counted, grouped};

use super::columns::Columns;
use super::element::push;
use super::{Element, Notice, Tell};
use crate::data::{self, Number, Table};

/// The bytes of one or more whole elements.
pub fn read(path: &Path, element: &Element, tell: Tell) -> Result<Vec<u8>> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let bytes = match extension.as_str() {
        "npy" => from_npy(path, element, tell)?,
        "png" => from_png(path, element, tell)?,
        "csv" | "tsv" | "txt" => from_text(path, element, tell)?.0,
        "bin" | "raw" => data::read_file(path)?,
        _ => bail!("{} must end in .npy, .csv, .txt, .bin or .png", path.display()),
    };
    ensure!(!bytes.is_empty(), "{} is empty", path.display());
    ensure!(
        (bytes.len() as u64).is_multiple_of(element.size),
        "{} holds {}, which is not a whole number of elements of {} bytes",
        path.display(),
        counted(bytes.len() as u64, "byte"),
        element.size
    );
    Ok(bytes)
}

fn from_npy(path: &Path, element: &Element, tell: Tell) -> Result<Vec<u8>> {
    let array = data::read_npy(path)?;
    match array.element {
        // A struct's bytes, as `--out` writes them.
        Some(Scalar::U8) if element.scalar.is_none() && !array.is_structured => Ok(array.bytes),
        Some(_) if array.is_structured && element.scalar.is_none() => {
            whole_records(path, array, element)
        }
        Some(scalar) => {
            let width = array.shape.iter().skip(1).next_back().map_or(0, |&width| width as usize);
            let Some(columns) = Columns::without_padding(element, width) else {
                return convert(path, scalar, array.bytes, element, tell);
            };
            let rows = convert(path, scalar, array.bytes, &columns.row(element), tell)?;
            columns.spread(element, &rows)
        }
        None => whole_records(path, array, element),
    }
}

fn whole_records(path: &Path, array: data::Npy, element: &Element) -> Result<Vec<u8>> {
    ensure!(element.scalar.is_none(), "{} holds records, not numbers", path.display());
    ensure!(
        array.item_size == element.size,
        "the records in {} have {} bytes, but the struct has {}; try align=True in the dtype",
        path.display(),
        array.item_size,
        element.size
    );
    Ok(array.bytes)
}

/// Vectors of three or four take a pixel each; anything else takes the file's channels in order.
fn from_png(path: &Path, element: &Element, tell: Tell) -> Result<Vec<u8>> {
    let picture = data::read_png(path)?;
    let scalar = picture.element;
    let bytes = if element.values() == 4 { picture.into_rgba()? } else { picture.bytes };
    convert(path, scalar, bytes, element, tell)
}

/// The bytes, and the number of values in a row if all rows have as many.
pub fn from_text(path: &Path, element: &Element, tell: Tell) -> Result<(Vec<u8>, Option<usize>)> {
    let text = data::read_text(path)?;
    let name = || path.display().to_string();
    let table = Table::new(&text).with_context(name)?;
    let is_flat = element.slots.len() == 1;
    let width = if is_flat { None } else { table.for_each(|_| Ok(())).with_context(name)? };
    let columns = width.and_then(|width| {
        let titled = Columns::titled(element, table.titles());
        titled
            .filter(|_| table.titles().count() == width)
            .or(Columns::without_padding(element, width))
    });
    let row = columns.as_ref().map_or(element.clone(), |columns| columns.row(element));
    let (mut bytes, mut count) = (Vec::new(), 0);
    let add = |cell: &str| {
        let scalar = row.slots[count % row.slots.len()].scalar;
        data::make_room(&mut bytes)?;
        push(&mut bytes, scalar, Number::parse_as(cell, scalar)?);
        count += 1;
        Ok(())
    };
    let width = table.for_each(add).with_context(name)?;
    if let Some(heading) = table.doubtful_heading() {
        tell(Notice::Note(format!("{}: skipped `{heading:.60}` as a heading", name())));
    }
    check_whole(&row, count as u64)?;
    match columns {
        Some(columns) => Ok((columns.spread(element, &bytes)?, width)),
        None => Ok((bytes, width)),
    }
}

/// Converts each `from` in `bytes` to the type of its slot. Rounding gives a warning, and any
/// other change of value an error.
pub fn convert(
    path: &Path,
    from: Scalar,
    bytes: Vec<u8>,
    element: &Element,
    tell: Tell,
) -> Result<Vec<u8>> {
    let values = data::elements(from, &bytes);
    let count = values.len() as u64;
    check_whole(element, count)?;
    if element.slots.iter().all(|slot| slot.scalar == from) {
        drop(values);
        return Ok(bytes);
    }
    let mut converted = data::reserve(count / element.values() * element.size)?;
    let mut rounded = None;
    for (index, (bits, slot)) in values.zip(element.cycle()).enumerate() {
        let number = Number::from_bits(from, bits);
        let context = || format!("{} holds `{}`; at index {index}", path.display(), from.name());
        let bits = number.to_bits(slot.scalar).with_context(context)?;
        if !Number::from_bits(slot.scalar, bits).equals(number) {
            rounded.get_or_insert((0, slot.scalar)).0 += 1;
        }
        push(&mut converted, slot.scalar, bits);
    }
    if let Some((changed, to)) = rounded {
        let (path, from, to) = (path.display(), from.name(), to.name());
        let share = format!("{} of {}", grouped(changed), counted(count, "value"));
        let message = format!("{path} holds `{from}`; converting to `{to}` rounded {share}");
        tell(Notice::Warning(message));
    }
    Ok(converted)
}

pub fn check_whole(element: &Element, values: u64) -> Result<()> {
    let is_padded = element.slots.iter().any(|slot| slot.is_padding);
    ensure!(
        values.is_multiple_of(element.values()),
        "each element takes {} values{}, and {} is no multiple of that",
        element.values(),
        if is_padded { ", padding included" } else { "" },
        grouped(values)
    );
    Ok(())
}
