//! Joins the routines into one plan: their steps, their registers and the inputs that they share.
//!
//! No function calls itself, so a routine can keep its values in fixed registers. They lie above
//! those of all that it calls, and routines that are never active together use the same ones.

use oclemu_ir::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Class, Input, PlanParts, Register, RoutineId, SiteId, Step, StepKind};

/// For each class, a number of registers.
pub type Depth = [usize; 4];

/// How to call a routine that has been scheduled.
pub struct Signature {
    pub routine: RoutineId,
    /// `None` for a parameter that it does not read.
    pub parameters: Vec<Option<Register>>,
    /// Empty if it never returns.
    pub results: Vec<Register>,
    /// The registers that it and its callees use.
    pub depth: Depth,
}

pub struct Linker {
    pub parts: PlanParts,
    pub signatures: FxHashMap<FunctionId, Signature>,
    /// The routines that use the result of an atomic, themselves or through a call.
    pub polling: FxHashSet<FunctionId>,
    /// For each function, whether a variable of it is in memory.
    pub has_memory: Vec<bool>,
    stacks: [Vec<Register>; 4],
    inputs: FxHashMap<Input, Register>,
}

impl Linker {
    pub fn new(mut parts: PlanParts, polling: FxHashSet<FunctionId>, routines: usize) -> Self {
        if routines > 1 {
            // The kernel comes last, and sets the target.
            let (operands, results) = Default::default();
            let kind = StepKind::Jump { target: 0 };
            parts.steps.push(Step { kind, operands, results, site: SiteId(0) });
        }
        Self {
            has_memory: vec![false; parts.first_slots.len()],
            parts,
            signatures: FxHashMap::default(),
            polling,
            stacks: Default::default(),
            inputs: FxHashMap::default(),
        }
    }

    /// A register that no other routine uses.
    pub fn new_register(&mut self, class: Class) -> Register {
        self.parts.registers.push(class);
        Register::new(self.parts.registers.len() - 1)
    }

    /// The lowest register of this class above `depth`, which then includes it.
    pub fn push_register(&mut self, class: Class, depth: &mut Depth) -> Register {
        let index = depth[class as usize];
        depth[class as usize] += 1;
        if index == self.stacks[class as usize].len() {
            let register = self.new_register(class);
            self.stacks[class as usize].push(register);
        }
        self.stacks[class as usize][index]
    }

    /// The registers that calls of these routines may overwrite.
    pub fn depth_of(&self, callees: impl Iterator<Item = FunctionId>) -> Depth {
        callees.fold(Depth::default(), |depth, callee| {
            let other = self.signatures[&callee].depth;
            std::array::from_fn(|class| depth[class].max(other[class]))
        })
    }

    /// The register of an input. A variable stays in memory if its address is one.
    pub fn input(&mut self, input: Input, class: Class) -> Register {
        if let Some(&register) = self.inputs.get(&input) {
            return register;
        }
        if let Input::Slot(slot, _) = input {
            let slot = &mut self.parts.slots[slot.index()];
            slot.in_memory = true;
            self.has_memory[slot.function.index()] = true;
        }
        let register = self.new_register(class);
        self.inputs.insert(input, register);
        self.parts.inputs.push((register, input));
        register
    }
}
