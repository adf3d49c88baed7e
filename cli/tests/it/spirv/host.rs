//! Host programs that give SPIR-V.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use super::assemble::{assemble, kernel, library};
use crate::host::opencl::*;
use crate::host::{exec, exec_in};
use crate::support::Folder;

/// `out[0] = twice(n) + constant`, where the constant has the id 3 and is 100 unless it is set.
fn caller() -> String {
    let more = "OpDecorate %twice 41 \"twice\" 1\nOpDecorate %special 1 3
        %special = OpSpecConstant %int 99\n%constant = OpSpecConstantOp %int 128 %special %1
        %unary = OpTypeFunction %int %int\n%twice = OpFunction %int 0 %unary
        %x = OpFunctionParameter %int\nOpFunctionEnd";
    kernel(
        "%t = OpFunctionCall %int %twice %n\n%r = OpIAdd %int %t %constant\nOpStore %out %r",
        more,
    )
}

fn callee() -> String {
    library(
        "OpDecorate %twice 41 \"twice\" 0\n%unary = OpTypeFunction %int %int
        %twice = OpFunction %int 0 %unary\n%x = OpFunctionParameter %int\n%start = OpLabel
        %r = OpIAdd %int %x %x\nOpReturnValue %r\nOpFunctionEnd",
    )
}

fn with_il(device: &Device, bytes: &[u8]) -> Result<cl_program, cl_int> {
    create!(clCreateProgramWithIL(device.context, bytes.as_ptr().cast(), bytes.len()))
}

fn specialize(program: cl_program, id: u32, value: &[u8]) -> cl_int {
    cl!(clSetProgramSpecializationConstant(program, id, value.len(), value.as_ptr().cast()))
}

/// Both modules, with the constant at 1000.
fn linked(device: &Device) -> cl_program {
    let parts = [caller(), callee()].map(|text| with_il(device, &assemble(&text)).unwrap());
    assert_eq!(specialize(parts[0], 3, &999i32.to_ne_bytes()), CL_SUCCESS);
    for part in parts {
        ok!(clCompileProgram(part, 0, null(), null(), 0, null(), null_mut(), None, null_mut()));
    }
    create!(clLinkProgram(device.context, 0, null(), null(), 2, parts.as_ptr(), None, null_mut()))
        .unwrap()
}

fn result(device: &Device, program: cl_program, n: i32) -> i32 {
    let (kernel, out) =
        (create!(clCreateKernel(program, c"k".as_ptr())).unwrap(), device.buffer(0, &[0]));
    ok!(clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const out).cast()));
    ok!(clSetKernelArg(kernel, 1, 4, (&raw const n).cast()));
    device.try_launch(kernel, 1, &[]).unwrap();
    device.read::<1>(out)[0]
}

#[test]
fn modules_are_specialised_linked_and_captured() {
    let folder = Folder::new();
    exec_in(&folder, "--capture saved", |device| {
        assert_eq!(result(device, linked(device), 21), 1042)
    })
    .exits(0);
    let capture = std::fs::read_dir(folder.join("saved")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(folder.oclemu(&format!("run {capture:?} --json")).exits(0).buffer("out"), [1042.]);
}

#[test]
fn a_binary_of_format_2_still_runs() {
    exec("", |device| {
        let bytes = std::fs::read(super::samples().join("format-2.bin")).unwrap();
        let (size, mut start) = (bytes.len(), bytes.as_ptr());
        let loaded = create!(clCreateProgramWithBinary(
            device.context,
            1,
            &device.id,
            &size,
            &mut start,
            null_mut()
        ));
        assert_eq!(device.build(loaded.unwrap(), ""), CL_SUCCESS);
        assert_eq!(result(device, loaded.unwrap(), 21), 1042);
    })
    .exits(0);
}

#[test]
fn misuse_gives_the_specified_errors() {
    exec("", |device| {
        assert_eq!(with_il(device, b"kernel void k() {}  "), Err(CL_INVALID_VALUE));
        let program = with_il(device, &assemble(&caller())).unwrap();
        assert_eq!(specialize(program, 4, &[0; 4]), CL_INVALID_SPEC_ID);
        assert_eq!(specialize(program, 3, &[0; 8]), CL_INVALID_VALUE);
        assert_eq!(
            specialize(device.program("kernel void k() {}"), 3, &[0; 4]),
            CL_INVALID_PROGRAM
        );
        assert_eq!(device.build(program, ""), CL_BUILD_PROGRAM_FAILURE);
    })
    .says("`twice` is used but never defined");
}

/// Launches one work-item of a kernel whose first parameter is `%object`, of the type that
/// `declaration` gives to `%type`. Gives the first element of its other parameter, `%out`.
fn on_object(device: &Device, object: cl_mem, declaration: &str, body: &str) -> i32 {
    let text = library(&format!(
        "OpEntryPoint 6 %k \"k\"\n{declaration}\n%takes = OpTypeFunction %void %type %pointer
        %k = OpFunction %void 0 %takes\n%object = OpFunctionParameter %type
        %out = OpFunctionParameter %pointer\n%entry = OpLabel\n{}\nOpReturn\nOpFunctionEnd",
        body.replace(';', "\n")
    ));
    let (program, out) = (with_il(device, &assemble(&text)).unwrap(), device.buffer(0, &[42]));
    assert_eq!(device.build(program, ""), CL_SUCCESS);
    let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
    for (index, memory) in (0..).zip(&[object, out]) {
        ok!(clSetKernelArg(kernel, index, size_of::<cl_mem>(), std::ptr::from_ref(memory).cast()));
    }
    device.try_launch(kernel, 1, &[]).unwrap();
    device.read::<1>(out)[0]
}

#[test]
fn a_packet_goes_through_a_pipe() {
    exec("--strict", |device| {
        let pipe = create!(clCreatePipe(device.context, 0, 4, 9, null())).unwrap();
        let write = "%id = OpReserveWritePipePackets %reservation %object %1 %4 %4;\
            %status = OpReservedWritePipe %int %object %id %0 %out %4 %4;\
            OpCommitWritePipe %object %id %4 %4;\
            %most = OpGetMaxPipePackets %int %object %4 %4; OpStore %out %most";
        assert_eq!(
            on_object(device, pipe, "%type = OpTypePipe 1\n%reservation = OpTypeReserveId", write),
            9
        );
        let read = "OpStore %out %0; %status = OpReadPipe %int %object %out %4 %4";
        assert_eq!(on_object(device, pipe, "%type = OpTypePipe 0", read), 42);
        assert_eq!(on_object(device, pipe, "%type = OpTypePipe 0", read), 0);
    })
    .exits(0);
}

#[test]
fn a_depth_is_written_and_read() {
    exec("--strict", |device| {
        let format = cl_image_format { image_channel_order: CL_DEPTH, image_channel_data_type: CL_FLOAT };
        let image = create!(clCreateImage2D(device.context, 0, std::ptr::from_ref(&format).cast_mut(), 2, 2, 0, null_mut())).unwrap();
        let types = |access| {
            format!("%type = OpTypeImage %void 1 1 0 0 0 0 {access}\n%at = OpConstantComposite %int2 %1 %0")
        };
        let write = "%depth = OpConvertSToF %float %7; OpImageWrite %object %at %depth";
        on_object(device, image, &types(1), write);
        let read = "%depth = OpImageRead %float %object %at; %r = OpConvertFToS %int %depth; OpStore %out %r";
        assert_eq!(on_object(device, image, &types(0), read), 7);
    })
    .exits(0);
}

#[test]
fn the_host_reads_and_writes_a_variable_by_its_name() {
    type Transfer = extern "C" fn(
        cl_command_queue,
        cl_program,
        *const c_char,
        cl_bool,
        usize,
        usize,
        *mut i32,
        cl_uint,
        usize,
        usize,
    ) -> cl_int;
    exec("", |device| {
        let [write, read] =
            [c"clEnqueueWriteGlobalVariableINTEL", c"clEnqueueReadGlobalVariableINTEL"].map(
                |name| {
                    let function = cl!(clGetExtensionFunctionAddress(name.as_ptr()));
                    // SAFETY: that is the signature of both.
                    unsafe { std::mem::transmute::<*mut c_void, Transfer>(function) }
                },
            );
        let more = "OpDecorate %used 6188 3 \"used\"\nOpDecorate %spare 6147 3 \"spare\"
            %used = OpVariable %pointer 5 %0\n%spare = OpVariable %pointer 5 %7";
        let body = "%old = OpLoad %int %used\nOpStore %out %old\nOpStore %used %n";
        let program = with_il(device, &assemble(&kernel(body, more))).unwrap();
        assert_eq!(device.build(program, ""), CL_SUCCESS);
        let transfer = |function: Transfer, name: &CStr, offset, mut value| {
            let status =
                function(device.queue, program, name.as_ptr(), 1, 4, offset, &mut value, 0, 0, 0);
            if status == CL_SUCCESS { Ok(value) } else { Err(status) }
        };
        transfer(write, c"used", 0, 41).unwrap();
        assert_eq!(result(device, program, 5), 41);
        assert_eq!(transfer(read, c"used", 0, 0), Ok(5));
        assert_eq!(transfer(read, c"spare", 0, 0), Ok(7));
        assert_eq!(transfer(read, c"used", 4, 0), Err(CL_INVALID_VALUE));
        assert_eq!(transfer(read, c"absent", 0, 0), Err(CL_INVALID_ARG_VALUE));
    })
    .exits(0);
}
