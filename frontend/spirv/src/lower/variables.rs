//! Variables, scopes and the places where a debugger stops.

use oclemu_ir::{AddressSpace, InstKind, Scope, ScopeId, Value, VariableId};
use oclemu_source::{FileId, Span};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::memory::{Address, Pointee};
use super::{Lowerer, one};
use crate::binary::{Id, Instruction};
use crate::debug::{DebugOp, DebugScope, Declaration, MAX_CHAIN, Part};
use crate::error::{Result, ensure};
use crate::executable::NamedValue;
use crate::types::{Kind, Type};

/// A larger variable that lives in no memory is not shown.
const MAX_DESCRIBED_BYTES: u64 = 1024;

#[derive(Default)]
pub(super) struct Variables {
    /// Whether the function has no lines, so that a debugger steps its listing.
    pub is_listed: bool,
    /// The line of the last stop in this block.
    pub last_stop: Option<(FileId, u32)>,
    pub results: Vec<NamedValue>,
    scopes: FxHashMap<DebugScope, ScopeId>,
    /// The variables that hold what `DebugValue` says, by their declaration and inlined call.
    described: FxHashMap<(Id, Id), VariableId>,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn variable(&mut self, inst: &Instruction) -> Result<()> {
        let object = self.pointee_type(inst.ty)?;
        let (address, pointee) = self.declare(inst, object)?;
        if inst.operands.len() > 1 {
            let values = self.typed(inst, 1, object)?;
            self.store_hidden(address, object, &values);
        }
        self.define(inst, one(address), pointee)
    }

    /// A private variable that has the name of the instruction's result.
    pub(super) fn declare(
        &mut self,
        inst: &Instruction,
        object: &'a Type,
    ) -> Result<(Value, Pointee<'a>)> {
        ensure!(!matches!(object.kind, Kind::Unsized), "this variable has no size");
        let id = self.builder.hidden_variable(object.ir, object.align);
        let variable = &mut self.builder.function.variables[id.index()];
        variable.is_parameter = inst.op == Op::FunctionParameter && self.variables.is_listed;
        variable.scope = ScopeId((!variable.is_parameter).into());
        if self.variables.is_listed {
            variable.name = self.unit.listing.name(inst.id);
        }
        Ok((self.builder.address(id), Pointee::of_variable(object, id)))
    }

    pub(super) fn start_lifetime(&mut self, inst: &Instruction) -> Result<()> {
        if let Some(variable) = self.operand(inst, 0)?.pointee.variable {
            self.builder.emit(InstKind::Declare(variable), &[], &[]);
        }
        Ok(())
    }

    /// Takes the span of an instruction, and lets a debugger stop if it starts a line.
    pub(super) fn arrive_at(&mut self, inst: &Instruction) {
        let place = self.unit.places.place(inst.index);
        if let Some((span, scope)) = place.stop.filter(|&(span, _)| self.does_something(inst, span))
        {
            let line = self.output.sources.line(span);
            if std::mem::replace(&mut self.variables.last_stop, line) != line {
                let scope = self.scope(scope, 0);
                self.builder.span = span;
                self.builder.emit(InstKind::Statement(scope), &[], &[]);
            }
        }
        self.builder.span = place.span;
    }

    fn does_something(&self, inst: &Instruction, span: Span) -> bool {
        match inst.op {
            Op::Variable | Op::Phi | Op::LifetimeStart | Op::LifetimeStop | Op::Nop => false,
            Op::LoopMerge | Op::SelectionMerge => false,
            Op::Branch if !self.variables.is_listed => {
                let text = self.output.sources.snippet(span);
                ["break", "continue", "goto", "return"].iter().any(|word| text.starts_with(word))
            }
            _ => true,
        }
    }

    /// An inlined function's scope lies in that of its call, so the caller's variables stay visible.
    fn scope(&mut self, scope: DebugScope, depth: usize) -> ScopeId {
        if let Some(&known) = self.variables.scopes.get(&scope) {
            return known;
        }
        let debug = self.unit.debug();
        let parent = debug.block_parent(scope.id).map(|id| DebugScope { id, ..scope });
        let parent = parent.or_else(|| Some(debug.call_site(scope.inlined_at)?.1));
        let Some(parent) = parent.filter(|_| depth < MAX_CHAIN) else { return ScopeId(1) };
        let parent = Some(self.scope(parent, depth + 1));
        let function = &mut self.builder.function;
        function.scopes.push(Scope { parent, span: function.span });
        let id = ScopeId::new(function.scopes.len() - 1);
        self.variables.scopes.insert(scope, id);
        id
    }

    /// Follows a `DebugDeclare` or a `DebugValue`.
    pub(super) fn describe_variable(&mut self, inst: &Instruction) -> Option<()> {
        let debug = self.unit.debug();
        let entry = debug.decode(inst)?;
        let (DebugOp::DebugDeclare | DebugOp::DebugValue, &[id, value, expression, ..]) =
            (entry.op, entry.operands)
        else {
            return None;
        };
        let (declaration, place) = (debug.local_variable(id)?, self.unit.places.place(inst.index));
        let scope = DebugScope { id: declaration.scope, ..place.scope };
        if entry.op == DebugOp::DebugDeclare {
            let variable = self.available(value)?.pointee.variable?;
            let stored = self.builder.function.variables[variable.index()].ty;
            let unit = (self.unit_index, self.unit);
            let ty = match debug.part(expression) {
                Part::Whole => self.output.shown_type(unit, declaration.ty, stored),
                Part::Pointer => self.output.shown_reference(unit, declaration.ty, stored)?,
                Part::From(_) | Part::Derived => return None,
            };
            self.builder.function.variables[variable.index()].ty = ty;
            // Only unoptimised code still has a declaration where the source has it.
            let is_reached = self.optimised.is_none()
                && !declaration.is_parameter
                && declaration.position.line > 0;
            self.name_variable(variable, &declaration, scope);
            if is_reached {
                self.builder.emit(InstKind::Declare(variable), &[], &[]);
            }
            return Some(());
        }
        // A debugger does not stop in library code that was inlined.
        if scope.inlined_at != 0
            && self.unit.places.is_library(self.output.sources, declaration.position)
        {
            return None;
        }
        let variable = match self.variables.described.get(&(id, scope.inlined_at)) {
            Some(&variable) => variable,
            None => {
                let ty = self.output.declared_type((self.unit_index, self.unit), declaration.ty);
                let ty = ty.filter(|&ty| self.output.types.size(ty) <= MAX_DESCRIBED_BYTES)?;
                let variable = self.builder.hidden_variable(ty, self.output.types.align(ty));
                self.name_variable(variable, &declaration, scope);
                self.builder.emit(InstKind::Declare(variable), &[], &[]);
                *self.variables.described.entry((id, scope.inlined_at)).or_insert(variable)
            }
        };
        if self.keep_value(variable, value, debug.part(expression)).is_none() {
            self.builder.emit(InstKind::Declare(variable), &[], &[]);
        }
        Some(())
    }

    fn keep_value(&mut self, variable: VariableId, id: Id, part: Part) -> Option<()> {
        let offset = match part {
            Part::Whole => 0,
            Part::From(offset) => offset,
            Part::Pointer | Part::Derived => return None,
        };
        let is_number = self.unit.binary.definition(id)?.op == Op::Constant;
        let value = if is_number { self.value(id).ok()? } else { self.available(id)?.clone() };
        let size = self.output.types.size(self.builder.function.variables[variable.index()].ty);
        // Keeping the address of a variable would keep that variable in memory.
        if offset + value.ty.size > size || value.pointee.space == Some(AddressSpace::Private) {
            return None;
        }
        let pointer = self.builder.address(variable);
        let address = Address::new(self.offset_bytes(pointer, offset), AddressSpace::Private, 1);
        self.store_value(&address, value.ty, &value.values);
        Some(())
    }

    fn name_variable(&mut self, id: VariableId, declaration: &Declaration, scope: DebugScope) {
        let is_parameter = declaration.is_parameter && scope.inlined_at == 0;
        let scope = if is_parameter { ScopeId(0) } else { self.scope(scope, 0) };
        let span =
            self.unit.places.declared(self.output.sources, declaration.position, &declaration.name);
        let function = &mut self.builder.function;
        let variable = &mut function.variables[id.index()];
        variable.name.clone_from(&declaration.name);
        (variable.scope, variable.is_parameter) = (scope, is_parameter);
        variable.span = span.unwrap_or(function.span);
    }

    /// In a listing, notes an instruction's result for the debugger.
    pub(super) fn name_result(&mut self, inst: &Instruction) -> Option<()> {
        let result =
            self.available(inst.id).filter(|it| self.variables.is_listed && it.ty.count > 0)?;
        if result.pointee.variable.is_none() {
            let name = self.unit.listing.name(inst.id);
            let (ty, values, span) = (result.ty.ir, result.values.clone(), self.builder.span);
            let is_parameter = inst.op == Op::FunctionParameter;
            result.ty.shape()?;
            self.variables.results.push(NamedValue { name, ty, values, span, is_parameter });
        }
        Some(())
    }
}
