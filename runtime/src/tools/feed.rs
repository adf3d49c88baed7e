//! Tells a test runner of each fault as it is met, so that it can fail the test that is running.
//!
//! The runner names a file, and empties it after each test. A fault gets one line in between.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};

use oclemu_report::{Identity, Record};
use parking_lot::Mutex;

use super::Tool;
use crate::Platform;

const VARIABLE: &str = "OCLEMU_FEED";

struct Feed {
    file: File,
    /// The faults that are in the file, and when this process last wrote to it.
    written: Mutex<(HashSet<Identity>, Option<std::time::SystemTime>)>,
}

pub fn attach() -> Result<Option<Box<dyn Tool>>, String> {
    let Some(path) = std::env::var_os(VARIABLE) else { return Ok(None) };
    let file = File::options().append(true).open(&path);
    let file = file.map_err(|error| format!("{VARIABLE}: {}: {error}", path.display()))?;
    Ok(Some(Box::new(Feed { file, written: Mutex::default() })))
}

impl Feed {
    fn add(&self, record: &Record) -> io::Result<()> {
        let (faults, time) = &mut *self.written.lock();
        let now = self.file.metadata()?;
        if now.len() == 0 || *time != Some(now.modified()?) {
            faults.clear();
        }
        if faults.insert(record.identity().clone()) {
            let fails = !record.is_warning() || Platform::get().settings.host.strict;
            let line = serde_json::json!({"fails": fails, "text": record.text(false)});
            (&self.file).write_all(format!("{line}\n").as_bytes())?;
            *time = Some(self.file.metadata()?.modified()?);
        }
        Ok(())
    }
}

impl Tool for Feed {
    /// A kernel that its test does not wait for must still end within that test.
    fn follows_host(&self) -> bool {
        true
    }

    fn shows_records(&self) -> bool {
        true
    }

    fn after_record(&self, record: &Record) {
        if let Err(error) = self.add(record) {
            Platform::get().journal.fail(format!("cannot write to {VARIABLE}: {error}"));
        }
    }
}
