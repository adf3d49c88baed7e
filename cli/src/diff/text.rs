//! The verdicts as a person reads them.

use indexmap::{IndexMap, IndexSet};
use oclemu_diff::{BufferComparison, Cause, Divergence, Number, Trace, Verdict, WrongElement};
use oclemu_report::{Place, Record, counted, debug_command, grouped, listed, work_item};

use super::host::{Different, Tally};
use super::{Compared, Judged};
use crate::data::Shown;
use crate::terminal::{BOLD, GREEN, RED};

const BAR_WIDTH: u64 = 30;
const MOST_LISTED: usize = 5;
/// So many shared allocations are shown one by one, those with the gravest verdicts.
const MOST_SHARED: usize = 8;

pub(super) fn launch(compared: &Compared) -> String {
    let devices: Vec<_> = compared.devices.iter().map(|judged| device(compared, judged)).collect();
    devices.join("\n")
}

pub(super) fn host(tally: &Tally) -> String {
    let Some((number, compared)) = tally.detailed.first() else {
        return "no launch was compared\n".into();
    };
    let verdicts = [Verdict::Identical, Verdict::Allowed, Verdict::Different];
    let counts = verdicts.iter().zip(tally.verdicts).filter(|(_, count)| *count > 0);
    let counts: Vec<_> =
        counts.map(|(verdict, count)| format!("{count} {}", verdict.name())).collect();
    let total = counted(tally.verdicts.iter().sum(), "launch");
    let summary = format!("{total} compared: {}\n", counts.join(", "));
    let what = match compared.verdict() {
        Verdict::Identical => return summary,
        Verdict::Allowed => "not identical",
        Verdict::Different => "different",
    };
    let mut text = summary + &different_launches(&tally.different);
    text += &format!("\nlaunch {number} is the first that is {what}\n{}", launch(compared));
    for (number, compared) in &tally.detailed[1..] {
        let title =
            format!("launch {number} is the first of `{}` that is different", compared.kernel);
        text += &format!("\n{title}\n{}", launch(compared));
    }
    text
}

/// A line for each kernel, with the numbers as `--launches` takes them.
fn different_launches(launches: &[Different]) -> String {
    let mut kernels = IndexMap::<&str, (Vec<[u64; 2]>, IndexSet<&str>)>::new();
    for Different { number, kernel, buffers } in launches {
        let (runs, names) = kernels.entry(kernel).or_default();
        match runs.last_mut() {
            Some([_, last]) if *last + 1 == *number => *last = *number,
            _ => runs.push([*number; 2]),
        }
        names.extend(buffers.iter().map(String::as_str));
    }
    let width = kernels.keys().map(|kernel| kernel.len()).max().unwrap_or(0);
    let row = |(kernel, (runs, names)): (&str, (Vec<[u64; 2]>, IndexSet<&str>))| {
        let is_single = matches!(runs[..], [[first, last]] if first == last);
        let run = |[first, last]: [u64; 2]| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        let numbers = runs.into_iter().map(run).collect::<Vec<_>>().join(",");
        let (noun, names) = (if is_single { "launch" } else { "launches" }, Vec::from_iter(names));
        format!("  {kernel:width$}  differs in {}: {noun} {numbers}\n", names.join(", "))
    };
    kernels.into_iter().map(row).collect()
}

fn coloured(verdict: Verdict) -> String {
    let style = if verdict == Verdict::Different { RED } else { GREEN };
    format!("{style}{}{style:#}", verdict.name())
}

fn device(compared: &Compared, judged: &Judged) -> String {
    let Judged { recording, comparison, .. } = judged;
    let recorded = if judged.is_live { "" } else { ", as recorded" };
    let mut text = format!(
        "{BOLD}{}{BOLD:#} on {}{recorded}: {}\n",
        compared.kernel,
        recording.device,
        coloured(comparison.verdict())
    );
    let (mut shared, mut shown): (Vec<_>, Vec<_>) =
        comparison.buffers.iter().partition(|it| it.is_shared);
    shared.sort_by_key(|buffer| std::cmp::Reverse(buffer.verdict()));
    let others = shared.split_off(shared.len().min(MOST_SHARED));
    shown.extend(shared);
    let width = shown.iter().map(|buffer| buffer.name.len()).max().unwrap_or(0);
    for buffer in &shown {
        text += &format!(
            "  {:width$}  {}{}\n",
            buffer.name,
            coloured(buffer.verdict()),
            summary(buffer)
        );
    }
    for alike in others.chunk_by(|a, b| a.verdict() == b.verdict()) {
        let count = counted(alike.len() as u64, "more shared allocation");
        text += &format!("  {count}: {}\n", coloured(alike[0].verdict()));
    }
    if comparison.buffers.is_empty() {
        text += "  the kernel has no buffer or image to compare\n";
    }
    if comparison.verdict() != Verdict::Different {
        if let Some(finding) = compared.report.findings().first() {
            let (kind, place) = (&finding.kind, &finding.place);
            text += &format!(
                "\nThis may be luck: the {kind} finding at {place} can change the results.\n"
            );
        }
        return text;
    }
    for buffer in shown.iter().filter(|buffer| !buffer.worst.is_empty()) {
        text += &format!("\n{}{}", worst(&buffer.worst), histogram(buffer));
    }
    text += match (recording.varies, !compared.was_recorded) {
        (true, _) => "\nThe device's results vary from run to run.\n",
        (false, true) => "\nThe device gave the same results on every run.\n",
        // A launch that was recorded while its program ran has had only that run.
        (false, false) => "\n",
    };
    text.extend(compared.report.findings().iter().map(explanation));
    text + &trace(compared, judged)
}

fn summary(buffer: &BufferComparison) -> String {
    let (wrong, all) = (buffer.wrong().count() as u64, buffer.differences.len() as u64);
    let total = counted(buffer.scalars as u64, "value");
    let causes = causes(buffer);
    let furthest = buffer.differences.iter().filter_map(|it| it.ulps).max().filter(|&it| it > 0);
    let unit = if buffer.is_float { " ULP" } else { "" };
    let furthest =
        furthest.map_or(String::new(), |ulps| format!(" by up to {}{unit}", grouped(ulps)));
    match buffer.verdict() {
        Verdict::Identical => String::new(),
        Verdict::Allowed => {
            format!("    {} of {total} off{furthest}, through {causes}", grouped(all))
        }
        Verdict::Different if wrong == all => format!("  {} of {total} wrong", grouped(wrong)),
        Verdict::Different => {
            let others = grouped(all - wrong);
            format!(
                "  {} of {total} wrong; {others} more allowed, through {causes}",
                grouped(wrong)
            )
        }
    }
}

/// Such as `contraction and the accuracy of exp, log and division`.
fn causes(buffer: &BufferComparison) -> String {
    let (mut phrases, mut inexact) = (Vec::new(), Vec::new());
    for (cause, _) in buffer.causes() {
        match cause {
            Cause::Builtin(name) => inexact.push(name.to_owned()),
            Cause::Division => inexact.push("division".into()),
            other => phrases.push(other.to_string()),
        }
    }
    phrases.extend((!inexact.is_empty()).then(|| format!("the accuracy of {}", listed(inexact))));
    listed(phrases)
}

fn shown(number: Number) -> String {
    Shown(number.scalar, number.bits).to_string()
}

fn worst(elements: &[WrongElement]) -> String {
    let row = |it: &WrongElement| {
        let writer =
            it.writer.as_ref().map(|it| format!("{} at {}", work_item(it.work_item), it.place));
        let ulps = it.emulator.ulps(it.device).map_or("-".into(), grouped);
        [
            it.name.clone(),
            shown(it.emulator),
            shown(it.device),
            ulps,
            writer.unwrap_or("the device alone".into()),
        ]
    };
    let distance = if elements[0].emulator.scalar.is_float() { "ULP" } else { "apart" };
    let titles = ["element", "emulator", "device", distance, "written by"].map(String::from);
    let rows: Vec<_> = [titles].into_iter().chain(elements.iter().map(row)).collect();
    let [a, b, c, d] =
        [0, 1, 2, 3].map(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    let format = |[name, ours, theirs, ulps, writer]: &[String; 5]| {
        format!("  {name:a$}  {ours:>b$}  {theirs:>c$}  {ulps:>d$}  {writer}\n")
    };
    rows.iter().map(format).collect()
}

/// The counts of differences by decade of their distance, with the range of each; NaN is last.
pub(super) fn bins(buffer: &BufferComparison) -> Vec<(Option<[u64; 2]>, u64)> {
    let mut counts = std::collections::BTreeMap::new();
    for difference in &buffer.differences {
        let decade = difference.ulps.map_or(u32::MAX, |ulps| ulps.max(1).ilog10());
        *counts.entry(decade).or_default() += 1;
    }
    let range = |decade| {
        10_u64.checked_pow(decade).map(|low| [low, (low - 1).saturating_mul(10).saturating_add(9)])
    };
    counts.into_iter().map(|(decade, count)| (range(decade), count)).collect()
}

fn histogram(buffer: &BufferComparison) -> String {
    if buffer.differences.len() <= buffer.worst.len() {
        return String::new();
    }
    let (bins, unit) = (bins(buffer), if buffer.is_float { "ULP" } else { "apart" });
    let most = bins.iter().map(|bin| bin.1).max().unwrap_or(1);
    let label = |range: Option<[u64; 2]>| {
        range.map_or("NaN".into(), |[_, high]| format!("up to {} {unit}", grouped(high)))
    };
    let width = bins.iter().map(|bin| label(bin.0).len()).max().unwrap_or(0);
    let row = |&(range, count): &(_, u64)| {
        let bar = "#".repeat((count * BAR_WIDTH).div_ceil(most) as usize);
        format!("  {:>width$}  {bar} {}\n", label(range), grouped(count))
    };
    format!("\n{}", bins.iter().map(row).collect::<String>())
}

fn explanation(finding: &Record) -> String {
    format!("The {} finding at {} can explain the difference.\n", finding.kind, finding.place)
}

/// Where to look when the trace shows nothing: the store of the wrong element itself.
pub(super) fn divergence(judged: &Judged) -> Option<Divergence> {
    if let Some(Trace::Found(divergence)) = &judged.trace {
        return Some(divergence.clone());
    }
    let WrongElement { name, emulator, device, writer, .. } =
        judged.comparison.first_wrong()?.clone();
    writer.map(|writer| Divergence {
        device_place: writer.place.clone(),
        place: writer.place,
        work_item: writer.work_item,
        variable: name,
        emulator: Some(emulator),
        device: Some(device),
        through: Vec::new(),
    })
}

/// Why the divergence is no earlier than the store.
pub(super) fn caveat(judged: &Judged) -> Option<String> {
    Some(match &judged.trace {
        Some(Trace::Found(_)) => return None,
        Some(Trace::Agrees) => "Every traced value agrees, up to the store.".into(),
        Some(Trace::Cut(room)) => format!(
            "The first {} of the work-item agree, and the trace has room for no more.",
            counted(*room, "value")
        ),
        Some(Trace::Vanished) => "Tracing makes the difference vanish, which points to timing or \
                                  to the device's optimiser."
            .into(),
        Some(Trace::Preprocessor(places)) => {
            let mut lines: Vec<_> = places.iter().take(MOST_LISTED).map(Place::to_string).collect();
            lines.extend((places.len() > MOST_LISTED).then(|| "others".into()));
            let cause = match places[..] {
                [] => "Look for a macro that each compiler defines in its own way.".into(),
                _ => format!("They decide the #if differently at {}.", listed(lines)),
            };
            format!(
                "The two preprocessors disagree: given the text that oclemu's made, the device \
                 gets the emulator's result. {cause}"
            )
        }
        Some(Trace::Impossible(reason)) => format!("The kernel could not be traced: {reason}"),
        None if judged.is_live => "The kernel was not traced.".into(),
        None => "Tracing needs the device itself, which --device chooses.".into(),
    })
}

fn trace(compared: &Compared, judged: &Judged) -> String {
    let caveat = caveat(judged);
    let title = if caveat.is_none() { "first divergence" } else { "first known divergence" };
    let mut text = caveat.map_or(String::new(), |caveat| caveat + "\n");
    let Some(it) = divergence(judged) else { return text };
    let (place, item) = (&it.place, work_item(it.work_item));
    text += &format!("\n{BOLD}{title}{BOLD:#} at {place}, in {item}\n");
    let other = (it.device_place != it.place).then_some((&it.device_place, "  (on the device)"));
    for (place, remark) in [(&it.place, "")].into_iter().chain(other) {
        let source = compared.source_line(place).unwrap_or_default().trim();
        text += &format!("  {} | {source:.120}{remark}\n", place.line);
    }
    let variable = &it.variable;
    text += &match (it.emulator.map(shown), it.device.map(shown)) {
        (Some(ours), Some(theirs)) => {
            format!("  {variable} is {ours} on the emulator and {theirs} on the device\n")
        }
        (ours, theirs) => {
            let side = if ours.is_some() { "emulator" } else { "device" };
            let value = ours.or(theirs).unwrap_or_default();
            format!("  only the {side} gets here, where {variable} is {value}\n")
        }
    };
    for (item, place) in &it.through {
        text += &format!("  from there it reaches {} at {place}\n", work_item(*item));
    }
    text.extend(
        debug_command(&it.place, it.work_item, &compared.words)
            .map(|it| format!("  to debug it: {it}\n")),
    );
    text
}
