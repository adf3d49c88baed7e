//! Contexts.

use std::sync::{Arc, Weak};

use opencl_sys::*;
use parking_lot::Mutex;

use crate::device::LogicalDevice;
use crate::device_queue::DefaultQueues;
use crate::object::{Destructors, Handle, Object};
use crate::{Error, Info, Properties, Queue, Result, checks, ensure};

/// Told of errors that happen after their call has returned.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub destructors: Destructors,
    handle: Handle,
    pub(crate) devices: Vec<LogicalDevice>,
    properties: Properties,
    notify: Option<Notify>,
    /// Those that the host can enqueue to.
    pub(crate) queues: Mutex<Vec<Weak<Queue>>>,
    pub(crate) default_queues: DefaultQueues,
}

impl Object for Context {
    const NAME: &'static str = "cl_context";
    const INVALID: cl_int = CL_INVALID_CONTEXT;
    const OUTLIVES_RELEASE: bool = true;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Context {
    pub fn new(
        devices: &[LogicalDevice],
        properties: Properties,
        notify: Option<Notify>,
    ) -> Result<Arc<Self>> {
        let known = [CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC].map(|name| name as cl_uint);
        properties.allow(&known, CL_INVALID_PROPERTY)?;
        let sync = properties.get(CL_CONTEXT_INTEROP_USER_SYNC).unwrap_or(0);
        ensure!(sync <= 1, CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is not a cl_bool");
        let is_first = |&(index, device): &(usize, _)| !devices[..index].contains(device);
        let devices = devices.iter().enumerate().filter(is_first).map(|(_, &it)| it).collect();
        let (destructors, handle) = Default::default();
        Ok(Arc::new(Self {
            destructors,
            handle,
            devices,
            properties,
            notify,
            queues: Mutex::default(),
            default_queues: DefaultQueues::default(),
        }))
    }

    pub fn info(&self, name: cl_context_info) -> Result<Info> {
        Ok(match name {
            CL_CONTEXT_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_CONTEXT_NUM_DEVICES => (self.devices.len() as cl_uint).into(),
            CL_CONTEXT_DEVICES => {
                Info::Objects(self.devices.iter().map(|it| Some(it.id())).collect())
            }
            CL_CONTEXT_PROPERTIES => Info::list(&self.properties.0),
            _ => return Err(Error::unknown_query(name, "a context")),
        })
    }

    /// Where a device stands in the context's list. A sub-device counts as its parent.
    pub(crate) fn device_index(&self, device: LogicalDevice) -> Option<usize> {
        device.lineage().find_map(|device| self.devices.iter().position(|&own| own == device))
    }

    /// The indices of a call's `device_list`. An empty list means all the devices.
    pub(crate) fn device_indices(&self, devices: &[LogicalDevice]) -> Vec<usize> {
        let indices: Option<Vec<_>> =
            devices.iter().map(|&device| self.device_index(device)).collect();
        if indices.is_none() {
            let reason = "`device_list` has a device that is not one of the context's";
            checks::tolerated("device", "CL_INVALID_DEVICE", reason).report();
        }
        indices.filter(|it| !it.is_empty()).unwrap_or_else(|| (0..self.devices.len()).collect())
    }

    /// Fails unless the device, or one that it is part of, is among its own.
    pub fn check_has(&self, device: LogicalDevice) -> Result<LogicalDevice> {
        let is_own = self.device_index(device).is_some();
        ensure!(is_own, CL_INVALID_DEVICE, "the device is not one of the context's");
        Ok(device)
    }

    /// Fails unless `other`, the context of what `subject` names, is this one.
    pub(crate) fn check_owns(&self, other: &Self, subject: &str) -> Result<()> {
        let is_same = std::ptr::eq(self, other);
        ensure!(is_same, CL_INVALID_CONTEXT, "{subject} belongs to another context");
        Ok(())
    }

    pub(crate) fn live_queues(&self) -> Vec<Arc<Queue>> {
        let queues = self.queues.lock().clone();
        queues.iter().filter_map(Weak::upgrade).collect()
    }

    /// Waits for the commands of all its queues.
    pub(crate) fn finish(&self) {
        let queues = self.live_queues();
        queues.iter().for_each(|queue| queue.flush());
        queues.iter().for_each(|queue| queue.finish());
    }

    pub(crate) fn notify(&self, message: &str) {
        if let Some(notify) = self.notify.as_ref().filter(|_| !crate::exit::is_under_way()) {
            notify(message);
        }
    }
}
