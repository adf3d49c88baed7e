//! Samplers.

use std::sync::Arc;

use oclemu_device::codes::{ADDRESSING_MODES, Codes, FILTER_MODES};
use oclemu_image::Sampler as Flags;
use opencl_sys::*;

use crate::names::CONSTANTS;
use crate::object::{Handle, Object};
use crate::{Context, Error, Info, Properties, Result, ensure, error};

pub struct Sampler {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    /// The `CLK_` flags that a kernel gets.
    pub(crate) flags: u32,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    properties: Properties,
}

impl Object for Sampler {
    const NAME: &'static str = "cl_sampler";
    const INVALID: cl_int = CL_INVALID_SAMPLER;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Sampler {
    pub fn new(
        context: Arc<Context>,
        normalized: cl_bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
        properties: Properties,
    ) -> Result<Arc<Self>> {
        ensure!(normalized <= 1, CL_INVALID_VALUE, "`normalized_coords` is not a cl_bool");
        let flag = |modes: Codes<cl_uint, u32>, mode, argument: &str| {
            let flag = modes.meaning(mode);
            flag.ok_or_else(|| error!(CL_INVALID_VALUE, "{} is no {argument}", CONSTANTS.of(mode)))
        };
        let flags = (normalized * Flags::NORMALIZED)
            | flag(ADDRESSING_MODES, addressing, "`addressing_mode`")?
            | flag(FILTER_MODES, filter, "`filter_mode`")?;
        let handle = Handle::default();
        Ok(Arc::new(Self { handle, context, flags, addressing, filter, properties }))
    }

    pub fn with_properties(context: Arc<Context>, properties: Properties) -> Result<Arc<Self>> {
        let known =
            [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
        properties.allow(&known, CL_INVALID_VALUE)?;
        let [normalized, addressing, filter] =
            known.map(|name| properties.get(name).map(|value| value as cl_uint));
        Self::new(
            context,
            normalized.unwrap_or(CL_TRUE),
            addressing.unwrap_or(CL_ADDRESS_CLAMP),
            filter.unwrap_or(CL_FILTER_NEAREST),
            properties,
        )
    }

    pub fn info(&self, name: cl_sampler_info) -> Result<Info> {
        Ok(match name {
            CL_SAMPLER_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_SAMPLER_CONTEXT => Info::object(Some(&self.context)),
            CL_SAMPLER_NORMALIZED_COORDS => (self.flags & Flags::NORMALIZED != 0).into(),
            CL_SAMPLER_ADDRESSING_MODE => self.addressing.into(),
            CL_SAMPLER_FILTER_MODE => self.filter.into(),
            CL_SAMPLER_PROPERTIES => Info::list(&self.properties.0),
            _ => return Err(Error::unknown_query(name, "a sampler")),
        })
    }
}
