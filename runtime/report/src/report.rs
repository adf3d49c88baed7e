//! The findings of a run or of a whole host program.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Record, Suppressions, counted, sarif};

/// One record for each fault, in the order found. Its serde form passes between processes as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// How many kernels ran. The caller counts them.
    pub launches: u64,
    findings: Vec<Record>,
    by_identity: HashMap<String, usize>,
    silenced: BTreeSet<String>,
}

impl Report {
    /// The version of [`Self::json`].
    pub const VERSION: u32 = 1;

    /// Adds a record, and returns it if it is the first of its fault and is not silenced.
    pub fn add(&mut self, record: Record, suppressions: &Suppressions) -> Option<&Record> {
        if suppressions.silence(&record) {
            self.silenced.insert(record.internal.identity);
            return None;
        }
        if let Some(&index) = self.by_identity.get(&record.internal.identity) {
            let known = &mut self.findings[index];
            known.count = known.count.saturating_add(record.count);
            known.launches += record.launches;
            return None;
        }
        self.by_identity.insert(record.internal.identity.clone(), self.findings.len());
        self.findings.push(record);
        self.findings.last()
    }

    /// Takes in the report of another process.
    pub fn merge(&mut self, other: Self) {
        self.launches += other.launches;
        self.silenced.extend(other.silenced);
        for record in other.findings {
            self.add(record, &Suppressions::default());
        }
    }

    pub fn findings(&self) -> &[Record] {
        &self.findings
    }

    /// How many faults were silenced.
    pub fn silenced(&self) -> u64 {
        self.silenced.len() as u64
    }

    /// Every finding, as a person reads it.
    pub fn text(&self, colour: bool) -> String {
        self.findings.iter().map(|record| record.text(colour)).collect()
    }

    /// Such as `no findings`, or `2 findings (1 more silenced)`.
    pub fn tally(&self) -> String {
        match (self.findings.len() as u64, self.silenced()) {
            (0, 0) => "no findings".into(),
            (0, silenced) => format!("no findings ({silenced} silenced)"),
            (found, 0) => counted(found, "finding"),
            (found, silenced) => {
                format!("{} ({silenced} more silenced)", counted(found, "finding"))
            }
        }
    }

    /// The list that the JSON of every command has under `findings`.
    pub fn findings_json(&self) -> Value {
        let public = |record| {
            let mut value = json!(record);
            value.as_object_mut().map(|fields| fields.shift_remove("internal"));
            value
        };
        self.findings.iter().map(public).collect()
    }

    pub fn json(&self) -> Value {
        json!({
            "version": Self::VERSION,
            "findings": self.findings_json(),
            "silenced": self.silenced(),
            "launches": self.launches,
        })
    }

    /// What `--report` writes to `path`: SARIF if its name ends in `.sarif` or `.sarif.json`, and
    /// otherwise [`Self::json`].
    pub fn file_contents(&self, path: &Path) -> String {
        let name = path.to_string_lossy();
        let is_sarif = name.trim_end_matches(".json").ends_with(".sarif");
        format!("{:#}\n", if is_sarif { sarif::log(&self.findings) } else { self.json() })
    }
}
