//! `--timeline`: commands, waits and faults, in the JSON trace format that Perfetto opens.
//!
//! Each event is one line, appended with one write, so a host's processes share the file and a
//! crash loses nothing. The format allows the closing bracket to be missing.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use oclemu_interp::Kind;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::command::Origin;
use crate::journal::frames_of;
use crate::{HostStack, Platform, boundary};

/// The tracks of queues are numbered from here, and those of the host's threads from 1.
const FIRST_QUEUE_TRACK: u64 = 1_000_000;
/// In microseconds, as all times are: what a call is shown to take.
const INSTANT: f64 = 1.0;

pub struct Timeline {
    file: File,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    named_tracks: HashSet<(u32, u64)>,
    places: HashMap<HostStack, String>,
    arrows: u64,
}

impl Timeline {
    pub fn create(path: &Path) -> io::Result<()> {
        std::fs::write(path, "[\n")
    }

    pub fn finish(path: &Path) -> io::Result<()> {
        let last = json!({"ph": "M", "name": "trace_source", "args": {"name": "oclemu"}});
        writeln!(File::options().append(true).open(path)?, "{last}\n]")
    }

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::options().append(true).open(path)?, state: Mutex::default() })
    }

    fn write(&self, track: u64, mut event: Value) {
        let process = std::process::id();
        if self.state.lock().named_tracks.insert((process, track)) {
            let name = match track.checked_sub(FIRST_QUEUE_TRACK) {
                Some(queue) => format!("queue {queue}"),
                None => format!("host thread {track}"),
            };
            self.write(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}));
        }
        (event["pid"], event["tid"]) = (process.into(), track.into());
        if let Err(error) = (&self.file).write_all(format!("{event},\n").as_bytes()) {
            Platform::get().journal.fail(format!("cannot write the timeline: {error}"));
        }
    }

    fn slice(
        &self,
        track: u64,
        category: &str,
        name: &str,
        [start, end]: [f64; 2],
        at: &HostStack,
    ) {
        let known = self.state.lock().places.get(at).cloned();
        let place = known.unwrap_or_else(|| {
            let place = frames_of(at).0.to_string();
            self.state.lock().places.insert(at.clone(), place.clone());
            place
        });
        let (length, arguments) = ((end - start).max(INSTANT), json!({"call": place}));
        let event = json!({"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "args": arguments});
        self.write(track, event);
    }

    /// Between the slices that start at these tracks and times.
    fn arrow(&self, name: &str, from: (u64, f64), to: (u64, f64)) {
        let number = {
            let mut state = self.state.lock();
            state.arrows += 1;
            state.arrows
        };
        let id = format!("{:#x}{number:010x}", std::process::id());
        let (from, to) = if from.1 <= to.1 { (from, to) } else { (to, from) };
        for (phase, (track, start)) in [("s", from), ("f", to)] {
            let time = start + INSTANT / 2.0;
            self.write(
                track,
                json!({"ph": phase, "bp": "e", "cat": name, "name": name, "id": id, "ts": time}),
            );
        }
    }
}

fn current() -> Option<&'static Timeline> {
    Platform::get().timeline.as_ref()
}

pub(crate) fn is_on() -> bool {
    current().is_some()
}

/// Zero without a timeline. All processes have the one clock.
pub(crate) fn now() -> f64 {
    let since_epoch = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    current().map_or(0.0, |_| since_epoch().as_micros() as f64)
}

/// The slice of a command that has ended, or else of its call.
fn anchor(origin: &Origin) -> (u64, f64) {
    let ran = origin.ran.get().map(|[start, _]| (FIRST_QUEUE_TRACK + origin.ticket.queue, *start));
    ran.unwrap_or((origin.thread, origin.enqueued))
}

pub(crate) fn command_ended(origin: &Origin, started: f64, listed: &[Arc<Origin>]) {
    let Some(timeline) = current() else { return };
    let ran = *origin.ran.get_or_init(|| [started, now()]);
    let call = (origin.thread, origin.enqueued);
    timeline.slice(call.0, "call", origin.call, [call.1; 2], &origin.site);
    timeline.slice(anchor(origin).0, "command", &origin.to_string(), ran, &origin.site);
    timeline.arrow("enqueue", call, anchor(origin));
    listed.iter().for_each(|awaited| timeline.arrow("event", anchor(awaited), anchor(origin)));
}

/// This thread's call has waited since `started`, for these commands.
pub(crate) fn wait_ended<'a>(started: f64, awaited: impl Iterator<Item = &'a Arc<Origin>>) {
    let Some(timeline) = current() else { return };
    let (thread, ended) = (boundary::thread(), now().max(started + 2.0 * INSTANT));
    let name = format!("wait in {}", boundary::call_name());
    timeline.slice(thread, "wait", &name, [started + INSTANT, ended], &boundary::call_site());
    awaited.for_each(|origin| timeline.arrow("wait", anchor(origin), (thread, ended - INSTANT)));
}

pub(crate) fn fault(kind: Kind, message: &str, commands: &[Arc<Origin>]) {
    let Some(timeline) = current() else { return };
    let (track, time) = commands.first().map_or((boundary::thread(), now()), |it| anchor(it));
    let arguments = json!({"message": message});
    let event = json!({"ph": "i", "s": "t", "cat": "hazard", "name": kind.name(), "ts": time, "args": arguments});
    timeline.write(track, event);
    if let [one, other] = commands {
        timeline.arrow(kind.name(), anchor(other), anchor(one));
    }
}
