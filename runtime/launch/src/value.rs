//! The value in `--arg NAME=VALUE`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_interp::Argument;
use oclemu_ir::Scalar;
use oclemu_report::counted;

use super::draft::{Demand, Recipe, Role};
use super::element::push;
use super::fill::{self, Fill};
use super::{Element, Input, file, image, range};
use crate::data::{self, Number};

pub fn parse(demand: &Demand, text: &str) -> Result<(Input, Recipe)> {
    ensure!(!text.is_empty(), "the value is missing");
    let path = text.strip_prefix('@').map(Path::new);
    let (pattern, size) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
    let is_generated = size.is_some() || named_fill(demand, pattern).is_some();
    let fixed = Recipe::Fixed;
    let recipe = match (demand.role, path) {
        (Role::Value, _) => fixed(Argument::Value(by_value(demand, text)?)),
        (Role::Sampler, _) => fixed(image::sampler(text)?),
        (Role::Local, _) => {
            let count = count(text).context("a local pointer takes its number of elements")?;
            fixed(Argument::Local(count.saturating_mul(demand.element.size)))
        }
        (Role::Image(..), Some(path)) => image::from_file(demand, path)?,
        (Role::Image(..), None) => image::generated(demand, size, |it| fill(demand, it, pattern))?,
        (Role::Buffer { .. }, _) if text.eq_ignore_ascii_case("null") => fixed(Argument::Null),
        (Role::Buffer { .. }, Some(path)) => {
            listed(demand, file::read(path, &demand.element, demand.tell)?)
        }
        (Role::Buffer { .. }, None) if is_generated => {
            let count = size.map_or(Ok(range::product(demand.range.global)), count)?;
            let fill = fill(demand, &demand.element, pattern)?;
            if let Fill::Repeat(bytes) = &fill {
                let listed = bytes.len() as u64 / demand.element.size;
                ensure!(listed <= count, "it lists {listed} elements for a buffer of {count}");
            }
            demand.buffer(fill, count)
        }
        (Role::Buffer { .. }, None) => listed(demand, whole_elements(&demand.element, text)?),
    };
    let origin = text.strip_prefix('@').or(named_fill(demand, pattern).map(|_| pattern));
    Ok(demand.argument(recipe, origin.unwrap_or_default()))
}

fn listed(demand: &Demand, bytes: Vec<u8>) -> Recipe {
    let count = bytes.len() as u64 / demand.element.size;
    demand.buffer(Fill::Repeat(bytes), count)
}

fn count(text: &str) -> Result<u64> {
    let count = Number::parse_as(text.trim(), Scalar::U64).ok().filter(|&count| count > 0);
    count.with_context(|| format!("`{text:.40}` is not a count above zero"))
}

fn named_fill(demand: &Demand, name: &str) -> Option<Fill> {
    match name {
        "zeros" => Some(Fill::Zeros),
        "range" => Some(Fill::Range),
        "random" => Some(Fill::Random { seed: fill::seed(&demand.parameter.name) }),
        "uninit" => Some(Fill::Uninitialized),
        _ => None,
    }
}

/// What stands before the colon: a name, one number for every scalar, or whole elements to repeat.
fn fill(demand: &Demand, element: &Element, pattern: &str) -> Result<Fill> {
    match named_fill(demand, pattern) {
        Some(fill) => Ok(fill),
        None if pattern.contains(',') => whole_elements(element, pattern).map(Fill::Repeat),
        None => encode(element, &vec![number(pattern)?; element.slots.len()]).map(Fill::Repeat),
    }
}

/// Passes a number on, and explains the other forms to one who wrote a word.
fn number(text: &str) -> Result<&str> {
    match Number::parse(text) {
        Some(_) => Ok(text),
        None if Path::new(text).is_file() => bail!("to read a file, write @{text}"),
        None => {
            bail!("`{text:.40}` is not a number; write 1,2,3, zeros:N, range:N, random:N or @FILE")
        }
    }
}

fn split(list: &str) -> Vec<&str> {
    list.trim_matches(['[', ']', '{', '}', '(', ')']).split(',').map(str::trim).collect()
}

fn whole_elements(element: &Element, list: &str) -> Result<Vec<u8>> {
    let values = split(list);
    number(values[0])?;
    file::check_whole(element, values.len() as u64)?;
    encode(element, &values)
}

fn encode(element: &Element, values: &[&str]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (slot, text) in element.cycle().zip(values) {
        push(&mut bytes, slot.scalar, Number::parse_as(text, slot.scalar)?);
    }
    Ok(bytes)
}

/// A scalar, vector or struct. Its padding may be left out, and one number fills a vector.
fn by_value(demand: &Demand, text: &str) -> Result<Vec<u8>> {
    let element = &demand.element;
    data::check_size(element.size)?;
    if let Some(path) = text.strip_prefix('@') {
        let bytes = file::read(path.as_ref(), element, demand.tell)?;
        let count = bytes.len() as u64 / element.size;
        ensure!(count == 1, "the parameter takes one element, but the file holds {count}");
        return Ok(bytes);
    }
    ensure!(!text.contains(':'), "the parameter is passed by value, so it cannot take a buffer");
    let mut values = split(text);
    let members = element.slots.iter().filter(|slot| !slot.is_padding).count();
    if values.len() == members || (values.len() == 1 && element.scalar.is_some()) {
        let mut given = values.into_iter().cycle();
        let next = |is_padding| if is_padding { Some("0") } else { given.next() };
        values = element.slots.iter().map(|slot| slot.is_padding).filter_map(next).collect();
    }
    if values.len() as u64 != element.values() {
        let padded = match element.values() {
            all if all == members as u64 => String::new(),
            all => format!(", or {all} with its padding"),
        };
        bail!("it takes {}{padded}, not {}", counted(members as u64, "value"), values.len());
    }
    encode(element, &values)
}
