//! The further rules for kernels, and what a host learns of them.

use oclemu_ir::{AddressSpace, Opaque, Scalar, Type, TypeId};
use rustc_hash::FxHashSet;

use super::functions::{Parameter, Signature};
use super::library::has_device_size;
use super::specifiers::Specified;
use super::{Checked, Checker};
use crate::typed::{Alias, FunctionRef, VOID};

impl Checker<'_> {
    /// Records a declaration of a function, if it or an earlier one says that it is a kernel.
    pub(super) fn describe_kernel(
        &mut self,
        function: FunctionRef,
        specified: &Specified,
        signature: &Signature,
    ) -> Checked<()> {
        let Signature { name, attributes, .. } = signature;
        let (text, declared) = (&self.names[name.symbol], &self.tables[function]);
        if text == "main" {
            return self.fail(name.span, "a function cannot be called `main` in OpenCL C");
        }
        if !specified.is_kernel && declared.kernel.is_none() {
            return match attributes.of_kernel.last() {
                Some(it) => self.fail(
                    attributes.kernel_span,
                    format!("`{it}` can only be applied to a kernel"),
                ),
                None => Ok(()),
            };
        }
        if declared.is_static {
            return self.fail(name.span, "a kernel cannot be static");
        }
        let mut info = declared.kernel.clone().unwrap_or_default();
        if declared.body.is_none() || declared.kernel.is_none() {
            info.span = name.span;
            info.parameters =
                signature.parameters.iter().map(|it| self.describe_parameter(it)).collect();
        }
        info.name = text.to_owned();
        info.uniform_groups = self.dialect.uniform_groups;
        info.required_group_size = attributes.required_group_size.or(info.required_group_size);
        info.required_sub_group_size =
            attributes.required_sub_group_size.or(info.required_sub_group_size);
        info.finite_math = self.dialect.finite_math;
        let sub_groups = attributes
            .required_sub_group_size
            .map(|size| format!("intel_reqd_sub_group_size({size})"));
        let texts: Vec<_> = attributes.of_kernel.iter().cloned().chain(sub_groups).collect();
        if !texts.is_empty() {
            info.attributes = texts.join(" ");
        }
        self.tables.functions[function.index()].kernel = Some(info);

        // These leave the function usable, so its body is still checked.
        if signature.returns != VOID {
            self.error(name.span, "a kernel must return `void`");
        }
        for parameter in &signature.parameters {
            if self.require_passable(parameter).is_ok() {
                self.review_layout(parameter);
            }
        }
        Ok(())
    }

    fn describe_parameter(&self, parameter: &Parameter) -> oclemu_ir::Parameter {
        let packet = self.types().pipe(parameter.ty.ty).map(|pipe| pipe.packet);
        let (mut base, mut pointers) = (packet.unwrap_or(parameter.ty.ty), 0);
        while let (Type::Pointer { to, .. }, None) = (self.kind(base), self.types().opaque(base)) {
            (base, pointers) = (to, pointers + 1);
        }
        let base = match parameter.spelling {
            Some((typedef, added)) if added == pointers => self.names[typedef].to_owned(),
            _ => self.types().name(base),
        };
        oclemu_ir::Parameter {
            name: parameter.name.map_or("", |name| &self.names[name.symbol]).to_owned(),
            ty: parameter.ty.ty,
            type_name: base + &"*".repeat(pointers),
            qualifiers: parameter.ty.qualifiers,
            span: parameter.name.map_or(parameter.span, |name| name.span),
        }
    }

    fn require_passable(&mut self, parameter: &Parameter) -> Checked<()> {
        let (ty, span) = (parameter.ty.ty, parameter.span);
        if let Some((typedef, 0)) = parameter.spelling
            && has_device_size(&self.names[typedef])
        {
            let message = format!(
                "a kernel cannot take a `{}`, whose size the device decides",
                &self.names[typedef]
            );
            return self.fail_with_help(span, message, "use `uint` or `ulong`");
        }
        match self.kind(ty) {
            _ if matches!(self.types().opaque(ty), Some(Opaque::Event | Opaque::Range)) => {
                self.fail(span, format!("a kernel cannot take a {}", self.quote(ty)))
            }
            Type::Pointer { space: AddressSpace::Private | AddressSpace::Generic, .. } => self
                .fail_with_help(
                    span,
                    "a pointer that a kernel takes must point to global, constant or local memory",
                    "write `global` before its type",
                ),
            Type::Pointer { to, .. }
                if matches!(self.kind(to), Type::Pointer { .. }) && !self.dialect.is_modern() =>
            {
                self.fail(span, "a kernel cannot take a pointer to a pointer before OpenCL C 2.0")
            }
            Type::Pointer { .. } => Ok(()),
            _ => match self.unpassable(ty, &mut FxHashSet::default()) {
                Some(part) if part == ty => {
                    self.fail(span, format!("a kernel cannot take a {}", self.quote(ty)))
                }
                Some(part) => {
                    let (ty, part) = (self.quote(ty), self.quote(part));
                    self.fail(span, format!("a kernel cannot take a {ty}, which holds a {part}"))
                }
                None => Ok(()),
            },
        }
    }

    /// Warns of a type whose size the host cannot rely on.
    fn review_layout(&mut self, parameter: &Parameter) {
        let (ty, is_pointer) = match self.kind(parameter.ty.ty) {
            Type::Pointer { to, .. } => (to, true),
            _ => (parameter.ty.ty, false),
        };
        match parameter.alias.or_else(|| self.alias_within(ty)) {
            Some(Alias::LongLong) => self
                .warn_of_long_long(parameter.span, "the host's data is laid out for one of them"),
            Some(Alias::DeviceSize) if !is_pointer => {
                self.warn_of_refusal(
                    parameter.span,
                    "this passes a `size_t` or its like, whose size the device decides",
                );
            }
            _ => {}
        }
    }

    /// A part of a type that a host cannot pass by value.
    fn unpassable(&self, ty: TypeId, seen: &mut FxHashSet<TypeId>) -> Option<TypeId> {
        let ty = self.innermost(ty);
        match self.kind(ty) {
            Type::Scalar(Scalar::Bool) | Type::Event => Some(ty),
            Type::Pointer { .. } if !self.dialect.is_modern() => Some(ty),
            Type::Record(id) if seen.insert(ty) => self.types().records[id.index()]
                .fields
                .iter()
                .find_map(|it| self.unpassable(it.ty, seen)),
            _ => None,
        }
    }
}
