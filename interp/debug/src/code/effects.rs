//! Whether an expression can change anything but the variables of the functions that it calls.

use oclemu_frontend::Expression;
use oclemu_ir::cfg::Order;
use oclemu_ir::{AddressSpace, Function, FunctionId, ImageOp, InstKind, Scalar};
use rustc_hash::FxHashMap;

use super::Code;

/// What an address is an offset from.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    OwnVariable,
    Parameter(usize),
    Unknown,
}

/// What a function may write, apart from its own variables.
#[derive(Clone, Default)]
struct Writes {
    /// By the indices of the parameters that hold their addresses.
    parameters: Vec<usize>,
    /// Private memory, through a pointer that it has loaded.
    some_private: bool,
    anything: bool,
    /// Whether it loads a pointer through a parameter, or hands one on.
    spreads_parameters: bool,
}

struct Analysis<'a> {
    /// The module's functions, then the expression's.
    functions: Vec<&'a Function>,
    known: FxHashMap<FunctionId, Writes>,
}

pub(crate) fn changes_memory(code: &Code, expression: &Expression) -> bool {
    let Some(own) = expression.functions.last().filter(|_| expression.has_effects) else {
        return false;
    };
    let functions = code.original.functions.iter().chain(&expression.functions).collect();
    let writes = Analysis { functions, known: FxHashMap::default() }.writes(own);
    // Its parameters are the variables of the stop, and then the place for its result.
    let writes_variable = writes.parameters.iter().any(|&index| index < expression.variables.len());
    writes.anything || writes_variable || writes.some_private && writes.spreads_parameters
}

impl Analysis<'_> {
    fn of_callee(&mut self, id: FunctionId) -> Writes {
        if !self.known.contains_key(&id) {
            let writes = self.writes(self.functions[id.index()]);
            self.known.insert(id, writes);
        }
        self.known[&id].clone()
    }

    fn writes(&mut self, function: &Function) -> Writes {
        let mut bases = vec![Base::Unknown; function.values.len()];
        for (index, parameter) in function.parameters.iter().enumerate() {
            bases[parameter.index()] = Base::Parameter(index);
        }
        let mut writes = Writes::default();
        for inst in
            Order::of(function).blocks.iter().flat_map(|it| &function.blocks[it.index()].insts)
        {
            let base = |operand: usize| bases[inst.operands[operand].index()];
            let is_parameter = |operand| matches!(base(operand), Base::Parameter(_));
            match inst.kind {
                InstKind::VariableAddress(id)
                    if function.variables[id.index()].global.is_none() =>
                {
                    bases[inst.results[0].index()] = Base::OwnVariable
                }
                InstKind::Offset { .. } => bases[inst.results[0].index()] = base(0),
                InstKind::Load(access) => {
                    writes.spreads_parameters |= access.ty == Scalar::U64 && is_parameter(0)
                }
                InstKind::Store(access) => {
                    writes.note(base(0), access.space == AddressSpace::Private)
                }
                InstKind::Call(callee) => {
                    let inner = self.of_callee(callee);
                    inner.parameters.iter().for_each(|&index| writes.note(base(index), false));
                    writes.some_private |= inner.some_private;
                    writes.anything |= inner.anything;
                    writes.spreads_parameters |= (0..inst.operands.len()).any(is_parameter);
                }
                InstKind::Atomic { .. }
                | InstKind::Image(ImageOp::Write { .. } | ImageOp::WriteBytes(_))
                | InstKind::Printf
                | InstKind::Barrier(_)
                | InstKind::Collective { .. }
                | InstKind::AsyncCopy { .. }
                | InstKind::WaitEvent => writes.anything = true,
                _ => {}
            }
        }
        writes
    }
}

impl Writes {
    fn note(&mut self, base: Base, is_private: bool) {
        match base {
            Base::OwnVariable => {}
            Base::Parameter(index) if self.parameters.contains(&index) => {}
            Base::Parameter(index) => self.parameters.push(index),
            Base::Unknown if is_private => self.some_private = true,
            Base::Unknown => self.anything = true,
        }
    }
}
