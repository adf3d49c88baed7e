//! The first rows of a large profile: the kernels, functions, lines and buffers that matter most.

use std::cmp::Reverse;

use oclemu_profile::Profile;
use oclemu_report::grouped;

use super::figures::{self, Columns, Table, brief, percent};

const MOST_ROWS: usize = 8;
const MOST_CODE_CHARS: usize = 48;

pub fn tables(profile: &Profile) -> [Table; 4] {
    [kernels(profile), figures::functions(profile), lines(profile), figures::buffers(profile)]
        .map(first_rows)
}

fn first_rows(mut table: Table) -> Table {
    if table.rows.len() > MOST_ROWS + 1 {
        let left_out = table.rows.split_off(MOST_ROWS).len();
        table.rows.push(vec![format!("and {} more", grouped(left_out as u64))]);
    }
    table
}

fn kernels(profile: &Profile) -> Table {
    let mut kernels: Vec<_> = profile.kernels.iter().collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.work_items));
    let rows = kernels.into_iter().map(|kernel| {
        let counts = [kernel.launches, kernel.work_items, kernel.group_size].map(brief);
        [kernel.name.clone()].into_iter().chain(counts).collect()
    });
    let heads = vec!["kernel", "launches", "work-items", "group size"];
    Table { title: "Kernels", word_columns: 1, heads, rows: rows.collect() }
}

fn lines(profile: &Profile) -> Table {
    let (columns, all) = (Columns::of(profile), profile.totals().operations.max(1));
    let mut ran: Vec<_> = profile.lines.iter().filter(|line| line.executions > 0).collect();
    ran.sort_by_key(|line| Reverse((line.counts.operations, line.counts.global_bytes())));
    let rows = ran.into_iter().take(MOST_ROWS).map(|line| {
        let file = profile.files.iter().find(|file| file.name == line.file);
        let code = file.and_then(|file| file.text.lines().nth(line.line.checked_sub(1)? as usize));
        let code = super::text::printable(code.unwrap_or_default().trim());
        let share = percent(line.counts.operations as f64 / all as f64);
        let words = [format!("{}:{}", line.file, line.line), format!("{code:.MOST_CODE_CHARS$}")];
        words.into_iter().chain([share]).chain(columns.of_line(Some(line))).collect()
    });
    let heads = ["place", "code", "of all ops"].into_iter().chain(columns.heads()).collect();
    Table { title: "Busiest lines", word_columns: 2, heads, rows: rows.collect() }
}
