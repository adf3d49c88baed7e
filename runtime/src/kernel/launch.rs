//! The commands that run a kernel, or a function of the host's.

use std::sync::Arc;

use oclemu_interp::{Checks, Kind, Launch, NdRange, Options};
use opencl_sys::*;

use super::{Kernel, WorkSize, mapped};
use crate::queue::Runner;
use crate::tools::{self, HostLaunch};
use crate::{
    Error, Event, HostStack, Memory, Platform, Result, Submission, ensure, exit, with_large_stack,
};

impl Submission {
    pub fn launch(self, kernel: &Kernel, size: &WorkSize) -> Result<Arc<Event>> {
        let platform = Platform::get();
        self.queue.context.check_owns(&kernel.program.context, "`kernel`")?;
        let (arguments, memories) = kernel.arguments()?;
        let Some(range) = size.range(kernel.signature())? else {
            return self.enqueue(Runner::Caller, || Ok(CL_COMPLETE));
        };
        let (needed, limit) = (kernel.local_bytes(), platform.device.local_mem_size);
        ensure!(
            needed <= limit,
            CL_OUT_OF_RESOURCES,
            "`{}` needs {needed} bytes of local memory, but the device has {limit} \
             (see --local-mem-size)",
            kernel.name()
        );
        let launch = Launch { kernel: kernel.entry().kernel.clone(), range, arguments };
        crate::device::enforce(platform.device.check_launch(&launch))?;
        let launch = HostLaunch {
            launch,
            program: kernel.code.program.clone(),
            number: platform.journal.number_launch(),
            memories: memories.iter().map(|it| Some(it.as_ref()?.allocation.number)).collect(),
            stack: HostStack::capture(),
        };
        self.enqueue(Runner::Queue, move || {
            crate::boundary::idle(|| with_large_stack(|| run(&launch, &memories)))
        })
    }

    /// `function` gets the address of each buffer.
    pub fn native(
        self,
        buffers: Vec<Arc<Memory>>,
        function: impl FnOnce(&[usize]) + Send + 'static,
    ) -> Result<Arc<Event>> {
        for buffer in &buffers {
            self.queue.context.check_owns(&buffer.context, "a buffer of `mem_list`")?;
            buffer.span(0, 0)?;
        }
        self.enqueue(Runner::Queue, move || {
            if exit::allows_command(true) {
                function(&buffers.iter().map(|buffer| buffer.expose()).collect::<Vec<_>>());
            }
            Ok(CL_COMPLETE)
        })
    }
}

pub(crate) fn options_for(range: &NdRange) -> Options {
    let platform = Platform::get();
    let mut options = Options { control: Arc::default(), ..platform.options.clone() };
    if crate::boundary::forks() > 0 {
        options.threads = 1;
    }
    if platform.settings.host.quick {
        let groups = range.groups().iter().product::<u64>();
        options.groups.extend([0..1, groups - 1..groups]);
        options.groups.dedup();
    }
    options
}

/// For a launch that `--kernels` or `--launches` leaves out. It still follows which bytes are set,
/// for the launches after it, and still ends if it hangs.
fn run_unchecked(launch: &Launch, options: Options) -> tools::LaunchResult {
    let kept = [Kind::Uninitialized, Kind::Hang].into_iter().filter(|&it| options.checks.has(it));
    let checks = kept.fold(Checks::NONE, Checks::with);
    let options = Options { checks, max_findings: usize::MAX, ..options };
    let mut outcome = oclemu_interp::run(launch, &options)?;
    outcome.findings.retain(|finding| finding.kind == Kind::Hang);
    Ok(outcome)
}

fn run(host: &HostLaunch, memories: &[Option<Arc<Memory>>]) -> Result<cl_int> {
    if !exit::allows_command(memories.iter().flatten().any(|it| it.allocation.is_host_memory)) {
        return Ok(CL_COMPLETE);
    }
    let platform = Platform::get();
    let (module, range) = (host.launch.kernel.module(), &host.launch.range);
    let (name, dimensions) = (&module.kernel.name, range.dimensions as usize);
    platform.output.explain(format_args!(
        "launch {}: `{name}`, global size {:?}, group size {:?}",
        host.number,
        &range.global[..dimensions],
        &range.local[..dimensions]
    ));
    let options = options_for(range);
    let misuses = mapped::findings(&host.launch, &options, memories);
    let outcome = match platform.journal.launch_started(host) {
        true => tools::run(&platform.tools, host, &options),
        false => run_unchecked(&host.launch, options),
    };
    let mut outcome = outcome.map_err(|error| {
        let error = Error::from(error);
        platform.journal.launch_refused(host, &error);
        Error { message: format!("kernel `{name}`: {}", error.message), ..error }
    })?;
    outcome.findings.extend(misuses);
    crate::device::enforce(platform.device.check_printf(outcome.printf.len()))?;
    platform.journal.launch_ended(host, &outcome);
    // As on a device whose watchdog has fired, the host must not take the results for good ones.
    Ok(if outcome.finished { CL_COMPLETE } else { CL_OUT_OF_RESOURCES })
}
