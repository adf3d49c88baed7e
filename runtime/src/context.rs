//! Contexts.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use opencl_sys::*;

use crate::object::{Destructors, Handle, Id, Object};
use crate::{Error, Info, Properties, Result, ensure};

/// Told of errors that happen after their call has returned.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub destructors: Destructors,
    handle: Handle,
    properties: Properties,
    notify: Option<Notify>,
    pub(crate) queues: AtomicUsize,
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
    pub fn new(properties: Properties, notify: Option<Notify>) -> Result<Arc<Self>> {
        let known = [CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC].map(|name| name as cl_uint);
        properties.allow(&known, CL_INVALID_PROPERTY)?;
        let sync = properties.get(CL_CONTEXT_INTEROP_USER_SYNC).unwrap_or(0);
        ensure!(sync <= 1, CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is not a cl_bool");
        let (destructors, handle) = Default::default();
        Ok(Arc::new(Self { destructors, handle, properties, notify, queues: 0.into() }))
    }

    pub fn info(&self, name: cl_context_info) -> Result<Info> {
        Ok(match name {
            CL_CONTEXT_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_CONTEXT_NUM_DEVICES => 1u32.into(),
            CL_CONTEXT_DEVICES => Id::DEVICE.into(),
            CL_CONTEXT_PROPERTIES => Info::list(&self.properties.0),
            _ => return Err(Error::unknown_query(name, "a context")),
        })
    }

    /// Fails unless `other`, the context of what `subject` names, is this one.
    pub(crate) fn check_owns(&self, other: &Self, subject: &str) -> Result<()> {
        let is_same = std::ptr::eq(self, other);
        ensure!(is_same, CL_INVALID_CONTEXT, "{subject} belongs to another context");
        Ok(())
    }

    pub(crate) fn notify(&self, message: &str) {
        if let Some(notify) = self.notify.as_ref().filter(|_| !crate::exit::is_under_way()) {
            notify(message);
        }
    }
}
