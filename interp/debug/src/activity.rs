//! Tells the user what is going on, once work has been silent for most of a second.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use oclemu_interp::Control;
use parking_lot::Mutex;

const SILENCE: Duration = Duration::from_millis(700);
const INTERVAL: Duration = Duration::from_millis(200);

/// Gets a line about the work several times a second, and `None` when that line no longer holds.
pub type ProgressSink = Arc<dyn Fn(Option<String>) + Send + Sync>;

pub(crate) struct Activity {
    state: Mutex<State>,
    sink: ProgressSink,
}

struct State {
    work: Option<&'static str>,
    began: Instant,
    silent_since: Instant,
    is_shown: bool,
    /// The run at full speed that is under way, and its number of groups.
    groups: Option<(Arc<Control>, u64)>,
}

impl Activity {
    pub fn new(sink: ProgressSink) -> std::io::Result<Arc<Self>> {
        let (began, silent_since) = (Instant::now(), Instant::now());
        let state = State { work: None, began, silent_since, is_shown: false, groups: None };
        let activity = Arc::new(Self { state: state.into(), sink });
        let weak = Arc::downgrade(&activity);
        crate::own_thread().spawn(move || {
            while Weak::upgrade(&weak).inspect(|activity| activity.show()).is_some() {
                std::thread::sleep(INTERVAL);
            }
        })?;
        Ok(activity)
    }

    fn show(&self) {
        let state = &mut *self.state.lock();
        let Some(work) = state.work.filter(|_| state.silent_since.elapsed() > SILENCE) else {
            return;
        };
        let groups = state.groups.as_ref().map_or(String::new(), |(control, all)| {
            format!("{} of {all} groups, ", control.groups_done.load(Relaxed))
        });
        state.is_shown = true;
        (self.sink)(Some(format!("{work}: {groups}{:.0} s", state.began.elapsed().as_secs_f32())));
    }

    /// Says what the work is, or that there is none.
    pub fn set(&self, work: Option<&'static str>) {
        let state = &mut *self.state.lock();
        if state.work.is_none() || work.is_none() {
            state.began = Instant::now();
            self.hide(state);
        }
        state.work = work;
    }

    pub fn during<T>(&self, work: &'static str, carry_out: impl FnOnce() -> T) -> T {
        self.set(Some(work));
        let result = carry_out();
        self.set(None);
        result
    }

    pub fn count_groups(&self, groups: Option<(Arc<Control>, u64)>) {
        self.state.lock().groups = groups;
    }

    /// How much of the run at full speed is done, from 0 to 1.
    pub fn share_done(&self) -> f64 {
        let share = |(control, all): &(Arc<Control>, u64)| {
            control.groups_done.load(Relaxed) as f64 / *all as f64
        };
        self.state.lock().groups.as_ref().map_or(0.0, share)
    }

    /// Call it before anything else is shown to the user.
    pub fn break_silence(&self) {
        self.hide(&mut self.state.lock());
    }

    fn hide(&self, state: &mut State) {
        state.silent_since = Instant::now();
        if std::mem::take(&mut state.is_shown) {
            (self.sink)(None);
        }
    }
}
