//! What this process has to tell: findings, warnings, and the counts of launches and failures.

mod builds;
mod calls;
mod launches;
mod places;

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use oclemu_report::{Identity, Record, Report, Suppressions};
use opencl_sys::cl_int;
use parking_lot::Mutex;

pub(crate) use self::places::frames_of;
use crate::session::Counts;
use crate::{HostStack, Output, Platform, Session, Settings, object};

/// A new record is saved at once. The whole report, with the counts of known ones, is saved at most
/// this often, and at exit.
const SAVE_INTERVAL: Duration = Duration::from_millis(100);
/// The interval is also this many times as long as the last save took.
const SAVE_SPACING: u32 = 50;
/// How many failures of one call, and how many compiler warnings, are printed. More would bury the
/// program's own output. The report has them all.
const MAX_SHOWN_ALIKE: usize = 3;

pub(crate) struct Journal {
    /// With this process's number in it. There is none if the program was started directly.
    session: Option<(Session, u64)>,
    own_counts: Counts,
    pub suppressions: Suppressions,
    words: Vec<String>,
    log: Mutex<Log>,
    /// The record of each call that has failed with a code from a place, whose frames are slow to name.
    failures: Mutex<HashMap<(&'static str, cl_int, HostStack), Identity>>,
    said: Mutex<HashSet<String>>,
}

struct Log {
    report: Report,
    next_save: Instant,
}

impl Journal {
    pub fn open(settings: &Settings) -> Result<Self, String> {
        let session = Session::of_this_process();
        let words = session.as_ref().and_then(|session| session.words().ok());
        let join = |session: Session| {
            let process = session.counts().processes.fetch_add(1, Relaxed);
            (session, process)
        };
        let mut report = Report::default();
        report.checks = settings.run.options().checks;
        report.has_gaps = settings.host.quick || !settings.run.groups.is_empty();
        Ok(Self {
            session: session.map(join),
            own_counts: Counts::default(),
            suppressions: settings.run.read_suppressions().map_err(|error| error.to_string())?,
            words: words.unwrap_or_else(|| settings.words(std::env::args_os())),
            log: Mutex::new(Log { report, next_save: Instant::now() }),
            failures: Mutex::default(),
            said: Mutex::default(),
        })
    }

    /// False if the program was started directly, and not by `oclemu exec`.
    pub fn has_session(&self) -> bool {
        self.session.is_some()
    }

    pub fn counts(&self) -> &Counts {
        self.session.as_ref().map_or(&self.own_counts, |(session, _)| session.counts())
    }

    /// Whether this is the first time that the process has this to say.
    pub fn is_news(&self, message: &str) -> bool {
        self.said.lock().insert(message.into())
    }

    pub fn warn_once(&self, message: &str) {
        if self.is_news(message) {
            Platform::get().output.warn(message);
        }
    }

    /// For what oclemu was asked to do and could not. It gives `exec` the status 2.
    pub fn fail(&self, message: String) {
        self.counts().failures.fetch_add(1, Relaxed);
        if self.is_news(&message) {
            Platform::get().output.error(message);
        }
    }

    /// Adds the records, and prints for each new one what `show` gives, given the report with it.
    /// Returns whether any is new and not silenced.
    fn add(&self, records: Vec<Record>, show: impl Fn(&Record, &Report) -> String) -> bool {
        let log = &mut *self.log.lock();
        let (mut text, mut all, mut news) = (String::new(), Vec::new(), Vec::new());
        for record in records {
            let (identity, silenced) = (record.identity().clone(), log.report.silenced());
            let is_added = log.report.add(record, &self.suppressions).is_some();
            if let Some(record) = log.report.get(&identity).filter(|_| is_added) {
                text += &show(record, &log.report);
            }
            if is_added || log.report.silenced() > silenced {
                news.push(identity.clone());
            }
            all.push(identity);
        }
        match &self.session {
            _ if Instant::now() > log.next_save => self.save(log),
            _ if news.is_empty() => {}
            Some((session, process)) => {
                self.check_saved(session.append(*process, &log.report.part(&news)))
            }
            None => self.save(log),
        }
        // After saving, as a closed pipe ends the process.
        if !text.is_empty() {
            self.print_records(&text);
        }
        all.iter().for_each(|identity| tell_tools(&log.report, identity));
        news.iter().any(|identity| log.report.has(identity))
    }

    fn print_records(&self, text: &str) {
        let Platform { settings, tools, output, .. } = Platform::get();
        let is_kept = settings.host.log.is_some() || tools.iter().any(|it| it.shows_records());
        if let Some((session, _)) = self.session.as_ref().filter(|_| !is_kept) {
            session.note_printed_record();
        }
        output.write(text);
    }

    /// What to print for a new warning: itself if it is among the first of those that are `alike`, and
    /// otherwise a notice, once.
    fn unless_many(
        &self,
        (record, report): (&Record, &Report),
        plural: &str,
        alike: impl Fn(&Record) -> bool,
    ) -> String {
        let mut all = report.warnings().iter().filter(|record| alike(record));
        if Platform::get().settings.host.verbose || all.nth(MAX_SHOWN_ALIKE).is_none() {
            return record.text(true);
        }
        let notice = format!("further {plural} are only in the report; -v prints them");
        if self.is_news(&notice) { Output::text_of_note(notice) } else { String::new() }
    }

    /// As [`Report::count_again`].
    pub fn count_again(&self, fault: &Identity, kernel: &str, count: u64, launches: u64) -> bool {
        let report = &mut self.log.lock().report;
        tell_tools(report, fault);
        report.count_again(fault, kernel, count, launches)
    }

    fn save(&self, log: &mut Log) {
        let (flags, started) = (&Platform::get().settings.host, Instant::now());
        self.check_saved(match &self.session {
            Some((session, process)) => session.save(*process, &log.report),
            None => {
                self.own_counts.copy_to(&mut log.report);
                log.report.save(flags.report.as_deref(), flags.write_baseline.as_deref())
            }
        });
        log.next_save = Instant::now() + SAVE_INTERVAL.max(started.elapsed() * SAVE_SPACING);
    }

    fn check_saved(&self, saved: io::Result<()>) {
        if let Err(error) = saved {
            self.counts().failed_saves.fetch_add(1, Relaxed);
            self.fail(format!("cannot save the findings: {error}"));
        }
    }

    pub fn close(&self) {
        let platform = Platform::get();
        if platform.settings.host.leaks {
            self.report_leaks(
                [object::still_held(), crate::memory::shared::still_allocated()].concat(),
            );
        }
        let log = &mut *self.log.lock();
        // `exec` sums up for its processes, and one that only lists the platforms should stay quiet.
        let has_worked_alone = self.own_counts.has_any();
        if has_worked_alone {
            self.own_counts.copy_to(&mut log.report);
            for record in log.report.add_unused_rules(&self.suppressions) {
                platform.output.write(&record.text(true));
            }
        }
        let has_news = log.report.records().next().is_some() || log.report.silenced() > 0;
        if self.session.is_none() || has_news {
            self.save(log);
        }
        if has_worked_alone {
            platform.output.note(log.report.summary());
        }
    }
}

fn in_full(record: &Record, _: &Report) -> String {
    record.text(true)
}

fn silently(_: &Record, _: &Report) -> String {
    String::new()
}

fn tell_tools(report: &Report, fault: &Identity) {
    if let Some(record) = report.get(fault) {
        Platform::get().tools.iter().for_each(|tool| tool.after_record(record));
    }
}
