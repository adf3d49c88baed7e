//! Build options.

use std::path::Path;

use oclemu_preprocess::{BuildOptions, OptionsError};

use crate::run_files;

#[test]
fn macros_are_defined_in_order() {
    let options = r#"-D A -DB=2 -D "F(x)=x + B" -DE= -DGONE -UGONE -include pre.h"#;
    let run = run_files(options, &[("k.cl", "A F(3) E GONE"), ("pre.h", "first")]);
    assert_eq!(run.tokens(), "first 1 3 + 2 GONE");
}

#[test]
fn vendor_options_are_accepted() {
    let text = "-g -O3 -cl-nv-maxrregcount=32 -s '/a b/k.cl' -I\"ä b\" -cl-std=CL1.2 -cl-fast-relaxed-math";
    let options = BuildOptions::parse(text).unwrap();
    assert_eq!(options.source_file.as_deref(), Some(Path::new("/a b/k.cl")));
    assert_eq!(options.include_dirs, [Path::new("ä b")]);
    assert_eq!(options.language_version, Some(120));
    assert!(options.finite_math_only && options.mad_enable);
}

#[test]
fn wrong_options_are_named() {
    let error = |text| BuildOptions::parse(text).unwrap_err();
    assert_eq!(error("-cl-mad-enabel"), OptionsError::Unknown("-cl-mad-enabel".into()));
    assert_eq!(error("-I my kernels"), OptionsError::NotAnOption("kernels".into()));
    assert_eq!(error("-D"), OptionsError::MissingValue("-D".into()));
    assert_eq!(error("-I \"a"), OptionsError::UnclosedQuote);
    assert_eq!(error("-cl-std=CL9.9"), OptionsError::UnknownVersion("CL9.9".into()));
}
