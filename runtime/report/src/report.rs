//! The findings and warnings of a run or of a whole host program.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::Path;

use oclemu_interp::{Checks, Level};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::baseline::{Baseline, Fingerprint};
use crate::{Identity, Record, Suppressions, counted, grouped, sarif};

/// One record for each fault, in the order found. Its serde form passes between processes as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// How many kernels ran, failed to build, and were refused. The caller counts them.
    pub launches: u64,
    pub failed_builds: u64,
    pub refused_launches: u64,
    /// How many of the launches `--kernels` and `--launches` left out, and the names that they chose.
    pub unchecked_launches: u64,
    pub chosen_kernels: BTreeSet<String>,
    /// Why the run ended before its work was done, if it did.
    pub cut_short: Option<String>,
    /// Whether work was left out in another way, as by `--groups` or by a program that failed.
    #[serde(skip)]
    pub has_gaps: bool,
    /// What was looked for.
    #[serde(skip)]
    pub checks: Checks,
    findings: Vec<Record>,
    warnings: Vec<Record>,
    /// Whether each record is a warning, and its index in its list.
    by_identity: HashMap<Identity, (bool, usize)>,
    /// With the kernels in which each was silenced, as a rule may name one kernel and not another.
    silenced: BTreeMap<Identity, BTreeSet<String>>,
    in_baseline: BTreeMap<Identity, Fingerprint>,
    /// How many of those have each fingerprint.
    #[serde(skip)]
    baseline_matches: BTreeMap<Fingerprint, u64>,
    /// The lines of the suppressions that have matched each fault.
    used_rules: BTreeSet<(Identity, u32)>,
}

impl Report {
    /// The version of [`Self::json`].
    pub const VERSION: u32 = 1;

    /// Adds a record, and returns it if it is the first of its fault and is not silenced.
    pub fn add(&mut self, record: Record, suppressions: &Suppressions) -> Option<&Record> {
        let identity = record.identity().clone();
        let kernel = record.kernel.clone().unwrap_or_default();
        if self.count_again(&identity, &kernel, record.count, record.launches) {
            return None;
        }
        let rules: Vec<_> = suppressions.matching(&record).collect();
        if record.internal.silenced_by_comment || !rules.is_empty() {
            self.used_rules.extend(rules.into_iter().map(|line| (identity.clone(), line)));
            self.silenced.entry(identity).or_default().insert(kernel);
            return None;
        }
        let fingerprint = &record.internal.fingerprint;
        let matches = self.baseline_matches.get(fingerprint).copied().unwrap_or(0);
        if matches < suppressions.baseline.count(fingerprint) {
            self.baseline_matches.insert(fingerprint.clone(), matches + 1);
            self.in_baseline.insert(identity, record.internal.fingerprint);
            return None;
        }
        let is_warning = record.is_warning();
        let list = if is_warning { &mut self.warnings } else { &mut self.findings };
        self.by_identity.insert(identity, (is_warning, list.len()));
        list.push(record);
        list.last()
    }

    /// Says whether a fault has been seen before in this kernel, and adds to its counts if so.
    pub fn count_again(
        &mut self,
        fault: &Identity,
        kernel: &str,
        count: u64,
        launches: u64,
    ) -> bool {
        let Some(&(is_warning, index)) = self.by_identity.get(fault) else {
            return self.in_baseline.contains_key(fault)
                || self.silenced.get(fault).is_some_and(|kernels| kernels.contains(kernel));
        };
        let known = if is_warning { &mut self.warnings[index] } else { &mut self.findings[index] };
        known.count = known.count.saturating_add(count);
        known.launches += launches;
        true
    }

    /// The record of a fault that is among the findings or the warnings.
    pub fn get(&self, fault: &Identity) -> Option<&Record> {
        let &(is_warning, index) = self.by_identity.get(fault)?;
        Some(if is_warning { &self.warnings[index] } else { &self.findings[index] })
    }

    pub fn has(&self, fault: &Identity) -> bool {
        self.by_identity.contains_key(fault)
    }

    /// A report of these faults alone, for [`Self::merge`].
    pub fn part(&self, faults: &[Identity]) -> Self {
        let mut part = Self::default();
        for fault in faults {
            if let Some(record) = self.get(fault) {
                part.add(record.clone(), &Suppressions::default());
            }
            part.silenced.extend(self.silenced.get(fault).map(|it| (fault.clone(), it.clone())));
            let rules = self.used_rules.range((fault.clone(), 0)..=(fault.clone(), u32::MAX));
            part.used_rules.extend(rules.cloned());
            let fingerprint = self.in_baseline.get(fault);
            part.in_baseline.extend(fingerprint.map(|it| (fault.clone(), it.clone())));
        }
        part
    }

    /// Takes in the report of another process.
    pub fn merge(&mut self, other: Self) {
        self.launches += other.launches;
        self.chosen_kernels.extend(other.chosen_kernels);
        self.in_baseline.extend(other.in_baseline);
        self.used_rules.extend(other.used_rules);
        for record in other.findings.into_iter().chain(other.warnings) {
            self.in_baseline.remove(record.identity());
            self.silenced.remove(record.identity());
            self.add(record, &Suppressions::default());
        }
        self.silenced.extend(other.silenced);
    }

    /// Whether a fault that was looked for and not seen can be taken to be gone.
    fn is_complete(&self) -> bool {
        self.cut_short.is_none()
            && !self.has_gaps
            && self.launches > 0
            && self.unchecked_launches == 0
    }

    /// Adds a warning for each rule that had its chance and matched nothing, and returns them.
    pub fn add_unused_rules(&mut self, suppressions: &Suppressions) -> &[Record] {
        if !self.is_complete() {
            return &[];
        }
        let known = self.warnings.len();
        let used = self.used_rules.iter().map(|&(_, line)| line).collect();
        for record in suppressions.unused(&used, self.checks) {
            self.add(record, suppressions);
        }
        &self.warnings[known..]
    }

    /// Renames the files that a program which had changed its folder named from there.
    pub fn name_files_from(&mut self, folder: &Path) {
        for record in self.findings.iter_mut().chain(&mut self.warnings) {
            let related = record.related.iter_mut().map(|related| &mut related.place);
            let frames = record.stack.iter_mut().chain(&mut record.host).map(|it| &mut it.place);
            related.chain(frames).chain([&mut record.place]).for_each(|it| it.name_from(folder));
        }
    }

    pub fn findings(&self) -> &[Record] {
        &self.findings
    }

    pub fn warnings(&self) -> &[Record] {
        &self.warnings
    }

    /// The findings, and then the warnings.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.findings.iter().chain(&self.warnings)
    }

    /// Whether it has a record of this level or a graver one.
    pub fn reaches(&self, level: Level) -> bool {
        !self.findings.is_empty() || (level == Level::Warning && !self.warnings.is_empty())
    }

    /// How many faults were silenced, or are in the baseline.
    pub fn silenced(&self) -> u64 {
        (self.silenced.len() + self.in_baseline.len()) as u64
    }

    /// Every record, as a person reads it.
    pub fn text(&self, colour: bool) -> String {
        self.records().map(|record| record.text(colour)).collect()
    }

    /// Such as `no findings`, or `2 findings (1 more silenced), 1 warning, 1 failed build`.
    pub fn tally(&self) -> String {
        let found = match (self.findings.len() as u64, self.silenced()) {
            (0, 0) => "no findings".into(),
            (0, silenced) => format!("no findings ({silenced} silenced)"),
            (found, 0) => counted(found, "finding"),
            (found, silenced) => {
                format!("{} ({silenced} more silenced)", counted(found, "finding"))
            }
        };
        let others = [
            (self.warnings.len() as u64, "warning"),
            (self.failed_builds, "failed build"),
            (self.refused_launches, "refused launch"),
        ];
        let others = others.into_iter().filter(|&(count, _)| count > 0);
        others.fold(found, |text, (count, noun)| format!("{text}, {}", counted(count, noun)))
    }

    /// Such as `3 launches, no findings`.
    pub fn summary(&self) -> String {
        let checked = match self.unchecked_launches {
            0 => String::new(),
            unchecked => format!(" ({} checked)", grouped(self.launches.saturating_sub(unchecked))),
        };
        let early = self.cut_short.iter().map(|cause| format!("; cut short: {cause}"));
        format!(
            "{}{checked}, {}{}",
            counted(self.launches, "launch"),
            self.tally(),
            String::from_iter(early)
        )
    }

    /// The list that the JSON of every command has under `findings`.
    pub fn findings_json(&self) -> Value {
        public_json(&self.findings)
    }

    pub fn warnings_json(&self) -> Value {
        public_json(&self.warnings)
    }

    pub fn json(&self) -> Value {
        json!({
            "version": Self::VERSION,
            "findings": self.findings_json(),
            "warnings": self.warnings_json(),
            "silenced": self.silenced(),
            "launches": self.launches,
            "unchecked_launches": self.unchecked_launches,
            "failed_builds": self.failed_builds,
            "refused_launches": self.refused_launches,
            "finished": self.cut_short.is_none(),
            "cut_short": self.cut_short,
        })
    }

    /// What `--report` writes to `path`: SARIF if its name ends in `.sarif` or `.sarif.json`, and
    /// otherwise [`Self::json`].
    pub(crate) fn file_contents(&self, path: &Path) -> String {
        let name = path.to_string_lossy().to_lowercase();
        let is_sarif = name.trim_end_matches(".json").ends_with(".sarif");
        format!("{:#}\n", if is_sarif { sarif::log(self) } else { self.json() })
    }

    /// What `--write-baseline` writes: all that was seen, unless a rule or a comment silenced it.
    pub(crate) fn baseline(&self) -> Baseline {
        let reported = self.records().map(|record| &record.internal.fingerprint);
        Baseline::of(reported.chain(self.in_baseline.values()))
    }

    /// Replaces the report of an earlier run, which would pass for this one's if oclemu were killed.
    /// A pipe or a terminal gets only the final report.
    pub fn save_unfinished(path: Option<&Path>) -> io::Result<()> {
        let cut_short = Some("oclemu was ended before its work was done".into());
        let file = path.filter(|path| path.is_file() || !path.exists());
        Self { cut_short, ..Self::default() }.save(file, None)
    }

    /// Writes the files of `--report` and `--write-baseline`.
    pub fn save(&self, report: Option<&Path>, baseline: Option<&Path>) -> io::Result<()> {
        let naming = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        };
        if let Some(path) = report {
            std::fs::write(path, self.file_contents(path)).map_err(|error| naming(path, error))?;
        }
        let Some(path) = baseline else { return Ok(()) };
        let mut baseline = self.baseline();
        baseline.keep_entries_of(path, if self.is_complete() { self.checks } else { Checks::NONE });
        baseline.save(path).map_err(|error| naming(path, error))
    }
}

fn public_json(records: &[Record]) -> Value {
    let public = |record| {
        let mut value = json!(record);
        value.as_object_mut().map(|fields| fields.shift_remove("internal"));
        value
    };
    records.iter().map(public).collect()
}
