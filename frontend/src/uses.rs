//! The types and built-ins that a program uses, from which a caller can tell what it needs of a
//! device.

use oclemu_ir::{AddressSpace, Type, TypeId};
use oclemu_source::Span;
use rustc_hash::FxHashSet;

use crate::Program;
use crate::typed::{Body, Expr, ExprKind};

#[derive(Clone, Debug)]
pub enum Use {
    /// Of a variable, or of a value that is computed or loaded.
    Type(TypeId),
    /// A pointer to global or local memory becomes a generic one.
    GenericPointer,
    /// Each argument has its type, and its value if that is constant.
    Builtin { name: String, arguments: Vec<(TypeId, Option<u64>)> },
}

impl Program {
    /// Visits the uses in every function, called or not. A type comes once, at a declaration if it
    /// has one.
    pub fn visit_uses(&self, mut visit: impl FnMut(Use, Span)) {
        let bodies =
            || self.tables.definitions.iter().filter_map(|&it| self.tables[it].body.as_ref());
        let variables = bodies().flat_map(|body| &body.variables).map(|it| (it.ty, it.span));
        let globals = self.globals().iter().map(|global| (global.ty, global.span));
        // A `half` that is only pointed to is no use of the type, and every literal starts as a
        // `double`.
        let is_value = |it: &&Expr| {
            !matches!(it.kind, ExprKind::Const(_) | ExprKind::Deref(_) | ExprKind::Element { .. })
        };
        let values = bodies().flat_map(|body| &body.exprs).filter(is_value);
        let mut seen = FxHashSet::default();
        for (ty, span) in globals.chain(variables).chain(values.map(|it| (it.ty, it.span))) {
            if seen.insert(ty) {
                visit(Use::Type(ty), span);
            }
        }
        for body in bodies() {
            for expr in &body.exprs {
                self.use_of(body, expr).into_iter().for_each(|used| visit(used, expr.span));
            }
        }
    }

    fn use_of(&self, body: &Body, expr: &Expr) -> Option<Use> {
        let space = |ty| match self.types()[ty] {
            Type::Pointer { space, .. } => Some(space),
            _ => None,
        };
        match &expr.kind {
            ExprKind::Retype(from) if space(expr.ty) == Some(AddressSpace::Generic) => {
                // A conversion between pointers goes by way of their bits.
                let ExprKind::Retype(pointer) = body[*from].kind else { return None };
                matches!(space(body[pointer].ty)?, AddressSpace::Global | AddressSpace::Local)
                    .then_some(Use::GenericPointer)
            }
            ExprKind::Builtin(builtin) => {
                let arguments = builtin.arguments.iter().map(|&argument| match body[argument] {
                    Expr { kind: ExprKind::Const(bits), ty, .. } => (ty, Some(bits)),
                    Expr { ty, .. } => (ty, None),
                });
                let name = builtin.call.builtin.to_string();
                Some(Use::Builtin { name, arguments: arguments.collect() })
            }
            _ => None,
        }
    }
}
