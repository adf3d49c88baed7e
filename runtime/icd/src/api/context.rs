//! Contexts.

use std::ffi::{CString, c_char};

use oclemu_runtime::{Notify, device};

use super::prelude::*;

type ErrorCallback = Callback<extern "C" fn(*const c_char, Opaque, usize, Opaque)>;

fn create(
    devices: impl FnOnce() -> Result<Vec<LogicalDevice>>,
    list: Named<PropertyList<cl_context_properties>>,
    callback: Named<ErrorCallback>,
    user_data: Named<Opaque>,
) -> Result<Arc<Context>> {
    let properties = list.read();
    if let Some(platform) = properties.get(CL_CONTEXT_PLATFORM) {
        list.with(PlatformId(platform as usize)).check()?;
    }
    let data = user_data.raw;
    let notify = callback.optional(user_data)?.map(|callback| -> Notify {
        Box::new(move |message| {
            let message = CString::new(message).unwrap_or_default();
            call_host(|| callback(message.as_ptr(), Opaque::default(), 0, data));
        })
    });
    Context::new(&devices()?, properties, notify)
}

creators! {
    fn clCreateContext(
        properties: PropertyList<cl_context_properties>, num_devices: cl_uint,
        devices: In<DeviceId>, pfn_notify: ErrorCallback, user_data: Opaque,
    ) -> Handle<Context> {
        let devices = devices.non_empty(num_devices)?;
        Handle::publish(&create(|| Ok(devices), properties, pfn_notify, user_data)?)
    }

    fn clCreateContextFromType(
        properties: PropertyList<cl_context_properties>, device_type: DeviceTypes,
        pfn_notify: ErrorCallback, user_data: Opaque,
    ) -> Handle<Context> {
        let devices = || device::find(device_type, false);
        Handle::publish(&create(devices, properties, pfn_notify, user_data)?)
    }
}

reference_counts!(clRetainContext, clReleaseContext, context: Context);

queries! {
    fn clGetContextInfo(context: Handle<Context>, param_name: Constant) {
        context.get()?.info(param_name)
    }
}

calls! {
    fn clSetContextDestructorCallback(
        context: Handle<Context>, pfn_notify: Callback<extern "C" fn(Handle<Context>, Opaque)>,
        user_data: Opaque,
    ) {
        let (object, notify) = (context.get()?, pfn_notify.required()?);
        let (handle, data) = (context.raw, user_data.raw);
        object.destructors.push(move || call_host(|| notify(handle, data)));
        Ok(())
    }
}
