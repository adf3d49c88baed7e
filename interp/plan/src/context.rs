//! What all routines of a kernel share while they are planned.

use std::cell::Cell;

use oclemu_ir::{FunctionId, Module, Type, TypeId, Types, VariableId};

use crate::{PlanParts, Settings, Slot, SlotId};

pub struct Context<'m> {
    pub module: &'m Module,
    pub settings: Settings,
    pub slots: Vec<Slot>,
    first_slots: Vec<SlotId>,
    pub work_left: Cell<usize>,
}

impl<'m> Context<'m> {
    pub fn new(module: &'m Module, settings: Settings, work: usize) -> Self {
        let (mut slots, mut first_slots) = (Vec::new(), Vec::new());
        for (id, function) in (0..).map(FunctionId).zip(&module.functions) {
            first_slots.push(SlotId::new(slots.len()));
            slots.extend(function.variables.iter().enumerate().map(|(index, variable)| Slot {
                function: id,
                variable: VariableId::new(index),
                space: variable.space,
                size: module.types.size(variable.ty),
                granule: largest_scalar(&module.types, variable.ty),
                in_memory: !settings.optimizes() && variable.global.is_none(),
            }));
        }
        Self { module, settings, slots, first_slots, work_left: work.into() }
    }

    pub fn empty_plan(&self) -> PlanParts {
        PlanParts {
            slots: self.slots.clone(),
            first_slots: self.first_slots.clone(),
            links: vec![None; self.module.functions.len()],
            ..PlanParts::default()
        }
    }
}

fn largest_scalar(types: &Types, ty: TypeId) -> u32 {
    match types[ty] {
        Type::Array { element, .. } => largest_scalar(types, element),
        Type::Record(_) => types.align(ty).min(8) as u32,
        _ => types.values(ty).map_or(1, |(scalar, _)| scalar.bytes()),
    }
}
