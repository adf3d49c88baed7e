//! Images and samplers as arguments.

use crate::support::{Folder, npy, png};

const SOURCE: &str = "
kernel void invert(read_only image2d_t in, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = read_imagef(in, at);
    write_imagef(out, at, (float4)(1 - colour.xyz, colour.w));
}
kernel void corner(read_only image3d_t in, read_only image2d_t other, global uint4 *out) {
    out[0] = convert_uint4(read_imagef(other, (int2)0)) * 0 + read_imageui(in, (int4)(1, 0, 2, 0));
}
kernel void sample(read_only image1d_t in, sampler_t s, float at, global float *out) {
    out[0] = read_imagef(in, s, at).x;
}";

#[test]
fn a_png_goes_in_and_comes_out() {
    let picture = png(2, 1, png::ColorType::Rgb, &[0, 10, 20, 255, 128, 1]);
    let folder = Folder::new().with("k.cl", SOURCE).with("in.png", picture);
    folder.oclemu("run k.cl -k invert --global 2,1 --arg in=@in.png --out .").exits(0);

    let file = std::io::Cursor::new(std::fs::read(folder.join("out.png")).unwrap());
    let mut pixels = [0; 8];
    png::Decoder::new(file).read_info().unwrap().next_frame(&mut pixels).unwrap();
    assert_eq!(pixels, [255, 245, 235, 255, 0, 127, 254, 255]);
    let array = npyz::NpyFile::new(std::fs::File::open(folder.join("out.npy")).unwrap()).unwrap();
    assert_eq!(array.shape(), [1, 2, 4]);
}

#[test]
fn the_format_follows_the_kernels_calls() {
    let volume = npy("'|u1'", "False", "(3, 1, 2)", &[0, 1, 2, 3, 4, 5]);
    let folder = Folder::new().with("k.cl", SOURCE).with("in.npy", volume);
    let output = folder.oclemu("run k.cl -k corner --global 1 --arg in=@in.npy --json");
    assert_eq!(output.exits(0).buffer("out"), [5., 0., 0., 1.]);
    folder.oclemu("run k.cl -k corner --global 1 --arg in=zeros:4x4").refuses("64x64x16");
}

#[test]
fn samplers_are_named_in_words() {
    let folder = Folder::new().with("k.cl", SOURCE).with("in.csv", "10,20");
    let sample = |sampler: &str, at: f32| {
        let line = format!(
            "run k.cl -k sample --global 1 -a in=@in.csv -a 's={sampler}' -a at={at} --json"
        );
        folder.oclemu(&line)
    };
    assert_eq!(sample("linear", 1.0).buffer("out"), [15.]);
    assert_eq!(sample("CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST", 5.0).buffer("out"), [0.]);
    assert_eq!(sample("normalized,repeat", 1.75).buffer("out"), [20.]);
    sample("repeat", 0.0).refuses("normalized");
    sample("cubic", 0.0).refuses("`cubic`");
}

#[test]
fn the_rows_of_a_table_must_be_equally_long() {
    let folder = Folder::new()
        .with("k.cl", SOURCE)
        .with("even.tsv", "1\t2\n3\t4\n")
        .with("odd.csv", "1,2,3\n4\n");
    let run = |file| folder.oclemu(&format!("run k.cl -k invert --global 2,2 --arg in=@{file}"));
    run("even.tsv").exits(0).prints("2×2");
    run("odd.csv").refuses("rows differ in length");
}
