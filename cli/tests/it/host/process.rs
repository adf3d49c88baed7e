//! The host's floating-point mode, its exit handlers, its signals, its folder and its forks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::exec::DOUBLE;
use super::opencl::*;
use super::{command, exec, exec_in, with_host};
use crate::support::Folder;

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
        // SAFETY: the test has no other thread at work. Rust's `exit` skips the handlers on Windows.
        unsafe { libc::exit(0) }
    })
    .exits(0)
    .prints("read [42]");
}

#[cfg(unix)]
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

/// Returns once a kernel has made a fault and is in an endless loop. The loop counts, or it would
/// be reported as a hang.
#[cfg(unix)]
fn start_endless_launch(device: &Device) -> cl_event {
    let source = "kernel void k(volatile global int *x) {
                      x[1] = 0;
                      for (volatile ulong turns = atomic_inc(x) + 1; turns; turns++) {}
                  }";
    let flag =
        cl!(clSVMAlloc(device.context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0));
    let kernel = device.kernel(source, &[]);
    ok!(clSetKernelArgSVMPointer(kernel, 0, flag));
    let event = device.try_launch(kernel, 1, &[]).unwrap();
    while load(flag.cast()) == 0 {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    event
}

#[cfg(unix)]
fn interrupt_exec() {
    // SAFETY: the parent is the `oclemu exec` that this test started.
    unsafe { libc::kill(libc::getppid(), libc::SIGTERM) };
}

#[cfg(unix)]
#[test]
fn a_signal_in_the_middle_of_a_kernel_keeps_its_findings_and_its_place() {
    for flags in ["--report out.json", "--report out.json --explore"] {
        let folder = Folder::new();
        let output = exec_in(&folder, flags, |device| {
            start_endless_launch(device);
            interrupt_exec();
            device.finish();
        })
        .exits(143);
        let report = folder.json("out.json");
        assert_eq!(report["findings"][0]["kind"], "out-of-bounds", "{flags}: {}", output.stderr);
        assert_eq!(report["warnings"][0]["kind"], "interrupted");
        assert_eq!(report["warnings"][0]["related"][0]["line"], 3);
    }
}

/// The system may give a process's signal to any thread, above all to one that is just starting.
#[cfg(target_os = "linux")]
#[test]
fn a_signal_cannot_hold_up_the_thread_that_stops_launches() {
    let find_thread = || {
        std::fs::read_dir("/proc/self/task").unwrap().flatten().find(|task| {
            std::fs::read(task.path().join("comm")).is_ok_and(|name| name == b"oclemu signals\n")
        })
    };
    exec("", |device| {
        start_endless_launch(device);
        let thread = std::iter::repeat_with(find_thread).flatten().next().unwrap();
        let id: libc::pid_t = thread.file_name().to_str().unwrap().parse().unwrap();
        // SAFETY: it is a thread of this process.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, libc::SIGTERM) };
        interrupt_exec();
        device.finish();
    })
    .exits(143)
    .says("error[out-of-bounds]");
}

#[cfg(unix)]
#[test]
fn a_host_that_handles_the_signal_gets_its_endless_launch_stopped() {
    exec("", |device| {
        // SAFETY: it sets no function.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
        let event = start_endless_launch(device);
        interrupt_exec();
        device.finish();
        assert_eq!(status(event), CL_OUT_OF_RESOURCES);
    })
    .exits(1)
    .says("launch 1 of `k` was stopped, as the program was interrupted");
}

#[cfg(unix)]
#[test]
fn a_finding_is_saved_before_a_closed_pipe_ends_the_host() {
    let folder = Folder::new();
    exec_in(&folder, "--report out.json", |device| {
        let mut ends = [0; 2];
        // SAFETY: the descriptors are new, or are standard error.
        unsafe {
            libc::pipe(ends.as_mut_ptr());
            libc::close(ends[0]);
            libc::dup2(ends[1], 2);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        }
        device.launch(DOUBLE, &[device.buffer(0, &[1])], 2);
        device.finish();
    })
    .exits(141);
    assert_eq!(folder.json("out.json")["findings"][0]["kind"], "out-of-bounds");
}

#[test]
fn the_report_names_files_from_where_exec_started() {
    let folder = Folder::new().with("inner/twice.cl", DOUBLE);
    exec_in(&folder, "--report out.json", |device| {
        std::env::set_current_dir("inner").unwrap();
        device.launch(DOUBLE, &[device.buffer(0, &[1])], 2);
    })
    .exits(1);
    let file = format!("inner{}twice.cl", std::path::MAIN_SEPARATOR);
    assert_eq!(folder.json("out.json")["findings"][0]["file"], file);
}

#[test]
fn the_loader_gets_no_index_of_a_platform_that_is_hidden() {
    let folder = Folder::new();
    let mut command = command(&folder, "exec");
    command.env("OCL_ICD_DEFAULT_PLATFORM", "1");
    with_host(command, |_| assert_eq!(std::env::var_os("OCL_ICD_DEFAULT_PLATFORM"), None)).exits(0);
}

#[cfg(unix)]
#[test]
fn a_process_that_never_exits_normally_keeps_its_profile() {
    let folder = crate::support::Folder::new();
    let output = super::with_host(super::command(&folder, "profile --json"), |device| {
        device.launch("kernel void k(global int *x) { *x = 1; }", &[device.buffer(0, &[0])], 1);
        device.finish();
        std::process::abort();
    });
    assert_eq!(output.json()["totals"]["global_bytes_written"], 4);
}
