//! The figures of a profile as tables of text, for the terminal and the page alike.

use oclemu_profile::{Access, AccessKind, Counts, File, Line, Model, Profile, SourcePosition};
use oclemu_report::{counted, grouped};

/// Exact up to five digits, and then three digits with a suffix.
pub fn brief(number: u64) -> String {
    if number < 100_000 {
        return grouped(number);
    }
    let (mut value, mut suffixes) = (number as f64 / 1000.0, "kMGTPE");
    while value >= 999.5 {
        (value, suffixes) = (value / 1000.0, &suffixes[1..]);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}{}", &suffixes[..1])
}

/// Only all and nothing show as 100% and 0%.
pub fn percent(share: f64) -> String {
    let rounded = (share * 100.0).round();
    format!("{}%", if share > 0.0 && share < 1.0 { rounded.clamp(1.0, 99.0) } else { rounded })
}

pub fn at(place: &SourcePosition) -> String {
    format!("{}:{}", place.file, place.line)
}

/// The transactions that a request of this access took on average, and the fewest possible.
pub fn per_request(access: &Access) -> [String; 2] {
    [access.transactions, access.ideal_transactions].map(|total| {
        let text = format!("{:.1}", total as f64 / access.requests as f64);
        text.trim_end_matches(".0").to_owned()
    })
}

pub struct Table {
    pub title: &'static str,
    /// This many columns hold words; the rest hold numbers.
    pub word_columns: usize,
    pub heads: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

fn nonzero(number: u64) -> Option<String> {
    (number > 0).then(|| brief(number))
}

type Column = (&'static str, fn(&Counts, Model) -> Option<String>);

const COLUMNS: &[Column] = &[
    ("ops", |counts, _| nonzero(counts.operations)),
    ("flops", |counts, _| nonzero(counts.flops)),
    ("lanes", |counts, model| counts.active_share(model.warp).map(percent)),
    ("global B", |counts, _| nonzero(counts.global_bytes())),
    ("coalesced", |counts, _| counts.coalescing().map(percent)),
    ("constant B", |counts, _| nonzero(counts.constant_bytes_read)),
    ("local B", |counts, _| nonzero(counts.local_bytes_read + counts.local_bytes_written)),
    ("conflicts", |counts, _| nonzero(counts.bank_conflicts)),
    ("atomics", |counts, _| nonzero(counts.atomics)),
    ("barriers", |counts, _| nonzero(counts.barriers)),
];

/// The columns that say something about one profile.
pub struct Columns {
    shown: Vec<Column>,
    model: Model,
}

impl Columns {
    pub fn of(profile: &Profile) -> Self {
        let (totals, model) = (profile.totals(), profile.model);
        let shown = COLUMNS.iter().filter(|(_, cell)| cell(&totals, model).is_some());
        Self { shown: shown.copied().collect(), model }
    }

    pub fn heads(&self) -> impl Iterator<Item = &'static str> {
        ["runs"].into_iter().chain(self.shown.iter().map(|(head, _)| *head))
    }

    fn cells(&self, executions: u64, counts: &Counts) -> Vec<String> {
        let cells = self.shown.iter().map(|(_, cell)| cell(counts, self.model).unwrap_or_default());
        [brief(executions)].into_iter().chain(cells).collect()
    }

    pub fn of_line(&self, line: Option<&Line>) -> Vec<String> {
        let blank = || vec![String::new(); 1 + self.shown.len()];
        line.map_or_else(blank, |line| self.cells(line.executions, &line.counts))
    }
}

/// A line of a file, with its counts if it has code.
pub struct Row<'a> {
    pub number: u32,
    pub text: &'a str,
    pub line: Option<&'a Line>,
}

/// The stretches of a file that lie within `context` lines of one that ran.
pub fn stretches<'a>(profile: &'a Profile, file: &'a File, context: u32) -> Vec<Vec<Row<'a>>> {
    let lines = profile.lines_of(file);
    let ran: Vec<_> = lines.iter().filter(|line| line.executions > 0).map(|it| it.line).collect();
    let mut stretches: Vec<Vec<Row>> = Vec::new();
    for (number, text) in (1u32..).zip(file.text.lines()) {
        let next = ran.partition_point(|&line| line + context < number);
        if ran.get(next).is_none_or(|&line| line > number + context) {
            continue;
        }
        let line = lines.binary_search_by_key(&number, |line| line.line).ok().map(|at| &lines[at]);
        let row = Row { number, text, line };
        match stretches.last_mut().filter(|rows| rows[rows.len() - 1].number + 1 == number) {
            Some(rows) => rows.push(row),
            None => stretches.push(vec![row]),
        }
    }
    stretches
}

pub fn launches(profile: &Profile) -> impl Iterator<Item = String> {
    profile.kernels.iter().map(|kernel| {
        let (launches, items) = (kernel.launches, kernel.work_items);
        format!(
            "{}: {}, {} in groups of {}",
            kernel.name,
            counted(launches, "launch"),
            counted(items, "work-item"),
            grouped(kernel.group_size)
        )
    })
}

pub fn model(Model { warp, segment, banks }: Model) -> String {
    let width = Model::BANK_WIDTH;
    format!(
        "warps of {warp} work-items, segments of {segment} bytes, {banks} banks of {width} bytes"
    )
}

/// The parts that are not zero, as `3 read, 4 written`.
fn parts(parts: &[(u64, &str)]) -> Option<String> {
    let shown = parts.iter().filter(|(count, _)| *count > 0);
    shown.map(|(count, name)| format!("{} {name}", grouped(*count))).reduce(|a, b| a + ", " + &b)
}

/// Each total that is not zero, after its name.
pub fn totals(profile: &Profile) -> Vec<(&'static str, String)> {
    let all = profile.totals();
    let bytes = |read, written| parts(&[(read, "read"), (written, "written")]);
    let number = |number| (number > 0).then(|| grouped(number));
    let kinds = parts(&[
        (all.integer_operations, "integer"),
        (all.float_operations, "float"),
        (all.special_operations, "special"),
        (all.logic_operations, "logic"),
        (all.conversions, "conversions"),
    ]);
    let intensity = all.flops_per_byte().map(|ratio| format!(", {ratio:.3} for each global byte"));
    let coalescing = all.coalescing().map(|share| {
        let (taken, ideal) = (counted(all.segments, "segment"), grouped(all.ideal_segments));
        format!("{} ({taken} where {ideal} would do)", percent(share))
    });
    let memory = profile.memory.as_ref().map(|memory| {
        let (bytes, objects) = (memory.peak.bytes, memory.peak.objects);
        let when = match memory.peak.launches {
            0 => "before the first launch".into(),
            launches => format!("after {}", counted(launches, "launch")),
        };
        format!("{} in {}, reached {when}", counted(bytes, "byte"), counted(objects, "object"))
    });
    let rows = [
        ("operations", kinds.map(|kinds| format!("{} ({kinds})", grouped(all.operations)))),
        ("flops", number(all.flops).map(|flops| flops + &intensity.unwrap_or_default())),
        ("global bytes", bytes(all.global_bytes_read, all.global_bytes_written)),
        ("constant bytes", bytes(all.constant_bytes_read, 0)),
        ("local bytes", bytes(all.local_bytes_read, all.local_bytes_written)),
        ("private bytes", bytes(all.private_bytes_read, all.private_bytes_written)),
        ("atomics", number(all.atomics)),
        ("barriers", number(all.barriers)),
        ("active lanes", all.active_share(profile.model.warp).map(percent)),
        ("coalescing", coalescing),
        ("bank conflicts", number(all.bank_conflicts)),
        ("peak memory", memory),
    ];
    rows.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

/// The functions that ran, the busiest first.
pub fn functions(profile: &Profile) -> Table {
    let columns = Columns::of(profile);
    let mut ran: Vec<_> = profile.functions.iter().filter(|it| it.executions > 0).collect();
    ran.sort_by_key(|function| std::cmp::Reverse(function.counts.operations));
    let rows = ran.into_iter().map(|function| {
        let words = vec![function.name.clone(), at(&function.place)];
        [words, columns.cells(function.executions, &function.counts)].concat()
    });
    let heads = ["function", "place"].into_iter().chain(columns.heads()).collect();
    Table { title: "Functions", word_columns: 2, heads, rows: rows.collect() }
}

pub fn buffers(profile: &Profile) -> Table {
    let mut heads = vec!["buffer", "bytes", "read", "written", "untouched", "traffic"];
    heads.extend(["uploaded", "never used"]);
    let rows = profile.buffers.iter().map(|buffer| {
        let share = |bytes| percent(bytes as f64 / buffer.size.max(1) as f64);
        vec![
            buffer.label(),
            grouped(buffer.size),
            share(buffer.read),
            share(buffer.written),
            share(buffer.untouched),
            grouped(buffer.bytes_read + buffer.bytes_written),
            grouped(buffer.uploaded),
            grouped(buffer.uploaded_unused),
        ]
    });
    let mut rows: Vec<_> = rows.collect();
    if profile.buffers_left_out > 0 {
        rows.push(vec![format!("and {} with less traffic", grouped(profile.buffers_left_out))]);
    }
    Table { title: "Buffers", word_columns: 1, heads, rows }
}

pub fn branches(profile: &Profile) -> Table {
    let rows = profile.branches.iter().filter_map(|branch| {
        Some(vec![
            at(&branch.place),
            branch.text.clone(),
            brief(branch.taken),
            brief(branch.not_taken),
            percent(branch.divergent_warps as f64 / branch.warps as f64),
            percent(branch.active_share(profile.model.warp)?),
        ])
    });
    let heads = vec!["place", "condition", "true", "false", "warps split", "lanes"];
    Table { title: "Branches", word_columns: 2, heads, rows: rows.collect() }
}

pub fn accesses(profile: &Profile) -> Table {
    let rows = profile.accesses.iter().map(|access| {
        let kind = match access.kind {
            AccessKind::Read => "read",
            AccessKind::Write => "write",
            AccessKind::Atomic => "atomic",
        };
        let [taken, ideal] = per_request(access);
        let units = if access.is_local() { ["pass", "passes"] } else { ["segment", "segments"] };
        let unit = units[usize::from(taken != "1")];
        vec![
            at(&access.place),
            access.text.clone(),
            format!("{} {kind}", access.space),
            brief(access.bytes),
            format!("{taken} {unit}"),
            ideal,
            access.efficiency().map(percent).unwrap_or_default(),
        ]
    });
    let heads = vec!["place", "access", "kind", "bytes", "for each warp", "fewest", "efficiency"];
    Table { title: "Accesses", word_columns: 3, heads, rows: rows.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_overstates() {
        let numbers = [99_999, 100_000, 999_499, 999_500, 1_048_576, 14_155_776, u64::MAX];
        assert_eq!(
            numbers.map(brief),
            ["99,999", "100k", "999k", "1.00M", "1.05M", "14.2M", "18.4E"]
        );
        assert_eq!(
            [0.0, 0.001, 0.125, 0.999, 1.0].map(percent),
            ["0%", "1%", "13%", "99%", "100%"]
        );
    }
}
