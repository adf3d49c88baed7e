//! Queues on the device. To a kernel each is only a number, as the executor runs the children.

use std::sync::{Arc, Weak};

use oclemu_interp::DeviceQueues;
use opencl_sys::*;
use parking_lot::Mutex;

use crate::device::LogicalDevice;
use crate::names::QUEUE_FLAGS;
use crate::object::Object;
use crate::queue::SUPPORTED_FLAGS;
use crate::{Context, Info, Platform, Properties, Queue, Result, ensure};

const MAX_SIZE: cl_uint = DeviceQueues::CAPACITY as cl_uint;

/// The default queue of each of a context's devices. It does not keep them alive.
#[derive(Default)]
pub(crate) struct DefaultQueues(Mutex<Vec<(LogicalDevice, Weak<Queue>)>>);

impl DefaultQueues {
    pub fn of(&self, device: LogicalDevice) -> Option<Arc<Queue>> {
        let queue = self.0.lock().iter().find(|(own, _)| *own == device)?.1.clone();
        queue.upgrade().filter(|queue| queue.handle().reference_count() > 0)
    }

    fn set(&self, queue: &Arc<Queue>) {
        let mut queues = self.0.lock();
        queues.retain(|(device, _)| *device != queue.device);
        queues.push((queue.device, Arc::downgrade(queue)));
    }
}

/// Gives the default queue again if it is asked for and there is one.
pub(crate) fn create(
    context: Arc<Context>,
    device: LogicalDevice,
    flags: cl_command_queue_properties,
    properties: Properties,
) -> Result<Arc<Queue>> {
    context.check_has(device)?;
    properties.allow(&[CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE], CL_INVALID_VALUE)?;
    let unknown = flags & !(SUPPORTED_FLAGS | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT);
    ensure!(
        unknown == 0,
        CL_INVALID_VALUE,
        "`properties` may not have {}",
        QUEUE_FLAGS.of_bits(unknown)
    );
    ensure!(
        flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
        CL_INVALID_VALUE,
        "a queue on the device needs CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE"
    );
    ensure!(
        Platform::get().device.has_device_queues(),
        CL_INVALID_QUEUE_PROPERTIES,
        "the imitated device has no queues on the device"
    );
    let size = properties.get(CL_QUEUE_SIZE).filter(|&size| size > 0).unwrap_or(MAX_SIZE.into());
    ensure!(
        size <= MAX_SIZE.into(),
        CL_INVALID_VALUE,
        "CL_QUEUE_SIZE is {size}, but may be at most {MAX_SIZE}"
    );
    let is_default = flags & CL_QUEUE_ON_DEVICE_DEFAULT != 0;
    if let Some(queue) = context.default_queues.of(device).filter(|_| is_default) {
        return Ok(queue);
    }
    let queue = Queue::on_device(context, device, flags, properties, size as cl_uint);
    if is_default {
        queue.context.default_queues.set(&queue);
    }
    Ok(queue)
}

impl Context {
    pub fn set_default_queue(&self, device: LogicalDevice, queue: &Arc<Queue>) -> Result<()> {
        self.check_has(device)?;
        let is_own = std::ptr::eq(self, &*queue.context) && queue.device == device;
        ensure!(
            is_own && queue.size.is_some(),
            Queue::INVALID,
            "`command_queue` is no queue on that device in that context"
        );
        self.default_queues.set(queue);
        Ok(())
    }
}

impl Queue {
    /// What a kernel that is enqueued here finds on the device.
    pub(crate) fn device_queues(&self) -> DeviceQueues {
        let default = self.context.default_queues.of(self.device);
        Platform::get().device.device_queues(default.map(|queue| queue.number))
    }
}

/// The answers to `clGetDeviceInfo`.
pub(crate) fn info(name: cl_device_info) -> Option<Info> {
    Some(match name {
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            (CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT).into()
        }
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => SUPPORTED_FLAGS.into(),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => {
            MAX_SIZE.into()
        }
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => 16u32.into(),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => DeviceQueues::MAX_EVENTS.into(),
        _ => return None,
    })
}
