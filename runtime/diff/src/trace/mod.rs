//! Finds the first value on which the emulator and a device part.
//!
//! Both run a traced copy of the source, for the group that wrote a wrong element. Traced values
//! are judged as results are. From the first wrong one, the search follows what the work-item
//! loaded back into the work-items that stored it.

mod events;
mod flat;
mod follow;
mod instrument;
mod probes;
mod tracer;

use oclemu_capture::Recording;
use oclemu_frontend::Program;
use oclemu_report::Place;

use crate::device::{Worker, units_of};
use crate::{Error, Number, Subject, WrongElement};
use flat::Flat;
use instrument::{Sites, instrument};
use tracer::Tracer;

#[derive(Clone, Debug)]
pub struct Divergence {
    pub place: Place,
    /// Another place if the device took the other branch of an `#if`.
    pub device_place: Place,
    pub work_item: [u64; 3],
    /// A variable or other lvalue, or words such as `the condition of the if`.
    pub variable: String,
    /// Nothing on a side that did not get there.
    pub emulator: Option<Number>,
    pub device: Option<Number>,
    /// The work-items that the value then passed through, and where each first went wrong.
    pub through: Vec<([u64; 3], Place)>,
}

#[derive(Clone, Debug)]
pub enum Trace {
    Found(Divergence),
    /// Every traced value is allowed, but the result is still wrong.
    Agrees,
    /// The same, as far as the trace went: this many values of a work-item.
    Cut(u64),
    /// With the trace statements in, the device computes the element as the emulator does.
    Vanished,
    /// The source could not be traced, for this reason.
    Impossible(String),
}

impl Subject<'_> {
    /// Traces `wrong`, which `recording` has, on the device with this index.
    pub fn trace(
        &self,
        wrong: &WrongElement,
        recording: &Recording,
        worker: &mut Worker,
        device: usize,
    ) -> Result<Trace, Error> {
        let mut sites = Sites::default();
        let (program, unit) = match self.traced_copies(&mut sites) {
            Ok(copies) => copies,
            Err(reason) => return Ok(Trace::Impossible(reason)),
        };
        let tracer = Tracer { subject: self, wrong, recording, program, sites: sites.list };
        match worker.build(device, vec![unit]).and_then(|()| tracer.search(worker)) {
            Err(Error::Refused(reason)) => {
                Ok(Trace::Impossible(format!("on the device, {reason}")))
            }
            Err(Error::Launch(error)) => Ok(Trace::Impossible(error.to_string())),
            result => result,
        }
    }

    /// The copy for the emulator, built, and the copy for a device.
    fn traced_copies(&self, sites: &mut Sites) -> Result<(Program, crate::device::Unit), String> {
        let [unit] = &units_of(self.program)[..] else {
            return Err("the program is linked from several sources".into());
        };
        let mut copy = |for_device| {
            let flat = Flat::new(unit, for_device)?;
            instrument(&flat, &self.capture.kernel, self.capture.range, sites)
        };
        let explain = |log: String| {
            format!("the traced copy does not build: {}", log.lines().next().unwrap_or(""))
        };
        Ok((copy(false).map_err(explain)?.1, copy(true).map_err(explain)?.0))
    }
}
