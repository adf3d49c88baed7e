//! The path of every launch. One that is not chosen only gets its number, and the host's checks.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_runtime::Platform;
use oclemu_runtime::foreign::{self, HostStack};
use opencl_sys::*;

use crate::checks::{self, Command, HostUse, Role, Touch};
use crate::choice::{self, Choice};
use crate::driver::{Handle, Owned};
use crate::inspection::Inspection;
use crate::objects::Bound;
use crate::{code, timing};

/// A launch's sizes as the program gave them, padded to three dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// Nothing if the driver is to choose.
    pub local: Option<[u64; 3]>,
}

/// One call that enqueues a kernel.
pub struct Call<'a> {
    pub name: &'static str,
    pub site: HostStack,
    pub queue: Handle,
    pub kernel: Handle,
    /// Nothing if there is nothing to run, or the driver is sure to refuse them.
    pub sizes: Option<Sizes>,
    pub waits: &'a [Handle],
    /// Makes the driver's own call with this wait list and this place for the event.
    pub submit: &'a dyn Fn(&[Handle], *mut cl_event) -> cl_int,
}

/// A launch that the driver has taken.
#[derive(Default)]
pub struct Launched {
    pub event: Option<Owned>,
    /// What it read and wrote, if it was emulated.
    pub touches: Vec<Touch>,
}

/// Gives the launch's event if it is wanted, or the driver's error.
pub fn enqueue(call: &Call, wants_event: bool) -> Result<Option<Owned>, cl_int> {
    let number = call.sizes.map(|_| foreign::number_launch());
    let (mut name, mut chosen) = (None, None);
    let has_live_arguments = checks::run(&call.site, |objects, faults| {
        if let Some((kernel, (number, sizes))) =
            objects.kernels.get(call.kernel).zip(number.zip(call.sizes))
        {
            let kernel = &kernel.bound;
            chosen = choice::choose(kernel, number, &sizes)
                .map(|it| (it, kernel.clone(), number, sizes));
            name = Some(kernel.name.clone());
            if chosen.is_none() {
                kernel.code.is_behind.store(true, Relaxed);
            }
        }
        objects.check_objects(call.name, call.waits, std::iter::empty(), faults);
        objects.check_launch(call.kernel, call.name, faults)
    });
    let inspection = chosen.and_then(|(choice, kernel, number, sizes)| {
        foreign::note_chosen(&kernel.name);
        let inspection = match has_live_arguments {
            true => code::guarded(|| Inspection::new(call, sizes, &kernel, number, choice)),
            false => Err("one of its arguments has been released".into()),
        };
        inspection.map_err(|reason| cannot_emulate(&kernel, number, choice, &reason)).ok()
    });
    let launched = match inspection {
        Some(inspection) => inspection.run(call),
        None => pass(call, wants_event || timing::is_wanted()),
    };
    let Launched { event, touches } =
        launched.inspect_err(|_| number.into_iter().for_each(foreign::take_number_back))?;
    if let Some((name, event)) = name.clone().zip(event.as_ref()).filter(|_| timing::is_wanted()) {
        timing::add(name, event.another_event());
    }
    let event = event.filter(|_| wants_event);
    // With none of these, a launch orders nothing that its queue does not.
    if checks::are_on() && (event.is_some() || !call.waits.is_empty() || !touches.is_empty()) {
        let command = Command {
            what: match name {
                Some(name) if !touches.is_empty() => format!("kernel `{name}`").into(),
                name => name.unwrap_or_default(),
            },
            queue: call.queue,
            waits: call.waits,
            event: event.as_ref().map(|event| event.handle),
            role: Role::Plain,
            is_blocking: false,
            touches: &touches,
            host: HostUse::None,
        };
        checks::run(&call.site, |objects, faults| objects.enqueue(command, faults));
    }
    Ok(event)
}

fn pass(call: &Call, wants_event: bool) -> Result<Launched, cl_int> {
    let mut event = null_mut();
    match (call.submit)(call.waits, if wants_event { &mut event } else { null_mut() }) {
        CL_SUCCESS => {
            call.sizes.inspect(|_| foreign::count_unchecked_launch());
            Ok(Launched { event: wants_event.then(|| Owned::event(event)), touches: Vec::new() })
        }
        code => Err(code),
    }
}

/// Says so once for each kernel and reason. It is a failure if the user asked for this very launch.
pub fn cannot_emulate(kernel: &Bound, number: u64, choice: Choice, reason: &str) {
    kernel.code.is_behind.store(true, Relaxed);
    let (name, verb) =
        (&kernel.name, if choice == Choice::Watched { "watched" } else { "emulated" });
    if foreign::is_news(&format!("{name} {reason}")) {
        let message = format!("launch {number} of `{name}` cannot be {verb}, as {reason}");
        if choice == Choice::Named {
            foreign::fail(message)
        } else {
            Platform::get().output.warn(message)
        }
    }
}
