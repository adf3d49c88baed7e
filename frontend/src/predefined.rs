//! The macros that every program starts with.

use std::sync::{Arc, OnceLock};

use oclemu_builtins::Version;
use oclemu_preprocess::{BuildOptions, Predefined};

use crate::check::{SPECIAL_FORMS, attribute_names};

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

pub(crate) fn macros(options: &BuildOptions) -> [Arc<Predefined>; 2] {
    static SHARED: [OnceLock<Arc<Predefined>>; VERSIONS.len()] = [const { OnceLock::new() }; _];
    let version = version(options);
    let slot = VERSIONS.iter().rposition(|&known| known <= version).unwrap_or(0);
    let shared = SHARED[slot].get_or_init(|| {
        let macros = LANGUAGE.iter().copied().chain(oclemu_builtins::macros(VERSIONS[slot]));
        let macros = macros.collect::<Predefined>().answering("__has_attribute", attribute_names());
        Arc::new(macros.answering("__has_builtin", SPECIAL_FORMS.iter().copied()))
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
