//! Checks the promises that the front end makes to the planner.

use crate::{BlockId, Function, Inst, InstKind, Module, Scalar, Terminator, Type, Value};

/// A broken promise, which is a fault of the compiler and not of the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub function: String,
    pub block: BlockId,
    pub problem: String,
}

impl Module {
    /// Checks that every handle is in range, every block is reachable, every value is defined once
    /// before all its uses, and operands have the sizes that their instructions take.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.functions.iter().try_for_each(|function| {
            Validator::run(self, function).map_err(|(block, problem)| Invalid {
                function: function.name.clone(),
                block,
                problem,
            })
        })
    }
}

struct Validator<'a> {
    module: &'a Module,
    function: &'a Function,
    /// The values whose definitions dominate the present instruction.
    available: Vec<bool>,
    defined: Vec<bool>,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

impl<'a> Validator<'a> {
    fn run(module: &'a Module, function: &'a Function) -> Result<(), (BlockId, String)> {
        let children = dominator_tree(function)?;
        let unset = vec![false; function.values.len()];
        let mut this = Self { module, function, available: unset.clone(), defined: unset };
        this.define(&function.parameters).map_err(|problem| (BlockId(0), problem))?;
        let mut pending = vec![(BlockId(0), true)];
        while let Some((block, is_entering)) = pending.pop() {
            if is_entering {
                this.block(block).map_err(|problem| (block, problem))?;
                pending.push((block, false));
                pending.extend(children[block.index()].iter().map(|&child| (child, true)));
            } else {
                let results =
                    function.blocks[block.index()].insts.iter().flat_map(|it| &it.results);
                results.for_each(|value| this.available[value.index()] = false);
            }
        }
        Ok(())
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| {
            let is_new = self.defined.get(value.index()) == Some(&false);
            require(is_new, || format!("{value} is defined twice, or has no type"))?;
            (self.defined[value.index()], self.available[value.index()]) = (true, true);
            Ok(())
        })
    }

    fn require_available(&self, values: &[Value]) -> Result<(), String> {
        let missing = values.iter().find(|it| self.available.get(it.index()) != Some(&true));
        missing.map_or(Ok(()), |value| Err(format!("{value} is used where it is not defined")))
    }

    /// Any type of the right size will do, but a `bool` is only itself.
    fn have_types(&self, values: &[Value], types: impl IntoIterator<Item = Scalar>) -> bool {
        let size = |ty: Scalar| if ty == Scalar::Bool { 0 } else { ty.bytes() };
        values
            .iter()
            .map(|it| size(self.function.values[it.index()]))
            .eq(types.into_iter().map(size))
    }

    fn returned_by(&self, function: &Function) -> impl Iterator<Item = Scalar> + use<> {
        let (scalar, count) =
            self.module.types.values(function.returns).unwrap_or((Scalar::Bool, 0));
        std::iter::repeat_n(scalar, count.into())
    }

    fn block(&mut self, block: BlockId) -> Result<(), String> {
        let block = &self.function.blocks[block.index()];
        for inst in &block.insts {
            self.require_available(&inst.operands)?;
            self.define(&inst.results)?;
            require(self.is_well_formed(inst), || format!("`{inst}` is ill-formed"))?;
        }
        let (operands, types) = match &block.terminator {
            Terminator::Jump(_) => return Ok(()),
            Terminator::Branch { condition, .. } => {
                (std::slice::from_ref(condition), vec![Scalar::Bool])
            }
            Terminator::Return(values) => {
                (values.as_slice(), self.returned_by(self.function).collect())
            }
        };
        self.require_available(operands)?;
        require(self.have_types(operands, types), || {
            format!("`{}` is ill-formed", block.terminator)
        })
    }

    fn is_well_formed(&self, inst: &Inst) -> bool {
        const POINTER: Scalar = Scalar::U64;
        let (operands, results) = (inst.operands.as_slice(), inst.results.as_slice());
        let has_shape = |takes: &[Scalar], gives: &[Scalar]| {
            self.have_types(operands, takes.iter().copied())
                && self.have_types(results, gives.iter().copied())
        };
        let variable = |id: crate::VariableId| self.function.variables.get(id.index());
        let is_stored = |id| {
            variable(id)
                .is_some_and(|it| it.global.is_none() && self.module.types[it.ty] != Type::Void)
        };
        match inst.kind {
            InstKind::Const(bits) => {
                matches!(results, [it] if bits & !self.function.values[it.index()].mask() == 0)
            }
            InstKind::Op(op, ty) => {
                let takes: Vec<_> =
                    (0..operands.len()).map(|index| op.operand(ty, index)).collect();
                (1..=3).contains(&takes.len()) && has_shape(&takes, &[op.result(ty)])
            }
            InstKind::Inexact { ty, .. } => has_shape(&[ty], &[ty]),
            InstKind::VariableAddress(id) => is_stored(id) && has_shape(&[], &[POINTER]),
            InstKind::Declare(id) => is_stored(id),
            InstKind::GlobalAddress(id) => {
                id.index() < self.module.globals.len() && has_shape(&[], &[POINTER])
            }
            InstKind::Offset { index, .. } => has_shape(&[POINTER, index], &[POINTER]),
            InstKind::CheckSubscript { index, .. } => has_shape(&[index], &[]),
            InstKind::Load(access) => {
                (1..=16).contains(&results.len())
                    && has_shape(&[POINTER], &vec![access.ty; results.len()])
            }
            InstKind::Store(access) => {
                let values = vec![access.ty; operands.len().saturating_sub(1)];
                (1..=16).contains(&values.len())
                    && has_shape(&[&[POINTER], &values[..]].concat(), &[])
            }
            InstKind::Call(id) => self.module.functions.get(id.index()).is_some_and(|callee| {
                let takes: Vec<_> =
                    callee.parameters.iter().map(|it| callee.values[it.index()]).collect();
                has_shape(&takes, &self.returned_by(callee).collect::<Vec<_>>())
            }),
            InstKind::Statement(scope) => scope.index() < self.function.scopes.len(),
            _ => true,
        }
    }
}

/// For each block, those that it dominates immediately (Cooper, Harvey and Kennedy's method).
fn dominator_tree(function: &Function) -> Result<Vec<Vec<BlockId>>, (BlockId, String)> {
    let count = function.blocks.len();
    let mut predecessors = vec![Vec::new(); count];
    let (mut postorder, mut is_seen) = (Vec::new(), vec![false; count]);
    let mut pending = vec![(BlockId(0), true)];
    while let Some((block, is_entering)) = pending.pop() {
        if !is_entering {
            postorder.push(block);
        } else if !std::mem::replace(&mut is_seen[block.index()], true) {
            pending.push((block, false));
            for next in function.blocks[block.index()].terminator.successors() {
                if !(1..count).contains(&next.index()) {
                    return Err((block, format!("{next} cannot be jumped to")));
                }
                predecessors[next.index()].push(block);
                pending.push((next, true));
            }
        }
    }
    if let Some(block) = is_seen.iter().position(|&is_seen| !is_seen) {
        return Err((BlockId::new(block), "nothing reaches this block".into()));
    }

    let mut rank = vec![0; count];
    postorder.iter().enumerate().for_each(|(number, block)| rank[block.index()] = number);
    let mut parents: Vec<Option<BlockId>> = vec![None; count];
    parents[0] = Some(BlockId(0));
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in postorder.iter().rev().skip(1) {
            let meet = |mut a: BlockId, mut b: BlockId| {
                while a != b {
                    let lower = if rank[a.index()] < rank[b.index()] { &mut a } else { &mut b };
                    *lower = parents[lower.index()].unwrap_or_default();
                }
                a
            };
            let known =
                predecessors[block.index()].iter().filter(|it| parents[it.index()].is_some());
            let parent = known.copied().reduce(meet);
            has_changed |= std::mem::replace(&mut parents[block.index()], parent) != parent;
        }
    }
    let mut children = vec![Vec::new(); count];
    for (block, parent) in parents.into_iter().enumerate().skip(1) {
        children[parent.unwrap_or_default().index()].push(BlockId::new(block));
    }
    Ok(children)
}
