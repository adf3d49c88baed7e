//! The private folder in which a host program's processes leave their results.
//!
//! Everything is there as soon as it is known, so a crash loses nothing: the counts are in a file
//! that every process maps, and each process replaces its own file of findings as they come.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapRaw;
use oclemu_report::{Report, counted};

const COUNTS_FILE: &str = "counts";
const WORDS_FILE: &str = "words.json";
const FINDINGS_FOLDER: &str = "findings";

pub struct Session {
    folder: PathBuf,
    counts: MmapRaw,
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Counts {
    /// Those that loaded the platform.
    pub processes: AtomicU64,
    /// The launches that were enqueued, and those that started.
    pub enqueued: AtomicU64,
    pub launches: AtomicU64,
    /// Commands that oclemu accepted and then could not carry out.
    pub failures: AtomicU64,
}

/// What all the processes of a session did.
pub struct Summary {
    pub report: Report,
    pub processes: u64,
    pub failures: u64,
}

impl Session {
    /// Holds the folder's path in a host program.
    pub const VARIABLE: &str = "OCLEMU_SESSION";

    /// `words` follow `oclemu debug` in the command that each finding offers.
    pub fn create(folder: &Path, words: &[String]) -> io::Result<Self> {
        fs::create_dir(folder.join(FINDINGS_FOLDER))?;
        fs::write(folder.join(WORDS_FILE), serde_json::to_vec(words)?)?;
        fs::write(folder.join(COUNTS_FILE), [0; size_of::<Counts>()])?;
        Self::open(folder)
    }

    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(folder.join(COUNTS_FILE))?;
        let counts = MmapRaw::map_raw(&file)?;
        if counts.len() < size_of::<Counts>() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self { folder: folder.into(), counts })
    }

    pub(crate) fn counts(&self) -> &Counts {
        // SAFETY: the mapping is aligned to a page and long enough, and is only used atomically.
        unsafe { &*self.counts.as_ptr().cast() }
    }

    pub(crate) fn words(&self) -> io::Result<Vec<String>> {
        Ok(serde_json::from_slice(&fs::read(self.folder.join(WORDS_FILE))?)?)
    }

    /// `process` is what [`Counts::processes`] was when this process joined.
    pub(crate) fn save(&self, process: u64, report: &Report) -> io::Result<()> {
        let name = format!("{process:08}-{}", std::process::id());
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(report)?)?;
        file.persist(self.folder.join(FINDINGS_FOLDER).join(name))?;
        Ok(())
    }

    pub fn summary(&self) -> io::Result<Summary> {
        let files = fs::read_dir(self.folder.join(FINDINGS_FOLDER))?;
        let mut paths = files.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut report = Report::default();
        for path in paths {
            report.merge(serde_json::from_slice(&fs::read(path)?)?);
        }
        let Counts { processes, launches, failures, .. } = self.counts();
        report.launches = launches.load(Relaxed);
        Ok(Summary { report, processes: processes.load(Relaxed), failures: failures.load(Relaxed) })
    }
}

impl Summary {
    /// Such as `3 launches, no findings`.
    pub fn line(report: &Report) -> String {
        format!("{}, {}", counted(report.launches, "launch"), report.tally())
    }
}
