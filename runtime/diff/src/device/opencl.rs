//! Finding devices and building programs, through the system's OpenCL loader.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use cl3::device::*;
use cl3::platform::*;
use cl3::{command_queue, context, program};

use super::sources::Spirv;
use super::{DeviceAddress, DeviceInfo, Unit};

/// Why the driver would not do something, in words for the user.
pub(super) type Failure = String;

/// Turns an error code into a [`Failure`] that says what was being done.
pub(super) fn failed(doing: impl std::fmt::Display) -> impl FnOnce(i32) -> Failure {
    move |code| format!("{doing} gave {} ({code})", cl3::error_codes::error_text(code))
}

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// A reference to an OpenCL object, which is given up when this is dropped.
pub(super) struct Owned {
    pub handle: *mut c_void,
    release: Release,
}

impl Owned {
    /// `release` must be the function that releases such a handle.
    pub fn new(handle: *mut c_void, release: Release) -> Self {
        Self { handle, release }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle was made by the driver, and is released only here.
        let _ = unsafe { (self.release)(self.handle) };
    }
}

pub(super) type Built = Owned;

/// Each device with its platform's name. A missing loader or driver is just an empty list.
fn find_devices() -> Vec<(String, cl_device_id)> {
    let of_platform = |platform| {
        let text = |name| get_platform_info(platform, name).map(String::from).unwrap_or_default();
        let name = text(CL_PLATFORM_NAME);
        let is_ours = name == "oclemu" || text(CL_PLATFORM_VERSION).contains("oclemu");
        let devices =
            if is_ours { Ok(vec![]) } else { get_device_ids(platform, CL_DEVICE_TYPE_ALL) };
        devices.unwrap_or_default().into_iter().map(move |device| (name.clone(), device))
    };
    get_platform_ids().unwrap_or_default().into_iter().flat_map(of_platform).collect()
}

pub(super) fn describe_devices() -> Result<Vec<DeviceInfo>, Failure> {
    find_devices().into_iter().map(|(platform, device)| describe(platform, device)).collect()
}

fn describe(platform: String, device: cl_device_id) -> Result<DeviceInfo, Failure> {
    let info = |name| get_device_info(device, name).map_err(failed("clGetDeviceInfo"));
    let text = |name| info(name).map(|value| String::from(value).trim().to_owned());
    let kind = match info(CL_DEVICE_TYPE)?.to_ulong() {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => "gpu",
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => "cpu",
        _ => "accelerator",
    };
    Ok(DeviceInfo {
        name: text(CL_DEVICE_NAME)?,
        platform,
        vendor: text(CL_DEVICE_VENDOR)?,
        version: text(CL_DEVICE_VERSION)?,
        driver: text(CL_DRIVER_VERSION)?,
        kind: kind.into(),
        compute_units: info(CL_DEVICE_MAX_COMPUTE_UNITS)?.to_uint(),
        max_group_size: info(CL_DEVICE_MAX_WORK_GROUP_SIZE)?.to_size() as u64,
        global_mem_size: info(CL_DEVICE_GLOBAL_MEM_SIZE)?.to_ulong(),
        max_alloc_size: info(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?.to_ulong(),
        local_mem_size: info(CL_DEVICE_LOCAL_MEM_SIZE)?.to_ulong(),
        constant_mem_size: info(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?.to_ulong(),
        denormals: info(CL_DEVICE_SINGLE_FP_CONFIG)?.to_ulong() & CL_FP_DENORM != 0,
    })
}

pub(super) fn locate(index: usize) -> Result<DeviceAddress, Failure> {
    let all = find_devices();
    let (platform, device) = all.get(index).cloned().ok_or("the device has gone")?;
    let platform_of = |device| get_device_info(device, CL_DEVICE_PLATFORM).map(|it| it.to_ptr());
    let index = all[..index].iter().filter(|it| platform_of(it.1) == platform_of(device)).count();
    let extensions = platform_of(device)
        .and_then(|platform| get_platform_info(platform as _, CL_PLATFORM_EXTENSIONS))
        .map(String::from);
    let is_icd = extensions.is_ok_and(|list| list.contains("cl_khr_icd"));
    // SAFETY: each handle of an ICD starts with a pointer to its dispatch table, whose third entry is
    // `clGetDeviceIDs`.
    let function = is_icd.then(|| unsafe { *(*device.cast::<*const usize>()).add(2) });
    let library = function.and_then(oclemu_system::library_of);
    let library = library.and_then(|path| std::path::absolute(path).ok());
    Ok(DeviceAddress { library, platform, index })
}

/// A context and a queue on one device.
pub(super) struct Session {
    pub device: cl_device_id,
    pub queue: Owned,
    pub context: Owned,
    pub is_cpu: bool,
    vendor: String,
}

impl Session {
    pub fn open(index: usize) -> Result<Self, Failure> {
        let found = find_devices().into_iter().nth(index);
        let (platform, device) = found.ok_or("the device has gone")?;
        Self::on(platform, device)
    }

    pub fn on(platform: String, device: cl_device_id) -> Result<Self, Failure> {
        let context = context::create_context(&[device], null(), None, null_mut());
        let context =
            Owned::new(context.map_err(failed("clCreateContext"))?, context::release_context);
        // SAFETY: the device belongs to the context.
        let queue = unsafe { command_queue::create_command_queue(context.handle, device, 0) };
        let queue = queue.map_err(failed("clCreateCommandQueue"))?;
        let queue = Owned::new(queue, command_queue::release_command_queue);
        let DeviceInfo { vendor, kind, .. } = describe(platform, device)?;
        Ok(Self { device, queue, context, is_cpu: kind == "cpu", vendor })
    }

    pub fn build(&self, units: &[Unit]) -> Result<Built, Failure> {
        if let [unit] = units {
            return self.compile(unit, false);
        }
        let objects: Vec<_> =
            units.iter().map(|unit| self.compile(unit, true)).collect::<Result<_, _>>()?;
        let handles: Vec<_> = objects.iter().map(|object| object.handle).collect();
        let (context, devices) = (self.context.handle, [self.device]);
        // The linker's options are among each unit's own.
        // SAFETY: the device and the programs belong to the context.
        let linked =
            unsafe { program::link_program(context, &devices, c"", &handles, None, null_mut()) };
        Ok(Owned::new(linked.map_err(failed("clLinkProgram"))?, program::release_program))
    }

    fn create_program(&self, unit: &Unit) -> Result<Built, Failure> {
        let own = |handle| Owned::new(handle, program::release_program);
        let Some(Spirv { bytes, constants }) = &unit.spirv else {
            let created = program::create_program_with_source(self.context.handle, &[&unit.text()]);
            return created.map(own).map_err(failed("clCreateProgramWithSource"));
        };
        let versions = get_device_info(self.device, CL_DEVICE_IL_VERSION).map(String::from);
        if !versions.is_ok_and(|versions| versions.contains("SPIR-V")) {
            return Err("SPIR-V is not supported".into());
        }
        let created = program::create_program_with_il(self.context.handle, bytes);
        let created = created.map(own).map_err(failed("clCreateProgramWithIL"))?;
        for (&id, value) in constants {
            let (size, value) = (value.len(), value.as_ptr().cast());
            // SAFETY: the program is alive, and the value has that size.
            unsafe {
                program::set_program_specialization_constant(created.handle, id, size, value)
            }
            .map_err(failed(format_args!("setting specialisation constant {id}")))?;
        }
        Ok(created)
    }

    /// Drivers differ in their default language, so the emulator's is named. A source that needs
    /// what both allow beyond that language gets the driver's default after all.
    fn compile(&self, unit: &Unit, is_object: bool) -> Result<Built, Failure> {
        if unit.spirv.is_some() {
            return self.compile_with(unit, unit.flags(&self.vendor).join(" "), is_object);
        }
        let cannot_stage = |error| format!("cannot write the headers for it: {error}");
        let staged = unit.stage(&self.vendor).map_err(cannot_stage)?;
        let compile = |options| self.compile_with(unit, options, is_object);
        match unit.options.language_version {
            None => compile(format!("{} -cl-std=CL1.2", staged.options))
                .or_else(|_| compile(staged.options.clone())),
            Some(_) => compile(staged.options.clone()),
        }
    }

    fn compile_with(
        &self,
        unit: &Unit,
        options: String,
        is_object: bool,
    ) -> Result<Built, Failure> {
        let options = CString::new(options).map_err(|error| error.to_string())?;
        let (built, devices) = (self.create_program(unit)?, [self.device]);
        let handle = built.handle;
        let outcome = if is_object {
            program::compile_program(handle, &devices, &options, &[], &[], None, null_mut())
        } else {
            program::build_program(handle, &devices, &options, None, null_mut())
        };
        let Err(code) = outcome else { return Ok(built) };
        let log = program::get_program_build_info(
            built.handle,
            self.device,
            program::CL_PROGRAM_BUILD_LOG,
        );
        let log = log.map(String::from).unwrap_or_default();
        Err(format!("{}. Its build log:\n{}", failed("building the program")(code), log.trim()))
    }
}
