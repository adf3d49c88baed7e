//! The host's floating-point mode, its exit handlers and its forks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::exec;
use super::exec::DOUBLE;
use super::opencl::*;

#[test]
#[cfg(target_arch = "x86_64")]
fn the_hosts_floating_point_mode_reaches_only_its_own_code() {
    /// Round down, and flush denormals to zero.
    const MODE: u32 = 0x1f80 | 0x2000 | 0x8040;
    static IN_CALLBACK: AtomicUsize = AtomicUsize::new(0);
    fn mode() -> u32 {
        let mut mode = 0_u32;
        // SAFETY: it writes four bytes.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut mode) };
        mode
    }
    extern "C" fn note_mode(_: cl_event, _: cl_int, _: *mut std::ffi::c_void) {
        IN_CALLBACK.store(mode() as usize, Relaxed);
    }
    exec("", |device| {
        // SAFETY: the test does no arithmetic of its own on floats.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &MODE) };
        let (x, event) = (device.unset_buffer(2), device.user_event());
        let source = "kernel void k(global float *x) { x[0] = 0.1f; x[1] = 1e-30f * 1e-10f; }";
        let device = device.with_queue(0);
        device.launch(source, &[x], 1);
        assert_eq!(device.read(x), [0x3dcc_cccd, 0x0001_16c2]);
        ok!(clSetEventCallback(event, CL_COMPLETE, Some(note_mode), std::ptr::null_mut()));
        ok!(clSetUserEventStatus(event, CL_COMPLETE));
        assert_eq!([mode(), IN_CALLBACK.load(Relaxed) as u32], [MODE; 2]);
    })
    .exits(0);
}

#[test]
fn an_exit_handler_from_before_the_first_call_can_still_read() {
    static HANDLES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    extern "C" fn read_result() {
        let [queue, buffer] = HANDLES.each_ref().map(|handle| handle.load(Relaxed) as cl_mem);
        if !queue.is_null() {
            println!("read {:?}", Device { id: queue, context: queue, queue }.read::<1>(buffer));
        }
    }
    // SAFETY: the function is there for as long as the process.
    unsafe { libc::atexit(read_result) };
    exec("--strict", |device| {
        let x = device.unset_buffer(1);
        device.launch("kernel void k() { for (volatile int i = 0; i < 10000; i++); }", &[], 1);
        device.start_write(x, &[21]);
        device.launch(DOUBLE, &[x], 1);
        HANDLES[0].store(device.queue.addr(), Relaxed);
        HANDLES[1].store(x.addr(), Relaxed);
    })
    .exits(0)
    .prints("read [42]");
}

#[test]
fn a_fork_beside_a_busy_thread_gives_a_child_that_works() {
    exec("", |_| {
        std::thread::spawn(|| {
            let device = Device::open();
            loop {
                ok!(clReleaseMemObject(device.unset_buffer(1)));
            }
        });
        for _ in 0..10 {
            let mut status = 0;
            // SAFETY: the child ends at once, and `status` can be written.
            unsafe {
                if libc::fork() == 0 {
                    libc::alarm(60);
                    let device = Device::open();
                    libc::_exit(device.read::<1>(device.buffer(0, &[0]))[0]);
                }
                libc::wait(&mut status);
            }
            assert_eq!(status, 0);
        }
    })
    .exits(0);
}
