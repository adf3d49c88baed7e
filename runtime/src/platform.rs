//! The one platform, which holds all that is common to the process.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use oclemu_interp::{Kind, Options};
use opencl_sys::*;

use crate::device::{self, Device};
use crate::journal::Journal;
use crate::tools::{self, Tool};
use crate::{Error, Info, Output, Result, Session, Settings, Timeline};

/// SYCL's runtime lets a kernel follow pointers only if the platform, too, lists shared memory.
const EXTENSIONS: [&str; 2] = [device::ICD_EXTENSION, "cl_intel_unified_shared_memory"];

/// With settings that cannot be used there is no platform, as going on would run the program with
/// checks or limits other than those asked for.
static PLATFORM: LazyLock<Option<Platform>> = LazyLock::new(|| {
    let refuse = |message: &String| {
        Output::default().error(format_args!("{message}; the platform is not available"));
        if let Some(session) = Session::of_this_process() {
            session.counts().failures.fetch_add(1, Relaxed);
        }
    };
    crate::boundary::enter(Platform::from_environment).inspect_err(refuse).ok()
});

pub struct Platform {
    pub settings: Settings,
    pub output: Output,
    pub(crate) device: Device,
    /// Those of every launch.
    pub(crate) options: Options,
    pub(crate) journal: Journal,
    pub(crate) tools: Vec<Box<dyn Tool>>,
    pub(crate) timeline: Option<Timeline>,
    started: Instant,
    pub(crate) is_sub_group_size_given: bool,
}

/// `oclemu exec` starts and ends the file for all of its program's processes.
fn open_timeline(path: &std::path::Path) -> std::result::Result<Timeline, String> {
    let created =
        if Session::of_this_process().is_none() { Timeline::create(path) } else { Ok(()) };
    let opened = created.and_then(|()| Timeline::open(path));
    opened.map_err(|error| format!("cannot write the timeline {}: {error}", path.display()))
}

impl Platform {
    /// The loader is given the platform only if this holds, so that no other call can come.
    pub fn is_available() -> bool {
        PLATFORM.is_some()
    }

    pub fn get() -> &'static Self {
        PLATFORM.as_ref().expect("an unavailable platform is never handed out")
    }

    fn from_environment() -> std::result::Result<Self, String> {
        let mut settings = Settings::from_environment()?;
        let device = settings.device.describe()?;
        let is_sub_group_size_given = settings.run.sub_group_size.is_some();
        settings.run.sub_group_size = settings.run.sub_group_size.or(device.sub_group_size);
        let platform = Self {
            output: Output::open(&settings.host)?,
            device,
            options: settings.run.options(),
            journal: Journal::open(&settings)?,
            tools: tools::attach(&settings)?,
            timeline: settings.host.timeline.as_deref().map(open_timeline).transpose()?,
            started: Instant::now(),
            is_sub_group_size_given,
            settings,
        };
        crate::exit::install_handlers();
        crate::interrupt::install_handlers(&platform);
        crate::boundary::install_fork_handlers();
        Ok(platform)
    }

    /// The clock of the device, and of the host.
    pub fn nanoseconds(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    pub(crate) fn sub_group_size(&self, kernel: &oclemu_ir::KernelInfo) -> u32 {
        let chosen =
            self.device.sub_group_size_for(kernel).filter(|_| !self.is_sub_group_size_given);
        kernel.required_sub_group_size.or(chosen).unwrap_or(self.options.sub_group_size)
    }

    pub(crate) fn checks(&self, kind: Kind) -> bool {
        self.options.checks.has(kind)
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.tools.iter().any(|tool| tool.follows_host())
    }

    /// Every API call starts here.
    pub fn enter(&self, call: &'static str) -> Result<()> {
        crate::boundary::name_call(call);
        crate::checks::flushes::before_call();
        crate::checks::sharing::before_call();
        self.tools.iter().try_for_each(|tool| tool.before_call(call))?;
        device::enforce(self.device.check_call(call))
    }

    /// Some bindings bring a loader that finds their own driver, whatever its variables say.
    fn warn_of_other_drivers(&self) {
        const DRIVERS: [&str; 7] = [
            "libpocl",
            "libnvidia-opencl",
            "libamdocl",
            "libigdrcl",
            "libintelocl",
            "libMesaOpenCL",
            "libRusticlOpenCL",
        ];
        let should_be_alone = self.settings.host.on.is_none() && self.journal.has_session();
        let loaded =
            DRIVERS.into_iter().find(|name| should_be_alone && crate::system::has_library(name));
        if let Some(name) = loaded {
            self.output.warn(format_args!(
                "the program also loaded the driver {name}, and nothing that it ran there was \
                 checked; have it choose the platform `{}`",
                self.device.platform_name
            ));
        }
    }

    /// When the host has ended, and its queues have drained.
    pub(crate) fn close(&self) {
        self.tools.iter().for_each(|tool| tool.before_exit());
        self.warn_of_other_drivers();
        self.journal.close();
        if let Some(path) =
            self.settings.host.timeline.as_ref().filter(|_| !self.journal.has_session())
        {
            // The format allows the end to be missing.
            let _ = Timeline::finish(path);
        }
    }

    /// Explains an API call's error to the user.
    pub fn explain(&self, call: &'static str, error: &Error) {
        // Asking for each type of device in turn is how programs look for one.
        let is_search = error.code == CL_DEVICE_NOT_FOUND && self.device.device_type.is_none();
        let is_wanted = !(is_search || error.is_probe) || self.settings.host.verbose;
        if is_wanted && !self.tools.iter().any(|tool| tool.is_calling()) {
            self.journal.call_failed(call, error);
        }
    }

    pub fn info(&self, name: cl_platform_info) -> Result<Info> {
        Ok(match name {
            CL_PLATFORM_PROFILE => device::info(CL_DEVICE_PROFILE)?,
            CL_PLATFORM_VERSION => device::info(CL_DEVICE_VERSION)?,
            CL_PLATFORM_NUMERIC_VERSION => device::info(CL_DEVICE_NUMERIC_VERSION)?,
            CL_PLATFORM_NAME => self.device.platform_name.as_str().into(),
            CL_PLATFORM_VENDOR => self.device.vendor.as_str().into(),
            CL_PLATFORM_EXTENSIONS => EXTENSIONS.join(" ").as_str().into(),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
                Info::versioned(EXTENSIONS.map(|extension| (extension, make_version(1, 0, 0))))
            }
            CL_PLATFORM_HOST_TIMER_RESOLUTION => 1u64.into(),
            CL_PLATFORM_ICD_SUFFIX_KHR => "OCLEMU".into(),
            _ => return Err(Error::unknown_query(name, "a platform")),
        })
    }
}
