//! Finds the first value on which the emulator and a device part.
//!
//! Both run a traced copy of the source, for the group that wrote a wrong element. Traced values
//! are judged as results are. From the first wrong one, the search follows what the work-item
//! loaded back into the work-items that stored it.

mod branches;
mod events;
mod flat;
mod follow;
mod instrument;
mod probes;
mod tracer;

use oclemu_capture::Recording;
use oclemu_report::Place;

use crate::device::{Results, Unit, Worker, units_of};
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
    /// The same holds without them, once the emulator has preprocessed the source. These are the
    /// `#if` lines that the device decides otherwise, if any are known.
    Preprocessor(Vec<Place>),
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
        if !self.program.spirv_modules().is_empty() {
            return Ok(Trace::Impossible("it is SPIR-V, and only OpenCL C can be traced".into()));
        }
        if self.module().enqueues.is_some() {
            return Ok(Trace::Impossible("it uses device-side enqueue".into()));
        }
        let (units, mut sites) = (units_of(self.program), Sites::default());
        let mut copy = |for_device| {
            let flat = Flat::new(&units, for_device)?;
            let traced = instrument(&flat, &self.capture.kernel, self.capture.range, &mut sites)?;
            Ok::<_, String>((flat, traced))
        };
        let copies = copy(false).and_then(|ours| Ok((ours, copy(true)?)));
        let ((_, (_, program)), (flat, (traced, _))) = match copies {
            Ok(copies) => copies,
            Err(log) => {
                let error = log.lines().next().unwrap_or("");
                return Ok(Trace::Impossible(format!("the traced copy does not build: {error}")));
            }
        };
        let sites = sites.list;
        let tracer = Tracer { subject: self, wrong, recording, program, sites, device, traced };
        let trace = match tracer.search(worker) {
            Ok(Trace::Vanished) if !recording.varies => {
                self.blame_preprocessor(wrong, &units, &flat, worker, device)
            }
            trace => trace,
        };
        match trace {
            Err(Error::Refused(reason)) => {
                Ok(Trace::Impossible(format!("on the device, {reason}")))
            }
            Err(Error::Launch(error)) => Ok(Trace::Impossible(error.to_string())),
            result => result,
        }
    }

    /// The traced copy is both preprocessed and instrumented. This tells which made `wrong` vanish.
    fn blame_preprocessor(
        &self,
        wrong: &WrongElement,
        units: &[Unit],
        flat: &Flat,
        worker: &mut Worker,
        device: usize,
    ) -> Result<Trace, Error> {
        let preprocessed = flat.units(&flat.tokens, |_| String::new());
        let results = worker.run(&self.job(device, preprocessed, self.emulation.inputs.clone()))?;
        if !self.has_vanished(wrong, &results) {
            return Ok(Trace::Vanished);
        }
        // A unit that needs the others cannot be built alone, and so names no lines.
        let disputed = |unit| branches::disputed(unit, worker, device).unwrap_or_default();
        Ok(Trace::Preprocessor(units.iter().flat_map(disputed).collect()))
    }

    fn has_vanished(&self, wrong: &WrongElement, results: &Results) -> bool {
        let WrongElement { slot, offset, emulator, device, .. } = *wrong;
        let now = Number::read(device.scalar, &self.device_bytes(results, slot)[offset..]);
        now.matches(emulator) || now.gap(emulator) < device.gap(emulator) / 16.0
    }
}
