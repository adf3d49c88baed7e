//! What a debugger asks of a program: its functions, its macros, and new expressions in its scopes.

use std::sync::Arc;

use oclemu_ir::{AddressSpace, Function, FunctionId, Module, ScopeId, TypeId, Types, VariableId};
use oclemu_preprocess::{MacroDefinition, preprocess_fragment};
use oclemu_source::{Diagnostic, Interner, Span};
use oclemu_syntax::ast::{Argument, Ast};

use crate::check::{Checker, Surroundings, is_library_type};
use crate::lower::{Numbering, lower_expression};
use crate::typed::{Body, Declared, Entity, ExprKind, FunctionRef, Stmt, Tables};
use crate::{Program, link};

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

impl FunctionInfo {
    /// A name of C++ may be given without its outer scopes, and without template arguments.
    pub fn is_named(&self, name: &str) -> bool {
        let mut depth = 0;
        let is_outside = |&letter: &char| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            depth == 0 && letter != '>'
        };
        let plain: String = self.name.chars().filter(is_outside).collect();
        let outer = [&self.name, &plain].map(|full| full.strip_suffix(name));
        outer.into_iter().flatten().any(|outer| outer.is_empty() || outer.ends_with("::"))
    }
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

/// What a user typed, parsed at a stop.
struct Typed {
    ast: Ast,
    root: Argument,
    names: Interner,
    surroundings: Surroundings,
    numbering: Numbering,
}

impl Program {
    /// In the order of their definitions.
    pub fn functions(&self) -> Vec<FunctionInfo> {
        let reached = link::reached_by_kernels(&self.tables, &self.names).unwrap_or_default();
        let describe = |&id: &FunctionRef| {
            let function = &self.tables[id];
            let body = function.body.as_deref()?;
            Some(FunctionInfo {
                name: self.names[function.name].to_owned(),
                is_kernel: function.kernel.is_some(),
                span: function.span,
                body: body.span,
                signature: self.signature(id, body),
                statements: stops(body),
                is_reached: reached.contains(&id),
            })
        };
        self.tables.definitions.iter().filter_map(describe).collect()
    }

    fn signature(&self, function: FunctionRef, body: &Body) -> String {
        let declare = |ty, name: &str| {
            let ty = self.types().name(ty);
            if ty.ends_with('*') { ty + name } else { format!("{ty} {name}") }
        };
        let parameters = body.variables.iter().filter(|variable| variable.is_parameter);
        let parameters: Vec<_> = parameters.map(|it| declare(it.ty, &it.name)).collect();
        let function = &self.tables[function];
        format!(
            "{}({})",
            declare(function.returns, &self.names[function.name]),
            parameters.join(", ")
        )
    }

    /// The definition of a macro that is in force at a place.
    pub fn macro_at(&self, name: &str, at: Span) -> Option<MacroDefinition> {
        let unit = self.units.iter().find(|unit| unit.macros.covers(at, self.sources()));
        unit.or(self.units.first())?.macros.definition(name, at, self.sources(), &self.names)
    }

    /// Compiles an expression as if it were written at a stop. It may assign to a `const` variable.
    pub fn compile_expression(&self, stop: Stop, text: &str) -> Result<Expression, String> {
        let mut typed = self.parse_at(stop, text)?;
        let Argument::Expr(expr) = typed.root else {
            return Err(format!("`{}` is a type, not a value", text.trim()));
        };
        let mut tables = self.tables.clone();
        let checker = self.checker(&typed, &mut tables);
        let fragment = checker.check_expression(&typed.surroundings, expr).map_err(first_error)?;
        let callees = fragment.body.calls.iter().copied();
        link::reached(&tables, &typed.names, callees).map_err(|error| error.message)?;
        let globals = self.globals().len();
        if fragment
            .body
            .exprs
            .iter()
            .any(|it| matches!(it.kind, ExprKind::Global(id) if id.index() >= globals))
        {
            return Err(
                "a string cannot be used here, since the program has no memory for it".into()
            );
        }

        let (known, numbering) = (typed.numbering.count(), &mut typed.numbering);
        let (function, variables) = lower_expression(&fragment, &tables, numbering);
        let mut functions = numbering.lower_from(known, &tables, &typed.names);
        functions.push(function);
        if functions.iter().any(|function| function.is_too_large) {
            return Err(format!("this exceeds the limit of {} instructions", Function::MAX_SIZE));
        }
        let has_effects = fragment.body.exprs.iter().any(|expr| match &expr.kind {
            ExprKind::Assign { .. } | ExprKind::Update { .. } | ExprKind::Call(..) => true,
            ExprKind::Builtin(builtin) => builtin.may_write(&tables.types),
            _ => false,
        });
        let (ty, place) = (fragment.body[fragment.expr].ty, fragment.place);
        Ok(Expression { functions, variables, types: tables.types, ty, place, has_effects })
    }

    /// Reads a type name as if it were written at a stop.
    pub fn compile_type(&self, stop: Stop, text: &str) -> Result<(Arc<Types>, TypeId), String> {
        let typed = self.parse_at(stop, text)?;
        let Argument::Type(name) = typed.root else {
            return Err(format!("`{}` is not a type", text.trim()));
        };
        let mut tables = self.tables.clone();
        let ty = self.checker(&typed, &mut tables).check_type(&typed.surroundings, name);
        Ok((tables.types, ty.map_err(first_error)?))
    }

    fn checker<'a>(&self, typed: &'a Typed, tables: &'a mut Tables) -> Checker<'a> {
        let unit = self.tables[typed.surroundings.function].unit;
        Checker::new(&typed.ast, &typed.names, tables, self.units[unit].dialect, unit)
    }

    fn parse_at(&self, stop: Stop, text: &str) -> Result<Typed, String> {
        let kernel =
            self.kernels().iter().position(|kernel| kernel.span == stop.module.kernel.span);
        let numbering = match kernel {
            Some(kernel) => self.lowered(kernel).numbering.clone(),
            None => self
                .block_numbering(stop.module.kernel.span)
                .ok_or("the stop is in another program")?,
        };
        let function = numbering.function(stop.function).ok_or("the stop is in no function")?;
        let surroundings = Surroundings { function, names: self.names_at(function, stop) };
        let unit = &self.units[self.tables[function].unit];

        let (mut sources, mut names) = (self.sources().as_ref().clone(), self.names.clone());
        let text = &self.in_opencl_c(text, &surroundings.names);
        let tokens = preprocess_fragment(text, &unit.macros, stop.at, &mut sources, &mut names);
        if tokens.diagnostics.iter().any(Diagnostic::is_error) {
            return Err(first_error(tokens.diagnostics));
        }
        let is_type = |name: &str| {
            let is_named = |it: &&Declared| {
                &self.names[it.name] == name && !matches!(it.entity, Entity::Tag(_))
            };
            match surroundings.names.iter().rfind(is_named) {
                Some(declared) => matches!(declared.entity, Entity::Typedef(_)),
                None => is_library_type(name, unit.dialect.version),
            }
        };
        let parsed = oclemu_syntax::parse_fragment(&tokens, &sources, &mut names, &is_type);
        let (ast, root) = parsed.map_err(first_error)?;
        Ok(Typed { ast, root, names, surroundings, numbering })
    }

    /// The names in force at a stop, where a later one hides an earlier one. As in gdb, a variable
    /// can be named before its declaration, if that hides nothing.
    fn names_at(&self, function: FunctionRef, stop: Stop) -> Vec<Declared> {
        let function = &self.tables[function];
        let outermost = self.units[function.unit].declared.iter().copied();
        let Some(body) = function.body.as_deref() else { return outermost.collect() };
        let parent = |scope: &ScopeId| body.scopes.get(scope.index())?.parent;
        let open: Vec<_> = std::iter::successors(Some(stop.scope), parent).collect();
        let inner =
            body.declared.iter().filter(|(scope, _)| open.contains(scope)).map(|&(_, it)| it);
        let (later, earlier): (Vec<_>, Vec<_>) =
            inner.partition(|it| self.sources().precedes(stop.at, it.span));
        later.into_iter().chain(outermost).chain(earlier).collect()
    }
}

fn stops(body: &Body) -> Vec<Span> {
    let nested = body.exprs.iter().flat_map(|expr| match &expr.kind {
        ExprKind::Statements(stmts, _) => stmts.as_slice(),
        _ => &[],
    });
    let span = |stmt: &Stmt| if let Stmt::Stop(_, span) = stmt { Some(*span) } else { None };
    body.stmts.iter().chain(nested).filter_map(span).chain([body.close]).collect()
}

fn first_error(diagnostics: Vec<Diagnostic>) -> String {
    let error = diagnostics.into_iter().find(Diagnostic::is_error);
    let words = error.into_iter().flat_map(|error| [error.message].into_iter().chain(error.help));
    words.collect::<Vec<_>>().join("; ")
}
