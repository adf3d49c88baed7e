//! Calls, and the choice among overloads.

use oclemu_builtins::{Argument, Builtin, Call};
use oclemu_ir::TypeId;
use oclemu_source::{Diagnostic, Span};
use oclemu_syntax::ast::{self, Name};
use smallvec::SmallVec;

use super::conversions::{Context, Fit};
use super::expressions::Operand;
use super::scopes::Namespace;
use super::{Checked, Checker, Reported};
use crate::typed::{BuiltinCall, Entity, ExprId, ExprKind, FunctionRef, VOID};

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        callee: ast::ExprId,
        arguments: &[ast::ExprId],
        span: Span,
    ) -> Checked<Operand> {
        let written = &self.ast[self.unparenthesized(callee)];
        let ast::ExprKind::Name(symbol) = written.kind else {
            return self.call_block(callee, arguments, span).map(Operand::from);
        };
        let (name, text) = (Name { symbol, span: written.span }, &self.names[symbol]);
        if let Some(outcome) = self.special_call(text, arguments, span) {
            return outcome;
        }

        let declared = match self.scopes.find(symbol, Namespace::Ordinary).map(|it| it.entity) {
            None => Ok(None),
            Some(Entity::Function(function)) => Ok(Some(function)),
            Some(Entity::Invalid) => Err(Reported),
            Some(Entity::Object { ty, .. }) if self.tables.blocks.contains_key(&ty.ty) => {
                return self.call_block(callee, arguments, span).map(Operand::from);
            }
            Some(_) => self.fail(name.span, format!("`{text}` is not a function here")),
        };
        let builtin = Builtin::find(text).filter(|it| it.since() <= self.dialect.version);
        // Clang lacks these unless the device has the extension, so the name is the program's.
        let builtin = builtin.filter(|it| !(it.is_extension() && self.is_plain_function(declared)));
        let declared = match (declared, builtin) {
            (Ok(None), None) => Err(self.undeclared(name, true)),
            _ => declared,
        };
        let arguments: SmallVec<[_; 4]> = arguments.iter().map(|&it| self.value(it)).collect();
        let arguments = arguments.into_iter().collect::<Checked<Vec<_>>>()?;
        self.call_overload(text, (declared?, builtin), arguments, span).map(Operand::from)
    }

    /// A program's own function wins over a built-in of its name, unless that one fits better and is
    /// no extension.
    pub(super) fn call_overload(
        &mut self,
        name: &str,
        (declared, builtin): (Option<FunctionRef>, Option<Builtin>),
        arguments: Vec<ExprId>,
        span: Span,
    ) -> Checked<ExprId> {
        if let (Some(only), None) = (declared, builtin)
            && self.tables[only].previous_overload.is_none()
        {
            return self.call_function(only, arguments, span);
        }
        let viable: Vec<_> = self
            .overloads(declared)
            .filter_map(|it| Some((it, self.fits(&arguments, &self.tables[it].parameters)?)))
            .collect();
        let best = viable.iter().find(|(function, fits)| {
            viable.iter().all(|(other, others)| other == function || is_better(fits, others))
        });
        match (best, builtin.map(|builtin| self.resolve_builtin(builtin, &arguments, span))) {
            (Some((_, fits)), Some(Ok(call)))
                if !call.is_extension()
                    && self
                        .fits(&arguments, &call.parameters)
                        .is_some_and(|it| is_better(&it, fits)) =>
            {
                self.review_hidden_builtin(declared, span);
                self.call_builtin(name, call, arguments, span)
            }
            (Some(&(function, _)), _) => self.call_function(function, arguments, span),
            (None, Some(Ok(call))) => {
                self.review_hidden_builtin(declared, span);
                self.call_builtin(name, call, arguments, span)
            }
            (None, Some(Err(error))) if declared.is_none() => Err(self.report(*error)),
            (None, _) => {
                let types: Vec<_> =
                    arguments.iter().map(|&it| self.types().name(self.type_of(it))).collect();
                let problem =
                    if viable.is_empty() { "no matching function for" } else { "ambiguous" };
                let error = Diagnostic::error(
                    span,
                    format!("{problem} call to `{name}({})`", types.join(", ")),
                );
                let candidates = self.overloads(declared).take(8).map(|it| self.tables[it].span);
                let error =
                    candidates.fold(error, |error, span| error.with_related(span, "a candidate"));
                Err(self.report(error))
            }
        }
    }

    fn is_plain_function(&self, declared: Checked<Option<FunctionRef>>) -> bool {
        matches!(declared, Ok(Some(function)) if !self.tables[function].is_overloadable)
    }

    /// For a call that goes to a built-in.
    fn review_hidden_builtin(&mut self, declared: Option<FunctionRef>, call: Span) {
        if let Some(function) = declared.filter(|_| self.is_plain_function(Ok(declared))) {
            let name = &self.names[self.tables[function].name];
            let message = format!(
                "this calls the built-in `{name}`, which the program's own function hides in clang"
            );
            self.warn_of_refusal(call, message);
        }
    }

    /// How each argument suits its parameter, if they all do.
    fn fits(&self, arguments: &[ExprId], parameters: &[TypeId]) -> Option<Vec<Fit>> {
        (arguments.len() == parameters.len()).then_some(())?;
        let fits = arguments.iter().zip(parameters).map(|(&value, &ty)| self.fit(value, ty));
        fits.map(|fit| (fit < Fit::OtherSpace).then_some(fit)).collect()
    }

    fn pass(&mut self, arguments: &mut [ExprId], parameters: &[TypeId]) -> Checked<()> {
        let mut outcome = Ok(());
        for (argument, &ty) in arguments.iter_mut().zip(parameters) {
            let converted = self
                .require_complete(ty, self.span_of(*argument), "the parameter")
                .and_then(|()| self.convert_implicitly(*argument, ty, Context::Passing));
            outcome = outcome.and(converted.map(|value| *argument = value));
        }
        outcome
    }

    pub(super) fn call_function(
        &mut self,
        function: FunctionRef,
        mut arguments: Vec<ExprId>,
        span: Span,
    ) -> Checked<ExprId> {
        let declared = &self.tables[function];
        let (returns, parameters) =
            (declared.returns, SmallVec::<[_; 8]>::from_slice(&declared.parameters));
        if arguments.len() != parameters.len() {
            let amount = if arguments.len() < parameters.len() { "few" } else { "many" };
            let (name, expected, given) =
                (&self.names[declared.name], parameters.len(), arguments.len());
            let message =
                format!("too {amount} arguments to `{name}`: expected {expected}, have {given}");
            return Err(self.report(
                Diagnostic::error(span, message).with_related(declared.span, "declared here"),
            ));
        }
        self.pass(&mut arguments, &parameters)?;
        if returns != VOID {
            self.require_storable(returns.into(), span)?;
        }
        let call = self.add(ExprKind::Call(function, arguments), returns, span);
        self.note_use(call);
        Ok(call)
    }

    fn resolve_builtin(
        &mut self,
        builtin: Builtin,
        arguments: &[ExprId],
        span: Span,
    ) -> Result<Call, Box<Diagnostic>> {
        let describe =
            |&value: &ExprId| Argument { ty: self.type_of(value), is_null: self.is_null(value) };
        let (arguments, version): (SmallVec<[_; 4]>, _) =
            (arguments.iter().map(describe).collect(), self.dialect.version);
        builtin.resolve(self.types_mut(), &arguments, version).map_err(|mismatch| {
            Box::new(Diagnostic {
                notes: mismatch.notes,
                ..Diagnostic::error(span, mismatch.message)
            })
        })
    }

    fn call_builtin(
        &mut self,
        name: &str,
        mut call: Call,
        mut arguments: Vec<ExprId>,
        span: Span,
    ) -> Checked<ExprId> {
        self.pass(&mut arguments, &call.parameters)?;
        if call.uses_device_queues() {
            call.site = Some(self.device_call(&call, &arguments, span)?);
        }
        self.flow.may_not_end |= name == "__builtin_unreachable";
        if name.starts_with("atom") && call.is_legacy_atomic() {
            self.review_legacy_atomic(name, call.parameters[0], span);
        }
        self.review_memory_order(name, &arguments);
        // Clang folds these, and the library's macros, such as INFINITY, are made of them.
        let folds = (name.starts_with("as_") || name.starts_with("__builtin_"))
            && call.is_pure()
            && arguments.iter().all(|&argument| self.bits(argument).is_some());
        let (ty, is_atomic) = (call.returns, name.starts_with("atom"));
        let id = self.add(
            ExprKind::Builtin(Box::new(BuiltinCall { call, arguments, is_atomic })),
            ty,
            span,
        );
        if folds && let Some([lane]) = self.evaluate(id).as_deref() {
            self.body.exprs[id.index()].kind = ExprKind::Const(lane.bits);
        }
        Ok(id)
    }
}

/// Whether no argument fits worse, and one fits better.
fn is_better(fits: &[Fit], others: &[Fit]) -> bool {
    fits != others && fits.iter().zip(others).all(|(fit, other)| fit <= other)
}
