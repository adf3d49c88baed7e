//! The private folder in which a host program's processes leave their results.
//!
//! Everything is there as soon as it is known, so a crash loses nothing: the counts are in a file
//! that every process maps, and each process has a file of findings. Each line of that file is a
//! report: the first has all that was known when it was written, and the others what came since.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapRaw;
use oclemu_report::{Report, counted};

use crate::system::standard_error_id;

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
    /// The launches that were enqueued, those that started, and those that ended.
    pub enqueued: AtomicU64,
    pub started: AtomicU64,
    pub ended: AtomicU64,
    /// The started launches that `--kernels` or `--launches` left out.
    pub unchecked: AtomicU64,
    pub refused_launches: AtomicU64,
    pub failed_builds: AtomicU64,
    /// What oclemu accepted and then could not carry out.
    pub failures: AtomicU64,
    /// How often findings could not be written to the folder.
    pub failed_saves: AtomicU64,
    /// The signals that have asked `oclemu exec` to end.
    pub interrupts: AtomicU64,
    /// Where the standard error of `oclemu exec` goes, and how often a record was printed elsewhere.
    standard_error: AtomicU64,
    printed_elsewhere: AtomicU64,
}

impl Counts {
    pub fn has_any(&self) -> bool {
        let counts = [&self.started, &self.refused_launches, &self.failed_builds];
        counts.iter().any(|count| count.load(Relaxed) > 0)
    }

    pub fn copy_to(&self, report: &mut Report) {
        report.launches = self.started.load(Relaxed);
        report.unchecked_launches = self.unchecked.load(Relaxed);
        report.refused_launches = self.refused_launches.load(Relaxed);
        report.failed_builds = self.failed_builds.load(Relaxed);
        let running = report.launches.saturating_sub(self.ended.load(Relaxed));
        report.cut_short = if self.failed_saves.load(Relaxed) > 0 {
            Some("findings could not be saved, so some may be missing".into())
        } else {
            (running > 0).then(|| format!("{} did not end", counted(running, "launch")))
        };
    }
}

/// What all the processes of a session did.
pub struct Summary {
    pub report: Report,
    pub processes: u64,
    pub failures: u64,
    /// Whether a record went to a standard error that the program had redirected.
    pub may_be_unseen: bool,
}

impl Session {
    /// Holds the folder's path in a host program.
    pub const VARIABLE: &str = "OCLEMU_SESSION";

    /// `words` follow `oclemu debug` in the command that each finding offers.
    pub fn create(folder: &Path, words: &[String]) -> io::Result<Self> {
        fs::create_dir(folder.join(FINDINGS_FOLDER))?;
        fs::write(folder.join(WORDS_FILE), serde_json::to_vec(words)?)?;
        fs::write(folder.join(COUNTS_FILE), [0; size_of::<Counts>()])?;
        let session = Self::open(folder, |_| {})?;
        session.counts().standard_error.store(standard_error_id().unwrap_or_default(), Relaxed);
        Ok(session)
    }

    /// A process that outlives `oclemu exec` finds the folder gone, and reports by itself.
    pub(crate) fn of_this_process() -> Option<Self> {
        // The mapping keeps the lock, also in a forked child, whichever files the host closes.
        let mark_as_running = |file: &File| _ = file.try_lock_shared();
        Self::open(Path::new(&std::env::var_os(Self::VARIABLE)?), mark_as_running).ok()
    }

    /// Whether a process that has loaded the platform is still running. Only Linux can tell.
    pub fn is_in_use(&self) -> bool {
        let file = File::open(self.folder.join(COUNTS_FILE));
        file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    fn open(folder: &Path, prepare: fn(&File)) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(folder.join(COUNTS_FILE))?;
        prepare(&file);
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

    pub fn note_interrupt(&self) {
        self.counts().interrupts.fetch_add(1, Relaxed);
    }

    /// Test runners redirect standard error, and drop what a test that passes has printed.
    pub(crate) fn note_printed_record(&self) {
        let counts = self.counts();
        if standard_error_id().unwrap_or_default() != counts.standard_error.load(Relaxed) {
            counts.printed_elsewhere.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn words(&self) -> io::Result<Vec<String>> {
        Ok(serde_json::from_slice(&fs::read(self.folder.join(WORDS_FILE))?)?)
    }

    /// `process` is what [`Counts::processes`] was when this process joined.
    pub(crate) fn save(&self, process: u64, report: &Report) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&line_of(report)?)?;
        file.persist(self.file_of(process))?;
        Ok(())
    }

    /// Adds new faults to what [`Self::save`] wrote.
    pub(crate) fn append(&self, process: u64, news: &Report) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).open(self.file_of(process))?;
        file.write_all(&line_of(news)?)
    }

    fn file_of(&self, process: u64) -> PathBuf {
        self.folder.join(FINDINGS_FOLDER).join(format!("{process:08}-{}", std::process::id()))
    }

    pub fn summary(&self) -> io::Result<Summary> {
        let files = fs::read_dir(self.folder.join(FINDINGS_FOLDER))?;
        let mut paths = files.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut report = Report::default();
        for path in paths {
            for line in fs::read(path)?.split_inclusive(|&byte| byte == b'\n') {
                // A line is cut if the disk was full, or the process was killed as it wrote.
                match serde_json::from_slice(line) {
                    Ok(part) => report.merge(part),
                    Err(_) => _ = self.counts().failed_saves.fetch_add(1, Relaxed),
                }
            }
        }
        self.counts().copy_to(&mut report);
        let Counts { processes, failures, printed_elsewhere, .. } = self.counts();
        Ok(Summary {
            report,
            processes: processes.load(Relaxed),
            failures: failures.load(Relaxed),
            may_be_unseen: printed_elsewhere.load(Relaxed) > 0,
        })
    }
}

fn line_of(report: &Report) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(report)?;
    line.push(b'\n');
    Ok(line)
}
