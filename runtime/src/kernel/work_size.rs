//! The rules for a launch's sizes.

use oclemu_interp::NdRange;
use oclemu_ir::KernelInfo;
use opencl_sys::*;

use crate::{Platform, Result, ensure};

/// When the host leaves the choice to the device, groups have at most this many work-items.
const CHOSEN_GROUP_SIZE: u64 = 256;

/// The sizes as the host gave them, one number for each dimension.
pub struct WorkSize {
    pub offset: Option<Vec<usize>>,
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
}

fn padded(numbers: &[usize], missing: u64) -> [u64; 3] {
    std::array::from_fn(|axis| numbers.get(axis).map_or(missing, |&number| number as u64))
}

impl WorkSize {
    /// `None` if there are no work-items, which is not an error.
    pub(super) fn range(&self, kernel: &KernelInfo) -> Result<Option<NdRange>> {
        let global = padded(&self.global, 1);
        let offset = padded(self.offset.as_deref().unwrap_or_default(), 0);
        ensure!(
            (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some()),
            CL_INVALID_GLOBAL_OFFSET,
            "`global_work_offset` plus `global_work_size` overflows size_t"
        );
        ensure!(
            global.into_iter().try_fold(1, u64::checked_mul).is_some(),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "`global_work_size` is {:?}, which is more work-items than size_t can count",
            self.global
        );
        if global.contains(&0) {
            return Ok(None);
        }
        let device = &Platform::get().device;
        let most =
            Platform::get().settings.host.open_group_size.map_or(CHOSEN_GROUP_SIZE, u64::from);
        let local =
            self.local.as_ref().map(|local| padded(local, 1)).or(kernel.required_group_size);
        let local = local.unwrap_or_else(|| device.choose_local(global, most));
        let range = NdRange { dimensions: self.global.len() as u32, global, local, offset };
        check_groups(&range, kernel, device.max_group_size)?;
        Ok(Some(range))
    }
}

fn check_groups(range: &NdRange, kernel: &KernelInfo, limit: u64) -> Result<()> {
    let (code, name) = (CL_INVALID_WORK_GROUP_SIZE, &kernel.name);
    let dimensions = range.dimensions as usize;
    let (global, local) = (&range.global[..dimensions], &range.local[..dimensions]);
    ensure!(!local.contains(&0), code, "`local_work_size` is {local:?}, which has a size of 0");
    let required = kernel.required_group_size.unwrap_or(range.local);
    ensure!(
        range.local == required && required[dimensions..].iter().all(|&size| size == 1),
        code,
        "the group size is {local:?}, but `{name}` requires {required:?}"
    );
    ensure!(
        local.iter().all(|&size| size <= limit),
        CL_INVALID_WORK_ITEM_SIZE,
        "the group size is {local:?}, but CL_DEVICE_MAX_WORK_ITEM_SIZES are {limit}"
    );
    ensure!(
        local.iter().product::<u64>() <= limit,
        code,
        "the group size is {local:?}, but a group may have {limit} work-items"
    );
    let divides = global.iter().zip(local).all(|(global, &local)| global.is_multiple_of(local));
    ensure!(
        divides || !kernel.uniform_groups,
        code,
        "the group size {local:?} does not divide `global_work_size` {global:?}, as it must \
         unless `{name}` is built with -cl-std=CL3.0"
    );
    Ok(())
}
