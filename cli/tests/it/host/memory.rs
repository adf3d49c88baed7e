//! The host's use of memory that it shares with the device, each fault beside its correct twin.

use std::io::{Read, Write};
use std::ptr::{null, null_mut};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::exec::DOUBLE;
use super::opencl::*;
use super::{exec, is_fixed, twins};

fn lend(device: &Device, values: *mut i32, count: usize) -> cl_mem {
    create!(clCreateBuffer(device.context, CL_MEM_USE_HOST_PTR, 4 * count, values.cast())).unwrap()
}

#[test]
fn the_source_of_a_write_must_stay_until_the_wait() {
    twins("", |device| {
        let mut values = [1, 2];
        device.start_write(device.unset_buffer(2), &values);
        if is_fixed() {
            device.finish();
        }
        store(&mut values[1], 3);
        device.finish();
    })
    .exits(1)
    .says("the source of a non-blocking clEnqueueWriteBuffer is changed or freed, from its byte 4");
}

#[test]
fn the_result_of_a_read_comes_with_the_wait() {
    exec("", |device| {
        let (x, mut values) = (device.buffer(0, &[5, 6, 7, 8]), [0; 4]);
        let event = device.start_read(x, &mut values);
        assert_eq!(load(&values[1]), 0);
        ok!(clWaitForEvents(1, &event));
        assert_eq!(load(&values[1]), 6);
    })
    .exits(0);
}

#[test]
fn a_read_must_be_waited_for() {
    exec("", |device| _ = device.start_read(device.buffer(0, &[5]), Box::leak(Box::new([0]))))
        .exits(0)
        .says("the host never waits for a non-blocking clEnqueueReadBuffer");
}

#[test]
fn transfers_may_pass_data_through_the_hosts_memory() {
    exec("--strict", |device| {
        let (x, y, mut relay) = (device.unset_buffer(2), device.unset_buffer(2), [1, 2]);
        for _ in 0..2 {
            device.start_write(x, &relay);
            device.launch(DOUBLE, &[x], 2);
            device.start_read(x, &mut relay);
        }
        device.start_write(y, &relay);
        assert_eq!(device.read(y), [4, 8]);
        assert_eq!(load(&relay[1]), 8);
    })
    .exits(0);
}

#[test]
fn system_calls_work_on_memory_that_is_followed() {
    exec("--strict", |device| {
        let mut values = vec![9; 1 << 14];
        let (lent, mapped) =
            (lend(device, values.as_mut_ptr(), 1 << 14), device.unset_buffer(1 << 14));
        device.start_write(device.unset_buffer(1 << 14), &values);
        let pointer = device.map(mapped, CL_MAP_WRITE, 1 << 14);
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        // SAFETY: both blocks are longer than this.
        let (from, to) = unsafe {
            (from_raw_parts(values.as_ptr().cast(), 4096), from_raw_parts_mut(pointer.cast(), 4096))
        };
        writer.write_all(from).unwrap();
        reader.read_exact(to).unwrap();
        device.unmap(mapped, pointer);
        assert_eq!([device.read(mapped), device.read(lent)], [[9], [9]]);
    })
    .exits(0);
}

#[test]
fn lent_memory_is_written_through_a_map() {
    twins("", |device| {
        let mut values = [1, 2];
        let x = lend(device, values.as_mut_ptr(), 2);
        let mapped = is_fixed().then(|| device.map(x, CL_MAP_WRITE, 2));
        store(&mut values[1], 3);
        mapped.inspect(|&mapped| device.unmap(x, mapped));
        device.launch(DOUBLE, &[x], 2);
        assert_eq!(device.read(x), [2, 6]);
    })
    .exits(1)
    .says("launch 1 of `k` reads byte 4 of a buffer of 8 bytes, which the host has changed");
}

#[test]
fn a_launch_on_freed_memory_fails_instead_of_crashing() {
    exec("", |device| {
        let kernel = device.kernel(DOUBLE, &[]);
        let mut values = vec![1; 16 << 20];
        let x = lend(device, values.as_mut_ptr(), 16 << 20);
        ok!(clSetKernelArg(kernel, 0, 8, (&raw const x).cast()));
        drop(values);
        let event = device.try_launch(kernel, 1, &[]).unwrap();
        device.finish();
        assert!(status(event) < 0);
    })
    .exits(1)
    .says("whose memory the host has freed");
}

#[test]
fn memory_may_not_be_lent_twice() {
    twins("", |device| {
        let mut values = [1, 2];
        let start = values.as_mut_ptr();
        let (from, to) =
            (lend(device, start, 1), lend(device, start.wrapping_add(is_fixed().into()), 1));
        device.launch("kernel void k(global int *x, global int *y) { *y = *x; }", &[from, to], 1);
        assert_eq!(device.read(to), [1]);
    })
    .exits(1)
    .says("is also lent to another object");
}

#[test]
fn results_in_lent_memory_need_a_map() {
    twins("", |device| {
        let x = lend(device, Box::leak(Box::new(1)), 1);
        device.launch(DOUBLE, &[x], 1);
        if is_fixed() {
            assert_eq!(load(device.map(x, CL_MAP_READ, 1)), 2);
        }
        device.finish();
    })
    .exits(0)
    .says("the host never maps or reads it");
}

#[test]
fn a_mapped_pointer_ends_with_its_unmap() {
    twins("", |device| {
        let x = device.buffer(0, &[1]);
        let mapped = device.map(x, CL_MAP_READ, 1);
        assert_eq!(load(mapped), 1);
        device.unmap(x, mapped);
        if !is_fixed() {
            load(mapped);
        }
    })
    .exits(1)
    .says("the host uses a mapped pointer after this call has unmapped it");
}

#[test]
fn a_mapped_pointer_ends_with_its_region() {
    twins("", |device| {
        let x = device.buffer(0, &[1, 2, 3]);
        let mapped = device.map(x, CL_MAP_WRITE, 2);
        store(mapped.wrapping_add(if is_fixed() { 1 } else { 2 }), 0);
        device.unmap(x, mapped);
    })
    .exits(1)
    .says("past the end of the 8 bytes that are mapped here");
}

#[test]
fn a_map_that_does_not_block_needs_a_wait() {
    twins("", |device| {
        let (x, queue) = (device.buffer(0, &[4]), device.queue);
        let mapped =
            create!(clEnqueueMapBuffer(queue, x, 0, CL_MAP_READ, 0, 4, 0, null(), null_mut()));
        let mapped = mapped.unwrap().cast::<i32>();
        if !is_fixed() {
            load(mapped);
        }
        device.finish();
        assert_eq!(load(mapped), 4);
    })
    .exits(1)
    .says("uses the pointer from a non-blocking clEnqueueMapBuffer");
}

#[test]
fn maps_for_writing_that_overlap_work_with_a_warning() {
    exec("", |device| {
        let x = device.buffer(0, &[0, 0]);
        let first = device.map(x, CL_MAP_WRITE, 1);
        store(first, 1);
        let second = device.map(x, CL_MAP_WRITE, 2);
        store(second.wrapping_add(1), 2);
        [first, second].into_iter().for_each(|mapped| device.unmap(x, mapped));
        assert_eq!(device.read(x), [1, 2]);
    })
    .exits(0)
    .says("may fail with CL_INVALID_OPERATION");
}

#[test]
fn holes_that_nothing_wrote_are_a_warning() {
    twins("", |device| {
        let x = if is_fixed() { device.buffer(0, &[0; 8]) } else { device.unset_buffer(8) };
        device.launch("kernel void k(global int *x) { x[3 * get_global_id(0)] = 1; }", &[x], 3);
        device.read::<8>(x);
    })
    .exits(0)
    .says("reads 16 bytes of a buffer of 32 bytes that nothing has written");
}

#[test]
fn padding_and_spare_room_may_be_read_back() {
    exec("--strict", |device| {
        let [padded, rows] = [(); 2].map(|()| device.unset_buffer(64));
        let source = "typedef struct { char c; int n; } S;
                      kernel void k(global S *s, global int *rows) {
                          int i = get_global_id(0);
                          s[i].c = s[i].n = rows[i / 10 * 16 + i % 10] = 1;
                      }";
        device.launch(source, &[padded, rows], 30);
        device.read::<64>(padded);
        device.read::<64>(rows);
    })
    .exits(0);
}

fn floats(values: impl IntoIterator<Item = f32>) -> Vec<i32> {
    values.into_iter().map(|value| value.to_bits() as i32).collect()
}

const HALVE: &str = "kernel void k(global float *x) { x[get_global_id(0)] /= 2; }";

#[test]
fn integers_for_floats_are_a_warning() {
    twins("", |device| {
        let values = if is_fixed() { floats([1.0, -2.0, 0.0]) } else { vec![1, -2, 0] };
        device.launch(HALVE, &[device.buffer(0, &values)], 3);
    })
    .exits(0)
    .says("whose `float` seems to hold integers");
}

#[test]
fn doubles_for_floats_are_a_warning() {
    twins("", |device| {
        let roots = || (2..34).map(|n| f64::from(n).sqrt());
        let doubles = roots().flat_map(|it| [it.to_bits() as i32, (it.to_bits() >> 32) as i32]);
        let values =
            if is_fixed() { floats(roots().map(|it| it as f32)) } else { doubles.collect() };
        device.launch(HALVE, &[device.buffer(0, &values)], 32);
    })
    .exits(0)
    .says("seems to hold `double`s");
}

#[test]
fn a_struct_with_an_array_for_a_vector_is_a_warning() {
    twins("", |device| {
        let source = "typedef struct { float mass; float4 at; } Body;
                      kernel void k(global Body *b) { b->mass *= b->at.x; }";
        let (at, blank) = (floats([1.0, 2.0, 3.0, 4.0]), vec![0; 3]);
        let rest = if is_fixed() { [blank, at] } else { [at, blank] };
        device.launch(source, &[device.buffer(0, &[floats([9.0]), rest.concat()].concat())], 1);
    })
    .exits(0)
    .says("the host seems to put `at` at byte 4, and the kernel has it at byte 16");
}

#[test]
fn a_long_array_may_be_written_and_read_back_with_one_wait() {
    exec("--strict", |device| {
        let (x, mut values) = (device.unset_buffer(256), [1; 256]);
        device.start_write(x, &values);
        device.start_read(x, &mut values);
        device.finish();
    })
    .exits(0);
}

#[test]
fn a_write_may_come_from_a_map_that_has_not_run_yet() {
    // With and without pages of the mapping's own.
    for flags in ["--strict", "--strict --check all,-mapped-pointer"] {
        exec(flags, |device| {
            let (x, y, gate) =
                (device.buffer(0, &[4]), device.unset_buffer(1), device.user_event());
            let (queue, none) = (device.queue, null_mut());
            device.try_launch(device.kernel(DOUBLE, &[x]), 1, &[gate]).unwrap();
            let mapped =
                create!(clEnqueueMapBuffer(queue, x, 0, CL_MAP_READ, 0, 4, 0, null(), none));
            ok!(clEnqueueWriteBuffer(queue, y, 0, 0, 4, mapped.unwrap(), 0, null(), none));
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            assert_eq!(device.read(y), [8]);
        })
        .exits(0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_mapped_pointer_ends_with_its_buffer() {
    twins("", |device| {
        let x = device.buffer(0, &[7]);
        let mapped = device.map(x, CL_MAP_READ, 1);
        if is_fixed() {
            assert_eq!(load(mapped), 7);
        }
        ok!(clReleaseMemObject(x));
        if !is_fixed() {
            load(mapped);
        }
    })
    .exits(1)
    .says("uses the pointer from this call after it has released the memory object");
}

#[test]
fn a_long_lent_array_may_be_written_and_then_mapped() {
    exec("--strict", |device| {
        let mut values = [1; 256];
        let x = lend(device, values.as_mut_ptr(), 256);
        device.launch(DOUBLE, &[x], 256);
        device.finish();
        let mapped = device.map(x, CL_MAP_READ, 256);
        assert_eq!(load(mapped.wrapping_add(128)), 2);
        device.unmap(x, mapped);
        device.finish();
    })
    .exits(0);
}

#[test]
fn lent_memory_must_stay_until_the_wait() {
    static HAS_RUN: std::sync::Barrier = std::sync::Barrier::new(2);
    extern "C" fn signal(_: cl_event, _: cl_int, _: *mut std::ffi::c_void) {
        HAS_RUN.wait();
    }
    twins("", |device| {
        let (mut values, gate) = ([1, 2], device.user_event());
        let kernel = device.kernel(
            "kernel void k(global int *x, global int *y) { *y = x[1]; }",
            &[lend(device, values.as_mut_ptr(), 2), device.unset_buffer(1)],
        );
        device.try_launch(kernel, 1, &[gate]).unwrap();
        // That a later command is submitted tells the host nothing of the launch.
        let next = device.try_launch(device.kernel("kernel void k() {}", &[]), 1, &[]).unwrap();
        ok!(clSetEventCallback(next, CL_SUBMITTED, Some(signal), null_mut()));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        HAS_RUN.wait();
        if is_fixed() {
            device.finish();
        }
        store(&mut values[1], 3);
        device.finish();
    })
    .exits(1)
    .says("changes or frees memory that it has lent to launch 1 of `k`, before it has waited");
}

#[test]
fn lent_memory_should_be_aligned_for_the_kernel() {
    #[repr(align(16))]
    struct Aligned([i32; 5]);
    twins("", |device| {
        let mut values = Aligned([0; 5]);
        let x = lend(device, values.0[usize::from(!is_fixed())..].as_mut_ptr(), 4);
        let source = "kernel void k(global int4 *x, global int4 *y) { *y = *x; }";
        device.launch(source, &[x, device.unset_buffer(4)], 1);
        device.finish();
    })
    .exits(0)
    .says("memory of the host's that is not aligned to 16 bytes");
}

#[test]
fn longs_for_ints_are_a_warning() {
    twins("", |device| {
        let width = if is_fixed() { 1 } else { 2 };
        let values = Vec::from_iter((-4..12).flat_map(|n| [n, n >> 31].into_iter().take(width)));
        device.launch(DOUBLE, &[device.buffer(0, &values)], 16);
    })
    .exits(0)
    .says("which it reads as `int`, and which seems to hold 64-bit integers");
}

#[test]
fn a_value_of_the_other_kind_is_a_warning() {
    twins("", |device| {
        let kernel = device.kernel("kernel void k(int count, float step) {}", &[]);
        let values = if is_fixed() {
            [100, (-3f32).to_bits() as i32]
        } else {
            [100f32.to_bits() as i32, -3]
        };
        for (index, value) in (0..).zip(&values) {
            ok!(clSetKernelArg(kernel, index, 4, std::ptr::from_ref(value).cast()));
        }
        device.try_launch(kernel, 1, &[]).unwrap();
    })
    .exits(0)
    .says("`count`, whose `int` seems to hold a `float`: 100.0")
    .says("`step`, whose `float` seems to hold integers: -3");
}

#[test]
fn a_fill_with_an_integer_for_floats_is_a_warning() {
    twins("", |device| {
        let (x, one) = (device.unset_buffer(4), if is_fixed() { 1f32.to_bits() } else { 1 });
        let pattern = (&raw const one).cast();
        ok!(clEnqueueFillBuffer(device.queue, x, pattern, 4, 0, 16, 0, null(), null_mut()));
        device.launch(HALVE, &[x], 4);
    })
    .exits(0)
    .says("whose `float` seems to hold integers");
}

#[test]
fn a_packed_struct_for_a_padded_one_is_a_warning() {
    twins("", |device| {
        let source =
            "typedef struct { char c; int n; } S; kernel void k(global S *s) { s->n += s->c; }";
        device.launch(source, &[device.buffer(0, &vec![0; if is_fixed() { 8 } else { 5 }])], 1);
    })
    .exits(0)
    .says("whose 20 bytes suit elements of 5 bytes");
}
