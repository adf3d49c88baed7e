//! A baseline: the findings that a project already knows of, named so that lines may move.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use oclemu_interp::{Checks, Kind};
use oclemu_source::{SourceFile, SourceMap, Span};
use serde::{Deserialize, Serialize};

use crate::{Frame, Record};

const VERSION: u32 = 1;
/// Generated code can have a whole kernel on one line.
const MAX_CODE_CHARS: usize = 200;

/// What a record is, without line numbers, folders, values or counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    /// The last part of the path. It is empty for generated text, whose name changes with any edit.
    file: String,
    function: String,
    kind: String,
    /// The guilty expressions or lines, without white space.
    code: Vec<String>,
}

fn squeezed(code: &str) -> String {
    code.chars().filter(|letter| !letter.is_whitespace()).take(MAX_CODE_CHARS).collect()
}

fn last_part(file: &str) -> String {
    file.rsplit(['/', '\\']).next().unwrap_or_default().into()
}

impl Fingerprint {
    pub fn in_source(record: &Record, guilty: &[Span], sources: &SourceMap) -> Self {
        let mut code: Vec<_> = guilty.iter().map(|&span| squeezed(sources.snippet(span))).collect();
        // Either side of a race may be found first.
        code.sort();
        let innermost = record.stack.first().filter(|_| guilty.len() == 1);
        let function = innermost.or(record.stack.last()).map(|frame| frame.function.clone());
        let files = guilty.iter().filter_map(|&span| {
            let file = sources.file(sources.line(span)?.0);
            file.path.as_ref().map(|_| last_part(&file.name))
        });
        let (file, function) = (files.min().unwrap_or_default(), function.unwrap_or_default());
        Self { file, function, kind: record.name(), code }
    }

    pub fn in_host(record: &Record, cause: &str, call_site: &Frame, line: Option<&str>) -> Self {
        Self {
            file: last_part(&call_site.place.file),
            function: call_site.function.clone(),
            kind: record.name(),
            code: [cause.into()].into_iter().chain(line.map(squeezed)).collect(),
        }
    }
}

/// How many faults with each fingerprint are known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Baseline(BTreeMap<Fingerprint, u64>);

#[derive(Serialize, Deserialize)]
struct File<Entries> {
    version: u32,
    known: Entries,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    fingerprint: Fingerprint,
    count: u64,
}

impl Baseline {
    pub fn parse(text: &str, path: &Path) -> Result<Self, String> {
        let damaged = |error| {
            format!("{} is not a file that --write-baseline wrote: {error}", path.display())
        };
        let File::<serde::de::IgnoredAny> { version, .. } =
            serde_json::from_str(text).map_err(damaged)?;
        if version != VERSION {
            let path = path.display();
            return Err(format!("{path} is a baseline of version {version}; this reads {VERSION}"));
        }
        let File::<Vec<Entry>> { known, .. } = serde_json::from_str(text).map_err(damaged)?;
        Ok(Self(known.into_iter().map(|entry| (entry.fingerprint, entry.count)).collect()))
    }

    pub fn count(&self, fingerprint: &Fingerprint) -> u64 {
        self.0.get(fingerprint).copied().unwrap_or(0)
    }

    pub fn of<'a>(fingerprints: impl Iterator<Item = &'a Fingerprint>) -> Self {
        let mut counts = BTreeMap::new();
        fingerprints.for_each(|it| *counts.entry(it.clone()).or_insert(0) += 1);
        Self(counts)
    }

    /// Adds what the file knows, if it is a baseline, but for the kinds that were looked for everywhere.
    pub fn keep_entries_of(&mut self, path: &Path, searched: Checks) {
        let file = path.is_file().then(|| SourceFile::read(path).ok()).flatten();
        let old = file.and_then(|file| Self::parse(&file.text, path).ok()).unwrap_or_default();
        let may_remain = |(fingerprint, _): &(Fingerprint, u64)| {
            let kind = fingerprint.kind.split('/').next().and_then(Kind::from_name);
            kind.is_none_or(|kind| !searched.has(kind))
        };
        for (fingerprint, old_count) in old.0.into_iter().filter(may_remain) {
            let count = self.0.entry(fingerprint).or_default();
            *count = old_count.max(*count);
        }
    }

    /// If it fails, as on a full disk, an older file stays as it was.
    pub fn save(self, path: &Path) -> io::Result<()> {
        let Some(old) = path.symlink_metadata().ok().filter(|it| it.is_file()) else {
            return std::fs::write(path, self.text());
        };
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(self.text().as_bytes())?;
        file.as_file().set_permissions(old.permissions())?;
        Ok(file.persist(path).map(drop)?)
    }

    /// The entries are sorted, so that the file changes little from run to run.
    pub fn text(self) -> String {
        let known = self.0.into_iter().map(|(fingerprint, count)| Entry { fingerprint, count });
        format!(
            "{:#}\n",
            serde_json::json!(File { version: VERSION, known: Vec::from_iter(known) })
        )
    }
}
