//! A plan as text, for `oclemu build --emit plan` and for tests.

use std::fmt::{self, Display, Formatter};

use oclemu_ir::Module;

use crate::{Class, Input, PlanParts, Register, Step, StepKind};

impl Display for PlanParts {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let names = self.register_names();
        (0..).zip(&self.steps).try_for_each(|(pc, step)| writeln!(f, "{}", line(pc, step, &names)))
    }
}

impl PlanParts {
    /// The steps under the name of each routine, with the source line wherever that changes.
    pub fn listing(&self, module: &Module) -> String {
        let (names, mut text, mut last_line) = (self.register_names(), String::new(), None);
        let mut routines = self.routines.iter().enumerate().peekable();
        for (pc, step) in (0..).zip(&self.steps) {
            if let Some((index, routine)) = routines.next_if(|(_, it)| it.steps.start == pc) {
                let name = &module.functions[routine.function.index()].name;
                text += &format!("r{index}: {name}({})\n", list(&routine.parameters, &names));
            }
            if pc == self.body && pc > self.routines.last().map_or(0, |it| it.steps.start) {
                text += "  each batch:\n";
            }
            let source = module.sources.line(self.sites[step.site.index()].span);
            let code = line(pc, step, &names);
            text += &match source.filter(|_| std::mem::replace(&mut last_line, source) != source) {
                Some((file, number)) => {
                    format!("{code:72} // {}:{number}\n", module.sources.file(file).name)
                }
                None => code + "\n",
            };
        }
        text
    }

    fn register_names(&self) -> Vec<String> {
        let name = |(number, class): (usize, &Class)| match class {
            Class::Uniform => format!("u{number}"),
            Class::Narrow => format!("n{number}"),
            Class::Wide => format!("w{number}"),
            Class::Pattern => format!("p{number}"),
        };
        let mut names: Vec<_> = self.registers.iter().enumerate().map(name).collect();
        for &(register, input) in &self.inputs {
            names[register.index()] = match input {
                Input::Const(bits) => bits.to_string(),
                Input::Argument(index) => format!("argument{index}"),
                Input::Query(query, axis) => format!("{query:?}{axis}"),
                Input::Slot(slot, offset) => format!("&slot{}{offset:+}", slot.0),
                Input::Global(global, offset) => format!("&global{}{offset:+}", global.0),
                Input::Unset(_) => "unset".into(),
                Input::Origin(axis) => format!("Origin{axis}"),
                Input::Column => "Column".into(),
            };
        }
        names
    }
}

fn list(registers: &[Register], names: &[String]) -> String {
    registers.iter().map(|register| &*names[register.index()]).collect::<Vec<_>>().join(", ")
}

fn line(pc: u32, step: &Step, names: &[String]) -> String {
    let assignment =
        if step.results.is_empty() { String::new() } else { list(&step.results, names) + " = " };
    format!("{pc:3}  {assignment}{} {}", verb(step.kind), list(&step.operands, names))
        .trim_end()
        .into()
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
        StepKind::Call(routine) => format!("Call r{}", routine.0),
        StepKind::Pattern { .. } => "Pattern".into(),
        StepKind::Branch { test, ty, then, otherwise } => {
            format!("Branch to {then} else {otherwise} if {test:?} {}", ty.name())
        }
        _ => format!("{kind:?}"),
    }
}
