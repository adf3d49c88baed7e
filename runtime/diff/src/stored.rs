//! What a kernel stores through each of its parameters.
//!
//! Libraries often pass every buffer as `uchar *` and cast it, so a parameter's own type says
//! little. This is a points-to analysis that ignores control flow, fields and calling context.

use std::collections::BTreeSet;

use oclemu_ir::{InstKind, Module, Scalar, Terminator, Value, VariableId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Node {
    /// The buffer of the kernel's parameter with this index.
    Buffer(usize),
    /// With the index of its function.
    Variable(usize, usize),
    Value(usize, usize),
}

/// The buffers and variables that each value, or the contents of each variable, may point into.
#[derive(Default)]
struct PointsTo {
    targets: FxHashMap<Node, BTreeSet<Node>>,
    has_grown: bool,
}

impl PointsTo {
    fn of(&self, node: Node) -> Vec<Node> {
        self.targets.get(&node).into_iter().flatten().copied().collect()
    }

    fn add(&mut self, node: Node, targets: Vec<Node>) {
        for target in targets {
            self.has_grown |= self.targets.entry(node).or_default().insert(target);
        }
    }

    fn flow(&mut self, from: Node, to: Node) {
        self.add(to, self.of(from));
    }

    fn pass(&mut self, module: &Module, function: usize) {
        let own = |it: &Value| value(function, it);
        let is_wide = |it: &&Value| module.functions[function].values[it.index()].bytes() == 8;
        for inst in module.functions[function].insts() {
            let (operands, results) =
                (&inst.operands, inst.results.iter().filter(is_wide).map(own));
            match inst.kind {
                InstKind::VariableAddress(id) => {
                    results.for_each(|result| self.add(result, vec![variable(function, id)]))
                }
                InstKind::Offset { .. } => results.for_each(|it| self.flow(own(&operands[0]), it)),
                InstKind::Op(..) => results.for_each(|result| {
                    operands.iter().for_each(|operand| self.flow(own(operand), result))
                }),
                InstKind::Load(_) => results.for_each(|result| {
                    self.of(own(&operands[0])).into_iter().for_each(|it| self.flow(it, result))
                }),
                InstKind::Store(_) => {
                    for target in self.of(own(&operands[0])) {
                        operands[1..].iter().for_each(|stored| self.flow(own(stored), target));
                    }
                }
                InstKind::Call(id) => {
                    let callee = &module.functions[id.index()];
                    for (argument, parameter) in operands.iter().zip(&callee.parameters) {
                        self.flow(own(argument), value(id.index(), parameter));
                    }
                    for block in &callee.blocks {
                        let Terminator::Return(returned) = &block.terminator else { continue };
                        for (returned, result) in returned.iter().zip(&inst.results) {
                            self.flow(value(id.index(), returned), own(result));
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

fn value(function: usize, value: &Value) -> Node {
    Node::Value(function, value.index())
}

fn variable(function: usize, variable: VariableId) -> Node {
    Node::Variable(function, variable.index())
}

/// For each parameter, the type of all stores through it, if they have one in common.
pub(crate) fn stored_types(module: &Module) -> Vec<Option<Scalar>> {
    let (entry, parameters) = (module.entry.index(), &module.kernel.parameters);
    let mut points_to = PointsTo::default();
    let mut values = module.functions[entry].parameters.iter();
    for (index, parameter) in parameters.iter().enumerate() {
        let count = module.types.values(parameter.ty).map_or(1, |(_, count)| count);
        for own in values.by_ref().take(count.into()) {
            if matches!(module.types[parameter.ty], oclemu_ir::Type::Pointer { .. }) {
                points_to.add(value(entry, own), vec![Node::Buffer(index)]);
            }
        }
    }
    while std::mem::take(&mut points_to.has_grown) {
        (0..module.functions.len()).for_each(|function| points_to.pass(module, function));
    }
    let mut types = vec![BTreeSet::new(); parameters.len()];
    for (index, function) in module.functions.iter().enumerate() {
        for inst in function.insts() {
            let InstKind::Store(access) = inst.kind else { continue };
            for target in points_to.of(value(index, &inst.operands[0])) {
                if let Node::Buffer(parameter) = target {
                    types[parameter].insert(access.ty);
                }
            }
        }
    }
    types.into_iter().map(|mut all| all.pop_first().filter(|_| all.is_empty())).collect()
}

#[test]
fn a_store_is_followed_through_casts_variables_and_calls() {
    let text = "
        global float *row(global uchar *p, int y) { return (global float *)(p + 64 * y); }
        kernel void k(int4 v, global uchar *a, global uchar *b, global uchar *c, global uchar *d) {
            global float *line = row(a, v.y);
            line[v.x] = *(global float *)d;
            vstore2((short2)(1), 0, (global short *)b);
            c[0] = 1;
            *(global int *)(c + 4) = 2;
        }";
    let source = oclemu_frontend::Source::from_text("k.cl", text);
    let files = &mut oclemu_frontend::MemoryFiles::default();
    let program = oclemu_frontend::Program::build(source, &Default::default(), files);
    let stored = stored_types(&program.into_result().unwrap().module(0));
    assert_eq!(stored, [None, Some(Scalar::F32), Some(Scalar::I16), None, None]);
}
