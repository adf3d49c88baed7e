//! A launch that is chosen or watched: its inputs are read, it runs on the device, and its results
//! are read.
//!
//! All of that normally happens inside the program's call. But the inputs may be waiting for a user
//! event that this thread has yet to set, and a callback must not block. Then the reads are only
//! enqueued, and another thread does the rest.

mod emulation;
mod trigger;

use std::path::Path;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use oclemu_capture::{Capture, Recording};
use oclemu_frontend::Program;
use oclemu_interp::NdRange;
use oclemu_runtime::foreign::{self, HostStack};
use oclemu_runtime::names::ERRORS;
use oclemu_runtime::{Platform, Trigger};
use opencl_sys::*;

use crate::checks::Touch;
use crate::choice::{Choice, flags};
use crate::driver::{self, Handle, Owned};
use crate::launch::{self, Call, Launched, Sizes};
use crate::objects::{self, Bound};
use crate::recorder::{Block, Description};
use crate::snapshot::{Reads, Snapshot};
use crate::{code, hooks};

/// Each launch that waits on a thread of its own holds two copies of its memory.
const MOST_DEFERRED: usize = 64;
/// Where the driver's choice of a group size cannot show, or cannot be learnt.
const GUESSED_GROUP_SIZE: u64 = 256;

static DEFERRED: AtomicUsize = AtomicUsize::new(0);
/// The deferred launches that have their inputs, and so will end.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

pub struct Inspection {
    choice: Choice,
    kernel: Bound,
    sizes: Sizes,
    /// The most work-items that the device puts in a group of this kernel.
    group_limit: u64,
    program: Arc<Program>,
    emulated: Arc<oclemu_interp::Kernel>,
    description: Description,
    snapshot: Snapshot,
    /// For each memory, whether it is read again after the launch.
    is_output: Vec<bool>,
    is_captured: bool,
    inputs: Block,
    outputs: Block,
    stack: HostStack,
    /// What the emulator has read and written.
    touches: Vec<Touch>,
    is_deferred: bool,
    capture: Option<Capture>,
}

impl Inspection {
    /// Fails with the reason why the launch cannot be emulated.
    pub fn new(
        call: &Call,
        sizes: Sizes,
        kernel: &Bound,
        number: u64,
        choice: Choice,
    ) -> Result<Self, String> {
        let is_deferred = hooks::is_in_callback() || !objects::lock().open_events.is_empty();
        if is_deferred && DEFERRED.load(Relaxed) >= MOST_DEFERRED {
            return Err(format!("{MOST_DEFERRED} others are still waiting for their inputs"));
        }
        let built = kernel.code.built()?;
        let emulated = built.kernel(&kernel.name)?;
        let snapshot = Snapshot::new(kernel, emulated.module())?;
        let device = driver::get().device.raw();
        let limit =
            ask!(clGetKernelWorkGroupInfo(call.kernel.raw(), device, CL_KERNEL_WORK_GROUP_SIZE)
                as usize);
        let group_limit = (limit as u64).clamp(1, NdRange::MAX_GROUP_SIZE);
        let guess = || NdRange::choose_local(sizes.global, GUESSED_GROUP_SIZE.min(group_limit));
        let local =
            sizes.local.or(emulated.module().kernel.required_group_size).unwrap_or_else(guess);
        let range = NdRange {
            dimensions: sizes.dimensions,
            global: sizes.global,
            local,
            offset: sizes.offset,
        };
        let description = Description {
            number,
            kernel: kernel.name.clone(),
            range,
            sub_group_size: emulation::sub_group_size(call.kernel, &range),
            list: snapshot.list.clone(),
            memories: snapshot.memories.clone(),
        };
        let block = |lasting| {
            let block = Block::new(snapshot.size(), lasting);
            block.map_err(|error| format!("there is no room for a copy of its memory: {error}"))
        };
        let is_captured = flags().capture.is_some() && flags().captures(&kernel.name, number);
        let is_output = |&is_writable: &bool| match choice {
            Choice::Watched => is_writable && flags().trigger.contains(&Trigger::Nan),
            _ => is_captured,
        };
        Ok(Self {
            is_output: snapshot.is_writable.iter().map(is_output).collect(),
            is_captured,
            inputs: block(flags().trigger.contains(&Trigger::Failure))?,
            outputs: block(false)?,
            program: built.program.clone(),
            kernel: kernel.clone(),
            stack: HostStack::capture(),
            touches: Vec::new(),
            capture: None,
            choice,
            sizes,
            group_limit,
            emulated,
            description,
            snapshot,
            is_deferred,
        })
    }

    /// Fails with the driver's error.
    pub fn run(mut self, call: &Call) -> Result<Launched, cl_int> {
        let queue = call.queue;
        // SAFETY: the driver checks the queue and the events. The block is a mapping, which stays
        // where it is, and the reads end before it is used or dropped.
        let mut inputs =
            unsafe { self.snapshot.read(queue, call.waits, |_| true, self.inputs.bytes()) };
        let mut waits: Vec<_> =
            call.waits.iter().copied().chain(inputs.events.iter().map(|it| it.handle)).collect();
        // The driver judges the call first, but the kernel waits until the emulator is done.
        let gate = (self.is_deferred || self.choice != Choice::Watched).then(|| gate_for(queue));
        let mut is_sound = true;
        match &gate {
            Some(gate) => waits.push(gate.handle),
            None => {
                flush_queues();
                is_sound = self.before_device(&mut inputs);
                waits.truncate(call.waits.len());
            }
        }
        let mut event = null_mut();
        let code = (call.submit)(&waits, &mut event);
        if code != CL_SUCCESS {
            self.refused(code, gate.is_none() && is_sound);
            if self.is_deferred {
                std::thread::spawn(move || drop((inputs, self)));
            } else {
                gate.inspect(open);
                drop(inputs);
            }
            return Err(code);
        }
        let event = Owned::event(event);
        if self.is_deferred {
            self.defer(queue, inputs, gate, event.another_event());
            return Ok(Launched { event: Some(event), touches: Vec::new() });
        }
        if let Some(gate) = &gate {
            flush_queues();
            is_sound = self.before_device(&mut inputs);
            open(gate);
        }
        let touches = std::mem::take(&mut self.touches);
        if is_sound {
            let status = driver::wait(&event);
            let outputs = (status == CL_COMPLETE).then(|| self.read_outputs(queue, &event));
            self.after_device(status, outputs);
        }
        Ok(Launched { event: Some(event), touches })
    }

    fn defer(mut self, queue: Handle, mut inputs: Reads, gate: Option<Owned>, event: Owned) {
        let outputs = self.read_outputs(queue, &event);
        // Later commands of a queue that is out of order must not overtake those reads.
        // SAFETY: the driver has just taken a launch on this queue.
        unsafe { real!(clEnqueueBarrier(queue.raw())) };
        flush_queues();
        DEFERRED.fetch_add(1, Relaxed);
        std::thread::spawn(move || {
            inputs.events.iter().for_each(|read| _ = driver::wait(read));
            UNDER_WAY.fetch_add(1, SeqCst);
            let is_sound = self.before_device(&mut inputs);
            gate.inspect(open);
            match is_sound {
                true => self.after_device(driver::wait(&event), Some(outputs)),
                false => drop((outputs, self)),
            }
            UNDER_WAY.fetch_sub(1, SeqCst);
            DEFERRED.fetch_sub(1, Relaxed);
        });
    }

    fn read_outputs(&mut self, queue: Handle, event: &Owned) -> Reads {
        // SAFETY: as for the inputs.
        unsafe {
            self.snapshot.read(
                queue,
                &[event.handle],
                |it| self.is_output[it],
                self.outputs.bytes(),
            )
        }
    }

    /// Returns whether the inspection can go on.
    fn before_device(&mut self, inputs: &mut Reads) -> bool {
        let done = code::guarded(|| {
            inputs.finish()?;
            if self.choice != Choice::Watched {
                return self.emulate();
            }
            if flags().trigger.contains(&Trigger::Failure) {
                let armed = self.inputs.arm(&self.description, self.kernel.code.built()?);
                armed.map_err(|error| format!("its inputs cannot be saved: {error}"))?;
            }
            Ok(())
        });
        done.map_err(|reason| self.give_up(&reason)).is_ok()
    }

    fn give_up(&self, reason: &str) {
        foreign::count_unchecked_launch();
        launch::cannot_emulate(&self.kernel, self.description.number, self.choice, reason);
    }

    /// `status` is that of the launch's event.
    fn after_device(mut self, status: cl_int, outputs: Option<Reads>) {
        // Some drivers report a faulty kernel only to the next command.
        let read = outputs.map_or(Ok(()), |mut reads| reads.finish());
        let failure = match (status, read) {
            (CL_COMPLETE, read) => read.err().map(|cause| format!("ended, and then {cause}")),
            (code, _) => Some(format!("failed on the device with {}", ERRORS.of(code))),
        };
        let number = self.description.number;
        match (self.choice, failure) {
            (Choice::Watched, Some(failure)) if flags().trigger.contains(&Trigger::Failure) => {
                self.fire(Trigger::Failure, failure, None)
            }
            (Choice::Watched, None) if let Some(gained) = self.gained_non_finite() => {
                let recording = self.recording();
                self.fire(Trigger::Nan, gained, Some(recording))
            }
            (Choice::Watched, _) => {
                self.kernel.code.is_behind.store(true, Relaxed);
                foreign::count_unchecked_launch();
            }
            (_, Some(failure)) => {
                let message = format!("launch {number} of `{}` {failure}", self.kernel.name);
                match self.capture.is_some() && is_inbox() {
                    true => foreign::fail(format!("{message}, so it was not compared")),
                    false => Platform::get().output.warn(message),
                }
            }
            (_, None) => {
                let recording = self.capture.is_some().then(|| self.recording());
                self.deliver(recording);
            }
        }
        self.inputs.disarm();
        if self.choice == Choice::Watched {
            self.inputs.spare();
            self.outputs.spare();
        }
    }

    fn recording(&mut self) -> Recording {
        let (inputs, outputs) = (&*self.inputs.bytes(), &*self.outputs.bytes());
        let result = |(bytes, &is_read): (&std::ops::Range<usize>, &bool)| {
            let (before, after) = (&inputs[bytes.clone()], &outputs[bytes.clone()]);
            (is_read && before != after).then(|| after.to_vec().into())
        };
        let results = self.snapshot.memories.iter().zip(&self.is_output).map(result).collect();
        driver::get().request.device.recording(results, false)
    }

    /// Hands on the capture, if there is one. Gives its file.
    fn deliver(&mut self, recording: Option<Recording>) -> Option<std::path::PathBuf> {
        let capture = self.capture.as_mut()?;
        capture.recordings.extend(recording);
        let target: &Path =
            flags().capture.as_ref().unwrap_or(&driver::get().request.working_folder);
        let saved = oclemu_capture::deliver(capture, self.description.number, target);
        let cannot =
            |error| foreign::fail(format!("cannot save a launch in {}: {error}", target.display()));
        let path = saved.map_err(cannot).ok()??;
        Platform::get().output.explain(format_args!("saved {}", path.display()));
        Some(path)
    }
}

/// Lets the deferred launches that can end do so.
pub fn drain() {
    while UNDER_WAY.load(SeqCst) > 0 {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// Whether captures go to `diff`.
fn is_inbox() -> bool {
    flags().capture.as_deref().is_some_and(oclemu_capture::Inbox::is_at)
}

/// A user event that a launch can wait for.
fn gate_for(queue: Handle) -> Owned {
    let context = ask!(clGetCommandQueueInfo(queue.raw(), CL_QUEUE_CONTEXT) as cl_context);
    // SAFETY: the driver checks the context.
    Owned::event(unsafe { real!(clCreateUserEvent(context, null_mut())) })
}

fn open(gate: &Owned) {
    // SAFETY: it is a user event of our own, or null.
    unsafe { real!(clSetUserEventStatus(gate.raw(), CL_COMPLETE)) };
}

/// The inputs may come from a queue that the program would have flushed only later.
fn flush_queues() {
    let release = driver::get().table.clReleaseCommandQueue;
    let hold = |(queue, _): (Handle, _)| {
        // SAFETY: the program holds the queue, and cannot release it while the objects are locked.
        unsafe { real!(clRetainCommandQueue(queue.raw())) };
        Owned::new(queue.raw(), release)
    };
    let queues: Vec<_> = objects::lock().queues.held().map(hold).collect();
    // SAFETY: we hold each queue.
    queues.iter().for_each(|queue| _ = unsafe { real!(clFlush(queue.raw())) });
}
