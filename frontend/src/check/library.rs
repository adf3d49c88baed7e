//! The type names that OpenCL C predefines. A program may hide them, as it may any typedef.

use oclemu_builtins::Version;
use oclemu_ir::{ImageKind, Opaque, Permission, Scalar, Type};

use crate::typed::SCALARS;

const IMAGES: [ImageKind; 8] = {
    use ImageKind::*;
    [D1, D1Array, D1Buffer, D2, D2Array, D3, D2Depth, D2ArrayDepth]
};

pub(crate) fn is_library_type(name: &str, version: Version) -> bool {
    // A type that we lack parses as one too, so that its use can be explained.
    let is_missing = || name.ends_with("_t") && oclemu_builtins::missing_feature(name).is_some();
    library_type(name, version).is_some() || opaque_type(name, version).is_some() || is_missing()
}

pub(super) fn opaque_type(name: &str, version: Version) -> Option<Opaque> {
    Opaque::ALL.into_iter().find(|opaque| version >= 200 && opaque.name() == name)
}

pub(super) fn library_type(name: &str, version: Version) -> Option<Type> {
    let special = match name {
        "size_t" | "uintptr_t" => Some(Type::Scalar(Scalar::U64)),
        "ptrdiff_t" | "intptr_t" => Some(Type::Scalar(Scalar::I64)),
        "sampler_t" => Some(Type::Sampler),
        "event_t" => Some(Type::Event),
        _ => None,
    };
    let image = || IMAGES.into_iter().find(|kind| kind.name() == name);
    special
        .or_else(|| scalar_or_vector(name))
        .or_else(|| image().map(|kind| Type::Image(kind, Permission::ReadOnly)))
        .or_else(|| oclemu_builtins::typedef(name, version))
}

/// Whether the host cannot know the size of the type, so that no kernel may take one.
pub(super) fn has_device_size(name: &str) -> bool {
    matches!(name, "size_t" | "uintptr_t" | "ptrdiff_t" | "intptr_t")
}

fn scalar_or_vector(name: &str) -> Option<Type> {
    let (element, count) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let scalar = SCALARS[1..].iter().copied().find(|scalar| scalar.name() == element)?;
    match count {
        "" => Some(Type::Scalar(scalar)),
        "2" | "3" | "4" | "8" | "16" => Some(Type::Vector(scalar, count.parse().ok()?)),
        _ => None,
    }
}
