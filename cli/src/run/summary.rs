//! A launch at a glance: what went in, what came out, and how long it took.

use std::fmt::Write;
use std::time::Duration;

use oclemu_interp::{Argument, Buffer, Checks, Outcome};
use oclemu_ir::{Scalar, Type};
use oclemu_report::{Report, counted, grouped};

use crate::data::{self, Number};
use crate::launch::{self, Element, Input, Prepared};
use crate::terminal::{BOLD, DIM, GREEN, RED, YELLOW};

/// About how many characters of values a row shows.
const PREVIEW_WIDTH: usize = 52;

/// The buffers as they were before the launch: a few values, and a checksum of those it may change.
pub struct Before(Vec<(String, Option<u32>)>);

impl Before {
    pub fn of(prepared: &Prepared) -> Self {
        let arguments = prepared.launch.arguments.iter().enumerate();
        let rows = arguments.map(|(index, argument)| {
            let is_const = match parameter_type(prepared, index) {
                Type::Pointer { qualifiers, .. } => qualifiers.is_const,
                _ => false,
            };
            (contents(prepared, index), buffer(argument).filter(|_| !is_const).map(checksum))
        });
        Self(rows.collect())
    }
}

pub fn text(
    prepared: &Prepared,
    before: &Before,
    outcome: &Outcome,
    time: Duration,
    report: &Report,
) -> String {
    let mut rows = Vec::new();
    let mut results = Vec::new();
    for (index, (input, (preview, sum))) in prepared.inputs.iter().zip(&before.0).enumerate() {
        let row = |lead: &str, values: String, remark: String| {
            [lead.into(), input.name.clone(), shape(prepared, index), values, remark]
        };
        rows.push(row(if index == 0 { "in" } else { "" }, preview.clone(), origin(input)));
        if let (Some(buffer), Some(sum)) = (buffer(&prepared.launch.arguments[index]), sum)
            && checksum(buffer) != *sum
        {
            let lead = if results.is_empty() { "out" } else { "" };
            results.push(row(lead, contents(prepared, index), statistics(prepared, index, buffer)));
        }
    }
    if results.is_empty() && prepared.buffers().next().is_some() {
        results.push(["out", "", "", "no buffer changed", ""].map(String::from));
    }
    rows.extend(results);
    format!("{}\n{}{}\n", title(prepared), table(&rows), verdict(prepared, outcome, time, report))
}

fn title(prepared: &Prepared) -> String {
    let range = &prepared.launch.range;
    let used = range.global.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
    let sizes = |sizes: [u64; 3]| sizes.map(grouped)[..used].join(" × ");
    let all: u64 = range.groups().iter().product();
    let items = if range.global == [1; 3] { "work-item" } else { "work-items" };
    let mut title = format!(
        "{BOLD}{}{BOLD:#}: {} {items} in {} of {}",
        prepared.module().kernel.name,
        sizes(range.global),
        counted(all, "group"),
        sizes(range.local)
    );
    if groups_run(prepared) < all {
        title += &format!(", of which {} ran", grouped(groups_run(prepared)));
    }
    title
}

/// How many groups `--groups` leaves.
pub fn groups_run(prepared: &Prepared) -> u64 {
    let all: u64 = prepared.launch.range.groups().iter().product();
    let mut ranges = prepared.options.groups.clone();
    ranges.sort_by_key(|range| range.start);
    let (mut count, mut reached) = (0, 0);
    for range in &ranges {
        count += range.end.min(all).saturating_sub(range.start.max(reached));
        reached = reached.max(range.end);
    }
    if ranges.is_empty() { all } else { count }
}

fn verdict(prepared: &Prepared, outcome: &Outcome, time: Duration, report: &Report) -> String {
    let (style, tally) = match report.findings() {
        [] if prepared.options.checks == Checks::NONE => (YELLOW, "not checked".into()),
        [] => (GREEN, report.tally()),
        _ => (RED, report.tally()),
    };
    let time = match time.as_secs_f64() {
        seconds if seconds < 1.0 => format!("{} ms", data::general(seconds * 1e3, 3)),
        seconds => format!("{seconds:.1} s"),
    };
    let ended = if outcome.finished { "ran in" } else { "stopped after" };
    format!("{ended} {time}: {style}{tally}{style:#}")
}

fn table(rows: &[[String; 5]]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let [names, shapes, values] = [1, 2, 3].map(width);
    let mut text = String::new();
    for [lead, name, shape, preview, remark] in rows {
        let row =
            format!("{lead:>5}  {BOLD}{name:names$}{BOLD:#}  {shape:shapes$}  {preview:values$}");
        let _ = match remark.as_str() {
            "" => writeln!(text, "{}", row.trim_end()),
            _ => writeln!(text, "{row}  {DIM}{remark}{DIM:#}"),
        };
    }
    text
}

fn origin(input: &Input) -> String {
    match (input.made_up, input.origin.as_str()) {
        (true, "") => "made up".into(),
        (true, origin) => format!("made up: {origin}"),
        (false, origin) => origin.into(),
    }
}

fn buffer(argument: &Argument) -> Option<&Buffer> {
    match argument {
        Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some(buffer),
        _ => None,
    }
}

fn parameter_type(prepared: &Prepared, index: usize) -> Type {
    prepared.module().types[prepared.module().kernel.parameters[index].ty]
}

/// Such as `float4[1,024]`.
fn shape(prepared: &Prepared, index: usize) -> String {
    let name = &prepared.module().kernel.parameters[index].type_name;
    let pointee = name.trim_end_matches(['*', ' ']);
    let count = |bytes| grouped(bytes / element(prepared, index).size);
    match &prepared.launch.arguments[index] {
        Argument::Value(_) | Argument::Null => name.clone(),
        Argument::Buffer(buffer) => format!("{pointee}[{}]", count(buffer.size as u64)),
        Argument::Local(bytes) => format!("local {pointee}[{}]", count(*bytes)),
        Argument::Image(_, layout) => {
            let extents =
                &layout.size.map(|size| size.to_string())[..launch::image_rank(layout.kind)];
            format!("{name} {}", extents.join("×"))
        }
    }
}

fn element(prepared: &Prepared, index: usize) -> Element {
    let (module, input) = (prepared.module(), &prepared.inputs[index]);
    match parameter_type(prepared, index) {
        Type::Image(..) => Element::plain(input.element, input.width),
        _ => Element::of_parameter(module.kernel.parameters[index].ty, &module.types),
    }
}

/// The first few elements and the last, or all if they fit.
fn contents(prepared: &Prepared, index: usize) -> String {
    let element = element(prepared, index);
    let buffer = match &prepared.launch.arguments[index] {
        Argument::Value(bytes) if parameter_type(prepared, index) == Type::Sampler => {
            return data::elements(Scalar::U32, bytes)
                .map(|it| launch::sampler_words(it as u32))
                .collect();
        }
        Argument::Value(bytes)
            if matches!(parameter_type(prepared, index), Type::Pointer { .. }) =>
        {
            return format!("{:#x}, in shared virtual memory", oclemu_ir::bits_from_bytes(bytes));
        }
        Argument::Value(bytes) => return show(&element, bytes),
        Argument::Null => return "null".into(),
        Argument::Local(_) => return String::new(),
        Argument::Buffer(buffer) | Argument::Image(buffer, _) => buffer,
    };
    let size = element.size as usize;
    let at = |index: usize| {
        let (start, mut bytes) = (buffer.offset + index * size, vec![0; size.min(256)]);
        buffer.storage.read(start, &mut bytes);
        let is_unset =
            (start..start + bytes.len()).all(|at| buffer.storage.first_unset(at..at + 1).is_some());
        if is_unset { "?".into() } else { show(&element, &bytes) }
    };
    let Some(last) = (buffer.size / size).checked_sub(1) else { return String::new() };
    let (mut text, end) = (String::new(), at(last));
    for (index, next) in (0..last).map(at).enumerate() {
        if index > 0 && text.len() + next.len() + end.len() + 4 > PREVIEW_WIDTH {
            return format!("{text}… {end}");
        } else if next.len() + end.len() + 4 > PREVIEW_WIDTH {
            return format!("{text}{next} …");
        }
        text += &(next + " ");
    }
    text + &end
}

/// One element, in parentheses if it has several parts.
fn show(element: &Element, mut bytes: &[u8]) -> String {
    let mut parts = Vec::new();
    for slot in element.cycle().take(element.values() as usize) {
        let Some(bits) = data::elements(slot.scalar, bytes).next() else { break };
        bytes = &bytes[slot.scalar.bytes() as usize..];
        if parts.iter().map(|part: &String| part.len() + 2).sum::<usize>() > PREVIEW_WIDTH - 10 {
            parts.push("…".into());
            break;
        }
        parts.extend((!slot.is_padding).then(|| brief(Number::from_bits(slot.scalar, bits))));
    }
    if parts.len() == 1 { parts.remove(0) } else { format!("({})", parts.join(", ")) }
}

fn brief(number: Number) -> String {
    match number {
        Number::Float(float) if float.is_nan() => "nan".into(),
        Number::Float(float) if float.abs() >= 1e3 => data::general(float, 7),
        Number::Float(float) => data::general(float, 4),
        integer => integer.to_string(),
    }
}

/// The extremes, and how many values are not finite. Padding and unset values do not count.
fn statistics(prepared: &Prepared, index: usize, buffer: &Buffer) -> String {
    let element = element(prepared, index);
    let Some(scalar) = element.scalar else { return String::new() };
    let is_set = |start: usize, size: usize| {
        buffer.storage.first_unset(buffer.offset + start..buffer.offset + start + size).is_none()
    };
    let has_gaps = element.slots.iter().any(|slot| slot.is_padding) || !is_set(0, buffer.size);
    let is_gap = |position: usize| {
        let size = scalar.bytes() as usize;
        element.slots[position % element.slots.len()].is_padding || !is_set(position * size, size)
    };
    let (mut low, mut high, mut not_finite) = ((f64::MAX, 0), (f64::MIN, 0), 0);
    let mut positions = 0..;
    for chunk in data::chunks(buffer) {
        for (bits, position) in data::elements(scalar, &chunk).zip(&mut positions) {
            if has_gaps && is_gap(position) {
                continue;
            }
            let value = Number::from_bits(scalar, bits).to_f64();
            if !value.is_finite() {
                not_finite += 1;
                continue;
            }
            low = if value < low.0 { (value, bits) } else { low };
            high = if value > high.0 { (value, bits) } else { high };
        }
    }
    let show = |(_, bits)| brief(Number::from_bits(scalar, bits));
    let extremes = (low.0 <= high.0).then(|| format!("min {}, max {}", show(low), show(high)));
    let others = (not_finite > 0).then(|| format!("{} not finite", grouped(not_finite)));
    extremes.into_iter().chain(others).collect::<Vec<_>>().join(", ")
}

/// Of the bytes, and of how many at the start are set, so that writing zeros counts as a change.
fn checksum(buffer: &Buffer) -> u32 {
    let first_unset = buffer.storage.first_unset(buffer.offset..buffer.offset + buffer.size);
    let mut hasher = crc32fast::Hasher::new_with_initial(first_unset.map_or(0, |at| at as u32 + 1));
    data::chunks(buffer).for_each(|chunk| hasher.update(&chunk));
    hasher.finalize()
}
