//! A buffer's contents from a file. Values are converted to the parameter's type, never reinterpreted.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_ir::{Scalar, bits_from_bytes};
use oclemu_report::{counted, grouped};

use super::columns::Columns;
use super::element::push;
use super::{Element, Notice, Tell};
use crate::data::{self, Field, Npy, Number, Table};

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
    let (is_struct, titles) =
        (element.scalar.is_none(), Vec::from_iter(array.fields.iter().map(|it| &*it.name)));
    if let Some(columns) = by_title(path, element, &[titles], tell) {
        return named_records(path, array, &columns, element, tell);
    }
    match array.element {
        // A struct's bytes, as `--out` writes them.
        Some(Scalar::U8) if is_struct && !array.is_structured => Ok(array.bytes),
        Some(scalar) if !(is_struct && array.is_structured) => {
            let row = array.shape.get(1..).unwrap_or_default();
            let width = row.last().map_or(0, |&width| width as usize);
            let Some(columns) = Columns::without_padding(element, width) else {
                let count = array.bytes.len() as u64 / u64::from(scalar.bytes());
                let bytes = convert(path, scalar, array.bytes, element, tell)?;
                warn_of_shifted_rows(path, row, count, element, tell);
                return Ok(bytes);
            };
            let rows = convert(path, scalar, array.bytes, &columns.row(element), tell)?;
            columns.spread(element, &rows)
        }
        _ => whole_records(path, array, element, tell),
    }
}

/// Takes the first row of titles that names every member, and says what is left out or misplaced.
fn by_title(path: &Path, element: &Element, rows: &[Vec<&str>], tell: Tell) -> Option<Columns> {
    let warn = |text| tell(Notice::Warning(format!("{}: {text}", path.display())));
    let found = rows.iter().find_map(|titles| Some((Columns::titled(element, titles)?, titles)));
    let Some((columns, titles)) = found else {
        let title = rows.iter().find_map(|titles| Columns::misplaced_title(element, titles))?;
        warn(format!(
            "not every member is named, so the values are read by position, and `{title:.40}` \
             does not go to the member of that name"
        ));
        return None;
    };
    let left_out = titles.iter().enumerate().filter(|&(column, _)| !columns.takes(column));
    if let left_out @ [_, ..] = &Vec::from_iter(left_out.map(|(_, &title)| title))[..] {
        warn(format!("left out `{:.80}`, for which there is no member", left_out.join("`, `")));
    }
    Some(columns)
}

/// `row` is the shape of a row, and `count` the number of values in all of them.
fn warn_of_shifted_rows(path: &Path, row: &[u64], count: u64, element: &Element, tell: Tell) {
    let (values, width) = (element.values(), row.iter().product::<u64>());
    let sizes = (0..row.len()).map(|axis| row[axis..].iter().product::<u64>());
    let fits = row.last().is_some_and(|last| last.is_multiple_of(values))
        || sizes.chain([count]).any(|size| size == values);
    if !fits && width > 1 && width < count {
        tell(Notice::Warning(format!(
            "{} has rows of {}, but an element takes {values}; the values are read in one run",
            path.display(),
            counted(row.last().copied().unwrap_or(width), "value")
        )));
    }
}

/// Whether a field's bits mean the same as a `scalar`, give or take the sign.
fn is_alike(field: &Field, scalar: Scalar) -> bool {
    (field.scalar.is_float(), field.scalar.bytes()) == (scalar.is_float(), scalar.bytes())
}

fn named_records(
    path: &Path,
    array: Npy,
    columns: &Columns,
    element: &Element,
    tell: Tell,
) -> Result<Vec<u8>> {
    let (offsets, fields) = (element.offsets(), &array.fields);
    let is_in_place = |(column, slot): (usize, usize)| {
        let field = &fields[column];
        field.offset == offsets[slot] && is_alike(field, element.slots[slot].scalar)
    };
    if element.scalar.is_none()
        && array.item_size == element.size
        && columns.used().all(is_in_place)
    {
        return Ok(array.bytes);
    }
    let records = array.bytes.chunks_exact(array.item_size as usize);
    let count = records.len() * columns.used().count();
    let values = records.flat_map(|record| {
        columns.used().map(move |(column, _)| {
            let Field { scalar, offset, .. } = fields[column];
            (scalar, bits_from_bytes(&record[offset..][..scalar.bytes() as usize]))
        })
    });
    columns.spread(element, &convert_each(path, values, count as u64, &columns.row(element), tell)?)
}

fn whole_records(path: &Path, array: Npy, element: &Element, tell: Tell) -> Result<Vec<u8>> {
    ensure!(element.scalar.is_none(), "{} holds records, not numbers", path.display());
    ensure!(
        array.item_size == element.size,
        "the records in {} have {} bytes, but the struct has {}; name the fields as the members \
         are named, or try align=True in the dtype",
        path.display(),
        array.item_size,
        element.size
    );
    let offsets = element.offsets();
    let clash = array.fields.iter().find_map(|field| {
        let slot = &element.slots[offsets.binary_search(&field.offset).ok()?];
        let has_float = field.scalar.is_float() || slot.scalar.is_float();
        let is_member = !slot.is_padding && !slot.member.is_empty();
        (is_member && has_float && !is_alike(field, slot.scalar)).then_some((field, slot))
    });
    if let Some((field, slot)) = clash {
        let (from, to) = (field.scalar.name(), slot.scalar.name());
        tell(Notice::Warning(format!(
            "{}: the records are copied byte for byte, so `{to} {}` gets the bits of `{from} {}`",
            path.display(),
            slot.member,
            field.name
        )));
    }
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
        by_title(path, element, &table.title_rows(width), tell)
            .or_else(|| Columns::without_padding(element, width))
    });
    let row = columns.as_ref().map_or(element.clone(), |columns| columns.row(element));
    let (mut bytes, mut count, mut seen) = (Vec::new(), 0, 0);
    let add = |cell: &str| {
        seen += 1;
        if columns.as_ref().is_some_and(|columns| !columns.takes(seen - 1)) {
            return Ok(());
        }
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
    let warn = |text: &str| tell(Notice::Warning(format!("{}: {text}", name())));
    if table.may_start_with_titles() {
        warn("the first row is read as values; if it numbers the columns, remove it");
    }
    match (columns, width) {
        (Some(columns), _) => bytes = columns.spread(element, &bytes)?,
        (None, Some(width)) => {
            warn_of_shifted_rows(path, &[width as u64], count as u64, element, tell)
        }
        (None, None) => {
            if let Some(line) = table.ragged_line() {
                warn(&format!("line {line} does not have one value for each title"));
            }
        }
    }
    Ok((bytes, width))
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
    convert_each(path, values.map(|bits| (from, bits)), count, element, tell)
}

fn convert_each(
    path: &Path,
    values: impl Iterator<Item = (Scalar, u64)>,
    count: u64,
    element: &Element,
    tell: Tell,
) -> Result<Vec<u8>> {
    let mut converted = data::reserve(count / element.values() * element.size)?;
    let mut rounded = None;
    for (index, ((from, bits), slot)) in values.zip(element.cycle()).enumerate() {
        if from == slot.scalar {
            push(&mut converted, from, bits);
            continue;
        }
        let number = Number::from_bits(from, bits);
        let context = || format!("{} holds `{}`; at index {index}", path.display(), from.name());
        let bits = number.to_bits(slot.scalar).with_context(context)?;
        if !Number::from_bits(slot.scalar, bits).equals(number) {
            rounded.get_or_insert((0, from, slot.scalar)).0 += 1;
        }
        push(&mut converted, slot.scalar, bits);
    }
    if let Some((changed, from, to)) = rounded {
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
