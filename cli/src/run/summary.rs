//! A launch at a glance: what went in, what came out, and how long it took.

use std::fmt::Write;
use std::time::Duration;

use oclemu_interp::{Argument, Buffer, Checks, Outcome};
use oclemu_ir::{Opaque, Scalar, Type};
use oclemu_launch::ArgumentView;
use oclemu_report::{Report, counted, grouped};

use crate::data::{self, Number};
use crate::launch::{self, Element, Input, Prepared};
use crate::terminal::{BOLD, DIM, GREEN, RED, YELLOW};

/// About how many characters of values a row shows.
const PREVIEW_WIDTH: usize = 52;

/// Of the shared allocations that are no arguments, so many get a row before and after the launch.
const MOST_SHARED_ROWS: usize = 8;

/// The arguments as they were before the launch: a row, and a checksum of those it may change.
pub struct Before(Vec<(Row, Option<u32>)>);

/// A name, a type, values and a remark.
type Row = [String; 4];

fn row(view: &ArgumentView, remark: String) -> Row {
    [view.input.name.clone(), shape(view), contents(view), remark]
}

impl Before {
    pub fn of(prepared: &Prepared) -> Self {
        let note = |view: &ArgumentView| {
            let is_const =
                matches!(view.ty, Type::Pointer { qualifiers, .. } if qualifiers.is_const);
            let sum = view
                .buffer()
                .filter(|_| !is_const)
                .map(|it| checksum(it, view.input.starts_as_zeros));
            (row(view, origin(&view.input)), sum)
        };
        Self(prepared.views().iter().map(note).collect())
    }
}

pub fn text(
    prepared: &Prepared,
    before: &Before,
    outcome: &Outcome,
    time: Duration,
    report: &Report,
) -> String {
    let views = prepared.views();
    let result = |(view, (_, sum)): (&ArgumentView, &(Row, Option<u32>))| {
        let buffer =
            view.buffer().filter(|&it| sum.is_some_and(|sum| checksum(it, false) != sum))?;
        Some(row(view, statistics(&view.element, buffer)))
    };
    let mut results: Vec<_> = views.iter().zip(&before.0).filter_map(result).collect();
    if results.is_empty() && views.iter().any(|view| view.buffer().is_some()) {
        results.push(["", "", "no buffer changed", ""].map(String::from));
    }
    let most = prepared.inputs.len() + MOST_SHARED_ROWS;
    let inputs = before.0.iter().map(|(row, _)| row.clone()).collect();
    let rows = [section("in", inputs, most), section("out", results, most)].concat();
    format!("{}\n{}{}\n", title(prepared), table(&rows), verdict(prepared, outcome, time, report))
}

/// Up to `most` rows, with `lead` before the first.
fn section(lead: &str, mut rows: Vec<Row>, most: usize) -> Vec<[String; 5]> {
    if rows.len() > most {
        let more = counted((rows.len() - most) as u64, "more shared allocation");
        rows.truncate(most);
        rows.push(["", "", &format!("and {more}"), ""].map(String::from));
    }
    let leads = std::iter::once(lead).chain(std::iter::repeat(""));
    leads.zip(rows).map(|(lead, [a, b, c, d])| [lead.into(), a, b, c, d]).collect()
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
        [] if !outcome.finished => (YELLOW, report.tally()),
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

/// Such as `float4[1,024]`.
fn shape(ArgumentView { type_name: name, element, argument, .. }: &ArgumentView) -> String {
    let pointee = name.trim_end_matches(['*', ' ']);
    let count = |bytes| grouped(bytes / element.size);
    match argument {
        Argument::Value(_) | Argument::Null => name.clone(),
        Argument::Buffer(buffer) => format!("{pointee}[{}]", count(buffer.size as u64)),
        Argument::Local(bytes) => format!("local {pointee}[{}]", count(*bytes)),
        Argument::Image(_, layout) => {
            let extents = &layout.size.map(|size| size.to_string())[..layout.kind.rank()];
            format!("{name} {}", extents.join("×"))
        }
    }
}

/// The first few elements and the last, or all if they fit.
fn contents(ArgumentView { ty, type_name, element, argument, .. }: &ArgumentView) -> String {
    let buffer = match argument {
        Argument::Value(_) if type_name == Opaque::Queue.name() => return String::new(),
        Argument::Value(bytes) if *ty == Type::Sampler => {
            return data::elements(Scalar::U32, bytes)
                .map(|it| launch::sampler_words(it as u32))
                .collect();
        }
        Argument::Value(bytes) if matches!(ty, Type::Pointer { .. }) => {
            return format!("{:#x}, in shared virtual memory", oclemu_ir::bits_from_bytes(bytes));
        }
        Argument::Value(bytes) => return show(element, bytes),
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
        if is_unset { "?".into() } else { show(element, &bytes) }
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
fn statistics(element: &Element, buffer: &Buffer) -> String {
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
fn checksum(buffer: &Buffer, starts_as_zeros: bool) -> u32 {
    let first_unset = buffer.storage.first_unset(buffer.offset..buffer.offset + buffer.size);
    let mut hasher = crc32fast::Hasher::new_with_initial(first_unset.map_or(0, |at| at as u32 + 1));
    if starts_as_zeros {
        // Reading would map the system's page of zeros throughout. Each first write to a page
        // would then interrupt all the other threads.
        let zeros = [0; 1 << 12];
        let sizes =
            (0..buffer.size).step_by(zeros.len()).map(|at| zeros.len().min(buffer.size - at));
        sizes.for_each(|size| hasher.update(&zeros[..size]));
    } else {
        data::chunks(buffer).for_each(|chunk| hasher.update(&chunk));
    }
    hasher.finalize()
}
