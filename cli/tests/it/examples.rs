//! The kernels in `kernels/`.

use crate::support::{oclemu, repository};

#[test]
fn all_but_the_tutorials_run_clean_on_made_up_arguments() {
    for entry in std::fs::read_dir(repository().join("kernels")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let global = match name.as_str() {
            "matmul.cl" | "transpose.cl" | "blur.cl" | "mandelbrot.cl" => "16,16",
            _ if name.ends_with(".cl") => "32",
            _ => continue,
        };
        let output = oclemu(&format!("run kernels/{name} --global {global}"));
        match name.as_str() {
            "smooth.cl" => assert_eq!(output.exits(1).stderr.matches("error[").count(), 1),
            _ => assert_eq!(output.exits(0).stderr, "", "{name}"),
        }
    }
}

#[test]
fn they_compute_what_they_say() {
    let run = |line: &str| oclemu(&format!("run --json kernels/{line}")).exits(0);
    let digits = "3,1,4,1,5,9,2,6";
    assert_eq!(run("saxpy.cl --global 2 -a alpha=2 -a x=1,2 -a y=10,20").buffer("out"), [12., 24.]);
    assert_eq!(run(&format!("reduce.cl --global 8 -a in={digits} -a out=0")).buffer("out"), [31.]);
    assert_eq!(run("scan.sim").buffer("out"), [3., 4., 8., 9., 14., 23., 25., 31.]);
    assert_eq!(
        run(&format!("sort.cl --global 8 -a data={digits}")).buffer("data"),
        [1., 1., 2., 3., 4., 5., 6., 9.]
    );
    assert_eq!(
        run("transpose.cl --global 3,2 -a in=range:6").buffer("out"),
        [0., 3., 1., 4., 2., 5.]
    );
    assert_eq!(
        run("histogram.cl --global 512 -a data=range -a bins=0:16").buffer("bins"),
        [32.; 16]
    );
    assert_eq!(run("matmul.cl --global 16,16 -a a=2:256 -a b=3:256").buffer("out"), [96.; 256]);
}
