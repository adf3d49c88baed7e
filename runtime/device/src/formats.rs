//! The image formats of a device, by the names that the API gives their parts.

use std::collections::BTreeMap;

use oclemu_image::Format;
use oclemu_ir::Permission;
use opencl_sys::*;
use serde::{Deserialize, Serialize};

macro_rules! named {
    ($($name:ident)*) => { &[$((stringify!($name), $name)),*] };
}

type Names = &'static [(&'static str, u32)];

const ORDERS: Names = named! {
    CL_R CL_A CL_RG CL_RA CL_RGB CL_RGBA CL_BGRA CL_ARGB CL_INTENSITY CL_LUMINANCE CL_Rx CL_RGx
    CL_RGBx CL_DEPTH CL_sRGB CL_sRGBx CL_sRGBA CL_sBGRA CL_ABGR
};

const TYPES: Names = named! {
    CL_SNORM_INT8 CL_SNORM_INT16 CL_UNORM_INT8 CL_UNORM_INT16 CL_UNORM_SHORT_565 CL_UNORM_SHORT_555
    CL_UNORM_INT_101010 CL_SIGNED_INT8 CL_SIGNED_INT16 CL_SIGNED_INT32 CL_UNSIGNED_INT8
    CL_UNSIGNED_INT16 CL_UNSIGNED_INT32 CL_HALF_FLOAT CL_FLOAT CL_UNORM_INT_101010_2
};

fn name_of(names: Names, value: u32) -> Option<&'static str> {
    names.iter().find(|row| row.1 == value).map(|row| row.0)
}

fn value_of(names: Names, name: &str, what: &str) -> Result<u32, String> {
    let value = names.iter().find(|row| row.0 == name).map(|row| row.1);
    value.ok_or_else(|| format!("`{name}` is no {what}, such as {}", names[0].0))
}

/// Such as "CL_RGBA with CL_FLOAT".
pub(crate) fn describe(Format { order, channel_type }: Format) -> String {
    let [order, ty] = [name_of(ORDERS, order), name_of(TYPES, channel_type)];
    format!("{} with {}", order.unwrap_or("this order"), ty.unwrap_or("this type"))
}

/// For each channel order, its channel types with spaces between them.
type Written = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub(crate) struct Formats(pub Vec<Format>);

impl TryFrom<Written> for Formats {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let mut formats = Vec::new();
        for (order, types) in &written {
            let order = value_of(ORDERS, order, "channel order")?;
            for name in types.split_whitespace() {
                formats
                    .push(Format { order, channel_type: value_of(TYPES, name, "channel type")? });
            }
        }
        Ok(Self(formats))
    }
}

impl From<Formats> for Written {
    /// Leaves out the formats of vendors' extensions.
    fn from(formats: Formats) -> Self {
        let of_order = |&(name, order): &(&str, u32)| {
            let has = |row: &&(_, u32)| formats.0.contains(&Format { order, channel_type: row.1 });
            let types: Vec<_> = TYPES.iter().filter(has).map(|row| row.0).collect();
            (!types.is_empty()).then(|| (name.to_owned(), types.join(" ")))
        };
        ORDERS.iter().filter_map(of_order).collect()
    }
}

/// A list that is left out is the same as the one before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ImageFormats {
    pub(crate) read: Formats,
    pub(crate) write: Option<Formats>,
    /// For an image that one kernel both reads and writes.
    pub(crate) read_write: Option<Formats>,
}

impl ImageFormats {
    pub(crate) fn has(&self, format: Format, access: Permission) -> bool {
        let write = self.write.as_ref().unwrap_or(&self.read);
        let formats = match access {
            Permission::ReadOnly => &self.read,
            Permission::WriteOnly => write,
            Permission::ReadWrite => self.read_write.as_ref().unwrap_or(write),
        };
        formats.0.contains(&format)
    }
}
