//! Command queues, markers and barriers.

use super::prelude::*;

creators! {
    fn clCreateCommandQueue(
        context: Handle<Context>, device: DeviceId, properties: QueueFlags,
    ) -> Handle<Queue> {
        let (context, device) = (context.get()?, device.get()?);
        Handle::publish(&Queue::new(context, device, properties, Properties::default())?)
    }

    fn clCreateCommandQueueWithProperties(
        context: Handle<Context>, device: DeviceId, properties: PropertyList<u64>,
    ) -> Handle<Queue> {
        let (context, device) = (context.get()?, device.get()?);
        Handle::publish(&Queue::with_properties(context, device, properties.read())?)
    }
}

reference_counts!(clRetainCommandQueue, clReleaseCommandQueue, command_queue: Queue);

queries! {
    fn clGetCommandQueueInfo(command_queue: Handle<Queue>, param_name: Constant) {
        command_queue.get()?.info(param_name)
    }
}

commands! {
    fn clEnqueueMarkerWithWaitList() as CL_COMMAND_MARKER |command| {
        command.synchronize()
    }

    fn clEnqueueBarrierWithWaitList() as CL_COMMAND_BARRIER |command| {
        command.synchronize()
    }
}

fn synchronize(
    queue: Arc<Queue>,
    command_type: cl_command_type,
    wait_list: Vec<Arc<Event>>,
) -> Result<Arc<Event>> {
    Submission::new(queue, command_type, wait_list)?.synchronize()
}

calls! {
    fn clSetCommandQueueProperty(
        command_queue: Handle<Queue>, properties: QueueFlags, enable: Bool,
        old_properties: Out<u64>,
    ) {
        command_queue.get()?.set_flags(properties, enable).map(|old| old_properties.set(old))
    }

    fn clSetDefaultDeviceCommandQueue(
        context: Handle<Context>, device: DeviceId, command_queue: Handle<Queue>,
    ) {
        context.get()?.set_default_queue(device.get()?, &command_queue.get()?)
    }

    fn clFlush(command_queue: Handle<Queue>) {
        let queue = command_queue.get()?;
        queue.check_is_hosts().map(|()| queue.flush())
    }

    fn clFinish(command_queue: Handle<Queue>) {
        let queue = command_queue.get()?;
        queue.check_is_hosts().map(|()| queue.finish())
    }

    fn clEnqueueMarker(command_queue: Handle<Queue>, event: Out<Handle<Event>>) {
        let (queue, event) = (command_queue.get()?, event.required()?);
        event.publish(&synchronize(queue, CL_COMMAND_MARKER, Vec::new())?)
    }

    fn clEnqueueBarrier(command_queue: Handle<Queue>) {
        synchronize(command_queue.get()?, CL_COMMAND_BARRIER, Vec::new()).map(drop)
    }

    fn clEnqueueWaitForEvents(
        command_queue: Handle<Queue>, num_events: cl_uint, event_list: In<Handle<Event>>,
    ) {
        let queue = command_queue.get()?;
        let events = event_list.objects(event_list.non_empty_list(num_events)?)?;
        synchronize(queue, CL_COMMAND_BARRIER, events).map(drop)
    }
}
