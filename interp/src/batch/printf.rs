//! Runs `printf`, in the order of the lanes.

#![forbid(unsafe_code)]

use oclemu_plan::Step;
use oclemu_printf::Argument;

use super::Batch;
use crate::Execution;

/// What a batch has to say, beside its findings.
#[derive(Clone, Default)]
pub(crate) struct Output {
    /// For each of its groups, so that the order is the same however groups are packed.
    pub printed: Vec<Vec<u8>>,
    pub printed_bytes: usize,
    pub warnings: Vec<String>,
}

impl Output {
    /// The most bytes that a launch may print.
    pub const MAX_PRINTED: usize = 64 << 20;

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl Batch {
    pub(super) fn printf(&mut self, execution: &Execution, step: &Step, arguments: u32) {
        self.check_format(execution, step);
        let mut printed = std::mem::take(&mut self.output.printed);
        printed.resize(self.machine.geometry.group_count(), Vec::new());
        for lane in self.machine.active().lanes() {
            if self.output.printed_bytes > Output::MAX_PRINTED {
                // The scheduler ends the launch, as soon as this batch yields.
                self.machine.fuel = 0;
                break;
            }
            let values: Vec<_> =
                step.operands.iter().map(|&it| self.machine.get(it, lane)).collect();
            let mut rest = &values[1..];
            let types = execution.plan().printf_arguments[arguments as usize].iter();
            let arguments: Vec<_> = types
                .map(|&(ty, count)| Argument {
                    ty,
                    values: rest.split_off(..count.into()).unwrap_or_default(),
                })
                .collect();
            let text = &mut printed[self.machine.geometry.group_of(lane)];
            let before = text.len();
            let outcome = match self.read_string(lane, values[0]) {
                Some(format) => oclemu_printf::format(text, &format, &arguments, &mut |pointer| {
                    self.read_string(lane, pointer)
                })
                .map_err(|error| error.0),
                None => Err("the format is not a string".into()),
            };
            self.output.printed_bytes += text.len() - before;
            self.machine.set(
                step.results[0],
                lane,
                if outcome.is_ok() { 0 } else { u32::MAX.into() },
            );
            if let Err(reason) = outcome {
                let place = execution.module().sources.describe(execution.span(step.site));
                self.output.warn(format!("{place}: printf printed nothing: {reason}"));
            }
        }
        self.output.printed = printed;
        self.spin.note_shared_change(true);
    }

    fn check_format(&mut self, execution: &Execution, step: &Step) {
        let lane = self.machine.running.active.first();
        let format = self.read_string(lane, self.machine.get(step.operands[0], lane));
        if let Some(fault) = format.and_then(|format| oclemu_printf::undefined_directive(&format)) {
            self.context(execution).report_format(fault);
        }
    }

    /// The bytes before the zero, if that comes within the allocation.
    fn read_string(&self, lane: usize, pointer: u64) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let next = self.execution.resolve(pointer.wrapping_add(text.len() as u64));
            self.execution.allocation(next.tag()).holds(next.offset(), 1).then_some(())?;
            match self.memory.read_value(lane, next, 1).0 {
                0 => return Some(text),
                byte => text.push(byte as u8),
            }
        }
    }
}
