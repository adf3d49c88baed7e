//! Expressions and type names that a debugger's user types at a stop.

use oclemu_ir::{AddressSpace, TypeId};
use oclemu_source::Diagnostic;
use oclemu_syntax::ast;

use super::statements::Flow;
use super::{Checked, Checker};
use crate::typed::{Body, Declared, ExprId, ExprKind, FunctionRef};

/// The function that a fragment is read in, and the names in force, outermost first.
pub(crate) struct Surroundings {
    pub function: FunctionRef,
    pub names: Vec<Declared>,
}

pub(crate) struct Fragment {
    pub body: Body,
    /// How many of the body's variables are those of the function around it.
    pub outer: usize,
    pub expr: ExprId,
    /// Set if it is an object that has an address.
    pub place: Option<AddressSpace>,
}

impl Checker<'_> {
    pub(crate) fn check_expression(
        mut self,
        surroundings: &Surroundings,
        expr: ast::ExprId,
    ) -> Result<Fragment, Vec<Diagnostic>> {
        self.enter(surroundings);
        let outer = self.body.variables.len();
        let checked = self.inspected(expr);
        self.check_jumps();
        match checked {
            Ok((expr, place)) if self.errors == 0 => {
                Ok(Fragment { body: self.body, outer, expr, place })
            }
            _ => Err(self.diagnostics),
        }
    }

    pub(crate) fn check_type(
        mut self,
        surroundings: &Surroundings,
        ty: ast::TypeNameId,
    ) -> Result<TypeId, Vec<Diagnostic>> {
        self.enter(surroundings);
        self.type_name(ty).map(|ty| ty.ty).map_err(|_| self.diagnostics)
    }

    fn enter(&mut self, surroundings: &Surroundings) {
        surroundings.names.iter().for_each(|&declared| self.scopes.bind(declared));
        self.scopes.open();
        let body = self.tables[surroundings.function].body.as_deref();
        self.body.variables = body.map(|body| body.variables.clone()).unwrap_or_default();
        self.flow = Flow::in_function(surroundings.function);
        self.dialect.has_half = true;
        self.is_fragment = true;
    }

    fn inspected(&mut self, expr: ast::ExprId) -> Checked<(ExprId, Option<AddressSpace>)> {
        let operand = self.operand(expr)?;
        let (ty, span) = (self.type_of(operand.id), self.span_of(operand.id));
        let is_scattered = match self.body[operand.id].kind {
            ExprKind::LanesOfPlace(_, lanes) => self.shape(operand.id).1 > 1 || lanes[0] >= 16,
            _ => false,
        };
        // A temporary would be gone by the time that its address was used.
        let has_temporary =
            self.body.exprs.iter().any(|it| matches!(it.kind, ExprKind::Temporary(..)));
        match operand.object {
            Some(object) if object.is_lvalue && !is_scattered && !has_temporary => {
                self.require_complete(ty, span, "this object")?;
                Ok((operand.id, Some(object.space)))
            }
            Some(_) if self.types().values(ty).is_none() && self.is_complete(ty) => {
                Ok((operand.id, None))
            }
            _ => Ok((self.load(operand)?, None)),
        }
    }
}
