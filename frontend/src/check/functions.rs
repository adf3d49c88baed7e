//! Declarations and definitions of functions.

use std::sync::Arc;

use oclemu_ir::{Type, TypeId};
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast::{self, Declarator, Derived, FunctionDefinition, Name, StmtId, StmtKind};

use super::attributes::Attributes;
use super::scopes::Namespace;
use super::specifiers::Specified;
use super::statements::Flow;
use super::{Checked, Checker};
use crate::typed::{Alias, Body, Entity, Function, FunctionRef, Qualified, Storage, Traits, VOID};

/// Each declaration and call of a name goes through all of its functions.
const MOST_OVERLOADS: usize = 1024;

pub(super) struct Signature {
    pub name: Name,
    pub returns: TypeId,
    pub parameters: Vec<Parameter>,
    pub attributes: Attributes,
}

pub(super) struct Parameter {
    pub name: Option<Name>,
    pub ty: Qualified,
    /// The typedef that its specifiers name, and how many pointers its declarator adds.
    pub spelling: Option<(Symbol, usize)>,
    /// That of the type in its specifiers.
    pub alias: Option<Alias>,
    /// Whether it is written as an array.
    pub is_array: bool,
    pub span: Span,
}

impl Checker<'_> {
    pub(super) fn function_declaration(
        &mut self,
        specified: &Specified,
        declarator: &Declarator,
    ) -> Checked<()> {
        if declarator.name.is_some_and(|name| &self.names[name.symbol] == "printf") {
            return Ok(());
        }
        let signature = self.signature(specified, declarator)?;
        self.declare_function(specified, &signature).map(drop)
    }

    pub(super) fn function_definition(&mut self, definition: &FunctionDefinition) -> Checked<()> {
        let declared = self.specifiers(&definition.specifiers, false).and_then(|specified| {
            let signature = self.signature(&specified, &definition.declarator)?;
            Ok((self.declare_function(&specified, &signature)?, signature))
        });
        let (function, signature) = declared.inspect_err(|_| {
            definition.declarator.name.inspect(|&name| self.bind(name, Entity::Invalid));
        })?;
        let name = signature.name;
        if self.tables[function].body.is_some() {
            return self.redefinition(name, self.tables[function].span);
        }
        if signature.returns != VOID {
            self.require_complete(signature.returns, name.span, "the result")?;
        }

        let body = self.function_body(
            Flow::in_function(function),
            definition.span,
            definition.body,
            |this| {
                signature.parameters.iter().for_each(|parameter| this.define_parameter(parameter));
            },
        );
        let entry = &mut self.tables.functions[function.index()];
        (entry.span, entry.body, entry.definition) =
            (name.span, Some(Arc::new(body)), Some(function));
        self.tables.definitions.push(function);
        Ok(())
    }

    /// `receive` defines the parameters.
    pub(super) fn function_body(
        &mut self,
        flow: Flow,
        span: Span,
        block: StmtId,
        receive: impl FnOnce(&mut Self),
    ) -> Body {
        let block = &self.ast[block];
        let StmtKind::Block { body: stmts, close } = &block.kind else {
            unreachable!("the body of a function is a block")
        };
        self.body = Body { span: block.span, close: *close, ..Body::default() };
        self.flow = flow;
        // The parameters and the outermost block share their names, but a debugger sees two scopes.
        self.in_scope(span, |this| {
            receive(this);
            this.add_scope(block.span);
            this.statements(stmts);
        });
        self.check_jumps();
        self.flow.function.inspect(|&function| self.review_function(function));
        self.flow = Flow::default();
        std::mem::take(&mut self.body)
    }

    pub(super) fn define_parameter(&mut self, parameter: &Parameter) {
        let Parameter { name, ty, span, .. } = *parameter;
        let span = name.map_or(span, |name| name.span);
        let variable = self.add_variable(name, ty, self.align_of(ty), span);
        self.body.variables[variable.index()].is_parameter = true;
        self.flow.array_parameters.extend(parameter.is_array.then_some(variable));
        match name {
            Some(name) => self.review_name(name),
            None => self.warn(
                "c2x-extensions",
                span,
                "only C23 lets a parameter go without a name here",
            ),
        }
        let is_valid = self.require_storable(ty, span).is_ok();
        if let Some(name) = name.filter(|&name| self.require_new(name).is_ok()) {
            let object = Entity::Object { storage: Storage::Variable(variable), ty, value: None };
            self.bind(name, if is_valid { object } else { Entity::Invalid });
        }
    }

    fn signature(&mut self, specified: &Specified, declarator: &Declarator) -> Checked<Signature> {
        let (Some(name), Some(&Derived::Function(list))) =
            (declarator.name, declarator.derived.first())
        else {
            return self.fail(declarator.span, "expected `;` after this declarator");
        };
        let (returns, attributes) = self.declarator(specified, declarator, 1)?;
        if specified.storage == Some(ast::Storage::Typedef) {
            return self.fail(name.span, "a function definition cannot be a typedef");
        }
        if returns.space.is_some() {
            return self.fail(name.span, "the result of a function cannot have an address space");
        }
        self.require_half_enabled(returns.ty, name.span)?;
        if matches!(self.kind(returns.ty), Type::Array { .. } | Type::Image(..) | Type::Sampler)
            || self.is_pipe_or_block(returns.ty)
        {
            return self
                .fail(name.span, format!("a function cannot return {}", self.quote(returns.ty)));
        }
        let parameters = self.parameters(list, name.span)?;
        Ok(Signature { name, returns: returns.ty, parameters, attributes })
    }

    pub(super) fn parameters(
        &mut self,
        list: ast::ParametersId,
        span: Span,
    ) -> Checked<Vec<Parameter>> {
        if self.ast[list].is_variadic {
            return self.fail(span, "variadic functions are not allowed in OpenCL C");
        }

        let checked: Vec<_> = self.ast[list].list.iter().map(|it| self.parameter(it)).collect();
        let mut parameters = checked.into_iter().collect::<Checked<Vec<_>>>()?;
        if matches!(parameters[..], [Parameter { name: None, ty: Qualified { ty: VOID, .. }, .. }])
        {
            parameters.clear();
        }
        let is_barred =
            |it: &&Parameter| it.ty.ty == VOID || self.tables.blocks.contains_key(&it.ty.ty);
        if let Some(&Parameter { ty, span, .. }) = parameters.iter().find(is_barred) {
            return self.fail(span, format!("a parameter cannot have type {}", self.quote(ty.ty)));
        }
        Ok(parameters)
    }

    fn parameter(&mut self, parameter: &ast::TypeName) -> Checked<Parameter> {
        let ast::TypeName { specifiers, declarator, span } = parameter;
        self.review_parameter_tags(specifiers);
        let specified = self.plain_specifiers(specifiers, "a parameter")?;
        let (mut ty, _) = self.declarator(&specified, declarator, 0)?;
        let is_array = matches!(self.kind(ty.ty), Type::Array { .. });
        if let Type::Array { element, .. } = self.kind(ty.ty) {
            // Unlike a pointer, an array parameter does not default to the generic space.
            let space = ty.space.unwrap_or(oclemu_ir::AddressSpace::Private);
            ty = self.pointer_to(element, space, ty.qualifiers).into();
            if let Some(Derived::Array(qualifiers, _)) = declarator.derived.first() {
                ty = self.qualify(ty, qualifiers)?;
            }
        }
        self.require_no_space(ty, *span, "a parameter")?;
        self.require_half_enabled(ty.ty, *span)?;
        let is_plain =
            !matches!(self.kind(specified.ty.ty), Type::Pointer { .. } | Type::Array { .. });
        let spelling =
            specified.spelling.filter(|_| is_plain).map(|it| (it, declarator.derived.len()));
        Ok(Parameter {
            name: declarator.name,
            ty,
            spelling,
            alias: specified.ty.alias,
            is_array,
            span: *span,
        })
    }

    fn declare_function(
        &mut self,
        specified: &Specified,
        signature: &Signature,
    ) -> Checked<FunctionRef> {
        let name = signature.name;
        let previous = match self.scopes.find(name.symbol, Namespace::Ordinary).map(|it| it.entity)
        {
            Some(Entity::Function(previous)) => Some(previous),
            _ => self.require_new(name).map(|()| None)?,
        };
        let is_external = !specified.is_inline || specified.storage == Some(ast::Storage::Extern);
        let traits = Traits { has_external_definition: is_external, ..Traits::default() };
        let new = Function {
            name: name.symbol,
            span: name.span,
            unit: self.unit,
            returns: signature.returns,
            parameters: signature.parameters.iter().map(|parameter| parameter.ty.ty).collect(),
            is_static: specified.storage == Some(ast::Storage::Static),
            is_inline: specified.is_inline,
            is_overloadable: signature.attributes.is_overloadable,
            traits: traits.union(signature.attributes.traits),
            previous_overload: previous,
            kernel: None,
            body: None,
            definition: None,
        };
        let function = match self.redeclared(&new)? {
            Some(function) => {
                let old = &mut self.tables.functions[function.index()];
                old.is_inline |= new.is_inline;
                old.traits = old.traits.union(new.traits);
                function
            }
            None if self.overloads(previous).count() >= MOST_OVERLOADS => {
                let message = format!("this name exceeds the limit of {MOST_OVERLOADS} overloads");
                return self.fail(name.span, message);
            }
            None => {
                self.tables.functions.push(new);
                let function = FunctionRef::new(self.tables.functions.len() - 1);
                self.bind(name, Entity::Function(function));
                function
            }
        };
        self.describe_kernel(function, specified, signature)?;
        Ok(function)
    }

    pub(super) fn overloads(&self, last: Option<FunctionRef>) -> impl Iterator<Item = FunctionRef> {
        std::iter::successors(last, |&function| self.tables[function].previous_overload)
    }

    /// The earlier declaration of the same function, if there is one.
    fn redeclared(&mut self, new: &Function) -> Checked<Option<FunctionRef>> {
        let has_same_parameters = |old: &Function| {
            let pairs = || old.parameters.iter().zip(&new.parameters);
            old.parameters.len() == new.parameters.len()
                && pairs().all(|(&a, &b)| self.are_compatible(a, b))
        };
        let is_same = |old: &Function| {
            has_same_parameters(old) || !(old.is_overloadable || new.is_overloadable)
        };
        let Some(found) =
            self.overloads(new.previous_overload).find(|&it| is_same(&self.tables[it]))
        else {
            return Ok(None);
        };
        let (old, name) = (&self.tables[found], &self.names[new.name]);
        if !has_same_parameters(old) || !self.are_compatible(old.returns, new.returns) {
            return self.clash(new.span, format!("conflicting types for `{name}`"), old.span);
        }
        if new.is_static && !old.is_static {
            let message = format!("static declaration of `{name}` follows a non-static one");
            return self.clash(new.span, message, old.span);
        }
        Ok(Some(found))
    }
}
