//! Running a launch on the emulator, from the device's bytes.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_capture::Capture;
use oclemu_interp::{Argument, Launch, NdRange};
use oclemu_ir::AddressSpace;
use oclemu_runtime::{Platform, foreign};
use opencl_sys::*;

use super::{Inspection, is_inbox};
use crate::checks::{self, Region, Touch};
use crate::driver::{self, Handle};
use crate::recorder::Description;
use crate::{objects, probe};

/// Of what a launch touches in one buffer, this many stretches are compared with other commands.
const MOST_RANGES: usize = 4096;

impl Inspection {
    pub(super) fn launch(&mut self) -> Result<Launch, String> {
        let module = self.emulated.module();
        let is_open = self.sizes.local.is_none() && module.kernel.required_group_size.is_none();
        if is_open && module.sees_groups() {
            let fits = |local: &[u64; 3]| local.iter().product::<u64>() <= self.group_limit;
            let range = &mut self.description.range;
            range.local = probe::group_size(&self.sizes).filter(fits).unwrap_or(range.local);
        }
        let has_variables = module.globals.iter().any(|it| it.space == AddressSpace::Global);
        if has_variables && self.kernel.code.is_behind.load(Relaxed) {
            foreign::warn_once(&format!(
                "`{}` has program-scope variables, which cannot be read from a device; the emulator \
                 lacks what the launches that it did not run have stored there",
                self.kernel.name
            ));
        }
        self.description.launch(self.emulated.clone(), self.inputs.bytes())
    }

    pub(super) fn emulate(&mut self) -> Result<(), String> {
        let launch = self.launch()?;
        let size = self.description.sub_group_size;
        self.capture = self.is_captured.then(|| Capture::new(&self.program, &launch, size));
        // The device may not let this process live to save it with the results.
        if !is_inbox() {
            self.deliver(None);
        }
        self.check(launch)
    }

    pub(super) fn check(&mut self, launch: Launch) -> Result<(), String> {
        let Description { number, sub_group_size, .. } = self.description;
        // Following the accesses has a cost, and pays only if commands can be unordered.
        let follows = checks::are_on() && objects::lock().may_overlap();
        let storage_of = |memory| {
            let mut arguments = self.snapshot.list.iter().zip(&launch.arguments);
            arguments.find_map(|(saved, argument)| match argument {
                Argument::Buffer(it) | Argument::Image(it, _)
                    if saved.window()?.memory == memory =>
                {
                    Some(it.storage.clone())
                }
                _ => None,
            })
        };
        let followed =
            (0..self.snapshot.memories.len()).filter(|_| follows).filter_map(storage_of).collect();
        let (program, stack) = (self.program.clone(), self.stack.clone());
        let footprints =
            foreign::emulate(launch, program, number, stack, sub_group_size, followed)?;
        for (index, footprint) in footprints.iter().enumerate() {
            let Some((memory, start)) = self.snapshot.origin(index) else { continue };
            for (accessed, writes) in [(&footprint.reads, false), (&footprint.writes, true)] {
                let ranges =
                    accessed.ranges().take(MOST_RANGES).map(|it| start + it.start..start + it.end);
                let touch = || Touch { memory, region: Region::Emulated(ranges.collect()), writes };
                self.touches.extend((!accessed.is_empty()).then(touch));
            }
        }
        Ok(())
    }
}

/// The user's choice, else the device's for this launch, else the emulator's own.
pub(super) fn sub_group_size(kernel: Handle, range: &NdRange) -> u32 {
    let (driver, settings) = (driver::get(), &Platform::get().settings.run);
    let has_them = driver::extensions().iter().any(|name| name.ends_with("_subgroups"));
    let query = driver.table.clGetKernelSubGroupInfo.filter(|_| has_them);
    let (local, mut size) = (range.local.map(|size| size as usize), 0_usize);
    if let Some(query) = query {
        let (name, given) = (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, local.as_ptr().cast());
        let (length, to) = (size_of::<usize>() * range.dimensions as usize, (&raw mut size).cast());
        // SAFETY: the kernel is alive, and the sizes are those of `local` and `size`.
        unsafe {
            query(
                kernel.raw(),
                driver.device.raw(),
                name,
                length,
                given,
                size_of::<usize>(),
                to,
                null_mut(),
            )
        };
    }
    let of_device = (size.is_power_of_two() && size <= 64).then_some(size as u32);
    settings.sub_group_size.or(of_device).unwrap_or_else(|| settings.options().sub_group_size)
}
