//! Blocks.
//!
//! OpenCL C lets no block variable change, and passes none to a function, so each call leads to
//! one literal. A literal becomes a function, and its value is a struct of what it captures.

use std::sync::Arc;

use oclemu_ir::{AddressSpace, Field, Qualifiers, Record, RecordId, Type, TypeId, VariableId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, BlockLiteral, Name};
use rustc_hash::FxHashSet;

use super::declarations::ObjectDeclaration;
use super::functions::Parameter;
use super::scopes::Namespace;
use super::statements::Flow;
use super::{Checked, Checker};
use crate::typed::{
    BlockType, Entity, ExprId, ExprKind, Function, FunctionRef, Initializer, Qualified, Storage,
    Traits, VOID,
};

/// A variable of the function around a literal, which the literal names.
#[derive(Clone, Copy)]
struct Capture {
    name: Name,
    variable: VariableId,
    ty: Qualified,
    value: Option<u64>,
    offset: u64,
}

impl Checker<'_> {
    /// The type that a declarator with `^` makes.
    pub(super) fn block_type(
        &mut self,
        returns: TypeId,
        list: ast::ParametersId,
        span: Span,
    ) -> Checked<TypeId> {
        self.require_blocks(span)?;
        let parameters = self.parameters(list, span)?.iter().map(|it| it.ty.ty).collect();
        let ty = self.closure_type(&mut []);
        self.describe_block(ty, BlockType { returns, parameters, function: None });
        Ok(ty)
    }

    /// The variable takes the type of its initialiser.
    pub(super) fn block_variable(&mut self, object: ObjectDeclaration) -> Checked<()> {
        let name = object.name;
        let Some(initializer) = object.initializer else {
            return self.fail(name.span, "a block variable must have an initializer");
        };
        let value = self.value(initializer)?;
        let (ty, declared) = (self.type_of(value), &self.tables.blocks[&object.ty.ty]);
        let fits = |block: &BlockType| {
            (block.returns, &block.parameters) == (declared.returns, &declared.parameters)
        };
        if !self.tables.blocks.get(&ty).is_some_and(fits) {
            let message =
                format!("cannot initialize {} with {}", self.quote(object.ty.ty), self.quote(ty));
            return self.fail(self.span_of(value), message);
        }
        self.require_new(name)?;
        let qualifiers = Qualifiers { is_const: true, ..Qualifiers::NONE };
        let mut ty = Qualified { qualifiers, ..ty.into() };
        let storage = if self.flow.function.is_some() {
            Storage::Variable(self.initialized_variable(name, ty, value))
        } else {
            // There is nothing to capture outside a function.
            let global =
                self.add_global(&self.names[name.symbol], ty.ty, AddressSpace::Constant, name.span);
            self.tables.global_states[global.index()].is_defined = true;
            ty.space = Some(AddressSpace::Constant);
            Storage::Global(global)
        };
        self.bind(name, Entity::Object { storage, ty, value: None });
        Ok(())
    }

    pub(super) fn block_literal(
        &mut self,
        literal: &BlockLiteral,
        expr: ast::ExprId,
    ) -> Checked<ExprId> {
        let span = self.ast[expr].span;
        self.require_blocks(span)?;
        if self.is_fragment {
            return self.fail(span, "an expression cannot define a block");
        }
        let mut captures = self.captures(literal.first, expr)?;
        let ty = self.closure_type(&mut captures);
        let parameters = self.parameters(literal.parameters, span)?;
        let returns =
            (!literal.returns.is_empty()).then(|| self.specifiers(&literal.returns, false));
        let returns = returns.transpose()?.map(|specified| specified.ty.ty);
        let function = self.block_function(literal, ty, &captures, &parameters, returns);
        let (returns, parameters) =
            (self.tables[function].returns, parameters.iter().map(|it| it.ty.ty).collect());
        self.describe_block(ty, BlockType { returns, parameters, function: Some(function) });

        // The copies are made at the caret, so that the lines of the body count only when it runs.
        let read = |capture: &Capture| {
            let place =
                self.add(ExprKind::Variable(capture.variable), capture.ty.ty, literal.name.span);
            (capture.offset, self.value_of(place))
        };
        let initializer =
            Initializer { zero_first: false, values: captures.iter().map(read).collect() };
        let variable = self.add_variable(None, ty.into(), self.types().align(ty), span);
        Ok(self.add(ExprKind::Temporary(variable, Box::new(initializer)), ty, span))
    }

    pub(super) fn call_block(
        &mut self,
        block: ast::ExprId,
        arguments: &[ast::ExprId],
        span: Span,
    ) -> Checked<ExprId> {
        let value = self.value(block)?;
        let Some(&BlockType { function: Some(function), ref parameters, .. }) =
            self.tables.blocks.get(&self.type_of(value))
        else {
            return self.fail(self.ast[block].span, "only a function or a block can be called");
        };
        if arguments.len() != parameters.len() {
            let (expected, given) = (parameters.len(), arguments.len());
            return self.fail(
                span,
                format!(
                    "wrong number of arguments to this block: expected {expected}, have {given}"
                ),
            );
        }
        let arguments = arguments.iter().map(|&argument| self.value(argument));
        let arguments = [Ok(value)].into_iter().chain(arguments).collect::<Checked<_>>()?;
        self.call_function(function, arguments, span)
    }

    fn require_blocks(&mut self, span: Span) -> Checked<()> {
        if self.dialect.is_modern() {
            return Ok(());
        }
        self.fail_with_help(
            span,
            "this version of OpenCL C has no blocks",
            "build with -cl-std=CL2.0",
        )
    }

    /// The variables that some expressions name. One that the literal hides is copied for nothing.
    fn captures(&mut self, first: ast::ExprId, end: ast::ExprId) -> Checked<Vec<Capture>> {
        let (mut captures, mut seen) = (Vec::new(), FxHashSet::default());
        for &ast::Expr { ref kind, span } in &self.ast.exprs[first.0 as usize..end.0 as usize] {
            if let &ast::ExprKind::Name(symbol) = kind
                && seen.insert(symbol)
                && let Some(Entity::Object { storage: Storage::Variable(variable), ty, value }) =
                    self.scopes.find(symbol, Namespace::Ordinary).map(|it| it.entity)
            {
                if matches!(self.kind(ty.ty), Type::Array { .. }) {
                    let message = "capturing an array in a block is not supported; use a pointer";
                    return self.unsupported(span, message);
                }
                if self.tables.blocks.contains_key(&ty.ty) {
                    self.warn_of_refusal(span, "this block captures another block");
                }
                captures.push(Capture {
                    name: Name { symbol, span },
                    variable,
                    ty,
                    value,
                    offset: 0,
                });
            }
        }
        Ok(captures)
    }

    /// Gives each capture its offset.
    fn closure_type(&mut self, captures: &mut [Capture]) -> TypeId {
        let mut record = Record { is_complete: true, align: 1, ..Record::default() };
        for capture in captures {
            let (ty, align) = (capture.ty.ty, self.types().align(capture.ty.ty));
            capture.offset = record.size.next_multiple_of(align);
            (record.size, record.align) =
                (capture.offset + self.types().size(ty), record.align.max(align));
            let name = self.names[capture.name.symbol].to_owned();
            record.fields.push(Field {
                name,
                ty,
                qualifiers: Qualifiers::NONE,
                offset: capture.offset,
            });
        }
        record.size = record.size.next_multiple_of(record.align);
        let id = RecordId::new(self.types().records.len());
        self.types_mut().records.push(record);
        self.intern(Type::Record(id))
    }

    fn describe_block(&mut self, ty: TypeId, block: BlockType) {
        let parameters: Vec<_> = block.parameters.iter().map(|&ty| self.types().name(ty)).collect();
        let name = format!("{} (^)({})", self.types().name(block.returns), parameters.join(", "));
        if let Type::Record(id) = self.kind(ty) {
            self.types_mut().records[id.index()].name = name;
        }
        self.tables.blocks.insert(ty, block);
    }

    fn block_function(
        &mut self,
        literal: &BlockLiteral,
        closure: TypeId,
        captures: &[Capture],
        parameters: &[Parameter],
        returns: Option<TypeId>,
    ) -> FunctionRef {
        let (function, span) = (FunctionRef::new(self.tables.functions.len()), literal.name.span);
        self.tables.functions.push(Function {
            name: literal.name.symbol,
            span,
            unit: self.unit,
            returns: returns.unwrap_or(VOID),
            parameters: [closure].into_iter().chain(parameters.iter().map(|it| it.ty.ty)).collect(),
            is_static: true,
            is_inline: false,
            is_overloadable: false,
            traits: Traits::default(),
            previous_overload: None,
            kernel: None,
            body: None,
            definition: Some(function),
        });
        let outer = (std::mem::take(&mut self.body), std::mem::take(&mut self.flow));
        let modes = (std::mem::take(&mut self.is_static), std::mem::take(&mut self.is_unevaluated));
        let mut flow = Flow::in_function(function);
        flow.infers_result = returns.is_none();
        let body =
            self.function_body(flow, span.to(self.ast[literal.body].span), literal.body, |this| {
                let closure_variable =
                    this.add_variable(None, closure.into(), this.types().align(closure), span);
                this.body.variables[closure_variable.index()].is_parameter = true;
                parameters.iter().for_each(|parameter| this.define_parameter(parameter));
                captures.iter().for_each(|capture| this.unpack(capture, closure_variable));
            });
        ((self.body, self.flow), (self.is_static, self.is_unevaluated)) = (outer, modes);
        self.tables.functions[function.index()].body = Some(Arc::new(body));
        self.tables.definitions.push(function);
        function
    }

    /// Gives a block a `const` copy of what it captured, in a scope around its own variables.
    fn unpack(&mut self, &Capture { name, ty, value, offset, .. }: &Capture, closure: VariableId) {
        if self.scopes.find_here(name.symbol, Namespace::Ordinary).is_some() {
            return;
        }
        let base = self.add(
            ExprKind::Variable(closure),
            self.body.variables[closure.index()].ty,
            name.span,
        );
        let member = self.add(ExprKind::Field { base, offset }, ty.ty, name.span);
        let copied = self.value_of(member);
        let ty = Qualified {
            qualifiers: Qualifiers { is_const: true, ..ty.qualifiers },
            space: None,
            ..ty
        };
        let storage = Storage::Variable(self.initialized_variable(name, ty, copied));
        self.bind_weakly(name, Entity::Object { storage, ty, value });
    }

    /// A struct stays a place.
    fn value_of(&mut self, place: ExprId) -> ExprId {
        let (ty, span) = (self.type_of(place), self.span_of(place));
        if matches!(self.kind(ty), Type::Record(_)) {
            place
        } else {
            self.add(ExprKind::Load(place), ty, span)
        }
    }
}
