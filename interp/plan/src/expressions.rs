//! Looks through a value to the operation that made it.

use oclemu_ir::{Op, Scalar, Value};

use crate::StepKind;
use crate::graph::{Graph, Kind, Node};

/// The pure node that defines each value, for looking through it.
#[derive(Default)]
pub struct Expressions(Vec<Option<(Kind, [Value; 3])>>);

impl Expressions {
    pub fn of(graph: &Graph) -> Self {
        let mut expressions = Self::default();
        graph.nodes().for_each(|node| expressions.record(node));
        expressions
    }

    pub fn record(&mut self, node: &Node) {
        if node.kind.is_pure() {
            let index = node.results[0].index();
            if self.0.len() <= index {
                self.0.resize(index + 1, None);
            }
            self.0[index] = Some((node.kind, padded(&node.operands)));
        }
    }

    pub fn get(&self, value: Value) -> Option<(Kind, [Value; 3])> {
        self.0.get(value.index()).copied().flatten()
    }

    pub fn op(&self, value: Value) -> Option<(Op, Scalar, [Value; 3])> {
        match self.get(value)? {
            (Kind::Step(StepKind::Op(op, ty) | StepKind::Address(op, ty)), operands) => {
                Some((op, ty, operands))
            }
            _ => None,
        }
    }

    /// The operand, its type and the result's type, if `value` is an integer cast of an integer.
    pub fn integer_cast(&self, value: Value) -> Option<(Value, Scalar, Scalar)> {
        let (Op::Convert(conversion), from, [operand, ..]) = self.op(value)? else { return None };
        let is_plain = !conversion.saturate && !from.is_float() && !conversion.to.is_float();
        (is_plain && conversion.to != Scalar::Bool).then_some((operand, from, conversion.to))
    }
}

/// The operands of a pure node, with the first repeated for those that it lacks.
pub fn padded(operands: &[Value]) -> [Value; 3] {
    std::array::from_fn(|index| *operands.get(index).unwrap_or(&operands[0]))
}
