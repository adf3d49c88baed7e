//! What can be wrong with a call of device-side enqueue, and the words for it.

use std::collections::BTreeMap;
use std::time::Duration;

use oclemu_ir::AddressSpace;
use oclemu_ir::enqueue::{Action, status};

use super::log::Caller;
use super::{Family, Parent};
use crate::words::{counted, work_item};
use crate::{Finding, Kind, NdRange, Note};

/// A [`Caller`] here is the one that made the event.
pub(super) enum Problem {
    Failed(i32),
    NoEvent { is_null: bool },
    NoUserEvent(Caller),
    SetTwice(Caller),
    NotFinal(i32),
    NoTimes(Caller),
    StrayPointer { name: String, space: AddressSpace },
    NeverReady { maker: Caller, is_user: bool },
    Unreleased,
    TimedOut { limit: Duration, launches: u64 },
}

impl Finding {
    /// Says that it was found in a child launch over `range`, and how that came about.
    pub fn note_parents(&mut self, range: &NdRange, parents: &[Parent]) {
        let Some(parent) = parents.first() else { return };
        let sizes =
            |sizes: [u64; 3]| sizes.map(|it| it.to_string())[..range.dimensions as usize].join(",");
        let message = format!(
            "{} enqueued this child launch, of global size {} and group size {}",
            work_item(parent.work_item),
            sizes(range.global),
            sizes(range.local)
        );
        self.related.push(Note { span: parent.span, message });
        if self.stack.is_empty() {
            self.stack.push(("<block>".into(), self.span));
        }
        self.stack.extend(parents.iter().map(|parent| (parent.frame_name(), parent.span)));
    }
}

impl Parent {
    /// How a call stack shows it.
    pub fn frame_name(&self) -> String {
        format!("{} [parent, {}]", self.function, work_item(self.work_item))
    }
}

impl Family {
    /// One for each site and kind, with its lowest work-item.
    pub(super) fn findings(&self, problems: Vec<(Caller, Problem)>) -> Vec<Finding> {
        let mut by_site: BTreeMap<_, (Caller, Problem, u64)> = BTreeMap::new();
        for (caller, problem) in problems {
            let rank = |it: &Caller| [it.work_item[2], it.work_item[1], it.work_item[0]];
            let key = (caller.site, problem.kind());
            let merged = match by_site.remove(&key) {
                Some((lowest, first, count)) if rank(&lowest) <= rank(&caller) => {
                    (lowest, first, count + 1)
                }
                known => (caller, problem, known.map_or(1, |(.., count)| count + 1)),
            };
            by_site.insert(key, merged);
        }
        let word = |(caller, problem, count)| Finding { count, ..self.finding(caller, problem) };
        by_site.into_values().map(word).collect()
    }

    pub(super) fn note(&self, caller: Caller, what: &str) -> Note {
        let message = format!("{what} here, by {}", work_item(caller.work_item));
        Note { span: self.sites()[caller.site].span, message }
    }

    pub(super) fn finding(&self, caller: Caller, problem: Problem) -> Finding {
        let site = &self.sites()[caller.site];
        let (message, help) = problem.words(site.action);
        let mut finding = Finding::new(problem.kind(), site.span, message, caller.work_item);
        finding.stack.push((site.function.clone(), site.span));
        finding.help.push(help.into());
        if let Problem::NoUserEvent(maker)
        | Problem::SetTwice(maker)
        | Problem::NoTimes(maker)
        | Problem::NeverReady { maker, .. } = problem
        {
            finding.related.push(self.note(maker, "the event was made"));
        }
        finding
    }
}

impl Problem {
    fn kind(&self) -> Kind {
        match self {
            Self::Failed(_) => Kind::FailedCall,
            Self::Unreleased => Kind::DeviceLimit,
            Self::NeverReady { .. } | Self::TimedOut { .. } => Kind::Hang,
            _ => Kind::DeviceEnqueue,
        }
    }

    /// The message and the advice.
    fn words(&self, action: Action) -> (String, &'static str) {
        let subject = match action {
            Action::Kernel | Action::Marker => "an event of the wait list",
            _ => "the event",
        };
        match self {
            &Self::Failed(status) => {
                let (name, help) = failure(status);
                (format!("this enqueue fails with {name}"), help)
            }
            Self::NoEvent { is_null: true } => (
                format!("{subject} is null"),
                "An enqueue that fails gives no event, so check its result.",
            ),
            Self::NoEvent { is_null: false } => (
                format!("{subject} has been released, or never was one"),
                "Call `retain_event` once for each further `release_event`, also for a block that uses the event later.",
            ),
            Self::NoUserEvent(_) => (
                "this sets the status of an event that is no user event".into(),
                "Only an event from `create_user_event` can be set.",
            ),
            Self::SetTwice(_) => (
                "the status of this user event has been set already".into(),
                "Set it once, from one work-item.",
            ),
            Self::NotFinal(status) => (
                format!("a user event is given the status {status}"),
                "The status must be CL_COMPLETE or negative.",
            ),
            Self::NoTimes(_) => (
                "a user event has no profiling information".into(),
                "Pass an event from `enqueue_kernel`.",
            ),
            Self::StrayPointer { name, space } => {
                let memory =
                    if *space == AddressSpace::Generic { "local or private" } else { space.name() };
                (
                    format!(
                        "the enqueued block captures `{name}`, which points to {memory} memory"
                    ),
                    "The child cannot reach that memory, and gets a null pointer here. Capture the value, or give the block a `local void *` parameter.",
                )
            }
            Self::NeverReady { is_user: true, .. } => (
                "this command waits for a user event that is never set".into(),
                "Call `set_user_event_status` on every path.",
            ),
            Self::NeverReady { is_user: false, .. } => (
                "this command waits for an event that cannot complete before it does".into(),
                "A launch is complete only when all its children are, so none of them can wait for it.",
            ),
            Self::Unreleased => (
                "this event is never released".into(),
                "A device has only CL_DEVICE_MAX_ON_DEVICE_EVENTS of them. Call `release_event`.",
            ),
            Self::TimedOut { limit, launches } => (
                format!(
                    "children are still being enqueued after {limit:?} and {}",
                    counted(*launches, "launch")
                ),
                "If they end by themselves, raise --timeout.",
            ),
        }
    }
}

fn failure(code: i32) -> (&'static str, &'static str) {
    match code {
        status::INVALID_QUEUE => (
            "CLK_INVALID_QUEUE",
            "There is a default queue only if the host has made one with CL_QUEUE_ON_DEVICE_DEFAULT.",
        ),
        status::INVALID_NDRANGE => (
            "CLK_INVALID_NDRANGE",
            "A group may have up to `get_kernel_work_group_size` work-items. Under -cl-uniform-work-group-size its size must divide the global size.",
        ),
        status::INVALID_EVENT_WAIT_LIST => (
            "CLK_INVALID_EVENT_WAIT_LIST",
            "A wait list must be null exactly when its length is zero, and a marker needs one.",
        ),
        status::INVALID_ARG_SIZE => {
            ("CLK_INVALID_ARG_SIZE", "The size of a local argument must not be zero.")
        }
        _ => (
            "CLK_OUT_OF_RESOURCES",
            "The local arguments take more than the device's local memory.",
        ),
    }
}
