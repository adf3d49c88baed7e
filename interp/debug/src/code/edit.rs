//! Reads and writes the hidden variables that the debugger adds to a function.

use oclemu_ir::{Access, AddressSpace, Builder, Scalar, Value, VariableId};

/// An access that may carry unset bytes, and so gives no finding.
pub(super) fn access(ty: Scalar, space: AddressSpace) -> Access {
    Access { ty, space, align: 1, aggregate: true }
}

pub(super) trait Edit {
    /// Reads a hidden `uint`.
    fn get(&mut self, variable: VariableId) -> Value;
    fn set(&mut self, variable: VariableId, value: Value);
    fn set_constant(&mut self, variable: VariableId, number: u32);
}

impl Edit for Builder {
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
