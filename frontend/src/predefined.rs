//! The macros that every program starts with.

use std::sync::{Arc, OnceLock};

use oclemu_builtins::{Builtin, Version};
use oclemu_preprocess::{BuildOptions, Predefined};

use crate::check::{SPECIAL_FORMS, attribute_names, is_warning_name};

const VERSIONS: [Version; 5] = [100, 110, 120, 200, 300];

const LANGUAGE: &[(&str, &str)] = &[
    ("__OCLEMU__", "1"),
    ("__OPENCL_VERSION__", "300"),
    ("CL_VERSION_1_0", "100"),
    ("CL_VERSION_1_1", "110"),
    ("CL_VERSION_1_2", "120"),
    ("CL_VERSION_2_0", "200"),
    ("CL_VERSION_3_0", "300"),
    ("__ENDIAN_LITTLE__", "1"),
    ("__IMAGE_SUPPORT__", "1"),
    ("__STDC__", "1"),
    ("__STDC_VERSION__", "199901L"),
    ("__CHAR_BIT__", "8"),
    ("__SIZEOF_POINTER__", "8"),
    ("__SIZEOF_SIZE_T__", "8"),
    ("__SIZE_TYPE__", "unsigned long"),
    ("__PTRDIFF_TYPE__", "long"),
    ("__INTPTR_TYPE__", "long"),
    ("__UINTPTR_TYPE__", "unsigned long"),
    ("__ORDER_LITTLE_ENDIAN__", "1234"),
    ("__ORDER_BIG_ENDIAN__", "4321"),
    ("__BYTE_ORDER__", "__ORDER_LITTLE_ENDIAN__"),
    (
        "__kernel_exec(X, typen)",
        "__kernel __attribute__((work_group_size_hint(X, 1, 1))) \
         __attribute__((vec_type_hint(typen)))",
    ),
    ("kernel_exec(X, typen)", "__kernel_exec(X, typen)"),
];

/// The version of OpenCL C that the options select.
pub(crate) fn version(options: &BuildOptions) -> Version {
    options.language_version.unwrap_or(120)
}

/// What C11 added, and clang offers in every version of C.
const C_EXTENSIONS: &[&str] =
    &["c_alignas", "c_alignof", "c_generic_selections", "c_static_assert"];
const CLANG_FEATURES: &[&str] =
    &["attribute_ext_vector_type", "attribute_overloadable", "nullability"];

/// Answers `__has_builtin` and its like.
fn has_feature(test: &str, name: &str) -> bool {
    match test {
        "__has_attribute" => attribute_names().any(|known| known == name),
        "__has_builtin" => {
            SPECIAL_FORMS.contains(&name)
                || (name.starts_with("__") && Builtin::find(name).is_some())
        }
        "__has_extension" => C_EXTENSIONS.contains(&name) || CLANG_FEATURES.contains(&name),
        "__has_feature" => CLANG_FEATURES.contains(&name),
        "__has_warning" => name.trim_matches('"').strip_prefix("-W").is_some_and(is_warning_name),
        "__is_identifier" => !oclemu_syntax::is_keyword(name),
        _ => false,
    }
}

pub(crate) fn macros(options: &BuildOptions) -> [Arc<Predefined>; 2] {
    static SHARED: [OnceLock<Arc<Predefined>>; VERSIONS.len()] = [const { OnceLock::new() }; _];
    let version = version(options);
    let slot = VERSIONS.iter().rposition(|&known| known <= version).unwrap_or(0);
    let shared = SHARED[slot].get_or_init(|| {
        let macros = LANGUAGE.iter().copied().chain(oclemu_builtins::macros(VERSIONS[slot]));
        Arc::new(macros.collect::<Predefined>().answering(has_feature))
    });

    let mut chosen = vec![
        ("__OPENCL_C_VERSION__", version.to_string()),
        ("__FINITE_MATH_ONLY__", u8::from(options.finite_math_only).to_string()),
    ];
    if options.fast_relaxed_math {
        chosen.push(("__FAST_RELAXED_MATH__", "1".into()));
    }
    [shared.clone(), Arc::new(chosen.into_iter().collect())]
}
