//! Builds small programs under presets and device files.

use oclemu_frontend::{Build, BuildOptions, MemoryFiles, Program, Source};
use opencl_sys::*;

use crate::*;

fn preset(name: &str) -> Device {
    Device::new(DeviceFile::read(name).unwrap(), Origin::Preset).unwrap()
}

fn file(text: &str) -> Device {
    Device::new(text.parse().unwrap(), Origin::File).unwrap()
}

fn build(device: &Device, options: &str, text: &str) -> (Build, Vec<String>) {
    let (build, breaches) = device.build(&BuildOptions::parse(options).unwrap(), |options| {
        Program::build(Source::from_text("k.cl", text), options, &mut MemoryFiles::default())
    });
    (build, breaches.into_iter().map(|breach| breach.diagnostic.message).collect())
}

#[test]
fn every_preset_is_written_back_as_it_was_read() {
    for (name, _) in PRESETS {
        let read = DeviceFile::read(name).unwrap();
        let again: DeviceFile = read.to_toml().parse().unwrap();
        assert_eq!(again.to_toml(), read.to_toml(), "{name}");
        assert_eq!((again.queries, again.extensions), (read.queries, read.extensions));
    }
}

#[test]
fn a_missing_capability_is_a_warning_under_a_preset_and_an_error_under_a_file() {
    let bare = "extensions = []\nfeatures = [\"__opencl_c_images\", \"__opencl_c_int64\"]";
    let tolerant = Device::new(bare.parse().unwrap(), Origin::Preset).unwrap();
    let double = (&["cl_khr_fp64"][..], "global float *p", "double d = *p; *p = d * d;");
    for (capability, parameters, body) in capability::PROBES.iter().chain([&double]) {
        let text = format!(
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void k({parameters}) {{ {body} }}"
        );
        let (built, warnings) = build(&tolerant, "-cl-std=CL3.0", &text);
        assert!(built.output.is_some(), "{}", built.log(false));
        assert!(
            matches!(&warnings[..], [one] if one.contains(capability[0])),
            "{text} {warnings:?}"
        );

        let (refused, _) = build(&file(bare), "-cl-std=CL3.0", &text);
        assert!(refused.output.is_none() && refused.log(false).contains(capability[0]), "{text}");

        let unlisted = file(&format!("{bare}\nunlisted = [{:?}]", capability[0]));
        assert!(build(&unlisted, "-cl-std=CL3.0", &text).0.output.is_some(), "{text}");
    }
}

#[test]
fn a_kernel_that_asks_first_is_silent() {
    let text = "
        #ifdef cl_khr_fp64
        typedef double real;
        #else
        typedef float real;
        #endif
        kernel void k(global real *p, global const half *h) { *p = *p * 0.5 + vload_half(0, h + 1); }";
    for device in [preset("mobile"), file("extensions = []")] {
        let (built, warnings) = build(&device, "", text);
        assert_eq!((built.output.is_some(), warnings), (true, vec![]));
    }
}

#[test]
fn a_preset_stops_nothing_that_builds_without_it() {
    let text = "#ifndef cl_khr_fp64\n#error doubles\n#endif\nkernel void k() {}";
    let (built, warnings) = build(&preset("mobile"), "", text);
    assert!(
        built.output.is_some() && warnings[0].contains("does not build"),
        "{text} {warnings:?}"
    );
    assert!(build(&file("extensions = []"), "", text).0.output.is_none());
}

#[test]
fn macros_and_versions_are_the_device_s() {
    let device = file("opencl-version = \"1.1\"\n[macros]\n__VENDOR__ = \"7\"");
    let text = "#if __VENDOR__ != 7 || __OPENCL_VERSION__ != 110 || __OPENCL_C_VERSION__ != 110
        #error wrong
        #endif";
    assert!(build(&device, "", text).0.output.is_some());
    assert!(build(&device, "-cl-std=CL1.2", "").0.log(false).contains("no OpenCL C 1.2"));
    assert!(device.check_call("clCreateCommandQueueWithProperties").is_some());
    assert!(device.check_call("clCreateCommandQueue").is_none());
}

#[test]
fn large_parameters_and_tables_are_noticed() {
    let text = "typedef struct { int n[4096]; } Big;
        constant int table[65536] = {1};
        kernel void k(Big big, global int *p) { *p = table[big.n[*p]]; }";
    let (built, warnings) = build(&preset("mobile"), "", text);
    assert!(built.output.is_some());
    assert!(warnings[0].contains("take 16392 bytes") && warnings[1].contains("takes 262144 bytes"));
    let recorded =
        file("constant-mem-size = \"64K\"\n[queries]\nCL_DEVICE_MAX_PARAMETER_SIZE = 4352");
    let (refused, _) = build(&recorded, "", text);
    assert_eq!(refused.diagnostics.iter().filter(|it| it.is_error()).count(), 2);
}

#[test]
fn answers_stay_within_what_can_work() {
    let device = file(
        "extensions = [\"cl_khr_fp16\", \"cl_khr_gl_sharing\", \"cl_nv_device_attribute_query\"]
        [queries]
        CL_DEVICE_IMAGE2D_MAX_WIDTH = 32768
        CL_DEVICE_MEM_BASE_ADDR_ALIGN = 4096
        CL_DEVICE_WARP_SIZE_NV = 32",
    );
    let answer = |query, own: &[u8]| device.answer(query, Some(own.into())).unwrap();
    assert_eq!(
        answer(CL_DEVICE_EXTENSIONS, b"cl_khr_fp16 cl_khr_fp64 cl_khr_icd\0"),
        b"cl_khr_fp16 cl_khr_icd cl_nv_device_attribute_query\0"
    );
    let width = 16384u64.to_ne_bytes();
    assert_eq!(answer(CL_DEVICE_IMAGE2D_MAX_WIDTH, &width), width);
    assert_eq!(answer(CL_DEVICE_DOUBLE_FP_CONFIG, &63u64.to_ne_bytes()), [0; 8]);
    assert_eq!(device.answer(CL_DEVICE_WARP_SIZE_NV, None).unwrap(), 32u32.to_ne_bytes());
    assert_eq!(device.answer(CL_DEVICE_WAVEFRONT_WIDTH_AMD, None), None);
    assert_eq!(device.check_sub_buffer(128).unwrap().code, CL_MISALIGNED_SUB_BUFFER_OFFSET);
    assert!(device.check_sub_buffer(512).is_none());
}

#[test]
fn a_bad_file_names_its_fault() {
    for (text, fault) in [
        ("[queries]\nCL_DEVICE_NAME = \"x\"", "cannot set CL_DEVICE_NAME"),
        ("[queries]\nCL_DEVICE_MAX_SAMPLERS = \"x\"", "must be a number"),
        ("[queries]\nCL_DEVICE_MAX_WORK_ITEM_SIZES = [1, 0]", "three sizes"),
        ("[image-formats.read]\nCL_RGBA = \"FLOAT\"", "`FLOAT` is no channel type"),
        ("[macros]\n\"a b\" = \"1\"", "is not a name"),
        ("c-versions = [\"12\"]", "expected a version"),
        ("sub-group-sizes = [24]", "expected 1, 2, 4"),
    ] {
        let error = text.parse::<DeviceFile>().unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}
