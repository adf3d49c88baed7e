//! `oclemu build`, and sources as people save them.

use crate::support::Folder;

#[test]
fn kernels_are_listed_and_none_is_no_error() {
    let folder =
        Folder::new().with("k.cl", "kernel void a(local float4 *x) {}").with("h.cl", "int f();");
    assert_eq!(folder.oclemu("build k.cl").exits(0).stdout, "a(local float4 *x)\n");
    folder.oclemu("build h.cl").exits(0).says("no kernel");
    folder.oclemu("build missing.cl").refuses("missing.cl");
    folder.oclemu("build k.cl --build-options -cl-bogus").refuses("-cl-bogus");
}

#[test]
fn flags_reach_the_preprocessor() {
    let folder =
        Folder::new().with("k.cl", "#include \"a.h\"\nA B C\n").with("my inc/a.h", "#define A 1\n");
    let flags = "-I 'my inc' -D \"B='b' 2\" --build-options -DC=3";
    folder.oclemu(&format!("build k.cl -E {flags}")).exits(0).prints("1 'b' 2 3");
    // The text is no program, and the tree is shown all the same.
    folder.oclemu(&format!("build k.cl --includes {flags}")).refuses("k.cl:2").prints("my inc");
}

#[test]
fn sources_as_people_save_them_give_the_same_result() {
    let text = "// größe\n#define VALUE \\\n 7\nkernel void k(global int *x) { x[0] = VALUE; }\n";
    let marked = format!("\u{feff}{text}");
    let variants: [Vec<u8>; 7] = [
        marked.clone().into(),
        text.replace('\n', "\r\n").into(),
        text.replace("\\\n", "\\ \n").into(),
        text.trim_end().into(),
        text.chars().map(|letter| letter as u8).collect(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for source in variants {
        let output = Folder::new()
            .with("mes données/k.cl", source)
            .oclemu("run 'mes données/k.cl' --global 1 --json");
        assert_eq!(output.exits(0).buffer("x"), [7.]);
    }
}

#[test]
fn long_generated_code_runs() {
    let sum = format!("x[0] = {};", vec!["n"; 5000].join(" + "));
    let branches: Vec<_> =
        (0..500).map(|case| format!("if (n == {case}) x[1] = {};", case + 1)).collect();
    let source =
        format!("kernel void k(global int *x, int n) {{ {sum} {} }}", branches.join(" else "));
    let output =
        Folder::new().with("k.cl", source).oclemu("run k.cl --global 1 -a x=0:2 -a n=499 --json");
    assert_eq!(output.exits(0).buffer("x"), [499. * 5000., 500.]);
}

#[test]
fn the_ir_and_the_plan_of_a_kernel_are_printed() {
    let source =
        "kernel void a(global int *x) { *x = 7; }\nkernel void b(global float *x) { *x /= 3; }";
    let folder = Folder::new().with("k.cl", source);
    let both = folder.oclemu("build k.cl --emit ir,plan").exits(0);
    both.prints("The IR of a").prints("const 7").prints("The plan of b").prints("Div float");
    let one =
        folder.oclemu("build k.cl --emit plan --kernel b").exits(0).prints("// k.cl:2").stdout;
    assert!(!one.contains("of a") && !one.contains("The IR"), "{one}");
    folder.oclemu("build k.cl --emit ir --kernel c").refuses("no kernel `c`");
}
