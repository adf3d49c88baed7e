//! The specifiers that start a declaration.

use oclemu_ir::{AddressSpace, Permission, Pipe, Scalar, Type, TypeId};
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast::{self, Name, Primitive, Qualifier, Specifier, SpecifierKind};

use super::attributes::Attributes;
use super::expressions::Operand;
use super::library::{has_device_size, library_type, opaque_type};
use super::scopes::Namespace;
use super::{Checked, Checker, Reported};
use crate::typed::{Alias, Entity, Qualified, VOID, deeper, scalar_type};

#[derive(Clone, Debug)]
pub(super) struct Specified {
    pub ty: Qualified,
    pub storage: Option<ast::Storage>,
    pub is_inline: bool,
    pub is_kernel: bool,
    /// Whether the type is `__auto_type`, for which `ty` has only qualifiers.
    pub is_deduced: bool,
    /// Where the operand of `__typeof__` lies, if not in private memory.
    pub typeof_space: Option<AddressSpace>,
    pub attributes: Attributes,
    /// The typedef that named the type.
    pub spelling: Option<Symbol>,
}

impl Checker<'_> {
    /// `is_alone` is for a declaration that has no declarator, as in `struct node;`.
    pub(super) fn specifiers(&mut self, list: &[Specifier], is_alone: bool) -> Checked<Specified> {
        let mut specified = Specified {
            ty: VOID.into(),
            storage: None,
            is_inline: false,
            is_kernel: false,
            is_deduced: false,
            typeof_space: None,
            attributes: Attributes::default(),
            spelling: None,
        };
        self.review_specifiers(list);
        let (mut base, mut words) = (None, Vec::new());
        let mut rest = list;
        while let Some((specifier, after)) = rest.split_first() {
            rest = after;
            match specifier.kind {
                SpecifierKind::Storage(storage) => {
                    self.storage_class(storage, specifier.span, &mut specified)?;
                }
                SpecifierKind::Inline => specified.is_inline = true,
                SpecifierKind::Kernel => specified.is_kernel = true,
                SpecifierKind::Attributes(ref list) => {
                    self.attributes(list, &mut specified.attributes)?;
                }
                SpecifierKind::Qualifier(_) => {}
                SpecifierKind::Primitive(word) if base.is_none() => words.push(word),
                _ if base.is_some() || !words.is_empty() => {
                    return self.fail(specifier.span, "a declaration cannot have two types");
                }
                SpecifierKind::Named(symbol) => {
                    specified.spelling = Some(symbol);
                    base = Some(self.named_type(Name { symbol, span: specifier.span })?);
                }
                SpecifierKind::TypeofExpr(expr) => {
                    let Operand { id, object } = self.unevaluated(|this| this.operand(expr))?;
                    let qualifiers = object.map(|object| object.qualifiers).unwrap_or_default();
                    specified.typeof_space =
                        object.map(|it| it.space).filter(|&it| it != AddressSpace::Private);
                    base = Some(Qualified { qualifiers, ..self.type_of(id).into() });
                }
                _ => base = Some(deeper(|| self.built_type(specifier, &mut rest, is_alone))?),
            }
        }
        let span = list.iter().map(|it| it.span).reduce(Span::to).unwrap_or_default();
        let base = match base {
            Some(base) => base,
            None if words == [Primitive::Auto] => {
                specified.is_deduced = true;
                VOID.into()
            }
            None => {
                let is_long_long =
                    words.iter().filter(|&&word| word == Primitive::Long).count() == 2;
                self.review.long_longs.is_used |= is_long_long;
                let alias = is_long_long.then_some(Alias::LongLong);
                Qualified { alias, ..self.primitive_type(words, span)?.into() }
            }
        };
        let base = self.apply_attributes(base, &mut specified.attributes)?;
        let is_pipe =
            |it: &&Specifier| matches!(it.kind, SpecifierKind::Qualifier(Qualifier::Pipe));
        specified.ty = match list.iter().find(is_pipe) {
            Some(pipe) => self.pipe_of(base.ty, list, pipe.span)?.into(),
            None => self.qualify(base, list)?,
        };
        Ok(specified)
    }

    /// Specifiers of what is neither a variable nor a function.
    pub(super) fn plain_specifiers(
        &mut self,
        list: &[Specifier],
        what: &str,
    ) -> Checked<Specified> {
        let is_misplaced = |it: &&Specifier| match it.kind {
            SpecifierKind::Storage(ast::Storage::Register) => !self.dialect.has_storage_classes,
            SpecifierKind::Storage(_) | SpecifierKind::Inline | SpecifierKind::Kernel => true,
            _ => false,
        };
        match list.iter().find(is_misplaced) {
            Some(it) => self
                .fail(it.span, format!("{what} cannot have a storage class, `inline` or `kernel`")),
            None => self.specifiers(list, false),
        }
    }

    fn storage_class(
        &mut self,
        storage: ast::Storage,
        span: Span,
        into: &mut Specified,
    ) -> Checked<()> {
        let name = format!("{storage:?}").to_lowercase();
        let since = match storage {
            ast::Storage::Typedef => 0,
            ast::Storage::Auto | ast::Storage::Register if self.dialect.has_storage_classes => {
                return Ok(());
            }
            _ if self.dialect.has_storage_classes => 0,
            ast::Storage::Static | ast::Storage::Extern => 120,
            ast::Storage::Auto | ast::Storage::Register => u32::MAX,
        };
        if self.dialect.version < since {
            let message =
                format!("this version of OpenCL C does not have the storage class `{name}`");
            return self.fail(span, message);
        }
        if into.storage.replace(storage).is_some_and(|previous| previous != storage) {
            return self.fail(span, format!("cannot combine `{name}` with another storage class"));
        }
        Ok(())
    }

    fn named_type(&mut self, name: Name) -> Checked<Qualified> {
        match self.scopes.find(name.symbol, Namespace::Ordinary).map(|it| it.entity) {
            Some(Entity::Typedef(ty)) => return Ok(ty),
            Some(Entity::Invalid) => return Err(Reported),
            _ => {}
        }
        let text = &self.names[name.symbol];
        if let Some(opaque) = opaque_type(text, self.dialect.version) {
            return Ok(self.types_mut().intern_opaque(opaque).into());
        }
        match library_type(text, self.dialect.version) {
            Some(ty) => {
                let alias = has_device_size(text).then_some(Alias::DeviceSize);
                Ok(Qualified { alias, ..self.intern(ty).into() })
            }
            None => Err(self.undeclared(name, false)),
        }
    }

    /// A type that is made on the spot. The attributes after a closing brace are taken from `rest`.
    fn built_type(
        &mut self,
        specifier: &Specifier,
        rest: &mut &[Specifier],
        is_alone: bool,
    ) -> Checked<Qualified> {
        let span = specifier.span;
        match specifier.kind {
            SpecifierKind::Record(id) => {
                let record = &self.ast[id];
                let attributes =
                    self.tag_attributes(&record.attributes, record.members.is_some(), rest)?;
                self.record(record, &attributes, span, is_alone).map(Qualified::from)
            }
            SpecifierKind::Enum(ref body) => {
                let attributes =
                    self.tag_attributes(&body.attributes, body.enumerators.is_some(), rest)?;
                self.enumeration(body, &attributes, span).map(Qualified::from)
            }
            SpecifierKind::TypeofType(ty) => self.type_name(ty),
            SpecifierKind::Atomic(ty) => {
                self.warn_of_refusal(
                    span,
                    "OpenCL C has no `_Atomic`; write `atomic_int` or its like",
                );
                let ty = self.type_name(ty)?;
                match self.arithmetic(ty.ty).filter(|scalar| scalar.bytes() >= 4) {
                    Some(scalar) => Ok(Qualified { ty: self.intern(Type::Atomic(scalar)), ..ty }),
                    None => self.fail(span, format!("{} cannot be atomic", self.quote(ty.ty))),
                }
            }
            _ => self.fail(span, "expected a type"),
        }
    }

    fn tag_attributes(
        &mut self,
        leading: &[ast::Attribute],
        has_body: bool,
        rest: &mut &[Specifier],
    ) -> Checked<Attributes> {
        let mut attributes = Attributes::default();
        self.attributes(leading, &mut attributes)?;
        while has_body
            && let [Specifier { kind: SpecifierKind::Attributes(list), .. }, after @ ..] = rest
        {
            self.attributes(list, &mut attributes)?;
            *rest = after;
        }
        Ok(attributes)
    }

    fn primitive_type(&mut self, mut words: Vec<Primitive>, span: Span) -> Checked<TypeId> {
        use Primitive::*;
        // In the order of `Primitive`, so that each type has one spelling.
        words.sort_by_key(|&word| word as u8);
        words.dedup_by(|a, b| a == b && matches!(a, Signed | Unsigned));
        let sign = words.pop_if(|word| matches!(word, Signed | Unsigned));
        let integer = |bytes| Scalar::integer(bytes, sign != Some(Unsigned));
        let scalar = match (&words[..], sign) {
            ([], None) => return self.fail(span, "a type is missing from this declaration"),
            ([Void], None) => return Ok(VOID),
            ([Bool], None) => Scalar::Bool,
            ([Half], None) => Scalar::F16,
            ([Float], None) => Scalar::F32,
            ([Double], None) => Scalar::F64,
            ([Char], _) => integer(1),
            ([Short] | [Short, Int], _) => integer(2),
            ([] | [Int], _) => integer(4),
            ([Long] | [Int, Long] | [Long, Long] | [Int, Long, Long], _) => integer(8),
            ([Long, Double], None) => {
                return self
                    .unsupported(span, "`long double` is reserved in OpenCL C, and not supported");
            }
            _ => return self.fail(span, "these type specifiers cannot be combined"),
        };
        Ok(scalar_type(scalar))
    }

    /// Applies the qualifiers among some specifiers.
    pub(super) fn qualify(&mut self, mut ty: Qualified, list: &[Specifier]) -> Checked<Qualified> {
        let mut permission = None;
        for specifier in list {
            let SpecifierKind::Qualifier(qualifier) = specifier.kind else { continue };
            let span = specifier.span;
            let mut access =
                |this: &mut Self, it| this.qualify_image(ty, it, &mut permission, span);
            ty = match qualifier {
                Qualifier::Global => self.place_in(ty, AddressSpace::Global, span)?,
                Qualifier::Local => self.place_in(ty, AddressSpace::Local, span)?,
                Qualifier::Constant => self.place_in(ty, AddressSpace::Constant, span)?,
                Qualifier::Private => self.place_in(ty, AddressSpace::Private, span)?,
                Qualifier::Generic => self.place_in(ty, AddressSpace::Generic, span)?,
                Qualifier::ReadOnly => access(self, Permission::ReadOnly)?,
                Qualifier::WriteOnly => access(self, Permission::WriteOnly)?,
                Qualifier::ReadWrite => access(self, Permission::ReadWrite)?,
                Qualifier::Pipe | Qualifier::Const | Qualifier::Volatile | Qualifier::Restrict => {
                    ty
                }
            };
            ty.qualifiers.is_const |= qualifier == Qualifier::Const;
            ty.qualifiers.is_volatile |= qualifier == Qualifier::Volatile;
            ty.qualifiers.is_restrict |= qualifier == Qualifier::Restrict;
            let is_pointer = |ty| matches!(self.kind(self.innermost(ty)), Type::Pointer { .. });
            if qualifier == Qualifier::Restrict && !is_pointer(ty.ty) {
                return self
                    .fail(span, format!("`restrict` needs a pointer, not {}", self.quote(ty.ty)));
            }
        }
        Ok(ty)
    }

    fn pipe_of(&mut self, packet: TypeId, list: &[Specifier], span: Span) -> Checked<TypeId> {
        if !self.dialect.is_modern() {
            let message = "this version of OpenCL C has no pipes";
            return self.fail_with_help(span, message, "build with -cl-std=CL3.0");
        }
        self.require_complete(packet, span, "the packet of this pipe")?;
        let has = |wanted| {
            list.iter().any(|it| matches!(it.kind, SpecifierKind::Qualifier(it) if it == wanted))
        };
        let permission =
            match [Qualifier::ReadOnly, Qualifier::WriteOnly, Qualifier::ReadWrite].map(has) {
                [_, false, false] => Permission::ReadOnly,
                [false, true, false] => Permission::WriteOnly,
                _ => return self.fail(span, "a pipe is either `read_only` or `write_only`"),
            };
        Ok(self.types_mut().intern_pipe(Pipe { packet, permission }))
    }

    fn place_in(&mut self, ty: Qualified, space: AddressSpace, span: Span) -> Checked<Qualified> {
        if ty.space.is_some_and(|previous| previous != space) {
            return self.fail(span, "multiple address spaces specified for type");
        }
        if space == AddressSpace::Generic && !self.dialect.is_modern() {
            let message = "this version of OpenCL C has no generic address space";
            return self.fail_with_help(span, message, "build with -cl-std=CL3.0");
        }
        Ok(Qualified { space: Some(space), ..ty })
    }

    fn qualify_image(
        &mut self,
        ty: Qualified,
        permission: Permission,
        previous: &mut Option<Permission>,
        span: Span,
    ) -> Checked<Qualified> {
        let Type::Image(kind, _) = self.kind(ty.ty) else {
            return self.fail(span, "an access qualifier can only be used for an image type");
        };
        if previous.replace(permission).is_some_and(|previous| previous != permission) {
            return self.fail(span, "multiple access qualifiers");
        }
        if permission == Permission::ReadWrite && !self.dialect.is_modern() {
            let message = "this version of OpenCL C has no `read_write` images";
            return self.fail_with_help(span, message, "build with -cl-std=CL3.0");
        }
        Ok(Qualified { ty: self.intern(Type::Image(kind, permission)), ..ty })
    }
}
