//! Pointers, arrays and type names.

use oclemu_ir::{AddressSpace, Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, Declarator, Derived, SpecifierKind, TypeNameId};

use super::attributes::Attributes;
use super::specifiers::Specified;
use super::{Checked, Checker};
use crate::typed::{Alias, Qualified};

/// How many pointers and arrays one type may stack up.
const DEEPEST_TYPE: usize = 64;
/// The size of the largest type, which every offset in a pointer can span.
pub(super) const LARGEST_TYPE: u64 = 1 << 38;

impl Checker<'_> {
    pub(super) fn type_name(&mut self, id: TypeNameId) -> Checked<Qualified> {
        let name = &self.ast[id];
        self.nested(name.span, |this| {
            let specified = this.plain_specifiers(&name.specifiers, "a type name")?;
            let (ty, _) = this.declarator(&specified, &name.declarator, 0)?;
            if ty.alias == Some(Alias::LongLong) && this.integer(ty.ty).is_some() {
                this.review.long_longs.type_names.insert(id);
            }
            Ok(ty)
        })
    }

    /// The type that a declarator makes, leaving out the `skipped` parts nearest to its name, and
    /// all the attributes that apply to it.
    pub(super) fn declarator(
        &mut self,
        specified: &Specified,
        declarator: &Declarator,
        skipped: usize,
    ) -> Checked<(Qualified, Attributes)> {
        let mut attributes = specified.attributes.clone();
        self.attributes(&declarator.attributes, &mut attributes)?;
        let mut ty = self.apply_attributes(specified.ty, &mut attributes)?;
        let span = declarator.span;
        let mut outermost_first = declarator.derived[skipped..].iter().rev().peekable();
        while let Some(derived) = outermost_first.next() {
            self.require_element(ty.ty, span)?;
            ty = match derived {
                Derived::Pointer(qualifiers) => {
                    for qualifier in qualifiers {
                        if let SpecifierKind::Attributes(list) = &qualifier.kind {
                            self.attributes(list, &mut attributes)?;
                        }
                    }
                    let pointer = self.declared_pointer_to(ty);
                    self.qualify(pointer.into(), qualifiers)?
                }
                Derived::Array(_, length) => self.array_of(ty, *length, span)?,
                &Derived::Function(list)
                    if outermost_first.next_if(|it| matches!(it, Derived::Block)).is_some() =>
                {
                    self.block_type(ty.ty, list, span)?.into()
                }
                Derived::Block => return self.fail(span, "a block must have a list of parameters"),
                Derived::Function(_) => {
                    let message = "OpenCL C has no function types and no pointers to functions";
                    return self.fail(span, message);
                }
            };
        }
        Ok((ty, attributes))
    }

    /// Checks that a type may be pointed to, or be put in an array.
    pub(super) fn require_element(&mut self, ty: TypeId, span: Span) -> Checked<()> {
        if matches!(self.kind(ty), Type::Image(..) | Type::Sampler) || self.is_pipe_or_block(ty) {
            let message = format!("pointers to and arrays of {} are not allowed", self.quote(ty));
            return self.fail(span, message);
        }
        let inner = |&ty: &TypeId| match self.kind(ty) {
            Type::Pointer { to: inner, .. } | Type::Array { element: inner, .. } => Some(inner),
            _ => None,
        };
        if std::iter::successors(Some(ty), inner).count() > DEEPEST_TYPE {
            let message =
                format!("this type exceeds the limit of {DEEPEST_TYPE} pointers and arrays");
            return self.fail(span, message);
        }
        Ok(())
    }

    pub(super) fn is_pipe_or_block(&self, ty: TypeId) -> bool {
        self.types().pipe(ty).is_some() || self.tables.blocks.contains_key(&ty)
    }

    fn array_of(
        &mut self,
        element: Qualified,
        length: Option<ast::ExprId>,
        span: Span,
    ) -> Checked<Qualified> {
        self.require_complete(element.ty, span, "the element of an array")?;
        let length = length.map(|length| self.array_length(length)).transpose()?;
        Ok(Qualified { ty: self.array_type(element.ty, length, span)?, ..element })
    }

    pub(super) fn array_type(
        &mut self,
        element: TypeId,
        length: Option<u64>,
        span: Span,
    ) -> Checked<TypeId> {
        if self.types().size(element).max(1).saturating_mul(length.unwrap_or(0)) > LARGEST_TYPE {
            let message = format!("this array exceeds the limit of {} GiB", LARGEST_TYPE >> 30);
            return self.fail(span, message);
        }
        Ok(self.intern(Type::Array { element, length }))
    }

    fn array_length(&mut self, expr: ast::ExprId) -> Checked<u64> {
        let (value, span) = (self.value(expr)?, self.ast[expr].span);
        let ty = self.type_of(value);
        if self.integer(ty).is_none() {
            return self
                .fail(span, format!("size of array has non-integer type {}", self.quote(ty)));
        }
        self.review_folding(value);
        match self.integer_value(value).map(u64::try_from) {
            Some(Ok(length)) => Ok(length),
            Some(Err(_)) => self.fail(span, "array size is negative"),
            None => self.fail_with_help(
                span,
                "variable length arrays are not supported in OpenCL C",
                "use a constant, which the build option -D can give",
            ),
        }
    }

    /// Checks the type of a variable, parameter or result against the rule for `half`.
    pub(super) fn require_half_enabled(&mut self, ty: TypeId, span: Span) -> Checked<()> {
        if self.kind(self.innermost(ty)) != Type::Scalar(Scalar::F16) {
            return Ok(());
        }
        if self.dialect.has_half {
            self.review_half(span);
            return Ok(());
        }
        self.fail_with_help(
            span,
            "a value of type `half` needs the extension cl_khr_fp16",
            "write `#pragma OPENCL EXTENSION cl_khr_fp16 : enable`, or use vload_half and vstore_half",
        )
    }

    /// Checks that something which is always private was given no other space.
    pub(super) fn require_no_space(
        &mut self,
        ty: Qualified,
        span: Span,
        what: &str,
    ) -> Checked<()> {
        match ty.space {
            None | Some(AddressSpace::Private) => Ok(()),
            Some(space) => {
                self.fail(span, format!("{what} cannot be in the {} address space", space.name()))
            }
        }
    }
}
