//! Images that share memory, and the pairings that the specification leaves undefined.

use std::ptr::null_mut;

use super::opencl::*;
use super::{exec, is_fixed, twins};

/// One row, of 32 pixels.
fn image(device: &Device, [order, channel_type]: [u32; 2], over: cl_mem) -> cl_mem {
    let format =
        cl_image_format { image_channel_order: order, image_channel_data_type: channel_type };
    // SAFETY: zeroes are a valid description.
    let mut shape: cl_image_desc = unsafe { std::mem::zeroed() };
    (shape.image_type, shape.image_width, shape.image_height) = (CL_MEM_OBJECT_IMAGE2D, 32, 1);
    shape.buffer = over;
    create!(clCreateImage(device.context, 0, &format, &shape, null_mut())).unwrap()
}

/// Runs `expression` on an image whose every pixel has these bits, and gives the bits of its value.
fn read(device: &Device, format: [u32; 2], pixel: i32, parameter: &str, expression: &str) -> i32 {
    let (image, out) =
        (image(device, format, device.buffer(0, &[pixel; 32])), device.unset_buffer(1));
    let source =
        format!("kernel void k({parameter} a, global int *o) {{ *o = as_int({expression}); }}");
    device.launch(&source, &[image, out], 1);
    device.read::<1>(out)[0]
}

#[test]
fn an_image_may_not_be_both_input_and_output() {
    twins("", |device| {
        let [a, b] =
            [(); 2].map(|()| image(device, [CL_R, CL_SIGNED_INT32], device.buffer(0, &[1; 32])));
        let source = "kernel void k(read_only image2d_t a, write_only image2d_t b) {
                          write_imagei(b, (int2)0, read_imagei(a, (int2)0));
                      }";
        device.launch(source, &[a, if is_fixed() { b } else { a }], 1);
    })
    .exits(1)
    .says("is given the same pixels as `a` and as `b`");
}

#[test]
fn each_undefined_pairing_is_found() {
    let calls = [
        (CL_FLOAT, "read_imagei(a, (int2)0)", "read_imagef(a, (int2)0)"),
        (
            CL_SIGNED_INT32,
            "read_imagei(a, LINEAR, (float2)1)",
            "read_imagei(a, NEAREST, (float2)1)",
        ),
        (CL_FLOAT, "read_imagef(a, SCALED, (int2)0)", "read_imagef(a, SCALED, (float2)0)"),
        (CL_FLOAT, "read_imagef(a, LINEAR, (int2)1)", "read_imagef(a, LINEAR, (float2)1)"),
        (CL_FLOAT, "read_imagef(a, REPEAT, (float2)2)", "read_imagef(a, NEAREST, (float2)2)"),
    ];
    let samplers = "-DNEAREST=CLK_ADDRESS_CLAMP|CLK_FILTER_NEAREST -DLINEAR=CLK_ADDRESS_CLAMP|CLK_FILTER_LINEAR \
                    -DSCALED=NEAREST|CLK_NORMALIZED_COORDS_TRUE -DREPEAT=CLK_ADDRESS_REPEAT|CLK_FILTER_NEAREST";
    twins(samplers, |device| {
        for (channel_type, wrong, right) in calls {
            let call = if is_fixed() { right } else { wrong };
            read(device, [CL_R, channel_type], 0, "image2d_t", &format!("{call}.x"));
        }
    })
    .exits(1)
    .says("5 findings")
    .says("Use `read_imagef`")
    .says("though its colours are integers");
}

#[test]
fn srgb_and_depth_images_are_decoded() {
    exec("--strict", |device| {
        let srgb = |part: &str| {
            let expression = format!("read_imagef(a, (int2)0).{part}");
            f32::from_bits(read(
                device,
                [CL_sRGBA, CL_UNORM_INT8],
                0x3300_0a80,
                "image2d_t",
                &expression,
            ) as u32)
        };
        // By the formula of the specification: 128 and 10 are converted, and alpha is not.
        let errors = [srgb("x") - 0.215_860_5, srgb("y") - 0.003_035_27, srgb("w") - 0.2];
        assert!(errors.iter().all(|error| error.abs() < 1e-6), "{errors:?}");
        let half = 0.5_f32.to_bits() as i32;
        assert_eq!(
            read(device, [CL_DEPTH, CL_FLOAT], half, "image2d_depth_t", "read_imagef(a, (int2)0)"),
            half
        );
    })
    .exits(0);
}

/// The specification gives a depth image one `float` for its colour, and any other image four values.
#[test]
fn a_fill_reads_no_more_of_its_colour_than_the_host_must_give() {
    exec("--trace", |device| {
        let colour = [7_f32, 8.0, 9.0, 10.0];
        for order in [CL_DEPTH, CL_R] {
            let pixels = device.buffer(0, &[0; 32]);
            let (origin, region) = ([0; 3], [1; 3]);
            ok!(clEnqueueFillImage(
                device.queue,
                image(device, [order, CL_FLOAT], pixels),
                colour.as_ptr().cast(),
                origin.as_ptr(),
                region.as_ptr(),
                0,
                std::ptr::null(),
                null_mut()
            ));
            assert_eq!(device.read::<2>(pixels), [7_f32.to_bits() as i32, 0]);
        }
    })
    .exits(0)
    .says(&format!("fill_color: [{}],", 7_f32.to_bits()))
    .says(&format!(", {}], origin", 10_f32.to_bits()));
}

#[test]
fn a_depth_parameter_needs_a_depth_image() {
    twins("", |device| {
        let format = [if is_fixed() { CL_DEPTH } else { CL_R }, CL_FLOAT];
        read(device, format, 0, "image2d_depth_t", "read_imagef(a, (int2)0)");
    })
    .exits(1)
    .says("is given an image of CL_R");
}

#[test]
fn a_sampler_must_last_until_the_launch_is_enqueued() {
    twins("", |device| {
        let made = create!(clCreateSampler(device.context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST));
        let sampler = made.unwrap();
        let kernel = device.kernel("kernel void k(sampler_t s) {}", &[sampler]);
        if !is_fixed() {
            ok!(clReleaseSampler(sampler));
        }
        device.try_launch(kernel, 1, &[]).unwrap();
        device.finish();
    })
    .exits(1)
    .says("the sampler for argument 0 of `k` (`sampler_t s`) has been released");
}
