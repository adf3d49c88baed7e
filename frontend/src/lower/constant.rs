//! Evaluates an expression while building, by lowering it and running the few instructions that
//! need no work-item. So a constant means exactly what the same expression would at run time.

use oclemu_arith::{Fault, bits_from_bytes};
use oclemu_ir::{
    Access, BlockId, Function, GlobalId, Inst, InstKind, Scalar, Terminator, Values, VariableId,
};
use rustc_hash::FxHashMap;

use super::{Lowerer, Numbering};
use crate::typed::{Body, ExprId, ExprKind, Tables};

const ADDRESS_BYTES: u64 = 8;

/// A scalar, or an offset from the address of a global.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Constant {
    pub bits: u64,
    pub base: Option<GlobalId>,
}

/// The lanes of an expression that is not a struct or union, if they are constant.
pub(crate) fn evaluate(expr: ExprId, body: &Body, tables: &Tables) -> Option<Vec<Constant>> {
    if let ExprKind::Const(bits) = body[expr].kind {
        return Some(vec![Constant { bits, base: None }]);
    }
    let mut numbering = Numbering::default();
    let mut lowerer = Lowerer::detached(body, body.variables.len(), tables, &mut numbering);
    let results = lowerer.value(expr);
    if !lowerer.borrowed.is_empty() {
        return None;
    }
    let last = lowerer.builder.block;
    let function = lowerer.builder.function;
    let values = vec![Datum::Bits(0); function.values.len()];
    let mut machine = Machine { values, stored: FxHashMap::default(), tables };
    (machine.run(&function)? == last).then_some(())?;
    let constant = |datum| match datum {
        Datum::Bits(bits) => Some(Constant { bits, base: None }),
        Datum::InGlobal(global, bits) => Some(Constant { bits, base: Some(global) }),
        Datum::InVariable(..) => None,
    };
    machine.read(&results).into_iter().map(constant).collect()
}

#[derive(Clone, Copy)]
enum Datum {
    Bits(u64),
    InGlobal(GlobalId, u64),
    InVariable(VariableId, u64),
}

impl Datum {
    fn bits(self) -> Option<u64> {
        if let Self::Bits(bits) = self { Some(bits) } else { None }
    }

    fn plus(self, bytes: u64) -> Self {
        match self {
            Self::Bits(bits) => Self::Bits(bits.wrapping_add(bytes)),
            Self::InGlobal(id, offset) => Self::InGlobal(id, offset.wrapping_add(bytes)),
            Self::InVariable(id, offset) => Self::InVariable(id, offset.wrapping_add(bytes)),
        }
    }
}

struct Machine<'a> {
    values: Vec<Datum>,
    /// The temporaries of `?:`, `&&`, `||` and `as_type`: each byte, or an address at its first.
    stored: FxHashMap<(VariableId, u64), Datum>,
    tables: &'a Tables,
}

impl Machine<'_> {
    /// Gives the block that returned. Running longer than there are blocks means a loop.
    fn run(&mut self, function: &Function) -> Option<BlockId> {
        let mut current = BlockId(0);
        for _ in &function.blocks {
            let block = &function.blocks[current.index()];
            for inst in &block.insts {
                for (result, datum) in inst.results.iter().zip(self.execute(inst)?) {
                    self.values[result.index()] = datum;
                }
            }
            current = match block.terminator {
                Terminator::Jump(to) => to,
                Terminator::Branch { condition, then, otherwise } => {
                    if self.values[condition.index()].bits()? == 0 { otherwise } else { then }
                }
                Terminator::Return(_) => return Some(current),
            };
        }
        None
    }

    fn read(&self, values: &Values) -> Vec<Datum> {
        values.iter().map(|value| self.values[value.index()]).collect()
    }

    fn execute(&mut self, inst: &Inst) -> Option<Vec<Datum>> {
        let operands = self.read(&inst.operands);
        let result = match inst.kind {
            InstKind::Const(bits) => Datum::Bits(bits),
            InstKind::Op(op, ty) => {
                let mut bits = [0; 3];
                for (bits, operand) in bits.iter_mut().zip(operands) {
                    *bits = operand.bits()?;
                }
                match oclemu_arith::evaluate(op, ty, bits) {
                    (_, Some(Fault::DivisionByZero)) => return None,
                    (bits, _) => Datum::Bits(bits),
                }
            }
            InstKind::Inexact { .. } => operands[0],
            InstKind::GlobalAddress(global) => Datum::InGlobal(global, 0),
            InstKind::VariableAddress(variable) => Datum::InVariable(variable, 0),
            InstKind::Offset { index, scale } => {
                operands[0].plus(index.extend(operands[1].bits()?).wrapping_mul(scale) as u64)
            }
            InstKind::Load(Access { ty, .. }) => {
                let lane = |lane| operands[0].plus(lane as u64 * u64::from(ty.bytes()));
                return (0..inst.results.len()).map(|index| self.load(lane(index), ty)).collect();
            }
            InstKind::Store(Access { ty, .. }) => {
                let Datum::InVariable(variable, offset) = operands[0] else { return None };
                for (at, &datum) in (offset..).step_by(ty.bytes() as usize).zip(&operands[1..]) {
                    self.store(variable, at, datum, ty);
                }
                return Some(Vec::new());
            }
            InstKind::Declare(_) | InstKind::CheckSubscript { .. } => return Some(Vec::new()),
            _ => return None,
        };
        Some(vec![result])
    }

    fn store(&mut self, variable: VariableId, offset: u64, datum: Datum, ty: Scalar) {
        let keys = (offset..offset + u64::from(ty.bytes())).map(|at| (variable, at));
        match datum {
            Datum::Bits(bits) => {
                self.stored.extend(keys.zip(bits.to_le_bytes().map(|it| Datum::Bits(it.into()))));
            }
            address => self.stored.extend(keys.zip([address])),
        }
    }

    /// A part of an address is not a constant.
    fn load(&self, address: Datum, ty: Scalar) -> Option<Datum> {
        match address {
            Datum::InVariable(id, offset) => self.load_temporary(id, offset, ty.bytes().into()),
            Datum::InGlobal(id, offset) => self.load_global(id, offset, ty.bytes().into()),
            Datum::Bits(_) => None,
        }
    }

    fn load_temporary(&self, id: VariableId, offset: u64, size: u64) -> Option<Datum> {
        let first = *self.stored.get(&(id, offset))?;
        if first.bits().is_none() {
            return (size == ADDRESS_BYTES).then_some(first);
        }
        let byte = |at| Some(self.stored.get(&(id, at))?.bits()? as u8);
        let bytes: Vec<_> = (offset..offset + size).map(byte).collect::<Option<_>>()?;
        Some(Datum::Bits(bits_from_bytes(&bytes)))
    }

    fn load_global(&self, id: GlobalId, offset: u64, size: u64) -> Option<Datum> {
        let (global, end) = (&self.tables.globals[id.index()], offset.checked_add(size)?);
        let is_fixed = self.tables.global_states[id.index()].is_fixed;
        (is_fixed && end <= self.tables.types.size(global.ty)).then_some(())?;
        // The bytes after the last one that is kept are zero.
        let kept = global.bytes.get(offset as usize..).unwrap_or_default();
        let bits = bits_from_bytes(&kept[..kept.len().min(size as usize)]);
        match global.pointers.iter().find(|&&(at, _)| at < end && offset < at + ADDRESS_BYTES) {
            None => Some(Datum::Bits(bits)),
            Some(&(at, target)) => {
                (at == offset && size == ADDRESS_BYTES).then_some(Datum::InGlobal(target, bits))
            }
        }
    }
}
