//! The answer to a query, and the property lists that some queries give back.

use opencl_sys::*;

use crate::names::CONSTANTS;
use crate::object::{self, Id, Object};
use crate::{Result, ensure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Info {
    Bytes(Vec<u8>),
    /// Handles, of which `None` is the null one.
    Objects(Vec<Option<Id>>),
}

impl Info {
    pub const EMPTY: Self = Self::Bytes(Vec::new());

    pub(crate) fn list<T: bytemuck::NoUninit>(values: &[T]) -> Self {
        Self::Bytes(bytemuck::cast_slice(values).to_vec())
    }

    pub(crate) fn object<T: Object>(object: Option<&std::sync::Arc<T>>) -> Self {
        Self::Objects(vec![object.map(object::lend)])
    }

    /// A list of `cl_name_version`.
    pub(crate) fn versioned<'a>(items: impl IntoIterator<Item = (&'a str, cl_version)>) -> Self {
        let record = |(name, version): (&str, cl_version)| {
            let name = name.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE);
            version.to_ne_bytes().into_iter().chain(name).collect::<Vec<_>>()
        };
        Self::Bytes(items.into_iter().flat_map(record).collect())
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Info {
            fn from(number: $number) -> Self {
                Self::list(&[number])
            }
        }
    )*};
}

numbers!(i32, u32, u64, usize);

impl From<bool> for Info {
    fn from(truth: bool) -> Self {
        cl_bool::from(truth).into()
    }
}

impl From<&str> for Info {
    fn from(text: &str) -> Self {
        Self::Bytes([text.as_bytes(), &[0]].concat())
    }
}

impl From<Id> for Info {
    fn from(id: Id) -> Self {
        Self::Objects(vec![Some(id)])
    }
}

/// Names and values in turn, with the closing zero. It is empty if the host passed null.
#[derive(Clone, Debug, Default)]
pub struct Properties(pub Vec<u64>);

impl std::fmt::Display for Properties {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let pair = |(name, value)| format!("{}: {value:#x}", CONSTANTS.of(name as i64));
        write!(out, "{{{}}}", self.pairs().map(pair).collect::<Vec<_>>().join(", "))
    }
}

impl Properties {
    fn pairs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.chunks_exact(2).map(|pair| (pair[0], pair[1]))
    }

    pub fn get(&self, name: impl TryInto<u64>) -> Option<u64> {
        let name = name.try_into().ok()?;
        self.pairs().find(|pair| pair.0 == name).map(|pair| pair.1)
    }

    /// Fails with `code` for a name that is repeated, or not among `known`.
    pub(crate) fn allow(&self, known: &[cl_uint], code: cl_int) -> Result<()> {
        for (index, (name, _)) in self.pairs().enumerate() {
            let text = CONSTANTS.of(name as i64);
            let is_known = known.iter().any(|&known| u64::from(known) == name);
            ensure!(is_known, code, "`properties` has {text}, which is not supported here");
            let is_repeated = self.pairs().take(index).any(|earlier| earlier.0 == name);
            ensure!(!is_repeated, code, "`properties` has {text} twice");
        }
        Ok(())
    }
}
