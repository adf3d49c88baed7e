//! Checks the promises that a front end or a rewrite makes to the planner.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use oclemu_source::Span;
use rustc_hash::FxHashMap;

use crate::cfg::{Dominators, Order};
use crate::{
    AtomicOp, BlockId, Collective, Function, ImageOp, Inst, InstKind, Module, Scalar, Terminator,
    Type, Value, VariableId,
};

/// A module that has passed [`Module::validate`], which alone makes one. It cannot be changed.
#[derive(Debug)]
pub struct ValidModule(Module);

impl Deref for ValidModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

impl ValidModule {
    /// A changed copy. Panics as [`Module::expect_valid`] does.
    pub fn edit(&self, change: impl FnOnce(&mut Module)) -> Arc<Self> {
        let mut module = self.0.clone();
        change(&mut module);
        module.expect_valid()
    }
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub function: String,
    pub block: BlockId,
    /// Of the instruction, if one is at fault; else of the function.
    pub span: Span,
    pub problem: String,
}

impl Invalid {
    fn at(function: &Function, block: BlockId, problem: String) -> Self {
        Self { function: function.name.clone(), block, span: function.span, problem }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "in {} of `{}`, {}", self.block, self.function, self.problem)
    }
}

impl std::error::Error for Invalid {}

impl Module {
    /// Checks that every handle is in range, every block is reachable, every value is defined once
    /// before all its uses, operands have the sizes that their instructions take, and no function
    /// calls itself.
    pub fn validate(self) -> Result<Arc<ValidModule>, Invalid> {
        self.functions.iter().try_for_each(|function| self.validate_function(function))?;
        self.callees_first().map_err(|id| {
            Invalid::at(&self.functions[id.index()], BlockId(0), "it calls itself".into())
        })?;
        self.check_entry().map_err(|problem| Invalid {
            function: self.kernel.name.clone(),
            block: BlockId(0),
            span: self.kernel.span,
            problem,
        })?;
        Ok(Arc::new(ValidModule(self)))
    }

    /// For a module that oclemu has built itself. Panics if it is invalid, which is a bug of ours.
    #[track_caller]
    pub fn expect_valid(self) -> Arc<ValidModule> {
        self.validate().unwrap_or_else(|invalid| panic!("invalid IR: {invalid}"))
    }

    /// The part of [`Self::validate`] that concerns one function, which may call the module's.
    pub fn validate_function(&self, function: &Function) -> Result<(), Invalid> {
        Validator::run(self, function)
    }

    fn check_entry(&self) -> Result<(), String> {
        let entry = self.functions.get(self.entry.index()).ok_or("the kernel has no function")?;
        let count = |ty| self.types.values(ty).map_or(1, |(_, count)| usize::from(count));
        let values: usize = self.kernel.parameters.iter().map(|it| count(it.ty)).sum();
        require(values == entry.parameters.len(), || "its parameters are not the kernel's".into())
    }
}

struct Validator<'a> {
    module: &'a Module,
    function: &'a Function,
    dominators: Dominators,
    /// The block of each value that has been defined so far.
    homes: Vec<Option<BlockId>>,
    constants: FxHashMap<Value, u64>,
    block: BlockId,
    span: Span,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

impl<'a> Validator<'a> {
    fn run(module: &'a Module, function: &'a Function) -> Result<(), Invalid> {
        let order =
            checked_order(function).map_err(|(block, it)| Invalid::at(function, block, it))?;
        let mut this = Self {
            module,
            function,
            dominators: Dominators::of(&order),
            homes: vec![None; function.values.len()],
            constants: FxHashMap::default(),
            block: BlockId(0),
            span: function.span,
        };
        this.define(&function.parameters).map_err(|it| Invalid::at(function, BlockId(0), it))?;
        let prints = function.insts().any(|inst| inst.kind == InstKind::Printf);
        // A block comes after those that dominate it.
        order.blocks.iter().try_for_each(|&block| {
            this.block = block;
            this.check_block(prints)
                .map_err(|it| Invalid { span: this.span, ..Invalid::at(function, block, it) })
        })
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| {
            let is_new = self.homes.get(value.index()) == Some(&None);
            require(is_new, || format!("{value} is defined twice, or has no type"))?;
            self.homes[value.index()] = Some(self.block);
            Ok(())
        })
    }

    fn require_available(&self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| {
            let home = self.homes.get(value.index()).copied().flatten();
            let is_available = home.is_some_and(|home| self.dominators.dominates(home, self.block));
            require(is_available, || format!("{value} is used where it is not defined"))
        })
    }

    /// Any type of the right size will do, but a `bool` is only itself.
    fn have_types(&self, values: &[Value], types: impl IntoIterator<Item = Scalar>) -> bool {
        let size = |ty: Scalar| if ty == Scalar::Bool { 0 } else { ty.bytes() };
        values
            .iter()
            .map(|it| size(self.function.values[it.index()]))
            .eq(types.into_iter().map(size))
    }

    /// Whether these are the parts of one scalar or vector.
    fn are_components(&self, values: &[Value], ty: Scalar) -> bool {
        (1..=16).contains(&values.len())
            && self.have_types(values, std::iter::repeat_n(ty, values.len()))
    }

    fn returned_by(&self, function: &Function) -> impl Iterator<Item = Scalar> + use<> {
        let (scalar, count) =
            self.module.types.values(function.returns).unwrap_or((Scalar::Bool, 0));
        std::iter::repeat_n(scalar, count.into())
    }

    fn check_block(&mut self, keeps_constants: bool) -> Result<(), String> {
        let block = &self.function.blocks[self.block.index()];
        for inst in &block.insts {
            self.span = inst.span;
            self.require_available(&inst.operands)?;
            self.define(&inst.results)?;
            require(self.is_well_formed(inst), || format!("`{inst}` is ill-formed"))?;
            if let (InstKind::Const(bits), true) = (inst.kind, keeps_constants) {
                self.constants.insert(inst.results[0], bits);
            }
        }
        self.span = block.span;
        let operands = block.terminator.operands();
        self.require_available(operands)?;
        let fits = match block.terminator {
            Terminator::Jump(_) => true,
            Terminator::Branch { .. } => self.have_types(operands, [Scalar::Bool]),
            Terminator::Return(_) => self.have_types(operands, self.returned_by(self.function)),
        };
        require(fits, || format!("`{}` is ill-formed", block.terminator))
    }

    fn is_well_formed(&self, inst: &Inst) -> bool {
        use Scalar::{Bool, I32, U32, U64};
        const POINTER: Scalar = U64;
        let (operands, results) = (inst.operands.as_slice(), inst.results.as_slice());
        let has_shape = |takes: &[Scalar], gives: &[Scalar]| {
            self.have_types(operands, takes.iter().copied())
                && self.have_types(results, gives.iter().copied())
        };
        let after_pointer = operands
            .split_first()
            .and_then(|(&first, rest)| self.have_types(&[first], [POINTER]).then_some(rest));
        let is_stored = |id: VariableId| {
            let variable = self.function.variables.get(id.index());
            variable.is_some_and(|it| it.global.is_none() && self.module.types[it.ty] != Type::Void)
        };
        match inst.kind {
            InstKind::Const(bits) => {
                matches!(results, [it] if bits & !self.function.values[it.index()].mask() == 0)
            }
            InstKind::Op(op, ty) => {
                let takes = [0, 1, 2].map(|index| op.operand(ty, index));
                (1..=3).contains(&operands.len())
                    && has_shape(&takes[..operands.len()], &[op.result(ty)])
            }
            InstKind::Inexact { ty, .. } => has_shape(&[ty], &[ty]),
            InstKind::Query(query, axis) => axis < 3 && has_shape(&[], &[query.result()]),
            InstKind::VariableAddress(id) => is_stored(id) && has_shape(&[], &[POINTER]),
            InstKind::Declare(id) => is_stored(id) && has_shape(&[], &[]),
            InstKind::GlobalAddress(id) => {
                id.index() < self.module.globals.len() && has_shape(&[], &[POINTER])
            }
            InstKind::Offset { index, .. } => has_shape(&[POINTER, index], &[POINTER]),
            InstKind::IsInSpace(_) => has_shape(&[POINTER], &[Bool]),
            InstKind::CheckSubscript { index, .. } => has_shape(&[index], &[]),
            InstKind::Load(access) => {
                after_pointer == Some(&[]) && self.are_components(results, access.ty)
            }
            InstKind::Store(access) => {
                after_pointer.is_some_and(|values| self.are_components(values, access.ty))
                    && results.is_empty()
            }
            InstKind::Atomic { op, ty, .. } => {
                let gives: &[_] = if op == AtomicOp::Store { &[] } else { &[ty] };
                has_shape(&[POINTER, ty, ty, U32, U32], gives)
            }
            InstKind::Barrier(_) => has_shape(&[U32; 2], &[]),
            InstKind::Fence => has_shape(&[U32; 3], &[]),
            InstKind::Collective { kind, ty, .. } => match kind {
                Collective::Reduce(_) | Collective::Read => has_shape(&[ty, U32], &[ty]),
                Collective::InclusiveScan(_) => has_shape(&[ty], &[ty]),
                Collective::ExclusiveScan(_) => has_shape(&[ty, ty], &[ty]),
            },
            InstKind::AsyncCopy { .. } => has_shape(&[U64; 6], &[U64]),
            InstKind::WaitEvent => has_shape(&[U64], &[]),
            InstKind::Image(op) => match op {
                ImageOp::Sample { coordinate: at, channel } => {
                    has_shape(&[POINTER, U32, at, at, at], &[channel; 4])
                }
                ImageOp::Read { channel } => has_shape(&[POINTER, I32, I32, I32], &[channel; 4]),
                ImageOp::Write { channel: it } => {
                    has_shape(&[POINTER, I32, I32, I32, it, it, it, it], &[])
                }
                ImageOp::ReadBytes(bytes) => {
                    bytes <= 4 && has_shape(&[POINTER, I32, I32, I32], &[I32])
                }
                ImageOp::WriteBytes(bytes) => {
                    bytes <= 4 && has_shape(&[POINTER, I32, I32, I32, I32], &[])
                }
                ImageOp::Query(_) => has_shape(&[POINTER], &[I32]),
            },
            InstKind::Printf => {
                after_pointer.is_some_and(|rest| self.are_printf_arguments(rest))
                    && self.have_types(results, [I32])
            }
            InstKind::Call(id) => self.module.functions.get(id.index()).is_some_and(|callee| {
                let takes = callee.parameters.iter().filter_map(|it| callee.values.get(it.index()));
                self.have_types(operands, takes.copied())
                    && self.have_types(results, self.returned_by(callee))
            }),
            // The debugger puts numbers of its own in place of the scope.
            InstKind::Statement(_) => has_shape(&[], &[]),
        }
    }

    fn are_printf_arguments(&self, mut operands: &[Value]) -> bool {
        while let [count, rest @ ..] = operands {
            let count = self.constants.get(count).map_or(0, |&count| count as usize);
            match rest.split_at_checked(count) {
                Some((values @ [first, ..], later))
                    if self.are_components(values, self.function.values[first.index()]) =>
                {
                    operands = later;
                }
                _ => return false,
            }
        }
        true
    }
}

/// The order of a function whose jumps all have a target, and whose blocks are all reached.
fn checked_order(function: &Function) -> Result<Order, (BlockId, String)> {
    let count = function.blocks.len();
    if count == 0 {
        return Err((BlockId(0), "there is no such block".into()));
    }
    for (id, block) in (0..).map(BlockId).zip(&function.blocks) {
        if let Some(next) =
            block.terminator.successors().find(|it| !(1..count).contains(&it.index()))
        {
            return Err((id, format!("{next} cannot be jumped to")));
        }
    }
    let order = Order::of(function);
    match (0..count).map(BlockId::new).find(|&block| !order.reaches(block)) {
        Some(block) => Err((block, "nothing reaches this block".into())),
        None => Ok(order),
    }
}
