//! A profile as one page, with no script and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use oclemu_profile::{File, Profile, SourcePosition};
use oclemu_report::{Report, listed};

use super::advice::Advice;
use super::charts;
use super::figures::{self, Columns, Row, Table};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn page(profile: &Profile, advice: &[Advice], report: &Report, device_times: &Table) -> String {
    let mut names: Vec<_> = profile.kernels.iter().map(|kernel| kernel.name.clone()).collect();
    names.dedup();
    let title = match names.len() {
        1..=3 => format!("Profile of {}", listed(names)),
        count => format!("Profile of {count} kernels"),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                @for line in figures::launches(profile) { p.quiet { (line) } }
                p.quiet { "Model: " (figures::model(profile.model)) ". No times are predicted." }
                (findings(report))
                (summary(profile, advice))
                (table(device_times))
                h2 { "Source" }
                (source_legend())
                @for (index, file) in profile.files.iter().enumerate() {
                    (source(profile, index, file, report))
                }
                (table(&figures::buffers(profile)))
                (charts::heat_maps(&profile.buffers))
                @if let Some(memory) = &profile.memory { (charts::timeline(memory)) }
                (table(&figures::accesses(profile)))
                (table(&figures::branches(profile)))
                (table(&figures::functions(profile)))
            }
        }
    };
    page.into_string()
}

fn findings(report: &Report) -> Markup {
    html! {
        h2 { "Findings" }
        p { "The checks gave " (report.tally()) "." }
        @if let Some(cause) = &report.cut_short { p { "The run was cut short: " (cause) "." } }
        @for record in report.findings() { pre.finding { (record.text(false).trim_end()) } }
    }
}

fn summary(profile: &Profile, advice: &[Advice]) -> Markup {
    html! {
        h2 { "Most worth changing" }
        @if advice.is_empty() { p { "Nothing stands out under this model." } }
        ol.advice {
            @for advice in advice {
                li {
                    @if let Some(place) = &advice.place { (link(profile, place)) ": " }
                    (prose(&advice.message))
                    p.quiet { (prose(advice.remedy)) }
                }
            }
        }
        h2 { "Totals" }
        table.totals {
            @for (name, text) in figures::totals(profile) {
                tr { th.word { (name) } td.word { (text) } }
            }
        }
    }
}

/// Text in which backticks enclose code.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn anchor(file: usize, line: u32) -> String {
    format!("file-{file}-line-{line}")
}

fn link(profile: &Profile, place: &SourcePosition) -> Markup {
    let file = profile.files.iter().position(|file| file.name == place.file).unwrap_or_default();
    html! { a href={ "#" (anchor(file, place.line)) } { (figures::at(place)) } }
}

fn source_legend() -> Markup {
    html! {
        p.legend {
            "Operations on a line: "
            span.code style="--work:0.2" { "few" } span.code style="--work:1" { "the most" } " "
            span.unrun { "never ran" } " "
            span.faulty { span.number { "has a finding" } }
        }
    }
}

fn source(profile: &Profile, index: usize, file: &File, report: &Report) -> Markup {
    /// Lines to show around those that ran.
    const CONTEXT: u32 = 40;
    let stretches = figures::stretches(profile, file, CONTEXT);
    let columns = Columns::of(profile);
    let busiest = profile.lines.iter().map(|line| line.counts.operations).max().unwrap_or(0).max(1);
    let faulty = |row: &Row| {
        let mut places = report.findings().iter().map(|record| &record.place);
        places.any(|place| place.file == file.name && place.line == row.number)
    };
    let row = |row: &Row| {
        let work = row.line.map_or(0, |line| line.counts.operations) as f64 / busiest as f64;
        let unrun = row.line.is_some_and(|line| line.executions == 0);
        html! {
            tr id=(anchor(index, row.number)) .unrun[unrun] .faulty[faulty(row)] {
                @for (head, cell) in columns.heads().zip(columns.of_line(row.line)) {
                    td.figure title=(head) { (cell) }
                }
                td.number { (row.number) }
                td.code style={ "--work:" (format!("{work:.2}")) } { (row.text) }
            }
        }
    };
    html! {
        @if !stretches.is_empty() {
            h3 { (file.name) }
            div.scroll { table.source {
                thead { tr { @for head in columns.heads() { th { (head) } } th {} th {} } }
                @for rows in &stretches { tbody { @for line in rows { (row(line)) } } }
            } }
        }
    }
}

fn table(table: &Table) -> Markup {
    let is_word = |column| column < table.word_columns;
    html! {
        @if !table.rows.is_empty() {
            h2 { (table.title) }
            div.scroll { table {
                thead { tr {
                    @for (at, head) in table.heads.iter().enumerate() { th.word[is_word(at)] { (head) } }
                } }
                @for row in &table.rows {
                    tr { @for (at, cell) in row.iter().enumerate() { td.word[is_word(at)] { (cell) } } }
                }
            } }
        }
    }
}
