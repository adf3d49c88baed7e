//! Declarations of typedefs and variables.

use oclemu_ir::{AddressSpace, Type, Variable, VariableId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, Declaration, Derived, InitDeclarator, Name};

use super::records::UNNAMED;
use super::scopes::Namespace;
use super::specifiers::Specified;
use super::{Checked, Checker};
use crate::typed::{Declared, Entity, ExprId, Initializer, Qualified, Stmt, Storage, VOID};

const LARGEST_VARIABLE: u64 = 256 << 20;

/// One declarator of an object.
#[derive(Clone, Copy)]
pub(super) struct ObjectDeclaration {
    pub name: Name,
    pub ty: Qualified,
    pub align: u64,
    pub storage: Option<ast::Storage>,
    pub initializer: Option<ast::ExprId>,
}

impl Checker<'_> {
    pub(super) fn declaration(&mut self, declaration: &Declaration) {
        let Declaration { specifiers, declarators, span } = declaration;
        let specified = self.specifiers(specifiers, declarators.is_empty());
        if let (true, Ok(specified)) = (declarators.is_empty(), &specified) {
            self.review_bare_declaration(specifiers, specified.storage, *span);
            specified.attributes.packed.inspect(|&span| self.warn_of_ignored_packing(span));
        }
        for declarator in declarators {
            let Some(name) = declarator.declarator.name else { continue };
            let outcome = specified
                .as_ref()
                .map_err(|&it| it)
                .and_then(|it| self.declare(name, it, declarator));
            if outcome.is_err() && self.scopes.find_here(name.symbol, Namespace::Ordinary).is_none()
            {
                self.bind(name, Entity::Invalid);
            }
        }
    }

    fn declare(
        &mut self,
        name: Name,
        specified: &Specified,
        declarator: &InitDeclarator,
    ) -> Checked<()> {
        let InitDeclarator { declarator, initializer } = declarator;
        let is_typedef = specified.storage == Some(ast::Storage::Typedef);
        let is_function = matches!(declarator.derived.first(), Some(Derived::Function(_)));
        if initializer.is_some() && (is_typedef || is_function) {
            return self.fail(name.span, "only a variable can have an initializer");
        }
        if is_function && !is_typedef {
            return self.function_declaration(specified, declarator);
        }
        let (ty, attributes) = self.declarator(specified, declarator, 0)?;
        attributes.packed.inspect(|&span| self.warn_of_ignored_packing(span));
        if specified.is_kernel || specified.is_inline {
            return self.fail(name.span, "`kernel` and `inline` can only appear on functions");
        }
        if is_typedef {
            return self.typedef(name, Qualified { align: attributes.align.or(ty.align), ..ty });
        }

        let align = self.align_of(ty).max(attributes.align.map_or(1, u64::from));
        let object = ObjectDeclaration {
            name,
            ty,
            align,
            storage: specified.storage,
            initializer: *initializer,
        };
        self.require_half_enabled(ty.ty, name.span)?;
        self.review_variable(&object, specified);
        if matches!(self.kind(ty.ty), Type::Image(..)) {
            return self.fail(name.span, "an image can only be a parameter of a function");
        }
        if specified.is_deduced {
            return self.deduced_variable(object);
        }
        if self.types().pipe(ty.ty).is_some() {
            return self.fail(name.span, "a pipe can only be a parameter of a function");
        }
        if self.tables.blocks.contains_key(&ty.ty) {
            return self.block_variable(object);
        }
        let is_lasting = ty.space == Some(AddressSpace::Constant) || object.storage.is_some();
        if is_lasting || self.scopes.depth() == 0 {
            self.global_variable(object)
        } else {
            self.function_variable(object)
        }
    }

    /// A variable that is declared with `__auto_type`.
    fn deduced_variable(&mut self, object: ObjectDeclaration) -> Checked<()> {
        let ObjectDeclaration { name, ty, storage, .. } = object;
        let (VOID, Some(initializer)) = (ty.ty, object.initializer) else {
            return self.fail(name.span, "`__auto_type` needs a plain name and an initializer");
        };
        if self.flow.function.is_none() || storage.is_some() || ty.space.is_some() {
            return self
                .unsupported(name.span, "`__auto_type` is not supported outside private memory");
        }
        let value = self.value(initializer)?;
        let ty = Qualified { ty: self.type_of(value), ..ty };
        self.require_storable(ty, name.span)?;
        self.require_new(name)?;
        let storage = Storage::Variable(self.initialized_variable(name, ty, value));
        let value = self.bits(value).filter(|_| ty.qualifiers.is_const);
        self.bind(name, Entity::Object { storage, ty, value });
        Ok(())
    }

    /// A private variable that starts with a value of its own type.
    pub(super) fn initialized_variable(
        &mut self,
        name: Name,
        ty: Qualified,
        value: ExprId,
    ) -> VariableId {
        let variable = self.add_variable(Some(name), ty, self.align_of(ty), name.span);
        let initializer = Initializer { zero_first: false, values: vec![(0, value)] };
        self.body
            .stmts
            .extend([Stmt::Declare(variable, name.span), Stmt::Initialize(variable, initializer)]);
        variable
    }

    fn typedef(&mut self, name: Name, ty: Qualified) -> Checked<()> {
        self.review_typedef(name, ty);
        match self.scopes.find_here(name.symbol, Namespace::Ordinary) {
            Some(Declared { entity: Entity::Typedef(old), .. })
                if old == Qualified { alias: old.alias, ..ty } =>
            {
                let message = format!(
                    "`{}` is defined again, which C99 does not allow",
                    &self.names[name.symbol]
                );
                self.warn("typedef-redefinition", name.span, message);
                return Ok(());
            }
            _ => self.require_new(name)?,
        }
        let (text, kind) = (&self.names[name.symbol], self.kind(ty.ty));
        let types = self.types_mut();
        let shown = match kind {
            Type::Record(id) => Some(&mut types.records[id.index()].name),
            Type::Enum(id) => Some(&mut types.enums[id.index()].name),
            _ => None,
        };
        if let Some(shown) = shown.filter(|shown| shown.ends_with(UNNAMED)) {
            text.clone_into(shown);
        }
        self.bind(name, Entity::Typedef(ty));
        Ok(())
    }

    fn function_variable(&mut self, object: ObjectDeclaration) -> Checked<()> {
        let ObjectDeclaration { name, mut ty, .. } = object;
        let space = ty.space.unwrap_or(AddressSpace::Private);
        self.require_function_space(&object, space)?;
        self.require_new(name)?;
        ty.space = Some(space);
        let variable = self.add_variable(Some(name), ty, object.align, name.span);
        let storage = Storage::Variable(variable);
        self.bind(name, Entity::Object { storage, ty, value: None });
        if space == AddressSpace::Private {
            self.body.stmts.push(Stmt::Declare(variable, name.span));
        }

        let Some(initializer) = object.initializer else {
            return self
                .require_storable(ty, name.span)
                .inspect_err(|_| self.bind(name, Entity::Invalid));
        };
        let (complete, values) = self.initializer(ty.ty, initializer)?;
        self.note_long_long_initializer(name, initializer);
        ty.ty = complete;
        self.body.variables[variable.index()].ty = complete;
        self.require_storable(ty, name.span)?;
        let value = self.known_value(ty, &values);
        if value.is_some() || complete != object.ty.ty {
            self.bind(name, Entity::Object { storage, ty, value });
        }
        self.body.stmts.push(Stmt::Initialize(variable, values));
        Ok(())
    }

    fn require_function_space(
        &mut self,
        object: &ObjectDeclaration,
        space: AddressSpace,
    ) -> Checked<()> {
        let span = object.name.span;
        match space {
            AddressSpace::Private => Ok(()),
            AddressSpace::Local if object.initializer.is_some() => {
                self.fail(span, "a local variable cannot have an initializer")
            }
            AddressSpace::Local
                if matches!(self.kind(object.ty.ty), Type::Sampler | Type::Event) =>
            {
                self.fail(span, format!("{} cannot be in local memory", self.quote(object.ty.ty)))
            }
            AddressSpace::Local => self.require_kernel_scope(space, span),
            _ => self.require_no_space(object.ty, span, "a variable of a function"),
        }
    }

    pub(super) fn require_kernel_scope(&mut self, space: AddressSpace, span: Span) -> Checked<()> {
        let is_kernel = self.flow.function.is_some_and(|it| self.tables[it].kernel.is_some());
        if is_kernel && self.scopes.depth() == 1 {
            return Ok(());
        }
        let place = if is_kernel {
            "in the outermost scope of a kernel"
        } else {
            "in a kernel, not in a function that it calls"
        };
        self.fail(
            span,
            format!("a variable in the {} address space must be declared {place}", space.name()),
        )
    }

    pub(super) fn require_storable(&mut self, ty: Qualified, span: Span) -> Checked<()> {
        self.require_complete(ty.ty, span, "this variable")?;
        let size = self.types().size(ty.ty);
        if size > LARGEST_VARIABLE {
            let limit = LARGEST_VARIABLE >> 20;
            return self.fail(
                span,
                format!("a variable of {size} bytes exceeds the limit of {limit} MiB"),
            );
        }
        Ok(())
    }

    /// The value of a scalar that can never change, which stands in for it wherever it is read.
    pub(super) fn known_value(&self, ty: Qualified, initializer: &Initializer) -> Option<u64> {
        let is_fixed = ty.qualifiers.is_const || ty.space == Some(AddressSpace::Constant);
        match initializer.values[..] {
            [(_, value)]
                if is_fixed && !ty.qualifiers.is_volatile && self.type_of(value) == ty.ty =>
            {
                self.bits(value)
            }
            _ => None,
        }
    }

    pub(super) fn add_variable(
        &mut self,
        name: Option<Name>,
        ty: Qualified,
        align: u64,
        span: Span,
    ) -> VariableId {
        /// Each takes some hundred bytes on its way to the planner, for as few as two tokens.
        const MOST_VARIABLES: usize = 1 << 20;
        self.tables.variable_count += 1;
        if self.tables.variable_count > MOST_VARIABLES {
            self.error(
                span,
                format!("the program exceeds the limit of {MOST_VARIABLES} variables"),
            );
        }
        self.body.variables.push(Variable {
            name: name.map_or("", |name| &self.names[name.symbol]).to_owned(),
            ty: ty.ty,
            space: ty.space.unwrap_or(AddressSpace::Private),
            global: None,
            align,
            scope: self.flow.scope,
            is_parameter: false,
            span,
        });
        VariableId::new(self.body.variables.len() - 1)
    }

    /// A place that holds a copy of a value, and the variable behind it.
    pub(super) fn spill(&mut self, value: ExprId) -> (ExprId, VariableId) {
        let (ty, span) = (self.type_of(value), self.span_of(value));
        let variable = self.add_variable(None, ty.into(), self.types().align(ty), span);
        let initializer = Initializer { zero_first: false, values: vec![(0, value)] };
        let kind = crate::typed::ExprKind::Temporary(variable, Box::new(initializer));
        (self.add(kind, ty, span), variable)
    }

    pub(super) fn static_assert(&mut self, assertion: &ast::StaticAssert) -> Checked<()> {
        if self.integer_constant(assertion.condition)? != 0 {
            return Ok(());
        }
        let text = assertion.message.and_then(|message| self.string_bytes(message));
        let text = text.transpose()?.map(|it| format!(": {}", String::from_utf8_lossy(&it)));
        self.fail(assertion.span, format!("static assertion failed{}", text.unwrap_or_default()))
    }
}
