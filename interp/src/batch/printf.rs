//! Runs `printf`, in the order of the lanes.

use oclemu_plan::Step;
use oclemu_printf::Argument;

use super::Batch;
use crate::Execution;
use crate::driver::MAX_PRINTED;

impl Batch {
    pub(super) fn printf(&mut self, execution: &Execution, step: &Step, arguments: u32) {
        let mut printed = std::mem::take(&mut self.printed);
        for lane in self.active().lanes() {
            if printed.len() > MAX_PRINTED {
                // The driver ends the launch, as soon as this batch yields.
                self.fuel = 0;
                break;
            }
            let values: Vec<_> =
                step.operands.iter().map(|&register| self.get(register, lane)).collect();
            let mut rest = &values[1..];
            let types = execution.plan().printf_arguments[arguments as usize].iter();
            let arguments: Vec<_> = types
                .map(|&(ty, count)| Argument {
                    ty,
                    values: rest.split_off(..count.into()).unwrap_or_default(),
                })
                .collect();
            let outcome = match self.read_string(lane, values[0]) {
                Some(format) => {
                    oclemu_printf::format(&mut printed, &format, &arguments, &mut |pointer| {
                        self.read_string(lane, pointer)
                    })
                    .map_err(|error| error.0)
                }
                None => Err("the format is not a string".into()),
            };
            self.set(step.results[0], lane, if outcome.is_ok() { 0 } else { u32::MAX.into() });
            if let Err(reason) = outcome {
                let place = execution
                    .module()
                    .sources
                    .describe(execution.plan().sites[step.site.index()].span);
                let warning = format!("{place}: printf printed nothing: {reason}");
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
        }
        self.printed = printed;
        self.spin.note_shared_change(true);
    }

    /// The bytes before the zero, if that comes within the allocation.
    fn read_string(&self, lane: usize, pointer: u64) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let next = self.execution.resolve(pointer.wrapping_add(text.len() as u64));
            self.execution.allocation(next.tag()).holds(next.offset(), 1).then_some(())?;
            match self.read_value(lane, next, 1).0 {
                0 => return Some(text),
                byte => text.push(byte as u8),
            }
        }
    }
}
