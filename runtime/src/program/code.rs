//! A built program's kernels, each made ready when it is first needed.

use std::sync::{Arc, OnceLock};

use oclemu_frontend::Program;
use oclemu_interp::{Kernel, ProgramMemory};
use oclemu_ir::cfg::Order;
use oclemu_ir::{AddressSpace, FunctionId, Inst, InstKind, Module, Parameter, Scalar, Type};

use crate::{Platform, with_large_stack};

pub(crate) struct Code {
    pub program: Arc<Program>,
    memory: Arc<ProgramMemory>,
    entries: Vec<OnceLock<Entry>>,
}

/// A kernel that can be launched, and the memory that its own variables take.
pub(crate) struct Entry {
    pub kernel: Arc<Kernel>,
    pub local_bytes: u64,
    pub private_bytes: u64,
    /// The most instructions that a work-item can run, if the kernel has no loop.
    pub most_instructions: Option<u64>,
    /// Whether it may come by an address that is not one of its pointer arguments.
    pub may_follow_pointers: bool,
}

impl Code {
    pub fn new(program: Arc<Program>) -> Arc<Self> {
        let entries = program.kernels().iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self { program, memory: ProgramMemory::fresh(), entries })
    }

    /// The same for one more device, which has program-scope variables of its own.
    pub fn for_another_device(self: &Arc<Self>) -> Arc<Self> {
        if self.global_variable_bytes() == 0 {
            self.clone()
        } else {
            Self::new(self.program.clone())
        }
    }

    /// The index here of another build's kernel, if its parameters are the same in both.
    pub fn counterpart(&self, other: &Self, index: usize) -> Option<usize> {
        if Arc::ptr_eq(&self.program, &other.program) {
            return Some(index);
        }
        let own = self.program.find_kernel(&other.program.kernels()[index].name)?;
        let parameters = |code: &Self, index: usize| {
            let (types, kernel) = (code.program.types(), &code.program.kernels()[index]);
            Vec::from_iter(
                kernel.parameters.iter().map(|it| (types.name(it.ty), types.size(it.ty))),
            )
        };
        (parameters(self, own) == parameters(other, index)).then_some(own)
    }

    pub fn kernel_names(&self) -> Vec<&str> {
        self.program.kernels().iter().map(|kernel| kernel.name.as_str()).collect()
    }

    pub fn has_parameter_info(&self) -> bool {
        self.program.options().any(|options| options.kernel_arg_info)
    }

    pub fn entry(&self, index: usize) -> &Entry {
        let lower = || {
            let module = Platform::get().device.module(&self.program, index);
            Entry {
                local_bytes: variable_bytes(&module, AddressSpace::Local),
                private_bytes: variable_bytes(&module, AddressSpace::Private),
                most_instructions: most_instructions(&module),
                may_follow_pointers: may_follow_pointers(&module),
                kernel: Kernel::new(module, self.memory.clone()),
            }
        };
        self.entries[index].get_or_init(|| with_large_stack(lower))
    }

    pub fn global_variable_bytes(&self) -> usize {
        let globals = self.program.globals().iter().filter(|it| it.space == AddressSpace::Global);
        globals.map(|global| self.program.types().size(global.ty) as usize).sum()
    }
}

fn variable_bytes(module: &Module, space: AddressSpace) -> u64 {
    let variables = module.functions.iter().flat_map(|function| &function.variables);
    let sizes = variables.filter(|it| it.space == space).map(|it| module.types.size(it.ty));
    sizes.fold(0, u64::saturating_add)
}

fn may_follow_pointers(module: &Module) -> bool {
    let is_wide = |ty: Scalar| ty.bytes() == 8 && !ty.is_float();
    let may_hold_one = |parameter: &Parameter| match module.types[parameter.ty] {
        Type::Pointer { .. } | Type::Image(..) => false,
        _ => module.types.values(parameter.ty).is_none_or(|(ty, _)| is_wide(ty)),
    };
    let may_fetch_one = |inst: &Inst| match inst.kind {
        InstKind::Load(access) => {
            access.space != AddressSpace::Private && (access.aggregate || is_wide(access.ty))
        }
        InstKind::Atomic { ty, .. } => is_wide(ty),
        _ => false,
    };
    module.enqueues.is_some()
        || module.kernel.parameters.iter().any(may_hold_one)
        || module.functions.iter().flat_map(|function| function.insts()).any(may_fetch_one)
}

/// Gives up on a long kernel.
fn most_instructions(module: &Module) -> Option<u64> {
    const LONG: u64 = 2000;
    if module.enqueues.is_some() {
        return None;
    }
    let (mut count, mut called): (u64, Vec<FunctionId>) = (0, vec![module.entry]);
    while let Some(id) = called.pop() {
        let function = &module.functions[id.index()];
        for inst in function.insts() {
            count += 1;
            match inst.kind {
                _ if count > LONG => return None,
                InstKind::AsyncCopy { .. } => return None,
                InstKind::Call(callee) => called.push(callee),
                _ => {}
            }
        }
        let order = Order::of(function);
        if order.blocks.iter().any(|&block| order.is_header(block)) {
            return None;
        }
    }
    Some(count)
}
