//! Objects that last as long as the program, and their initial bytes.

use oclemu_ir::{AddressSpace, Global, GlobalId, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast;

use super::declarations::ObjectDeclaration;
use super::scopes::Namespace;
use super::{Checked, Checker};
use crate::lower::{self, Constant};
use crate::typed::{
    Declared, Entity, ExprId, ExprKind, GlobalState, Initializer, Qualified, Storage,
};

/// The most that all such objects of a program may take.
const LARGEST_TOTAL: u64 = 1 << 30;

impl Checker<'_> {
    pub(super) fn global_variable(&mut self, object: ObjectDeclaration) -> Checked<()> {
        let ObjectDeclaration { name, mut ty, .. } = object;
        let space = self.global_space(&object)?;
        ty.space = Some(space);
        let global = match self.earlier_global(&object, &mut ty)? {
            Some(global) => global,
            None => self.add_global(&self.names[name.symbol], ty.ty, space, name.span),
        };
        let is_extern = object.storage == Some(ast::Storage::Extern);
        if is_extern || (self.scopes.depth() == 0 && object.storage.is_none()) {
            self.tables.external_globals.insert(name.symbol, global);
        }
        let storage = Storage::Global(global);
        self.bind(name, Entity::Object { storage, ty, value: None });
        if is_extern && object.initializer.is_none() {
            return Ok(());
        }

        let (complete, value) = self.define_global(global, ObjectDeclaration { ty, ..object })?;
        ty.ty = complete;
        self.bind(name, Entity::Object { storage, ty, value });
        if self.flow.function.is_some() {
            let variable = self.add_variable(Some(name), ty, object.align, name.span);
            self.body.variables[variable.index()].global = Some(global);
        }
        Ok(())
    }

    fn global_space(&mut self, object: &ObjectDeclaration) -> Checked<AddressSpace> {
        let (ty, span) = (object.ty, object.name.span);
        let is_inner = self.scopes.depth() > 0;
        if is_inner && object.storage.is_none() {
            self.require_kernel_scope(AddressSpace::Constant, span)?;
        }
        if is_inner && object.storage == Some(ast::Storage::Static) && !self.dialect.is_modern() {
            let message = "a variable of a function cannot be static before OpenCL C 2.0";
            return self.fail_with_help(
                span,
                message,
                "declare it `constant`, outside the function",
            );
        }
        match (self.kind(self.innermost(ty.ty)), ty.space) {
            (Type::Event, _) => self.fail(span, "an event can only be a private variable"),
            (_, Some(AddressSpace::Constant)) => Ok(AddressSpace::Constant),
            (Type::Sampler, None) if ty.qualifiers.is_const => Ok(AddressSpace::Constant),
            (Type::Sampler, _) => {
                self.fail(span, "a sampler outside a function must be const or constant")
            }
            (_, None | Some(AddressSpace::Global)) if self.dialect.is_modern() => {
                Ok(AddressSpace::Global)
            }
            _ if self.dialect.is_modern() => self.fail(
                span,
                "a program scope variable must be in the global or constant address space",
            ),
            _ => self.fail_with_help(
                span,
                "a program scope variable must be in the constant address space",
                "declare it `constant`, or build with -cl-std=CL3.0 to have global variables",
            ),
        }
    }

    /// The object that an earlier declaration, in this unit or another, gave the same name.
    fn earlier_global(
        &mut self,
        object: &ObjectDeclaration,
        ty: &mut Qualified,
    ) -> Checked<Option<GlobalId>> {
        let name = object.name;
        let has_linkage = self.scopes.depth() == 0 || object.storage == Some(ast::Storage::Extern);
        let visible = self.scopes.find(name.symbol, Namespace::Ordinary).filter(|_| has_linkage);
        let message = || format!("conflicting types for `{}`", &self.names[name.symbol]);
        if let Some(Declared {
            entity: Entity::Object { storage: Storage::Global(id), ty: old, .. },
            span,
            ..
        }) = visible
        {
            if !self.are_compatible(old.ty, ty.ty) || old.space != ty.space {
                return self.clash(name.span, message(), span);
            }
            if !self.is_complete(ty.ty) {
                ty.ty = old.ty;
            }
            return Ok(Some(id));
        }
        let is_external = has_linkage && object.storage != Some(ast::Storage::Static);
        let found = self.tables.external_globals.get(&name.symbol).copied().filter(|_| is_external);
        if let Some(old) = found.map(|id| &self.tables.globals[id.index()]) {
            let sizes = [old.ty, ty.ty].map(|ty| self.types().size(ty));
            if Some(old.space) != ty.space || (sizes[0] != sizes[1] && !sizes.contains(&0)) {
                return self.clash(name.span, message(), old.span);
            }
        }
        self.require_new(name).map(|()| found)
    }

    /// Gives the complete type, and the value that stands in for the object if there is one.
    fn define_global(
        &mut self,
        id: GlobalId,
        object: ObjectDeclaration,
    ) -> Checked<(TypeId, Option<u64>)> {
        let ObjectDeclaration { name, ty, .. } = object;
        let Some(initializer) = object.initializer else {
            if ty.space == Some(AddressSpace::Constant) {
                return self.fail(
                    name.span,
                    "a variable in the constant address space must be initialized",
                );
            }
            self.allocate(id, ty, object.align, name.span)?;
            return Ok((ty.ty, None));
        };
        if std::mem::replace(&mut self.tables.global_states[id.index()].has_initializer, true) {
            return self.redefinition(name, self.tables.globals[id.index()].span);
        }
        let (ty, initializer) = self.fill_global(id, ty, object.align, initializer, name.span)?;
        Ok((ty.ty, self.known_value(ty, &initializer)))
    }

    /// Gives an object its type and initial bytes.
    pub(super) fn fill_global(
        &mut self,
        id: GlobalId,
        ty: Qualified,
        align: u64,
        initializer: ast::ExprId,
        span: Span,
    ) -> Checked<(Qualified, Initializer)> {
        let was_static = std::mem::replace(&mut self.is_static, true);
        let outcome = self.initializer(ty.ty, initializer);
        self.is_static = was_static;
        let (complete, initializer) = outcome?;
        let ty = Qualified { ty: complete, ..ty };
        self.allocate(id, ty, align, span)?;
        for &(offset, value) in &initializer.values {
            if self.write_constant(id, offset, value).is_none() {
                return self
                    .fail(self.span_of(value), "this initializer is not a compile-time constant");
            }
        }
        self.tables.global_states[id.index()].is_fixed =
            ty.qualifiers.is_const || ty.space == Some(AddressSpace::Constant);
        Ok((ty, initializer))
    }

    fn allocate(&mut self, id: GlobalId, ty: Qualified, align: u64, span: Span) -> Checked<()> {
        self.require_storable(ty, span)?;
        self.tables.global_bytes += self.types().size(ty.ty);
        if self.tables.global_bytes > LARGEST_TOTAL {
            let limit = LARGEST_TOTAL >> 30;
            return self
                .fail(span, format!("the program's variables exceed the limit of {limit} GiB"));
        }
        let global = &mut self.tables.globals[id.index()];
        (global.ty, global.span, global.align) = (ty.ty, span, align.max(global.align));
        self.tables.global_states[id.index()].is_defined = true;
        Ok(())
    }

    pub(super) fn add_global(
        &mut self,
        name: &str,
        ty: TypeId,
        space: AddressSpace,
        span: Span,
    ) -> GlobalId {
        let (align, bytes, pointers) = (self.types().align(ty), Vec::new(), Vec::new());
        self.tables.globals.push(Global {
            name: name.into(),
            ty,
            space,
            align,
            span,
            bytes,
            pointers,
        });
        self.tables.global_states.push(GlobalState::default());
        GlobalId::new(self.tables.globals.len() - 1)
    }

    fn write_constant(&mut self, id: GlobalId, offset: u64, value: ExprId) -> Option<()> {
        let Some((scalar, _)) = self.types().values(self.type_of(value)) else {
            return self.write_record(id, offset, value);
        };
        let size = scalar.bytes() as usize;
        for (offset, lane) in (offset..).step_by(size).zip(self.evaluate(value)?) {
            let global = &mut self.tables.globals[id.index()];
            write_bytes(global, offset, &lane.bits.to_le_bytes()[..size]);
            global.pointers.extend(lane.base.map(|base| (offset, base)));
        }
        Some(())
    }

    /// Copies a whole `const` object, such as a compound literal.
    fn write_record(&mut self, id: GlobalId, offset: u64, value: ExprId) -> Option<()> {
        let ExprKind::Global(source) = self.body[value].kind else { return None };
        self.tables.global_states[source.index()].is_fixed.then_some(())?;
        let Global { mut bytes, pointers, ty, .. } = self.tables.globals[source.index()].clone();
        bytes.resize(self.types().size(ty) as usize, 0);
        let global = &mut self.tables.globals[id.index()];
        write_bytes(global, offset, &bytes);
        global.pointers.extend(pointers.into_iter().map(|(at, base)| (offset + at, base)));
        Some(())
    }

    pub(super) fn evaluate(&self, value: ExprId) -> Option<Vec<Constant>> {
        lower::evaluate(value, &self.body, self.tables)
    }
}

fn write_bytes(global: &mut Global, offset: u64, bytes: &[u8]) {
    let range = offset as usize..offset as usize + bytes.len();
    if range.start < global.bytes.len() {
        // A later designator replaces an earlier one.
        global.pointers.retain(|&(at, _)| !range.contains(&(at as usize)));
    }
    global.bytes.resize(global.bytes.len().max(range.end), 0);
    global.bytes[range].copy_from_slice(bytes);
}
