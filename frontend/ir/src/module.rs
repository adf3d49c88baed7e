//! Kernels, functions and variables.

use std::sync::Arc;

use oclemu_arith::Scalar;
use oclemu_source::{SourceMap, Span};
use rustc_hash::FxHashSet;

use crate::{AddressSpace, Inst, InstKind, Qualifiers, Query, Terminator, TypeId, Types};

crate::handles!(
    /// Block 0 is the entry, and has no predecessor.
    BlockId,
    FunctionId,
    /// The same in every module of a program.
    GlobalId,
    /// Scope 0 holds the parameters.
    ScopeId,
    Value,
    VariableId,
);

/// One kernel, with every function that it reaches. No function calls itself, even indirectly.
#[derive(Clone, Debug)]
pub struct Module {
    pub kernel: KernelInfo,
    pub entry: FunctionId,
    pub functions: Vec<Function>,
    pub globals: Arc<[Global]>,
    pub types: Arc<Types>,
    pub sources: Arc<SourceMap>,
    pub enqueues: Option<crate::enqueue::Enqueues>,
}

/// What a host needs to know of a kernel. It is known without lowering.
#[derive(Clone, Debug, Default)]
pub struct KernelInfo {
    pub name: String,
    pub span: Span,
    pub parameters: Vec<Parameter>,
    pub required_group_size: Option<[u64; 3]>,
    /// As `intel_reqd_sub_group_size` gives it.
    pub required_sub_group_size: Option<u32>,
    /// Whether it calls Intel's sub-group functions, but neither requires a size nor asks for it.
    pub assumes_sub_group_size: bool,
    /// Whether the build options promise that there are no infinities or NaNs.
    pub finite_math: bool,
    /// As `CL_KERNEL_ATTRIBUTES` gives them.
    pub attributes: String,
    /// Whether the group size must divide the global size.
    pub uniform_groups: bool,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: TypeId,
    /// As `CL_KERNEL_ARG_TYPE_NAME` gives it, with typedefs kept.
    pub type_name: String,
    /// Of the parameter itself, such as `restrict`.
    pub qualifiers: Qualifiers,
    pub span: Span,
}

/// An object that lasts as long as the program: a `constant` or program-scope variable, a static
/// one, or a string literal.
#[derive(Clone, Debug)]
pub struct Global {
    /// Empty for a literal.
    pub name: String,
    pub ty: TypeId,
    pub space: AddressSpace,
    pub align: u64,
    pub span: Span,
    /// The first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    /// The address of each global here is added to the eight bytes at that offset.
    pub pointers: Vec<(u64, GlobalId)>,
}

/// A scalar, vector or pointer is passed and returned as its values. A struct or union is passed
/// as a `generic` pointer that the callee copies from, and returned through such a pointer that
/// comes before the other parameters.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// Of the name.
    pub span: Span,
    pub returns: TypeId,
    pub parameters: Vec<Value>,
    pub variables: Vec<Variable>,
    pub scopes: Vec<Scope>,
    pub blocks: Vec<Block>,
    /// The type that each value was made with.
    pub values: Vec<Scalar>,
    /// Its module grew past [`Self::MAX_SIZE`], so its body was left out and it must not run.
    pub is_too_large: bool,
}

impl Module {
    /// Whether the kernel's results or findings can depend on the size of its groups.
    pub fn sees_groups(&self) -> bool {
        use Query::{GlobalId, GlobalOffset, GlobalSize, WorkDim};
        self.functions.iter().flat_map(Function::insts).any(|inst| match inst.kind {
            InstKind::Barrier(_) | InstKind::Collective { .. } | InstKind::AsyncCopy { .. } => true,
            InstKind::Query(query, _) => {
                !matches!(query, GlobalId | GlobalOffset | GlobalSize | WorkDim)
            }
            InstKind::Store(access) => access.space == AddressSpace::Local,
            _ => false,
        })
    }

    /// Every function, each after those that it calls. The error is one that calls itself.
    pub fn callees_first(&self) -> Result<Vec<FunctionId>, FunctionId> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            New,
            Open,
            Done,
        }
        let callees = |id: FunctionId| self.functions[id.index()].callees();
        let mut states = vec![State::New; self.functions.len()];
        let mut order = Vec::new();
        for root in (0..self.functions.len()).map(FunctionId::new) {
            let is_new = states[root.index()] == State::New;
            let mut stack = Vec::from_iter(is_new.then(|| (root, callees(root))));
            while let Some((function, rest)) = stack.last_mut() {
                states[function.index()] = State::Open;
                match rest.find(|callee| states[callee.index()] != State::Done) {
                    Some(callee) if states[callee.index()] == State::Open => return Err(callee),
                    Some(callee) => stack.push((callee, callees(callee))),
                    None => {
                        states[function.index()] = State::Done;
                        order.push(*function);
                        stack.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}

impl Function {
    /// The most values, blocks and other instructions that a kernel may have, also once every call
    /// is inlined.
    pub const MAX_SIZE: usize = 4_000_000;

    pub fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The function of each call.
    pub fn callees(&self) -> impl Iterator<Item = FunctionId> {
        self.insts().filter_map(|inst| match inst.kind {
            InstKind::Call(callee) => Some(callee),
            _ => None,
        })
    }

    /// Whether it uses the result of an atomic that other work-groups can reach.
    pub fn uses_shared_atomics(&self) -> bool {
        let is_shared = |inst: &&Inst| match inst.kind {
            InstKind::Atomic { space, .. } => space != AddressSpace::Local,
            _ => false,
        };
        let results: FxHashSet<_> =
            self.insts().filter(is_shared).flat_map(|inst| &inst.results).collect();
        let at_ends = self.blocks.iter().flat_map(|block| block.terminator.operands());
        let mut uses = self.insts().flat_map(|inst| &inst.operands).chain(at_ends);
        uses.any(|value| results.contains(value))
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// Empty for a temporary.
    pub name: String,
    pub ty: TypeId,
    /// `Private` or `Local`, unless `global` is set.
    pub space: AddressSpace,
    /// The storage of a `constant` or static variable, which is listed here for the debugger.
    pub global: Option<GlobalId>,
    pub align: u64,
    pub scope: ScopeId,
    pub is_parameter: bool,
    pub span: Span,
}

impl Variable {
    /// Whether it is a private variable that is unset until the function's own statements set it.
    pub fn starts_unset(&self) -> bool {
        self.space == AddressSpace::Private && self.global.is_none() && !self.is_parameter
    }
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub parent: Option<ScopeId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// Of the terminator; for a branch, of its condition.
    pub span: Span,
}
