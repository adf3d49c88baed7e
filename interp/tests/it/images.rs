//! Images that whole chunks of lanes read and write, against the formulas of the specification.

use oclemu_image::{Format, Layout};
use oclemu_interp::{Argument, Buffer, Kind, Options, Outcome, Storage};
use oclemu_ir::ImageKind;

use crate::support::{Trial, ints, storage_of};

const WIDTH: i32 = 40;
const HEIGHT: i32 = 3;

fn image(buffer: Buffer, channel_type: u32) -> Argument {
    let format = Format { order: 0x10B5, channel_type };
    let (pixel, size) = (format.pixel_size().unwrap(), [WIDTH as usize, HEIGHT as usize, 1]);
    let pitch = [pixel, pixel * size[0], pixel * size[0] * size[1]];
    Argument::Image(buffer, Layout { kind: ImageKind::D2, format, size, pitch })
}

/// `a` is RGBA `float` with `64 y + x + c` in channel `c`, and `b` is RGBA `uchar`. Gives `b`'s red.
fn run(body: &str, set_rows: i32) -> (Outcome, Vec<i32>) {
    let source = format!(
        "kernel void k(read_only image2d_t a, write_only image2d_t b) {{
             int x = get_global_id(0), y = get_global_id(1);
             {body};
         }}"
    );
    let value = |at: i32| (64 * (at / 4 / WIDTH) + at / 4 % WIDTH + at % 4) as f32;
    let a = Storage::unset(16 * (WIDTH * HEIGHT) as usize).unwrap();
    a.write(0, &Vec::from_iter((0..4 * WIDTH * set_rows).flat_map(|at| value(at).to_le_bytes())));
    let b = storage_of(vec![0; (WIDTH * HEIGHT) as usize]);
    let mut launch = Trial::new(&source, &[WIDTH as u64, HEIGHT as u64], &[20, 3]).launch();
    launch.arguments =
        vec![image(Buffer::whole(a), 0x10DE), image(Buffer::whole(b.clone()), 0x10DA)];
    let outcome = oclemu_interp::run(&launch, &Options::default()).unwrap();
    (outcome, ints(&b).into_iter().map(|pixel| pixel & 0xff).collect())
}

fn copy(read: &str) -> String {
    format!("write_imageui(b, (int2)(x, y), convert_uint4(read_imagef(a, {read}).wzyx))")
}

#[test]
fn each_addressing_mode_and_filter_gives_its_pixels() {
    type Expected = fn(i32, i32) -> i32;
    let cases: [(&str, Expected); 5] = [
        ("(int2)(39 - x, y)", |x, y| 64 * y + 39 - x + 3),
        ("(sampler_t)CLK_ADDRESS_CLAMP_TO_EDGE, (int2)(x + 5, y - 1)", |x, y| {
            64 * (y - 1).max(0) + (x + 5).min(39) + 3
        }),
        (
            "(sampler_t)CLK_ADDRESS_CLAMP, (int2)(x - 2, y)",
            |x, y| if x < 2 { 0 } else { 64 * y + x + 1 },
        ),
        (
            "(sampler_t)(CLK_ADDRESS_REPEAT | CLK_NORMALIZED_COORDS_TRUE), (float2)((x + 7.5f) / 40, -0.1f)",
            |x, _| 128 + (x + 7) % 40 + 3,
        ),
        (
            "(sampler_t)(CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR), (float2)(x + 0.5f, y + 0.5f + x % 2 * 0.25f)",
            |x, y| 64 * y + x + 3 + if y < 2 { x % 2 * 16 } else { 0 },
        ),
    ];
    for (read, expected) in cases {
        let (outcome, red) = run(&copy(read), HEIGHT);
        assert!(outcome.findings.is_empty(), "{outcome:#?}");
        assert_eq!(
            red,
            Vec::from_iter((0..WIDTH * HEIGHT).map(|at| expected(at % WIDTH, at / WIDTH))),
            "{read}"
        );
    }
}

#[test]
fn a_fault_in_some_lanes_is_counted_for_those_alone() {
    let cases = [
        (copy("(int2)(x + 1, y)"), HEIGHT, (Kind::OutOfBounds, [39, 0, 0], 3)),
        (copy("(int2)(x, y)"), 2, (Kind::Uninitialized, [0, 2, 0], 40)),
        (
            "write_imageui(b, (int2)(x ? x : 1, y), x)".into(),
            HEIGHT,
            (Kind::DataRace, [1, 0, 0], 3),
        ),
    ];
    for (body, set_rows, expected) in cases {
        let findings = run(&body, set_rows).0.findings;
        assert_eq!(
            Vec::from_iter(findings.iter().map(|it| (it.kind, it.work_item, it.count))),
            [expected]
        );
    }
}
