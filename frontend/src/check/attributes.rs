//! `__attribute__((…))`.

use oclemu_ir::{Scalar, Type};
use oclemu_source::Span;
use oclemu_syntax::ast::{Argument, Attribute};

use super::{Checked, Checker};
use crate::typed::Qualified;

const LARGEST_ALIGNMENT: u64 = 1 << 16;
/// That of the widest vector, which `aligned` gives when it has no argument.
const FULL_ALIGNMENT: u32 = 128;

const MEANINGFUL: &[&str] = &[
    "aligned",
    "ext_vector_type",
    "overloadable",
    "packed",
    "reqd_work_group_size",
    "vec_type_hint",
    "vector_size",
    "work_group_size_hint",
];

/// Hints to an optimiser or to other devices, which change no result.
const HINTS: &[&str] = &[
    "align_value",
    "always_inline",
    "amdgpu_flat_work_group_size",
    "amdgpu_num_sgpr",
    "amdgpu_num_vgpr",
    "amdgpu_waves_per_eu",
    "annotate",
    "artificial",
    "cold",
    "const",
    "convergent",
    "deprecated",
    "endian",
    "fallthrough",
    "flatten",
    "format",
    "gnu_inline",
    "hot",
    "may_alias",
    "nodebug",
    "noduplicate",
    "noinline",
    "nonnull",
    "noreturn",
    "nosvm",
    "nothrow",
    "opencl_unroll_hint",
    "optnone",
    "pure",
    "section",
    "unused",
    "used",
    "visibility",
    "warn_unused_result",
];

/// Those that `__has_attribute` finds.
pub(crate) fn attribute_names() -> impl Iterator<Item = &'static str> {
    MEANINGFUL.iter().chain(HINTS).copied()
}

#[derive(Clone, Debug, Default)]
pub(super) struct Attributes {
    pub align: Option<u32>,
    pub is_packed: bool,
    pub is_overloadable: bool,
    pub vector: Option<(VectorSize, Span)>,
    pub required_group_size: Option<[u64; 3]>,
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
            ("packed", []) => into.is_packed = true,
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
                if name == "reqd_work_group_size" {
                    into.required_group_size = Some(sizes);
                }
                into.of_kernel.push(format!("{name}({x},{y},{z})"));
                into.kernel_span = span;
            }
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
            _ if HINTS.contains(&name) => {}
            _ => self.warn(attribute.name.span, format!("unknown attribute `{name}` ignored")),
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

    /// Applies `ext_vector_type` or `vector_size`, if there is one, to the type of its lanes.
    pub(super) fn vectorize(
        &mut self,
        ty: Qualified,
        attributes: &Attributes,
    ) -> Checked<Qualified> {
        let Some((size, span)) = attributes.vector else { return Ok(ty) };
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
            return self.fail(span, "only vectors of 2, 3, 4, 8 or 16 elements are supported");
        }
        Ok(Qualified { ty: self.shaped(scalar, count as u8), ..ty })
    }
}
