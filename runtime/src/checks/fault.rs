//! A fault of the host's, with its places not yet named.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use oclemu_interp::Kind;
use oclemu_report::{HostFault, Identity, Place, Related};
use oclemu_source::Span;
use parking_lot::Mutex;

use crate::command::Origin;
use crate::journal::frames_of;
use crate::{HostStack, Platform, timeline};

#[must_use]
pub struct Fault {
    kind: Kind,
    class: &'static str,
    at: HostStack,
    message: String,
    /// The commands that it is about, the one at `at` first.
    commands: Vec<Arc<Origin>>,
    related: Vec<(Whereabouts, String)>,
    help: Vec<String>,
}

enum Whereabouts {
    Host(HostStack),
    Kernel(Place),
}

impl Fault {
    /// Faults of one kind and class at the same places are one.
    pub fn new(kind: Kind, class: &'static str, at: HostStack, message: String) -> Self {
        let (commands, related, help) = Default::default();
        Self { kind, class, at, message, commands, related, help }
    }

    pub(crate) fn of(
        kind: Kind,
        class: &'static str,
        origin: &Arc<Origin>,
        message: String,
    ) -> Self {
        Self {
            commands: vec![origin.clone()],
            ..Self::new(kind, class, origin.site.clone(), message)
        }
    }

    pub fn with_call(mut self, at: &HostStack, message: impl Into<String>) -> Self {
        self.related.push((Whereabouts::Host(at.clone()), message.into()));
        self
    }

    pub(crate) fn with_command(mut self, other: &Arc<Origin>) -> Self {
        self.commands.push(other.clone());
        self.with_call(&other.site, format!("{other} is enqueued here"))
    }

    /// Adds nothing unless it is a place in a launch.
    pub(crate) fn with_access(self, origin: &Origin, span: Option<Span>, verb: &str) -> Self {
        let (Some((_, module)), Some(span)) = (&origin.launch, span) else { return self };
        self.in_kernel(origin, span, format!("`{}` {verb} it here", module.kernel.name))
    }

    pub(crate) fn in_kernel(mut self, origin: &Origin, span: Span, message: String) -> Self {
        let place = origin.launch.as_ref().map(|(_, module)| Place::of(span, &module.sources));
        self.related.extend(place.map(|place| (Whereabouts::Kernel(place), message)));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// The caller must hold no lock that another call could need, as a debugger may stop here.
    pub fn report(self) {
        type Key = (&'static str, Kind, Vec<HostStack>);
        static KNOWN: LazyLock<Mutex<HashMap<Key, Identity>>> = LazyLock::new(Mutex::default);

        let platform = Platform::get();
        if !platform.checks(self.kind) {
            return;
        }
        timeline::fault(self.kind, &self.message, &self.commands);
        let others = self.related.iter().filter_map(|(whereabouts, _)| match whereabouts {
            Whereabouts::Host(stack) => Some(stack.clone()),
            Whereabouts::Kernel(_) => None,
        });
        let key = (self.class, self.kind, [self.at.clone()].into_iter().chain(others).collect());
        let known = KNOWN.lock().get(&key).filter(|_| !platform.is_followed()).cloned();
        if !known.is_some_and(|identity| platform.journal.count_again(&identity, "", 1, 0)) {
            let identity = platform.journal.report(self.named());
            KNOWN.lock().extend(identity.map(|identity| (key, identity)));
        }
    }

    fn named(self) -> HostFault {
        let name = |(whereabouts, message): (Whereabouts, String)| match whereabouts {
            Whereabouts::Kernel(place) => Related { place, message },
            Whereabouts::Host(stack) => {
                let (call_site, frames) = frames_of(&stack);
                let mut outer = frames.iter().skip_while(|it| it.place != call_site.place).skip(1);
                let caller = outer.next().filter(|frame| frame.place.line > 0);
                let caller = caller.map(|frame| format!(", from {frame}")).unwrap_or_default();
                Related { place: call_site.place, message: message + &caller }
            }
        };
        HostFault {
            class: Some(self.class.into()),
            related: self.related.into_iter().map(name).collect(),
            help: self.help,
            launch: self.commands.first().and_then(|origin| Some(origin.launch.as_ref()?.0)),
            ..Platform::get().journal.fault_at(&self.at, self.kind, self.class, self.message)
        }
    }
}
