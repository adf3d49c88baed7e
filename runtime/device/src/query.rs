//! The queries of `clGetDeviceInfo` that a device file may answer, under their own names.

use std::collections::BTreeMap;

use opencl_sys::*;
use serde::{Deserialize, Serialize};

// The vendors' headers have these, and `opencl-sys` does not.
const CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD: cl_device_info = 0x404D;
const CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD: cl_device_info = 0x404E;
const CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV: cl_device_info = 0x4007;
const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400A;

/// The C type of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Uint,
    /// `cl_ulong`, or `size_t` of the same width.
    Ulong,
    Uints,
    Ulongs,
    Text,
}

/// How the imitated device's answer combines with oclemu's own, which says what can work here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Replace,
    Lower,
    Higher,
    /// The flags that both have.
    Common,
}

#[derive(Debug)]
pub(crate) struct Query {
    pub name: &'static str,
    pub id: cl_device_info,
    layout: Layout,
    rule: Rule,
}

macro_rules! queries {
    ($($layout:ident $rule:ident: $($name:ident)*;)*) => {
        pub(crate) const QUERIES: &[Query] = &[$($(
            Query { name: stringify!($name), id: $name, layout: Layout::$layout, rule: Rule::$rule },
        )*)*];
    };
}

queries! {
    Text Replace: CL_DEVICE_PROFILE CL_DRIVER_VERSION CL_DEVICE_BOARD_NAME_AMD;
    Uint Replace: CL_DEVICE_VENDOR_ID CL_DEVICE_MAX_CLOCK_FREQUENCY CL_DEVICE_LOCAL_MEM_TYPE
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE
        CL_DEVICE_HOST_UNIFIED_MEMORY CL_DEVICE_ERROR_CORRECTION_SUPPORT
        CL_DEVICE_MAX_CONSTANT_ARGS CL_DEVICE_MAX_SAMPLERS CL_DEVICE_MAX_READ_IMAGE_ARGS
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
        CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE;
    Ulong Replace: CL_DEVICE_GLOBAL_MEM_CACHE_SIZE CL_DEVICE_MAX_PARAMETER_SIZE
        CL_DEVICE_PROFILING_TIMER_RESOLUTION;
    Ulong Lower: CL_DEVICE_IMAGE2D_MAX_WIDTH CL_DEVICE_IMAGE2D_MAX_HEIGHT
        CL_DEVICE_IMAGE3D_MAX_WIDTH CL_DEVICE_IMAGE3D_MAX_HEIGHT CL_DEVICE_IMAGE3D_MAX_DEPTH
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE CL_DEVICE_IMAGE_MAX_ARRAY_SIZE
        CL_DEVICE_PRINTF_BUFFER_SIZE CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE;
    Ulongs Lower: CL_DEVICE_MAX_WORK_ITEM_SIZES;
    Uint Lower: CL_DEVICE_IMAGE_SUPPORT CL_DEVICE_PIPE_SUPPORT
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT CL_DEVICE_MAX_NUM_SUB_GROUPS
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS CL_DEVICE_PARTITION_MAX_SUB_DEVICES
        CL_DEVICE_MAX_PIPE_ARGS CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        CL_DEVICE_PIPE_MAX_PACKET_SIZE CL_DEVICE_MAX_ON_DEVICE_QUEUES;
    Uint Higher: CL_DEVICE_MEM_BASE_ADDR_ALIGN CL_DEVICE_IMAGE_PITCH_ALIGNMENT
        CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT;
    Ulong Common: CL_DEVICE_SINGLE_FP_CONFIG CL_DEVICE_DOUBLE_FP_CONFIG CL_DEVICE_HALF_FP_CONFIG
        CL_DEVICE_EXECUTION_CAPABILITIES CL_DEVICE_QUEUE_ON_HOST_PROPERTIES
        CL_DEVICE_SVM_CAPABILITIES CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES CL_DEVICE_ATOMIC_FENCE_CAPABILITIES;

    Uint Replace: CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV
        CL_DEVICE_REGISTERS_PER_BLOCK_NV CL_DEVICE_WARP_SIZE_NV CL_DEVICE_GPU_OVERLAP_NV
        CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV CL_DEVICE_INTEGRATED_MEMORY_NV
        CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV CL_DEVICE_PCI_BUS_ID_NV CL_DEVICE_PCI_SLOT_ID_NV
        CL_DEVICE_PCI_DOMAIN_ID_NV;

    Uint Replace: CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD CL_DEVICE_SIMD_WIDTH_AMD
        CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD CL_DEVICE_WAVEFRONT_WIDTH_AMD
        CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD
        CL_DEVICE_LOCAL_MEM_BANKS_AMD CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD
        CL_DEVICE_GFXIP_MAJOR_AMD CL_DEVICE_GFXIP_MINOR_AMD CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD
        CL_DEVICE_PCIE_ID_AMD CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD
        CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD;
    Ulong Replace: CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD
        CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD CL_DEVICE_PROFILING_TIMER_OFFSET_AMD;
    Uints Replace: CL_DEVICE_TOPOLOGY_AMD;
    Ulongs Replace: CL_DEVICE_GLOBAL_FREE_MEMORY_AMD;

    Uint Replace: CL_DEVICE_IP_VERSION_INTEL CL_DEVICE_ID_INTEL CL_DEVICE_NUM_SLICES_INTEL
        CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL
        CL_DEVICE_NUM_THREADS_PER_EU_INTEL;
    Ulong Replace: CL_DEVICE_FEATURE_CAPABILITIES_INTEL;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number, a list of them, or text")]
pub(crate) enum Answer {
    Number(u64),
    List(Vec<u64>),
    Text(String),
}

impl Answer {
    pub fn numbers(&self) -> &[u64] {
        match self {
            Self::Number(number) => std::slice::from_ref(number),
            Self::List(numbers) => numbers,
            Self::Text(_) => &[],
        }
    }
}

impl Query {
    pub fn find(id: cl_device_info) -> Option<&'static Self> {
        QUERIES.iter().find(|query| query.id == id)
    }

    fn width(&self) -> usize {
        if matches!(self.layout, Layout::Uint | Layout::Uints) { 4 } else { 8 }
    }

    /// `None` if the bytes are not of this query's type.
    pub fn decode(&self, bytes: &[u8]) -> Option<Answer> {
        let number = |word: &[u8]| match *word {
            [a, b, c, d] => Some(u32::from_ne_bytes([a, b, c, d]).into()),
            // TOML's integers are signed.
            _ => Some(u64::from_ne_bytes(word.try_into().ok()?).min(i64::MAX as u64)),
        };
        match self.layout {
            Layout::Text => Some(Answer::Text(text(bytes))),
            Layout::Uint | Layout::Ulong => number(bytes).map(Answer::Number),
            _ => bytes.chunks(self.width()).map(number).collect::<Option<_>>().map(Answer::List),
        }
    }

    /// The bytes of the imitated device's answer, as far as oclemu's `own` allows it.
    pub fn encode(&self, answer: &Answer, own: Option<&[u8]>) -> Vec<u8> {
        if let Answer::Text(text) = answer {
            return [text.as_bytes(), &[0]].concat();
        }
        let own = own.and_then(|bytes| self.decode(bytes));
        let own = own.as_ref().map_or(&[][..], Answer::numbers);
        let encode = |(index, &number): (usize, &u64)| {
            let number = match (self.rule, own.get(index)) {
                (Rule::Lower, Some(&own)) => number.min(own),
                (Rule::Higher, Some(&own)) => number.max(own),
                (Rule::Common, Some(&own)) => number & own,
                _ => number,
            };
            match self.width() {
                4 => (number as u32).to_ne_bytes().to_vec(),
                _ => number.to_ne_bytes().to_vec(),
            }
        };
        answer.numbers().iter().enumerate().flat_map(encode).collect()
    }

    fn check(&self, answer: &Answer) -> Result<(), String> {
        let fits = |number: &u64| self.width() == 8 || u32::try_from(*number).is_ok();
        let expected = match (self.layout, answer) {
            _ if !answer.numbers().iter().all(fits) => "less than 2^32",
            (_, Answer::List(sizes)) if self.id == CL_DEVICE_MAX_WORK_ITEM_SIZES => {
                if sizes.len() == 3 && !sizes.contains(&0) {
                    return Ok(());
                }
                "three sizes above zero"
            }
            (Layout::Text, Answer::Text(_))
            | (Layout::Uint | Layout::Ulong, Answer::Number(_))
            | (Layout::Uints | Layout::Ulongs, Answer::List(_)) => return Ok(()),
            (Layout::Text, _) => "text",
            (Layout::Uint | Layout::Ulong, _) => "a number",
            (Layout::Uints | Layout::Ulongs, _) => "a list of numbers",
        };
        Err(format!("{} must be {expected}", self.name))
    }
}

/// A C string as a driver gives it.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}

type Written = BTreeMap<String, Answer>;

/// What a device file says to each query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Answers(pub(crate) BTreeMap<cl_device_info, Answer>);

impl TryFrom<Written> for Answers {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let read = |(name, answer): (String, Answer)| {
            let query = QUERIES.iter().find(|query| query.name == name).ok_or_else(|| {
                format!(
                    "a device file cannot set {name}; `oclemu devices --toml` shows what it can"
                )
            })?;
            query.check(&answer).map(|()| (query.id, answer))
        };
        written.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl From<Answers> for Written {
    fn from(answers: Answers) -> Self {
        let write = |(id, answer)| Some((Query::find(id)?.name.to_owned(), answer));
        answers.0.into_iter().filter_map(write).collect()
    }
}
