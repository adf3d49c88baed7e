//! A finding or a warning that needs no source map.

use oclemu_interp::{Argument, Kind, Launch, Level};
use oclemu_ir::{Type, bits_from_bytes};
use oclemu_source::Excerpt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::baseline::Fingerprint;
use crate::{Frame, Place, Related, Shown};

/// One fault. Its serde form is for JSON, and holds more than [`Report::json`](crate::Report::json).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub kind: Kind,
    /// A part of the kind that can be silenced by itself, such as a compiler warning's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    /// The lowest work-item that hit it in its first launch; `None` outside a kernel.
    pub work_item: Option<[u64; 3]>,
    /// How many work-items hit it, or how many calls, over all launches.
    pub count: u64,
    pub related: Vec<Related>,
    /// The kernel in which it was first found, and how many launches hit it.
    pub kernel: Option<String>,
    pub launches: u64,
    /// Innermost first.
    pub stack: Vec<Frame>,
    pub help: Vec<String>,
    pub made_up: Vec<String>,
    /// The command that opens the debugger there.
    pub debug: Option<String>,
    /// The number, from 1, of the host program's launch in which it was first found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<u64>,
    /// The frames of the host's call, innermost first.
    pub host: Vec<Frame>,
    #[serde(flatten)]
    pub facts: Option<LaunchFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryFacts>,
    pub(crate) internal: Internal,
}

/// The object and the bytes of a faulty access.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemoryFacts {
    pub object: String,
    pub object_size: u64,
    pub offset: i64,
    pub size: Option<u32>,
}

/// Equal for the records of one fault, in whichever launch, program or process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity(pub(crate) String);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Internal {
    pub identity: Identity,
    pub fingerprint: Fingerprint,
    pub silenced_by_comment: bool,
    pub excerpt: Excerpt,
    pub notes: Vec<String>,
}

/// The sizes and scalar arguments of the launch in which a fault was first found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchFacts {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub offset: Vec<u64>,
    /// Scalars and vectors, by their parameters' names.
    pub arguments: Map<String, Value>,
}

impl LaunchFacts {
    pub fn of(launch: &Launch) -> Self {
        let (module, range) = (launch.kernel.module(), &launch.range);
        let sizes = |sizes: [u64; 3]| sizes[..range.dimensions as usize].to_vec();
        let arguments = module.kernel.parameters.iter().zip(&launch.arguments);
        let arguments = arguments.filter_map(|(parameter, argument)| {
            let (Argument::Value(bytes), Type::Scalar(..) | Type::Vector(..)) =
                (argument, &module.types[parameter.ty])
            else {
                return None;
            };
            let (scalar, count) = module.types.values(parameter.ty)?;
            let lanes = bytes.chunks(scalar.bytes() as usize).take(count.into());
            let mut lanes = lanes.map(|bytes| shortest(Shown(scalar, bits_from_bytes(bytes))));
            Some((parameter.name.clone(), if count == 1 { lanes.next()? } else { lanes.collect() }))
        });
        Self {
            global: sizes(range.global),
            local: sizes(range.local),
            offset: sizes(range.offset),
            arguments: arguments.collect(),
        }
    }
}

/// `0.1` for `0.1f`, where the exact value would have sixteen digits.
fn shortest(value: Shown) -> Value {
    value.to_string().parse().unwrap_or_else(|_| json!(value))
}

impl Record {
    /// A record that has been seen once, and has nothing but its place and message.
    pub(crate) fn plain(kind: Kind, place: Place, message: String) -> Self {
        Self {
            kind,
            class: None,
            place,
            message,
            work_item: None,
            count: 1,
            related: Vec::new(),
            kernel: None,
            launches: 0,
            stack: Vec::new(),
            help: Vec::new(),
            made_up: Vec::new(),
            debug: None,
            launch: None,
            host: Vec::new(),
            facts: None,
            memory: None,
            internal: Internal::default(),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.internal.identity
    }

    pub fn is_warning(&self) -> bool {
        self.kind.level() == Level::Warning
    }

    /// `KIND` or `KIND/CLASS`, as a comment or a rule names it.
    pub fn name(&self) -> String {
        match &self.class {
            Some(class) => format!("{}/{class}", self.kind),
            None => self.kind.to_string(),
        }
    }

    /// Whether a comment or a rule that says `name` means this record.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        name == self.kind.name() || name == self.name()
    }
}
