//! The devices that the host has handles for: those of `--devices`, and their sub-devices.
//!
//! All are the one emulator, with one description. They differ in their handles and compute units.

use std::sync::LazyLock;

use opencl_sys::*;
use parking_lot::Mutex;

use crate::object::Id;
use crate::{Error, Info, Platform, Result, ensure, error};

const SCHEMES: [cl_device_partition_property; 2] =
    [CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS];

/// The root devices come first. None is ever removed, so a stale handle stays stale.
static RECORDS: LazyLock<Mutex<Vec<Record>>> = LazyLock::new(|| {
    let compute_units = Platform::get().device.compute_units;
    let root = |_| Record { parent: None, compute_units, partition: Vec::new(), references: 1 };
    Mutex::new(LogicalDevice::roots().map(root).collect())
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogicalDevice(usize);

#[derive(Clone)]
struct Record {
    parent: Option<LogicalDevice>,
    compute_units: u32,
    /// The properties that it was made with.
    partition: Vec<cl_device_partition_property>,
    references: u32,
}

impl LogicalDevice {
    pub fn roots() -> impl Iterator<Item = Self> {
        (0..Platform::get().settings.host.devices.unwrap_or(1) as usize).map(Self)
    }

    pub fn id(self) -> Id {
        Id::of_device(self.0)
    }

    /// `None` if there is no such device, or it has been released.
    pub fn with_id(id: Id) -> Option<Self> {
        let index = id.as_device()?;
        RECORDS.lock().get(index).filter(|record| record.references > 0).map(|_| Self(index))
    }

    fn record(self) -> Record {
        RECORDS.lock()[self.0].clone()
    }

    /// Itself, its parent, and so on.
    pub(crate) fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |device| RECORDS.lock()[device.0].parent)
    }

    /// The number of the root device whose memory it shares, from 0.
    pub(crate) fn root(self) -> usize {
        self.lineage().last().unwrap_or(self).0
    }

    /// It has no effect on a root device, and nor has a release.
    pub fn retain(self) {
        let record = &mut RECORDS.lock()[self.0];
        record.references = record.references.saturating_add(record.parent.is_some().into());
    }

    pub fn release(self) {
        let record = &mut RECORDS.lock()[self.0];
        record.references = record.references.saturating_sub(record.parent.is_some().into());
    }

    /// The compute units of each sub-device that these properties ask for. They end with a zero.
    pub fn divide(self, properties: &[cl_device_partition_property]) -> Result<Vec<u32>> {
        let available = self.record().compute_units;
        match *properties {
            [CL_DEVICE_PARTITION_EQUALLY, each, 0] if each > 0 => {
                let each = u32::try_from(each).unwrap_or(u32::MAX);
                let reason = format!("the device has only {available} compute units");
                ensure!(each <= available, CL_INVALID_DEVICE_PARTITION_COUNT, "{reason}");
                // The Khronos tests demand this of a part that would be the whole.
                ensure!(each < available, CL_DEVICE_PARTITION_FAILED, "{reason}");
                Ok(vec![each; (available / each) as usize])
            }
            [CL_DEVICE_PARTITION_BY_COUNTS, ref counts @ .., 0, 0] => {
                let counts: Vec<_> =
                    counts.iter().map(|&it| u32::try_from(it).unwrap_or(u32::MAX)).collect();
                let sum = counts.iter().fold(0_u32, |sum, &count| sum.saturating_add(count));
                let code = CL_INVALID_DEVICE_PARTITION_COUNT;
                ensure!(
                    (1..=available).contains(&sum),
                    code,
                    "the counts must add up to at most {available}"
                );
                Ok(counts)
            }
            [CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, ..] => {
                Err(Error::unsupported("partitions by affinity domain").with_code(CL_INVALID_VALUE))
            }
            _ => Err(error!(CL_INVALID_VALUE, "`properties` name no partition")),
        }
    }

    pub fn create_sub_devices(
        self,
        properties: &[cl_device_partition_property],
    ) -> Result<Vec<Self>> {
        let (sizes, limit) = (self.divide(properties)?, Id::DEVICES);
        let mut records = RECORDS.lock();
        let first = records.len();
        ensure!(
            first + sizes.len() <= limit,
            CL_OUT_OF_HOST_MEMORY,
            "the limit of {limit} devices is reached"
        );
        let record = |compute_units| Record {
            parent: Some(self),
            compute_units,
            partition: properties.into(),
            references: 1,
        };
        records.extend(sizes.into_iter().map(record));
        Ok((first..records.len()).map(Self).collect())
    }

    pub fn info(self, name: cl_device_info) -> Result<Info> {
        let Record { parent, compute_units, partition, references } = self.record();
        Ok(match name {
            CL_DEVICE_MAX_COMPUTE_UNITS => compute_units.into(),
            CL_DEVICE_REFERENCE_COUNT => references.into(),
            CL_DEVICE_PARENT_DEVICE => Info::Objects(vec![parent.map(Self::id)]),
            CL_DEVICE_PARTITION_TYPE => Info::list(&partition),
            CL_DEVICE_PARTITION_MAX_SUB_DEVICES => {
                if compute_units > 1 { compute_units } else { 0 }.into()
            }
            CL_DEVICE_PARTITION_PROPERTIES if compute_units > 1 => Info::list(&SCHEMES),
            CL_DEVICE_PARTITION_PROPERTIES => 0usize.into(),
            _ => super::info(name)?,
        })
    }
}
