//! The findings of the user's last run, on their way from any command to the language servers.
//!
//! Each server holds a shared lock on one file. Only while that is held does a run leave its
//! findings in another, which the servers look at now and then.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::state_folder;

const LOCK: &str = "editors.lock";
const FINDINGS: &str = "last-run.json";

/// The fields are those of a report, as `--report` writes it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// Where relative paths start.
    pub folder: PathBuf,
    pub findings: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Problem {
    pub kind: String,
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
    pub message: String,
    pub related: Vec<Problem>,
}

/// Hands a report to the editors that are open, if any.
pub fn post(report: &impl Serialize) {
    // The run has told its findings already, and must not fail for an editor's sake.
    let _ = try_post(report);
}

fn try_post(report: &impl Serialize) -> io::Result<()> {
    let folder = state_folder().ok_or(io::ErrorKind::NotFound)?;
    if !matches!(File::open(folder.join(LOCK))?.try_lock(), Err(TryLockError::WouldBlock)) {
        return Ok(());
    }
    let run = serde_json::from_value(serde_json::to_value(report)?)?;
    let run = Run { folder: std::env::current_dir()?, ..run };
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(&serde_json::to_vec(&run)?)?;
    Ok(file.persist(folder.join(FINDINGS)).map(drop)?)
}

/// A language server's end.
pub struct Inbox {
    _lock: File,
    path: PathBuf,
    seen: Option<SystemTime>,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let folder = state_folder().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(&folder)?;
        let lock = File::options().create(true).append(true).read(true).open(folder.join(LOCK))?;
        lock.lock_shared()?;
        let mut inbox = Self { _lock: lock, path: folder.join(FINDINGS), seen: None };
        inbox.take();
        Ok(inbox)
    }

    /// The last run, unless it has been taken before.
    pub fn take(&mut self) -> Option<Run> {
        let file = File::open(&self.path).ok()?;
        let time = file.metadata().and_then(|it| it.modified()).ok();
        let is_new = std::mem::replace(&mut self.seen, time) != time;
        is_new.then(|| serde_json::from_reader(io::BufReader::new(file)).ok())?
    }
}
