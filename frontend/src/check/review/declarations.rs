//! Declarations, attributes and extensions.

use oclemu_ir::{AddressSpace, Type, TypeId, sync};
use oclemu_source::Span;
use oclemu_syntax::ast::{Name, Primitive, Specifier, SpecifierKind, Storage};

use crate::check::Checker;
use crate::check::declarations::ObjectDeclaration;
use crate::check::library::library_type;
use crate::check::scopes::Namespace;
use crate::check::specifiers::Specified;
use crate::typed::{ExprId, FunctionRef, Qualified};

/// It lets a program write `auto` and `register`.
pub(in crate::check) const STORAGE_CLASSES: &str = "cl_clang_storage_class_specifiers";

impl Checker<'_> {
    pub(in crate::check) fn review_extensions(&mut self) {
        for (extension, _) in self.ast.pragmas.extensions.iter().filter(|(_, enables)| *enables) {
            let name = &self.names[extension.symbol];
            if !matches!(name, "all" | STORAGE_CLASSES)
                && !oclemu_builtins::EXTENSIONS.contains(&name)
            {
                let message =
                    format!("the extension `{name}` is not supported, so this is ignored");
                self.warn("ignored-pragmas", extension.span, message);
            }
        }
    }

    /// For a use of `half` in a unit that enables it somewhere. Only the first that is out of place
    /// is reported.
    pub(in crate::check) fn review_half(&mut self, span: Span) {
        if self.is_fragment || self.review.has_misplaced_half {
            return;
        }
        let mut latest_first = self.ast.pragmas.extensions.iter().rev();
        let in_force = latest_first.find(|(name, _)| {
            matches!(&self.names[name.symbol], "cl_khr_fp16" | "all")
                && self.sources.precedes(name.span, span)
        });
        if !in_force.is_some_and(|&(_, enables)| enables) {
            self.review.has_misplaced_half = true;
            self.warn_of_refusal(span, "`cl_khr_fp16` is not enabled at this use of `half`");
        }
    }

    pub(in crate::check) fn review_specifiers(&mut self, list: &[Specifier]) {
        use SpecifierKind::*;
        // A longer list repeats itself early on.
        for (index, specifier) in list.iter().enumerate().take(16) {
            let is_same = |earlier: &Specifier| match (&earlier.kind, &specifier.kind) {
                (Qualifier(a), Qualifier(b)) => a == b,
                (Storage(a), Storage(b)) => a == b,
                (Primitive(a), Primitive(b)) => a == b && is_sign(*a),
                (Inline, Inline) => true,
                _ => false,
            };
            if list[..index].iter().any(is_same) {
                self.warn("duplicate-decl-specifier", specifier.span, "this is said twice");
            }
        }
    }

    /// For a declaration that has no declarator.
    pub(in crate::check) fn review_bare_declaration(
        &mut self,
        list: &[Specifier],
        storage: Option<Storage>,
        span: Span,
    ) {
        let has_tag =
            |it: &Specifier| matches!(it.kind, SpecifierKind::Record(_) | SpecifierKind::Enum(_));
        let message = match storage {
            _ if !list.iter().any(has_tag) => "declaration does not declare anything",
            Some(Storage::Typedef) => "this typedef has no name",
            Some(_) => "this declares no variable, so its storage class is ignored",
            None => return,
        };
        self.warn("missing-declarations", span, message);
    }

    pub(in crate::check) fn review_parameter_tags(&mut self, list: &[Specifier]) {
        for specifier in list {
            if let SpecifierKind::Record(id) = specifier.kind
                && let Some(tag) = self.ast[id].tag
                && self.scopes.find(tag.symbol, Namespace::Tags).is_none()
            {
                let message = "this type is first declared in a list of parameters, so drivers know it only there";
                self.warn("visibility", tag.span, message);
            }
        }
    }

    /// For `packed` on what is not a struct, a union or a member.
    pub(in crate::check) fn warn_of_ignored_packing(&mut self, span: Span) {
        let help = "put it just after `struct`, or just after the closing brace";
        self.warn_with_help("ignored-attributes", span, "`packed` is ignored here".into(), help);
    }

    pub(in crate::check) fn review_typedef(&mut self, name: Name, ty: Qualified) {
        let text = &self.names[name.symbol];
        let library = library_type(text, self.dialect.version).filter(|_| self.scopes.depth() == 0);
        let is_long_long = ty.alias == Some(crate::typed::Alias::LongLong);
        if let Some(library @ (Type::Scalar(_) | Type::Vector(..))) = library
            && (library != self.kind(ty.ty) || is_long_long)
        {
            self.warn_of_refusal(
                name.span,
                format!("OpenCL C has defined `{text}` as another type"),
            );
        }
    }

    pub(in crate::check) fn review_variable(
        &mut self,
        object: &ObjectDeclaration,
        specified: &Specified,
    ) {
        let (name, is_initialized) = (object.name, object.initializer.is_some());
        self.review_name(name);
        let is_automatic =
            self.scopes.depth() > 0 && object.storage.is_none() && object.ty.space.is_none();
        if is_initialized
            && object.storage == Some(Storage::Extern)
            && !object.ty.qualifiers.is_const
        {
            self.warn("extern-initializer", name.span, "this `extern` variable has an initializer");
        } else if is_initialized
            && is_automatic
            && matches!(self.kind(object.ty.ty), Type::Atomic(_))
        {
            self.warn_of_refusal(
                name.span,
                "only an atomic in global memory can have an initializer",
            );
        } else if let Some(space) =
            specified.typeof_space.filter(|_| is_automatic && object.ty.ty == specified.ty.ty)
        {
            let message =
                format!("in clang, `__typeof__` puts this variable in {} memory", space.name());
            self.warn_of_refusal(name.span, message);
        }
    }

    /// For the name of a variable or a parameter.
    pub(in crate::check) fn review_name(&mut self, name: Name) {
        let text = &self.names[name.symbol];
        let is_keyword = matches!(text, "true" | "false")
            || (text == "pipe" && self.dialect.is_modern())
            || (text.starts_with("image") && library_type(text, self.dialect.version).is_some());
        if is_keyword {
            self.warn_of_refusal(name.span, format!("`{text}` is a keyword of OpenCL C"));
        }
    }

    /// For an atomic function of OpenCL C 1.2, with the type of its pointer.
    pub(in crate::check) fn review_legacy_atomic(
        &mut self,
        name: &str,
        pointer: TypeId,
        call: Span,
    ) {
        let Type::Pointer { to, space, .. } = self.kind(pointer) else { return };
        if space == AddressSpace::Generic {
            self.warn_of_refusal(
                call,
                format!("`{name}` needs a pointer to global or local memory, not a generic one"),
            );
        } else if let Some(rest) =
            name.strip_prefix("atomic_").filter(|_| self.types().size(to) == 8)
        {
            self.warn_of_refusal(call, format!("`{name}` is for 32 bits; write `atom_{rest}`"));
        }
    }

    /// For a call of an atomic function that takes its orders as arguments.
    pub(in crate::check) fn review_memory_order(&mut self, name: &str, arguments: &[ExprId]) {
        let (index, what, forbidden) = match name {
            "atomic_load_explicit" => (1, "a load", sync::RELEASE),
            "atomic_store_explicit" => (2, "a store", sync::ACQUIRE),
            "atomic_flag_clear_explicit" => (1, "a store", sync::ACQUIRE),
            _ if name.starts_with("atomic_compare_") => (4, "a failed exchange", sync::RELEASE),
            _ => return,
        };
        let Some(&order) = arguments.get(index) else { return };
        if self.bits(order).is_some_and(|it| [forbidden, sync::ACQ_REL].contains(&(it as u32))) {
            let verb = if forbidden == sync::RELEASE { "release" } else { "acquire" };
            let message = format!("{what} cannot {verb}, so this order is undefined");
            self.warn("memory-order", self.span_of(order), message);
        }
    }

    pub(super) fn review_callee(&mut self, function: FunctionRef, call: Span) {
        let (traits, name) =
            (self.tables[function].traits, &self.names[self.tables[function].name]);
        let is_excused = self.flow.function.is_some_and(|it| self.tables[it].traits.is_deprecated);
        if traits.is_unavailable {
            self.warn_of_refusal(call, format!("`{name}` is marked as unavailable"));
        } else if traits.is_deprecated && !is_excused {
            self.warn("deprecated-declarations", call, format!("`{name}` is deprecated"));
        }
    }
}

fn is_sign(word: Primitive) -> bool {
    matches!(word, Primitive::Signed | Primitive::Unsigned)
}
