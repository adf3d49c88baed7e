//! Inserts instructions into a finished function.

use oclemu_ir::{
    Access, AddressSpace, BlockId, Builder, Function, Inst, InstKind, Scalar, ScopeId, Terminator,
    TypeId, Value, Variable, VariableId,
};
use oclemu_source::Span;

/// Wraps a function whose blocks exist. What is inserted gets [`Span::NONE`].
pub(super) fn editor(function: Function) -> Builder {
    Builder { function, block: BlockId(0), span: Span::NONE }
}

/// An access that may carry unset bytes, and so gives no finding.
pub(super) fn access(ty: Scalar, space: AddressSpace) -> Access {
    Access { ty, space, align: 1, aggregate: true }
}

pub(super) trait Edit {
    /// Emits a block anew: `visit` gets its index and each instruction, which it must push again,
    /// and then `None`. It may go on in new blocks, the last of which gets the terminator.
    fn rewrite(&mut self, block: BlockId, visit: impl FnMut(&mut Self, usize, Option<Inst>));
    fn push(&mut self, inst: Inst);
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self));
    fn hidden_variable(&mut self, ty: TypeId, align: u64) -> VariableId;
    fn address(&mut self, variable: VariableId) -> Value;
    /// Reads a hidden `uint`.
    fn get(&mut self, variable: VariableId) -> Value;
    fn set(&mut self, variable: VariableId, value: Value);
    fn set_constant(&mut self, variable: VariableId, number: u32);
}

impl Edit for Builder {
    fn rewrite(&mut self, block: BlockId, mut visit: impl FnMut(&mut Self, usize, Option<Inst>)) {
        let old = &mut self.function.blocks[block.index()];
        let (insts, terminator, span) =
            (std::mem::take(&mut old.insts), old.terminator.clone(), old.span);
        self.block = block;
        for (index, inst) in insts.into_iter().map(Some).chain([None]).enumerate() {
            visit(self, index, inst);
        }
        let last = &mut self.function.blocks[self.block.index()];
        (last.terminator, last.span) = (terminator, span);
    }

    fn push(&mut self, inst: Inst) {
        self.function.blocks[self.block.index()].insts.push(inst);
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (inside, after) = (self.new_block(), self.new_block());
        self.terminate(Terminator::Branch { condition, then: inside, otherwise: after });
        self.block = inside;
        then(self);
        self.terminate(Terminator::Jump(after));
        self.block = after;
    }

    fn hidden_variable(&mut self, ty: TypeId, align: u64) -> VariableId {
        self.function.variables.push(Variable {
            name: String::new(),
            ty,
            space: AddressSpace::Private,
            global: None,
            align,
            scope: ScopeId(0),
            is_parameter: false,
            span: Span::NONE,
        });
        VariableId::new(self.function.variables.len() - 1)
    }

    fn address(&mut self, variable: VariableId) -> Value {
        self.emit(InstKind::VariableAddress(variable), &[], &[Scalar::U64])[0]
    }

    fn get(&mut self, variable: VariableId) -> Value {
        let address = self.address(variable);
        self.load(access(Scalar::U32, AddressSpace::Private), address, 1)[0]
    }

    fn set(&mut self, variable: VariableId, value: Value) {
        let address = self.address(variable);
        self.store(access(Scalar::U32, AddressSpace::Private), address, &[value]);
    }

    fn set_constant(&mut self, variable: VariableId, number: u32) {
        let value = self.constant(Scalar::U32, number.into());
        self.set(variable, value);
    }
}
