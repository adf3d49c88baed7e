//! What a debugger asks of a program: its functions, its macros, and new expressions in its scopes.

use std::sync::Arc;

use oclemu_ir::{AddressSpace, Function, FunctionId, Module, ScopeId, TypeId, Types, VariableId};
use oclemu_preprocess::MacroDefinition;
use oclemu_source::Span;

use crate::Program;

/// A function that the program defines.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub name: String,
    pub is_kernel: bool,
    /// Of the name, as in [`Function::span`].
    pub span: Span,
    pub body: Span,
    /// Such as `float horner(float x, int n)`.
    pub signature: String,
    /// Each place where a debugger can stop.
    pub statements: Vec<Span>,
    /// Whether it is a kernel, or a kernel calls it, directly or not.
    pub is_reached: bool,
}

/// A place in a module, which decides what names and macros mean.
#[derive(Clone, Copy, Debug)]
pub struct Stop<'a> {
    pub module: &'a Module,
    pub function: FunctionId,
    pub scope: ScopeId,
    pub at: Span,
}

/// An expression, as a function to add to a module.
#[derive(Clone, Debug)]
pub struct Expression {
    /// The functions that it calls and the module lacks, then its own. Their ids follow those of
    /// the module.
    pub functions: Vec<Function>,
    /// Its function takes the address of each of these variables of the stop's function, and then
    /// a `generic` pointer.
    pub variables: Vec<VariableId>,
    /// Those of the module, and any that the expression made.
    pub types: Arc<Types>,
    pub ty: TypeId,
    /// If set, the function returns the address of an object in this space. If not, it stores the
    /// value, if there is one, through its last parameter.
    pub place: Option<AddressSpace>,
    /// Whether it assigns, or calls a function that could.
    pub has_effects: bool,
}

impl Program {
    /// In the order of their definitions.
    pub fn functions(&self) -> Vec<FunctionInfo> {
        todo!()
    }

    /// The definition of a macro that is in force at a place.
    pub fn macro_at(&self, _name: &str, _at: Span) -> Option<MacroDefinition> {
        todo!()
    }

    /// Compiles an expression as if it were written at a stop. It may assign to a `const` variable.
    pub fn compile_expression(&self, _stop: Stop, _text: &str) -> Result<Expression, String> {
        todo!()
    }

    /// Reads a type name as if it were written at a stop.
    pub fn compile_type(&self, _stop: Stop, _text: &str) -> Result<(Arc<Types>, TypeId), String> {
        todo!()
    }
}
