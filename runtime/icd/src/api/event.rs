//! Events.

use super::prelude::*;

creators! {
    fn clCreateUserEvent(context: Handle<Context>) -> Handle<Event> {
        Handle::publish(&Event::user(context.get()?))
    }
}

reference_counts!(clRetainEvent, clReleaseEvent, event: Event);

calls! {
    fn clWaitForEvents(num_events: cl_uint, event_list: In<Handle<Event>>) {
        Event::wait_for_all(&event_list.objects(event_list.non_empty_list(num_events)?)?)
    }

    fn clSetUserEventStatus(event: Handle<Event>, execution_status: cl_int) {
        event.get()?.set_user_status(execution_status)
    }

    fn clSetEventCallback(
        event: Handle<Event>, command_exec_callback_type: cl_int,
        pfn_notify: Callback<extern "C" fn(Handle<Event>, cl_int, Opaque)>, user_data: Opaque,
    ) {
        let (event, notify, data) = (event.get()?, pfn_notify.required()?, user_data.raw);
        let callback = move |event: &Arc<Event>, status| {
            let handle = Handle::lend(event);
            call_host(|| notify(handle, status, data));
        };
        event.add_callback(command_exec_callback_type, Box::new(callback))
    }
}

queries! {
    fn clGetEventInfo(event: Handle<Event>, param_name: Constant) {
        event.get()?.info(param_name)
    }

    fn clGetEventProfilingInfo(event: Handle<Event>, param_name: Constant) {
        event.get()?.profiling_info(param_name)
    }
}
