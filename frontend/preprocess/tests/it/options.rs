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

#[test]
fn single_quotes_group_unless_they_belong_to_the_text() {
    let options = r#"-DA='0' -D B='\n' -DC='1 + 2' -D 'D=x' -DE=\"s\" -DF=' '"#;
    let run = run_files(options, &[("k.cl", "A B C D E F")]);
    assert_eq!(run.tokens(), r#"'0' '\n' 1 + 2 x "s" ' '"#);
    let options = BuildOptions::parse(r"-I o'brien -I d'arcy -IC:\sdk -I'a b'").unwrap();
    assert_eq!(options.include_dirs, ["o'brien", "d'arcy", r"C:\sdk", "a b"].map(Path::new));
}

#[test]
fn options_of_the_other_step_are_faults() {
    let options = |text| BuildOptions::parse(text).unwrap();
    let faults = options("-create-library -mad-enable -fno-inline -O3").faults_in_compiling();
    assert!(
        matches!(&faults[..], [_, second] if second.contains("`-cl-mad-enable`")),
        "{faults:?}"
    );
    assert_eq!(options("-DX -cl-std=CL1.2 -enable-link-options").faults_in_linking().len(), 3);
    assert!(
        options("-cl-fast-relaxed-math -create-library -enable-link-options")
            .faults_in_linking()
            .is_empty()
    );
}

#[test]
fn a_word_that_a_shell_quoted_keeps_its_character_constants() {
    let options = r#"-D 'A='\''a'\'' + '\''\n'\''' -D 'B='\'' '\''' -D 'C='"'"'c'"'"''"#;
    assert_eq!(run_files(options, &[("k.cl", "A B C")]).tokens(), r"'a' + '\n' ' ' 'c'");
}
