//! The text form of the intermediate representation, for people and snapshots.

use std::fmt::{Display, Formatter, Result};

use crate::{Access, BlockId, Function, Inst, InstKind, Module, Op, Terminator, Value};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for BlockId {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "b{}", self.0)
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let aggregate = if self.aggregate { " aggregate" } else { "" };
        write!(f, "{} {} align {}{aggregate}", self.space.name(), self.ty.name(), self.align)
    }
}

/// Each value after a space.
fn list(values: &[Value]) -> String {
    values.iter().map(|value| format!(" {value}")).collect()
}

impl Display for Inst {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if !self.results.is_empty() {
            write!(f, "{} = ", list(&self.results).trim_start())?;
        }
        match self.kind {
            InstKind::Const(bits) if bits < 1 << 16 => write!(f, "const {bits}"),
            InstKind::Const(bits) => write!(f, "const {bits:#x}"),
            InstKind::Op(op @ Op::Convert(to), from) if op == Op::cast(to.to) => {
                write!(f, "cast {} to {}", from.name(), to.to.name())
            }
            InstKind::Op(op, ty) => write!(f, "{} {}", format!("{op:?}").to_lowercase(), ty.name()),
            InstKind::VariableAddress(variable) => write!(f, "address v{}", variable.0),
            InstKind::GlobalAddress(global) => write!(f, "address g{}", global.0),
            InstKind::Offset { index, scale } => write!(f, "offset {} * {scale}", index.name()),
            InstKind::CheckSubscript { index, length } => {
                write!(f, "check {} < {length}", index.name())
            }
            InstKind::Load(access) => write!(f, "load {access}"),
            InstKind::Store(access) => write!(f, "store {access}"),
            InstKind::Call(function) => write!(f, "call f{}", function.0),
            InstKind::Declare(variable) => write!(f, "declare v{}", variable.0),
            InstKind::Statement(scope) => write!(f, "statement in s{}", scope.0),
            other => write!(f, "{other:?}"),
        }?;
        f.write_str(&list(&self.operands))
    }
}

impl Display for Terminator {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Jump(to) => write!(f, "jump {to}"),
            Self::Branch { condition, then, otherwise } => {
                write!(f, "branch {condition} {then} {otherwise}")
            }
            Self::Return(values) => write!(f, "return{}", list(values)),
        }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (index, global) in self.globals.iter().enumerate() {
            let (space, ty) = (global.space.name(), self.types.name(global.ty));
            let bytes: String = global.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            write!(f, "g{index}: {space} {ty} {:?} = [{bytes}]", global.name)?;
            global.pointers.iter().try_for_each(|(at, to)| write!(f, " + g{} at {at}", to.0))?;
            writeln!(f)?;
        }
        self.functions.iter().enumerate().try_for_each(|(index, function)| {
            let (parameters, returns) =
                (list(&function.parameters), self.types.name(function.returns));
            writeln!(f, "f{index}: {returns} {}({})", function.name, parameters.trim_start())?;
            self.write_body(f, function)
        })
    }
}

impl Module {
    fn write_body(&self, f: &mut Formatter, function: &Function) -> Result {
        for (index, variable) in function.variables.iter().enumerate() {
            let (space, ty) = (variable.space.name(), self.types.name(variable.ty));
            writeln!(f, "  v{index}: {space} {ty} {:?} in s{}", variable.name, variable.scope.0)?;
        }
        for (index, block) in function.blocks.iter().enumerate() {
            writeln!(f, "  {}:", BlockId::new(index))?;
            for inst in &block.insts {
                match (inst.kind, self.sources.line(inst.span)) {
                    (InstKind::Statement(_), Some((_, line))) => {
                        writeln!(f, "    {inst}, line {line}")
                    }
                    _ => writeln!(f, "    {inst}"),
                }?;
            }
            writeln!(f, "    {}", block.terminator)?;
        }
        Ok(())
    }
}
