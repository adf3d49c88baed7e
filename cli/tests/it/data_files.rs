//! Buffers from files and to files.

use crate::support::{Folder, Output, npy, png};

const TYPES: &str = "typedef struct { short a; int b; } Pair;
typedef struct { uchar2 pos; uchar m, M; } Body;";

fn load(ty: &str, name: &str, contents: impl AsRef<[u8]>) -> Output {
    let source = format!("{TYPES}\nkernel void k(global {ty} *x) {{}}");
    let folder = Folder::new().with("k.cl", source).with(name, contents);
    folder.oclemu(&format!("run k.cl --global 1 --json --arg 'x=@{name}'"))
}

#[test]
fn npy_in_any_order_gives_the_same_values() {
    let little: Vec<u8> = (1..=6i16).flat_map(i16::to_le_bytes).collect();
    let by_column: Vec<u8> = [1, 4, 2, 5, 3, 6].into_iter().flat_map(i16::to_be_bytes).collect();
    for file in
        [npy("'<i2'", "False", "(2, 3)", &little), npy("'>i2'", "True", "(2, 3)", &by_column)]
    {
        for ty in ["short", "uchar2", "double"] {
            assert_eq!(load(ty, "x.npy", &file).exits(0).buffer("x"), [1., 2., 3., 4., 5., 6.]);
        }
    }
}

#[test]
fn another_type_converts_exactly_or_says_so() {
    let double = |value: f64| npy("'<f8'", "False", "(1,)", &value.to_le_bytes());
    assert_eq!(load("float", "x.npy", double(0.5)).exits(0).stderr, "");
    load("float", "x.npy", double(0.1)).exits(0).says("rounded 1 of 1");
    load("float", "x.npy", double(1e300)).refuses("does not fit `float`");
    load("int", "x.npy", double(0.5)).refuses("does not fit `int`");
    load("uint", "x.npy", double(-1.0)).refuses("does not fit `uint`");
    load("int", "x.npy", npy("'<U1'", "False", "(1,)", b"a\0\0\0")).refuses("no type like");
}

#[test]
fn records_fill_structs_of_their_size() {
    let aligned = npy(
        "[('a', '>i2'), ('', '|V2'), ('b', '>i4')]",
        "False",
        "(1,)",
        &[0, 1, 0, 0, 0, 0, 0, 2],
    );
    assert_eq!(load("Pair", "x.npy", aligned).buffer("x"), [1., 0., 0., 0., 2., 0., 0., 0.]);
    let packed = npy("[('p', '<i2'), ('q', '<i4')]", "False", "(4,)", &[0; 24]);
    load("Pair", "x.npy", packed).refuses("align=True");
}

#[test]
fn text_and_raw_files() {
    let text = "\u{feff}Größe;Wert\r\n1,5;2\r\n\r\n3;4\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load("float", "meine größen.CSV", text).buffer("x"), [1.5, 2., 3., 4.]);
    assert_eq!(load("float", "x.txt", utf16).buffer("x"), [1.5, 2., 3., 4.]);
    load("int", "x.csv", "1\n2.5\n").refuses("x.csv: line 2");
    assert_eq!(load("ushort", "x.bin", [1, 0, 0, 1]).buffer("x"), [1., 256.]);
    load("int", "x.bin", [0; 5]).refuses("5 bytes");
    load("int", "x.xlsx", "").refuses(".npy, .csv");
}

#[test]
fn a_png_fills_a_buffer() {
    let file = png(2, 1, png::ColorType::Rgb, &[1, 2, 3, 4, 5, 6]);
    assert_eq!(load("uchar", "x.png", &file).buffer("x"), [1., 2., 3., 4., 5., 6.]);
    assert_eq!(load("float4", "x.png", &file).buffer("x"), [1., 2., 3., 255., 4., 5., 6., 255.]);
}

#[test]
fn out_writes_what_numpy_reads() {
    let folder = Folder::new().with("k.cl", "kernel void k(global short *x) { x[1] = -2; }");
    folder.oclemu("run k.cl --global 1 --arg x=7:3 --out a/b").exits(0);
    let file = npyz::NpyFile::new(std::fs::File::open(folder.join("a/b/x.npy")).unwrap()).unwrap();
    assert_eq!(file.shape(), [3]);
    assert_eq!(file.into_vec::<i16>().unwrap(), [7, -2, 7]);
}

#[test]
fn rows_may_leave_out_padding() {
    let bytes: Vec<u8> = (1..=12).map(|it| it as f32).flat_map(f32::to_le_bytes).collect();
    let padded = [1., 2., 3., 0., 4., 5., 6., 0., 7., 8., 9., 0., 10., 11., 12., 0.];
    assert_eq!(
        load("float3", "x.npy", npy("'<f4'", "False", "(4, 3)", &bytes)).buffer("x"),
        padded
    );
    assert_eq!(load("float3", "x.csv", "1,2,3\n4,5,6\n7,8,9\n10,11,12").buffer("x"), padded);
    assert_eq!(load("Pair", "x.csv", "1,2").buffer("x"), [1., 0., 0., 0., 2., 0., 0., 0.]);
}

#[test]
fn titled_columns_are_read_by_name() {
    assert_eq!(load("int4", "x.csv", "w,z,y,x\n1,2,3,4").buffer("x"), [4., 3., 2., 1.]);
    assert_eq!(load("int4", "x.csv", "p,q,r,s\n1,2,3,4").buffer("x"), [1., 2., 3., 4.]);
    assert_eq!(load("Pair", "x.csv", "b;a\n1;2").buffer("x"), [2., 0., 0., 0., 1., 0., 0., 0.]);
}

#[test]
fn the_vectors_of_pyopencl_load() {
    let fields = "[(('x', 's0'), '|u1'), (('y', 's1'), '|u1')]";
    let file = npy(fields, "False", "(2,)", &[1, 2, 3, 4]);
    for ty in ["uchar2", "float2"] {
        assert_eq!(load(ty, "x.npy", &file).exits(0).buffer("x"), [1., 2., 3., 4.]);
    }
}

#[test]
fn records_are_read_by_the_names_of_their_fields() {
    let data = [&2f64.to_le_bytes()[..], &[9, 1]].concat();
    let file = npy("[('b', '<f8'), ('id', '|u1'), ('a', '|i1')]", "False", "(1,)", &data);
    let output = load("Pair", "x.npy", file).exits(0).says("left out `id`");
    assert_eq!(output.buffer("x"), [1., 0., 0., 0., 2., 0., 0., 0.]);
    let fields = "[('M', '|u1'), ('m', '|u1'), ('pos', '|u1', (2,))]";
    let file = npy(fields, "False", "(1,)", &[4, 3, 1, 2]);
    assert_eq!(load("Body", "x.npy", file).buffer("x"), [1., 2., 3., 4.]);
    let file = npy("[('y', '|u1'), ('x', '|u1')]", "False", "(1,)", &[2, 1]);
    assert_eq!(load("float2", "x.npy", file).buffer("x"), [1., 2.]);
    let file = npy("[('p', '<i4'), ('q', '<f4')]", "False", "(1,)", &[0; 8]);
    load("Pair", "x.npy", file).exits(0).says("`int b` gets the bits of `float q`");
}

#[test]
fn titles_are_found_as_people_write_them() {
    for (ty, text) in [
        ("int4", "# w z y x\n4 3 2 1\n"),
        ("int4", "W (m),Z (m),Y (m),X (m)\n4,3,2,1\n"),
        ("int4", "w;z;y;x\nm;m;m;m\n4;3;2;1\n"),
        ("int4", "name,x,y,z,w\nfirst,1,2,3,4\n"),
        ("Body", "M,m,pos.y,pos.x\n4,3,2,1\n"),
        ("Body", "m,M,x,y\n3,4,1,2\n"),
    ] {
        assert_eq!(load(ty, "x.csv", text).exits(0).buffer("x"), [1., 2., 3., 4.], "{text}");
    }
    let output = load("int3", "x.csv", "id,x,y,z\n9,1,2,3\n").says("left out `id`");
    assert_eq!(output.buffer("x"), [1., 2., 3., 0.]);
}

#[test]
fn values_that_may_have_shifted_get_a_warning() {
    let bytes = npy("'|u1'", "False", "(4, 3)", &[0; 12]);
    load("float4", "x.npy", bytes).exits(0).says("rows of 3 values, but an element takes 4");
    for (ty, text, warning) in [
        ("int2", "1,2,3\n4,5,6\n", "rows of 3 values, but an element takes 2"),
        ("int4", "id,x,y,z\n1,2,3,4\n", "read by position"),
        ("int", "x,y\n1,2\n3\n4,5\n", "line 3 does not have one value for each title"),
        ("float", "0,1\n1.5,2.5\n", "if it numbers the columns"),
    ] {
        load(ty, "x.csv", text).exits(0).says(warning);
    }
    for (ty, text) in [
        ("int4", "a,b,c,d\n1,2,3,4\n"),
        ("int4", "1,2\n3,4\n"),
        ("int2", "1\n2\n3\n4\n"),
        ("int2", "1,2,3,4\n5,6,7,8\n"),
        ("int", "0,1\n2,3\n4\n"),
    ] {
        assert_eq!(load(ty, "x.csv", text).exits(0).stderr, "", "{text}");
    }
}

#[test]
fn out_never_loses_a_data_file() {
    let source = "kernel void k(global const uchar *in, global uchar *x) { *x += *in; }";
    let file = npy("'|u1'", "False", "(1, 1)", &[7]);
    let folder = Folder::new().with("k.cl", source).with("x.npy", &file).with("in.npy", &file);
    let run = "run k.cl --global 1 --out . --arg in=@in.npy";
    for kept in ["x.npy.~1~", "x.npy.~2~"] {
        folder.oclemu(&format!("{run} --arg x=@x.npy")).exits(0).says(kept);
    }
    let value = |name| std::fs::read(folder.join(name)).unwrap().pop().unwrap();
    assert_eq!(["x.npy.~1~", "x.npy.~2~", "x.npy"].map(value), [7, 14, 21]);
    folder.oclemu(&format!("{run} --arg x=1")).exits(0).says("in.npy is an input");
    assert_eq!(std::fs::read(folder.join("in.npy")).unwrap(), file);
    assert_eq!(value("x.npy"), 8);
}
