//! The triggers, which single out a watched launch.

use oclemu_capture::{Capture, Recording};
use oclemu_runtime::names::ERRORS;
use oclemu_runtime::{Trigger, foreign};
use opencl_sys::*;

use super::Inspection;
use crate::choice::{self, flags};
use crate::code;

impl Inspection {
    /// A call that breaks a rule of the API is no failure of the device.
    pub(super) fn refused(&mut self, code: cl_int, has_inputs: bool) {
        let is_invalid = (CL_MAX_SIZE_RESTRICTION_EXCEEDED..=CL_INVALID_VALUE).contains(&code);
        if has_inputs && !is_invalid && flags().trigger.contains(&Trigger::Failure) {
            self.fire(
                Trigger::Failure,
                format!("was refused by the device with {}", ERRORS.of(code)),
                None,
            );
        }
        self.inputs.disarm();
    }

    /// What the launch did that fires `--trigger nan`, if it did.
    pub(super) fn gained_non_finite(&mut self) -> Option<String> {
        let (inputs, outputs) = (&*self.inputs.bytes(), &*self.outputs.bytes());
        let memories = &self.snapshot.memories;
        let contents = |memory: usize| {
            self.is_output[memory]
                .then(|| [inputs, outputs].map(|block| &block[memories[memory].clone()]))
        };
        let scanner = self.kernel.code.built().ok()?.scanner(&self.kernel.name)?;
        let (element, value) = scanner.first_gained(&self.snapshot.list, contents)?;
        Some(format!(
            "is the first whose output gains a NaN or an infinity: `{element}` is {value}"
        ))
    }

    /// Saves and checks the launch, unless a trigger has fired before.
    pub(super) fn fire(&mut self, trigger: Trigger, what: String, recording: Option<Recording>) {
        if !choice::fire() {
            return foreign::count_unchecked_launch();
        }
        let number = self.description.number;
        let message = format!("launch {number} of `{}` {what}", self.kernel.name);
        // The driver may be in no state to run a probe.
        if trigger == Trigger::Failure {
            self.sizes.local = Some(self.description.range.local);
        }
        let done = code::guarded(|| {
            let launch = self.launch()?;
            self.capture =
                Some(Capture::new(&self.program, &launch, self.description.sub_group_size));
            let path = self.deliver(recording);
            self.inputs.disarm();
            let later = format!(
                "if that is meant to be, watch only later launches: --launches {}-",
                number + 1
            );
            let later = (trigger == Trigger::Nan).then_some(later);
            let help = path.iter().map(|path| crate::saved_as(path)).chain(later).collect();
            let fault = foreign::fault_at(&self.stack, trigger.kind(), "trigger", message);
            foreign::report(oclemu_report::HostFault { help, launch: Some(number), ..fault });
            self.check(launch)
        });
        done.unwrap_or_else(|reason| self.give_up(&reason));
    }
}
