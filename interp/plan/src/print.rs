//! A plan as text, for tests and for tuning.

use std::fmt::{self, Display, Formatter};

use crate::{Class, Input, Plan, Register, StepKind};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (pc, step) in self.steps.iter().enumerate() {
            let names = |registers: &[Register]| {
                registers.iter().map(|&register| self.name(register)).collect::<Vec<_>>().join(", ")
            };
            let assignment =
                if step.results.is_empty() { String::new() } else { names(&step.results) + " = " };
            let line = format!("{pc:3}  {assignment}{} {}", verb(step.kind), names(&step.operands));
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl Plan {
    fn name(&self, register: Register) -> String {
        match self.inputs.iter().find(|&&(input, _)| input == register) {
            Some((_, Input::Const(bits))) => bits.to_string(),
            Some((_, Input::Argument(index))) => format!("argument{index}"),
            Some((_, Input::Query(query, axis))) => format!("{query:?}{axis}"),
            Some((_, Input::Slot(slot, offset))) => format!("&slot{}{offset:+}", slot.0),
            Some((_, Input::Global(global, offset))) => format!("&global{}{offset:+}", global.0),
            Some((_, Input::Unset(_))) => "unset".into(),
            Some((_, Input::Origin(axis))) => format!("Origin{axis}"),
            Some((_, Input::Column)) => "Column".into(),
            None => {
                let class = match self.registers[register.index()] {
                    Class::Uniform => 'u',
                    Class::Narrow => 'n',
                    Class::Wide => 'w',
                    Class::Pattern => 'p',
                };
                format!("{class}{}", register.0)
            }
        }
    }
}

fn verb(kind: StepKind) -> String {
    match kind {
        StepKind::Op(op, ty) | StepKind::Address(op, ty) => match op {
            oclemu_ir::Op::Convert(conversion) => {
                format!("{} to {}", ty.name(), conversion.to.name())
            }
            _ => format!("{op:?} {}", ty.name()),
        },
        StepKind::Memory(memory) => format!(
            "{:?} {} *{} {:+}",
            memory.action,
            memory.access.ty.name(),
            memory.scale,
            memory.displacement
        ),
        StepKind::Pattern { .. } => "Pattern".into(),
        StepKind::Branch { test, ty, then, otherwise } => {
            format!("Branch to {then} else {otherwise} if {test:?} {}", ty.name())
        }
        _ => format!("{kind:?}"),
    }
}
