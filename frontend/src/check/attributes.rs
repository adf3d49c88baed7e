//! `__attribute__((…))`.

use oclemu_ir::{AddressSpace, Scalar, Type};
use oclemu_source::Span;
use oclemu_syntax::ast::{Argument, Attribute, ExprKind};

use super::{Checked, Checker};
use crate::typed::{Qualified, Traits, scalar_type};

const LARGEST_ALIGNMENT: u64 = 1 << 16;
/// That of the widest vector, which `aligned` gives when it has no argument.
const FULL_ALIGNMENT: u32 = 128;

const LARGEST_SUB_GROUP: u64 = 64;
/// In the order of their numbers in SPIR.
const NUMBERED_SPACES: [AddressSpace; 5] = {
    use AddressSpace::*;
    [Private, Global, Constant, Local, Generic]
};

const MEANINGFUL: &[&str] = &[
    "address_space",
    "aligned",
    "ext_vector_type",
    "intel_reqd_sub_group_size",
    "mode",
    "opencl_constant",
    "opencl_generic",
    "opencl_global",
    "opencl_local",
    "opencl_private",
    "overloadable",
    "packed",
    "reqd_work_group_size",
    "vec_type_hint",
    "vector_size",
    "work_group_size_hint",
];

/// Hints to an optimiser, a linker or other devices, which change no result.
const HINTS: &str = "align_value alloc_align alloc_size always_inline amdgpu_flat_work_group_size \
    amdgpu_num_sgpr amdgpu_num_vgpr amdgpu_waves_per_eu annotate artificial assume \
    assume_aligned cold const convergent deprecated disable_tail_calls endian \
    enum_extensibility fallthrough flag_enum flatten format gnu_inline hot \
    internal_linkage leaf malloc may_alias minsize no_builtin \
    no_instrument_function no_sanitize no_stack_protector nodebug noduplicate \
    noescape noinline nomerge nonnull noreturn nosvm not_tail_called nothrow \
    opencl_unroll_hint optnone pure retain returns_nonnull section selectany \
    target unavailable uninitialized unused used visibility warn_unused_result \
    weak";

/// Those that `__has_attribute` finds.
pub(crate) fn attribute_names() -> impl Iterator<Item = &'static str> {
    MEANINGFUL.iter().copied().chain(HINTS.split(' '))
}

#[derive(Clone, Debug, Default)]
pub(super) struct Attributes {
    pub align: Option<u32>,
    pub packed: Option<Span>,
    pub is_overloadable: bool,
    pub vector: Option<(VectorSize, Span)>,
    pub required_group_size: Option<[u64; 3]>,
    pub required_sub_group_size: Option<u32>,
    pub space: Option<AddressSpace>,
    /// The size that `mode` gives an integer.
    pub integer_bytes: Option<u32>,
    pub traits: Traits,
    /// Those that only a kernel may have, as text, and where the last one is.
    pub of_kernel: Vec<String>,
    pub kernel_span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum VectorSize {
    Lanes(u64),
    Bytes(u64),
}

impl Checker<'_> {
    pub(super) fn attributes(&mut self, list: &[Attribute], into: &mut Attributes) -> Checked<()> {
        list.iter().try_for_each(|attribute| self.attribute(attribute, into))
    }

    fn attribute(&mut self, attribute: &Attribute, into: &mut Attributes) -> Checked<()> {
        let written = &self.names[attribute.name.symbol];
        let name =
            written.strip_prefix("__").and_then(|it| it.strip_suffix("__")).unwrap_or(written);
        let span = attribute.span;
        match (name, attribute.arguments.as_slice()) {
            ("aligned", []) => into.align = into.align.max(Some(FULL_ALIGNMENT)),
            ("aligned", &[argument]) => {
                into.align = into.align.max(Some(self.alignment(argument, span)?));
            }
            ("packed", []) => into.packed = Some(span),
            ("overloadable", []) => into.is_overloadable = true,
            ("ext_vector_type", &[count]) => {
                into.vector = Some((VectorSize::Lanes(self.positive(count, span)?), span));
            }
            ("vector_size", &[bytes]) => {
                into.vector = Some((VectorSize::Bytes(self.positive(bytes, span)?), span));
            }
            ("reqd_work_group_size" | "work_group_size_hint", &[x, y, z]) => {
                let [x, y, z] = [x, y, z].map(|size| self.positive(size, span));
                let sizes @ [x, y, z] = [x?, y?, z?];
                if name == "reqd_work_group_size"
                    && into.required_group_size.replace(sizes).is_some_and(|old| old != sizes)
                {
                    self.warn("ignored-attributes", span, "other sizes have been required already");
                }
                into.of_kernel.push(format!("{name}({x},{y},{z})"));
                into.kernel_span = span;
            }
            ("intel_reqd_sub_group_size", &[size]) => {
                let size = self.positive(size, span)?;
                if size.is_power_of_two() && size <= LARGEST_SUB_GROUP {
                    into.required_sub_group_size = Some(size as u32);
                } else {
                    let message = format!("no device has sub-groups of {size}, so this is ignored");
                    self.warn_of_refusal(span, message);
                }
            }
            ("opencl_private", []) => into.space = Some(AddressSpace::Private),
            ("opencl_global", []) => into.space = Some(AddressSpace::Global),
            ("opencl_constant", []) => into.space = Some(AddressSpace::Constant),
            ("opencl_local", []) => into.space = Some(AddressSpace::Local),
            ("opencl_generic", []) => into.space = Some(AddressSpace::Generic),
            ("address_space", &[Argument::Expr(number)]) => {
                let number = usize::try_from(self.integer_constant(number)?).ok();
                match number.and_then(|number| NUMBERED_SPACES.get(number)) {
                    Some(&space) => into.space = Some(space),
                    None => return self.unsupported(span, "this address space is not supported"),
                }
            }
            ("mode", &[Argument::Expr(mode)]) if let ExprKind::Name(mode) = self.ast[mode].kind => {
                into.integer_bytes = Some(match self.names[mode].trim_matches('_') {
                    "QI" | "byte" => 1,
                    "HI" => 2,
                    "SI" => 4,
                    "DI" | "word" | "pointer" => 8,
                    _ => return self.unsupported(span, "this mode is not supported"),
                });
            }
            ("always_inline", _) => into.traits.is_always_inlined = true,
            ("noinline" | "optnone", _) => into.traits.is_never_inlined = true,
            ("gnu_inline", _) => into.traits.has_external_definition = true,
            ("deprecated", _) => into.traits.is_deprecated = true,
            ("unavailable", _) => into.traits.is_unavailable = true,
            ("pure" | "const", _) => into.traits.is_pure = true,
            ("warn_unused_result", _) => into.traits.must_be_used = true,
            ("noreturn", _) => into.traits.never_returns = true,
            ("vec_type_hint", &[Argument::Type(ty)]) => {
                let ty = self.type_name(ty)?.ty;
                if !matches!(self.kind(ty), Type::Scalar(it) | Type::Vector(it, _) if it != Scalar::Bool)
                {
                    return self.fail(span, "`vec_type_hint` needs a scalar or vector type");
                }
                into.of_kernel.push(format!("{name}({})", self.types().name(ty)));
                into.kernel_span = span;
            }
            _ if MEANINGFUL.contains(&name) => {
                return self.fail(span, format!("wrong arguments for the attribute `{name}`"));
            }
            _ if HINTS.split(' ').any(|hint| hint == name) => {}
            _ => {
                let message = format!("unknown attribute `{name}` ignored");
                self.warn("unknown-attributes", attribute.name.span, message);
            }
        }
        Ok(())
    }

    fn positive(&mut self, argument: Argument, span: Span) -> Checked<u64> {
        let value = match argument {
            Argument::Expr(expr) => self.integer_constant(expr)?,
            Argument::Type(_) => 0,
        };
        if !(1..=u32::MAX.into()).contains(&value) {
            return self.fail(span, "this attribute needs a positive 32-bit integer");
        }
        Ok(value as u64)
    }

    fn alignment(&mut self, argument: Argument, span: Span) -> Checked<u32> {
        let align = match argument {
            Argument::Type(ty) => self.type_name(ty).map(|ty| self.align_of(ty))?,
            Argument::Expr(_) => self.positive(argument, span)?,
        };
        if !align.is_power_of_two() {
            return self.fail(span, "requested alignment is not a power of 2");
        }
        if align > LARGEST_ALIGNMENT {
            let message =
                format!("requested alignment exceeds the limit of {LARGEST_ALIGNMENT} bytes");
            return self.fail(span, message);
        }
        Ok(align as u32)
    }

    /// Applies the attributes that change the type at the start of a declaration, and removes them.
    pub(super) fn apply_attributes(
        &mut self,
        mut ty: Qualified,
        attributes: &mut Attributes,
    ) -> Checked<Qualified> {
        ty.space = attributes.space.take().or(ty.space);
        if let Some((bytes, scalar)) = attributes.integer_bytes.take().zip(self.integer(ty.ty)) {
            ty.ty = scalar_type(Scalar::integer(bytes, scalar.is_signed()));
        }
        let Some((size, span)) = attributes.vector.take() else { return Ok(ty) };
        let scalar = match self.kind(ty.ty) {
            Type::Scalar(scalar) if scalar != Scalar::Bool => scalar,
            _ => {
                return self
                    .fail(span, format!("invalid vector element type {}", self.quote(ty.ty)));
            }
        };
        let count = match size {
            VectorSize::Lanes(count) => count,
            VectorSize::Bytes(bytes) if bytes % u64::from(scalar.bytes()) != 0 => {
                return self
                    .fail(span, "the size of a vector must be a multiple of that of its elements");
            }
            VectorSize::Bytes(bytes) => bytes / u64::from(scalar.bytes()),
        };
        if !matches!(count, 1..=4 | 8 | 16) {
            return self
                .unsupported(span, "only vectors of 2, 3, 4, 8 or 16 elements are supported");
        }
        Ok(Qualified { ty: self.shaped(scalar, count as u8), ..ty })
    }
}
