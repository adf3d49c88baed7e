//! Pipes, and what extensions of the language add to the API.

use std::ptr::{from_ref, null, null_mut};

use super::opencl::*;
use super::{command, exec, exec_in, is_fixed, twins, with_host};
use crate::support::Folder;

/// The kernel `k` of a source in OpenCL C 3.0.
pub fn kernel(device: &Device, source: &str, arguments: &[cl_mem]) -> cl_kernel {
    let program = device.program(source);
    assert_eq!(device.build(program, "-cl-std=CL3.0"), CL_SUCCESS);
    let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
    for (index, memory) in (0..).zip(arguments) {
        ok!(clSetKernelArg(kernel, index, size_of::<cl_mem>(), from_ref(memory).cast()));
    }
    kernel
}

pub fn launch(device: &Device, source: &str, arguments: &[cl_mem], items: usize) {
    device.try_launch(kernel(device, source, arguments), items, &[]).unwrap();
}

fn pipe(device: &Device, capacity: u32) -> cl_mem {
    create!(clCreatePipe(device.context, 0, 4, capacity, null())).unwrap()
}

#[test]
fn a_pipe_holds_as_many_packets_as_it_has_room_for() {
    exec("--strict", |device| {
        let (pipe, counts) = (pipe(device, 100), device.buffer(0, &[0; 4]));
        let fill = "kernel void k(write_only pipe int p, global int *n) {
            int v = get_global_id(0) + 1;
            if (write_pipe(p, &v) == 0) { atomic_inc(n); atomic_add(n + 1, v); }
        }";
        let drain = "kernel void k(read_only pipe int p, global int *n) {
            int v;
            if (read_pipe(p, &v) == 0) { atomic_inc(n + 2); atomic_sub(n + 1, v); }
        }";
        // The second round passes the end of the ring.
        for (source, items) in [(fill, 70), (drain, 50), (fill, 512), (drain, 512)] {
            launch(device, source, &[pipe, counts], items);
        }
        assert_eq!(device.read(counts), [150, 0, 150]);
        assert_eq!(query!(u32, clGetPipeInfo(pipe, CL_PIPE_MAX_PACKETS)), 100);
        assert_eq!(query!(u32, clGetMemObjectInfo(pipe, CL_MEM_TYPE)), CL_MEM_OBJECT_PIPE);
    })
    .exits(0);
}

#[test]
fn a_reservation_keeps_its_packets_in_order() {
    exec("--strict", |device| {
        let (pipe, out) = (pipe(device, 6), device.buffer(0, &[0; 7]));
        let fill = "kernel void k(write_only pipe int p) {
            int v = 10 * get_local_id(0);
            reserve_id_t id = work_group_reserve_write_pipe(p, 4);
            write_pipe(p, id, 3 - get_local_id(0), &v);
            work_group_commit_write_pipe(p, id);
        }";
        let drain = "kernel void k(read_only pipe int p, global int *out) {
            out[4] = get_pipe_num_packets(p);
            out[5] = is_valid_reserve_id(reserve_read_pipe(p, 5));
            reserve_id_t id = reserve_read_pipe(p, 4);
            for (int i = 0; i < 4; i++) read_pipe(p, id, i, out + i);
            commit_read_pipe(p, id);
            out[6] = get_pipe_max_packets(p) - get_pipe_num_packets(p);
        }";
        launch(device, fill, &[pipe], 4);
        launch(device, drain, &[pipe, out], 1);
        assert_eq!(device.read(out), [30, 20, 10, 0, 4, 0, 6]);
    })
    .exits(0);
}

/// Leaves 20, 30 and 40 in a pipe of three, across the end of its ring, and reads one of them.
fn relay(device: &Device) {
    let (pipe, out) = (pipe(device, 3), device.buffer(0, &[0]));
    let write = |first: i32, last: i32| {
        let body = format!("for (int v = {first}; v <= {last}; v += 10) write_pipe(p, &v);");
        launch(device, &format!("kernel void k(write_only pipe int p) {{ {body} }}"), &[pipe], 1);
    };
    let read = "kernel void k(read_only pipe int p, global int *out) {\n read_pipe(p, out);\n}";
    write(10, 30);
    launch(device, read, &[pipe, out], 1);
    write(40, 40);
    launch(device, read, &[pipe, out], 1);
    assert_eq!(device.read(out), [20]);
}

#[test]
fn the_debugger_shows_a_pipes_packets() {
    let script = "break k\nrun\nprint p\nnext\nprint p\nreverse-next\nprint p\ncontinue\n";
    let folder = Folder::new().with("script", script);
    with_host(command(&folder, "debug --launches 4 --batch -x script"), relay)
        .exits(0)
        .prints("$1 = (read_only pipe int) <3 of 3 packets> {20, 30, 40}")
        .prints("$2 = (read_only pipe int) <2 of 3 packets> {30, 40}")
        .prints("$3 = (read_only pipe int) <3 of 3 packets> {20, 30, 40}");
}

#[test]
fn a_capture_holds_a_pipes_packets() {
    let folder = Folder::new();
    exec_in(&folder, "--capture saved", relay).exits(0);
    let output = folder.oclemu("run saved/0004-k.oclcap --json").exits(0);
    assert_eq!((output.buffer("p"), output.buffer("out")), (vec![30.0, 40.0], vec![20.0]));
    folder.oclemu("profile saved/0004-k.oclcap").exits(0).prints("read_pipe(p, out)");
}

#[test]
fn linking_a_program_of_another_context_gives_a_warning() {
    exec("", |device| {
        let (program, none) = (Device::open().program("kernel void k() {}"), c"".as_ptr());
        ok!(clCompileProgram(program, 0, null(), none, 0, null(), null_mut(), None, null_mut()));
        create!(clLinkProgram(device.context, 0, null(), none, 1, &program, None, null_mut()))
            .unwrap();
    })
    .exits(0)
    .says("a program of another context is linked");
}

#[test]
fn a_pipe_is_no_buffer() {
    exec("", |device| {
        let (pipe, buffer) = (pipe(device, 1), device.buffer(0, &[0]));
        let kernel =
            kernel(device, "kernel void k(pipe int p, global int *b, pipe long l) {}", &[]);
        for (index, memory) in [(0, buffer), (1, pipe), (2, pipe)] {
            let status = cl!(clSetKernelArg(kernel, index, 8, from_ref(&memory).cast()));
            assert_eq!(status, CL_INVALID_MEM_OBJECT);
        }
        assert_eq!(device.try_read::<1>(pipe), Err(CL_INVALID_MEM_OBJECT));
        assert_eq!(
            create!(clCreatePipe(device.context, 0, 0, 1, null())),
            Err(CL_INVALID_PIPE_SIZE)
        );
    })
    .exits(0);
}

#[test]
fn image_blocks_are_bytes_and_follow_the_required_size() {
    exec("--strict", |device| {
        let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
        let image = |flags, host: *const i32| {
            create!(clCreateImage2D(device.context, flags, &format, 3, 2, 0, host.cast_mut().cast())).unwrap()
        };
        let from = image(CL_MEM_COPY_HOST_PTR, [1, 2, 3, 4, 5, 6].as_ptr());
        let to = image(CL_MEM_COPY_HOST_PTR, [0; 6].as_ptr());
        let source = "__attribute__((intel_reqd_sub_group_size(4)))
            kernel void k(read_only image2d_t from, write_only image2d_t to) {
                intel_sub_group_block_write2(to, 0, intel_sub_group_block_read2(from, (int2)(4, -1)));
            }";
        let (kernel, items) = (kernel(device, source, &[from, to]), 64_usize);
        let name = CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE;
        let size = query!(usize, clGetKernelSubGroupInfo(kernel, device.id, name, 8, from_ref(&items).cast()));
        assert_eq!(size, 4);
        device.try_launch(kernel, 4, &[]).unwrap();
        let (mut pixels, origin, region) = ([0; 6], [0; 3], [3, 2, 1]);
        let (origin, region, host) = (origin.as_ptr(), region.as_ptr(), pixels.as_mut_ptr().cast());
        ok!(clEnqueueReadImage(device.queue, to, 1, origin, region, 0, 0, host, 0, null(), null_mut()));
        assert_eq!(pixels, [2, 3, 3, 2, 3, 3]);
    })
    .exits(0);
}

#[test]
fn a_compiler_option_for_the_linker_gives_a_warning() {
    exec("", |device| {
        let (program, none) = (device.program("kernel void k() {}"), c"".as_ptr());
        ok!(clCompileProgram(program, 0, null(), none, 0, null(), null_mut(), None, null_mut()));
        let options = c"-DX=1".as_ptr();
        create!(clLinkProgram(device.context, 0, null(), options, 1, &program, None, null_mut()))
            .unwrap();
    })
    .exits(0)
    .says("`-D` is an option for compiling");
}

#[test]
fn a_reservation_must_be_committed_once() {
    twins("", |device| {
        for commits in if is_fixed() { [1, 1] } else { [0, 2] } {
            let source = format!(
                "kernel void k(write_only pipe int p) {{
                    reserve_id_t id = reserve_write_pipe(p, 3);
                    for (int i = 0; i < 3; i++) write_pipe(p, id, i, &i);
                    for (int i = 0; i < {commits}; i++) commit_write_pipe(p, id);
                }}"
            );
            launch(device, &source, &[pipe(device, 8)], 1);
        }
        device.finish();
    })
    .exits(1)
    .says("reserves 3 packets in `p` that it never commits")
    .says("commits 3 packets more in `p` than it has reserved");
}

#[test]
fn a_packet_must_lie_in_its_reservation() {
    twins("", |device| {
        let source = format!(
            "kernel void k(write_only pipe int p) {{
                reserve_id_t id = reserve_write_pipe(p, 2);
                for (int i = 0; i < {}; i++) write_pipe(p, id, i, &i);
                commit_write_pipe(p, id);
            }}",
            if is_fixed() { 2 } else { 3 }
        );
        launch(device, &source, &[pipe(device, 8)], 1);
    })
    .exits(0)
    .says("uses packet 2 of a reservation that has 2");
}
