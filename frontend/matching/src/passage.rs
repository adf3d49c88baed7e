//! Finds the stretches of a text that files also have, and decides which of them to believe.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::catalogue::{Candidate, Catalogue};
use crate::squeeze::Squeezed;

/// The most squeezed bytes of a file that may lie between two runs of a passage.
const MAX_GAP: usize = 400;
/// How many runs are tried as the next of a passage.
const MAX_TRIED: usize = 8;
/// A shorter literal says too little, unless it is most of the text.
const MIN_LITERAL: usize = 48;
/// How many bytes a run may reach into the next part of the text by chance.
const MAX_OVERLAP: usize = 12;

/// Squeezed bytes that the text and a file have in common.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub in_text: usize,
    pub in_file: usize,
    pub length: usize,
}

impl Run {
    pub fn text_end(self) -> usize {
        self.in_text + self.length
    }

    pub fn file_end(self) -> usize {
        self.in_file + self.length
    }

    /// What is left of this run beyond another, in both the text and the file.
    fn after(self, earlier: Run) -> Option<Run> {
        let overlaps = [
            earlier.text_end().saturating_sub(self.in_text),
            earlier.file_end().saturating_sub(self.in_file),
        ];
        let cut = overlaps[0].max(overlaps[1]);
        let length = self.length.checked_sub(cut).filter(|&length| length > 0)?;
        Some(Run { in_text: self.in_text + cut, in_file: self.in_file + cut, length })
    }
}

/// Runs that follow each other in both the text and one file.
pub(crate) struct Passage<'a> {
    pub file: &'a Candidate,
    pub runs: Vec<Run>,
    rank: usize,
}

impl Passage<'_> {
    fn length(&self) -> usize {
        self.runs.iter().map(|run| run.length).sum()
    }

    fn in_file(&self) -> Range<usize> {
        self.runs[0].in_file..self.runs[self.runs.len() - 1].file_end()
    }

    /// Whether it is a whole file, but for placeholders.
    fn is_whole_file(&self) -> bool {
        let (file, range) = (&self.file.text, self.in_file());
        let head = &file.bytes[..range.start];
        2 * self.length() >= file.bytes.len()
            && (head.is_empty()
                || (0..head.len().min(MAX_GAP)).any(|at| starts_placeholder(file, at)))
            && (range.end == file.bytes.len() || starts_placeholder(file, range.end))
    }

    /// Whether it is a whole string literal or macro argument, but for placeholders.
    fn is_whole_literal(&self) -> bool {
        let (file, range) = (&self.file.text, self.in_file());
        let near = |at: usize| at.saturating_sub(MAX_GAP / 4)..at;
        let opens = is_literal_edge(file, range.start)
            || file.bytes[..range.start].ends_with(b"(")
            || near(range.start)
                .rfind(|&at| is_literal_edge(file, at))
                .is_some_and(|edge| (edge..range.start).any(|at| starts_format(&file.bytes[at..])));
        let rest = &file.bytes[range.end..];
        opens && (is_literal_edge(file, range.end) || rest.starts_with(b")") || starts_format(rest))
    }
}

/// Between two joined literals there is an even number of quotes, and at an end an odd one.
fn is_literal_edge(file: &Squeezed, at: usize) -> bool {
    file.dropped_before(at).iter().filter(|byte| b"\"'".contains(byte)).count() % 2 == 1
}

/// Whether the bytes start as `%d`, `$type`, `@N@` and `{name}` do.
fn starts_format(bytes: &[u8]) -> bool {
    let name = |rest: &[u8]| rest.iter().take(40).take_while(|&&b| b != b';').any(|&b| b == b'}');
    matches!(bytes, [b'%' | b'$' | b'@', ..]) || matches!(bytes, [b'{', rest @ ..] if name(rest))
}

/// Whether a host might replace or leave out what a file has at this byte.
fn starts_placeholder(file: &Squeezed, at: usize) -> bool {
    let rest = &file.bytes[at..];
    let is_include = file.file.line(file.line(at)).is_some_and(|line| line.contains("#include"));
    starts_format(rest)
        || matches!(rest, [b'/', b'/' | b'*', ..] | [b'A'..=b'Z', b'A'..=b'Z' | b'_', ..])
        || is_literal_edge(file, at)
        || is_include
}

/// The passages to believe, of which no two claim the same text.
pub(crate) fn choose<'a>(text: &Squeezed, catalogue: &'a Catalogue) -> Vec<Passage<'a>> {
    let mut passages = Vec::new();
    for (candidate, runs) in find_runs(text, catalogue) {
        let (file, rank) =
            (&catalogue.candidates[candidate], catalogue.ranks[candidate].unwrap_or_default());
        let chains = chain(text, &file.text, runs).into_iter();
        passages
            .extend(believable(text, chains.map(|runs| Passage { file, runs, rank }).collect()));
    }
    passages.sort_by_key(|it| (Reverse(it.length()), it.runs.len(), !it.is_whole_file(), it.rank));
    let mut taken = vec![false; text.bytes.len()];
    passages.retain(|passage| {
        let claimed = || passage.runs.iter().flat_map(|run| run.in_text..run.text_end());
        let is_free = claimed().filter(|&at| taken[at]).nth(MAX_OVERLAP).is_none();
        if is_free {
            claimed().for_each(|at| taken[at] = true);
        }
        is_free
    });
    passages
}

/// Of the passages of one file, those that are more than chance.
fn believable<'a>(text: &Squeezed, mut passages: Vec<Passage<'a>>) -> Vec<Passage<'a>> {
    // A literal that the text has several times is a generator's pattern, not the place of the code.
    let mut uses = BTreeMap::new();
    passages.iter().for_each(|passage| *uses.entry(passage.in_file().end).or_insert(0) += 1);
    passages.retain(|passage| {
        let length = passage.length();
        let is_literal = passage.file.is_host_source
            && (length >= MIN_LITERAL || 3 * length >= text.bytes.len())
            && uses[&passage.in_file().end] == 1
            && passage.is_whole_literal();
        is_literal || passage.is_whole_file() || length == text.bytes.len()
    });
    passages
}

/// For each file that has any, its runs in the order of the text.
fn find_runs(text: &Squeezed, catalogue: &Catalogue) -> BTreeMap<usize, Vec<Run>> {
    let mut found: BTreeMap<usize, Vec<Run>> = BTreeMap::new();
    // Many files that are all much like a repetitive text must not make this slow.
    let mut budget = 16 * text.bytes.len() + (4 << 20);
    let mut line_starts = Vec::new();
    text.for_each_byte(|at, dropped| {
        if at == 0 || matches!(text.bytes[at - 1], b';' | b'}' | b'/') || !dropped.is_empty() {
            line_starts.push(at);
        }
    });
    for at in line_starts {
        for place in catalogue.places(&text.bytes[at..]) {
            let runs = found.entry(place.candidate as usize).or_default();
            let file = &catalogue.candidates[place.candidate as usize].text.bytes;
            let index = place.index as usize;
            let reached = runs.last().map_or(0, |last| last.text_end().saturating_sub(at));
            let is_longer =
                file.get(index + reached).is_some_and(|b| text.bytes.get(at + reached) == Some(b));
            let run = is_longer.then(|| widest_run(&text.bytes, at, file, index));
            let Some(left) = budget.checked_sub(1 + run.map_or(0, |run| run.length)) else {
                return found;
            };
            budget = left;
            if let Some(run) = run.filter(|run| run.text_end() > at + reached) {
                while runs.pop_if(|last| last.in_text >= run.in_text).is_some() {}
                runs.push(run);
            }
        }
    }
    found
}

fn widest_run(text: &[u8], in_text: usize, file: &[u8], in_file: usize) -> Run {
    let equal = |(a, b): &(&u8, &u8)| a == b;
    let back =
        text[..in_text].iter().rev().zip(file[..in_file].iter().rev()).take_while(equal).count();
    let forth = text[in_text..].iter().zip(&file[in_file..]).take_while(equal).count();
    Run { in_text: in_text - back, in_file: in_file - back, length: back + forth }
}

/// Joins the runs of one file across its placeholders.
fn chain(text: &Squeezed, file: &Squeezed, runs: Vec<Run>) -> Vec<Vec<Run>> {
    let mut chains: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        let continued = chains.iter_mut().rev().take(MAX_TRIED).find_map(|chain| {
            let last = *chain.last()?;
            let next = run.after(last)?;
            let gap = next.in_file - last.file_end();
            let inserts_lines = gap == 0 && text.dropped_before(next.in_text).contains(&b'\n');
            let replaces =
                (1..=MAX_GAP).contains(&gap) && starts_placeholder(file, last.file_end());
            (inserts_lines || replaces).then_some((chain, next))
        });
        match continued {
            Some((chain, next)) => chain.push(next),
            None => chains.push(vec![run]),
        }
    }
    for chain in &mut chains {
        chain.extend(chain.last().and_then(|&last| closing_run(text, file, last)));
    }
    chains
}

/// The lines after a last placeholder, which may be too short to have been looked up.
fn closing_run(text: &Squeezed, file: &Squeezed, last: Run) -> Option<Run> {
    let next_line = |of: &Squeezed, from: usize| {
        (from..of.bytes.len().min(from + MAX_GAP))
            .find(|&at| of.dropped_before(at).contains(&b'\n'))
    };
    let (in_text, in_file) = (next_line(text, last.text_end())?, next_line(file, last.file_end())?);
    let run = widest_run(&text.bytes, in_text, &file.bytes, in_file).after(last)?;
    (starts_format(&file.bytes[last.file_end()..]) && run.text_end() > in_text).then_some(run)
}
